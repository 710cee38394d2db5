/* What surrounds a rank-sum test: bad input, limits, faults and cancelling. */
#include "context/context.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/ranksum_case.h"
#include "support/results.h"
#include "support/watcher.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_ENTRIES = 6
};

/* A valid call on four cells and three genes, for a test to spoil. */
typedef struct small_call {
    int64_t arrays[3][SMALL_ENTRIES]; /* values, indices and indptr */
    hr_dtype dtypes[3];
    int64_t lengths[3];
    int32_t codes[4];
    hr_matrix matrix;
    hr_labels labels;
    hr_ranksum_options options;
    hr_ranksum_results results;
} small_call;

static small_call valid_call(void) {
    return (small_call){{{5, 1, 2, 7, 3, 4}, {0, 2, 1, 0, 1, 2}, {0, 2, 3, 3, 6}},
                        {HR_FLOAT32, HR_INT32, HR_INT32},
                        {SMALL_ENTRIES, SMALL_ENTRIES, 5},
                        {0, 1, 0, 1},
                        {sizeof(hr_matrix), HR_MATRIX_CSR, 4, 3, NULL, NULL, NULL},
                        {sizeof(hr_labels), 4, 2, NULL, NULL},
                        {.struct_size = sizeof(hr_ranksum_options)},
                        {.struct_size = sizeof(hr_ranksum_results)}};
}

static hr_status make_call(hr_context *context, small_call call, bool is_on_device, double *u,
                           hr_error *error) {
    uint64_t stored[3][SMALL_ENTRIES] = {{0}};
    for (int array = 0; array < 3; array++) {
        for (uint64_t i = 0; i < SMALL_ENTRIES; i++) {
            test_set_value(call.dtypes[array], stored[array], i,
                           (long double)call.arrays[array][i]);
        }
    }
    uint64_t(*memory)[SMALL_ENTRIES] =
        is_on_device ? test_device_new(context, stored, sizeof stored) : stored;
    const hr_device device =
        is_on_device ? hr_context_device(context) : (hr_device){HR_DEVICE_CPU, 0};
    hr_view views[3];
    for (int i = 0; i < 3; i++) {
        views[i] = (hr_view){memory[i], device, call.dtypes[i], 1, &call.lengths[i], NULL};
    }
    call.matrix.values = &views[0];
    call.matrix.indices = &views[1];
    call.matrix.indptr = &views[2];
    call.labels.codes = call.codes;
    call.results.u = u;
    const hr_status status =
        hr_ranksum(context, &call.matrix, &call.labels, &call.options, NULL, &call.results, error);
    if (is_on_device) {
        test_device_free(context, memory, sizeof stored);
    }
    return status;
}

static void expect_refusal(hr_context *context, small_call call, hr_status status,
                           const char *words) {
    for (int is_on_device = 0; is_on_device < 2; is_on_device++) {
        double u[16];
        hr_error error;
        assert_refused(make_call(context, call, is_on_device, u, &error), error, status, words);
    }
}

/* `change` is an expression that spoils `call`. */
#define EXPECT_REFUSAL(change, status, words)                                                      \
    (call = valid_call(), (change), expect_refusal(context, call, status, words))

static void a_small_call_gives_what_pencil_and_paper_do(hr_context *context) {
    /* The cells are (5, 0, 1), (0, 2, 0), (0, 0, 0) and (7, 3, 4). */
    const double expected[] = {1.5, 0, 1.5, 2.5, 4, 2.5};
    double u[HR_COUNT_OF(expected)];
    hr_error error;
    assert_ok(make_call(context, valid_call(), true, u, &error), error);
    assert_memory_equal(u, expected, sizeof u);
}

static void bad_offsets_are_named(hr_context *context) {
    const hr_status format = HR_ERROR_FORMAT;
    small_call call;
    EXPECT_REFUSAL(call.arrays[2][0] = 1, format, "indptr[0] is 1: it must be 0");
    EXPECT_REFUSAL(call.arrays[2][2] = 1, format, "indptr[2] is 1: cell 1 would end before");
    EXPECT_REFUSAL(call.arrays[2][1] = -2, format, "indptr[1] is -2: cell 0 would end before");
    EXPECT_REFUSAL(call.arrays[2][4] = 7, format, "indptr[4] is 7: cell 3 would end past the 6");
    EXPECT_REFUSAL(call.lengths[2] = 4, format, "indptr has 4 elements, but 4 cells need 5");
    EXPECT_REFUSAL(call.matrix.format = HR_MATRIX_CSC, format, "but 3 genes need 4");
    EXPECT_REFUSAL(call.lengths[1] = 5, format, "5 indices for 6 values");
}

static void bad_indices_are_named(hr_context *context) {
    const hr_status format = HR_ERROR_FORMAT;
    static const uint8_t mask[] = {1, 1, 1, 0};
    small_call call;
    EXPECT_REFUSAL(call.arrays[1][0] = 3, format,
                   "indices[0], of cell 0, is 3, but the matrix has 3 genes");
    EXPECT_REFUSAL(call.arrays[1][3] = call.arrays[1][5] = -1, format,
                   "indices[3], of cell 3, is -1");
    EXPECT_REFUSAL((call.dtypes[1] = HR_INT64, call.arrays[1][2] = 0x100000001), format,
                   "indices[2], of cell 1, is 4294967297");
    EXPECT_REFUSAL((call.labels.mask = mask, call.arrays[1][5] = 9), format,
                   "indices[5], of cell 3");
    EXPECT_REFUSAL(call.matrix.genes = 0, format, "indices[0], of cell 0, is 0");
    EXPECT_REFUSAL(
        (call.matrix.format = HR_MATRIX_CSC, call.matrix.genes = 4, call.arrays[1][4] = 4), format,
        "indices[4], of gene 3, is 4, but the matrix has 4 cells");
}

static void bad_arguments_are_refused(hr_context *context) {
    const hr_status argument = HR_ERROR_ARGUMENT;
    static const int32_t groups[] = {1, 1, 2};
    static const uint8_t mask[] = {1, 0, 1, 0};
    small_call call;
    EXPECT_REFUSAL(call.matrix.format = 3, argument, "3 is not an hr_matrix_format");
    EXPECT_REFUSAL(call.matrix.format = HR_MATRIX_DENSE, argument, "has 4 cells and 3 genes");
    EXPECT_REFUSAL(call.matrix.cells = -1, argument, "-1 cells");
    EXPECT_REFUSAL(call.matrix.genes = (int64_t)1 << 31, HR_ERROR_LIMIT, "2147483648 genes");
    EXPECT_REFUSAL(call.dtypes[1] = HR_INT16, argument, "indices must be 32- or 64-bit integers");
    EXPECT_REFUSAL(call.dtypes[2] = HR_FLOAT64, argument, "indptr must be 32- or 64-bit integers");
    EXPECT_REFUSAL(call.labels.cells = 3, argument, "3 labels, but the matrix has 4 cells");
    EXPECT_REFUSAL(call.codes[2] = 2, argument, "cell 2 has the code 2, but there are 2 groups");
    EXPECT_REFUSAL(call.codes[1] = -2, argument, "cell 1 has the code -2");
    EXPECT_REFUSAL(call.options.reference = &groups[2], argument, "the reference 2 is not one of");
    EXPECT_REFUSAL((call.options.reference = groups, call.labels.mask = mask), argument,
                   "group 1, has no cell");
    EXPECT_REFUSAL((call.options.groups = groups, call.options.group_count = 2), argument,
                   "the group 1 is listed twice");
    EXPECT_REFUSAL((call.options.groups = &groups[2], call.options.group_count = 1), argument,
                   "the group 2 is not one of");
    EXPECT_REFUSAL(
        (call.options.groups = call.options.reference = groups, call.options.group_count = 1),
        argument, "the group 1 is the reference");
    EXPECT_REFUSAL(call.options.group_count = 1, argument, "`groups` is NULL");
    EXPECT_REFUSAL(call.options.alternative = 3, argument, "hr_alternative");
    EXPECT_REFUSAL(call.options.correction = 2, argument, "hr_correction");
    EXPECT_REFUSAL(call.options.scale = 3, argument, "hr_value_scale");
    EXPECT_REFUSAL(call.options.log_base = 1, argument, "log_base");
    EXPECT_REFUSAL(call.options.pseudocount = &(const double){NAN}, argument, "pseudocount");
    EXPECT_REFUSAL(call.options.top = -1, argument, "top");
    EXPECT_REFUSAL(call.results.gene = &(int32_t){0}, argument, "top");
}

/* A problem, its matrix, and its answer as the reference confirms it. */
typedef struct sample {
    test_problem problem;
    test_matrix *matrix;
    test_answer right;
    test_answer again;
} sample;

static sample sample_new(hr_context *context, int64_t cells, int64_t genes, test_storage storage,
                         bool has_reference) {
    static const int32_t reference = 0;
    test_random random = {(uint64_t)cells};
    sample each = {.problem =
                       test_problem_new(HR_FLOAT32, cells, genes, 4, TEST_GENE_LOGS, &random)};
    each.problem.options.reference = has_reference ? &reference : NULL;
    each.matrix = test_matrix_new(context, &each.problem, storage, &random);
    each.right = test_answer_new(&each.problem, TEST_ALL_TABLES);
    each.again = test_answer_new(&each.problem, TEST_ALL_TABLES);
    hr_error error;
    assert_ok(test_ranksum(&each.problem, each.matrix, (hr_options){0}, &each.right, &error),
              error);
    test_expect_right_answer(&each.problem, &each.right);
    return each;
}

static hr_status sample_run(const sample *each, hr_options options, hr_error *error) {
    const hr_status status =
        test_ranksum(&each->problem, each->matrix, options, &each->again, error);
    if (status == HR_OK) {
        test_expect_same_answer(&each->again, &each->right);
    }
    return status;
}

static void sample_free(const sample *each) {
    test_answer_free(&each->again);
    test_answer_free(&each->right);
    test_matrix_free(each->matrix);
    test_problem_free(&each->problem);
}

static const test_storage storages[] = {
    {HR_MATRIX_CSR, HR_INT32, false, false, false},
    {HR_MATRIX_CSC, HR_INT64, false, true, true},
    {HR_MATRIX_DENSE, HR_INT32, false, false, false},
    {HR_MATRIX_CSR, HR_INT32, false, true, true},
};

/* 0 under a sanitizer, which has its own heap. */
static uint64_t heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

typedef struct heap_watcher {
    test_watcher progress;
    uint64_t peak_heap_bytes;
} heap_watcher;

static int watch_heap(void *user_data, uint64_t done, uint64_t total) {
    heap_watcher *self = user_data;
    self->peak_heap_bytes = hr_max_u64(self->peak_heap_bytes, heap_bytes());
    return test_watch(&self->progress, done, total);
}

/* The heap counts for a CPU, give or take the rounding of blocks to pages. */
static void the_memory_limit_holds(hr_context *supplier) {
    const bool is_gpu = supplier->gpu != NULL;
    for (size_t i = 0; i < HR_COUNT_OF(storages); i++) {
        test_ledger ledger = {.supplier = supplier};
        const sample each =
            sample_new(supplier, is_gpu ? 800 : 6000, is_gpu ? 10 : 40, storages[i], i % 2 == 0);
        each.matrix->context = test_ledger_context(&ledger);
        uint64_t limit = 1;
        for (int successes = 0; successes < 2; limit *= 3) {
            heap_watcher seen = {.progress = test_watcher_of(0)};
            const hr_options options = {.threads = 3,
                                        .memory_limit = limit,
                                        .progress = watch_heap,
                                        .progress_data = &seen};
            const uint64_t heap_before = heap_bytes();
            hr_error error;
            const hr_status status = sample_run(&each, options, &error);
            if (status != HR_OK) {
                assert_refused(status, error, HR_ERROR_LIMIT, "limit leaves");
                assert_true(successes == 0 && limit < 64 * HR_MIB);
            }
            successes += status == HR_OK;
            assert_true(ledger.peak_bytes <= limit);
            assert_true(is_gpu || seen.peak_heap_bytes <= heap_before + limit + 16 * HR_KIB);
        }
        assert_int_equal(ledger.peak_bytes != 0, is_gpu);
        test_ledger_close(&ledger, each.matrix->context);
        each.matrix->context = supplier;
        sample_free(&each);
    }
}

static void progress_rises_and_can_cancel(hr_context *context) {
    for (size_t i = 0; i < HR_COUNT_OF(storages); i++) {
        const sample each = sample_new(context, 100, 6, storages[i], i % 2 != 0);
        test_watcher seen = test_watcher_of(0);
        const hr_options options = {.threads = 1, .progress = test_watch, .progress_data = &seen};
        hr_error error;
        assert_ok(sample_run(&each, options, &error), error);
        assert_true(seen.calls > 1 && seen.done == seen.total);
        for (uint64_t stop_at = seen.calls; stop_at > 0; stop_at--) {
            seen = test_watcher_of(stop_at);
            assert_refused(sample_run(&each, options, &error), error, HR_ERROR_CANCELLED,
                           "cancelled");
            assert_int_equal(seen.calls, stop_at);
        }
        assert_ok(sample_run(&each, (hr_options){0}, &error), error);
        sample_free(&each);
    }
}

static void driver_faults_leak_nothing(hr_context *context) {
    const test_standin standin = test_need_standin();
    for (size_t i = 0; i < HR_COUNT_OF(storages); i++) {
        const sample each = sample_new(context, 30, 2, storages[i], i % 2 == 0);
        for (standin_call_kind kind = STANDIN_ALLOCATION; kind <= STANDIN_LAUNCH; kind++) {
            hr_status status = HR_ERROR_DEVICE;
            for (uint64_t nth = 1; status != HR_OK; nth++) {
                const standin_counts before = test_standin_counts();
                standin.fail_call(kind, nth);
                status = sample_run(&each, (hr_options){.threads = 1}, NULL);
                standin.fail_call(kind, 0);
                const standin_counts after = test_standin_counts();
                assert_int_equal(status != HR_OK, after.injected_faults > before.injected_faults);
                assert_int_equal(after.pending_work, 0);
                assert_int_equal(after.device_blocks, before.device_blocks);
                assert_true(status != HR_OK || nth > 1);
            }
        }
        sample_free(&each);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(a_small_call_gives_what_pencil_and_paper_do),
        TEST_ON_BOTH(bad_offsets_are_named),
        TEST_ON_BOTH(bad_indices_are_named),
        TEST_ON_BOTH(bad_arguments_are_refused),
        TEST_ON_BOTH(the_memory_limit_holds),
        TEST_ON_BOTH(progress_rises_and_can_cancel),
        TEST_ON_GPU(driver_faults_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
