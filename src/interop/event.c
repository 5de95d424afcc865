#include "interop/event.h"

#include "base/memory.h"

static tn_status wait_for(const tn_event *event) {
    if (!event)
        return tn__raise(TN_ERR_ARGUMENT, "the event is NULL");
    return event->calls ? event->calls->wait(event->native) : TN_OK;
}

tn_status tn_event_wait(const tn_event *event) {
    tn__enter(__func__);
    return tn__leave_status(wait_for(event));
}

bool tn_event_is_done(const tn_event *event) { return !event || !event->calls || event->calls->is_done(event->native); }

void tn_event_free(tn_event *event) {
    if (event && event->calls)
        event->calls->forget(event->native);
    tn__free(event);
}

tn_status tn__follow_events(tn_device *device, size_t count, tn_event *const *events) {
    if (count && !events)
        return tn__raise(TN_ERR_ARGUMENT, "there are %zu events to wait for, but their list is NULL", count);
    for (size_t i = 0; i < count; i++) {
        tn__backend *backend;
        TN__TRY(tn__device_backend(device, &backend));
        const tn__event_calls *calls = backend->calls->events;
        if (calls && events[i] && events[i]->calls == calls && calls->can_follow(backend, events[i]->native)) {
            TN__TRY(tn__backend_guard(backend, calls->follow(backend, events[i]->native)));
            continue;
        }
        tn__unlock();
        tn_status status = wait_for(events[i]);
        tn__lock();
        TN__TRY(status);
    }
    return TN_OK;
}

tn_status tn__mark_event(tn__backend *backend, tn_event **event) {
    *event = tn__allocate(1, sizeof **event);
    const tn__event_calls *calls = backend->calls->events;
    if (*event)
        **event = (tn_event){calls, NULL};
    tn_status status = !*event ? tn__out_of_memory() : calls ? calls->mark(backend, &(*event)->native) : TN_OK;
    if (status != TN_OK) {
        tn__free(*event);
        *event = NULL;
        backend->calls->finish(backend);
    }
    return tn__backend_guard(backend, status);
}
