/* GPT-2's architecture, at any size. The classifier shares the tokens' embedding. */
#ifndef EXAMPLES_GPT_MODEL_H
#define EXAMPLES_GPT_MODEL_H

#include <math.h>
#include <stdio.h>
#include <tenon/tenon.h>

enum { GPT_MOST_LAYERS = 48 };

typedef struct gpt_sizes {
    int64_t layers, width, heads, vocabulary, context;
} gpt_sizes;

typedef struct gpt_affine {
    tn_tensor weight, bias;
} gpt_affine;

typedef struct gpt_block {
    gpt_affine attention_norm, qkv, mix, mlp_norm, up, down;
} gpt_block;

typedef struct gpt {
    gpt_sizes sizes;
    tn_tensor tokens, positions; /* their embeddings */
    gpt_block blocks[GPT_MOST_LAYERS];
    gpt_affine final_norm;
} gpt;

static inline gpt_affine gpt_add(tn_parameters *set, int64_t layer, const char *part, tn_tensor weight) {
    char names[2][64];
    snprintf(names[0], sizeof names[0], "%d.%s.weight", (int)layer, part);
    snprintf(names[1], sizeof names[1], "%d.%s.bias", (int)layer, part);
    tn_tensor bias = tn_zeros(tn_device_of(weight), tn_dtype_of(weight), TN_SHAPE(tn_size(weight, 0)));
    weight = tn_parameters_add(set, names[0], weight);
    return (gpt_affine){weight, tn_parameters_add(set, names[1], bias)};
}

/* What adds to the residual stream starts smaller, so that the stream's size does not grow with the depth. */
static inline gpt gpt_create(tn_device *dev, tn_dtype type, gpt_sizes sizes, tn_parameters *set, tn_rng *rng) {
    const int64_t width = sizes.width;
    const double usual = 0.02, small = usual / sqrt(2 * (double)sizes.layers);
    tn_tensor ones = tn_ones(dev, type, TN_SHAPE(width));
    gpt net = {.sizes = sizes};
    net.tokens =
        tn_parameters_add(set, "tokens", tn_normal(dev, type, TN_SHAPE(sizes.vocabulary, width), 0, usual, rng));
    net.positions =
        tn_parameters_add(set, "positions", tn_normal(dev, type, TN_SHAPE(sizes.context, width), 0, usual, rng));
    for (int64_t i = 0; i < sizes.layers; i++) {
        gpt_block *b = &net.blocks[i];
        b->attention_norm = gpt_add(set, i, "attention_norm", ones);
        b->qkv = gpt_add(set, i, "qkv", tn_normal(dev, type, TN_SHAPE(3 * width, width), 0, usual, rng));
        b->mix = gpt_add(set, i, "mix", tn_normal(dev, type, TN_SHAPE(width, width), 0, small, rng));
        b->mlp_norm = gpt_add(set, i, "mlp_norm", ones);
        b->up = gpt_add(set, i, "up", tn_normal(dev, type, TN_SHAPE(4 * width, width), 0, usual, rng));
        b->down = gpt_add(set, i, "down", tn_normal(dev, type, TN_SHAPE(width, 4 * width), 0, small, rng));
    }
    net.final_norm = gpt_add(set, sizes.layers, "final_norm", ones);
    return net;
}

static inline tn_tensor gpt_linear(tn_tensor x, gpt_affine a) { return tn_linear(x, a.weight, a.bias); }

static inline tn_tensor gpt_norm(tn_tensor x, gpt_affine a) {
    return tn_layer_norm(x, tn_shape_of(a.weight), a.weight, a.bias);
}

static inline tn_tensor gpt_attention(const gpt *net, const gpt_block *b, tn_tensor x) {
    tn_shape heads = TN_SHAPE(tn_size(x, 0), tn_size(x, 1), 3 * net->sizes.heads, -1);
    tn_tensor qkv[3];
    tn_split(tn_swapaxes(tn_reshape(gpt_linear(x, b->qkv), heads), 1, 2), 3, 1, qkv);
    tn_attention_options causal;
    tn_attention_defaults(&causal, sizeof causal);
    causal.is_causal = true;
    tn_tensor mixed = tn_scaled_dot_product_attention_with(qkv[0], qkv[1], qkv[2], &causal);
    return gpt_linear(tn_reshape(tn_swapaxes(mixed, 1, 2), tn_shape_of(x)), b->mix);
}

/* From tokens[batch, length] to the logits of the token after each, [batch * length, vocabulary]. */
static inline tn_tensor gpt_logits(const gpt *net, tn_tensor tokens) {
    tn_tensor x = tn_add(tn_embedding(tokens, net->tokens), tn_slice_axis(net->positions, 0, tn_size(tokens, 1), 0));
    for (const gpt_block *b = net->blocks; b < net->blocks + net->sizes.layers; b++) {
        x = tn_add(x, gpt_attention(net, b, gpt_norm(x, b->attention_norm)));
        x = tn_add(x, gpt_linear(tn_gelu_tanh(gpt_linear(gpt_norm(x, b->mlp_norm), b->up)), b->down));
    }
    return tn_linear(tn_reshape(gpt_norm(x, net->final_norm), TN_SHAPE(-1, net->sizes.width)), net->tokens, TN_NONE);
}

/* The mean surprise at each token of text[batch, length + 1] but the first, in f32. */
static inline tn_tensor gpt_loss(const gpt *net, tn_tensor text) {
    int64_t length = tn_size(text, 1) - 1;
    tn_tensor logits = gpt_logits(net, tn_slice_axis(text, 0, length, 1));
    return tn_cross_entropy(tn_cast(logits, TN_F32), tn_ravel(tn_slice_axis(text, 1, length + 1, 1)));
}

#endif
