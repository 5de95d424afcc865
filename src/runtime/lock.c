#include "base/os.h"
#include "runtime/handle.h"

static _Thread_local struct {
    unsigned depth;
    uint64_t number;
} thread;
static uint64_t threads_seen;

void tn__lock(void) {
    if (thread.depth++)
        return;
    tn__os_lock(TN__RUNTIME_MUTEX);
    if (!thread.number)
        thread.number = ++threads_seen;
}

void tn__unlock(void) {
    if (--thread.depth == 0)
        tn__os_unlock(TN__RUNTIME_MUTEX);
}

uint64_t tn__thread_number(void) { return thread.number; }

bool tn__threads_are_many(void) { return threads_seen > 1; }
