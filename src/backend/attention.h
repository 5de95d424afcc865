/* The operands of TN__ATTENTION and TN__ATTENTION_GRADIENT. None is empty, and an output's rows are dense.
 *
 *     query[batch, heads, queries, width]            f32, f16 or bf16, as are the next three
 *     key[batch, key heads, keys, width]             each key head serves a run of heads
 *     value[batch, key heads, keys, value width]
 *     output, cotangent[batch, heads, queries, value width]
 *     statistics[batch, heads, queries, 2]           f32; a share is exp(score - statistics[0]) * statistics[1]
 *     mask[batch or 1, heads or 1, queries or 1, keys or 1]
 *                                                    f32, added to the scores; -INFINITY hides a key whatever its score
 *     stream[2]                                      u64; the tn_rng that tn_dropout would take for all the shares
 *
 * One logarithm could stand for both statistics, but would lose the second beside a huge mask. A query that sees no key
 * has two zeros. The gradients are f32, or on a device with `half_units` of the inputs' type. */
#ifndef TN_BACKEND_ATTENTION_H
#define TN_BACKEND_ATTENTION_H

#include "backend/kernel.h"

/* The slots of the inputs, of which TN__ATTENTION has three. The mask and the stream follow, if they are there. */
enum {
    TN__QUERY,
    TN__KEY,
    TN__VALUE,
    TN__ATTENDED,
    TN__STATISTICS,
    TN__COTANGENT,
    TN__ATTENTION_SLOTS = TN__MAX_DIRECT + 3
};

typedef struct tn__attention_strides {
    int64_t batch, head, row, column; /* 0 for an axis of size 1 */
} tn__attention_strides;

/* OpenCL's templates take this as it is; see attention_problem.cl. */
typedef struct tn__attention {
    int64_t batch, heads, key_heads, queries, keys, width, value_width;
    int64_t lowest, highest, slope; /* query i sees the keys from slope * i + lowest to slope * i + highest */
    tn__attention_strides strides[TN__ATTENTION_SLOTS];
    float scale, dropout, survivor;     /* the last multiplies the shares that dropout keeps */
    int32_t mask, stream, first_output; /* slots, or -1 */
} tn__attention;

/* Where each head has one query and no statistics are wanted, the heads that share keys become the queries of one head,
 * so that the keys are read once. Only then is `slope` not 1. */
tn__attention tn__attention_of(const tn__kernel *kernel);

#endif
