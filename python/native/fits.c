/* Listing and reading FITS files. */
#include "native.h"

static hr_status source_open(const file_source *source, hr_fits **file, hr_error *error) {
    if (source->path != NULL) {
        return hr_fits_open(source->path, file, error);
    }
    return hr_fits_open_memory(source->contents.buf, (size_t)source->contents.len, "<bytes>", file,
                               error);
}

int parse_selector(PyObject *triple, void *selector) {
    long long index = 0;
    const char *name = NULL;
    long long version = 0;
    if (!PyArg_ParseTuple(triple, "LzL", &index, &name, &version)) {
        return 0;
    }
    *(hr_fits_selector *)selector = (hr_fits_selector){index, name, version};
    return 1;
}

static hr_status select_hdu(hr_fits *file, const hr_fits_selector *wanted, native_call *call,
                            const hr_fits_hdu **hdu) {
    return wanted->index == HR_FITS_BY_NAME
               ? hr_fits_find_hdu(file, wanted->name, wanted->version, &call->options, hdu,
                                  &call->error)
               : hr_fits_hdu_at(file, wanted->index, &call->options, hdu, &call->error);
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
    hr_fits_selector wanted;
    file_source input;
    if (!PyArg_ParseTuple(arguments, "OO&", &source, parse_selector, &wanted) ||
        !source_acquire(source, &input)) {
        return NULL;
    }
    native_call call = {.options = {.struct_size = sizeof call.options}};
    hr_fits *file = NULL;
    const hr_fits_hdu *hdu = NULL;
    call_begin(&call);
    hr_status status = source_open(&input, &file, &call.error);
    if (status == HR_OK) {
        status = select_hdu(file, &wanted, &call, &hdu);
    }
    const int found = call_end(&call, status, input.filename) && hdu != NULL;
    PyObject *record = found ? hdu_to_python(hdu) : NULL;
    hr_fits_close(file);
    source_release(&input);
    return record;
}

typedef struct read_request {
    native_call call;
    PyObject *source;
    hr_fits_selector hdu;
    int raw;
    int verify;
    const hr_view *out; /* NULL: into a new array */
    PyObject *part;     /* as given; the caller makes one of the next two from it */
    const hr_section *section;
    const hr_cutouts *cutouts;
    extents image_shape; /* filled in by the read */
} read_request;

static int parse_read(PyObject *arguments, read_request *request) {
    *request = (read_request){0};
    return PyArg_ParseTuple(arguments, "O&OO&ppO&O", parse_call, &request->call, &request->source,
                            parse_selector, &request->hdu, &request->raw, &request->verify,
                            parse_optional_view, &request->out, &request->part);
}

static hr_status read_from(hr_fits *file, read_request *request, hr_read_report *report,
                           hr_array **array) {
    native_call *call = &request->call;
    const hr_fits_hdu *hdu = NULL;
    const hr_status status = select_hdu(file, &request->hdu, call, &hdu);
    if (status != HR_OK) {
        return status;
    }
    for (int32_t axis = 0; axis < hdu->ndim; axis++) {
        request->image_shape.at[request->image_shape.count++] = hdu->shape[axis];
    }
    const hr_fits_read_options how = {.struct_size = sizeof how,
                                      .report = report,
                                      .raw = request->raw,
                                      .verify = request->verify,
                                      .section = request->section};
    if (request->cutouts != NULL) {
        return request->out != NULL
                   ? hr_fits_read_cutouts_into(call->context, file, hdu->index, request->cutouts,
                                               &how, &call->options, request->out, &call->error)
                   : hr_fits_read_cutouts(call->context, file, hdu->index, request->cutouts, &how,
                                          &call->options, array, &call->error);
    }
    return request->out != NULL ? hr_fits_read_into(call->context, file, hdu->index, &how,
                                                    &call->options, request->out, &call->error)
                                : hr_fits_read(call->context, file, hdu->index, &how,
                                               &call->options, array, &call->error);
}

/* Opens, finds, reads and closes under one release of the GIL. */
static PyObject *run_read(PyObject *module, read_request *request) {
    file_source input;
    if (!source_acquire(request->source, &input)) {
        return NULL;
    }
    hr_fits *file = NULL;
    hr_array *array = NULL;
    hr_read_report report = {.struct_size = sizeof report};
    call_begin(&request->call);
    hr_status status = source_open(&input, &file, &request->call.error);
    if (status == HR_OK) {
        status = read_from(file, request, &report, &array);
    }
    hr_fits_close(file);
    const int succeeded = call_end(&request->call, status, input.filename);
    source_release(&input);
    return read_to_python(module, succeeded, array, &report);
}

PyObject *native_read_fits(PyObject *module, PyObject *arguments) {
    read_request request;
    native_section section;
    if (!parse_read(arguments, &request) || !parse_section(request.part, &section)) {
        return NULL;
    }
    request.section = section.given;
    return run_read(module, &request);
}

PyObject *native_read_cutouts(PyObject *module, PyObject *arguments) {
    read_request request;
    native_cutouts cutouts;
    if (!parse_read(arguments, &request) || !cutouts_acquire(request.part, &cutouts)) {
        return NULL;
    }
    request.cutouts = &cutouts.value;
    PyObject *result = run_read(module, &request);
    cutouts_release(&cutouts);
    const extents *shape = &request.image_shape;
    return result != NULL ? Py_BuildValue("NN", result, extents_to_python(shape->at, shape->count))
                          : NULL;
}
