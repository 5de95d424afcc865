/* Batch, layer, group, instance and root-mean-square normalisation. */
#include "nn/layer.h"

#include "ops/moments.h"
#include "runtime/trace.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <tenon/layers.h>

static const tn_normalization_options defaults = {.size = sizeof defaults, .eps = NAN, .momentum = 0.1};
static const double usual_eps = 1e-5;

void tn_normalization_defaults(tn_normalization_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static bool take_options(tn_normalization_options *options, const tn_normalization_options *given, double eps) {
    *options = defaults;
    if (!tn__passes(tn__take_options(options, sizeof *options, given)))
        return false;
    if (isnan(options->eps))
        options->eps = eps;
    if (options->eps < 0)
        return tn__refuse(TN_ERR_ARGUMENT, "eps must not be negative, but is %g", options->eps);
    return (options->momentum >= 0 && options->momentum <= 1) ||
           tn__refuse(TN_ERR_ARGUMENT, "momentum must be from 0 to 1, but is %g", options->momentum);
}

/* The mean down to `shape`, which has size 1 on the axes that it is over. */
static tn_tensor mean_to(tn_tensor t, tn_shape shape) {
    return tn_div(tn__sum_to(t, shape), tn_num((double)tn_count(t) / (double)tn__shape_count(&shape)));
}

static unsigned axes_of_size_one(const tn_shape *shape) {
    unsigned mask = 0;
    for (int d = 0; d < shape->rank; d++)
        mask |= (unsigned)(shape->size[d] == 1) << d;
    return mask;
}

/* The gradient of x / size, where the inputs are x and 1 / size. Its sums share one pass, where the chain rule's follow
 * each other, and they do not grow with x. The cotangent's mean comes last, so that it joins the kernel of the rest. */
static tn_tensor projected(tn_tensor cotangent, tn_tensor output, const tn_tensor *inputs, bool is_centred) {
    tn_shape statistics = tn_shape_of(inputs[1]);
    tn_tensor along = tn_mul(output, mean_to(tn_mul(cotangent, output), statistics));
    tn_tensor rest = is_centred ? tn_sub(cotangent, mean_to(cotangent, statistics)) : cotangent;
    return tn_mul(tn_add(tn_negative(along), rest), inputs[1]);
}

static tn_tensor rms_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                              void *user) {
    (void)n, (void)user;
    return which == 0 ? projected(cotangent, output, inputs, false) : TN_NONE;
}

static tn_tensor standard_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                   const tn_tensor *inputs, void *user) {
    (void)n, (void)user;
    return which == 0 ? projected(cotangent, output, inputs, true) : TN_NONE;
}

typedef struct standard {
    tn_tensor value;
    tn_tensor mean, variance; /* in f32 or f64 */
} standard;

/* Only the statistics are in f64. The mean comes back as two floats, and halving keeps differences in range. */
static standard standardise_by_f64(tn_tensor x, unsigned mask, double eps) {
    tn__f64_moments m = tn__f64_moments_of(x, mask);
    tn_tensor variance = tn_mul(m.squares, tn_num(1 / m.count));
    tn_tensor inputs[] = {tn__wide(x), tn_cast(tn_rsqrt(tn_add(variance, tn_num(eps))), TN_F32)};
    tn_tensor half = tn_mul(m.mean, tn_num(0.5)), high = tn_cast(half, TN_F32),
              low = tn_cast(tn_sub(half, high), TN_F32);
    tn_tensor centred = tn_sub(tn_sub(tn_mul(inputs[0], tn_num(0.5)), high), low);
    tn_tensor value = tn_mul(centred, tn_add(inputs[1], inputs[1]));
    return (standard){tn__with_gradient(value, 2, inputs, standard_gradient), m.mean, variance};
}

/* (x - mean) / sqrt(variance + eps) in the type that x computes in, with statistics of the given shape. */
static standard standardise(tn_tensor x, tn_shape statistics, double eps) {
    if (eps >= FLT_MIN && tn__suits_f64_moments(x, axes_of_size_one(&statistics)))
        return standardise_by_f64(x, axes_of_size_one(&statistics), eps);
    tn__moments m = tn__moments_of(x, TN_NONE, axes_of_size_one(&statistics), sqrt(eps));
    tn_tensor variance = tn_mul(m.squares, tn_reciprocal(m.count));
    tn_tensor total = tn_add(variance, tn__mul_optional(tn__mul_optional(tn_num(eps), m.scale), m.scale));
    /* At the scale of a huge constant row, eps underflows. */
    tn_tensor vanishes = tn_less(total, tn_num(tn_dtype_of(x) == TN_F64 ? DBL_MIN : FLT_MIN));
    tn_tensor factor = tn_rsqrt(tn_where(vanishes, tn_num(1), total));
    tn_tensor inputs[] = {m.x, tn_where(vanishes, tn_num(1 / sqrt(eps)), tn__mul_optional(factor, m.scale))};
    return (standard){tn__with_gradient(tn_mul(m.centred, factor), 2, inputs, standard_gradient),
                      tn__unscaled(&m, m.mean), tn__unscaled(&m, tn__unscaled(&m, variance))};
}

/* t * weight + bias, computed in t's type and rounded to x's. */
static tn_tensor affine(tn_tensor t, tn_tensor weight, tn_tensor bias, const tn__tensor_info *x) {
    tn_dtype wide = tn__widened(x->type);
    return tn__as(tn__add_optional(tn__mul_optional(t, tn__as(weight, wide)), tn__as(bias, wide)), x->type);
}

/* Checks x[batch, channels, ...], and vectors with one element for each channel. */
static bool check_channels(tn_tensor x, tn__tensor_info *info, size_t n, const tn_tensor *vectors) {
    static const char *const roles[] = {"the weight", "the bias", "running_mean", "running_var"};
    if (!tn__inspect_floats(x, "the input", info))
        return false;
    if (info->shape.rank < 2)
        return tn__refuse(TN_ERR_SHAPE, "the input must be [batch, channels, ...], but is %s",
                          tn__tensor_label(info).text);
    tn_shape vector = TN_SHAPE(info->shape.size[1]);
    for (size_t i = 0; i < n; i++)
        if (!tn__check_optional(vectors[i], roles[i], &vector))
            return false;
    return true;
}

static tn_shape channel_shape(const tn__tensor_info *x) { return tn__shape_along(x->shape.rank, 1, x->shape.size[1]); }

/* A vector in the type that `x` computes in, ready to broadcast against it. */
static tn_tensor per_channel(tn_tensor vector, const tn__tensor_info *x) {
    return tn__is_none(vector) ? vector : tn__in_shape(tn__as(vector, tn__widened(x->type)), channel_shape(x));
}

static tn_tensor followed(tn_tensor running, tn_tensor now, double momentum, double correction) {
    now = tn_mul(tn__reshaped(now, tn_shape_of(running)), tn_num(momentum * correction));
    return tn__as(tn_add(tn_mul(tn__wide(running), tn_num(1 - momentum)), now), tn_dtype_of(running));
}

tn_tensor tn_batch_norm(tn_tensor x, tn_tensor running_mean, tn_tensor running_var, tn_tensor weight, tn_tensor bias,
                        bool training) {
    return tn_batch_norm_with(x, running_mean, running_var, weight, bias, training, NULL);
}

tn_tensor tn_batch_norm_with(tn_tensor x, tn_tensor running_mean, tn_tensor running_var, tn_tensor weight,
                             tn_tensor bias, bool training, const tn_normalization_options *options) {
    tn__enter_locked("tn_batch_norm");
    tn__tensor_info info;
    tn_normalization_options o;
    if (!check_channels(x, &info, 4, (tn_tensor[]){weight, bias, running_mean, running_var}) ||
        !take_options(&o, options, usual_eps))
        return tn__leave(TN_NONE);
    bool running = !tn__is_none(running_mean);
    if (running == tn__is_none(running_var) || !(running || training))
        return tn__leave(
            tn__fail(TN_ERR_ARGUMENT, "running_mean and running_var are both needed, or in training neither"));
    if (!training) {
        tn_dtype wide = tn__widened(info.type);
        tn_tensor scale =
            tn__mul_optional(tn_rsqrt(tn_add(tn__as(running_var, wide), tn_num(o.eps))), tn__as(weight, wide));
        tn_tensor centred = tn_sub(tn__wide(x), per_channel(running_mean, &info));
        return tn__leave(affine(centred, per_channel(scale, &info), per_channel(bias, &info), &info));
    }

    double count = (double)info.count / (double)info.shape.size[1];
    if (!(count > 1))
        return tn__leave(tn__fail(TN_ERR_SHAPE,
                                  "training needs more than one value for each channel, but the input is %s",
                                  tn__tensor_label(&info).text));
    standard s = standardise(x, channel_shape(&info), o.eps);
    tn_tensor y = affine(s.value, per_channel(weight, &info), per_channel(bias, &info), &info);
    if (running && tn__frame_status() == TN_OK) {
        tn_tensor next[] = {followed(running_mean, s.mean, o.momentum, 1),
                            followed(running_var, s.variance, o.momentum, count / (count - 1))};
        tn_assign_many(2, (tn_tensor[]){running_mean, running_var}, next);
    }
    return tn__leave(y);
}

/* Checks that `shape` ends x's, and gives the shape of statistics over those axes. */
static bool check_last_axes(tn_tensor x, tn__tensor_info *info, const tn_shape *shape, tn_shape *statistics) {
    if (!tn__inspect_floats(x, "the input", info) || !tn__passes(tn__shape_check(shape)))
        return false;
    *statistics = info->shape;
    int first = info->shape.rank - shape->rank;
    bool fits = shape->rank > 0 && first >= 0;
    for (int d = 0; fits && d < shape->rank; d++) {
        fits = shape->size[d] == info->shape.size[first + d];
        statistics->size[first + d] = 1;
    }
    return fits || tn__refuse(TN_ERR_SHAPE, "the input, %s, does not end in the axes %s", tn__tensor_label(info).text,
                              tn__shape_label(shape).text);
}

/* The inputs are x, and those of the weight and the bias that there are. The settings are the number of axes, eps, and
 * whether there is a weight. */
static tn_tensor layer_norm(size_t n, const tn_tensor *inputs, const double *settings) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(inputs[0], &info))
        return TN_NONE;
    tn_shape statistics = info.shape;
    for (int d = info.shape.rank - (int)settings[0]; d < info.shape.rank; d++)
        statistics.size[d] = 1;
    size_t weights = settings[2] != 0;
    return affine(standardise(inputs[0], statistics, settings[1]).value, weights ? inputs[1] : TN_NONE,
                  n > 1 + weights ? inputs[n - 1] : TN_NONE, &info);
}

tn_tensor tn_layer_norm(tn_tensor x, tn_shape shape, tn_tensor weight, tn_tensor bias) {
    return tn_layer_norm_with(x, shape, weight, bias, NULL);
}

tn_tensor tn_layer_norm_with(tn_tensor x, tn_shape shape, tn_tensor weight, tn_tensor bias,
                             const tn_normalization_options *options) {
    tn__enter_locked("tn_layer_norm");
    tn__tensor_info info;
    tn_shape statistics;
    tn_normalization_options o;
    if (!check_last_axes(x, &info, &shape, &statistics) || !tn__check_optional(weight, "the weight", &shape) ||
        !tn__check_optional(bias, "the bias", &shape) || !take_options(&o, options, usual_eps))
        return tn__leave(TN_NONE);
    const tn_tensor inputs[] = {x, tn__is_none(weight) ? bias : weight, bias};
    const double settings[] = {shape.rank, o.eps, !tn__is_none(weight)};
    size_t n = 3 - (size_t)tn__is_none(weight) - (size_t)tn__is_none(bias);
    /* Statistics in f64 go by how x is made, which a trace cannot see. */
    bool is_by_f64 = tn__suits_f64(x, axes_of_size_one(&statistics));
    return tn__leave(is_by_f64 ? layer_norm(n, inputs, settings) : tn__traced(layer_norm, n, inputs, settings));
}

/* The inputs are x and perhaps the weight. The settings are the number of axes, and eps. */
static tn_tensor rms_norm(size_t n, const tn_tensor *given, const double *settings) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(given[0], &info))
        return TN_NONE;
    int first = info.shape.rank - (int)settings[0];
    unsigned mask = (1U << info.shape.rank) - (1U << first);
    double length = (double)tn__shape_span(&info.shape, first, info.shape.rank), eps = settings[1];
    tn_tensor x = tn__wide(given[0]), size = tn__root_of_squares(given[0], mask, length, eps);
    tn_tensor inputs[] = {x, tn_reciprocal(size)};
    /* Without eps, the reciprocal of a tiny row's size overflows. */
    tn_tensor value = eps < FLT_MIN ? tn_div(x, size) : tn_mul(x, inputs[1]);
    return affine(tn__with_gradient(value, 2, inputs, rms_gradient), n > 1 ? given[1] : TN_NONE, TN_NONE, &info);
}

tn_tensor tn_rms_norm(tn_tensor x, tn_shape shape, tn_tensor weight) {
    return tn_rms_norm_with(x, shape, weight, NULL);
}

tn_tensor tn_rms_norm_with(tn_tensor x, tn_shape shape, tn_tensor weight, const tn_normalization_options *options) {
    tn__enter_locked("tn_rms_norm");
    tn__tensor_info info;
    tn_shape statistics;
    tn_normalization_options o;
    if (!check_last_axes(x, &info, &shape, &statistics) || !tn__check_optional(weight, "the weight", &shape) ||
        !take_options(&o, options, info.type == TN_F64 ? DBL_EPSILON : FLT_EPSILON))
        return tn__leave(TN_NONE);
    return tn__leave(tn__traced(rms_norm, tn__is_none(weight) ? 1 : 2, (tn_tensor[]){x, weight},
                                (double[TN__SETTINGS]){shape.rank, o.eps}));
}

tn_tensor tn_group_norm(tn_tensor x, int64_t groups, tn_tensor weight, tn_tensor bias) {
    return tn_group_norm_with(x, groups, weight, bias, NULL);
}

tn_tensor tn_group_norm_with(tn_tensor x, int64_t groups, tn_tensor weight, tn_tensor bias,
                             const tn_normalization_options *options) {
    tn__enter_locked("tn_group_norm");
    tn__tensor_info info;
    tn_normalization_options o;
    if (!check_channels(x, &info, 2, (tn_tensor[]){weight, bias}) || !take_options(&o, options, usual_eps))
        return tn__leave(TN_NONE);
    int64_t batch = info.shape.size[0], channels = info.shape.size[1];
    if (groups < 1 || channels % groups != 0)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "%" PRId64 " groups do not divide the channels of %s", groups,
                                  tn__tensor_label(&info).text));
    tn_shape grouped = TN_SHAPE(batch, groups, channels / groups, tn__shape_span(&info.shape, 2, info.shape.rank));
    tn_tensor value = standardise(tn__reshaped(x, grouped), TN_SHAPE(batch, groups, 1, 1), o.eps).value;
    return tn__leave(
        affine(tn__reshaped(value, info.shape), per_channel(weight, &info), per_channel(bias, &info), &info));
}

tn_tensor tn_instance_norm(tn_tensor x, tn_tensor weight, tn_tensor bias) {
    return tn_instance_norm_with(x, weight, bias, NULL);
}

tn_tensor tn_instance_norm_with(tn_tensor x, tn_tensor weight, tn_tensor bias,
                                const tn_normalization_options *options) {
    tn__enter_locked("tn_instance_norm");
    return tn__leave(tn_group_norm_with(x, tn__max(tn_size(x, 1), 1), weight, bias, options));
}
