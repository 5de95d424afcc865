/* A decoder of the Llama family. */
#ifndef LLAMA_MODEL_H
#define LLAMA_MODEL_H

#include "files.h"

typedef struct llama_layer {
    tn_tensor attention_norm, query, key, value, output;
    tn_tensor feed_forward_norm, gate, up, down;
    tn_tensor keys, values; /* the KV cache, [key heads, capacity, head size] */
} llama_layer;

typedef struct llama {
    int64_t layer_count, heads, key_heads, head_size;
    int64_t context; /* the most tokens that it was trained on */
    int64_t length;  /* tokens in the cache */
    tn_normalization_options norm;
    tn_rotary_options rotary;
    tn_tensor embedding, final_norm, classifier;
    llama_layer *layers; /* for the caller to free */
} llama;

/* Loads a model that computes in `type`, with room for `capacity` tokens, or else for its whole context. */
llama llama_load(tn_device *dev, const model_files *files, tn_dtype type, int64_t capacity);

/* Reads tokens[n] after those in the cache, and gives the logits of the token that follows. */
tn_tensor llama_logits(llama *m, tn_tensor tokens);

#endif
