/* One evaluation under way, and its stages. */
#ifndef TN_PLAN_PLANNER_H
#define TN_PLAN_PLANNER_H

#include "plan/cache.h"
#include "plan/evaluate.h"
#include "plan/run.h"

/* A longer graph runs in pieces. */
enum { TN__MAX_PLAN_NODES = 4096 };

/* Of the references to a node. */
typedef struct tn__tally {
    uint32_t readers; /* those that the walk holds */
    uint32_t dying;   /* those that end with this plan */
    bool is_reread;   /* a reader that has never run is among them */
    bool is_viewed;   /* a view that is wanted again is among them */
} tn__tally;

typedef struct tn__planner {
    tn__planners *all;
    struct tn__planner *next;
    uint64_t thread; /* that has taken it, or 0 */
    bool is_running; /* its graph's nodes are not to be computed, nor its inputs overwritten, by any other */
    bool is_outdated;
    bool is_unfinished; /* its graph is; see tn__evaluate_so_far */

    tn__plan_cache cache;
    tn__graph graph;
    tn__node **roots; /* those of the graph, none of them settled */
    tn__tally *tallies;
    size_t root_count, root_capacity, flag_capacity, tally_capacity;
} tn__planner;

/* evaluate.c */

tn_status tn__planner_take(tn__planners *planners, tn__planner **planner);
void tn__planner_give_back(tn__planner *planner);

/* Makes the graph of the work that `roots` wait for. None of it depends on a failure, or is in another's hands. Of its
 * flags, only TN__KEEP of the roots and TN__COPY_OUT are set. */
tn_status tn__planner_walk(tn__planner *planner, size_t n, tn__node *const *roots);

/* Finds the plan for the graph, whose flags are complete, and takes the graph in hand until tn__planner_run. */
tn_status tn__planner_plan(tn__planner *planner, tn__run *run);
tn_status tn__planner_run(tn__planner *planner, const tn__run *run);

/* Whether any running planner's graph has this node. */
bool tn__is_in_use(const tn__planners *planners, const tn__node *node);

/* Evaluates the graph that was walked, however long it is. */
tn_status tn__planner_evaluate(tn__planner *planner, size_t n, tn__node *const *roots);

/* liveness.c: completes the graph's flags, and the tallies. The `spent` nodes will forget their values afterwards. */
tn_status tn__planner_flag(tn__planner *planner, size_t spent_count, tn__node *const *spent);

/* hoist.c: sets TN__COPY_OUT, and moves those nodes ahead of the update that would overwrite them. */
tn_status tn__hoist_parts(tn__graph *graph);

/* pieces.c: stores enough of a long graph that the rest is short. */
tn_status tn__planner_shorten(tn__planner *planner);

#endif
