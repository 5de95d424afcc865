/* What people ask of a table of measurements, where an empty cell is NaN. */
#include "expr/function.h"
#include <inttypes.h>
#include <math.h>
#include <tenon/index.h>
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

static tn_tensor median(tn__arguments *a) {
    int axis;
    tn_tensor t = tn__arg_along(a, 0, 1, &axis);
    bool keep = tn__arg_flag(a, 2);
    tn_axes along = keep ? TN_KEEP_AXES(axis) : TN_AXES(axis);
    int64_t size = tn_size(t, axis);
    tn_tensor middle = tn_slice_axis(tn_sort(t, axis, TN_ASCENDING), (size - 1) / 2, size / 2 + 1, axis);
    tn_tensor found = tn_where(tn_any(tn_isnan(t), along), tn_num((double)NAN), tn_mean(middle, along));
    if (keep && tn__arg_is_none(a, 1))
        return tn_reshape(found, tn__shape_along(tn_shape_of(tn__arg_tensor(a, 0)).rank, -1, 1));
    return found;
}

static tn_tensor diff(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, 0);
    int64_t order = tn__arg_integer(a, 1);
    int axis = tn__arg_axis(a, 2);
    tn__facts facts;
    if (!tn__inspect_axis(t, &facts, &axis))
        return TN_NONE;
    if (order < 0)
        return tn__fail(TN_ERR_ARGUMENT, "cannot take %" PRId64 " differences", order);
    if (order >= facts.shape.size[axis])
        return tn_slice_axis(t, 0, 0, axis);
    while (order-- > 0)
        t = (facts.type == TN_BOOL ? tn_not_equal : tn_sub)(tn_slice_axis(t, 1, TN_END, axis),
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

static const tn__builtin builtins[] = {
    {"nansum", reducing, nansum, {0}},          {"nanmean", reducing, nanmean, {0}},
    {"nanmin", reducing, nan_extreme, {LEAST}}, {"nanmax", reducing, nan_extreme, {MOST}},
    {"median", reducing, median, {0}},          {"diff", "a|x, n=1, axis=-1", diff, {0}},
    {"isclose", comparing, closeness, {EACH}},  {"allclose", comparing, closeness, {EVERY}},
};

const tn__topic tn__statistics_topic = {"statistics", builtins, TN__COUNT(builtins), false};
