/* The table from handles to nodes, and the scopes that own handles. All of it needs the lock. */
#ifndef TN_RUNTIME_HANDLE_H
#define TN_RUNTIME_HANDLE_H

#include "graph/node.h"
#include "runtime/storage.h"

#define TN__INDEX_MASK ((UINT64_C(1) << 28) - 1)
#define TN__NO_MEMORY_HANDLE UINT64_C(1) /* every other has a count above 0 */

typedef struct tn__handle_entry {
    uint64_t handle; /* the one that is live, or else the next to be given out */
    tn__node *node;  /* NULL if it is free */
    union {
        size_t next_free;
        uint64_t thread; /* that made it */
    };
} tn__handle_entry;

/* Only handle.c changes these. They show here because every operation looks up several handles. */
typedef struct tn__handle_table {
    tn__handle_entry *entries;
    size_t count;
} tn__handle_table;
extern tn__handle_table tn__handles;
extern tn__node tn__no_memory_node;

/* A handle that no scope owns. It takes over a reference to `node`, which may be NULL for lack of memory; then, or if
 * the table cannot grow, it is the static out-of-memory handle. */
tn_tensor tn__handle_new(tn__node *node);

/* The place that holds a handle's node, valid until the table changes; NULL for the static handle or a dead one. */
static inline tn__node **tn__handle_place(tn_tensor t) {
    size_t index = t.handle & TN__INDEX_MASK;
    tn__handle_entry *entry = index < tn__handles.count ? &tn__handles.entries[index] : NULL;
    return entry && entry->handle == t.handle && entry->node ? &entry->node : NULL;
}

/* The node of any live handle, error tensors included; else NULL. */
static inline tn__node *tn__handle_node(tn_tensor t) {
    tn__node **place = tn__handle_place(t);
    return place ? *place : t.handle == TN__NO_MEMORY_HANDLE ? &tn__no_memory_node : NULL;
}

/* Points a live handle at `node`, whose reference it takes over, and gives the caller the reference to the old one. */
tn__node *tn__handle_repoint(tn_tensor t, tn__node *node);

void tn__handle_free(tn_tensor t);

/* Frees every handle to a node of `device`. With NULL, frees all handles and the table. */
void tn__handles_free_all(const tn_device *device);

/* Records in the frame that a handle is dead, or its tensor's failure. */
void tn__refuse_handle(tn_tensor t);

/* The node of a tensor or weak scalar that has not failed. Else records why in the frame, and gives NULL. */
static inline tn__node *tn__node_of(tn_tensor t) {
    tn__node **place = tn__handle_place(t);
    if (place && !tn__node_failure(*place))
        return *place;
    tn__refuse_handle(t);
    return NULL;
}

/* The same, refusing a weak scalar. */
tn__node *tn__tensor_node_of(tn_tensor t);

/* Hands a node to the innermost scope, as tn__handle_new does, and records a failure that it carries. */
tn_tensor tn__publish(tn__node *node);

/* The same for a node that was just made, which must suit its device. */
tn_tensor tn__publish_new(tn__node *node);

/* A weak scalar of type f64, i64 or bool. */
tn_tensor tn__weak(tn_dtype type, tn__scalar value);

/* Converts a weak scalar's value. Raises TN_ERR_TYPE for an integer that does not fit. */
tn_status tn__weak_value(const tn__node *weak, tn_dtype type, tn__scalar *value);

/* Whether no scope of this thread was begun by tn_scope_begin_no_grad, inside the last tn__resume_history. */
bool tn__keeps_history(void);

/* Work without history that is this deep, or that alone holds a buffer this large, is not left waiting. */
enum { TN__DEEPEST_WORK = 4096, TN__LARGE_BUFFER = 1 << 18 };

/* Has tn__reclaim called when this thread next frees a handle or ends a scope, outside any frame. */
void tn__request_reclaim(void);
void tn__reclaim_if_requested(void);

/* Makes a failure the innermost scope's, unless it has one, and this thread's message. */
void tn__scope_fail(tn__failure *failure);

/* Frees this thread's bookkeeping if it has no scope open. */
void tn__scopes_trim(void);

#endif
