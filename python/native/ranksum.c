/* The rank-sum test. */
#include "native.h"

#include <string.h>

/* An "O&" converter from a View to its address, and from None to NULL. */
static int parse_address(PyObject *object, void *pointer) {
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
