#include "hdf5/dataset.h"

#include "codecs/decode_cuda.h"
#include "hdf5/driver.h"
#include "hdf5/routes.h"
#include "loader/loader.h"

#include <stdlib.h>

struct hr_h5_dataset {
    const hr_hdf5 *file;
    hr_h5_description *about;
    hid_t id;
    hr_source *source; /* another file's, beyond an external link */
    _Atomic(hr_h5_index *) index;
};

hr_status hr_h5_dataset_open(const hr_hdf5 *file, const char *path, hr_h5_dataset **dataset,
                             hr_error *error) {
    *dataset = NULL;
    hr_h5_dataset *opened = calloc(1, sizeof *opened);
    if (opened == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    opened->file = file;
    opened->about = hr_h5_description_create(path);
    hr_h5_enter();
    hr_status status = opened->about != NULL
                           ? hr_h5_describe(file, opened->about, &opened->id, error)
                           : HR_FAIL_MEMORY(error);
    if (status == HR_OK) {
        status = hr_h5_source_of(opened->id, &opened->source, error);
    }
    hr_h5_leave();
    if (status != HR_OK) {
        hr_h5_dataset_close(opened);
        return hr_h5_blame(file, path, status, error);
    }
    *dataset = opened;
    return HR_OK;
}

void hr_h5_dataset_close(hr_h5_dataset *dataset) {
    if (dataset == NULL) {
        return;
    }
    hr_h5_enter();
    hr_h5_close(dataset->id);
    hr_h5_leave();
    free(atomic_load(&dataset->index));
    free(dataset->about);
    free(dataset);
}

const hr_hdf5_dataset *hr_h5_dataset_info(const hr_h5_dataset *dataset) {
    return &dataset->about->info;
}

hr_status hr_h5_dataset_check(const hr_h5_dataset *dataset, hr_error *error) {
    const hr_h5_description *about = dataset->about;
    if (about->problem_status != HR_OK) {
        hr_error_set(error, about->problem_status, "%s", about->problem);
    }
    return hr_h5_blame(dataset->file, about->path, about->problem_status, error);
}

/* Of threads that make it at once, the first to finish keeps its own. */
static hr_status get_index(const hr_call *call, hr_h5_dataset *dataset, const hr_h5_index **index) {
    if (atomic_load(&dataset->index) == NULL) {
        hr_h5_index *made = NULL;
        hr_h5_index *none = NULL;
        HR_TRY(hr_h5_index_create(call, dataset->id, dataset->about, &made));
        if (!atomic_compare_exchange_strong(&dataset->index, &none, made)) {
            free(made);
        }
    }
    *index = atomic_load(&dataset->index);
    return HR_OK;
}

static hr_status read_box(hr_h5_dataset *dataset, const hr_h5_box *box) {
    const hr_h5_description *about = dataset->about;
    bool is_empty = false;
    for (int32_t axis = 0; axis < about->info.ndim; axis++) {
        const uint64_t length = (uint64_t)about->shape[axis];
        if (box->start[axis] > length || box->extent[axis] > length - box->start[axis]) {
            return HR_FAIL(box->call->error, HR_ERROR_FORMAT,
                           "it is too short along axis %d for what is read from it", axis);
        }
        is_empty |= box->extent[axis] == 0;
    }
    if (is_empty) {
        return hr_load_check_backend(box->call, NULL);
    }
    if (about->route == HR_H5_BY_RUNS) {
        return hr_h5_load_runs(box, dataset->source);
    }
    const bool is_slow_on_gpu =
        box->to_gpu && about->codec == HR_CODEC_LZF &&
        about->chunk_elements * about->info.value_bytes > HR_GPU_MAX_LZF_BYTES;
    if (about->route == HR_H5_BY_CHUNKS && !is_slow_on_gpu) {
        const hr_h5_index *index = NULL;
        HR_TRY(get_index(box->call, dataset, &index));
        return hr_h5_load_chunks(box, dataset->source, index);
    }
    const bool is_filtered = about->info.filters[0] != '\0';
    HR_TRY(hr_load_check_backend(box->call, is_filtered ? "only libhdf5 can decode it" : NULL));
    return hr_h5_read_pieces(box, dataset->id);
}

hr_status hr_h5_read_box(const hr_call *call, hr_h5_dataset *dataset, const uint64_t *start,
                         const uint64_t *extent, hr_device_kind place, void *values,
                         hr_read_report *report) {
    HR_TRY(hr_h5_dataset_check(dataset, call->error));
    const hr_h5_box box = {call,   dataset->about, start, extent, place != HR_DEVICE_CPU,
                           values, report};
    hr_status status = read_box(dataset, &box);
    if (status == HR_OK) {
        status = hr_source_verify(dataset->source, NULL, call->error);
    }
    return hr_h5_blame(dataset->file, dataset->about->path, status, call->error);
}

hr_status hr_h5_read_range(const hr_call *call, hr_h5_dataset *dataset, uint64_t first,
                           uint64_t count, hr_device_kind place, void *values,
                           hr_read_report *report) {
    const uint64_t start[H5S_MAX_RANK] = {first};
    uint64_t extent[H5S_MAX_RANK] = {count};
    for (int32_t axis = 1; axis < dataset->about->info.ndim; axis++) {
        extent[axis] = (uint64_t)dataset->about->shape[axis];
    }
    return hr_h5_read_box(call, dataset, start, extent, place, values, report);
}
