/* Attention and rotary embedding. Their tensors are [batch, heads, length, width], or else have the heads side by side
 * in their last axis. */
#include "onnx/operator.h"

#include <math.h>

static tn_tensor by_heads(const tn__call *c, size_t index, const char *heads) {
    tn_tensor t = tn__op_input(c, index);
    tn_shape shape = tn_shape_of(t);
    int64_t count = tn__op_integer(c, heads, 0);
    if (shape.rank == 4)
        return t;
    if (shape.rank != 3 || count < 1)
        return tn__fail(TN_ERR_SHAPE, "its input number %zu needs 4 axes, or 3 and a positive %s", index, heads);
    return tn_swapaxes(tn_reshape(t, TN_SHAPE(shape.size[0], shape.size[1], count, shape.size[2] / count)), 1, 2);
}

static tn_tensor like_first_input(const tn__call *c, tn_tensor y) {
    tn_shape shape = tn_shape_of(y);
    if (tn__op_shape(c, 0).rank == 4 || tn__op_failed())
        return y;
    return tn_reshape(tn_swapaxes(y, 1, 2), TN_SHAPE(shape.size[0], shape.size[2], shape.size[1] * shape.size[3]));
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static tn_tensor after_past(const tn__call *c, size_t index, size_t past) {
    tn_tensor t = by_heads(c, index, "kv_num_heads");
    return tn__op_has_input(c, past) ? tn_concat(TN_TENSORS(tn__op_input(c, past), t), 2) : t;
}

/* `bias`, which may be TN_NONE, with minus infinity wherever a key is not `seen`. */
static tn_tensor hiding(tn_tensor bias, tn_tensor seen) {
    return tn_where(seen, tn__is_none(bias) ? tn_num(0) : bias, tn_num(-INFINITY));
}

/* The mask as numbers to add. One that is too short hides the last keys. */
static tn_tensor given_bias(const tn__call *c, int64_t keys) {
    tn_tensor mask = tn__op_optional(c, MASK);
    tn_shape before = {.rank = tn_shape_of(mask).rank}, after = before;
    mask = tn_dtype_of(mask) == TN_BOOL ? hiding(TN_NONE, mask) : mask;
    if (before.rank == 0 || tn_size(mask, -1) >= keys)
        return mask;
    after.size[after.rank - 1] = keys - tn_size(mask, -1);
    return tn_pad_with(mask, before, after,
                       &(tn_pad_options){.size = sizeof(tn_pad_options), .value = tn_num(-INFINITY)});
}

/* All that is added to the scores, or TN_NONE. */
static tn_tensor bias_of(const tn__call *c, int64_t queries, int64_t keys, bool is_causal) {
    tn_tensor bias = given_bias(c, keys), key = tn__iota(c->device, TN_SHAPE(keys));
    tn_tensor first = tn_int(tn__op_has_input(c, PAST_KEY) ? tn_size(tn__op_input(c, PAST_KEY), 2) : 0);
    if (tn__op_has_input(c, LENGTHS)) {
        tn_tensor lengths = tn_reshape(tn__op_input(c, LENGTHS), TN_SHAPE(-1, 1, 1, 1));
        bias = hiding(bias, tn_less(key, lengths)), first = tn_sub(lengths, tn_int(queries));
    }
    tn_tensor ahead = tn_sub(key, tn_add(tn__iota(c->device, TN_SHAPE(queries, 1)), first));
    int64_t left = tn__op_integer(c, "left_window_size", -1), right = tn__op_integer(c, "right_window_size", -1);
    if (is_causal || right >= 0)
        bias = hiding(bias, tn_less_equal(ahead, tn_int(is_causal ? 0 : right)));
    return left >= 0 ? hiding(bias, tn_greater_equal(ahead, tn_int(-left))) : bias;
}

/* Step by step, for a cap on the scores or to give them at one of four stages. */
static tn_tensor with_scores(const tn__call *c, tn_tensor query, const tn_attention_options *o) {
    int64_t share = tn_size(query, 1) / tn__max(tn_size(c->results[KEY], 1), 1);
    int64_t stage = tn__op_integer(c, "qk_matmul_output_mode", 0);
    double cap = tn__op_real(c, "softcap", 0);
    tn_tensor key = tn_repeat(tn__wide(c->results[KEY]), share, 1), stages[4];
    stages[0] = tn_mul(tn_matmul(tn__wide(query), tn_swapaxes(key, 2, 3)), tn_num(o->scale));
    stages[1] = cap > 0 ? tn_mul(tn_tanh(tn_div(stages[0], tn_num(cap))), tn_num(cap)) : stages[0];
    stages[2] = tn__add_optional(stages[1], o->attn_mask);
    stages[3] = tn_softmax(stages[2], -1);
    if (stage < 0 || stage >= (int64_t)TN__COUNT(stages))
        return tn__fail(TN_ERR_FORMAT, "its qk_matmul_output_mode must be from 0 to 3");
    c->results[3] = tn__as(stages[stage], tn_dtype_of(query));
    return tn_matmul(stages[3], tn_repeat(tn__wide(c->results[VALUE]), share, 1));
}

static tn_tensor attention(const tn__call *c) {
    tn_tensor query = by_heads(c, QUERY, "q_num_heads");
    tn_tensor key = c->results[KEY] = after_past(c, KEY, PAST_KEY);
    tn_tensor value = c->results[VALUE] = after_past(c, VALUE, PAST_VALUE);
    if (tn__op_failed())
        return TN_NONE;
    int64_t queries = tn_size(query, 2), keys = tn_size(key, 2);
    bool is_causal = tn__op_integer(c, "is_causal", 0);
    bool needs_scores = c->step->output_count > 3 || tn__op_real(c, "softcap", 0) > 0;
    tn_attention_options o;
    tn_attention_defaults(&o, sizeof o);
    o.scale = tn__op_real(c, "scale", 1 / sqrt((double)tn_size(query, 3))), o.enable_gqa = true;
    o.align_to_end = tn__op_has_input(c, PAST_KEY);
    o.is_causal = is_causal && !needs_scores && tn__is_none(bias_of(c, queries, keys, false)) &&
                  (!o.align_to_end || keys == queries + tn__op_shape(c, PAST_KEY).size[2]);
    o.attn_mask = o.is_causal ? TN_NONE : bias_of(c, queries, keys, is_causal);
    tn_tensor y =
        needs_scores ? with_scores(c, query, &o) : tn_scaled_dot_product_attention_with(query, key, value, &o);
    return like_first_input(c, tn__as(y, tn_dtype_of(query)));
}

/* The cosines or the sines of each place, as [batch, 1, length, pairs]. */
static tn_tensor turns_of(const tn__call *c, size_t index) {
    tn_tensor cache = tn__op_input(c, index);
    return tn__wide(tn_expand_dims(tn__op_has_input(c, 3) ? tn_take(cache, tn__op_input(c, 3), 0) : cache, TN_AXES(1)));
}

static tn_tensor rotary_embedding(const tn__call *c) {
    tn_tensor x = by_heads(c, 0, "num_heads"), cosine = turns_of(c, 1), sine = turns_of(c, 2);
    tn_shape shape = tn_shape_of(x);
    int64_t width = shape.size[3], turned = tn__op_integer(c, "rotary_embedding_dim", 0);
    shape.size[3] = turned = turned ? turned : width;
    if (tn__op_failed() || turned < 0 || turned > width || turned != 2 * tn_size(cosine, -1))
        return tn__fail(TN_ERR_SHAPE, "it needs a cosine for each pair that it turns");
    bool interleaved = tn__op_integer(c, "interleaved", 0);
    tn_tensor parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = tn__wide(
            tn_slice(x, TN_INDEX(tn_ellipsis(), interleaved ? tn_range_by(i, turned, 2)
                                                            : tn_range(i * turned / 2, (i + 1) * turned / 2))));
    tn_tensor pair[] = {tn_sub(tn_mul(cosine, parts[0]), tn_mul(sine, parts[1])),
                        tn_add(tn_mul(sine, parts[0]), tn_mul(cosine, parts[1]))};
    tn_tensor y =
        tn__as(interleaved ? tn_reshape(tn_stack(2, pair, -1), shape) : tn_concat(2, pair, -1), tn_dtype_of(x));
    return like_first_input(c, turned < width ? tn_concat(TN_TENSORS(y, tn_slice_axis(x, turned, width, -1)), -1) : y);
}

static const char attention_attributes[] = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                                           "right_window_size scale softcap softmax_precision";

static const tn__operator operators[] = {
    {"Attention", attention_attributes, attention, 0, {0}},
    {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding, TN__HAS_SETTINGS, {0}},
};

const tn__operator_topic tn__transformer_operators = {"attention", operators, TN__COUNT(operators)};
