/* The losses over an axis of classes. Wherever whole rows are read or written anyway, a label is a comparison with each
 * class's number and not a gather, so that a loss and its gradient are one kernel over rows, with no scatter. */
#include "nn/loss.h"
#include "ops/exponential.h"
#include <tenon/grad.h>

typedef struct classes {
    tn__tensor_info input;
    tn_loss_options options;
    int axis;
    int64_t count;
    tn_shape rows;    /* the input's shape, with size 1 on the axis of classes */
    tn_shape targets; /* and without that axis */
    tn_tensor weight; /* ready to broadcast, or TN_NONE */
} classes;

/* Logarithms of probabilities, as `shifted - offset`. The offset has one value for each row. */
typedef struct log_probabilities {
    tn_tensor shifted, offset;
    tn_tensor probabilities;
} log_probabilities;

static bool take_classes(classes *c, tn_tensor input, const tn_loss_options *options, unsigned members) {
    if (!tn__inspect_floats(input, "the input", &c->input) || !tn__take_loss_options(&c->options, options, members))
        return false;
    const tn_shape *shape = &c->input.shape;
    c->axis = shape->rank > 1;
    if (shape->rank == 0 || shape->size[c->axis] == 0)
        return tn__refuse(TN_ERR_SHAPE, "the input needs an axis of classes, but is %s",
                          tn__tensor_label(&c->input).text);
    c->count = shape->size[c->axis];
    c->rows = *shape;
    c->rows.size[c->axis] = 1;
    c->targets = (tn_shape){.rank = shape->rank - 1};
    for (int d = 0; d < c->targets.rank; d++)
        c->targets.size[d] = shape->size[d + (d >= c->axis)];

    tn_shape vector = TN_SHAPE(c->count);
    c->weight = c->options.weight;
    if (!tn__check_optional(c->weight, "weight", &vector))
        return false;
    if (!tn__is_none(c->weight))
        c->weight = tn__reshaped(tn__as(c->weight, tn__widened(c->input.type)),
                                 tn__shape_along(shape->rank, c->axis, c->count));
    return true;
}

static tn_tensor sum_of_classes(const classes *c, tn_tensor t) { return tn__reduce(t, TN__SUM, 1U << c->axis); }

static log_probabilities log_softmax(const classes *c, tn_tensor logits) {
    tn__exponentials e = tn__exponentials_of(logits, 1U << c->axis);
    return (log_probabilities){e.shifted, tn_log(e.total), tn_mul(e.weights, tn_reciprocal(e.total))};
}

/* The inputs are the shifted logits, their probabilities, and where the labels are. The chain rule would first divide
 * the cotangent by each row's total, and for many rows the planner gives that a kernel in the midst of the softmax. */
static tn_tensor surprise_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                   const tn_tensor *inputs, void *user) {
    (void)output, (void)n, (void)user;
    return which == 0 ? tn_mul(tn_sub(inputs[1], tn__as(inputs[2], tn_dtype_of(cotangent))), cotangent) : TN_NONE;
}

/* -log(p) at each row's one hit. */
static tn_tensor surprise_at_hit(const classes *c, log_probabilities p, tn_tensor hit) {
    tn_tensor surprise = tn_sub(p.offset, sum_of_classes(c, tn_where(hit, p.shifted, tn_int(0))));
    return tn_custom_gradient(surprise, 3, (tn_tensor[]){p.shifted, p.probabilities, hit}, surprise_gradient, NULL,
                              NULL);
}

/* The sum of -log(p) * shares, where a share of 0 adds nothing. Unlike that of tn__weighted, this gradient reads `p`,
 * which keeps its own sum in the kernel of the softmax. */
static tn_tensor expected_surprise(const classes *c, log_probabilities p, tn_tensor shares) {
    tn_tensor surprises = tn_sub(p.offset, p.shifted);
    if (!tn__is_none(shares))
        surprises = tn_mul(tn_where(tn_logical_or(shares, tn_isfinite(surprises)), surprises, tn_int(0)), shares);
    return sum_of_classes(c, surprises);
}

static tn_tensor mismatch(const classes *c, const tn__tensor_info *target, const tn_shape *needed) {
    return tn__fail(TN_ERR_SHAPE, "for an input of %s the target must have shape %s, but is %s",
                    tn__tensor_label(&c->input).text, tn__shape_label(needed).text, tn__tensor_label(target).text);
}

/* Where the class of an element of `input` is its row's label. */
static tn_tensor hits(tn_tensor input, tn_tensor labels) {
    tn_shape shape = tn_shape_of(input);
    int axis = shape.rank > 1;
    tn_dtype type = tn__counting_type(shape.size[axis]);
    return tn_equal(tn__as(tn__coordinates(tn_device_of(input), &shape, axis), type), tn__as(labels, type));
}

/* The inputs are the rows and their labels. */
static tn_tensor picked_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)output, (void)n, (void)user;
    return which == 0 ? tn_where(hits(inputs[0], inputs[1]), cotangent, tn_int(0)) : TN_NONE;
}

static tn_tensor picked(const classes *c, tn_tensor input, tn_tensor labels) {
    tn_tensor inputs[] = {input, labels};
    return tn_custom_gradient(tn__gather(input, labels, c->axis), 2, inputs, picked_gradient, NULL, NULL);
}

/* The loss of each row for its label, from logits. */
static tn_tensor surprise_at(const classes *c, tn_tensor logits, tn_tensor labels, tn_tensor presence,
                             tn_tensor shares) {
    double smoothing = c->options.label_smoothing;
    log_probabilities p = log_softmax(c, tn__shielded(logits, smoothing > 0 ? presence : shares));
    tn_tensor losses = tn__weighted(surprise_at_hit(c, p, hits(logits, labels)), shares);
    if (smoothing == 0)
        return losses;
    tn_tensor each = tn__is_none(c->weight) ? TN_NONE : tn__mul_optional(c->weight, presence);
    tn_tensor everywhere = tn__weighted(expected_surprise(c, p, each), presence);
    return tn_add(tn__weighted(losses, tn_num(1 - smoothing)),
                  tn_mul(everywhere, tn_num(smoothing / (double)c->count)));
}

/* `input` holds logits if `normalise`, and else logarithms of probabilities. */
static tn_tensor loss_of_labels(const classes *c, tn_tensor input, bool normalise, tn_tensor target,
                                const tn__tensor_info *info) {
    if (!tn__is_integer(info->type))
        return tn__fail(TN_ERR_TYPE, "classes must be integers, but are %s", tn__tensor_label(info).text);
    if (!tn__shape_equal(&info->shape, &c->targets))
        return mismatch(c, info, &c->targets);
    tn_tensor labels = tn__reshaped(target, c->rows), counted = TN_NONE, zero = tn_int(0);
    if (tn__holds(info->type, c->options.ignore_index)) {
        counted = tn_not_equal(labels, tn_int(c->options.ignore_index));
        labels = tn_where(counted, labels, zero);
    }
    labels = tn__checked_index(labels, c->count, false);
    tn_tensor shares = tn__is_none(c->weight) ? TN_NONE : tn__gather(c->weight, labels, c->axis);
    tn_tensor presence = tn__as(counted, tn__widened(c->input.type));
    if (!tn__is_none(counted))
        shares = tn__is_none(shares) ? presence : tn_where(counted, shares, zero);

    /* The gradient needs this, so it comes first, or the gradient could not share the softmax's kernel. */
    tn_tensor total = tn__total_share(shares, c->rows);
    tn_tensor losses = normalise ? surprise_at(c, tn__wide(input), labels, presence, shares)
                                 : tn__weighted(tn_sub(zero, tn__wide(picked(c, input, labels))), shares);
    if (!tn__is_none(counted))
        losses = tn_where(counted, losses, zero);
    if (c->options.reduction == TN_LOSS_NONE)
        losses = tn__reshaped(losses, c->targets);
    return tn__reduce_losses(losses, c->options.reduction, total, c->input.type);
}

static tn_tensor loss_of_probabilities(const classes *c, tn_tensor logits, tn_tensor target,
                                       const tn__tensor_info *info) {
    if (!tn__shape_equal(&info->shape, &c->input.shape))
        return mismatch(c, info, &c->input.shape);
    double smoothing = c->options.label_smoothing;
    target = tn__wide(target);
    if (smoothing > 0)
        target = tn_add(tn_mul(target, tn_num(1 - smoothing)), tn_num(smoothing / (double)c->count));
    tn_tensor shares = tn__mul_optional(target, c->weight);
    log_probabilities p = log_softmax(c, tn__shielded(logits, shares));
    tn_tensor losses = tn__reshaped(expected_surprise(c, p, shares), c->targets);
    return tn__reduce_losses(losses, c->options.reduction, TN_NONE, tn__promote(c->input.type, info->type));
}

tn_tensor tn_cross_entropy(tn_tensor logits, tn_tensor target) { return tn_cross_entropy_with(logits, target, NULL); }

tn_tensor tn_cross_entropy_with(tn_tensor logits, tn_tensor target, const tn_loss_options *options) {
    tn__enter_locked("tn_cross_entropy");
    tn__tensor_info info;
    classes c;
    if (!tn__inspect_tensor(logits, &info) || !tn__inspect_tensor(target, &info))
        return tn__leave(TN_NONE);
    bool soft = tn__is_float(info.type);
    if (!take_classes(&c, logits, options, TN__LABEL_SMOOTHING | (soft ? 0 : TN__IGNORE_INDEX)))
        return tn__leave(TN_NONE);
    logits = tn__wide(logits);
    return tn__leave(soft ? loss_of_probabilities(&c, logits, target, &info)
                          : loss_of_labels(&c, logits, true, target, &info));
}

tn_tensor tn_nll_loss(tn_tensor input, tn_tensor target) { return tn_nll_loss_with(input, target, NULL); }

tn_tensor tn_nll_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options) {
    tn__enter_locked("tn_nll_loss");
    tn__tensor_info info;
    classes c;
    if (!take_classes(&c, input, options, TN__IGNORE_INDEX) || !tn__inspect_tensor(target, &info))
        return tn__leave(TN_NONE);
    return tn__leave(loss_of_labels(&c, input, false, target, &info));
}
