/* Cheap formulas of stored values: a cast, a scaling, weights unpacked from bytes. Matmuls and gathers compute such an
 * operand as they read it, since storing it would cost more than they do. Call these in a frame, under the lock. */
#ifndef TN_OPS_FORMULA_H
#define TN_OPS_FORMULA_H

#include "graph/node.h"

typedef struct tn__formula {
    bool is_cheap;  /* and more than a view with constant strides */
    bool is_packed; /* it is cheap, and much larger than what it loads, so it should never be stored */
    tn__inlining inlining;
} tn__formula;

tn__formula tn__formula_of(const tn__node *node);

/* Whether a node is in memory, or will be whatever reads it. */
bool tn__is_formula_leaf(const tn__node *node);

/* Asks the planner to compute `t` inside its readers, and returns it. */
tn_tensor tn__inlined(tn_tensor t, tn__inlining inlining);

/* The same if its device has arithmetic to spare, for a small value that would else take a launch. */
tn_tensor tn__recomputed(tn_tensor t);

/* `value`, with the history of `plain`: the same value written the usual way, which is never computed. */
tn_tensor tn__standing_for(tn_tensor value, tn_tensor plain);

#endif
