/* Activations, as PyTorch defines them. Integers give f32. tn_relu, tn_sigmoid and tn_tanh are in elementwise.h. */
#ifndef TENON_ACTIVATION_H
#define TENON_ACTIVATION_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Element by element. They keep a float type, and f16 and bf16 are rounded once. */
TN_API tn_tensor tn_leaky_relu(tn_tensor t, double slope); /* t if t > 0, else slope * t */
TN_API tn_tensor tn_elu(tn_tensor t, double alpha);        /* t if t > 0, else alpha * (exp(t) - 1) */
TN_API tn_tensor tn_selu(tn_tensor t);                     /* 1.0507... * tn_elu(t, 1.6732...) */
TN_API tn_tensor tn_gelu(tn_tensor t);                     /* t times the normal distribution function of t */
TN_API tn_tensor tn_gelu_tanh(tn_tensor t);                /* its approximation by tanh */
TN_API tn_tensor tn_silu(tn_tensor t);                     /* t * sigmoid(t) */
TN_API tn_tensor tn_softplus(tn_tensor t);                 /* log(1 + exp(t)) */
TN_API tn_tensor tn_softsign(tn_tensor t);                 /* t / (1 + |t|) */
TN_API tn_tensor tn_gaussian(tn_tensor t);                 /* exp(-t^2) */

/* exp(t) over its sum along `axis`, and the logarithm of that. Neither overflows, and an element of -inf has
 * probability 0, even if its whole row is -inf. */
TN_API tn_tensor tn_softmax(tn_tensor t, int axis);
TN_API tn_tensor tn_log_softmax(tn_tensor t, int axis);

#ifdef __cplusplus
}
#endif

#endif
