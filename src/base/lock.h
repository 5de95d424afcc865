/* The graph's lock, over handles, nodes, buffers and their pools. It is let go of for whatever may take long: compiles,
 * launches, waits and the user's callbacks. */
#ifndef TN_BASE_LOCK_H
#define TN_BASE_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* A thread may take it again. */
void tn__lock(void);
void tn__unlock(void);

/* The rest need the lock. */

/* Lets go of it however often this thread holds it, and later takes it as often again. Other threads may meanwhile
 * free whatever the caller has no reference to. */
unsigned tn__lock_suspend(void);
void tn__lock_resume(unsigned depth);

/* Sleeps without it until another thread calls tn__lock_notify. It may also wake for no reason. */
void tn__lock_wait(void);
void tn__lock_notify(void);

/* Work that runs when this thread next lets go of the lock for good. Embed it in the work's own data. */
typedef struct tn__deferred {
    void (*run)(struct tn__deferred *work);
    struct tn__deferred *next;
} tn__deferred;
void tn__defer(tn__deferred *work);

/* A number for the calling thread, and whether any other has ever used Tenon. */
uint64_t tn__thread_number(void);
bool tn__threads_are_many(void);

#endif
