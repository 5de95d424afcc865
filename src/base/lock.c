#include "base/lock.h"

#include "base/os.h"
#include "base/os_thread.h"

static _Thread_local tn__thread mine;
static uint64_t threads_seen;

tn__thread *tn__holder;
_Atomic uintptr_t tn__holder_identity;

static void hold(tn__thread *caller) {
    tn__holder = caller;
    atomic_store_explicit(&tn__holder_identity, tn__os_thread_identity(), memory_order_relaxed);
}

static tn__thread *let_go(void) {
    atomic_store_explicit(&tn__holder_identity, 0, memory_order_relaxed);
    return tn__holder;
}

void tn__lock_first(void) {
    tn__os_lock(TN__RUNTIME_MUTEX);
    hold(&mine);
    tn__holder->depth = 1;
    if (!tn__holder->number)
        tn__holder->number = ++threads_seen;
}

static void drain(tn__thread *caller) {
    caller->is_draining = true;
    while (caller->deferred) {
        tn__deferred *work = caller->deferred;
        caller->deferred = work->next;
        work->run(work);
    }
    caller->is_draining = false;
}

void tn__unlock_last(void) {
    tn__thread *caller = let_go();
    tn__os_unlock(TN__RUNTIME_MUTEX);
    if (caller->deferred && !caller->is_draining)
        drain(caller);
}

unsigned tn__lock_suspend(void) {
    unsigned depth = let_go()->depth;
    tn__os_unlock(TN__RUNTIME_MUTEX);
    return depth;
}

void tn__lock_resume(unsigned depth) {
    tn__lock_first();
    tn__holder->depth = depth;
}

void tn__lock_wait(void) {
    tn__thread *caller = let_go();
    tn__os_wait(TN__RUNTIME_MUTEX);
    hold(caller);
}

void tn__lock_notify(void) { tn__os_notify(TN__RUNTIME_MUTEX); }

void tn__defer(tn__deferred *work) {
    work->next = tn__holder->deferred;
    tn__holder->deferred = work;
}

static void forget_waiters(void) {
    tn__os_reset_mutex(TN__RUNTIME_MUTEX);
    tn__os_lock(TN__RUNTIME_MUTEX);
    tn__unlock();
}

/* A fork waits for the lock, so that the child finds the graph whole. */
TN__AT_LOAD(TN__FORK_RUNTIME) static void watch_forks(void) { tn__os_at_fork(tn__lock, tn__unlock, forget_waiters); }

bool tn__threads_are_many(void) { return threads_seen > 1; }
