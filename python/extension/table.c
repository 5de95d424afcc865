/* Calls through the library's table of expression functions, which gives Python every operation that C has. A call is
 * written out as an expression, in which the arrays are named a0, a1 and so on. */
#include "core.h"
#include <string.h>

typedef struct buffer {
    char *data;
    size_t length, capacity;
} buffer;

typedef struct expression {
    buffer text, names, tensors;
    PyObject *place;  /* where other arguments become arrays: an array, a device, or None */
    bool has_inexact; /* whether any argument is an array of floats, or names a type */
} expression;

/* A zero follows the data. */
static bool append(buffer *to, const void *data, size_t bytes) {
    if (to->length + bytes >= to->capacity) {
        char *grown = PyMem_Realloc(to->data, 2 * (to->length + bytes) + 128);
        if (!grown)
            return PyErr_NoMemory();
        to->data = grown, to->capacity = 2 * (to->length + bytes) + 128;
    }
    memcpy(to->data + to->length, data, bytes);
    to->data[to->length += bytes] = 0;
    return true;
}

static bool say(buffer *to, const char *text) { return text && append(to, text, strlen(text)); }
static size_t tensor_count(const expression *e) { return e->tensors.length / sizeof(tn_tensor); }
static bool is_sequence(PyObject *value) { return PyTuple_Check(value) || PyList_Check(value); }

/* It consumes `text`, which may be NULL after a failure. */
static bool say_object(buffer *to, PyObject *text) {
    bool is_said = text && say(to, PyUnicode_AsUTF8AndSize(text, NULL));
    Py_XDECREF(text);
    return is_said;
}

static bool spell_tensor(expression *e, tn_tensor t) {
    char name[24];
    snprintf(name, sizeof name, ",a%zu", tensor_count(e));
    e->has_inexact |= is_inexact(tn_dtype_of(t));
    return !PyErr_Occurred() && say(&e->text, name + 1) && say(&e->names, name + !e->names.length) &&
           append(&e->tensors, &t, sizeof t);
}

static bool spell(expression *e, PyObject *value);

static bool spell_items(expression *e, PyObject *sequence, Py_ssize_t first) {
    bool is_spelled = Py_EnterRecursiveCall(" in an argument") == 0;
    if (!is_spelled)
        return false;
    for (Py_ssize_t i = first; is_spelled && i < PySequence_Size(sequence); i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        is_spelled = item && spell(e, item) && say(&e->text, ",");
        Py_XDECREF(item);
    }
    Py_LeaveRecursiveCall();
    return is_spelled;
}

/* What the package makes of a value that has no spelling, or of a first argument that may be data. */
static bool spell_converted(expression *e, PyObject *value, PyObject *is_first) {
    PyObject *converted = PyObject_CallFunctionObjArgs(package.argument, value, e->place, is_first, NULL);
    if (converted && is_array(converted))
        return spell_tensor(e, take_value(converted));
    bool is_spelled = converted && spell(e, converted);
    Py_XDECREF(converted);
    return is_spelled;
}

static bool spell_complex(expression *e, PyObject *number) {
    PyObject *parts = Py_BuildValue("dd", PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
    bool is_spelled = parts && say(&e->text, "complex") && spell(e, parts);
    Py_XDECREF(parts);
    return is_spelled;
}

static bool spell(expression *e, PyObject *value) {
    if (is_array(value))
        return spell_tensor(e, value_of(as_array(value)));
    if (value == Py_None || PyBool_Check(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
        PyUnicode_CheckExact(value))
        return say_object(&e->text, PyObject_Repr(value));
    if (is_sequence(value))
        return say(&e->text, "(") && spell_items(e, value, 0) && say(&e->text, ")");
    if (PyComplex_CheckExact(value))
        return spell_complex(e, value);
    for (Py_ssize_t type = 0; type < PyList_Size(package.dtypes); type++)
        if (value == PyList_GetItem(package.dtypes, type)) {
            e->has_inexact = true;
            return say(&e->text, tn_dtype_name((tn_dtype)type));
        }
    return spell_converted(e, value, Py_False);
}

/* The first array among the arguments, or at the head of a list of them; or None. It is borrowed. */
static PyObject *first_array(PyObject *args) {
    for (Py_ssize_t i = 1; i < PyTuple_Size(args); i++) {
        PyObject *value = PyTuple_GetItem(args, i);
        if (is_sequence(value) && PySequence_Size(value) > 0)
            value = PyTuple_Check(value) ? PyTuple_GetItem(value, 0) : PyList_GetItem(value, 0);
        if (is_array(value))
            return value;
    }
    return Py_None;
}

/* `args` starts with the function's name. Only functions that make arrays from nothing are given a `device`. */
static bool spell_call(expression *e, PyObject *args, PyObject *keywords) {
    PyObject *device = keywords ? PyDict_GetItemString(keywords, "device") : NULL, *key, *value;
    e->place = device ? device : first_array(args);
    bool starts_with_data = !device && e->place == Py_None && PyTuple_Size(args) > 1;
    if (!say_object(&e->text, Py_XNewRef(PyTuple_GetItem(args, 0))) || !say(&e->text, "(") ||
        (starts_with_data && !(spell_converted(e, PyTuple_GetItem(args, 1), Py_True) && say(&e->text, ","))) ||
        !spell_items(e, args, 1 + starts_with_data))
        return false;
    for (Py_ssize_t next = 0; keywords && PyDict_Next(keywords, &next, &key, &value);)
        if (PyUnicode_CompareWithASCIIString(key, "device") != 0 &&
            !(say_object(&e->text, Py_NewRef(key)) && say(&e->text, "=") && spell(e, value) && say(&e->text, ",")))
            return false;
    return say(&e->text, ")");
}

static tn_device *device_at(PyObject *place) {
    if (is_array(place))
        return tn_device_of(as_array(place)->owner->tensor);
    PyObject *address = PyObject_CallFunctionObjArgs(package.address_of_device, place, NULL);
    tn_device *dev = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    return dev;
}

/* Where C takes f32 for integers, NumPy's programs expect f64. Tells whether it has cast the first array for that. */
static bool widen(expression *e, size_t count, const tn_tensor *results) {
    bool has_narrow_result = false;
    for (size_t i = 0; i < count; i++)
        has_narrow_result |= tn_dtype_of(results[i]) == TN_F32 || tn_dtype_of(results[i]) == TN_C64;
    if (e->has_inexact || !e->tensors.length || !has_narrow_result)
        return false;
    tn_tensor *first = (tn_tensor *)e->tensors.data;
    *first = as_floats(*first);
    e->has_inexact = true;
    return tn_dtype_of(*first) == TN_F64;
}

/* The caller wrote no expression, so the column in a message means nothing. */
static PyObject *refuse(tn_status status) {
    const char *column = strstr(tn_error(), "column "), *cause = column ? strstr(column, ": ") : NULL;
    return fail(status, cause ? cause + 2 : tn_error());
}

static PyObject *evaluate(expression *e, tn_device *dev, size_t room) {
    tn_tensor *results = PyMem_Malloc(room * sizeof *results);
    if (!results)
        return PyErr_NoMemory();
    size_t count = room;
    tn_status status;
    WITHOUT_GIL(status = tn_expr_many(dev, e->text.data, e->names.data, tensor_count(e),
                                      (const tn_tensor *)e->tensors.data, &count, results));
    PyObject *tuple = count > room               ? evaluate(e, dev, count)
                      : status != TN_OK          ? refuse(status)
                      : widen(e, count, results) ? evaluate(e, dev, room)
                                                 : wrap_many(status, count, results);
    PyMem_Free(results);
    return tuple;
}

static PyObject *call_many(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    enum { USUAL_RESULTS = 4 };
    tn_scope scope = begin();
    expression e = {0};
    tn_device *dev = spell_call(&e, args, keywords) ? device_at(e.place) : NULL;
    PyObject *results = dev ? evaluate(&e, dev, USUAL_RESULTS) : NULL;
    PyMem_Free(e.text.data);
    PyMem_Free(e.names.data);
    PyMem_Free(e.tensors.data);
    return end(scope, results);
}

static PyObject *call(PyObject *module, PyObject *args, PyObject *keywords) {
    PyObject *results = call_many(module, args, keywords);
    PyObject *first = results ? Py_XNewRef(PyTuple_GetItem(results, 0)) : NULL;
    Py_XDECREF(results);
    return first;
}

static PyObject *function_at(PyObject *Py_UNUSED(module), PyObject *index) {
    const char *topic, *name, *parameters;
    if (tn_expr_function_at(PyLong_AsSize_t(index), &topic, &name, &parameters))
        return Py_BuildValue("sss", topic, name, parameters);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

PyMethodDef table_functions[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_VARARGS | METH_KEYWORDS, NULL},
    {"call_many", (PyCFunction)(void (*)(void))call_many, METH_VARARGS | METH_KEYWORDS, NULL},
    {"function_at", function_at, METH_O, NULL},
    {0},
};
