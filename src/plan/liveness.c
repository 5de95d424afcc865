/* Decides what a plan stores beside its roots, and which memory it may overwrite.
 *
 * A node outlives the plan unless each reference to it is dying: held by a node that does not outlive it, or by one
 * without history that is about to be stored and let go. Of the nodes that outlive it, a plan stores those that have
 * shown that they are read again:
 *
 *   - the state of a loop, and what is small and can be reached in an unfinished graph, the first time that it is
 *     computed;
 *   - whatever new work reads of old work, and any matmul, convolution, reduction or the like, the second time;
 *   - anything else that can be reached from outside the graph, the third time. */
#include "plan/planner.h"

#include "base/memory.h"
#include <string.h>

enum { LARGEST_LEFTOVER = 1 << 18 }; /* elements */

static bool is_exclusive(const tn__buffer *buffer) { return buffer && buffer->references == 1 && !buffer->give_back; }

static bool is_wanted_again(const tn__planner *planner, const tn__node *node, const tn__tally *tally) {
    if (tn__node_is_packed(node))
        return false;
    bool is_reachable = node->references > tally->readers;
    if (planner->is_unfinished && (is_reachable || tally->is_viewed) && node->count <= LARGEST_LEFTOVER)
        return true;
    bool is_costly = tn__primitives[node->primitive].role == TN__HEAVY && !tn__has_trait(node->primitive, TN__IN_PLACE);
    return (node->is_state && is_reachable) || (node->runs > 0 && (tally->is_reread || is_costly)) ||
           (node->runs > 1 && is_reachable);
}

/* Flags one node, after all its readers. */
static void flag_node(tn__planner *planner, size_t position) {
    tn__node *node = planner->graph.walk.nodes[position];
    tn__tally *tallies = planner->tallies;
    uint8_t *flags = &planner->graph.flags[position];
    bool outlives = node->references > tallies[position].dying;
    if (tn__node_is_settled(node)) {
        *flags = !outlives && is_exclusive(node->buffer) ? TN__OVERWRITABLE : 0;
        return;
    }
    bool hands_on = false; /* a view is served by storing its input */
    if (outlives && node->input_count && !(*flags & TN__KEEP) && is_wanted_again(planner, node, &tallies[position])) {
        hands_on = node->primitive == TN__NODE_VIEW && !(*flags & TN__COPY_OUT);
        if (!hands_on)
            *flags |= node->inlining == TN__INLINE_ALWAYS && !node->is_state ? TN__KEEP_IF_COMPUTED : TN__KEEP;
    }
    bool lets_go = !outlives || (!node->has_history && *flags & TN__KEEP);
    for (size_t i = 0; i < node->input_count; i++) {
        tn__tally *input = &tallies[node->inputs[i]->position];
        input->readers++;
        input->dying += lets_go;
        input->is_reread |= node->runs == 0 || hands_on;
        input->is_viewed |= hands_on;
    }
    if (node->runs < 2)
        node->runs++;
}

/* Writing in place compares offsets. So a view may move from run to run only in memory that stays untouched, and an
 * update only in memory that nothing else reads. */
static bool may_shift(const tn__graph *graph, const tn__node *node) {
    if (!tn__primitives[node->primitive].has_layout || node->buffer || !node->inputs[0]->buffer)
        return false;
    if (node->primitive == TN__NODE_UPDATE)
        return node->inputs[0]->references == 1;
    return node->primitive == TN__NODE_VIEW && !(graph->flags[node->inputs[0]->position] & TN__OVERWRITABLE);
}

tn_status tn__planner_flag(tn__planner *planner, size_t spent_count, tn__node *const *spent) {
    tn__graph *graph = &planner->graph;
    TN__TRY(tn__reserve(&planner->tallies, &planner->tally_capacity, graph->walk.count, sizeof *planner->tallies));
    memset(planner->tallies, 0, graph->walk.count * sizeof *planner->tallies);
    for (size_t position = graph->walk.count; position-- > 0;)
        flag_node(planner, position);
    for (size_t i = 0; i < spent_count; i++)
        if (tn__walk_has(&graph->walk, spent[i]) && is_exclusive(spent[i]->buffer) &&
            !tn__is_in_use(planner->all, spent[i]))
            graph->flags[spent[i]->position] = TN__OVERWRITABLE;
    for (size_t position = 0; position < graph->walk.count; position++)
        if (may_shift(graph, graph->walk.nodes[position]))
            graph->flags[position] |= TN__SHIFTED;
    return TN_OK;
}
