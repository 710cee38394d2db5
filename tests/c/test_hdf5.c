/* What the Python tests cannot reach: boxes of a dataset, cancelling, and the driver's faults. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/together.h"
#include "support/watcher.h"

#include "hdf5/dataset.h"

#include <headrace/copy.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    AXES = 3,
    FILL = -7
};

typedef enum storage {
    CONTIGUOUS,
    CHUNKED,
    SHUFFLED,  /* with Fletcher-32 */
    DEFLATED,  /* with both of those */
    BY_LIBRARY /* with a filter that is not ours */
} storage;

/* An open dataset of big-endian int32, and its values. */
typedef struct sample {
    hsize_t shape[AXES];
    int32_t *values;
    hr_hdf5 *file;
    hr_h5_dataset *dataset;
} sample;

static hid_t creation_for(storage kind, const hsize_t *chunk) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    assert_true(H5Pset_fill_value(creation, H5T_NATIVE_INT32, &(int32_t){FILL}) >= 0);
    assert_true(kind == CONTIGUOUS || H5Pset_chunk(creation, AXES, chunk) >= 0);
    assert_true(kind != BY_LIBRARY || H5Pset_nbit(creation) >= 0);
    assert_true(kind < SHUFFLED || H5Pset_shuffle(creation) >= 0);
    assert_true(kind != DEFLATED || H5Pset_deflate(creation, 1) >= 0);
    assert_true(kind < SHUFFLED || H5Pset_fletcher32(creation) >= 0);
    return creation;
}

/* Leaves the end of the first axis unwritten. */
static void write_sample(test_random *random, const char *path, storage kind, sample *made) {
    hsize_t chunk[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        made->shape[axis] = 1 + test_random_below(random, 9);
        chunk[axis] = made->shape[axis] - test_random_below(random, (made->shape[axis] + 1) / 2);
    }
    const hsize_t plane = made->shape[1] * made->shape[2];
    const hsize_t written[AXES] = {1 + test_random_below(random, made->shape[0]), made->shape[1],
                                   made->shape[2]};
    made->values = malloc(made->shape[0] * plane * sizeof(int32_t));
    assert_non_null(made->values);
    for (size_t index = 0; index < made->shape[0] * plane; index++) {
        made->values[index] = index < written[0] * plane ? (int32_t)test_random_next(random) : FILL;
    }
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(AXES, made->shape, NULL);
    const hid_t creation = creation_for(kind, chunk);
    const hid_t dataset =
        H5Dcreate2(file, "x", H5T_STD_I32BE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[AXES]){0}, NULL, written, NULL) >= 0);
    assert_true(H5Dwrite(dataset, H5T_NATIVE_INT32, space, space, H5P_DEFAULT, made->values) >= 0);
    const hid_t opened[] = {dataset, creation, space, file};
    for (size_t k = 0; k < HR_COUNT_OF(opened); k++) {
        hr_h5_close(opened[k]);
    }
}

static sample sample_open(test_random *random, storage kind) {
    char path[] = "/tmp/headrace-test-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    sample made;
    write_sample(random, path, kind, &made);
    hr_error error;
    assert_ok(hr_hdf5_open(path, NULL, &made.file, &error), error);
    assert_int_equal(unlink(path), 0);
    assert_ok(hr_h5_dataset_open(made.file, "x", &made.dataset, &error), error);
    return made;
}

static void sample_close(const sample *made) {
    hr_h5_dataset_close(made->dataset);
    hr_hdf5_close(made->file);
    free(made->values);
}

static void check_random_box(hr_context *context, test_random *random, const sample *from) {
    uint64_t start[AXES];
    uint64_t extent[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        start[axis] = test_random_scaled(random, from->shape[axis]);
        const uint64_t rest = from->shape[axis] - start[axis];
        extent[axis] = rest - test_random_scaled(random, rest);
    }
    const size_t count = extent[0] * extent[1] * extent[2];
    int32_t *got = calloc(count, sizeof *got);
    assert_non_null(got);
    const hr_device_kind place =
        test_random_below(random, 4) == 0 ? HR_DEVICE_CPU : hr_context_device(context).kind;
    void *target =
        place == HR_DEVICE_CPU ? got : test_device_new(context, got, count * sizeof *got);
    hr_call call;
    hr_error error;
    assert_ok(hr_call_begin(&call, context, NULL, &error), error);
    assert_ok(hr_h5_read_box(&call, from->dataset, start, extent, place, target, NULL), error);
    hr_call_end(&call);
    if (place != HR_DEVICE_CPU) {
        test_device_read(context, got, target, count * sizeof *got);
        test_device_free(context, target, count * sizeof *got);
    }
    for (size_t index = 0; index < count; index++) {
        const uint64_t plane = start[0] + index / extent[2] / extent[1];
        const uint64_t row = plane * from->shape[1] + start[1] + index / extent[2] % extent[1];
        assert_int_equal(got[index],
                         from->values[row * from->shape[2] + start[2] + index % extent[2]]);
    }
    free(got);
}

static void any_box_of_any_storage(hr_context *context) {
    test_random random = {1};
    const bool is_gpu = hr_context_device(context).kind == HR_DEVICE_CUDA;
    for (uint64_t round = 0; round < test_case_count(is_gpu ? 15 : 100); round++) {
        const sample made = sample_open(&random, (storage)(round % (BY_LIBRARY + 1)));
        for (int box = 0; box < 3; box++) {
            check_random_box(context, &random, &made);
        }
        sample_close(&made);
    }
}

static void a_read_can_be_cancelled_at_every_report(hr_context *context) {
    test_random random = {2};
    for (storage kind = CONTIGUOUS; kind <= BY_LIBRARY; kind++) {
        const sample made = sample_open(&random, kind);
        hr_status status = HR_ERROR_CANCELLED;
        for (uint64_t nth = 1; status != HR_OK; nth++) {
            test_watcher seen = test_watcher_of(nth);
            seen.plans_first = true;
            const hr_options options = {
                .struct_size = sizeof options, .progress = test_watch, .progress_data = &seen};
            hr_array *array = NULL;
            status = hr_hdf5_read(context, made.file, NULL, NULL, &options, &array, NULL);
            assert_int_equal(status, seen.calls >= nth || nth == 1 ? HR_ERROR_CANCELLED : HR_OK);
            assert_int_equal(array != NULL, status == HR_OK);
            hr_array_free(array);
        }
        sample_close(&made);
    }
}

static void a_failed_launch_leaves_nothing_behind(hr_context *context) {
    const test_standin standin = test_need_standin();
    test_random random = {3};
    const sample made = sample_open(&random, DEFLATED);
    for (uint64_t nth = 1; nth <= 3; nth++) { /* the checksum, inflating, and placing */
        standin.fail_call(STANDIN_LAUNCH, nth);
        hr_array *array = NULL;
        assert_int_equal(hr_hdf5_read(context, made.file, "x", NULL, NULL, &array, NULL),
                         HR_ERROR_DEVICE);
        assert_null(array);
    }
    check_random_box(context, &random, &made);
    sample_close(&made);
}

typedef struct sharing {
    hr_context *context;
    sample made;
} sharing;

static bool read_whole(void *argument, int thread) {
    const sharing *shared = argument;
    const hsize_t *shape = shared->made.shape;
    hr_array *array = NULL;
    if (hr_hdf5_read(shared->context, shared->made.file, thread % 2 ? "x" : NULL, NULL, NULL,
                     &array, NULL) != HR_OK) {
        return false;
    }
    int32_t got[9 * 9 * 9];
    hr_view host = *hr_array_view(array);
    host.data = got;
    host.device = (hr_device){HR_DEVICE_CPU, 0};
    const hr_status status = hr_copy(shared->context, hr_array_view(array), &host, NULL, NULL);
    hr_array_free(array);
    return status == HR_OK &&
           memcmp(got, shared->made.values, shape[0] * shape[1] * shape[2] * sizeof *got) == 0;
}

static void eight_threads_share_a_file(hr_context *context) {
    test_random random = {5};
    for (storage kind = CONTIGUOUS; kind <= BY_LIBRARY; kind++) {
        sharing shared = {context, sample_open(&random, kind)};
        test_together(read_whole, &shared);
        sample_close(&shared.made);
    }
}

static void a_cut_is_noticed_though_it_spares_the_values(hr_context *context) {
    test_random random = {6};
    for (storage kind = CONTIGUOUS; kind <= BY_LIBRARY; kind++) {
        char path[] = "/tmp/headrace-test-XXXXXX";
        const int descriptor = mkstemp(path);
        sample made = {0};
        write_sample(&random, path, kind, &made);
        const off_t size = lseek(descriptor, 0, SEEK_END);
        assert_int_equal(ftruncate(descriptor, size + 1), 0);
        hr_error error;
        assert_ok(hr_hdf5_open(path, NULL, &made.file, &error), error);
        assert_int_equal(ftruncate(descriptor, size) | close(descriptor) | unlink(path), 0);
        hr_array *array = NULL;
        assert_int_equal(hr_hdf5_read(context, made.file, "x", NULL, NULL, &array, &error),
                         HR_ERROR_FORMAT);
        assert_non_null(strstr(error.message, "has shrunk"));
        sample_close(&made);
    }
}

static herr_t count_report(hid_t stack, void *count) {
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void only_our_own_failures_are_silenced(void **state) {
    (void)state;
    test_random random = {4};
    const sample made = sample_open(&random, CONTIGUOUS);
    int reports = 0;
    assert_true(H5Eset_auto2(H5E_DEFAULT, count_report, &reports) >= 0);
    const hr_hdf5_dataset *found = NULL;
    assert_int_equal(hr_hdf5_find_dataset(made.file, "y", &found, NULL), HR_ERROR_NOT_FOUND);
    assert_int_equal(reports, 0);
    assert_true(H5Dopen2(made.file->id, "y", H5P_DEFAULT) < 0);
    assert_int_equal(reports, 1);
    assert_true(H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0);
    sample_close(&made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(any_box_of_any_storage),
        TEST_ON_BOTH(a_read_can_be_cancelled_at_every_report),
        TEST_ON_BOTH(eight_threads_share_a_file),
        TEST_ON_BOTH(a_cut_is_noticed_though_it_spares_the_values),
        TEST_ON_GPU(a_failed_launch_leaves_nothing_behind),
        cmocka_unit_test(only_our_own_failures_are_silenced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
