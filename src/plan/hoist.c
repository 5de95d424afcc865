/* An update runs in place only once nothing needs the old value. Where all that is needed of it later is a few small
 * parts, as in the gradient of a loop that fills an array, copying those out first spares a copy of the whole. */
#include "plan/planner.h"

#include "base/memory.h"
#include <string.h>

enum { LEAST_WHOLE = 1024, MOST_SHARE = 4 }; /* in elements; a part is at most the whole over that */

typedef struct note {
    int writer;      /* the first update of its memory */
    int last_use;    /* the last kernel that reads it, or computes it from its inputs */
    int before;      /* the update that it moves ahead of */
    int first, next; /* of the nodes that move ahead of it, and of the same update */
} note;

/* The node whose memory holds all this one's elements, in their order. */
static const tn__node *holder_of(const tn__node *node, bool *is_shared) {
    for (;; node = node->inputs[0]) {
        *is_shared |= node->references > 1;
        bool is_alias = tn__primitives[node->primitive].role == TN__ALIAS && !tn__node_is_settled(node);
        if (!is_alias || (node->primitive == TN__NODE_VIEW && !tn__node_is_reshape(node)))
            return node;
    }
}

/* The memory that a node would overwrite, if it is large and may have other readers. */
static const tn__node *contested_memory(const tn__node *node) {
    if (!tn__has_trait(node->primitive, TN__IN_PLACE) || tn__node_is_settled(node) || node->count < LEAST_WHOLE)
        return NULL;
    bool is_shared = false;
    const tn__node *holder = holder_of(node->inputs[0], &is_shared);
    return is_shared ? holder : NULL;
}

/* The memory that a node reads a small part of, or NULL. */
static const tn__node *whole_of(const tn__node *node) {
    bool picks = node->primitive == TN__NODE_VIEW || node->primitive == TN__NODE_GATHER, is_shared = false;
    return picks && node->count <= node->inputs[0]->count / MOST_SHARE ? holder_of(node->inputs[0], &is_shared) : NULL;
}

/* Finds the last uses, and the parts that are needed after their memory's update. */
static void find_late_parts(const tn__graph *graph, note *notes) {
    for (int position = (int)graph->walk.count - 1; position >= 0; position--) {
        const tn__node *node = graph->walk.nodes[position];
        note *own = &notes[position];
        if (tn__node_is_settled(node))
            continue;
        bool is_kernel = graph->flags[position] & TN__KEEP || tn__primitives[node->primitive].role == TN__HEAVY;
        int reads_at = is_kernel ? position : own->last_use;
        const tn__node *whole = whole_of(node);
        int writer = whole ? notes[whole->position].writer : TN__NOWHERE;
        bool has_index_in_time = node->input_count < 2 || (int)node->inputs[1]->position < writer;
        if (writer != TN__NOWHERE && reads_at > writer && has_index_in_time)
            reads_at = own->before = writer;
        for (size_t i = 0; i < node->input_count; i++) {
            note *input = &notes[node->inputs[i]->position];
            input->last_use = (int)tn__max(input->last_use, reads_at);
            if (own->before != TN__NOWHERE && (int)node->inputs[i]->position > own->before)
                input->before = own->before; /* an alias on the way to the memory */
        }
        if (own->before != TN__NOWHERE && position > own->before) {
            own->next = notes[own->before].first;
            notes[own->before].first = position;
        }
    }
}

static void flag_late_parts(tn__graph *graph, const note *notes) {
    for (size_t position = 0; position < graph->walk.count; position++) {
        const tn__node *whole = notes[position].before == TN__NOWHERE ? NULL : whole_of(graph->walk.nodes[position]);
        if (whole && notes[whole->position].last_use <= notes[position].before)
            graph->flags[position] |= TN__COPY_OUT;
    }
}

static void reorder(tn__graph *graph, const note *notes, tn__node **nodes, uint8_t *flags) {
    size_t count = graph->walk.count, end = 0;
    memcpy(nodes, graph->walk.nodes, count * sizeof(tn__node *));
    memcpy(flags, graph->flags, count);
    for (int position = 0; position < (int)count; position++) {
        for (int moved = notes[position].first; moved != TN__NOWHERE; moved = notes[moved].next) {
            graph->walk.nodes[end] = nodes[moved];
            graph->flags[end++] = flags[moved];
        }
        if (notes[position].before == TN__NOWHERE || notes[position].before > position) {
            graph->walk.nodes[end] = nodes[position];
            graph->flags[end++] = flags[position];
        }
    }
    tn__walk_renumber(&graph->walk);
}

tn_status tn__hoist_parts(tn__graph *graph) {
    size_t count = graph->walk.count, first = 0;
    while (first < count && !contested_memory(graph->walk.nodes[first]))
        first++;
    if (first == count)
        return TN_OK;
    note *notes = tn__allocate(count, sizeof *notes);
    tn__node **nodes = tn__allocate(count, sizeof(tn__node *));
    uint8_t *flags = tn__allocate(count, sizeof *flags);
    tn_status status = notes && nodes && flags ? TN_OK : tn__out_of_memory();
    if (notes && nodes && flags) {
        for (size_t position = 0; position < count; position++) {
            notes[position] = (note){TN__NOWHERE, TN__NOWHERE, TN__NOWHERE, TN__NOWHERE, TN__NOWHERE};
            const tn__node *memory = contested_memory(graph->walk.nodes[position]);
            if (memory && notes[memory->position].writer == TN__NOWHERE)
                notes[memory->position].writer = (int)position;
        }
        find_late_parts(graph, notes);
        flag_late_parts(graph, notes);
        reorder(graph, notes, nodes, flags);
    }
    tn__free(notes);
    tn__free(nodes);
    tn__free(flags);
    return status;
}
