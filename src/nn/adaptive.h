/* The windows of an adaptive pool along one axis. They cover it evenly, so they may overlap and differ in length. */
#ifndef TN_NN_ADAPTIVE_H
#define TN_NN_ADAPTIVE_H

#include "nn/layer.h"

/* The means of `count` windows along the middle of lines[outer, size, inner], which holds f32 or f64. Call it inside a
 * frame. */
tn_tensor tn__adaptive_means(tn_tensor lines, int64_t count);

#endif
