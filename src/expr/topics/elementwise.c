/* Element-wise functions and activations: all that a formula may call. */
#include "expr/function.h"
#include <float.h>
#include <math.h>
#include <tenon/activation.h>

static tn_tensor apply(tn__arguments *a) {
    tn__function function = (tn__function)a->builtin->with.detail;
    tn_tensor first = tn__arg_operand(a, 0);
    return tn__apply(function, first, tn__functions[function].arity == 2 ? tn__arg_operand(a, 1) : TN_NONE);
}

static tn_tensor round_to(tn__arguments *a) {
    tn_tensor x = tn__arg_operand(a, 0);
    int64_t decimals = tn__arg_integer(a, 1);
    tn_dtype type = tn_dtype_of(x);
    if (decimals == 0 || (decimals > 0 && !tn__is_float(type)))
        return tn_round(x);
    if (!tn__is_float(type))
        return tn__fail(TN_ERR_TYPE, "only floats can be rounded to tens and beyond");
    tn_tensor scale = tn_num(pow(10, fabs((double)decimals))), wide = tn__as(x, tn__widened(type));
    wide = decimals > 0 ? tn_div(tn_round(tn_mul(wide, scale)), scale) : tn_mul(tn_round(tn_div(wide, scale)), scale);
    return tn__as(wide, type);
}

/* A maximum or minimum that passes over NaN. */
static tn_tensor prefer_number(tn__arguments *a) {
    tn_tensor x = tn__arg_operand(a, 0), y = tn__arg_operand(a, 1);
    return tn_where(tn_isnan(x), y, tn_where(tn_isnan(y), x, a->builtin->with.binary(x, y)));
}

enum { TO_RADIANS, TO_DEGREES };

static tn_tensor convert_angle(tn__arguments *a) {
    const double radians_in_degree = 0.017453292519943295, degrees_in_radian = 57.29577951308232;
    tn_tensor x = tn__arg_operand(a, 0);
    tn_dtype type = tn_dtype_of(x);
    tn_tensor angle = tn_mul(tn__as(x, tn__widened(type)),
                             tn_num(a->builtin->with.detail == TO_RADIANS ? radians_in_degree : degrees_in_radian));
    return tn__as(angle, tn__real_type(type));
}

static tn_tensor nan_to_num(tn__arguments *a) {
    static const double largest[] = {[TN_F16] = 65504, [TN_BF16] = 0x1.fep127, [TN_F32] = FLT_MAX, [TN_F64] = DBL_MAX};
    tn_tensor x = tn__arg_operand(a, 0);
    tn_dtype type = tn_dtype_of(x);
    if (!tn__is_float(type))
        return x;
    tn_tensor high = tn_num(tn__arg_is_none(a, 2) ? largest[type] : tn__arg_real(a, 2));
    tn_tensor low = tn_num(tn__arg_is_none(a, 3) ? -largest[type] : tn__arg_real(a, 3));
    tn_tensor bounded =
        tn_where(tn_equal(x, tn_num((double)INFINITY)), high, tn_where(tn_equal(x, tn_num(-(double)INFINITY)), low, x));
    return tn_where(tn_isnan(x), tn_num(tn__arg_real(a, 1)), bounded);
}

static tn_tensor where(tn__arguments *a) {
    if (tn__arg_is_none(a, 1) && tn__arg_is_none(a, 2))
        return tn__call_definition(a);
    return tn_where(tn__arg_operand(a, 0), tn__arg_operand(a, 1), tn__arg_operand(a, 2));
}

static tn_tensor clip(tn__arguments *a) {
    return tn_clip(tn__arg_operand(a, 0), tn__arg_optional(a, 1), tn__arg_optional(a, 2));
}

static tn_tensor astype(tn__arguments *a) {
    if (tn__arg_is_none(a, 1))
        tn__refuse_value(&a->values[1], "a type such as float32");
    return tn_cast(tn__arg_tensor(a, 0), tn__arg_type(a, 1, TN_F32));
}

static tn_tensor unary(tn__arguments *a) { return a->builtin->with.unary(tn__arg_operand(a, 0)); }

static tn_tensor with_real(tn__arguments *a) {
    return a->builtin->with.with_real(tn__arg_operand(a, 0), tn__arg_real(a, 1));
}

static tn_tensor gelu(tn__arguments *a) {
    return (tn__arg_choice(a, 1, "none, tanh") ? tn_gelu_tanh : tn_gelu)(tn__arg_operand(a, 0));
}

#define SCALAR_FUNCTION(ID, name, arity, ...) {#name, (arity) == 1 ? "x" : "x1, x2", apply, {TN__FN_##ID}},

static const tn__builtin builtins[] = {
    {"round", "a|x, decimals=0", round_to, {0}}, /* hides the plain row of that name */
    TN__PUBLIC_FUNCTIONS(SCALAR_FUNCTION)
    /* Other spellings. */
    {"subtract", "x1, x2", apply, {TN__FN_SUB}},
    {"multiply", "x1, x2", apply, {TN__FN_MUL}},
    {"divide", "x1, x2", apply, {TN__FN_DIV}},
    {"true_divide", "x1, x2", apply, {TN__FN_DIV}},
    {"mod", "x1, x2", apply, {TN__FN_REMAINDER}},
    {"power", "x1, x2", apply, {TN__FN_POW}},
    {"absolute", "x", apply, {TN__FN_ABS}},
    {"fabs", "x", tn__call_definition, {.definition = "abs(multiply(x, 1.0))"}},
    {"exp2", "x", tn__call_definition, {.definition = "pow(2.0, x)"}},
    {"real", "val", tn__call_definition, {.definition = "where(True, val, val)"}},
    {"conj", "x", tn__call_definition, {.definition = "real(x)"}},
    {"deg2rad", "x", convert_angle, {TO_RADIANS}},
    {"radians", "x", convert_angle, {TO_RADIANS}},
    {"rad2deg", "x", convert_angle, {TO_DEGREES}},
    {"degrees", "x", convert_angle, {TO_DEGREES}},
    {"nan_to_num", "x, *, nan=0.0, posinf=None, neginf=None", nan_to_num, {0}},
    {"rint", "x", apply, {TN__FN_ROUND}},
    {"around", "a, decimals=0", round_to, {0}},
    {"arcsin", "x", apply, {TN__FN_ASIN}},
    {"arccos", "x", apply, {TN__FN_ACOS}},
    {"arctan", "x", apply, {TN__FN_ATAN}},
    {"arcsinh", "x", apply, {TN__FN_ASINH}},
    {"arccosh", "x", apply, {TN__FN_ACOSH}},
    {"arctanh", "x", apply, {TN__FN_ATANH}},
    {"arctan2", "x1, x2", apply, {TN__FN_ATAN2}},
    {"invert", "x", apply, {TN__FN_BITWISE_INVERT}},
    {"bitwise_not", "x", apply, {TN__FN_BITWISE_INVERT}},
    {"left_shift", "x1, x2", apply, {TN__FN_BITWISE_LEFT_SHIFT}},
    {"right_shift", "x1, x2", apply, {TN__FN_BITWISE_RIGHT_SHIFT}},
    {"fmax", "x1, x2", prefer_number, {.binary = tn_maximum}},
    {"fmin", "x1, x2", prefer_number, {.binary = tn_minimum}},
    {"where", "condition, x|x1=None, y|x2=None", where, {.definition = "nonzero(condition)"}},
    {"clip", "a|x, min|a_min=None, max|a_max=None", clip, {0}},
    {"clamp", "input, min=None, max=None", clip, {0}},
    {"astype", "x, dtype", astype, {0}},
    {"detach", "input", unary, {.unary = tn_detach}},
    {"leaky_relu", "input, negative_slope=0.01", with_real, {.with_real = tn_leaky_relu}},
    {"elu", "input, alpha=1.0", with_real, {.with_real = tn_elu}},
    {"selu", "input", unary, {.unary = tn_selu}},
    {"gelu", "input, approximate='none'", gelu, {0}},
    {"silu", "input", unary, {.unary = tn_silu}},
    {"softplus", "input", unary, {.unary = tn_softplus}},
    {"softsign", "input", unary, {.unary = tn_softsign}},
    {"gaussian", "input", unary, {.unary = tn_gaussian}},
};

const tn__topic tn__elementwise_topic = {"element-wise", builtins, TN__COUNT(builtins), true};
