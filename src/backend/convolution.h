/* What every back end's convolutions share. */
#ifndef TN_BACKEND_CONVOLUTION_H
#define TN_BACKEND_CONVOLUTION_H

#include "backend/kernel.h"

/* Whether each of several groups has one of x's `channels`, and so too little depth for a matmul. */
static inline bool tn__is_depthwise(const tn__convolution *convolution, int64_t channels) {
    return convolution->groups > 1 && convolution->groups == channels;
}

#endif
