/* Running a routine. This is the path that small work waits on, so it makes as few calls into the driver as it can. */
#include "backend/opencl/backlog.h"
#include "backend/opencl/memory.h"
#include "backend/opencl/steps.h"
#include <string.h>

static tn__cl_spot spot_of(const tn__cl *cl, int slot, const tn__launch *launch) {
    if (slot >= 0)
        return tn__cl_locate(cl, launch->memory[slot]);
    if (slot != TN__COUNTERS)
        return tn__cl_locate(cl, slot == TN__SCRATCH ? launch->scratch : launch->faults);
    tn__cl_spot spot = tn__cl_locate(cl, cl->counters);
    spot.start += launch->seconds ? TN__CL_COUNTER_BYTES / 2 : 0;
    return spot;
}

static uint64_t value_of(const tn__cl *cl, const tn__cl_variable *variable, const tn__launch *launch) {
    const tn__place *place = &variable->place;
    if (variable->origin == TN__CL_FROM_SCALAR)
        return launch->scalars[place->slot].u64;
    if (variable->origin == TN__CL_FROM_ARENA)
        return (uintptr_t)cl->arena.buffer;
    tn__cl_spot spot = spot_of(cl, place->slot, launch);
    if (variable->origin == TN__CL_FROM_BUFFER)
        return place->arena_relative && spot.buffer == cl->arena.buffer ? 0 : (uintptr_t)spot.buffer;
    int64_t shift = place->slot >= 0                ? launch->shift[place->slot]
                    : place->slot == TN__FAULT_WORD ? launch->fault_word
                                                    : 0;
    return (uint64_t)(place->offset + shift) + (uint32_t)spot.start / (uint32_t)place->size;
}

static tn_status set_argument(const tn__cl_launch_step *step, cl_uint position, size_t bytes, const void *value) {
    return tn__cl_check(clSetKernelArg(step->kernel, position, bytes, value), "clSetKernelArg");
}

static tn_status set_variables(tn__cl_routine *routine, const tn__launch *launch) {
    uint64_t releases = routine->cl->releases;
    bool trusted = routine->primed && routine->releases == releases;
    routine->primed = false;
    for (size_t s = 0, v = 0; s < routine->step_count; s++) {
        const tn__cl_launch_step *step = &routine->steps[s];
        bool struct_changed = !trusted && step->members;
        for (; v < step->variables_end; v++) {
            tn__cl_variable *variable = &routine->variables[v];
            uint64_t value = value_of(routine->cl, variable, launch);
            if (trusted && value == variable->current)
                continue;
            variable->current = value;
            struct_changed |= variable->is_member;
            if (variable->is_member)
                memcpy(step->members + variable->position, &value, variable->bytes);
            else
                TN__TRY(set_argument(step, variable->position, variable->bytes, &value));
        }
        if (struct_changed)
            TN__TRY(set_argument(step, step->struct_position, step->struct_bytes, step->members));
    }
    routine->primed = true;
    routine->releases = releases;
    return TN_OK;
}

tn_status tn__cl_timing_begin(tn__cl *cl, cl_command_queue *queue) {
    cl_int code = CL_SUCCESS;
    tn__cl_enter(&cl->lock);
    if (!cl->timing_queue)
        cl->timing_queue = clCreateCommandQueue(cl->context, cl->device, CL_QUEUE_PROFILING_ENABLE, &code);
    *queue = cl->timing_queue;
    tn__cl_leave(&cl->lock);
    TN__TRY(tn__cl_check(code, "clCreateCommandQueue"));
    return tn__cl_check(clFinish(cl->queue), "clFinish");
}

tn_status tn__cl_timing_end(cl_event event, double *seconds) {
    cl_ulong start = 0, end = 0;
    cl_int code = clWaitForEvents(1, &event);
    if (code == CL_SUCCESS)
        code = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    if (code == CL_SUCCESS)
        code = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(event);
    *seconds += 1e-9 * (double)(end - start);
    return tn__cl_check(code, "timing a kernel");
}

static tn_status run_steps(tn__cl *cl, tn__cl_routine *routine, const tn__launch *launch) {
    cl_command_queue queue = cl->queue;
    TN__TRY(set_variables(routine, launch));
    if (launch->seconds) {
        *launch->seconds = 0;
        TN__TRY(tn__cl_timing_begin(cl, &queue));
    }
    bool started = false;
    for (size_t s = 0; s < routine->step_count; s++) {
        const tn__cl_launch_step *step = &routine->steps[s];
        if (tn__cl_step_is_empty(step))
            continue;
        const size_t *local = step->local[0] ? step->local : NULL;
        cl_event event = NULL;
        tn_status status = tn__cl_check(clEnqueueNDRangeKernel(queue, step->kernel, step->rank, NULL, step->global,
                                                               local, 0, NULL, launch->seconds ? &event : NULL),
                                        "clEnqueueNDRangeKernel");
        started |= status == TN_OK;
        if (status == TN_OK && launch->seconds)
            status = tn__cl_timing_end(event, launch->seconds);
        if (status != TN_OK)
            return started ? TN_ERR_DEVICE : status; /* what has begun to write cannot be tried again */
    }
    return TN_OK;
}

static tn_status run_job(const tn__cl_job *job) { return run_steps(job->cl, job->routine, &job->launch); }

/* Only what the routine reads, since each line of the cache has to travel to another core. */
static void hand_over(const tn__cl_routine *routine, const tn__launch *from, tn__launch *to) {
    for (int slot = 0; slot < routine->slots; slot++)
        to->memory[slot] = from->memory[slot], to->shift[slot] = from->shift[slot];
    for (int slot = 0; slot < routine->scalars; slot++)
        to->scalars[slot] = from->scalars[slot];
    to->scratch = from->scratch;
    to->faults = from->faults;
    to->fault_word = from->fault_word;
    to->seconds = NULL;
}

/* A first launch loads the kernel, which may need memory that only the caller can make room for. */
tn_status tn__cl_routine_launch(tn__backend *backend, tn__routine *routine, const tn__launch *launch) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_routine *own = (tn__cl_routine *)routine;
    tn__cl_job *job = launch->seconds || !own->has_run ? NULL : tn__cl_job_begin(cl);
    tn_status status = TN_OK;
    if (job) {
        job->run = run_job;
        job->routine = own;
        hand_over(own, launch, &job->launch);
        own->last_job = tn__cl_job_post();
    } else {
        tn__cl_await_job(own->last_job);
        status = run_steps(cl, own, launch);
        own->has_run = status == TN_OK;
    }
    /* Last, or another's flush could clear it early. */
    atomic_store_explicit(&cl->unflushed, true, memory_order_release);
    return status;
}
