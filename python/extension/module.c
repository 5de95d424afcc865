/* The module itself, which gathers the functions of the other files. */
#include "core.h"

PyTypeObject *array_type;
struct package package;

static PyObject *configure(PyObject *args) {
    if (!PyArg_ParseTuple(args, "OOOOOO", &package.dtypes, &package.bfloat16, &package.exceptions, &package.operand,
                          &package.argument, &package.address_of_device))
        return NULL;
    Py_INCREF(args); /* for good */
    Py_RETURN_NONE;
}

/* `row` is the address of a scoped_function. */
static PyObject *call_in_scope(PyObject *row, PyObject *args) {
    const scoped_function *function = PyLong_AsVoidPtr(row);
    tn_scope scope = begin();
    return end(scope, function->run(args));
}

static bool add_scoped(PyObject *module, const scoped_function *function) {
    static PyMethodDef definition = {"call_in_scope", call_in_scope, METH_VARARGS, NULL};
    PyObject *row = PyLong_FromVoidPtr((void *)function);
    PyObject *callable = row ? PyCFunction_New(&definition, row) : NULL;
    bool is_added = PyModule_AddObjectRef(module, function->name, callable) == 0;
    Py_XDECREF(row);
    Py_XDECREF(callable);
    return is_added;
}

/* The functions that the package exports as they are have a module of their own. */
static bool add_elementwise(void) {
    PyObject *module = PyImport_AddModule("tenon._elementwise");
    return module && PyModule_AddFunctions(module, elementwise_functions) == 0;
}

static bool fill(PyObject *module) {
    static const scoped_function own_functions[] = {{"configure", configure}, {0}};
    const scoped_function *parts[] = {own_functions,    device_functions,   dlpack_functions,
                                      file_functions,   gradient_functions, kernel_functions,
                                      sparse_functions, transfer_functions, view_functions};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const scoped_function *function = parts[i]; function->name; function++)
            if (!add_scoped(module, function))
                return false;
    return add_elementwise() && PyModule_AddFunctions(module, table_functions) == 0 &&
           PyModule_AddType(module, array_type) == 0 &&
           PyModule_AddStringConstant(module, "version", tn_version()) == 0;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core", .m_size = -1};
    array_type = (PyTypeObject *)create_array_type();
    PyObject *module = array_type ? PyModule_Create(&definition) : NULL;
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
