/* Counted device memory, and the pool that recycles it. Used under the graph's lock. */
#ifndef TN_BACKEND_BUFFER_H
#define TN_BACKEND_BUFFER_H

#include "backend/backend.h"

typedef struct tn__buffer {
    size_t references; /* a buffer with more than one is never overwritten */
    tn__backend *backend;
    void *memory; /* NULL if `bytes` is 0 */
    size_t bytes; /* rounded up to the pool's size class, unless it is foreign */

    /* Foreign memory is never overwritten, pooled or counted. This hands it back. */
    void (*give_back)(void *owner);
    void *owner;
    bool unaligned; /* it may not start on a boundary of 64 bytes */

    bool isolated;   /* its memory is known to be an allocation of its own */
    size_t launches; /* that are reading `memory` without the lock; it must not change meanwhile */

    /* See fault.h. */
    uint64_t fault_flags; /* of the unchecked runs that its contents depend on */
    tn__failure *failure; /* one of them met a bad index */

    struct tn__buffer *next, *previous; /* in the pool while free, else among the buffers with fault flags */
} tn__buffer;

enum { TN__SIZE_CLASSES = 64 * 16, TN__FAULT_FLAGS = 64 };

typedef struct tn__pool {
    tn__buffer *free[TN__SIZE_CLASSES];
    bool poison;
    void *fault_words;       /* one for each flag, or NULL before the first is taken */
    uint64_t taken, queued;  /* the flags that are not free, and those of them that may be collected */
    tn__buffer *flagged;     /* the buffers that carry any */
    tn__failure *unreported; /* the first bad index that nobody has been told of */
} tn__pool;

tn_status tn__pool_open(tn__backend *backend);
void tn__pool_close(tn__backend *backend);

/* Hands every free buffer back to the driver. */
void tn__pool_empty(tn__backend *backend);

/* A buffer of at least `bytes` with one reference and any contents. With TENON_POISON set, they are garbage. */
tn_status tn__buffer_acquire(tn__backend *backend, size_t bytes, tn__buffer **buffer);

/* Wraps foreign memory. `give_back` is called when the last reference goes, but not if this call fails. */
tn_status tn__buffer_wrap(tn__backend *backend, void *memory, size_t bytes, void (*give_back)(void *owner), void *owner,
                          tn__buffer **buffer);

static inline tn__buffer *tn__buffer_retain(tn__buffer *buffer) {
    buffer->references++;
    return buffer;
}

void tn__buffer_release(tn__buffer *buffer); /* NULL is harmless */

/* These two let go of the lock for launches on `buffers`, of which any may be NULL, and take it again. */
unsigned tn__launches_begin(size_t n, tn__buffer *const *buffers);
void tn__launches_end(size_t n, tn__buffer *const *buffers, unsigned depth);

/* Waits, without the lock, until the buffer's memory may be changed. */
void tn__buffer_await_launches(const tn__buffer *buffer);

#endif
