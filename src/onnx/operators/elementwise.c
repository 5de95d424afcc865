/* Arithmetic, logic, activations and casts. */
#include "onnx/operator.h"

#include <math.h>

/* The result has the input's type, unless it is a test. */
static tn_tensor unary(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), y = c->step->op->with.unary(x);
    return tn_dtype_of(y) == TN_BOOL ? y : tn__as(y, tn_dtype_of(x));
}

/* `t` with its axes on those from `axis` on of a tensor of `rank`. */
static tn_tensor lined_up(tn_tensor t, int axis, int rank) {
    tn_shape shape = tn_shape_of(t);
    while (axis + shape.rank < rank)
        shape.size[shape.rank++] = 1;
    return tn_reshape(t, shape);
}

/* Before opset 7, an axis says where the second operand lines up with the first. */
static tn_tensor binary(const tn__call *c) {
    tn_tensor a = tn__op_input(c, 0), b = tn__op_input(c, 1);
    if (tn__op_attribute(c, "axis"))
        b = lined_up(b, tn__op_axis(c, 0), tn_shape_of(a).rank);
    return c->step->op->with.binary(a, b);
}

tn_tensor tn__op_divide(tn_tensor a, tn_tensor b) {
    return tn__is_float(tn_dtype_of(a)) ? tn_div(a, b) : tn_floor_divide(tn_sub(a, tn_fmod(a, b)), b);
}

static tn_tensor power(tn_tensor a, tn_tensor b) { return tn__as(tn_pow(a, b), tn_dtype_of(a)); }

/* The usual exponent is a known 2, which needs no logarithm. */
static tn_tensor raised(const tn__call *c) {
    bool is_scalar = tn__op_shape(c, 1).rank == 0 && !tn__op_failed() && c->step->inputs[1]->stamp;
    return is_scalar && tn__op_one_real(c, 1, 0) == 2 ? tn_square(tn__op_input(c, 0)) : binary(c);
}

static tn_tensor modulo(const tn__call *c) {
    return (tn__op_integer(c, "fmod", 0) ? tn_fmod : tn_remainder)(tn__op_input(c, 0), tn__op_input(c, 1));
}

static tn_tensor shift(const tn__call *c) {
    bool left = tn__op_choice(c, "direction", "RIGHT LEFT");
    return (left ? tn_bitwise_left_shift : tn_bitwise_right_shift)(tn__op_input(c, 0), tn__op_input(c, 1));
}

static tn_tensor folded(const tn__call *c) {
    tn_tensor all = tn__op_input(c, 0);
    for (size_t i = 1; i < c->step->input_count; i++)
        all = c->step->op->with.binary(all, tn__op_input(c, i));
    return all;
}

static tn_tensor mean(const tn__call *c) { return tn_div(folded(c), tn_num((double)c->step->input_count)); }
static tn_tensor where(const tn__call *c) {
    return tn_where(tn__op_input(c, 0), tn__op_input(c, 1), tn__op_input(c, 2));
}

static tn_tensor bound(const tn__call *c, const char *name, size_t index) {
    return tn__op_attribute(c, name) ? tn_num(tn__op_real(c, name, 0)) : tn__op_optional(c, index);
}

static tn_tensor clip(const tn__call *c) { return tn_clip(tn__op_input(c, 0), bound(c, "min", 1), bound(c, "max", 2)); }

static tn_tensor is_infinite(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    double above = tn__op_integer(c, "detect_positive", 1) ? INFINITY : NAN;
    double below = tn__op_integer(c, "detect_negative", 1) ? -INFINITY : NAN;
    return tn_logical_or(tn_equal(x, tn_num(above)), tn_equal(x, tn_num(below)));
}

static tn_tensor cast(const tn__call *c) {
    return tn__as(tn__op_input(c, 0), tn__op_attribute(c, "to") ? tn__op_dtype(c, "to", TN_F32) : tn__op_type(c, 1));
}

/* Activations of several operations work in f32, and round once. */
static tn_tensor wide_input(const tn__call *c) { return tn__wide(tn__op_input(c, 0)); }
static tn_tensor rounded(const tn__call *c, tn_tensor y) { return tn__as(y, tn_dtype_of(tn__op_input(c, 0))); }

static tn_tensor leaky_relu(const tn__call *c) {
    return tn_leaky_relu(tn__op_input(c, 0), tn__op_real(c, "alpha", 0.01F));
}
static tn_tensor elu(const tn__call *c) { return tn_elu(tn__op_input(c, 0), tn__op_real(c, "alpha", 1)); }

static tn_tensor selu(const tn__call *c) {
    tn_tensor y = tn_elu(wide_input(c), tn__op_real(c, "alpha", 1.6732632423543772));
    return rounded(c, tn_mul(y, tn_num(tn__op_real(c, "gamma", 1.0507009873554805))));
}

static tn_tensor celu(const tn__call *c) {
    tn_tensor x = wide_input(c), alpha = tn_num(tn__op_real(c, "alpha", 1));
    return rounded(c, tn_add(tn_relu(x), tn_mul(tn_expm1(tn_div(tn_minimum(x, tn_num(0)), alpha)), alpha)));
}

static tn_tensor gelu(const tn__call *c) {
    return (tn__op_choice(c, "approximate", "none tanh") ? tn_gelu_tanh : tn_gelu)(tn__op_input(c, 0));
}

static tn_tensor ramp(tn_tensor x, double alpha, double beta) {
    return tn_clip(tn_add(tn_mul(x, tn_num(alpha)), tn_num(beta)), tn_num(0), tn_num(1));
}

static tn_tensor hard_sigmoid(const tn__call *c) {
    return rounded(c, ramp(wide_input(c), tn__op_real(c, "alpha", 0.2F), tn__op_real(c, "beta", 0.5)));
}

static tn_tensor hard_swish(const tn__call *c) {
    tn_tensor x = wide_input(c);
    return rounded(c, tn_mul(x, ramp(x, 1.0 / 6, 0.5)));
}

static tn_tensor swish(const tn__call *c) {
    tn_tensor x = wide_input(c);
    return rounded(c, tn_mul(x, tn_sigmoid(tn_mul(x, tn_num(tn__op_real(c, "alpha", 1))))));
}

static tn_tensor mish(const tn__call *c) {
    tn_tensor x = wide_input(c);
    return rounded(c, tn_mul(x, tn_tanh(tn_softplus(x))));
}

static tn_tensor thresholded_relu(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    return tn_where(tn_greater(x, tn_num(tn__op_real(c, "alpha", 1))), x, tn_int(0));
}

static tn_tensor shrink(const tn__call *c) {
    tn_tensor x = wide_input(c), shrunk = tn_sub(x, tn_mul(tn_sign(x), tn_num(tn__op_real(c, "bias", 0))));
    return rounded(c, tn_where(tn_greater(tn_abs(x), tn_num(tn__op_real(c, "lambd", 0.5))), shrunk, tn_int(0)));
}

/* Before opset 7, a vector of slopes lies along the channels. */
static tn_tensor prelu(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), slope = tn__op_input(c, 1);
    if (c->step->opset < 7 && tn_shape_of(slope).rank == 1)
        return tn_prelu(x, slope);
    return tn_where(tn_greater(x, tn_int(0)), x, tn_mul(x, slope));
}

static tn_tensor identity(const tn__call *c) { return tn__op_input(c, 0); }

#define UNARY(name, function)                                                                                          \
    {                                                                                                                  \
        name, "", unary, 0, { .unary = function }                                                                      \
    }
#define BINARY(name, function)                                                                                         \
    {                                                                                                                  \
        name, "axis broadcast", binary, 0, { .binary = function }                                                      \
    }

/* clang-format off */
static const tn__operator operators[] = {
    UNARY("Abs", tn_abs),               UNARY("Acos", tn_acos),         UNARY("Acosh", tn_acosh),
    UNARY("Asin", tn_asin),             UNARY("Asinh", tn_asinh),       UNARY("Atan", tn_atan),
    UNARY("Atanh", tn_atanh),           UNARY("Ceil", tn_ceil),         UNARY("Cos", tn_cos),
    UNARY("Cosh", tn_cosh),             UNARY("Erf", tn_erf),           UNARY("Exp", tn_exp),
    UNARY("Floor", tn_floor),           UNARY("IsNaN", tn_isnan),       UNARY("Log", tn_log),
    UNARY("Neg", tn_negative),          UNARY("Not", tn_logical_not),   UNARY("Relu", tn_relu),
    UNARY("Reciprocal", tn_reciprocal), UNARY("Round", tn_round),       UNARY("Sigmoid", tn_sigmoid),
    UNARY("Sign", tn_sign),             UNARY("Sin", tn_sin),           UNARY("Sinh", tn_sinh),
    UNARY("Softplus", tn_softplus),     UNARY("Softsign", tn_softsign), UNARY("Sqrt", tn_sqrt),
    UNARY("Tan", tn_tan),               UNARY("Tanh", tn_tanh),         UNARY("BitwiseNot", tn_bitwise_invert),
    UNARY("Expm1", tn_expm1),           UNARY("Log1p", tn_log1p),

    BINARY("Add", tn_add),              BINARY("Sub", tn_sub),
    BINARY("Mul", tn_mul),              BINARY("Div", tn__op_divide),
    BINARY("And", tn_logical_and),      BINARY("BitwiseAnd", tn_bitwise_and),
    BINARY("Or", tn_logical_or),        BINARY("BitwiseOr", tn_bitwise_or),
    BINARY("Xor", tn_logical_xor),      BINARY("BitwiseXor", tn_bitwise_xor),
    BINARY("Less", tn_less),            BINARY("LessOrEqual", tn_less_equal),
    BINARY("Greater", tn_greater),      BINARY("GreaterOrEqual", tn_greater_equal),
    BINARY("Equal", tn_equal),

    {"Pow", "axis broadcast", raised, 0, {.binary = power}},
    {"Mod", "fmod", modulo, 0, {0}},
    {"BitShift", "direction", shift, 0, {0}},
    {"Max", "", folded, 0, {.binary = tn_maximum}},
    {"Min", "", folded, 0, {.binary = tn_minimum}},
    {"Sum", "", folded, 0, {.binary = tn_add}},
    {"Mean", "", mean, 0, {.binary = tn_add}},
    {"Where", "", where, 0, {0}},
    {"Clip", "min max", clip, TN__HAS_SETTINGS, {0}},
    {"IsInf", "detect_negative detect_positive", is_infinite, 0, {0}},
    {"Cast", "to round_mode saturate", cast, 0, {0}},
    {"CastLike", "round_mode saturate", cast, TN__HAS_SETTINGS, {0}},
    {"Identity", "", identity, 0, {0}},
    {"LeakyRelu", "alpha", leaky_relu, 0, {0}},
    {"Elu", "alpha", elu, 0, {0}},
    {"Selu", "alpha gamma", selu, 0, {0}},
    {"Celu", "alpha", celu, 0, {0}},
    {"Gelu", "approximate", gelu, 0, {0}},
    {"HardSigmoid", "alpha beta", hard_sigmoid, 0, {0}},
    {"HardSwish", "", hard_swish, 0, {0}},
    {"Swish", "alpha", swish, 0, {0}},
    {"Mish", "", mish, 0, {0}},
    {"ThresholdedRelu", "alpha", thresholded_relu, 0, {0}},
    {"Shrink", "bias lambd", shrink, 0, {0}},
    {"PRelu", "", prelu, 0, {0}},
};
/* clang-format on */

const tn__operator_topic tn__elementwise_operators = {"element-wise", operators, TN__COUNT(operators)};
