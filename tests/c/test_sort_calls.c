/* What hr_sort refuses, how it fails and stops, and counts past 2^32. */
#include "context/call.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/random.h"
#include "support/watcher.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const test_placement dense = {TEST_LAYOUT_DENSE, 0};
static const hr_device host = {HR_DEVICE_CPU, 0};

static void expect_refusal(hr_context *context, const hr_view *keys, const hr_view *sorted_keys,
                           hr_sort_options options, const char *words) {
    hr_error error;
    options.struct_size = sizeof options;
    assert_int_equal(hr_sort(context, keys, sorted_keys, &options, NULL, &error),
                     HR_ERROR_ARGUMENT);
    if (strstr(error.message, words) == NULL) {
        fail_msg("\"%s\" lacks \"%s\"", error.message, words);
    }
}

/* On the host and on the device, for ten keys that are sorted in place, and must not change. */
static void expect_bad_offsets(hr_context *context, hr_dtype dtype, const int64_t *list,
                               int64_t count, const char *words) {
    const int16_t falling[] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    const size_t bytes = hr_dtype_size(dtype);
    char *offsets = malloc((size_t)count * bytes);
    for (size_t i = 0; i < (size_t)count; i++) {
        memcpy(offsets + i * bytes, &list[i], bytes);
    }
    test_array *on_device = test_array_new(context, dtype, (uint64_t)count, dense, offsets);
    const hr_view views[] = {on_device->view, {offsets, host, dtype, 1, &count, NULL}};
    for (size_t i = 0; i < HR_COUNT_OF(views); i++) {
        const test_placement placement = {i == 0 ? TEST_LAYOUT_DENSE : TEST_LAYOUT_STEPPED, 0};
        test_array *keys = test_array_new(context, HR_INT16, 10, placement, falling);
        expect_refusal(context, &keys->view, &keys->view, (hr_sort_options){.offsets = &views[i]},
                       words);
        test_array_expect(keys, falling);
        test_array_free(keys);
    }
    test_array_free(on_device);
    free(offsets);
}

static void bad_offsets_are_named(hr_context *context) {
    const struct {
        hr_dtype dtype;
        int64_t list[4];
        const char *words;
    } cases[] = {
        {HR_INT64, {1, 4, 6, 10}, "offsets[0] is 1: the first offset must be 0"},
        {HR_INT32, {0, 6, 4, 10}, "offsets[2] is 4: less than the 6 before it"},
        {HR_INT32, {0, -3, 4, 10}, "offsets[1] is -3: less than the 0 before it"},
        {HR_INT64, {0, 5, INT64_MIN, 10}, "offsets[2] is -9223372036854775808: less than the 5"},
        {HR_UINT32, {0, -1, 4, 10}, "offsets[1] is 4294967295: more than the number of keys, 10"},
        {HR_UINT64, {0, 4, -1, 10}, "offsets[2] is 18446744073709551615: more than"},
        {HR_INT64, {0, 4, 6, 11}, "offsets[3] is 11: more than the number of keys, 10"},
        {HR_UINT32, {0, 4, 6, 9}, "offsets[3] is 9: the last offset must be the number of keys"},
        {HR_INT16, {0, 4, 6, 10}, "must be 32- or 64-bit integers, not int16"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        expect_bad_offsets(context, cases[i].dtype, cases[i].list, 4, cases[i].words);
    }
    expect_bad_offsets(context, HR_INT32, &(int64_t){0}, 1, "offsets[0] is 0: the last offset");

    const int64_t count = 140000; /* several tasks or blocks, of which the first fault counts */
    int64_t *list = calloc((size_t)count, sizeof *list);
    list[70000] = list[135000] = 3;
    expect_bad_offsets(context, HR_INT32, list, count, "offsets[70001] is 0: less than the 3");
    free(list);
}

static void bad_views_are_refused(hr_context *context) {
    int32_t *memory = test_device_new(context, NULL, 64 * sizeof *memory);
    const hr_device device = hr_context_device(context);
    const int64_t shape[] = {8, 1};
    const hr_view a = {memory, device, HR_INT32, 1, shape, NULL};
    const hr_view b = {memory + 8, device, HR_INT32, 1, shape, NULL};
    const hr_view c = {memory + 16, device, HR_INT32, 1, shape, NULL};
    const hr_view across_a = {memory + 1, device, HR_INT32, 1, shape, NULL};
    const hr_view floats = {memory + 24, device, HR_FLOAT32, 1, shape, NULL};
    const hr_view shorter = {memory + 24, device, HR_INT32, 1, &(int64_t){7}, NULL};
    const hr_view empty = {memory + 24, device, HR_INT32, 1, &(int64_t){0}, NULL};
    const hr_view repeated = {memory + 24, device, HR_INT32, 1, shape, &(int64_t){0}};
    const hr_view two_axes = {memory + 24, device, HR_INT32, 2, shape, NULL};
    const struct {
        const hr_view *keys;
        const hr_view *sorted_keys;
        hr_sort_options options;
        const char *words;
    } cases[] = {
        {NULL, &a, {0}, "keys"},
        {&a, NULL, {0}, "sorted_keys"},
        {&a, &floats, {0}, "needs the type and number of elements of keys"},
        {&a, &shorter, {0}, "needs the type and number of elements of keys"},
        {&a, &repeated, {0}, "overlap one another"},
        {&a, &across_a, {0}, "keys and sorted_keys overlap"},
        {&a, &a, {.values = &b}, "both values and sorted_values"},
        {&a, &a, {.sorted_values = &b}, "both values and sorted_values"},
        {&a, &a, {.values = &b, .sorted_values = &floats}, "elements of values"},
        {&a, &a, {.values = &shorter, .sorted_values = &shorter}, "7 values for 8 keys"},
        {&a, &b, {.values = &c, .sorted_values = &a}, "keys and sorted_values overlap"},
        {&a, &b, {.values = &c, .sorted_values = &b}, "sorted_keys and sorted_values overlap"},
        {&a, &b, {.values = &b, .sorted_values = &c}, "values and sorted_keys overlap"},
        {&a, &b, {.offsets = &b}, "offsets and sorted_keys overlap"},
        {&a, &a, {.values = &b, .sorted_values = &c, .offsets = &c}, "offsets and sorted_values"},
        {&a, &a, {.offsets = &floats}, "not float32"},
        {&a, &a, {.offsets = &empty}, "at least one element"},
        {&a, &a, {.offsets = &two_axes}, "one axis"},
        {&a, &a, {.offsets = &repeated}, "dense"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        expect_refusal(context, cases[i].keys, cases[i].sorted_keys, cases[i].options,
                       cases[i].words);
    }
    test_device_free(context, memory, 64 * sizeof *memory);
}

/* Falling keys in reversed views, with a segment for each of the GPU's methods. */
typedef struct sample {
    uint16_t *falling;
    uint16_t *sorted;
    test_array *keys;
    test_array *values;
} sample;

static const int32_t sample_offsets[] = {0, 5, 600, 10000};

enum {
    SAMPLE_ITEMS = 10000
};

static sample sample_new(hr_context *context) {
    sample each = {calloc(SAMPLE_ITEMS, 2), calloc(SAMPLE_ITEMS, 2), NULL, NULL};
    for (size_t segment = 0; segment + 1 < HR_COUNT_OF(sample_offsets); segment++) {
        for (int32_t i = sample_offsets[segment]; i < sample_offsets[segment + 1]; i++) {
            each.falling[i] = (uint16_t)(sample_offsets[segment + 1] - i);
            each.sorted[i] = (uint16_t)(i + 1 - sample_offsets[segment]);
        }
    }
    const test_placement reversed = {TEST_LAYOUT_REVERSED, 0};
    each.keys = test_array_new(context, HR_UINT16, SAMPLE_ITEMS, reversed, each.falling);
    each.values = test_array_new(context, HR_UINT16, SAMPLE_ITEMS, reversed, each.falling);
    return each;
}

static hr_status sample_sort(hr_context *context, const sample *each, uint64_t memory_limit,
                             hr_error *error) {
    const hr_view offsets = {(void *)sample_offsets, host, HR_INT32, 1, &(int64_t){4}, NULL};
    const hr_sort_options sort_options = {sizeof sort_options, &each->values->view,
                                          &each->values->view, &offsets, 0};
    const hr_options options = {
        .struct_size = sizeof options, .threads = 1, .memory_limit = memory_limit};
    return hr_sort(context, &each->keys->view, &each->keys->view, &sort_options, &options, error);
}

static void sample_free(sample each) {
    test_array_free(each.keys);
    test_array_free(each.values);
    free(each.falling);
    free(each.sorted);
}

static void the_memory_limit_holds(hr_context *supplier) {
    test_ledger ledger = {.supplier = supplier};
    hr_context *context = test_ledger_context(&ledger);
    const sample each = sample_new(supplier);
    hr_error error;
    uint64_t limit = 1;
    for (hr_status status; (status = sample_sort(context, &each, limit, &error)) != HR_OK;) {
        assert_int_equal(status, HR_ERROR_LIMIT);
        assert_true(ledger.peak_bytes <= limit);
        test_array_expect(each.keys, each.falling);
        const uint64_t needed =
            strtoull(strstr(error.message, "needs ") + strlen("needs "), NULL, 10);
        assert_true(needed > limit);
        limit = needed;
    }
    assert_in_range(limit, 4 * SAMPLE_ITEMS, 24 * SAMPLE_ITEMS);
    assert_int_equal(ledger.peak_bytes, supplier->gpu != NULL ? limit : 0);
    test_array_expect(each.keys, each.sorted);
    test_array_expect(each.values, each.sorted);
    sample_free(each);
    test_ledger_close(&ledger, context);
}

static void driver_faults_leak_nothing(hr_context *context) {
    const test_standin standin = test_need_standin();
    for (standin_call_kind kind = STANDIN_ALLOCATION; kind <= STANDIN_LAUNCH; kind++) {
        hr_status status = HR_ERROR_DEVICE;
        for (uint64_t nth = 1; status != HR_OK; nth++) {
            const sample each = sample_new(context);
            const standin_counts before = test_standin_counts();
            hr_error error;
            standin.fail_call(kind, nth);
            status = sample_sort(context, &each, 0, &error);
            standin.fail_call(kind, 0);
            const standin_counts after = test_standin_counts();
            assert_int_equal(status != HR_OK, after.injected_faults > before.injected_faults);
            assert_int_equal(after.pending_work, 0);
            assert_int_equal(after.device_blocks, before.device_blocks);
            if (status == HR_OK) {
                assert_true(nth > 1);
                test_array_expect(each.keys, each.sorted);
            }
            sample_free(each);
        }
    }
}

static void progress_rises_and_can_cancel(hr_context *context) {
    const uint64_t length = 300000;
    void *values = test_values_new(HR_INT16, length, TEST_FILL_RANDOM, 1);
    test_array *keys = test_array_new(context, HR_INT16, length, dense, values);
    test_array *sorted = test_array_new(context, HR_INT16, length, dense, NULL);
    test_watcher seen = test_watcher_of(0);
    const hr_options options = {.struct_size = sizeof options,
                                .threads = 1,
                                .progress = test_watch,
                                .progress_data = &seen};
    assert_int_equal(hr_sort(context, &keys->view, &sorted->view, NULL, &options, NULL), HR_OK);
    assert_int_equal(seen.done, length);
    assert_int_equal(seen.total, length);
    for (uint64_t stop_at = seen.calls; stop_at > 0; stop_at--) {
        seen = test_watcher_of(stop_at);
        assert_int_equal(hr_sort(context, &keys->view, &sorted->view, NULL, &options, NULL),
                         HR_ERROR_CANCELLED);
        assert_int_equal(seen.calls, stop_at);
    }
    assert_int_equal(hr_sort(context, &keys->view, &sorted->view, NULL, NULL, NULL), HR_OK);
    void *expected = test_array_read(sorted);
    seen = test_watcher_of(8);
    assert_int_equal(hr_sort(context, &keys->view, &keys->view, NULL, &options, NULL), HR_OK);
    assert_true(seen.calls > seen.cancel_at);
    test_array_expect(keys, expected);
    free(expected);
    test_array_free(keys);
    test_array_free(sorted);
    free(values);
}

/* Pairs of bytes that repeat with a period, so that the sorted values of each key repeat too. */

#define PERIOD HR_MIB
#define PERIODS ((uint64_t)4097)

static uint8_t *repeat_period(hr_context *context, const uint8_t *period, uint64_t bytes) {
    uint8_t *items = test_device_new(context, NULL, bytes);
    hr_call call;
    assert_int_equal(hr_call_begin(&call, context, NULL, NULL), HR_OK);
    for (uint64_t filled = 0; filled < bytes; filled = filled == 0 ? PERIOD : 2 * filled) {
        assert_int_equal(context->backend->copy(
                             context, items + filled, filled == 0 ? period : items,
                             filled == 0 ? PERIOD : hr_min_u64(filled, bytes - filled),
                             filled == 0 ? HR_HOST_TO_DEVICE : HR_DEVICE_TO_DEVICE, NULL, NULL),
                         HR_OK);
    }
    hr_call_end(&call);
    return items;
}

/* The sorted items from `start` on came from `repeats` copies of items `begin` to `end`. */
static void expect_repeats(hr_context *context, uint8_t *const *period, uint8_t *const *sorted,
                           uint64_t start, uint64_t begin, uint64_t end, uint64_t repeats) {
    uint8_t *expected = malloc(PERIOD);
    uint8_t *found = malloc(PERIOD / 128 * repeats);
    for (int column = 0; column < 2; column++) {
        for (uint64_t key = 0, at = start; key <= UINT8_MAX; key++) {
            size_t count = 0;
            for (uint64_t i = begin; i < end; i++) {
                expected[count] = period[column][i];
                count += period[0][i] == key;
            }
            assert_true(count < PERIOD / 128);
            test_device_read(context, found, sorted[column] + at, count * repeats);
            assert_int_equal(memcmp(found, expected, count), 0);
            assert_int_equal(memcmp(found, found + count, count * (repeats - 1)), 0);
            at += count * repeats;
        }
    }
    free(expected);
    free(found);
}

static void more_than_2_to_the_32_items(hr_context *context) {
    const uint64_t huge = PERIOD * PERIODS;
    if (context->gpu != NULL) {
        test_need_real_gpu(context, 6 * huge);
    } else if ((uint64_t)(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE)) < 16 * huge ||
               getenv("HEADRACE_SKIP_HUGE") != NULL) {
        print_message("Skipped: this needs 64 GiB of free memory, and no HEADRACE_SKIP_HUGE\n");
        skip();
    }
    const uint64_t ends[] = {0, huge, huge + 100, huge + 3000, huge + 60000};
    const int64_t count = (int64_t)ends[4];
    uint8_t *period[2];
    uint8_t *sorted[2];
    hr_view views[4];
    for (uint64_t i = 0; i < 2; i++) {
        period[i] = malloc(PERIOD);
        test_random_fill(&(test_random){i + 1}, period[i], PERIOD);
        sorted[i] = test_device_new(context, NULL, ends[4]);
        views[i] = (hr_view){sorted[i], hr_context_device(context), HR_UINT8, 1, &count, NULL};
        views[2 + i] = views[i];
        views[2 + i].data = repeat_period(context, period[i], ends[4]);
    }
    const hr_view offsets = {(void *)ends, host, HR_UINT64, 1, &(int64_t){5}, NULL};
    hr_sort_options options = {sizeof options, &views[3], &views[1], &offsets, 0};
    hr_error error;
    assert_ok(hr_sort(context, &views[2], &views[0], &options, NULL, &error), error);
    expect_repeats(context, period, sorted, 0, 0, PERIOD, PERIODS);
    for (size_t i = 1; i < 4; i++) {
        expect_repeats(context, period, sorted, ends[i], ends[i] - huge, ends[i + 1] - huge, 1);
    }

    const int64_t whole_count = (int64_t)huge;
    views[2].shape = views[3].shape = &whole_count;
    options = (hr_sort_options){sizeof options, &views[3], &views[3], NULL, 0};
    assert_ok(hr_sort(context, &views[2], &views[2], &options, NULL, &error), error);
    expect_repeats(context, period, (uint8_t *[]){views[2].data, views[3].data}, 0, 0, PERIOD,
                   PERIODS);
    for (size_t i = 0; i < 4; i++) {
        test_device_free(context, views[i].data, ends[4]);
    }
    free(period[0]);
    free(period[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(bad_offsets_are_named),        TEST_ON_BOTH(bad_views_are_refused),
        TEST_ON_BOTH(the_memory_limit_holds),       TEST_ON_GPU(driver_faults_leak_nothing),
        TEST_ON_CPU(progress_rises_and_can_cancel), TEST_ON_BOTH(more_than_2_to_the_32_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
