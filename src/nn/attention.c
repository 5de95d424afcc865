#include "nn/layer.h"

#include <math.h>
#include <tenon/activation.h>
#include <tenon/layers.h>
#include <tenon/product.h>
#include <tenon/shape.h>

static const tn_attention_options defaults = {.size = sizeof defaults, .scale = NAN};

void tn_attention_defaults(tn_attention_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static int64_t from_end(const tn__tensor_info *info, int place) { return info->shape.size[info->shape.rank - place]; }

static bool check_shapes(const tn__tensor_info *q, const tn__tensor_info *k, const tn__tensor_info *v, bool grouped) {
    int least = grouped ? 3 : 2;
    const char *cause = NULL;
    if (q->shape.rank < least || k->shape.rank < least || v->shape.rank < least)
        cause = "there are too few axes";
    else if (from_end(q, 1) != from_end(k, 1))
        cause = "queries and keys differ in width";
    else if (from_end(k, 2) != from_end(v, 2))
        cause = "keys and values differ in number";
    else if (grouped && (from_end(k, 3) == 0 || from_end(v, 3) == 0 || from_end(q, 3) % from_end(k, 3) != 0 ||
                         from_end(q, 3) % from_end(v, 3) != 0))
        cause = "the heads of keys and values do not divide those of the queries";
    return !cause || tn__refuse(TN_ERR_SHAPE, "%s: query %s, key %s, value %s", cause, tn__tensor_label(q).text,
                                tn__tensor_label(k).text, tn__tensor_label(v).text);
}

static tn_tensor masked(tn_tensor scores, tn_tensor mask) {
    tn__tensor_info all, given;
    if (!tn__inspect_tensor(scores, &all) || !tn__inspect_tensor(mask, &given))
        return TN_NONE;
    if (tn__is_integer(given.type))
        return tn__fail(TN_ERR_TYPE, "attn_mask must be bool or floats, but is %s", tn__tensor_label(&given).text);
    if (!tn__broadcasts_to(&given.shape, &all.shape))
        return tn__fail(TN_ERR_SHAPE, "attn_mask %s does not broadcast to the scores, %s",
                        tn__tensor_label(&given).text, tn__tensor_label(&all).text);
    return given.type == TN_BOOL ? tn_where(mask, scores, tn_num(-INFINITY)) : tn_add(scores, tn__as(mask, all.type));
}

tn_tensor tn_scaled_dot_product_attention(tn_tensor query, tn_tensor key, tn_tensor value) {
    return tn_scaled_dot_product_attention_with(query, key, value, NULL);
}

tn_tensor tn_scaled_dot_product_attention_with(tn_tensor query, tn_tensor key, tn_tensor value,
                                               const tn_attention_options *options) {
    tn__enter_locked("tn_scaled_dot_product_attention");
    tn__tensor_info q, k, v;
    tn_attention_options o = defaults;
    if (!tn__inspect_floats(query, "the query", &q) || !tn__inspect_floats(key, "the key", &k) ||
        !tn__inspect_floats(value, "the value", &v) || !tn__passes(tn__take_options(&o, sizeof o, options)) ||
        !check_shapes(&q, &k, &v, o.enable_gqa))
        return tn__leave(TN_NONE);
    if (o.is_causal && !tn__is_none(o.attn_mask))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "is_causal and attn_mask exclude each other"));
    tn_dtype type = tn__promote(tn__promote(q.type, k.type), v.type), wide = tn__widened(type);
    query = tn__as(query, wide), key = tn__as(key, wide), value = tn__as(value, wide);
    if (o.enable_gqa) {
        key = tn_repeat(key, from_end(&q, 3) / from_end(&k, 3), -3);
        value = tn_repeat(value, from_end(&q, 3) / from_end(&v, 3), -3);
    }
    if (o.is_causal)
        o.attn_mask = tn_less_equal(tn__iota(q.device, TN_SHAPE(from_end(&k, 2))),
                                    tn__iota(q.device, TN_SHAPE(from_end(&q, 2), 1)));

    double scale = isnan(o.scale) ? 1 / sqrt(fmax((double)from_end(&q, 1), 1)) : o.scale;
    tn_tensor scores = tn_mul(tn_matmul(query, tn_swapaxes(key, -1, -2)), tn_num(scale));
    tn_tensor shares = tn_softmax(tn__is_none(o.attn_mask) ? scores : masked(scores, o.attn_mask), -1);
    return tn__leave(tn__as(tn_matmul(tn_dropout(shares, o.dropout_p, true, o.rng), value), type));
}
