/* Operations that write to arrays. Each is complete when it returns. */
#include "native.h"

static PyObject *none_if(int succeeded) {
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *from_one_to_another(PyObject *arguments, __typeof__(hr_copy) *function) {
    native_call call;
    const hr_view *input = NULL;
    const hr_view *output = NULL;
    return none_if(PyArg_ParseTuple(arguments, "O&O&O&", parse_call, &call, parse_view, &input,
                                    parse_view, &output) &&
                   CALL_AND_WAIT(call, function, input, output, &call.options));
}

PyObject *native_copy(PyObject *module, PyObject *arguments) {
    (void)module;
    return from_one_to_another(arguments, hr_copy);
}

PyObject *native_hyperloglog_add(PyObject *module, PyObject *arguments) {
    (void)module;
    return from_one_to_another(arguments, hr_hyperloglog_add);
}

PyObject *native_hyperloglog_merge(PyObject *module, PyObject *arguments) {
    (void)module;
    return from_one_to_another(arguments, hr_hyperloglog_merge);
}

PyObject *native_transform(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    const hr_view *output = NULL;
    native_operator op;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", parse_call, &call, parse_view, &input, parse_view,
                          &output, parse_operator, &op)) {
        return NULL;
    }
    const int succeeded =
        CALL_AND_WAIT(call, hr_transform, input, output, &op.operation, &call.options);
    return none_if(operator_end(&op, succeeded));
}

PyObject *native_cumsum(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    const hr_view *output = NULL;
    hr_cumsum_options options = {.struct_size = sizeof options};
    return none_if(PyArg_ParseTuple(arguments, "O&O&O&pp", parse_call, &call, parse_view, &input,
                                    parse_view, &output, &options.exclusive, &options.skip_nan) &&
                   CALL_AND_WAIT(call, hr_cumsum, input, output, &options, &call.options));
}

PyObject *native_sort(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *keys = NULL;
    const hr_view *sorted_keys = NULL;
    hr_sort_options options = {.struct_size = sizeof options};
    int descending = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&p", parse_call, &call, parse_view, &keys,
                          parse_view, &sorted_keys, parse_optional_view, &options.values,
                          parse_optional_view, &options.sorted_values, parse_optional_view,
                          &options.offsets, &descending)) {
        return NULL;
    }
    options.descending = descending;
    return none_if(CALL_AND_WAIT(call, hr_sort, keys, sorted_keys, &options, &call.options));
}

PyObject *native_histogram(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    const hr_view *input = NULL;
    const hr_view *edges = NULL;
    const hr_view *counts = NULL;
    return none_if(PyArg_ParseTuple(arguments, "O&O&O&O&", parse_call, &call, parse_view, &input,
                                    parse_view, &edges, parse_view, &counts) &&
                   CALL_AND_WAIT(call, hr_histogram, input, edges, counts, &call.options));
}
