/* What every back end's convolutions share. */
#ifndef TN_BACKEND_CONVOLUTION_H
#define TN_BACKEND_CONVOLUTION_H

#include "backend/kernel.h"

/* Whether each of several groups has one of x's `channels`, and so too little depth for a matmul. */
static inline bool tn__is_depthwise(const tn__convolution *convolution, int64_t channels) {
    return convolution->groups > 1 && convolution->groups == channels;
}

/* At stride 1, the gradient of x is a convolution of y with the taps in reverse. This is the padding along side `d`
 * of that one, or of any other its own. It may be negative. */
static inline int64_t tn__forward_padding(const tn__convolution *convolution, int d) {
    int64_t reach = (int64_t)(convolution->taps[d] - 1) * convolution->dilation[d];
    return convolution->result == TN__CONVOLUTION_INPUT ? reach - convolution->padding[d] : convolution->padding[d];
}

#endif
