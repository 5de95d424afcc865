#include "plan/evaluate.h"

#include "base/memory.h"
#include <string.h>

enum { MAX_PLAN_NODES = 4096 };

/* Hands the failure of any node in the walk on to all that is computed from it. Returns whether there was one. */
static bool spread_failures(const tn__walk *walk) {
    bool any = false;
    for (size_t position = 0; position < walk->count; position++) {
        tn__node *node = walk->nodes[position];
        for (size_t i = 0; !tn__node_is_settled(node) && i < node->input_count; i++) {
            tn__failure *failure = tn__node_failure(node->inputs[i]);
            if (failure) {
                tn__node_settle(node, NULL, failure);
                any = true;
            }
        }
    }
    return any;
}

static bool is_exclusive(const tn__buffer *buffer) { return buffer && buffer->references == 1 && !buffer->give_back; }

/* Flags one node, after all its readers. A node outlives the plan unless each reference to it is doomed: held by a
 * node that does not, or by a detached one that is about to be stored and let go. */
static void flag_node(tn__planner *planner, size_t position) {
    tn__node *node = planner->walk.nodes[position];
    uint8_t *flags = &planner->flags[position];
    bool outlives = node->references > planner->doomed[position];
    if (tn__node_is_settled(node)) {
        *flags = !outlives && is_exclusive(node->buffer) ? TN__OVERWRITABLE : 0;
        return;
    }
    if (node->reread && outlives) {
        if (node->primitive == TN__NODE_VIEW)
            node->inputs[0]->reread = node->inputs[0]->ran;
        else if (node->input_count)
            *flags = TN__KEEP;
    }
    node->reread = false;
    if (!outlives || (node->primitive == TN__NODE_DETACH && *flags & TN__KEEP))
        for (size_t i = 0; i < node->input_count; i++)
            planner->doomed[node->inputs[i]->position]++;
}

/* Writing in place compares offsets. So a view may move from run to run only in memory that stays untouched, and an
 * update only in memory that nothing else reads. */
static bool may_shift(const tn__planner *planner, const tn__node *node) {
    if (node->buffer || !node->input_count || !node->inputs[0]->buffer)
        return false;
    if (node->primitive == TN__NODE_UPDATE)
        return node->inputs[0]->references == 1;
    return node->primitive == TN__NODE_VIEW && !(planner->flags[node->inputs[0]->position] & TN__OVERWRITABLE);
}

/* `spent` lists stored nodes that will forget their values after this plan. */
static tn_status flag_nodes(tn__planner *planner, size_t n, tn__node *const *roots, const tn__node *spent) {
    const tn__walk *walk = &planner->walk;
    TN__TRY(tn__reserve(&planner->flags, &planner->flags_capacity, walk->count, sizeof *planner->flags));
    TN__TRY(tn__reserve(&planner->doomed, &planner->doomed_capacity, walk->count, sizeof *planner->doomed));
    memset(planner->flags, 0, walk->count);
    memset(planner->doomed, 0, walk->count * sizeof *planner->doomed);
    for (size_t i = 0; i < n; i++)
        planner->flags[roots[i]->position] = TN__KEEP;
    for (size_t position = walk->count; position-- > 0;)
        flag_node(planner, position);
    for (; spent; spent = spent->next)
        if (tn__walk_has(walk, spent) && is_exclusive(spent->buffer))
            planner->flags[spent->position] = TN__OVERWRITABLE;

    for (size_t position = 0; position < walk->count; position++) {
        walk->nodes[position]->ran = true;
        if (may_shift(planner, walk->nodes[position]))
            planner->flags[position] |= TN__SHIFTED;
    }
    return TN_OK;
}

/* After a run that failed part way, the inputs of its outputs may be gone. */
static void fail_outputs(const tn__plan *plan, const tn__walk *walk, tn_status status) {
    tn__failure *failure = tn__failure_capture(status);
    for (size_t i = 0; i < plan->output_count; i++)
        tn__node_settle(walk->nodes[plan->outputs[i].node], NULL, failure);
    tn__failure_release(failure);
}

/* Narrows the roots to those that are not settled, and walks their work. None of it depends on a failure. */
static tn_status walk_work(tn__planner *planner, size_t *n, tn__node **roots) {
    TN__TRY(tn__tickets_make_room(planner->backend));
    do {
        size_t open = 0;
        for (size_t i = 0; i < *n; i++)
            if (!tn__node_is_settled(roots[i]))
                roots[open++] = roots[i];
        *n = open;
        TN__TRY(tn__walk_from(&planner->walk, *n, roots, TN__WORK));
    } while (spread_failures(&planner->walk));
    return TN_OK;
}

static tn_status run_walk(tn__planner *planner, size_t n, tn__node *const *roots, const tn__node *spent) {
    if (n == 0)
        return TN_OK;
    bool started;
    const tn__plan *plan;
    TN__TRY(flag_nodes(planner, n, roots, spent));
    TN__TRY(tn__plan_for(&planner->cache, planner->backend, &planner->walk, planner->flags, &plan));
    tn_status status = tn__plan_run(planner->backend, plan, &planner->walk, NULL, &started);
    if (status != TN_OK && started)
        fail_outputs(plan, &planner->walk, status);
    return status;
}

/* Runs a piece that is the last to read the nodes of the list `spent`. They then wait again, as history, so that a long
 * chain holds and copies no buffer for each of its pieces. */
static tn_status run_piece(tn__planner *planner, size_t n, tn__node **roots, tn__node *spent) {
    for (tn__node *node = spent; node; node = node->next)
        tn__node_retain(node);
    tn_status status = walk_work(planner, &n, roots);
    if (status == TN_OK)
        status = run_walk(planner, n, roots, spent);
    while (spent) {
        tn__node *node = spent;
        spent = node->next;
        tn__buffer_release(node->buffer);
        node->buffer = NULL;
        tn__node_release(node);
    }
    return status;
}

/* Stores, piece by piece, what later pieces of a long walk read. Storing a node frees none that come after it. */
static tn_status run_early_pieces(tn__planner *planner, const tn__walk *whole, const size_t *last_reader,
                                  tn__node **roots, tn__node **spent_by) {
    for (size_t start = 0, end; whole->count - start > MAX_PLAN_NODES; start = end) {
        size_t n = 0;
        end = start + MAX_PLAN_NODES;
        for (size_t position = start; position < end; position++) {
            tn__node *node = whole->nodes[position], **spent = &spent_by[last_reader[position] / MAX_PLAN_NODES];
            if (last_reader[position] < end || node->primitive == TN__NODE_VIEW || !node->input_count ||
                tn__node_is_settled(node))
                continue;
            roots[n++] = node;
            if (node->primitive != TN__NODE_DETACH && !node->reread) {
                node->next = *spent;
                *spent = node;
            }
        }
        TN__TRY(run_piece(planner, n, roots, spent_by[start / MAX_PLAN_NODES]));
    }
    return TN_OK;
}

/* Whatever reads a view reads the node behind it. The roots are read after the walk's end. */
static void find_last_readers(const tn__walk *walk, size_t n, tn__node *const *roots, size_t *last_reader) {
    for (size_t i = 0; i < n; i++)
        last_reader[roots[i]->position] = walk->count;
    for (size_t position = walk->count; position-- > 0;) {
        tn__node *const *inputs;
        size_t reader = walk->nodes[position]->primitive == TN__NODE_VIEW ? last_reader[position] : position;
        for (size_t i = 0; i < tn__edges_of(walk->nodes[position], TN__WORK, &inputs); i++)
            if (last_reader[inputs[i]->position] < reader)
                last_reader[inputs[i]->position] = reader;
    }
}

static tn_status shorten(tn__planner *planner, size_t n, tn__node *const *roots) {
    tn__walk whole = planner->walk;
    planner->walk = (tn__walk){0};
    size_t *last_reader = tn__allocate_zeroed(whole.count, sizeof *last_reader);
    tn__node **piece = tn__allocate(MAX_PLAN_NODES, sizeof(tn__node *));
    tn__node **spent_by = tn__allocate_zeroed(whole.count / MAX_PLAN_NODES + 1, sizeof(tn__node *));
    tn_status status = last_reader && piece && spent_by ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        find_last_readers(&whole, n, roots, last_reader);
        status = run_early_pieces(planner, &whole, last_reader, piece, spent_by);
    }
    tn__free(last_reader);
    tn__free(piece);
    tn__free(spent_by);
    tn__walk_free(&whole);
    return status;
}

tn_status tn__evaluate(tn__planner *planner, size_t n, tn__node **roots) {
    TN__TRY(walk_work(planner, &n, roots));
    if (planner->walk.count > MAX_PLAN_NODES) {
        TN__TRY(shorten(planner, n, roots));
        TN__TRY(walk_work(planner, &n, roots));
    }
    return run_walk(planner, n, roots, NULL);
}

/* Whether the stored nodes that end with this plan are just those that the roots replace. */
static bool find_heirs(const tn__planner *planner, size_t n, tn__node *const *roots, const tn__node *const *replaced,
                       int *heirs) {
    const tn__walk *walk = &planner->walk;
    for (size_t position = 0; position < walk->count; position++)
        heirs[position] = TN__NOWHERE;
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        size_t i = 0;
        if (!node->buffer)
            continue;
        while (i < n && replaced[i] != node)
            i++;
        if ((i < n) != (node->references == planner->doomed[position]))
            return false;
        if (i < n)
            heirs[roots[i]->position] = (int)position;
    }
    return true;
}

/* Two results may share a buffer where the values that they replace did not, or the reverse. */
static bool flags_hold(const tn__planner *planner, const int *heirs) {
    for (const int *heir = heirs; heir < heirs + planner->walk.count; heir++)
        if (*heir != TN__NOWHERE &&
            is_exclusive(planner->walk.nodes[*heir]->buffer) != (planner->flags[*heir] == TN__OVERWRITABLE))
            return false;
    return true;
}

static tn_status take_steps(tn__planner *planner, size_t n, tn__node *const *roots, const int *heirs, int64_t most,
                            int64_t *steps) {
    const tn__plan *plan = NULL;
    for (bool started; *steps < most; ++*steps) {
        if (!plan || !flags_hold(planner, heirs)) {
            TN__TRY(flag_nodes(planner, n, roots, NULL));
            TN__TRY(tn__plan_for(&planner->cache, planner->backend, &planner->walk, planner->flags, &plan));
        }
        if (plan->checks_indices) /* each run would need a ticket */
            break;
        TN__TRY(tn__plan_run(planner->backend, plan, &planner->walk, heirs, &started));
    }
    return TN_OK;
}

tn_status tn__run_ahead(tn__planner *planner, size_t n, tn__node **roots, const tn__node *const *replaced,
                        int64_t *steps) {
    int64_t most = *steps;
    size_t open = n;
    *steps = 0;
    TN__TRY(walk_work(planner, &open, roots));
    if (open < n || planner->walk.count > MAX_PLAN_NODES)
        return TN_OK;
    TN__TRY(flag_nodes(planner, n, roots, NULL));
    int *heirs = tn__allocate(planner->walk.count, sizeof *heirs);
    tn_status status = heirs ? TN_OK : tn__out_of_memory();
    if (heirs && find_heirs(planner, n, roots, replaced, heirs))
        status = take_steps(planner, n, roots, heirs, most, steps);
    tn__free(heirs);
    return status;
}

void tn__planner_empty(tn__planner *planner) {
    tn__plan_cache_empty(&planner->cache, planner->backend);
    tn__walk_free(&planner->walk);
    tn__free(planner->flags);
    tn__free(planner->doomed);
    *planner = (tn__planner){.backend = planner->backend};
}
