/* Work without history waits like any other, so that it fuses. But waiting holds its operands: a weight that was loaded
 * and cast holds the file's copy, and a loop that never reads holds all its steps. Such work is run early. */
#include "runtime/device.h"

enum { SEARCHED_NODES = 256 };

/* The bytes of the stored nodes that only this one keeps alive, as far as `*budget` lets the search go. */
static size_t bytes_held(const tn__node *node, int *budget) {
    size_t bytes = 0;
    for (size_t i = 0; i < node->input_count && --*budget > 0; i++) {
        const tn__node *input = node->inputs[i];
        if (input->references > 1 + (size_t)(i == 0 && node->input_count > 1 && node->inputs[1] == input))
            continue;
        bytes += input->buffer && input->buffer->references == 1 ? tn__node_bytes(input) : 0;
        bytes += tn__node_is_packed(input) ? 0 : bytes_held(input, budget);
    }
    return bytes;
}

static tn__node *waiting_node(size_t index) {
    const tn__handle_entry *entry = &tn__handles.entries[index];
    tn__node *node = entry->node;
    bool waits = node && !node->has_history && node->device && tn__node_waits(node);
    return waits && entry->thread == tn__thread_number() ? node : NULL;
}

/* A failure is left for whoever reads the value. */
void tn__reclaim(void) {
    size_t deepest = SIZE_MAX;
    uint32_t depth = TN__DEEPEST_WORK - 1;
    for (size_t index = 0; index < tn__handles.count; index++) {
        tn__node *node = waiting_node(index);
        int budget = SEARCHED_NODES;
        if (node && bytes_held(node, &budget) >= tn__node_bytes(node) + TN__LARGE_BUFFER / 2)
            tn__run_with_pending(node->device, 1, &node);
        else if (node && node->depth > depth)
            deepest = index, depth = node->depth;
    }
    tn__node *node = deepest < tn__handles.count ? waiting_node(deepest) : NULL;
    if (node)
        tn__run_with_pending(node->device, 1, &node);
}
