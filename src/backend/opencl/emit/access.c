/* Where an operand's elements are, and the hooks that load and store them. */
#include "backend/opencl/emit/hooks.h"

static const char *const index_names[] = {"outer", "row", "column"};

/* Whether one stride, that of its last axis, takes an operand through a whole section. */
static bool is_flat(const tn__kernel *kernel, int slot, tn__section section) {
    const int64_t *stride = kernel->operands[slot].layout.stride;
    for (int d = kernel->first_axis[section] + 1; d < kernel->first_axis[section + 1]; d++)
        if (stride[d - 1] != stride[d] * kernel->space.size[d])
            return false;
    return true;
}

static void emit_term(tn__emitter *emitter, int slot, int axis, const char *coordinate) {
    int64_t stride = emitter->kernel->operands[slot].layout.stride[axis];
    if (stride == 1) {
        tn__emit_format(emitter, "    at += %s;\n", coordinate);
    } else if (stride != 0) {
        tn__emit_number(emitter, tn__phrase_of("stride%d_%d", slot, axis).text, stride);
        tn__emit_format(emitter, "    at += %s * stride%d_%d;\n", coordinate, slot, axis);
    }
}

static void emit_section(tn__emitter *emitter, int slot, tn__section section) {
    const tn__kernel *kernel = emitter->kernel;
    const char *index = index_names[section];
    int first = kernel->first_axis[section], axis = kernel->first_axis[section + 1] - 1;
    if (axis < first)
        return;
    for (bool flat = is_flat(kernel, slot, section); axis > first && !flat; axis--) {
        if (!(emitter->split_axes & 1U << axis))
            tn__emit_divisor(emitter, tn__phrase_of("axis%d", axis).text, kernel->space.size[axis]);
        emitter->split_axes |= 1U << axis;
        emit_term(emitter, slot, axis,
                  tn__phrase_of("(%s - DIVIDE(%s, axis%d) * axis%d)", index, index, axis, axis).text);
        tn__emit_format(emitter, "    %s = DIVIDE(%s, axis%d);\n", index, index, axis);
    }
    emit_term(emitter, slot, axis, index);
}

static bool is_position(const tn__kernel *kernel, int slot) {
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_POSITION && kernel->program[k].slot == slot)
            return true;
    return false;
}

/* The arithmetic is unsigned: a negative stride wraps, and the sum wraps back. */
void tn__emit_place(tn__emitter *emitter, int slot) {
    if (emitter->placed & 1U << slot)
        return;
    emitter->placed |= 1U << slot;
    if (is_position(emitter->kernel, slot))
        tn__emit_parameter(emitter, "index_t", tn__phrase_of("offset%d", slot).text,
                           (tn__binding){TN__BIND_OFFSET, (int8_t)slot, emitter->wide ? 8 : 4,
                                         emitter->kernel->operands[slot].layout.offset});
    else
        tn__emit_operand(emitter, slot);
    tn__emit_format(emitter,
                    "INLINE index_t at%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column) {\n"
                    "    index_t at = offset%d;\n",
                    slot, slot);
    for (tn__section section = TN__OUTER; section <= TN__COLUMNS; section++)
        emit_section(emitter, slot, section);
    tn__emit_format(emitter, "    return at;\n}\n");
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

/* Whether `width` neighbours in a section are evenly spaced in an operand, by the stride of its last axis. */
static bool is_run(const tn__kernel *kernel, int slot, tn__section section, int width) {
    int last = kernel->first_axis[section + 1] - 1;
    return last >= kernel->first_axis[section] &&
           (kernel->space.size[last] % width == 0 || is_flat(kernel, slot, section));
}

bool tn__is_vector(const tn__kernel *kernel, int slot, tn__section section, int width) {
    const tn__operand *operand = &kernel->operands[slot];
    int last = kernel->first_axis[section + 1] - 1;
    if (!is_run(kernel, slot, section, width) || operand->layout.stride[last] != 1 || operand->unaligned ||
        operand->layout.offset % width != 0)
        return false;
    int first = is_flat(kernel, slot, section) ? kernel->first_axis[section] : last;
    for (int d = 0; d < kernel->space.rank; d++)
        if ((d < first || d > last) && kernel->space.size[d] > 1 && operand->layout.stride[d] % width != 0)
            return false;
    return true;
}

bool tn__is_rising(const tn__kernel *kernel, int slot) {
    return is_run(kernel, slot, TN__COLUMNS, 1) && is_flat(kernel, slot, TN__COLUMNS) &&
           kernel->operands[slot].layout.stride[kernel->space.rank - 1] > 0;
}

/* Some neighbours in one operand. */
typedef struct lanes {
    const tn__kernel *kernel;
    tn__section section;
    int slot, width;
} lanes;

static tn__phrase element_of(lanes access, int lane) {
    int slot = access.slot, last = access.kernel->first_axis[access.section + 1] - 1;
    if (!is_run(access.kernel, slot, access.section, access.width))
        return tn__phrase_of("memory%d[at%d(PROGRAM, outer, row + %d, column + %d)]", slot, slot,
                             access.section == TN__ROWS ? lane : 0, access.section == TN__COLUMNS ? lane : 0);
    int64_t stride = access.kernel->operands[slot].layout.stride[last];
    tn__phrase step =
        stride == 0 || stride == 1 ? tn__phrase_of("%d", (int)stride) : tn__phrase_of("stride%d_%d", slot, last);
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
    if (access.width == 1 || !tn__is_vector(access.kernel, access.slot, access.section, access.width))
        count = 0;
    return (packing){count, per_word, count > 1 ? tn__phrase_of("%s%d", word, count) : tn__phrase_of("%s", word)};
}

static void emit_load(tn__emitter *emitter, lanes access, int index) {
    tn_dtype type = access.kernel->operands[access.slot].type;
    packing pack = packing_of(access);
    if (pack.count)
        tn__emit_format(emitter, "    %s words%d = *(global const %s *)&%s;\n", pack.type.text, index, pack.type.text,
                        element_of(access, 0).text);
    for (int lane = 0; lane < access.width; lane++) {
        tn__phrase element = pack.count > 1 ? tn__phrase_of("words%d.s%x", index, (unsigned)(lane / pack.per_word))
                             : pack.count   ? tn__phrase_of("words%d", index)
                                            : element_of(access, lane);
        if (pack.count && pack.per_word > 1)
            element = tn__phrase_of("(%s)(%s >> %d)", tn__types[type].opencl_name, element.text,
                                    lane % pack.per_word * 32 / pack.per_word);
        tn__emit_format(emitter, "    points[%d].v%d = %s;\n", lane, index, tn__from_memory(type, element.text).text);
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
static void emit_word(tn__emitter *emitter, lanes access, int index, int first, int per_word) {
    int bits = 32 / per_word;
    if (per_word == 1)
        tn__emit_format(emitter, "%s", stored_value(access, index, first).text);
    else if (tn__is_unrounded(access.kernel, index))
        tn__emit_format(emitter, "to_%s_pair(%s, %s)", tn__types[access.kernel->program[index].type].name,
                        lane_value(access, index, first).text, lane_value(access, index, first + 1).text);
    else
        for (int part = 0; part < per_word; part++)
            tn__emit_format(emitter, "%s((uint)%s & %#x) << %d", part ? " | " : "",
                            stored_value(access, index, first + part).text, (1U << bits) - 1, part * bits);
}

static void emit_store(tn__emitter *emitter, lanes access, int index) {
    packing pack = packing_of(access);
    if (!pack.count) {
        for (int lane = 0; lane < access.width; lane++)
            tn__emit_format(emitter, "    %s = %s;\n", element_of(access, lane).text,
                            stored_value(access, index, lane).text);
        return;
    }
    tn__emit_format(emitter, "    *(global %s *)&%s = (%s)(", pack.type.text, element_of(access, 0).text,
                    pack.type.text);
    for (int word = 0; word < pack.count; word++) {
        emit_word(emitter, access, index, word * pack.per_word, pack.per_word);
        tn__emit_format(emitter, "%s", word + 1 < pack.count ? ", " : ");\n");
    }
}

void tn__emit_access(tn__emitter *emitter, tn__section section, int width, unsigned skipped) {
    const tn__kernel *kernel = emitter->kernel;
    tn__emit_format(
        emitter,
        "INLINE void load%d(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column, Point *points) {\n", width);
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_LOAD && tn__is_per_element(kernel, instruction) &&
            !(skipped & 1U << instruction->slot))
            emit_load(emitter, (lanes){kernel, section, instruction->slot, width}, k);
    }
    for (int lane = 0; lane < width && emitter->has_product_hook; lane++)
        tn__emit_format(emitter, "    points[%d].product = product_at(PROGRAM, column + %d);\n", lane, lane);
    tn__emit_format(
        emitter,
        "}\nINLINE void write%d(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
        "                   const Point *points) {\n",
        width);
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_STORE && tn__is_per_element(kernel, instruction))
            emit_store(emitter, (lanes){kernel, section, instruction->slot, width}, instruction->argument[0]);
    }
    tn__emit_format(emitter, "}\n");
}
