/* View: an array as the library takes it, together with what keeps its memory alive. */
#include "native.h"

#include <structmember.h>

#include <string.h>

typedef struct view_object {
    PyVarObject ob_base;
    hr_view view;
    PyObject *owner;
    PyObject *dtype_name;
    long long size;
    int device;
    char writable;
    char dense;     /* contiguous, and in C order */
    int64_t axes[]; /* the shape, then the strides */
} view_object;

static int is_dense(const hr_view *view) {
    int dense = 1;
    uint64_t expected = 1;
    for (int32_t axis = view->ndim - 1; view->strides != NULL && axis >= 0; axis--) {
        dense &= view->shape[axis] == 1 || (uint64_t)view->strides[axis] == expected;
        expected *= (uint64_t)view->shape[axis];
    }
    return dense;
}

PyObject *view_new(PyObject *module, const hr_view *view, int writable, PyObject *owner) {
    if (view->ndim < 0 || view->ndim > MAX_AXES) {
        return PyErr_Format(PyExc_ValueError, "an array can have at most %d axes", MAX_AXES);
    }
    const module_state *state = PyModule_GetState(module);
    view_object *self =
        (view_object *)PyType_GenericAlloc((PyTypeObject *)state->view_type, view->ndim);
    if (self == NULL) {
        return NULL;
    }
    uint64_t size = 1; /* the library refuses a shape that overflows it */
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        self->axes[axis] = view->shape[axis];
        self->axes[view->ndim + axis] = view->strides != NULL ? view->strides[axis] : 0;
        size *= (uint64_t)view->shape[axis];
    }
    self->view = *view;
    self->view.shape = self->axes;
    self->view.strides = view->strides != NULL ? self->axes + view->ndim : NULL;
    self->owner = Py_NewRef(owner);
    self->dtype_name = Py_NewRef(state->dtype_names[view->dtype]);
    self->size = (long long)size;
    self->device = view->device.kind == HR_DEVICE_CPU ? -1 : view->device.index;
    self->writable = (char)(writable != 0);
    self->dense = (char)(size == 0 || is_dense(view));
    return (PyObject *)self;
}

static void view_dealloc(PyObject *object) {
    view_object *self = (view_object *)object;
    PyObject *type = (PyObject *)Py_TYPE(object);
    Py_DECREF(self->owner);
    Py_DECREF(self->dtype_name);
    PyObject_Free(object);
    Py_DECREF(type);
}

int parse_view(PyObject *object, void *view) {
    if (PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) != view_dealloc) {
        PyErr_Format(PyExc_TypeError, "%R is not a View", object);
        return 0;
    }
    *(const hr_view **)view = &((view_object *)object)->view;
    return 1;
}

int parse_optional_view(PyObject *object, void *view) {
    *(const hr_view **)view = NULL;
    return object == Py_None || parse_view(object, view);
}

static PyObject *view_address(PyObject *self, void *unused) {
    (void)unused;
    return PyLong_FromVoidPtr(((view_object *)self)->view.data);
}

static PyObject *view_shape(PyObject *self, void *unused) {
    (void)unused;
    const hr_view *view = &((view_object *)self)->view;
    return extents_to_python(view->shape, view->ndim);
}

static PyMemberDef view_members[] = {
    {"device", T_INT, offsetof(view_object, device), READONLY, NULL},
    {"dense", T_BOOL, offsetof(view_object, dense), READONLY, NULL},
    {"dtype", T_OBJECT_EX, offsetof(view_object, dtype_name), READONLY, NULL},
    {"size", T_LONGLONG, offsetof(view_object, size), READONLY, NULL},
    {"writable", T_BOOL, offsetof(view_object, writable), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyGetSetDef view_properties[] = {
    {"address", view_address, NULL, NULL, NULL},
    {"shape", view_shape, NULL, NULL, NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

static PyType_Slot view_slots[] = {
    {Py_tp_dealloc, view_dealloc},
    {Py_tp_members, view_members},
    {Py_tp_getset, view_properties},
    {0, NULL},
};

PyType_Spec view_spec = {
    .name = "headrace._native.View",
    .basicsize = sizeof(view_object),
    .itemsize = 2 * sizeof(int64_t),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = view_slots,
};

PyObject *native_view_of_address(PyObject *module, PyObject *arguments) {
    unsigned long long address = 0;
    extents shape = {0};
    extents strides = {0};
    hr_view view = {.shape = shape.at};
    PyObject *given_strides = NULL;
    int writable = 0;
    PyObject *owner = NULL;
    if (!PyArg_ParseTuple(arguments, "KO&O&O&OpO", &address, parse_device, &view.device,
                          parse_dtype, &view.dtype, parse_extents, &shape, &given_strides,
                          &writable, &owner) ||
        (given_strides != Py_None && !parse_extents(given_strides, &strides))) {
        return NULL;
    }
    if (given_strides != Py_None && strides.count != shape.count) {
        return PyErr_Format(PyExc_ValueError, "an array needs one stride for each axis");
    }
    view.data = (void *)(uintptr_t)address;
    view.ndim = shape.count;
    view.strides = given_strides != Py_None ? strides.at : NULL;
    return view_new(module, &view, writable, owner);
}

/* From a format of the struct module; none unless it is one element in the machine's order. */
static hr_dtype dtype_of(const Py_buffer *buffer) {
    const char *code = buffer->format + strspn(buffer->format, PY_BIG_ENDIAN ? "@=^>" : "@=^<");
    if (code[0] == '\0' || code[1] != '\0') {
        return HR_DTYPE_NONE;
    }
    const int is_signed = strchr("bhilq", code[0]) != NULL;
    if (is_signed || strchr("BHILQ", code[0]) != NULL) {
        const int width = __builtin_ctzll((unsigned long long)buffer->itemsize);
        return (hr_dtype)((is_signed ? HR_INT8 : HR_UINT8) + 2 * width);
    }
    return code[0] == 'f' ? HR_FLOAT32 : code[0] == 'd' ? HR_FLOAT64 : HR_DTYPE_NONE;
}

/* False if the library cannot use the buffer where it lies. */
static int describe(const Py_buffer *buffer, hr_view *view, int64_t *shape, int64_t *strides) {
    *view =
        (hr_view){buffer->buf, {HR_DEVICE_CPU, 0}, dtype_of(buffer), buffer->ndim, shape, strides};
    if (view->dtype == HR_DTYPE_NONE || buffer->ndim > MAX_AXES) {
        return 0;
    }
    const int width = __builtin_ctzll((unsigned long long)buffer->itemsize);
    uintptr_t offsets = buffer->len > 0 ? (uintptr_t)buffer->buf : 0;
    for (int axis = 0; axis < buffer->ndim; axis++) {
        shape[axis] = buffer->shape[axis];
        strides[axis] = buffer->strides[axis] >> width;
        offsets |= shape[axis] > 1 ? (uintptr_t)buffer->strides[axis] : 0;
    }
    view->data = buffer->len > 0 ? buffer->buf : NULL;
    return (offsets & (uintptr_t)(buffer->itemsize - 1)) == 0;
}

/* For NumPy's arrays, whose memory lasts as long as they do. This takes a tenth of the time of
 * asking for their address from Python. */
PyObject *native_view_of_buffer(PyObject *module, PyObject *array) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS_RO) != 0) {
        if (!PyErr_ExceptionMatches(PyExc_ValueError)) { /* which is for types such as dates */
            return NULL;
        }
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    hr_view view;
    int64_t shape[MAX_AXES];
    int64_t strides[MAX_AXES];
    const int usable = describe(&buffer, &view, shape, strides);
    const int writable = !buffer.readonly;
    PyBuffer_Release(&buffer);
    return usable ? view_new(module, &view, writable, array) : Py_NewRef(Py_None);
}
