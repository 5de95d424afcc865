/* The hooks that start, combine and finish a program's reductions. Reduction k keeps its value in the member rk of
 * Partial, and its position, if it has one, in pk. */
#include "backend/opencl/emit/writer.h"

static bool has_position(const tn__instruction *reduction) {
    return reduction->detail == TN__ARGMAX || reduction->detail == TN__ARGMIN;
}

static bool seeks_largest(const tn__instruction *reduction) {
    return reduction->detail == TN__MAX || reduction->detail == TN__ARGMAX;
}

size_t tn__partial_bytes(const tn__kernel *kernel) {
    size_t bytes = 0;
    bool padded = false;
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode != TN__OP_REDUCE)
            continue;
        bytes += has_position(instruction) ? 16 : 8;
        padded |= has_position(instruction) || tn__value_bytes(instruction->type) == 8;
    }
    return padded ? bytes : bytes / 2;
}

/* One reduction, as the writers below see it. */
typedef struct reduction {
    const tn__instruction *instruction;
    int index;
    tn_dtype type, position_type;
} reduction;

static reduction reduction_at(const tn__writer *writer, int k) {
    const tn__instruction *program = writer->kernel.program;
    bool narrow = !writer->form.wide && program[program[k].argument[1]].opcode == TN__OP_POSITION;
    return (reduction){&program[k], k, program[program[k].argument[0]].type, narrow ? TN_I32 : TN_I64};
}

typedef void reduction_writer(tn__writer *writer, reduction r);

/* Calls `write` for each reduction. With `by_pass`, what it writes runs in that reduction's pass only. */
static void write_each(tn__writer *writer, const char *before, reduction_writer *write, bool by_pass,
                       const char *after) {
    const tn__kernel *kernel = &writer->kernel;
    tn__text_put(&writer->code, before);
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode != TN__OP_REDUCE)
            continue;
        if (by_pass)
            tn__write(writer, "    if (pass == %d) {\n", instruction->stage - 1);
        write(writer, reduction_at(writer, k));
        if (by_pass)
            tn__write(writer, "    }\n");
    }
    tn__text_put(&writer->code, after);
}

static void write_members(tn__writer *writer, reduction r, size_t bytes) {
    if (tn__value_bytes(r.type) == bytes)
        tn__write(writer, "    %s r%d;\n", tn__value_type(r.type), r.index);
    if (has_position(r.instruction) && tn__value_bytes(r.position_type) == bytes)
        tn__write(writer, "    %s p%d;\n", tn__value_type(r.position_type), r.index);
}

static void write_wide_members(tn__writer *writer, reduction r) { write_members(writer, r, 8); }
static void write_narrow_members(tn__writer *writer, reduction r) { write_members(writer, r, 4); }

/* Whether the members, with the wide ones first, leave a word of padding. NVIDIA's compiler would keep such a struct in
 * memory. */
static bool has_gap(const tn__writer *writer) {
    size_t bytes = 0, widest = 0;
    for (int k = 0; k < writer->kernel.instruction_count; k++) {
        if (writer->kernel.program[k].opcode != TN__OP_REDUCE)
            continue;
        reduction r = reduction_at(writer, k);
        size_t own = tn__value_bytes(r.type),
               position = has_position(r.instruction) ? tn__value_bytes(r.position_type) : 0;
        bytes += own + position;
        widest |= own | position;
    }
    return widest & 8 && bytes % 8;
}

static const char *extreme(tn_dtype type, bool highest) {
    bool wide = tn__value_bytes(type) == 8;
    if (tn__is_float(type))
        return highest ? "INFINITY" : "-INFINITY";
    if (tn__is_signed(type))
        return highest ? (wide ? "LONG_MAX" : "INT_MAX") : (wide ? "LONG_MIN" : "INT_MIN");
    return highest ? (wide ? "ULONG_MAX" : "UINT_MAX") : "0";
}

static void write_identity(tn__writer *writer, reduction r) {
    tn__write(writer, "    a.r%d = %s;\n", r.index,
              r.instruction->detail == TN__SUM       ? "0"
              : r.instruction->detail == TN__PRODUCT ? "1"
                                                     : extreme(r.type, !seeks_largest(r.instruction)));
    if (has_position(r.instruction))
        tn__write(writer, "    a.p%d = %s;\n", r.index, extreme(r.position_type, true));
}

static void write_single(tn__writer *writer, reduction r) {
    const uint8_t *argument = r.instruction->argument;
    tn__write(writer, "        a.r%d = %s;\n", r.index, tn__value_name(&writer->kernel, argument[0]).text);
    if (has_position(r.instruction))
        tn__write(writer, "        a.p%d = %s;\n", r.index, tn__value_name(&writer->kernel, argument[1]).text);
}

static void write_combination(tn__writer *writer, reduction r) {
    int k = r.index;
    char beats = seeks_largest(r.instruction) ? '>' : '<';
    bool is_extreme = r.instruction->detail == TN__MAX || r.instruction->detail == TN__MIN;
    tn__write(writer, "        %s x = a.r%d, y = b.r%d;\n", tn__value_type(r.type), k, k);
    if (has_position(r.instruction))
        tn__write(writer,
                  "        bool keeps = (x %c y) | (x != x), yields = (y %c x) | (y != y);\n"
                  "        bool takes = keeps == yields ? b.p%d < a.p%d : yields;\n"
                  "        a.r%d = takes ? y : x;\n"
                  "        a.p%d = takes ? b.p%d : a.p%d;\n",
                  beats, beats, k, k, k, k, k, k);
    else if (is_extreme && writer->form.warp >= 80 && tn__types[r.type].lane == TN_F32)
        tn__write(writer, "        a.r%d = %s(x, y);\n", k, seeks_largest(r.instruction) ? "larger" : "smaller");
    else if (is_extreme)
        tn__write(writer, "        a.r%d = (x %c y) | (x != x) ? x : y;\n", k, beats);
    else /* Signed overflow is undefined, and unsigned arithmetic gives the same bits. */
        tn__write(writer, "        a.r%d = %sx %c y;\n", k, tn__is_signed(r.type) ? "(ulong)" : "",
                  r.instruction->detail == TN__SUM ? '+' : '*');
}

/* Where positions rise with the columns, ties need no comparison of them. */
static void write_appendage(tn__writer *writer, reduction r) {
    const tn__instruction *position = &writer->kernel.program[r.instruction->argument[1]];
    if (!has_position(r.instruction) || position->opcode != TN__OP_POSITION ||
        !(writer->rising & 1U << position->slot)) {
        write_combination(writer, r);
        return;
    }
    int k = r.index;
    tn__write(writer,
              "        bool keeps = (a.r%d %c= b.r%d) | (a.r%d != a.r%d);\n"
              "        a.r%d = keeps ? a.r%d : b.r%d;\n"
              "        a.p%d = keeps ? a.p%d : b.p%d;\n",
              k, seeks_largest(r.instruction) ? '>' : '<', k, k, k, k, k, k, k, k, k);
}

static void write_extension(tn__writer *writer, reduction r) {
    const tn__kernel *kernel = &writer->kernel;
    const tn__instruction *term = tn__fused_term(kernel, r.instruction);
    if (term)
        tn__write(writer, "        a.r%d = fma(%s, %s, a.r%d);\n", r.index,
                  tn__value_name(kernel, term->argument[0]).text, tn__value_name(kernel, term->argument[1]).text,
                  r.index);
    else
        write_appendage(writer, r);
}

static void write_member_shuffle(tn__writer *writer, char member, int index, tn_dtype type) {
    const char *bits = tn__value_bytes(type) == 8 ? "ulong" : "uint";
    tn__write(writer, "        a.%c%d = as_%s(shuffle_%s(as_%s(a.%c%d), mask));\n", member, index, tn__value_type(type),
              bits, bits, member, index);
}

static void write_shuffle(tn__writer *writer, reduction r) {
    write_member_shuffle(writer, 'r', r.index, r.type);
    if (has_position(r.instruction))
        write_member_shuffle(writer, 'p', r.index, r.position_type);
}

static void write_result(tn__writer *writer, reduction r) {
    tn__write(writer, "        shared->v%d = total.%c%d;\n", r.index, has_position(r.instruction) ? 'p' : 'r', r.index);
}

static void write_row_stores(tn__writer *writer) {
    const tn__kernel *kernel = &writer->kernel;
    tn__write(writer, "INLINE void write_row(PROGRAM_PARAMETERS, const Row *shared, index_t row) {\n");
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *store = &kernel->program[k];
        if (store->opcode != TN__OP_STORE || tn__is_per_element(kernel, store))
            continue;
        tn__phrase value = tn__value_name(kernel, store->argument[0]);
        tn__write(writer, "    memory%d[at%d(PROGRAM, 0, row, 0)] = %s;\n", store->slot, store->slot,
                  tn__to_memory(kernel->operands[store->slot].type, value.text).text);
    }
    tn__write(writer, "}\n");
}

void tn__write_reductions(tn__writer *writer) {
    const char *result = "    return a;\n}\n";
    write_each(writer, "typedef struct {\n", write_wide_members, false, "");
    write_each(writer, "", write_narrow_members, false,
               has_gap(writer) ? "    int gap;\n} Partial;\n" : "} Partial;\n");
    write_each(writer, "INLINE Partial no_partial(void) {\n    Partial a = {0};\n", write_identity, false, result);
    write_each(writer,
               "INLINE Partial partial_of(const Row *shared, const Point *point, int pass) {\n"
               "    Partial a = no_partial();\n",
               write_single, true, result);
    write_each(writer, "INLINE Partial combined(Partial a, Partial b, int pass) {\n", write_combination, true, result);
    write_each(writer, "INLINE Partial appended(Partial a, Partial b, int pass) {\n", write_appendage, true, result);
    write_each(writer,
               "INLINE Partial extended(Partial a, const Row *shared, const Point *point, int pass) {\n"
               "    const Partial b = partial_of(shared, point, pass);\n",
               write_extension, true, result);
    if (writer->form.warp)
        write_each(writer, "INLINE Partial shuffled(Partial a, uint mask, int pass) {\n", write_shuffle, true, result);
    write_each(writer,
               "INLINE void end_pass(PROGRAM_PARAMETERS, Row *shared, index_t row, Partial total, int pass) {\n",
               write_result, true, "    compute_row(PROGRAM, shared, 0, row, pass + 1);\n}\n");
    write_row_stores(writer);
}
