/* The course of an evaluation, and how those of several threads keep out of each other's way. */
#include "plan/planner.h"

#include "base/memory.h"
#include <string.h>

tn_status tn__planner_take(tn__planners *planners, tn__planner **planner) {
    tn__planner **link = &planners->first;
    while (*link && (*link)->thread)
        link = &(*link)->next;
    if (!*link && !(*link = tn__allocate_zeroed(1, sizeof **link)))
        return tn__out_of_memory();
    *planner = *link;
    (*planner)->all = planners;
    (*planner)->cache.backend = planners->backend;
    (*planner)->thread = tn__thread_number();
    (*planner)->is_unfinished = false;
    return TN_OK;
}

static void free_outdated(tn__planners *planners) {
    for (tn__planner **link = &planners->first; *link;) {
        tn__planner *planner = *link;
        if (planner->thread || !planner->is_outdated) {
            link = &planner->next;
            continue;
        }
        *link = planner->next;
        tn__plan_cache_empty(&planner->cache);
        tn__walk_free(&planner->graph.walk);
        tn__free(planner->graph.flags);
        tn__free(planner->roots);
        tn__free(planner->tallies);
        tn__free(planner);
    }
}

void tn__planner_give_back(tn__planner *planner) {
    planner->thread = 0;
    tn__lock_notify();
    if (planner->is_outdated)
        free_outdated(planner->all);
}

void tn__planners_empty(tn__planners *planners) {
    for (tn__planner *planner = planners->first; planner; planner = planner->next)
        planner->is_outdated = true;
    free_outdated(planners);
}

bool tn__planners_are_busy(const tn__planners *planners) {
    for (const tn__planner *planner = planners->first; planner; planner = planner->next)
        if (planner->thread)
            return true;
    return false;
}

bool tn__is_in_use(const tn__planners *planners, const tn__node *node) {
    for (const tn__planner *planner = planners->first; planner; planner = planner->next)
        for (size_t position = 0; planner->is_running && position < planner->graph.walk.count; position++)
            if (planner->graph.walk.nodes[position] == node)
                return true;
    return false;
}

void tn__fail_roots(const tn__planners *planners, size_t n, tn__node *const *roots, tn_status status) {
    tn__failure *failure = tn__failure_capture(status);
    for (size_t i = 0; i < n; i++)
        if (!tn__node_is_settled(roots[i]) && !tn__is_in_use(planners, roots[i]))
            tn__node_settle(roots[i], NULL, failure);
    tn__failure_release(failure);
}

/* An abandoned planner may be half way through a change, so it is left where it lies, off the list. */
void tn__planners_abandon(tn__planners *planners) {
    for (tn__planner **link = &planners->first; *link;) {
        tn__planner *planner = *link;
        if (!planner->thread || planner->thread == tn__thread_number()) {
            link = &planner->next;
            continue;
        }
        *link = planner->next;
        if (planner->is_running)
            tn__fail_roots(planners, planner->root_count, planner->roots,
                           tn__raise(TN_ERR_DEVICE, "another thread was computing it when the process forked"));
    }
}

/* Whether another thread is computing or overwriting any node of the walk that was just made. */
static bool is_contested(const tn__planner *planner) {
    for (const tn__planner *other = planner->all->first; other; other = other->next) {
        for (size_t position = 0; other->is_running && position < other->graph.walk.count; position++) {
            const tn__node *node = other->graph.walk.nodes[position];
            if (tn__walk_has(&planner->graph.walk, node) &&
                (!tn__node_is_settled(node) || other->graph.flags[position] & TN__OVERWRITABLE))
                return true;
        }
    }
    return false;
}

/* Hands the failure of any node in the walk on to all that is computed from it. Returns whether there was one. */
static bool spread_failures(const tn__walk *walk) {
    size_t position = 0;
    while (position < walk->count && !tn__node_failure(walk->nodes[position]))
        position++;
    bool any = position < walk->count;
    for (; position < walk->count; position++) {
        tn__node *node = walk->nodes[position];
        for (size_t i = 0; !tn__node_is_settled(node) && i < node->input_count; i++)
            if (tn__node_failure(node->inputs[i]))
                tn__node_settle(node, NULL, tn__node_failure(node->inputs[i]));
    }
    return any;
}

/* A walk from the roots finishes one gradient before it starts the next, so all of a model's activations and cotangents
 * would wait for the last. In the order that it was made, a backward pass frees them layer by layer. */
static bool has_large_gradient(const tn__walk *walk) {
    enum { WORTH_SORTING = 1 << 16 }; /* elements of some value */
    bool has_gradient = false, is_large = false;
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        has_gradient |= node->is_gradient && !tn__node_is_settled(node);
        is_large |= node->count >= WORTH_SORTING || node->is_late;
    }
    return has_gradient && is_large;
}

tn_status tn__planner_walk(tn__planner *planner, size_t n, tn__node *const *roots) {
    tn__graph *graph = &planner->graph;
    TN__TRY(tn__reserve(&planner->roots, &planner->root_capacity, n, sizeof(tn__node *)));
    for (bool again = true; again;) {
        planner->root_count = 0;
        for (size_t i = 0; i < n; i++)
            if (!tn__node_is_settled(roots[i]))
                planner->roots[planner->root_count++] = roots[i];
        TN__TRY(tn__walk_from(&graph->walk, planner->root_count, planner->roots, TN__WORK));
        if (is_contested(planner))
            tn__lock_wait();
        else
            again = spread_failures(&graph->walk);
    }
    if (planner->root_count == 0)
        return TN_OK;
    if (has_large_gradient(&graph->walk))
        TN__TRY(tn__walk_sort(&graph->walk));
    TN__TRY(tn__reserve(&graph->flags, &planner->flag_capacity, graph->walk.count, sizeof *graph->flags));
    memset(graph->flags, 0, graph->walk.count);
    for (size_t i = 0; i < planner->root_count; i++)
        graph->flags[planner->roots[i]->position] = TN__KEEP;
    return tn__hoist_parts(graph);
}

tn_status tn__planner_plan(tn__planner *planner, tn__run *run) {
    *run = (tn__run){.backend = planner->all->backend, .graph = &planner->graph};
    planner->is_running = true;
    tn_status status = tn__plan_for(&planner->cache, &planner->graph, &run->plan, &run->instance);
    planner->is_running = status == TN_OK;
    return status;
}

tn_status tn__planner_run(tn__planner *planner, const tn__run *run) {
    tn_status status = tn__run_plan(run);
    planner->is_running = false;
    tn__lock_notify();
    return status;
}

tn_status tn__planner_evaluate(tn__planner *planner, size_t n, tn__node *const *roots) {
    if (planner->graph.walk.count > TN__MAX_PLAN_NODES) {
        TN__TRY(tn__planner_shorten(planner));
        TN__TRY(tn__planner_walk(planner, n, roots));
    }
    if (planner->root_count == 0)
        return TN_OK;
    tn__run run;
    TN__TRY(tn__planner_flag(planner, 0, NULL));
    TN__TRY(tn__planner_plan(planner, &run));
    return tn__planner_run(planner, &run);
}

static tn_status evaluate(tn__planners *planners, size_t n, tn__node *const *roots, bool is_unfinished) {
    tn__planner *planner;
    TN__TRY(tn__planner_take(planners, &planner));
    planner->is_unfinished = is_unfinished;
    tn_status status = tn__planner_walk(planner, n, roots);
    if (status == TN_OK)
        status = tn__planner_evaluate(planner, n, roots);
    tn__planner_give_back(planner);
    return status;
}

tn_status tn__evaluate(tn__planners *planners, size_t n, tn__node *const *roots) {
    return evaluate(planners, n, roots, false);
}

tn_status tn__evaluate_so_far(tn__planners *planners, size_t n, tn__node *const *roots) {
    return evaluate(planners, n, roots, true);
}
