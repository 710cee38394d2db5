/* A file that is cut while it is read. Bytes that were being copied may have become zeros, so a cut
 * anywhere is an error: these tests spare all that is asked for. */
#include "support/check.h"
#include "support/fits_sample.h"
#include "support/gpu.h"

#include <headrace/headrace.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum way {
    WHOLE,
    CUTOUTS,
    BATCH,
    LISTING,
    WAYS
} way;

typedef struct victim {
    int descriptor;
    off_t spared_bytes;
} victim;

static int cut_at_the_last_report(void *argument, uint64_t done, uint64_t total) {
    const victim *file = argument;
    return done == total && ftruncate(file->descriptor, file->spared_bytes) != 0;
}

static hr_status read_while_cutting(hr_context *context, const char *path, victim *cut, way how,
                                    hr_error *error) {
    const hr_options options = {
        .struct_size = sizeof options, .progress = cut_at_the_last_report, .progress_data = cut};
    hr_array *array = NULL;
    if (how == BATCH) {
        const hr_fits_input input = {.path = path};
        const hr_fits_batch batch = {sizeof batch, &input, 1, &(hr_fits_selector){.index = 1}, 1,
                                     NULL};
        return hr_fits_read_batch(context, &batch, NULL, &options, &array, error);
    }
    hr_fits *file = NULL;
    assert_ok(hr_fits_open(path, &file, error), *error);
    hr_status status = HR_OK;
    if (how == WHOLE) {
        status = hr_fits_read(context, file, 1, NULL, &options, &array, error);
    } else if (how == CUTOUTS) {
        const int64_t bounds[] = {1, 3, 2, 9};
        const hr_cutouts one = {.struct_size = sizeof one, .count = 1, .bounds = bounds, .ndim = 2};
        status = hr_fits_read_cutouts(context, file, 1, &one, NULL, &options, &array, error);
    } else {
        const hr_fits_hdu *hdu = NULL;
        assert_int_equal(ftruncate(cut->descriptor, cut->spared_bytes), 0);
        status = hr_fits_find_hdu(file, "ABSENT", 0, NULL, &hdu, error);
    }
    hr_fits_close(file);
    assert_null(array);
    return status;
}

static void a_cut_is_noticed_though_it_spares_the_pixels(hr_context *context) {
    const test_bytes bytes = test_fits_sample();
    char path[] = "/tmp/headrace-test-XXXXXX";
    victim cut = {mkstemp(path), (off_t)bytes.size + 99 * (off_t)BLOCK};
    assert_int_equal(write(cut.descriptor, bytes.data, bytes.size), bytes.size);
    for (way how = WHOLE; how < WAYS; how++) {
        assert_int_equal(ftruncate(cut.descriptor, cut.spared_bytes + BLOCK), 0);
        hr_error error;
        assert_int_equal(read_while_cutting(context, path, &cut, how, &error), HR_ERROR_FORMAT);
        assert_non_null(strstr(error.message, "has shrunk"));
    }
    assert_int_equal(close(cut.descriptor) | unlink(path), 0);
    free(bytes.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(a_cut_is_noticed_though_it_spares_the_pixels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
