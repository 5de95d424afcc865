/* A guess at the order of axes that the planner will give a value. Call it in a frame, under the lock. */
#ifndef TN_OPS_MEMORY_ORDER_H
#define TN_OPS_MEMORY_ORDER_H

#include <tenon/tensor.h>

/* Whether `t` will lie in memory with its last axis last, as far as a short look at its making shows. */
bool tn__is_row_major(tn_tensor t);

#endif
