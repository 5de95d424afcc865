/* A handle is an index into the table, under a count of the times that entry has been used. An entry whose count
 * would wrap is retired, so no handle ever comes back. */
#include "runtime/handle.h"

#include "base/memory.h"

#define NEXT_USE (TN__INDEX_MASK + 1)

tn__handle_table tn__handles;
static size_t capacity, first_free = SIZE_MAX;
static uint64_t first_use = NEXT_USE; /* past all counts of the tables that were freed */

tn__node tn__no_memory_node = {.references = SIZE_MAX / 2, .failure = &tn__no_memory, .type = TN_F32};

tn_tensor tn__handle_new(tn__node *node) {
    if (node && first_free == SIZE_MAX && tn__handles.count < TN__INDEX_MASK &&
        tn__reserve(&tn__handles.entries, &capacity, tn__handles.count + 1, sizeof *tn__handles.entries) == TN_OK) {
        tn__handles.entries[tn__handles.count] = (tn__handle_entry){first_use | tn__handles.count, NULL, {SIZE_MAX}};
        first_free = tn__handles.count++;
    }
    if (!node || first_free == SIZE_MAX) {
        tn__node_release(node);
        return (tn_tensor){TN__NO_MEMORY_HANDLE};
    }
    tn__handle_entry *taken = &tn__handles.entries[first_free];
    first_free = taken->next_free;
    taken->node = node;
    taken->thread = tn__thread_number();
    node->handles++;
    return (tn_tensor){taken->handle};
}

tn__node *tn__handle_repoint(tn_tensor t, tn__node *node) {
    tn__node **place = tn__handle_place(t), *old = *place;
    *place = node;
    node->handles++;
    old->handles--;
    return old;
}

void tn__handle_free(tn_tensor t) {
    if (!tn__handle_place(t))
        return;
    size_t index = t.handle & TN__INDEX_MASK;
    tn__node *node = tn__handles.entries[index].node;
    tn__handles.entries[index].node = NULL;
    tn__handles.entries[index].handle += NEXT_USE;
    if (tn__handles.entries[index].handle < UINT64_MAX - NEXT_USE) {
        tn__handles.entries[index].next_free = first_free;
        first_free = index;
    }
    if (--node->handles == 0 && node->references > 1 && node->buffer && node->buffer->bytes >= TN__LARGE_BUFFER)
        tn__request_reclaim();
    tn__node_release(node);
}

void tn__handles_free_all(const tn_device *device) {
    for (size_t index = 0; index < tn__handles.count; index++)
        if (tn__handles.entries[index].node && (!device || tn__handles.entries[index].node->device == device))
            tn__handle_free((tn_tensor){tn__handles.entries[index].handle});
    if (device)
        return;
    for (size_t index = 0; index < tn__handles.count; index++) {
        if (tn__handles.entries[index].handle >= UINT64_MAX / 2) /* the table must go on remembering this one */
            return;
        if (first_use < (tn__handles.entries[index].handle & ~TN__INDEX_MASK))
            first_use = tn__handles.entries[index].handle & ~TN__INDEX_MASK;
    }
    tn__free(tn__handles.entries);
    tn__handles.entries = NULL;
    tn__handles.count = capacity = 0;
    first_free = SIZE_MAX;
}
