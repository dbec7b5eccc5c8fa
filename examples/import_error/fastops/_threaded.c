// The back end in C with OpenMP. Any parallel region needs GOMP_4.0, from GCC 4.9.
#include <Python.h>

static PyObject *sum_of_squares(PyObject *module, PyObject *argument)
{
    (void)module;
    long count = PyLong_AsLong(argument);
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < count; i++)
        sum += (double)i * (double)i;
    return PyErr_Occurred() ? NULL : PyFloat_FromDouble(sum);
}

static PyMethodDef methods[] = {{"sum_of_squares", sum_of_squares, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_threaded",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__threaded(void)
{
    return PyModuleDef_Init(&definition);
}
