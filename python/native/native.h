/* What the files of headrace._native share. _native.pyi gives the signatures as Python sees them.
 * Users' arguments are checked in the Python layer, which is this module's only caller. */
#ifndef HEADRACE_PYTHON_NATIVE_H
#define HEADRACE_PYTHON_NATIVE_H

#include <Python.h>

#include <headrace/headrace.h>

#include <stdatomic.h>
#include <stdint.h>

enum {
    MAX_AXES = 64,
    CARD_BYTES = 80
};

typedef struct module_state {
    PyObject *memory_type;
    PyObject *view_type;
    PyObject *dtype_names[HR_FLOAT64 + 1];
} module_state;

/* call.c: running the library without the GIL. */

typedef struct native_call {
    hr_context *context;
    hr_options options;
    hr_error error;
    PyThreadState *thread;
    int64_t signals_checked_ns;
} native_call;

/* An "O&" converter from (context, stream, threads, memory_limit, backend) to a native_call. */
int parse_call(PyObject *tuple, void *call);

/* Releases the GIL, and lets a signal handler that raises cancel the call. */
void call_begin(native_call *call);

/* Takes the GIL back. If `status` is a failure, sets the exception and returns 0. */
int call_end(native_call *call, hr_status status, PyObject *filename);

/* For a call that writes elements: waits for a GPU, even after a failure, since the caller is free
 * to drop the arrays. */
hr_status call_complete(native_call *call, hr_status status);

/* These run a library function whose last parameters are the options, any results, and the error.
 * The second also waits. Both are 0 if they have set an exception. */
#define CALL(call, function, ...)                                                                  \
    (call_begin(&(call)),                                                                          \
     call_end(&(call), function((call).context, __VA_ARGS__, &(call).error), NULL))
#define CALL_AND_WAIT(call, function, ...)                                                         \
    (call_begin(&(call)),                                                                          \
     call_end(&(call),                                                                             \
              call_complete(&(call), function((call).context, __VA_ARGS__, &(call).error)), NULL))

/* convert.c: the library's small types as Python values. A device is its CUDA ordinal, or -1 for
 * the CPU. */

typedef struct extents {
    int32_t count;
    int64_t at[MAX_AXES];
} extents;

typedef struct optional_scalar {
    hr_scalar value;
    const hr_scalar *given; /* `value`, or NULL for None */
} optional_scalar;

/* "O&" converters. A scalar is an int or a float, as the elements are. */
int parse_device(PyObject *number, void *device);
int parse_dtype(PyObject *name, void *dtype);
int parse_extents(PyObject *tuple, void *parsed);
int parse_scalar(PyObject *number, void *scalar);
int parse_optional_scalar(PyObject *number, void *optional);

PyObject *device_to_python(hr_device device);
PyObject *scalar_to_python(hr_scalar scalar, hr_dtype dtype);
PyObject *index_to_python(uint64_t index); /* None for HR_NO_INDEX */

/* A tuple, or None for NULL. */
PyObject *extents_to_python(const int64_t *values, int32_t count);

/* view.c: View, an hr_view together with what keeps its memory alive. */

extern PyType_Spec view_spec;

PyObject *view_new(PyObject *module, const hr_view *view, int writable, PyObject *owner);

/* "O&" converters to a `const hr_view *`. The second takes None as NULL. */
int parse_view(PyObject *object, void *view);
int parse_optional_view(PyObject *object, void *view);

/* operator.c */

typedef struct native_operator {
    hr_operator operation;
    /* For a Python callable: */
    PyObject *callable;
    size_t element_bytes;
    size_t result_bytes;
    PyObject *exception[3]; /* the first that it raised: type, value and traceback */
} native_operator;

/* An "O&" converter from _native.pyi's _Operator. */
int parse_operator(PyObject *tuple, void *operator);

/* Must follow a call that was given the operator. If its callable raised, that exception replaces
 * any other, and the result is 0. */
int operator_end(native_operator *self, int succeeded);

/* memory.c: arrays that the library allocated. */

/* Counts its holders without Python's help, as a DLPack deleter may run on any thread, even after
 * the interpreter has ended. */
typedef struct shared_array {
    hr_array *array;
    struct shared_array *whole; /* in place of `array`, if this is a part of another */
    atomic_size_t holders;
    hr_view view;
    int64_t shape[]; /* of a part */
} shared_array;

void shared_array_release(shared_array *shared);

extern PyType_Spec memory_spec;

/* Wraps `array` in a Memory object; frees it if that fails. */
PyObject *memory_adopt(PyObject *module, hr_array *array);

/* ranksum.c */

/* All of a rank-sum test but its matrix. It points into itself, so it must stay where it is. */
typedef struct native_test {
    hr_labels labels;
    hr_ranksum_options options;
    hr_ranksum_results results;
    double pseudocount;
} native_test;

/* An "O&" converter from _native.pyi's _Test. */
int parse_test(PyObject *tuple, void *test);

/* "O&" converters: from a View to its address, and from None to NULL; and from _native.pyi's
 * _Arrays to an hr_csc_arrays. */
int parse_address(PyObject *object, void *pointer);
int parse_csc_arrays(PyObject *tuple, void *arrays);

/* files.c */

/* A path if Python gave a str; otherwise the file's contents. */
typedef struct file_source {
    PyObject *filename;
    PyObject *encoded_path;
    const char *path;
    Py_buffer contents;
} file_source;

/* 0 if it has set an exception. Otherwise the source must be released. */
int source_acquire(PyObject *object, file_source *source);
void source_release(file_source *source);

/* The arguments of a ReadReport. */
PyObject *report_to_python(const hr_read_report *report);

/* (Memory or None, the report's fields). Takes over `array`, even if the read has failed. */
PyObject *read_to_python(PyObject *module, int succeeded, hr_array *array,
                         const hr_read_report *report);

/* sections.c */

typedef struct native_section {
    hr_subscript subscripts[MAX_AXES + 1];
    hr_section value;
    const hr_section *given; /* `value`, or NULL for None */
} native_section;

/* An "O&" converter from (index, name, version) to an hr_fits_selector, which borrows the name. */
int parse_selector(PyObject *triple, void *selector);

/* An "O&" converter from an index, as np.s_ gives it. */
int parse_section(PyObject *index, void *section);

typedef struct native_cutouts {
    hr_cutouts value;
    Py_buffer bounds;
} native_cutouts;

/* From a tuple of indices, or a dense int64 array of bounds. As source_acquire. */
int cutouts_acquire(PyObject *object, native_cutouts *cutouts);
void cutouts_release(native_cutouts *cutouts);

/* dlpack.c */

PyObject *dlpack_export(shared_array *shared, int versioned, int copied);

/* The module's functions: X(name, calling convention) */
#define NATIVE_FUNCTIONS(X)                                                                        \
    X(allocate, METH_VARARGS)                                                                      \
    X(argmax, METH_VARARGS)                                                                        \
    X(argmin, METH_VARARGS)                                                                        \
    X(copy, METH_VARARGS)                                                                          \
    X(count_distinct, METH_VARARGS)                                                                \
    X(create_context, METH_VARARGS)                                                                \
    X(cumsum, METH_VARARGS)                                                                        \
    X(describe_device, METH_VARARGS)                                                               \
    X(device_of, METH_O)                                                                           \
    X(find, METH_VARARGS)                                                                          \
    X(fits_header, METH_VARARGS)                                                                   \
    X(fits_hdu, METH_VARARGS)                                                                      \
    X(fits_info, METH_VARARGS)                                                                     \
    X(gpu_count, METH_NOARGS)                                                                      \
    X(h5ad_close, METH_O)                                                                          \
    X(h5ad_describe, METH_O)                                                                       \
    X(h5ad_gene_names, METH_VARARGS)                                                               \
    X(h5ad_obs_column, METH_VARARGS)                                                               \
    X(h5ad_open, METH_VARARGS)                                                                     \
    X(h5ad_read_block, METH_VARARGS)                                                               \
    X(histogram, METH_VARARGS)                                                                     \
    X(hyperloglog_add, METH_VARARGS)                                                               \
    X(hyperloglog_estimate, METH_VARARGS)                                                          \
    X(hyperloglog_merge, METH_VARARGS)                                                             \
    X(lexicographical_compare, METH_VARARGS)                                                       \
    X(matrix_stack, METH_VARARGS)                                                                  \
    X(max, METH_VARARGS)                                                                           \
    X(min, METH_VARARGS)                                                                           \
    X(mismatch, METH_VARARGS)                                                                      \
    X(quantile, METH_VARARGS)                                                                      \
    X(queue_close, METH_O)                                                                         \
    X(queue_create, METH_O)                                                                        \
    X(queue_pop, METH_VARARGS)                                                                     \
    X(queue_push, METH_VARARGS)                                                                    \
    X(ranksum, METH_VARARGS)                                                                       \
    X(ranksum_finish, METH_VARARGS)                                                                \
    X(ranksum_h5ad, METH_VARARGS)                                                                  \
    X(read_cutouts, METH_VARARGS)                                                                  \
    X(read_fits, METH_VARARGS)                                                                     \
    X(read_fits_batch, METH_VARARGS)                                                               \
    X(read_hdf5, METH_VARARGS)                                                                     \
    X(reduce, METH_VARARGS)                                                                        \
    X(sort, METH_VARARGS)                                                                          \
    X(stats, METH_VARARGS)                                                                         \
    X(sum, METH_VARARGS)                                                                           \
    X(transform, METH_VARARGS)                                                                     \
    X(trim, METH_VARARGS)                                                                          \
    X(view_of_address, METH_VARARGS)                                                               \
    X(view_of_buffer, METH_O)                                                                      \
    X(view_of_capsule, METH_O)                                                                     \
    X(wait, METH_VARARGS)

#define NATIVE_DECLARE(name, convention) PyObject *native_##name(PyObject *, PyObject *);
NATIVE_FUNCTIONS(NATIVE_DECLARE)
#undef NATIVE_DECLARE

#endif
