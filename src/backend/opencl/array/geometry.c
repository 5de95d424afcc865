#include "backend/opencl/array/geometry.h"

#include <stdlib.h>

int64_t tn__power_below(int64_t limit) {
    int64_t power = 1;
    while (power <= limit / 2)
        power *= 2;
    return power;
}

int64_t tn__power_above(int64_t floor) { return floor > 1 ? 2 * tn__power_below(floor - 1) : 1; }

int tn__log2(int64_t power) {
    int shift = 0;
    while (INT64_C(1) << shift < power)
        shift++;
    return shift;
}

bool tn__is_streamed(const tn__kernel *kernel, const tn__instruction *instruction) {
    return (instruction->opcode == TN__OP_LOAD || instruction->opcode == TN__OP_STORE) &&
           tn__is_per_element(kernel, instruction);
}

bool tn__is_cheap(const tn__kernel *kernel) {
    bool cheap = true;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        cheap &= at->opcode != TN__OP_APPLY || tn__functions[at->detail].cost != TN__COSTLY ||
                 !tn__is_per_element(kernel, at);
    return cheap;
}

int tn__affordable_copies(const tn__kernel *kernel) {
    enum { BUDGET = 640, COSTLY = 10, ACCESS = 4 }; /* in cheap instructions */
    int64_t cost = 1;
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (!tn__is_per_element(kernel, instruction))
            continue;
        bool costly = instruction->opcode == TN__OP_APPLY && tn__functions[instruction->detail].cost == TN__COSTLY;
        cost += costly ? COSTLY : tn__is_streamed(kernel, instruction) ? ACCESS : 1;
    }
    return (int)tn__power_below(BUDGET / cost);
}

int64_t tn__spacing(const tn__kernel *kernel, int slot, tn__section section) {
    int last = kernel->first_axis[section + 1] - 1;
    return last < kernel->first_axis[section] ? 0 : llabs(kernel->operands[slot].layout.stride[last]);
}

int tn__natural_width(const tn__kernel *kernel, tn__section section) {
    size_t widest = 0;
    for (int k = 0; k < kernel->instruction_count; k++) {
        int slot = kernel->program[k].slot;
        if (!tn__is_streamed(kernel, &kernel->program[k]) || tn__spacing(kernel, slot, section) == 0)
            continue;
        size_t size = tn__types[kernel->operands[slot].type].size;
        widest = size > widest ? size : widest;
    }
    return widest ? (int)tn__min(16 / (int64_t)widest, 8) : 1;
}

uint64_t tn__local_room(tn__cl *cl) {
    enum { REPORTED = 48 * 1024 }; /* any less is a limit that an option set */
    bool has_more = cl->base.info.local_bytes == REPORTED && tn__cl_path_on(cl, TN__CL_LARGE_LOCAL);
    return has_more ? TN__CL_LARGE_LOCAL_BYTES : cl->base.info.local_bytes;
}

bool tn__group_fits(tn__cl *cl, const tn__cl_function *function, int64_t size, int64_t *group) {
    bool has_room = function->local_bytes <= cl->base.info.local_bytes || function->local_bytes <= tn__local_room(cl);
    if ((int64_t)function->group_limit >= size && has_room)
        return true;
    *group = size == 1 ? 0 : tn__power_below(tn__min(size / 2, (int64_t)function->group_limit));
    return false;
}

tn_status tn__prepare_variant(tn__cl *cl, const tn__kernel *kernel, tn__variant *variant, const void *context,
                              int64_t group, tn__cl_routine *routine) {
    group = tn__power_below(tn__min(group, cl->base.info.max_group_size));
    while (group > 0) {
        int64_t tried = group;
        tn__emitter emitter;
        tn__emit_begin(&emitter, cl, kernel, 0);
        tn_status status = variant(&emitter, context, &group, routine);
        tn__emit_end(&emitter);
        if (status != TN_OK || group == tried)
            return status;
    }
    return tn__raise(TN_ERR_UNSUPPORTED, "a kernel needs more than the device's %llu bytes of local memory",
                     (unsigned long long)cl->base.info.local_bytes);
}

void tn__emit_product_hook(tn__emitter *emitter, const tn__product_hook *hook) {
    emitter->has_product_hook = hook && !hook->tiles;
    if (hook && hook->tiles) {
        tn__emit_define(emitter, "STAGING", tn__max((int64_t)hook->shared_items, 1));
        tn__emit_format(
            emitter, "typedef struct Visitor Visitor;\n"
                     "INLINE void visit(PROGRAM_PARAMETERS, Visitor *visitor, index_t column, product_t product);\n");
    }
    if (hook)
        hook->emit(emitter, hook->context);
}
