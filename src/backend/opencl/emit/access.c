/* Where an operand's elements are, and the hooks that load and store them. */
#include "backend/opencl/emit/writer.h"

static const char *const index_names[] = {"outer", "row", "column"};

static bool has_bit(unsigned bits, int bit) { return bits >> bit & 1; }

static void write_term(tn__writer *writer, int slot, int axis, const char *coordinate) {
    if (has_bit(writer->operands[slot].unit, axis)) {
        tn__write(writer, "    at += %s;\n", coordinate);
    } else if (!has_bit(writer->operands[slot].zero, axis)) {
        tn__write_number(writer, tn__phrase_of("stride%d_%d", slot, axis).text,
                         (tn__binding){.source = TN__BIND_STRIDE, .index = (uint8_t)axis, .slot = (int8_t)slot});
        tn__write(writer, "    at += %s * stride%d_%d;\n", coordinate, slot, axis);
    }
}

static void write_section(tn__writer *writer, int slot, tn__section section) {
    const tn__kernel *kernel = &writer->kernel;
    const char *index = index_names[section];
    int first = kernel->first_axis[section], axis = kernel->first_axis[section + 1] - 1;
    if (axis < first)
        return;
    for (bool flat = has_bit(writer->operands[slot].flat, (int)section); axis > first && !flat; axis--) {
        if (!(writer->split_axes & 1U << axis))
            tn__write_divisor(writer, tn__phrase_of("axis%d", axis).text,
                              (tn__binding){.source = TN__BIND_SIZE, .index = (uint8_t)axis});
        writer->split_axes |= 1U << axis;
        write_term(writer, slot, axis,
                   tn__phrase_of("(%s - DIVIDE(%s, axis%d) * axis%d)", index, index, axis, axis).text);
        tn__write(writer, "    %s = DIVIDE(%s, axis%d);\n", index, index, axis);
    }
    write_term(writer, slot, axis, index);
}

static bool is_position(const tn__kernel *kernel, int slot) {
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_POSITION && kernel->program[k].slot == slot)
            return true;
    return false;
}

static void write_clamp(tn__writer *writer, int slot) {
    tn__write_number(writer, tn__phrase_of("lead%d", slot).text,
                     (tn__binding){.source = TN__BIND_LEAD, .slot = (int8_t)slot});
    tn__write_number(writer, tn__phrase_of("span%d", slot).text,
                     (tn__binding){.source = TN__BIND_SPAN, .slot = (int8_t)slot});
    tn__write(writer,
              "    const index_t lowest = offset%d - lead%d;\n"
              "    at = lowest + min(at - lowest, span%d);\n",
              slot, slot, slot);
}

/* The arithmetic is unsigned: a negative stride wraps, and the sum wraps back. */
void tn__write_place(tn__writer *writer, int slot) {
    if (writer->placed & 1U << slot)
        return;
    writer->placed |= 1U << slot;
    if (is_position(&writer->kernel, slot))
        tn__write_number(writer, tn__phrase_of("offset%d", slot).text,
                         (tn__binding){.source = TN__BIND_OFFSET, .slot = (int8_t)slot});
    else
        tn__write_operand(writer, slot);
    tn__write(writer,
              "INLINE index_t at%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column) {\n"
              "    index_t at = offset%d;\n",
              slot, slot);
    for (tn__section section = TN__OUTER; section <= TN__COLUMNS; section++)
        write_section(writer, slot, section);
    if (writer->operands[slot].clamped)
        write_clamp(writer, slot);
    tn__write(writer, "    return at;\n}\n");
}

tn__phrase tn__from_memory(tn_dtype type, const char *element) {
    return tn__is_half(type) ? tn__phrase_of("from_%s(%s)", tn__types[type].name, element)
                             : tn__phrase_of("%s", element);
}

/* A bf16 value is already rounded. */
tn__phrase tn__to_memory(tn_dtype type, const char *value) {
    return type == TN_F16    ? tn__phrase_of("to_f16(%s)", value)
           : type == TN_BF16 ? tn__phrase_of("(as_uint(%s) >> 16)", value)
                             : tn__phrase_of("%s", value);
}

/* Some neighbours in one operand. */
typedef struct lanes {
    const tn__kernel *kernel;
    tn__section section;
    int slot, width;
    tn__operand_note operand;
    bool is_run, is_vector;
} lanes;

static lanes lanes_of(const tn__writer *writer, const tn__access_note *note, int slot) {
    return (lanes){&writer->kernel,           (tn__section)note->section,  slot, note->width, writer->operands[slot],
                   has_bit(note->runs, slot), has_bit(note->vectors, slot)};
}

static tn__phrase element_of(lanes access, int lane) {
    int slot = access.slot, last = access.kernel->first_axis[access.section + 1] - 1;
    if (!access.is_run || access.operand.clamped)
        return tn__phrase_of("memory%d[at%d(PROGRAM, outer, row + %d, column + %d)]", slot, slot,
                             access.section == TN__ROWS ? lane : 0, access.section == TN__COLUMNS ? lane : 0);
    bool is_unit = has_bit(access.operand.unit, last);
    tn__phrase step = is_unit || has_bit(access.operand.zero, last) ? tn__phrase_of("%d", is_unit)
                                                                    : tn__phrase_of("stride%d_%d", slot, last);
    return tn__phrase_of("memory%d[at%d(PROGRAM, outer, row, column) + %d * %s]", slot, slot, lane, step.text);
}

/* How a vector travels. Narrow elements are packed into words, because compilers split vectors of them into several
 * accesses. `count` is 0 if the lanes must go one by one. */
typedef struct packing {
    int count, per_word;
    tn__phrase type;
} packing;

static packing packing_of(lanes access) {
    const tn__type *type = &tn__types[access.kernel->operands[access.slot].type];
    int per_word = type->size < 4 ? 4 / (int)type->size : 1, count = access.width / per_word;
    const char *word = per_word > 1 ? "uint" : type->opencl_name;
    if (!access.is_vector)
        count = 0;
    return (packing){count, per_word, count > 1 ? tn__phrase_of("%s%d", word, count) : tn__phrase_of("%s", word)};
}

/* The first element of a vector that is loaded whole. A clamped one that strays becomes the last vector in bounds. */
static tn__phrase start_of(lanes access) {
    if (!access.operand.clamped)
        return element_of(access, 0);
    return tn__phrase_of("memory%d[at%d(PROGRAM, outer, row, column) & ~(index_t)%d]", access.slot, access.slot,
                         access.width - 1);
}

static void write_load(tn__writer *writer, lanes access, int index) {
    tn_dtype type = access.kernel->operands[access.slot].type;
    packing pack = packing_of(access);
    if (pack.count)
        tn__write(writer, "    %s words%d = *(global const %s *)&%s;\n", pack.type.text, index, pack.type.text,
                  start_of(access).text);
    for (int lane = 0; lane < access.width; lane++) {
        tn__phrase element = pack.count > 1 ? tn__phrase_of("words%d.s%x", index, (unsigned)(lane / pack.per_word))
                             : pack.count   ? tn__phrase_of("words%d", index)
                                            : element_of(access, lane);
        if (pack.count && pack.per_word > 1)
            element = tn__phrase_of("(%s)(%s >> %d)", tn__types[type].opencl_name, element.text,
                                    lane % pack.per_word * 32 / pack.per_word);
        tn__write(writer, "    points[%d].v%d = %s;\n", lane, index, tn__from_memory(type, element.text).text);
    }
}

static tn__phrase lane_value(lanes access, int index, int lane) {
    return tn__is_per_element(access.kernel, &access.kernel->program[index])
               ? tn__phrase_of("points[%d].v%d", lane, index)
               : tn__phrase_of("shared[%d].v%d", access.section == TN__ROWS ? lane : 0, index);
}

static tn__phrase stored_value(lanes access, int index, int lane) {
    tn_dtype type = access.kernel->program[index].type;
    tn__phrase value = lane_value(access, index, lane);
    return tn__is_unrounded(access.kernel, index) ? tn__phrase_of("to_%s(%s)", tn__types[type].name, value.text)
                                                  : tn__to_memory(type, value.text);
}

/* Emits the word of a vector that starts at lane `first`. */
static void write_word(tn__writer *writer, lanes access, int index, int first, int per_word) {
    int bits = 32 / per_word;
    if (per_word == 1)
        tn__write(writer, "%s", stored_value(access, index, first).text);
    else if (tn__is_unrounded(access.kernel, index))
        tn__write(writer, "to_%s_pair(%s, %s)", tn__types[access.kernel->program[index].type].name,
                  lane_value(access, index, first).text, lane_value(access, index, first + 1).text);
    else
        for (int part = 0; part < per_word; part++)
            tn__write(writer, "%s((uint)%s & %#x) << %d", part ? " | " : "",
                      stored_value(access, index, first + part).text, (1U << bits) - 1, part * bits);
}

static void write_store(tn__writer *writer, lanes access, int index) {
    packing pack = packing_of(access);
    if (!pack.count) {
        for (int lane = 0; lane < access.width; lane++)
            tn__write(writer, "    %s = %s;\n", element_of(access, lane).text, stored_value(access, index, lane).text);
        return;
    }
    tn__write(writer, "    *(global %s *)&%s = (%s)(", pack.type.text, element_of(access, 0).text, pack.type.text);
    for (int word = 0; word < pack.count; word++) {
        write_word(writer, access, index, word * pack.per_word, pack.per_word);
        tn__write(writer, "%s", word + 1 < pack.count ? ", " : ");\n");
    }
}

void tn__write_access(tn__writer *writer, const tn__access_note *note) {
    int width = note->width;
    const tn__kernel *kernel = &writer->kernel;
    tn__write(writer,
              "INLINE void load%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column, Point *points) {\n",
              width);
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_LOAD && tn__is_per_element(kernel, instruction) &&
            !has_bit(note->skipped, instruction->slot))
            write_load(writer, lanes_of(writer, note, instruction->slot), k);
    }
    for (int lane = 0; lane < width && note->has_product_hook; lane++)
        tn__write(writer, "    points[%d].product = product_at(PROGRAM, column + %d);\n", lane, lane);
    tn__write(
        writer,
        "}\nINLINE void write%d(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
        "                   const Point *points) {\n",
        width);
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_STORE && tn__is_per_element(kernel, instruction))
            write_store(writer, lanes_of(writer, note, instruction->slot), instruction->argument[0]);
    }
    tn__write(writer, "}\n");
}
