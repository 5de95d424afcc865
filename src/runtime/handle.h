/* The table from handles to nodes, and the scopes that own handles. All of it needs the lock. */
#ifndef TN_RUNTIME_HANDLE_H
#define TN_RUNTIME_HANDLE_H

#include "graph/node.h"
#include "runtime/storage.h"

/* A handle that no scope owns. It takes over a reference to `node`, which may be NULL for lack of memory; then, or if
 * the table cannot grow, it is the static out-of-memory handle. */
tn_tensor tn__handle_new(tn__node *node);

/* The place that holds a handle's node, valid until the table changes; NULL for the static handle or a dead one. */
tn__node **tn__handle_place(tn_tensor t);

/* The node of any live handle, error tensors included; else NULL. */
tn__node *tn__handle_node(tn_tensor t);

void tn__handle_free(tn_tensor t);

/* Frees every handle to a node of `device`. With NULL, frees all handles and the table. */
void tn__handles_free_all(const tn_device *device);

/* The node of a tensor or weak scalar that has not failed. Else records why in the frame, and gives NULL. */
tn__node *tn__node_of(tn_tensor t);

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

/* Makes a failure the innermost scope's, unless it has one, and this thread's message. */
void tn__scope_fail(tn__failure *failure);

/* Frees this thread's bookkeeping if it has no scope open. */
void tn__scopes_trim(void);

/* A number for the calling thread, and whether any other has ever used Tenon. */
uint64_t tn__thread_number(void);
bool tn__threads_are_many(void);

#endif
