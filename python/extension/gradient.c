/* History, and gradients through it. */
#include "core.h"

static PyObject *record(PyObject *args) {
    int on;
    return PyArg_ParseTuple(args, "p", &on) ? PyBool_FromLong(set_recording(on)) : NULL;
}

static PyObject *gradients(PyObject *args) {
    tn_tensor y;
    PyObject *arrays;
    if (!PyArg_ParseTuple(args, "O&O!", parse_tensor, &y, &PyTuple_Type, &arrays))
        return NULL;
    size_t n = (size_t)PyTuple_Size(arrays);
    tn_tensor *tensors = tensors_of(arrays, n);
    if (!tensors)
        return NULL;
    tn_status status;
    WITHOUT_GIL(status = tn_grad(y, n, tensors, tensors + n));
    PyObject *results = wrap_many(status, n, tensors + n);
    PyMem_Free(tensors);
    return results;
}

const scoped_function gradient_functions[] = {{"record", record}, {"gradients", gradients}, {0}};
