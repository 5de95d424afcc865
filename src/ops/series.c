/* Functions of series of observations: their range, differences, covariances and interpolation. */
#include "ops/moments.h"
#include "ops/rows.h"
#include <inttypes.h>
#include <math.h>
#include <tenon/complex.h>
#include <tenon/index.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/statistics.h>

tn_tensor tn_ptp(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    return tn__leave(tn_sub(tn_max(t, axes), tn_min(t, axes)));
}

tn_tensor tn_diff(tn_tensor t, int64_t n, int axis) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return tn__leave(TN_NONE);
    if (n < 0)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "cannot take %" PRId64 " differences", n));
    if (n >= info.shape.size[axis])
        return tn__leave(tn_slice_axis(t, 0, 0, axis));
    while (n-- > 0 && tn__frame_status() == TN_OK)
        t = (info.type == TN_BOOL ? tn_not_equal : tn_sub)(tn_slice_axis(t, 1, TN_END, axis),
                                                           tn_slice_axis(t, 0, -1, axis));
    return tn__leave(t);
}

tn_tensor tn_cov(tn_tensor t, double correction) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info) || !tn__check_correction(correction))
        return tn__leave(TN_NONE);
    if (info.shape.rank != 1 && info.shape.rank != 2)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "%s is neither a vector nor a matrix", tn__tensor_label(&info).text));
    if (info.shape.rank == 1 || info.shape.size[0] == 1)
        return tn__leave(tn__as(tn_var(t, TN_ALL, correction), tn__inexact_type(info.type)));
    tn_tensor freedom = tn_num(fmax((double)info.shape.size[1] - correction, 0));
    if (tn__is_complex(info.type)) {
        tn_tensor centred = tn_sub(t, tn_mean(t, TN_KEEP_AXES(1)));
        return tn__leave(tn_div(tn_matmul(centred, tn_transpose(tn_conj(centred))), freedom));
    }
    const unsigned observations = 1U << 1;
    tn__moments m = tn__moments_of(tn__floats_for_moments(t, observations), TN_NONE, observations, 0);
    tn_tensor scaled = tn_div(tn_matmul(m.centred, tn_transpose(m.centred)), freedom);
    return tn__leave(tn__as(tn__unscaled(&m, tn_transpose(tn__unscaled(&m, scaled))), tn__real_type(info.type)));
}

/* The function at `x`, which lies within `xp`. */
static tn_tensor interpolate(tn_tensor x, tn_tensor xp, tn_tensor fp, int64_t count) {
    tn_tensor zero = tn_int(0), one = tn_int(1);
    tn_tensor above = tn_minimum(tn_searchsorted(xp, x, TN_SIDE_RIGHT), tn_int(count - 1));
    tn_tensor below = tn_maximum(tn_sub(above, one), zero);
    tn_tensor start = tn_take(xp, below, 0), width = tn_sub(tn_take(xp, above, 0), start), step = tn_equal(width, zero);
    tn_tensor share = tn_where(step, one, tn_div(tn_sub(x, start), tn_where(step, one, width)));
    /* From the nearer end, so that the points themselves are met exactly. */
    tn_tensor low = tn_take(fp, below, 0), high = tn_take(fp, above, 0), near = tn_less(share, tn_num(0.5));
    tn_tensor end = tn_where(near, low, high), part = tn_where(near, share, tn_sub(share, one));
    tn_tensor change = tn_mul(part, tn_sub(high, low));
    /* A point keeps its own value whatever the next one is, and an infinite value reaches all the way to the next. */
    tn_tensor is_known = tn_logical_and(tn_isnan(change), tn_equal(part, zero));
    tn_tensor sum = tn_add(low, high), is_infinite = tn_logical_or(tn_isinf(low), tn_isinf(high));
    return tn_where(is_known, end, tn_where(is_infinite, sum, tn_add(end, change)));
}

tn_tensor tn_interp(tn_tensor x, tn_tensor xp, tn_tensor fp, tn_tensor left, tn_tensor right) {
    tn__enter_locked(__func__);
    enum { X, XP, FP, LEFT, RIGHT, OPERANDS };
    tn_tensor all[OPERANDS] = {x, xp, fp, left, right};
    tn__tensor_info at, places, values;
    if (!tn__inspect(x, &at) || !tn__inspect_tensor(xp, &places) || !tn__inspect_tensor(fp, &values) ||
        !tn__unify(OPERANDS, all))
        return tn__leave(TN_NONE);
    if (places.shape.rank != 1 || places.count == 0 || !tn__shape_equal(&places.shape, &values.shape))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "xp and fp must be vectors of one length above 0, not %s and %s",
                                  tn__tensor_label(&places).text, tn__tensor_label(&values).text));
    tn_dtype type = tn__real_type(tn_dtype_of(all[X]));
    for (int i = 0; i < OPERANDS; i++)
        all[i] = tn__as(all[i], tn__widened(type));
    tn_tensor first = tn_slice(all[XP], TN_INDEX(tn_at(0))), last = tn_slice(all[XP], TN_INDEX(tn_at(-1)));
    tn_tensor before = tn__is_none(left) ? tn_slice(all[FP], TN_INDEX(tn_at(0))) : all[LEFT];
    tn_tensor y = interpolate(tn_clip(all[X], first, last), all[XP], all[FP], places.count);
    y = tn_where(tn_less(all[X], first), before, tn_where(tn_isnan(all[X]), all[X], y));
    return tn__leave(tn__as(tn__is_none(right) ? y : tn_where(tn_greater(all[X], last), all[RIGHT], y), type));
}
