/* Element-wise operations. Operands broadcast and promote as in NumPy, and results fuse with their neighbours. */
#ifndef TENON_ELEMENTWISE_H
#define TENON_ELEMENTWISE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arithmetic. Integers wrap around. An integer divided by zero gives zero. */
TN_API tn_tensor tn_add(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_sub(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_mul(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_div(tn_tensor a, tn_tensor b);          /* integers give f32 */
TN_API tn_tensor tn_floor_divide(tn_tensor a, tn_tensor b); /* Python's // */
TN_API tn_tensor tn_remainder(tn_tensor a, tn_tensor b);    /* Python's %: the sign of b */
TN_API tn_tensor tn_fmod(tn_tensor a, tn_tensor b);         /* C's %: the sign of a */
TN_API tn_tensor tn_pow(tn_tensor a, tn_tensor b);          /* an integer to a negative power is truncated */
TN_API tn_tensor tn_maximum(tn_tensor a, tn_tensor b);      /* NaN if either is */
TN_API tn_tensor tn_minimum(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_fmax(tn_tensor a, tn_tensor b); /* NaN only if both are */
TN_API tn_tensor tn_fmin(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_negative(tn_tensor t);
TN_API tn_tensor tn_positive(tn_tensor t);
TN_API tn_tensor tn_abs(tn_tensor t);
TN_API tn_tensor tn_sign(tn_tensor t);
TN_API tn_tensor tn_square(tn_tensor t);
TN_API tn_tensor tn_relu(tn_tensor t);

/* Rounding keeps the type. tn_round takes halves to the even neighbour. */
TN_API tn_tensor tn_floor(tn_tensor t);
TN_API tn_tensor tn_ceil(tn_tensor t);
TN_API tn_tensor tn_trunc(tn_tensor t);
TN_API tn_tensor tn_round(tn_tensor t);
TN_API tn_tensor tn_around(tn_tensor t, int64_t decimals); /* -2 rounds floats to hundreds */

/* Functions of real numbers. Integers and booleans give f32. */
TN_API tn_tensor tn_reciprocal(tn_tensor t);
TN_API tn_tensor tn_sqrt(tn_tensor t);
TN_API tn_tensor tn_rsqrt(tn_tensor t);
TN_API tn_tensor tn_cbrt(tn_tensor t);
TN_API tn_tensor tn_exp(tn_tensor t);
TN_API tn_tensor tn_expm1(tn_tensor t);
TN_API tn_tensor tn_exp2(tn_tensor t);
TN_API tn_tensor tn_log(tn_tensor t);
TN_API tn_tensor tn_log1p(tn_tensor t);
TN_API tn_tensor tn_log2(tn_tensor t);
TN_API tn_tensor tn_log10(tn_tensor t);
TN_API tn_tensor tn_sin(tn_tensor t);
TN_API tn_tensor tn_cos(tn_tensor t);
TN_API tn_tensor tn_tan(tn_tensor t);
TN_API tn_tensor tn_asin(tn_tensor t);
TN_API tn_tensor tn_acos(tn_tensor t);
TN_API tn_tensor tn_atan(tn_tensor t);
TN_API tn_tensor tn_sinh(tn_tensor t);
TN_API tn_tensor tn_cosh(tn_tensor t);
TN_API tn_tensor tn_tanh(tn_tensor t);
TN_API tn_tensor tn_asinh(tn_tensor t);
TN_API tn_tensor tn_acosh(tn_tensor t);
TN_API tn_tensor tn_atanh(tn_tensor t);
TN_API tn_tensor tn_erf(tn_tensor t);
TN_API tn_tensor tn_erfc(tn_tensor t);
TN_API tn_tensor tn_sigmoid(tn_tensor t);
TN_API tn_tensor tn_deg2rad(tn_tensor t);
TN_API tn_tensor tn_rad2deg(tn_tensor t);
TN_API tn_tensor tn_atan2(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_hypot(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_logaddexp(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_copysign(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_nextafter(tn_tensor a, tn_tensor b); /* the neighbour of a towards b, in their type */

/* Tests give TN_BOOL. Integers compare exactly with integers of any type, and with tn_num. */
TN_API tn_tensor tn_equal(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_not_equal(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_less(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_less_equal(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_greater(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_greater_equal(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_isnan(tn_tensor t);
TN_API tn_tensor tn_isinf(tn_tensor t);
TN_API tn_tensor tn_isfinite(tn_tensor t);
TN_API tn_tensor tn_signbit(tn_tensor t);

/* Whether |a - b| <= atol + rtol |b|, for each element or, as a scalar, for all. One operand must hold floats. NumPy's
 * defaults are 1e-5 and 1e-8. With `equal_nan`, NaN is close to NaN. */
TN_API tn_tensor tn_isclose(tn_tensor a, tn_tensor b, double rtol, double atol, bool equal_nan);
TN_API tn_tensor tn_allclose(tn_tensor a, tn_tensor b, double rtol, double atol, bool equal_nan);

/* Whether both have the same shape and the same elements, as a scalar. */
TN_API tn_tensor tn_array_equal(tn_tensor a, tn_tensor b, bool equal_nan);

/* Logic on any type: nonzero is true. */
TN_API tn_tensor tn_logical_and(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_logical_or(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_logical_xor(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_logical_not(tn_tensor t);

/* Bits of integers and booleans. A shift by a negative count, or by the width or more, shifts everything out. */
TN_API tn_tensor tn_bitwise_and(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_bitwise_or(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_bitwise_xor(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_bitwise_invert(tn_tensor t);
TN_API tn_tensor tn_bitwise_left_shift(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_bitwise_right_shift(tn_tensor a, tn_tensor b);

/* `a` where `condition` is nonzero, else `b`. */
TN_API tn_tensor tn_where(tn_tensor condition, tn_tensor a, tn_tensor b);

/* Limits `t` to [low, high]. Either bound may be TN_NONE. */
TN_API tn_tensor tn_clip(tn_tensor t, tn_tensor low, tn_tensor high);

/* Replaces NaN and the infinities. TN_NONE stands for 0, and for the largest and the least finite value of t's type. */
TN_API tn_tensor tn_nan_to_num(tn_tensor t, tn_tensor nan, tn_tensor posinf, tn_tensor neginf);

/* Converts to `type`. Floats round to the nearest float, and to an integer they truncate and saturate, with NaN
 * giving 0. Integers wrap. */
TN_API tn_tensor tn_cast(tn_tensor t, tn_dtype type);

/* The same value, stored in row-major memory of its own when it is evaluated, even if `t` is a view. */
TN_API tn_tensor tn_copy(tn_tensor t);

#ifdef __cplusplus
}
#endif

#endif
