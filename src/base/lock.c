#include "base/lock.h"

#include "base/os.h"
#include "base/os_thread.h"

typedef struct thread {
    unsigned depth;
    uint64_t number;
    tn__deferred *deferred;
    bool is_draining; /* so that work which defers more work does not recurse */
} thread;

/* A shared library pays a call for each use of thread-local data, so the holder's is reached through a pointer. */
static _Thread_local thread mine;
static thread *holder;
static uint64_t threads_seen;

void tn__lock(void) {
    thread *caller = &mine;
    if (caller->depth++)
        return;
    tn__os_lock(TN__RUNTIME_MUTEX);
    holder = caller;
    if (!caller->number)
        caller->number = ++threads_seen;
}

static void drain(thread *caller) {
    caller->is_draining = true;
    while (caller->deferred) {
        tn__deferred *work = caller->deferred;
        caller->deferred = work->next;
        work->run(work);
    }
    caller->is_draining = false;
}

void tn__unlock(void) {
    thread *caller = holder;
    if (--caller->depth)
        return;
    tn__os_unlock(TN__RUNTIME_MUTEX);
    if (caller->deferred && !caller->is_draining)
        drain(caller);
}

unsigned tn__lock_suspend(void) {
    unsigned depth = holder->depth;
    holder->depth = 0;
    tn__os_unlock(TN__RUNTIME_MUTEX);
    return depth;
}

void tn__lock_resume(unsigned depth) {
    tn__lock();
    holder->depth = depth;
}

void tn__lock_wait(void) {
    thread *caller = holder;
    tn__os_wait(TN__RUNTIME_MUTEX);
    holder = caller;
}

void tn__lock_notify(void) { tn__os_notify(TN__RUNTIME_MUTEX); }

void tn__defer(tn__deferred *work) {
    work->next = holder->deferred;
    holder->deferred = work;
}

static void forget_waiters(void) {
    tn__os_reset_mutex(TN__RUNTIME_MUTEX);
    tn__os_lock(TN__RUNTIME_MUTEX);
    tn__unlock();
}

/* A fork waits for the lock, so that the child finds the graph whole. */
TN__AT_LOAD(TN__FORK_RUNTIME) static void watch_forks(void) { tn__os_at_fork(tn__lock, tn__unlock, forget_waiters); }

uint64_t tn__thread_number(void) { return holder->number; }

bool tn__threads_are_many(void) { return threads_seen > 1; }
