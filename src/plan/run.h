/* Running an instance of a plan on a graph. */
#ifndef TN_PLAN_RUN_H
#define TN_PLAN_RUN_H

#include "plan/plan.h"

/* An output whose value becomes that of a stored node in the next run. */
typedef struct tn__carry {
    int from, to; /* slots */
} tn__carry;

typedef struct tn__run {
    tn__backend *backend;
    const tn__graph *graph;
    const tn__plan *plan;
    const tn__instance *instance;
    int64_t repeats; /* runs before the last, each of which hands on the `carries` */
    const tn__carry *carries;
    size_t carry_count;
} tn__run;

/* Queues the kernels without the graph's lock, and stores the outputs in their nodes, after which the walk may name
 * freed nodes. If it fails after memory may have been overwritten, the outputs get the failure. */
tn_status tn__run_plan(const tn__run *run);

#endif
