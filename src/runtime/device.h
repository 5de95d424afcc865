/* An open device, as the runtime sees it. All of it needs the lock. */
#ifndef TN_RUNTIME_DEVICE_H
#define TN_RUNTIME_DEVICE_H

#include "plan/evaluate.h"
#include "runtime/handle.h"

/* An assignment whose work has not been queued. */
typedef struct tn__pending {
    tn_tensor tensor;
    uint64_t thread;
    const tn__node *replaced; /* if that was stored. It may have been freed since */
} tn__pending;

struct tn_device {
    tn__backend *backend;
    tn__planner planner;
    tn_precision precision;
    size_t holds; /* one while it is open, and one for each call that uses it without the lock */
    tn__dependent *dependents;
    tn__pending *pending;
    tn__node **roots; /* room for those of one plan */
    size_t pending_count, pending_capacity, roots_capacity;
    tn_device *next; /* among the open ones */
};

tn_device *tn__first_device(void);

/* Keeps a device's memory and back end alive, though another thread closes it. */
void tn__device_hold(tn_device *device);
void tn__device_drop(tn_device *device);

/* Waits for the device, and lets other threads work meanwhile. Fails if one of them closed it. */
tn_status tn__device_wait(tn_device *device);

/* Queues `nodes` and this thread's pending assignments as one plan. A thread's assignments are its own so that its
 * plans do not depend on what other threads are doing. If the plan cannot run, the assigned values become errors. */
tn_status tn__run_with_pending(tn_device *device, size_t n, tn__node *const *nodes);

/* The same, with no more nodes, on every device. */
tn_status tn__run_all_pending(void);

#endif
