/* The memory that a kernel's threads work in. Each kernel in progress has a set of its own, with one workspace for each
 * thread. Sets are used again, so that a workspace stays in its core's cache. */
#ifndef TN_BACKEND_HOST_WORKSPACE_H
#define TN_BACKEND_HOST_WORKSPACE_H

#include "base/error.h"

typedef struct tn__workspaces {
    char *memory;
    size_t bytes; /* of each; a multiple of 64 */
    struct tn__workspaces *next;
} tn__workspaces;

typedef struct tn__workspace_pool {
    size_t threads;
    tn__workspaces *idle;
} tn__workspace_pool;

/* Takes the set that was last given back, and grows it to `bytes` each. Only if all are taken does it make another. */
tn_status tn__workspaces_take(tn__workspace_pool *pool, size_t bytes, tn__workspaces **set);
void tn__workspaces_give_back(tn__workspace_pool *pool, tn__workspaces *set);

void tn__workspace_pool_close(tn__workspace_pool *pool);

#endif
