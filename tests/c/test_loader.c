/* The loader gives the same pixels however the tiles lie, and within any limit of memory. */
#include "support/check.h"
#include "support/deflate.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/plan.h"
#include "support/watcher.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_LIMIT (4 * HR_MIB)
#define UNCOMPRESSED (1U << HR_CODEC_NONE)

static hr_options options_of(int64_t threads, uint64_t memory_limit) {
    return (hr_options){
        .struct_size = sizeof(hr_options), .threads = threads, .memory_limit = memory_limit};
}

/* Rewrites the file with the tiles in a random order, and with noise between them. */
static void scatter(test_plan *plan, test_random *random, uint64_t largest_gap) {
    test_bytes file = {0};
    test_bytes_add(&file, NULL, 4);
    const uint64_t start = test_random_next(random) >> 32;
    for (uint64_t turn = 0; turn < plan->tile_count; turn++) {
        const uint64_t prime = 1000003;
        hr_tile *tile = &plan->tiles[(start + turn * prime) % plan->tile_count];
        const size_t gap = test_random_scaled(random, largest_gap + 1);
        test_random_fill(random, test_bytes_add(&file, NULL, gap), gap);
        test_bytes_add(&file, plan->file.data + tile->offset, tile->size);
        tile->offset = file.size - tile->size;
    }
    free(plan->file.data);
    plan->file = file;
}

static void share_bytes(test_plan *plan, uint64_t to, uint64_t from) {
    const size_t row_bytes = plan->expected.size / plan->tile_count;
    plan->tiles[to] = plan->tiles[from];
    plan->tiles[to].index = to;
    memmove(plan->expected.data + to * row_bytes, plan->expected.data + from * row_bytes,
            row_bytes);
}

static void gzip_whole_file(test_plan *plan) {
    const test_deflate_settings settings = {.codec = HR_CODEC_GZIP, .level = 1};
    const test_bytes wrapped = test_deflate(&settings, plan->file.data, plan->file.size);
    free(plan->file.data);
    plan->file = wrapped;
}

static void tiles_in_any_order_with_gaps_and_shared_bytes(hr_context *context) {
    for (uint64_t seed = 0; seed < test_case_count(12); seed++) {
        test_random random = {seed};
        test_plan plan = test_plan_sample(seed, 23 + seed % 40, 301, TEST_ALL_CODECS);
        scatter(&plan, &random, seed % 3 == 0 ? 0 : 200000);
        for (uint64_t row = 0; seed % 2 == 1 && row < plan.tile_count; row += 3) {
            share_bytes(&plan, row, test_random_below(&random, plan.tile_count));
        }
        if (seed % 4 == 2) {
            gzip_whole_file(&plan);
        }
        const hr_options options = options_of(1 + (int64_t)(seed % 5), seed % 2 * LEAST_LIMIT);
        test_plan_assert_loads(context, &plan, &options, 0);
        test_plan_free(&plan);
    }
}

static void tiles_that_overlap(hr_context *context) {
    test_plan plan = test_plan_sample(0, 50, 100, UNCOMPRESSED);
    for (uint64_t row = 0; row < plan.tile_count; row++) {
        hr_tile *tile = &plan.tiles[row];
        tile->offset = 1 + row * 37 % 1000;
        memcpy(plan.expected.data + row * tile->size, plan.file.data + tile->offset, tile->size);
    }
    test_plan_assert_loads(context, &plan, NULL, 0);
    test_plan_free(&plan);
}

static void more_tiles_than_a_window_holds(hr_context *context) {
    test_plan plan = test_plan_sample(0, (1 << 16) + 100, 3, 1U << HR_CODEC_RICE);
    test_plan_assert_loads(context, &plan, NULL, 0);
    plan.tiles[(1 << 16) + 50].size = 1;
    test_plan_assert_refused(context, &plan, NULL, (1 << 16) + 50);
    test_plan_free(&plan);
}

/* With a ledger, so that the device's working memory is held to the limit too. */
static hr_read_report load_within(hr_context *context, const test_plan *plan, int64_t threads,
                                  uint64_t limit) {
    test_ledger ledger = {.supplier = context};
    hr_context *audited = test_ledger_context(&ledger);
    const hr_options options = options_of(threads, limit);
    void *pixels = test_device_new(context, NULL, plan->expected.size);
    const test_outcome outcome = test_plan_load_into(audited, plan, &options, pixels);
    assert_ok(outcome.status, outcome.error);
    test_plan_assert_pixels(context, plan, pixels);
    test_device_free(context, pixels, plan->expected.size);
    assert_true(ledger.peak_bytes <= limit);
    test_ledger_close(&ledger, audited);
    assert_int_equal(outcome.report.cpu_tiles + outcome.report.cuda_tiles, plan->tile_count);
    return outcome.report;
}

/* Enough batches that every pinned slot and every stream's memory is used again. */
static void an_image_larger_than_the_limit(hr_context *context) {
    test_plan plan = test_plan_sample(0, 1000, 6001, UNCOMPRESSED);
    for (uint64_t row = 0; row < plan.tile_count; row += 77) {
        test_plan_encode(&plan, row, row % 2 == 0 ? HR_CODEC_GZIP : HR_CODEC_RICE,
                         plan.expected.data + row * plan.tiles[row].size);
    }
    load_within(context, &plan, 1, LEAST_LIMIT);
    load_within(context, &plan, 7, 4 * LEAST_LIMIT);
    scatter(&plan, &(test_random){0}, 9000);
    load_within(context, &plan, 3, 3 * LEAST_LIMIT);
    test_plan_free(&plan);
}

static void tiles_larger_than_the_limit_are_streamed(hr_context *context) {
    const uint32_t codecs = UNCOMPRESSED | 1U << HR_CODEC_GZIP | 1U << HR_CODEC_ZLIB;
    test_plan plan = test_plan_sample(0, 3, 2 * HR_MIB + 1, codecs);
    const bool on_gpu = hr_context_device(context).kind == HR_DEVICE_CUDA;
    assert_int_equal(load_within(context, &plan, 3, LEAST_LIMIT).cuda_tiles, on_gpu ? 1 : 0);
    plan.file.data[plan.file.size - 1] ^= 1;
    const hr_options options = options_of(2, LEAST_LIMIT);
    test_plan_assert_refused(context, &plan, &options, 2);
    test_plan_free(&plan);
}

static void a_limit_too_small_to_work_in_is_refused(hr_context *context) {
    test_plan plan = test_plan_sample(0, 2, 10, UNCOMPRESSED);
    const hr_options options = options_of(0, 1000);
    assert_int_equal(test_plan_load(context, &plan, &options, 0).status, HR_ERROR_LIMIT);
    test_plan_free(&plan);
}

/* Under gzip the file's size is not known until it has been read. */
static void a_short_file_names_the_first_missing_tile(hr_context *context) {
    test_plan plan = test_plan_sample(0, 10, 100, TEST_ALL_CODECS);
    plan.file.size = plan.tiles[6].offset + 1;
    gzip_whole_file(&plan);
    test_plan_assert_refused(context, &plan, NULL, 6);
    test_plan_free(&plan);
}

static test_watcher watch_load(hr_context *context, const test_plan *plan, int64_t threads,
                               uint64_t cancel_at) {
    test_watcher seen = test_watcher_of(cancel_at);
    hr_options options = options_of(threads, 2 * LEAST_LIMIT);
    options.progress = test_watch;
    options.progress_data = &seen;
    assert_int_equal(test_plan_load(context, plan, &options, 0).status,
                     cancel_at == 0 ? HR_OK : HR_ERROR_CANCELLED);
    assert_true(cancel_at == 0 ? seen.total > 0 && seen.done == seen.total
                               : seen.calls == cancel_at);
    return seen;
}

static void progress_and_cancelling(hr_context *context) {
    test_plan plan = test_plan_sample(0, 100, 10000, UNCOMPRESSED);
    const uint64_t calls = watch_load(context, &plan, 1, 0).calls;
    assert_true(calls > 2);
    const test_watcher early = watch_load(context, &plan, 1, 2);
    assert_true(early.done < early.total);
    watch_load(context, &plan, 1, calls);
    watch_load(context, &plan, 4, 1);
    watch_load(context, &plan, 4, 0);
    test_plan_free(&plan);
}

static void many_tiles_from_cpu_threads_share_a_launch(hr_context *context) {
    const test_standin standin = test_need_standin();
    const uint64_t before = standin.launches("hr_restore_tiles");
    test_plan plan = test_plan_sample(1, 1000, 9, 1U << HR_CODEC_PLIO);
    const test_outcome outcome = test_plan_load(context, &plan, NULL, 2);
    assert_int_equal(outcome.status, HR_OK);
    assert_int_equal(outcome.report.cpu_tiles, 1000);
    assert_int_equal(standin.launches("hr_restore_tiles") - before, 1);
    test_plan_free(&plan);
}

static void tiles_for_cpu_threads_among_others_in_many_windows(hr_context *context) {
    test_plan plan = test_plan_sample(2, 1500, 7, 1U << HR_CODEC_PLIO | 1U << HR_CODEC_RICE);
    scatter(&plan, &(test_random){2}, 9000);
    const hr_options options = options_of(3, LEAST_LIMIT);
    assert_int_equal(test_plan_load(context, &plan, &options, 0).status, HR_OK);
    plan.tiles[1401].size -= 2;
    test_plan_assert_refused(context, &plan, &options, 1401);
    test_plan_free(&plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(tiles_in_any_order_with_gaps_and_shared_bytes),
        TEST_ON_BOTH(tiles_that_overlap),
        TEST_ON_BOTH(more_tiles_than_a_window_holds),
        TEST_ON_BOTH(an_image_larger_than_the_limit),
        TEST_ON_BOTH(tiles_larger_than_the_limit_are_streamed),
        TEST_ON_BOTH(a_limit_too_small_to_work_in_is_refused),
        TEST_ON_BOTH(a_short_file_names_the_first_missing_tile),
        TEST_ON_BOTH(progress_and_cancelling),
        TEST_ON_GPU(many_tiles_from_cpu_threads_share_a_launch),
        TEST_ON_BOTH(tiles_for_cpu_threads_among_others_in_many_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
