/* Turns groups into steps: their order, the updates that run in place, and a slot for every stored value. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>
#include <string.h>

typedef struct lowering {
    tn__draft *draft;
    tn__plan *plan;
    tn__kernel *kernels;
    int *order;      /* of the groups, and then room for a stack of them */
    tn__life *lives; /* of the slots, which hold one value after another only where a kernel works in place */
    int now;         /* the place in `order` of the group in hand */
    tn__emission emission, copy;
} lowering;

/* Groups run in the order that they were made, except that each waits for its predecessors. */
static void schedule(lowering *l, int *stack) {
    tn__draft *draft = l->draft;
    int count = 0, total = (int)draft->group_count;
    for (int first = 0; first < total; first++)
        draft->groups[first].visit = TN__NOWHERE; /* from here on, the next predecessor to follow */
    for (int first = 0; first < total; first++) {
        int depth = 0;
        if (draft->groups[first].visit == TN__NOWHERE) {
            draft->groups[first].visit = 0;
            stack[depth++] = first;
        }
        while (depth) {
            tn__group *group = &draft->groups[stack[depth - 1]];
            if (group->visit == group->read_count + group->wait_count) {
                for (int i = 0; i < group->read_count; i++)
                    draft->values[group->reads[i]].last_use = count;
                l->order[count++] = stack[--depth];
                continue;
            }
            int producer = tn__predecessor(draft, group, group->visit++);
            if (producer != TN__NOWHERE && draft->groups[producer].visit == TN__NOWHERE) {
                draft->groups[producer].visit = 0;
                stack[depth++] = producer;
            }
        }
    }
}

/* A value's slot, which is in use from the next step on if it is new. */
static int slot_of(lowering *l, int index) {
    tn__plan *plan = l->plan;
    const tn__value *value = &l->draft->values[index];
    if (plan->slot_of[index] == TN__NOWHERE) {
        plan->stored_node[plan->slot_count] = value->primitive == TN__NODE_DATA ? value->position : TN__NOWHERE;
        l->lives[plan->slot_count] = (tn__life){(int)plan->step_count, INT_MAX};
        plan->slot_of[index] = (int)plan->slot_count++;
    }
    return plan->slot_of[index];
}

/* Lets the operand `store` write into the memory of the value `base`, if the kernel reads each element of that only at
 * the point that writes it. */
static bool alias(const tn__draft *draft, tn__emission *emission, int store, int base) {
    tn__kernel *kernel = &emission->kernel;
    const tn__value *old = &draft->values[base], *new = &draft->values[emission->bindings[store].base];
    if (old->node->type != new->node->type || old->node->count != new->node->count || kernel->passes > 1 ||
        (tn__is_in_place(new) && !tn__layout_is_dense(&draft->values[new->inputs[0]].address.layout)))
        return false;
    int load = TN__NOWHERE;
    for (int i = 0; i < kernel->operand_count; i++) {
        if (emission->bindings[i].base != base)
            continue;
        if (!emission->bindings[i].pointwise || !emission->bindings[store].pointwise || kernel->operands[i].clamped ||
            !tn__layout_equal(&kernel->operands[i].layout, &kernel->operands[store].layout))
            return false;
        load = i;
    }
    if (load != TN__NOWHERE)
        kernel->operands[load].aliased = kernel->operands[store].aliased = true;
    return true;
}

/* The same, if nothing needs the old contents later. */
static bool overwrite(lowering *l, int store, int base) {
    tn__value *old = &l->draft->values[base];
    if (!tn__is_disposable(old) || old->last_use != l->now || !alias(l->draft, &l->emission, store, base))
        return false;
    int new = l->emission.bindings[store].base;
    l->plan->slot_of[new] = slot_of(l, base);
    l->draft->values[new].overwrites = base;
    old->last_use = TN__NOWHERE; /* the slot has a new owner */
    return true;
}

static void add_step(lowering *l, const tn__emission *emission) {
    const tn__kernel *kernel = &emission->kernel;
    tn__step *step = &l->plan->steps[l->plan->step_count];
    *step = (tn__step){.group = l->order[l->now],
                       .is_copy = emission == &l->copy,
                       .operand_count = kernel->operand_count,
                       .scalar_count = kernel->scalar_count,
                       .first_columns = tn__section_size(kernel, TN__COLUMNS)};
    for (int i = 0; i < kernel->operand_count; i++) {
        step->values[i] = emission->bindings[i].base;
        step->shifts[i] = emission->bindings[i].shift;
        if (step->values[i] != TN__NOWHERE)
            slot_of(l, step->values[i]);
    }
    memcpy(step->scalars, emission->scalars, (size_t)kernel->scalar_count * sizeof *step->scalars);
    l->kernels[l->plan->step_count++] = *kernel;
    l->plan->checks_indices |= emission->checks_indices;
}

/* A value that is changed in part takes over the memory of its first input, or else starts with a copy. */
static void begin_in_place(lowering *l, int index) {
    int base = l->draft->values[l->draft->values[index].inputs[0]].address.base;
    if (overwrite(l, l->emission.kernel.operand_count - 1, base))
        return;
    tn__emit_copy(l->draft, index, &l->copy);
    add_step(l, &l->copy);
}

static void reuse_inputs(lowering *l, bool kept) {
    const tn__emission *emission = &l->emission;
    for (int store = 0; store < emission->kernel.operand_count; store++) {
        if (!emission->kernel.operands[store].stored ||
            tn__is_kept(&l->draft->values[emission->bindings[store].base]) != kept)
            continue;
        for (int load = 0; !emission->kernel.operands[load].stored; load++)
            if (emission->bindings[load].base != TN__NOWHERE && overwrite(l, store, emission->bindings[load].base))
                break;
    }
}

static void lower_group(lowering *l, const tn__group *group) {
    tn__value *values = l->draft->values;
    tn__emit(l->draft, group, false, &l->emission); /* it has passed as a trial, with more stores */
    tn__simplify_space(&l->emission.kernel, group->section);
    if (tn__is_in_place(&values[tn__last_member(group)])) {
        begin_in_place(l, tn__last_member(group));
    } else {
        reuse_inputs(l, true);
        reuse_inputs(l, false);
    }
    add_step(l, &l->emission);
    for (const int *read = group->reads; read < group->reads + group->read_count; read++)
        if (values[*read].last_use == l->now && !tn__is_kept(&values[*read]))
            l->lives[l->plan->slot_of[*read]].last = (int)l->plan->step_count - 1;
}

static bool is_output(const tn__draft *draft, const tn__graph *graph, size_t position) {
    return graph->flags[position] & TN__KEEP ||
           (graph->flags[position] & TN__KEEP_IF_COMPUTED && tn__is_kept(&draft->values[draft->value_of[position]]));
}

static tn_status lower(lowering *l, const tn__graph *graph) {
    tn__draft *draft = l->draft;
    tn__plan *plan = l->plan;
    size_t steps = draft->group_count, outputs = 0;
    for (int index = 0; index < draft->value_count; index++)
        steps += tn__is_in_place(&draft->values[index]);
    for (size_t position = 0; position < graph->walk.count; position++)
        outputs += is_output(draft, graph, position);
    size_t slots = (size_t)draft->value_count + steps + 1;
    plan->steps = tn__allocate(steps, sizeof *plan->steps);
    plan->outputs = tn__allocate(outputs, sizeof *plan->outputs);
    plan->slot_of = tn__allocate((size_t)draft->value_count, sizeof *plan->slot_of);
    plan->stored_node = tn__allocate(slots, sizeof *plan->stored_node);
    l->kernels = tn__allocate(steps, sizeof *l->kernels);
    l->order = tn__allocate(2 * draft->group_count, sizeof *l->order);
    l->lives = tn__allocate(slots, sizeof *l->lives);
    if (!plan->steps || !plan->outputs || !plan->slot_of || !plan->stored_node || !l->kernels || !l->order || !l->lives)
        return tn__out_of_memory();
    for (int index = 0; index < draft->value_count; index++)
        plan->slot_of[index] = TN__NOWHERE;

    schedule(l, l->order + draft->group_count);
    for (l->now = 0; l->now < (int)draft->group_count; l->now++)
        lower_group(l, &draft->groups[l->order[l->now]]);
    for (size_t position = 0; position < graph->walk.count; position++) {
        int index = draft->value_of[position];
        if (!is_output(draft, graph, position))
            continue;
        slot_of(l, index);
        plan->outputs[plan->output_count++] =
            (tn__output){(int)position, index, draft->values[index].primitive != TN__NODE_DATA};
    }
    return TN_OK;
}

tn_status tn__draft_lower(tn__draft *draft, const tn__graph *graph, tn__plan *plan, tn__kernel **kernels,
                          tn__life **lives) {
    lowering *l = tn__allocate_zeroed(1, sizeof *l);
    if (!l)
        return tn__out_of_memory();
    l->draft = draft;
    l->plan = plan;
    tn_status status = lower(l, graph);
    *kernels = l->kernels;
    *lives = l->lives;
    tn__free(l->order);
    tn__free(l);
    return status;
}

static bool has_bindings_of(const tn__step *step, const tn__emission *emission) {
    bool same = step->operand_count == emission->kernel.operand_count &&
                step->scalar_count == emission->kernel.scalar_count &&
                memcmp(step->scalars, emission->scalars, (size_t)step->scalar_count * sizeof *step->scalars) == 0;
    for (int i = 0; same && i < step->operand_count; i++)
        same = step->values[i] == emission->bindings[i].base && step->shifts[i] == emission->bindings[i].shift;
    return same;
}

bool tn__step_refit(tn__draft *draft, const tn__step *step, tn__emission *emission) {
    tn__group *group = &draft->groups[step->group];
    if (step->is_copy) {
        tn__emit_copy(draft, tn__last_member(group), emission);
        return has_bindings_of(step, emission);
    }
    if (!tn__group_refit(draft, group, emission) || !tn__emit(draft, group, false, emission) ||
        !has_bindings_of(step, emission) || !tn__group_is_valid(draft, group, &emission->kernel))
        return false;
    tn__simplify_space(&emission->kernel, group->section);
    for (int i = 0; i < step->operand_count; i++) {
        int old = emission->kernel.operands[i].stored ? draft->values[step->values[i]].overwrites : TN__NOWHERE;
        if (old != TN__NOWHERE && !alias(draft, emission, i, old))
            return false;
    }
    return true;
}
