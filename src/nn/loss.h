/* The options of the losses. */
#ifndef TN_NN_LOSS_H
#define TN_NN_LOSS_H

#include "nn/layer.h"
#include <tenon/loss.h>

/* The members that a loss may read besides `reduction` and `weight`. */
enum { TN__POS_WEIGHT = 1, TN__IGNORE_INDEX = 2, TN__LABEL_SMOOTHING = 4, TN__DELTA = 8 };

/* Fills in and checks the options of a loss that reads the members in `used`. */
bool tn__take_loss_options(tn_loss_options *options, const tn_loss_options *given, unsigned used);

/* The two halves of leaving an entry out by a weight of 0, whatever the entry holds. The first is losses * weight,
 * where 0 times NaN or an infinity is 0. The second is `input` itself, but the gradient that reaches it is cleared of
 * the NaNs that such products make. A weight of TN_NONE is 1. */
tn_tensor tn__weighted(tn_tensor losses, tn_tensor weight);
tn_tensor tn__shielded(tn_tensor input, tn_tensor weight);

/* The sum of `shares`, broadcast to the shape of the losses. TN_NONE stays TN_NONE. */
tn_tensor tn__total_share(tn_tensor shares, tn_shape losses);

/* Applies a reduction, and rounds to `type`. A mean divides by `total`, or by the count for TN_NONE. */
tn_tensor tn__reduce_losses(tn_tensor losses, tn_loss_reduction reduction, tn_tensor total, tn_dtype type);

#endif
