/* x[key] and x[key] = value. */
#include "core.h"

enum { MOST_SUBSCRIPTS = 2 * TN_MAX_RANK + 1 };

typedef struct subscripts {
    size_t count;
    tn_subscript at[MOST_SUBSCRIPTS];
} subscripts;

/* On failure an exception is set. */
static tn_subscript parse_one(PyObject *item, PyObject *self) {
    if (item == Py_None)
        return tn_new_axis();
    if (item == Py_Ellipsis)
        return tn_ellipsis();
    if (PySlice_Check(item)) {
        Py_ssize_t start = 0, stop = 0, step = 1;
        PySlice_Unpack(item, &start, &stop, &step);
        return (tn_subscript){.kind = TN_SUBSCRIPT_RANGE, .start = start, .stop = stop, .step = step};
    }
    if (is_array(item) || PyBool_Check(item) || PySequence_Check(item))
        return tn_pick(operand(item, self));
    if (!PyIndex_Check(item)) {
        PyErr_Format(PyExc_IndexError, "%R is no index", item);
        return tn_whole();
    }
    return tn_at(PyNumber_AsSsize_t(item, PyExc_IndexError));
}

static int axes_taken(const tn_subscript *s) {
    if (s->kind == TN_SUBSCRIPT_PICK && tn_dtype_of(s->picks) == TN_BOOL)
        return tn_shape_of(s->picks).rank;
    return s->kind != TN_SUBSCRIPT_NEW_AXIS && s->kind != TN_SUBSCRIPT_ELLIPSIS;
}

/* Cuts a range to fit an axis, as Python does in assignments too, and C only in reads. */
static tn_subscript fit(tn_subscript range, int64_t size) {
    Py_ssize_t start = range.start, stop = range.stop;
    Py_ssize_t length = PySlice_AdjustIndices(size, &start, &stop, range.step);
    if (length <= 1)
        return length ? tn_range(start, start + 1) : tn_range(0, 0);
    return tn_range_by(start, stop < 0 ? TN_END : stop, range.step);
}

static bool parse(PyObject *self, PyObject *key, subscripts *out) {
    bool is_tuple = PyTuple_Check(key);
    out->count = is_tuple ? (size_t)PyTuple_Size(key) : 1;
    tn_shape shape = tn_shape_of(tensor_of(self));
    int spare = shape.rank, ellipses = 0;
    for (size_t i = 0; i < out->count && i < MOST_SUBSCRIPTS; i++) {
        out->at[i] = parse_one(is_tuple ? PyTuple_GetItem(key, (Py_ssize_t)i) : key, self);
        if (PyErr_Occurred())
            return false;
        spare -= axes_taken(&out->at[i]);
        ellipses += out->at[i].kind == TN_SUBSCRIPT_ELLIPSIS;
    }
    if (out->count > MOST_SUBSCRIPTS || spare < 0 || ellipses > 1) {
        PyErr_Format(PyExc_IndexError, "too many indices for an array of %d axes", (int)shape.rank);
        return false;
    }
    int axis = 0;
    for (tn_subscript *s = out->at; s < out->at + out->count; s++) {
        if (s->kind == TN_SUBSCRIPT_RANGE)
            *s = fit(*s, shape.size[axis]);
        axis += s->kind == TN_SUBSCRIPT_ELLIPSIS ? spare : axes_taken(s);
    }
    return true;
}

PyObject *get_item(PyObject *self, PyObject *key) {
    tn_scope scope = begin();
    subscripts index;
    return finish(scope, parse(self, key, &index) ? tn_slice(tensor_of(self), index.count, index.at) : TN_NONE);
}

int set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "the elements of an array cannot be deleted");
        return -1;
    }
    tn_scope scope = begin();
    subscripts index;
    tn_tensor updated = TN_NONE;
    if (parse(self, key, &index)) {
        tn_tensor part = operand(value, self);
        updated = tn_update_slice(tensor_of(self), index.count, index.at, part);
    }
    return replace(self, finish(scope, updated));
}
