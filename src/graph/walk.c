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
