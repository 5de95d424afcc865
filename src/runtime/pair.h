/* A complex tensor is a pair of real ones. Operations work on the two parts, so no planner or back end meets a complex
 * type, and each part is stored by itself. Only outside Tenon do the parts take turns in memory.
 *
 * The parts are nodes of the pair's own, which no other tensor shares. So the gradient by a pair is that by its parts.
 * Call the functions on handles inside a frame; those on nodes need the lock, and give NULL without memory. */
#ifndef TN_RUNTIME_PAIR_H
#define TN_RUNTIME_PAIR_H

#include "graph/node.h"
#include "runtime/call.h"

typedef struct tn__complex {
    tn_tensor real, imaginary;
} tn__complex;

/* From two f32 or two f64 tensors of one shape and device, or from two weak scalars. */
tn_tensor tn__pair(tn_tensor real, tn_tensor imaginary);

/* The reverse. Any other tensor is its own real part, and its imaginary one is TN_NONE. */
tn__complex tn__unpair(tn_tensor t);

static inline bool tn__is_pair(const tn__node *node) { return node->primitive == TN__NODE_PAIR; }

/* A pair of two new nodes, whose references it takes over. */
tn__node *tn__pair_node(tn__node *real, tn__node *imaginary);

/* A pair without history over a buffer in which the parts take turns; and a real node that lays them out so. */
tn__node *tn__pair_in_buffer(tn_device *device, tn_dtype type, const tn_shape *shape, tn__buffer *buffer);
tn__node *tn__interleaved(const tn__node *pair);

#endif
