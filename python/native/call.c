/* Running the library without the GIL, and turning its failures into exceptions. */
#include "native.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Taking the GIL from a busy thread costs 5 ms, so this bounds the loss at a tenth. */
enum {
    SIGNAL_INTERVAL_NS = 50000000
};

int parse_call(PyObject *tuple, void *call) {
    if (PyTuple_Size(tuple) != 5) {
        PyErr_SetString(PyExc_TypeError,
                        "a call is (context, stream, threads, memory_limit, backend)");
        return 0;
    }
    native_call *parsed = call;
    parsed->context = PyCapsule_GetPointer(PyTuple_GetItem(tuple, 0), "hr_context");
    parsed->options =
        (hr_options){.struct_size = sizeof(hr_options),
                     .stream = PyLong_AsVoidPtr(PyTuple_GetItem(tuple, 1)),
                     .threads = PyLong_AsLongLong(PyTuple_GetItem(tuple, 2)),
                     .memory_limit = PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, 3)),
                     .decompression_backend = PyLong_AsLongLong(PyTuple_GetItem(tuple, 4))};
    return PyErr_Occurred() == NULL;
}

/* Good to a few milliseconds, and cheap enough for every call. */
static int64_t now_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int check_signals(void *user_data, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    native_call *call = user_data;
    if (now_ns() - call->signals_checked_ns < SIGNAL_INTERVAL_NS) {
        return 0;
    }
    int raised = 0;
    /* Python runs handlers on the main thread alone. */
    if (syscall(SYS_gettid) == getpid()) { /* gettid() would need glibc 2.30 */
        PyEval_RestoreThread(call->thread);
        raised = PyErr_Occurred() != NULL || PyErr_CheckSignals() != 0;
        call->thread = PyEval_SaveThread();
    }
    call->signals_checked_ns = now_ns();
    return raised;
}

void call_begin(native_call *call) {
    call->options.progress = check_signals;
    call->options.progress_data = call;
    call->signals_checked_ns = now_ns();
    call->thread = PyEval_SaveThread();
}

hr_status call_complete(native_call *call, hr_status status) {
    if (hr_context_device(call->context).kind == HR_DEVICE_CPU) {
        return status;
    }
    const hr_status waited =
        hr_context_wait(call->context, call->options.stream, status == HR_OK ? &call->error : NULL);
    return status == HR_OK ? waited : status;
}

static void raise_error(const hr_error *error, PyObject *filename) {
    PyObject *errors = PyImport_ImportModule("headrace._errors");
    if (errors == NULL) {
        return;
    }
    PyObject *exception =
        PyObject_CallMethod(errors, "exception_for", "syiO", hr_status_name(error->status),
                            error->message, error->os_error, filename != NULL ? filename : Py_None);
    Py_DECREF(errors);
    if (exception != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
}

int call_end(native_call *call, hr_status status, PyObject *filename) {
    PyEval_RestoreThread(call->thread);
    if (PyErr_Occurred() != NULL) {
        return 0;
    }
    if (status != HR_OK) {
        raise_error(&call->error, filename);
    }
    return status == HR_OK;
}
