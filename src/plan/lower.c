/* Orders the groups, gives every stored value a buffer, and has the back end prepare each kernel. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>

typedef struct lowering {
    tn__draft *draft;
    tn__plan *plan;
    int *order;      /* of the groups, and then room for a stack of them */
    tn__life *lives; /* of the slots, which hold one value after another only where a kernel works in place */
    int now;         /* the place in `order` of the group in hand */
    tn__emission emission, copy;
} lowering;

/* Groups run in the order that they were made, except that each waits for those that it reads. */
static void schedule(lowering *l, int *stack) {
    tn__draft *draft = l->draft;
    int count = 0, total = (int)draft->group_count;
    for (int first = 0; first < total; first++)
        draft->groups[first].visit = TN__NOWHERE; /* from here on, the next read to follow */
    for (int first = 0; first < total; first++) {
        int depth = 0;
        if (draft->groups[first].visit == TN__NOWHERE) {
            draft->groups[first].visit = 0;
            stack[depth++] = first;
        }
        while (depth) {
            tn__group *group = &draft->groups[stack[depth - 1]];
            if (group->visit == group->read_count) {
                for (int i = 0; i < group->read_count; i++)
                    draft->values[group->reads[i]].last_use = count;
                l->order[count++] = stack[--depth];
                continue;
            }
            int producer = draft->values[group->reads[group->visit++]].group;
            if (producer != TN__NOWHERE && draft->groups[producer].visit == TN__NOWHERE) {
                draft->groups[producer].visit = 0;
                stack[depth++] = producer;
            }
        }
    }
}

/* A slot that is in use from now until the group at `last`. */
static int add_slot(lowering *l, int node, size_t bytes, int last) {
    l->plan->slots[l->plan->slot_count] = (tn__slot){node, bytes};
    l->lives[l->plan->slot_count] = (tn__life){l->now, last};
    return (int)l->plan->slot_count++;
}

static int slot_of(lowering *l, tn__value *value) {
    int node = value->primitive == TN__NODE_DATA ? (int)value->node->position : TN__NOWHERE;
    if (value->slot == TN__NOWHERE)
        value->slot = add_slot(l, node, tn__node_bytes(value->node), INT_MAX);
    return value->slot;
}

/* Lets the stored operand `store` write into the memory of the value `base`, if that is safe: nothing needs the old
 * contents later, and this kernel reads each element only at the point that writes it. */
static bool overwrite(lowering *l, int store, int base) {
    tn__kernel *kernel = &l->emission.kernel;
    tn__value *old = &l->draft->values[base], *new = &l->draft->values[l->emission.bindings[store].base];
    if (old->kept || old->last_use != l->now || (old->primitive == TN__NODE_DATA && !old->overwritable) ||
        old->node->type != new->node->type || old->node->count != new->node->count || kernel->passes > 1)
        return false;
    int load = TN__NOWHERE, slot = slot_of(l, old);
    for (int i = 0; i < kernel->operand_count; i++) {
        if (l->emission.bindings[i].base != base)
            continue;
        if (!l->emission.bindings[i].pointwise || !l->emission.bindings[store].pointwise ||
            !tn__layout_equal(&kernel->operands[i].layout, &kernel->operands[store].layout))
            return false;
        load = i;
    }
    if (load != TN__NOWHERE)
        kernel->operands[load].aliased = kernel->operands[store].aliased = true;
    new->slot = slot;
    old->last_use = TN__NOWHERE; /* the slot has a new owner */
    return true;
}

static tn_status add_step(lowering *l, const tn__emission *emission) {
    tn__backend *backend = l->draft->backend;
    const tn__kernel *kernel = &emission->kernel;
    tn__step *step = &l->plan->steps[l->plan->step_count];
    *step = (tn__step){
        .operand_count = kernel->operand_count, .scalar_count = kernel->scalar_count, .scratch = TN__NOWHERE};
    for (int i = 0; i < kernel->operand_count; i++) {
        int base = emission->bindings[i].base;
        step->slots[i] = base == TN__NOWHERE ? TN__NOWHERE : slot_of(l, &l->draft->values[base]);
        step->shifts[i] = emission->bindings[i].shift;
    }
    for (int i = 0; i < kernel->scalar_count; i++)
        step->scalars[i] = emission->scalars[i];
    TN__TRY(tn__backend_prepare(backend, 1, &kernel, &step->routine));
    l->plan->step_count++;
    l->plan->checks_indices |= emission->checks_indices;
    if (step->routine->scratch_bytes)
        step->scratch = add_slot(l, TN__NOWHERE, step->routine->scratch_bytes, l->now);
    return TN_OK;
}

/* A patch takes over the memory of its base, or else starts with a copy. */
static tn_status begin_patch(lowering *l, int index) {
    const tn__address *base = &l->draft->values[l->draft->values[index].inputs[0]].address;
    if (tn__layout_is_dense(&base->layout) && overwrite(l, l->emission.kernel.operand_count - 1, base->base))
        return TN_OK;
    tn__emit_copy(l->draft, index, &l->copy);
    return add_step(l, &l->copy);
}

static void update_in_place(lowering *l, bool kept) {
    const tn__emission *emission = &l->emission;
    for (int store = 0; store < emission->kernel.operand_count; store++) {
        if (!emission->kernel.operands[store].stored || l->draft->values[emission->bindings[store].base].kept != kept)
            continue;
        for (int load = 0; !emission->kernel.operands[load].stored; load++)
            if (emission->bindings[load].base != TN__NOWHERE && overwrite(l, store, emission->bindings[load].base))
                break;
    }
}

static tn_status lower_group(lowering *l, const tn__group *group) {
    tn__value *values = l->draft->values;
    if (!tn__emit(l->draft, group, false, &l->emission))
        return tn__raise(TN_ERR_UNSUPPORTED, "an expression does not fit into one kernel");
    tn__simplify_space(&l->emission.kernel, group->section);
    if (tn__is_patch(&values[group->members[0].value])) {
        TN__TRY(begin_patch(l, group->members[0].value));
    } else {
        update_in_place(l, true);
        update_in_place(l, false);
    }
    TN__TRY(add_step(l, &l->emission));

    for (int i = 0; i < group->read_count; i++) {
        tn__value *read = &values[group->reads[i]];
        if (read->last_use == l->now && !read->kept)
            l->lives[read->slot].last = l->now;
    }
    return TN_OK;
}

static tn_status lower(lowering *l, const tn__walk *walk, const uint8_t *flags) {
    tn__draft *draft = l->draft;
    tn__plan *plan = l->plan;
    size_t steps = draft->group_count, outputs = 0;
    for (int index = 0; index < draft->value_count; index++)
        steps += tn__is_patch(&draft->values[index]);
    for (size_t position = 0; position < walk->count; position++)
        outputs += flags[position] & TN__KEEP;
    size_t slots = (size_t)draft->value_count + steps;
    plan->steps = tn__allocate(steps, sizeof *plan->steps);
    plan->slots = tn__allocate(slots, sizeof *plan->slots);
    plan->outputs = tn__allocate(outputs, sizeof *plan->outputs);
    l->order = tn__allocate(2 * draft->group_count, sizeof *l->order);
    l->lives = tn__allocate(slots, sizeof *l->lives);
    if (!plan->steps || !plan->slots || !plan->outputs || !l->order || !l->lives)
        return tn__out_of_memory();

    schedule(l, l->order + draft->group_count);
    for (l->now = 0; l->now < (int)draft->group_count; l->now++)
        TN__TRY(lower_group(l, &draft->groups[l->order[l->now]]));
    for (size_t position = 0; position < walk->count; position++) {
        tn__value *value = &draft->values[draft->value_of[position]];
        if (flags[position] & TN__KEEP)
            plan->outputs[plan->output_count++] =
                (tn__output){(int)position, slot_of(l, value), value->primitive != TN__NODE_DATA};
    }
    return tn__share_slots(plan, l->lives);
}

tn_status tn__draft_lower(tn__draft *draft, const tn__walk *walk, const uint8_t *flags, tn__plan *plan) {
    lowering *l = tn__allocate_zeroed(1, sizeof *l);
    if (!l)
        return tn__out_of_memory();
    l->draft = draft;
    l->plan = plan;
    tn_status status = lower(l, walk, flags);
    tn__free(l->order);
    tn__free(l->lives);
    tn__free(l);
    return status;
}
