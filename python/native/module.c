/* The module headrace._native. */
#include "native.h"

#define ENTRY(name, convention) {#name, native_##name, convention, NULL},
static PyMethodDef functions[] = {NATIVE_FUNCTIONS(ENTRY){NULL, NULL, 0, NULL}};

static int module_exec(PyObject *module) {
    module_state *state = PyModule_GetState(module);
    for (hr_dtype dtype = HR_INT8; dtype <= HR_FLOAT64; dtype++) {
        state->dtype_names[dtype] = PyUnicode_InternFromString(hr_dtype_name(dtype));
        if (state->dtype_names[dtype] == NULL) {
            return -1;
        }
    }
    state->memory_type = PyType_FromModuleAndSpec(module, &memory_spec, NULL);
    if (PyModule_AddObjectRef(module, "Memory", state->memory_type) != 0) {
        return -1;
    }
    state->view_type = PyType_FromSpec(&view_spec);
    if (PyModule_AddObjectRef(module, "View", state->view_type) != 0) {
        return -1;
    }
    return PyModule_AddStringConstant(module, "version", hr_version());
}

static void module_free(void *module) {
    module_state *state = PyModule_GetState(module);
    Py_CLEAR(state->memory_type);
    Py_CLEAR(state->view_type);
    for (hr_dtype dtype = HR_INT8; dtype <= HR_FLOAT64; dtype++) {
        Py_CLEAR(state->dtype_names[dtype]);
    }
}

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, module_exec},
    {0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "headrace._native",
    .m_size = sizeof(module_state),
    .m_methods = functions,
    .m_slots = slots,
    .m_free = module_free,
};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
