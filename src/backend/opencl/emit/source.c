/* From an outline to the whole source of a program. */
#include "backend/opencl/emit/writer.h"

#include "base/memory.h"
#include <string.h>

extern const char tn__source_prelude[], tn__source_prelude_f64[], tn__source_prelude_unfused_f64[],
    tn__source_prelude_split_loops[], tn__source_prelude_unmasked_loads[], tn__source_prelude_kept_rounding[],
    tn__source_nvidia_prelude[];

static void take_kernel(tn__writer *writer, const char *body) {
    memcpy(&writer->form, body, sizeof writer->form);
    writer->kernel.family = (tn__family)writer->form.family;
    memcpy(writer->kernel.first_axis, writer->form.first_axis, sizeof writer->kernel.first_axis);
    tn__text_format(&writer->definitions, "typedef %s index_t;\n", writer->form.wide ? "ulong" : "uint");
    if (writer->form.quirks & TN__CL_NO_FORCED_INLINE)
        tn__text_put(&writer->definitions, "#define INLINE static\n");
    tn__text_format(&writer->definitions, "#define WARP %d\n", writer->form.warp);
}

static void take_program(tn__writer *writer, const char *body, size_t bytes) {
    tn__kernel *kernel = &writer->kernel;
    memcpy(kernel->program, body, bytes);
    kernel->instruction_count = (int)(bytes / sizeof *kernel->program);
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_PRODUCT && kernel->program[k].slot == 0)
            tn__text_format(&writer->definitions, "#define product_t %s\n", tn__value_type(kernel->program[k].type));
}

static void take_operands(tn__writer *writer, const char *body, size_t bytes) {
    memcpy(writer->operands, body, bytes);
    writer->kernel.operand_count = (int)(bytes / sizeof *writer->operands);
    for (int slot = 0; slot < writer->kernel.operand_count; slot++)
        writer->kernel.operands[slot].type = writer->operands[slot].type;
}

/* Only an operand that differs from row to row is worth it. */
static void write_prefetch(tn__writer *writer) {
    if (writer->form.warp < 90 || writer->has_prefetch)
        return;
    writer->has_prefetch = true;
    const tn__kernel *kernel = &writer->kernel;
    unsigned row_axes = (1U << kernel->first_axis[TN__COLUMNS]) - 1;
    tn__write(writer, "INLINE void prefetch_point(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column) {\n");
    for (int k = 0; k < kernel->instruction_count; k++) {
        int slot = kernel->program[k].slot;
        if (kernel->program[k].opcode == TN__OP_LOAD && tn__is_per_element(kernel, &kernel->program[k]) &&
            row_axes & ~writer->operands[slot].zero)
            tn__write(writer, "    prefetch_line(&memory%d[at%d(PROGRAM, outer, row, column)]);\n", slot, slot);
    }
    tn__write(writer, "}\n");
}

static void write_epilogue(tn__writer *writer, const tn__access_note *access) {
    int width = access->width;
    tn__phrase type = width == 1 ? tn__phrase_of("product_t") : tn__phrase_of("product_t%d", width);
    if (width > 1)
        tn__write(writer, "typedef JOIN(product_t, %d) product_t%d;\n", width, width);
    tn__write_access(writer, access);
    tn__write(
        writer,
        "INLINE void finish%d(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
        "                    Point *points, %s product) {\n",
        width, type.text);
    for (int lane = 0; lane < width; lane++)
        tn__write(writer,
                  "    points[%d].product = product%s;\n"
                  "    compute(PROGRAM, shared, outer, row, column + %d, points + %d, 0);\n",
                  lane, width == 1 ? "" : tn__phrase_of(".s%d", lane).text, lane, lane);
    tn__write(writer,
              "    write%d(PROGRAM, shared, outer, row, column, points);\n}\n"
              "INLINE void store%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column, %s product) {\n"
              "    Row shared = row_at(PROGRAM, 0, 0);\n"
              "    Point points[%d];\n"
              "    load%d(PROGRAM, outer, row, column, points);\n"
              "    finish%d(PROGRAM, &shared, outer, row, column, points, product);\n}\n",
              width, width, type.text, width, width, width);
}

static void follow_note(tn__writer *writer, tn__note note, const char *body) {
    tn__binding number = {.source = TN__BIND_NUMBER, .index = (uint8_t)note.value};
    tn__access_note access;
    const char *source;
    switch ((tn__note_kind)note.kind) {
    case TN__NOTE_KERNEL:
        take_kernel(writer, body);
        break;
    case TN__NOTE_PROGRAM:
        take_program(writer, body, note.bytes);
        break;
    case TN__NOTE_OPERANDS:
        take_operands(writer, body, note.bytes);
        break;
    case TN__NOTE_DEFINE:
        tn__text_format(&writer->definitions, "#define %s %lld\n", body, (long long)note.value);
        break;
    case TN__NOTE_SOURCE:
        memcpy(&source, body, sizeof source);
        tn__text_put(&writer->code, source);
        break;
    case TN__NOTE_TEXT:
        tn__text_put(&writer->code, body);
        break;
    case TN__NOTE_NUMBER:
        tn__write_number(writer, body, number);
        break;
    case TN__NOTE_DIVISOR:
        tn__write_divisor(writer, body, number);
        break;
    case TN__NOTE_OPERAND:
        tn__write_operand(writer, (int)note.value);
        break;
    case TN__NOTE_SCRATCH:
        tn__write_pointer(writer, "global char *", "spare", "spare_offset", TN__SCRATCH);
        tn__write(writer, "#define %s ((global product_t *)(spare + spare_offset))\n", body);
        break;
    case TN__NOTE_VALUES:
        tn__write_values(writer);
        break;
    case TN__NOTE_ACCESS:
        memcpy(&access, body, sizeof access);
        tn__write_access(writer, &access);
        break;
    case TN__NOTE_EPILOGUE:
        memcpy(&access, body, sizeof access);
        write_epilogue(writer, &access);
        write_prefetch(writer);
        break;
    case TN__NOTE_PREFETCH:
        write_prefetch(writer);
        break;
    case TN__NOTE_REDUCTIONS:
        writer->rising = (unsigned)note.value;
        tn__write_reductions(writer);
        break;
    case TN__NOTE_TARGET:
        writer->target = (tn__cl_target)note.value;
        break;
    }
}

static bool uses_f64(const tn__kernel *kernel) {
    bool found = false;
    for (int slot = 0; slot < kernel->operand_count; slot++)
        found |= kernel->operands[slot].type == TN_F64;
    for (int k = 0; k < kernel->instruction_count; k++)
        found |= kernel->program[k].type == TN_F64;
    return found;
}

static tn_status assemble(const tn__writer *writer, size_t argument_bytes, tn__text *source) {
    TN__TRY(tn__text_check(&writer->definitions));
    TN__TRY(tn__text_check(&writer->code));
    tn__text_put(source, writer->definitions.data);
    tn__text_put(source, tn__source_prelude);
    if (writer->form.quirks & TN__CL_LOSES_STORES)
        tn__text_put(source, tn__source_prelude_split_loops);
    else if (writer->form.quirks & TN__CL_UNMASKED_LOADS)
        tn__text_put(source, tn__source_prelude_unmasked_loads);
    tn__text_put(source, writer->form.quirks & TN__CL_SKIPS_ROUNDING ? tn__source_prelude_kept_rounding : "");
    tn__text_put(source, writer->form.warp ? tn__source_nvidia_prelude : "");
    tn__text_put(source, uses_f64(&writer->kernel) ? tn__source_prelude_f64 : "");
    if (uses_f64(&writer->kernel) && writer->form.quirks & TN__CL_UNFUSED_F64)
        tn__text_put(source, tn__source_prelude_unfused_f64);
    TN__TRY(tn__define_parameters(writer, argument_bytes, source));
    tn__text_add(source, writer->code.data, writer->code.length);
    return tn__text_check(source);
}

tn_status tn__write_source(tn__writer *writer, const tn__text *outline, size_t argument_bytes, tn__text *source) {
    tn__note note;
    for (size_t at = 0; at < outline->length; at += sizeof note + note.bytes) {
        memcpy(&note, outline->data + at, sizeof note);
        follow_note(writer, note, outline->data + at + sizeof note);
    }
    tn_status status = assemble(writer, argument_bytes, source);
    tn__text *texts[] = {&writer->definitions, &writer->parameters, &writer->arguments,  &writer->code,
                         &writer->pointers,    &writer->members[0], &writer->members[1], &writer->unpacking};
    for (size_t i = 0; i < TN__COUNT(texts); i++)
        tn__text_free(texts[i]);
    return status;
}
