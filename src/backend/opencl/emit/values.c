/* The arithmetic of a program: its scalar functions, its casts, and the hooks that run its instructions. */
#include "backend/opencl/emit/writer.h"

extern const char tn__source_nvidia_functions[];

/* The type that a scalar function of `type` computes in. */
static tn_dtype computing_type(tn_dtype type) { return tn__types[type].lane; }

const char *tn__value_type(tn_dtype type) { return tn__types[computing_type(type)].opencl_name; }

static tn__phrase saturated(const char *value, tn_dtype to) {
    int bits = 8 * (int)tn__types[to].size;
    unsigned long long largest = UINT64_MAX >> (64 - bits + tn__is_signed(to));
    const char *type = tn__value_type(to);
    if (!tn__is_signed(to))
        return tn__phrase_of("%s >= 0x1p%df ? (%s)%lluUL : %s > 0 ? (%s)%s : 0", value, bits, type, largest, value,
                             type, value);
    return tn__phrase_of("%s != %s ? 0 : %s >= 0x1p%df ? (%s)%lluL : %s <= -0x1p%df ? ~(%s)%lluL : (%s)%s", value,
                         value, value, bits - 1, type, largest, value, bits - 1, type, largest, type, value);
}

/* An expression that matches tn__scalar_cast. Only a float that becomes an integer is evaluated more than once. */
static tn__phrase converted(const char *value, tn_dtype from, tn_dtype to) {
    if (from == to)
        return tn__phrase_of("%s", value);
    if (to == TN_BOOL)
        return tn__phrase_of("%s != 0", value);
    if (tn__is_half(to)) {
        const char *name = tn__types[to].name;
        const char *to_float = from == TN_F64                              ? "odd_from_f64"
                               : tn__is_float(from) || tn__is_narrow(from) ? "(float)"
                               : tn__is_signed(from)                       ? "odd_from_signed"
                                                                           : "odd_from_unsigned";
        return tn__phrase_of("from_%s(to_%s(%s(%s)))", name, name, to_float, value);
    }
    if (tn__is_float(from) && !tn__is_float(to))
        return saturated(value, to);
    return tn__phrase_of("(%s)%s", tn__types[to].opencl_name, value);
}

static tn_dtype operand_type(const tn__kernel *kernel, const tn__instruction *instruction) {
    return kernel->program[instruction->argument[0]].type;
}

bool tn__has_own_form(const tn__kernel *kernel, const tn__instruction *instruction) {
    static const unsigned types[TN__FUNCTION_COUNT] = {[TN__FN_ERFC] = 1U << TN_F32 | 1U << TN_F64,
                                                       [TN__FN_ATAN] = 1U << TN_F32,
                                                       [TN__FN_SINH] = 1U << TN_F32 | 1U << TN_F64,
                                                       [TN__FN_ASIN] = 1U << TN_F64,
                                                       [TN__FN_ASINH] = 1U << TN_F32,
                                                       [TN__FN_LOG_RATIO] = 1U << TN_F32,
                                                       [TN__FN_EXACT_SQRT] = 1U << TN_F32,
                                                       [TN__FN_ATANH] = 1U << TN_F32,
                                                       [TN__FN_RANDOM_BITS] = 1U << TN_U64};
    return instruction->opcode == TN__OP_APPLY &&
           types[instruction->detail] >> computing_type(operand_type(kernel, instruction)) & 1;
}

static void write_function(tn__writer *writer, const tn__instruction *instruction, tn_dtype type) {
    const tn__function_row *function = &tn__functions[instruction->detail];
    const char *name = tn__types[type].opencl_name;
    if (writer->form.own_functions && tn__has_own_form(&writer->kernel, instruction)) {
        tn__write(writer, "#define apply_%s_%s own_%s_%s\n", function->name, tn__types[type].name, function->name,
                  tn__types[type].name);
        return;
    }
    const char *body = tn__is_float(type)    ? function->float_body
                       : tn__is_signed(type) ? function->signed_body
                                             : function->unsigned_body;
    tn__phrase own = tn__phrase_of("return own_%s(a);", function->name);
    bool has_own = function == &tn__functions[TN__FN_ERFC] || function == &tn__functions[TN__FN_SIGMOID];
    body = has_own && writer->form.warp && type == TN_F32 ? own.text : body; /* see nvidia_prelude.cl */
    tn__write(writer,
              "#define K(literal) literal%s\n"
              "INLINE %s apply_%s_%s(%s a, %s b) {\n"
              "    typedef %s T;\n"
              "    typedef %s U;\n"
              "    %s\n}\n"
              "#undef K\n",
              type == TN_F64 ? "" : "##f", name, function->name, tn__types[type].name, name, name, name,
              tn__types[type].size == 8 ? "ulong" : "uint", body);
}

/* Whatever the instructions name: functions, operands, scalars and the fault word. */
static void write_declarations(tn__writer *writer) {
    const tn__kernel *kernel = &writer->kernel;
    unsigned emitted_types[TN__FUNCTION_COUNT] = {0};
    bool checks = false;
    tn__text_put(&writer->code, writer->form.own_functions ? tn__source_nvidia_functions : "");
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        tn__opcode opcode = instruction->opcode;
        if (opcode == TN__OP_APPLY) {
            tn_dtype type = computing_type(operand_type(kernel, instruction));
            if (!(emitted_types[instruction->detail] & 1U << type))
                write_function(writer, instruction, type);
            emitted_types[instruction->detail] |= 1U << type;
        } else if (opcode == TN__OP_SCALAR) {
            tn__binding binding = {.source = TN__BIND_SCALAR,
                                   .slot = (int8_t)instruction->slot,
                                   .bytes = (uint8_t)tn__value_bytes(instruction->type)};
            tn__write_parameter(writer, tn__value_type(instruction->type), tn__phrase_of("scalar%d", k).text, binding);
        } else if (opcode == TN__OP_LOAD || opcode == TN__OP_POSITION || opcode == TN__OP_GATHER ||
                   opcode == TN__OP_STORE) {
            tn__write_place(writer, instruction->slot);
        }
        if (opcode == TN__OP_GATHER)
            tn__write_number(writer, tn__phrase_of("step%d", k).text,
                             (tn__binding){.source = TN__BIND_STEP, .slot = (int8_t)instruction->slot});
        checks |= opcode == TN__OP_CHECK;
    }
    if (checks)
        tn__write_pointer(writer, "global uint *", "faults", "fault_word", TN__FAULT_WORD);
}

bool tn__is_per_element(const tn__kernel *kernel, const tn__instruction *instruction) {
    if (instruction->opcode == TN__OP_STORE && !tn__may_reduce(kernel->family))
        return true;
    return instruction->level == TN__PER_ELEMENT;
}

const tn__instruction *tn__fused_term(const tn__kernel *kernel, const tn__instruction *user) {
    bool sums = user->opcode == TN__OP_REDUCE && user->detail == TN__SUM;
    if (!sums && !(user->opcode == TN__OP_APPLY && user->detail == TN__FN_SUB))
        return NULL;
    const tn__instruction *term = &kernel->program[user->argument[0]];
    bool is_term = term->opcode == TN__OP_APPLY && term->detail == TN__FN_TERM && term->level == TN__PER_ELEMENT;
    return is_term && term->stage == user->stage - sums ? term : NULL;
}

/* Whether a per-element value passes from one hook to another, and so is a member of Point. */
static bool is_kept(const tn__kernel *kernel, int index) {
    bool kept = kernel->program[index].opcode == TN__OP_LOAD;
    for (int k = index + 1; k < kernel->instruction_count && !kept; k++) {
        const tn__instruction *user = &kernel->program[k];
        const tn__instruction *term = user->opcode == TN__OP_REDUCE ? tn__fused_term(kernel, user) : NULL;
        kept |= term && (term->argument[0] == index || term->argument[1] == index);
        for (int i = 0; i < user->argument_count; i++)
            kept |= user->argument[i] == index && (user->opcode == TN__OP_STORE || user->opcode == TN__OP_REDUCE ||
                                                   user->stage != kernel->program[index].stage);
    }
    return kept;
}

bool tn__is_unrounded(const tn__kernel *kernel, int index) {
    const tn__instruction *value = &kernel->program[index];
    bool from_f32 = value->opcode == TN__OP_PRODUCT || value->opcode == TN__OP_APPLY ||
                    (value->opcode == TN__OP_CAST && operand_type(kernel, value) == TN_F32);
    bool unrounded = from_f32 && tn__is_half(value->type) && tn__is_per_element(kernel, value);
    for (int k = index + 1; k < kernel->instruction_count && unrounded; k++) {
        const tn__instruction *user = &kernel->program[k];
        for (int i = 0; i < user->argument_count; i++)
            unrounded &= user->argument[i] != index || user->opcode == TN__OP_STORE;
    }
    return unrounded;
}

tn__phrase tn__value_name(const tn__kernel *kernel, int index) {
    if (!tn__is_per_element(kernel, &kernel->program[index]))
        return tn__phrase_of("shared->v%d", index);
    return tn__phrase_of("%sv%d", is_kept(kernel, index) ? "point->" : "", index);
}

static tn__phrase expression(const tn__writer *writer, int index) {
    const tn__kernel *kernel = &writer->kernel;
    const tn__instruction *instruction = &kernel->program[index];
    tn_dtype type = tn__is_unrounded(kernel, index) ? TN_F32 : instruction->type;
    int slot = instruction->slot;
    tn__phrase names[3] = {{"0"}, {"0"}, {"0"}};
    for (int i = 0; i < instruction->argument_count; i++)
        names[i] = tn__value_name(kernel, instruction->argument[i]);
    const char *a = names[0].text, *b = names[1].text, *c = names[2].text;
    tn__phrase at = tn__phrase_of("at%d(PROGRAM, outer, row, column)", slot);

    switch ((tn__opcode)instruction->opcode) {
    case TN__OP_LOAD:
        return tn__from_memory(type, tn__phrase_of("memory%d[%s]", slot, at.text).text);
    case TN__OP_POSITION:
        return tn__phrase_of("(%s)%s", writer->form.wide ? "long" : "int", at.text);
    case TN__OP_SCALAR:
        return tn__phrase_of("scalar%d", index);
    case TN__OP_APPLY: {
        const tn__instruction *term = tn__fused_term(kernel, instruction);
        if (term)
            return tn__phrase_of("fma(%s, %s, -%s)", tn__value_name(kernel, term->argument[0]).text,
                                 tn__value_name(kernel, term->argument[1]).text, b);
        tn_dtype inner = computing_type(operand_type(kernel, instruction));
        const char *function = tn__functions[instruction->detail].name;
        return converted(tn__phrase_of("apply_%s_%s(%s, %s)", function, tn__types[inner].name, a, b).text, inner, type);
    }
    case TN__OP_CAST: {
        tn_dtype from = operand_type(kernel, instruction);
        if (from == TN_F64 && type == TN_F32 && writer->form.quirks & TN__CL_SKIPS_ROUNDING)
            return tn__phrase_of("keep_rounded((float)%s)", a);
        return converted(a, from, type);
    }
    case TN__OP_SELECT:
        return tn__phrase_of("%s ? %s : %s", a, b, c);
    case TN__OP_CHECK:
        return tn__phrase_of("checked(%s, %s, %d, faults + fault_word)", a, b, instruction->detail);
    case TN__OP_GATHER: {
        tn__phrase place = tn__phrase_of(writer->form.quirks & TN__CL_UNMASKED_LOADS ? "max(%s, 0L)" : "%s", a);
        tn__phrase element = tn__phrase_of("memory%d[%s + (index_t)%s * step%d]", slot, at.text, place.text, index);
        return tn__phrase_of("%s < 0 ? 0 : %s", a, tn__from_memory(type, element.text).text);
    }
    default:
        return converted(slot ? "point->second_product" : "point->product", computing_type(type), type);
    }
}

/* Whether `compute`, or else `compute_row`, runs an instruction. Other hooks load, reduce and store. */
static bool is_computed(const tn__kernel *kernel, const tn__instruction *instruction, bool per_element) {
    if (instruction->opcode == TN__OP_STORE || instruction->opcode == TN__OP_REDUCE)
        return false;
    return tn__is_per_element(kernel, instruction) == per_element &&
           !(per_element && instruction->opcode == TN__OP_LOAD);
}

/* Intel's CPU runtime takes a negated float, and whatever is made of such alone, for the same in all work-items. So it
 * keeps only one of them across a barrier. It does not think so of what is read from a volatile variable. Temporaries
 * need that too, as the second derivative of log_softmax shows. */
static void write_value(tn__writer *writer, int index, bool is_temporary) {
    const tn__kernel *kernel = &writer->kernel;
    const char *type = tn__value_type(kernel->program[index].type);
    tn__phrase name = tn__value_name(kernel, index), value = expression(writer, index);
    bool hides = kernel->family == TN__REDUCE && writer->form.quirks & TN__CL_SHARES_NEGATIONS;
    if (is_temporary)
        tn__write(writer, "        %s%s %s = %s;\n", hides ? "volatile " : "", type, name.text, value.text);
    else if (hides)
        tn__write(writer, "        { volatile %s own = %s; %s = own; }\n", type, value.text, name.text);
    else
        tn__write(writer, "        %s = %s;\n", name.text, value.text);
}

static void write_stages(tn__writer *writer, bool per_element) {
    const tn__kernel *kernel = &writer->kernel;
    for (int stage = 0; stage <= TN__MAX_REDUCTIONS; stage++) {
        bool opened = false;
        for (int k = 0; k < kernel->instruction_count; k++) {
            const tn__instruction *instruction = &kernel->program[k];
            if (instruction->stage != stage || !is_computed(kernel, instruction, per_element))
                continue;
            if (!opened)
                tn__write(writer, "    if (stage == %d) {\n", stage);
            opened = true;
            write_value(writer, k, per_element && !is_kept(kernel, k));
        }
        if (opened)
            tn__write(writer, "    }\n");
    }
}

static void write_struct(tn__writer *writer, const char *name, bool per_element) {
    const tn__kernel *kernel = &writer->kernel;
    bool empty = true;
    tn__write(writer, "typedef struct {\n");
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_STORE || tn__is_per_element(kernel, instruction) != per_element)
            continue;
        if (instruction->opcode == TN__OP_PRODUCT)
            tn__write(writer, "    product_t %sproduct;\n", instruction->slot ? "second_" : "");
        if (per_element && !is_kept(kernel, k))
            continue;
        tn__write(writer, "    %s v%d;\n", tn__value_type(instruction->type), k);
        empty = false;
    }
    tn__write(writer, "%s} %s;\n", empty ? "    int unused;\n" : "", name);
}

void tn__write_values(tn__writer *writer) {
    write_declarations(writer);
    write_struct(writer, "Row", false);
    write_struct(writer, "Point", true);
    tn__write(writer,
              "INLINE void compute_row(PROGRAM_PARAMETERS, Row *shared, index_t outer, index_t row, int stage) {\n"
              "    const index_t column = 0;\n");
    write_stages(writer, false);
    tn__write(writer,
              "}\n"
              "INLINE Row row_at(PROGRAM_PARAMETERS, index_t outer, index_t row) {\n"
              "    Row shared = {0};\n"
              "    compute_row(PROGRAM, &shared, outer, row, 0);\n"
              "    return shared;\n}\n"
              "INLINE void compute(PROGRAM_PARAMETERS, const Row *shared, index_t outer, index_t row, index_t column,\n"
              "                    Point *point, int stage) {\n");
    write_stages(writer, true);
    tn__write(writer, "}\n");
}
