/* Getting at the memory behind a tensor, for code outside the planner. Call these inside a frame, holding the lock. */
#ifndef TN_INTEROP_ACCESS_H
#define TN_INTEROP_ACCESS_H

#include "runtime/storage.h"
#include <tenon/transfer.h>

/* Gives a buffer an allocation of its own, which the interop calls and everybody outside Tenon need. If others have
 * the buffer too it may let go of the lock, so the caller then holds a reference to it, and holds the device. */
tn_status tn__isolate(tn__buffer *buffer);

/* The bytes of a tensor that is about to be made, or raises why this device cannot have it. */
tn_status tn__check_new_tensor(const tn__backend *backend, tn_dtype type, const tn_shape *shape, size_t *bytes);

/* As tn__buffer_of, for contents that leave the runtime's sight: it first raises any bad index that they depend on. */
tn_status tn__verified_buffer(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset);

/* The same, for a caller that holds the device and is about to wait for the contents. If there are other threads, it
 * does that waiting first, without the lock. */
tn_status tn__finished_buffer(tn_tensor t, tn_device *device, tn__buffer **buffer, size_t *offset);

#endif
