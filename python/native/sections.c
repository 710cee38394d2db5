/* NumPy's indices as the library's sections. */
#include "native.h"

#include <stdbool.h>
#include <stdlib.h>

#define EXAMPLE "such as np.s_[0:100, 50:80]"

static int refuse(PyObject *item) {
    if (PyUnicode_Check(item)) {
        PyErr_Format(PyExc_TypeError,
                     "a section is an index " EXAMPLE ", not text such as %R; it counts from 0 and "
                     "gives the slowest axis first, so FITS's [51:80,1:100] is that example",
                     item);
        return 0;
    }
    PyObject *type = PyType_GetName(Py_TYPE(item));
    if (type != NULL) {
        PyErr_Format(
            PyExc_TypeError,
            "a section is made of slices, integers and an ellipsis, " EXAMPLE ", not of %U", type);
        Py_DECREF(type);
    }
    return 0;
}

/* Python clips a huge integer to an extreme, which must not pass for an open end. */
static int64_t place_of(Py_ssize_t number) {
    return number + (number == HR_OPEN_END);
}

static int parse_slice(PyObject *slice, hr_subscript *parsed) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(slice, &start, &stop, &step) != 0) {
        return 0;
    }
    /* Python puts 0 or an extreme for an end that is None. */
    const bool stop_is_open = stop == (step > 0 ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN);
    const bool start_is_open = step > 0 ? start == 0 && stop_is_open : start == PY_SSIZE_T_MAX;
    *parsed = (hr_subscript){.start = start_is_open ? HR_OPEN_END : place_of(start),
                             .stop = stop_is_open ? HR_OPEN_END : place_of(stop),
                             .step = step};
    return 1;
}

static int parse_subscript(PyObject *item, hr_subscript *parsed) {
    if (PySlice_Check(item)) {
        return parse_slice(item, parsed);
    }
    if (item == Py_Ellipsis) {
        *parsed = (hr_subscript){.kind = HR_SUBSCRIPT_ELLIPSIS};
        return 1;
    }
    if (PyBool_Check(item) || !PyIndex_Check(item)) {
        return refuse(item);
    }
    const Py_ssize_t index = PyNumber_AsSsize_t(item, NULL);
    if (index == -1 && PyErr_Occurred() != NULL) {
        if (!PyErr_ExceptionMatches(PyExc_TypeError)) {
            return 0;
        }
        PyErr_Clear(); /* an array, which only a single integer makes an index */
        return refuse(item);
    }
    *parsed = (hr_subscript){.start = place_of(index), .kind = HR_SUBSCRIPT_INDEX};
    return 1;
}

static Py_ssize_t count_subscripts(PyObject *index) {
    return PyTuple_Check(index) ? PyTuple_Size(index) : 1;
}

static int parse_index(PyObject *index, hr_subscript *room, hr_section *section) {
    *section = (hr_section){room, count_subscripts(index)};
    for (Py_ssize_t k = 0; k < section->count; k++) {
        if (!parse_subscript(PyTuple_Check(index) ? PyTuple_GetItem(index, k) : index, &room[k])) {
            return 0;
        }
    }
    return 1;
}

int parse_section(PyObject *index, void *section) {
    native_section *parsed = section;
    parsed->given = index != Py_None ? &parsed->value : NULL;
    if (count_subscripts(index) > MAX_AXES + 1) {
        PyErr_Format(PyExc_ValueError, "a section can have at most %d axes", MAX_AXES);
        return 0;
    }
    return index == Py_None || parse_index(index, parsed->subscripts, &parsed->value);
}

static int acquire_sections(PyObject *indices, native_cutouts *cutouts) {
    const size_t count = (size_t)PyTuple_Size(indices);
    size_t subscripts = 0;
    for (size_t k = 0; k < count; k++) {
        subscripts += (size_t)count_subscripts(PyTuple_GetItem(indices, (Py_ssize_t)k));
    }
    hr_section *sections =
        malloc((count + 1) * sizeof *sections + subscripts * sizeof(hr_subscript));
    if (sections == NULL) {
        (void)PyErr_NoMemory();
        return 0;
    }
    hr_subscript *room = (hr_subscript *)(sections + count);
    for (size_t k = 0; k < count; room += sections[k++].count) {
        if (!parse_index(PyTuple_GetItem(indices, (Py_ssize_t)k), room, &sections[k])) {
            free(sections);
            return 0;
        }
    }
    cutouts->value.count = (int64_t)count;
    cutouts->value.sections = sections;
    return 1;
}

int cutouts_acquire(PyObject *object, native_cutouts *cutouts) {
    *cutouts = (native_cutouts){.value = {.struct_size = sizeof cutouts->value}};
    if (PyTuple_Check(object)) {
        return acquire_sections(object, cutouts);
    }
    if (PyObject_GetBuffer(object, &cutouts->bounds, PyBUF_ND) != 0) {
        return 0;
    }
    cutouts->value.bounds = cutouts->bounds.buf;
    cutouts->value.count = cutouts->bounds.shape[0];
    cutouts->value.ndim = cutouts->bounds.shape[1];
    return 1;
}

void cutouts_release(native_cutouts *cutouts) {
    free((void *)cutouts->value.sections);
    PyBuffer_Release(&cutouts->bounds);
}
