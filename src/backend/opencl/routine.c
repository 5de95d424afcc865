/* Describing a routine. Values narrower than 64 bits are passed from their first bytes: devices are little-endian. */
#include "backend/opencl/steps.h"

#include "backend/opencl/backlog.h"
#include "backend/opencl/memory.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 256 };

/* A launch past these limits would disable the device, and on a pretended poor one would pass unseen. Vendor paths are
 * exempt from the second: NVIDIA runs kernels that declare more local memory than it reports. */
static tn_status check_fit(const tn__cl *cl, const tn__cl_function *function, size_t group) {
    if (group == 0 || group > function->group_limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "kernel %s needs groups of %zu, and this device allows it %zu",
                         function->name, group, function->group_limit);
    if (function->local_bytes > cl->base.info.local_bytes && !(cl->capability && cl->use_vendor_paths))
        return tn__raise(TN_ERR_UNSUPPORTED,
                         "kernel %s needs %" PRIu64 " bytes of local memory, and this device has %" PRIu64,
                         function->name, function->local_bytes, cl->base.info.local_bytes);
    return TN_OK;
}

static tn_status add_step(tn__cl_routine *routine, const tn__cl_function *function, const tn__cl_range *range) {
    tn__cl_launch_step step = {
        .rank = range->rank, .global = {1, 1, 1}, .local = {1, 1, 1}, .variables_end = routine->variable_count};
    for (cl_uint d = 0; d < range->rank; d++) {
        step.local[d] = range->local[d];
        step.global[d] = range->groups[d] * range->local[d];
    }
    TN__TRY(check_fit(routine->cl, function, step.local[0] * step.local[1] * step.local[2]));
    TN__TRY(tn__reserve(&routine->steps, &routine->step_capacity, routine->step_count + 1, sizeof step));
    step.entry = function->entry;
    if (step.entry)
        TN__TRY(tn__cl_lend_kernel(step.entry, &step.kernel));
    routine->steps[routine->step_count++] = step;
    routine->base.launches += !tn__cl_step_is_empty(&step);
    if (routine->cl->base.debug && function->source != routine->last_source)
        tn__text_put(&routine->source, function->source);
    routine->last_source = function->source;
    return tn__text_check(&routine->source);
}

void tn__cl_step(tn__cl_routine *routine, const tn__cl_function *function, tn__cl_range range) {
    if (routine->status == TN_OK)
        routine->status = add_step(routine, function, &range);
}

static tn__cl_launch_step *last_step(const tn__cl_routine *routine) { return &routine->steps[routine->step_count - 1]; }

static cl_uint next_position(tn__cl_routine *routine, size_t bytes) {
    if (!routine->in_struct)
        return last_step(routine)->argument_count++;
    routine->member_end += (cl_uint)bytes;
    return routine->member_end - (cl_uint)bytes;
}

void tn__cl_begin_struct(tn__cl_routine *routine, size_t bytes) {
    if (routine->status != TN_OK)
        return;
    tn__cl_launch_step *step = last_step(routine);
    step->members = tn__allocate_zeroed(bytes, 1);
    step->struct_bytes = bytes;
    step->struct_position = step->argument_count++;
    routine->status = step->members ? TN_OK : tn__out_of_memory();
    routine->in_struct = true;
    routine->member_end = 0;
}

void tn__cl_end_struct(tn__cl_routine *routine) { routine->in_struct = false; }

void tn__cl_pass_bytes(tn__cl_routine *routine, const void *value, size_t bytes) {
    if (routine->status != TN_OK)
        return;
    const tn__cl_launch_step *step = last_step(routine);
    cl_uint position = next_position(routine, bytes);
    if (routine->in_struct)
        memcpy(step->members + position, value, bytes);
    else if (step->kernel)
        routine->status = tn__cl_check(clSetKernelArg(step->kernel, position, bytes, value), "clSetKernelArg");
}

void tn__cl_pass_int(tn__cl_routine *routine, int64_t value, size_t bytes) {
    tn__cl_pass_bytes(routine, &value, bytes);
}

static tn_status make_counters(tn__cl *cl) {
    static char zeros[TN__CL_COUNTER_BYTES];
    void *counters;
    TN__TRY(tn__cl_allocate(&cl->base, sizeof zeros, &counters));
    tn__cl_spot spot = tn__cl_locate(cl, counters);
    cl_int code =
        clEnqueueWriteBuffer(cl->queue, spot.buffer, CL_FALSE, spot.start, sizeof zeros, zeros, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        cl->counters = counters;
    else
        tn__cl_release(&cl->base, counters, sizeof zeros);
    return tn__cl_check(code, "clEnqueueWriteBuffer");
}

static void pass_variable(tn__cl_routine *routine, tn__cl_origin origin, tn__place place, size_t bytes) {
    if (routine->status == TN_OK)
        routine->status = tn__reserve(&routine->variables, &routine->variable_capacity, routine->variable_count + 1,
                                      sizeof *routine->variables);
    if (routine->status != TN_OK)
        return;
    routine->variables[routine->variable_count++] =
        (tn__cl_variable){origin, routine->in_struct, next_position(routine, bytes), place, bytes, 0};
    last_step(routine)->variables_end = routine->variable_count;
    int *count = origin == TN__CL_FROM_SCALAR ? &routine->scalars : &routine->slots;
    *count = (int)tn__max(*count, place.slot + 1);
}

void tn__cl_pass_place(tn__cl_routine *routine, tn__place place, size_t bytes) {
    tn__cl_pass_pointer(routine, place);
    tn__cl_pass_offset(routine, place, bytes);
}

void tn__cl_pass_pointer(tn__cl_routine *routine, tn__place place) {
    if (place.slot == TN__COUNTERS && routine->status == TN_OK && !routine->cl->counters)
        routine->status = make_counters(routine->cl);
    pass_variable(routine, TN__CL_FROM_BUFFER, place, sizeof(cl_mem));
}

void tn__cl_pass_offset(tn__cl_routine *routine, tn__place place, size_t bytes) {
    pass_variable(routine, TN__CL_FROM_OFFSET, place, bytes);
}

void tn__cl_pass_scalar(tn__cl_routine *routine, int slot, size_t bytes) {
    pass_variable(routine, TN__CL_FROM_SCALAR, (tn__place){.slot = slot}, bytes);
}

void tn__cl_pass_arena(tn__cl_routine *routine) {
    pass_variable(routine, TN__CL_FROM_ARENA, (tn__place){0}, sizeof(cl_mem));
}

tn__place tn__scratch_place(tn__cl_routine *routine, int64_t count, size_t size) {
    size_t start = (routine->base.scratch_bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
    routine->base.scratch_bytes = start + (size_t)count * size;
    return (tn__place){TN__SCRATCH, (int64_t)(start / size), size, false};
}

void tn__cl_describe(tn__cl_routine *routine, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(routine->base.summary, sizeof routine->base.summary, format, arguments);
    va_end(arguments);
}

void tn__cl_routine_clear(tn__cl_routine *routine) {
    for (size_t i = 0; i < routine->step_count; i++) {
        if (routine->steps[i].entry)
            tn__cl_take_kernel_back(routine->steps[i].entry, routine->steps[i].kernel);
        tn__free(routine->steps[i].members);
    }
    tn__free(routine->steps);
    tn__free(routine->variables);
    tn__text_free(&routine->source);
    *routine = (tn__cl_routine){.cl = routine->cl};
}

void tn__cl_routine_free(tn__routine *routine) {
    tn__cl_routine_clear((tn__cl_routine *)routine);
    tn__free(routine);
}

void tn__cl_routine_discard(tn__backend *backend, tn__routine *routine) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_await_job(((tn__cl_routine *)routine)->last_job);
    tn__cl_enter(&cl->lock);
    tn__cl_routine_free(routine);
    tn__cl_leave(&cl->lock);
}

/* Adds " [groups x group size]" for each step, as far as there is room. */
static void summarise_steps(tn__cl_routine *routine) {
    char *summary = routine->base.summary;
    for (size_t i = 0; i < routine->step_count; i++) {
        const tn__cl_launch_step *step = &routine->steps[i];
        size_t group = step->local[0] * step->local[1] * step->local[2], length = strlen(summary);
        size_t items = step->global[0] * step->global[1] * step->global[2];
        size_t room = sizeof routine->base.summary - length;
        if ((size_t)snprintf(summary + length, room, " [%zu x %zu]", items / group, group) >= room) {
            summary[length] = '\0';
            return;
        }
    }
}

tn_status tn__cl_routine_make(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, tn__routine **routine) {
    tn__cl_routine *made = tn__allocate_zeroed(1, sizeof *made);
    if (!made)
        return tn__out_of_memory();
    made->cl = cl;
    tn_status status = prepare(cl, kernel, made);
    if (status == TN_OK)
        status = made->status;
    if (status != TN_OK) {
        tn__cl_routine_free(&made->base);
        return status;
    }
    summarise_steps(made);
    made->base.source = made->source.data;
    *routine = &made->base;
    return TN_OK;
}
