/* From nodes to stored values: the planner as the runtime sees it. */
#ifndef TN_PLAN_EVALUATE_H
#define TN_PLAN_EVALUATE_H

#include "plan/cache.h"

/* One for each device. Starts as {backend}. */
typedef struct tn__planner {
    tn__backend *backend;
    tn__plan_cache cache;
    tn__walk walk;
    uint8_t *flags;
    size_t *doomed; /* for each node, the references to it that end with this plan */
    size_t flags_capacity, doomed_capacity;
} tn__planner;

/* Queues the work that stores `roots`, to which the caller holds references, and spoils that array. A root that depends
 * on a failed node gets that failure, which is not this call's. If planning or allocating fails, the roots stay as they
 * were. */
tn_status tn__evaluate(tn__planner *planner, size_t n, tn__node **roots);

/* Where `roots` are one step of a loop, takes up to `*steps` steps before it, and says how many. Root i is the next
 * value of `replaced[i]`, a stored node that is only compared, so it may be freed or NULL. The roots are left waiting,
 * with later values in those nodes. That is unseen only if nothing else can reach them; otherwise no step is taken. */
tn_status tn__run_ahead(tn__planner *planner, size_t n, tn__node **roots, const tn__node *const *replaced,
                        int64_t *steps);

/* Frees the plans and all working memory. The planner stays usable. */
void tn__planner_empty(tn__planner *planner);

#endif
