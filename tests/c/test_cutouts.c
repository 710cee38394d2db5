/* Boxes of images: the C interface, memory, progress and faults. Python tests what indices mean. */
#include "cutouts/cutouts.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/plan.h"
#include "support/random.h"
#include "support/watcher.h"

#include <headrace/headrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    IMAGES = 3,
    MOST_BOXES = 300
};

/* The same boxes of IMAGES copies of one image, whose tiles are its rows. */
typedef struct sample {
    test_plan image;
    int64_t shape[2];
    int64_t bounds[MOST_BOXES][2][2];
    int64_t count;
    test_bytes expected; /* for one image */
    size_t images;
} sample;

static void choose_range(test_random *random, int64_t extent, int64_t longest, int64_t *range) {
    range[0] = (int64_t)test_random_below(random, (uint64_t)extent);
    range[1] = range[0] + 1 + (int64_t)test_random_below(random, (uint64_t)longest);
    range[1] = range[1] < extent ? range[1] : extent;
}

static sample sample_of(int64_t rows, int64_t columns, uint32_t codecs, int64_t count,
                        size_t images) {
    sample made = {.image = test_plan_sample(1, (uint64_t)rows, (uint64_t)columns, codecs),
                   .shape = {rows, columns},
                   .count = count,
                   .images = images};
    test_random random = {2};
    for (int64_t box = 0; box < count; box++) {
        int64_t *down = made.bounds[box][0];
        int64_t *across = made.bounds[box][1];
        choose_range(&random, rows, 4, down);
        choose_range(&random, columns, box == 0 ? columns : 40, across);
        for (int64_t row = down[0]; row < down[1]; row++) {
            test_bytes_add(&made.expected,
                           made.image.expected.data + 2 * (row * columns + across[0]),
                           2 * (size_t)(across[1] - across[0]));
        }
    }
    return made;
}

static void sample_free(sample *done) {
    test_plan_free(&done->image);
    free(done->expected.data);
}

static hr_status describe(void *image, uint64_t first, size_t count, hr_tile *tiles,
                          hr_error *error) {
    (void)error;
    memcpy(tiles, ((const test_plan *)image)->tiles + first, count * sizeof *tiles);
    return HR_OK;
}

static hr_status cut(hr_context *context, sample *from, const hr_options *options,
                     uint8_t *result) {
    hr_error error;
    hr_plan plan = {.format = from->image.format,
                    .grid = from->image.grid,
                    .tiled = true,
                    .describe = describe,
                    .planner = &from->image};
    const test_bytes *file = &from->image.file;
    assert_ok(hr_source_open_memory(file->data, file->size, &plan.source, &error), error);
    const hr_cutouts cutouts = {sizeof cutouts, from->count, NULL, &from->bounds[0][0][0], 2};
    const hr_view image = {.dtype = HR_INT16, .ndim = 2, .shape = from->shape};
    hr_boxes boxes;
    assert_ok(hr_boxes_of_cutouts(&boxes, &cutouts, &image, &error), error);
    const int64_t tile_shape[] = {1, from->shape[1]};
    hr_cut_job jobs[IMAGES];
    for (size_t k = 0; k < from->images; k++) {
        jobs[k] = (hr_cut_job){&plan, tile_shape, HR_CODEC_RICE, &boxes, NULL};
        jobs[k].result = result + k * from->expected.size;
    }
    hr_call call;
    hr_status status = hr_call_begin(&call, context, options, &error);
    if (status == HR_OK) {
        status = hr_cut_all(&call, jobs, from->images, &(hr_read_report){0});
        hr_call_end(&call);
    }
    hr_source_close(plan.source);
    return status;
}

static void assert_boxes(hr_context *context, const sample *from, const uint8_t *result) {
    uint8_t *found = malloc(from->expected.size);
    for (size_t k = 0; k < from->images; k++) {
        test_device_read(context, found, result + k * from->expected.size, from->expected.size);
        assert_memory_equal(found, from->expected.data, from->expected.size);
    }
    free(found);
}

/* The least limit leaves a pool of 208 KiB: a few rows of the first, and no row of the second. */
static void small_limits_keep_the_pixels_and_the_progress(hr_context *context) {
    sample samples[] = {sample_of(40, 9000, 1U << HR_CODEC_NONE, MOST_BOXES, 2),
                        sample_of(2, 300000, 1U << HR_CODEC_NONE | 1U << HR_CODEC_GZIP, 9, 1),
                        sample_of(30, 70, TEST_ALL_CODECS, 4, IMAGES)};
    for (sample *each = samples; each < samples + HR_COUNT_OF(samples); each++) {
        const size_t bytes = each->images * each->expected.size;
        uint8_t *result = test_device_new(context, NULL, bytes);
        test_ledger ledger = {.supplier = context};
        hr_context *counted = test_ledger_context(&ledger);
        const uint64_t pixels = each->images * (uint64_t)(each->shape[0] * each->shape[1]);
        test_watcher seen = test_watcher_of(2);
        const hr_options options = {.struct_size = sizeof options,
                                    .memory_limit = 4 * HR_MIB,
                                    .progress = test_watch,
                                    .progress_data = &seen};
        assert_int_equal(cut(counted, each, &options, result), HR_ERROR_CANCELLED);
        seen = test_watcher_of(0);
        assert_int_equal(cut(counted, each, &options, result), HR_OK);
        assert_int_equal(seen.done, pixels);
        assert_int_equal(seen.total, pixels);
        assert_boxes(context, each, result);
        assert_true(ledger.peak_bytes <= options.memory_limit);
        test_ledger_close(&ledger, counted);
        test_device_free(context, result, bytes);
        sample_free(each);
    }
}

static void many_boxes_of_several_images_take_one_gather(hr_context *context) {
    const test_standin standin = test_need_standin();
    sample many = sample_of(30, 70, 1U << HR_CODEC_RICE, MOST_BOXES, IMAGES);
    uint8_t *result = test_device_new(context, NULL, IMAGES * many.expected.size);
    const uint64_t before = standin.launches("gather");
    assert_int_equal(cut(context, &many, NULL, result), HR_OK);
    assert_boxes(context, &many, result);
    assert_int_equal(standin.launches("gather") - before, 1);
    test_device_free(context, result, IMAGES * many.expected.size);
    sample_free(&many);
}

static void fail_every_call(sample from) {
    const test_standin standin = test_need_standin();
    const hr_options options = {.struct_size = sizeof options, .memory_limit = 4 * HR_MIB};
    const size_t bytes = from.images * from.expected.size;
    uint64_t nth = 1;
    for (bool struck = true; struck; nth++) {
        const standin_counts before = test_standin_counts();
        hr_context *context = test_gpu_context();
        uint8_t *result = test_device_new(context, NULL, bytes);
        standin.fail_call(STANDIN_ANY_CALL, nth);
        const hr_status status = cut(context, &from, &options, result);
        standin.fail_call(STANDIN_ANY_CALL, 0);
        struck = test_standin_counts().injected_faults > before.injected_faults;
        assert_int_equal(hr_context_wait(context, NULL, NULL), HR_OK);
        assert_int_equal(test_standin_counts().pending_work, 0);
        if (status != HR_OK) {
            assert_true(struck && (status == HR_ERROR_DEVICE || status == HR_ERROR_MEMORY));
            assert_int_equal(cut(context, &from, &options, result), HR_OK);
        }
        assert_boxes(context, &from, result);
        test_device_free(context, result, bytes);
        hr_context_destroy(context);
        test_assert_same_objects(before);
    }
    assert_true(nth > 10);
    sample_free(&from);
}

static void a_failing_driver_call_leaks_nothing(void **state) {
    (void)state;
    test_need_standin();
    fail_every_call(sample_of(9, 50, 1U << HR_CODEC_RICE, 3, 2));
    fail_every_call(sample_of(1, 110000, 1U << HR_CODEC_NONE, 3, 1));
}

/* A plain image of 6 x 10 bytes, each of which is its own number. */
static hr_fits *open_numbers(char bytes[2880 + 60]) {
    const int used = snprintf(bytes, 2880, "%-80s%-80s%-80s%-80s%-80sEND", "SIMPLE  = T",
                              "BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 10", "NAXIS2  = 6");
    memset(bytes + used, ' ', 2880 - (size_t)used);
    for (char number = 0; number < 60; number++) {
        bytes[2880 + number] = number;
    }
    hr_fits *file = NULL;
    assert_int_equal(hr_fits_open_memory(bytes, 2880 + 60, NULL, &file, NULL), HR_OK);
    return file;
}

static void assert_array(hr_context *context, hr_array *array, const char *label,
                         const uint8_t *wanted, size_t count) {
    uint8_t found[60];
    assert_string_equal(hr_view_label(hr_array_view(array)).text, label);
    test_device_read(context, found, hr_array_view(array)->data, count);
    assert_memory_equal(found, wanted, count);
    hr_array_free(array);
}

static const hr_subscript last_row[] = {{.start = -1, .kind = HR_SUBSCRIPT_INDEX},
                                        {.start = HR_OPEN_END, .stop = HR_OPEN_END, .step = -4}};
static const hr_subscript corner[] = {{.start = 0, .stop = 2}, {.start = 8, .stop = HR_OPEN_END}};

static void the_public_calls_give_a_section_a_stack_or_a_flat_array(hr_context *context) {
    char bytes[2880 + 60];
    hr_fits *file = open_numbers(bytes);
    const hr_section sections[] = {{last_row, 2}, {corner, 2}};
    const hr_fits_read_options how = {.struct_size = sizeof how, .section = sections};
    hr_array *array = NULL;
    hr_error error;
    assert_ok(hr_fits_read(context, file, 0, &how, NULL, &array, &error), error);
    assert_array(context, array, "uint8 (3)", (uint8_t[]){59, 55, 51}, 3);

    hr_cutouts cutouts = {.struct_size = sizeof cutouts, .count = 2, .sections = sections};
    assert_ok(hr_fits_read_cutouts(context, file, 0, &cutouts, NULL, NULL, &array, &error), error);
    assert_array(context, array, "uint8 (7)", (uint8_t[]){59, 55, 51, 8, 9, 18, 19}, 7);

    cutouts = (hr_cutouts){sizeof cutouts, 2, NULL, (int64_t[]){5, 6, 0, 2, 1, 2, 3, 5}, 2};
    assert_ok(hr_array_create(context, HR_UINT8, 3, (int64_t[]){2, 1, 2}, NULL, &array, &error),
              error);
    assert_ok(hr_fits_read_cutouts_into(context, file, 0, &cutouts, NULL, NULL,
                                        hr_array_view(array), &error),
              error);
    assert_array(context, array, "uint8 (2, 1, 2)", (uint8_t[]){50, 51, 13, 14}, 4);

    const hr_subscript unknown = {.kind = (hr_subscript_kind)7};
    const hr_cutouts wrong[] = {{sizeof cutouts, -1, sections, NULL, 0},
                                {sizeof cutouts, 1, NULL, NULL, 0},
                                {sizeof cutouts, 1, sections, cutouts.bounds, 2},
                                {sizeof cutouts, 1, &(hr_section){NULL, 1}, NULL, 0},
                                {sizeof cutouts, 1, &(hr_section){corner, -1}, NULL, 0},
                                {sizeof cutouts, 1, &(hr_section){&unknown, 1}, NULL, 0},
                                {0}};
    for (size_t k = 0; k < HR_COUNT_OF(wrong); k++) {
        assert_int_equal(
            hr_fits_read_cutouts(context, file, 0, &wrong[k], NULL, NULL, &array, NULL),
            HR_ERROR_ARGUMENT);
        assert_null(array);
    }
    assert_int_equal(hr_fits_read_cutouts(context, file, 0, &cutouts, &how, NULL, &array, NULL),
                     HR_ERROR_ARGUMENT);
    assert_int_equal(hr_fits_read_cutouts(context, file, 0, NULL, NULL, NULL, &array, NULL),
                     HR_ERROR_ARGUMENT);
    assert_int_equal(hr_fits_read_cutouts_into(context, file, 0, &cutouts, NULL, NULL, NULL, NULL),
                     HR_ERROR_ARGUMENT);
    hr_fits_close(file);
}

static void a_sections_shape_is_known_beforehand(void **state) {
    (void)state;
    const int64_t image[] = {5, 100, 7};
    int64_t shape[3];
    int32_t ndim = 0;
    assert_int_equal(hr_section_shape(&(hr_section){last_row, 2}, 3, image, &ndim, shape, NULL),
                     HR_OK);
    assert_string_equal(hr_shape_label(ndim, shape).text, "(25, 7)");
    assert_int_equal(hr_section_shape(NULL, 3, image, &ndim, shape, NULL), HR_OK);
    assert_string_equal(hr_shape_label(ndim, shape).text, "(5, 100, 7)");
    const hr_subscript extreme = {INT64_MAX, HR_OPEN_END, INT64_MIN, HR_SUBSCRIPT_SLICE};
    assert_int_equal(hr_section_shape(&(hr_section){&extreme, 1}, 3, image, &ndim, shape, NULL),
                     HR_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(small_limits_keep_the_pixels_and_the_progress),
        TEST_ON_GPU(many_boxes_of_several_images_take_one_gather),
        cmocka_unit_test(a_failing_driver_call_leaks_nothing),
        TEST_ON_BOTH(the_public_calls_give_a_section_a_stack_or_a_flat_array),
        cmocka_unit_test(a_sections_shape_is_known_beforehand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
