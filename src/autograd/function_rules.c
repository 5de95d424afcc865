/* The derivative of each scalar function that has one. At a kink it is the mean of the two sides, and relu's is 0. */
#include "autograd/rules.h"

#include <tenon/elementwise.h>

static tn_tensor times(tn_tensor t, double factor) { return tn_mul(t, tn_num(factor)); }

static tn_tensor one_plus(tn_tensor t) { return tn_add(t, tn_int(1)); }

static tn_tensor one_minus(tn_tensor t) { return tn_sub(tn_int(1), t); }

static tn_tensor is_zero(tn_tensor t) { return tn_equal(t, tn_int(0)); }

/* 1 - t^2, without cancellation near 1. */
static tn_tensor one_minus_square(tn_tensor t) { return tn_mul(one_minus(t), one_plus(t)); }

static tn_tensor bell(tn_tensor t) { return tn_exp(tn_negative(tn_square(t))); }

/* The gradient goes to the operand that was not beaten, and a tie shares it. */
static tn_tensor unless_beaten(tn_tensor g, tn_tensor beaten, tn_tensor a, tn_tensor b) {
    return tn_where(beaten, tn_int(0), tn_where(tn_equal(a, b), times(g, 0.5), g));
}

/* The operands are made harmless where the formula would be 0 times infinity, so that higher orders stay finite. */
static tn_tensor power_rule(size_t which, tn_tensor y, tn_tensor a, tn_tensor b) {
    if (which == 0)
        return tn_mul(b, tn_pow(a, tn_where(tn_logical_and(is_zero(b), is_zero(a)), b, tn_sub(b, tn_int(1)))));
    return tn_mul(y, tn_log(tn_where(tn_logical_and(is_zero(a), tn_greater_equal(b, tn_int(0))), tn_int(1), a)));
}

static tn_tensor gated_slope_rule(size_t which, tn_tensor a, tn_tensor b) {
    tn_tensor gate = tn_sigmoid(a), slope = tn_mul(gate, one_minus(gate));
    return which ? slope : tn_mul(slope, one_plus(tn_mul(b, one_minus(times(gate, 2)))));
}

static tn_tensor missing_rule(tn__function function) {
    return tn__fail(TN_ERR_UNSUPPORTED, "%s has no gradient rule", tn__functions[function].name);
}

/* For a function whose value is one of its operands. */
static tn_tensor to_the_chosen(size_t which, tn_tensor g, tn_tensor is_second) {
    return which ? tn_where(is_second, g, tn_int(0)) : tn_where(is_second, tn_int(0), g);
}

/* For the functions whose second operand is always a constant. */
static tn_tensor rule_beside_constant(tn__function function, tn_tensor g, tn_tensor a, tn_tensor b) {
    switch (function) {
    case TN__FN_FINITE:
        return tn_where(tn_less_equal(tn_abs(a), b), g, tn_int(0));
    case TN__FN_HUBER:
        return tn_mul(g, tn_where(tn_less(tn_abs(a), b), a, tn_mul(tn_sign(a), b)));
    default:
        return missing_rule(function);
    }
}

static tn_tensor binary_rule(tn__function function, size_t which, tn_tensor g, tn_tensor y, tn_tensor a, tn_tensor b) {
    tn_tensor own = which ? b : a, other = which ? a : b;
    switch (function) {
    case TN__FN_ADD:
        return g;
    case TN__FN_SUB:
        return which ? tn_negative(g) : g;
    case TN__FN_MUL:
    case TN__FN_TERM:
        return tn_mul(g, other);
    case TN__FN_DIV:
        return which ? tn_negative(tn_div(tn_mul(g, y), b)) : tn_div(g, b);
    case TN__FN_REMAINDER:
    case TN__FN_FMOD:
        return which ? tn_mul(g, tn_round(tn_div(tn_sub(y, a), b))) : g;
    case TN__FN_POW:
        return tn_mul(g, power_rule(which, y, a, b));
    case TN__FN_MAXIMUM:
        return unless_beaten(g, tn_less(own, other), a, b);
    case TN__FN_MINIMUM:
        return unless_beaten(g, tn_greater(own, other), a, b);
    case TN__FN_ATAN2: {
        tn_tensor radius = tn_hypot(a, b);
        return tn_div(tn_mul(g, tn_div(which ? tn_negative(a) : b, radius)), radius);
    }
    case TN__FN_HYPOT:
        return tn_mul(g, tn_div(own, tn_where(is_zero(y), tn_int(1), y)));
    case TN__FN_LOGADDEXP: /* equal infinities share it too */
        return tn_mul(g,
                      tn_sigmoid(tn_where(tn_logical_and(tn_equal(a, b), tn_isinf(a)), tn_int(0), tn_sub(own, other))));
    case TN__FN_COPYSIGN:
        return which ? TN_NONE : tn_mul(g, tn_mul(tn_sign(a), tn_sign(y)));
    case TN__FN_NEXTAFTER:
        return which ? TN_NONE : g;
    case TN__FN_GATED_SLOPE:
        return tn_mul(g, gated_slope_rule(which, a, b));
    case TN__FN_MASKED:
        return which ? TN_NONE : tn__apply(TN__FN_MASKED, g, b);
    case TN__FN_AT_LEAST:
        return to_the_chosen(which, g, tn_logical_or(tn_less(a, b), tn_isnan(b)));
    case TN__FN_AT_MOST:
        return to_the_chosen(which, g, tn_logical_or(tn_greater(a, b), tn_isnan(b)));
    case TN__FN_LEAKY_RELU:
        return tn_where(tn_greater(a, tn_int(0)), which ? tn_int(0) : g, tn_mul(g, other));
    case TN__FN_UNLESS_NAN:
        return to_the_chosen(which, g, tn_isnan(a));
    default:
        return which ? missing_rule(function) : rule_beside_constant(function, g, a, b);
    }
}

static tn_tensor unary_rule(tn__function function, tn_tensor g, tn_tensor y, tn_tensor x) {
    const double two_over_root_pi = 1.1283791670955126;
    switch (function) {
    case TN__FN_POSITIVE:
        return g;
    case TN__FN_NEGATIVE:
        return tn_negative(g);
    case TN__FN_ABS:
        return tn_mul(g, tn_sign(x));
    case TN__FN_SQUARE:
        return tn_mul(g, tn_add(x, x));
    case TN__FN_RELU: /* by the result, which is usually in memory already */
        return tn_where(y, g, tn_int(0));
    case TN__FN_RECIPROCAL:
        return tn_negative(tn_mul(tn_mul(g, y), y));
    case TN__FN_SQRT:
        return tn_div(g, tn_add(y, y));
    case TN__FN_RSQRT:
        return tn_mul(g, times(tn_mul(tn_square(y), y), -0.5));
    case TN__FN_CBRT:
        return tn_div(g, times(tn_square(y), 3));
    case TN__FN_EXP2:
        return tn_mul(g, times(y, 0.6931471805599453));
    case TN__FN_EXP:
        return tn_mul(g, y);
    case TN__FN_EXPM1:
        return tn_mul(g, tn_exp(x));
    case TN__FN_LOG:
        return tn_div(g, x);
    case TN__FN_LOG1P:
        return tn_div(g, one_plus(x));
    case TN__FN_LOG2:
        return tn_div(g, times(x, 0.6931471805599453));
    case TN__FN_LOG10:
        return tn_div(g, times(x, 2.302585092994046));
    case TN__FN_SIN:
        return tn_mul(g, tn_cos(x));
    case TN__FN_COS:
        return tn_negative(tn_mul(g, tn_sin(x)));
    case TN__FN_TAN:
        return tn_mul(g, one_plus(tn_square(y)));
    case TN__FN_ASIN:
        return tn_div(g, tn_sqrt(one_minus_square(x)));
    case TN__FN_ACOS:
        return tn_negative(tn_div(g, tn_sqrt(one_minus_square(x))));
    case TN__FN_ATAN:
        return tn_div(g, one_plus(tn_square(x)));
    case TN__FN_SINH:
        return tn_mul(g, tn_cosh(x));
    case TN__FN_COSH:
        return tn_mul(g, tn_sinh(x));
    case TN__FN_TANH:
        return tn_mul(g, one_minus_square(y));
    case TN__FN_ASINH:
        return tn_div(g, tn_hypot(x, tn_int(1)));
    case TN__FN_ACOSH:
        return tn_div(g, tn_mul(tn_sqrt(tn_sub(x, tn_int(1))), tn_sqrt(one_plus(x))));
    case TN__FN_ATANH:
        return tn_div(g, one_minus_square(x));
    case TN__FN_ERF:
        return tn_mul(g, times(bell(x), two_over_root_pi));
    case TN__FN_ERFC:
        return tn_mul(g, times(bell(x), -two_over_root_pi));
    case TN__FN_SIGMOID:
        return tn_mul(g, tn_mul(y, one_minus(y)));
    default:
        return missing_rule(function);
    }
}

tn_tensor tn__gradient_of_function(tn__function function, size_t which, tn_tensor g, tn_tensor y, tn_tensor a,
                                   tn_tensor b) {
    if (tn__functions[function].flat)
        return TN_NONE;
    return tn__functions[function].arity == 2 ? binary_rule(function, which, g, y, a, b)
                                              : unary_rule(function, g, y, a);
}
