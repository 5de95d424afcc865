/* A generated kernel's parameters. It takes its pointers one by one, and all its numbers as one struct. */
#include "backend/opencl/emit/hooks.h"

void tn__emit_parameter(tn__emitter *emitter, const char *type, const char *name, tn__binding binding) {
    const char *comma = emitter->binding_count ? ", " : "";
    tn__text_format(&emitter->parameters, "%s%s %s", comma, type, name);
    tn__text_format(&emitter->arguments, "%s%s", comma, name);
    if (binding.source == TN__BIND_POINTER) {
        tn__text_format(&emitter->pointers, ", %s %s", type, name);
        tn__text_format(&emitter->unpacking, " RESOLVE(%s);", name);
    } else {
        tn__text_format(&emitter->members[binding.bytes == 4], " %s %s;", type, name);
        tn__text_format(&emitter->unpacking, " const %s %s = numbers.%s;", type, name, name);
    }
    if (emitter->binding_count < TN__MAX_BINDINGS)
        emitter->bindings[emitter->binding_count] = binding;
    emitter->binding_count++;
}

void tn__emit_number(tn__emitter *emitter, const char *name, int64_t value) {
    tn__emit_parameter(emitter, "index_t", name, (tn__binding){TN__BIND_FIXED, 0, emitter->wide ? 8 : 4, value});
}

/* Granlund and Montgomery's method: with 2^shift the least power of two that holds the divisor, the multiplier is
 * floor(2^bits * (2^shift - divisor) / divisor) + 1, which long division finds a bit at a time. */
uint64_t tn__divisor_magic(int64_t value, int bits, int *shift) {
    uint64_t divisor = value > 0 ? (uint64_t)value : 1, magic = 0;
    *shift = 0;
    while (UINT64_C(1) << *shift < divisor)
        ++*shift;
    uint64_t rest = (UINT64_C(1) << *shift) - divisor;
    for (int bit = 0; bit < bits; bit++) {
        rest *= 2;
        magic = 2 * magic + (rest >= divisor);
        rest %= divisor;
    }
    return magic + 1;
}

void tn__emit_divisor(tn__emitter *emitter, const char *name, int64_t value) {
    int shift;
    uint64_t magic = tn__divisor_magic(value, emitter->wide ? 64 : 32, &shift);
    tn__emit_number(emitter, name, value);
    tn__emit_number(emitter, tn__phrase_of("%s_magic", name).text, (int64_t)magic);
    tn__emit_parameter(emitter, "uint", tn__phrase_of("%s_shift", name).text,
                       (tn__binding){TN__BIND_FIXED, 0, 4, shift});
}

void tn__emit_pointer(tn__emitter *emitter, const char *type, const char *name, const char *offset_name, int slot,
                      int64_t offset) {
    tn__emit_parameter(emitter, type, name, (tn__binding){TN__BIND_POINTER, (int8_t)slot, sizeof(cl_mem), 0});
    tn__emit_parameter(emitter, "index_t", offset_name,
                       (tn__binding){TN__BIND_OFFSET, (int8_t)slot, emitter->wide ? 8 : 4, offset});
}

void tn__emit_operand(tn__emitter *emitter, int slot) {
    const tn__operand *operand = &emitter->kernel->operands[slot];
    tn__phrase type =
        tn__phrase_of("global %s%s *", operand->stored ? "" : "const ", tn__types[operand->type].opencl_name);
    tn__emit_pointer(emitter, type.text, tn__phrase_of("memory%d", slot).text, tn__phrase_of("offset%d", slot).text,
                     slot, operand->layout.offset);
}

void tn__emit_scratch(tn__emitter *emitter, const char *name) {
    tn__emit_pointer(emitter, "global char *", "spare", "spare_offset", TN__SCRATCH, 0);
    tn__emit_format(emitter, "#define %s ((global product_t *)(spare + spare_offset))\n", name);
}

/* Of the pointers, or of the struct, which is padded to its alignment. */
static size_t bytes_of(const tn__emitter *emitter, bool pointers) {
    size_t bytes = 0, alignment = emitter->members[0].length ? 8 : 4;
    for (size_t i = 0; i < emitter->binding_count; i++)
        if ((emitter->bindings[i].source == TN__BIND_POINTER) == pointers)
            bytes += emitter->bindings[i].bytes;
    return (bytes + alignment - 1) / alignment * alignment;
}

static const char *text_of(const tn__text *text) { return text->data ? text->data : ""; }

tn_status tn__define_parameters(const tn__emitter *emitter, tn__text *source) {
    const tn__text *texts[] = {&emitter->parameters, &emitter->arguments,  &emitter->pointers,
                               &emitter->members[0], &emitter->members[1], &emitter->unpacking};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        TN__TRY(tn__text_check(texts[i]));
    size_t limit = emitter->cl->base.argument_bytes;
    if (emitter->binding_count > TN__MAX_BINDINGS || bytes_of(emitter, true) + bytes_of(emitter, false) > limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "a kernel needs more than the device's %zu bytes of arguments", limit);

    tn__text_format(source, "#define RESOLVE(pointer) %s\n#define UNPACK%s\n",
                    emitter->arena_relative ? "pointer = pointer ? pointer : arena" : "", text_of(&emitter->unpacking));
    if (emitter->binding_count == 0)
        return TN_OK;
    tn__text_format(source, "typedef struct {%s%s } Numbers;\n", text_of(&emitter->members[0]),
                    text_of(&emitter->members[1]));
    tn__text_format(source, "#define KERNEL_PARAMETERS const Numbers numbers%s%s\n", text_of(&emitter->pointers),
                    emitter->arena_relative ? ", global void *arena" : "");
    tn__text_format(source, "#define PROGRAM_PARAMETERS %s\n#define PROGRAM %s\n", emitter->parameters.data,
                    emitter->arguments.data);
    return TN_OK;
}

static tn__place place_of(const tn__emitter *emitter, const tn__binding *binding) {
    size_t size = binding->slot == TN__FAULT_WORD ? sizeof(cl_uint) : 1;
    if (binding->slot >= 0)
        size = tn__types[emitter->kernel->operands[binding->slot].type].size;
    return (tn__place){binding->slot, binding->value, size, emitter->arena_relative};
}

static void pass_numbers(const tn__emitter *emitter, tn__cl_routine *routine, size_t bytes) {
    for (const tn__binding *binding = emitter->bindings; binding < emitter->bindings + emitter->binding_count;
         binding++) {
        if (binding->bytes != bytes)
            continue;
        if (binding->source == TN__BIND_FIXED)
            tn__cl_pass_int(routine, binding->value, bytes);
        else if (binding->source == TN__BIND_OFFSET)
            tn__cl_pass_offset(routine, place_of(emitter, binding), bytes);
        else if (binding->source == TN__BIND_SCALAR)
            tn__cl_pass_scalar(routine, binding->slot, bytes);
    }
}

void tn__emit_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                   tn__cl_range range) {
    tn__cl_step(routine, function, range);
    if (emitter->binding_count == 0)
        return;
    tn__cl_begin_struct(routine, bytes_of(emitter, false));
    pass_numbers(emitter, routine, 8);
    pass_numbers(emitter, routine, 4);
    tn__cl_end_struct(routine);
    for (size_t i = 0; i < emitter->binding_count; i++)
        if (emitter->bindings[i].source == TN__BIND_POINTER)
            tn__cl_pass_pointer(routine, place_of(emitter, &emitter->bindings[i]));
    if (emitter->arena_relative)
        tn__cl_pass_arena(routine);
}
