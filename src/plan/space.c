/* A kernel's space: how a value's axes make one, how two spaces line up, and the form that back ends are promised. */
#include "plan/draft.h"

#include <string.h>

int64_t tn__group_section_size(const tn__group *group, tn__section section) {
    int64_t size = 1;
    for (int d = 0; d < group->space.rank; d++)
        size *= group->section[d] == section ? group->space.size[d] : 1;
    return size;
}

static tn__section section_of(const tn__value *value, int axis) {
    int from_end = value->node->shape.rank - 1 - axis;
    if (value->primitive == TN__NODE_REDUCE)
        return value->node->with.axes >> axis & 1 ? TN__COLUMNS : TN__ROWS;
    if (!tn__has_trait(value->primitive, TN__EPILOGUE) || tn__has_trait(value->primitive, TN__ONE_ROW) || from_end == 0)
        return TN__COLUMNS;
    return tn__has_trait(value->primitive, TN__BATCHED) && from_end > 1 ? TN__OUTER : TN__ROWS;
}

void tn__group_start(const tn__draft *draft, int index, tn__group *group) {
    const tn__value *value = &draft->values[index];
    const tn_shape *shape = &tn__domain_of(draft, value)->node->shape;
    group->family = tn__row_of(value)->family;
    group->reduces = group->family == TN__REDUCE;
    group->space = (tn_shape){0};
    group->member_count = 1;
    group->members[0] = (tn__member){.value = index};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->size[axis] == 1)
            continue;
        int d = group->space.rank++;
        group->space.size[d] = shape->size[axis];
        group->section[d] = (uint8_t)section_of(value, axis);
        group->members[0].place.axis[d] = (uint8_t)axis;
        group->members[0].place.step[d] = 1;
    }
}

bool tn__group_split(tn__group *group, tn__split split) {
    int d = split.axis;
    if (group->space.rank == TN_MAX_RANK)
        return false;
    for (int e = group->space.rank++; e > d; e--) {
        group->space.size[e] = group->space.size[e - 1];
        group->section[e] = group->section[e - 1];
        for (int m = 0; m < group->member_count; m++) {
            group->members[m].place.axis[e] = group->members[m].place.axis[e - 1];
            group->members[m].place.step[e] = group->members[m].place.step[e - 1];
        }
    }
    group->space.size[d] /= split.inner;
    group->space.size[d + 1] = split.inner;
    for (int m = 0; m < group->member_count; m++)
        group->members[m].place.step[d] *= split.inner;
    return true;
}

/* Takes the innermost of the group's axes that are still `unpaired`, or as much of it as makes `most` points. */
static int take_axis(tn__group *group, tn__pairing *unpaired, int64_t most) {
    if (unpaired->count == 0)
        return TN__NOWHERE;
    int d = unpaired->theirs[unpaired->count - 1];
    if (group->space.size[d] <= most) {
        unpaired->count--;
        return most % group->space.size[d] == 0 ? d : TN__NOWHERE;
    }
    if (group->space.size[d] % most || !tn__group_split(group, (tn__split){d, most}))
        return TN__NOWHERE;
    for (int i = 0; i < unpaired->count; i++)
        if (unpaired->theirs[i] > d)
            unpaired->theirs[i]++;
    return d + 1;
}

/* Whether a pairing names every axis of both spaces; or of the group's, all but the columns. */
static bool is_complete(const tn__group *group, const tn__group *alone, const tn__pairing *pairing) {
    unsigned named = 0, all = (1U << group->space.rank) - 1, rows = 0;
    for (int i = 0; i < pairing->count; i++)
        named |= 1U << pairing->theirs[i];
    for (int d = 0; d < group->space.rank; d++)
        rows |= (unsigned)(group->section[d] != TN__COLUMNS) << d;
    return pairing->own_count == alone->space.rank &&
           (named == all || (named == rows && group->reduces && !alone->reduces));
}

bool tn__group_line_up(tn__group *group, const tn__group *alone, const tn__pairing *pairing) {
    if (!is_complete(group, alone, pairing))
        return false;
    const tn__member *newcomer = &alone->members[0];
    tn__member *member = &group->members[group->member_count++];
    *member = (tn__member){.value = newcomer->value, .splits = newcomer->splits, .pairing = *pairing};
    bool has_sections = group->reduces || group->family != TN__MAP;
    tn__pairing unpaired = *pairing;
    while (unpaired.own_count--) {
        int from = unpaired.own[unpaired.own_count];
        for (int64_t step = newcomer->place.step[from], left = alone->space.size[from]; left > 1;) {
            int d = take_axis(group, &unpaired, left);
            if (d == TN__NOWHERE || (alone->reduces && has_sections && group->section[d] != alone->section[from]))
                return false;
            if (alone->reduces)
                group->section[d] = alone->section[from];
            member->place.axis[d] = newcomer->place.axis[from];
            member->place.step[d] = step;
            step *= group->space.size[d];
            left /= group->space.size[d];
        }
    }
    group->reduces |= alone->reduces;
    if (group->reduces && group->family == TN__MAP)
        group->family = TN__REDUCE;
    return unpaired.count == 0;
}

const tn__operand *tn__leading_operand(const tn__kernel *kernel) {
    /* A map follows what it writes, and a reduction what it reads. */
    const tn__operand *leader = NULL;
    tn__opcode preferred = kernel->family == TN__MAP ? TN__OP_STORE : TN__OP_LOAD;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        if (instruction->opcode != TN__OP_LOAD && instruction->opcode != TN__OP_STORE)
            continue;
        const tn__operand *operand = &kernel->operands[instruction->slot];
        if (!tn__spans_space(&operand->layout))
            continue;
        if (instruction->opcode == preferred)
            return operand;
        leader = leader ? leader : operand;
    }
    return leader;
}

static bool continues(const tn__kernel *kernel, int outer, int inner) {
    for (int i = kernel->direct_count; i < kernel->operand_count; i++) {
        const int64_t *stride = kernel->operands[i].layout.stride;
        if (stride[outer] != stride[inner] * kernel->space.size[inner])
            return false;
    }
    return true;
}

/* Where each byte of an operand unpacks into a few neighbours, those go outermost, so that the rest runs along it. */
static void put_repeats_first(const tn__kernel *kernel, const uint8_t *section, int *order, int count) {
    enum { FEW = 8 };
    const tn__operand *largest = kernel->operands;
    for (int i = 1; i < kernel->operand_count; i++)
        if (kernel->operands[i].type != TN_I64 && kernel->operands[i].extent > largest->extent)
            largest = &kernel->operands[i];
    int last = count > 1 ? order[count - 1] : 0;
    if (count > 1 && section[last] == TN__COLUMNS && kernel->space.size[last] <= FEW && !largest->layout.stride[last]) {
        memmove(order + 1, order, (size_t)(count - 1) * sizeof *order);
        order[0] = last;
    }
}

void tn__simplify_space(tn__kernel *kernel, const uint8_t *section) {
    /* A product's template counts its result in row-major order, so there the axes stay as they are. */
    bool is_free = kernel->family == TN__MAP || kernel->family == TN__REDUCE;
    const tn__operand *leader = is_free ? tn__leading_operand(kernel) : NULL;
    tn__layout unordered = {.shape = kernel->space};
    int order[TN_MAX_RANK], count = tn__layout_order(leader ? &leader->layout : &unordered, order);
    if (kernel->family == TN__REDUCE && !leader)
        put_repeats_first(kernel, section, order, count);

    tn_shape space = {0};
    int innermost[TN_MAX_RANK]; /* the old axis whose stride each new one takes */
    for (int s = TN__OUTER; s <= TN__COLUMNS; s++) {
        kernel->first_axis[s] = space.rank;
        for (int i = 0; i < count; i++) {
            int d = order[i];
            if (section[d] != s)
                continue;
            if (space.rank == kernel->first_axis[s] || !continues(kernel, innermost[space.rank - 1], d))
                space.size[space.rank++] = 1;
            space.size[space.rank - 1] *= kernel->space.size[d];
            innermost[space.rank - 1] = d;
        }
    }
    kernel->first_axis[TN__COLUMNS + 1] = space.rank;
    kernel->space = space;

    for (int i = kernel->direct_count; i < kernel->operand_count; i++) {
        tn__layout *layout = &kernel->operands[i].layout, simple = {.shape = space, .offset = layout->offset};
        for (int d = 0; d < space.rank; d++)
            simple.stride[d] = layout->stride[innermost[d]];
        *layout = simple;
    }
}
