/* .h5ad files. An open one is a capsule, which the Python layer closes. */
#include "native.h"

#include <string.h>

#define CAPSULE_NAME "hr_h5ad"

static int parse_file(PyObject *capsule, void *file) {
    *(hr_h5ad **)file = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return *(hr_h5ad **)file != NULL;
}

/* For a Ctrl-C that comes before the Python layer has taken charge of the file. */
static void close_if_open(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, CAPSULE_NAME)) {
        hr_h5ad_close(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
    }
}

PyObject *native_h5ad_open(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *filename = NULL;
    const char *path = NULL;
    hr_h5ad_open_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "Uyzip", &filename, &path, &options.layer, &options.use_raw,
                          &options.follow_external)) {
        return NULL;
    }
    native_call call;
    hr_h5ad *file = NULL;
    call_begin(&call);
    if (!call_end(&call, hr_h5ad_open(path, &options, &file, &call.error), filename)) {
        return NULL;
    }
    const hr_h5ad_matrix *matrix = hr_h5ad_describe(file);
    PyObject *capsule = PyCapsule_New(file, CAPSULE_NAME, close_if_open);
    if (capsule == NULL) {
        hr_h5ad_close(file);
        return NULL;
    }
    return Py_BuildValue("NsLLd", capsule, matrix->name, (long long)matrix->cells,
                         (long long)matrix->genes, matrix->log_base);
}

PyObject *native_h5ad_close(PyObject *module, PyObject *capsule) {
    (void)module;
    hr_h5ad *file = NULL;
    if (!parse_file(capsule, (void *)&file) || PyCapsule_SetName(capsule, "closed") != 0) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    hr_h5ad_close(file);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

PyObject *native_h5ad_describe(PyObject *module, PyObject *capsule) {
    (void)module;
    hr_h5ad *file = NULL;
    if (!parse_file(capsule, (void *)&file)) {
        return NULL;
    }
    const hr_h5ad_matrix *matrix = hr_h5ad_describe(file);
    const int64_t lines = matrix->format == HR_MATRIX_CSC ? matrix->genes : matrix->cells;
    return Py_BuildValue("isy#(LL)", (int)matrix->format, hr_dtype_name(matrix->dtype),
                         matrix->indptr, (Py_ssize_t)((size_t)(lines + 1) * sizeof *matrix->indptr),
                         (long long)matrix->chunk_cells, (long long)matrix->chunk_genes);
}

PyObject *native_h5ad_read_block(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    hr_h5ad *file = NULL;
    hr_h5ad_block block = {.struct_size = sizeof block};
    hr_h5ad_report report = {.struct_size = sizeof report};
    hr_read_report routes = {.struct_size = sizeof routes};
    hr_h5ad_test_options how = {
        .struct_size = sizeof how, .report = &report, .read_report = &routes};
    PyObject *target = NULL;
    hr_csc_arrays arrays;
    if (!PyArg_ParseTuple(arguments, "O&O&(LLLL)LO&O", parse_call, &call, parse_file, &file,
                          &block.first_cell, &block.cells, &block.first_gene, &block.genes,
                          &how.normalize, parse_address, &block.totals, &target) ||
        (target != Py_None && !parse_csc_arrays(target, &arrays)) ||
        !CALL(call, hr_h5ad_read_block, file, &block, &how, &call.options,
              target != Py_None ? &arrays : NULL)) {
        return NULL;
    }
    return Py_BuildValue("NN", PyBool_FromLong(report.looks_like_counts),
                         report_to_python(&routes));
}

static PyObject *names_to_python(const char *const *names, int64_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (Py_ssize_t i = 0; list != NULL && i < count; i++) {
        PyObject *name =
            PyUnicode_DecodeUTF8(names[i], (Py_ssize_t)strlen(names[i]), "backslashreplace");
        if (name == NULL || PyList_SetItem(list, i, name) != 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

PyObject *native_h5ad_gene_names(PyObject *module, PyObject *arguments) {
    (void)module;
    hr_h5ad *file = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "O&z", parse_file, &file, &name)) {
        return NULL;
    }
    native_call call;
    const char *const *names = NULL;
    call_begin(&call);
    return call_end(&call, hr_h5ad_gene_names(file, name, &names, &call.error), NULL)
               ? names_to_python(names, hr_h5ad_describe(file)->genes)
               : NULL;
}

PyObject *native_h5ad_obs_column(PyObject *module, PyObject *arguments) {
    (void)module;
    hr_h5ad *file = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "O&s", parse_file, &file, &name)) {
        return NULL;
    }
    native_call call;
    const hr_h5ad_column *column = NULL;
    call_begin(&call);
    if (!call_end(&call, hr_h5ad_obs_column(file, name, &column, &call.error), NULL)) {
        return NULL;
    }
    const hr_labels *labels = column->labels;
    return Py_BuildValue("Ny#isi", names_to_python(column->names, labels->groups), labels->codes,
                         (Py_ssize_t)(labels->cells * (int64_t)sizeof *labels->codes),
                         (int)column->kind, hr_dtype_name(column->dtype),
                         (int)column->is_categorical);
}

typedef struct watcher {
    native_call *call;
    hr_progress_fn check_signals;
    PyObject *show; /* takes the share that is done; or None */
    int64_t shown_ns;
} watcher;

/* Python is told as often as signals are checked, since both take the GIL. */
static int watch(void *user_data, uint64_t done, uint64_t total) {
    watcher *self = user_data;
    native_call *call = self->call;
    int raised = self->check_signals(call, done, total);
    if (!raised && self->show != Py_None && self->shown_ns != call->signals_checked_ns) {
        self->shown_ns = call->signals_checked_ns;
        PyEval_RestoreThread(call->thread);
        Py_XDECREF(PyObject_CallFunction(self->show, "d", (double)done / (double)total));
        raised = PyErr_Occurred() != NULL;
        call->thread = PyEval_SaveThread();
    }
    return raised;
}

PyObject *native_ranksum_h5ad(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    hr_h5ad *file = NULL;
    native_test test;
    hr_h5ad_report report = {.struct_size = sizeof report};
    hr_read_report routes = {.struct_size = sizeof routes};
    hr_h5ad_test_options how = {
        .struct_size = sizeof how, .report = &report, .read_report = &routes};
    watcher watching = {.call = &call};
    if (!PyArg_ParseTuple(arguments, "O&O&O&LyO", parse_call, &call, parse_file, &file, parse_test,
                          &test, &how.normalize, &how.temp_dir, &watching.show)) {
        return NULL;
    }
    how.temp_dir = *how.temp_dir != '\0' ? how.temp_dir : NULL;
    call_begin(&call);
    watching.check_signals = call.options.progress;
    call.options.progress = watch;
    call.options.progress_data = &watching;
    const hr_status status = hr_ranksum_h5ad(call.context, file, &test.labels, &test.options, &how,
                                             &call.options, &test.results, &call.error);
    if (!call_end(&call, status == HR_ERROR_IO ? HR_OK : status, NULL)) {
        return NULL;
    }
    if (status == HR_ERROR_IO) { /* only the message says whether of the file or of temp_dir */
        PyObject *cause =
            Py_BuildValue("iN", call.error.os_error, PyUnicode_DecodeFSDefault(call.error.message));
        if (cause != NULL) {
            PyErr_SetObject(PyExc_OSError, cause);
            Py_DECREF(cause);
        }
        return NULL;
    }
    return Py_BuildValue("(NiK)N", PyBool_FromLong(report.looks_like_counts), (int)report.passes,
                         (unsigned long long)report.spilled_bytes, report_to_python(&routes));
}
