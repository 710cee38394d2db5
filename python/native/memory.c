/* Memory: the Python owner of an array that the library allocated. */
#include "native.h"

#include <stdlib.h>

typedef struct memory_object {
    PyObject ob_base;
    shared_array *shared;
} memory_object;

void shared_array_release(shared_array *shared) {
    if (atomic_fetch_sub(&shared->holders, 1) != 1) {
        return;
    }
    hr_array_free(shared->array);
    free(shared);
}

PyObject *memory_adopt(PyObject *module, hr_array *array) {
    const module_state *state = PyModule_GetState(module);
    shared_array *shared = malloc(sizeof *shared);
    PyObject *self = shared != NULL ? PyType_GenericAlloc((PyTypeObject *)state->memory_type, 0)
                                    : PyErr_NoMemory();
    if (shared == NULL || self == NULL) {
        free(shared);
        hr_array_free(array);
        return NULL;
    }
    shared->array = array;
    atomic_init(&shared->holders, 1);
    ((memory_object *)self)->shared = shared;
    return self;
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
    const hr_view *view = hr_array_view(shared_of(self)->array);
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
    return view_new(PyType_GetModule(Py_TYPE(self)), hr_array_view(shared_of(self)->array), 1,
                    self);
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
