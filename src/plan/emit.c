/* Writes a group of values out as a kernel's program and operands. */
#include "plan/draft.h"

#include <string.h>

typedef struct emitter {
    const tn__draft *draft;
    const tn__group *group;
    tn__emission *out;
    bool failed;    /* sticks; instruction 0 and operand 0 stand in for what could not be added */
    int defined;    /* members so far */
    int reductions; /* likewise */
    int overlays;   /* whose part is being computed, perhaps at points outside it */
    int results[TN__MAX_MEMBERS];
    int known_count;
    struct {
        int value, instruction;
        tn__mapping place;
    } known[TN__MAX_INSTRUCTIONS];
} emitter;

static int refuse(emitter *e) {
    e->failed = true;
    return 0;
}

/* Appends an instruction, unless the program has its like. It varies with all that its arguments vary with. */
static int add(emitter *e, tn__instruction instruction) {
    tn__kernel *kernel = &e->out->kernel;
    if (e->failed)
        return 0;
    for (int i = 0; i < instruction.argument_count; i++) {
        const tn__instruction *argument = &kernel->program[instruction.argument[i]];
        instruction.level = argument->level > instruction.level ? argument->level : instruction.level;
        instruction.stage = argument->stage > instruction.stage ? argument->stage : instruction.stage;
    }
    if ((instruction.level == TN__PER_ELEMENT || instruction.opcode == TN__OP_REDUCE) &&
        instruction.stage >= kernel->passes)
        kernel->passes = instruction.stage + 1;
    if (instruction.opcode == TN__OP_REDUCE) {
        instruction.level = TN__PER_ROW;
        instruction.stage++;
    }
    for (int i = 0; i < kernel->instruction_count; i++)
        if (memcmp(&kernel->program[i], &instruction, sizeof instruction) == 0)
            return i;
    if (kernel->instruction_count == TN__MAX_INSTRUCTIONS)
        return refuse(e);
    kernel->program[kernel->instruction_count] = instruction;
    return kernel->instruction_count++;
}

static tn__level level_of(const tn__group *group, const tn__layout *layout) {
    tn__level level = TN__UNIFORM;
    for (int d = 0; d < group->space.rank; d++) {
        if (group->space.size[d] == 0 || (layout->stride[d] && (!group->reduces || group->section[d] == TN__COLUMNS)))
            return TN__PER_ELEMENT;
        if (layout->stride[d])
            level = TN__PER_ROW;
    }
    return level;
}

/* Adds an operand at `address`. Plain loads of the same elements share one. */
static int bind_operand(emitter *e, const tn__address *address, tn__operand operand, bool pointwise) {
    tn__kernel *kernel = &e->out->kernel;
    const tn__node *base = address->base == TN__NOWHERE ? NULL : e->draft->values[address->base].node;
    operand.layout = address->layout;
    if (base) {
        operand.type = base->type;
        operand.extent = base->count;
        operand.unaligned = base->buffer && base->buffer->unaligned;
    }
    for (int i = 0; pointwise && !operand.stored && i < kernel->operand_count; i++) {
        if (e->out->bindings[i].pointwise && e->out->bindings[i].base == address->base &&
            e->out->bindings[i].shift == address->shift &&
            tn__layout_equal(&kernel->operands[i].layout, &operand.layout)) {
            tn__operand *shared = &kernel->operands[i];
            shared->extent = tn__max(shared->extent, operand.extent);
            shared->clamped &= operand.clamped;
            shared->lowest = shared->clamped ? tn__min(shared->lowest, operand.lowest) : 0;
            shared->highest = shared->clamped ? tn__max(shared->highest, operand.highest) : 0;
            return i;
        }
    }
    if (kernel->operand_count == TN__MAX_OPERANDS)
        return refuse(e);
    int slot = kernel->operand_count++;
    kernel->operands[slot] = operand;
    e->out->bindings[slot].base = address->base;
    e->out->bindings[slot].shift = address->shift;
    e->out->bindings[slot].pointwise = pointwise;
    return slot;
}

static tn__address seen_from(const emitter *e, const tn__address *address, const tn__mapping *place) {
    return (tn__address){address->base, address->shift, tn__mapping_layout(place, &e->group->space, &address->layout)};
}

static int member_holding(const emitter *e, int base) {
    for (int m = 0; m < e->defined; m++)
        if (e->group->members[m].value == base)
            return m;
    return TN__NOWHERE;
}

static tn__address address_of_member(const emitter *e, int m) {
    const tn__member *member = &e->group->members[m];
    const tn__value *value = &e->draft->values[member->value];
    tn__address address = value->address;
    if (value->primitive == TN__NODE_UPDATE)
        address.layout = tn__node_layout(value->node);
    if (value->primitive == TN__NODE_UPDATE && value->flags & TN__SHIFTED) {
        address.layout.offset %= TN__SHIFT_MULTIPLE;
        address.shift = value->position;
    }
    return seen_from(e, &address, &member->place);
}

static int load(emitter *e, const tn__address *address, const tn__mapping *place) {
    tn__address wanted = seen_from(e, address, place);
    int m = member_holding(e, wanted.base);
    if (m != TN__NOWHERE) {
        tn__address held = address_of_member(e, m);
        return tn__layout_equal(&wanted.layout, &held.layout) ? e->results[m] : refuse(e);
    }
    tn__operand operand = {0};
    if (e->overlays) {
        tn__range own = tn__layout_range(&address->layout), reached = tn__layout_range(&wanted.layout);
        if (reached.lowest < own.lowest || reached.highest > own.highest)
            operand = (tn__operand){.clamped = true, .lowest = own.lowest, .highest = own.highest};
    }
    return add(e, (tn__instruction){.opcode = TN__OP_LOAD,
                                    .type = (uint8_t)e->draft->values[wanted.base].node->type,
                                    .level = (uint8_t)level_of(e->group, &wanted.layout),
                                    .slot = (uint8_t)bind_operand(e, &wanted, operand, true)});
}

/* The number that a layout over the kernel's space gives each point. None that counts is beyond `extent`. */
static int number(emitter *e, const tn__layout *layout, int64_t extent) {
    tn__address address = {TN__NOWHERE, TN__NOWHERE, *layout};
    tn__operand operand = {.type = TN_I64, .extent = extent};
    return add(e, (tn__instruction){.opcode = TN__OP_POSITION,
                                    .type = TN_I64,
                                    .level = (uint8_t)level_of(e->group, layout),
                                    .slot = (uint8_t)bind_operand(e, &address, operand, true)});
}

/* Each element's row-major position in `shape`. */
static int position(emitter *e, const tn_shape *shape, const tn__mapping *place) {
    tn__layout dense = tn__layout_dense(shape), wanted = tn__mapping_layout(place, &e->group->space, &dense);
    return number(e, &wanted, tn__shape_count(shape));
}

static int scalar(emitter *e, const tn__value *constant) {
    int *count = &e->out->kernel.scalar_count, slot = 0;
    while (slot < *count && e->out->scalars[slot] != constant->position)
        slot++;
    if (slot == TN__MAX_SCALARS)
        return refuse(e);
    *count += slot == *count;
    e->out->scalars[slot] = constant->position;
    return add(
        e, (tn__instruction){.opcode = TN__OP_SCALAR, .type = (uint8_t)constant->node->type, .slot = (uint8_t)slot});
}

static int define(emitter *e, const tn__value *value, const tn__mapping *place);

/* Carries a place in a view on to its input. A view whose axes run across its input's needs a space that is split at
 * those boundaries, and asks for one. */
static bool pass_through(emitter *e, const tn__value *view, tn__mapping *place) {
    if (view->has_mapping) {
        *place = tn__mapping_chain(place, &view->mapping);
        return true;
    }
    const tn_shape *shape = &view->node->inputs[0]->shape;
    tn__layout picks = tn__node_layout(view->node), reached = tn__mapping_layout(place, &e->group->space, &picks);
    if (tn__mapping_of_view(&reached, shape, place))
        return true;
    if (!e->failed)
        e->out->split = tn__split_for_mapping(&reached, shape);
    return refuse(e);
}

/* The instruction for value `index` at `place`. It recurses no deeper than realise.c lets an expression grow. */
static int evaluate(emitter *e, int index, tn__mapping place) {
    const tn__value *value = &e->draft->values[index];
    while (value->address.base == TN__NOWHERE && value->primitive == TN__NODE_VIEW) {
        if (!pass_through(e, value, &place))
            return 0;
        value = &e->draft->values[index = value->inputs[0]];
    }
    if (value->address.base != TN__NOWHERE)
        return load(e, &value->address, &place);
    for (int i = 0; i < e->known_count; i++)
        if (e->known[i].value == index && tn__mapping_equal(&e->known[i].place, &place))
            return e->known[i].instruction;
    int instruction = define(e, value, &place);
    if (e->known_count < TN__MAX_INSTRUCTIONS) {
        e->known[e->known_count].value = index;
        e->known[e->known_count].place = place;
        e->known[e->known_count++].instruction = instruction;
    }
    return instruction;
}

static uint8_t evaluate_input(emitter *e, const tn__value *value, int which, const tn__mapping *place) {
    const tn_shape *shape = &e->draft->values[value->inputs[which]].node->shape;
    if (tn__shape_equal(shape, &value->node->shape))
        return (uint8_t)evaluate(e, value->inputs[which], *place);
    return (uint8_t)evaluate(e, value->inputs[which], tn__mapping_broadcast(place, value->node->shape.rank, shape));
}

static int gather(emitter *e, const tn__value *value, const tn__mapping *place) {
    tn__address source = e->draft->values[value->inputs[0]].address;
    tn__operand operand = {.step = source.layout.stride[value->node->detail]};
    source.layout.stride[value->node->detail] = 0;
    source = seen_from(e, &source, place);
    if (member_holding(e, source.base) != TN__NOWHERE)
        return refuse(e);
    uint8_t index = evaluate_input(e, value, 1, place);
    return add(e, (tn__instruction){.opcode = TN__OP_GATHER,
                                    .type = (uint8_t)value->node->type,
                                    .level = (uint8_t)level_of(e->group, &source.layout),
                                    .slot = (uint8_t)bind_operand(e, &source, operand, false),
                                    .argument_count = 1,
                                    .argument = {index}});
}

static int reduce(emitter *e, const tn__value *value, const tn__mapping *place) {
    const tn__node *node = value->node;
    tn__instruction instruction = {.opcode = TN__OP_REDUCE, .detail = node->detail, .type = (uint8_t)node->type};
    instruction.argument[instruction.argument_count++] = (uint8_t)evaluate(e, value->inputs[0], *place);
    if (node->detail == TN__ARGMAX || node->detail == TN__ARGMIN) {
        tn_shape reduced = node->inputs[0]->shape;
        for (int d = 0; d < reduced.rank; d++)
            reduced.size[d] = node->with.axes >> d & 1 ? reduced.size[d] : 1;
        instruction.argument[instruction.argument_count++] = (uint8_t)position(e, &reduced, place);
    }
    return ++e->reductions > TN__MAX_REDUCTIONS ? refuse(e) : add(e, instruction);
}

/* `outside` where the number that `distance` gives a point is negative, and else `inside`. */
static int choose_by_sign(emitter *e, const tn__layout *distance, int outside, int inside) {
    tn__range range = tn__layout_range(distance);
    tn__instruction sign = {.opcode = TN__OP_APPLY, .detail = TN__FN_SIGNBIT, .type = TN_BOOL, .argument_count = 1};
    sign.argument[0] = (uint8_t)number(e, distance, tn__max(-range.lowest, range.highest));
    uint8_t is_outside = (uint8_t)add(e, sign);
    return add(e, (tn__instruction){.opcode = TN__OP_SELECT,
                                    .type = e->failed ? 0 : e->out->kernel.program[inside].type,
                                    .argument_count = 3,
                                    .argument = {is_outside, (uint8_t)outside, (uint8_t)inside}});
}

/* Tests only those faces of the part's box that the kernel's points lie on both sides of. */
static int overlay(emitter *e, const tn__value *value, const tn__mapping *place) {
    const tn__node *node = value->node;
    const tn_shape *box = &node->inputs[1]->shape;
    tn__mapping inside = *place;
    tn__layout distances[2 * TN_MAX_RANK]; /* inwards from each such face */
    int count = 0;
    bool misses = node->inputs[1]->count == 0;
    int64_t offset = node->with.view.offset;
    for (int axis = node->shape.rank - 1; axis >= 0 && !misses; offset /= node->shape.size[axis--]) {
        int64_t start = offset % node->shape.size[axis];
        if (box->size[axis] == node->shape.size[axis])
            continue;
        inside.start[axis] -= start;
        tn__layout before = {.shape = node->shape, .offset = -start};
        tn__layout after = {.shape = node->shape, .offset = start + box->size[axis] - 1};
        before.stride[axis] = 1, after.stride[axis] = -1;
        for (int face = 0; face < (node->detail == TN__APPEND ? 1 : 2); face++) {
            distances[count] = tn__mapping_layout(place, &e->group->space, face ? &after : &before);
            tn__range range = tn__layout_range(&distances[count]);
            misses |= range.highest < 0;
            count += range.lowest < 0;
        }
    }
    bool is_first = e->draft->values[value->inputs[0]].primitive == TN__NODE_UNINITIALISED && node->inputs[1]->count;
    if (misses && !is_first)
        return evaluate(e, value->inputs[0], *place);
    e->overlays++;
    int result = evaluate(e, value->inputs[1], inside);
    e->overlays--;
    while (!is_first && count--)
        result = choose_by_sign(e, &distances[count], evaluate(e, value->inputs[0], *place), result);
    return result;
}

static int pointwise(emitter *e, const tn__value *value, const tn__mapping *place) {
    tn__opcode opcode = tn__row_of(value)->opcode;
    tn__instruction instruction = {.opcode = (uint8_t)opcode,
                                   .detail = opcode == TN__OP_APPLY || opcode == TN__OP_CHECK ? value->node->detail : 0,
                                   .type = (uint8_t)value->node->type,
                                   .argument_count = (uint8_t)value->input_count};
    for (int i = 0; i < value->input_count; i++)
        instruction.argument[i] = evaluate_input(e, value, i, place);
    if (opcode == TN__OP_CAST && e->draft->values[value->inputs[0]].node->type == value->node->type)
        return instruction.argument[0];
    e->out->checks_indices |= opcode == TN__OP_CHECK;
    return add(e, instruction);
}

/* Binds the inputs of the group's product, or of its pair of them, as the first operands. */
static void bind_products(emitter *e) {
    tn__kernel *kernel = &e->out->kernel;
    for (int m = 0; m < e->group->member_count; m++) {
        const tn__value *value = &e->draft->values[e->group->members[m].value];
        if (tn__row_of(value)->opcode != TN__OP_PRODUCT)
            continue;
        const tn__address *first = &e->draft->values[value->inputs[0]].address;
        if (m > 0 && (first->base != e->out->bindings[0].base || first->shift != e->out->bindings[0].shift ||
                      !tn__layout_equal(&first->layout, &kernel->operands[0].layout)))
            refuse(e);
        for (int i = m > 0; i < value->input_count; i++)
            bind_operand(e, &e->draft->values[value->inputs[i]].address, (tn__operand){0}, false);
        kernel->direct_count = kernel->operand_count;
        kernel->parameters = value->node->with.parameters;
        kernel->result = value->node->shape;
    }
}

static int product(emitter *e, const tn__value *value) {
    return add(e, (tn__instruction){.opcode = TN__OP_PRODUCT,
                                    .type = (uint8_t)value->node->type,
                                    .level = TN__PER_ELEMENT,
                                    .slot = e->defined > 0});
}

static int copy_of_view(emitter *e, const tn__value *view, tn__mapping place) {
    if (view->source.base != TN__NOWHERE)
        return load(e, &view->source, &place);
    return pass_through(e, view, &place) ? evaluate(e, view->inputs[0], place) : 0;
}

/* Computes a value from its inputs. */
static int define(emitter *e, const tn__value *value, const tn__mapping *place) {
    if (e->failed || (e->overlays && tn__row_of(value)->takes_indices))
        return refuse(e);
    if (value->primitive == TN__NODE_VIEW)
        return copy_of_view(e, value, *place);
    if (value->primitive == TN__NODE_UPDATE)
        return evaluate(e, value->inputs[1], *place);
    if (value->primitive == TN__NODE_OVERLAY)
        return overlay(e, value, place);
    switch (tn__row_of(value)->opcode) {
    case TN__OP_SCALAR:
        return scalar(e, value);
    case TN__OP_POSITION:
        return position(e, &value->node->shape, place);
    case TN__OP_GATHER:
        return gather(e, value, place);
    case TN__OP_REDUCE:
        return reduce(e, value, place);
    case TN__OP_PRODUCT:
        return product(e, value);
    case TN__OP_APPLY:
    case TN__OP_CAST:
    case TN__OP_SELECT:
    case TN__OP_CHECK:
        return pointwise(e, value, place);
    case TN__OP_LOAD:
    case TN__OP_STORE:
        break;
    }
    return refuse(e);
}

static void store(emitter *e, const tn__address *address, int result) {
    const tn__group *group = e->group;
    bool per_row = group->reduces;
    for (int d = 0; d < group->space.rank; d++)
        per_row &= group->section[d] != TN__COLUMNS || address->layout.stride[d] == 0;
    add(e, (tn__instruction){.opcode = TN__OP_STORE,
                             .type = (uint8_t)e->draft->values[address->base].node->type,
                             .level = per_row ? TN__PER_ROW : TN__PER_ELEMENT,
                             .slot = (uint8_t)bind_operand(e, address, (tn__operand){.stored = true}, !per_row),
                             .argument_count = 1,
                             .argument = {(uint8_t)result}});
}

/* Adds `value` as a direct operand of the template of `owner`. */
static int bind_direct(emitter *e, const tn__value *owner, const tn__value *value, bool stored) {
    tn__address address = value->address;
    if (tn__has_trait(owner->primitive, TN__AROUND_AXIS)) {
        tn_shape shape = {3, {1, 1, 1}};
        for (int d = 0, axis = owner->node->detail; d < value->node->shape.rank; d++)
            shape.size[(d >= axis) + (d > axis)] *= value->node->shape.size[d];
        address.layout = tn__layout_dense(&shape);
        address.layout.offset = value->address.layout.offset;
    }
    return bind_operand(e, &address, (tn__operand){.stored = stored}, false);
}

/* The members are some of one primitive's outputs. The first of them stands in for the others. */
static void emit_without_program(emitter *e) {
    const tn__value *values = e->draft->values, *first = &values[e->group->members[0].value];
    tn__kernel *kernel = &e->out->kernel;
    for (int i = tn__is_in_place(first); i < first->input_count; i++)
        bind_direct(e, first, &values[first->inputs[i]], false);
    for (int output = 0; output < tn__row_of(first)->outputs; output++) {
        const tn__value *member = NULL;
        for (int m = 0; m < e->group->member_count; m++)
            if (values[e->group->members[m].value].node->output == output)
                member = &values[e->group->members[m].value];
        int slot = bind_direct(e, first, member ? member : first, member != NULL);
        if (!member)
            e->out->bindings[slot].base = TN__NOWHERE;
    }
    e->out->checks_indices = tn__has_trait(first->primitive, TN__CHECKS);
    kernel->space = (tn_shape){0};
    kernel->direct_count = kernel->operand_count;
    kernel->parameters = first->node->with.parameters;
    kernel->result = first->node->shape;
}

static void begin(emitter *e, const tn__draft *draft, const tn__group *group, tn__emission *out) {
    e->draft = draft;
    e->group = group;
    e->out = out;
    e->failed = out->checks_indices = false;
    e->defined = e->reductions = e->overlays = e->known_count = 0;
    out->split.inner = 0;
    memset(&out->kernel, 0, offsetof(tn__kernel, operands));
    out->kernel.family = group->family;
    out->kernel.space = group->space;
    out->kernel.passes = 1;
    out->kernel.resized = out->kernel.columns_resized = false;
    out->kernel.joining = TN__APART;
}

bool tn__emit(const tn__draft *draft, const tn__group *group, bool trial, tn__emission *emission) {
    emitter e;
    begin(&e, draft, group, emission);
    if (tn__lacks_program(&draft->values[group->members[0].value])) {
        emit_without_program(&e);
        return true;
    }
    bind_products(&e);
    for (; e.defined < group->member_count; e.defined++) {
        const tn__member *member = &group->members[e.defined];
        e.results[e.defined] = define(&e, &draft->values[member->value], &member->place);
    }
    for (int m = 0; m < e.defined; m++) {
        tn__address address = address_of_member(&e, m);
        if (trial || draft->values[address.base].stored)
            store(&e, &address, e.results[m]);
    }
    return !e.failed;
}

void tn__emit_copy(const tn__draft *draft, int index, tn__emission *emission) {
    const tn__value *value = &draft->values[index];
    tn__group group = {.family = TN__MAP, .space = value->node->shape};
    tn__mapping place = tn__mapping_identity(&group.space);
    memset(group.section, TN__COLUMNS, sizeof group.section);
    emitter e;
    begin(&e, draft, &group, emission);
    store(&e, &value->address, load(&e, &draft->values[value->inputs[0]].address, &place));
    tn__simplify_space(&emission->kernel, group.section);
}
