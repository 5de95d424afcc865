/* Layers and losses, with the names and keywords of torch.nn.functional. */
#include "expr/function.h"

#include <tenon/layers.h>
#include <tenon/loss.h>
#include <tenon/quantize.h>
#include <tenon/recurrent.h>
#include <tenon/transformer.h>

/* Of three calls, the one for the row's number of axes. */
#define BY_AXES(a, one, two, three)                                                                                    \
    ((a)->builtin->with.detail == 1 ? one : (a)->builtin->with.detail == 2 ? two : three)

static tn_tensor linear(tn__arguments *a) {
    return tn_linear(tn__arg_tensor(a, "input"), tn__arg_tensor(a, "weight"), tn__arg_optional(a, "bias"));
}

static tn_tensor convolution(tn__arguments *a) {
    tn_conv_options o;
    tn_conv_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, "stride");
    if (tn__arg(a, "padding")->kind == TN__VALUE_STRING)
        o.same_padding = tn__arg_choice(a, "padding", "valid, same") == 1;
    else
        o.padding = tn__arg_shape(a, "padding");
    o.dilation = tn__arg_shape(a, "dilation");
    o.groups = tn__arg_integer(a, "groups");
    return BY_AXES(a, tn_conv1d_with, tn_conv2d_with, tn_conv3d_with)(
        tn__arg_tensor(a, "input"), tn__arg_tensor(a, "weight"), tn__arg_optional(a, "bias"), &o);
}

static tn_tensor transposed_convolution(tn__arguments *a) {
    tn_conv_options o;
    tn_conv_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, "stride");
    o.padding = tn__arg_shape(a, "padding");
    o.output_padding = tn__arg_shape(a, "output_padding");
    o.groups = tn__arg_integer(a, "groups");
    o.dilation = tn__arg_shape(a, "dilation");
    return BY_AXES(a, tn_conv_transpose1d_with, tn_conv_transpose2d_with, tn_conv_transpose3d_with)(
        tn__arg_tensor(a, "input"), tn__arg_tensor(a, "weight"), tn__arg_optional(a, "bias"), &o);
}

static tn_pool_options pool_options(const tn__arguments *a) {
    tn_pool_options o;
    tn_pool_defaults(&o, sizeof o);
    o.stride = tn__arg_shape(a, "stride");
    o.padding = tn__arg_shape(a, "padding");
    o.ceil_mode = tn__arg_flag(a, "ceil_mode");
    return o;
}

static tn_tensor max_pool(tn__arguments *a) {
    tn_pool_options o = pool_options(a);
    o.dilation = tn__arg_shape(a, "dilation");
    return BY_AXES(a, tn_max_pool1d_with, tn_max_pool2d_with, tn_max_pool3d_with)(tn__arg_tensor(a, "input"),
                                                                                  tn__arg_shape(a, "kernel_size"), &o);
}

static tn_tensor average_pool(tn__arguments *a) {
    tn_pool_options o = pool_options(a);
    o.count_include_pad = tn__arg_flag(a, "count_include_pad");
    o.divisor_override = tn__arg_is_none(a, "divisor_override") ? 0 : tn__arg_integer(a, "divisor_override");
    if (!tn__arg_is_none(a, "divisor_override") && o.divisor_override == 0)
        tn__refuse_value(tn__arg(a, "divisor_override"), "other than zero");
    return BY_AXES(a, tn_avg_pool1d_with, tn_avg_pool2d_with, tn_avg_pool3d_with)(tn__arg_tensor(a, "input"),
                                                                                  tn__arg_shape(a, "kernel_size"), &o);
}

/* None, for one side, keeps the input's. */
static tn_tensor adaptive_pool(tn__arguments *a) {
    tn_tensor x = tn__arg_tensor(a, "input");
    const tn__expr_value *given = tn__arg(a, "output_size");
    int axes = a->builtin->with.detail;
    bool each = given->kind == TN__VALUE_SEQUENCE && given->count == (size_t)axes;
    tn_shape size = each ? (tn_shape){.rank = axes} : tn__shape_in(given);
    for (int d = 0; each && d < axes; d++)
        size.size[d] = given->items[d].kind == TN__VALUE_NONE ? tn_size(x, d - axes) : tn__integer_of(&given->items[d]);
    return BY_AXES(a, tn_adaptive_avg_pool1d, tn_adaptive_avg_pool2d, tn_adaptive_avg_pool3d)(x, size);
}

static tn_normalization_options with_eps(const tn__arguments *a) {
    tn_normalization_options o;
    tn_normalization_defaults(&o, sizeof o);
    o.eps = tn__arg_real_or(a, "eps", o.eps);
    return o;
}

/* An expression changes none of its tensors, so what a layer would assign to is a handle of its own. */
static tn_tensor unshared(tn_tensor t) {
    tn__enter(__func__);
    tn__leave_many(TN_OK, 1, &t);
    return t;
}

static tn_tensor batch_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a);
    o.momentum = tn__arg_real(a, "momentum");
    return tn_batch_norm_with(tn__arg_tensor(a, "input"), unshared(tn__arg_optional(a, "running_mean")),
                              unshared(tn__arg_optional(a, "running_var")), tn__arg_optional(a, "weight"),
                              tn__arg_optional(a, "bias"), tn__arg_flag(a, "training"), &o);
}

static tn_tensor layer_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a);
    return tn_layer_norm_with(tn__arg_tensor(a, "input"), tn__arg_shape(a, "normalized_shape"),
                              tn__arg_optional(a, "weight"), tn__arg_optional(a, "bias"), &o);
}

static tn_tensor group_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a);
    return tn_group_norm_with(tn__arg_tensor(a, "input"), tn__arg_integer(a, "num_groups"),
                              tn__arg_optional(a, "weight"), tn__arg_optional(a, "bias"), &o);
}

static tn_tensor instance_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a);
    return tn_instance_norm_with(tn__arg_tensor(a, "input"), tn__arg_optional(a, "weight"), tn__arg_optional(a, "bias"),
                                 &o);
}

/* An LSTM, or with no c_0 among its parameters a GRU. It gives the output and the last state. */
static tn_tensor recurrent(tn__arguments *a) {
    tn_recurrent_options o;
    tn_recurrent_defaults(&o, sizeof o);
    bool has_c = tn__has_parameter(a, "c_0");
    o.h_0 = tn__arg_optional(a, "h_0");
    o.c_0 = has_c ? tn__arg_optional(a, "c_0") : TN_NONE;
    o.lengths = tn__arg_optional(a, "lengths");
    o.reverse = tn__arg_flag(a, "reverse");
    o.batch_first = tn__arg_flag(a, "batch_first");
    tn_tensor x = tn__arg_tensor(a, "input"), ih = tn__arg_tensor(a, "weight_ih"), hh = tn__arg_tensor(a, "weight_hh");
    tn_tensor bias_ih = tn__arg_optional(a, "bias_ih"), bias_hh = tn__arg_optional(a, "bias_hh"), results[3];
    results[0] = has_c ? tn_lstm_with(x, ih, hh, bias_ih, bias_hh, &results[1], &results[2], &o)
                       : tn_gru_with(x, ih, hh, bias_ih, bias_hh, &results[1], &o);
    return tn__return_tuple(a, 2 + (size_t)has_c, results);
}

static tn_tensor rms_norm(tn__arguments *a) {
    tn_normalization_options o = with_eps(a);
    return tn_rms_norm_with(tn__arg_tensor(a, "input"), tn__arg_shape(a, "normalized_shape"),
                            tn__arg_optional(a, "weight"), &o);
}

static tn_tensor dropout(tn__arguments *a) {
    return tn_dropout(tn__arg_tensor(a, "input"), tn__arg_real(a, "p"), tn__arg_flag(a, "training"), tn__arg_stream(a));
}

static tn_tensor embedding(tn__arguments *a) {
    tn_embedding_options o;
    tn_embedding_defaults(&o, sizeof o);
    if (!tn__arg_is_none(a, "padding_idx"))
        o.padding_idx = tn__arg_integer(a, "padding_idx");
    o.max_norm = tn__arg_real_or(a, "max_norm", o.max_norm);
    o.norm_type = tn__arg_real(a, "norm_type");
    o.scale_grad_by_freq = tn__arg_flag(a, "scale_grad_by_freq");
    return tn_embedding_with(tn__arg_tensor(a, "input"), unshared(tn__arg_tensor(a, "weight")), &o);
}

static tn_tensor attention(tn__arguments *a) {
    tn_attention_options o;
    tn_attention_defaults(&o, sizeof o);
    o.attn_mask = tn__arg_optional(a, "attn_mask");
    o.dropout_p = tn__arg_real(a, "dropout_p");
    o.rng = tn__arg_stream(a);
    o.is_causal = tn__arg_flag(a, "is_causal");
    o.scale = tn__arg_real_or(a, "scale", o.scale);
    o.enable_gqa = tn__arg_flag(a, "enable_gqa");
    o.window = tn__arg_integer(a, "window");
    o.align_to_end = tn__arg_flag(a, "align_to_end");
    return tn_scaled_dot_product_attention_with(tn__arg_tensor(a, "query"), tn__arg_tensor(a, "key"),
                                                tn__arg_tensor(a, "value"), &o);
}

static tn_tensor rotary_embedding(tn__arguments *a) {
    tn_rotary_options o;
    tn_rotary_defaults(&o, sizeof o);
    o.base = tn__arg_real(a, "base");
    o.frequencies = tn__arg_optional(a, "frequencies");
    o.interleaved = tn__arg_flag(a, "interleaved");
    return tn_rotary_embedding_with(tn__arg_tensor(a, "input"), tn__arg_tensor(a, "positions"), &o);
}

static tn_tensor categorical(tn__arguments *a) {
    tn_categorical_options o;
    tn_categorical_defaults(&o, sizeof o);
    o.temperature = tn__arg_real(a, "temperature");
    o.top_k = tn__arg_integer(a, "top_k");
    o.top_p = tn__arg_real(a, "top_p");
    return tn_categorical_with(tn__arg_tensor(a, "logits"), tn__arg_stream(a), &o);
}

static tn_tensor quantize(tn__arguments *a) {
    tn_quantization format = tn__arg_choice(a, "format", "Q8_0, Q4_0") ? TN_QUANT_Q4_0 : TN_QUANT_Q8_0;
    return tn_quantize(tn__arg_tensor(a, "input"), format);
}

/* Each loss has some of these parameters. */
static tn_tensor loss(tn__arguments *a) {
    tn_loss_options o;
    tn_loss_defaults(&o, sizeof o);
    o.reduction = (tn_loss_reduction)tn__arg_choice(a, "reduction", "mean, sum, none");
    o.weight = tn__arg_optional(a, "weight");
    if (tn__has_parameter(a, "pos_weight"))
        o.pos_weight = tn__arg_optional(a, "pos_weight");
    if (tn__has_parameter(a, "ignore_index"))
        o.ignore_index = tn__arg_integer(a, "ignore_index");
    if (tn__has_parameter(a, "label_smoothing"))
        o.label_smoothing = tn__arg_real(a, "label_smoothing");
    if (tn__has_parameter(a, "delta"))
        o.delta = tn__arg_real(a, "delta");
    return a->builtin->with.loss(tn__arg_tensor(a, "input"), tn__arg_tensor(a, "target"), &o);
}

static const char transposed_parameters[] =
    "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1";
static const char max_parameters[] = "input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False";
static const char average_parameters[] =
    "input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None";

/* clang-format off */
static const tn__builtin builtins[] = {
    {"linear", "input, weight, bias=None", linear, {0}},
    {"conv1d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolution, {1}},
    {"conv2d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolution, {2}},
    {"conv3d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolution, {3}},
    {"conv_transpose1d", transposed_parameters, transposed_convolution, {1}},
    {"conv_transpose2d", transposed_parameters, transposed_convolution, {2}},
    {"conv_transpose3d", transposed_parameters, transposed_convolution, {3}},
    {"max_pool1d", max_parameters, max_pool, {1}},
    {"max_pool2d", max_parameters, max_pool, {2}},
    {"max_pool3d", max_parameters, max_pool, {3}},
    {"avg_pool1d", average_parameters, average_pool, {1}},
    {"avg_pool2d", average_parameters, average_pool, {2}},
    {"avg_pool3d", average_parameters, average_pool, {3}},
    {"adaptive_avg_pool1d", "input, output_size", adaptive_pool, {1}},
    {"adaptive_avg_pool2d", "input, output_size", adaptive_pool, {2}},
    {"adaptive_avg_pool3d", "input, output_size", adaptive_pool, {3}},
    {"batch_norm", "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5",
     batch_norm, {0}},
    {"layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-5", layer_norm, {0}},
    {"group_norm", "input, num_groups, weight=None, bias=None, eps=1e-5", group_norm, {0}},
    {"rms_norm", "input, normalized_shape, weight=None, eps=None", rms_norm, {0}},
    {"instance_norm", "input, *, weight=None, bias=None, eps=1e-5", instance_norm, {0}},
    {"prelu", "input, weight", tn__call_binary, {.binary = tn_prelu}},
    {"lstm", "input, weight_ih, weight_hh, bias_ih=None, bias_hh=None, h_0=None, c_0=None, lengths=None, "
             "reverse=False, batch_first=False", recurrent, {0}},
    {"gru", "input, weight_ih, weight_hh, bias_ih=None, bias_hh=None, h_0=None, lengths=None, reverse=False, "
            "batch_first=False", recurrent, {0}},
    {"dropout", "input, p=0.5, training=True, *, seed=None", dropout, {0}},
    {"embedding", "input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False",
     embedding, {0}},
    {"scaled_dot_product_attention",
     "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False, "
     "window=0, align_to_end=False, *, seed=None", attention, {0}},
    {"rotary_embedding", "input, positions, base=10000.0, frequencies=None, interleaved=False", rotary_embedding, {0}},
    {"categorical", "logits, temperature=1.0, top_k=0, top_p=1.0, *, seed=None", categorical, {0}},
    {"quantize", "input, format", quantize, {0}},
    {"cross_entropy", "input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0",
     loss, {.loss = tn_cross_entropy_with}},
    {"nll_loss", "input, target, weight=None, *, ignore_index=-100, reduction='mean'",
     loss, {.loss = tn_nll_loss_with}},
    {"binary_cross_entropy", "input, target, weight=None, *, reduction='mean'",
     loss, {.loss = tn_binary_cross_entropy_with}},
    {"binary_cross_entropy_with_logits", "input, target, weight=None, *, reduction='mean', pos_weight=None",
     loss, {.loss = tn_binary_cross_entropy_with_logits_with}},
    {"mse_loss", "input, target, *, reduction='mean', weight=None", loss, {.loss = tn_mse_loss_with}},
    {"l1_loss", "input, target, *, reduction='mean', weight=None", loss, {.loss = tn_l1_loss_with}},
    {"huber_loss", "input, target, reduction='mean', delta=1.0, weight=None", loss, {.loss = tn_huber_loss_with}},
    {"probability_cross_entropy", "input, target", tn__call_binary, {.binary = tn_probability_cross_entropy}},
    {"half_squared_error", "input, target", tn__call_binary, {.binary = tn_half_squared_error}},
};
/* clang-format on */

const tn__topic tn__network_topic = {"neural networks", builtins, TN__COUNT(builtins), false};
