/* Devices, scalars and extents, to and from Python values. */
#include "native.h"

#include <string.h>

int parse_device(PyObject *number, void *device) {
    int ordinal = 0;
    if (!PyArg_Parse(number, "i", &ordinal)) {
        return 0;
    }
    *(hr_device *)device =
        ordinal < 0 ? (hr_device){HR_DEVICE_CPU, 0} : (hr_device){HR_DEVICE_CUDA, ordinal};
    return 1;
}

PyObject *device_to_python(hr_device device) {
    return PyLong_FromLong(device.kind == HR_DEVICE_CPU ? -1 : device.index);
}

int parse_dtype(PyObject *name, void *dtype) {
    const char *text = NULL;
    if (!PyArg_Parse(name, "s", &text)) {
        return 0;
    }
    for (hr_dtype each = HR_INT8; each <= HR_FLOAT64; each++) {
        if (strcmp(text, hr_dtype_name(each)) == 0) {
            *(hr_dtype *)dtype = each;
            return 1;
        }
    }
    PyErr_Format(PyExc_TypeError, "%s is not an element type", text);
    return 0;
}

int parse_extents(PyObject *tuple, void *parsed) {
    extents *result = parsed;
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MAX_AXES) {
        PyErr_Format(PyExc_ValueError, "an array can have at most %d axes", MAX_AXES);
    }
    result->count = (int32_t)count;
    for (Py_ssize_t axis = 0; axis < count && PyErr_Occurred() == NULL; axis++) {
        result->at[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    }
    return PyErr_Occurred() == NULL;
}

int parse_scalar(PyObject *number, void *scalar) {
    if (PyFloat_Check(number)) {
        ((hr_scalar *)scalar)->as_float = PyFloat_AsDouble(number);
    } else {
        /* In two's complement this is also the right `as_int`. */
        ((hr_scalar *)scalar)->as_uint = PyLong_AsUnsignedLongLongMask(number);
    }
    return PyErr_Occurred() == NULL;
}

int parse_optional_scalar(PyObject *number, void *optional) {
    optional_scalar *parsed = optional;
    parsed->given = number != Py_None ? &parsed->value : NULL;
    return number == Py_None || parse_scalar(number, &parsed->value);
}

PyObject *scalar_to_python(hr_scalar scalar, hr_dtype dtype) {
    const char kind = hr_dtype_name(dtype)[0];
    return kind == 'f'   ? PyFloat_FromDouble(scalar.as_float)
           : kind == 'u' ? PyLong_FromUnsignedLongLong(scalar.as_uint)
                         : PyLong_FromLongLong(scalar.as_int);
}

PyObject *index_to_python(uint64_t index) {
    return index == HR_NO_INDEX ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(index);
}

PyObject *extents_to_python(const int64_t *values, int32_t count) {
    if (values == NULL) {
        Py_RETURN_NONE;
    }
    PyObject *tuple = PyTuple_New(count);
    for (int32_t axis = 0; tuple != NULL && axis < count; axis++) {
        PyObject *extent = PyLong_FromLongLong(values[axis]);
        if (extent == NULL || PyTuple_SetItem(tuple, axis, extent) != 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}
