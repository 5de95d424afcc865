/* Layers and losses, with the names and keywords of torch.nn.functional. */
#include "expr/function.h"

#include <math.h>
#include <tenon/layers.h>
#include <tenon/loss.h>

static double real_or(const tn__arguments *a, int i, double otherwise) {
    return tn__arg_is_none(a, i) ? otherwise : tn__arg_real(a, i);
}

static tn_tensor linear(tn__arguments *a) {
    return tn_linear(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), tn__arg_optional(a, 2));
}

static tn_tensor convolution(tn__arguments *a) {
    tn_conv_options o;
    tn_conv_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, 3);
    if (a->values[4].kind == TN__VALUE_STRING)
        o.same_padding = tn__arg_choice(a, 4, "valid, same") == 1;
    else
        o.padding = tn__arg_shape(a, 4);
    o.dilation = tn__arg_shape(a, 5);
    o.groups = tn__arg_integer(a, 6);
    return (a->builtin->with.detail == 1 ? tn_conv1d_with : tn_conv2d_with)(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1),
                                                                            tn__arg_optional(a, 2), &o);
}

static tn_tensor transposed_convolution(tn__arguments *a) {
    tn_conv_options o;
    tn_conv_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, 3);
    o.padding = tn__arg_shape(a, 4);
    o.output_padding = tn__arg_shape(a, 5);
    o.groups = tn__arg_integer(a, 6);
    o.dilation = tn__arg_shape(a, 7);
    return tn_conv_transpose2d_with(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), tn__arg_optional(a, 2), &o);
}

static tn_pool_options pool_options(const tn__arguments *a, int ceil_mode) {
    tn_pool_options o;
    tn_pool_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, 2);
    o.padding = tn__arg_shape(a, 3);
    o.ceil_mode = tn__arg_flag(a, ceil_mode);
    return o;
}

static tn_tensor max_pool(tn__arguments *a) {
    tn_pool_options o = pool_options(a, 5);
    o.dilation = tn__arg_shape(a, 4);
    return tn_max_pool2d_with(tn__arg_tensor(a, 0), tn__arg_shape(a, 1), &o);
}

static tn_tensor average_pool(tn__arguments *a) {
    tn_pool_options o = pool_options(a, 4);
    o.count_include_pad = tn__arg_flag(a, 5);
    o.divisor_override = tn__arg_is_none(a, 6) ? 0 : tn__arg_integer(a, 6);
    if (!tn__arg_is_none(a, 6) && o.divisor_override == 0)
        tn__refuse_value(&a->values[6], "other than zero");
    return tn_avg_pool2d_with(tn__arg_tensor(a, 0), tn__arg_shape(a, 1), &o);
}

/* None, for one side, keeps the input's. */
static tn_tensor adaptive_pool(tn__arguments *a) {
    tn_tensor x = tn__arg_tensor(a, 0);
    const tn__value *given = &a->values[1];
    if (given->kind != TN__VALUE_SEQUENCE || given->count != 2)
        return tn_adaptive_avg_pool2d(x, tn__arg_shape(a, 1));
    tn_shape size = {.rank = 2};
    for (int d = 0; d < 2; d++)
        size.size[d] = given->items[d].kind == TN__VALUE_NONE ? tn_size(x, d - 2) : tn__integer_of(&given->items[d]);
    return tn_adaptive_avg_pool2d(x, size);
}

static tn_normalization_options with_eps(const tn__arguments *a, int i) {
    tn_normalization_options o;
    tn_normalization_defaults(&o, sizeof o);
    o.eps = real_or(a, i, o.eps);
    return o;
}

/* An expression changes none of its tensors, so what a layer would assign to is a handle of its own. */
static tn_tensor unshared(tn_tensor t) {
    tn__enter(__func__);
    tn__leave_many(TN_OK, 1, &t);
    return t;
}

static tn_tensor batch_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a, 7);
    o.momentum = tn__arg_real(a, 6);
    return tn_batch_norm_with(tn__arg_tensor(a, 0), unshared(tn__arg_optional(a, 1)), unshared(tn__arg_optional(a, 2)),
                              tn__arg_optional(a, 3), tn__arg_optional(a, 4), tn__arg_flag(a, 5), &o);
}

static tn_tensor layer_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a, 4);
    return tn_layer_norm_with(tn__arg_tensor(a, 0), tn__arg_shape(a, 1), tn__arg_optional(a, 2), tn__arg_optional(a, 3),
                              &o);
}

static tn_tensor group_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a, 4);
    return tn_group_norm_with(tn__arg_tensor(a, 0), tn__arg_integer(a, 1), tn__arg_optional(a, 2),
                              tn__arg_optional(a, 3), &o);
}

static tn_tensor rms_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a, 3);
    return tn_rms_norm_with(tn__arg_tensor(a, 0), tn__arg_shape(a, 1), tn__arg_optional(a, 2), &o);
}

static tn_tensor dropout(tn__arguments *a) {
    return tn_dropout(tn__arg_tensor(a, 0), tn__arg_real(a, 1), tn__arg_flag(a, 2), &a->evaluation->rng);
}

static tn_tensor embedding(tn__arguments *a) {
    tn_embedding_options o;
    tn_embedding_defaults(&o, sizeof o);
    if (!tn__arg_is_none(a, 2))
        o.padding_idx = tn__arg_integer(a, 2);
    o.max_norm = real_or(a, 3, o.max_norm);
    o.norm_type = tn__arg_real(a, 4);
    o.scale_grad_by_freq = tn__arg_flag(a, 5);
    return tn_embedding_with(tn__arg_tensor(a, 0), unshared(tn__arg_tensor(a, 1)), &o);
}

static tn_tensor attention(tn__arguments *a) {
    tn_attention_options o;
    tn_attention_defaults(&o, sizeof o);
    o.attn_mask = tn__arg_optional(a, 3);
    o.dropout_p = tn__arg_real(a, 4);
    o.rng = &a->evaluation->rng;
    o.is_causal = tn__arg_flag(a, 5);
    o.scale = real_or(a, 6, o.scale);
    o.enable_gqa = tn__arg_flag(a, 7);
    return tn_scaled_dot_product_attention_with(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), tn__arg_tensor(a, 2), &o);
}

/* Each loss has a place for its options among the arguments; 0 is for one that it lacks. */
typedef enum loss_kind { CROSS_ENTROPY, NLL, BINARY, BINARY_OF_LOGITS, MSE, L1, HUBER } loss_kind;
static const struct loss_row {
    tn_tensor (*call)(tn_tensor input, tn_tensor target, const tn_loss_options *options);
    int reduction, weight, pos_weight, ignore_index, label_smoothing, delta;
} losses[] = {
    [CROSS_ENTROPY] = {tn_cross_entropy_with, .weight = 2, .ignore_index = 3, .reduction = 4, .label_smoothing = 5},
    [NLL] = {tn_nll_loss_with, .weight = 2, .ignore_index = 3, .reduction = 4},
    [BINARY] = {tn_binary_cross_entropy_with, .weight = 2, .reduction = 3},
    [BINARY_OF_LOGITS] = {tn_binary_cross_entropy_with_logits_with, .weight = 2, .reduction = 3, .pos_weight = 4},
    [MSE] = {tn_mse_loss_with, .reduction = 2, .weight = 3},
    [L1] = {tn_l1_loss_with, .reduction = 2, .weight = 3},
    [HUBER] = {tn_huber_loss_with, .reduction = 2, .delta = 3, .weight = 4},
};

static tn_tensor loss(tn__arguments *a) {
    const struct loss_row *row = &losses[a->builtin->with.detail];
    tn_loss_options o;
    tn_loss_defaults(&o, sizeof o);
    o.reduction = (tn_loss_reduction)tn__arg_choice(a, row->reduction, "mean, sum, none");
    o.weight = tn__arg_optional(a, row->weight);
    if (row->pos_weight)
        o.pos_weight = tn__arg_optional(a, row->pos_weight);
    if (row->ignore_index)
        o.ignore_index = tn__arg_integer(a, row->ignore_index);
    if (row->label_smoothing)
        o.label_smoothing = tn__arg_real(a, row->label_smoothing);
    if (row->delta)
        o.delta = tn__arg_real(a, row->delta);
    return row->call(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), &o);
}

static tn_tensor plain_loss(tn__arguments *a) {
    return a->builtin->with.binary(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1));
}

/* clang-format off */
static const tn__builtin builtins[] = {
    {"linear", "input, weight, bias=None", linear, {0}},
    {"conv1d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolution, {1}},
    {"conv2d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolution, {2}},
    {"conv_transpose2d", "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1",
     transposed_convolution, {0}},
    {"max_pool2d", "input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False", max_pool, {0}},
    {"avg_pool2d",
     "input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None",
     average_pool, {0}},
    {"adaptive_avg_pool2d", "input, output_size", adaptive_pool, {0}},
    {"batch_norm", "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5",
     batch_norm, {0}},
    {"layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-5", layer_norm, {0}},
    {"group_norm", "input, num_groups, weight=None, bias=None, eps=1e-5", group_norm, {0}},
    {"rms_norm", "input, normalized_shape, weight=None, eps=None", rms_norm, {0}},
    {"dropout", "input, p=0.5, training=True", dropout, {0}},
    {"embedding", "input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False",
     embedding, {0}},
    {"scaled_dot_product_attention",
     "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False", attention, {0}},
    {"cross_entropy", "input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0",
     loss, {CROSS_ENTROPY}},
    {"nll_loss", "input, target, weight=None, *, ignore_index=-100, reduction='mean'", loss, {NLL}},
    {"binary_cross_entropy", "input, target, weight=None, *, reduction='mean'", loss, {BINARY}},
    {"binary_cross_entropy_with_logits", "input, target, weight=None, *, reduction='mean', pos_weight=None",
     loss, {BINARY_OF_LOGITS}},
    {"mse_loss", "input, target, *, reduction='mean', weight=None", loss, {MSE}},
    {"l1_loss", "input, target, *, reduction='mean', weight=None", loss, {L1}},
    {"huber_loss", "input, target, reduction='mean', delta=1.0, weight=None", loss, {HUBER}},
    {"probability_cross_entropy", "input, target", plain_loss, {.binary = tn_probability_cross_entropy}},
    {"half_squared_error", "input, target", plain_loss, {.binary = tn_half_squared_error}},
};
/* clang-format on */

const tn__topic tn__network_topic = {"neural networks", builtins, TN__COUNT(builtins), false};
