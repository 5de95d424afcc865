/* Reductions, cumulative sums, softmax and products. */
#include "onnx/operator.h"

#include "base/text.h"
#include <math.h>

static tn_tensor reduce(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    tn_axes axes = tn__op_axes(c, "axes", 1);
    if (axes.count < 0 && tn__op_integer(c, "noop_with_empty_axes", 0))
        axes.count = 0;
    axes.keep = tn__op_integer(c, "keepdims", 1) != 0;
    return tn__as(c->step->op->with.reduction(tn__wide(x), axes), tn_dtype_of(x));
}

static tn_tensor sum_of_magnitudes(tn_tensor x, tn_axes axes) { return tn_sum(tn_abs(x), axes); }
static tn_tensor sum_of_squares(tn_tensor x, tn_axes axes) { return tn_sum(tn_square(x), axes); }
static tn_tensor length(tn_tensor x, tn_axes axes) { return tn_norm(x, axes, 2); }
static tn_tensor log_sum(tn_tensor x, tn_axes axes) { return tn_log(tn_sum(x, axes)); }

static tn_tensor mean(tn_tensor x, tn_axes axes) {
    if (tn__is_float(tn_dtype_of(x)))
        return tn_mean(x, axes);
    tn_tensor sums = tn_sum(x, axes);
    return tn__op_divide(sums, tn_int(tn_count(x) / tn__max(tn_count(sums), 1)));
}

/* Over nothing, ONNX's extremes are the other end of the type. */
static tn_tensor over_nothing(tn_tensor x, tn_axes axes, double end) {
    tn_tensor floats = tn_full(tn_device_of(x), TN_F32, tn_shape_of(tn_any(x, axes)), end);
    return tn_dtype_of(x) == TN_BOOL ? tn_greater(floats, tn_num(0)) : floats;
}

static tn_tensor greatest(tn_tensor x, tn_axes axes) {
    return tn_count(x) ? tn_max(x, axes) : over_nothing(x, axes, -INFINITY);
}
static tn_tensor least(tn_tensor x, tn_axes axes) {
    return tn_count(x) ? tn_min(x, axes) : over_nothing(x, axes, INFINITY);
}

static tn_tensor position(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    tn_axes axis = tn_make_axes(1, &(int32_t){tn__op_axis(c, 0)}, tn__op_integer(c, "keepdims", 1));
    if (!tn__op_integer(c, "select_last_index", 0))
        return c->step->op->with.reduction(x, axis);
    return tn_sub(tn_int(tn_size(x, axis.axis[0]) - 1),
                  c->step->op->with.reduction(tn_flip(x, TN_AXES(axis.axis[0])), axis));
}

enum { SUM, PRODUCT };

static tn_tensor cumulative(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    int rank = tn_shape_of(x).rank, axis = tn__op_axis_among(tn__op_one_integer(c, "", 1, 0), rank);
    bool reverse = tn__op_integer(c, "reverse", 0);
    int neutral = c->step->op->with.detail == PRODUCT;
    tn_tensor sums = (neutral ? tn_cumprod : tn_cumsum)(reverse ? tn_flip(x, TN_AXES(axis)) : x, axis);
    if (tn__op_integer(c, "exclusive", 0)) {
        tn_shape before = {.rank = rank}, after = before;
        before.size[axis] = 1;
        tn_pad_options options = {.size = sizeof options, .value = tn_int(neutral)};
        sums = tn_slice_axis(tn_pad_with(sums, before, after, &options), 0, -1, axis);
    }
    return tn__as(reverse ? tn_flip(sums, TN_AXES(axis)) : sums, tn_dtype_of(x));
}

tn_tensor tn__op_along_axis(tn_tensor (*function)(tn_tensor, int), tn_tensor x, int axis, int64_t opset) {
    tn_shape shape = tn_shape_of(x);
    if (opset >= 13 || axis == shape.rank - 1)
        return function(x, axis);
    tn_shape rows = TN_SHAPE(tn__shape_span(&shape, 0, axis), tn__shape_span(&shape, axis, shape.rank));
    return tn_reshape(function(tn_reshape(x, rows), 1), shape);
}

static tn_tensor along_axis(const tn__call *c) {
    int64_t opset = c->step->opset;
    return tn__op_along_axis(c->step->op->with.along_axis, tn__op_input(c, 0), tn__op_axis(c, opset < 13 ? 1 : -1),
                             opset);
}

static tn_tensor hardmax(tn_tensor x, int axis) {
    return tn_moveaxis(tn_one_hot(tn_argmax(x, TN_AXES(axis)), tn_size(x, axis), tn_dtype_of(x)), -1, axis);
}

static tn_tensor matmul(const tn__call *c) { return tn_matmul(tn__op_input(c, 0), tn__op_input(c, 1)); }

static tn_tensor gemm(const tn__call *c) {
    return tn_gemm(tn__op_real(c, "alpha", 1), tn__op_input(c, 0), tn__op_integer(c, "transA", 0), tn__op_input(c, 1),
                   tn__op_integer(c, "transB", 0), tn__op_real(c, "beta", 1), tn__op_optional(c, 2));
}

static tn_tensor einsum(const tn__call *c) {
    const tn__attribute_proto *equation = tn__op_attribute(c, "equation");
    tn_tensor operands[32], result = TN_NONE;
    size_t count = c->step->input_count;
    if (!equation || !equation->s.len || count > TN__COUNT(operands))
        return tn__fail(TN_ERR_FORMAT, "it needs an equation, and at most %zu operands", TN__COUNT(operands));
    for (size_t i = 0; i < count; i++)
        operands[i] = tn__op_input(c, i);
    tn__text text = {0};
    tn__text_add(&text, (const char *)equation->s.data, equation->s.len);
    if (tn__passes(tn__text_check(&text)))
        result = tn_einsum(text.data, count, operands);
    tn__text_free(&text);
    return result;
}

#ifndef TN__WITHOUT_SOLVERS
static tn_tensor determinant(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    return tn__as(tn_det(x), tn_dtype_of(x));
}
#endif

#define REDUCTION(name, function)                                                                                      \
    {                                                                                                                  \
        name, "axes keepdims noop_with_empty_axes", reduce, 0, { .reduction = function }                               \
    }

static const tn__operator operators[] = {
    REDUCTION("ReduceSum", tn_sum),
    REDUCTION("ReduceProd", tn_prod),
    REDUCTION("ReduceMean", mean),
    REDUCTION("ReduceMax", greatest),
    REDUCTION("ReduceMin", least),
    REDUCTION("ReduceL1", sum_of_magnitudes),
    REDUCTION("ReduceL2", length),
    REDUCTION("ReduceSumSquare", sum_of_squares),
    REDUCTION("ReduceLogSum", log_sum),
    REDUCTION("ReduceLogSumExp", tn_logsumexp),
    {"ArgMax", "axis keepdims select_last_index", position, 0, {.reduction = tn_argmax}},
    {"ArgMin", "axis keepdims select_last_index", position, 0, {.reduction = tn_argmin}},
    {"CumSum", "exclusive reverse", cumulative, 0, {SUM}},
    {"CumProd", "exclusive reverse", cumulative, 0, {PRODUCT}},
    {"Softmax", "axis", along_axis, 0, {.along_axis = tn_softmax}},
    {"LogSoftmax", "axis", along_axis, 0, {.along_axis = tn_log_softmax}},
    {"Hardmax", "axis", along_axis, 0, {.along_axis = hardmax}},
    {"MatMul", "", matmul, 0, {0}},
    {"Gemm", "alpha beta broadcast transA transB", gemm, 0, {0}},
    {"Einsum", "equation", einsum, 0, {0}},
#ifndef TN__WITHOUT_SOLVERS
    {"Det", "", determinant, TN__EVALUATES, {0}},
#endif
};

const tn__operator_topic tn__reduce_operators = {"reductions and products", operators, TN__COUNT(operators)};
