/* What layers and losses share. Call these inside a frame, like those of ops/composite.h. */
#ifndef TN_NN_LAYER_H
#define TN_NN_LAYER_H

#include "base/memory.h"
#include "ops/composite.h"

/* Describes a tensor of floats. `role` is its name in messages. */
bool tn__inspect_floats(tn_tensor t, const char *role, tn__tensor_info *info);

/* Checks that `t` is TN_NONE, or floats of exactly this shape. */
bool tn__check_optional(tn_tensor t, const char *role, const tn_shape *shape);

/* Reads one number for `count` axes, or one for each, into the end of `pair`. Each lies between `least` and a limit
 * that keeps products of two from overflowing. */
bool tn__take_pair(const tn_shape *given, const char *role, int count, int64_t least, int64_t pair[2]);

/* Splits one number for three axes, or one for each, into that of the depth and those of a plane. TN_SCALAR stays. */
bool tn__split_triple(const tn_shape *given, const char *role, tn_shape *depth, tn_shape *plane);

/* A reshape that costs nothing if `t` has that shape already. */
tn_tensor tn__in_shape(tn_tensor t, tn_shape shape);

/* The views between [n, c, h, w] and [n, h, w, c]. Layers compute in the second order, so that their results lie in
 * memory as the next convolution wants them. */
tn_tensor tn__channels_last(tn_tensor t);
tn_tensor tn__channels_first(tn_tensor t);

#endif
