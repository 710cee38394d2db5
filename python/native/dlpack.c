/* DLPack capsules: making ours, and looking into other libraries'. */
#include "native.h"

#include "dlpack.h"

#include <stdlib.h>

static const char legacy_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

static const uint8_t type_codes[] = {
    [HR_INT8] = DLPACK_INT,      [HR_UINT8] = DLPACK_UINT,  [HR_INT16] = DLPACK_INT,
    [HR_UINT16] = DLPACK_UINT,   [HR_INT32] = DLPACK_INT,   [HR_UINT32] = DLPACK_UINT,
    [HR_INT64] = DLPACK_INT,     [HR_UINT64] = DLPACK_UINT, [HR_FLOAT32] = DLPACK_FLOAT,
    [HR_FLOAT64] = DLPACK_FLOAT,
};

/* One export in both forms, of which the capsule shows one. */
typedef struct exported {
    dlpack_legacy legacy;
    dlpack_versioned versioned;
    shared_array *shared;
    int64_t strides[];
} exported;

static void exported_free(exported *self) {
    shared_array_release(self->shared);
    free(self);
}

static void delete_legacy(dlpack_legacy *self) {
    exported_free(self->manager);
}

static void delete_versioned(dlpack_versioned *self) {
    exported_free(self->manager);
}

/* A consumer renames the capsule, and calls the deleter itself. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, legacy_name)) {
        delete_legacy(PyCapsule_GetPointer(capsule, legacy_name));
    } else if (PyCapsule_IsValid(capsule, versioned_name)) {
        delete_versioned(PyCapsule_GetPointer(capsule, versioned_name));
    }
}

static dlpack_tensor describe(const hr_view *view, int64_t *strides) {
    int64_t stride = 1;
    for (int32_t axis = view->ndim - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= view->shape[axis];
    }
    return (dlpack_tensor){
        .data = view->data,
        .device_type = view->device.kind == HR_DEVICE_CPU ? DLPACK_CPU : DLPACK_CUDA,
        .device_index = view->device.index,
        .ndim = view->ndim,
        .type_code = type_codes[view->dtype],
        .type_bits = (uint8_t)(8 * hr_dtype_size(view->dtype)),
        .type_lanes = 1,
        .shape = view->shape,
        .strides = strides,
    };
}

PyObject *dlpack_export(shared_array *shared, int versioned, int copied) {
    const hr_view *view = &shared->view;
    exported *self = malloc(sizeof *self + (size_t)view->ndim * sizeof *self->strides);
    if (self == NULL) {
        return PyErr_NoMemory();
    }
    const dlpack_tensor tensor = describe(view, self->strides);
    self->legacy = (dlpack_legacy){.tensor = tensor, .manager = self, .deleter = delete_legacy};
    self->versioned = (dlpack_versioned){.major = 1,
                                         .manager = self,
                                         .deleter = delete_versioned,
                                         .flags = copied ? DLPACK_IS_COPIED : 0,
                                         .tensor = tensor};
    self->shared = shared;
    atomic_fetch_add(&shared->holders, 1);
    PyObject *capsule = versioned ? PyCapsule_New(&self->versioned, versioned_name, destroy_capsule)
                                  : PyCapsule_New(&self->legacy, legacy_name, destroy_capsule);
    if (capsule == NULL) {
        exported_free(self);
    }
    return capsule;
}

static hr_dtype dtype_of(const dlpack_tensor *tensor) {
    for (size_t dtype = HR_INT8; dtype < sizeof type_codes; dtype++) {
        if (tensor->type_code == type_codes[dtype] && tensor->type_lanes == 1 &&
            tensor->type_bits == 8 * hr_dtype_size((hr_dtype)dtype)) {
            return (hr_dtype)dtype;
        }
    }
    return HR_DTYPE_NONE;
}

static PyObject *inspect(PyObject *module, PyObject *capsule, const dlpack_tensor *tensor,
                         uint64_t flags) {
    hr_view view = {.data = (void *)((uintptr_t)tensor->data + tensor->byte_offset),
                    .dtype = dtype_of(tensor),
                    .ndim = tensor->ndim,
                    .shape = tensor->shape,
                    .strides = tensor->strides};
    if (view.dtype == HR_DTYPE_NONE) {
        return PyErr_Format(PyExc_TypeError,
                            "elements must be integers, float32 or float64, not DLPack's type %d "
                            "of %d bits",
                            tensor->type_code, tensor->type_bits * tensor->type_lanes);
    }
    if (tensor->device_type == DLPACK_CUDA || tensor->device_type == DLPACK_CUDA_MANAGED) {
        view.device = (hr_device){HR_DEVICE_CUDA, tensor->device_index};
    } else if (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_CUDA_PINNED) {
        return PyErr_Format(PyExc_TypeError,
                            "the array must be on the CPU or a CUDA GPU, not on DLPack's device %d",
                            tensor->device_type);
    }
    /* What is written to a copy never reaches the caller's array. */
    const int writable = (flags & (DLPACK_READ_ONLY | DLPACK_IS_COPIED)) == 0;
    return view_new(module, &view, writable, capsule);
}

/* The capsule is not consumed: it keeps the memory alive, and its maker frees both. */
PyObject *native_view_of_capsule(PyObject *module, PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, legacy_name)) {
        const dlpack_legacy *legacy = PyCapsule_GetPointer(capsule, legacy_name);
        return inspect(module, capsule, &legacy->tensor, 0);
    }
    if (!PyCapsule_IsValid(capsule, versioned_name)) {
        return PyErr_Format(PyExc_TypeError, "__dlpack__ returned %R, not an unused DLPack capsule",
                            capsule);
    }
    const dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, versioned_name);
    if (versioned->major != 1) {
        return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
    }
    return inspect(module, capsule, &versioned->tensor, versioned->flags);
}
