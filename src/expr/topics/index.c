/* Functions that read and write by position. */
#include "expr/function.h"
#include <tenon/index.h>
#include <tenon/search.h>

static tn_tensor take(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, "x", "axis", &axis), indices = tn__arg_tensor(a, "indices");
    return a->builtin->with.detail ? tn_take_along_axis(t, indices, axis) : tn_take(t, indices, axis);
}

static tn_tensor scatter(tn__arguments *a) {
    return (a->builtin->with.detail ? tn_scatter_add : tn_scatter)(
        tn__arg_tensor(a, "input"), tn__arg_tensor(a, "index"), tn__arg_operand(a, "src"), tn__arg_axis(a, "dim"));
}

static tn_tensor scatter_reduce(tn__arguments *a) {
    tn_scatter_reduction reduction = (tn_scatter_reduction)tn__arg_choice(a, "reduce", "sum, mean, amax, amin");
    return tn_scatter_reduce(tn__arg_tensor(a, "input"), tn__arg_tensor(a, "index"), tn__arg_operand(a, "src"),
                             tn__arg_axis(a, "dim"), reduction, tn__arg_flag(a, "include_self"));
}

static tn_tensor put_along_axis(tn__arguments *a) {
    return tn_scatter(tn__arg_tensor(a, "arr"), tn__arg_tensor(a, "indices"), tn__arg_operand(a, "values"),
                      tn__arg_axis(a, "axis"));
}

static tn_tensor reorder(tn__arguments *a) {
    return (a->builtin->with.detail ? tn_undo_permutation : tn_apply_permutation)(
        tn__arg_tensor(a, "a"), tn__arg_tensor(a, "order"), tn__arg_axis(a, "axis"));
}

static tn_tensor update_slice(tn__arguments *a) {
    size_t count;
    const tn_subscript *subscripts = tn__subscripts_of(a->evaluation, tn__arg(a, "index"), &count);
    return tn_update_slice(tn__arg_tensor(a, "a"), count, subscripts, tn__arg_operand(a, "value"));
}

static tn_tensor strided(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "input");
    tn_shape shape = tn__arg_shape(a, "size"), strides = tn__arg_shape(a, "stride");
    int64_t offset = tn__arg_integer(a, "storage_offset");
    if (strides.rank != shape.rank)
        return tn__fail(TN_ERR_SHAPE, "each size needs one stride");
    return tn__has_parameter(a, "src") ? tn_update_strided(t, shape, strides.size, offset, tn__arg_operand(a, "src"))
                                       : tn_as_strided(t, shape, strides.size, offset);
}

static tn_tensor nonzero(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a"), coordinates = tn_nonzero(t), rows[TN_MAX_RANK];
    int rank = tn_shape_of(t).rank;
    for (int d = 0; d < rank; d++)
        rows[d] = tn_slice(coordinates, TN_INDEX(tn_at(d)));
    return tn__return_tuple(a, (size_t)rank, rows);
}

static tn_tensor searchsorted(tn__arguments *a) {
    tn_tensor sorted = tn__arg_tensor(a, "a");
    if (!tn__arg_is_none(a, "sorter"))
        sorted = tn_take(sorted, tn__arg_tensor(a, "sorter"), 0);
    return tn_searchsorted(sorted, tn__arg_operand(a, "v"), (tn_side)tn__arg_choice(a, "side", "left, right"));
}

static tn_tensor isin(tn__arguments *a) {
    tn_tensor found = tn_isin(tn__arg_tensor(a, "element"), tn__arg_tensor(a, "test_elements"));
    return tn__arg_flag(a, "invert") ? tn_logical_not(found) : found;
}

static const tn__builtin builtins[] = {
    {"take", "a|x, indices, axis=None", take, {false}},
    {"take_along_axis", "arr|x, indices, axis=-1", take, {true}},
    {"put_along_axis", "arr, indices, values, axis", put_along_axis, {0}},
    {"scatter", "input, dim|axis, index, src|value", scatter, {false}},
    {"scatter_add", "input, dim|axis, index, src", scatter, {true}},
    {"scatter_reduce", "input, dim|axis, index, src, reduce, *, include_self=True", scatter_reduce, {0}},
    {"apply_permutation", "a, order, axis=0", reorder, {false}},
    {"undo_permutation", "a, order, axis=0", reorder, {true}},
    {"update_slice", "a, index, value", update_slice, {0}},
    {"as_strided", "input, size, stride, storage_offset=0", strided, {0}},
    {"as_strided_scatter", "input, src, size, stride, storage_offset=0", strided, {0}},
    {"nonzero", "a", nonzero, {0}},
    {"argwhere", "a", tn__call_unary, {.unary = tn_argwhere}},
    {"flatnonzero", "a", tn__call_unary, {.unary = tn_flatnonzero}},
    {"searchsorted", "a, v, side='left', sorter=None", searchsorted, {0}},
    {"isin", "element, test_elements, assume_unique=False, invert=False", isin, {0}},
};

const tn__topic tn__index_topic = {"indexing", builtins, TN__COUNT(builtins), false};
