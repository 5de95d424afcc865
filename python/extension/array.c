/* The type Array: its lifetime and its attributes. tenon/_array.py adds the methods that need no speed. */
#include "core.h"

PyObject *adopt(tn_tensor kept) {
    array *self = PyObject_New(array, array_type);
    if (!self) {
        tn_free(kept);
        return NULL;
    }
    self->owner = self;
    self->tensor = kept;
    self->waiting_since = backlog_since();
    self->layout.shape = tn_shape_of(kept);
    make_dense(&self->layout);
    backlog_add(count_of(self));
    tn_status status = self->layout.shape.rank ? TN_OK : tn_check(kept); /* an error tensor has rank 0 */
    if (status == TN_OK)
        return (PyObject *)self;
    fail(status, tn_message(kept));
    Py_DECREF((PyObject *)self);
    return NULL;
}

PyObject *wrap(tn_tensor t) { return PyErr_Occurred() ? NULL : adopt(tn_keep(t)); }

/* Freeing a large value may start the work that still holds it. */
static void release(PyObject *object) {
    array *self = as_array(object);
    if (self->owner != self)
        Py_DECREF((PyObject *)self->owner);
    else if (count_of(self) >= MANY_ELEMENTS)
        WITHOUT_GIL(tn_free(self->tensor));
    else
        tn_free(self->tensor);
    PyObject_Free(self);
    Py_DECREF((PyObject *)array_type);
}

tn_dtype type_of(const array *self) {
    tn_dtype type = tn_dtype_of(self->owner->tensor);
    return self->layout.part == WHOLE ? type : type == TN_C64 ? TN_F32 : TN_F64;
}

/* TN_NONE if `object` is no number that a weak scalar holds. */
static tn_tensor weak_scalar(PyObject *object) {
    if (PyFloat_Check(object))
        return tn_num(PyFloat_AsDouble(object));
    if (PyBool_Check(object))
        return tn_not_equal(tn_int(object == Py_True), tn_int(0));
    int overflow = 1;
    long long value = PyLong_CheckExact(object) ? PyLong_AsLongLongAndOverflow(object, &overflow) : 0;
    if (!overflow)
        return tn_int(value);
    return PyComplex_Check(object) ? tn_complex_num(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object))
                                   : TN_NONE;
}

tn_tensor operand(PyObject *object, PyObject *other) {
    if (is_array(object))
        return value_of(as_array(object));
    tn_tensor t = is_array(other) ? weak_scalar(object) : TN_NONE;
    if (t.handle || PyErr_Occurred())
        return t;
    return take_value(PyObject_CallFunctionObjArgs(package.operand, object, other, NULL));
}

tn_tensor as_floats(tn_tensor t) {
    tn_device_info info;
    if (is_inexact(tn_dtype_of(t)) || !tn_device_of(t) ||
        tn_device_describe(tn_device_of(t), &info, sizeof info) != TN_OK)
        return t;
    return tn_cast(t, info.has_f64 ? TN_F64 : TN_F32);
}

static PyObject *shape(PyObject *self, void *Py_UNUSED(closure)) {
    const tn_shape *sizes = &as_array(self)->layout.shape;
    PyObject *tuple = PyTuple_New(sizes->rank);
    for (int d = 0; tuple && d < sizes->rank; d++) {
        PyObject *size = PyLong_FromLongLong(sizes->size[d]);
        if (!size || PyTuple_SetItem(tuple, d, size) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *rank(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(as_array(self)->layout.shape.rank);
}

static PyObject *count(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(count_of(as_array(self)));
}

static PyObject *dtype(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *known = PyList_GetItem(package.dtypes, type_of(as_array(self)));
    return known == Py_None ? PyObject_CallNoArgs(package.bfloat16) : Py_XNewRef(known);
}

static PyObject *base(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *owner = (PyObject *)as_array(self)->owner;
    return Py_NewRef(owner == self ? Py_None : owner);
}

static PyObject *address(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(tn_device_of(as_array(self)->owner->tensor));
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(args)) {
    tn_scope scope = begin();
    return finish(scope, value_of(as_array(self)));
}

PyObject *create_array_type(void) {
    static PyGetSetDef attributes[] = {
        {"shape", shape, NULL, "The size of each axis.", NULL},
        {"ndim", rank, NULL, "The number of axes.", NULL},
        {"size", count, NULL, "The number of elements.", NULL},
        {"dtype", dtype, NULL, "The type of the elements.", NULL},
        {"base", base, NULL, "The array whose elements a view shares, or None.", NULL},
        {"T", transposed, NULL, "The view with the axes in reverse order.", NULL},
        {"mT", matrix_transposed, NULL, "The view with the last two axes swapped.", NULL},
        {"real", real_part, NULL, "The view of the real parts.", NULL},
        {"imag", imaginary_part, NULL, "The view of the imaginary parts.", NULL},
        {"_device_address", address, NULL, NULL, NULL},
        {0},
    };
    static PyMethodDef methods[] = {
        {"copy", copy, METH_NOARGS,
         "copy($self, /)\n--\n\nAn array of the same value. It takes no memory until one of the two changes."},
        {0},
    };
    PyType_Slot slots[64] = {
        {Py_tp_doc, "An array on one device, computed when its value is needed. tenon.asarray makes one."},
        {Py_tp_dealloc, release},
        {Py_tp_getset, attributes},
        {Py_tp_methods, methods},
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
