/* The elements of the cases. */
#include "support/cases.h"

#include "core/dtype.h"
#include "support/check.h"
#include "support/random.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

long double test_value_at(hr_dtype dtype, const void *values, uint64_t index) {
    switch (dtype) {
#define LOAD(constant, name, type)                                                                 \
    case constant:                                                                                 \
        return (long double)((const type *)values)[index];
        HR_DTYPES(LOAD)
    default:
        abort();
    }
}

void test_set_value(hr_dtype dtype, void *values, uint64_t index, long double value) {
    switch (dtype) {
#define STORE(constant, name, type)                                                                \
    case constant:                                                                                 \
        ((type *)values)[index] = (type)value;                                                     \
        return;
        HR_DTYPES(STORE)
    default:
        abort();
    }
}

hr_scalar test_scalar_at(hr_dtype dtype, const void *values, uint64_t index) {
    const long double value = test_value_at(dtype, values, index);
    if (hr_dtype_is_float(dtype)) {
        return (hr_scalar){.as_float = (double)value};
    }
    return value < 0 ? (hr_scalar){.as_int = (int64_t)value}
                     : (hr_scalar){.as_uint = (uint64_t)value};
}

static long double lowest_integer(hr_dtype dtype) {
    return hr_dtype_is_unsigned(dtype) ? 0 : -ldexpl(1, 8 * (int)hr_dtype_size(dtype) - 1);
}

static long double integer_span(hr_dtype dtype) {
    return ldexpl(1, 8 * (int)hr_dtype_size(dtype)) - 1;
}

static long double special_value(hr_dtype dtype, uint64_t choice) {
    if (!hr_dtype_is_float(dtype)) {
        const long double lowest = lowest_integer(dtype);
        const long double highest = lowest + integer_span(dtype);
        const long double values[] = {
            lowest, lowest + 1, highest, highest - 1, 0, 1, lowest < 0 ? -1 : (highest + 1) / 2};
        return values[choice % HR_COUNT_OF(values)];
    }
    const bool single = dtype == HR_FLOAT32;
    const long double values[] = {NAN, INFINITY, 0, single ? FLT_MAX : DBL_MAX,
                                  single ? FLT_TRUE_MIN : DBL_TRUE_MIN};
    return copysignl(values[choice / 2 % HR_COUNT_OF(values)], choice % 2 ? -1 : 1);
}

static void set_random(hr_dtype dtype, void *values, uint64_t index, uint64_t bits) {
    const size_t size = hr_dtype_size(dtype);
    if (hr_dtype_is_float(dtype)) {
        const double scale = 0x1p-78 * (double)((uint64_t)1 << bits % 32);
        test_set_value(dtype, values, index, (double)(int64_t)bits * scale);
    } else {
        memcpy((char *)values + index * size, &bits, size);
    }
}

static long double tied_value(hr_dtype dtype, uint64_t bits) {
    const int value = (int)(bits % 9) - 4;
    return value == -4 ? -0.0 : hr_dtype_is_unsigned(dtype) ? abs(value) : value;
}

void *test_values_new(hr_dtype dtype, uint64_t length, test_fill fill, uint64_t seed) {
    void *values = malloc((length + 1) * hr_dtype_size(dtype));
    assert_non_null(values);
    test_random random = {seed};
    const uint64_t constant = test_random_next(&random);
    const long double lowest = hr_dtype_is_float(dtype) ? -1000 : lowest_integer(dtype);
    const long double step =
        (hr_dtype_is_float(dtype) ? 3000 : integer_span(dtype)) / (long double)(length + 1);
    for (uint64_t i = 0; i < length; i++) {
        const uint64_t bits = test_random_next(&random);
        const bool sprinkled = fill == TEST_FILL_SPRINKLED && (bits >> 16) % length < 3;
        if (fill == TEST_FILL_SPECIAL || fill == TEST_FILL_CONSTANT || sprinkled) {
            test_set_value(dtype, values, i,
                           special_value(dtype, fill == TEST_FILL_CONSTANT ? constant : bits));
        } else if (fill == TEST_FILL_TIES) {
            test_set_value(dtype, values, i, tied_value(dtype, bits));
        } else if (fill == TEST_FILL_RISING || fill == TEST_FILL_FALLING) {
            const uint64_t rank = fill == TEST_FILL_RISING ? i : length - 1 - i;
            test_set_value(dtype, values, i, lowest + step * (long double)rank);
        } else {
            set_random(dtype, values, i, bits);
        }
    }
    return values;
}
