/* The sums of exponentials behind softmax, logsumexp and cross-entropy. Call this inside a frame. */
#ifndef TN_OPS_EXPONENTIAL_H
#define TN_OPS_EXPONENTIAL_H

#include "ops/composite.h"

/* softmax(x) is weights / total, its logarithm is shifted - log(total), and logsumexp(x) is largest + log(total). A
 * row that is all -inf has weights of 0 and a total of 1, so none of those, and none of their gradients, is NaN. */
typedef struct tn__exponentials {
    tn_tensor largest; /* of each row, with no history */
    tn_tensor shifted, weights;
    tn_tensor total; /* of each row */
} tn__exponentials;

/* `x` is f32 or f64. Its rows lie along the axes in `mask`, and are not empty. */
tn__exponentials tn__exponentials_of(tn_tensor x, unsigned mask);

#endif
