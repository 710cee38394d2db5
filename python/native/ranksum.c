/* The rank-sum test. */
#include "native.h"

#include <string.h>

int parse_address(PyObject *object, void *pointer) {
    const hr_view *view = NULL;
    const int parsed = parse_optional_view(object, (void *)&view);
    const void *address = parsed && view != NULL ? view->data : NULL;
    memcpy(pointer, (const void *)&address, sizeof address);
    return parsed;
}

static int parse_labels(PyObject *tuple, void *parsed) {
    hr_labels *labels = parsed;
    *labels = (hr_labels){.struct_size = sizeof *labels};
    return PyArg_ParseTuple(tuple, "LLO&O&", &labels->cells, &labels->groups, parse_address,
                            &labels->codes, parse_address, &labels->mask);
}

static int parse_options(PyObject *tuple, void *parsed) {
    native_test *test = parsed;
    hr_ranksum_options *options = &test->options;
    *options =
        (hr_ranksum_options){.struct_size = sizeof *options, .pseudocount = &test->pseudocount};
    return PyArg_ParseTuple(
        tuple, "O&LO&ppiiipddL", parse_address, &options->groups, &options->group_count,
        parse_address, &options->reference, &options->no_tie_correction, &options->continuity,
        &options->alternative, &options->correction, &options->scale, &options->top_by_magnitude,
        &options->log_base, &test->pseudocount, &options->top);
}

static int parse_results(PyObject *tuple, void *parsed) {
    hr_ranksum_results *to = parsed;
    *to = (hr_ranksum_results){.struct_size = sizeof *to};
    void *const fields[] = {
        &to->u,           &to->z,    &to->p,      &to->p_adjusted, &to->log2_fold_change,
        &to->neg_log10_p, &to->auc,  &to->mean,   &to->mean_other, &to->share,
        &to->share_other, &to->gene, &to->has_nan};
    for (size_t field = 0; field < sizeof fields / sizeof *fields; field++) {
        PyObject *table = PyTuple_GetItem(tuple, (Py_ssize_t)field);
        if (table == NULL || !parse_address(table, fields[field])) {
            return 0;
        }
    }
    return 1;
}

int parse_test(PyObject *tuple, void *test) {
    native_test *parsed = test;
    return PyArg_ParseTuple(tuple, "O&O&O&", parse_labels, &parsed->labels, parse_options, parsed,
                            parse_results, &parsed->results);
}

static int parse_matrix(PyObject *tuple, void *parsed) {
    hr_matrix *matrix = parsed;
    *matrix = (hr_matrix){.struct_size = sizeof *matrix};
    return PyArg_ParseTuple(tuple, "iLLO&O&O&", &matrix->format, &matrix->cells, &matrix->genes,
                            parse_view, &matrix->values, parse_optional_view, &matrix->indices,
                            parse_optional_view, &matrix->indptr);
}

PyObject *native_ranksum(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    hr_matrix matrix;
    native_test test;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", parse_call, &call, parse_matrix, &matrix, parse_test,
                          &test) ||
        !CALL(call, hr_ranksum, &matrix, &test.labels, &test.options, &call.options,
              &test.results)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

int parse_csc_arrays(PyObject *tuple, void *arrays) {
    hr_csc_arrays *to = arrays;
    *to = (hr_csc_arrays){.struct_size = sizeof *to};
    return PyArg_ParseTuple(tuple, "KO&O&O&", &to->room, parse_address, &to->values, parse_address,
                            &to->indices, parse_address, &to->indptr);
}

PyObject *native_matrix_stack(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    PyObject *tuple = NULL;
    hr_csc_arrays stacked;
    if (!PyArg_ParseTuple(arguments, "O&O!O&", parse_call, &call, &PyTuple_Type, &tuple,
                          parse_csc_arrays, &stacked)) {
        return NULL;
    }
    const Py_ssize_t count = PyTuple_Size(tuple);
    hr_matrix *matrices = PyMem_Calloc((size_t)count, sizeof *matrices);
    if (matrices == NULL) {
        return PyErr_NoMemory();
    }
    int succeeded = 1;
    for (Py_ssize_t i = 0; succeeded && i < count; i++) {
        succeeded = parse_matrix(PyTuple_GetItem(tuple, i), &matrices[i]);
    }
    succeeded = succeeded && CALL(call, hr_matrix_stack, matrices, count, &call.options, &stacked);
    PyMem_Free(matrices);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

PyObject *native_ranksum_finish(PyObject *module, PyObject *arguments) {
    (void)module;
    native_call call;
    hr_ranksum_results tables;
    int64_t rows = 0;
    int64_t genes = 0;
    native_test test;
    if (!PyArg_ParseTuple(arguments, "O&O&LLO&O&", parse_call, &call, parse_results, &tables, &rows,
                          &genes, parse_options, &test, parse_results, &test.results) ||
        !CALL(call, hr_ranksum_finish, &tables, rows, genes, &test.options, &call.options,
              &test.results)) {
        return NULL;
    }
    Py_RETURN_NONE;
}
