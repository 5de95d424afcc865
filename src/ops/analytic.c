/* Division and the elementary functions of complex numbers, with the special values of C's Annex G. The inverse
 * functions follow Kahan, "Branch cuts for complex elementary functions" (1987), so the sign of a zero picks the side
 * of a cut. In each formula z is x + iy. */
#include "ops/complex.h"

#include <math.h>

static const double ln2 = 0.6931471805599453, ln10 = 2.302585092994046, half_pi = 1.5707963267948966;

static tn_tensor times(tn_tensor t, double factor) { return tn_mul(t, tn_num(factor)); }
static tn_tensor one_plus(tn_tensor t) { return tn_add(tn_num(1), t); }
static tn_tensor one_minus(tn_tensor t) { return tn_sub(tn_num(1), t); }
static tn_tensor is_zero(tn_tensor t) { return tn_logical_not(t); }
static tn_tensor is_wild(tn_tensor t) { return tn_logical_not(tn_isfinite(t)); }
static tn_tensor exceeds(tn_tensor t, double bound) { return tn_greater(tn_abs(t), tn_num(bound)); }
static tn_tensor either_exceeds(tn_tensor x, tn_tensor y, double bound) {
    return tn_logical_or(exceeds(x, bound), exceeds(y, bound));
}

static tn__complex choose(tn_tensor condition, tn__complex a, tn__complex b) {
    return (tn__complex){tn_where(condition, a.real, b.real), tn_where(condition, a.imaginary, b.imaginary)};
}

static tn__complex scaled(tn__complex z, double factor) {
    return (tn__complex){times(z.real, factor), times(z.imaginary, factor)};
}

/* i conj(z). Between two of these, an odd function becomes its hyperbolic twin. */
static tn__complex swapped(tn__complex z) { return (tn__complex){z.imaginary, z.real}; }

/* a b, where a zero wins over an infinity or a NaN. */
static tn_tensor vanishing(tn_tensor a, tn_tensor b) {
    tn_tensor zero = tn_mul(tn_copysign(tn_num(0), a), tn_copysign(tn_num(0), b));
    return tn_where(tn_logical_and(a, b), tn_mul(a, b), zero);
}

/* Smith's method, which scales by the divisor's larger part. A zero divides each part by itself. */
static tn__complex quotient(tn__complex a, tn__complex b) {
    tn_tensor is_flat = tn_greater_equal(tn_abs(b.real), tn_abs(b.imaginary));
    tn__complex over = choose(is_flat, a, (tn__complex){a.imaginary, tn_negative(a.real)});
    tn__complex under = choose(is_flat, b, (tn__complex){b.imaginary, tn_negative(b.real)});
    tn_tensor ratio = tn_div(under.imaginary, under.real), size = tn_add(under.real, tn_mul(under.imaginary, ratio));
    tn_tensor is_sound = tn_logical_or(b.real, b.imaginary);
    tn__complex top = choose(is_sound,
                             (tn__complex){tn_add(over.real, tn_mul(over.imaginary, ratio)),
                                           tn_sub(over.imaginary, tn_mul(over.real, ratio))},
                             a);
    size = tn_where(is_sound, size, tn_num(0));
    return (tn__complex){tn_div(top.real, size), tn_div(top.imaginary, size)};
}

static tn__complex square_root(tn__complex z) {
    tn_tensor x = z.real, y = z.imaginary, is_large = either_exceeds(x, y, 1);
    tn__complex safe = choose(is_large, scaled(z, 0.25), scaled(z, 0x1p54)); /* from overflow and from subnormals */
    tn_tensor root = tn_sqrt(times(tn_add(tn_abs(safe.real), tn_hypot(safe.real, safe.imaginary)), 0.5));
    tn_tensor larger = tn_where(tn_isinf(y), tn_abs(y), tn_where(is_large, times(root, 2), times(root, 0x1p-27)));
    tn_tensor smaller = tn_where(tn_isinf(y), larger, tn_div(tn_abs(y), tn_where(larger, times(larger, 2), tn_num(1))));
    tn__complex result = {larger, smaller};
    result = choose(tn_less(x, tn_num(0)), swapped(result), result);
    return (tn__complex){result.real, tn_copysign(result.imaginary, y)};
}

/* By the square of e^(x / 2), since e^x may overflow where e^x cos y does not. */
static tn__complex exponential(tn__complex z) {
    tn_tensor half = tn_exp(times(z.real, 0.5)), y = z.imaginary;
    tn_tensor real =
        tn_where(tn_logical_and(tn_isinf(z.real), is_wild(y)), half, tn_mul(tn_mul(half, tn_cos(y)), half));
    tn_tensor is_nothing = tn_logical_or(is_zero(y), tn_logical_and(tn_isinf(z.real), is_zero(half)));
    tn_tensor zero = tn_copysign(tn_num(0), tn_sin(y));
    return (tn__complex){real, tn_where(is_nothing, zero, tn_mul(tn_mul(half, tn_sin(y)), half))};
}

static tn__complex exponential_less_one(tn__complex z) {
    tn__complex whole = exponential(z);
    tn_tensor near =
        tn_sub(tn_mul(tn_expm1(z.real), tn_cos(z.imaginary)), times(tn_square(tn_sin(times(z.imaginary, 0.5))), 2));
    return (tn__complex){tn_where(exceeds(z.real, 1), tn_sub(whole.real, tn_num(1)), near), whole.imaginary};
}

/* log |z|, without forming |z|, which may overflow, or round to 1. */
static tn_tensor log_magnitude(tn_tensor x, tn_tensor y) {
    tn_tensor larger = tn_maximum(tn_abs(x), tn_abs(y)), smaller = tn_minimum(tn_abs(x), tn_abs(y));
    tn_tensor ratio = tn_where(larger, tn_div(smaller, larger), larger);
    return tn_where(tn_logical_or(tn_isinf(x), tn_isinf(y)), tn_num(INFINITY),
                    tn_add(tn_log(larger), times(tn_log1p(tn_square(ratio)), 0.5)));
}

static tn__complex logarithm(tn__complex z) {
    return (tn__complex){log_magnitude(z.real, z.imaginary), tn_atan2(z.imaginary, z.real)};
}

static tn__complex logarithm_past_one(tn__complex z) {
    tn_tensor x = z.real, y = z.imaginary;
    tn__complex far = logarithm((tn__complex){one_plus(x), y});
    tn_tensor near = times(tn_log1p(tn_add(tn_mul(x, tn_add(x, tn_num(2))), tn_square(y))), 0.5);
    return (tn__complex){tn_where(either_exceeds(x, y, 0.5), far.real, near), far.imaginary};
}

static tn__complex power(tn_tensor base, tn_tensor exponent) {
    tn__complex b = tn__unpair(exponent), general = tn__unpair(tn_exp(tn_mul(exponent, tn_log(base))));
    tn_tensor is_one = is_zero(exponent), vanishes = tn_logical_and(is_zero(base), tn_greater(b.real, tn_num(0)));
    return choose(is_one, (tn__complex){tn_num(1), tn_num(0)},
                  choose(vanishes, (tn__complex){tn_num(0), tn_num(0)}, general));
}

/* sinh z from sinh x and cosh x, or cosh z from cosh x and sinh x. */
static tn__complex hyperbolic(tn__complex z, tn_tensor (*first)(tn_tensor), tn_tensor (*second)(tn_tensor)) {
    tn_tensor x = z.real, y = z.imaginary, size = first(x);
    return (tn__complex){tn_where(tn_logical_and(tn_isinf(x), is_wild(y)), size, vanishing(size, tn_cos(y))),
                         vanishing(second(x), tn_sin(y))};
}

static tn__complex hyperbolic_tangent(tn__complex z) {
    tn_tensor x = z.real, y = z.imaginary, tangent = tn_tan(y), sine = tn_sinh(x);
    tn_tensor secant = one_plus(tn_square(tangent)), divisor = one_plus(tn_mul(secant, tn_square(sine)));
    tn__complex near = {tn_where(x, tn_div(tn_mul(tn_mul(secant, tn_cosh(x)), sine), divisor), x),
                        tn_where(y, tn_div(tangent, divisor), y)};
    tn__complex far = {tn_copysign(tn_num(1), x),
                       vanishing(times(tn_div(tangent, secant), 4), tn_exp(times(tn_abs(x), -2)))};
    return choose(tn_where(tn_isfinite(y), exceeds(x, 20), tn_isinf(x)), far, near);
}

/* asin z, or acos z. Far from the origin they are a logarithm, which has the right infinities. */
static tn__complex inverse_sine(tn__complex z, bool is_cosine) {
    tn_tensor x = z.real, y = z.imaginary;
    tn__complex below = square_root((tn__complex){one_minus(x), tn_negative(y)});
    tn__complex above = square_root((tn__complex){one_plus(x), y});
    tn_tensor height = tn_asinh(tn_sub(tn_mul(below.real, above.imaginary), tn_mul(below.imaginary, above.real)));
    tn_tensor angle =
        is_cosine ? times(tn_atan2(below.real, above.real), 2)
                  : tn_atan2(x, tn_sub(tn_mul(below.real, above.real), tn_mul(below.imaginary, above.imaginary)));
    tn__complex far = {is_cosine ? tn_atan2(tn_abs(y), x) : tn_atan2(x, tn_abs(y)),
                       tn_add(log_magnitude(x, y), tn_num(ln2))};
    tn__complex result = choose(either_exceeds(x, y, 0x1p30), far, (tn__complex){angle, height});
    return (tn__complex){tn_where(x, result.real, is_cosine ? tn_num(half_pi) : x),
                         tn_copysign(result.imaginary, is_cosine ? tn_negative(y) : y)};
}

static tn__complex inverse_hyperbolic_cosine(tn__complex z) {
    tn__complex circular = inverse_sine(z, true);
    return (tn__complex){tn_abs(circular.imaginary), tn_copysign(circular.real, z.imaginary)};
}

static tn__complex inverse_hyperbolic_tangent(tn__complex z) {
    tn_tensor x = tn_abs(z.real), y = z.imaginary, gap = one_minus(x);
    tn_tensor ordinary = times(tn_log1p(tn_div(times(x, 4), tn_add(tn_square(gap), tn_square(y)))), 0.25);
    tn_tensor by_pole = times(tn_sub(tn_num(ln2), log_magnitude(gap, y)), 0.5);
    tn__complex near = {tn_where(either_exceeds(gap, y, 0x1p-60), ordinary, by_pole),
                        times(tn_atan2(times(y, 2), tn_sub(tn_mul(gap, one_plus(x)), tn_square(y))), 0.5)};
    /* Far out it is 1 / z, a quarter turn away. */
    tn_tensor size = tn_hypot(x, y);
    tn__complex inverse = choose(tn_isinf(size), (tn__complex){tn_num(0), tn_where(tn_isnan(y), y, tn_num(0))},
                                 (tn__complex){tn_div(tn_div(x, size), size), tn_div(tn_div(y, size), size)});
    tn__complex far = {inverse.real, tn_sub(tn_copysign(tn_num(half_pi), y), inverse.imaginary)};
    tn__complex result = choose(either_exceeds(x, y, 0x1p30), far, near);
    return (tn__complex){tn_copysign(tn_where(x, result.real, x), z.real), result.imaginary};
}

static tn_tensor paired(tn__complex z) { return tn_complex(z.real, z.imaginary); }

static tn_tensor value_of(tn__function function, tn_tensor a, tn_tensor b) {
    tn__complex z = tn__unpair(a);
    switch (function) {
    case TN__FN_DIV:
        return paired(quotient(z, tn__unpair(b)));
    case TN__FN_RECIPROCAL:
        return tn_div(tn_num(1), a);
    case TN__FN_POW:
        return paired(power(a, b));
    case TN__FN_SQRT:
        return paired(square_root(z));
    case TN__FN_RSQRT:
        return tn_reciprocal(tn_sqrt(a));
    case TN__FN_EXP2:
        return tn_pow(tn_num(2), a);
    case TN__FN_EXP:
        return paired(exponential(z));
    case TN__FN_EXPM1:
        return paired(exponential_less_one(z));
    case TN__FN_LOG:
        return paired(logarithm(z));
    case TN__FN_LOG1P:
        return paired(logarithm_past_one(z));
    case TN__FN_LOG2:
        return paired(scaled(logarithm(z), 1 / ln2));
    case TN__FN_LOG10:
        return paired(scaled(logarithm(z), 1 / ln10));
    case TN__FN_SINH:
        return paired(hyperbolic(z, tn_sinh, tn_cosh));
    case TN__FN_COSH:
        return paired(hyperbolic(z, tn_cosh, tn_sinh));
    case TN__FN_TANH:
        return paired(hyperbolic_tangent(z));
    case TN__FN_SIN:
        return paired(swapped(hyperbolic(swapped(z), tn_sinh, tn_cosh)));
    case TN__FN_COS:
        return paired(hyperbolic((tn__complex){tn_negative(z.imaginary), z.real}, tn_cosh, tn_sinh));
    case TN__FN_TAN:
        return paired(swapped(hyperbolic_tangent(swapped(z))));
    case TN__FN_ASIN:
    case TN__FN_ACOS:
        return paired(inverse_sine(z, function == TN__FN_ACOS));
    case TN__FN_ATAN:
        return paired(swapped(inverse_hyperbolic_tangent(swapped(z))));
    case TN__FN_ASINH:
        return paired(swapped(inverse_sine(swapped(z), false)));
    case TN__FN_ACOSH:
        return paired(inverse_hyperbolic_cosine(z));
    case TN__FN_ATANH:
        return paired(inverse_hyperbolic_tangent(z));
    default:
        return tn__refuse_complex(tn_dtype_of(a));
    }
}

/* The derivative of y = function(a, b) by one operand. */
static tn_tensor slope_of(tn__function function, size_t which, tn_tensor y, tn_tensor a, tn_tensor b) {
    switch (function) {
    case TN__FN_DIV:
        return which ? tn_negative(tn_div(y, b)) : tn_reciprocal(b);
    case TN__FN_RECIPROCAL:
        return tn_negative(tn_square(y));
    case TN__FN_POW:
        return which ? tn_mul(y, tn_log(tn_where(a, a, tn_num(1))))
                     : tn_mul(b, tn_pow(a, tn_where(b, tn_sub(b, tn_num(1)), b)));
    case TN__FN_SQRT:
        return tn_div(tn_num(0.5), y);
    case TN__FN_RSQRT:
        return times(tn_div(y, a), -0.5);
    case TN__FN_EXP2:
        return times(y, 0.6931471805599453);
    case TN__FN_EXP:
        return y;
    case TN__FN_EXPM1:
        return tn_exp(a);
    case TN__FN_LOG1P:
        return tn_reciprocal(one_plus(a));
    case TN__FN_LOG:
    case TN__FN_LOG2:
    case TN__FN_LOG10:
        return tn_div(tn_num(function == TN__FN_LOG ? 1 : function == TN__FN_LOG2 ? 1 / ln2 : 1 / ln10), a);
    case TN__FN_SIN:
        return tn_cos(a);
    case TN__FN_COS:
        return tn_negative(tn_sin(a));
    case TN__FN_TAN:
        return one_plus(tn_square(y));
    case TN__FN_SINH:
        return tn_cosh(a);
    case TN__FN_COSH:
        return tn_sinh(a);
    case TN__FN_TANH:
        return one_minus(tn_square(y));
    case TN__FN_ASIN:
        return tn_reciprocal(tn_cos(y));
    case TN__FN_ACOS:
        return tn_div(tn_num(-1), tn_sin(y));
    case TN__FN_ATAN:
        return tn_reciprocal(one_plus(tn_square(a)));
    case TN__FN_ASINH:
        return tn_reciprocal(tn_cosh(y));
    case TN__FN_ACOSH:
        return tn_reciprocal(tn_sinh(y));
    case TN__FN_ATANH:
        return tn_reciprocal(tn_mul(one_minus(a), one_plus(a)));
    default:
        return tn__refuse_complex(tn_dtype_of(a));
    }
}

/* `user` is the function's row. */
static tn_tensor gradient(size_t which, tn_tensor cotangent, tn_tensor y, size_t n, const tn_tensor *inputs,
                          void *user) {
    tn__function function = (tn__function)((const tn__function_row *)user - tn__functions);
    tn_tensor slope = slope_of(function, which, y, inputs[0], inputs[n - 1]);
    return tn__sum_to(tn_mul(cotangent, tn_conj(slope)), tn_shape_of(inputs[which]));
}

/* A gradient through the formulas would meet the infinities of the branches that they do not take. */
tn_tensor tn__analytic(tn__function function, tn_tensor a, tn_tensor b) {
    tn_tensor value = value_of(function, a, b);
    if (!tn_device_of(value))
        return value;
    return tn_custom_gradient(value, tn__is_none(b) ? 1 : 2, (tn_tensor[]){a, b}, gradient,
                              (void *)&tn__functions[function], NULL);
}
