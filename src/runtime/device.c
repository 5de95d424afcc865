/* The life of an open device. */
#include "runtime/device.h"

#include "backend/fault.h"
#include "base/memory.h"
#include "base/os_thread.h"
#include "runtime/head_start.h"
#include <stdlib.h>
#include <string.h>

static tn_device *open_devices;

tn_device *tn__first_device(void) { return open_devices; }

static tn_device **link_to(const tn_device *device) {
    tn_device **link = &open_devices;
    while (*link && *link != device)
        link = &(*link)->next;
    return *link ? link : NULL;
}

static tn_status check_open(const tn_device *device) {
    if (!device)
        return tn__raise(TN_ERR_ARGUMENT, "the device is NULL");
    return link_to(device) && !device->is_closing ? TN_OK : tn__raise(TN_ERR_HANDLE, "the device has been closed");
}

tn_status tn__device_backend(tn_device *device, tn__backend **backend) {
    tn__lock();
    tn_status status = check_open(device);
    if (status == TN_OK && device->backend->disabled)
        status = tn__raise(TN_ERR_DEVICE, "%s is disabled after a driver failure: %s", device->backend->info.name,
                           device->backend->disabled->message);
    *backend = status == TN_OK ? device->backend : NULL;
    tn__unlock();
    return status;
}

static void close_backend(tn__backend *backend) {
    tn__pool_close(backend);
    tn__failure_release(backend->disabled);
    backend->calls->close(backend);
}

tn_status tn__device_adopt(tn__backend *backend, tn_device **device) {
    const char *debug = getenv("TENON_DEBUG");
    backend->debug = debug && debug[0] && strcmp(debug, "0") != 0;
    tn__lock();
    *device = tn__pool_open(backend) == TN_OK ? tn__allocate(1, sizeof **device) : NULL;
    if (*device) {
        **device = (tn_device){.backend = backend, .planners.backend = backend, .holds = 1, .next = open_devices};
        open_devices = *device;
    } else {
        close_backend(backend);
    }
    tn__unlock();
    return *device ? TN_OK : tn__out_of_memory();
}

void tn__device_hold(tn_device *device) { device->holds++; }

void tn__device_drop(tn_device *device) {
    if (--device->holds)
        return;
    tn__traces_free(&device->traces);
    while (device->dependents) {
        tn__dependent *dependent = device->dependents;
        device->dependents = dependent->next;
        dependent->close(dependent);
    }
    tn__planners_empty(&device->planners);
    close_backend(device->backend);
    tn__free(device->pending);
    tn__free(device);
}

void tn_close(tn_device *dev) {
    tn__lock();
    bool closes = link_to(dev) && !dev->is_closing;
    if (closes) {
        dev->is_closing = true;
        while (tn__planners_are_busy(&dev->planners))
            tn__lock_wait();
        *link_to(dev) = dev->next;
        dev->backend->calls->finish(dev->backend); /* foreign memory is about to be handed back */
        tn__handles_free_all(dev);
        tn__device_drop(dev);
    }
    if (closes && !open_devices) {
        tn__handles_free_all(NULL);
        tn__nodes_trim();
        tn__scopes_trim();
    }
    tn__unlock();
}

static void abandon_other_threads(void) {
    tn__lock();
    for (tn_device *device = open_devices; device; device = device->next) {
        tn__planners_abandon(&device->planners);
        device->backend->pool->queued = device->backend->pool->taken;
    }
    tn__unlock();
}

TN__AT_LOAD(TN__FORK_DEVICES) static void watch_forks(void) { tn__os_at_fork(NULL, NULL, abandon_other_threads); }

void tn__device_add_dependent(tn_device *device, tn__dependent *dependent) {
    tn__lock();
    dependent->next = device->dependents;
    device->dependents = dependent;
    tn__unlock();
}

void tn__device_remove_dependent(tn_device *device, tn__dependent *dependent) {
    tn__lock();
    tn__dependent **link = &device->dependents;
    while (*link && *link != dependent)
        link = &(*link)->next;
    if (*link)
        *link = dependent->next;
    tn__unlock();
}

void tn__device_forget_plans(tn_device *device) {
    tn__lock();
    tn__planners_empty(&device->planners);
    tn__unlock();
}

tn_status tn__device_wait(tn_device *device) {
    tn__backend *backend = device->backend;
    tn__device_hold(device);
    unsigned depth = tn__lock_suspend();
    tn_status status = backend->calls->finish(backend);
    tn__lock_resume(depth);
    if (tn__backend_guard(backend, status) == TN_OK)
        status = check_open(device);
    tn__device_drop(device);
    return status;
}

/* Opens the frame and takes the lock for a call on one device; `end_call` undoes both. */
static tn_status begin_call(const char *operation, const tn_device *device) {
    tn__enter(operation);
    tn__lock();
    return check_open(device);
}

static tn_status end_call(tn_status status) {
    tn__unlock();
    return tn__leave_status(status);
}

static tn_status synchronise(tn_device *device) {
    tn__backend *backend;
    TN__TRY(tn__device_backend(device, &backend));
    for (size_t i = 0; i < device->pending_count; i++)
        device->pending[i].thread = tn__thread_number();
    TN__TRY(tn__run_with_pending(device, 0, NULL));
    tn__note_wait();
    TN__TRY(tn__device_wait(device));
    TN__TRY(tn__faults_collect(backend));
    return tn__faults_report(backend);
}

tn_status tn_sync(tn_device *dev) {
    tn_status status = begin_call(__func__, dev);
    return end_call(status == TN_OK ? synchronise(dev) : status);
}

tn_status tn_device_describe(tn_device *dev, tn_device_info *info, size_t size) {
    tn_status status = begin_call(__func__, dev);
    if (status == TN_OK && !info)
        status = tn__raise(TN_ERR_ARGUMENT, "`info` is NULL");
    if (status == TN_OK)
        tn__give_struct(info, size, &dev->backend->info, sizeof *info);
    return end_call(status);
}

const char *tn_device_name(tn_device *dev) {
    tn__lock();
    const char *name = link_to(dev) ? dev->backend->info.name : "";
    tn__unlock();
    return name;
}

tn_status tn_set_precision(tn_device *dev, tn_precision precision) {
    tn_status status = begin_call(__func__, dev);
    if (status == TN_OK && (unsigned)precision > TN_PRECISION_TF32)
        status = tn__raise(TN_ERR_ARGUMENT, "%d is no precision", (int)precision);
    if (status == TN_OK)
        dev->precision = precision;
    return end_call(status);
}

tn_status tn_device_stats(tn_device *dev, tn_stats *stats, size_t size) {
    tn_status status = begin_call(__func__, dev);
    if (status == TN_OK && !stats)
        status = tn__raise(TN_ERR_ARGUMENT, "`stats` is NULL");
    if (status == TN_OK) {
        tn_stats counts = tn__backend_stats(dev->backend);
        counts.host_bytes = tn__live_bytes();
        tn__give_struct(stats, size, &counts, sizeof counts);
    }
    return end_call(status);
}

tn_status tn_trim(tn_device *dev) {
    tn_status status = begin_call(__func__, dev);
    if (status == TN_OK) {
        tn__pool_empty(dev->backend);
        dev->backend->stats.bytes_peak = dev->backend->stats.bytes_in_use;
    }
    return end_call(status);
}

tn_status tn_profile(tn_device *dev, tn_profile_callback callback, void *user) {
    tn_status status = begin_call(__func__, dev);
    if (status == TN_OK) {
        tn__device_hold(dev);
        unsigned depth = tn__lock_suspend();
        tn__backend_set_profile(dev->backend, callback, user);
        tn__lock_resume(depth);
        tn__device_drop(dev);
    }
    return end_call(status);
}
