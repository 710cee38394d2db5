/* Listing and reading FITS files. */
#include "native.h"

static hr_status source_open(const file_source *source, hr_fits **file, hr_error *error) {
    if (source->path != NULL) {
        return hr_fits_open(source->path, file, error);
    }
    return hr_fits_open_memory(source->contents.buf, (size_t)source->contents.len, "<bytes>", file,
                               error);
}

static PyObject *blank_to_python(const hr_scalar *blank, hr_dtype dtype) {
    if (blank == NULL) {
        Py_RETURN_NONE;
    }
    /* The other unsigned types fit either member. */
    return dtype == HR_UINT64 ? PyLong_FromUnsignedLongLong(blank->as_uint)
                              : PyLong_FromLongLong(blank->as_int);
}

static PyObject *hdu_to_python(const hr_fits_hdu *hdu) {
    /* clang-format off */
    return Py_BuildValue("{sL si ss sL sy# sK ss sN ss ss ss ss sN sK sd sd sN sN sK}",
        "index", (long long)hdu->index,
        "kind", (int)hdu->kind,
        "name", hdu->name,
        "version", (long long)hdu->version,
        "cards", hdu->cards, (Py_ssize_t)(hdu->card_count * CARD_BYTES),
        "stored_bytes", (unsigned long long)hdu->stored_bytes,
        "problem", hdu->problem,
        "shape", extents_to_python(hdu->shape, hdu->ndim),
        "dtype", hr_dtype_name(hdu->dtype),
        "raw_dtype", hr_dtype_name(hdu->raw_dtype),
        "compression", hdu->compression,
        "quantization", hdu->quantization,
        "tile_shape", extents_to_python(hdu->tile_shape, hdu->ndim),
        "tile_count", (unsigned long long)hdu->tile_count,
        "bscale", hdu->bscale,
        "bzero", hdu->bzero,
        "blank", blank_to_python(hdu->blank, hdu->dtype),
        "raw_blank", blank_to_python(hdu->raw_blank, hdu->raw_dtype),
        "checksums", (unsigned long long)hdu->checksums);
    /* clang-format on */
}

/* Returns (records, damage). Each header is read without the GIL: in a gzipped file that inflates
 * all the data before it. With a context to verify on, any damage is an exception. */
static PyObject *list_hdus(hr_fits *file, PyObject *filename, hr_context *verifier) {
    PyObject *list = PyList_New(0);
    for (int64_t index = 0; list != NULL; index++) {
        native_call call = {.options = {.struct_size = sizeof call.options}};
        const hr_fits_hdu *hdu = NULL;
        call_begin(&call);
        hr_status status = hr_fits_hdu_at(file, index, &call.options, &hdu, &call.error);
        if (status == HR_OK && verifier != NULL) {
            status = hr_fits_verify(verifier, file, index, &call.options, &call.error);
        }
        const int damaged = index > 0 && verifier == NULL &&
                            (status == HR_ERROR_FORMAT || status == HR_ERROR_LIMIT);
        const int ended = damaged || status == HR_ERROR_NOT_FOUND;
        const int proceed =
            call_end(&call, ended ? HR_OK : status, filename) && PyErr_CheckSignals() == 0;
        if (proceed && ended) {
            return Py_BuildValue("Ny", list, damaged ? call.error.message : NULL);
        }
        PyObject *record = proceed ? hdu_to_python(hdu) : NULL;
        if (record == NULL || PyList_Append(list, record) != 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(record);
    }
    return NULL;
}

PyObject *native_fits_info(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *source = NULL;
    native_call verifying = {0};
    file_source input;
    if (!PyArg_ParseTuple(arguments, "O|O&", &source, parse_call, &verifying) ||
        !source_acquire(source, &input)) {
        return NULL;
    }
    native_call call;
    hr_fits *file = NULL;
    call_begin(&call);
    const int opened = call_end(&call, source_open(&input, &file, &call.error), input.filename);
    PyObject *list = opened ? list_hdus(file, input.filename, verifying.context) : NULL;
    hr_fits_close(file);
    source_release(&input);
    return list;
}

PyObject *native_fits_hdu(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *source = NULL;
    long long index = 0;
    const char *name = NULL;
    long long version = 0;
    file_source input;
    if (!PyArg_ParseTuple(arguments, "O(LzL)", &source, &index, &name, &version) ||
        !source_acquire(source, &input)) {
        return NULL;
    }
    native_call call = {.options = {.struct_size = sizeof call.options}};
    hr_fits *file = NULL;
    const hr_fits_hdu *hdu = NULL;
    call_begin(&call);
    hr_status status = source_open(&input, &file, &call.error);
    if (status == HR_OK) {
        status = index < 0 ? hr_fits_find_hdu(file, name, version, &call.options, &hdu, &call.error)
                           : hr_fits_hdu_at(file, index, &call.options, &hdu, &call.error);
    }
    const int found = call_end(&call, status, input.filename) && hdu != NULL;
    PyObject *record = found ? hdu_to_python(hdu) : NULL;
    hr_fits_close(file);
    source_release(&input);
    return record;
}

typedef struct read_request {
    file_source source;
    long long index; /* negative: by name and version */
    const char *name;
    long long version;
    hr_fits_read_options options;
    const hr_view *out;        /* NULL: into a new array */
    const hr_cutouts *cutouts; /* NULL: the image, or its section */
    extents *image_shape;      /* filled in by a read of cutouts */
} read_request;

static hr_status read_cutouts_from(hr_fits *file, int64_t index, const read_request *request,
                                   native_call *call, hr_array **array) {
    const hr_fits_hdu *hdu = NULL;
    const hr_status status = hr_fits_hdu_at(file, index, &call->options, &hdu, &call->error);
    if (status != HR_OK) {
        return status;
    }
    for (int32_t axis = 0; axis < hdu->ndim; axis++) {
        request->image_shape->at[request->image_shape->count++] = hdu->shape[axis];
    }
    return request->out != NULL
               ? hr_fits_read_cutouts_into(call->context, file, index, request->cutouts,
                                           &request->options, &call->options, request->out,
                                           &call->error)
               : hr_fits_read_cutouts(call->context, file, index, request->cutouts,
                                      &request->options, &call->options, array, &call->error);
}

static hr_status read_from(hr_fits *file, const read_request *request, native_call *call,
                           hr_array **image) {
    int64_t index = request->index;
    if (index < 0) {
        const hr_fits_hdu *hdu = NULL;
        const hr_status status = hr_fits_find_hdu(file, request->name, request->version,
                                                  &call->options, &hdu, &call->error);
        if (status != HR_OK) {
            return status;
        }
        index = hdu->index;
    }
    if (request->cutouts != NULL) {
        return read_cutouts_from(file, index, request, call, image);
    }
    if (request->out != NULL) {
        return hr_fits_read_into(call->context, file, index, &request->options, &call->options,
                                 request->out, &call->error);
    }
    return hr_fits_read(call->context, file, index, &request->options, &call->options, image,
                        &call->error);
}

/* Opens, finds, reads and closes under one release of the GIL. */
static int run_read(const read_request *request, native_call *call, hr_array **image) {
    hr_fits *file = NULL;
    call_begin(call);
    hr_status status = source_open(&request->source, &file, &call->error);
    if (status == HR_OK) {
        status = read_from(file, request, call, image);
    }
    hr_fits_close(file);
    return call_end(call, status, request->source.filename);
}

/* The two readers' arguments differ only in the last, which the caller has parsed. */
static PyObject *read_image(PyObject *module, PyObject *arguments, read_request request) {
    native_call call;
    hr_read_report report = {.struct_size = sizeof report};
    request.options.struct_size = sizeof request.options;
    request.options.report = &report;
    PyObject *last = NULL;
    PyObject *source = NULL;
    int raw = 0;
    int verify = 0;
    if (!PyArg_ParseTuple(arguments, "O&O(LzL)ppO&O", parse_call, &call, &source, &request.index,
                          &request.name, &request.version, &raw, &verify, parse_optional_view,
                          &request.out, &last) ||
        !source_acquire(source, &request.source)) {
        return NULL;
    }
    request.options.raw = raw;
    request.options.verify = verify;

    hr_array *image = NULL;
    const int succeeded = run_read(&request, &call, &image);
    source_release(&request.source);
    return read_to_python(module, succeeded, image, &report);
}

static PyObject *last_of(PyObject *arguments) {
    return PyTuple_GetItem(arguments, PyTuple_Size(arguments) - 1);
}

PyObject *native_read_fits(PyObject *module, PyObject *arguments) {
    native_section section;
    PyObject *index = last_of(arguments);
    return index != NULL && parse_section(index, &section)
               ? read_image(module, arguments, (read_request){.options.section = section.given})
               : NULL;
}

PyObject *native_read_cutouts(PyObject *module, PyObject *arguments) {
    native_cutouts cutouts;
    PyObject *boxes = last_of(arguments);
    if (boxes == NULL || !cutouts_acquire(boxes, &cutouts)) {
        return NULL;
    }
    extents shape = {0};
    PyObject *result = read_image(module, arguments,
                                  (read_request){.cutouts = &cutouts.value, .image_shape = &shape});
    cutouts_release(&cutouts);
    return result != NULL ? Py_BuildValue("NN", result, extents_to_python(shape.at, shape.count))
                          : NULL;
}
