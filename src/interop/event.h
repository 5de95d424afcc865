/* Events, and the ordering of a transfer or a kernel among them. */
#ifndef TN_INTEROP_EVENT_H
#define TN_INTEROP_EVENT_H

#include "interop/access.h"

struct tn_event {
    const tn__event_calls *calls; /* NULL for what was done at once */
    void *native;
};

/* Makes the back end's later work follow `events`. Where its queue cannot wait for one, this call does, and gives up
 * the lock meanwhile: so call it holding the lock once, before anything is looked up. */
tn_status tn__follow_events(tn_device *device, size_t count, tn_event *const *events);

/* An event for the end of all that is queued. If there can be none, it waits instead, so that no transfer is left
 * running on a caller's memory. */
tn_status tn__mark_event(tn__backend *backend, tn_event **event);

#endif
