/* A plan: the kernels that compute one graph, with their buffers. It names nodes by their position in the graph's
 * walk, so it serves every graph of the same structure. Sizes are its arguments: binding them gives an instance. */
#ifndef TN_PLAN_PLAN_H
#define TN_PLAN_PLAN_H

#include "graph/walk.h"

enum { TN__NOWHERE = -1 };

/* What a plan must know of each node, beyond the node itself. */
enum {
    TN__KEEP = 1,             /* store it */
    TN__KEEP_IF_COMPUTED = 2, /* store it, unless its readers only compute it as they load */
    TN__OVERWRITABLE = 4,     /* it is stored, and nothing can reach that memory after this plan */
    TN__SHIFTED = 8,          /* a view or update whose offset may move by multiples of TN__SHIFT_MULTIPLE */
    TN__COPY_OUT = 16         /* a small part of something that an update is about to overwrite */
};

/* The work that waits for some roots. */
typedef struct tn__graph {
    tn__walk walk;
    uint8_t *flags;
} tn__graph;

/* One kernel's launch. */
typedef struct tn__step {
    int group;
    bool is_copy; /* of the value that its group changes in part, and not the group itself */
    tn__joining joining;
    int operand_count, scalar_count;
    int64_t first_columns;        /* of its kernel, at the sizes that the plan was made for */
    int scratch;                  /* slot */
    int values[TN__MAX_OPERANDS]; /* TN__NOWHERE for an operand without memory */
    int shifts[TN__MAX_OPERANDS]; /* the shifted node that each is reached through */
    int scalars[TN__MAX_SCALARS]; /* constant nodes */
} tn__step;

typedef struct tn__output {
    int node, value;
    bool written; /* by this plan; else it shares a stored node's buffer */
} tn__output;

/* A slot is one buffer of a run: that of a stored node, or else one from the pool. */
typedef struct tn__plan {
    tn__step *steps;
    tn__output *outputs; /* in the order of the walk */
    int *slot_of;        /* each value */
    int *stored_node;    /* of each slot, or TN__NOWHERE */
    size_t step_count, slot_count, output_count;
    bool checks_indices;
    struct tn__draft *draft; /* what it takes to bind other sizes; NULL if it was not kept */
} tn__plan;

/* A plan with its sizes. Instances share the routines that are the same in both. */
typedef struct tn__instance {
    tn__routine **routines; /* of each step */
    size_t *bytes;          /* of each slot */
} tn__instance;

/* These two let go of the graph's lock while they compile, which spoils the nodes' positions. */

/* Plans a graph, and binds its own sizes. */
tn_status tn__plan_build(tn__backend *backend, const tn__graph *graph, tn__plan *plan, tn__instance *instance);

/* Binds the sizes of another graph of the plan's structure. `last` is the instance that this call or the one above made
 * last, or NULL; `resized` then tells which nodes differ from its own. If the plan's kernels are not valid for these
 * sizes, the result is TN_OK without `*fits`, and there is no last instance any more. */
tn_status tn__plan_bind(tn__backend *backend, const tn__graph *graph, const tn__plan *plan, const tn__instance *last,
                        const bool *resized, tn__instance *instance, bool *fits);

void tn__instance_free(tn__backend *backend, const tn__plan *plan, tn__instance *instance);
void tn__plan_forget_draft(tn__plan *plan);
void tn__plan_free(tn__plan *plan);

#endif
