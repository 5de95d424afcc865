/* Element-wise operations that are composed of scalar functions. */
#include "ops/complex.h"
#include "runtime/handle.h"
#include <float.h>
#include <math.h>
#include <tenon/reduce.h>

static tn_tensor preferring_numbers(const char *operation, tn_tensor (*choose)(tn_tensor, tn_tensor), tn_tensor a,
                                    tn_tensor b) {
    tn__enter_locked(operation);
    return tn__leave(tn_where(tn_isnan(a), b, tn_where(tn_isnan(b), a, choose(a, b))));
}

tn_tensor tn_fmax(tn_tensor a, tn_tensor b) { return preferring_numbers(__func__, tn_maximum, a, b); }
tn_tensor tn_fmin(tn_tensor a, tn_tensor b) { return preferring_numbers(__func__, tn_minimum, a, b); }

static tn_tensor scaled(const char *operation, tn_tensor t, double factor) {
    tn__enter_locked(operation);
    tn_tensor product = tn_mul(tn__wide(t), tn_num(factor));
    return tn__leave(tn__is_half(tn_dtype_of(t)) ? tn_cast(product, tn_dtype_of(t)) : product);
}

tn_tensor tn_deg2rad(tn_tensor t) { return scaled(__func__, t, 0.017453292519943295); }
tn_tensor tn_rad2deg(tn_tensor t) { return scaled(__func__, t, 57.29577951308232); }

tn_tensor tn_around(tn_tensor t, int64_t decimals) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    tn__complex z = tn__unpair(t);
    if (!tn__is_none(z.imaginary))
        return tn__leave(tn_complex(tn_around(z.real, decimals), tn_around(z.imaginary, decimals)));
    if (!tn__inspect(t, &info) || decimals == 0 || (decimals > 0 && !tn__is_float(info.type)))
        return tn__leave(tn_round(t));
    if (!tn__is_float(info.type))
        return tn__leave(tn__fail(TN_ERR_TYPE, "only floats can be rounded to tens and beyond"));
    tn_tensor scale = tn_num(pow(10, fabs((double)decimals))), x = tn__wide(t);
    if (decimals < 0) {
        tn_tensor whole = tn_round(tn_div(x, scale));
        return tn__leave(tn__as(tn_where(whole, tn_mul(whole, scale), whole), info.type));
    }
    /* A number that overflows here has no digit that far behind the point. */
    tn_tensor whole = tn_round(tn_mul(x, scale));
    return tn__leave(tn__as(tn_where(tn_isfinite(whole), tn_div(whole, scale), x), info.type));
}

static tn_tensor given_or(tn_tensor t, double otherwise) { return tn__is_none(t) ? tn_num(otherwise) : t; }

static bool is_none_or_zero(tn_tensor t) {
    const tn__node *node = tn__is_none(t) ? NULL : tn__node_of(t);
    return tn__is_none(t) || (node && !node->device && node->type == TN_F64 && node->with.value.u64 == 0);
}

tn_tensor tn_nan_to_num(tn_tensor t, tn_tensor nan, tn_tensor posinf, tn_tensor neginf) {
    static const double largest[] = {[TN_F16] = 65504, [TN_BF16] = 0x1.fep127, [TN_F32] = FLT_MAX, [TN_F64] = DBL_MAX};
    tn__enter_locked(__func__);
    tn__tensor_info info;
    tn__complex z = tn__unpair(t);
    if (!tn__is_none(z.imaginary))
        return tn__leave(
            tn_complex(tn_nan_to_num(z.real, nan, posinf, neginf), tn_nan_to_num(z.imaginary, nan, posinf, neginf)));
    if (!tn__inspect(t, &info) || !tn__is_float(info.type))
        return tn__leave(t);
    if (is_none_or_zero(nan) && tn__is_none(posinf) && tn__is_none(neginf))
        return tn__leave(tn__apply(TN__FN_FINITE, t, tn_num(largest[info.type])));
    tn_tensor bounded = tn_where(tn_equal(t, tn_num(INFINITY)), given_or(posinf, largest[info.type]),
                                 tn_where(tn_equal(t, tn_num(-INFINITY)), given_or(neginf, -largest[info.type]), t));
    return tn__leave(tn_where(tn_isnan(t), given_or(nan, 0), bounded));
}

static tn_tensor same(tn_tensor a, tn_tensor b, bool equal_nan) {
    return equal_nan ? tn_logical_or(tn_equal(a, b), tn_logical_and(tn_isnan(a), tn_isnan(b))) : tn_equal(a, b);
}

tn_tensor tn_isclose(tn_tensor a, tn_tensor b, double rtol, double atol, bool equal_nan) {
    tn__enter_locked(__func__);
    tn_tensor both[] = {a, b};
    tn__tensor_info info;
    if (!tn__inspect(a, &info) || !tn__inspect(b, &info) || !tn__unify(2, both))
        return tn__leave(TN_NONE);
    if (!tn__is_inexact(tn_dtype_of(both[0])))
        return tn__leave(tn__fail(TN_ERR_TYPE, "one operand must hold floats; compare integers with =="));
    a = tn__wide(both[0]), b = tn__wide(both[1]);
    tn_tensor limit = tn_add(tn_mul(tn_abs(b), tn_num(rtol)), tn_num(atol));
    tn_tensor near = tn_logical_and(tn_less_equal(tn_abs(tn_sub(a, b)), limit), tn_isfinite(b));
    return tn__leave(tn_logical_or(near, same(a, b, equal_nan)));
}

tn_tensor tn_allclose(tn_tensor a, tn_tensor b, double rtol, double atol, bool equal_nan) {
    tn__enter_locked(__func__);
    return tn__leave(tn_all(tn_isclose(a, b, rtol, atol, equal_nan), TN_ALL));
}

tn_tensor tn_array_equal(tn_tensor a, tn_tensor b, bool equal_nan) {
    tn__enter_locked(__func__);
    tn__tensor_info first, second;
    if (!tn__inspect_tensor(a, &first) || !tn__inspect_tensor(b, &second))
        return tn__leave(TN_NONE);
    if (!tn__shape_equal(&first.shape, &second.shape))
        return tn__leave(tn__filled(first.device, TN_BOOL, TN_SCALAR, 0));
    return tn__leave(tn_all(same(a, b, equal_nan), TN_ALL));
}
