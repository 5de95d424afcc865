/* x[key] and x[key] = value. A key without arrays names a view. */
#include "core.h"
#include <string.h>

enum { MOST_SUBSCRIPTS = 2 * TN_MAX_RANK + 1 };

typedef struct subscripts {
    size_t count;
    tn_subscript at[MOST_SUBSCRIPTS];
    int spare; /* the axes that are left for an ellipsis, or else follow the last subscript */
    bool has_picks, has_ellipsis;
} subscripts;

static bool is_mask(const tn_subscript *s) { return s->kind == TN_SUBSCRIPT_PICK && tn_dtype_of(s->picks) == TN_BOOL; }

static tn_subscript parse_picks(PyObject *item, PyObject *self) {
    tn_tensor picks = operand(item, self);
    if (PyErr_Occurred() || !is_inexact(tn_dtype_of(picks)))
        return tn_pick(picks);
    if (is_array(item) || tn_count(picks)) /* an empty list has no type of its own */
        PyErr_SetString(PyExc_IndexError, "an array of indices must hold integers or booleans");
    return tn_pick(tn_cast(picks, TN_I64));
}

/* On failure an exception is set. */
static tn_subscript parse_one(PyObject *item, PyObject *self) {
    if (PySlice_Check(item)) {
        Py_ssize_t start = 0, stop = 0, step = 1;
        PySlice_Unpack(item, &start, &stop, &step);
        return (tn_subscript){.kind = TN_SUBSCRIPT_RANGE, .start = start, .stop = stop, .step = step};
    }
    if (item == Py_None)
        return tn_new_axis();
    if (item == Py_Ellipsis)
        return tn_ellipsis();
    if (is_array(item) || PyBool_Check(item) || PySequence_Check(item))
        return parse_picks(item, self);
    if (!PyIndex_Check(item)) {
        PyErr_Format(PyExc_IndexError, "%R is no index", item);
        return tn_whole();
    }
    return tn_at(PyNumber_AsSsize_t(item, PyExc_IndexError));
}

static int axes_taken(const tn_subscript *s) {
    return is_mask(s) ? tn_shape_of(s->picks).rank
                      : s->kind != TN_SUBSCRIPT_NEW_AXIS && s->kind != TN_SUBSCRIPT_ELLIPSIS;
}

static bool parse(PyObject *self, PyObject *key, subscripts *out) {
    bool is_tuple = PyTuple_Check(key);
    int rank = as_array(self)->layout.shape.rank, ellipses = 0;
    out->count = is_tuple ? (size_t)PyTuple_Size(key) : 1;
    out->spare = rank, out->has_picks = false;
    for (size_t i = 0; i < out->count && i < MOST_SUBSCRIPTS; i++) {
        out->at[i] = parse_one(is_tuple ? PyTuple_GetItem(key, (Py_ssize_t)i) : key, self);
        if (PyErr_Occurred())
            return false;
        out->spare -= axes_taken(&out->at[i]);
        out->has_picks |= out->at[i].kind == TN_SUBSCRIPT_PICK;
        ellipses += out->at[i].kind == TN_SUBSCRIPT_ELLIPSIS;
    }
    out->has_ellipsis = ellipses > 0;
    if (out->count > MOST_SUBSCRIPTS || out->spare < 0 || ellipses > 1)
        return PyErr_Format(PyExc_IndexError, "too many indices for an array of %d axes", rank);
    return true;
}

/* Cuts a range to fit an axis, as Python does in assignments too, and C only in reads. Gives its length. */
static int64_t fit_range(tn_subscript *range, int64_t size) {
    Py_ssize_t start = range->start, stop = range->stop;
    Py_ssize_t length = PySlice_AdjustIndices(size, &start, &stop, range->step);
    if (length > 1)
        *range = tn_range_by(start, stop < 0 ? TN_END : stop, range->step);
    else
        *range = length ? tn_range(start, start + 1) : tn_range(0, 0);
    return length;
}

/* The standard lets any size of a mask be 0, and it then picks nothing. */
static bool fit_mask(tn_subscript *mask, const int64_t *sizes) {
    tn_shape given = tn_shape_of(mask->picks);
    for (int d = 0; d < given.rank; d++)
        if (given.size[d] && given.size[d] != sizes[d])
            return PyErr_Format(PyExc_IndexError, "a mask has size %lld where the array has %lld",
                                (long long)given.size[d], (long long)sizes[d]);
    if (tn_count(mask->picks) == 0)
        mask->picks = tn_zeros(tn_device_of(mask->picks), TN_BOOL, tn_make_shape((size_t)given.rank, sizes));
    return true;
}

/* Readies subscripts with picks for the library. */
static bool fit(subscripts *index, const tn_shape *shape) {
    int axis = 0;
    for (tn_subscript *s = index->at; s < index->at + index->count; s++) {
        if (s->kind == TN_SUBSCRIPT_RANGE)
            fit_range(s, shape->size[axis]);
        else if (is_mask(s) && !fit_mask(s, &shape->size[axis]))
            return false;
        axis += s->kind == TN_SUBSCRIPT_ELLIPSIS ? index->spare : axes_taken(s);
    }
    return true;
}

static bool add_axis(layout *to, int64_t size, int64_t stride) {
    if (to->shape.rank == TN_MAX_RANK)
        return PyErr_Format(PyExc_IndexError, "an array has at most %d axes", TN_MAX_RANK);
    to->strides[to->shape.rank] = stride;
    to->shape.size[to->shape.rank++] = size;
    return true;
}

static bool keep_axes(const layout *from, int *axis, int count, layout *to) {
    for (; count-- > 0; ++*axis)
        if (!add_axis(to, from->shape.size[*axis], from->strides[*axis]))
            return false;
    return true;
}

/* Applies an integer or a range to one axis. */
static bool narrow_axis(const layout *from, int axis, tn_subscript *s, layout *to) {
    int64_t size = from->shape.size[axis], stride = from->strides[axis];
    if (s->kind == TN_SUBSCRIPT_RANGE) {
        int64_t length = fit_range(s, size);
        to->offset += s->start * stride;
        return add_axis(to, length, s->step * stride);
    }
    if (s->start < -size || s->start >= size)
        return PyErr_Format(PyExc_IndexError, "index %lld is out of range for axis %d of size %lld",
                            (long long)s->start, axis, (long long)size);
    to->offset += (s->start < 0 ? s->start + size : s->start) * stride;
    return true;
}

/* The elements that subscripts without picks name. */
static bool narrow(const layout *from, subscripts *index, layout *to) {
    *to = (layout){.offset = from->offset, .part = from->part};
    int axis = 0;
    for (tn_subscript *s = index->at; s < index->at + index->count; s++)
        if (!(s->kind == TN_SUBSCRIPT_ELLIPSIS   ? keep_axes(from, &axis, index->spare, to)
              : s->kind == TN_SUBSCRIPT_NEW_AXIS ? add_axis(to, 1, 0)
                                                 : narrow_axis(from, axis++, s, to)))
            return false;
    return keep_axes(from, &axis, from->shape.rank - axis, to);
}

/* Arrays without axes stand for NumPy's scalars, so x[argmax(y)] must be a view where it has axes. That takes a read. A
 * single element is a copy anyway, and needs none. */
static bool read_scalar_picks(subscripts *index) {
    bool leaves_axes = index->spare > 0;
    for (const tn_subscript *s = index->at; s < index->at + index->count; s++) {
        if (s->kind == TN_SUBSCRIPT_PICK && (is_mask(s) || tn_shape_of(s->picks).rank))
            return true;
        leaves_axes |= s->kind == TN_SUBSCRIPT_RANGE || s->kind == TN_SUBSCRIPT_NEW_AXIS;
    }
    for (tn_subscript *s = index->at; leaves_axes && s < index->at + index->count; s++) {
        if (s->kind != TN_SUBSCRIPT_PICK)
            continue;
        double position;
        tn_status status;
        WITHOUT_GIL(status = tn_item(s->picks, &position));
        if (status != TN_OK)
            return check(status);
        *s = tn_at(position < 0x1p63 ? (int64_t)position : INT64_MAX);
    }
    index->has_picks = !leaves_axes;
    return true;
}

static PyObject *read_picks(const array *self, subscripts *index) {
    if (!fit(index, &self->layout.shape))
        return NULL;
    tn_tensor t = value_of(self);
    WITHOUT_GIL(t = tn_slice(t, index->count, index->at));
    return tn_check(t) == TN_ERR_SHAPE ? fail(TN_ERR_INDEX, tn_message(t)) : wrap(t);
}

static PyObject *read_item(PyObject *object, PyObject *key) {
    const array *self = as_array(object);
    subscripts index;
    layout which;
    if (!parse(object, key, &index) || (index.has_picks && !read_scalar_picks(&index)))
        return NULL;
    if (index.has_picks)
        return read_picks(self, &index);
    if (!narrow(&self->layout, &index, &which))
        return NULL;
    /* A single element is a copy, like NumPy's scalars. */
    return which.shape.rank || index.has_ellipsis ? view_of(self, &which) : wrap(elements_of(self, &which));
}

PyObject *get_item(PyObject *self, PyObject *key) {
    tn_scope scope = begin();
    return end(scope, read_item(self, key));
}

/* `x[key] += y` changes the view x[key], and then assigns that to itself. */
static bool is_view_of(PyObject *value, const array *self, const layout *which) {
    if (!is_array(value))
        return false;
    const layout *own = &as_array(value)->layout;
    size_t bytes = (size_t)which->shape.rank * sizeof(int64_t);
    return as_array(value)->owner == self->owner && own->offset == which->offset && own->part == which->part &&
           own->shape.rank == which->shape.rank && memcmp(own->shape.size, which->shape.size, bytes) == 0 &&
           memcmp(own->strides, which->strides, bytes) == 0;
}

int set_item(PyObject *object, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "the elements of an array cannot be deleted");
        return -1;
    }
    const array *self = as_array(object);
    tn_scope scope = begin();
    subscripts index;
    layout which;
    bool is_parsed = parse(object, key, &index), has_picks = is_parsed && index.has_picks;
    if (has_picks && fit(&index, &self->layout.shape)) {
        tn_tensor given = operand(value, object);
        return replace_and_end(scope, self, tn_update_slice(value_of(self), index.count, index.at, given));
    }
    if (is_parsed && !has_picks && narrow(&self->layout, &index, &which) && !is_view_of(value, self, &which))
        return write_and_end(scope, self, &which, operand(value, object));
    end(scope, NULL);
    return PyErr_Occurred() ? -1 : 0;
}
