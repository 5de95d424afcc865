/* What the files of the host back end share: the back end itself, its threads, and each family's entry point. */
#ifndef TN_BACKEND_HOST_HOST_H
#define TN_BACKEND_HOST_HOST_H

#include "backend/backend.h"
#include "backend/host/loops.h"
#include "backend/host/workspace.h"

typedef struct tn__host {
    tn__backend base;
    const tn__host_loops *loops;
    int threads; /* no result may depend on it: sums are divided by shape alone */
    tn__workspace_pool workspaces;
} tn__host;

extern const tn__interop_calls tn__host_interop;

/* A family's own struct starts with this one, and is one block of tn__allocate. */
typedef struct tn__host_routine {
    tn__routine base;
    void (*run)(const tn__host *host, const struct tn__host_routine *routine, const tn__launch *launch);
    size_t workspace_bytes;           /* for each thread; they start on a boundary of 64 bytes */
    struct tn__host_program *program; /* NULL, or freed with the routine */
} tn__host_routine;

/* Each family allocates a zeroed routine and fills it in. Whatever it leaves in `*routine` is discarded if it fails. */
typedef tn_status tn__host_family(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine);
#define TN__HOST_DECLARE_FAMILY(NAME, name, ...) tn__host_family tn__host_prepare_##name;
tn__host_family tn__host_prepare_sweep;
TN__FAMILIES(TN__HOST_DECLARE_FAMILY)

/* Does tasks `first` to `end - 1`, in the workspace of the thread that it runs on. */
typedef void tn__host_work(const void *context, int64_t first, int64_t end, char *workspace);

/* Divides tasks among as many threads as `cost` repays, and waits for them. A unit of cost is a cheap operation on
 * one element in a vector loop, about 0.1 ns. What a task computes must not depend on the division. */
void tn__host_parallel(const tn__host *host, int64_t tasks, double cost, tn__host_work *work, const void *context);

/* Its two halves, for work that has a limit of its own on the threads. */
int tn__host_threads_for(const tn__host *host, int64_t tasks, double cost);
void tn__host_parallel_on(const tn__host *host, int threads, int64_t tasks, tn__host_work *work, const void *context);

/* The address of the element that a layout's offset names, for a direct operand with elements. */
static inline char *tn__host_address(const tn__launch *launch, int slot, int64_t offset, size_t size) {
    return (char *)launch->memory[slot] + (offset + launch->shift[slot]) * (int64_t)size;
}

/* Reports an index that lies outside an axis of `limit`. */
void tn__host_raise_fault(const tn__launch *launch, int64_t limit);

/* Sets aside whole cache lines at the end of a region of `*used` bytes, and returns where they start. */
static inline size_t tn__host_claim(size_t *used, int64_t count, size_t size) {
    size_t start = *used;
    *used += ((size_t)count * size + 63) / 64 * 64;
    return start;
}

#endif
