/* Elements to and from Python's buffers, other devices and DLPack. */
#include "core.h"
#include <dlpack/dlpack.h>

static PyObject *upload(PyObject *Py_UNUSED(module), PyObject *args) {
    tn_device *dev;
    int type;
    tn_shape shape;
    Py_buffer data;
    if (!PyArg_ParseTuple(args, "O&iO&y*", parse_device, &dev, &type, parse_shape, &shape, &data))
        return NULL;
    tn_scope scope = begin();
    tn_tensor t;
    WITHOUT_GIL(t = tn_from(dev, (tn_dtype)type, shape, data.buf));
    PyBuffer_Release(&data);
    return finish(scope, t);
}

static PyObject *download(PyObject *Py_UNUSED(module), PyObject *args) {
    tn_tensor t;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "O&w*", parse_tensor, &t, &out))
        return NULL;
    tn_status status;
    WITHOUT_GIL(status = tn_read(t, out.buf, (size_t)out.len));
    PyBuffer_Release(&out);
    return check(status);
}

static PyObject *move(PyObject *Py_UNUSED(module), PyObject *args) {
    tn_tensor t;
    tn_device *dev;
    if (!PyArg_ParseTuple(args, "O&O&", parse_tensor, &t, parse_device, &dev))
        return NULL;
    tn_scope scope = begin();
    WITHOUT_GIL(t = tn_to(t, dev));
    return finish(scope, t);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void release_unless_taken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
        managed->deleter(managed);
    }
}

static PyObject *lend(PyObject *Py_UNUSED(module), PyObject *x) {
    tn_tensor t;
    if (!parse_tensor(x, &t))
        return NULL;
    DLManagedTensor *managed;
    tn_status status;
    WITHOUT_GIL(status = tn_to_dlpack(t, &managed));
    if (status != TN_OK)
        return check(status);
    PyObject *capsule = PyCapsule_New(managed, "dltensor", release_unless_taken);
    if (!capsule)
        managed->deleter(managed);
    return capsule;
}

PyMethodDef transfer_functions[] = {
    {"upload", upload, METH_VARARGS, NULL},
    {"download", download, METH_VARARGS, NULL},
    {"move", move, METH_VARARGS, NULL},
    {"lend", lend, METH_O, NULL},
    {0},
};
