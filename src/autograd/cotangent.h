/* The sum of what a node's readers add to its gradient. A reader of a part adds to that part alone, so the gradient
 * through N slices of one tensor costs their elements, and not N times the tensor's. */
#ifndef TN_AUTOGRAD_COTANGENT_H
#define TN_AUTOGRAD_COTANGENT_H

#include "graph/node.h"

/* The parts of all the cotangents of one differentiation. Starts as {0}. */
typedef struct tn__parts {
    struct tn__part *all;
    size_t count, capacity;
} tn__parts;

/* Starts as {0}, which is zero. */
typedef struct tn__cotangent {
    tn_tensor whole;
    size_t last_part; /* counted from 1 */
} tn__cotangent;

/* Adds what the gradient `g` of `reader` gives its input `which`. */
tn_status tn__cotangent_add(tn__parts *parts, tn__cotangent *sum, tn__node *reader, size_t which, tn_tensor g);

/* Hands small parts of a view's cotangent on to its input's, where they can be found there. */
void tn__cotangent_pass_parts(tn__parts *parts, tn__cotangent *own, const tn__node *view, tn__cotangent *input);

/* Adds the parts to `whole`, and returns that; TN_NONE stands for zero. */
tn_tensor tn__cotangent_total(const tn__parts *parts, tn__cotangent *sum, const tn__node *node);

#endif
