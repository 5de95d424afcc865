/* The options that all losses share, and the losses that compare element with element. */
#include "nn/loss.h"

#include <math.h>
#include <tenon/grad.h>
#include <tenon/reduce.h>

static const tn_loss_options defaults = {.size = sizeof defaults, .ignore_index = -100, .delta = 1};

void tn_loss_defaults(tn_loss_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

bool tn__take_loss_options(tn_loss_options *options, const tn_loss_options *given, unsigned used) {
    *options = defaults;
    if (!tn__passes(tn__take_options(options, sizeof *options, given)))
        return false;
    const struct {
        unsigned member;
        bool set;
        const char *name;
    } members[] = {{TN__POS_WEIGHT, !tn__is_none(options->pos_weight), "pos_weight"},
                   {TN__IGNORE_INDEX, options->ignore_index != defaults.ignore_index, "ignore_index"},
                   {TN__LABEL_SMOOTHING, options->label_smoothing != 0, "label_smoothing"},
                   {TN__DELTA, options->delta != defaults.delta, "delta"}};
    for (size_t i = 0; i < TN__COUNT(members); i++)
        if (members[i].set && !(used & members[i].member))
            return tn__refuse(TN_ERR_ARGUMENT, "%s has no meaning for this loss and target", members[i].name);
    if ((unsigned)options->reduction > TN_LOSS_NONE)
        return tn__refuse(TN_ERR_ARGUMENT, "there is no reduction %d", (int)options->reduction);
    if (!(options->label_smoothing >= 0 && options->label_smoothing <= 1))
        return tn__refuse(TN_ERR_ARGUMENT, "label_smoothing must be from 0 to 1, but is %g", options->label_smoothing);
    return options->delta > 0 || tn__refuse(TN_ERR_ARGUMENT, "delta must be positive, but is %g", options->delta);
}

tn_tensor tn__weighted(tn_tensor losses, tn_tensor weight) {
    return tn__is_none(weight) ? losses : tn_mul(tn__apply(TN__FN_MASKED, losses, weight), weight);
}

static tn_tensor shield_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)output, (void)n, (void)user;
    return which == 0 ? tn__as(tn__apply(TN__FN_MASKED, cotangent, inputs[1]), tn_dtype_of(cotangent)) : TN_NONE;
}

tn_tensor tn__shielded(tn_tensor input, tn_tensor weight) {
    if (tn__is_none(weight))
        return input;
    return tn_custom_gradient(input, 2, (tn_tensor[]){input, weight}, shield_gradient, NULL, NULL);
}

tn_tensor tn__total_share(tn_tensor shares, tn_shape losses) {
    return tn__is_none(shares) ? TN_NONE : tn_sum(tn__broadcast(shares, losses), TN_ALL);
}

tn_tensor tn__reduce_losses(tn_tensor losses, tn_loss_reduction reduction, tn_tensor total, tn_dtype type) {
    tn_tensor result = reduction == TN_LOSS_NONE ? losses : tn_sum(losses, TN_ALL);
    if (reduction == TN_LOSS_MEAN)
        result = tn_div(result, tn__is_none(total) ? tn_num((double)tn_count(losses)) : total);
    return tn__as(result, type);
}

/* Checks an optional weight, and converts it in place. */
static bool take_weight(tn_tensor *weight, const char *role, const tn__tensor_info *input, tn_dtype type) {
    tn__tensor_info info;
    if (tn__is_none(*weight))
        return true;
    if (!tn__inspect_floats(*weight, role, &info))
        return false;
    if (!tn__broadcasts_to(&info.shape, &input->shape))
        return tn__refuse(TN_ERR_SHAPE, "%s %s does not broadcast to the input, %s", role, tn__tensor_label(&info).text,
                          tn__tensor_label(input).text);
    *weight = tn__as(*weight, type);
    return true;
}

typedef struct pairwise_loss {
    tn_tensor (*each)(tn_tensor input, tn_tensor target, const tn_loss_options *options);
    unsigned members;
    bool mean_by_weight;
} pairwise_loss;

static tn_tensor compare(const char *name, pairwise_loss loss, tn_tensor input, tn_tensor target,
                         const tn_loss_options *given) {
    tn__enter_locked(name);
    tn_loss_options options;
    tn__tensor_info x, y;
    if (!tn__inspect_floats(input, "the input", &x) || !tn__inspect_tensor(target, &y) ||
        !tn__take_loss_options(&options, given, loss.members))
        return tn__leave(TN_NONE);
    if (!tn__shape_equal(&x.shape, &y.shape))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the input and the target differ in shape: %s and %s",
                                  tn__tensor_label(&x).text, tn__tensor_label(&y).text));
    tn_dtype type = tn__promote(x.type, y.type), wide = tn__widened(type);
    if (!take_weight(&options.weight, "weight", &x, wide) || !take_weight(&options.pos_weight, "pos_weight", &x, wide))
        return tn__leave(TN_NONE);
    input = tn__shielded(tn__as(input, wide), options.weight);
    target = tn__shielded(tn__as(target, wide), options.weight);
    tn_tensor losses = tn__weighted(loss.each(input, target, &options), options.weight);
    tn_tensor total = loss.mean_by_weight ? tn__total_share(options.weight, tn_shape_of(losses)) : TN_NONE;
    return tn__leave(tn__reduce_losses(losses, options.reduction, total, type));
}

static tn_tensor one_minus(tn_tensor t) { return tn_sub(tn_num(1), t); }

static tn_tensor log_yes(tn_tensor x) { return tn_maximum(tn_log(x), tn_num(-100)); }
static tn_tensor log_no(tn_tensor x) { return tn_maximum(tn_log1p(tn_negative(x)), tn_num(-100)); }

/* The logarithms' floor would leave a prediction that is wholly wrong without a gradient. */
static tn_tensor binary_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)output, (void)n, (void)user;
    tn_tensor x = inputs[0], y = inputs[1];
    if (which == 1)
        return tn_mul(cotangent, tn_sub(log_no(x), log_yes(x)));
    return tn_div(tn_mul(cotangent, tn_sub(x, y)), tn_maximum(tn_mul(one_minus(x), x), tn_num(1e-12F)));
}

static tn_tensor binary(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    (void)options;
    tn_tensor losses = tn_sub(tn_mul(tn_sub(y, tn_num(1)), log_no(x)), tn_mul(y, log_yes(x)));
    return tn_custom_gradient(losses, 2, (tn_tensor[]){x, y}, binary_gradient, NULL, NULL);
}

static tn_tensor binary_of_logits(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    tn_tensor if_yes = tn_logaddexp(tn_negative(x), tn_num(0)), if_no = tn_logaddexp(x, tn_num(0));
    return tn_add(tn__weighted(if_yes, tn__mul_optional(y, options->pos_weight)), tn__weighted(if_no, one_minus(y)));
}

static tn_tensor squared(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    (void)options;
    return tn_square(tn_sub(x, y));
}

static tn_tensor half_squared(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    return tn_mul(squared(x, y, options), tn_num(0.5));
}

static tn_tensor absolute(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    (void)options;
    return tn_abs(tn_sub(x, y));
}

static tn_tensor huber(tn_tensor x, tn_tensor y, const tn_loss_options *options) {
    return tn__apply(TN__FN_HUBER, tn_sub(x, y), tn_num(options->delta));
}

static tn_tensor surprise(tn_tensor q, tn_tensor p, const tn_loss_options *options) {
    (void)options;
    return tn_sub(tn_num(0), tn__weighted(tn_log(tn__shielded(q, p)), p));
}

tn_tensor tn_binary_cross_entropy(tn_tensor input, tn_tensor target) {
    return tn_binary_cross_entropy_with(input, target, NULL);
}

tn_tensor tn_binary_cross_entropy_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    return compare("tn_binary_cross_entropy", (pairwise_loss){.each = binary}, input, target, options);
}

tn_tensor tn_binary_cross_entropy_with_logits(tn_tensor input, tn_tensor target) {
    return tn_binary_cross_entropy_with_logits_with(input, target, NULL);
}

tn_tensor tn_binary_cross_entropy_with_logits_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    pairwise_loss loss = {.each = binary_of_logits, .members = TN__POS_WEIGHT};
    return compare("tn_binary_cross_entropy_with_logits", loss, input, target, options);
}

tn_tensor tn_mse_loss(tn_tensor input, tn_tensor target) { return tn_mse_loss_with(input, target, NULL); }

tn_tensor tn_mse_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    return compare("tn_mse_loss", (pairwise_loss){.each = squared, .mean_by_weight = true}, input, target, options);
}

tn_tensor tn_l1_loss(tn_tensor input, tn_tensor target) { return tn_l1_loss_with(input, target, NULL); }

tn_tensor tn_l1_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    return compare("tn_l1_loss", (pairwise_loss){.each = absolute, .mean_by_weight = true}, input, target, options);
}

tn_tensor tn_huber_loss(tn_tensor input, tn_tensor target) { return tn_huber_loss_with(input, target, NULL); }

tn_tensor tn_huber_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    return compare("tn_huber_loss", (pairwise_loss){.each = huber, .members = TN__DELTA}, input, target, options);
}

static tn_tensor summed(const char *name, pairwise_loss loss, tn_tensor input, tn_tensor target) {
    tn_loss_options options = defaults;
    options.reduction = TN_LOSS_SUM;
    return compare(name, loss, input, target, &options);
}

tn_tensor tn_probability_cross_entropy(tn_tensor input, tn_tensor target) {
    return summed(__func__, (pairwise_loss){.each = surprise}, input, target);
}

tn_tensor tn_half_squared_error(tn_tensor input, tn_tensor target) {
    return summed(__func__, (pairwise_loss){.each = half_squared}, input, target);
}
