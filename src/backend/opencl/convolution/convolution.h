/* The TN__CONVOLUTION family. */
#ifndef TN_BACKEND_OPENCL_CONVOLUTION_CONVOLUTION_H
#define TN_BACKEND_OPENCL_CONVOLUTION_CONVOLUTION_H

#include "backend/opencl/routine.h"

/* The sizes of x[batch, image..., channels], weight[filters, taps..., channels / groups] and
 * y[batch, result..., filters], whichever two of them are the operands. */
typedef struct tn__cl_convolution {
    tn__convolution with;
    int64_t batch, image[2], channels, result[2], filters;
} tn__cl_convolution;

/* How many adjacent elements of an operand one aligned load may take, where they start at multiples of `count`. */
int tn__cl_convolution_run(const tn__operand *operand, int64_t count);

/* As a matrix product whose factors are read in place. It takes any convolution. */
tn_status tn__cl_prepare_implicit(tn__cl *cl, const tn__kernel *kernel, const tn__cl_convolution *c,
                                  tn__cl_routine *routine);

/* Directly, where each group has one channel of x, and so too little depth for a product. */
tn_status tn__cl_prepare_depthwise(tn__cl *cl, const tn__kernel *kernel, const tn__cl_convolution *c,
                                   tn__cl_routine *routine);

#endif
