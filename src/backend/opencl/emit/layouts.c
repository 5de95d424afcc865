/* What a source may know of the operands' sizes and strides. */
#include "backend/opencl/emit/outline.h"

static bool is_flat(const tn__kernel *kernel, int slot, tn__section section) {
    const int64_t *stride = kernel->operands[slot].layout.stride;
    for (int d = kernel->first_axis[section] + 1; d < kernel->first_axis[section + 1]; d++)
        if (stride[d - 1] != stride[d] * kernel->space.size[d])
            return false;
    return true;
}

static bool is_multiple(int64_t value, int power) { return (value & (power - 1)) == 0; }

static bool is_run(const tn__kernel *kernel, int slot, tn__section section, int width) {
    int last = kernel->first_axis[section + 1] - 1;
    return last >= kernel->first_axis[section] &&
           (is_multiple(kernel->space.size[last], width) || is_flat(kernel, slot, section));
}

bool tn__is_vector(const tn__kernel *kernel, int slot, tn__section section, int width) {
    const tn__operand *operand = &kernel->operands[slot];
    int last = kernel->first_axis[section + 1] - 1;
    if (!is_run(kernel, slot, section, width) || operand->layout.stride[last] != 1 || operand->unaligned ||
        !is_multiple(operand->layout.offset, width))
        return false;
    if (operand->clamped && !(is_multiple(operand->lowest, width) && is_multiple(operand->highest + 1, width)))
        return false;
    int first = is_flat(kernel, slot, section) ? kernel->first_axis[section] : last;
    for (int d = 0; d < kernel->space.rank; d++)
        if ((d < first || d > last) && kernel->space.size[d] > 1 && !is_multiple(operand->layout.stride[d], width))
            return false;
    return true;
}

void tn__note_operands(const tn__kernel *kernel, tn__operand_note *notes) {
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        const tn__operand *operand = &kernel->operands[slot];
        unsigned flat = 0, zero = 0, unit = 0;
        for (tn__section section = TN__OUTER; section <= TN__COLUMNS && slot >= kernel->direct_count; section++)
            flat |= (unsigned)is_flat(kernel, slot, section) << section;
        for (int d = 0; d < kernel->space.rank && slot >= kernel->direct_count; d++) {
            zero |= (unsigned)(operand->layout.stride[d] == 0) << d;
            unit |= (unsigned)(operand->layout.stride[d] == 1) << d;
        }
        notes[slot] = (tn__operand_note){(uint8_t)operand->type, operand->stored, operand->clamped,
                                         (uint8_t)flat,          (uint8_t)zero,   (uint8_t)unit};
    }
}

tn__access_note tn__note_access(const tn__kernel *kernel, tn__section section, int width) {
    tn__access_note note = {.section = (int)section, .width = width};
    for (int slot = kernel->direct_count; slot < kernel->operand_count; slot++) {
        note.runs |= (unsigned)is_run(kernel, slot, section, width) << slot;
        note.vectors |= (unsigned)(width > 1 && tn__is_vector(kernel, slot, section, width)) << slot;
    }
    return note;
}

unsigned tn__rising_operands(const tn__kernel *kernel) {
    unsigned rising = 0;
    for (int slot = kernel->direct_count; slot < kernel->operand_count; slot++)
        if (is_run(kernel, slot, TN__COLUMNS, 1) && is_flat(kernel, slot, TN__COLUMNS) &&
            kernel->operands[slot].layout.stride[kernel->space.rank - 1] > 0)
            rising |= 1U << slot;
    return rising;
}
