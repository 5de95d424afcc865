/* Functions that read and write by position. */
#include "expr/function.h"
#include <tenon/index.h>
#include <tenon/shape.h>

static tn_tensor take(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, 0, 2, &axis), indices = tn__arg_tensor(a, 1);
    return a->builtin->with.detail ? tn_take_along_axis(t, indices, axis) : tn_take(t, indices, axis);
}

static tn_tensor scatter(tn__arguments *a) {
    return (a->builtin->with.detail ? tn_scatter_add : tn_scatter)(tn__arg_tensor(a, 0), tn__arg_tensor(a, 2),
                                                                   tn__arg_operand(a, 3), tn__arg_axis(a, 1));
}

static tn_tensor put_along_axis(tn__arguments *a) {
    return tn_scatter(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), tn__arg_operand(a, 2), tn__arg_axis(a, 3));
}

static tn_tensor reorder(tn__arguments *a) {
    return (a->builtin->with.detail ? tn_undo_permutation : tn_apply_permutation)(
        tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), tn__arg_axis(a, 2));
}

static tn_tensor update_slice(tn__arguments *a) {
    size_t count;
    const tn_subscript *subscripts = tn__subscripts_of(a->evaluation, &a->values[1], &count);
    return tn_update_slice(tn__arg_tensor(a, 0), count, subscripts, tn__arg_operand(a, 2));
}

static tn_tensor nonzero(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0), coordinates = tn_nonzero(t), rows[TN_MAX_RANK];
    int rank = tn_shape_of(t).rank;
    for (int d = 0; d < rank; d++)
        rows[d] = tn_slice(coordinates, TN_INDEX(tn_at(d)));
    return tn__return_tuple(a, (size_t)rank, rows);
}

static tn_tensor argwhere(tn__arguments *a) { return tn_transpose(tn_nonzero(tn__arg_tensor(a, 0))); }
static tn_tensor flatnonzero(tn__arguments *a) { return tn_ravel(tn_nonzero(tn_ravel(tn__arg_tensor(a, 0)))); }

static const tn__builtin builtins[] = {
    {"take", "a|x, indices, axis=None", take, {false}},
    {"take_along_axis", "arr|x, indices, axis=-1", take, {true}},
    {"put_along_axis", "arr, indices, values, axis", put_along_axis, {0}},
    {"scatter", "input, dim|axis, index, src|value", scatter, {false}},
    {"scatter_add", "input, dim|axis, index, src", scatter, {true}},
    {"apply_permutation", "a, order, axis=0", reorder, {false}},
    {"undo_permutation", "a, order, axis=0", reorder, {true}},
    {"update_slice", "a, index, value", update_slice, {0}},
    {"nonzero", "a", nonzero, {0}},
    {"argwhere", "a", argwhere, {0}},
    {"flatnonzero", "a", flatnonzero, {0}},
};

const tn__topic tn__index_topic = {"indexing", builtins, TN__COUNT(builtins), false};
