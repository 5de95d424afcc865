/* Running a routine. This is the path that small work waits on, so it makes as few calls into the driver as it can. */
#include "backend/opencl/steps.h"

static uint64_t value_of(const tn__cl_variable *variable, const tn__launch *launch) {
    switch (variable->origin) {
    case TN__CL_FROM_MEMORY:
        return (uintptr_t)launch->memory[variable->slot];
    case TN__CL_FROM_SCRATCH:
        return (uintptr_t)launch->scratch;
    case TN__CL_FROM_FAULTS:
        return (uintptr_t)launch->faults;
    case TN__CL_FROM_SHIFT:
        return (uint64_t)(variable->offset + launch->shift[variable->slot]);
    case TN__CL_FROM_SCALAR:
        return launch->scalars[variable->slot].u64;
    case TN__CL_FROM_FAULT_WORD:
        break;
    }
    return launch->fault_word;
}

static tn_status set_variables(tn__cl_routine *routine, const tn__launch *launch) {
    bool trusted = routine->primed && routine->releases == routine->cl->releases;
    routine->primed = false;
    for (size_t s = 0, v = 0; s < routine->step_count; s++)
        for (; v < routine->steps[s].variables_end; v++) {
            tn__cl_variable *variable = &routine->variables[v];
            uint64_t value = value_of(variable, launch);
            if (trusted && value == variable->current)
                continue;
            variable->current = value;
            TN__TRY(tn__cl_check(clSetKernelArg(routine->steps[s].kernel, variable->position, variable->bytes, &value),
                                 "clSetKernelArg"));
        }
    routine->primed = true;
    routine->releases = routine->cl->releases;
    return TN_OK;
}

tn_status tn__cl_timing_begin(tn__cl *cl, cl_command_queue *queue) {
    cl_int code = CL_SUCCESS;
    if (!cl->timing_queue)
        cl->timing_queue = clCreateCommandQueue(cl->context, cl->device, CL_QUEUE_PROFILING_ENABLE, &code);
    TN__TRY(tn__cl_check(code, "clCreateCommandQueue"));
    *queue = cl->timing_queue;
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
    cl->unflushed = true;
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

tn_status tn__cl_routine_launch(tn__backend *backend, tn__routine *routine, const tn__launch *launch) {
    return run_steps((tn__cl *)backend, (tn__cl_routine *)routine, launch);
}
