#include <Python.h>

static PyObject *check_digit(PyObject *self, PyObject *args) {
    long number, sum = 0;
    if (!PyArg_ParseTuple(args, "l", &number))
        return NULL;
    for (; number; number /= 10)
        sum += number % 10;
    return PyLong_FromLong(sum % 10);
}

static PyMethodDef methods[] = {{"check_digit", check_digit, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_digits", NULL, -1, methods};

PyMODINIT_FUNC PyInit__digits(void) { return PyModule_Create(&module); }
