/* Reductions that pass over NaN. */
#include "ops/moments.h"
#include "ops/rows.h"
#include <math.h>
#include <tenon/reduce.h>
#include <tenon/statistics.h>

static bool has_floats(tn_tensor t) { return tn__is_inexact(tn_dtype_of(t)); }
static tn_tensor present(tn_tensor t) { return tn_equal(t, t); }

static tn_tensor without_nan(tn_tensor t, double stand_in) {
    if (tn__is_float(tn_dtype_of(t)))
        return tn__apply(TN__FN_UNLESS_NAN, t, tn_num(stand_in));
    return has_floats(t) ? tn_where(tn_isnan(t), tn_num(stand_in), t) : t;
}

tn_tensor tn_nansum(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    return tn__leave(tn_sum(without_nan(t, 0), axes));
}

tn_tensor tn_nanmean(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    if (!has_floats(t))
        return tn__leave(tn_mean(t, axes));
    return tn__leave(tn__as(tn_div(tn_nansum(tn__wide(t), axes), tn_count_nonzero(present(t), axes)), tn_dtype_of(t)));
}

static tn_tensor extreme(const char *operation, tn_tensor (*find)(tn_tensor, tn_axes), double worst, tn_tensor t,
                         tn_axes axes) {
    tn__enter_locked(operation);
    tn_tensor found = find(without_nan(t, worst), axes);
    if (!has_floats(t))
        return tn__leave(found);
    /* The two extremes are the wrong way round only in a row of nothing but stand-ins. */
    tn_tensor opposite = (worst > 0 ? tn_max : tn_min)(without_nan(t, -worst), axes);
    return tn__leave(tn_where((worst > 0 ? tn_less : tn_greater)(opposite, found), tn_num(NAN), found));
}

tn_tensor tn_nanmin(tn_tensor t, tn_axes axes) { return extreme(__func__, tn_min, INFINITY, t, axes); }
tn_tensor tn_nanmax(tn_tensor t, tn_axes axes) { return extreme(__func__, tn_max, -INFINITY, t, axes); }

static tn_tensor spread(const tn__rows *r, tn_tensor (*measure)(const tn__moments *m, tn_tensor freedom)) {
    if (!tn__check_correction(r->parameter))
        return TN_NONE;
    tn__moments m = tn__moments_of(without_nan(r->t, 0), present(r->t), r->mask, 0);
    tn_tensor freedom = tn_sub(m.count, tn_num(r->parameter));
    return tn__as(measure(&m, tn_where(tn_greater(freedom, tn_num(0)), freedom, tn_num(NAN))), r->info.type);
}

static tn_tensor variance(const tn__rows *r) { return spread(r, tn__variance); }
static tn_tensor deviation(const tn__rows *r) { return spread(r, tn__deviation); }

tn_tensor tn_nanvar(tn_tensor t, tn_axes axes, double correction) {
    tn__enter_locked(__func__);
    return tn__leave(has_floats(t) ? tn__reduce_rows(__func__, variance, t, axes, correction)
                                   : tn_var(t, axes, correction));
}

tn_tensor tn_nanstd(tn_tensor t, tn_axes axes, double correction) {
    tn__enter_locked(__func__);
    return tn__leave(has_floats(t) ? tn__reduce_rows(__func__, deviation, t, axes, correction)
                                   : tn_std(t, axes, correction));
}
