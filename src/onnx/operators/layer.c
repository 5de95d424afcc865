/* Normalisations, dropout and losses. */
#include "onnx/operator.h"

static tn_normalization_options with_epsilon(const tn__call *c) {
    tn_normalization_options options;
    tn_normalization_defaults(&options, sizeof options);
    options.eps = tn__op_real(c, "epsilon", 1e-5F);
    return options;
}

static tn_axes axes_from(int first, int rank, bool keep) {
    tn_axes axes = {.keep = keep};
    for (int d = first; d < rank; d++)
        axes.axis[axes.count++] = d;
    return axes;
}

static tn_tensor batch_norm(const tn__call *c) {
    tn_normalization_options options = with_epsilon(c);
    tn_tensor x = tn__op_input(c, 0), weight = tn__op_input(c, 1), bias = tn__op_input(c, 2);
    tn_tensor mean = tn__op_input(c, 3), variance = tn__op_input(c, 4);
    if (!tn__op_integer(c, "spatial", 1) || (c->step->opset < 7 && !tn__op_integer(c, "is_test", 0)))
        return tn__fail(TN_ERR_UNSUPPORTED, "it needs spatial=1, and before opset 7 is_test=1");
    if (!tn__op_integer(c, "training_mode", 0))
        return tn_batch_norm_with(x, mean, variance, weight, bias, false, &options);
    double momentum = tn__op_real(c, "momentum", 0.9F);
    tn_tensor channels = tn_swapaxes(tn__wide(x), 0, 1);
    tn_axes others = axes_from(1, tn_shape_of(x).rank, false);
    c->results[1] = tn__as(tn_axpby(momentum, mean, 1 - momentum, tn_mean(channels, others)), tn_dtype_of(mean));
    c->results[2] =
        tn__as(tn_axpby(momentum, variance, 1 - momentum, tn_var(channels, others, 0)), tn_dtype_of(variance));
    return tn_batch_norm_with(x, TN_NONE, TN_NONE, weight, bias, true, &options);
}

/* The sizes from the attribute "axis" on. */
static tn_shape normalised_sizes(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    int axis = tn__op_axis(c, -1);
    return tn_make_shape((size_t)(shape.rank - axis), shape.size + axis);
}

static tn_tensor scaled_and_shifted(const tn__call *c, tn_tensor y, tn_dtype type) {
    return tn__as(tn__add_optional(tn_mul(y, tn__op_input(c, 1)), tn__op_optional(c, 2)), type);
}

/* Whether a weight or a bias is absent or has those sizes. ONNX also allows one that only broadcasts to them. */
static bool is_per_element(const tn__call *c, size_t index) {
    tn_shape sizes = normalised_sizes(c), shape = tn__op_has_input(c, index) ? tn__op_shape(c, index) : sizes;
    return tn__shape_equal(&shape, &sizes);
}

static tn_tensor layer_norm(const tn__call *c) {
    tn_normalization_options options = with_epsilon(c);
    tn_tensor x = tn__op_input(c, 0), wide = tn__wide(x);
    if (c->step->output_count > 1) {
        tn_axes axes = axes_from(tn__op_axis(c, -1), tn_shape_of(x).rank, true);
        tn_dtype type = tn__op_dtype(c, "stash_type", TN_F32);
        c->results[1] = tn__as(tn_mean(wide, axes), type);
        c->results[2] = tn__as(tn_rsqrt(tn_add(tn_var(wide, axes, 0), tn_num(options.eps))), type);
    }
    if (is_per_element(c, 1) && is_per_element(c, 2))
        return tn_layer_norm_with(x, normalised_sizes(c), tn__op_input(c, 1), tn__op_optional(c, 2), &options);
    return scaled_and_shifted(c, tn_layer_norm_with(wide, normalised_sizes(c), TN_NONE, TN_NONE, &options),
                              tn_dtype_of(x));
}

static tn_tensor rms_norm(const tn__call *c) {
    tn_normalization_options options = with_epsilon(c);
    if (is_per_element(c, 1) && tn__op_type(c, 0) == tn__op_type(c, 1))
        return tn_rms_norm_with(tn__op_input(c, 0), normalised_sizes(c), tn__op_input(c, 1), &options);
    tn_tensor y = tn_rms_norm_with(tn__wide(tn__op_input(c, 0)), normalised_sizes(c), TN_NONE, &options);
    return scaled_and_shifted(c, y, tn_dtype_of(tn__op_input(c, 1)));
}

static tn_tensor instance_norm(const tn__call *c) {
    tn_normalization_options options = with_epsilon(c);
    return tn_instance_norm_with(tn__op_input(c, 0), tn__op_input(c, 1), tn__op_input(c, 2), &options);
}

/* Before opset 21, the weight and the bias have one element for each group. */
static tn_tensor group_norm(const tn__call *c) {
    tn_normalization_options options = with_epsilon(c);
    tn_tensor x = tn__op_input(c, 0), weight = tn__op_input(c, 1), bias = tn__op_input(c, 2);
    int64_t times = tn_size(x, 1) / tn__max(tn_count(weight), 1);
    return tn_group_norm_with(x, tn__op_integer(c, "num_groups", 0), tn_repeat(weight, times, 0),
                              tn_repeat(bias, times, 0), &options);
}

static tn_tensor mean_variance_norm(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), wide = tn__wide(x);
    tn_axes axes = tn__op_attribute(c, "axes") ? tn__op_axes(c, "axes", TN__NO_INPUT) : TN_AXES(0, 2, 3);
    axes.keep = true;
    return tn__as(tn_div(tn_sub(wide, tn_mean(wide, axes)),
                         tn_add(tn_std(wide, axes, 0), tn_num(tn__op_real(c, "epsilon", 1e-9)))),
                  tn_dtype_of(x));
}

static tn_tensor lp_norm(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), wide = tn__wide(x);
    tn_tensor norm = tn_norm(wide, TN_KEEP_AXES(tn__op_axis(c, -1)), (double)tn__op_integer(c, "p", 2));
    return tn__as(tn_div(wide, tn_where(norm, norm, tn_num(1))), tn_dtype_of(x));
}

static tn_tensor local_response_norm(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), wide = tn__wide(x);
    tn_shape shape = tn_shape_of(x);
    int64_t size = tn__op_integer(c, "size", 0);
    if (shape.rank < 2 || size < 1)
        return tn__fail(TN_ERR_SHAPE, "it needs channels, and a positive size");
    tn_tensor squares =
        tn_reshape(tn_square(wide), TN_SHAPE(shape.size[0], 1, shape.size[1], tn__shape_span(&shape, 2, shape.rank)));
    tn_pool_options options;
    tn_pool_defaults(&options, sizeof options);
    options.stride = TN_SHAPE(1);
    squares = tn_pad(squares, TN_SHAPE(0, 0, (size - 1) / 2, 0), TN_SHAPE(0, 0, size / 2, 0));
    tn_tensor means = tn_reshape(tn_avg_pool2d_with(squares, TN_SHAPE(size, 1), &options), shape);
    tn_tensor base = tn_add(tn_mul(means, tn_num(tn__op_real(c, "alpha", 1e-4F))), tn_num(tn__op_real(c, "bias", 1)));
    return tn__as(tn_div(wide, tn_pow(base, tn_num(tn__op_real(c, "beta", 0.75)))), tn_dtype_of(x));
}

static tn_tensor dropout(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    bool training = tn__op_one_real(c, 2, 0) != 0;
    if (!training && c->step->output_count == 1)
        return x;
    tn_tensor factors = tn_dropout(tn_ones_like(x), tn__op_one_real(c, 1, 0.5), training, &c->model->rng);
    c->results[1] = tn_cast(tn_cast(factors, TN_BOOL), c->step->opset < 10 ? tn_dtype_of(x) : TN_BOOL);
    return training ? tn_mul(x, factors) : x;
}

static tn_tensor loss_of(const tn__call *c, tn_tensor log_probabilities) {
    tn_loss_options options;
    tn_loss_defaults(&options, sizeof options);
    options.reduction = (tn_loss_reduction)tn__op_choice(c, "reduction", "mean sum none");
    options.ignore_index = tn__op_integer(c, "ignore_index", INT32_MIN);
    options.weight = tn__op_optional(c, 2);
    return tn_nll_loss_with(log_probabilities, tn__op_input(c, 1), &options);
}

static tn_tensor likelihood_loss(const tn__call *c) { return loss_of(c, tn__op_input(c, 0)); }
static tn_tensor softmax_loss(const tn__call *c) {
    return loss_of(c, c->results[1] = tn_log_softmax(tn__op_input(c, 0), 1));
}

static const tn__operator operators[] = {
    {"BatchNormalization", "epsilon is_test momentum spatial training_mode", batch_norm, TN__HAS_STATISTICS, {0}},
    {"LayerNormalization", "axis epsilon stash_type", layer_norm, 0, {0}},
    {"RMSNormalization", "axis epsilon stash_type", rms_norm, 0, {0}},
    {"InstanceNormalization", "epsilon", instance_norm, 0, {0}},
    {"GroupNormalization", "epsilon num_groups stash_type", group_norm, 0, {0}},
    {"MeanVarianceNormalization", "axes epsilon", mean_variance_norm, 0, {0}},
    {"LpNormalization", "axis p", lp_norm, 0, {0}},
    {"LRN", "alpha beta bias size", local_response_norm, 0, {0}},
    {"Dropout", "is_test ratio seed", dropout, TN__RANDOM | TN__HAS_SETTINGS, {0}},
    {"NegativeLogLikelihoodLoss", "ignore_index reduction", likelihood_loss, TN__HAS_SETTINGS, {0}},
    {"SoftmaxCrossEntropyLoss", "ignore_index reduction", softmax_loss, TN__HAS_SETTINGS, {0}},
};

const tn__operator_topic tn__layer_operators = {"normalisations and losses", operators, TN__COUNT(operators)};
