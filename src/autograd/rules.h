/* The gradient rules. Each builds ordinary operations, so gradients fuse and have gradients. */
#ifndef TN_AUTOGRAD_RULES_H
#define TN_AUTOGRAD_RULES_H

#include "ops/primitive.h"
#include "runtime/handle.h"

/* What the gradient `g` of a node that is no view adds to that of its input `which`, a float with elements: a tensor of
 * that input's shape and type, or TN_NONE for zero. Called inside a frame, with the lock held. */
tn_tensor tn__gradient_of_input(tn__node *node, size_t which, tn_tensor g);

/* The same for `y = function(a, b)`, before any broadcasting is undone. */
tn_tensor tn__gradient_of_function(tn__function function, size_t which, tn_tensor g, tn_tensor y, tn_tensor a,
                                   tn_tensor b);

/* The same for a view. If that is a proper part of its input, each element once, the
 * result is the gradient of that part alone, and `*region` says where it lies; else the region's rank is -1. */
tn_tensor tn__gradient_of_view(const tn__node *view, tn_tensor g, tn__layout *region);

/* What a node with a custom gradient gives its readers: itself, or if it is complex, a pair whose parts have it as
 * their history. So its callback gets one complex cotangent. Needs the lock. */
tn_tensor tn__custom_result(tn_tensor custom);

/* Zeros of a node's device, type and shape. */
static inline tn_tensor tn__zeros_for(const tn__node *node) {
    return tn__constant(node->device, node->type, node->shape, (tn__scalar){0});
}

#endif
