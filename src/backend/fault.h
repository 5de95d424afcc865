/* Indices out of range are found without waiting for the device. A run that checks indices takes one of 64 fault flags,
 * each a word of device memory that its kernels may raise, and every buffer carries the flags of the runs that it
 * depends on. Collecting reads the words, fails the buffers that carry a raised flag, and frees the flags.
 *
 * All of it needs the graph's lock. */
#ifndef TN_BACKEND_FAULT_H
#define TN_BACKEND_FAULT_H

#include "backend/buffer.h"

/* Takes a flag, and points `launch` at its word. If none is free, it waits for the device without the lock. */
tn_status tn__fault_flag_take(tn__backend *backend, tn__launch *launch, uint64_t *flag);

/* Says that the run which took `flag` has queued all its kernels, so that the flag may be collected. */
void tn__fault_flag_queued(tn__backend *backend, uint64_t flag);

/* Replaces the flags that a buffer carries. */
void tn__buffer_set_fault_flags(tn__buffer *buffer, uint64_t flags);

/* Waits for the queued runs that have flags. The status is that of the device, not of the indices. */
tn_status tn__faults_collect(tn__backend *backend);

/* Raises, once, a bad index that was collected and that nobody was told of. */
tn_status tn__faults_report(tn__backend *backend);

/* Collects if the buffer carries flags, and raises its failure, which then counts as reported. */
tn_status tn__buffer_verify(tn__buffer *buffer);

#endif
