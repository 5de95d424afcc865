/* Counted device memory, and the pool that recycles it. Used under the runtime's lock. */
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

    /* See the tickets below. */
    uint64_t tickets;     /* the unchecked runs that its contents depend on */
    tn__failure *failure; /* one of them met a bad index */

    struct tn__buffer *next, *previous; /* in the pool while free, else among the buffers with tickets */
} tn__buffer;

enum { TN__SIZE_CLASSES = 64 * 16, TN__TICKETS = 64 };

typedef struct tn__pool {
    tn__buffer *free[TN__SIZE_CLASSES];
    bool poison;
    void *fault_words;       /* one for each ticket, or NULL before the first is taken */
    uint32_t tickets_taken;  /* since the last settling */
    tn__buffer *holders;     /* of tickets */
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

/* Indices out of range are found without waiting for the device. A run that checks indices takes one of 64 tickets,
 * each a word of device memory that its kernels may raise, and every buffer carries the tickets of the runs that it
 * depends on. Settling reads the words, fails the buffers that hold a raised ticket, and frees all tickets. */

/* Settles if no ticket is free. */
tn_status tn__tickets_make_room(tn__backend *backend);

/* Takes a free ticket, and points `launch` at its word. */
tn_status tn__ticket_take(tn__backend *backend, tn__launch *launch, uint64_t *ticket);

/* Replaces the tickets that a buffer carries. */
void tn__buffer_set_tickets(tn__buffer *buffer, uint64_t tickets);

/* Waits for the runs that hold tickets. The status is that of the device, not of the indices. */
tn_status tn__tickets_settle(tn__backend *backend);

/* Raises, once, a bad index that settling has found and that nobody was told of. */
tn_status tn__tickets_report(tn__backend *backend);

/* Settles if the buffer carries tickets, and raises its failure, which then counts as reported. */
tn_status tn__buffer_verify(tn__buffer *buffer);

#endif
