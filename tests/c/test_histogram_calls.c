/* Histograms and quantiles as calls: what they refuse, failures on the way, streams, and more than
 * 2^32 items. */
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/watcher.h"

#include "context/context.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define assert_refused(call, error, part)                                                          \
    do {                                                                                           \
        assert_int_equal(call, HR_ERROR_ARGUMENT);                                                 \
        assert_non_null(strstr((error).message, part));                                            \
    } while (0)

static const test_placement DENSE = {TEST_LAYOUT_DENSE, 0};

static hr_view on_host(void *data, hr_dtype dtype, const int64_t *length) {
    return (hr_view){data, {0}, dtype, 1, length, NULL};
}

static void even_edges_are_numpys(void **state) {
    (void)state;
    const int64_t four = 4;
    double wide[4];
    float narrow[4];
    const hr_view doubles = on_host(wide, HR_FLOAT64, &four);
    const hr_view floats = on_host(narrow, HR_FLOAT32, &four);
    hr_error error;
    assert_ok(hr_even_edges(0.1, 0.8, &doubles, &error), error);
    assert_memory_equal(wide, ((double[]){0.1, 0.33333333333333337, 0.5666666666666668, 0.8}),
                        sizeof wide);
    assert_ok(hr_even_edges(2, 2, &floats, &error), error);
    assert_memory_equal(narrow, ((float[]){1.5F, 1.8333334F, 2.1666667F, 2.5F}), sizeof narrow);

    assert_ok(hr_even_edges(1, 1 + 3 * (double)FLT_EPSILON, &floats, &error), error);
    assert_refused(hr_even_edges(1, 1 + 2 * (double)FLT_EPSILON, &floats, &error), error, "many");
    assert_refused(hr_even_edges(1e20, 1e20, &doubles, &error), error, "too many bins");
    assert_refused(hr_even_edges(1, 0, &doubles, &error), error, "backwards");
    assert_refused(hr_even_edges(0, NAN, &doubles, &error), error, "not finite");
    assert_refused(hr_even_edges(-DBL_MAX, DBL_MAX, &doubles, &error), error, "not finite");
    const hr_view integers = on_host(wide, HR_INT64, &four);
    assert_refused(hr_even_edges(0, 1, &integers, &error), error, "float32 or float64");
    assert_refused(hr_even_edges(0, 1, NULL, &error), error, "edges");
}

static void bad_histograms_are_refused(hr_context *context) {
    const int64_t lengths[] = {0, 1, 2, 3};
    test_array *array = test_array_new(context, HR_INT64, 2, DENSE, lengths);
    const hr_view *input = &array->view;
    double edges[] = {0, 2, 1};
    int64_t counts[] = {-1, -1, -1};
    const hr_view three = on_host(edges, HR_FLOAT64, &lengths[3]);
    const hr_view two = on_host(counts, HR_INT64, &lengths[2]);
    hr_error error;
    assert_refused(hr_histogram(context, input, &three, &two, NULL, &error), error, "2 is below");
    for (int sign = -1; sign <= 1; sign += 2) {
        edges[1] = copysign(NAN, sign);
        assert_refused(hr_histogram(context, input, &three, &two, NULL, &error), error, "1 is NaN");
    }
    hr_view bad = on_host(edges, HR_FLOAT64, &lengths[2]);
    assert_refused(hr_histogram(context, input, &bad, &two, NULL, &error), error, "need 3 edges");
    bad = on_host(counts, HR_INT64, &lengths[3]);
    assert_refused(hr_histogram(context, input, &bad, &two, NULL, &error), error, "edges");
    bad = three;
    bad.device = (hr_device){HR_DEVICE_CUDA, 0};
    assert_refused(hr_histogram(context, input, &bad, &two, NULL, &error), error, "host memory");
    assert_refused(hr_histogram(context, NULL, &three, &two, NULL, &error), error, "input");

    const hr_view bad_counts[] = {on_host(counts, HR_INT64, &lengths[0]),
                                  on_host(counts, HR_INT32, &lengths[2]),
                                  {counts, {0}, HR_INT64, 1, &lengths[2], &lengths[2]},
                                  {counts, {0}, HR_INT64, 2, &lengths[1], NULL},
                                  {counts, {0}, HR_INT64, 0, NULL, NULL},
                                  *input};
    for (size_t i = 0; i < HR_COUNT_OF(bad_counts); i++) {
        assert_refused(hr_histogram_even(context, input, 0, 1, &bad_counts[i], NULL, &error), error,
                       "counts");
    }
    assert_refused(hr_histogram_even(context, input, 0, INFINITY, &two, NULL, &error), error,
                   "not finite");
    assert_memory_equal(counts, ((int64_t[]){-1, -1, -1}), sizeof counts);
    test_array_free(array);
}

static void bad_quantiles_are_refused(hr_context *context) {
    test_array *array = test_array_new(context, HR_FLOAT64, 2, DENSE, (double[]){1, 2});
    const hr_view *input = &array->view;
    hr_scalar found[] = {{7}, {7}};
    hr_error error;
    const double bad[] = {-0.1, 1.1, NAN};
    for (size_t i = 0; i < HR_COUNT_OF(bad); i++) {
        const double q[] = {0.5, bad[i]};
        assert_refused(hr_quantile(context, input, q, 2, NULL, NULL, found, &error), error, "q[1]");
    }
    assert_refused(hr_quantile(context, input, NULL, 1, NULL, NULL, found, &error), error, "q");
    assert_refused(hr_quantile(context, input, bad, UINT64_MAX, NULL, NULL, found, &error), error,
                   "too many");
    assert_refused(hr_median(context, input, NULL, NULL, NULL, &error), error, "result");
    const hr_options in_place = {.struct_size = sizeof in_place, .result_device = context->device};
    assert_refused(hr_median(context, input, NULL, &in_place, input->data, &error), error, "input");
    hr_quantile_options options = {sizeof options, (hr_quantile_method)5, 0, NULL};
    assert_refused(hr_median(context, input, &options, NULL, found, &error), error, "method");
    options = (hr_quantile_options){sizeof options, HR_QUANTILE_LINEAR, 0, found};
    assert_refused(hr_median(context, input, &options, NULL, found, &error), error, "blank");
    assert_ok(hr_quantile(context, input, NULL, 0, NULL, NULL, NULL, &error), error);
    assert_true(found[0].as_int == 7 && found[1].as_int == 7);
    test_array_free(array);
}

/* Each of the calls below is on the numbers from 0 to LENGTH - 1. */
enum {
    LENGTH = 40000,
    FEW_BINS = 500,
    MANY_BINS = LENGTH,
    MEDIAN = 0
};

static test_array *counting_numbers(hr_context *context, test_layout layout) {
    int32_t *values = malloc(LENGTH * sizeof *values);
    for (int32_t i = 0; i < LENGTH; i++) {
        values[i] = i;
    }
    test_array *array =
        test_array_new(context, HR_INT32, LENGTH, (test_placement){layout, 0}, values);
    free(values);
    return array;
}

/* The edges are gone when this returns. */
static hr_status call_on(const test_array *input, int64_t bins, const hr_options *options,
                         void *result) {
    if (bins == MEDIAN) {
        return hr_median(input->context, &input->view, NULL, options, result, NULL);
    }
    const int64_t edge_count = bins + 1;
    int64_t *edges = malloc((size_t)edge_count * sizeof *edges);
    for (int64_t i = 0; i <= bins; i++) {
        edges[i] = i * LENGTH / bins;
    }
    const hr_view edge_view = on_host(edges, HR_INT64, &edge_count);
    const hr_view counts = {result, options->result_device, HR_INT64, 1, &bins, NULL};
    const hr_status status =
        hr_histogram(input->context, &input->view, &edge_view, &counts, options, NULL);
    free(edges);
    return status;
}

static void expect_result(int64_t bins, const hr_scalar *result) {
    assert_true(bins != MEDIAN || result->as_float == (LENGTH - 1) / 2.0);
    for (int64_t i = 0; i < bins; i++) {
        assert_int_equal(result[i].as_int, LENGTH / bins);
    }
}

static const int64_t CALLS[] = {FEW_BINS, MANY_BINS, MEDIAN};
static hr_scalar result[MANY_BINS];

static void device_results_do_not_wait(hr_context *context) {
    test_array *input = counting_numbers(context, TEST_LAYOUT_DENSE);
    memset(result, 0xff, sizeof result);
    void *on_device = test_device_new(context, result, sizeof result);
    const hr_options options = {.struct_size = sizeof options, .result_device = context->device};
    for (size_t i = 0; i < HR_COUNT_OF(CALLS); i++) {
        assert_int_equal(call_on(input, CALLS[i], &options, on_device), HR_OK);
        const int64_t pending = test_standin_counts().pending_work;
        assert_int_equal(call_on(input, CALLS[i], &options, on_device), HR_OK);
        assert_true(!test_gpu_is_standin() || test_standin_counts().pending_work > pending);
        test_device_read(context, result, on_device, sizeof result);
        expect_result(CALLS[i], result);
    }
    test_device_free(context, on_device, sizeof result);
    test_array_free(input);
}

static void a_failed_call_leaves_nothing_behind(hr_context *context) {
    const test_standin standin = test_need_standin();
    test_array *input = counting_numbers(context, TEST_LAYOUT_STEPPED);
    const hr_options options = {.struct_size = sizeof options};
    for (size_t i = 0; i < HR_COUNT_OF(CALLS); i++) {
        uint64_t failures = 0;
        bool struck = true;
        for (uint64_t nth = 1; struck; nth++) {
            const int64_t faults = test_standin_counts().injected_faults;
            memset(result, 0, sizeof result);
            standin.fail_call(STANDIN_ANY_CALL, nth);
            const hr_status status = call_on(input, CALLS[i], &options, result);
            standin.fail_call(STANDIN_ANY_CALL, 0);
            struck = test_standin_counts().injected_faults > faults;
            if (status != HR_OK) {
                failures++;
                assert_int_equal(call_on(input, CALLS[i], &options, result), HR_OK);
            }
            expect_result(CALLS[i], result);
        }
        assert_true(failures > 3);
    }
    test_array_free(input);
}

static void limits_and_cancelling(hr_context *context) {
    test_array *input = counting_numbers(context, TEST_LAYOUT_STEPPED);
    const hr_options limited = {.struct_size = sizeof limited, .memory_limit = 16};
    const hr_options cancelled = {.struct_size = sizeof cancelled,
                                  .progress = test_cancel_if_unfinished};
    for (size_t i = 0; i < HR_COUNT_OF(CALLS); i++) {
        assert_int_equal(call_on(input, CALLS[i], &limited, result), HR_ERROR_LIMIT);
        if (context->device.kind == HR_DEVICE_CPU) {
            assert_int_equal(call_on(input, CALLS[i], &cancelled, result), HR_ERROR_CANCELLED);
        }
    }
    test_array_free(input);
}

/* The last three elements are 9 and the others 1, in either width. */
static void check_huge(hr_context *context, const hr_view *input, uint64_t length) {
    const int64_t bins = 2;
    uint64_t counts[2];
    const hr_view output = on_host(counts, HR_UINT64, &bins);
    const double one = input->dtype == HR_UINT8 ? 1 : 0x0101;
    hr_error error;
    assert_ok(hr_histogram_even(context, input, 0, 10 * one, &output, NULL, &error), error);
    assert_int_equal(counts[0], length - 3);
    assert_int_equal(counts[1], 3);
    const hr_quantile_options lower = {sizeof lower, HR_QUANTILE_LOWER, 0, NULL};
    const double last = (double)(length - 1);
    const double q[] = {(last - 2.5) / last, (last - 1.5) / last};
    hr_scalar found[2];
    assert_ok(hr_quantile(context, input, q, 2, &lower, NULL, found, &error), error);
    assert_int_equal(found[0].as_uint, one);
    assert_int_equal(found[1].as_uint, 9 * one);
}

static void more_than_four_billion_items(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 1001;
    const size_t bytes = 2 * (size_t)length;
    test_need_real_gpu(context, bytes);
    char *data = test_device_new(context, NULL, bytes);
    const hr_driver *driver = context->gpu->driver;
    for (size_t width = 1; width <= 2; width++) {
        const size_t ones = width * (size_t)(length - 3);
        assert_int_equal(hr_gpu_enter(context->gpu, NULL), HR_OK);
        assert_cuda(driver->cuMemsetD8Async(data, 1, ones, NULL));
        assert_cuda(driver->cuMemsetD8Async(data + ones, 9, 3 * width, NULL));
        hr_gpu_leave(context->gpu);
        const hr_view input = {data, context->device, width == 1 ? HR_UINT8 : HR_UINT16,
                               1,    &length,         NULL};
        check_huge(context, &input, (uint64_t)length);
    }
    test_device_free(context, data, bytes);
}

/* Rows that are all the same memory, which pass through scratch in several pieces. */
static void repeated_rows(hr_context *context) {
    test_need_real_gpu(context, 64 * HR_MIB);
    const int64_t shape[] = {1500, 65536};
    uint8_t *values = memset(malloc((size_t)shape[1]), 1, (size_t)shape[1]);
    values[12345] = 9;
    test_array *row = test_array_new(context, HR_UINT8, (uint64_t)shape[1], DENSE, values);
    const hr_view input = {row->view.data, context->device, HR_UINT8, 2, shape, (int64_t[]){0, 1}};
    const int64_t bins = 2;
    const hr_view counts = on_host(result, HR_INT64, &bins);
    hr_error error;
    assert_ok(hr_histogram_even(context, &input, 0, 10, &counts, NULL, &error), error);
    assert_int_equal(result[0].as_int, shape[0] * (shape[1] - 1));
    assert_int_equal(result[1].as_int, shape[0]);
    const double q[] = {1 - 1.01 / (double)shape[1], 1 - 0.99 / (double)shape[1]};
    assert_ok(hr_quantile(context, &input, q, 2, NULL, NULL, result, &error), error);
    assert_true(result[0].as_float == 1 && result[1].as_float == 9);
    test_array_free(row);
    free(values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(even_edges_are_numpys),          TEST_ON_BOTH(bad_histograms_are_refused),
        TEST_ON_BOTH(bad_quantiles_are_refused),          TEST_ON_GPU(device_results_do_not_wait),
        TEST_ON_GPU(a_failed_call_leaves_nothing_behind), TEST_ON_BOTH(limits_and_cancelling),
        TEST_ON_GPU(more_than_four_billion_items),        TEST_ON_GPU(repeated_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
