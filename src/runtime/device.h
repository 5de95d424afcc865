/* An open device, as the runtime sees it. All of it needs the lock. */
#ifndef TN_RUNTIME_DEVICE_H
#define TN_RUNTIME_DEVICE_H

#include "plan/evaluate.h"
#include "runtime/handle.h"
#include "runtime/trace.h"

/* An assignment whose work has not been queued. */
typedef struct tn__pending {
    tn_tensor tensor;
    uint64_t thread;
    uint64_t replaced; /* the serial of its old value */
    bool is_overdue;   /* as its node is */
} tn__pending;

struct tn_device {
    tn__backend *backend;
    tn__planners planners;
    tn_precision precision;
    bool is_closing;
    size_t holds; /* one while it is open, and one for each call that uses it without the lock */
    tn__dependent *dependents;
    tn__traces traces; /* of composites */
    tn__pending *pending;
    size_t pending_count, pending_capacity;
    uint64_t bytes_before; /* in use when the oldest of those was made */
    tn_device *next;       /* among the open ones */
};

tn_device *tn__first_device(void);

/* Those below that queue work let go of the lock meanwhile, as tn__evaluate does. The device stays open until they
 * return, but handles may be freed. */

/* Notes an assignment, for which there is room. */
void tn__add_pending(tn_tensor tensor, const tn__node *old);

/* Queues `nodes` and this thread's pending assignments as one plan. A thread's assignments are its own so that its
 * plans do not depend on what other threads are doing. If the plan cannot run, the assigned values become errors. */
tn_status tn__run_with_pending(tn_device *device, size_t n, tn__node *const *nodes);

/* The same, with no more nodes, on every device. */
tn_status tn__run_all_pending(void);

/* If an assignment waited for a tensor that a scope returned and freed, it now waits for the handle that came out. */
void tn__hand_on_pending(tn_tensor freed, tn_tensor heir);

/* Lets this thread's assignments wait past the end of a function's scope, unless they hold much memory, or give
 * the device a head start. */
tn_status tn__postpone_pending(void);

/* Runs them if `value` shows that a loop has come round: it is about to replace `old`, which has waited so. */
tn_status tn__run_overdue(const tn__node *old, const tn__node *value);

/* Computes those of this thread's values without history that hold more by waiting than they would once stored. */
void tn__reclaim(void);

#endif
