/* The type Array: its lifetime and its attributes. tenon/_array.py adds the methods that need no speed. */
#include "core.h"

PyObject *wrap(tn_tensor t) {
    tn_status status = tn_check(t);
    array *self = status == TN_OK ? PyObject_New(array, array_type) : (array *)check(status);
    if (self)
        self->tensor = t;
    else
        tn_free(t);
    return (PyObject *)self;
}

static void release(PyObject *self) {
    tn_free(tensor_of(self));
    PyObject_Free(self);
    Py_DECREF(array_type);
}

int replace(PyObject *self, PyObject *result) {
    if (!result)
        return -1;
    tn_tensor old = tensor_of(self);
    ((array *)self)->tensor = tensor_of(result);
    ((array *)result)->tensor = old;
    Py_DECREF(result);
    return 0;
}

tn_tensor operand(PyObject *object, PyObject *other) {
    if (is_array(object))
        return tensor_of(object);
    if (is_array(other)) {
        if (PyFloat_Check(object))
            return tn_num(PyFloat_AsDouble(object));
        if (PyComplex_Check(object))
            return tn_complex_num(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
        int overflow = 1;
        long long value = PyLong_CheckExact(object) ? PyLong_AsLongLongAndOverflow(object, &overflow) : 0;
        if (!overflow)
            return tn_int(value);
    }
    PyObject *converted = PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(convert_operand, object, other, NULL);
    if (!converted)
        return TN_NONE;
    tn_tensor t = tn_detach(tensor_of(converted));
    Py_DECREF(converted);
    return t;
}

static PyObject *shape(PyObject *self, void *Py_UNUSED(closure)) {
    tn_shape sizes = tn_shape_of(tensor_of(self));
    PyObject *tuple = PyTuple_New(sizes.rank);
    for (int d = 0; tuple && d < sizes.rank; d++) {
        PyObject *size = PyLong_FromLongLong(sizes.size[d]);
        if (!size || PyTuple_SetItem(tuple, d, size) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *rank(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(tn_shape_of(tensor_of(self)).rank);
}

static PyObject *count(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(tn_count(tensor_of(self)));
}

static PyObject *dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_XNewRef(PyTuple_GetItem(dtypes, tn_dtype_of(tensor_of(self))));
}

static PyObject *address(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(tn_device_of(tensor_of(self)));
}

PyObject *create_array_type(void) {
    static PyGetSetDef attributes[] = {
        {"shape", shape, NULL, "The size of each axis.", NULL},
        {"ndim", rank, NULL, "The number of axes.", NULL},
        {"size", count, NULL, "The number of elements.", NULL},
        {"dtype", dtype, NULL, "The type of the elements.", NULL},
        {"_device_address", address, NULL, NULL, NULL},
        {0},
    };
    PyType_Slot slots[64] = {
        {Py_tp_doc, "An array on one device, computed when its value is needed. tenon.asarray makes one."},
        {Py_tp_dealloc, release},
        {Py_tp_getset, attributes},
        {Py_mp_subscript, get_item},
        {Py_mp_ass_subscript, set_item},
    };
    PyType_Slot *next = slots;
    while (next->slot)
        next++;
    for (const PyType_Slot *slot = operator_slots; slot->slot; slot++)
        *next++ = *slot;
    PyType_Spec spec = {"tenon.Array", sizeof(array), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return PyType_FromSpec(&spec);
}
