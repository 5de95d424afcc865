/* Sampling by the Gumbel-max trick, which is one reduction. Only top-k and top-p need a sort. */
#include "nn/layer.h"

#include <math.h>
#include <tenon/activation.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>
#include <tenon/transformer.h>

static const tn_categorical_options defaults = {.size = sizeof defaults, .temperature = 1, .top_p = 1};

void tn_categorical_defaults(tn_categorical_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static bool check(const tn__tensor_info *logits, const tn_categorical_options *o) {
    if (logits->shape.rank == 0 || logits->shape.size[logits->shape.rank - 1] == 0)
        return tn__refuse(TN_ERR_SHAPE, "the logits must be [..., classes] with at least one class, but are %s",
                          tn__tensor_label(logits).text);
    if (!(o->temperature >= 0) || isinf(o->temperature))
        return tn__refuse(TN_ERR_ARGUMENT, "the temperature must be finite and not negative");
    if (o->top_k < 0)
        return tn__refuse(TN_ERR_ARGUMENT, "top_k must not be negative");
    return (o->top_p > 0 && o->top_p <= 1) || tn__refuse(TN_ERR_ARGUMENT, "top_p must be above 0 and at most 1");
}

/* Of falling scores, drops each that those before it make needless. */
static tn_tensor nucleus(tn_tensor scores, double top_p) {
    tn_tensor shares = tn_softmax(scores, -1), before = tn_sub(tn_cumsum(shares, -1), shares);
    tn_tensor is_needless = tn_logical_and(tn_greater_equal(before, tn_num(top_p)), tn_greater(before, tn_num(0)));
    return tn_where(is_needless, tn_num(-INFINITY), scores);
}

/* Finite, so that it never sinks the only class that is left. */
static tn_tensor gumbel_noise(tn_tensor like, tn_rng *rng) {
    tn_tensor uniform = tn_uniform(tn_device_of(like), tn_dtype_of(like), tn_shape_of(like), 0, 1, rng);
    return tn_negative(tn_log(tn_negative(tn_log(tn_maximum(uniform, tn_num(0x1p-60))))));
}

tn_tensor tn_categorical(tn_tensor logits, tn_rng *rng) { return tn_categorical_with(logits, rng, NULL); }

tn_tensor tn_categorical_with(tn_tensor logits, tn_rng *rng, const tn_categorical_options *options) {
    tn__enter("tn_categorical");
    tn__tensor_info info;
    tn_categorical_options o = defaults;
    if (!tn__inspect_floats(logits, "the logits", &info) || !tn__passes(tn__take_options(&o, sizeof o, options)) ||
        !check(&info, &o))
        return tn__leave(TN_NONE);
    if (o.temperature == 0)
        return tn__leave(tn_argmax(logits, TN_AXES(-1)));

    int64_t classes = info.shape.size[info.shape.rank - 1], kept = o.top_k ? tn__min(o.top_k, classes) : classes;
    tn_tensor scores = tn__wide(logits), order = TN_NONE;
    if ((kept < classes || o.top_p < 1) && tn_top_k(scores, kept, -1, TN_DESCENDING, &scores, &order) != TN_OK)
        return tn__leave(TN_NONE);
    scores = tn_div(tn_sub(scores, tn_max(scores, TN_KEEP_AXES(-1))), tn_num(o.temperature));
    if (o.top_p < 1)
        scores = nucleus(scores, o.top_p);
    if (tn__frame_status() != TN_OK)
        return tn__leave(TN_NONE);
    tn_tensor drawn = tn_argmax(tn_add(scores, gumbel_noise(scores, rng)), TN_KEEP_AXES(-1));
    return tn__leave(tn_squeeze(tn__is_none(order) ? drawn : tn_take_along_axis(order, drawn, -1), TN_AXES(-1)));
}
