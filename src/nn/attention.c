#include "nn/layer.h"

#include "autograd/history.h"
#include "runtime/preferences.h"
#include <math.h>
#include <tenon/activation.h>
#include <tenon/grad.h>
#include <tenon/layers.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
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

/* The softmax of scores[..., queries, keys] under a mask, which may be TN_NONE. */
static tn_tensor shares_of(tn_tensor scores, tn_tensor mask, bool causal) {
    if (causal)
        mask = tn_less_equal(tn__iota(tn_device_of(scores), TN_SHAPE(tn_size(scores, -1))),
                             tn__iota(tn_device_of(scores), TN_SHAPE(tn_size(scores, -2), 1)));
    return tn_softmax(tn__is_none(mask) ? scores : masked(scores, mask), -1);
}

static tn_tensor for_each_head(tn_tensor t, tn_tensor query) {
    return tn_repeat(t, tn_size(query, -3) / tn__max(tn_size(t, -3), 1), -3);
}

static tn_tensor transposed(tn_tensor t) { return tn_swapaxes(t, -1, -2); }

/* The fused kernel. Its custom gradient has these inputs; the mask may be missing. */
enum { QUERY, KEY, VALUE, STATISTICS, MASK };
enum { FEWEST_QUERIES = 16, WIDEST_HEAD = 256 };

/* The gradient of an input in ordinary operations, which store the scores. */
static tn_tensor plain_gradient(size_t which, tn_tensor cotangent, const tn_tensor *inputs, tn_tensor mask,
                                bool causal) {
    tn_tensor query = inputs[QUERY], key = for_each_head(inputs[KEY], query);
    tn_tensor shares = shares_of(tn_matmul(query, transposed(key)), mask, causal), weights = shares;
    if (which != VALUE) {
        tn_tensor slopes = tn_matmul(cotangent, transposed(for_each_head(inputs[VALUE], query)));
        weights = tn_mul(shares, tn_sub(slopes, tn_sum(tn_mul(shares, slopes), TN_KEEP_AXES(-1))));
    }
    tn_shape shape = tn_shape_of(inputs[which]);
    if (which == QUERY || which == MASK)
        return which == QUERY ? tn_matmul(weights, key) : tn__sum_to(weights, shape);
    tn_tensor each = tn_matmul(transposed(weights), which == KEY ? query : cotangent);
    return tn_sum(tn_reshape(each, TN_SHAPE(shape.size[0], shape.size[1], -1, shape.size[2], shape.size[3])),
                  TN_AXES(2));
}

/* The plain gradient is only the fused one's history, so it runs only for a second derivative. */
static tn_tensor fused_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                void *causal) {
    if (which == STATISTICS)
        return TN_NONE;
    tn_tensor mask = n > MASK ? inputs[MASK] : TN_NONE;
    tn_tensor plain = plain_gradient(which, cotangent, inputs, mask, *(bool *)causal);
    if (which == MASK)
        return plain;
    tn_tensor operands[] = {inputs[QUERY], inputs[KEY], inputs[VALUE], output, inputs[STATISTICS], cotangent, mask};
    return tn__with_history_of(tn__attend_gradient(which, n + 2, operands, *(bool *)causal), plain);
}

/* Leading axes that are missing get size 1, and those before the last three become one. */
static tn_tensor on_four_axes(tn_tensor t) {
    tn_shape own = tn_shape_of(t), shape = TN_SHAPE(1, 1, 1, 1);
    for (int d = 0; d < own.rank; d++)
        shape.size[tn__max(d + 4 - own.rank, 0)] *= own.size[d];
    return tn__reshaped(t, shape);
}

static tn_tensor fused(tn_tensor query, tn_tensor key, tn_tensor value, tn_tensor mask, bool is_causal) {
    static bool choices[] = {false, true};
    tn_shape shape = tn_shape_of(query);
    shape.size[shape.rank - 1] = tn_size(value, -1);
    if (!tn__is_none(mask)) {
        mask = on_four_axes(tn_dtype_of(mask) == TN_BOOL ? tn_where(mask, tn_num(0), tn_num(-INFINITY)) : mask);
        tn_shape rows = tn_shape_of(mask);
        rows.size[3] = tn_size(key, -2);
        mask = tn__broadcast(tn__as(mask, TN_F32), rows);
    }
    tn_tensor inputs[] = {on_four_axes(query), on_four_axes(key), on_four_axes(value), mask, mask};
    size_t masks = !tn__is_none(mask);
    tn_tensor statistics, output = tn__attend(3 + masks, inputs, is_causal, &statistics);
    inputs[STATISTICS] = statistics;
    return tn__reshaped(tn_custom_gradient(output, 4 + masks, inputs, fused_gradient, &choices[is_causal], NULL),
                        shape);
}

/* Whether a mask fits the scores, and stays in step with them on four axes. */
static bool mask_suits_kernel(tn_tensor mask, tn_shape scores) {
    tn_shape shape = tn_shape_of(mask);
    int64_t batch = tn__shape_span(&shape, 0, shape.rank - 3);
    return tn_device_of(mask) && !tn__is_integer(tn_dtype_of(mask)) && tn__broadcasts_to(&shape, &scores) &&
           (batch == 1 || batch == tn__shape_span(&scores, 0, scores.rank - 3));
}

static bool suits_kernel(const tn__tensor_info *q, const tn__tensor_info *k, const tn__tensor_info *v,
                         const tn_attention_options *o) {
    tn__preferences preferences;
    int rank = q->shape.rank;
    if (from_end(q, 2) < FEWEST_QUERIES || o->dropout_p != 0 || !q->count || !k->count || !v->count ||
        k->shape.rank != rank || v->shape.rank != rank || tn__max(from_end(q, 1), from_end(v, 1)) > WIDEST_HEAD ||
        tn__device_preferences(q->device, &preferences) != TN_OK || from_end(k, 2) < preferences.fused_attention_keys)
        return false;
    for (int d = 0; d < rank - 2; d++)
        if (k->shape.size[d] != v->shape.size[d] ||
            (k->shape.size[d] != q->shape.size[d] && !(d == rank - 3 && (o->enable_gqa || k->shape.size[d] == 1))))
            return false;
    tn_shape scores = q->shape;
    scores.size[rank - 1] = from_end(k, 2);
    return tn__is_none(o->attn_mask) || mask_suits_kernel(o->attn_mask, scores);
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
    tn_tensor scale = tn_num(isnan(o.scale) ? 1 / sqrt(fmax((double)from_end(&q, 1), 1)) : o.scale);
    if (wide == TN_F32 && suits_kernel(&q, &k, &v, &o))
        return tn__leave(tn__as(fused(tn_mul(query, scale), key, value, o.attn_mask, o.is_causal), type));

    if (o.enable_gqa)
        key = for_each_head(key, query), value = for_each_head(value, query);
    tn_tensor shares = shares_of(tn_mul(tn_matmul(query, transposed(key)), scale), o.attn_mask, o.is_causal);
    return tn__leave(tn__as(tn_matmul(tn_dropout(shares, o.dropout_p, true, o.rng), value), type));
}
