/* A handle is an index into the table, under a count of the times that entry has been used. An entry whose count
 * would wrap is retired, so no handle ever comes back. */
#include "runtime/handle.h"

#include "base/memory.h"

enum { INDEX_BITS = 28 };
#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define NEXT_USE (UINT64_C(1) << INDEX_BITS)
#define NO_MEMORY_HANDLE UINT64_C(1) /* every other has a count above 0 */

typedef struct entry {
    uint64_t handle; /* the one that is live, or else the next to be given out */
    tn__node *node;  /* NULL if it is free */
    size_t next_free;
} entry;

static entry *entries;
static size_t entry_count, entry_capacity, first_free = SIZE_MAX;
static uint64_t first_use = NEXT_USE; /* past all counts of the tables that were freed */

static tn__node no_memory_node = {.references = SIZE_MAX / 2, .failure = &tn__no_memory, .type = TN_F32};

tn_tensor tn__handle_new(tn__node *node) {
    if (node && first_free == SIZE_MAX && entry_count < INDEX_MASK &&
        tn__reserve(&entries, &entry_capacity, entry_count + 1, sizeof *entries) == TN_OK) {
        entries[entry_count] = (entry){first_use | entry_count, NULL, SIZE_MAX};
        first_free = entry_count++;
    }
    if (!node || first_free == SIZE_MAX) {
        tn__node_release(node);
        return (tn_tensor){NO_MEMORY_HANDLE};
    }
    entry *taken = &entries[first_free];
    first_free = taken->next_free;
    taken->node = node;
    return (tn_tensor){taken->handle};
}

tn__node **tn__handle_place(tn_tensor t) {
    size_t index = t.handle & INDEX_MASK;
    return index < entry_count && entries[index].handle == t.handle && entries[index].node ? &entries[index].node
                                                                                           : NULL;
}

tn__node *tn__handle_node(tn_tensor t) {
    tn__node **place = tn__handle_place(t);
    return place ? *place : t.handle == NO_MEMORY_HANDLE ? &no_memory_node : NULL;
}

void tn__handle_free(tn_tensor t) {
    if (!tn__handle_place(t))
        return;
    size_t index = t.handle & INDEX_MASK;
    tn__node *node = entries[index].node;
    entries[index].node = NULL;
    entries[index].handle += NEXT_USE;
    if (entries[index].handle < UINT64_MAX - NEXT_USE) {
        entries[index].next_free = first_free;
        first_free = index;
    }
    tn__node_release(node); /* last, because it may run a callback that frees handles */
}

void tn__handles_free_all(const tn_device *device) {
    for (size_t index = 0; index < entry_count; index++)
        if (entries[index].node && (!device || entries[index].node->device == device))
            tn__handle_free((tn_tensor){entries[index].handle});
    if (device)
        return;
    for (size_t index = 0; index < entry_count; index++) {
        if (entries[index].handle >= UINT64_MAX / 2) /* the table must go on remembering this one */
            return;
        if (first_use < (entries[index].handle & ~INDEX_MASK))
            first_use = entries[index].handle & ~INDEX_MASK;
    }
    tn__free(entries);
    entries = NULL;
    entry_count = entry_capacity = 0;
    first_free = SIZE_MAX;
}
