/* Building and running one plan. */
#include "base/memory.h"
#include "plan/draft.h"

tn_status tn__plan_build(tn__backend *backend, const tn__walk *walk, const uint8_t *flags, tn__plan *plan) {
    tn__draft draft = {.backend = backend};
    *plan = (tn__plan){0};
    tn_status status = tn__draft_realise(&draft, walk, flags);
    if (status == TN_OK) {
        tn__draft_address(&draft);
        status = tn__draft_group(&draft);
    }
    if (status == TN_OK)
        status = tn__draft_lower(&draft, walk, flags, plan);
    if (status != TN_OK)
        tn__plan_free(backend, plan);
    tn__free(draft.values);
    tn__free(draft.value_of);
    tn__free(draft.groups);
    backend->stats.plans++;
    return status;
}

void tn__plan_free(tn__backend *backend, tn__plan *plan) {
    for (size_t i = 0; i < plan->step_count; i++)
        backend->calls->discard(backend, plan->steps[i].routine);
    tn__free(plan->steps);
    tn__free(plan->slots);
    tn__free(plan->outputs);
    *plan = (tn__plan){0};
}

static tn_status acquire(tn__backend *backend, const tn__plan *plan, const tn__walk *walk, tn__buffer **buffers) {
    for (size_t i = 0; i < plan->slot_count; i++) {
        const tn__slot *slot = &plan->slots[i];
        if (slot->node == TN__NOWHERE)
            TN__TRY(tn__buffer_acquire(backend, slot->bytes, &buffers[i]));
        else
            buffers[i] = tn__buffer_retain(walk->nodes[slot->node]->buffer);
    }
    return TN_OK;
}

static tn_status launch_steps(tn__backend *backend, const tn__plan *plan, const tn__walk *walk,
                              tn__buffer *const *buffers, tn__launch *launch) {
    for (const tn__step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        for (int i = 0; i < step->operand_count; i++) {
            int64_t offset = step->shifts[i] == TN__NOWHERE ? 0 : walk->nodes[step->shifts[i]]->with.view.offset;
            launch->memory[i] = step->slots[i] == TN__NOWHERE ? NULL : buffers[step->slots[i]]->memory;
            launch->shift[i] = offset - offset % TN__SHIFT_MULTIPLE;
        }
        for (int i = 0; i < step->scalar_count; i++)
            launch->scalars[i] = walk->nodes[step->scalars[i]]->with.value;
        launch->scratch = step->scratch == TN__NOWHERE ? NULL : buffers[step->scratch]->memory;
        TN__TRY(tn__backend_launch(backend, step->routine, launch));
    }
    return tn__backend_guard(backend, backend->calls->flush(backend));
}

/* Gives each node the tickets of the stored nodes that it depends on. */
static void trace_tickets(const tn__walk *walk, uint64_t *tickets) {
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        tickets[position] = node->buffer ? node->buffer->tickets : 0;
        for (size_t i = 0; !node->buffer && i < node->input_count; i++)
            tickets[position] |= tickets[node->inputs[i]->position];
    }
}

static void replace_value(tn__node *node, tn__buffer *buffer) {
    tn__buffer *old = node->buffer;
    node->buffer = tn__buffer_retain(buffer);
    tn__buffer_release(old);
}

static void store_outputs(const tn__plan *plan, const tn__walk *walk, const int *heirs, tn__buffer *const *buffers,
                          const uint64_t *tickets, uint64_t own_ticket) {
    /* Storing a node may free those before it, but none after it. */
    for (const tn__output *output = plan->outputs; output < plan->outputs + plan->output_count; output++) {
        if (output->written)
            tn__buffer_set_tickets(buffers[output->slot], own_ticket | (tickets ? tickets[output->node] : 0));
        if (!heirs)
            tn__node_settle(walk->nodes[output->node], buffers[output->slot], NULL);
        else if (heirs[output->node] != TN__NOWHERE)
            replace_value(walk->nodes[heirs[output->node]], buffers[output->slot]);
    }
}

tn_status tn__plan_run(tn__backend *backend, const tn__plan *plan, const tn__walk *walk, const int *heirs,
                       bool *started) {
    tn__buffer **buffers = tn__allocate_zeroed(plan->slot_count, sizeof(tn__buffer *));
    bool inherits = backend->pool->holders != NULL;
    uint64_t *tickets = inherits ? tn__allocate(walk->count, sizeof *tickets) : NULL, own_ticket = 0;
    tn__launch launch;
    launch.faults = NULL;
    launch.fault_word = 0;

    tn_status status = buffers && (tickets || !inherits) ? acquire(backend, plan, walk, buffers) : tn__out_of_memory();
    if (status == TN_OK && plan->checks_indices)
        status = tn__ticket_take(backend, &launch, &own_ticket);
    *started = status == TN_OK;
    if (status == TN_OK)
        status = launch_steps(backend, plan, walk, buffers, &launch);
    if (status == TN_OK) {
        if (tickets)
            trace_tickets(walk, tickets);
        store_outputs(plan, walk, heirs, buffers, tickets, own_ticket);
    }
    for (size_t i = 0; buffers && i < plan->slot_count; i++)
        tn__buffer_release(buffers[i]);
    tn__free(buffers);
    tn__free(tickets);
    return status;
}
