/* Opening and describing devices. Python holds one as its address. */
#include "core.h"

static PyObject *open_device(PyObject *args) {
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

static PyObject *close_device(PyObject *args) {
    tn_device *dev;
    if (!PyArg_ParseTuple(args, "O&", parse_device, &dev))
        return NULL;
    tn_close(dev);
    Py_RETURN_NONE;
}

static PyObject *device_count(PyObject *Py_UNUSED(args)) { return PyLong_FromSize_t(tn_device_count()); }

static PyObject *device_stats(PyObject *args) {
    tn_device *dev;
    if (!PyArg_ParseTuple(args, "O&", parse_device, &dev))
        return NULL;
    tn_stats s;
    tn_status status = tn_device_stats(dev, &s, sizeof s);
    if (status != TN_OK)
        return check(status);
    return Py_BuildValue("{sKsKsKsKsKsKsK}", "bytes_in_use", s.bytes_in_use, "bytes_pooled", s.bytes_pooled,
                         "bytes_peak", s.bytes_peak, "host_bytes", s.host_bytes, "kernels", s.kernels, "compiles",
                         s.compiles, "plans", s.plans);
}

const scoped_function device_functions[] = {
    {"open_device", open_device},
    {"close_device", close_device},
    {"device_count", device_count},
    {"device_stats", device_stats},
    {0},
};
