#include "backend/kernel.h"

#include <string.h>

enum { POINTER_BYTES = 8, TEMPLATE_BYTES = 192 };

/* A template with direct operands takes much beside its program, so every number of such a kernel counts in full. */
size_t tn__argument_bytes(const tn__kernel *kernel) {
    bool is_narrow = kernel->direct_count == 0 && tn__shape_count(&kernel->space) <= INT32_MAX;
    size_t numbers = 0;
    for (const tn__operand *operand = kernel->operands; operand < kernel->operands + kernel->operand_count; operand++) {
        is_narrow &= operand->extent <= INT32_MAX;
        numbers += 1U + (operand->step != 0) + (operand->clamped ? 2 : 0);
        for (int d = 0; d < kernel->space.rank; d++)
            numbers += kernel->direct_count > 0 || operand->layout.stride[d] != 0;
    }
    return (size_t)kernel->operand_count * POINTER_BYTES + numbers * (is_narrow ? 4 : 8) +
           (size_t)kernel->scalar_count * sizeof(tn__scalar) + TEMPLATE_BYTES;
}

static bool operand_equal(const tn__operand *a, const tn__operand *b) {
    return a->type == b->type && a->step == b->step && a->extent == b->extent && a->stored == b->stored &&
           a->aliased == b->aliased && a->unaligned == b->unaligned && a->clamped == b->clamped &&
           a->lowest == b->lowest && a->highest == b->highest && a->layout.offset == b->layout.offset &&
           tn__shape_equal(&a->layout.shape, &b->layout.shape) &&
           memcmp(a->layout.stride, b->layout.stride, (size_t)a->layout.shape.rank * sizeof(int64_t)) == 0;
}

bool tn__kernel_equal(const tn__kernel *a, const tn__kernel *b) {
    bool equal = a->family == b->family && a->instruction_count == b->instruction_count &&
                 a->operand_count == b->operand_count && a->direct_count == b->direct_count &&
                 a->scalar_count == b->scalar_count && a->passes == b->passes &&
                 tn__shape_equal(&a->space, &b->space) && tn__shape_equal(&a->result, &b->result) &&
                 memcmp(a->first_axis, b->first_axis, sizeof a->first_axis) == 0 &&
                 memcmp(a->parameters.words, b->parameters.words, sizeof a->parameters.words) == 0 &&
                 memcmp(a->program, b->program, (size_t)a->instruction_count * sizeof *a->program) == 0;
    for (int i = 0; equal && i < a->operand_count; i++)
        equal = operand_equal(&a->operands[i], &b->operands[i]);
    return equal;
}
