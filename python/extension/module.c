/* The module itself: scopes and exceptions, devices, expressions and gradients. */
#include "core.h"

PyTypeObject *array_type;
PyObject *dtypes, *exceptions, *convert_operand;

static _Thread_local bool recording;

tn_scope begin(void) { return recording ? tn_scope_begin() : tn_scope_begin_no_grad(); }

PyObject *check(tn_status status) {
    if (status == TN_OK)
        Py_RETURN_NONE;
    if (PyErr_Occurred())
        return NULL;
    bool is_known = (Py_ssize_t)status < PyTuple_Size(exceptions);
    return PyErr_Format(is_known ? PyTuple_GetItem(exceptions, status) : PyExc_RuntimeError, "%s", tn_error());
}

PyObject *finish(tn_scope scope, tn_tensor result) {
    if (!PyErr_Occurred())
        return wrap(tn_scope_return(scope, result));
    tn_scope_end(scope);
    return NULL;
}

PyObject *finish_many(tn_scope scope, tn_status status, size_t n, const tn_tensor *results) {
    PyObject *tuple = status == TN_OK ? PyTuple_New((Py_ssize_t)n) : check(status);
    for (size_t i = 0; tuple && i < n; i++) {
        PyObject *item = wrap(tn_keep(results[i]));
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(tuple);
    }
    tn_scope_end(scope);
    return tuple;
}

int parse_tensor(PyObject *object, void *tensor) {
    if (object != Py_None && !is_array(object)) {
        PyErr_Format(PyExc_TypeError, "expected an array of Tenon's, not %R", Py_TYPE(object));
        return 0;
    }
    *(tn_tensor *)tensor = object == Py_None ? TN_NONE : tensor_of(object);
    return 1;
}

int parse_device(PyObject *object, void *device) {
    *(tn_device **)device = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

int parse_shape(PyObject *object, void *shape) {
    Py_ssize_t rank = PyTuple_Size(object);
    if (rank > TN_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, not %zd", TN_MAX_RANK, rank);
    tn_shape *out = shape;
    out->rank = (int32_t)rank;
    for (Py_ssize_t d = 0; d < rank && !PyErr_Occurred(); d++)
        out->size[d] = PyLong_AsLongLong(PyTuple_GetItem(object, d));
    return !PyErr_Occurred();
}

tn_tensor *tensors_of(PyObject *tuple, size_t spare) {
    Py_ssize_t n = PyTuple_Size(tuple);
    if (n < 0)
        return NULL;
    tn_tensor *tensors = PyMem_Calloc((size_t)n + spare + 1, sizeof *tensors);
    if (!tensors)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; tensors && i < n; i++)
        if (!parse_tensor(PyTuple_GetItem(tuple, i), &tensors[i])) {
            PyMem_Free(tensors);
            return NULL;
        }
    return tensors;
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args) {
    if (!PyArg_ParseTuple(args, "OOO", &dtypes, &exceptions, &convert_operand))
        return NULL;
    Py_INCREF(args); /* for good */
    Py_RETURN_NONE;
}

static PyObject *open_device(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *spec;
    if (!PyArg_ParseTuple(args, "z", &spec))
        return NULL;
    tn_device *dev;
    tn_device_info info;
    tn_status status;
    WITHOUT_GIL(status = tn_open(spec, &dev));
    if (status != TN_OK || (status = tn_device_describe(dev, &info, sizeof info)) != TN_OK)
        return check(status);
    return Py_BuildValue("NssN", PyLong_FromVoidPtr(dev), info.spec, info.name, PyBool_FromLong(info.has_f64));
}

static PyObject *close_device(PyObject *Py_UNUSED(module), PyObject *address) {
    tn_device *dev;
    if (!parse_device(address, &dev))
        return NULL;
    tn_close(dev);
    Py_RETURN_NONE;
}

static PyObject *device_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyLong_FromSize_t(tn_device_count());
}

static PyObject *device_stats(PyObject *Py_UNUSED(module), PyObject *address) {
    tn_device *dev;
    if (!parse_device(address, &dev))
        return NULL;
    tn_stats s;
    tn_status status = tn_device_stats(dev, &s, sizeof s);
    if (status != TN_OK)
        return check(status);
    return Py_BuildValue("{sKsKsKsKsKsKsK}", "bytes_in_use", s.bytes_in_use, "bytes_pooled", s.bytes_pooled,
                         "bytes_peak", s.bytes_peak, "host_bytes", s.host_bytes, "kernels", s.kernels, "compiles",
                         s.compiles, "plans", s.plans);
}

static PyObject *compute(PyObject *Py_UNUSED(module), PyObject *arrays) {
    tn_tensor *tensors = tensors_of(arrays, 0);
    if (!tensors)
        return NULL;
    size_t n = (size_t)PyTuple_Size(arrays);
    tn_status status;
    WITHOUT_GIL(status = tn_eval(n, tensors));
    for (size_t i = 0; i < n && status == TN_OK; i++)
        WITHOUT_GIL(status = tn_sync(tn_device_of(tensors[i])));
    PyMem_Free(tensors);
    return check(status);
}

static PyObject *evaluate_into(size_t room, tn_device *dev, const char *text, const char *names, PyObject *arrays) {
    tn_tensor *tensors = tensors_of(arrays, room);
    if (!tensors)
        return NULL;
    size_t n = (size_t)PyTuple_Size(arrays), count = room;
    tn_scope scope = begin();
    tn_status status;
    WITHOUT_GIL(status = tn_expr_many(dev, text, names, n, tensors, &count, tensors + n));
    PyObject *results = finish_many(scope, status, count, tensors + n);
    PyMem_Free(tensors);
    if (count <= room)
        return results;
    PyErr_Clear();
    return evaluate_into(count, dev, text, names, arrays);
}

static PyObject *evaluate(PyObject *Py_UNUSED(module), PyObject *args) {
    tn_device *dev;
    const char *text, *names;
    PyObject *arrays;
    if (!PyArg_ParseTuple(args, "O&ssO", parse_device, &dev, &text, &names, &arrays))
        return NULL;
    return evaluate_into(4, dev, text, names, arrays);
}

static PyObject *function_at(PyObject *Py_UNUSED(module), PyObject *index) {
    const char *topic, *name, *parameters;
    if (tn_expr_function_at(PyLong_AsSize_t(index), &topic, &name, &parameters))
        return Py_BuildValue("sss", topic, name, parameters);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *on) {
    bool was_on = recording;
    recording = on == Py_True;
    return PyBool_FromLong(was_on);
}

static PyObject *gradients(PyObject *Py_UNUSED(module), PyObject *args) {
    tn_tensor y;
    PyObject *arrays;
    if (!PyArg_ParseTuple(args, "O&O!", parse_tensor, &y, &PyTuple_Type, &arrays))
        return NULL;
    size_t n = (size_t)PyTuple_Size(arrays);
    tn_tensor *tensors = tensors_of(arrays, n);
    if (!tensors)
        return NULL;
    tn_scope scope = begin();
    tn_status status;
    WITHOUT_GIL(status = tn_grad(y, n, tensors, tensors + n));
    PyObject *results = finish_many(scope, status, n, tensors + n);
    PyMem_Free(tensors);
    return results;
}

static PyMethodDef functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"open_device", open_device, METH_VARARGS, NULL},
    {"close_device", close_device, METH_O, NULL},
    {"device_count", device_count, METH_NOARGS, NULL},
    {"device_stats", device_stats, METH_O, NULL},
    {"compute", compute, METH_O, NULL},
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {"function_at", function_at, METH_O, NULL},
    {"record", record, METH_O, NULL},
    {"gradients", gradients, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core", .m_size = -1};
    PyMethodDef *parts[] = {functions,        elementwise_functions, transfer_functions,
                            sparse_functions, file_functions,        kernel_functions};
    array_type = (PyTypeObject *)create_array_type();
    PyObject *module = array_type ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, array_type) < 0 || PyModule_AddStringConstant(module, "version", tn_version()) < 0))
        Py_CLEAR(module);
    for (size_t i = 0; module && i < sizeof parts / sizeof *parts; i++)
        if (PyModule_AddFunctions(module, parts[i]) < 0)
            Py_CLEAR(module);
    return module;
}
