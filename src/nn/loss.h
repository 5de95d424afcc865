/* The options of the losses. */
#ifndef TN_NN_LOSS_H
#define TN_NN_LOSS_H

#include "nn/layer.h"
#include <tenon/loss.h>

/* The members that a loss may read besides `reduction` and `weight`. */
enum { TN__POS_WEIGHT = 1, TN__IGNORE_INDEX = 2, TN__LABEL_SMOOTHING = 4, TN__DELTA = 8 };

/* Fills in and checks the options of a loss that reads the members in `used`. */
bool tn__take_loss_options(tn_loss_options *options, const tn_loss_options *given, unsigned used);

/* Applies a reduction, and rounds to `type`. A mean divides by the sum of `shares`, which broadcast to the losses, or
 * by their count for TN_NONE. */
tn_tensor tn__reduce_losses(tn_tensor losses, tn_loss_reduction reduction, tn_tensor shares, tn_dtype type);

#endif
