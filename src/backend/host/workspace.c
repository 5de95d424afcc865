#include "backend/host/workspace.h"

#include "base/memory.h"
#include "base/os.h"
#include "base/os_thread.h"

static tn__monitor pools = TN__MONITOR_INITIALIZER; /* over the lists of idle sets */

static void lock_pools(void) { tn__monitor_enter(&pools); }

static void unlock_pools(void) { tn__monitor_leave(&pools); }

TN__AT_LOAD(TN__FORK_THREADS) static void watch_forks(void) { tn__os_at_fork(lock_pools, unlock_pools, unlock_pools); }

static void release_memory(const tn__workspace_pool *pool, const tn__workspaces *set) {
    if (set->memory)
        tn__os_release(set->memory, set->bytes * pool->threads);
}

static tn_status grow(const tn__workspace_pool *pool, size_t needed, tn__workspaces *set) {
    size_t bytes = (size_t)1 << 16;
    while (bytes < needed)
        bytes *= 2;
    char *memory = tn__os_allocate(bytes * pool->threads);
    if (!memory)
        return tn__raise(TN_ERR_MEMORY, "out of host memory for %zu bytes", bytes * pool->threads);
    release_memory(pool, set);
    set->memory = memory;
    set->bytes = bytes;
    return TN_OK;
}

tn_status tn__workspaces_take(tn__workspace_pool *pool, size_t bytes, tn__workspaces **set) {
    lock_pools();
    tn__workspaces *taken = pool->idle;
    if (taken)
        pool->idle = taken->next;
    unlock_pools();
    if (!taken)
        taken = tn__allocate_zeroed(1, sizeof *taken);
    if (!taken)
        return tn__out_of_memory();
    tn_status status = taken->memory && taken->bytes >= bytes ? TN_OK : grow(pool, bytes, taken);
    if (status == TN_OK)
        *set = taken;
    else
        tn__workspaces_give_back(pool, taken);
    return status;
}

void tn__workspaces_give_back(tn__workspace_pool *pool, tn__workspaces *set) {
    lock_pools();
    set->next = pool->idle;
    pool->idle = set;
    unlock_pools();
}

void tn__workspace_pool_close(tn__workspace_pool *pool) {
    while (pool->idle) {
        tn__workspaces *set = pool->idle;
        pool->idle = set->next;
        release_memory(pool, set);
        tn__free(set);
    }
}
