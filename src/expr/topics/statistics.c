/* What people ask of a table of measurements, where an empty cell is NaN. */
#include "expr/function.h"
#include <inttypes.h>
#include <math.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static tn_axes axes_of(const tn__arguments *a) { return tn__arg_axes(a, 1, tn__arg_flag(a, 2)); }

static tn_tensor without_nan(tn_tensor t, double stand_in) {
    return tn__is_float(tn_dtype_of(t)) ? tn_where(tn_isnan(t), tn_num(stand_in), t) : t;
}

static tn_tensor nansum(tn__arguments *a) { return tn_sum(without_nan(tn__arg_tensor(a, 0), 0), axes_of(a)); }

static tn_tensor nanmean(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    tn_dtype type = tn_dtype_of(t);
    if (!tn__is_float(type))
        return tn_mean(t, axes_of(a));
    tn_tensor total = tn_sum(without_nan(tn_cast(t, tn__widened(type)), 0), axes_of(a));
    return tn_cast(tn_div(total, tn_count_nonzero(tn_equal(t, t), axes_of(a))), type);
}

enum { LEAST, MOST };

static tn_tensor nan_extreme(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    tn_tensor found = a->builtin->with.detail == MOST ? tn_max(without_nan(t, -(double)INFINITY), axes_of(a))
                                                      : tn_min(without_nan(t, (double)INFINITY), axes_of(a));
    return tn__is_float(tn_dtype_of(t)) ? tn_where(tn_all(tn_isnan(t), axes_of(a)), tn_num((double)NAN), found) : found;
}

enum { VARIANCE, DEVIATION };

static tn_tensor nan_spread(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    tn_dtype type = tn_dtype_of(t);
    tn_axes axes = axes_of(a), kept = tn__arg_axes(a, 1, true);
    bool is_root = a->builtin->with.detail == DEVIATION;
    if (!tn__is_float(type))
        return (is_root ? tn_std : tn_var)(t, axes, tn__arg_real(a, 3));
    tn_tensor wide = tn_cast(t, tn__widened(type)), known = tn_equal(t, t), numbers = without_nan(wide, 0);
    tn_tensor mean = tn_div(tn_sum(numbers, kept), tn_maximum(tn_count_nonzero(known, kept), tn_int(1)));
    tn_tensor squares = tn_sum(tn_square(tn_where(known, tn_sub(numbers, mean), tn_num(0))), axes);
    tn_tensor freedom = tn_sub(tn_cast(tn_count_nonzero(known, axes), tn__widened(type)), tn_num(tn__arg_real(a, 3)));
    tn_tensor variance = tn_div(squares, tn_where(tn_greater(freedom, tn_num(0)), freedom, tn_num((double)NAN)));
    return tn_cast(is_root ? tn_sqrt(variance) : variance, type);
}

/* The elements over some axes, sorted along a last axis that takes their place. */
typedef struct ranking {
    tn_tensor rows;
    int64_t length;
    tn_tensor has_nan; /* in the shape of the result */
} ranking;

static ranking rank_over(tn_tensor t, tn_axes axes) {
    ranking ranked = {TN_NONE, 1, tn_any(tn_isnan(t), axes)};
    if (tn_check(ranked.has_nan) != TN_OK)
        return ranked;
    tn_shape shape = tn_shape_of(t), rows = {0};
    bool is_reduced[TN_MAX_RANK] = {0};
    for (int i = 0; i < (axes.count < 0 ? shape.rank : axes.count); i++)
        is_reduced[axes.count < 0 ? i : (axes.axis[i] + shape.rank) % shape.rank] = true;
    tn_axes order = {0};
    for (int d = 0; d < shape.rank; d++)
        if (!is_reduced[d]) {
            order.axis[order.count++] = d;
            rows.size[rows.rank++] = shape.size[d];
        }
    for (int d = 0; d < shape.rank; d++)
        if (is_reduced[d]) {
            order.axis[order.count++] = d;
            ranked.length *= shape.size[d];
        }
    if (tn__append_axis(&rows, ranked.length))
        ranked.rows = tn_sort(tn_reshape(tn_permute(t, order), rows), -1, TN_ASCENDING);
    return ranked;
}

/* The value that `share` of the elements lie below, by linear interpolation. */
static tn_tensor value_at(const ranking *ranked, double share) {
    double place = share * (double)(ranked->length - 1), beyond = place - floor(place);
    int64_t below = (int64_t)floor(place);
    tn_tensor pair = tn_slice_axis(ranked->rows, below, below + 1 + (beyond > 0), -1), found;
    tn_dtype type = tn__real_type(tn_dtype_of(pair));
    if (beyond == 0 || beyond == 0.5 || ranked->length == 0) {
        found = tn_mean(pair, TN_AXES(-1));
    } else {
        pair = tn_cast(pair, tn__widened(type));
        tn_tensor low = tn_slice_axis(pair, 0, 1, -1), high = tn_slice_axis(pair, 1, 2, -1);
        found = tn_cast(tn_where(tn_equal(low, high), low, tn_axpby(1 - beyond, low, beyond, high)), type);
    }
    return tn_where(ranked->has_nan, tn_num((double)NAN), tn_reshape(found, tn_shape_of(ranked->has_nan)));
}

static tn_tensor median(tn__arguments *a) {
    ranking ranked = rank_over(tn__arg_tensor(a, 0), axes_of(a));
    return value_at(&ranked, 0.5);
}

/* The row's detail is the q that stands for the whole: 1 or 100. */
static tn_tensor quantile(tn__arguments *a) {
    ranking ranked = rank_over(tn__arg_tensor(a, 0), tn__arg_axes(a, 2, tn__arg_flag(a, 3)));
    const tn__value *asked = &a->values[1];
    bool several = asked->kind == TN__VALUE_SEQUENCE;
    size_t count = several ? asked->count : 1;
    tn_tensor *found = tn__evaluation_allocate(a->evaluation, count, sizeof *found);
    if (!found)
        return TN_NONE;
    for (size_t i = 0; i < count; i++) {
        const tn__value *q = several ? &asked->items[i] : asked;
        double share = tn__is_number(q) ? tn__real_of(q) / a->builtin->with.detail : -1;
        if (!(share >= 0 && share <= 1))
            return tn__fail(TN_ERR_ARGUMENT, "'q' must be a number from 0 to %d, or a list of them",
                            a->builtin->with.detail);
        found[i] = value_at(&ranked, share);
    }
    return several ? tn_stack(count, found, 0) : found[0];
}

/* As in NumPy, all NaNs count as one value. They sort last. */
static tn_tensor unique(tn__arguments *a) {
    tn_tensor sorted = tn_sort(tn_ravel(tn__arg_tensor(a, 0)), 0, TN_ASCENDING);
    tn_tensor before = tn_slice_axis(sorted, 0, -1, 0), after = tn_slice_axis(sorted, 1, TN_END, 0);
    tn_tensor first = tn_ones(tn__arg_device(a), TN_BOOL, TN_SHAPE(tn_count(sorted) > 0));
    tn_tensor changes = tn_logical_and(tn_not_equal(before, after), tn_equal(before, before));
    tn_tensor starts = tn_ravel(tn_nonzero(tn_concat(TN_TENSORS(first, changes), 0)));
    tn_tensor values = tn_take(sorted, starts, 0);
    if (!tn__arg_flag(a, 1))
        return values;
    tn_tensor end = tn_full(tn__arg_device(a), TN_I64, TN_SHAPE(1), (double)tn_count(sorted));
    tn_tensor ends = tn_slice_axis(tn_concat(TN_TENSORS(starts, end), 0), 1, TN_END, 0);
    return tn__return_tuple(a, TN_TENSORS(values, tn_sub(ends, starts)));
}

static tn_tensor array_equal(tn__arguments *a) {
    tn_tensor x = tn__arg_tensor(a, 0), y = tn__arg_tensor(a, 1);
    tn_shape first = tn_shape_of(x), second = tn_shape_of(y);
    if (!tn__shape_equal(&first, &second))
        return tn_zeros(tn__arg_device(a), TN_BOOL, TN_SCALAR);
    tn_tensor same = tn_equal(x, y);
    return tn_all(tn__arg_flag(a, 2) ? tn_logical_or(same, tn_logical_and(tn_isnan(x), tn_isnan(y))) : same, TN_ALL);
}

static tn_tensor diff(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    int64_t order = tn__arg_integer(a, 1);
    int axis = tn__arg_axis(a, 2);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return TN_NONE;
    if (order < 0)
        return tn__fail(TN_ERR_ARGUMENT, "cannot take %" PRId64 " differences", order);
    if (order >= info.shape.size[axis])
        return tn_slice_axis(t, 0, 0, axis);
    while (order-- > 0)
        t = (info.type == TN_BOOL ? tn_not_equal : tn_sub)(tn_slice_axis(t, 1, TN_END, axis),
                                                           tn_slice_axis(t, 0, -1, axis));
    return t;
}

enum { EACH, EVERY };

static tn_tensor closeness(tn__arguments *a) {
    tn_tensor x = tn__arg_tensor(a, 0), y = tn__arg_operand(a, 1), distance = tn_abs(tn_sub(x, y));
    if (!tn__is_float(tn_dtype_of(distance)))
        return tn__fail(TN_ERR_TYPE, "one operand must hold floats; compare integers with ==");
    tn_tensor size = tn_abs(tn__materialise(y, tn_device_of(x), tn_dtype_of(distance)));
    tn_tensor limit = tn_add(tn_mul(size, tn_num(tn__arg_real(a, 2))), tn_num(tn__arg_real(a, 3)));
    tn_tensor close = tn_logical_or(tn_logical_and(tn_less_equal(distance, limit), tn_isfinite(y)), tn_equal(x, y));
    if (tn__arg_flag(a, 4))
        close = tn_logical_or(close, tn_logical_and(tn_isnan(x), tn_isnan(y)));
    return a->builtin->with.detail == EVERY ? tn_all(close, TN_ALL) : close;
}

static const char reducing[] = "a, axis=None, *, keepdims=False";
static const char comparing[] = "a, b, rtol=1e-5, atol=1e-8, equal_nan=False";
static const char corrected[] = "a, axis=None, *, keepdims=False, ddof=0";
static const char at_shares[] = "a, q, axis=None, *, keepdims=False";

static const tn__builtin builtins[] = {
    {"nansum", reducing, nansum, {0}},
    {"nanmean", reducing, nanmean, {0}},
    {"nanvar", corrected, nan_spread, {VARIANCE}},
    {"nanstd", corrected, nan_spread, {DEVIATION}},
    {"nanmin", reducing, nan_extreme, {LEAST}},
    {"nanmax", reducing, nan_extreme, {MOST}},
    {"median", reducing, median, {0}},
    {"quantile", at_shares, quantile, {1}},
    {"percentile", at_shares, quantile, {100}},
    {"ptp",
     reducing,
     tn__call_definition,
     {.definition = "max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)"}},
    {"unique", "ar, *, return_counts=False", unique, {0}},
    {"diff", "a|x, n=1, axis=-1", diff, {0}},
    {"isclose", comparing, closeness, {EACH}},
    {"allclose", comparing, closeness, {EVERY}},
    {"array_equal", "a1, a2, equal_nan=False", array_equal, {0}},
};

const tn__topic tn__statistics_topic = {"statistics", builtins, TN__COUNT(builtins), false};
