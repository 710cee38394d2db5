/* hr_count_distinct against qsort. */
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include "context/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const test_placement aligned = {TEST_LAYOUT_DENSE, 0};

static int compare(const void *left, const void *right) {
    const long double a = *(const long double *)left;
    const long double b = *(const long double *)right;
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

static uint64_t reference_count(hr_dtype dtype, const void *values, uint64_t length) {
    long double *sorted = malloc((length + 1) * sizeof *sorted);
    for (uint64_t i = 0; i < length; i++) {
        sorted[i] = test_value_at(dtype, values, i);
    }
    qsort(sorted, length, sizeof *sorted, compare);
    uint64_t count = 0;
    for (uint64_t i = 0; i < length; i++) {
        count += i == 0 || compare(&sorted[i - 1], &sorted[i]) != 0;
    }
    free(sorted);
    return count;
}

static void expect_count(hr_context *context, hr_dtype dtype, const void *values, uint64_t length,
                         test_placement placement, uint64_t seed) {
    const uint64_t expected = reference_count(dtype, values, length);
    test_array *input = test_array_new(context, dtype, length, placement, values);
    test_array *on_device = test_array_new(context, HR_UINT64, 1, aligned, NULL);
    hr_options options = {.struct_size = sizeof options, .threads = 1 + (int64_t)(seed % 3)};
    hr_error error;
    if (seed % 2 == 0) {
        uint64_t count = UINT64_MAX;
        assert_ok(hr_count_distinct(context, &input->view, &options, &count, &error), error);
        assert_int_equal(count, expected);
    } else {
        options.result_device = hr_context_device(context);
        assert_ok(hr_count_distinct(context, &input->view, &options, on_device->view.data, &error),
                  error);
        test_array_expect(on_device, &expected);
    }
    test_array_expect(input, values);
    test_array_free(input);
    test_array_free(on_device);
}

static void check_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    expect_count(each->context, each->dtype, values, each->length, each->first, each->seed);
    free(values);
}

static void the_table_of_cases(hr_context *context) {
    test_run_cases(context, (const uint64_t[]){16 * HR_KIB, 0}, check_case);
}

/* Bit patterns from `span` in a row, about each place where an ordering can go wrong. */
static void *neighbours_new(hr_dtype dtype, uint64_t length, uint64_t span, uint64_t place) {
    const size_t bytes = hr_dtype_size(dtype);
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    const uint64_t infinity = bytes == 4 ? 0x7f800000 : 0x7ff0000000000000;
    const uint64_t starts[] = {
        0,    0 - span,        0 - span / 2,        sign - span,
        sign, sign - span / 2, infinity - span / 2, sign + infinity - span / 2};
    test_random random = {span + place};
    char *values = malloc(length * bytes);
    for (uint64_t i = 0; i < length; i++) {
        uint64_t bits = starts[place % 8] + test_random_below(&random, span);
        if (place >= 8 && i % 2 == 0) {
            bits ^= sign;
        }
        memcpy(values + i * bytes, &bits, bytes);
    }
    return values;
}

static void close_values_at_the_ends_of_a_type(hr_context *context) {
    const uint64_t length = context->gpu != NULL ? 2100 : 300; /* a GPU would sort fewer */
    for (int dtype = HR_INT32; dtype <= HR_FLOAT64; dtype++) {
        for (uint64_t place = 0; place <= 8; place++) {
            for (uint64_t span = 63; span <= 65; span++) {
                void *values = neighbours_new((hr_dtype)dtype, length, span, place);
                expect_count(context, (hr_dtype)dtype, values, length, aligned, place);
                free(values);
            }
        }
    }
}

/* Several blocks and threads, with bitmaps that fit in shared memory or do not, and with sorts. */
static void long_inputs_of_each_spread(hr_context *context) {
    static const struct {
        hr_dtype dtype;
        uint64_t span;
    } inputs[] = {{HR_UINT8, 200},      {HR_INT16, 65536},   {HR_INT32, 5000},
                  {HR_FLOAT32, 150000}, {HR_UINT64, 900000}, {HR_UINT32, 1 << 30},
                  {HR_FLOAT64, 1 << 26}};
    const uint64_t length = 140001;
    for (uint64_t i = 0; i < HR_COUNT_OF(inputs); i++) {
        void *values = neighbours_new(inputs[i].dtype, length, inputs[i].span, 0);
        test_vary_thread_order();
        const test_placement placement = {i == 2 ? TEST_LAYOUT_STEPPED : TEST_LAYOUT_DENSE, 1};
        expect_count(context, inputs[i].dtype, values, length, placement, 1 + i);
        free(values);
    }
}

static void only_a_wide_range_needs_memory_for_a_sort(hr_context *context) {
    int32_t values[10000];
    for (int32_t spread = 1; spread <= 1000; spread += 999) {
        for (int32_t i = 0; i < 10000; i++) {
            values[i] = i * spread;
        }
        test_array *input = test_array_new(context, HR_INT32, 10000, aligned, values);
        const hr_options options = {.struct_size = sizeof options,
                                    .memory_limit = sizeof values / 2};
        uint64_t count = 0;
        assert_int_equal(hr_count_distinct(context, &input->view, &options, &count, NULL),
                         spread == 1 ? HR_OK : HR_ERROR_LIMIT);
        assert_int_equal(count, spread == 1 ? 10000 : 0);
        assert_int_equal(hr_count_distinct(context, &input->view, NULL, NULL, NULL),
                         HR_ERROR_ARGUMENT);
        assert_int_equal(hr_count_distinct(context, NULL, NULL, &count, NULL), HR_ERROR_ARGUMENT);
        test_array_free(input);
    }
}

static void a_driver_fault_leaks_and_spoils_nothing(hr_context *context) {
    const test_standin standin = test_need_standin();
    for (test_fill fill = TEST_FILL_RANDOM; fill <= TEST_FILL_TIES; fill++) {
        void *values = test_values_new(HR_INT32, 3000, fill, 1);
        test_array *input = test_array_new(context, HR_INT32, 3000, aligned, values);
        const uint64_t expected = reference_count(HR_INT32, values, 3000);
        bool struck = true;
        for (uint64_t nth = 1; struck; nth++) {
            const int64_t faults = test_standin_counts().injected_faults;
            uint64_t count = 0;
            standin.fail_call(STANDIN_ANY_CALL, nth);
            const hr_status status = hr_count_distinct(context, &input->view, NULL, &count, NULL);
            standin.fail_call(STANDIN_ANY_CALL, 0);
            struck = test_standin_counts().injected_faults > faults;
            assert_true(status == HR_OK ? count == expected : struck);
        }
        test_array_free(input);
        free(values);
    }
}

static void values_past_2_to_the_32_are_counted(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 100003;
    const size_t bytes = (size_t)length * sizeof(uint32_t);
    test_need_real_gpu(context, 3 * bytes);
    uint32_t *data = test_device_new(context, NULL, bytes);
    const hr_view input = {data, context->device, HR_UINT32, 1, &length, NULL};
    const hr_driver *driver = context->gpu->driver;
    assert_int_equal(hr_gpu_enter(context->gpu, NULL), HR_OK);
    assert_cuda(driver->cuMemsetD8Async(data, 0, bytes, NULL));
    assert_cuda(driver->cuMemsetD8Async(data + length - 50000, 1, 1, NULL));
    assert_cuda(driver->cuMemsetD8Async(data + length - 1, 2, 1, NULL));
    hr_gpu_leave(context->gpu);
    uint64_t count = 0;
    hr_error error;
    assert_ok(hr_count_distinct(context, &input, NULL, &count, &error), error);
    assert_int_equal(count, 3);
    test_device_free(context, data, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(the_table_of_cases),
        TEST_ON_EVERY_LEVEL(close_values_at_the_ends_of_a_type),
        TEST_ON_BOTH(long_inputs_of_each_spread),
        TEST_ON_BOTH(only_a_wide_range_needs_memory_for_a_sort),
        TEST_ON_GPU(a_driver_fault_leaks_and_spoils_nothing),
        TEST_ON_GPU(values_past_2_to_the_32_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
