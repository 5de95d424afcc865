#include "backend/backend.h"

#include "backend/buffer.h"
#include "base/lock.h"
#include "base/os_thread.h"
#include <stdio.h>

const tn__driver *const tn__drivers[] = {&tn__host_driver,
#if TN__HAVE_OPENCL
                                         &tn__opencl_driver,
#endif
                                         NULL};

static uint64_t lowered(uint64_t own, uint64_t limit) { return limit && (limit < own || !own) ? limit : own; }

void tn__backend_limit(tn_device_info *info, const tn_open_options *options) {
    info->memory_bytes = lowered(info->memory_bytes, options->memory_bytes);
    info->max_buffer_bytes = lowered(info->max_buffer_bytes, options->max_buffer_bytes);
    info->local_bytes = lowered(info->local_bytes, options->local_bytes);
    info->max_group_size = (uint32_t)lowered(info->max_group_size, options->max_group_size);
    info->has_f64 &= options->use_f64;
    if (!info->has_f64)
        info->vector_width[TN_F64] = 0;
}

tn_status tn__backend_guard(tn__backend *backend, tn_status status) {
    if (status != TN_ERR_DEVICE || backend->disabled)
        return status;
    tn__failure *none = NULL, *failure = tn__failure_capture(status);
    if (!atomic_compare_exchange_strong(&backend->disabled, &none, failure))
        tn__failure_release(failure);
    return status;
}

tn_stats tn__backend_stats(const tn__backend *backend) {
    tn_stats stats = backend->stats;
    stats.kernels = backend->kernels;
    stats.compiles = backend->compiles;
    stats.cache_loads = backend->cache_loads;
    stats.compile_seconds = 1e-9 * (double)backend->compile_nanoseconds;
    return stats;
}

static tn__monitor reporting = TN__MONITOR_INITIALIZER;

static void forget_reporter(void) { reporting = (tn__monitor)TN__MONITOR_INITIALIZER; }

TN__AT_LOAD(TN__FORK_DRIVER) static void watch_forks(void) { tn__os_at_fork(NULL, NULL, forget_reporter); }

void tn__backend_set_profile(tn__backend *backend, tn_profile_callback callback, void *user) {
    tn__monitor_enter(&reporting);
    backend->profile = callback;
    backend->profile_user = user;
    tn__monitor_leave(&reporting);
}

static void report(tn__backend *backend, tn__routine *routine, double seconds) {
    tn__monitor_enter(&reporting);
    tn_profile_callback profile = backend->profile;
    if (profile)
        profile(routine->summary, seconds, backend->profile_user);
    if (backend->debug) {
        if (routine->source && !routine->shown)
            fprintf(stderr, "%s\n", routine->source);
        routine->shown = true;
        fprintf(stderr, "tenon: %s: %.1f us\n", routine->summary, 1e6 * seconds);
    }
    tn__monitor_leave(&reporting);
}

tn_status tn__backend_launch(tn__backend *backend, tn__routine *routine, tn__launch *launch) {
    double seconds = 0;
    bool timed = backend->debug || backend->profile;
    launch->seconds = timed ? &seconds : NULL;
    tn_status status = backend->calls->launch(backend, routine, launch);
    if (status == TN_ERR_MEMORY) {
        tn__lock();
        tn__pool_empty(backend);
        tn__unlock();
        status = backend->calls->launch(backend, routine, launch);
    }
    launch->seconds = NULL;
    if (status != TN_OK)
        return status == TN_ERR_MEMORY ? status : tn__backend_guard(backend, TN_ERR_DEVICE);

    atomic_fetch_add_explicit(&backend->kernels, (uint64_t)routine->launches, memory_order_relaxed);
    if (timed && routine->launches)
        report(backend, routine, seconds);
    return TN_OK;
}
