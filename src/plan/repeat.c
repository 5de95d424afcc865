/* One plan for many steps of a loop, such as a solver's. See tn__evaluate_repeatedly. */
#include "plan/planner.h"

#include "base/memory.h"

/* For each node of the graph: the position of the root that replaces it, or TN__NOWHERE. It fails unless those are
 * just the stored nodes that end with this plan, and no bad index can come into the loop. */
static bool find_successors(const tn__planner *planner, size_t n, tn__node *const *roots, const uint64_t *replaced,
                            int *successors) {
    const tn__walk *walk = &planner->graph.walk;
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        successors[position] = TN__NOWHERE;
        if (!node->buffer)
            continue;
        size_t i = 0;
        while (i < n && replaced[i] != node->serial)
            i++;
        if ((i < n) != (node->references == planner->tallies[position].dying) || node->buffer->fault_flags)
            return false;
        if (i < n)
            successors[position] = (int)roots[i]->position;
    }
    return true;
}

static const tn__output *output_at(const tn__plan *plan, int position) {
    const tn__output *output = plan->outputs;
    while (output->node != position)
        output++;
    return output;
}

/* Lists what each step hands to the next. It fails if the plan overwrites an input whose next value it would share. */
static bool find_carries(const int *successors, tn__run *run, tn__carry *carries) {
    const tn__plan *plan = run->plan;
    for (int slot = 0; slot < (int)plan->slot_count; slot++) {
        int node = plan->stored_node[slot];
        if (node == TN__NOWHERE || successors[node] == TN__NOWHERE)
            continue;
        const tn__output *output = output_at(plan, successors[node]);
        if (run->graph->flags[node] & TN__OVERWRITABLE && !output->written)
            return false;
        carries[run->carry_count++] = (tn__carry){plan->slot_of[output->value], slot};
    }
    for (const tn__carry *a = carries; a < carries + run->carry_count; a++)
        for (const tn__carry *b = carries; b < carries + run->carry_count; b++)
            if (a != b && a->from == b->from && run->graph->flags[plan->stored_node[a->to]] & TN__OVERWRITABLE)
                return false;
    run->carries = carries;
    return true;
}

static tn_status repeat(tn__planner *planner, size_t n, tn__node *const *roots, const uint64_t *replaced,
                        int64_t *steps) {
    int64_t wanted = *steps;
    *steps = 1;
    TN__TRY(tn__planner_walk(planner, n, roots));
    size_t count = planner->graph.walk.count;
    if (wanted == 1 || n == 0 || planner->root_count < n || count > TN__MAX_PLAN_NODES)
        return tn__planner_evaluate(planner, n, roots);

    int *successors = tn__allocate(count, sizeof *successors);
    tn__carry *carries = tn__allocate(n, sizeof *carries);
    tn_status status = successors && carries ? tn__planner_flag(planner, 0, NULL) : tn__out_of_memory();
    bool may_repeat = status == TN_OK && find_successors(planner, n, roots, replaced, successors);
    tn__run run;
    if (status == TN_OK)
        status = tn__planner_plan(planner, &run);
    if (status == TN_OK) {
        if (may_repeat && !run.plan->checks_indices && find_carries(successors, &run, carries))
            *steps = wanted;
        run.repeats = *steps - 1;
        status = tn__planner_run(planner, &run);
    }
    tn__free(successors);
    tn__free(carries);
    return status;
}

tn_status tn__evaluate_repeatedly(tn__planners *planners, size_t n, tn__node *const *roots, const uint64_t *replaced,
                                  int64_t *steps) {
    tn__planner *planner;
    TN__TRY(tn__planner_take(planners, &planner));
    tn_status status = repeat(planner, n, roots, replaced, steps);
    tn__planner_give_back(planner);
    return status;
}
