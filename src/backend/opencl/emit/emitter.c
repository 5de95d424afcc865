/* The parameters of a generated kernel, and the assembly of its source. */
#include "backend/opencl/emit/hooks.h"

#include "backend/opencl/memory.h"
#include <stdio.h>

extern const char tn__source_prelude[], tn__source_prelude_f64[];

tn__phrase tn__phrase_of(const char *format, ...) {
    tn__phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

static bool needs_wide_index(const tn__kernel *kernel, int64_t largest) {
    bool wide = largest > INT32_MAX;
    for (tn__section section = TN__OUTER; section <= TN__COLUMNS; section++)
        wide |= tn__section_size(kernel, section) > INT32_MAX;
    for (int slot = 0; slot < kernel->operand_count; slot++)
        wide |= kernel->operands[slot].extent > INT32_MAX;
    return wide;
}

static bool uses_f64(const tn__kernel *kernel) {
    bool found = false;
    for (int slot = 0; slot < kernel->operand_count; slot++)
        found |= kernel->operands[slot].type == TN_F64;
    for (int k = 0; k < kernel->instruction_count; k++)
        found |= kernel->program[k].type == TN_F64;
    return found;
}

void tn__emit_begin(tn__emitter *emitter, tn__cl *cl, const tn__kernel *kernel, int64_t largest) {
    *emitter = (tn__emitter){.cl = cl, .kernel = kernel, .wide = needs_wide_index(kernel, largest)};
    emitter->seeks = cl->quirks & TN__CL_DEAR_BUFFERS && tn__shape_count(&kernel->space) <= TN__CL_SMALL_POINTS;
    tn__text_format(&emitter->definitions, "typedef %s index_t;\n", emitter->wide ? "ulong" : "uint");
    tn__emit_define(emitter, "WARP", tn__cl_path_on(cl, TN__CL_WARP) ? cl->capability : 0);
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_PRODUCT)
            tn__text_format(&emitter->definitions, "#define product_t %s\n", tn__value_type(kernel->program[k].type));
}

void tn__emit_end(tn__emitter *emitter) {
    tn__text_free(&emitter->definitions);
    tn__text_free(&emitter->parameters);
    tn__text_free(&emitter->arguments);
    tn__text_free(&emitter->seeking);
    tn__text_free(&emitter->code);
}

void tn__emit_define(tn__emitter *emitter, const char *name, int64_t value) {
    tn__text_format(&emitter->definitions, "#define %s %lld\n", name, (long long)value);
}

void tn__emit_source(tn__emitter *emitter, const char *source) { tn__text_put(&emitter->code, source); }

void tn__emit_parameter(tn__emitter *emitter, const char *type, const char *name, tn__binding binding) {
    const char *comma = emitter->binding_count ? ", " : "";
    tn__text_format(&emitter->parameters, "%s%s %s", comma, type, name);
    tn__text_format(&emitter->arguments, "%s%s", comma, name);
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
    if (emitter->seeks && !emitter->seeking.length)
        tn__emit_parameter(emitter, "global void *", "arena", (tn__binding){TN__BIND_ARENA, 0, sizeof(cl_mem), 0});
    if (emitter->seeks)
        tn__text_format(&emitter->seeking, " SEEK(%s);", name);
    tn__emit_parameter(emitter, type, name, (tn__binding){TN__BIND_PLACE, (int8_t)slot, emitter->wide ? 8 : 4, offset});
    tn__text_format(&emitter->parameters, ", index_t %s", offset_name);
    tn__text_format(&emitter->arguments, ", %s", offset_name);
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
    tn__emit(emitter, "#define %s ((global product_t *)(spare + spare_offset))\n", name);
}

static void emit_epilogue_of_width(tn__emitter *emitter, int width) {
    tn__phrase type = width == 1 ? tn__phrase_of("product_t") : tn__phrase_of("product_t%d", width);
    if (width > 1)
        tn__emit(emitter, "typedef JOIN(product_t, %d) product_t%d;\n", width, width);
    tn__emit_access(emitter, TN__COLUMNS, width, 0);
    tn__emit(emitter,
             "INLINE void finish%d(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
             "                    Point *points, %s product) {\n",
             width, type.text);
    for (int lane = 0; lane < width; lane++)
        tn__emit(emitter,
                 "    points[%d].product = product%s;\n"
                 "    compute(PROGRAM, shared, outer, row, column + %d, points + %d, 0);\n",
                 lane, width == 1 ? "" : tn__phrase_of(".s%d", lane).text, lane, lane);
    tn__emit(emitter,
             "    write%d(PROGRAM, shared, outer, row, column, points);\n}\n"
             "INLINE void store%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column, %s product) {\n"
             "    Row shared = row_at(PROGRAM, 0, 0);\n"
             "    Point points[%d];\n"
             "    load%d(PROGRAM, outer, row, column, points);\n"
             "    finish%d(PROGRAM, &shared, outer, row, column, points, product);\n}\n",
             width, width, type.text, width, width, width);
}

void tn__emit_epilogue(tn__emitter *emitter, unsigned widths) {
    tn__emit_values(emitter);
    for (int width = 1; width <= 8; width *= 2)
        if (widths & (unsigned)width)
            emit_epilogue_of_width(emitter, width);
}

static tn_status check_arguments(const tn__emitter *emitter) {
    size_t bytes = 0, limit = emitter->cl->base.argument_bytes;
    for (size_t i = 0; i < emitter->binding_count && i < TN__MAX_BINDINGS; i++)
        bytes += emitter->bindings[i].bytes + (emitter->bindings[i].source == TN__BIND_PLACE ? sizeof(cl_mem) : 0);
    if (emitter->binding_count > TN__MAX_BINDINGS || bytes > limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "a kernel needs more than the device's %zu bytes of arguments", limit);
    return TN_OK;
}

tn_status tn__emit_compile(tn__emitter *emitter, const char *source, const char *name, tn__cl_target target,
                           tn__cl_function *function) {
    TN__TRY(tn__text_check(&emitter->definitions));
    TN__TRY(tn__text_check(&emitter->parameters));
    TN__TRY(tn__text_check(&emitter->arguments));
    TN__TRY(tn__text_check(&emitter->seeking));
    TN__TRY(tn__text_check(&emitter->code));
    TN__TRY(check_arguments(emitter));

    tn__text whole = {0};
    tn__text_format(&whole, "%s%s%s", emitter->definitions.data, tn__source_prelude,
                    uses_f64(emitter->kernel) ? tn__source_prelude_f64 : "");
    if (emitter->binding_count)
        tn__text_format(&whole, "#define PROGRAM_PARAMETERS %s\n#define PROGRAM %s\n", emitter->parameters.data,
                        emitter->arguments.data);
    tn__text_format(&whole, "#define SEEK(pointer) %s\n#define SEEK_OPERANDS%s\n",
                    emitter->seeks ? "pointer = pointer ? pointer : arena" : "",
                    emitter->seeking.data ? emitter->seeking.data : "");
    tn__text_format(&whole, "%s%s", emitter->code.data ? emitter->code.data : "", source);
    tn_status status = tn__text_check(&whole);
    if (status == TN_OK)
        status = tn__cl_compile(emitter->cl, whole.data, name, target, function);
    tn__text_free(&whole);
    return status;
}

static tn__place place_of(const tn__emitter *emitter, const tn__binding *binding) {
    size_t size = binding->slot == TN__FAULT_WORD ? sizeof(cl_uint) : 1;
    if (binding->slot >= 0)
        size = tn__types[emitter->kernel->operands[binding->slot].type].size;
    return (tn__place){binding->slot, binding->value, size, emitter->seeks};
}

void tn__emit_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                   tn__cl_range range) {
    tn__cl_step(routine, function, range);
    for (size_t i = 0; i < emitter->binding_count; i++) {
        const tn__binding *binding = &emitter->bindings[i];
        switch ((tn__binding_source)binding->source) {
        case TN__BIND_FIXED:
            tn__cl_pass_int(routine, binding->value, binding->bytes);
            break;
        case TN__BIND_PLACE:
            tn__cl_pass_place(routine, place_of(emitter, binding), binding->bytes);
            break;
        case TN__BIND_OFFSET:
            tn__cl_pass_offset(routine, place_of(emitter, binding), binding->bytes);
            break;
        case TN__BIND_SCALAR:
            tn__cl_pass_scalar(routine, binding->slot, binding->bytes);
            break;
        case TN__BIND_ARENA:
            tn__cl_pass_arena(routine);
            break;
        }
    }
}
