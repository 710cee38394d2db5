/* hr_quantile and hr_median against a reference that sorts. */
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include "context/context.h"
#include "core/dtype.h"
#include "ops/quantile.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct problem {
    hr_dtype dtype;
    uint64_t length;
    const void *values;
    test_placement placement;
    const double *q;
    uint64_t count;
    hr_quantile_options options;
    bool on_device;
    uint64_t memory_limit;
} problem;

static int compare_values(const void *a, const void *b) {
    const long double left = *(const long double *)a;
    const long double right = *(const long double *)b;
    return left == right ? !signbit(left) - !signbit(right) : (left > right) - (left < right);
}

/* Gives how many there are to choose from. */
static uint64_t sort_present(const problem *given, long double *sorted) {
    const hr_scalar *blank = given->options.blank;
    uint64_t present = 0;
    for (uint64_t i = 0; i < given->length; i++) {
        const long double value = test_value_at(given->dtype, given->values, i);
        if (isnan(value) && !given->options.skip_nan) {
            return 0;
        }
        if (!isnan(value) &&
            (blank == NULL ||
             test_scalar_at(given->dtype, given->values, i).as_uint != blank->as_uint)) {
            sorted[present++] = value;
        }
    }
    qsort(sorted, present, sizeof *sorted, compare_values);
    return present;
}

static double interpolate(hr_dtype dtype, long double lower, long double upper, double weight) {
    const double a = (double)lower;
    const double b = (double)upper;
    const double gap = hr_dtype_is_float(dtype) ? b - a : (double)(upper - lower);
    if (compare_values(&lower, &upper) == 0) {
        return a;
    }
    if (isinf(a) || isinf(b)) {
        return a + b;
    }
    if (isinf(gap)) {
        return a * (1 - weight) + b * weight;
    }
    return weight >= 0.5 ? b - gap * (1 - weight) : a + gap * weight;
}

static hr_scalar reference(const problem *given, const long double *sorted, uint64_t present,
                           double q) {
    const hr_quantile_method method = given->options.method;
    const bool interpolates = method == HR_QUANTILE_LINEAR || method == HR_QUANTILE_MIDPOINT;
    if (present == 0) {
        return interpolates || hr_dtype_is_float(given->dtype) ? (hr_scalar){.as_float = NAN}
                                                               : (hr_scalar){0};
    }
    const double rank = (double)(present - 1) * q;
    if (interpolates) {
        return (hr_scalar){
            .as_float =
                interpolate(given->dtype, sorted[(size_t)floor(rank)], sorted[(size_t)ceil(rank)],
                            method == HR_QUANTILE_MIDPOINT ? 0.5 : rank - floor(rank))};
    }
    const double chosen = method == HR_QUANTILE_LOWER    ? floor(rank)
                          : method == HR_QUANTILE_HIGHER ? ceil(rank)
                                                         : nearbyint(rank);
    uint64_t element = 0;
    test_set_value(given->dtype, &element, 0, sorted[(size_t)chosen]);
    return test_scalar_at(given->dtype, &element, 0);
}

static void check(hr_context *context, problem given) {
    const size_t bytes = given.count * sizeof(hr_scalar);
    test_array *array =
        test_array_new(context, given.dtype, given.length, given.placement, given.values);
    hr_scalar *found = memset(malloc(bytes), 0x5a, bytes);
    hr_scalar *output = given.on_device ? test_device_new(context, found, bytes) : found;
    const hr_options options = {.struct_size = sizeof options,
                                .threads = 3,
                                .memory_limit = given.memory_limit,
                                .result_device =
                                    given.on_device ? context->device : (hr_device){0}};
    given.options.struct_size = sizeof given.options;
    hr_error error;
    assert_ok(given.count == 1 && given.q[0] == 0.5
                  ? hr_median(context, &array->view, &given.options, &options, output, &error)
                  : hr_quantile(context, &array->view, given.q, given.count, &given.options,
                                &options, output, &error),
              error);
    if (given.on_device) {
        test_device_read(context, found, output, bytes);
        test_device_free(context, output, bytes);
    }
    long double *sorted = malloc((given.length + 1) * sizeof *sorted);
    const uint64_t present = sort_present(&given, sorted);
    const bool gives_floats =
        hr_dtype_is_float(given.dtype) || given.options.method <= HR_QUANTILE_MIDPOINT;
    for (uint64_t i = 0; i < given.count; i++) {
        const hr_scalar expected = reference(&given, sorted, present, given.q[i]);
        if (gives_floats && isnan(expected.as_float) ? !isnan(found[i].as_float)
                                                     : found[i].as_uint != expected.as_uint) {
            fail_msg("method %d at %.17g gives %" PRIx64 ", not %" PRIx64, given.options.method,
                     given.q[i], found[i].as_uint, expected.as_uint);
        }
    }
    test_array_expect(array, given.values);
    test_array_free(array);
    free(sorted);
    free(found);
}

/* In no order, with repeats, both ends, and ranks that are whole or half-way. */
static void choose_quantiles(test_random *random, double *q, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t steps = test_random_below(random, 2) == 0 ? 4 : 1000003;
        q[i] = (double)test_random_below(random, steps + 1) / (double)steps;
    }
}

static void check_generated(const test_case *each, uint64_t count, uint64_t memory_limit) {
    test_random random = {each->seed};
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    double *q = malloc(count * sizeof *q);
    choose_quantiles(&random, q, count);
    problem given = {each->dtype, each->length, values, each->first, q,
                     count,       {0},          0,      memory_limit};
    given.options.method = (hr_quantile_method)test_random_below(&random, 5);
    given.options.skip_nan = test_random_below(&random, 4) > 0;
    given.on_device = test_random_below(&random, 2) == 0;
    hr_scalar blank = {.as_int = 300};
    if (!hr_dtype_is_float(each->dtype) && test_random_below(&random, 2) == 0) {
        if (each->length > 0 && test_random_below(&random, 4) > 0) {
            blank = test_scalar_at(each->dtype, values, test_random_below(&random, each->length));
        }
        given.options.blank = &blank;
    }
    check(each->context, given);
    free(q);
    free(values);
}

static void check_case(const test_case *each) {
    check_generated(each, each->seed % 3 == 0 ? 1 : 1 + each->seed / 3 % 7, 0);
}

static void the_table_of_cases(hr_context *context) {
    static const uint64_t tile_bytes[] = {8192, 0};
    test_run_cases(context, tile_bytes, check_case);
}

/* Several blocks or threads, and a launch for each pass. */
static void long_inputs(hr_context *context) {
    static const uint64_t counts[] = {1, 1, 5, 40};
    for (uint64_t i = 0; i < 3 * (uint64_t)TEST_FILL_COUNT; i++) {
        const test_case each = {
            context,
            (hr_dtype)(HR_FLOAT64 - i % 10),
            i < 3 ? 280001 : 33000 + 1001 * i,
            (test_fill)(i % TEST_FILL_COUNT),
            {i % 4 == 3 ? TEST_LAYOUT_PADDED : TEST_LAYOUT_DENSE, (uint32_t)i % 3},
            {0},
            i};
        check_generated(&each, counts[i / 2 % HR_COUNT_OF(counts)], 0);
    }
}

static void more_quantiles_than_share_a_pass(hr_context *context) {
    static const hr_dtype types[] = {HR_UINT8, HR_INT16, HR_FLOAT32, HR_FLOAT64};
    for (uint64_t i = 0; i < 2 * HR_COUNT_OF(types); i++) {
        const test_case each = {
            context, types[i / 2], i % 2 == 0 ? 1500 : 34000, TEST_FILL_RANDOM, {0}, {0}, i};
        check_generated(&each, i % 2 == 0 ? 300 : 129, 0);
    }
}

/* Up to four quantiles are each sought between two keys of a sample. */
static void few_quantiles_of_every_type(hr_context *context) {
    for (uint64_t i = 0; i < 10 * (uint64_t)TEST_FILL_COUNT; i++) {
        const test_case each = {context,
                                (hr_dtype)(HR_INT8 + i / TEST_FILL_COUNT),
                                2049 + 13 * i,
                                (test_fill)(i % TEST_FILL_COUNT),
                                {i % 3 == 0 ? TEST_LAYOUT_PADDED : TEST_LAYOUT_DENSE, 1},
                                {0},
                                i};
        check_generated(&each, 1 + i % 4, 0);
    }
}

/* The sampled elements are all too low, all too high, too far apart, or all missing. */
static void samples_that_mislead(hr_context *context) {
    static const long double sampled[][2] = {{-1, -2}, {1e6, 2e6}, {-1, 1e6}, {NAN, NAN}};
    static const double q[] = {0, 0.5, 1};
    const uint64_t length = 5000;
    const uint32_t size = hr_sample_size(length);
    void *values = malloc(length * sizeof(double));
    for (size_t i = 0; i < 2 * HR_COUNT_OF(sampled); i++) {
        const hr_dtype dtype = i % 2 == 0 ? HR_FLOAT32 : HR_FLOAT64;
        for (uint64_t place = 0; place < length; place++) {
            test_set_value(dtype, values, place, (long double)(place * 7919 % length));
        }
        for (uint32_t k = 0; k < size; k++) {
            test_set_value(dtype, values, hr_sample_place(length, size, k), sampled[i / 2][k % 2]);
        }
        for (size_t k = 0; k < HR_COUNT_OF(q); k++) {
            check(context, (problem){dtype, length, values, {0}, q + k, 1, {.skip_nan = 1}, 0, 0});
        }
    }
    free(values);
}

static void little_working_memory(hr_context *context) {
    for (uint64_t i = 0; i < TEST_FILL_COUNT; i++) {
        const test_case each = {context, HR_FLOAT64, 20000, (test_fill)i, {0}, {0}, i};
        check_generated(&each, 3, 2048);
    }
}

static double between(hr_context *context, hr_dtype dtype, long double lower, long double upper,
                      double q) {
    uint64_t values[2];
    test_set_value(dtype, values, 0, upper);
    test_set_value(dtype, values, 1, lower);
    test_array *array = test_array_new(context, dtype, 2, (test_placement){0}, values);
    hr_scalar found;
    hr_error error;
    assert_ok(hr_quantile(context, &array->view, &q, 1, NULL, NULL, &found, &error), error);
    test_array_free(array);
    return found.as_float;
}

static void extremes_do_not_overflow(hr_context *context) {
    assert_true(between(context, HR_FLOAT64, -DBL_MAX, DBL_MAX, 0.5) == 0);
    assert_true(between(context, HR_FLOAT64, -0x1p1023, 0x1p1023, 0.75) == 0x1p1022);
    assert_true(between(context, HR_FLOAT64, 0x1p1023, 0x1.8p1023, 0.5) == 0x1.4p1023);
    assert_true(between(context, HR_FLOAT32, -FLT_MAX, FLT_MAX, 0.25) == -FLT_MAX / 2);
    assert_true(between(context, HR_INT8, -128, 127, 0.5) == -0.5);
    assert_true(between(context, HR_INT64, INT64_MIN, INT64_MAX, 0.25) == -0x1p62);
    assert_true(between(context, HR_UINT64, 0, UINT64_MAX, 0.5) == 0x1p63);
    assert_true(between(context, HR_FLOAT32, 1, INFINITY, 0) == 1);
    assert_true(between(context, HR_FLOAT32, 1, INFINITY, 0.75) == INFINITY);
    assert_true(between(context, HR_FLOAT64, -INFINITY, 1, 0.25) == -INFINITY);
    assert_true(between(context, HR_FLOAT64, INFINITY, INFINITY, 0.5) == INFINITY);
    assert_true(isnan(between(context, HR_FLOAT64, -INFINITY, INFINITY, 0.5)));
    assert_true(signbit(between(context, HR_FLOAT64, -0.0, 0.0, 0)));
    assert_false(signbit(between(context, HR_FLOAT64, -0.0, 0.0, 1)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(the_table_of_cases),          TEST_ON_BOTH(long_inputs),
        TEST_ON_BOTH(more_quantiles_than_share_a_pass),   TEST_ON_CPU(little_working_memory),
        TEST_ON_EVERY_LEVEL(few_quantiles_of_every_type), TEST_ON_CPU(samples_that_mislead),
        TEST_ON_BOTH(extremes_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
