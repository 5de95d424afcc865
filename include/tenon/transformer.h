/* What language models need beside the layers: rotary embedding, and sampling of the next token. */
#ifndef TENON_TRANSFORMER_H
#define TENON_TRANSFORMER_H

#include <tenon/random.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_rotary_options {
    size_t size;
    double base;           /* pair i turns by base^(-2i / width) radians a position; default 10000 */
    tn_tensor frequencies; /* or by these floats, [width / 2], for a model that scales them */
    bool interleaved;      /* pair i is elements 2i and 2i + 1, as in GGUF's Llama, and not i and i + width / 2 */
} tn_rotary_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_rotary_defaults(tn_rotary_options *options, size_t size);

/* RoPE: turns the pairs of x[..., width] by angles that grow with `positions`, which broadcast to x's other axes. For
 * x[batch, heads, length, width] they may be [length], or a weak scalar. Angles are f32, unless `x` is f64. */
TN_API tn_tensor tn_rotary_embedding(tn_tensor x, tn_tensor positions);
TN_API tn_tensor tn_rotary_embedding_with(tn_tensor x, tn_tensor positions, const tn_rotary_options *options);

/* These apply in this order. Of equal logits, the first ranks higher. */
typedef struct tn_categorical_options {
    size_t size;
    double temperature; /* divides the logits; 0 takes the largest, and `rng` may then be NULL; default 1 */
    int64_t top_k;      /* keeps so many of the likeliest classes; 0 keeps all */
    double top_p;       /* keeps the fewest of the likeliest whose probabilities add up to this; default 1 */
} tn_categorical_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_categorical_defaults(tn_categorical_options *options, size_t size);

/* Draws one i64 class from the softmax of each row of logits[..., classes], on their device. A logit of -INFINITY is
 * never drawn, unless all are. */
TN_API tn_tensor tn_categorical(tn_tensor logits, tn_rng *rng);
TN_API tn_tensor tn_categorical_with(tn_tensor logits, tn_rng *rng, const tn_categorical_options *options);

#ifdef __cplusplus
}
#endif

#endif
