/* Arrays in files, and ONNX models. */
#include "core.h"

static PyObject *load_archive(tn_device *dev, const char *path) {
    tn_archive *archive;
    tn_status status = tn_archive_open(path, &archive);
    PyObject *arrays = status == TN_OK ? PyDict_New() : check(status);
    for (size_t i = 0; arrays && i < tn_archive_count(archive); i++) {
        const char *name = tn_archive_name(archive, i);
        tn_tensor t;
        WITHOUT_GIL(t = tn_archive_load(dev, archive, name));
        PyObject *x = wrap(t);
        if (!x || PyDict_SetItemString(arrays, name, x) < 0 || PyErr_CheckSignals() < 0)
            Py_CLEAR(arrays);
        Py_XDECREF(x);
    }
    tn_archive_close(archive);
    return arrays;
}

static PyObject *load(PyObject *args) {
    tn_device *dev;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", parse_device, &dev, &path))
        return NULL;
    tn_format format = tn_format_of(path);
    if (format == TN_FORMAT_NPZ || format == TN_FORMAT_SAFETENSORS || format == TN_FORMAT_GGUF)
        return load_archive(dev, path);
    tn_tensor t;
    WITHOUT_GIL(t = tn_load(dev, path));
    return wrap(t);
}

static PyObject *save(PyObject *args) {
    const char *path;
    tn_tensor t;
    if (!PyArg_ParseTuple(args, "yO&", &path, parse_tensor, &t))
        return NULL;
    tn_status status;
    WITHOUT_GIL(status = tn_save(t, path));
    return check(status);
}

static PyObject *save_archive(PyObject *args) {
    const char *path;
    PyObject *keys, *arrays;
    if (!PyArg_ParseTuple(args, "yOO!", &path, &keys, &PyTuple_Type, &arrays))
        return NULL;
    size_t n = (size_t)PyTuple_Size(arrays);
    const char **names = PyMem_Calloc(n + 1, sizeof *names);
    if (!names)
        return PyErr_NoMemory();
    tn_tensor *tensors = tensors_of(arrays, 0);
    for (size_t i = 0; i < n && !PyErr_Occurred(); i++)
        PyArg_Parse(PyTuple_GetItem(keys, (Py_ssize_t)i), "s", &names[i]);
    tn_status status = TN_ERR_ARGUMENT;
    if (!PyErr_Occurred())
        WITHOUT_GIL(status = tn_archive_save(n, names, tensors, path));
    PyMem_Free(tensors);
    PyMem_Free(names);
    return check(status);
}

static const char model_tag[] = "tn_onnx";

static void close_model(PyObject *capsule) { tn_onnx_close(PyCapsule_GetPointer(capsule, model_tag)); }

static PyObject *names_of(const tn_onnx *model, size_t n,
                          tn_status (*describe)(const tn_onnx *, size_t, tn_onnx_info *, size_t)) {
    PyObject *names = PyList_New((Py_ssize_t)n);
    for (size_t i = 0; names && i < n; i++) {
        tn_onnx_info info;
        tn_status status = describe(model, i, &info, sizeof info);
        PyObject *name = status == TN_OK ? PyUnicode_FromString(info.name) : check(status);
        if (!name || PyList_SetItem(names, (Py_ssize_t)i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *open_model(PyObject *args) {
    tn_device *dev;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", parse_device, &dev, &path))
        return NULL;
    tn_onnx *model;
    tn_status status;
    WITHOUT_GIL(status = tn_onnx_open(dev, path, &model));
    if (status != TN_OK)
        return check(status);
    return Py_BuildValue("NNN", PyCapsule_New(model, model_tag, close_model),
                         names_of(model, tn_onnx_input_count(model), tn_onnx_describe_input),
                         names_of(model, tn_onnx_output_count(model), tn_onnx_describe_output));
}

static PyObject *run_model(PyObject *args) {
    PyObject *capsule, *inputs;
    tn_onnx *model = PyArg_ParseTuple(args, "OO", &capsule, &inputs) ? PyCapsule_GetPointer(capsule, model_tag) : NULL;
    if (!model)
        return NULL;
    size_t count = tn_onnx_output_count(model);
    tn_tensor *tensors = tensors_of(inputs, count);
    if (!tensors)
        return NULL;
    size_t n = (size_t)PyTuple_Size(inputs);
    tn_status status;
    INTERRUPTIBLY(status = tn_onnx_run(model, NULL, n, tensors, count, tensors + n));
    PyObject *outputs = wrap_many(status, count, tensors + n);
    PyMem_Free(tensors);
    return outputs;
}

const scoped_function file_functions[] = {
    {"load", load},
    {"save", save},
    {"save_archive", save_archive},
    {"onnx_open", open_model},
    {"onnx_run", run_model},
    {0},
};
