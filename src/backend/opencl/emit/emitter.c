/* The parameters of a generated kernel, and the assembly of its source. */
#include "backend/opencl/emit/hooks.h"

#include "backend/opencl/memory.h"
#include <stdio.h>

extern const char tn__source_prelude[], tn__source_prelude_f64[], tn__source_prelude_split_loops[],
    tn__source_nvidia_prelude[];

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
    emitter->arena_relative =
        cl->quirks & TN__CL_SLOW_BUFFER_ARGUMENTS && tn__shape_count(&kernel->space) <= TN__CL_SMALL_POINTS;
    tn__text_format(&emitter->definitions, "typedef %s index_t;\n", emitter->wide ? "ulong" : "uint");
    if (cl->quirks & TN__CL_NO_FORCED_INLINE)
        tn__text_put(&emitter->definitions, "#define INLINE static\n");
    tn__emit_define(emitter, "WARP", tn__cl_path_on(cl, TN__CL_WARP) ? cl->capability : 0);
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_PRODUCT)
            tn__text_format(&emitter->definitions, "#define product_t %s\n", tn__value_type(kernel->program[k].type));
}

void tn__emit_end(tn__emitter *emitter) {
    tn__text_free(&emitter->definitions);
    tn__text_free(&emitter->parameters);
    tn__text_free(&emitter->arguments);
    tn__text_free(&emitter->pointers);
    tn__text_free(&emitter->members[0]);
    tn__text_free(&emitter->members[1]);
    tn__text_free(&emitter->unpacking);
    tn__text_free(&emitter->code);
}

void tn__emit_define(tn__emitter *emitter, const char *name, int64_t value) {
    tn__text_format(&emitter->definitions, "#define %s %lld\n", name, (long long)value);
}

void tn__emit_source(tn__emitter *emitter, const char *source) { tn__text_put(&emitter->code, source); }

static void emit_epilogue_of_width(tn__emitter *emitter, int width) {
    tn__phrase type = width == 1 ? tn__phrase_of("product_t") : tn__phrase_of("product_t%d", width);
    if (width > 1)
        tn__emit_format(emitter, "typedef JOIN(product_t, %d) product_t%d;\n", width, width);
    tn__emit_access(emitter, TN__COLUMNS, width, 0);
    tn__emit_format(
        emitter,
        "INLINE void finish%d(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
        "                    Point *points, %s product) {\n",
        width, type.text);
    for (int lane = 0; lane < width; lane++)
        tn__emit_format(emitter,
                        "    points[%d].product = product%s;\n"
                        "    compute(PROGRAM, shared, outer, row, column + %d, points + %d, 0);\n",
                        lane, width == 1 ? "" : tn__phrase_of(".s%d", lane).text, lane, lane);
    tn__emit_format(
        emitter,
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

tn_status tn__emit_compile(tn__emitter *emitter, const char *source, const char *name, tn__cl_target target,
                           tn__cl_function *function) {
    TN__TRY(tn__text_check(&emitter->definitions));
    TN__TRY(tn__text_check(&emitter->code));

    tn__text whole = {0};
    tn__text_format(&whole, "%s%s%s%s%s", emitter->definitions.data, tn__source_prelude,
                    emitter->cl->quirks & TN__CL_LOSES_STORES ? tn__source_prelude_split_loops : "",
                    tn__cl_path_on(emitter->cl, TN__CL_WARP) ? tn__source_nvidia_prelude : "",
                    uses_f64(emitter->kernel) ? tn__source_prelude_f64 : "");
    tn_status status = tn__define_parameters(emitter, &whole);
    tn__text_format(&whole, "%s%s", emitter->code.data ? emitter->code.data : "", source);
    if (status == TN_OK)
        status = tn__text_check(&whole);
    if (status == TN_OK)
        status = tn__cl_compile(emitter->cl, whole.data, name, target, function);
    tn__text_free(&whole);
    return status;
}
