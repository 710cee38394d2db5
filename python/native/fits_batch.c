/* Reading many FITS files: as a batch, or through a queue. */
#include "native.h"

/* What is read of each file. Its names point into `arguments`. */
typedef struct request {
    PyObject *arguments;
    native_call call;
    Py_ssize_t hdu_count;
    hr_fits_selector *hdus;
    native_section section;
    hr_fits_read_options how;
    hr_read_report report;
    hr_array **arrays; /* for the results */
    hr_fits_queue *queue;
} request;

static void request_free(request *self) {
    Py_XDECREF(self->arguments);
    PyMem_Free(self->hdus);
    PyMem_Free((void *)self->arrays);
    PyMem_Free(self);
}

static int parse_request(PyObject *arguments, request *self) {
    PyObject *selectors = NULL;
    int raw = 0;
    int verify = 0;
    if (!PyArg_ParseTuple(arguments, "O&O!ppO&", parse_call, &self->call, &PyTuple_Type, &selectors,
                          &raw, &verify, parse_section, &self->section)) {
        return 0;
    }
    self->arguments = Py_NewRef(arguments);
    self->report.struct_size = sizeof self->report;
    self->how = (hr_fits_read_options){.struct_size = sizeof self->how,
                                       .report = &self->report,
                                       .raw = raw,
                                       .verify = verify,
                                       .section = self->section.given};
    self->hdu_count = PyTuple_Size(selectors);
    self->hdus = PyMem_Calloc((size_t)self->hdu_count, sizeof *self->hdus);
    self->arrays = (hr_array **)PyMem_Calloc((size_t)self->hdu_count, sizeof(hr_array *));
    if (self->hdus == NULL || self->arrays == NULL) {
        return PyErr_NoMemory() != NULL;
    }
    for (Py_ssize_t place = 0; place < self->hdu_count; place++) {
        if (!parse_selector(PyTuple_GetItem(selectors, place), &self->hdus[place])) {
            return 0;
        }
    }
    return 1;
}

/* From _native.pyi's _Request. NULL if it has set an exception. */
static request *request_new(PyObject *arguments) {
    request *self = PyMem_Calloc(1, sizeof *self);
    if (self == NULL) {
        PyErr_NoMemory();
    } else if (!parse_request(arguments, self)) {
        request_free(self);
        self = NULL;
    }
    return self;
}

/* (A list of Memory, the report's fields). Takes over the arrays, even if the read has failed. */
static PyObject *results_to_python(PyObject *module, request *self, int succeeded) {
    PyObject *list = succeeded ? PyList_New(0) : NULL;
    for (Py_ssize_t place = 0; place < self->hdu_count; place++) {
        hr_array *array = self->arrays[place];
        self->arrays[place] = NULL;
        if (list == NULL || array == NULL) {
            hr_array_free(array);
            continue;
        }
        PyObject *memory = memory_adopt(module, array);
        if (memory == NULL || PyList_Append(list, memory) != 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(memory);
    }
    return list != NULL ? Py_BuildValue("NN", list, report_to_python(&self->report)) : NULL;
}

/* From _native.pyi's _Input. That must outlive the result: its memoryview holds the bytes. */
static int parse_input(PyObject *pair, void *parsed) {
    hr_fits_input *input = parsed;
    PyObject *contents = NULL;
    *input = (hr_fits_input){0};
    if (!PyArg_ParseTuple(pair, "yO", &input->path, &contents)) {
        return 0;
    }
    if (contents != Py_None) {
        Py_buffer buffer;
        if (PyObject_GetBuffer(contents, &buffer, PyBUF_SIMPLE) != 0) {
            return 0;
        }
        input->bytes = buffer.buf != NULL ? buffer.buf : "";
        input->size = (size_t)buffer.len;
        PyBuffer_Release(&buffer);
    }
    return 1;
}

/* call_end, for a call that may have failed to open the file at `path`. */
static int end_reading(native_call *call, hr_status status, const char *path) {
    PyEval_RestoreThread(call->thread);
    PyObject *filename = path != NULL && !PyErr_Occurred() ? PyUnicode_DecodeFSDefault(path) : NULL;
    call->thread = PyEval_SaveThread();
    const int succeeded = call_end(call, status, filename);
    Py_XDECREF(filename);
    return succeeded;
}

static int run_batch(request *self, PyObject *inputs, hr_fits_input *files, PyObject *outs,
                     hr_view *views) {
    int64_t refused = -1;
    const hr_fits_batch batch = {sizeof batch, files,           PyTuple_Size(inputs),
                                 self->hdus,   self->hdu_count, &refused};
    for (Py_ssize_t place = 0; place < batch.file_count; place++) {
        if (!parse_input(PyTuple_GetItem(inputs, place), &files[place])) {
            return 0;
        }
    }
    for (Py_ssize_t place = 0; outs != Py_None && place < self->hdu_count; place++) {
        const hr_view *view = NULL;
        PyObject *out = PyTuple_GetItem(outs, place);
        if (out == NULL || !parse_view(out, (void *)&view)) {
            return 0;
        }
        views[place] = *view;
    }
    native_call *call = &self->call;
    call_begin(call);
    const hr_status status = outs != Py_None
                                 ? hr_fits_read_batch_into(call->context, &batch, &self->how,
                                                           &call->options, views, &call->error)
                                 : hr_fits_read_batch(call->context, &batch, &self->how,
                                                      &call->options, self->arrays, &call->error);
    return refused >= 0 ? end_reading(call, status, files[refused].path)
                        : call_end(call, status, NULL);
}

PyObject *native_read_fits_batch(PyObject *module, PyObject *arguments) {
    PyObject *asked = NULL;
    PyObject *inputs = NULL;
    PyObject *outs = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!O", &asked, &PyTuple_Type, &inputs, &outs)) {
        return NULL;
    }
    request *self = request_new(asked);
    if (self == NULL) {
        return NULL;
    }
    hr_fits_input *files = PyMem_Calloc((size_t)PyTuple_Size(inputs), sizeof *files);
    hr_view *views = PyMem_Calloc((size_t)self->hdu_count, sizeof *views);
    PyObject *result =
        files != NULL && views != NULL
            ? results_to_python(module, self, run_batch(self, inputs, files, outs, views))
            : PyErr_NoMemory();
    PyMem_Free(views);
    PyMem_Free(files);
    request_free(self);
    return result;
}

static const char capsule_name[] = "hr_fits_queue";

static void close_queue(request *self) {
    hr_fits_queue *queue = self->queue;
    self->queue = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    hr_fits_queue_destroy(queue);
    PyEval_RestoreThread(thread);
}

static void destroy_capsule(PyObject *capsule) {
    request *self = PyCapsule_GetPointer(capsule, capsule_name);
    close_queue(self);
    request_free(self);
}

PyObject *native_queue_create(PyObject *module, PyObject *asked) {
    (void)module;
    request *self = request_new(asked);
    if (self == NULL) {
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(self, capsule_name, destroy_capsule);
    if (capsule == NULL) {
        request_free(self);
    } else if (!CALL(self->call, hr_fits_queue_create, self->hdus, self->hdu_count, &self->how,
                     &self->call.options, &self->queue)) {
        Py_CLEAR(capsule);
    }
    return capsule;
}

static request *parse_queue_and_input(PyObject *arguments, hr_fits_input *input) {
    PyObject *capsule = NULL;
    return PyArg_ParseTuple(arguments, "OO&", &capsule, parse_input, input)
               ? PyCapsule_GetPointer(capsule, capsule_name)
               : NULL;
}

PyObject *native_queue_push(PyObject *module, PyObject *arguments) {
    (void)module;
    hr_fits_input input;
    request *self = parse_queue_and_input(arguments, &input);
    if (self == NULL) {
        return NULL;
    }
    call_begin(&self->call);
    const hr_status status = hr_fits_queue_push(self->queue, &input, &self->call.error);
    return call_end(&self->call, status, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *native_queue_pop(PyObject *module, PyObject *arguments) {
    hr_fits_input oldest;
    request *self = parse_queue_and_input(arguments, &oldest);
    if (self == NULL) {
        return NULL;
    }
    native_call *call = &self->call;
    call_begin(call);
    const hr_status status =
        hr_fits_queue_pop(self->queue, &call->options, self->arrays, &call->error);
    return results_to_python(module, self,
                             status != HR_OK ? end_reading(call, status, oldest.path)
                                             : call_end(call, status, NULL));
}

PyObject *native_queue_close(PyObject *module, PyObject *capsule) {
    (void)module;
    request *self = PyCapsule_GetPointer(capsule, capsule_name);
    if (self == NULL) {
        return NULL;
    }
    close_queue(self);
    Py_RETURN_NONE;
}
