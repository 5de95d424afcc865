/* What people ask of a table of measurements, where an empty cell is NaN. */
#include "expr/function.h"
#include "ops/composite.h"
#include <math.h>
#include <tenon/complex.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/shape.h>
#include <tenon/statistics.h>

static tn_axes axes_of(const tn__arguments *a) { return tn__arg_axes(a, "axis", tn__arg_flag(a, "keepdims")); }

static tn_tensor reduce(tn__arguments *a) { return a->builtin->with.reduction(tn__arg_tensor(a, "a"), axes_of(a)); }

enum { VARIANCE, DEVIATION };

static tn_tensor nan_spread(tn__arguments *a) {
    return (a->builtin->with.detail == DEVIATION ? tn_nanstd : tn_nanvar)(tn__arg_tensor(a, "a"), axes_of(a),
                                                                          tn__arg_real(a, "ddof"));
}

/* The row's detail is the q that stands for the whole: 1 or 100. */
static tn_tensor quantile(tn__arguments *a) {
    const tn__expr_value *asked = tn__arg(a, "q");
    bool several = asked->kind == TN__VALUE_SEQUENCE;
    size_t count = several ? asked->count : 1;
    double *shares = tn__evaluation_allocate(a->evaluation, count, sizeof *shares);
    if (!shares)
        return TN_NONE;
    for (size_t i = 0; i < count; i++) {
        const tn__expr_value *q = several ? &asked->items[i] : asked;
        shares[i] = tn__is_number(q) ? tn__real_of(q) / a->builtin->with.detail : -1;
        if (!(shares[i] >= 0 && shares[i] <= 1))
            return tn__fail(TN_ERR_ARGUMENT, "'q' must be a number from 0 to %d, or a list of them",
                            a->builtin->with.detail);
    }
    tn_tensor t = tn__arg_tensor(a, "a");
    return several ? tn_quantiles(t, axes_of(a), count, shares) : tn_quantile(t, axes_of(a), shares[0]);
}

static tn_tensor ranks_of(tn_tensor t) {
    tn_tensor ranks;
    tn_unique(t, NULL, NULL, &ranks, NULL);
    return ranks;
}

/* For elements that tn_unique does not take as they are: integers in their order, equal only where they are. */
static tn_tensor labels_of(tn_tensor t, bool equal_nan) {
    tn_tensor labels = ranks_of(tn_real(t)), count = tn_int(tn_count(t));
    if (tn__is_complex(tn_dtype_of(t)))
        labels = tn_add(tn_mul(labels, count), ranks_of(tn_imag(t)));
    tn_tensor places = equal_nan ? tn_int(0) : tn__iota(tn_device_of(t), tn_shape_of(t));
    return tn_where(tn_isnan(t), tn_add(places, tn_int(INT64_MAX - tn_count(t))), labels);
}

static bool has_nan(tn_tensor t) {
    double found;
    return tn__is_float(tn_dtype_of(t)) && tn_item(tn_any(tn_isnan(t), TN_ALL), &found) == TN_OK && found != 0;
}

static tn_tensor unique(tn__arguments *a) {
    static const char *const flags[] = {"return_index", "return_inverse", "return_counts"};
    tn_tensor results[1 + TN__COUNT(flags)], *places[TN__COUNT(flags)];
    size_t count = 1;
    for (size_t i = 0; i < TN__COUNT(flags); i++)
        places[i] = tn__arg_flag(a, flags[i]) ? &results[count++] : NULL;
    tn_tensor t = tn__arg_tensor(a, "ar"), spare;
    bool equal_nan = tn__arg_flag(a, "equal_nan");
    if (tn__is_complex(tn_dtype_of(t)) || (!equal_nan && has_nan(t))) {
        tn_tensor *firsts = places[0] ? places[0] : &spare;
        tn_unique(labels_of(t, equal_nan), NULL, firsts, places[1], places[2]);
        results[0] = tn_take(tn_ravel(t), *firsts, 0);
    } else {
        tn_unique(t, &results[0], places[0], places[1], places[2]);
    }
    return count == 1 ? results[0] : tn__return_tuple(a, count, results);
}

static tn_tensor bincount(tn__arguments *a) {
    return tn_bincount(tn__arg_tensor(a, "x"), tn__arg_optional(a, "weights"), tn__arg_integer(a, "minlength"));
}

static double bound_of(const tn__arguments *a, size_t which) {
    const tn__expr_value *range = tn__arg(a, "range");
    bool is_pair = range->kind == TN__VALUE_SEQUENCE && range->count == 2;
    if (!is_pair && range->kind != TN__VALUE_NONE)
        tn__refuse_value(range, "a pair of numbers");
    return is_pair ? tn__real_in(&range->items[which]) : (double)NAN;
}

static tn_tensor bin_edges(tn__arguments *a) {
    if (!tn__is_number(tn__arg(a, "bins")))
        return tn__arg_tensor(a, "bins");
    return tn_histogram_bin_edges(tn__arg_tensor(a, "a"), tn__arg_integer(a, "bins"), bound_of(a, 0), bound_of(a, 1));
}

static tn_tensor histogram(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a"), weights = tn__arg_optional(a, "weights"), edges, counts;
    if (tn__is_number(tn__arg(a, "bins"))) {
        counts = tn__even_histogram(t, tn__arg_integer(a, "bins"), bound_of(a, 0), bound_of(a, 1), weights, &edges);
    } else {
        edges = tn__arg_tensor(a, "bins");
        counts = tn_histogram(t, edges, weights);
    }
    return tn__return_tuple(a, TN_TENSORS(counts, edges));
}

static tn_tensor variables_in(const tn__arguments *a, const char *name) {
    tn_tensor t = tn__arg_tensor(a, name);
    return tn__arg_flag(a, "rowvar") ? t : tn_transpose(t);
}

static tn_tensor cov(tn__arguments *a) {
    tn_tensor t = variables_in(a, "m");
    if (!tn__arg_is_none(a, "y"))
        t = tn_vstack(TN_TENSORS(t, variables_in(a, "y")));
    return tn_cov(t, tn__arg_real_or(a, "ddof", tn__arg_flag(a, "bias") ? 0 : 1));
}

static tn_tensor diff(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a"), parts[] = {tn__arg_optional(a, "prepend"), t, tn__arg_optional(a, "append")};
    tn__tensor_info info;
    int axis = tn__arg_axis(a, "axis");
    if (!tn__inspect_axis(t, &info, &axis) || !tn__unify(TN__COUNT(parts), parts))
        return TN_NONE;
    size_t count = 0;
    info.shape.size[axis] = 1;
    for (size_t i = 0; i < TN__COUNT(parts); i++)
        if (!tn__is_none(parts[i]))
            parts[count++] = tn_shape_of(parts[i]).rank ? parts[i] : tn_broadcast_to(parts[i], info.shape);
    return tn_diff(count > 1 ? tn_concat(count, parts, axis) : t, tn__arg_integer(a, "n"), axis);
}

static tn_tensor interp(tn__arguments *a) {
    return tn_interp(tn__arg_operand(a, "x"), tn__arg_tensor(a, "xp"), tn__arg_tensor(a, "fp"),
                     tn__arg_optional(a, "left"), tn__arg_optional(a, "right"));
}

enum { EACH, EVERY };

static tn_tensor closeness(tn__arguments *a) {
    return (a->builtin->with.detail == EVERY ? tn_allclose : tn_isclose)(
        tn__arg_tensor(a, "a"), tn__arg_operand(a, "b"), tn__arg_real(a, "rtol"), tn__arg_real(a, "atol"),
        tn__arg_flag(a, "equal_nan"));
}

static tn_tensor array_equal(tn__arguments *a) {
    return tn_array_equal(tn__arg_tensor(a, "a1"), tn__arg_tensor(a, "a2"), tn__arg_flag(a, "equal_nan"));
}

static const char reducing[] = "a, axis=None, *, keepdims=False";
static const char comparing[] = "a, b, rtol=1e-5, atol=1e-8, equal_nan=False";
static const char corrected[] = "a, axis=None, *, keepdims=False, ddof=0";
static const char at_shares[] = "a, q, axis=None, *, keepdims=False";

static const tn__builtin builtins[] = {
    {"nansum", reducing, reduce, {.reduction = tn_nansum}},
    {"nanmean", reducing, reduce, {.reduction = tn_nanmean}},
    {"nanvar", corrected, nan_spread, {VARIANCE}},
    {"nanstd", corrected, nan_spread, {DEVIATION}},
    {"nanmin", reducing, reduce, {.reduction = tn_nanmin}},
    {"nanmax", reducing, reduce, {.reduction = tn_nanmax}},
    {"median", reducing, reduce, {.reduction = tn_median}},
    {"quantile", at_shares, quantile, {1}},
    {"percentile", at_shares, quantile, {100}},
    {"ptp", reducing, reduce, {.reduction = tn_ptp}},
    {"cov", "m, y=None, rowvar=True, bias=False, ddof=None", cov, {0}},
    {"unique", "ar, return_index=False, return_inverse=False, return_counts=False, *, equal_nan=True", unique, {0}},
    {"bincount", "x, weights=None, minlength=0", bincount, {0}},
    {"histogram", "a, bins=10, range=None, *, weights=None", histogram, {0}},
    {"histogram_bin_edges", "a, bins=10, range=None", bin_edges, {0}},
    {"diff", "a|x, n=1, axis=-1, prepend=None, append=None", diff, {0}},
    {"interp", "x, xp, fp, left=None, right=None", interp, {0}},
    {"isclose", comparing, closeness, {EACH}},
    {"allclose", comparing, closeness, {EVERY}},
    {"array_equal", "a1, a2, equal_nan=False", array_equal, {0}},
};

const tn__topic tn__statistics_topic = {"statistics", builtins, TN__COUNT(builtins), false};
