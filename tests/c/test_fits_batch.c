/* Batches and queues in C: their contracts, and that no failed allocation or driver call leaks. The
 * linker sends this program's allocations through the wrappers below. */
#include "support/check.h"
#include "support/fits_sample.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/watcher.h"

#include <headrace/headrace.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static atomic_long live_blocks;
static atomic_long until_refusal; /* the allocation that takes this to 0 fails */

static bool refuses(void) {
    return atomic_fetch_sub(&until_refusal, 1) == 1;
}

static void *counted(void *block) {
    atomic_fetch_add(&live_blocks, block != NULL);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) {
    return refuses() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return refuses() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size) {
    if (refuses()) {
        return NULL;
    }
    return block != NULL ? __real_realloc(block, size) : counted(__real_malloc(size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return refuses() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
    return refuses() || __real_posix_memalign(block, alignment, size) != 0 || !counted(*block);
}

WRAP(char *, strdup, const char *text) {
    return refuses() ? NULL : counted(__real_strdup(text));
}

WRAP(void, free, void *block) {
    atomic_fetch_sub(&live_blocks, block != NULL);
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */

enum {
    FILES = 3, /* the last is gzipped */
    CHOSEN = 2
};

static const hr_fits_selector chosen[CHOSEN] = {{.index = 1}, {HR_FITS_BY_NAME, "SCI", 1}};

static test_bytes sample;
static test_bytes gzipped;
static hr_fits_input inputs[FILES];

static int set_up(void **state) {
    (void)state;
    sample = test_fits_sample();
    gzipped = test_gzip(&sample);
    inputs[0] = inputs[1] = (hr_fits_input){"plain", sample.data, sample.size};
    inputs[2] = (hr_fits_input){"gzipped", gzipped.data, gzipped.size};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    free(sample.data);
    free(gzipped.data);
    return 0;
}

static hr_fits_batch batch_of(const hr_fits_input *files, int64_t count) {
    return (hr_fits_batch){sizeof(hr_fits_batch), files, count, chosen, CHOSEN, NULL};
}

static const hr_fits_read_options raw = {.struct_size = sizeof raw, .raw = 1};

static void assert_pixels_and_free(hr_context *context, hr_array **arrays, size_t files) {
    for (size_t hdu = 0; hdu < CHOSEN; hdu++) {
        int16_t pixels[FILES * PIXELS];
        test_device_read(context, pixels, hr_array_view(arrays[hdu])->data,
                         files * PIXELS * sizeof *pixels);
        for (size_t at = 0; at < files * PIXELS; at++) {
            assert_int_equal(pixels[at], test_fits_pixel(at % PIXELS));
        }
        hr_array_free(arrays[hdu]);
    }
}

/* The ways to read. Each gives `files` images for each HDU, or a failure and no arrays. */
typedef struct way {
    hr_status (*read)(hr_context *context, hr_array **arrays, hr_error *error);
    size_t files;
} way;

static hr_status read_whole(hr_context *context, hr_array **arrays, hr_error *error) {
    const hr_fits_batch batch = batch_of(inputs, FILES);
    const hr_options options = {.struct_size = sizeof options, .threads = 2};
    return hr_fits_read_batch(context, &batch, &raw, &options, arrays, error);
}

/* The least memory makes each file a group of its own. */
static hr_status read_sections(hr_context *context, hr_array **arrays, hr_error *error) {
    const hr_fits_batch batch = batch_of(inputs, 2);
    hr_fits_read_options how = raw;
    how.section = &(hr_section){&(hr_subscript){.start = 0, .stop = ROWS}, 1};
    const hr_options options = {.struct_size = sizeof options, .memory_limit = 4 * HR_MIB};
    return hr_fits_read_batch(context, &batch, &how, &options, arrays, error);
}

/* The second file is abandoned, wherever its read has got to. */
static hr_status read_queued(hr_context *context, hr_array **arrays, hr_error *error) {
    hr_fits_queue *queue = NULL;
    hr_status status = hr_fits_queue_create(context, chosen, CHOSEN, &raw, NULL, &queue, error);
    for (size_t file = 0; status == HR_OK && file < 2; file++) {
        status = hr_fits_queue_push(queue, &inputs[file], error);
    }
    if (status == HR_OK) {
        status = hr_fits_queue_pop(queue, NULL, arrays, error);
    }
    hr_fits_queue_destroy(queue);
    return status;
}

static const way ways[] = {{read_whole, FILES}, {read_sections, 2}, {read_queued, 1}};

/* Where the driver cannot say whose an address is, it is taken not to be the GPU's. */
static bool blames_the_driver(const hr_error *error) {
    return error->status == HR_ERROR_ARGUMENT
               ? strstr(error->message, "within the memory of cuda:0") != NULL
               : strstr(error->message, "CUDA: cu") != NULL;
}

/* Fails the nth host allocation or driver call of a read in a new context. False if it has fewer.
 */
static bool read_with_fault(hr_device_kind device, const way *how, bool in_driver, long nth) {
    const test_standin standin = in_driver ? test_need_standin() : (test_standin){0};
    const standin_counts before = test_standin_counts();
    const long blocks_before = atomic_load(&live_blocks);
    hr_context *context = test_context_on(device);
    if (in_driver) {
        standin.fail_call(STANDIN_ANY_CALL, (uint64_t)nth);
    }
    atomic_store(&until_refusal, in_driver ? 0 : nth);
    hr_array *arrays[CHOSEN] = {NULL};
    hr_error error;
    const hr_status status = how->read(context, arrays, &error);
    bool struck = atomic_exchange(&until_refusal, 0) <= 0;
    if (in_driver) {
        standin.fail_call(STANDIN_ANY_CALL, 0);
        struck = test_standin_counts().injected_faults > before.injected_faults;
    }
    assert_int_equal(hr_context_wait(context, NULL, NULL), HR_OK);
    assert_int_equal(test_standin_counts().pending_work, 0);
    if (status != HR_OK) {
        assert_true(struck);
        if (in_driver ? !blames_the_driver(&error) : status != HR_ERROR_MEMORY) {
            fail_msg("fault %ld gave: %s", nth, error.message);
        }
        assert_true(arrays[0] == NULL && arrays[1] == NULL);
        assert_ok(how->read(context, arrays, &error), error);
    }
    assert_pixels_and_free(context, arrays, how->files);
    hr_context_destroy(context);
    test_assert_same_objects(before);
    assert_int_equal(atomic_load(&live_blocks), blocks_before);
    return struck;
}

/* The stand-in is slow, so there it takes $HEADRACE_TEST_SCALE of 5 to try every point. */
static void fail_everywhere(hr_device_kind device, bool in_driver) {
    const long step = device == HR_DEVICE_CPU ? 1 : (long)hr_divide_up(5, test_case_count(1));
    for (const way *how = ways; how < ways + HR_COUNT_OF(ways); how++) {
        long nth = 1;
        while (read_with_fault(device, how, in_driver, nth)) {
            nth += step;
        }
        assert_true(nth > 10);
    }
}

static void host_memory_runs_out_for_the_cpu(void **state) {
    (void)state;
    fail_everywhere(HR_DEVICE_CPU, false);
}

static void host_memory_runs_out_for_a_gpu(void **state) {
    (void)state;
    test_need_standin();
    fail_everywhere(HR_DEVICE_CUDA, false);
}

static void any_driver_call_fails(void **state) {
    (void)state;
    test_need_standin();
    fail_everywhere(HR_DEVICE_CUDA, true);
}

static int cancel_last_and_arm(void *nth, uint64_t done, uint64_t total) {
    if (total == 0 || done < total) {
        return 0;
    }
    test_need_standin().fail_call(STANDIN_ANY_CALL, *(const uint64_t *)nth);
    return 1;
}

/* The ways to give up pixels that are already read. Each makes the nth driver call from then fail.
 */
static void cancel_batch(hr_context *context, const hr_options *options) {
    const hr_fits_batch batch = batch_of(inputs, 1);
    hr_array *stacks[CHOSEN];
    assert_int_equal(hr_fits_read_batch(context, &batch, &raw, options, stacks, NULL),
                     HR_ERROR_CANCELLED);
}

static void cancel_image(hr_context *context, const hr_options *options) {
    hr_fits *file = NULL;
    hr_array *image = NULL;
    hr_error error;
    assert_ok(hr_fits_open_memory(sample.data, sample.size, NULL, &file, &error), error);
    assert_int_equal(hr_fits_read(context, file, 1, &raw, options, &image, NULL),
                     HR_ERROR_CANCELLED);
    hr_fits_close(file);
}

static void abandon_queue(hr_context *context, const hr_options *options) {
    hr_fits_queue *queue = NULL;
    hr_error error;
    assert_ok(hr_fits_queue_create(context, chosen, CHOSEN, &raw, NULL, &queue, &error), error);
    assert_ok(hr_fits_queue_push(queue, &inputs[0], &error), error);
    /* On a busy machine the read may be cancelled instead, which must leak nothing either. */
    (void)nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    (void)options->progress(options->progress_data, 1, 1);
    hr_fits_queue_destroy(queue);
}

static void a_driver_call_fails_while_giving_up(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    void (*const give_up[])(hr_context *, const hr_options *) = {cancel_batch, cancel_image,
                                                                 abandon_queue};
    for (size_t how = 0; how < HR_COUNT_OF(give_up); how++) {
        bool struck = true;
        for (uint64_t nth = 1; struck; nth++) {
            const standin_counts before = test_standin_counts();
            hr_context *context = test_context_on(HR_DEVICE_CUDA);
            give_up[how](context, &(hr_options){.struct_size = sizeof(hr_options),
                                                .progress = cancel_last_and_arm,
                                                .progress_data = &nth});
            standin.fail_call(STANDIN_ANY_CALL, 0);
            struck = test_standin_counts().injected_faults > before.injected_faults;
            assert_int_equal(hr_context_wait(context, NULL, NULL), HR_OK);
            assert_int_equal(test_standin_counts().pending_work, 0);
            hr_context_destroy(context);
            test_assert_same_objects(before);
        }
    }
}

static void a_batch_can_be_cancelled_at_any_report(hr_context *context) {
    const hr_fits_batch batch = batch_of(inputs, FILES);
    for (uint64_t nth = 1;; nth++) {
        test_watcher seen = test_watcher_of(nth);
        seen.plans_first = true;
        const hr_options options = {.struct_size = sizeof options,
                                    .threads = 1,
                                    .progress = test_watch,
                                    .progress_data = &seen};
        hr_array *stacks[CHOSEN];
        const hr_status status = hr_fits_read_batch(context, &batch, &raw, &options, stacks, NULL);
        if (seen.calls < nth) {
            assert_int_equal(status, HR_OK);
            assert_true(seen.done == seen.total && seen.total == (uint64_t)FILES * CHOSEN * PIXELS);
            assert_pixels_and_free(context, stacks, FILES);
            return;
        }
        assert_int_equal(status, HR_ERROR_CANCELLED);
        assert_true(seen.calls == nth && stacks[0] == NULL && stacks[1] == NULL);
    }
}

static void wrong_batches_are_refused(hr_context *context) {
    const hr_fits_input files[] = {inputs[0], {.path = "/no/such/file"}, {0}};
    int64_t refused = 7;
    hr_fits_batch batch = batch_of(files, 3);
    batch.refused_file = &refused;
    hr_array *stacks[CHOSEN];
    assert_int_equal(hr_fits_read_batch(context, &batch, NULL, NULL, stacks, NULL), HR_ERROR_IO);
    assert_int_equal(refused, 1);
    batch.file_count = 0;
    assert_int_equal(hr_fits_read_batch(context, &batch, NULL, NULL, stacks, NULL),
                     HR_ERROR_ARGUMENT);
    assert_int_equal(refused, -1);
    const hr_fits_batch wrong[] = {
        batch_of(NULL, 1),
        batch_of(&files[2], 1),
        {sizeof batch, files, 1, NULL, 1, NULL},
        {sizeof batch, files, 1, chosen, -1, NULL},
        {sizeof batch, files, 1, &(hr_fits_selector){.index = -2}, 1, NULL},
        {0}};
    for (size_t index = 0; index <= HR_COUNT_OF(wrong); index++) {
        const hr_fits_batch *given = index < HR_COUNT_OF(wrong) ? &wrong[index] : NULL;
        assert_int_equal(hr_fits_read_batch(context, given, NULL, NULL, stacks, NULL),
                         HR_ERROR_ARGUMENT);
    }
}

static void a_queue_goes_on_after_a_bad_file(hr_context *context) {
    hr_read_report report = {.struct_size = sizeof report};
    hr_fits_read_options how = raw;
    how.report = &report;
    hr_fits_queue *queue = NULL;
    hr_array *images[CHOSEN];
    hr_error error;
    assert_ok(hr_fits_queue_create(context, chosen, CHOSEN, &how, NULL, &queue, &error), error);
    assert_int_equal(hr_fits_queue_pop(queue, NULL, images, NULL), HR_ERROR_NOT_FOUND);
    assert_ok(hr_fits_queue_push(queue, &(hr_fits_input){"short", sample.data, 9000}, &error),
              error);
    assert_ok(hr_fits_queue_push(queue, &inputs[2], &error), error);
    assert_int_equal(hr_fits_queue_pop(queue, NULL, images, &error), HR_ERROR_FORMAT);
    assert_non_null(strstr(error.message, "short: HDU 2: "));
    assert_ok(hr_fits_queue_pop(queue, NULL, images, &error), error);
    hr_fits_queue_destroy(queue);
    assert_int_equal(report.cpu_tiles + report.cuda_tiles, 1 + ROWS);
    assert_int_equal(hr_array_view(images[0])->ndim, 2);
    assert_pixels_and_free(context, images, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(a_batch_can_be_cancelled_at_any_report),
        TEST_ON_CPU(wrong_batches_are_refused),
        TEST_ON_BOTH(a_queue_goes_on_after_a_bad_file),
        cmocka_unit_test(host_memory_runs_out_for_the_cpu),
        cmocka_unit_test(host_memory_runs_out_for_a_gpu),
        cmocka_unit_test(any_driver_call_fails),
        cmocka_unit_test(a_driver_call_fails_while_giving_up),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
