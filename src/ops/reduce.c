/* Reductions, and cumulative sums and products. */
#include "ops/complex.h"
#include "ops/exponential.h"
#include "ops/moments.h"
#include "ops/rows.h"
#include <math.h>
#include <tenon/reduce.h>

/* A sum or product of `type`, rounded back if that is f16 or bf16. */
static tn_tensor round_total(tn_tensor total, tn_dtype type) {
    return tn__is_half(type) ? tn_cast(total, type) : total;
}

static tn_tensor accumulate(const tn__rows *r, tn__reduction reduction) {
    return tn__reduce(tn__as(r->t, tn__types[r->info.type].accumulator), reduction, r->mask);
}

/* The elements as f32 or f64, and a result of those in its final type. Complex ones are refused. */
static tn_dtype working_type(const tn__rows *r) { return tn__widened(tn__real_type(r->info.type)); }
static tn_tensor reals(const tn__rows *r) { return tn__as(r->t, working_type(r)); }
static tn_tensor rounded(const tn__rows *r, tn_tensor result) { return round_total(result, r->info.type); }

static tn_tensor add_up(const tn__rows *r, tn_tensor x) { return tn__reduce(x, TN__SUM, r->mask); }
static tn_tensor everywhere(const tn__rows *r, tn_dtype type, double value) {
    return tn__filled(r->info.device, type, r->kept, value);
}

static tn_tensor sum(const tn__rows *r) { return rounded(r, accumulate(r, TN__SUM)); }
static tn_tensor prod(const tn__rows *r) { return rounded(r, accumulate(r, TN__PRODUCT)); }

static tn_tensor mean(const tn__rows *r) {
    /* Narrow integers add up exactly in 64 bits, where wide ones could wrap around. */
    bool is_narrow = !tn__is_float(r->info.type) && tn__types[r->info.type].size < sizeof(int64_t);
    bool keeps_type = is_narrow || tn__is_complex(r->info.type);
    return rounded(r, tn_div(keeps_type ? accumulate(r, TN__SUM) : add_up(r, reals(r)), tn_num((double)r->length)));
}

static tn_tensor spread(const tn__rows *r, bool takes_root) {
    if (!tn__check_correction(r->parameter))
        return TN_NONE;
    tn_tensor x = tn__floats_for_moments(r->t, r->mask), freedom = tn_num(fmax((double)r->length - r->parameter, 0));
    if (tn__suits_f64_moments(x, r->mask)) {
        tn_tensor variance = tn_div(tn__f64_moments_of(x, r->mask).squares, freedom);
        return tn_cast(takes_root ? tn__safe_sqrt(variance) : variance, tn_dtype_of(x));
    }
    tn__moments m = tn__moments_of(x, TN_NONE, r->mask, 0);
    return rounded(r, (takes_root ? tn__deviation : tn__variance)(&m, freedom));
}

/* A measure of complex rows, from that of each part. */
static tn_tensor by_parts(const tn__rows *r, tn_tensor (*measure)(const tn__rows *),
                          tn_tensor (*join)(tn_tensor, tn_tensor)) {
    tn__complex z = tn__unpair(r->t);
    tn__rows real = *r, imaginary = *r;
    real.t = z.real, imaginary.t = z.imaginary;
    real.info.type = imaginary.info.type = tn__part_type(r->info.type);
    return join(measure(&real), measure(&imaginary));
}

static tn_tensor variance(const tn__rows *r) {
    return tn__is_complex(r->info.type) ? by_parts(r, variance, tn_add) : spread(r, false);
}

static tn_tensor deviation(const tn__rows *r) {
    return tn__is_complex(r->info.type) ? by_parts(r, deviation, tn_hypot) : spread(r, true);
}

static tn_tensor magnitudes(tn_tensor t) { return tn__holds_complex(t) ? tn_abs(t) : t; }

static tn_tensor logsumexp(const tn__rows *r) {
    if (r->length == 0)
        return rounded(r, tn_log(add_up(r, reals(r))));
    tn__exponentials e = tn__exponentials_of(reals(r), r->mask);
    return rounded(r, tn_where(tn_isinf(e.largest), e.largest, tn_add(tn_log(e.total), e.largest)));
}

/* The powers are those of magnitudes over the one that counts most, so their sum neither overflows nor vanishes. */
static tn_tensor norm_by_powers(const tn__rows *r, tn_tensor sizes, double order) {
    tn_tensor most = tn_detach(tn__reduce(sizes, order > 0 ? TN__MAX : TN__MIN, r->mask));
    tn_tensor unit = tn_where(tn_logical_and(most, tn_isfinite(most)), most, tn_num(1));
    return tn_mul(tn_pow(add_up(r, tn_pow(tn_div(sizes, unit), tn_num(order))), tn_num(1 / order)), unit);
}

static tn_tensor norm(const tn__rows *r) {
    double order = r->parameter;
    if (isnan(order))
        return tn__fail(TN_ERR_ARGUMENT, "the order is NaN");
    if (order == 2)
        return rounded(r, tn__root_of_squares(tn__as(r->t, tn__real_type(r->info.type)), r->mask, 1, 0));
    tn_tensor sizes = tn_abs(reals(r));
    if (order == 1 || r->length == 0)
        return rounded(r, order < 0 ? everywhere(r, working_type(r), (double)INFINITY) : add_up(r, sizes));
    if (order == 0)
        return rounded(r, tn_cast(add_up(r, tn_cast(tn_cast(r->t, TN_BOOL), TN_I64)), working_type(r)));
    return rounded(r, isinf(order) ? tn__reduce(sizes, order > 0 ? TN__MAX : TN__MIN, r->mask)
                                   : norm_by_powers(r, sizes, order));
}

static tn_tensor extreme(const tn__rows *r, tn_tensor x, tn__reduction reduction) {
    if (r->length == 0)
        return tn__fail(TN_ERR_SHAPE, "an empty axis of %s has no largest or smallest element",
                        tn__tensor_label(&r->info).text);
    return tn__reduce(x, reduction, r->mask);
}

static tn_tensor min(const tn__rows *r) { return extreme(r, r->t, TN__MIN); }
static tn_tensor max(const tn__rows *r) { return extreme(r, r->t, TN__MAX); }
static tn_tensor argmin(const tn__rows *r) { return extreme(r, r->t, TN__ARGMIN); }
static tn_tensor argmax(const tn__rows *r) { return extreme(r, r->t, TN__ARGMAX); }

static tn_tensor argmax_abs(const tn__rows *r) {
    /* The magnitude of the least signed integer fits only an unsigned type. */
    tn_tensor size = tn__is_signed(r->info.type) ? tn_cast(tn_abs(tn_cast(r->t, TN_I64)), TN_U64) : tn_abs(r->t);
    return extreme(r, size, TN__ARGMAX);
}

static tn_tensor truth(const tn__rows *r) { return tn__as(r->t, TN_BOOL); }
static tn_tensor any(const tn__rows *r) {
    return r->length ? extreme(r, truth(r), TN__MAX) : everywhere(r, TN_BOOL, 0);
}
static tn_tensor all(const tn__rows *r) {
    return r->length ? extreme(r, truth(r), TN__MIN) : everywhere(r, TN_BOOL, 1);
}
static tn_tensor count_nonzero(const tn__rows *r) { return add_up(r, tn_cast(truth(r), TN_I64)); }

tn_tensor tn_sum(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, sum, t, axes, 0); }
tn_tensor tn_prod(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, prod, t, axes, 0); }
tn_tensor tn_mean(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, mean, t, axes, 0); }
tn_tensor tn_logsumexp(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, logsumexp, t, axes, 0); }
tn_tensor tn_min(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, min, t, axes, 0); }
tn_tensor tn_max(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, max, t, axes, 0); }
tn_tensor tn_argmin(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, argmin, t, axes, 0); }
tn_tensor tn_argmax(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, argmax, t, axes, 0); }
tn_tensor tn_argmax_abs(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, argmax_abs, t, axes, 0); }
tn_tensor tn_any(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, any, t, axes, 0); }
tn_tensor tn_all(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, all, t, axes, 0); }
tn_tensor tn_count_nonzero(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, count_nonzero, t, axes, 0); }

tn_tensor tn_norm(tn_tensor t, tn_axes axes, double order) {
    tn__enter_locked(__func__);
    return tn__leave(tn__reduce_rows(__func__, norm, magnitudes(t), axes, order));
}

tn_tensor tn_var(tn_tensor t, tn_axes axes, double correction) {
    return tn__reduce_rows(__func__, variance, t, axes, correction);
}

tn_tensor tn_std(tn_tensor t, tn_axes axes, double correction) {
    return tn__reduce_rows(__func__, deviation, t, axes, correction);
}

static tn_tensor running(const char *operation, tn__reduction reduction, tn_tensor t, int axis) {
    tn__enter_locked(operation);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return tn__leave(TN_NONE);
    tn_tensor totals = tn__scan(tn__as(t, tn__types[info.type].accumulator), reduction, axis);
    return tn__leave(round_total(totals, info.type));
}

tn_tensor tn_cumsum(tn_tensor t, int axis) { return running(__func__, TN__SUM, t, axis); }
tn_tensor tn_cumprod(tn_tensor t, int axis) { return running(__func__, TN__PRODUCT, t, axis); }
