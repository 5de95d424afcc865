/* A plan: the kernels that compute one graph, with their buffers. It names nodes by their position in the graph's
 * walk, so it serves every graph of the same structure. */
#ifndef TN_PLAN_PLAN_H
#define TN_PLAN_PLAN_H

#include "graph/walk.h"

enum { TN__NOWHERE = -1 };

/* What a plan must know of each node, beyond the node itself. */
enum {
    TN__KEEP = 1,         /* store it */
    TN__OVERWRITABLE = 2, /* it is stored, and nothing can reach that memory after this plan */
    TN__SHIFTED = 4 /* a view or update whose offset may differ between runs, by multiples of TN__SHIFT_MULTIPLE */
};

/* One buffer of a run: that of a stored node, or else `bytes` from the pool. */
typedef struct tn__slot {
    int node;
    size_t bytes;
} tn__slot;

typedef struct tn__step {
    tn__routine *routine;
    int operand_count, scalar_count;
    int scratch;                  /* slot */
    int slots[TN__MAX_OPERANDS];  /* TN__NOWHERE for a position */
    int shifts[TN__MAX_OPERANDS]; /* the shifted node that each is reached through */
    int scalars[TN__MAX_SCALARS]; /* constant nodes */
} tn__step;

typedef struct tn__output {
    int node, slot;
    bool written; /* by this plan; else it shares a stored node's buffer */
} tn__output;

typedef struct tn__plan {
    tn__step *steps;
    tn__slot *slots;
    tn__output *outputs; /* in the order of the walk */
    size_t step_count, slot_count, output_count;
    bool checks_indices;
} tn__plan;

/* Plans and compiles the walk's nodes, which have the given flags. */
tn_status tn__plan_build(tn__backend *backend, const tn__walk *walk, const uint8_t *flags, tn__plan *plan);
void tn__plan_free(tn__backend *backend, tn__plan *plan);

/* Queues a plan for the walk's nodes and stores its outputs in them, after which the walk may name freed nodes. If it
 * fails, `*started` says whether any memory may have been overwritten.
 *
 * With `heirs` the graph stays as it is, ready to run again: the value of the output at position i goes instead into
 * the stored node at heirs[i], unless that is TN__NOWHERE. */
tn_status tn__plan_run(tn__backend *backend, const tn__plan *plan, const tn__walk *walk, const int *heirs,
                       bool *started);

#endif
