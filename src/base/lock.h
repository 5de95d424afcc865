/* The graph's lock, over handles, nodes, buffers and their pools. It is let go of for whatever may take long: compiles,
 * launches, waits and the user's callbacks. */
#ifndef TN_BASE_LOCK_H
#define TN_BASE_LOCK_H

#include "base/os.h"
#include <stdatomic.h>

/* Work that runs when a thread next lets go of the lock for good. Embed it in the work's own data. */
typedef struct tn__deferred {
    void (*run)(struct tn__deferred *work);
    struct tn__deferred *next;
} tn__deferred;

typedef struct tn__thread {
    unsigned depth;
    uint64_t number;
    tn__deferred *deferred;
    bool is_draining;              /* so that work which defers more work does not recurse */
    struct tn__scope_stack *stack; /* the runtime's */
} tn__thread;

/* A shared library pays a call for each use of thread-local data, and building a graph takes the lock several times
 * for each node. So the holder's data is reached through a pointer, and taking the lock again is inline. */
extern tn__thread *tn__holder;
extern _Atomic uintptr_t tn__holder_identity;
void tn__lock_first(void);
void tn__unlock_last(void);

static inline bool tn__holds_lock(void) {
    return atomic_load_explicit(&tn__holder_identity, memory_order_relaxed) == tn__os_thread_identity();
}

/* A thread may take it again. */
static inline void tn__lock(void) {
    if (tn__holds_lock())
        tn__holder->depth++;
    else
        tn__lock_first();
}

static inline void tn__unlock(void) {
    if (--tn__holder->depth == 0)
        tn__unlock_last();
}

/* The rest need the lock. */

/* Lets go of it however often this thread holds it, and later takes it as often again. Other threads may meanwhile
 * free whatever the caller has no reference to. */
unsigned tn__lock_suspend(void);
void tn__lock_resume(unsigned depth);

/* Sleeps without it until another thread calls tn__lock_notify. It may also wake for no reason. */
void tn__lock_wait(void);
void tn__lock_notify(void);

void tn__defer(tn__deferred *work);

/* A number for the calling thread, and whether any other has ever used Tenon. */
static inline uint64_t tn__thread_number(void) { return tn__holder->number; }
bool tn__threads_are_many(void);

#endif
