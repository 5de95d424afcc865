/* New tensors: constants, ranges and random numbers. */
#include "onnx/operator.h"

#include <math.h>

static tn_tensor constant_of_shape(const tn__call *c) {
    const tn__attribute_proto *value = tn__op_attribute(c, "value");
    tn_device *host = c->model->host;
    tn_tensor element = value && value->t ? tn__onnx_load(host, value->t, NULL) : tn_zeros(host, TN_F32, TN_SCALAR);
    if (value && value->t && value->t->data_type >= TN__ONNX_UINT4)
        return tn__fail(TN_ERR_UNSUPPORTED, "only the quantised operators take integers of 4 bits");
    if (c->device != host)
        element = tn__onnx_narrowed_constant(c->model, element);
    return tn__onnx_filled(c->device, element, tn__op_sizes(c, "", 0));
}

static tn_tensor range(const tn__call *c) {
    return tn_arange(c->device, tn__op_type(c, 0), tn__op_one_real(c, 0, NAN), tn__op_one_real(c, 1, NAN),
                     tn__op_one_real(c, 2, NAN));
}

static tn_tensor eye_like(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    if (shape.rank != 2)
        return tn__fail(TN_ERR_SHAPE, "its input must be a matrix");
    return tn_eye(c->device, tn__op_dtype(c, "dtype", tn__op_type(c, 0)), shape.size[0], shape.size[1],
                  tn__op_integer(c, "k", 0));
}

static tn_tensor one_hot(const tn__call *c) {
    tn_tensor labels = tn__as(tn__op_input(c, 0), TN_I64), values = tn__op_input(c, 2);
    double depth = trunc(tn__op_one_real(c, 1, 0));
    if (!(depth >= 1 && depth <= INT32_MAX))
        return tn__fail(TN_ERR_SHAPE, "its depth is %g", depth);
    labels = tn_where(tn_less(labels, tn_int(0)), tn_add(labels, tn_int((int64_t)depth)), labels);
    tn_tensor hot = tn_equal(tn_expand_dims(labels, TN_AXES(-1)), tn_arange(c->device, TN_I64, 0, depth, 1));
    hot = tn_moveaxis(hot, -1, tn__op_axis_among(tn__op_integer(c, "axis", -1), tn_shape_of(hot).rank));
    return tn_where(hot, tn_slice(values, TN_INDEX(tn_at(1))), tn_slice(values, TN_INDEX(tn_at(0))));
}

enum { UNIFORM, NORMAL };

/* The numbers come from the model's own stream, whatever the node's seed. */
static tn_tensor random_numbers(const tn__call *c) {
    bool is_like = c->step->input_count > 0;
    tn_shape shape = is_like ? tn__op_shape(c, 0) : tn__op_sizes(c, "shape", TN__NO_INPUT);
    tn_dtype type = tn__op_dtype(c, "dtype", is_like ? tn__op_type(c, 0) : TN_F32);
    if (c->step->op->with.detail == NORMAL)
        return tn_normal(c->device, type, shape, tn__op_real(c, "mean", 0), tn__op_real(c, "scale", 1), &c->model->rng);
    return tn_uniform(c->device, type, shape, tn__op_real(c, "low", 0), tn__op_real(c, "high", 1), &c->model->rng);
}

static tn_tensor bernoulli(const tn__call *c) {
    tn_tensor p = tn__op_input(c, 0), drawn = tn_uniform(c->device, TN_F32, tn_shape_of(p), 0, 1, &c->model->rng);
    return tn_cast(tn_less(drawn, p), tn__op_dtype(c, "dtype", tn_dtype_of(p)));
}

static const tn__operator operators[] = {
    {"Constant", "value value_float value_floats value_int value_ints", NULL, 0, {0}}, /* see link.c */
    {"ConstantOfShape", "value", constant_of_shape, 0, {0}},
    {"Range", "stash_type", range, 0, {0}},
    {"EyeLike", "dtype k", eye_like, 0, {0}},
    {"OneHot", "axis", one_hot, TN__HAS_SETTINGS, {0}},
    {"RandomNormal", "dtype mean scale seed shape", random_numbers, TN__RANDOM, {NORMAL}},
    {"RandomNormalLike", "dtype mean scale seed", random_numbers, TN__RANDOM, {NORMAL}},
    {"RandomUniform", "dtype high low seed shape", random_numbers, TN__RANDOM, {UNIFORM}},
    {"RandomUniformLike", "dtype high low seed", random_numbers, TN__RANDOM, {UNIFORM}},
    {"Bernoulli", "dtype seed", bernoulli, TN__RANDOM, {0}},
};

const tn__operator_topic tn__create_operators = {"new tensors", operators, TN__COUNT(operators)};
