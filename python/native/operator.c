/* Operators, and calling Python from the library's threads. */
#include "native.h"

#include <string.h>

/* The callable gets copies, so that it may keep them. */
static PyObject *copy_of(const void *elements, size_t bytes) {
    return elements != NULL ? PyByteArray_FromStringAndSize(elements, (Py_ssize_t)bytes)
                            : Py_NewRef(Py_None);
}

static int store(PyObject *returned, void *results, size_t bytes) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(returned, &buffer, PyBUF_SIMPLE) != 0) {
        return 0;
    }
    const int fits = (size_t)buffer.len == bytes;
    if (fits) {
        memcpy(results, buffer.buf, bytes);
    } else {
        PyErr_SetString(PyExc_ValueError, "the callable must return one result for each element");
    }
    PyBuffer_Release(&buffer);
    return fits;
}

static int call_with_gil(const native_operator *self, const void *a, const void *b, void *results,
                         size_t count) {
    PyObject *first = copy_of(a, count * self->element_bytes);
    PyObject *second = first != NULL ? copy_of(b, count * self->element_bytes) : NULL;
    PyObject *returned =
        second != NULL ? PyObject_CallFunctionObjArgs(self->callable, first, second, NULL) : NULL;
    const int succeeded = returned != NULL && store(returned, results, count * self->result_bytes);
    Py_XDECREF(first);
    Py_XDECREF(second);
    Py_XDECREF(returned);
    return succeeded;
}

/* The GIL guards `exception`. Other threads run during the callable, and may raise first. */
static int call_python(void *user_data, const void *a, const void *b, void *results,
                       uint64_t count) {
    native_operator *self = user_data;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (self->exception[0] == NULL && !call_with_gil(self, a, b, results, count)) {
        if (self->exception[0] == NULL) {
            PyErr_Fetch(&self->exception[0], &self->exception[1], &self->exception[2]);
        }
        PyErr_Clear();
    }
    const int stop = self->exception[0] != NULL;
    PyGILState_Release(gil);
    return stop;
}

int parse_operator(PyObject *tuple, void *operator) {
    native_operator *self = operator;
    *self = (native_operator){.operation = {.struct_size = sizeof self->operation}};
    hr_operator *operation = &self->operation;
    PyObject *code = PyTuple_GetItem(tuple, 0);
    if (code == NULL) {
        return 0;
    }
    if (PyLong_Check(code)) {
        return PyArg_ParseTuple(tuple, "iO&", &operation->builtin, parse_scalar,
                                &operation->operand);
    }
    if (PyUnicode_Check(code)) {
        const hr_view *data = NULL;
        const int parsed =
            PyArg_ParseTuple(tuple, "sO&", &operation->source, parse_optional_view, &data);
        operation->user_data = data != NULL ? data->data : NULL;
        return parsed;
    }
    operation->callback = call_python;
    operation->user_data = self;
    return PyArg_ParseTuple(tuple, "Onn", &self->callable, &self->element_bytes,
                            &self->result_bytes);
}

int operator_end(native_operator *self, int succeeded) {
    if (self->exception[0] == NULL) {
        return succeeded;
    }
    PyErr_Restore(self->exception[0], self->exception[1], self->exception[2]);
    return 0;
}
