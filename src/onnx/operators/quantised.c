/* Linear quantisation, and products of 8-bit integers. */
#include "onnx/operator.h"

#include "runtime/preferences.h"
#include <math.h>

/* A scale or a zero point, ready to broadcast against the first input: one number, one along an axis, or one for each
 * block along it. */
static tn_tensor spread(const tn__call *c, size_t index) {
    tn_tensor t = index == 1 ? tn__op_input(c, index) : tn__op_optional(c, index);
    if (tn__is_none(t) || tn_count(t) == 1)
        return tn__is_none(t) ? t : tn_reshape(t, TN_SCALAR);
    tn_shape shape = tn__op_shape(c, 0);
    int axis = tn__op_axis(c, 1);
    int64_t block = tn__op_integer(c, "block_size", 0);
    if (block == 0)
        return tn_reshape(t, tn__shape_along(shape.rank, axis, -1));
    return tn_slice_axis(tn_repeat(t, block, axis), 0, shape.size[axis], axis);
}

/* The cast saturates. */
static tn_tensor quantised(tn_tensor scaled, tn_tensor zero, tn_dtype type) {
    return tn_cast(tn__add_optional(tn_round(scaled), zero), type);
}

static tn_tensor quantise(const tn__call *c) {
    const tn__tensor_proto *zero = tn__op_has_input(c, 2) ? c->step->inputs[2]->stored : NULL;
    int64_t named = tn__op_integer(c, "output_dtype", 0), stated = zero ? zero->data_type : named;
    tn_tensor scaled = tn_div(tn__wide(tn__op_input(c, 0)), spread(c, 1));
    if (stated == TN__ONNX_INT4)
        return tn_clip(quantised(scaled, spread(c, 2), TN_I8), tn_int(-8), tn_int(7));
    if (stated == TN__ONNX_UINT4)
        return tn_minimum(quantised(scaled, spread(c, 2), TN_U8), tn_int(15));
    tn_dtype type = tn__op_has_input(c, 2) ? tn__op_type(c, 2) : named ? tn__op_dtype(c, "output_dtype", TN_U8) : TN_U8;
    return quantised(scaled, spread(c, 2), type);
}

/* Integers less their zero point, which may be TN_NONE, as `type`. */
static tn_tensor centred(tn_tensor t, tn_tensor zero, tn_dtype type) {
    t = tn_cast(t, type);
    return tn__is_none(zero) ? t : tn_sub(t, tn__as(zero, type));
}

static tn_tensor dequantise(const tn__call *c) {
    return tn__as(tn_mul(centred(tn__op_input(c, 0), spread(c, 2), TN_F32), spread(c, 1)), tn__op_type(c, 1));
}

static tn_tensor quantise_dynamically(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), nought = tn_num(0);
    tn_tensor low = tn_minimum(tn_min(x, TN_ALL), nought), range = tn_sub(tn_maximum(tn_max(x, TN_ALL), nought), low);
    tn_tensor scale = c->results[1] = tn_where(range, tn_div(range, tn_num(255)), tn_num(1));
    c->results[2] = quantised(tn_div(tn_negative(low), scale), TN_NONE, TN_U8);
    return quantised(tn_div(x, scale), c->results[2], TN_U8);
}

/* A vector of zero points or scales, along the axis that has `after` others behind it. */
static tn_tensor along(tn_tensor t, int after) {
    if (tn__is_none(t) || tn_shape_of(t).rank != 1)
        return t;
    return tn_reshape(t, tn_count(t) == 1 ? TN_SCALAR : tn__shape_along(after + 1, 0, -1));
}

enum { MATMUL, CONVOLUTION };

/* Where the operands are. A scale stands before each zero point, if there is one. */
typedef struct places {
    size_t a, a_zero, b, b_zero;
} places;

/* The second operand centred in `type`, and a bound on the magnitudes that one sum takes from it. For known weights
 * both are worked out once, and the bound is tight. */
static tn_tensor second_operand(const tn__call *c, places at, bool convolves, tn_dtype type, double terms,
                                double *reach) {
    tn__onnx_value *b = c->step->inputs[at.b], *zero = tn__op_has_input(c, at.b_zero) ? c->step->inputs[at.b_zero] : b;
    tn__onnx_value *weights = c->step->prepared[0], *bound = c->step->prepared[1];
    bool keeps = b->stamp && zero->stamp && c->device == c->model->device && tn_count(b->tensor) > 0;
    if (!keeps || bound->stamp < b->stamp || bound->stamp < zero->stamp) {
        tn_shape shape = tn__op_shape(c, at.b);
        tn_tensor t =
            centred(tn__op_input(c, at.b), along(tn__op_optional(c, at.b_zero), convolves ? shape.rank - 1 : 0), type);
        *reach = 255 * terms;
        if (!keeps || tn__op_failed())
            return t;
        tn_tensor sums = convolves ? tn_sum(tn_abs(tn_reshape(t, TN_SHAPE(shape.size[0], -1))), TN_AXES(1))
                                   : tn_sum(tn_abs(t), TN_AXES(shape.rank > 1 ? -2 : 0));
        tn__onnx_set(c->model, weights, t, true);
        tn__onnx_set(c->model, bound, tn_max(sums, TN_ALL), !tn__op_failed());
    }
    const double *known = tn__onnx_reals(c->model, bound);
    *reach = known ? *known : 0;
    return (convolves ? tn__onnx_placed_filters : tn__onnx_placed)(c->model, weights);
}

/* The product of 8-bit operands as i32. Unless the device is faster in i16, it runs in f32, which is exact while sums
 * stay below 2^24. Where they might not, `b` is taken in digits that are small enough. */
static tn_tensor integer_product(const tn__call *c, places at) {
    bool convolves = c->step->op->with.detail == CONVOLUTION;
    tn_shape shape = tn__op_shape(c, at.b);
    tn__preferences preferences;
    bool in_shorts =
        !convolves && tn__passes(tn__device_preferences(c->device, &preferences)) && preferences.short_units;
    tn_tensor a = centred(tn__op_input(c, at.a), along(tn__op_optional(c, at.a_zero), 1), in_shorts ? TN_I16 : TN_F32);
    double terms = (double)(convolves ? tn__shape_span(&shape, 1, shape.rank) : tn_size(a, -1)), reach;
    if (tn__op_failed() || shape.rank == 0 || terms > 32896 || tn_dtype_size(tn__op_type(c, at.a)) != 1 ||
        tn_dtype_size(tn__op_type(c, at.b)) != 1)
        return tn__fail(TN_ERR_UNSUPPORTED, "it needs tensors of 8-bit integers, and at most 32896 terms in a sum");
    tn_tensor b = second_operand(c, at, convolves, tn_dtype_of(a), terms, &reach);
    if (in_shorts)
        return tn__short_matmul(a, b);
    double base = 255 * reach <= 0x1p24 ? 256 : fmax(exp2(floor(log2(0x1p24 / (255 * terms)))), 2);
    tn_tensor sum = TN_NONE;
    for (int64_t place = 1; place < 256; place *= (int64_t)base) {
        tn_tensor higher = tn_trunc(tn_div(b, tn_num(base)));
        tn_tensor digits = (double)place * base < 256 ? tn_sub(b, tn_mul(higher, tn_num(base))) : b;
        tn_tensor product = convolves ? tn__op_convolve(c, a, digits, TN_NONE) : tn_matmul(a, digits);
        sum = tn__add_optional(tn_mul(tn_cast(tn_round(product), TN_I32), tn_int(place)), sum);
        b = higher;
    }
    return sum;
}

static tn_tensor of_integers(const tn__call *c) { return integer_product(c, (places){0, 2, 1, 3}); }

static tn_tensor requantised(const tn__call *c) {
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, SCALE, ZERO, BIAS };
    int after = c->step->op->with.detail == CONVOLUTION ? (int)tn__max(tn__op_shape(c, A).rank - 2, 0) : 0;
    tn_tensor sums =
        tn__add_optional(integer_product(c, (places){A, A_ZERO, B, B_ZERO}), along(tn__op_optional(c, BIAS), after));
    tn_tensor scales = tn_mul(tn__wide(along(tn__op_input(c, A_SCALE), 1)), along(tn__op_input(c, B_SCALE), after));
    tn_tensor factor = tn_div(scales, along(tn__op_input(c, SCALE), 1));
    return quantised(tn_mul(tn_cast(sums, TN_F32), factor), along(tn__op_input(c, ZERO), 1), tn__op_type(c, ZERO));
}

static const char convolution_attributes[] = "auto_pad dilations group kernel_shape pads strides";

static const tn__operator operators[] = {
    {"QuantizeLinear", "axis block_size output_dtype saturate", quantise, TN__QUANTISES, {0}},
    {"DequantizeLinear", "axis block_size", dequantise, TN__QUANTISES, {0}},
    {"DynamicQuantizeLinear", "", quantise_dynamically, TN__QUANTISES, {0}},
    {"MatMulInteger", "", of_integers, TN__QUANTISES | TN__PREPARES, {MATMUL}},
    {"ConvInteger", convolution_attributes, of_integers, TN__QUANTISES | TN__PREPARES, {CONVOLUTION}},
    {"QLinearMatMul", "", requantised, TN__QUANTISES | TN__PREPARES, {MATMUL}},
    {"QLinearConv", convolution_attributes, requantised, TN__QUANTISES | TN__PREPARES, {CONVOLUTION}},
};

const tn__operator_topic tn__quantised_operators = {"quantised", operators, TN__COUNT(operators)};
