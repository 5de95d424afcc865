/* Opening and closing a device, and the table of calls. */
#include "backend/opencl/backlog.h"
#include "backend/opencl/batch.h"
#include "backend/opencl/discovery.h"
#include "backend/opencl/emitter.h"
#include "backend/opencl/memory.h"
#include "backend/opencl/profile.h"
#include "backend/opencl/staging.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

#define ENTRY(NAME, name, ...) [TN__##NAME] = tn__cl_prepare_##name,
static tn__cl_preparer *const preparers[TN__FAMILY_COUNT] = {[TN__MAP] = tn__cl_prepare_map,
                                                             [TN__REDUCE] = tn__cl_prepare_reduce,
                                                             [TN__PASS] = tn__cl_prepare_pass,
                                                             TN__FAMILIES(ENTRY)};

static tn_status prepare_family(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return preparers[kernel->family](cl, kernel, routine);
}

static tn_status prepare(tn__backend *backend, size_t n, const tn__kernel *const *kernels, tn__routine **routines) {
    return tn__cl_prepare_batch((tn__cl *)backend, prepare_family, n, kernels, routines);
}

static tn_status flush(tn__backend *backend) {
    tn__cl *cl = (tn__cl *)backend;
    if (cl->quirks & TN__CL_EAGER || !atomic_exchange(&cl->unflushed, false))
        return TN_OK;
    return tn__cl_check(clFlush(cl->queue), "clFlush");
}

static tn_status finish(tn__backend *backend) {
    tn__cl *cl = (tn__cl *)backend;
    if (!(cl->quirks & TN__CL_ONE_CALLER))
        return tn__cl_check_queued(cl, clFinish(cl->queue), "clFinish");
    cl_event done = NULL; /* since clFinish would keep its turn while it waits */
    TN__TRY(tn__cl_check(clEnqueueMarkerWithWaitList(cl->queue, 0, NULL, &done), "clEnqueueMarkerWithWaitList"));
    cl_int code = clWaitForEvents(1, &done);
    clReleaseEvent(done);
    return tn__cl_check_queued(cl, code, "clWaitForEvents");
}

static void set_caution(tn__backend *backend, tn__caution caution) {
    tn__cl *cl = (tn__cl *)backend;
    size_t length = strlen(cl->build_options);
    if (caution != TN__USUAL) {
        cl->quirks |= TN__CL_SKIPS_ROUNDING | TN__CL_SHARES_NEGATIONS;
        backend->preferences.sparse_pass_entries = 0; /* passes have no cautious form */
    }
    if (caution == TN__SPLIT_LOOPS)
        cl->quirks |= TN__CL_LOSES_STORES;
    if (caution == TN__UNOPTIMISED) {
        cl->quirks |= TN__CL_NO_FORCED_INLINE;
        snprintf(cl->build_options + length, sizeof cl->build_options - length, " -cl-opt-disable");
    }
}

/* Also takes a back end that is half open. */
static void close_backend(tn__backend *backend) {
    tn__cl *cl = (tn__cl *)backend;
    if (cl->queue) {
        tn__cl_staging_close(cl);
        clFinish(cl->queue);
        clReleaseCommandQueue(cl->queue);
    }
    tn__recipes_forget(cl);
    tn__cl_programs_close(cl);
    if (cl->counters)
        tn__cl_release(backend, cl->counters, TN__CL_COUNTER_BYTES);
    tn__cl_arena_close(cl);
    if (cl->timing_queue)
        clReleaseCommandQueue(cl->timing_queue);
    if (cl->context)
        clReleaseContext(cl->context);
    tn__free(cl);
}

const tn__backend_calls tn__cl_calls = {
    .allocate = tn__cl_allocate,
    .release = tn__cl_release,
    .upload = tn__cl_upload,
    .download = tn__cl_download,
    .prepare = prepare,
    .discard = tn__cl_routine_discard,
    .launch = tn__cl_routine_launch,
    .flush = flush,
    .finish = finish,
    .close = close_backend,
    .set_caution = set_caution,
    .interop = &tn__cl_interop,
    .events = &tn__cl_events,
    .tuning = &tn__cl_tuning_calls,
};

/* The context holds this one device: with more, NVIDIA takes memory on each of them. */
static tn_status create_queue(tn__cl *cl, cl_platform_id platform) {
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_int code;
    cl->context = clCreateContext(properties, 1, &cl->device, NULL, NULL, &code);
    TN__TRY(tn__cl_check(code, "clCreateContext"));
    cl->queue = clCreateCommandQueue(cl->context, cl->device, 0, &code);
    return tn__cl_check(code, "clCreateCommandQueue");
}

static tn_status share_queue(tn__cl *cl, cl_command_queue queue) {
    cl_context context = NULL;
    TN__TRY(tn__cl_check(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL),
                         "clGetCommandQueueInfo"));
    TN__TRY(tn__cl_check(clRetainContext(context), "clRetainContext"));
    cl->context = context;
    TN__TRY(tn__cl_check(clRetainCommandQueue(queue), "clRetainCommandQueue"));
    cl->queue = queue;
    tn__cl_expose_queue(cl);
    return TN_OK;
}

/* One for each warp of the largest group on each compute unit. Without warps, barriers cost more than ranges save. */
static int64_t ranges_for(const tn__cl *cl) {
    enum { UNIT_WARPS = 32, LOCAL_BYTES = 16384 };
    bool suits = cl->capability >= 70 && cl->use_vendor_paths && cl->base.info.local_bytes >= LOCAL_BYTES;
    return suits ? (int64_t)cl->base.info.compute_units * UNIT_WARPS : 0;
}

/* Passes compute in f64, and have no form with split loops. On a CPU, no size makes them faster than the host's own. */
static int64_t pass_entries_for(const tn__cl *cl) {
    if (!cl->base.info.has_f64 || cl->quirks & TN__CL_LOSES_STORES)
        return 0;
    return cl->base.info.kind == TN_DEVICE_GPU ? 1 << 17 : INT64_MAX;
}

/* NVIDIA's chips for data centres have f64 at half the rate of f32. It pays where it spares a pass over memory. */
static bool has_fast_f64(const tn__cl *cl) {
    return cl->capability >= 60 && cl->capability <= 100 && cl->capability % 10 == 0 && cl->base.info.has_f64;
}

/* A CSR tile's products go to local memory, and leave half of it to the reductions that follow. */
static tn__preferences preferences_of(const tn__cl *cl) {
    return (tn__preferences){.jacobi_order = 32,
                             .f64_row_span = has_fast_f64(cl) ? (1 << 14) + 1 : 0,
                             .rows_in_registers = true,
                             .fused_terms = !(cl->quirks & TN__CL_SLOW_FMA),
                             .blocked_order = cl->base.info.kind == TN_DEVICE_GPU ? 256 : 0,
                             .quantized_gemv_rows = 8,
                             .half_gemv_rows = 1,
                             .follower_points = cl->capability >= 70 && cl->use_vendor_paths ? 8192 : 0,
                             .head_starts = cl->base.info.kind == TN_DEVICE_GPU,
                             .spare_arithmetic = cl->base.info.kind == TN_DEVICE_GPU,
                             .planar_pools = true,
                             .checking_scatters = true,
                             .counted_bins = cl->base.info.local_bytes >= 32768 ? 4096 : 0,
                             .scatter_lines = 1024,
                             .fused_attention_keys = 1024,
                             .half_units = cl->capability >= 80 && cl->use_vendor_paths,
                             .byte_units = cl->capability == 90 && cl->use_vendor_paths,
                             .sparse_slices = true,
                             .sparse_tile_bytes = cl->base.info.local_bytes > 1 ? cl->base.info.local_bytes / 2 : 1,
                             .sparse_ranges = ranges_for(cl),
                             .sparse_pass_entries = pass_entries_for(cl)};
}

/* `queue` is NULL for a context and a queue of its own. */
static tn_status open_backend(const tn__cl_properties *properties, cl_command_queue queue,
                              const tn_open_options *options, tn__backend **backend) {
    tn__cl *cl = tn__allocate(1, sizeof *cl);
    if (!cl)
        return tn__out_of_memory();
    *cl = (tn__cl){
        .base = {.calls = &tn__cl_calls, .info = properties->info, .argument_bytes = properties->argument_bytes},
        .device = properties->device,
        .lock = TN__MONITOR_INITIALIZER,
        .arena.lock = TN__MONITOR_INITIALIZER,
        .vendor = properties->vendor,
        .capability = properties->capability,
        .quirks = properties->quirks,
        .reported_buffer_bytes = properties->reported_buffer_bytes,
        .use_vendor_paths = options->use_vendor_paths};
    cl->base.tested = properties->tested;
    tn__backend_limit(&cl->base.info, options);
    if (cl->quirks & TN__CL_ONE_CALLER)
        tn__cl_take_turns();
    cl->base.preferences = preferences_of(cl);
    snprintf(cl->build_options, sizeof cl->build_options, "%s%s",
             properties->exact_division ? "-cl-fp32-correctly-rounded-divide-sqrt" : "",
             tn__cl_large_buffer_option(cl));
    tn_status status = tn__cl_tuning_load(cl);
    if (status == TN_OK)
        status = queue ? share_queue(cl, queue) : create_queue(cl, properties->platform);
    if (status == TN_OK)
        *backend = &cl->base;
    else
        close_backend(&cl->base);
    return status;
}

static tn_status open_listed(size_t index, const tn_open_options *options, tn__backend **backend) {
    tn_device_info info;
    TN__TRY(tn__opencl_describe(index, &info));
    return open_backend(tn__cl_listed(index), NULL, options, backend);
}

const tn__driver tn__opencl_driver = {"opencl", tn__opencl_count, tn__opencl_describe, open_listed};

tn_status tn__cl_adopt(cl_command_queue queue, const tn_open_options *options, tn__backend **backend) {
    cl_device_id device;
    cl_command_queue_properties mode;
    if (!queue || clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL) != CL_SUCCESS ||
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof mode, &mode, NULL) != CL_SUCCESS)
        return tn__raise(TN_ERR_ARGUMENT, "that is no OpenCL command queue");
    if (mode & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return tn__raise(TN_ERR_ARGUMENT, "the queue runs out of order, and Tenon needs one that runs in order");
    for (size_t i = 0; tn__cl_listed(i); i++)
        if (tn__cl_listed(i)->device == device)
            return open_backend(tn__cl_listed(i), queue, options, backend);
    tn__cl_properties properties; /* of a sub-device, which has no spec */
    TN__TRY(tn__cl_examine(device, &properties));
    return open_backend(&properties, queue, options, backend);
}
