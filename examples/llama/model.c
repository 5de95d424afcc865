#include "model.h"

static tn_tensor linear(tn_tensor x, tn_tensor weight) { return tn_linear(x, weight, TN_NONE); }

static tn_tensor normalised(const llama *m, tn_tensor x, tn_tensor weight) {
    return tn_rms_norm_with(x, tn_shape_of(weight), weight, &m->norm);
}

/* From x[n, width] to [heads, n, head size]. */
static tn_tensor heads(const llama *m, tn_tensor x, tn_tensor weight) {
    return tn_swapaxes(tn_reshape(linear(x, weight), TN_SHAPE(tn_size(x, 0), -1, m->head_size)), 0, 1);
}

/* Writes new keys or values into their cache, and gives all so far. */
static tn_tensor remembered(const llama *m, tn_tensor cache, tn_tensor fresh) {
    int64_t end = m->length + tn_size(fresh, 1);
    tn_assign_slice(cache, TN_INDEX(tn_whole(), tn_range(m->length, end)), fresh);
    return tn_slice_axis(cache, 0, end, 1);
}

static tn_tensor attention(const llama *m, const llama_layer *layer, tn_tensor x, tn_tensor positions) {
    tn_tensor q = tn_rotary_embedding_with(heads(m, x, layer->query), positions, &m->rotary);
    tn_tensor k = tn_rotary_embedding_with(heads(m, x, layer->key), positions, &m->rotary);
    tn_tensor keys = remembered(m, layer->keys, k), values = remembered(m, layer->values, heads(m, x, layer->value));

    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.is_causal = options.align_to_end = options.enable_gqa = true;
    tn_tensor mixed = tn_scaled_dot_product_attention_with(q, keys, values, &options);
    return linear(tn_reshape(tn_swapaxes(mixed, 0, 1), TN_SHAPE(tn_size(x, 0), -1)), layer->output);
}

static tn_tensor feed_forward(const llama_layer *layer, tn_tensor x) {
    return linear(tn_mul(tn_silu(linear(x, layer->gate)), linear(x, layer->up)), layer->down);
}

tn_tensor llama_logits(llama *m, tn_tensor tokens) {
    tn_scope scope = tn_scope_begin_no_grad();
    tn_device *dev = tn_device_of(tokens);
    int64_t n = tn_count(tokens);
    tn_tensor positions = tn_arange(dev, TN_I32, (double)m->length, (double)(m->length + n), 1);

    tn_tensor x = tn_embedding(tokens, m->embedding);
    for (const llama_layer *layer = m->layers; layer < m->layers + m->layer_count; layer++) {
        x = tn_add(x, attention(m, layer, normalised(m, x, layer->attention_norm), positions));
        x = tn_add(x, feed_forward(layer, normalised(m, x, layer->feed_forward_norm)));
    }
    m->length += n;
    tn_tensor last = tn_slice(x, TN_INDEX(tn_at(-1)));
    return tn_scope_return(scope, linear(normalised(m, last, m->final_norm), m->classifier));
}
