/* What Python never does: threads that share one open file, or have a context each. */
#include "support/check.h"
#include "support/fits_sample.h"
#include "support/gpu.h"
#include "support/together.h"

#include <headrace/copy.h>
#include <headrace/fits.h>

#include <stdlib.h>

typedef struct sharing {
    hr_context *context;
    hr_fits *file;
    bool own_contexts;
} sharing;

/* Of HDUs 1 to 3, which all store the same integers. */
static bool reads_right(hr_context *context, hr_fits *file, int64_t index, int64_t first_row) {
    const hr_subscript rows = {.start = first_row, .stop = ROWS};
    const hr_fits_read_options how = {.struct_size = sizeof how,
                                      .raw = 1,
                                      .verify = 1,
                                      .section = first_row > 0 ? &(hr_section){&rows, 1} : NULL};
    hr_array *image = NULL;
    if (hr_fits_read(context, file, index, &how, NULL, &image, NULL) != HR_OK) {
        return false;
    }
    int16_t pixels[PIXELS];
    hr_view host = *hr_array_view(image);
    host.data = pixels;
    host.device = (hr_device){HR_DEVICE_CPU, 0};
    bool is_right = hr_copy(context, hr_array_view(image), &host, NULL, NULL) == HR_OK;
    const size_t first = (size_t)first_row * COLUMNS;
    for (size_t k = first; is_right && k < PIXELS; k++) {
        is_right = pixels[k - first] == test_fits_pixel(k);
    }
    hr_array_free(image);
    return is_right;
}

static bool read_in_turn(void *argument, int thread) {
    const sharing *shared = argument;
    const hr_context_options options = {.struct_size = sizeof options,
                                        .device = hr_context_device(shared->context)};
    hr_context *own = NULL;
    bool is_right = !shared->own_contexts || hr_context_create(&options, &own, NULL) == HR_OK;
    for (int turn = thread; is_right && turn < thread + 3; turn++) {
        const hr_fits_hdu *absent = NULL;
        is_right =
            reads_right(own != NULL ? own : shared->context, shared->file, 1 + turn % 3,
                        turn % 2) &&
            hr_fits_find_hdu(shared->file, "?", 0, NULL, &absent, NULL) == HR_ERROR_NOT_FOUND;
    }
    hr_context_destroy(own);
    return is_right;
}

static void eight_threads_share_a_file_that_none_has_scanned(hr_context *context) {
    const test_bytes bare = test_fits_sample();
    const test_bytes files[] = {bare, test_gzip(&bare)};
    for (int way = 0; way < 4; way++) {
        sharing shared = {.context = context, .own_contexts = way / 2 != 0};
        const test_bytes *bytes = &files[way % 2];
        hr_error error;
        assert_ok(hr_fits_open_memory(bytes->data, bytes->size, NULL, &shared.file, &error), error);
        test_together(read_in_turn, &shared);
        hr_fits_close(shared.file);
    }
    free(files[0].data);
    free(files[1].data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(eight_threads_share_a_file_that_none_has_scanned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
