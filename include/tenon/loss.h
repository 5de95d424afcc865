/* Losses, with the arguments and results of torch.nn.functional. Each takes the prediction first.
 *
 * An entry that is ignored, or whose weight or target probability is 0, adds nothing to the loss or to its gradient,
 * even if it is infinite or NaN. A mean over no entries at all is NaN, as tn_mean's is, and its gradient is 0. */
#ifndef TENON_LOSS_H
#define TENON_LOSS_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_loss_reduction { TN_LOSS_MEAN = 0, TN_LOSS_SUM = 1, TN_LOSS_NONE = 2 } tn_loss_reduction;

/* Each loss names the members that it reads besides `reduction`. Setting another one is an error. */
typedef struct tn_loss_options {
    size_t size;
    tn_loss_reduction reduction; /* default TN_LOSS_MEAN */
    tn_tensor weight;
    tn_tensor pos_weight;
    int64_t ignore_index; /* default -100 */
    double label_smoothing;
    double delta; /* default 1 */
} tn_loss_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_loss_defaults(tn_loss_options *options, size_t size);

/* `logits` is [classes] or [batch, classes, ...]. `target` holds either integer classes, in that shape without the
 * axis of classes, or float probabilities, in the same shape. A class out of range is an error when the result is
 * read. Options: weight[classes], ignore_index, label_smoothing. */
TN_API tn_tensor tn_cross_entropy(tn_tensor logits, tn_tensor target);
TN_API tn_tensor tn_cross_entropy_with(tn_tensor logits, tn_tensor target, const tn_loss_options *options);

/* The same for logarithms of probabilities and integer classes. Options: weight[classes], ignore_index. */
TN_API tn_tensor tn_nll_loss(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_nll_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options);

/* In the rest, `input` and `target` have one shape, and weights broadcast to it. */

/* `input` holds probabilities; one outside [0, 1] gives NaN. Logarithms stop at -100. Options: weight. */
TN_API tn_tensor tn_binary_cross_entropy(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_binary_cross_entropy_with(tn_tensor input, tn_tensor target, const tn_loss_options *options);

/* The same of sigmoid(input), without overflow. Options: weight, pos_weight. */
TN_API tn_tensor tn_binary_cross_entropy_with_logits(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_binary_cross_entropy_with_logits_with(tn_tensor input, tn_tensor target,
                                                          const tn_loss_options *options);

/* Squared and absolute differences. Options: weight, by whose sum the mean then divides. */
TN_API tn_tensor tn_mse_loss(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_mse_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options);
TN_API tn_tensor tn_l1_loss(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_l1_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options);

/* Half the squared difference up to `delta`, and linear beyond. Options: weight, delta. */
TN_API tn_tensor tn_huber_loss(tn_tensor input, tn_tensor target);
TN_API tn_tensor tn_huber_loss_with(tn_tensor input, tn_tensor target, const tn_loss_options *options);

/* -sum(target * log(input)) over all elements, for two distributions, with 0 log 0 = 0. */
TN_API tn_tensor tn_probability_cross_entropy(tn_tensor input, tn_tensor target);

/* sum((input - target)^2) / 2. */
TN_API tn_tensor tn_half_squared_error(tn_tensor input, tn_tensor target);

#ifdef __cplusplus
}
#endif

#endif
