// The back end in C++. Like every pybind11 module, it copies an exception_ptr, which needs
// CXXABI_1.3.13, from GCC 11.
#include <Python.h>

#include <exception>
#include <stdexcept>

static PyObject *exception_translate(const std::exception_ptr &pending)
{
    try {
        std::rethrow_exception(pending);
    } catch (const std::exception &error) {
        return PyErr_Format(PyExc_ValueError, "%s", error.what());
    }
}

static PyObject *sum_of_squares(PyObject *, PyObject *argument)
{
    try {
        long count = PyLong_AsLong(argument);
        if (count < 0)
            throw std::invalid_argument("the count must be a whole number, 0 or more");
        double sum = 0;
        for (long i = 0; i < count; i++)
            sum += static_cast<double>(i) * static_cast<double>(i);
        return PyFloat_FromDouble(sum);
    } catch (...) {
        return exception_translate(std::current_exception());
    }
}

static PyMethodDef methods[] = {{"sum_of_squares", sum_of_squares, METH_O, nullptr}, {}};
static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_serial", nullptr, 0, methods, {}, {}, {}, {}};

PyMODINIT_FUNC PyInit__serial()
{
    return PyModuleDef_Init(&definition);
}
