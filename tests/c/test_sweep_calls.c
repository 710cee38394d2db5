/* How reductions, searches and transforms treat streams, allocators, limits and failures. */
#include "context/call.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/results.h"
#include "support/watcher.h"

#include <pthread.h>
#include <string.h>

enum {
    ROWS = 150,
    COLUMNS = 200,
    STREAMS = 70 /* more than keep a pad */
};

/* Ones, with a zero in the last row but one. */
static hr_array *new_input(hr_context *context) {
    hr_array *array = test_filled_array(context, HR_INT32, (int64_t)ROWS * COLUMNS, (hr_scalar){1});
    test_set_element(context, hr_array_view(array), (ROWS - 2) * COLUMNS + 3, (hr_scalar){0});
    assert_int_equal(hr_context_wait(context, NULL, NULL), HR_OK);
    return array;
}

/* Each takes several blocks. The transposed argmin takes two kernels, and the rest need scratch. */
static hr_status run_each(hr_context *context, const hr_array *input, const hr_options *options,
                          hr_extreme *results, hr_error *error) {
    const hr_view *dense = hr_array_view(input);
    const hr_view transposed = {dense->data,
                                dense->device,
                                HR_INT32,
                                2,
                                (int64_t[]){COLUMNS, ROWS},
                                (int64_t[]){1, COLUMNS}};
    const hr_view gapped = {dense->data, dense->device,          HR_INT32,
                            2,           (int64_t[]){ROWS, 100}, (int64_t[]){COLUMNS, 1}};
    const hr_operator is_zero = {.struct_size = sizeof is_zero, .builtin = HR_EQUAL};
    hr_status status = hr_argmin(context, &transposed, NULL, options, &results[0], error);
    if (status == HR_OK) {
        status = hr_sum(context, &gapped, NULL, options, &results[1].value, error);
    }
    return status == HR_OK
               ? hr_find(context, &transposed, &is_zero, options, &results[1].index, error)
               : status;
}

static const hr_extreme expected[] = {{{0}, 3 * ROWS + ROWS - 2},
                                      {{ROWS * 100 - 1}, 3 * ROWS + ROWS - 2}};

static bool is_right(const hr_extreme *results) {
    return results[0].value.as_int == expected[0].value.as_int &&
           results[0].index == expected[0].index &&
           results[1].value.as_int == expected[1].value.as_int &&
           results[1].index == expected[1].index;
}

static void expect_on_host(hr_context *context, const hr_array *input, const hr_options *options) {
    hr_extreme results[2];
    hr_error error;
    assert_ok(run_each(context, input, options, results, &error), error);
    assert_memory_equal(results, expected, sizeof expected);
}

static void *new_stream(hr_context *context) {
    hr_call call;
    void *stream = NULL;
    assert_int_equal(hr_call_begin(&call, context, NULL, NULL), HR_OK);
    assert_cuda(context->gpu->driver->cuStreamCreate(&stream, HR_CU_STREAM_NON_BLOCKING));
    hr_call_end(&call);
    return stream;
}

static void free_stream(hr_context *context, void *stream) {
    hr_call call;
    assert_int_equal(hr_call_begin(&call, context, NULL, NULL), HR_OK);
    assert_cuda(context->gpu->driver->cuStreamDestroy_v2(stream));
    hr_call_end(&call);
}

/* Each stream is destroyed with its work still queued, so the next may get the same handle. */
static void device_results_only_queue(hr_context *context) {
    hr_array *input = new_input(context);
    hr_extreme results[STREAMS][2];
    hr_extreme(*on_device)[2] = test_device_new(context, NULL, sizeof results);
    hr_options options = {.struct_size = sizeof options,
                          .result_device = hr_context_device(context)};
    hr_error error;
    for (size_t i = 0; i < STREAMS; i++) {
        options.stream = new_stream(context);
        const int64_t pending = test_standin_counts().pending_work;
        assert_ok(run_each(context, input, &options, on_device[i], &error), error);
        assert_true(!test_gpu_is_standin() || test_standin_counts().pending_work >= pending + 6);
        free_stream(context, options.stream);
    }
    assert_ok(hr_context_trim(context, &error), error);
    assert_int_equal(test_standin_counts().device_blocks, test_gpu_is_standin() ? 2 : 0);
    test_device_read(context, results, on_device, sizeof results);
    for (size_t i = 0; i < STREAMS; i++) {
        assert_memory_equal(results[i], expected, sizeof expected);
    }
    test_device_free(context, on_device, sizeof results);
    hr_array_free(input);
}

typedef struct caller {
    pthread_t thread;
    hr_context *context;
    const hr_array *input;
    hr_options options;
    int right;
} caller;

static void *call_often(void *state) {
    caller *self = state;
    for (int turn = 0; turn < 10; turn++) {
        hr_extreme results[2];
        self->right +=
            run_each(self->context, self->input, &self->options, results, NULL) == HR_OK &&
            is_right(results);
    }
    return NULL;
}

/* Two share the default stream, and two have their own. */
static void threads_share_a_context(hr_context *context) {
    hr_array *input = new_input(context);
    caller callers[4];
    for (size_t i = 0; i < HR_COUNT_OF(callers); i++) {
        callers[i] = (caller){
            .context = context, .input = input, .options = {.struct_size = sizeof(hr_options)}};
        callers[i].options.stream = i >= 2 && context->gpu != NULL ? new_stream(context) : NULL;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_often, &callers[i]), 0);
    }
    for (size_t i = 0; i < HR_COUNT_OF(callers); i++) {
        assert_int_equal(pthread_join(callers[i].thread, NULL), 0);
        assert_int_equal(callers[i].right, 10);
        if (callers[i].options.stream != NULL) {
            free_stream(context, callers[i].options.stream);
        }
    }
    hr_array_free(input);
}

static void scratch_is_the_callers(hr_context *supplier) {
    hr_array *input = new_input(supplier);
    test_ledger ledger = {.supplier = supplier, .stream = new_stream(supplier)};
    hr_context *context = test_ledger_context(&ledger);
    hr_options options = {.struct_size = sizeof options, .stream = ledger.stream};
    expect_on_host(context, input, &options);
    assert_true(ledger.peak_bytes >= sizeof(int32_t) * ROWS * COLUMNS);

    hr_extreme results[2];
    hr_error error;
    ledger.refuse_from = 1;
    assert_refused(run_each(context, input, &options, results, &error), error, HR_ERROR_MEMORY,
                   "allocator");
    options.memory_limit = 1000;
    assert_refused(run_each(context, input, &options, results, &error), error, HR_ERROR_LIMIT,
                   "memory_limit");
    test_ledger_close(&ledger, context);
    free_stream(supplier, ledger.stream);
    hr_array_free(input);
}

static void host_buffers_are_not_the_callers(hr_context *supplier) {
    hr_array *input = test_filled_array(supplier, HR_INT32, 200000, (hr_scalar){1});
    test_set_element(supplier, hr_array_view(input), 5, (hr_scalar){INT32_MAX});
    test_ledger ledger = {.supplier = supplier, .refuse_from = 1};
    hr_context *context = test_ledger_context(&ledger);
    uint64_t distinct = 0;
    hr_error error;
    assert_ok(hr_count_distinct(context, hr_array_view(input), NULL, &distinct, &error), error);
    assert_int_equal(distinct, 2);
    test_ledger_close(&ledger, context);
    hr_array_free(input);
}

/* A failure between two kernels leaves counters that the next call must not trust. */
static void every_driver_call_may_fail(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    bool struck = true;
    for (uint64_t nth = 1; struck; nth++) {
        const standin_counts before = test_standin_counts();
        hr_context *context = test_gpu_context();
        hr_array *input = new_input(context);
        hr_extreme results[2];
        standin.fail_call(STANDIN_ANY_CALL, nth);
        const hr_status status = run_each(context, input, NULL, results, NULL);
        standin.fail_call(STANDIN_ANY_CALL, 0);
        struck = test_standin_counts().injected_faults > before.injected_faults;
        assert_true(status == HR_OK ? is_right(results) : struck);
        assert_int_equal(test_standin_counts().pending_work, 0);
        expect_on_host(context, input, NULL);
        hr_array_free(input);
        hr_context_destroy(context);
        test_assert_same_objects(before);
    }
}

static void progress_cancels(hr_context *context) {
    hr_array *input = new_input(context);
    const hr_options options = {.struct_size = sizeof options, .progress = test_cancel_at_once};
    const hr_operator negate = {.struct_size = sizeof negate, .builtin = HR_NEGATE};
    hr_extreme results[2];
    const hr_view *view = hr_array_view(input);
    assert_int_equal(run_each(context, input, &options, results, NULL), HR_ERROR_CANCELLED);
    assert_int_equal(hr_mismatch(context, view, view, NULL, &options, &results->index, NULL),
                     HR_ERROR_CANCELLED);
    assert_int_equal(hr_for_each(context, view, &negate, &options, NULL), HR_ERROR_CANCELLED);
    hr_array_free(input);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_GPU(device_results_only_queue),       TEST_ON_BOTH(threads_share_a_context),
        TEST_ON_GPU(scratch_is_the_callers),          TEST_ON_CPU(host_buffers_are_not_the_callers),
        cmocka_unit_test(every_driver_call_may_fail), TEST_ON_CPU(progress_cancels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
