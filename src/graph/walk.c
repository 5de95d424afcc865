#include "graph/walk.h"

#include "base/memory.h"

typedef struct tn__visit {
    tn__node *node;
    size_t next_input;
} tn__visit;

static uint64_t last_stamp;

static inline tn_status push(tn__walk *walk, size_t *depth, tn__node *node) {
    if (tn__walk_has(walk, node))
        return TN_OK;
    if (*depth == walk->stack_capacity)
        TN__TRY(tn__reserve(&walk->stack, &walk->stack_capacity, *depth + 1, sizeof *walk->stack));
    node->visit = walk->stamp;
    walk->stack[(*depth)++] = (tn__visit){node, 0};
    return TN_OK;
}

tn_status tn__walk_from(tn__walk *walk, size_t n, tn__node *const *roots, tn__edges edges) {
    walk->count = 0;
    walk->stamp = ++last_stamp;
    for (size_t root = 0; root < n; root++) {
        size_t depth = 0;
        TN__TRY(push(walk, &depth, roots[root]));
        while (depth) {
            tn__visit *top = &walk->stack[depth - 1];
            tn__node *const *inputs;
            if (top->next_input < tn__edges_of(top->node, edges, &inputs)) {
                TN__TRY(push(walk, &depth, inputs[top->next_input++]));
                continue;
            }
            if (walk->count == walk->capacity)
                TN__TRY(tn__reserve(&walk->nodes, &walk->capacity, walk->count + 1, sizeof(tn__node *)));
            top->node->position = (uint32_t)walk->count;
            walk->nodes[walk->count++] = top->node;
            depth--;
        }
    }
    return TN_OK;
}

/* A radix sort of nodes by serial, to and fro between two arrays. Returns the one that holds the result. */
static tn__node **sort_by_serial(tn__node **from, tn__node **to, size_t count) {
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < count; i++) {
        first = from[i]->serial < first ? from[i]->serial : first;
        last = from[i]->serial > last ? from[i]->serial : last;
    }
    for (int shift = 0; count && shift < 64 && (last - first) >> shift; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[((from[i]->serial - first) >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i]->serial - first) >> shift & 255]++] = from[i];
        tn__node **sorted = to;
        to = from, from = sorted;
    }
    return from;
}

tn_status tn__walk_sort(tn__walk *walk) {
    size_t total = walk->count, dated = 0;
    tn__node **room = tn__allocate(2 * total, sizeof(tn__node *));
    if (!room)
        return tn__out_of_memory();
    for (size_t i = 0, undated = total; i < total; i++) {
        tn__node *node = walk->nodes[i];
        if (node->input_count && !node->is_late && !tn__node_is_settled(node))
            room[dated++] = node;
        else
            undated--, room[undated] = room[total + undated] = node;
    }
    tn_status status = tn__walk_from(walk, total, sort_by_serial(room, room + total, dated), TN__WORK);
    tn__free(room);
    return status;
}

void tn__walk_renumber(const tn__walk *walk) {
    for (size_t position = 0; position < walk->count; position++) {
        walk->nodes[position]->visit = walk->stamp;
        walk->nodes[position]->position = (uint32_t)position;
    }
}

void tn__walk_free(tn__walk *walk) {
    tn__free(walk->nodes);
    tn__free(walk->stack);
    *walk = (tn__walk){0};
}
