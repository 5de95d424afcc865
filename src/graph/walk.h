/* Listing a graph's nodes, inputs first, without recursion. */
#ifndef TN_GRAPH_WALK_H
#define TN_GRAPH_WALK_H

#include "graph/node.h"

typedef enum tn__edges {
    TN__WORK,    /* what a value is computed from: stops at settled nodes */
    TN__HISTORY, /* what gradients flow to: stops at nodes without history */
    TN__MAKING   /* what it takes to make a node again: its work, and the inputs of custom gradients */
} tn__edges;

/* Starts as {0}, and can be used again and again. It retains nothing. */
typedef struct tn__walk {
    tn__node **nodes;
    size_t count, capacity;
    uint64_t stamp;
    struct tn__visit *stack;
    size_t stack_capacity;
} tn__walk;

/* The inputs of a node along one kind of edge. */
static inline size_t tn__edges_of(const tn__node *node, tn__edges edges, tn__node *const **inputs) {
    *inputs = node->inputs;
    if (edges == TN__WORK || (edges == TN__MAKING && (node->primitive != TN__NODE_CUSTOM || tn__node_is_settled(node))))
        return tn__node_is_settled(node) ? 0 : node->input_count;
    if (node->primitive == TN__NODE_CUSTOM) {
        *inputs = node->with.custom->inputs;
        return node->with.custom->input_count + (edges == TN__MAKING);
    }
    return node->has_history ? node->input_count : 0;
}

/* Lists all that the roots reach. Each node's `position` then holds until any other walk. */
tn_status tn__walk_from(tn__walk *walk, size_t n, tn__node *const *roots, tn__edges edges);

/* Reorders a walk along TN__WORK: nodes come in the order that they were made, but one that is late or has no
 * inputs comes just before its first reader. */
tn_status tn__walk_sort(tn__walk *walk);

/* Gives the nodes their positions in this walk again, after other walks or a change of order. */
void tn__walk_renumber(const tn__walk *walk);

static inline bool tn__walk_has(const tn__walk *walk, const tn__node *node) { return node->visit == walk->stamp; }

void tn__walk_free(tn__walk *walk);

#endif
