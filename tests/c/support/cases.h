/* The one table of cases that every array operation runs against its plain reference. */
#ifndef TEST_SUPPORT_CASES_H
#define TEST_SUPPORT_CASES_H

#include "core/basics.h"

#include <headrace/ops.h>

typedef enum test_fill {
    TEST_FILL_RANDOM,    /* integers of the whole range; finite floats of many magnitudes */
    TEST_FILL_TIES,      /* whole numbers from -3 (or 0) to 4, and -0.0 */
    TEST_FILL_CONSTANT,  /* one special value throughout */
    TEST_FILL_SPECIAL,   /* nothing but NaNs, infinities, zeros, subnormals and extremes */
    TEST_FILL_SPRINKLED, /* random, with a few of those */
    TEST_FILL_RISING,
    TEST_FILL_FALLING,
    TEST_FILL_COUNT
} test_fill;

typedef enum test_layout {
    TEST_LAYOUT_DENSE,
    TEST_LAYOUT_UNIT_AXES,  /* dense, among extents of 1 with wild strides */
    TEST_LAYOUT_TRANSPOSED, /* two axes, contiguous in Fortran order */
    TEST_LAYOUT_REVERSED,
    TEST_LAYOUT_STEPPED, /* every third element */
    TEST_LAYOUT_PADDED,  /* two axes, with a gap after each row */
    TEST_LAYOUT_COUNT
} test_layout;

typedef struct test_placement {
    test_layout layout;
    uint32_t offset; /* elements from a multiple of 32 bytes */
} test_placement;

typedef struct test_case {
    hr_context *context;
    hr_dtype dtype;
    uint64_t length;
    test_fill fill;
    test_placement first;
    test_placement second; /* for another input, or an output */
    uint64_t seed;         /* differs from case to case: choose an operation's options by it */
} test_case;

/* Calls `check` for every type: empty input, each offset within a vector, each fill and layout, and
 * lengths around each of `tile_bytes`, a list that ends with 0. A failure names its case. */
void test_run_cases(hr_context *context, const uint64_t *tile_bytes,
                    void (*check)(const test_case *));

/* Calls `check` for each fill of float64, at a length that CPU threads share. */
void test_run_long_cases(hr_context *context, void (*check)(const test_case *));

/* Prints the case that a failure jumped out of, if there is one. */
void test_name_failed_case(void);

/* `length` dense elements on the host, to be freed with free(). */
void *test_values_new(hr_dtype dtype, uint64_t length, test_fill fill, uint64_t seed);

/* Elements of dense host arrays. A long double holds any of them exactly. */
long double test_value_at(hr_dtype dtype, const void *values, uint64_t index);
hr_scalar test_scalar_at(hr_dtype dtype, const void *values, uint64_t index);
void test_set_value(hr_dtype dtype, void *values, uint64_t index, long double value);

/* Elements on a context's device, with sentinels before, between and after them. */
typedef struct test_array {
    hr_view view;
    hr_context *context;
    uint64_t length;
    int64_t shape[3];
    int64_t strides[3];
    uint8_t *memory;
    size_t bytes;
} test_array;

/* `values` are dense and in C order; NULL leaves sentinels in their place. Arrays of one length
 * have one shape only if they have one layout; test_array_like keeps the shape. */
test_array *test_array_new(hr_context *context, hr_dtype dtype, uint64_t length,
                           test_placement placement, const void *values);
test_array *test_array_like(const test_array *model, hr_dtype dtype, test_placement placement,
                            const void *values);

/* The elements, dense and in C order, to be freed with free(). Fails if a sentinel has changed. */
void *test_array_read(const test_array *array);

/* Fails, naming the first difference, unless the elements have the bits of `expected`. */
void test_array_expect(const test_array *array, const void *expected);

void test_array_free(test_array *array);

/* Skips the test, saying why, unless the context is on a real GPU with `bytes` to spare. For tests
 * of gigabytes. $HEADRACE_SKIP_HUGE also skips them, for runs under compute-sanitizer. */
void test_need_real_gpu(hr_context *context, uint64_t bytes);

#endif
