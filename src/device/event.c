#include "device/event.h"

#include "base/memory.h"

static const tn__transport *const opencl = &tn__opencl_transport;

static tn_status wait_for(const tn_event *event) {
    if (!event)
        return tn__raise(TN_ERR_ARGUMENT, "the event is NULL");
    return event->native ? opencl->wait(event->native) : TN_OK;
}

tn_status tn_event_wait(const tn_event *event) {
    tn__enter(__func__);
    return tn__leave_status(wait_for(event));
}

bool tn_event_is_done(const tn_event *event) { return !event || !event->native || opencl->is_done(event->native); }

void tn_event_free(tn_event *event) {
    if (event && event->native)
        opencl->forget(event->native);
    tn__free(event);
}

tn_status tn__follow_events(tn_device *device, size_t count, tn_event *const *events) {
    if (count && !events)
        return tn__raise(TN_ERR_ARGUMENT, "there are %zu events to wait for, but their list is NULL", count);
    for (size_t i = 0; i < count; i++) {
        tn__backend *backend;
        TN__TRY(tn__device_backend(device, &backend));
        void *native = events[i] ? events[i]->native : NULL;
        if (native && !backend->host_memory && opencl->can_follow(backend, native)) {
            TN__TRY(tn__backend_guard(backend, opencl->follow(backend, native)));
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
    tn_status status = *event ? tn__transport_of(backend)->mark(backend, &(*event)->native) : tn__out_of_memory();
    if (status != TN_OK) {
        tn__free(*event);
        *event = NULL;
        backend->calls->finish(backend);
    }
    return tn__backend_guard(backend, status);
}
