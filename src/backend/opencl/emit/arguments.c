/* Passing a kernel's sizes, places and scalars to the parameters that its recipe lists. */
#include "backend/opencl/emit/outline.h"

static int shift_for(uint64_t divisor) {
    int shift = 0;
    while (UINT64_C(1) << shift < divisor)
        shift++;
    return shift;
}

/* Granlund and Montgomery's method: with 2^shift the least power of two that holds the divisor, the multiplier is
 * floor(2^bits * (2^shift - divisor) / divisor) + 1, which long division finds in digits as wide as fit. */
uint64_t tn__divisor_magic(int64_t value, int bits, int *shift) {
    uint64_t divisor = value > 0 ? (uint64_t)value : 1, magic = 0;
    *shift = shift_for(divisor);
    uint64_t rest = (UINT64_C(1) << *shift) - divisor;
    int digit_bits = *shift <= 32 ? 32 : 1;
    for (int done = 0; done < bits; done += digit_bits) {
        rest <<= digit_bits;
        magic = (magic << digit_bits) + rest / divisor;
        rest %= divisor;
    }
    return magic + 1;
}

static int64_t value_of(const tn__emitter *emitter, const tn__binding *binding) {
    if (binding->source == TN__BIND_NUMBER)
        return emitter->numbers[binding->index];
    if (binding->source == TN__BIND_SIZE)
        return emitter->kernel->space.size[binding->index];
    const tn__operand *operand = &emitter->kernel->operands[binding->slot];
    return binding->source == TN__BIND_STEP   ? operand->step
           : binding->source == TN__BIND_LEAD ? operand->layout.offset - operand->lowest
           : binding->source == TN__BIND_SPAN ? operand->highest - operand->lowest
                                              : operand->layout.stride[binding->index];
}

static int64_t number_of(const tn__emitter *emitter, const tn__binding *binding) {
    int64_t value = value_of(emitter, binding);
    if (binding->form == TN__AS_IT_IS)
        return value;
    int shift;
    uint64_t magic = tn__divisor_magic(value, emitter->wide ? 64 : 32, &shift);
    return binding->form == TN__AS_MAGIC ? (int64_t)magic : shift;
}

static tn__place place_of(const tn__emitter *emitter, int slot) {
    tn__place place = slot >= 0 ? tn__operand_place(emitter->kernel, slot)
                                : (tn__place){.slot = slot, .size = slot == TN__FAULT_WORD ? sizeof(cl_uint) : 1};
    place.arena_relative = emitter->arena_relative;
    return place;
}

void tn__emit_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                   tn__cl_range range) {
    const tn__binding *binding = emitter->recipe->bindings, *end = binding + emitter->recipe->binding_count;
    tn__cl_step(routine, function, range);
    if (binding == end)
        return;
    tn__cl_begin_struct(routine, emitter->recipe->struct_bytes);
    for (; binding < end && binding->source != TN__BIND_POINTER; binding++)
        if (binding->source == TN__BIND_OFFSET)
            tn__cl_pass_offset(routine, place_of(emitter, binding->slot), binding->bytes);
        else if (binding->source == TN__BIND_SCALAR)
            tn__cl_pass_scalar(routine, binding->slot, binding->bytes);
        else
            tn__cl_pass_int(routine, number_of(emitter, binding), binding->bytes);
    tn__cl_end_struct(routine);
    for (; binding < end; binding++)
        tn__cl_pass_pointer(routine, place_of(emitter, binding->slot));
    if (emitter->arena_relative)
        tn__cl_pass_arena(routine);
}
