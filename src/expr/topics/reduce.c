/* Reductions, cumulative sums, sorting, and softmax. */
#include "expr/function.h"
#include <tenon/activation.h>
#include <tenon/create.h>
#include <tenon/linalg.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static tn_tensor reduce(tn__arguments *a) {
    return a->builtin->with.reduction(tn__arg_tensor(a, "a"), tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims")));
}

/* NumPy's `dtype` converts both the elements and the result. */
static tn_tensor in_type(const tn__arguments *a, tn_tensor t) {
    return tn__arg_is_none(a, "dtype") ? t : tn_cast(t, tn__arg_type(a, "dtype", TN_F32));
}

static tn_tensor reduce_in_type(tn__arguments *a) {
    tn_axes axes = tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims"));
    return in_type(a, a->builtin->with.reduction(in_type(a, tn__arg_tensor(a, "a")), axes));
}

enum { VARIANCE, DEVIATION };

static tn_tensor spread(tn__arguments *a) {
    return (a->builtin->with.detail == DEVIATION ? tn_std : tn_var)(
        in_type(a, tn__arg_tensor(a, "a")), tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims")),
        tn__arg_real(a, "ddof"));
}

static tn_tensor running(tn__arguments *a) {
    int axis;
    tn_tensor t = in_type(a, tn__arg_along(a, "a", "axis", &axis));
    tn_tensor totals = in_type(a, a->builtin->with.along_axis(t, axis));
    tn__tensor_info info;
    if (!tn__arg_flag(a, "include_initial") || !tn__inspect_axis(totals, &info, &axis))
        return totals;
    info.shape.size[axis] = 1;
    tn_tensor initial = tn_full(info.device, info.type, info.shape, a->builtin->with.along_axis == tn_cumprod);
    return tn_concat(TN_TENSORS(initial, totals), axis);
}

static tn_tensor vector_norm(tn__arguments *a) {
    return tn_norm(tn__arg_tensor(a, "x"), tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims")),
                   tn__arg_real(a, "ord"));
}

/* numpy.linalg.norm, in which an order over two axes means the norm of a matrix as an operator. */
static tn_tensor norm(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "x");
    tn_axes axes = tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims"));
    if (tn__arg_is_none(a, "ord"))
        return tn_norm(t, axes, 2);
    int count = axes.count < 0 ? tn_shape_of(t).rank : axes.count;
    if (count == 1)
        return tn_norm(t, axes, tn__arg_real(a, "ord"));
    if (count == 2 && tn__arg(a, "ord")->kind == TN__VALUE_STRING && tn__substring_is(tn__arg(a, "ord")->string, "fro"))
        return tn_norm(t, axes, 2);
#ifdef TN__WITHOUT_SOLVERS
    return tn__fail(TN_ERR_UNSUPPORTED, "this norm of a matrix needs the solvers, which this build leaves out");
#else
    if (tn__arg(a, "ord")->kind == TN__VALUE_STRING && tn__substring_is(tn__arg(a, "ord")->string, "nuc"))
        return tn_nuclear_norm(t, axes);
    return tn_matrix_norm(t, axes, tn__arg_real(a, "ord"));
#endif
}

enum { VALUES, POSITIONS };

/* Every sort is stable, which serves any `kind`. */
static tn_tensor sort(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, "a", "axis", &axis);
    tn_order order = tn__arg_flag(a, "descending") ? TN_DESCENDING : TN_ASCENDING;
    return a->builtin->with.detail == POSITIONS ? tn_argsort(t, axis, order) : tn_sort(t, axis, order);
}

static tn_tensor top_k(tn__arguments *a) {
    tn_tensor results[2];
    tn_top_k(tn__arg_tensor(a, "input"), tn__arg_integer(a, "k"), tn__arg_axis(a, "dim"),
             tn__arg_flag(a, "largest") ? TN_DESCENDING : TN_ASCENDING, &results[VALUES], &results[POSITIONS]);
    return tn__return_tuple(a, 2, results);
}

static tn_tensor along_axis(tn__arguments *a) {
    return a->builtin->with.along_axis(tn__arg_tensor(a, "input"), tn__arg_axis(a, "axis"));
}

static const char plain[] = "a|x, axis|dim=None, *, keepdims|keepdim=False";
static const char typed[] = "a|x, axis|dim=None, dtype=None, *, keepdims|keepdim=False";
static const char corrected[] = "a|x, axis|dim=None, dtype=None, *, ddof|correction=0, keepdims|keepdim=False";
static const char ordered[] = "a|x, axis|dim=-1, kind=None, *, descending=False, stable=True";
static const char cumulative[] = "a|x, axis|dim=None, dtype=None, *, include_initial=False";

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
