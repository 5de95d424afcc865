/* Memory that crosses Tenon's border in either direction. Call these inside a frame, holding the lock. */
#ifndef TN_INTEROP_SHARING_H
#define TN_INTEROP_SHARING_H

#include "interop/access.h"
#include "ops/strided.h"

/* Somebody else's memory, and the elements in it. */
typedef struct tn__import {
    void *memory;
    tn_dtype type;
    tn__layout layout;              /* counted from the start of `memory` */
    void (*give_back)(void *owner); /* may be NULL */
    void *owner;
} tn__import;

/* Makes a tensor over the memory. `give_back` is called when the device has done with it, but not if this fails. */
tn_status tn__import_tensor(tn_device *device, const tn__import *import, tn_tensor *tensor);

/* As tn__buffer_to_write, but imported memory is copied first. */
tn_status tn__own_buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer);

/* As tn__buffer_to_write if `t` is the whole of some imported memory, which it then stays: whatever else sees the old
 * value gets the copy. For any other tensor it evaluates nothing, and gives NULL. */
tn_status tn__imported_buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer);

/* A tensor's memory while somebody else reads it. It outlasts the tensor and the device. */
typedef struct tn__export tn__export;

/* Evaluates `t` without waiting, and lends its row-major elements. `offset` is as for tn__buffer_of. */
tn_status tn__export_begin(tn_tensor t, tn__export **lent, void **memory, size_t *offset);

/* An export of this memory that is still running, or NULL. */
tn__export *tn__export_of(const void *memory);
void tn__export_end(tn__export *lent);

#endif
