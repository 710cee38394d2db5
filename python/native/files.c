/* What the readers of files share. */
#include "native.h"

int source_acquire(PyObject *object, file_source *source) {
    *source = (file_source){0};
    if (!PyUnicode_Check(object)) {
        return PyObject_GetBuffer(object, &source->contents, PyBUF_SIMPLE) == 0;
    }
    if (!PyUnicode_FSConverter(object, &source->encoded_path)) {
        return 0;
    }
    source->filename = object;
    source->path = PyBytes_AsString(source->encoded_path);
    return 1;
}

void source_release(file_source *source) {
    Py_XDECREF(source->encoded_path);
    PyBuffer_Release(&source->contents);
}

PyObject *read_to_python(PyObject *module, int succeeded, hr_array *array,
                         const hr_read_report *report) {
    if (!succeeded) {
        hr_array_free(array);
        return NULL;
    }
    return Py_BuildValue(
        "N(KKKK)", array != NULL ? memory_adopt(module, array) : Py_NewRef(Py_None),
        (unsigned long long)report->cpu_tiles, (unsigned long long)report->cpu_bytes,
        (unsigned long long)report->cuda_tiles, (unsigned long long)report->cuda_bytes);
}
