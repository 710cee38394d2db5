/* Reading a whole dataset: checks the call, and finds or makes the memory. */
#include "core/sized.h"
#include "hdf5/catalog.h"
#include "hdf5/dataset.h"
#include "loader/loader.h"

/* One read. It goes into a new *array, or into `out` if `array` is NULL. */
typedef struct reading {
    hr_call call;
    hr_hdf5 *file;
    const hr_view *out;
    hr_array **array;
    hr_read_report report;
} reading;

static hr_status read_open(reading *self, hr_h5_dataset *dataset) {
    const hr_call *call = &self->call;
    const hr_hdf5_dataset *info = hr_h5_dataset_info(dataset);
    HR_TRY(hr_h5_dataset_check(dataset, call->error));
    const hr_view whole = {.dtype = info->dtype, .ndim = info->ndim, .shape = info->shape};
    const hr_status status =
        self->array != NULL
            ? hr_call_new_array(call, whole.dtype, whole.ndim, whole.shape, self->array)
            : hr_load_check_output(call, self->file->source, "dataset", &whole, self->out);
    HR_TRY(hr_h5_blame(self->file, info->path, status, call->error));
    const hr_view *target = self->array != NULL ? hr_array_view(*self->array) : self->out;
    const uint64_t start[H5S_MAX_RANK] = {0};
    return hr_h5_read_box(call, dataset, start, (const uint64_t *)info->shape, target->device.kind,
                          target->data, &self->report);
}

static hr_status find_and_read(reading *self, const char *path) {
    hr_error *error = self->call.error;
    if (path == NULL) {
        const hr_hdf5_dataset *only = NULL;
        HR_TRY(hr_hdf5_find_dataset(self->file, NULL, &only, error));
        path = only->path;
    }
    hr_h5_dataset *dataset = NULL;
    hr_status status = hr_h5_dataset_open(self->file, path, &dataset, error);
    HR_TRY(hr_h5_suggest(self->file, path, status, error));
    status = read_open(self, dataset);
    hr_h5_dataset_close(dataset);
    return status;
}

static hr_status read_dataset(hr_context *context, reading *self, const char *path,
                              const hr_hdf5_read_options *read_options, const hr_options *options,
                              hr_error *error) {
    const hr_hdf5 *file = self->file;
    HR_REQUIRE(file, error);
    hr_hdf5_read_options wanted;
    HR_TRY(hr_sized_import(&wanted, sizeof wanted, read_options, "hr_hdf5_read_options", error));
    HR_TRY(wanted.report != NULL ? hr_sized_check(wanted.report, "hr_read_report", error) : HR_OK);
    HR_TRY(hr_call_begin(&self->call, context, options, error));
    const hr_status status = find_and_read(self, path);
    hr_load_end_call(&self->call, status, self->array, &self->report, wanted.report);
    return status;
}

hr_status hr_hdf5_read(hr_context *context, hr_hdf5 *file, const char *path,
                       const hr_hdf5_read_options *read_options, const hr_options *options,
                       hr_array **array, hr_error *error) {
    HR_REQUIRE(array, error);
    *array = NULL;
    reading self = {.file = file, .array = array};
    return read_dataset(context, &self, path, read_options, options, error);
}

hr_status hr_hdf5_read_into(hr_context *context, hr_hdf5 *file, const char *path,
                            const hr_hdf5_read_options *read_options, const hr_options *options,
                            const hr_view *out, hr_error *error) {
    reading self = {.file = file, .out = out};
    return read_dataset(context, &self, path, read_options, options, error);
}
