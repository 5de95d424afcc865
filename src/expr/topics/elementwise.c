/* Element-wise functions and activations: all that a formula may call. */
#include "expr/function.h"
#include <tenon/activation.h>
#include <tenon/complex.h>

static tn_tensor apply(tn__arguments *a) {
    tn__function function = (tn__function)a->builtin->with.detail;
    tn_tensor first = tn__arg_operand(a, TN__FIRST);
    return tn__apply(function, first, tn__functions[function].arity == 2 ? tn__arg_operand(a, TN__SECOND) : TN_NONE);
}

static tn_tensor around(tn__arguments *a) { return tn_around(tn__arg_operand(a, "a"), tn__arg_integer(a, "decimals")); }

static tn_tensor nan_to_num(tn__arguments *a) {
    return tn_nan_to_num(tn__arg_operand(a, "x"), tn__arg_optional(a, "nan"), tn__arg_optional(a, "posinf"),
                         tn__arg_optional(a, "neginf"));
}

static tn_tensor where(tn__arguments *a) {
    if (tn__arg_is_none(a, "x") && tn__arg_is_none(a, "y"))
        return tn__call_definition(a);
    return tn_where(tn__arg_operand(a, "condition"), tn__arg_operand(a, "x"), tn__arg_operand(a, "y"));
}

static tn_tensor clip(tn__arguments *a) {
    return tn_clip(tn__arg_operand(a, TN__FIRST), tn__arg_optional(a, "min"), tn__arg_optional(a, "max"));
}

static tn_tensor astype(tn__arguments *a) {
    if (tn__arg_is_none(a, "dtype"))
        tn__refuse_value(tn__arg(a, "dtype"), "a type such as float32");
    return tn_cast(tn__arg_tensor(a, "x"), tn__arg_type(a, "dtype", TN_F32));
}

static tn_tensor unary(tn__arguments *a) { return a->builtin->with.unary(tn__arg_operand(a, TN__FIRST)); }

static tn_tensor binary(tn__arguments *a) {
    return a->builtin->with.binary(tn__arg_operand(a, "x1"), tn__arg_operand(a, "x2"));
}

static tn_tensor with_real(tn__arguments *a) {
    return a->builtin->with.with_real(tn__arg_operand(a, "input"), tn__arg_real(a, TN__SECOND));
}

static tn_tensor gelu(tn__arguments *a) {
    return (tn__arg_choice(a, "approximate", "none, tanh") ? tn_gelu_tanh : tn_gelu)(tn__arg_operand(a, "input"));
}

#define SCALAR_FUNCTION(ID, name, arity, ...) {#name, (arity) == 1 ? "x" : "x1, x2", apply, {TN__FN_##ID}},

static const tn__builtin builtins[] = {
    {"round", "a|x, decimals=0", around, {0}}, /* hides the plain row of that name */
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
    {"real", "val", unary, {.unary = tn_real}},
    {"imag", "val", unary, {.unary = tn_imag}},
    {"conj", "x", unary, {.unary = tn_conj}},
    {"conjugate", "x", unary, {.unary = tn_conj}},
    {"angle", "z", unary, {.unary = tn_angle}},
    {"complex", "real|x1, imag|x2=0", binary, {.binary = tn_complex}},
    {"polar", "abs|x1, angle|x2", binary, {.binary = tn_polar}},
    {"deg2rad", "x", unary, {.unary = tn_deg2rad}},
    {"radians", "x", unary, {.unary = tn_deg2rad}},
    {"rad2deg", "x", unary, {.unary = tn_rad2deg}},
    {"degrees", "x", unary, {.unary = tn_rad2deg}},
    {"nan_to_num", "x, *, nan=0.0, posinf=None, neginf=None", nan_to_num, {0}},
    {"rint", "x", apply, {TN__FN_ROUND}},
    {"around", "a, decimals=0", around, {0}},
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
    {"fmax", "x1, x2", binary, {.binary = tn_fmax}},
    {"fmin", "x1, x2", binary, {.binary = tn_fmin}},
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
