/* The convolutions: checks, and the views that turn each into the one primitive over channels-last images. */
#include "nn/layer.h"

#include "runtime/preferences.h"
#include <inttypes.h>
#include <tenon/grad.h>
#include <tenon/layers.h>

typedef struct problem {
    int spatial; /* 1 or 2 axes */
    bool transposed;
    tn__tensor_info x, weight;
    tn_conv_options options;
    int64_t stride[2], padding[2], padding_after[2], dilation[2], output_padding[2];
    tn_shape image, filters, result; /* all four-dimensional, channels first */
} problem;

static const tn_conv_options defaults = {.size = sizeof defaults,
                                         .stride = {1, {1}},
                                         .padding = {1, {0}},
                                         .dilation = {1, {1}},
                                         .output_padding = {1, {0}},
                                         .groups = 1};

void tn_conv_defaults(tn_conv_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static bool take_options(problem *p, const tn_conv_options *given) {
    tn_conv_options *o = &p->options;
    *o = defaults;
    p->stride[0] = p->dilation[0] = 1;
    if (!tn__passes(tn__take_options(o, sizeof *o, given)) ||
        !tn__take_pair(&o->stride, "stride", p->spatial, 1, p->stride) ||
        !tn__take_pair(&o->padding, "padding", p->spatial, 0, p->padding) ||
        !tn__take_pair(o->padding_after.rank ? &o->padding_after : &o->padding, "padding_after", p->spatial, 0,
                       p->padding_after) ||
        !tn__take_pair(&o->dilation, "dilation", p->spatial, 1, p->dilation) ||
        !tn__take_pair(&o->output_padding, "output_padding", p->spatial, 0, p->output_padding))
        return false;
    for (int d = 0; d < 2; d++) {
        if (o->same_padding && (p->transposed || p->stride[d] != 1 || p->padding[d] + p->padding_after[d] != 0))
            return tn__refuse(TN_ERR_ARGUMENT,
                              "\"same\" padding needs a plain convolution at stride 1, and no other padding");
        if (p->output_padding[d] != 0 && !p->transposed)
            return tn__refuse(TN_ERR_ARGUMENT, "output_padding is for transposed convolutions");
        if (p->output_padding[d] >= p->stride[d] && p->output_padding[d] >= p->dilation[d])
            return tn__refuse(TN_ERR_ARGUMENT, "output_padding must be less than the stride or the dilation");
    }
    if (o->padding_mode != TN_PAD_CONSTANT && p->transposed)
        return tn__refuse(TN_ERR_ARGUMENT, "padding_mode is for plain convolutions");
    return o->groups >= 1 || tn__refuse(TN_ERR_ARGUMENT, "groups must be positive, but is %" PRId64, o->groups);
}

/* Adds the batch and the height that a shape lacks. */
static tn_shape as_images(const tn_shape *shape, int spatial) {
    const int64_t *channels = shape->size + shape->rank - spatial - 1;
    return TN_SHAPE(channels == shape->size ? 1 : shape->size[0], channels[0], spatial == 2 ? channels[1] : 1,
                    channels[spatial]);
}

static bool misfit(const problem *p, const char *cause) {
    return tn__refuse(TN_ERR_SHAPE, "%s: input %s, weight %s, groups %" PRId64, cause, tn__tensor_label(&p->x).text,
                      tn__tensor_label(&p->weight).text, p->options.groups);
}

static bool find_shapes(problem *p) {
    int rank = p->spatial + 2;
    if (p->weight.shape.rank != rank || (p->x.shape.rank != rank && p->x.shape.rank != rank - 1))
        return misfit(p, p->spatial == 1 ? "the weight needs 3 axes, and the input 2 or 3"
                                         : "the weight needs 4 axes, and the input 3 or 4");
    p->result = p->image = as_images(&p->x.shape, p->spatial);
    p->filters = as_images(&p->weight.shape, p->spatial);
    int64_t groups = p->options.groups, filters = p->filters.size[0];
    if (p->weight.count == 0)
        return misfit(p, "the weight is empty");
    if (filters % groups != 0)
        return misfit(p, "the groups do not divide the weight's first axis");
    int64_t channels = p->filters.size[1] * groups;
    if (p->image.size[1] != (p->transposed ? filters : channels))
        return misfit(p, "the channels differ");
    p->result.size[1] = p->transposed ? channels : filters;

    for (int d = 0; d < 2; d++) {
        int64_t size = p->image.size[2 + d], taps = p->filters.size[2 + d], *out = &p->result.size[2 + d];
        if (size == 0 || size > INT32_MAX || taps > INT32_MAX / p->dilation[d])
            return misfit(p, "a side must be from 1 to 2^31 - 1");
        int64_t span = p->dilation[d] * (taps - 1) + 1, padding = p->padding[d] + p->padding_after[d];
        int64_t room = size + padding - span;
        if (p->options.same_padding)
            p->padding[d] = (span - 1) / 2, p->padding_after[d] = span / 2;
        else if (p->transposed)
            *out = (size - 1) * p->stride[d] - padding + span + p->output_padding[d];
        else
            *out = room < 0 ? 0 : room / p->stride[d] + 1;
        if (*out < 1)
            return misfit(p, p->transposed ? "the padding leaves no result"
                                           : "the kernel is larger than the padded input");
    }
    return true;
}

/* The result's shape with the axes that the input has. */
static tn_shape user_shape(const problem *p) {
    tn_shape shape = p->x.shape;
    int channels = shape.rank - p->spatial - 1;
    shape.size[channels] = p->result.size[1];
    for (int d = 1; d <= p->spatial; d++)
        shape.size[shape.rank - d] = p->result.size[4 - d];
    return shape;
}

/* The channels that the sums should run over. Tensor cores are worth a copy that adds zeros up to a whole run. */
static int64_t padded_channels(const problem *p, tn_dtype type) {
    tn__preferences preferences;
    bool pads = tn__is_half(type) && p->options.groups == 1 &&
                tn__passes(tn__device_preferences(p->x.device, &preferences)) && preferences.half_units;
    int64_t run = pads ? TN__HALF_RUN : 1;
    return (p->image.size[1] + run - 1) / run * run;
}

static tn_tensor without_zeros(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)which, (void)output, (void)n, (void)user;
    tn_shape padded = tn_shape_of(cotangent);
    tn__layout own = tn__layout_dense(&padded);
    own.shape = tn_shape_of(inputs[0]);
    return tn__view(cotangent, &own);
}

/* `t` with zeros after it along `axis`. As a gather, this is one kernel with the change of layout before it. */
static tn_tensor with_zeros(const problem *p, tn_tensor t, int axis, int64_t size) {
    if (size == p->image.size[1])
        return t;
    tn_tensor index = tn__iota(p->x.device, tn__shape_along(4, axis, size));
    index = tn_where(tn_less(index, tn_int(p->image.size[1])), index, tn_int(-1));
    return tn_custom_gradient(tn__gather(t, index, axis), 1, &t, without_zeros, NULL, NULL);
}

/* The input as channels-last images. The primitive pads with zeros, and any other padding is added here. */
static tn_tensor padded_images(problem *p, tn_tensor x) {
    x = tn__channels_last(tn__in_shape(x, p->image));
    if (p->options.padding_mode == TN_PAD_CONSTANT)
        return x;
    tn_pad_options options = {.size = sizeof options, .mode = p->options.padding_mode};
    tn_shape before = TN_SHAPE(0, p->padding[0], p->padding[1], 0);
    p->padding[0] = p->padding[1] = 0;
    return tn_pad_with(x, before, TN_SHAPE(0, p->padding_after[0], p->padding_after[1], 0), &options);
}

static tn_tensor convolve(const char *name, problem p, tn_tensor x, tn_tensor weight, tn_tensor bias,
                          const tn_conv_options *options) {
    tn__enter_locked(name);
    if (!tn__inspect_floats(x, "the input", &p.x) || !tn__inspect_floats(weight, "the weight", &p.weight) ||
        !take_options(&p, options) || !find_shapes(&p))
        return tn__leave(TN_NONE);
    const int64_t *out = p.result.size;
    tn_shape per_channel = TN_SHAPE(out[1]);
    if (!tn__check_optional(bias, "the bias", &per_channel))
        return tn__leave(TN_NONE);

    tn_dtype factors = tn__promote(p.x.type, p.weight.type);
    x = padded_images(&p, tn__as(x, factors));
    tn__convolution convolution = {.result = p.transposed ? TN__CONVOLUTION_INPUT : TN__CONVOLUTION_OUTPUT,
                                   .groups = p.options.groups};
    for (int d = 0; d < 2; d++) {
        convolution.stride[d] = (int32_t)p.stride[d];
        convolution.padding[d] = (int32_t)p.padding[d];
        convolution.dilation[d] = (int32_t)p.dilation[d];
        convolution.taps[d] = (int32_t)p.filters.size[2 + d];
    }
    tn_dtype type = tn__is_none(bias) ? factors : tn__promote(factors, tn_dtype_of(bias));
    int64_t channels = padded_channels(&p, factors);
    x = with_zeros(&p, x, 3, channels);
    weight = tn__channels_last(tn__in_shape(tn__as(weight, factors), p.filters));
    tn_tensor y =
        tn__convolve(x, with_zeros(&p, weight, p.transposed ? 0 : 3, channels), &convolution,
                     TN_SHAPE(out[0], out[2], out[3], out[1]), tn__is_none(bias) ? type : tn__widened(factors));
    return tn__leave(tn__in_shape(tn__channels_first(tn__as(tn__add_optional(y, bias), type)), user_shape(&p)));
}

tn_tensor tn_conv1d(tn_tensor x, tn_tensor weight, tn_tensor bias) { return tn_conv1d_with(x, weight, bias, NULL); }

tn_tensor tn_conv1d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv1d", (problem){.spatial = 1}, x, weight, bias, options);
}

tn_tensor tn_conv2d(tn_tensor x, tn_tensor weight, tn_tensor bias) { return tn_conv2d_with(x, weight, bias, NULL); }

tn_tensor tn_conv2d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv2d", (problem){.spatial = 2}, x, weight, bias, options);
}

tn_tensor tn_conv_transpose1d(tn_tensor x, tn_tensor weight, tn_tensor bias) {
    return tn_conv_transpose1d_with(x, weight, bias, NULL);
}

tn_tensor tn_conv_transpose1d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv_transpose1d", (problem){.spatial = 1, .transposed = true}, x, weight, bias, options);
}

tn_tensor tn_conv_transpose2d(tn_tensor x, tn_tensor weight, tn_tensor bias) {
    return tn_conv_transpose2d_with(x, weight, bias, NULL);
}

tn_tensor tn_conv_transpose2d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv_transpose2d", (problem){.spatial = 2, .transposed = true}, x, weight, bias, options);
}
