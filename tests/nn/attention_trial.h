/* Attention on the test's device, against f64 on `host`, which is computed with matmuls, a mask and a softmax. */
#ifndef TN_TESTS_NN_ATTENTION_TRIAL_H
#define TN_TESTS_NN_ATTENTION_TRIAL_H

#include "support/support.h"

typedef enum masking { NO_MASK, CAUSAL, CAUSAL_TO_END, BOOLEAN, ADDITIVE, PADDING } masking;

typedef struct attention_trial {
    int64_t batch, heads, key_heads, queries, keys, width, value_width;
    masking masking;
    tn_dtype type;
    int64_t window;
    double dropout;
    bool strided; /* keys and values have no dense rows */
} attention_trial;

enum { QUERY, KEY, VALUE, MASK, COTANGENT, INPUTS };

void draw_attention_inputs(const attention_trial *t, tn_tensor inputs[INPUTS]);
tn_tensor attend(const attention_trial *t, const tn_tensor inputs[INPUTS]);

/* Checks the output, and the derivatives of that order. The summary of each fused kernel must hold `variant`. */
void check_attention(const attention_trial *t, int order, const char *variant);

/* Cases for tensor cores, in both 16-bit types. The second have so few queries that groups share the keys. */
extern const attention_trial half_trials[], split_trials[];
extern const size_t half_trial_count, split_trial_count;

#endif
