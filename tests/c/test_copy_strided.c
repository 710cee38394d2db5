/* hr_copy between views of many axes, against a loop over their indices. */
#include "context/context.h"
#include "ops/pieces.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/watcher.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_AXES = 22,
    MARGIN = 40 /* elements before and after a view */
};

static const hr_dtype widths[] = {HR_UINT8, HR_INT16, HR_FLOAT32, HR_INT64};

typedef struct shape {
    hr_dtype dtype;
    int32_t ndim;
    int64_t extents[MOST_AXES];
} shape;

/* Where the elements lie in a buffer, in elements. */
typedef struct layout {
    int64_t strides[MOST_AXES];
    int64_t origin;
    int64_t room;
} layout;

typedef struct copy_case {
    shape shape;
    layout from;
    layout to;
} copy_case;

static int64_t count_of(const shape *of) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < of->ndim; axis++) {
        count *= of->extents[axis];
    }
    return count;
}

static int64_t place_of(const shape *of, const layout *in, int64_t index) {
    int64_t place = in->origin;
    for (int32_t axis = of->ndim - 1; axis >= 0; axis--) {
        place += index % of->extents[axis] * in->strides[axis];
        index /= of->extents[axis];
    }
    return place;
}

/* In C or Fortran order, with `gap` elements after each run of the fastest axis. */
static layout plain_layout(const shape *of, bool in_c_order, int64_t gap, int64_t shift) {
    layout made = {.origin = MARGIN + shift};
    int64_t stride = 1;
    for (int32_t i = 0; i < of->ndim; i++) {
        const int32_t axis = in_c_order ? of->ndim - 1 - i : i;
        made.strides[axis] = stride;
        stride = stride * of->extents[axis] + (i == 0 ? gap : 0);
    }
    made.room = made.origin + stride + MARGIN;
    return made;
}

static bool one_in(test_random *random, uint64_t odds) {
    return test_random_below(random, odds) == 0;
}

/* The axes in any order, and some of them stepped, padded, reversed or broadcast. */
static layout random_layout(test_random *random, const shape *of, bool may_broadcast) {
    int32_t order[MOST_AXES] = {0};
    const bool shuffles = one_in(random, 2);
    for (int32_t i = 0; i < of->ndim; i++) {
        const int32_t other = shuffles ? (int32_t)test_random_below(random, (uint64_t)i + 1) : i;
        order[i] = order[other];
        order[other] = of->ndim - 1 - i;
    }
    layout made = {.origin = (int64_t)test_random_below(random, MARGIN)};
    int64_t stride = one_in(random, 6) ? 3 : 1;
    for (int32_t i = 0; i < of->ndim; i++) {
        const int64_t extent = of->extents[order[i]];
        if (may_broadcast && one_in(random, 8)) {
            continue;
        }
        const bool reverses = one_in(random, 6);
        made.strides[order[i]] = reverses ? -stride : stride;
        made.origin += reverses ? (extent - 1) * stride : 0;
        stride = stride * extent + (one_in(random, 3) ? (int64_t)test_random_below(random, 9) : 0);
    }
    made.room = stride + (int64_t)2 * MARGIN;
    return made;
}

static copy_case random_case(test_random *random, uint64_t most_elements) {
    copy_case made = {.shape = {.dtype = widths[test_random_below(random, HR_COUNT_OF(widths))],
                                .ndim = (int32_t)test_random_below(random, 7)}};
    for (int32_t i = 0; i < made.shape.ndim; i++) {
        const uint64_t extent = 1 + test_random_scaled(random, most_elements);
        const uint64_t other = test_random_below(random, (uint64_t)i + 1);
        made.shape.extents[i] = made.shape.extents[other];
        made.shape.extents[other] = (int64_t)extent;
        most_elements /= extent;
    }
    made.from = random_layout(random, &made.shape, true);
    made.to = random_layout(random, &made.shape, false);
    return made;
}

/* A buffer of random bytes on the host, and on the device too if the view is there. */
typedef struct side {
    hr_view view;
    uint8_t *host;
    uint8_t *device;
    size_t bytes;
} side;

static side side_new(hr_context *context, const shape *of, const layout *in, bool on_device,
                     uint64_t seed) {
    const size_t size = hr_dtype_size(of->dtype);
    side made = {.bytes = (size_t)in->room * size};
    made.host = malloc(made.bytes);
    assert_non_null(made.host);
    test_random_fill(&(test_random){seed}, made.host, made.bytes);
    made.device = on_device ? test_device_new(context, made.host, made.bytes) : NULL;
    made.view = (hr_view){(on_device ? made.device : made.host) + (size_t)in->origin * size,
                          on_device ? hr_context_device(context) : (hr_device){HR_DEVICE_CPU, 0},
                          of->dtype,
                          of->ndim,
                          of->extents,
                          in->strides};
    return made;
}

static void side_free(hr_context *context, const side *gone) {
    if (gone->device != NULL) {
        test_device_free(context, gone->device, gone->bytes);
    }
    free(gone->host);
}

typedef enum route {
    WITHIN_DEVICE,
    UPLOAD,
    DOWNLOAD
} route;

/* Fails the test if a copy that succeeds is wrong, in its elements or around them. */
static hr_status try_copy(hr_context *context, const copy_case *each, route way,
                          const hr_options *options, uint64_t failing_call) {
    const shape *of = &each->shape;
    const size_t size = hr_dtype_size(of->dtype);
    const side from = side_new(context, of, &each->from, way != UPLOAD, 1);
    const side to = side_new(context, of, &each->to, way != DOWNLOAD, 2);
    const side expected = side_new(context, of, &each->to, false, 2);
    const test_standin standin = failing_call > 0 ? test_need_standin() : (test_standin){0};
    if (failing_call > 0) {
        standin.fail_call(STANDIN_ANY_CALL, failing_call);
    }
    const hr_status status = hr_copy(context, &from.view, &to.view, options, NULL);
    if (failing_call > 0) {
        standin.fail_call(STANDIN_ANY_CALL, 0);
    }
    if (status == HR_OK) {
        for (int64_t i = count_of(of) - 1; i >= 0; i--) {
            memcpy(expected.host + (size_t)place_of(of, &each->to, i) * size,
                   from.host + (size_t)place_of(of, &each->from, i) * size, size);
        }
        if (to.device != NULL) {
            test_device_read(context, to.host, to.device, to.bytes);
        }
        if (memcmp(to.host, expected.host, to.bytes) != 0) {
            fail_msg("%s, route %d", hr_view_label(&to.view).text, (int)way);
        }
    }
    side_free(context, &from);
    side_free(context, &to);
    side_free(context, &expected);
    return status;
}

static void check_copy(hr_context *context, const copy_case *each, route way) {
    test_vary_thread_order();
    assert_int_equal(try_copy(context, each, way, NULL, 0), HR_OK);
}

static copy_case transposition(shape of, int64_t gap) {
    return (copy_case){of, plain_layout(&of, true, gap, gap), plain_layout(&of, false, gap, 0)};
}

static void copies_random_views(hr_context *context) {
    test_random random = {1};
    const bool has_routes = context->gpu != NULL;
    for (uint64_t i = 0; i < test_case_count(600); i++) {
        const copy_case each = random_case(&random, i % 50 == 0 ? 400000 : 20000);
        check_copy(context, &each, has_routes && i % 4 < 3 ? (route)(i % 4) : WITHIN_DEVICE);
    }
}

static void transposes_every_shape_of_tile(hr_context *context) {
    const int64_t sides[][2] = {{64, 64},   {63, 65},  {129, 127}, {256, 384}, {301, 517},
                                {3, 20011}, {9001, 3}, {17, 1000}, {700, 31},  {2, 2}};
    for (size_t w = 0; w < HR_COUNT_OF(widths); w++) {
        for (size_t i = 0; i < 2 * HR_COUNT_OF(sides); i++) {
            const shape of = {widths[w], 2, {sides[i / 2][0], sides[i / 2][1]}};
            const copy_case each = transposition(of, (int64_t)i % 2);
            check_copy(context, &each, WITHIN_DEVICE);
        }
    }
}

/* An odd gap gives the rows every pair of alignments. */
static void copies_padded_rows(hr_context *context) {
    const int64_t lengths[] = {5, 64, 255, 511, 512, 1025, 2049, 8191, 8193};
    for (size_t w = 0; w < HR_COUNT_OF(widths); w++) {
        for (size_t i = 0; i < HR_COUNT_OF(lengths); i++) {
            const shape of = {widths[w], 2, {33, lengths[i]}};
            const copy_case each = {of, plain_layout(&of, true, 1, 0),
                                    plain_layout(&of, true, 4, 1)};
            check_copy(context, &each, WITHIN_DEVICE);
        }
    }
}

/* More axes than one launch takes. */
static void reverses_many_axes(hr_context *context) {
    shape of = {HR_INT64, 20, {0}};
    for (int32_t axis = 0; axis < of.ndim; axis++) {
        of.extents[axis] = 2;
    }
    const copy_case each = transposition(of, 0);
    check_copy(context, &each, WITHIN_DEVICE);
}

static void gathers_and_scatters_any_stretch(hr_context *context) {
    test_random random = {2};
    for (uint64_t i = 0; i < test_case_count(100); i++) {
        const copy_case each = random_case(&random, 5000);
        const shape *of = &each.shape;
        const size_t size = hr_dtype_size(of->dtype);
        const uint64_t first = test_random_below(&random, (uint64_t)count_of(of));
        const uint64_t count = test_random_below(&random, (uint64_t)count_of(of) - first + 1);
        const side from = side_new(context, of, &each.from, true, 1);
        const side to = side_new(context, of, &each.to, true, 2);
        void *run = test_device_new(context, NULL, count * size + 1);
        hr_flat flats[2];
        hr_flat_in_c_order(&from.view, &flats[0]);
        hr_flat_in_c_order(&to.view, &flats[1]);
        hr_call call;
        assert_int_equal(hr_call_begin(&call, context, NULL, NULL), HR_OK);
        assert_int_equal(hr_flat_gather_cuda(&call, &flats[0], first, count, run), HR_OK);
        assert_int_equal(hr_flat_scatter_cuda(&call, &flats[1], first, count, run), HR_OK);
        hr_call_end(&call);

        const side got = side_new(context, of, &each.to, false, 2);
        test_device_read(context, got.host, to.device, to.bytes);
        for (int64_t k = (int64_t)first; k < (int64_t)(first + count); k++) {
            memcpy(to.host + (size_t)place_of(of, &each.to, k) * size,
                   from.host + (size_t)place_of(of, &each.from, k) * size, size);
        }
        assert_int_equal(memcmp(got.host, to.host, to.bytes), 0);
        test_device_free(context, run, count * size + 1);
        side_free(context, &from);
        side_free(context, &to);
        side_free(context, &got);
    }
}

/* With the least limit, 7 MiB are four batches, so each slot is used again. */
static void transfers_in_batches(hr_context *context) {
    const shape of = {HR_INT64, 2, {901, 1013}};
    const layout dense = plain_layout(&of, true, 0, 1);
    const copy_case cases[] = {{of, dense, dense}, transposition(of, 3)};
    for (size_t i = 0; i < 2 * HR_COUNT_OF(cases); i++) {
        const copy_case *each = &cases[i / 2];
        const route way = i % 2 ? UPLOAD : DOWNLOAD;
        hr_options options = {.struct_size = sizeof options, .memory_limit = 4 * HR_MIB};
        assert_int_equal(try_copy(context, each, way, &options, 0), HR_OK);
        options.memory_limit--;
        assert_int_equal(try_copy(context, each, way, &options, 0), i < 2 ? HR_OK : HR_ERROR_LIMIT);
    }
    const shape longer = {HR_INT64, 1, {(17 * HR_MIB + 8) / sizeof(int64_t)}};
    const copy_case three_batches = transposition(longer, 0);
    check_copy(context, &three_batches, UPLOAD);
    check_copy(context, &three_batches, DOWNLOAD);
}

static void stops_when_cancelled(hr_context *context) {
    const copy_case each = transposition((shape){HR_INT64, 1, {HR_MIB / 2}}, 0);
    const hr_options options = {.struct_size = sizeof options,
                                .memory_limit = 4 * HR_MIB,
                                .progress = test_cancel_if_unfinished,
                                .threads = 1};
    assert_int_equal(try_copy(context, &each, UPLOAD, &options, 0), HR_ERROR_CANCELLED);
    assert_int_equal(try_copy(context, &each, DOWNLOAD, &options, 0), HR_ERROR_CANCELLED);
}

/* Each try starts from a new context, so that loading kernels and filling pools can fail too. */
static void survives_every_driver_fault(void **state) {
    (void)state;
    (void)test_need_standin();
    const copy_case each = transposition((shape){HR_INT16, 2, {30, 50}}, 1);
    for (route way = WITHIN_DEVICE; way <= DOWNLOAD; way++) {
        uint64_t failures = 0;
        bool struck = true;
        for (uint64_t nth = 1; struck; nth++) {
            const standin_counts before = test_standin_counts();
            hr_context *context = test_gpu_context();
            failures += try_copy(context, &each, way, NULL, nth) != HR_OK;
            struck = test_standin_counts().injected_faults > before.injected_faults;
            check_copy(context, &each, way);
            hr_context_destroy(context);
            test_assert_same_objects(before);
        }
        assert_true(failures > 2);
    }
}

static uint8_t pattern(int64_t row, int64_t column) {
    return (uint8_t)(row % 251 + 3 * (column % 241));
}

static void copy_bytes(hr_context *context, const hr_view *from, const hr_view *to) {
    hr_error error;
    assert_ok(hr_copy(context, from, to, NULL, &error), error);
}

/* Spreads a pattern over a square by broadcasting, shifts it by a byte, transposes it, and reads
 * its far corner and a few bytes that lie gigabytes apart. */
static void copies_past_2_to_the_32(hr_context *context) {
    enum {
        ROWS = 251,
        COLUMNS = 241,
        DOWN = 263,
        ACROSS = 273,
        WIDTH = COLUMNS * ACROSS,
        HEIGHT = ROWS * DOWN
    };
    const size_t bytes = (size_t)HEIGHT * WIDTH + 1;
    test_need_real_gpu(context, 2 * bytes);
    static uint8_t seed[ROWS][COLUMNS];
    for (int64_t i = 0; i < (int64_t)sizeof seed; i++) {
        seed[i / COLUMNS][i % COLUMNS] = pattern(i / COLUMNS, i % COLUMNS);
    }
    uint8_t *a = test_device_new(context, NULL, bytes);
    uint8_t *b = test_device_new(context, NULL, bytes);
    uint8_t *tile = test_device_new(context, seed, sizeof seed);
    const hr_device gpu = hr_context_device(context);
    const int64_t spread[] = {DOWN, ROWS, ACROSS, COLUMNS};
    const int64_t square[] = {HEIGHT, WIDTH};
    const hr_view shifted = {b + 1, gpu, HR_UINT8, 2, square, NULL};
    copy_bytes(context, &(hr_view){tile, gpu, HR_UINT8, 4, spread, (int64_t[]){0, COLUMNS, 0, 1}},
               &(hr_view){a, gpu, HR_UINT8, 4, spread, NULL});
    copy_bytes(context, &(hr_view){a, gpu, HR_UINT8, 2, square, NULL}, &shifted);
    copy_bytes(context, &shifted, &(hr_view){a, gpu, HR_UINT8, 2, square, (int64_t[]){1, HEIGHT}});

    const int64_t steps[][2] = {{1, 1}, {259, 271}, {7, WIDTH / 2}};
    for (size_t i = 0; i < HR_COUNT_OF(steps); i++) {
        const int64_t sample[] = {
            ROWS, (int64_t)hr_min_u64(COLUMNS, (uint64_t)((WIDTH - 1) / steps[i][1] + 1))};
        const int64_t backwards[] = {-steps[i][0], -steps[i][1] * HEIGHT};
        copy_bytes(
            context, &(hr_view){a + bytes - 2, gpu, HR_UINT8, 2, sample, backwards},
            &(hr_view){seed, {HR_DEVICE_CPU, 0}, HR_UINT8, 2, sample, (int64_t[]){COLUMNS, 1}});
        for (int64_t k = 0; k < sample[0] * sample[1]; k++) {
            const int64_t row = k / sample[1];
            const int64_t column = k % sample[1];
            assert_int_equal(seed[row][column], pattern(HEIGHT - 1 - row * steps[i][0],
                                                        WIDTH - 1 - column * steps[i][1]));
        }
    }
    test_device_free(context, a, bytes);
    test_device_free(context, b, bytes);
    test_device_free(context, tile, sizeof seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(copies_random_views),
        TEST_ON_EVERY_LEVEL(transposes_every_shape_of_tile),
        TEST_ON_EVERY_LEVEL(copies_padded_rows),
        TEST_ON_BOTH(reverses_many_axes),
        TEST_ON_GPU(gathers_and_scatters_any_stretch),
        TEST_ON_GPU(transfers_in_batches),
        TEST_ON_BOTH(stops_when_cancelled),
        cmocka_unit_test(survives_every_driver_fault),
        TEST_ON_GPU(copies_past_2_to_the_32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
