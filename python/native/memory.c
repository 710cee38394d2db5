/* Memory: the Python owner of an array that the library allocated. */
#include "native.h"

#include <stdlib.h>
#include <string.h>

typedef struct memory_object {
    PyObject ob_base;
    shared_array *shared;
} memory_object;

void shared_array_release(shared_array *shared) {
    while (shared != NULL && atomic_fetch_sub(&shared->holders, 1) == 1) {
        shared_array *whole = shared->whole;
        hr_array_free(shared->array);
        free(shared);
        shared = whole;
    }
}

/* Its one holder is the new object. Has room for `ndim` extents. */
static memory_object *memory_new(PyObject *type, int32_t ndim) {
    shared_array *shared = calloc(1, sizeof *shared + (size_t)ndim * sizeof *shared->shape);
    PyObject *self =
        shared != NULL ? PyType_GenericAlloc((PyTypeObject *)type, 0) : PyErr_NoMemory();
    if (shared == NULL || self == NULL) {
        free(shared);
        return NULL;
    }
    atomic_init(&shared->holders, 1);
    ((memory_object *)self)->shared = shared;
    return (memory_object *)self;
}

PyObject *memory_adopt(PyObject *module, hr_array *array) {
    const module_state *state = PyModule_GetState(module);
    memory_object *self = memory_new(state->memory_type, 0);
    if (self == NULL) {
        hr_array_free(array);
        return NULL;
    }
    self->shared->array = array;
    self->shared->view = *hr_array_view(array);
    return (PyObject *)self;
}

static shared_array *shared_of(PyObject *self) {
    return ((memory_object *)self)->shared;
}

static void memory_dealloc(PyObject *self) {
    shared_array *shared = shared_of(self);
    PyObject *type = (PyObject *)Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
    /* Freeing waits for the GPU, whose work may be waiting for another Python thread. */
    PyThreadState *thread = PyEval_SaveThread();
    shared_array_release(shared);
    PyEval_RestoreThread(thread);
}

static int memory_get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
    const hr_view *view = &shared_of(self)->view;
    if (view->device.kind != HR_DEVICE_CPU) {
        buffer->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the memory is on a GPU");
        return -1;
    }
    Py_ssize_t bytes = (Py_ssize_t)hr_dtype_size(view->dtype);
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        bytes *= view->shape[axis];
    }
    return PyBuffer_FillInfo(buffer, self, view->data, bytes, 0, flags);
}

static PyObject *memory_view(PyObject *self, PyObject *unused) {
    (void)unused;
    return view_new(PyType_GetModule(Py_TYPE(self)), &shared_of(self)->view, 1, self);
}

static PyObject *memory_part(PyObject *self, PyObject *arguments) {
    Py_ssize_t first = 0;
    extents shape;
    if (!PyArg_ParseTuple(arguments, "nO&", &first, parse_extents, &shape)) {
        return NULL;
    }
    memory_object *made = memory_new((PyObject *)Py_TYPE(self), shape.count);
    if (made != NULL) {
        shared_array *part = made->shared;
        part->whole = shared_of(self);
        atomic_fetch_add(&part->whole->holders, 1);
        memcpy(part->shape, shape.at, (size_t)shape.count * sizeof *shape.at);
        part->view = part->whole->view;
        part->view.ndim = shape.count;
        part->view.shape = part->shape;
        if (first > 0) {
            part->view.data =
                (char *)part->view.data + (size_t)first * hr_dtype_size(part->view.dtype);
        }
    }
    return (PyObject *)made;
}

static PyObject *memory_to_capsule(PyObject *self, PyObject *arguments) {
    int versioned = 0;
    int copied = 0;
    if (!PyArg_ParseTuple(arguments, "pp", &versioned, &copied)) {
        return NULL;
    }
    return dlpack_export(shared_of(self), versioned, copied);
}

static PyMethodDef memory_methods[] = {
    {"view", memory_view, METH_NOARGS, NULL},
    {"part", memory_part, METH_VARARGS, NULL},
    {"to_capsule", memory_to_capsule, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot memory_slots[] = {
    {Py_tp_dealloc, memory_dealloc},
    {Py_bf_getbuffer, memory_get_buffer},
    {Py_tp_methods, memory_methods},
    {0, NULL},
};

PyType_Spec memory_spec = {
    .name = "headrace._native.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = memory_slots,
};

PyObject *native_allocate(PyObject *module, PyObject *arguments) {
    native_call call;
    hr_dtype dtype = HR_DTYPE_NONE;
    extents shape;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", parse_call, &call, parse_dtype, &dtype,
                          parse_extents, &shape)) {
        return NULL;
    }
    hr_array *array = NULL;
    return CALL(call, hr_array_create, dtype, shape.count, shape.at, &call.options, &array)
               ? memory_adopt(module, array)
               : NULL;
}
