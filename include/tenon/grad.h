/* Gradients. Any tensor in a result's history can be differentiated by; there is no flag to set first. */
#ifndef TENON_GRAD_H
#define TENON_GRAD_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fills `grads[i]` with the gradient of `y`, a float tensor of one element, with respect to `wrt[i]`. Each `wrt[i]`
 * must be a float tensor in the history of `y`. Gradients are ordinary tensors, so they have gradients too. */
TN_API tn_status tn_grad(tn_tensor y, size_t n, const tn_tensor *wrt, tn_tensor *grads);

/* The same for a `y` of any shape: the gradient of sum(y * cotangent), where `cotangent` has y's shape and type. */
TN_API tn_status tn_vjp(tn_tensor y, tn_tensor cotangent, size_t n, const tn_tensor *wrt, tn_tensor *grads);

/* Returns the gradient with respect to `inputs[which]`, in that input's shape and type, given the `cotangent` of
 * `output`. TN_NONE stands for zero. It runs inside a scope of the library's and may call any operation. */
typedef tn_tensor (*tn_gradient_callback)(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                          const tn_tensor *inputs, void *user);

/* A tensor equal to `value` whose history is `inputs`, differentiated by `gradient` in place of the operations that
 * made it. `release`, unless NULL, is called once with `user` when the history is gone, or at once on failure
 * or where no history is kept. It may free tensors. */
TN_API tn_tensor tn_custom_gradient(tn_tensor value, size_t n, const tn_tensor *inputs, tn_gradient_callback gradient,
                                    void *user, void (*release)(void *user));

/* `result` again, but its gradient computes the operations between `inputs` and `result` a second time, so that their
 * values need no memory in between, as with PyTorch's checkpoint. Weights need not be listed. Call it before anything
 * reads `result`. The tensors inside that block leave its history. */
TN_API tn_tensor tn_recompute(tn_tensor result, size_t n, const tn_tensor *inputs);

#ifdef __cplusplus
}
#endif

#endif
