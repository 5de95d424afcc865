/* The memory behind tensors, for code that fills it, lends it out or runs kernels of its own on it. Call these inside
 * a frame; see call.h. Each takes the lock itself; hold it around direct use of a buffer. */
#ifndef TN_RUNTIME_STORAGE_H
#define TN_RUNTIME_STORAGE_H

#include "backend/buffer.h"
#include "base/lock.h"
#include "runtime/call.h"

/* The back end of a device, or raises why it cannot be used: closed, or disabled. */
tn_status tn__device_backend(tn_device *device, tn__backend **backend);

/* These three need the lock. The first keeps a device's memory and back end alive, though another thread closes it. */
void tn__device_hold(tn_device *device);
void tn__device_drop(tn_device *device);

/* Waits for the device, and lets other threads work meanwhile. Fails if one of them closed it. */
tn_status tn__device_wait(tn_device *device);

/* Makes a device of an open back end, which it owns from then on, even if this fails. */
tn_status tn__device_adopt(tn__backend *backend, tn_device **device);

/* Drops the device's cached plans, so that kernels are chosen afresh. */
void tn__device_forget_plans(tn_device *device);

/* Something that holds resources of a device outside tensors. `close` is called under the lock when the device closes,
 * before its back end does, unless the dependent was removed. */
typedef struct tn__dependent {
    void (*close)(struct tn__dependent *dependent);
    struct tn__dependent *next;
} tn__dependent;
void tn__device_add_dependent(tn_device *device, tn__dependent *dependent);
void tn__device_remove_dependent(tn_device *device, tn__dependent *dependent);

/* A tensor without history over a dense buffer. It takes over the caller's reference, even if it fails. */
tn_tensor tn__from_buffer(tn_device *device, tn_dtype type, tn_shape shape, tn__buffer *buffer);

/* A new tensor whose bytes `fill` writes in order, in one or more pieces of whole elements. On `host` the one piece is
 * the tensor's own memory. `fill` runs without the lock, and raises its own failures. Bool bytes must be 0 or 1. */
tn_tensor tn__from_stream(tn_device *device, tn_dtype type, tn_shape shape,
                          tn_status (*fill)(void *piece, size_t bytes, void *user), void *user);

/* The reverse: evaluates `t` and shows its row-major bytes to `drain`. */
tn_status tn__read_stream(tn_tensor t, tn_status (*drain)(const void *piece, size_t bytes, void *user), void *user);

/* This and tn__buffer_to_write let go of the lock while they evaluate, even if the caller holds it.
 *
 * Evaluates `t`, with the pending assignments, and gives a reference to a buffer that holds it densely from `*offset`
 * bytes on. If `offset` is NULL it must start at 0. A view that does not lie so is copied, or is TN_ERR_ARGUMENT
 * unless `may_copy`. It does not wait: the buffer may carry fault flags. The reference keeps it from being overwritten.
 */
tn_status tn__buffer_of(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset);

/* The buffer in which `t` is stored, lent for as long as the caller holds the lock; else NULL. It evaluates nothing. */
tn__buffer *tn__stored_buffer(tn_tensor t);

/* For a write through `t`: points it at a value without history in a dense buffer that nothing else can see, and lends
 * that buffer for as long as the caller holds the lock. A value that is shared is copied first, or is TN_ERR_ARGUMENT
 * unless `may_copy`. */
tn_status tn__buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer);

/* Queues this thread's pending assignments as the body of a loop, for `*steps` steps or else for one, and says which;
 * see tn__evaluate_repeatedly. The calls that made them must not have stored any value, nor assigned a stored one. */
tn_status tn__repeat_pending(tn_device *device, int64_t *steps);

#endif
