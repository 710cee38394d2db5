/* hr_stats as a call: its arguments, limits, progress, result placement and faults. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/watcher.h"

#include <headrace/array.h>
#include <headrace/ops.h>

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RAMP_LENGTH = 300000, /* several chunks or tasks on either device */
    FRAMES = 5
};

/* `frames` overlapping frames of the ramp 0, 1, 2 ..., in which frame k starts at k. */
typedef struct ramp {
    hr_context *context;
    int64_t shape[2];
    hr_view view;
    hr_stats_options stats;
    hr_options options;
    hr_error error;
} ramp;

static void ramp_open(ramp *test, hr_context *context, int64_t frames, int64_t length) {
    static const int64_t strides[] = {1, 1};
    static int32_t values[RAMP_LENGTH + FRAMES];
    for (size_t i = 0; i < HR_COUNT_OF(values); i++) {
        values[i] = (int32_t)i;
    }
    *test = (ramp){.context = context,
                   .shape = {frames, length},
                   .view = {test_device_new(context, values, sizeof values),
                            hr_context_device(context), HR_INT32, 2, test->shape, strides},
                   .stats = {.struct_size = sizeof test->stats, .keep_axes = 1},
                   .options = {.struct_size = sizeof test->options}};
}

static void ramp_close(ramp *test) {
    test_device_free(test->context, test->view.data, sizeof(int32_t[RAMP_LENGTH + FRAMES]));
}

static hr_status ramp_stats(ramp *test, hr_summary *summaries) {
    return hr_stats(test->context, &test->view, &test->stats, &test->options, summaries,
                    (uint64_t)test->shape[0], &test->error);
}

static void ramp_check(const ramp *test, const hr_summary *summaries) {
    const double length = (double)test->shape[1];
    for (int64_t k = 0; k < test->shape[0]; k++) {
        assert_int_equal(summaries[k].count, test->shape[1]);
        assert_int_equal(summaries[k].min.as_int, k);
        assert_int_equal(summaries[k].max.as_int, k + test->shape[1] - 1);
        assert_true(summaries[k].mean == (double)k + (length - 1) / 2);
        assert_true(fabs(summaries[k].std / sqrt((length * length - 1) / 12) - 1) < 1e-12);
    }
}

static void expect_refusal(ramp *test, hr_summary *summaries, const char *cause) {
    assert_int_equal(ramp_stats(test, summaries), HR_ERROR_ARGUMENT);
    if (strstr(test->error.message, cause) == NULL) {
        fail_msg("\"%s\" does not mention %s", test->error.message, cause);
    }
}

#define REFUSED(change, cause)                                                                     \
    do {                                                                                           \
        ramp bad = test;                                                                           \
        (change);                                                                                  \
        expect_refusal(&bad, summaries, cause);                                                    \
    } while (0)

static void refuses_bad_arguments(hr_context *context) {
    ramp test;
    ramp_open(&test, context, FRAMES, 10);
    hr_summary summaries[FRAMES] = {0};
    const hr_scalar blank = {0};
    const int64_t negative[] = {FRAMES, -1};
    const int64_t vast[] = {1, INT64_MAX};
    REFUSED(bad.context = NULL, "context");
    REFUSED(bad.view.data = NULL, "NULL");
    REFUSED(bad.view.data = (char *)bad.view.data + 2, "aligned");
    REFUSED(bad.view.dtype = HR_DTYPE_NONE, "element type");
    REFUSED(bad.view.ndim = 65, "65 axes");
    REFUSED(bad.view.shape = negative, "negative");
    REFUSED(bad.view.strides = vast, "strides");
    REFUSED(bad.view.device = ((hr_device){HR_DEVICE_CUDA, 7}), "cuda:7");
    REFUSED(bad.stats.struct_size = 0, "hr_stats_options");
    REFUSED(bad.stats.keep_axes = 5, "keep_axes");
    REFUSED(bad.stats.keep_axes = 2, "summary_count");
    REFUSED(bad.options.result_device = ((hr_device){HR_DEVICE_CUDA, 7}), "result_device");
    REFUSED((bad.view.dtype = HR_FLOAT32, bad.stats.blank = &blank), "blank");
    REFUSED(bad.options.result_device = ((hr_device){HR_DEVICE_CUDA, 0}), "cuda:0");
    expect_refusal(&test, NULL, "summaries");
    assert_int_equal(hr_stats(test.context, NULL, NULL, NULL, summaries, 1, NULL),
                     HR_ERROR_ARGUMENT);
    assert_memory_equal(summaries, (hr_summary[FRAMES]){0}, sizeof summaries);
    assert_ok(ramp_stats(&test, summaries), test.error);
    ramp_check(&test, summaries);
    ramp_close(&test);
}

static void takes_the_most_axes(hr_context *context) {
    ramp test;
    ramp_open(&test, context, FRAMES, 10);
    int64_t shape[64];
    int64_t strides[64];
    for (size_t axis = 0; axis < 64; axis++) {
        shape[axis] = axis == 63 ? FRAMES : axis == 20 ? 10 : 1;
        strides[axis] = 1;
    }
    test.view = (hr_view){test.view.data, test.view.device, HR_INT32, 64, shape, strides};
    test.stats.keep_axes = (uint64_t)1 << 63;
    hr_summary summaries[FRAMES];
    assert_ok(ramp_stats(&test, summaries), test.error);
    ramp_check(&test, summaries);
    ramp_close(&test);
}

static void a_memory_limit_changes_no_bit(hr_context *context) {
    ramp test;
    /* Two frames are cut into several chunks each on any GPU, and so need scratch. */
    ramp_open(&test, context, 2, RAMP_LENGTH);
    hr_summary unlimited[2];
    hr_summary limited[2];
    assert_ok(ramp_stats(&test, unlimited), test.error);
    ramp_check(&test, unlimited);
    test.options.memory_limit = 40; /* less than one chunk's moments */
    assert_int_equal(ramp_stats(&test, limited), HR_ERROR_LIMIT);
    assert_non_null(strstr(test.error.message, "memory_limit is 40"));
    /* The first limit that is enough allows one frame at a time, however many chunks it has. */
    hr_status status = HR_ERROR_LIMIT;
    while (status == HR_ERROR_LIMIT && test.options.memory_limit < 1000) {
        test.options.memory_limit += 40;
        status = ramp_stats(&test, limited);
    }
    assert_ok(status, test.error);
    assert_memory_equal(limited, unlimited, sizeof limited);
    ramp_close(&test);
}

static void many_frames_go_to_either_memory(hr_context *context) {
    ramp test;
    ramp_open(&test, context, 3001, 7);
    static hr_summary summaries[3001];
    test.options.memory_limit = 1000 * sizeof(hr_summary);
    memset(summaries, 0, sizeof summaries);
    assert_ok(ramp_stats(&test, summaries), test.error);
    ramp_check(&test, summaries);

    memset(summaries, 0, sizeof summaries);
    hr_summary *on_device = test_device_new(test.context, summaries, sizeof summaries);
    test.options.result_device = test.view.device;
    assert_ok(ramp_stats(&test, on_device), test.error);
    test_device_read(test.context, summaries, on_device, sizeof summaries);
    ramp_check(&test, summaries);
    test_device_free(test.context, on_device, sizeof summaries);
    ramp_close(&test);
}

static void reports_progress_and_can_be_cancelled(hr_context *context) {
    ramp test;
    ramp_open(&test, context, FRAMES, RAMP_LENGTH);
    hr_summary summaries[FRAMES];
    test_watcher seen;
    test.options.progress = test_watch;
    test.options.progress_data = &seen;
    for (test.options.threads = 4; test.options.threads > 0; test.options.threads--) {
        seen = test_watcher_of(1);
        assert_int_equal(ramp_stats(&test, summaries), HR_ERROR_CANCELLED);
        assert_int_equal(seen.calls, 1);
        seen = test_watcher_of(0);
        assert_ok(ramp_stats(&test, summaries), test.error);
        ramp_check(&test, summaries);
        assert_true(seen.total > 0 && seen.done == seen.total);
    }
    assert_true(seen.calls > FRAMES); /* on one thread, also within a frame */
    ramp_close(&test);
}

static void a_device_result_is_only_queued(hr_context *context) {
    const test_standin standin = test_need_standin();
    ramp test;
    ramp_open(&test, context, FRAMES, RAMP_LENGTH);
    hr_summary summaries[FRAMES];
    hr_summary *on_device = test_device_new(test.context, NULL, sizeof summaries);
    test.options.result_device = test.view.device;
    assert_ok(ramp_stats(&test, on_device), test.error);
    standin_counts counts;
    standin.count(&counts);
    assert_true(counts.pending_work > 0);
    test_device_read(test.context, summaries, on_device, sizeof summaries);
    ramp_check(&test, summaries);
    test_device_free(test.context, on_device, sizeof summaries);
    ramp_close(&test);
}

static void host_and_device_results_have_the_same_bits(hr_context *context) {
    const int64_t length = 40 * 16384 + 5; /* strided, so more chunks than a warp has lanes */
    const int64_t stride = 2;
    const size_t count = (size_t)(length * stride);
    double *values = malloc(count * sizeof *values);
    assert_non_null(values);
    for (size_t i = 0; i < count; i++) {
        values[i] = 1e7 + sqrt((double)i);
    }
    const hr_device device = hr_context_device(context);
    void *data = test_device_new(context, values, count * sizeof *values);
    const hr_view view = {data, device, HR_FLOAT64, 1, &length, &stride};
    const hr_options keep = {.struct_size = sizeof keep, .result_device = device};
    hr_summary summaries[2];
    hr_summary *on_device = test_device_new(context, NULL, sizeof *on_device);
    hr_error error;
    assert_ok(hr_stats(context, &view, NULL, NULL, &summaries[0], 1, &error), error);
    assert_ok(hr_stats(context, &view, NULL, &keep, on_device, 1, &error), error);
    test_device_read(context, &summaries[1], on_device, sizeof *on_device);
    assert_int_equal(summaries[0].count, length);
    assert_memory_equal(&summaries[0], &summaries[1], sizeof *summaries);
    test_device_free(context, on_device, sizeof *on_device);
    test_device_free(context, data, count * sizeof *values);
    free(values);
}

static void the_callers_rounding_mode_changes_nothing(hr_context *context) {
    static double values[300000];
    for (size_t i = 0; i < HR_COUNT_OF(values); i++) {
        values[i] = sqrt((double)i);
    }
    const int64_t length = HR_COUNT_OF(values);
    void *data = test_device_new(context, values, sizeof values);
    const hr_view view = {data, hr_context_device(context), HR_FLOAT64, 1, &length, NULL};
    const hr_options options = {.struct_size = sizeof options, .threads = 3};
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    hr_summary summaries[HR_COUNT_OF(modes)];
    for (size_t i = 0; i < HR_COUNT_OF(modes); i++) {
        hr_error error;
        assert_int_equal(fesetround(modes[i]), 0);
        assert_ok(hr_stats(context, &view, NULL, &options, &summaries[i], 1, &error), error);
        assert_int_equal(fegetround(), modes[i]);
        assert_memory_equal(&summaries[i], &summaries[0], sizeof *summaries);
    }
    test_device_free(context, data, sizeof values);
}

static void views_that_are_dense_in_fact_take_the_dense_kernel(hr_context *context) {
    const test_standin standin = test_need_standin();
    ramp test;
    ramp_open(&test, context, 1, 600);
    const int64_t shape[] = {10, 1, 20, 3};
    const int64_t strides[] = {-3, 77, 30, 1};
    const hr_view view = {
        (int32_t *)test.view.data + 27, test.view.device, HR_INT32, 4, shape, strides};
    const uint64_t before = standin.launches("stats_dense");
    hr_summary summary;
    assert_ok(hr_stats(test.context, &view, NULL, NULL, &summary, 1, &test.error), test.error);
    assert_int_equal(standin.launches("stats_dense"), before + 1);
    ramp_check(&test, &summary);
    ramp_close(&test);
}

/* Makes each of a call's driver calls fail in turn, until one call gets through. */
static void survives_each_driver_fault(hr_context *context) {
    const test_standin standin = test_need_standin();
    static hr_summary summaries[2000];
    const int64_t shapes[][2] = {{1, 70000}, {2000, 2}};
    for (size_t i = 0; i < HR_COUNT_OF(shapes); i++) {
        ramp test;
        ramp_open(&test, context, shapes[i][0], shapes[i][1]);
        standin_counts before;
        standin_counts after;
        uint64_t nth = 0;
        do {
            assert_ok(hr_context_trim(context, &test.error), test.error);
            memset(summaries, 0, sizeof summaries);
            standin.count(&before);
            standin.fail_call(STANDIN_ANY_CALL, ++nth);
            const hr_status status = ramp_stats(&test, summaries);
            standin.fail_call(STANDIN_ANY_CALL, 0);
            standin.count(&after);
            if (status != HR_OK) {
                assert_ok(ramp_stats(&test, summaries), test.error);
            }
            ramp_check(&test, summaries);
        } while (after.injected_faults > before.injected_faults);
        assert_true(nth > 4);
        ramp_close(&test);
    }
}

/* Rows of ones, but for a last byte of 255 and one of 0 just past 2^31. */
static void counts_past_32_bits(hr_context *context) {
    if (test_gpu_is_standin()) {
        print_message("Skipped: 2^32 elements need a real GPU\n");
        skip();
    }
    const int64_t shape[] = {65, (int64_t)1 << 26};
    const uint64_t count = (uint64_t)(shape[0] * shape[1]);
    hr_array *array = NULL;
    hr_error error;
    assert_ok(hr_array_create(context, HR_UINT8, 2, shape, NULL, &array, &error), error);
    hr_view view = *hr_array_view(array);
    uint8_t *row = malloc((size_t)shape[1]);
    assert_non_null(row);
    memset(row, 1, (size_t)shape[1]);
    for (int64_t i = 0; i < shape[0]; i++) {
        row[0] = i == 32 ? 0 : 1;
        row[shape[1] - 1] = i == shape[0] - 1 ? 255 : 1;
        const hr_view from = {row, {HR_DEVICE_CPU, 0}, HR_UINT8, 1, shape + 1, NULL};
        const hr_view to = {
            (char *)view.data + i * shape[1], view.device, HR_UINT8, 1, shape + 1, NULL};
        assert_ok(hr_copy(context, &from, &to, NULL, &error), error);
    }
    hr_summary summaries[65];
    assert_ok(hr_stats(context, &view, NULL, NULL, summaries, 1, &error), error);
    assert_int_equal(summaries[0].count, count);
    assert_true(summaries[0].min.as_uint == 0 && summaries[0].max.as_uint == 255);
    assert_true(summaries[0].mean == (double)(count + 253) / (double)count);
    const double variance = (1 + 254 * 254 - 253.0 * 253 / (double)count) / (double)count;
    assert_true(fabs(summaries[0].std / sqrt(variance) - 1) < 1e-12);

    const hr_stats_options by_row = {.struct_size = sizeof by_row, .keep_axes = 1};
    assert_ok(hr_stats(context, &view, &by_row, NULL, summaries, 65, &error), error);
    for (size_t i = 0; i < HR_COUNT_OF(summaries); i++) {
        assert_int_equal(summaries[i].min.as_uint, i == 32 ? 0 : 1);
        assert_int_equal(summaries[i].max.as_uint, i == 64 ? 255 : 1);
    }

    /* Without the first column, which makes the view strided. */
    view.data = (char *)view.data + 1;
    view.shape = (const int64_t[]){shape[0], shape[1] - 1};
    view.strides = (const int64_t[]){shape[1], 1};
    assert_ok(hr_stats(context, &view, NULL, NULL, summaries, 1, &error), error);
    assert_true(summaries[0].min.as_uint == 1 && summaries[0].max.as_uint == 255);
    assert_true(summaries[0].mean == (double)(count - 65 + 254) / (double)(count - 65));
    free(row);
    hr_array_free(array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(refuses_bad_arguments),
        TEST_ON_BOTH(takes_the_most_axes),
        TEST_ON_BOTH(a_memory_limit_changes_no_bit),
        TEST_ON_BOTH(many_frames_go_to_either_memory),
        TEST_ON_CPU(reports_progress_and_can_be_cancelled),
        TEST_ON_BOTH(the_callers_rounding_mode_changes_nothing),
        TEST_ON_GPU(a_device_result_is_only_queued),
        TEST_ON_GPU(host_and_device_results_have_the_same_bits),
        TEST_ON_GPU(views_that_are_dense_in_fact_take_the_dense_kernel),
        TEST_ON_GPU(survives_each_driver_fault),
        TEST_ON_GPU(counts_past_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
