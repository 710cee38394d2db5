/* Header cards as Python values. */
#include "native.h"

static PyObject *value_to_python(const hr_fits_card *card) {
    switch (card->type) {
    case HR_CARD_UNDEFINED:
        Py_RETURN_NONE;
    case HR_CARD_LOGICAL:
        return PyBool_FromLong(card->integer != 0);
    case HR_CARD_INTEGER:
        return PyLong_FromLongLong(card->integer);
    case HR_CARD_LARGE_INTEGER:
        return PyLong_FromString(card->text, NULL, 10);
    case HR_CARD_REAL:
        return PyFloat_FromDouble(card->real);
    case HR_CARD_COMPLEX:
        return PyComplex_FromDoubles(card->real, card->imaginary);
    default:
        return PyUnicode_FromString(card->text);
    }
}

PyObject *native_fits_header(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *cards = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &cards, &size)) {
        return NULL;
    }
    hr_fits_header *header = NULL;
    native_call call;
    call_begin(&call);
    const hr_status status = hr_fits_header_parse(cards, size / CARD_BYTES, &header, &call.error);
    PyObject *list = call_end(&call, status, NULL) ? PyList_New(0) : NULL;
    const hr_fits_card *card = NULL;
    for (int64_t index = 0; list != NULL && (card = hr_fits_header_card(header, index)) != NULL;
         index++) {
        PyObject *item = Py_BuildValue("sNs", card->keyword, value_to_python(card), card->comment);
        if (item == NULL || PyList_Append(list, item) != 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(item);
    }
    hr_fits_header_free(header);
    return list;
}
