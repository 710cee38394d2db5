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

PyObject *report_to_python(const hr_read_report *report) {
    typedef unsigned long long count;
    return Py_BuildValue("KKKKKK", (count)report->cpu_tiles, (count)report->cpu_bytes,
                         (count)report->cuda_tiles, (count)report->cuda_bytes,
                         (count)report->hardware_tiles, (count)report->hardware_bytes);
}

PyObject *read_to_python(PyObject *module, int succeeded, hr_array *array,
                         const hr_read_report *report) {
    if (!succeeded) {
        hr_array_free(array);
        return NULL;
    }
    return Py_BuildValue("NN", array != NULL ? memory_adopt(module, array) : Py_NewRef(Py_None),
                         report_to_python(report));
}
