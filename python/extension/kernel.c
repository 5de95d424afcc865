/* The user's OpenCL kernels. */
#include "core.h"

static const char kernel_tag[] = "tn_kernel";

static void free_kernel(PyObject *capsule) { tn_kernel_free(PyCapsule_GetPointer(capsule, kernel_tag)); }

static PyObject *build(PyObject *args) {
    tn_kernel_build_options options;
    tn_kernel_build_defaults(&options, sizeof options);
    tn_device *dev;
    const char *source, *name;
    if (!PyArg_ParseTuple(args, "O&szz", parse_device, &dev, &source, &name, &options.compiler_options))
        return NULL;
    tn_kernel *kernel;
    tn_status status;
    WITHOUT_GIL(status = tn_kernel_build_with(dev, source, name, &kernel, &options));
    return status == TN_OK ? PyCapsule_New(kernel, kernel_tag, free_kernel) : check(status);
}

/* From a pair of a letter and a value: an array to read or to write, or the bytes of a scalar. */
static bool parse_argument(PyObject *pair, tn_arg *argument) {
    int role;
    PyObject *value;
    tn_tensor t;
    if (!PyArg_ParseTuple(pair, "CO", &role, &value))
        return false;
    if (role == 'b')
        *argument = tn_arg_bytes(PyBytes_AsString(value), (size_t)PyBytes_Size(value));
    else if (parse_tensor(value, &t))
        *argument = role == 'w' ? tn_arg_inout(t) : tn_arg_in(t);
    return !PyErr_Occurred();
}

static PyObject *run(PyObject *args) {
    tn_kernel_run_options options;
    tn_kernel_run_defaults(&options, sizeof options);
    tn_shape range;
    PyObject *capsule, *pairs;
    if (!PyArg_ParseTuple(args, "OO&O&O!", &capsule, parse_shape, &range, parse_shape, &options.group, &PyTuple_Type,
                          &pairs))
        return NULL;
    size_t n = (size_t)PyTuple_Size(pairs);
    tn_arg *arguments = PyMem_Calloc(n + 1, sizeof *arguments);
    if (!arguments)
        return PyErr_NoMemory();
    tn_kernel *kernel = PyCapsule_GetPointer(capsule, kernel_tag);
    bool is_ready = kernel != NULL;
    for (size_t i = 0; is_ready && i < n; i++)
        is_ready = parse_argument(PyTuple_GetItem(pairs, (Py_ssize_t)i), &arguments[i]);
    tn_status status = TN_ERR_ARGUMENT;
    if (is_ready)
        WITHOUT_GIL(status = tn_kernel_run_with(kernel, range, n, arguments, &options));
    PyMem_Free(arguments);
    return check(status);
}

const scoped_function kernel_functions[] = {
    {"kernel_build", build},
    {"kernel_run", run},
    {0},
};
