/* The operands of TN__ATTENTION and TN__ATTENTION_GRADIENT, all dense f32 and none empty:
 *
 *     query[batch, heads, queries, width]             already scaled
 *     key[batch, key heads, keys, width]              each key head serves a run of heads
 *     value[batch, key heads, keys, value width]
 *     mask[batch or 1, heads or 1, queries or 1, keys]  is added to the scores; -INFINITY hides a key whatever its
 * score output, cotangent[batch, heads, queries, value width] statistics[batch, heads, queries, 2]            a share
 * is exp(score - statistics[0]) * statistics[1]
 *
 * One logarithm could stand for both statistics, but would lose the second beside a huge mask. A query that sees no key
 * has two zeros. With `causal`, query i sees keys 0 to i. */
#ifndef TN_BACKEND_ATTENTION_H
#define TN_BACKEND_ATTENTION_H

#include "backend/kernel.h"

/* The slots of the inputs. The mask, if there is one, follows them. */
enum { TN__QUERY, TN__KEY, TN__VALUE, TN__ATTENDED, TN__STATISTICS, TN__COTANGENT };

typedef struct tn__attention {
    int64_t batch, heads, key_heads, queries, keys, width, value_width;
    int64_t mask_stride[3]; /* for a batch, a head and a query */
    int mask, first_output; /* slots; the first is -1 without a mask */
    bool causal;
} tn__attention;

static inline tn__attention tn__attention_of(const tn__kernel *kernel) {
    const int64_t *query = kernel->operands[TN__QUERY].layout.shape.size;
    const int64_t *value = kernel->operands[TN__VALUE].layout.shape.size;
    bool is_gradient = kernel->family == TN__ATTENTION_GRADIENT;
    int inputs = is_gradient ? TN__COTANGENT + 1 : TN__VALUE + 1;
    tn__attention a = {query[0], query[1], value[1], query[2], value[2], query[3], value[3], .mask = -1};
    a.causal = kernel->parameters.causal;
    a.first_output = kernel->operand_count - (is_gradient ? 3 : 2);
    if (a.first_output > inputs) {
        a.mask = inputs;
        tn__layout dense = tn__layout_dense(&kernel->operands[a.mask].layout.shape);
        for (int d = 0; d < 3; d++)
            a.mask_stride[d] = dense.shape.size[d] > 1 ? dense.stride[d] : 0;
    }
    return a;
}

#endif
