/* Brings a kernel's space into the form that back ends are promised. */
#include "plan/draft.h"

static bool spans_space(const tn__layout *layout) {
    for (int d = 0; d < layout->shape.rank; d++)
        if (layout->stride[d] == 0 && layout->shape.size[d] != 1)
            return false;
    return true;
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
        if (!spans_space(&operand->layout))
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

void tn__simplify_space(tn__kernel *kernel, const uint8_t *section) {
    /* A product's template counts its result in row-major order, so there the axes stay as they are. */
    bool is_free = kernel->family == TN__MAP || kernel->family == TN__REDUCE;
    const tn__operand *leader = is_free ? tn__leading_operand(kernel) : NULL;
    tn__layout unordered = {.shape = kernel->space};
    int order[TN_MAX_RANK], count = tn__layout_order(leader ? &leader->layout : &unordered, order);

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
