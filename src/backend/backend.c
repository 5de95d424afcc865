#include "backend/backend.h"

#include "backend/buffer.h"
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
    if (status == TN_ERR_DEVICE && !backend->disabled)
        backend->disabled = tn__failure_capture(status);
    return status;
}

tn_status tn__backend_launch(tn__backend *backend, tn__routine *routine, tn__launch *launch) {
    double seconds = 0;
    bool timed = backend->debug || backend->profile;
    launch->seconds = timed ? &seconds : NULL;
    tn_status status = backend->calls->launch(backend, routine, launch);
    if (status == TN_ERR_MEMORY) {
        tn__pool_empty(backend);
        status = backend->calls->launch(backend, routine, launch);
    }
    launch->seconds = NULL;
    if (status != TN_OK)
        return status == TN_ERR_MEMORY ? status : tn__backend_guard(backend, TN_ERR_DEVICE);

    backend->stats.kernels += (uint64_t)routine->launches;
    if (backend->profile)
        backend->profile(routine->summary, seconds, backend->profile_user);
    if (backend->debug) {
        if (routine->source && !routine->shown)
            fprintf(stderr, "%s\n", routine->source);
        routine->shown = true;
        fprintf(stderr, "tenon: %s: %.1f us\n", routine->summary, 1e6 * seconds);
    }
    return TN_OK;
}
