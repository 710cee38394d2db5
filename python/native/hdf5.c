/* Reading HDF5 files. */
#include "native.h"

#include <stdio.h>
#include <string.h>

typedef struct hdf5_read {
    file_source source;
    const char *dataset;
    int follows_external;
    const hr_view *out; /* NULL: into a new array */
    int out_is_bool;
    int is_bool;
    hr_array *array;
    hr_read_report report;
} hdf5_read;

static hr_status open_file(const hdf5_read *self, hr_hdf5 **file, hr_error *error) {
    const file_source *source = &self->source;
    const hr_hdf5_open_options how = {.struct_size = sizeof how,
                                      .follow_external = self->follows_external};
    return source->path != NULL
               ? hr_hdf5_open(source->path, &how, file, error)
               : hr_hdf5_open_memory(source->contents.buf, (size_t)source->contents.len, "<bytes>",
                                     &how, file, error);
}

static hr_status read_from(hdf5_read *self, hr_hdf5 *file, native_call *call) {
    const hr_hdf5_dataset *found = NULL;
    const hr_status status = hr_hdf5_find_dataset(file, self->dataset, &found, &call->error);
    if (status != HR_OK) {
        return status;
    }
    self->is_bool = strcmp(found->kind, "bool") == 0;
    if (self->out_is_bool && !self->is_bool) {
        call->error = (hr_error){.status = HR_ERROR_ARGUMENT};
        (void)snprintf(call->error.message, sizeof call->error.message,
                       "out is bool, but the dataset is of %s type", found->kind);
        return HR_ERROR_ARGUMENT;
    }
    const hr_hdf5_read_options how = {.struct_size = sizeof how, .report = &self->report};
    return self->out != NULL ? hr_hdf5_read_into(call->context, file, found->path, &how,
                                                 &call->options, self->out, &call->error)
                             : hr_hdf5_read(call->context, file, found->path, &how, &call->options,
                                            &self->array, &call->error);
}

PyObject *native_read_hdf5(PyObject *module, PyObject *arguments) {
    native_call call;
    hdf5_read self = {.report = {.struct_size = sizeof self.report}};
    PyObject *source = NULL;
    Py_ssize_t name_length = 0;
    if (!PyArg_ParseTuple(arguments, "O&Oz#pO&p", parse_call, &call, &source, &self.dataset,
                          &name_length, &self.follows_external, parse_optional_view, &self.out,
                          &self.out_is_bool) ||
        !source_acquire(source, &self.source)) {
        return NULL;
    }
    hr_hdf5 *file = NULL;
    call_begin(&call);
    hr_status status = open_file(&self, &file, &call.error);
    if (status == HR_OK) {
        status = read_from(&self, file, &call);
    }
    hr_hdf5_close(file);
    const int succeeded = call_end(&call, status, self.source.filename);
    source_release(&self.source);
    PyObject *result = read_to_python(module, succeeded, self.array, &self.report);
    return result != NULL ? Py_BuildValue("NN", result, PyBool_FromLong(self.is_bool)) : NULL;
}
