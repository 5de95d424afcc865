/* Reductions, running totals, sorting, and softmax. */
#include "expr/function.h"
#include <math.h>
#include <tenon/activation.h>
#include <tenon/reduce.h>

static tn_tensor reduce(tn__arguments *a) {
    return a->builtin->with.reduction(tn__arg_tensor(a, 0), tn__arg_axes(a, 1, tn__arg_flag(a, 2)));
}

/* NumPy's `dtype`, the third argument, converts both the elements and the result. */
static tn_tensor in_type(const tn__arguments *a, tn_tensor t) {
    return tn__arg_is_none(a, 2) ? t : tn_cast(t, tn__arg_type(a, 2, TN_F32));
}

static tn_tensor reduce_in_type(tn__arguments *a) {
    tn_axes axes = tn__arg_axes(a, 1, tn__arg_flag(a, 3));
    return in_type(a, a->builtin->with.reduction(in_type(a, tn__arg_tensor(a, 0)), axes));
}

enum { VARIANCE, DEVIATION };

static tn_tensor spread(tn__arguments *a) {
    return (a->builtin->with.detail == DEVIATION ? tn_std : tn_var)(
        in_type(a, tn__arg_tensor(a, 0)), tn__arg_axes(a, 1, tn__arg_flag(a, 4)), tn__arg_real(a, 3));
}

static tn_tensor running(tn__arguments *a) {
    int axis;
    tn_tensor t = in_type(a, tn__arg_along(a, 0, 1, &axis));
    return in_type(a, a->builtin->with.along_axis(t, axis));
}

static tn_tensor vector_norm(tn__arguments *a) {
    return tn_norm(tn__arg_tensor(a, 0), tn__arg_axes(a, 1, tn__arg_flag(a, 2)), tn__arg_real(a, 3));
}

/* numpy.linalg.norm, in which an order over two axes means the norm of a matrix as an operator. */
static tn_tensor norm(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    tn_axes axes = tn__arg_axes(a, 2, tn__arg_flag(a, 3));
    if (tn__arg_is_none(a, 1))
        return tn_norm(t, axes, 2);
    int count = axes.count < 0 ? tn_shape_of(t).rank : axes.count;
    if (count == 1)
        return tn_norm(t, axes, tn__arg_real(a, 1));
    if (count == 2 && a->values[1].kind == TN__VALUE_STRING && tn__span_is(a->values[1].string, "fro"))
        return tn_norm(t, axes, 2);
    double order = tn__arg_real(a, 1);
    if (count != 2 || (order != 1 && order != (double)INFINITY))
        return tn__fail(TN_ERR_UNSUPPORTED, "a matrix has the norms 1, inf and 'fro'; vector_norm takes any axes");
    int summed = order == 1 ? 0 : 1;
    tn_dtype type = tn__real_type(tn_dtype_of(t));
    tn_tensor sums =
        tn_norm(tn_cast(t, tn__widened(type)), TN_KEEP_AXES(axes.count < 0 ? summed : axes.axis[summed]), 1);
    return tn_cast(tn_norm(sums, axes, (double)INFINITY), type);
}

enum { VALUES, POSITIONS };

/* Every sort is stable, which serves any `kind`. */
static tn_tensor sort(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, 0, 1, &axis);
    tn_order order = tn__arg_flag(a, 3) ? TN_DESCENDING : TN_ASCENDING;
    return a->builtin->with.detail == POSITIONS ? tn_argsort(t, axis, order) : tn_sort(t, axis, order);
}

static tn_tensor top_k(tn__arguments *a) {
    tn_tensor results[2];
    tn_top_k(tn__arg_tensor(a, 0), tn__arg_integer(a, 1), tn__arg_axis(a, 2),
             tn__arg_flag(a, 3) ? TN_DESCENDING : TN_ASCENDING, &results[VALUES], &results[POSITIONS]);
    return tn__return_tuple(a, 2, results);
}

static tn_tensor along_axis(tn__arguments *a) {
    return a->builtin->with.along_axis(tn__arg_tensor(a, 0), tn__arg_axis(a, 1));
}

static const char plain[] = "a|x, axis|dim=None, *, keepdims|keepdim=False";
static const char typed[] = "a|x, axis|dim=None, dtype=None, *, keepdims|keepdim=False";
static const char corrected[] = "a|x, axis|dim=None, dtype=None, *, ddof|correction=0, keepdims|keepdim=False";
static const char ordered[] = "a|x, axis|dim=-1, kind=None, *, descending=False, stable=True";
static const char cumulative[] = "a|x, axis|dim=None, dtype=None";

static const tn__builtin builtins[] = {
    {"sum", typed, reduce_in_type, {.reduction = tn_sum}},
    {"prod", typed, reduce_in_type, {.reduction = tn_prod}},
    {"mean", typed, reduce_in_type, {.reduction = tn_mean}},
    {"var", corrected, spread, {VARIANCE}},
    {"std", corrected, spread, {DEVIATION}},
    {"min", plain, reduce, {.reduction = tn_min}},
    {"max", plain, reduce, {.reduction = tn_max}},
    {"amin", plain, reduce, {.reduction = tn_min}},
    {"amax", plain, reduce, {.reduction = tn_max}},
    {"argmin", plain, reduce, {.reduction = tn_argmin}},
    {"argmax", plain, reduce, {.reduction = tn_argmax}},
    {"argmax_abs", plain, reduce, {.reduction = tn_argmax_abs}},
    {"any", plain, reduce, {.reduction = tn_any}},
    {"all", plain, reduce, {.reduction = tn_all}},
    {"count_nonzero", plain, reduce, {.reduction = tn_count_nonzero}},
    {"logsumexp", plain, reduce, {.reduction = tn_logsumexp}},
    {"norm", "x, ord=None, axis=None, keepdims=False", norm, {0}},
    {"vector_norm", "x, *, axis=None, keepdims=False, ord=2", vector_norm, {0}},
    {"cumsum", cumulative, running, {.along_axis = tn_cumsum}},
    {"cumprod", cumulative, running, {.along_axis = tn_cumprod}},
    {"cumulative_sum", cumulative, running, {.along_axis = tn_cumsum}},
    {"cumulative_prod", cumulative, running, {.along_axis = tn_cumprod}},
    {"sort", ordered, sort, {VALUES}},
    {"argsort", ordered, sort, {POSITIONS}},
    {"topk", "input|x, k, dim|axis=-1, largest=True", top_k, {0}},
    {"top_k", "input|x, k, dim|axis=-1, largest=True", top_k, {0}},
    {"softmax", "input|x, axis|dim=-1", along_axis, {.along_axis = tn_softmax}},
    {"log_softmax", "input|x, axis|dim=-1", along_axis, {.along_axis = tn_log_softmax}},
};

const tn__topic tn__reduce_topic = {"reductions", builtins, TN__COUNT(builtins), false};
