/* Devices and their contexts. */
#include "native.h"

/* The capsule has no destructor. A context lasts as long as the process, whose daemon threads may
 * be using it to the end, and a forked child must not join its parent's threads. */
PyObject *native_create_context(PyObject *module, PyObject *arguments) {
    (void)module;
    hr_context_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O&", parse_device, &options.device)) {
        return NULL;
    }
    native_call call;
    call_begin(&call);
    const hr_status status = hr_context_create(&options, &call.context, &call.error);
    return call_end(&call, status, NULL) ? PyCapsule_New(call.context, "hr_context", NULL) : NULL;
}

PyObject *native_wait(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    if (!PyArg_ParseTuple(arguments, "O&", parse_call, &call)) {
        return NULL;
    }
    return CALL(call, hr_context_wait, call.options.stream) ? Py_NewRef(Py_None) : NULL;
}

PyObject *native_trim(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    if (!PyArg_ParseTuple(arguments, "O&", parse_call, &call)) {
        return NULL;
    }
    call_begin(&call);
    const hr_status status = hr_context_trim(call.context, &call.error);
    return call_end(&call, status, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *native_gpu_count(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    native_call call;
    int32_t count = 0;
    call_begin(&call);
    const hr_status status = hr_cuda_device_count(&count, &call.error);
    return call_end(&call, status == HR_ERROR_NO_DEVICE ? HR_OK : status, NULL)
               ? PyLong_FromLong(count)
               : NULL;
}

PyObject *native_describe_device(PyObject *module, PyObject *arguments) {
    (void)module;
    hr_device device;
    if (!PyArg_ParseTuple(arguments, "O&", parse_device, &device)) {
        return NULL;
    }
    native_call call;
    hr_device_info info = {.struct_size = sizeof info};
    call_begin(&call);
    if (!call_end(&call, hr_device_describe(device, &info, &call.error), NULL)) {
        return NULL;
    }
    return Py_BuildValue("NKiiiiK", PyUnicode_DecodeFSDefault(info.name),
                         (unsigned long long)info.memory_bytes, info.processors, (int)info.simd,
                         info.compute_capability, info.driver_version,
                         (unsigned long long)info.longest_chunk_bytes);
}

PyObject *native_device_of(PyObject *module, PyObject *address) {
    (void)module;
    const void *pointer = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred() != NULL) {
        return NULL;
    }
    native_call call;
    hr_device device;
    call_begin(&call);
    const hr_status status = hr_cuda_device_of(pointer, &device, &call.error);
    return call_end(&call, status, NULL) ? device_to_python(device) : NULL;
}
