/* Resizing along one axis, for tn_interpolate and for ONNX's Resize. */
#ifndef TN_NN_RESAMPLE_H
#define TN_NN_RESAMPLE_H

#include "nn/layer.h"
#include <tenon/vision.h>

typedef enum tn__rounding { TN__HALF_DOWN, TN__HALF_UP, TN__FLOOR, TN__CEILING } tn__rounding;

typedef struct tn__resampling {
    tn_interpolation mode; /* nearest, linear or cubic */
    int64_t count;         /* of the results */
    /* Result i lies at (i + before) * factor / divisor + after among the samples. */
    double before, factor, divisor, after;
    tn__rounding rounding; /* to the nearest sample */
    double sharpness;      /* the cubic kernel's slope at 1 */
    double stretch;        /* of the kernel: more than 1 against aliasing */
    bool exclude_outside;  /* the samples inside share the weight of those outside, which else repeat the edge */
} tn__resampling;

/* Call it inside a frame. Unless the mode is nearest, `x` holds f32 or f64. */
tn_tensor tn__resample(tn_tensor x, int axis, const tn__resampling *resampling);

/* Weighted sums of samples along `axis`. The i64 `positions` and their `weights` have one shape: that of tn__gather's
 * index, with a further axis of taps before that one. A negative position stands for zero. */
tn_tensor tn__blend(tn_tensor x, int axis, tn_tensor positions, tn_tensor weights);

#endif
