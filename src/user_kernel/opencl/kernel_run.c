/* Running a user's kernel. All that can be checked is checked first, since a launch that the driver refuses disables
 * the device. */
#include "backend/fault.h"
#include "backend/opencl/steps.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "interop/event.h"
#include "interop/sharing.h"
#include "user_kernel/opencl/user_kernel.h"

/* Doubles each axis in turn while the range is longer, so that few work-items fall outside it. */
static tn_shape usual_group(const tn_kernel *kernel, const tn_shape *range) {
    enum { USUAL_ITEMS = 256 };
    tn_shape group = {range->rank, {1, 1, 1}};
    size_t items = 1, most = tn__min_size(USUAL_ITEMS, kernel->group_limit);
    for (int round = 1; round < USUAL_ITEMS; round *= 2)
        for (int d = 0; d < range->rank; d++)
            if (group.size[d] < range->size[d] && 2 * items <= most &&
                2 * (size_t)group.size[d] <= kernel->item_limits[d]) {
                group.size[d] *= 2;
                items *= 2;
            }
    return group;
}

static tn_status place_group(const tn_kernel *kernel, const tn_shape *range, const tn_kernel_run_options *options,
                             tn__cl_launch_step *step) {
    const size_t *required = kernel->required_group;
    bool rounds = options->flags & TN_ROUND_UP_RANGE;
    tn_shape group = options->group;
    if (group.rank == 0 && !required[0]) {
        if (!rounds)
            return TN_OK;
        group = usual_group(kernel, range);
    }
    if (group.rank != 0 && group.rank != range->rank)
        return tn__raise(TN_ERR_SHAPE, "the range has %d sizes, and the group %d", range->rank, group.rank);
    size_t items = 1;
    for (int d = 0; d < 3; d++) {
        int64_t size = d >= range->rank ? 1 : group.rank ? group.size[d] : (int64_t)required[d];
        if (required[0] && size != (int64_t)required[d])
            return tn__raise(TN_ERR_SHAPE, "%s requires groups of [%zu,%zu,%zu]", kernel->name, required[0],
                             required[1], required[2]);
        if (size < 1 || ((!rounds || d >= range->rank) && step->global[d] % (size_t)size))
            return tn__raise(TN_ERR_SHAPE, "a group size of %lld does not divide axis %d of the range %s",
                             (long long)size, d, tn__shape_label(range).text);
        if ((size_t)size > kernel->item_limits[d])
            return tn__raise(TN_ERR_UNSUPPORTED, "this device's groups reach at most %zu along axis %d",
                             kernel->item_limits[d], d);
        step->local[d] = (size_t)size;
        step->global[d] = (size_t)(tn__ceil_div((int64_t)step->global[d], size) * size);
        items *= (size_t)size;
    }
    if (items > kernel->group_limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "a group of %zu is too large: %s runs in at most %zu on this device",
                         items, kernel->name, kernel->group_limit);
    return TN_OK;
}

static tn_status place_range(const tn_kernel *kernel, const tn_shape *range, const tn_kernel_run_options *options,
                             tn__cl_launch_step *step) {
    if (range->rank < 1 || range->rank > 3)
        return tn__raise(TN_ERR_SHAPE, "a range has 1 to 3 sizes, not %d", range->rank);
    TN__TRY(tn__shape_check(range));
    *step = (tn__cl_launch_step){.kernel = kernel->kernel, .rank = (cl_uint)range->rank, .global = {1, 1, 1}};
    for (int d = 0; d < range->rank; d++)
        step->global[d] = (size_t)range->size[d];
    return place_group(kernel, range, options, step);
}

/* One run of a kernel. Evaluating its arguments lets go of the lock, so other threads may be in runs of the same. */
typedef struct kernel_run {
    tn__cl *cl;
    tn_kernel *kernel;
    const tn_arg *args;
    bool may_copy;
    tn__buffer **buffers; /* a reference for each argument that is a tensor */
    bool *fresh;          /* that buffer is new, and the tensor is yet to be pointed at it */
} kernel_run;

static tn_status buffer_to_write(const kernel_run *run, size_t index) {
    tn_tensor t = tn__arg_tensor(&run->args[index]);
    tn__buffer *buffer;
    TN__TRY(tn__imported_buffer_to_write(t, run->may_copy, &buffer));
    if (!buffer && run->args[index].role == TN__ARG_OUT) {
        size_t bytes = (size_t)tn_count(t) * tn__types[tn_dtype_of(t)].size;
        run->fresh[index] = true;
        return tn__buffer_acquire(&run->cl->base, bytes, &run->buffers[index]);
    }
    if (!buffer)
        TN__TRY(tn__own_buffer_to_write(t, run->may_copy, &buffer));
    TN__TRY(tn__buffer_verify(buffer));
    run->buffers[index] = tn__buffer_retain(buffer);
    return TN_OK;
}

/* Inputs come first, so that a tensor which is also written counts as shared, and they keep its old value. */
static tn_status gather_buffers(const kernel_run *run) {
    size_t count = run->kernel->parameter_count;
    for (size_t i = 0; i < count; i++)
        if (run->args[i].role == TN__ARG_IN)
            TN__TRY(tn__verified_buffer(tn__arg_tensor(&run->args[i]), run->may_copy, &run->buffers[i], NULL));
    for (size_t i = 0; i < count; i++)
        if (tn__arg_is_written(&run->args[i]))
            TN__TRY(buffer_to_write(run, i));
    return TN_OK;
}

static tn_status set_argument(const kernel_run *run, cl_uint index) {
    const tn_kernel *kernel = run->kernel;
    const tn_arg *arg = &run->args[index];
    const tn__kernel_parameter *parameter = &kernel->parameters[index];
    const void *value = arg->data;
    size_t bytes = (size_t)arg->value;
    uint64_t element;
    if (tn__arg_is_tensor(arg)) {
        value = &run->buffers[index]->memory;
        bytes = sizeof(cl_mem);
    } else if (arg->role != TN__ARG_BYTES && arg->role != TN__ARG_LOCAL) {
        tn__scalar_store(&element, (tn_dtype)arg->type, tn__arg_scalar(arg));
        value = &element;
        bytes = tn__types[arg->type].size;
    }
    cl_int code = clSetKernelArg(kernel->kernel, index, bytes, value);
    if (code == CL_INVALID_ARG_SIZE)
        return tn__raise(TN_ERR_TYPE, "argument %u of %s is %s %s: that is not %zu bytes", index, kernel->name,
                         parameter->type, parameter->name, bytes);
    return tn__cl_check(code, "clSetKernelArg");
}

static tn_status queue_step(const kernel_run *run, const tn_shape *range, tn__cl_launch_step *step) {
    tn__backend *backend = &run->cl->base;
    tn__cl_routine routine = {.base.launches = 1, .cl = run->cl, .steps = step, .step_count = 1};
    for (cl_uint i = 0; i < run->kernel->parameter_count; i++)
        TN__TRY(set_argument(run, i));
    if (backend->debug || backend->profile)
        tn__cl_describe(&routine, "%s %s", run->kernel->name, tn__shape_label(range).text);
    TN__TRY(tn__backend_launch(backend, &routine.base, &(tn__launch){0}));
    return tn__backend_guard(backend, backend->calls->flush(backend));
}

static tn_status launch(const kernel_run *run, const tn_shape *range, tn__cl_launch_step *step) {
    tn_kernel *kernel = run->kernel;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        TN__TRY(run->buffers[i] ? tn__isolate(run->buffers[i]) : TN_OK);
    while (kernel->is_launching)
        tn__lock_wait();
    kernel->is_launching = true;
    unsigned depth = tn__launches_begin(kernel->parameter_count, run->buffers);
    tn_status status = queue_step(run, range, step);
    tn__launches_end(kernel->parameter_count, run->buffers, depth);
    kernel->is_launching = false;
    return status;
}

/* Points the outputs at their new buffers, all or none. */
static tn_status assign_outputs(const kernel_run *run) {
    size_t count = 0, most = run->kernel->parameter_count;
    tn_tensor *targets = tn__allocate(2 * most, sizeof *targets);
    if (!targets)
        return tn__out_of_memory();
    tn_tensor *values = targets + most;
    for (size_t i = 0; i < most; i++)
        if (run->fresh[i]) {
            tn_tensor t = targets[count] = tn__arg_tensor(&run->args[i]);
            values[count++] = tn__from_buffer(run->kernel->device, tn_dtype_of(t), tn_shape_of(t),
                                              tn__buffer_retain(run->buffers[i]));
        }
    tn_status status = tn_assign_many(count, targets, values);
    tn__free(targets);
    return status;
}

static tn_status run_with_buffers(kernel_run *run, const tn_shape *range, tn__cl_launch_step *step) {
    size_t count = run->kernel->parameter_count;
    run->buffers = tn__allocate_zeroed(count, sizeof(tn__buffer *) + sizeof *run->fresh);
    if (!run->buffers)
        return tn__out_of_memory();
    run->fresh = (bool *)(run->buffers + count);
    tn_status status = gather_buffers(run);
    if (status == TN_OK)
        status = launch(run, range, step);
    if (status == TN_OK)
        status = assign_outputs(run);
    for (size_t i = 0; i < count; i++)
        tn__buffer_release(run->buffers[i]);
    tn__free(run->buffers);
    return status;
}

static tn_status run_kernel(tn_kernel *kernel, const tn_shape *range, size_t count, const tn_arg *args,
                            const tn_kernel_run_options *given) {
    tn_kernel_run_options options = {0};
    tn__cl_launch_step step;
    tn__cl *cl;
    TN__TRY(tn__take_options(&options, sizeof options, given));
    if (options.done)
        *options.done = NULL;
    if (options.flags & ~(uint32_t)(TN_NO_COPY | TN_ROUND_UP_RANGE))
        return tn__raise(TN_ERR_ARGUMENT, "the flags %#x are unknown", options.flags);
    TN__TRY(tn__kernel_cl(kernel, &cl));
    TN__TRY(tn__follow_events(kernel->device, options.wait_count, options.wait_for));
    TN__TRY(tn__kernel_cl(kernel, &cl)); /* the device may have closed during the wait */
    TN__TRY(tn__check_arguments(kernel, cl, count, args));
    TN__TRY(place_range(kernel, range, &options, &step));
    tn_device *device = kernel->device;
    kernel_run job = {.cl = cl, .kernel = kernel, .args = args, .may_copy = !(options.flags & TN_NO_COPY)};
    tn__device_hold(device);
    tn_status status = tn__cl_step_is_empty(&step) ? TN_OK : run_with_buffers(&job, range, &step);
    if (status == TN_OK && options.done)
        status = tn__mark_event(&cl->base, options.done);
    tn__device_drop(device);
    return status;
}

tn_status tn_kernel_run(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args) {
    tn__enter_locked(__func__);
    return tn__leave_status(run_kernel(kernel, &range, n, args, NULL));
}

tn_status tn_kernel_run_with(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args,
                             const tn_kernel_run_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_status(run_kernel(kernel, &range, n, args, options));
}
