/* Elements to and from Python's buffers and other devices, and waiting for them. */
#include "core.h"

static PyObject *upload(PyObject *args) {
    tn_device *dev;
    int type;
    tn_shape shape;
    Py_buffer data;
    if (!PyArg_ParseTuple(args, "O&iO&y*", parse_device, &dev, &type, parse_shape, &shape, &data))
        return NULL;
    tn_tensor t;
    WITHOUT_GIL(t = tn_from(dev, (tn_dtype)type, shape, data.buf));
    PyBuffer_Release(&data);
    return wrap(t);
}

static PyObject *download(PyObject *args) {
    tn_tensor t;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "O&w*", parse_tensor, &t, &out))
        return NULL;
    tn_status status;
    WITHOUT_GIL(status = tn_read(t, out.buf, (size_t)out.len));
    PyBuffer_Release(&out);
    return check(status);
}

static PyObject *move(PyObject *args) {
    tn_tensor t;
    tn_device *dev;
    if (!PyArg_ParseTuple(args, "O&O&", parse_tensor, &t, parse_device, &dev))
        return NULL;
    WITHOUT_GIL(t = tn_to(t, dev));
    return wrap(t);
}

static PyObject *compute(PyObject *arrays) {
    size_t n = (size_t)PyTuple_Size(arrays);
    tn_tensor *tensors = tensors_of(arrays, 0);
    if (!tensors)
        return NULL;
    tn_status status;
    WITHOUT_GIL(status = tn_eval(n, tensors));
    for (size_t i = 0; i < n && status == TN_OK; i++)
        WITHOUT_GIL(status = tn_sync(tn_device_of(tensors[i])));
    PyMem_Free(tensors);
    return check(status);
}

const scoped_function transfer_functions[] = {
    {"upload", upload}, {"download", download}, {"move", move}, {"compute", compute}, {0},
};
