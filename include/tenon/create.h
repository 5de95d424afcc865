/* New tensors from a rule. They take no memory unless they are evaluated themselves. */
#ifndef TENON_CREATE_H
#define TENON_CREATE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every element is 0, or 1. */
TN_API tn_tensor tn_zeros(tn_device *dev, tn_dtype type, tn_shape shape);
TN_API tn_tensor tn_ones(tn_device *dev, tn_dtype type, tn_shape shape);

/* Every element is `value`. For an integer type it must be a whole number that fits, and below 2^53 in magnitude. */
TN_API tn_tensor tn_full(tn_device *dev, tn_dtype type, tn_shape shape, double value);

/* The same on the device, and with the type and shape, of `t`. */
TN_API tn_tensor tn_zeros_like(tn_tensor t);
TN_API tn_tensor tn_ones_like(tn_tensor t);
TN_API tn_tensor tn_full_like(tn_tensor t, double value);

/* start, start + step, ... up to but not including `stop`. For an integer type, `start` and `step` are as the value
 * of tn_full, and every element must fit. */
TN_API tn_tensor tn_arange(tn_device *dev, tn_dtype type, double start, double stop, double step);

/* `count` evenly spaced floats from exactly `start` to exactly `stop`. */
TN_API tn_tensor tn_linspace(tn_device *dev, tn_dtype type, double start, double stop, int64_t count);

/* Ones on a diagonal: 0 is the main one, and positive offsets lie above it. */
TN_API tn_tensor tn_eye(tn_device *dev, tn_dtype type, int64_t rows, int64_t columns, int64_t offset);

/* Adds a last axis of `classes` elements, with a one at each label. A label outside [0, classes) is an index error. */
TN_API tn_tensor tn_one_hot(tn_tensor labels, int64_t classes, tn_dtype type);

#ifdef __cplusplus
}
#endif

#endif
