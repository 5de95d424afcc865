/* The quantised formats. A tensor's blocks are stored as planes, one for each field of a block, and its value is a lazy
 * formula of those. Call these inside a frame. */
#ifndef TN_OPS_QUANTIZED_H
#define TN_OPS_QUANTIZED_H

#include "ops/composite.h"
#include <tenon/quantize.h>

/* The bytes of a tensor's blocks in a file. Raises if there is no such format, or `shape` is no whole blocks. */
tn_status tn__quantized_bytes(tn_quantization format, const tn_shape *shape, uint64_t *bytes);

/* The shape of a plane: the tensor's first axis, the blocks in each index of that, and then a block's `field`. */
tn_shape tn__plane_shape(tn_quantization format, const tn_shape *shape, tn_shape field);

/* The formula of stored planes, which are in the order and the shapes of the format's fields. */
tn_tensor tn__unpacked(tn_quantization format, const tn_shape *shape, const tn_tensor *planes);

#endif
