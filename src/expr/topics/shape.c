/* Functions that rearrange, join and split, and those of diagonals and triangles. */
#include "expr/function.h"
#include <tenon/matrix.h>
#include <tenon/shape.h>

static tn_tensor reshape(tn__arguments *a) { return tn_reshape(tn__arg_tensor(a, "a"), tn__arg_shape(a, "shape")); }
static tn_tensor broadcast_to(tn__arguments *a) {
    return tn_broadcast_to(tn__arg_tensor(a, "array"), tn__arg_shape(a, "shape"));
}
static tn_tensor tile(tn__arguments *a) { return tn_tile(tn__arg_tensor(a, "A"), tn__arg_shape(a, "reps")); }
static tn_tensor matrix_transpose(tn__arguments *a) { return tn_swapaxes(tn__arg_tensor(a, "x"), -2, -1); }

static tn_tensor with_axes(tn__arguments *a) {
    return a->builtin->with.reduction(tn__arg_tensor(a, TN__FIRST), tn__arg_axes(a, TN__SECOND, false));
}

static tn_tensor with_integer(tn__arguments *a) {
    return a->builtin->with.with_integer(tn__arg_tensor(a, TN__FIRST), tn__arg_integer(a, TN__SECOND));
}

static tn_tensor transpose(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, TN__FIRST);
    return tn__arg_is_none(a, TN__SECOND) ? tn_transpose(t) : tn_permute(t, tn__arg_axes(a, TN__SECOND, false));
}

static tn_tensor swapaxes(tn__arguments *a) {
    return tn_swapaxes(tn__arg_tensor(a, "a"), tn__arg_axis(a, "axis1"), tn__arg_axis(a, "axis2"));
}

static tn_tensor moveaxis(tn__arguments *a) {
    return tn_moveaxis(tn__arg_tensor(a, "a"), tn__arg_axis(a, "source"), tn__arg_axis(a, "destination"));
}

static tn_tensor roll(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a");
    tn_shape shifts = tn__arg_shape(a, "shift"), shape = tn_shape_of(t);
    bool flat = tn__arg_is_none(a, "axis");
    tn_axes axes = flat ? TN_AXES(0) : tn__arg_axes(a, "axis", false);
    if (shifts.rank != axes.count && shifts.rank != 1 && axes.count != 1)
        return tn__fail(TN_ERR_ARGUMENT, "there are %d shifts for %d axes", shifts.rank, axes.count);
    t = flat ? tn_ravel(t) : t;
    for (int i = 0; i < (shifts.rank == 1 ? axes.count : shifts.rank); i++)
        t = tn_roll(t, shifts.size[shifts.rank == 1 ? 0 : i], axes.axis[axes.count == 1 ? 0 : i]);
    return tn_reshape(t, shape);
}

static tn_tensor repeat(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, "a", "axis", &axis);
    return tn__is_number(tn__arg(a, "repeats")) ? tn_repeat(t, tn__arg_integer(a, "repeats"), axis)
                                                : tn_repeat_each(t, tn__arg_tensor(a, "repeats"), axis);
}

/* The widths are one number, one pair, or a pair for each axis. */
static tn_tensor pad(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "array");
    const tn__expr_value *widths = tn__arg(a, "pad_width");
    tn_shape before = tn_shape_of(t), after = before;
    bool nested = widths->kind == TN__VALUE_SEQUENCE && widths->count && widths->items[0].kind == TN__VALUE_SEQUENCE;
    for (int d = 0; d < before.rank; d++) {
        tn_shape pair = {0};
        if (!nested || widths->count == 1 || widths->count == (size_t)before.rank)
            pair = tn__shape_in(nested ? &widths->items[widths->count == 1 ? 0 : d] : widths);
        if (pair.rank != 1 && pair.rank != 2)
            return tn__fail(TN_ERR_SHAPE, "'pad_width' must be a number, a pair, or a pair for each of %d axes",
                            before.rank);
        before.size[d] = pair.size[0];
        after.size[d] = pair.size[pair.rank - 1];
    }
    tn_pad_options options;
    tn_pad_defaults(&options, sizeof options);
    options.mode = (tn_pad_mode)tn__arg_choice(a, "mode", "constant, edge, reflect, symmetric, wrap");
    options.value = tn__arg_optional(a, "constant_values");
    return tn_pad_with(t, before, after, &options);
}

static tn_tensor concat(tn__arguments *a) {
    size_t count;
    tn_tensor *tensors = tn__arg_tensors(a, TN__FIRST, &count);
    for (size_t i = 0; tn__arg_is_none(a, TN__SECOND) && i < count; i++)
        tensors[i] = tn_ravel(tensors[i]);
    return tn_concat(count, tensors, tn__arg_is_none(a, TN__SECOND) ? 0 : tn__arg_axis(a, TN__SECOND));
}

static tn_tensor stack(tn__arguments *a) {
    size_t count;
    const tn_tensor *tensors = tn__arg_tensors(a, "arrays", &count);
    return tn_stack(count, tensors, tn__arg_axis(a, "axis"));
}

static tn_tensor side_by_side(tn__arguments *a) {
    size_t count;
    const tn_tensor *tensors = tn__arg_tensors(a, "tup", &count);
    return a->builtin->with.of_list(count, tensors);
}

static tn_tensor meshgrid(tn__arguments *a) {
    size_t count;
    tn_tensor *tensors = tn__arg_tensors(a, "xi", &count);
    tn_meshgrid(count, tensors, (tn_indexing)tn__arg_choice(a, "indexing", "xy, ij"), tensors);
    return tn__return_tuple(a, count, tensors);
}

static tn_tensor split(tn__arguments *a) {
    enum { MOST_PARTS = 1 << 20 };
    const tn__expr_value *sections = tn__arg(a, "indices_or_sections");
    bool at_cuts = sections->kind == TN__VALUE_SEQUENCE;
    int64_t asked = at_cuts ? (int64_t)sections->count + 1 : tn__arg_integer(a, "indices_or_sections");
    if (asked < 1 || asked > MOST_PARTS)
        return tn__fail(TN_ERR_ARGUMENT, "there must be 1 to %d parts", MOST_PARTS);
    size_t count = (size_t)asked;
    tn_tensor *parts = tn__evaluation_allocate(a->evaluation, count, sizeof *parts);
    int64_t *cuts = tn__evaluation_allocate(a->evaluation, count, sizeof *cuts);
    if (!parts || !cuts)
        return TN_NONE;
    for (size_t i = 0; at_cuts && i < sections->count; i++)
        cuts[i] = tn__integer_of(&sections->items[i]);
    if (at_cuts)
        tn_split_at(tn__arg_tensor(a, "ary"), count - 1, cuts, tn__arg_axis(a, "axis"), parts);
    else
        tn_split(tn__arg_tensor(a, "ary"), count, tn__arg_axis(a, "axis"), parts);
    return tn__return_tuple(a, count, parts);
}

static tn_tensor length(tn__arguments *a) {
    if (tn__arg(a, "a")->kind == TN__VALUE_SEQUENCE)
        return tn_int((int64_t)tn__arg(a, "a")->count);
    tn__tensor_info info;
    int axis = 0;
    return tn__inspect_axis(tn__arg_tensor(a, "a"), &info, &axis) ? tn_int(info.shape.size[axis]) : TN_NONE;
}

enum { DIAGONAL, TRACE };

static tn_tensor diagonal(tn__arguments *a) {
    return (a->builtin->with.detail == TRACE ? tn_trace : tn_diagonal)(
        tn__arg_tensor(a, "a"), tn__arg_integer(a, "offset"), tn__arg_axis(a, "axis1"), tn__arg_axis(a, "axis2"));
}

static tn_tensor diag_nd(tn__arguments *a) { return tn_diag_nd(tn__arg_tensor(a, "v"), tn__arg_axis(a, "ndim")); }

static tn_tensor symmetric(tn__arguments *a) {
    return tn_symmetric(tn__arg_tensor(a, "m"), (tn_triangle)tn__arg_choice(a, "triangle", "lower, upper"));
}

static const tn__builtin builtins[] = {
    {"reshape", "a|x, shape|newshape", reshape, {0}},
    {"ravel", "a", tn__call_unary, {.unary = tn_ravel}},
    {"flatten", "a", tn__call_unary, {.unary = tn_ravel}},
    {"transpose", "a, axes=None", transpose, {0}},
    {"permute_dims", "a|x, axes=None", transpose, {0}},
    {"permute", "input, dims", transpose, {0}},
    {"matrix_transpose", "x", matrix_transpose, {0}},
    {"swapaxes", "a, axis1, axis2", swapaxes, {0}},
    {"moveaxis", "a, source, destination", moveaxis, {0}},
    {"squeeze", "a|x, axis=None", with_axes, {.reduction = tn_squeeze}},
    {"expand_dims", "a|x, axis=0", with_axes, {.reduction = tn_expand_dims}},
    {"unsqueeze", "input, dim", with_axes, {.reduction = tn_expand_dims}},
    {"broadcast_to", "array|x, shape", broadcast_to, {0}},
    {"flip", "m|x, axis=None", with_axes, {.reduction = tn_flip}},
    {"flipud", "m", tn__call_definition, {.definition = "flip(m, 0)"}},
    {"fliplr", "m", tn__call_definition, {.definition = "flip(m, 1)"}},
    {"roll", "a|x, shift, axis=None", roll, {0}},
    {"tile", "A|x, reps|repetitions", tile, {0}},
    {"repeat", "a|x, repeats, axis=None", repeat, {0}},
    {"pad", "array, pad_width, mode='constant', *, constant_values=None", pad, {0}},
    {"concat", "arrays, axis=0", concat, {0}},
    {"concatenate", "arrays, axis=0", concat, {0}},
    {"cat", "tensors, dim=0", concat, {0}},
    {"append", "arr, values, axis=None", tn__call_definition, {.definition = "concat((arr, values), axis)"}},
    {"stack", "arrays, axis=0", stack, {0}},
    {"hstack", "tup", side_by_side, {.of_list = tn_hstack}},
    {"vstack", "tup", side_by_side, {.of_list = tn_vstack}},
    {"column_stack", "tup", side_by_side, {.of_list = tn_column_stack}},
    {"meshgrid", "*xi, indexing='xy'", meshgrid, {0}},
    {"split", "ary, indices_or_sections, axis=0", split, {0}},
    {"len", "a", length, {0}},
    {"shape", "a", tn__call_definition, {.definition = "asarray(a).shape"}},
    {"ndim", "a", tn__call_definition, {.definition = "asarray(a).ndim"}},
    {"size", "a", tn__call_definition, {.definition = "asarray(a).size"}},
    {"item", "a", tn__call_definition, {.definition = "reshape(a, ())"}},
    {"tril", "m|x, k=0", with_integer, {.with_integer = tn_tril}},
    {"triu", "m|x, k=0", with_integer, {.with_integer = tn_triu}},
    {"diagonal", "a, offset=0, axis1=0, axis2=1", diagonal, {DIAGONAL}},
    {"trace", "a, offset=0, axis1=0, axis2=1", diagonal, {TRACE}},
    {"diag", "v, k=0", with_integer, {.with_integer = tn_diag}},
    {"diag_embed", "input, offset=0", with_integer, {.with_integer = tn_diag_embed}},
    {"diag_nd", "v, ndim", diag_nd, {0}},
    {"off_diagonal", "m", tn__call_unary, {.unary = tn_off_diagonal}},
    {"symmetric", "m, triangle", symmetric, {0}},
};

const tn__topic tn__shape_topic = {"shape", builtins, TN__COUNT(builtins), false};
