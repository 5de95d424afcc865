/* From nodes to stored values: the planner as the runtime sees it.
 *
 * The caller holds the graph's lock, and references to the roots. Evaluating lets go of the lock while it compiles,
 * launches, or waits for another thread that is computing some of the same nodes. */
#ifndef TN_PLAN_EVALUATE_H
#define TN_PLAN_EVALUATE_H

#include "graph/node.h"

/* A device's planners: one for each evaluation that was ever under way at once. Starts as {backend}. */
typedef struct tn__planners {
    tn__backend *backend;
    struct tn__planner *first;
} tn__planners;

/* Queues the work that stores `roots`. A root that depends on a failed node gets that failure, which is not this
 * call's. If planning or allocating fails, the roots stay as they were. */
tn_status tn__evaluate(tn__planners *planners, size_t n, tn__node *const *roots);

/* The same for a graph that is still being built. It also stores the small values that further work can reach. */
tn_status tn__evaluate_so_far(tn__planners *planners, size_t n, tn__node *const *roots);

/* Evaluates `roots` as the body of a loop, with one plan for all its steps. In each step but the first, root i of the
 * step before takes the place of the stored node whose serial is `replaced[i]`. The roots get the last step's values.
 *
 * It takes `*steps` steps if the stored nodes that end with the plan are just the replaced ones, so that nothing could
 * tell this from building each step's graph. Otherwise it takes one, and says so. */
tn_status tn__evaluate_repeatedly(tn__planners *planners, size_t n, tn__node *const *roots, const uint64_t *replaced,
                                  int64_t *steps);

/* Gives the failure that was just raised to those of `roots` that no thread has computed or is computing. */
void tn__fail_roots(const tn__planners *planners, size_t n, tn__node *const *roots, tn_status status);

bool tn__planners_are_busy(const tn__planners *planners);

/* Frees the plans and all working memory: now, or when an evaluation under way ends. */
void tn__planners_empty(tn__planners *planners);

/* In the child of a fork: fails the work of the threads that it lacks. */
void tn__planners_abandon(tn__planners *planners);

#endif
