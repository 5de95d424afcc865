#include "plan/run.h"

#include "backend/fault.h"
#include "base/memory.h"

/* What a value inherits from the stored nodes that it depends on. */
typedef struct taint {
    uint64_t fault_flags;
    tn__failure *failure;
} taint;

static tn_status acquire_temporaries(const tn__run *run, tn__buffer **buffers) {
    for (size_t slot = 0; slot < run->plan->slot_count; slot++)
        if (!buffers[slot] && run->instance->bytes[slot])
            TN__TRY(tn__buffer_acquire(run->backend, run->instance->bytes[slot], &buffers[slot]));
    return TN_OK;
}

static tn_status launch_steps(const tn__run *run, tn__buffer *const *buffers, tn__launch *launch) {
    const tn__plan *plan = run->plan;
    tn__node *const *nodes = run->graph->walk.nodes;
    for (size_t s = 0; s < plan->step_count; s++) {
        const tn__step *step = &plan->steps[s];
        for (int i = 0; i < step->operand_count; i++) {
            int64_t offset = step->shifts[i] == TN__NOWHERE ? 0 : nodes[step->shifts[i]]->with.view.offset;
            launch->memory[i] = step->values[i] == TN__NOWHERE ? NULL : buffers[plan->slot_of[step->values[i]]]->memory;
            launch->shift[i] = offset - offset % TN__SHIFT_MULTIPLE;
        }
        for (int i = 0; i < step->scalar_count; i++)
            launch->scalars[i] = nodes[step->scalars[i]]->with.value;
        launch->scratch = buffers[step->scratch] ? buffers[step->scratch]->memory : NULL;
        TN__TRY(tn__backend_launch(run->backend, run->instance->routines[s], launch));
    }
    return tn__backend_guard(run->backend, run->backend->calls->flush(run->backend));
}

static tn_status launch_unlocked(const tn__run *run, tn__buffer *const *buffers, tn__launch *launch) {
    unsigned depth = tn__launches_begin(run->plan->slot_count, buffers);
    tn_status status = launch_steps(run, buffers, launch);
    tn__launches_end(run->plan->slot_count, buffers, depth);
    return status;
}

/* Makes the carried outputs the next run's inputs, and gives the other temporaries back. */
static void carry(const tn__run *run, tn__buffer **buffers) {
    tn__buffer **carried = buffers + run->plan->slot_count;
    for (size_t i = 0; i < run->carry_count; i++)
        carried[i] = tn__buffer_retain(buffers[run->carries[i].from]);
    for (size_t i = 0; i < run->carry_count; i++) {
        tn__buffer_release(buffers[run->carries[i].to]);
        buffers[run->carries[i].to] = carried[i];
    }
    for (size_t slot = 0; slot < run->plan->slot_count; slot++) {
        if (run->plan->stored_node[slot] == TN__NOWHERE) {
            tn__buffer_release(buffers[slot]);
            buffers[slot] = NULL;
        }
    }
}

static bool has_tainted_input(const tn__plan *plan, tn__buffer *const *buffers) {
    for (size_t slot = 0; slot < plan->slot_count; slot++)
        if (plan->stored_node[slot] != TN__NOWHERE && (buffers[slot]->fault_flags || buffers[slot]->failure))
            return true;
    return false;
}

/* This comes after the launches, since flags may be collected while those run. */
static void trace_taints(const tn__walk *walk, taint *taints) {
    tn__walk_renumber(walk);
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        taint *own = &taints[position];
        *own = node->buffer ? (taint){node->buffer->fault_flags, node->buffer->failure} : (taint){0};
        for (size_t i = 0; !node->buffer && i < node->input_count; i++) {
            const taint *input = &taints[node->inputs[i]->position];
            own->fault_flags |= input->fault_flags;
            own->failure = own->failure ? own->failure : input->failure;
        }
    }
}

/* Storing a node may free those before it, but none after it. */
static void store_outputs(const tn__run *run, tn__buffer *const *buffers, taint *taints, uint64_t own_flag) {
    const tn__plan *plan = run->plan;
    if (taints)
        trace_taints(&run->graph->walk, taints);
    for (const tn__output *output = plan->outputs; output < plan->outputs + plan->output_count; output++) {
        tn__buffer *buffer = buffers[plan->slot_of[output->value]];
        taint inherited = taints ? taints[output->node] : (taint){0};
        if (output->written)
            tn__buffer_set_fault_flags(buffer, own_flag | inherited.fault_flags);
        if (inherited.failure && !buffer->failure)
            buffer->failure = tn__failure_retain(inherited.failure);
        tn__node_settle(run->graph->walk.nodes[output->node], buffer, NULL);
    }
}

static void fail_outputs(const tn__run *run, tn_status status) {
    tn__failure *failure = tn__failure_capture(status);
    for (size_t i = 0; i < run->plan->output_count; i++)
        tn__node_settle(run->graph->walk.nodes[run->plan->outputs[i].node], NULL, failure);
    tn__failure_release(failure);
}

static tn_status run_on(const tn__run *run, tn__buffer **buffers, taint *taints) {
    tn__launch launch;
    launch.faults = NULL;
    launch.fault_word = 0;
    uint64_t own_flag = 0;
    TN__TRY(acquire_temporaries(run, buffers));
    if (run->plan->checks_indices)
        TN__TRY(tn__fault_flag_take(run->backend, &launch, &own_flag));
    tn_status status = launch_unlocked(run, buffers, &launch);
    for (int64_t left = run->repeats; status == TN_OK && left > 0; left--) {
        carry(run, buffers);
        status = acquire_temporaries(run, buffers);
        if (status == TN_OK)
            status = launch_unlocked(run, buffers, &launch);
    }
    tn__fault_flag_queued(run->backend, own_flag);
    if (status == TN_OK)
        store_outputs(run, buffers, taints, own_flag);
    else
        fail_outputs(run, status);
    return status;
}

tn_status tn__run_plan(const tn__run *run) {
    const tn__plan *plan = run->plan;
    tn__buffer **buffers = tn__allocate_zeroed(plan->slot_count + run->carry_count, sizeof(tn__buffer *));
    if (!buffers)
        return tn__out_of_memory();
    for (size_t slot = 0; slot < plan->slot_count; slot++)
        if (plan->stored_node[slot] != TN__NOWHERE)
            buffers[slot] = tn__buffer_retain(run->graph->walk.nodes[plan->stored_node[slot]]->buffer);
    bool inherits = has_tainted_input(plan, buffers);
    taint *taints = inherits ? tn__allocate(run->graph->walk.count, sizeof *taints) : NULL;
    tn_status status = taints || !inherits ? run_on(run, buffers, taints) : tn__out_of_memory();
    for (size_t slot = 0; slot < plan->slot_count; slot++)
        tn__buffer_release(buffers[slot]);
    tn__free(buffers);
    tn__free(taints);
    return status;
}
