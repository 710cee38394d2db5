/* Operations whose results are numbers. */
#include "native.h"

PyObject *native_stats(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    unsigned long long keep_axes = 0;
    optional_scalar blank;
    Py_buffer summaries;
    if (!PyArg_ParseTuple(arguments, "O&O&KO&w*", parse_call, &call, parse_view, &input, &keep_axes,
                          parse_optional_scalar, &blank, &summaries)) {
        return NULL;
    }
    const hr_stats_options options = {sizeof options, keep_axes, blank.given};
    const int succeeded = CALL(call, hr_stats, input, &options, &call.options, summaries.buf,
                               (uint64_t)summaries.len / sizeof(hr_summary));
    PyBuffer_Release(&summaries);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

typedef struct reduction {
    native_call call;
    const hr_view *input;
    hr_reduce_options options;
} reduction;

static int parse_reduction(PyObject *arguments, reduction *parsed) {
    int skip_nan = 0;
    const int succeeded = PyArg_ParseTuple(arguments, "O&O&p", parse_call, &parsed->call,
                                           parse_view, &parsed->input, &skip_nan);
    parsed->options = (hr_reduce_options){sizeof parsed->options, skip_nan};
    return succeeded;
}

static PyObject *reduce_to_value(PyObject *arguments, __typeof__(hr_sum) *function) {
    reduction job;
    hr_scalar value;
    return parse_reduction(arguments, &job) &&
                   CALL(job.call, function, job.input, &job.options, &job.call.options, &value)
               ? scalar_to_python(value, job.input->dtype)
               : NULL;
}

static PyObject *reduce_to_index(PyObject *arguments, __typeof__(hr_argmin) *function) {
    reduction job;
    hr_extreme extreme;
    return parse_reduction(arguments, &job) &&
                   CALL(job.call, function, job.input, &job.options, &job.call.options, &extreme)
               ? index_to_python(extreme.index)
               : NULL;
}

PyObject *native_sum(PyObject *module, PyObject *arguments) {
    (void)module;
    return reduce_to_value(arguments, hr_sum);
}

PyObject *native_min(PyObject *module, PyObject *arguments) {
    (void)module;
    return reduce_to_value(arguments, hr_min);
}

PyObject *native_max(PyObject *module, PyObject *arguments) {
    (void)module;
    return reduce_to_value(arguments, hr_max);
}

PyObject *native_argmin(PyObject *module, PyObject *arguments) {
    (void)module;
    return reduce_to_index(arguments, hr_argmin);
}

PyObject *native_argmax(PyObject *module, PyObject *arguments) {
    (void)module;
    return reduce_to_index(arguments, hr_argmax);
}

PyObject *native_reduce(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    native_operator op;
    hr_scalar initial;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", parse_call, &call, parse_view, &input,
                          parse_operator, &op, parse_scalar, &initial)) {
        return NULL;
    }
    hr_scalar result;
    const int succeeded =
        CALL(call, hr_reduce, input, &op.operation, initial, &call.options, &result);
    return operator_end(&op, succeeded) ? scalar_to_python(result, input->dtype) : NULL;
}

PyObject *native_find(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    native_operator op;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", parse_call, &call, parse_view, &input,
                          parse_operator, &op)) {
        return NULL;
    }
    uint64_t index = 0;
    const int succeeded = CALL(call, hr_find, input, &op.operation, &call.options, &index);
    return operator_end(&op, succeeded) ? index_to_python(index) : NULL;
}

PyObject *native_mismatch(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *a = NULL;
    const hr_view *b = NULL;
    int equal_nan = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&p", parse_call, &call, parse_view, &a, parse_view, &b,
                          &equal_nan)) {
        return NULL;
    }
    const hr_mismatch_options options = {sizeof options, equal_nan};
    uint64_t index = 0;
    return CALL(call, hr_mismatch, a, b, &options, &call.options, &index) ? index_to_python(index)
                                                                          : NULL;
}

PyObject *native_lexicographical_compare(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *a = NULL;
    const hr_view *b = NULL;
    native_operator op;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", parse_call, &call, parse_view, &a, parse_view, &b,
                          parse_operator, &op)) {
        return NULL;
    }
    int64_t precedes = 0;
    const int succeeded =
        CALL(call, hr_lexicographical_compare, a, b, &op.operation, &call.options, &precedes);
    return operator_end(&op, succeeded) ? PyBool_FromLong(precedes) : NULL;
}

/* `q` and `quantiles` are dense, in host memory, and have one axis of 8-byte elements. */
PyObject *native_quantile(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    const hr_view *q = NULL;
    const hr_view *quantiles = NULL;
    hr_quantile_options options = {.struct_size = sizeof options};
    optional_scalar blank;
    if (!PyArg_ParseTuple(arguments, "O&O&O&ipO&O&", parse_call, &call, parse_view, &input,
                          parse_view, &q, &options.method, &options.skip_nan, parse_optional_scalar,
                          &blank, parse_view, &quantiles)) {
        return NULL;
    }
    options.blank = blank.given;
    return CALL(call, hr_quantile, input, q->data, (uint64_t)q->shape[0], &options, &call.options,
                quantiles->data)
               ? Py_NewRef(Py_None)
               : NULL;
}

PyObject *native_count_distinct(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    uint64_t count = 0;
    return PyArg_ParseTuple(arguments, "O&O&", parse_call, &call, parse_view, &input) &&
                   CALL(call, hr_count_distinct, input, &call.options, &count)
               ? PyLong_FromUnsignedLongLong(count)
               : NULL;
}

PyObject *native_hyperloglog_estimate(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *sketch = NULL;
    double estimate = 0;
    return PyArg_ParseTuple(arguments, "O&O&", parse_call, &call, parse_view, &sketch) &&
                   CALL(call, hr_hyperloglog_estimate, sketch, &call.options, &estimate)
               ? PyFloat_FromDouble(estimate)
               : NULL;
}
