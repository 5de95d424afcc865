/* NumPy's views, over tensors that are values. A view holds no tensor: it takes its elements from its owner each time,
 * so it never keeps an old value alive, and writing to it costs only its own elements. */
#include "core.h"

void make_dense(layout *which) {
    which->offset = 0, which->part = WHOLE;
    int64_t stride = 1;
    for (int d = which->shape.rank; d-- > 0; stride *= which->shape.size[d])
        which->strides[d] = stride;
}

tn_tensor elements_of(const array *self, const layout *which) {
    backlog_read(self->owner);
    backlog_add(count_in(which));
    tn_tensor t = self->owner->tensor;
    if (which == &self->owner->layout)
        return t;
    t = tn_as_strided(t, which->shape, which->strides, which->offset);
    return which->part == WHOLE ? t : which->part == REAL_PART ? tn_real(t) : tn_imag(t);
}

tn_tensor take_value(PyObject *consumed) {
    if (!consumed)
        return TN_NONE;
    layout all = as_array(consumed)->layout; /* not the owner's own, so the tensor is a new one */
    tn_tensor t = elements_of(as_array(consumed), &all);
    Py_DECREF(consumed);
    return t;
}

PyObject *view_of(const array *self, const layout *which) {
    array *view = PyObject_New(array, array_type);
    if (view) {
        view->owner = as_array(Py_NewRef((PyObject *)self->owner));
        view->layout = *which;
    }
    return (PyObject *)view;
}

/* The old value is freed after the scope, when nothing hides what still holds it. */
static int exchange(tn_scope scope, array *owner, tn_tensor value) {
    array *spare = as_array(wrap(value));
    if (spare) {
        tn_tensor old = owner->tensor;
        owner->tensor = spare->tensor;
        owner->waiting_since = spare->waiting_since;
        spare->tensor = old;
    }
    Py_XDECREF(end(scope, (PyObject *)spare));
    return spare ? 0 : -1;
}

/* The GIL is held from the reading of the owner's handle to the exchange, so threads may write to parts of one array.
 */
int write_and_end(tn_scope scope, const array *self, const layout *which, tn_tensor value) {
    tn_tensor whole = value_of(self->owner);
    if (which->part == WHOLE)
        return exchange(scope, self->owner,
                        tn_update_strided(whole, which->shape, which->strides, which->offset, value));
    tn_tensor parts[] = {tn_real(whole), tn_imag(whole)}, *changed = &parts[which->part == IMAGINARY_PART];
    *changed = tn_update_strided(*changed, which->shape, which->strides, which->offset, value);
    return exchange(scope, self->owner, tn_complex(parts[0], parts[1]));
}

int replace_and_end(tn_scope scope, const array *self, tn_tensor value) {
    return self->owner == self ? exchange(scope, self->owner, value) : write_and_end(scope, self, &self->layout, value);
}

/* `order` names every axis once, from either end. */
static PyObject *permuted(const array *self, const int32_t *order) {
    layout result = self->layout;
    for (int d = 0; d < result.shape.rank; d++) {
        int source = order[d] < 0 ? order[d] + result.shape.rank : order[d];
        result.shape.size[d] = self->layout.shape.size[source];
        result.strides[d] = self->layout.strides[source];
    }
    return view_of(self, &result);
}

PyObject *transposed(PyObject *self, void *Py_UNUSED(closure)) {
    static const int32_t reversed[TN_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8};
    return permuted(as_array(self), reversed);
}

PyObject *matrix_transposed(PyObject *self, void *Py_UNUSED(closure)) {
    int32_t order[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7}, rank = as_array(self)->layout.shape.rank;
    if (rank < 2)
        return PyErr_Format(PyExc_ValueError, "a matrix has two axes, and this array has %d", (int)rank);
    order[rank - 2] = -1, order[rank - 1] = -2;
    return permuted(as_array(self), order);
}

static PyObject *part_of(const array *self, part wanted) {
    layout result = self->layout;
    if (tn_dtype_is_complex(type_of(self)))
        result.part = wanted;
    return view_of(self, &result);
}

PyObject *real_part(PyObject *self, void *Py_UNUSED(closure)) { return part_of(as_array(self), REAL_PART); }

PyObject *imaginary_part(PyObject *self, void *Py_UNUSED(closure)) {
    if (tn_dtype_is_complex(type_of(as_array(self))))
        return part_of(as_array(self), IMAGINARY_PART);
    tn_scope scope = begin();
    return finish(scope, tn_imag(value_of(as_array(self))));
}

static PyObject *permute(PyObject *args) {
    array *self;
    tn_shape order;
    if (!PyArg_ParseTuple(args, "O!O&", array_type, &self, parse_shape, &order))
        return NULL;
    tn_axes axes = {.count = order.rank};
    for (int d = 0; d < order.rank; d++)
        axes.axis[d] = order.size[d] == (int32_t)order.size[d] ? (int32_t)order.size[d] : INT32_MAX;
    tn_status status = tn_check(tn_permute(value_of(self), axes));
    return status == TN_OK ? permuted(self, axes.axis) : check(status);
}

/* Finds strides for another shape of the same count, which must not be 0. There are none if one of its axes would run
 * across elements that are unevenly spaced. */
static bool find_strides(const layout *from, layout *to) {
    int source = from->shape.rank;
    int64_t run = 1, stride = 1; /* of the evenly spaced elements that no axis has taken yet */
    for (int d = to->shape.rank; d-- > 0;) {
        while (run % to->shape.size[d] != 0) {
            int64_t size = from->shape.size[--source];
            if (run == 1)
                stride = from->strides[source];
            else if (size > 1 && from->strides[source] != stride * run)
                return false;
            run *= size;
        }
        to->strides[d] = stride;
        stride *= to->shape.size[d];
        run /= to->shape.size[d];
    }
    return true;
}

/* A view if the strides allow it, and else a copy. */
static PyObject *reshape(PyObject *args) {
    array *self;
    tn_shape shape;
    if (!PyArg_ParseTuple(args, "O!O&", array_type, &self, parse_shape, &shape))
        return NULL;
    tn_tensor reshaped = tn_reshape(value_of(self), shape);
    if (tn_check(reshaped) != TN_OK)
        return wrap(reshaped);
    layout result = {.shape = tn_shape_of(reshaped), .offset = self->layout.offset, .part = self->layout.part};
    return count_of(self) == 0 || find_strides(&self->layout, &result) ? view_of(self, &result) : wrap(reshaped);
}

static PyObject *is_contiguous(PyObject *args) {
    array *self;
    if (!PyArg_ParseTuple(args, "O!", array_type, &self))
        return NULL;
    layout flat = {.shape = TN_SHAPE(count_of(self))};
    return PyBool_FromLong(count_of(self) == 0 ||
                           (self->layout.part == WHOLE && find_strides(&self->layout, &flat) && flat.strides[0] == 1));
}

const scoped_function view_functions[] = {
    {"permute", permute},
    {"reshape", reshape},
    {"is_contiguous", is_contiguous},
    {0},
};
