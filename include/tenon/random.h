/* Counter-based random numbers (Philox4x32-10): the same bits on every device, and no hidden state. */
#ifndef TENON_RANDOM_H
#define TENON_RANDOM_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A stream of random numbers, such as `tn_rng rng = {42, 0}`. A call that succeeds moves `counter` past what it drew,
 * so a copy of the struct repeats the stream from there. Give each thread a struct of its own. */
typedef struct tn_rng {
    uint64_t seed, counter;
} tn_rng;

/* Floats in [low, high). */
TN_API tn_tensor tn_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double low, double high, tn_rng *rng);

/* Normally distributed floats. */
TN_API tn_tensor tn_normal(tn_device *dev, tn_dtype type, tn_shape shape, double mean, double deviation, tn_rng *rng);

/* Integers in [low, high), all of which must fit `type`. */
TN_API tn_tensor tn_integers(tn_device *dev, tn_dtype type, tn_shape shape, int64_t low, int64_t high, tn_rng *rng);

/* 0 to count - 1 in random order, as i64. */
TN_API tn_tensor tn_permutation(tn_device *dev, int64_t count, tn_rng *rng);

#ifdef __cplusplus
}
#endif

#endif
