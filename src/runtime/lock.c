#include "base/os.h"
#include "base/os_thread.h"
#include "runtime/handle.h"

typedef struct thread {
    unsigned depth;
    uint64_t number;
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

void tn__unlock(void) {
    if (--holder->depth == 0)
        tn__os_unlock(TN__RUNTIME_MUTEX);
}

/* A fork waits for every lock that work on `host` can hold, so that the child finds it free and the state whole. */
TN__AT_LOAD(TN__FORK_RUNTIME) static void watch_forks(void) { tn__os_at_fork(tn__lock, tn__unlock, tn__unlock); }

uint64_t tn__thread_number(void) { return holder->number; }

bool tn__threads_are_many(void) { return threads_seen > 1; }
