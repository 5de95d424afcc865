/* Turns a kernel's instructions into steps. */
#include "backend/host/program.h"

#include "base/memory.h"

/* An instruction takes at most this many steps in a phase: two of its own, and one to spread its value. */
enum { STEPS_EACH = 3, COSTLY_STEP = 5 };

typedef struct builder {
    const tn__kernel *kernel;
    tn__host_program *program;
    int phase;
    /* For each instruction: the step that has its value, and the one that has it repeated for a higher level. */
    int32_t value[TN__MAX_INSTRUCTIONS], spread[TN__MAX_INSTRUCTIONS];
    uint8_t accumulator[TN__MAX_INSTRUCTIONS];
    int readers[TN__MAX_INSTRUCTIONS];
    int32_t last_aliased_load;
} builder;

static int32_t emit(builder *build, tn__host_step step, const char *name) {
    tn__host_program *program = build->program;
    step.target = TN__HOST_NONE;
    program->steps[program->step_count] = step;
    program->cost += tn__host_is_pass(build->phase) ? 1 : 0;
    if (program->listing.data) {
        tn__text_format(&program->listing, "  %%%d = %s", program->step_count, name);
        for (int i = 0; i < step.argument_count; i++)
            tn__text_format(&program->listing, " %%%d", step.argument[i]);
        tn__text_put(&program->listing, "\n");
    }
    return program->step_count++;
}

static int32_t emit_as(builder *build, tn__host_step step, tn__host_action action, const char *name) {
    step.action = (uint8_t)action;
    return emit(build, step, name);
}

static int32_t emit_link(builder *build, tn__host_step step, tn__host_link_kind kind, tn_dtype type, const char *name) {
    step.link = (uint8_t)kind;
    step.slot = (uint8_t)tn__host_lane_of(type);
    step.size = (uint8_t)tn__host_lane_size(type);
    return emit_as(build, step, TN__STEP_LINK, name);
}

/* Passes a value through a conversion, if there is one. */
static int32_t convert(builder *build, int32_t value, tn__host_loop *loop, size_t size, const char *name) {
    tn__host_step step = {.loop = loop, .argument = {value}, .argument_count = 1, .size = (uint8_t)size};
    return loop ? emit(build, step, name) : value;
}

static const tn__host_lane_loops *loops_for(const builder *build, tn_dtype type) {
    return build->program->loops->lanes[tn__host_lane_of(type)];
}

/* Rounds or wraps a value to a type that is narrower than its lanes. */
static int32_t fit(builder *build, int32_t value, tn_dtype type) {
    return convert(build, value, tn__is_narrow(type) ? loops_for(build, type)->cast[type] : NULL, 4, "round");
}

static int32_t spread(builder *build, int index) {
    if (build->spread[index] == TN__HOST_NONE) {
        tn__host_step step = {.action = TN__STEP_SPREAD,
                              .argument = {build->value[index]},
                              .argument_count = 1,
                              .size = (uint8_t)tn__host_lane_size(build->kernel->program[index].type)};
        build->spread[index] = emit(build, step, "spread");
    }
    return build->spread[index];
}

/* The level at which an instruction reads its arguments. */
static tn__level reading_level(const tn__instruction *instruction) {
    bool everywhere = instruction->opcode == TN__OP_REDUCE ||
                      (instruction->opcode == TN__OP_STORE && instruction->level != TN__PER_ROW);
    return everywhere ? TN__PER_ELEMENT : (tn__level)instruction->level;
}

static int32_t emit_store(builder *build, tn__host_step step, tn_dtype type) {
    tn__host_program *program = build->program;
    step.argument[0] = convert(build, step.argument[0], program->loops->narrow[type], tn__types[type].size, "narrow");
    tn__host_step *source = &program->steps[step.argument[0]];
    bool early = program->operands[step.slot].aliased && step.argument[0] <= build->last_aliased_load;
    if (source->target == TN__HOST_NONE && step.argument[0] >= program->phase_start[build->phase] && !early &&
        !source->kept)
        source->target = step.slot;
    step.action = TN__STEP_STORE;
    step.size = 0;
    return emit(build, step, "store");
}

static bool repeats_down(const builder *build, int slot) {
    const tn__layout *down = &build->program->operands[slot].access.down;
    return tn__host_is_pass(build->phase) && down->shape.rank == 1 && down->stride[0] == 0 && down->shape.size[0] > 1;
}

static int32_t emit_read(builder *build, tn__host_step step, tn__host_action action, tn_dtype type) {
    step.action = (uint8_t)action;
    step.size = (uint8_t)tn__types[type].size;
    step.kept = action == TN__STEP_LOAD && repeats_down(build, step.slot);
    int32_t value = emit(build, step, action == TN__STEP_LOAD ? "load" : "gather");
    if (build->program->operands[step.slot].aliased)
        build->last_aliased_load = value;
    build->program->cost += !tn__host_is_pass(build->phase) ? 0 : action == TN__STEP_LOAD ? 1 : COSTLY_STEP;
    tn__host_step widen = {.loop = build->program->loops->widen[type], .argument = {value}, .argument_count = 1};
    if (type == TN_F16 && tn__host_is_pass(build->phase))
        return emit_link(build, widen, TN__LINK_TAKE_F16, type, "widen");
    return convert(build, value, widen.loop, 4, "widen");
}

/* Whether a result can be a value that its type does not have. */
static bool needs_fitting(tn__function function, tn_dtype type) {
    enum { NEVER = 1, NOT_FOR_FLOATS };
    static const uint8_t exact[TN__FUNCTION_COUNT] = {[TN__FN_BITWISE_AND] = NEVER,
                                                      [TN__FN_BITWISE_OR] = NEVER,
                                                      [TN__FN_BITWISE_XOR] = NEVER,
                                                      [TN__FN_BITWISE_RIGHT_SHIFT] = NEVER,
                                                      [TN__FN_MAXIMUM] = NEVER,
                                                      [TN__FN_MINIMUM] = NEVER,
                                                      [TN__FN_POSITIVE] = NEVER,
                                                      [TN__FN_SIGN] = NEVER,
                                                      [TN__FN_RELU] = NEVER,
                                                      [TN__FN_FLOOR] = NEVER,
                                                      [TN__FN_CEIL] = NEVER,
                                                      [TN__FN_TRUNC] = NEVER,
                                                      [TN__FN_ROUND] = NEVER,
                                                      [TN__FN_COPYSIGN] = NEVER,
                                                      [TN__FN_NEGATIVE] = NOT_FOR_FLOATS,
                                                      [TN__FN_ABS] = NOT_FOR_FLOATS};
    tn__type_rule rule = tn__functions[function].rule;
    return rule != TN__TEST && rule != TN__LOGIC && exact[function] != NEVER &&
           !(exact[function] && tn__is_float(type));
}

static int32_t emit_apply(builder *build, tn__host_step step, tn__function function, tn_dtype from) {
    static const uint8_t links[TN__FUNCTION_COUNT] = {[TN__FN_ADD] = TN__LINK_ADD,
                                                      [TN__FN_SUB] = TN__LINK_SUB,
                                                      [TN__FN_MUL] = TN__LINK_MUL,
                                                      [TN__FN_DIV] = TN__LINK_DIV,
                                                      [TN__FN_SQUARE] = TN__LINK_SQUARE};
    const tn__function_row *row = &tn__functions[function];
    build->program->cost += tn__host_is_pass(build->phase) && row->cost == TN__COSTLY ? COSTLY_STEP : 0;
    bool chained = links[function] && tn__host_is_pass(build->phase) && tn__is_float(from);
    step.loop = loops_for(build, from)->apply[function];
    int32_t value = chained ? emit_link(build, step, (tn__host_link_kind)links[function], from, row->name)
                            : emit(build, step, row->name);
    return needs_fitting(function, from) ? fit(build, value, from) : value;
}

static int32_t emit_select(builder *build, tn__host_step step, tn_dtype type) {
    const tn__host_step *condition = &build->program->steps[step.argument[0]];
    step.loop = loops_for(build, type)->select;
    if (condition->action != TN__STEP_SIGN)
        return emit(build, step, "select");
    step.slot = condition->slot;
    build->program->tested |= UINT32_C(1) << step.slot;
    return emit_as(build, step, TN__STEP_CHOOSE, "choose");
}

static int32_t emit_fold(builder *build, tn__host_step step, int index) {
    step.slot = build->accumulator[index];
    step.size = 0;
    return emit_as(build, step, TN__STEP_FOLD, "fold");
}

/* A sum of products, or of what a chain computes, starts within a chain. Then its fold is left to the end of the pass.
 */
static int32_t emit_reduce(builder *build, tn__host_step step, int index, tn_dtype from) {
    const tn__host_program *program = build->program;
    bool chained = build->kernel->program[index].detail == TN__SUM &&
                   (step.argument_count == 2 || program->steps[step.argument[0]].action == TN__STEP_LINK);
    return chained ? emit_link(build, step, TN__LINK_SUM, from, "partial sums") : emit_fold(build, step, index);
}

static bool applies(const tn__instruction *instruction, tn__function function) {
    return instruction->opcode == TN__OP_APPLY && instruction->detail == function &&
           instruction->level == TN__PER_ELEMENT;
}

static bool is_sign_of_position(const tn__instruction *all, const tn__instruction *instruction) {
    return applies(instruction, TN__FN_SIGNBIT) && all[instruction->argument[0]].opcode == TN__OP_POSITION;
}

/* The instruction whose arguments an instruction's step reads. The sign of a position and a sum of products do their
 * own argument's work too. */
static const tn__instruction *reader_of(const builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *instruction = &all[index];
    if (instruction->argument_count != 1)
        return instruction;
    const tn__instruction *inner = &all[instruction->argument[0]];
    bool sums_products = instruction->opcode == TN__OP_REDUCE && instruction->detail == TN__SUM &&
                         applies(inner, TN__FN_MUL) && (inner->type == TN_F32 || inner->type == TN_F64) &&
                         build->readers[instruction->argument[0]] == 1;
    return sums_products || is_sign_of_position(all, instruction) ? inner : instruction;
}

/* Emits an instruction whose arguments exist, and returns its value. For a reduction, see emit_reduce. */
static int32_t emit_instruction(builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *instruction = &all[index];
    tn_dtype type = (tn_dtype)instruction->type;
    tn_dtype from = instruction->argument_count ? (tn_dtype)all[instruction->argument[0]].type : type;
    const tn__instruction *reader = reader_of(build, index);
    tn__host_step step = {
        .argument_count = reader->argument_count, .slot = reader->slot, .size = (uint8_t)tn__host_lane_size(type)};
    for (int i = 0; i < reader->argument_count; i++) {
        int argument = reader->argument[i];
        step.argument[i] =
            all[argument].level < reading_level(reader) ? spread(build, argument) : build->value[argument];
    }
    if (is_sign_of_position(all, instruction)) {
        step.kept = repeats_down(build, step.slot);
        return emit_as(build, step, TN__STEP_SIGN, "sign");
    }
    switch ((tn__opcode)instruction->opcode) {
    case TN__OP_LOAD:
        return emit_read(build, step, TN__STEP_LOAD, type);
    case TN__OP_GATHER:
        return emit_read(build, step, TN__STEP_GATHER, type);
    case TN__OP_POSITION:
        return emit_as(build, step, TN__STEP_POSITION, "position");
    case TN__OP_SCALAR:
        return emit_as(build, step, TN__STEP_SCALAR, "scalar");
    case TN__OP_CHECK:
        step.slot = instruction->detail;
        return emit_as(build, step, TN__STEP_CHECK, "check");
    case TN__OP_PRODUCT:
        return fit(build, emit_as(build, step, TN__STEP_PRODUCT, "product"), type);
    case TN__OP_APPLY:
        return emit_apply(build, step, (tn__function)instruction->detail, from);
    case TN__OP_CAST:
        if (type == from || type == tn__widened(from))
            return step.argument[0];
        return convert(build, step.argument[0], loops_for(build, from)->cast[type], step.size, tn__types[type].name);
    case TN__OP_SELECT:
        return emit_select(build, step, type);
    case TN__OP_REDUCE:
        return emit_reduce(build, step, index, from);
    case TN__OP_STORE:
        break;
    }
    return emit_store(build, step, from);
}

static void begin_phase(builder *build, int phase) {
    tn__host_program *program = build->program;
    build->phase = phase;
    program->phase_start[phase] = program->step_count;
    if (program->listing.data && phase > 0)
        tn__text_put(&program->listing, tn__host_is_pass(phase) ? "for each tile:\n" : "for each block of rows:\n");
}

static void emit_uniform(builder *build) {
    const tn__kernel *kernel = build->kernel;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        if (reading_level(instruction) == TN__UNIFORM) {
            build->value[i] = emit_instruction(build, i);
            continue;
        }
        for (int a = 0; a < instruction->argument_count; a++)
            if (kernel->program[instruction->argument[a]].level == TN__UNIFORM)
                spread(build, instruction->argument[a]);
    }
}

static void emit_rows(builder *build, int pass) {
    const tn__kernel *kernel = build->kernel;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        int stage = instruction->opcode == TN__OP_STORE ? build->program->passes : instruction->stage;
        if (instruction->level != TN__PER_ROW || stage != pass)
            continue;
        tn__host_step result = {.slot = build->accumulator[i], .size = (uint8_t)tn__host_lane_size(instruction->type)};
        build->value[i] = instruction->opcode == TN__OP_REDUCE ? emit_as(build, result, TN__STEP_REDUCED, "reduced")
                                                               : emit_instruction(build, i);
    }
}

/* Where a row is one tile, the values of earlier passes are still there. Otherwise a pass computes all it needs. */
static void emit_pass(builder *build, int pass) {
    const tn__kernel *kernel = build->kernel;
    bool needed[TN__MAX_INSTRUCTIONS] = {0};
    for (int i = kernel->instruction_count - 1; i >= 0; i--) {
        const tn__instruction *instruction = &kernel->program[i];
        if (build->program->tiling.row_tiles > 1 && instruction->level == TN__PER_ROW)
            build->spread[i] = TN__HOST_NONE;
        if (build->program->tiling.row_tiles > 1 && instruction->level == TN__PER_ELEMENT)
            build->value[i] = TN__HOST_NONE;
        if (instruction->opcode == TN__OP_REDUCE)
            needed[i] = instruction->stage == pass + 1;
        else if (instruction->opcode == TN__OP_STORE)
            needed[i] = instruction->level != TN__PER_ROW && pass == build->program->passes - 1;
        else
            needed[i] = needed[i] && instruction->level == TN__PER_ELEMENT && build->value[i] == TN__HOST_NONE;
        const tn__instruction *reader = reader_of(build, i);
        for (int a = 0; needed[i] && a < reader->argument_count; a++)
            needed[reader->argument[a]] = true;
    }
    for (int i = 0; i < kernel->instruction_count; i++)
        if (needed[i])
            build->value[i] = emit_instruction(build, i);
    for (int i = 0; i < kernel->instruction_count; i++)
        if (needed[i] && kernel->program[i].opcode == TN__OP_REDUCE &&
            build->program->steps[build->value[i]].action == TN__STEP_LINK)
            emit_fold(build, (tn__host_step){.argument = {build->value[i]}, .argument_count = 1}, i);
}

static void add_accumulators(builder *build) {
    const tn__kernel *kernel = build->kernel;
    tn__host_program *program = build->program;
    int64_t depth = 2;
    while (program->tiling.row_tiles >> (depth - 1))
        depth++;
    program->entry_bytes = 8 * (size_t)tn__host_whole_groups(program->tiling.rows);
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        if (instruction->opcode != TN__OP_REDUCE)
            continue;
        tn_dtype type = (tn_dtype)kernel->program[instruction->argument[0]].type;
        build->accumulator[i] = (uint8_t)program->accumulator_count;
        tn__host_accumulator *accumulator = &program->accumulators[program->accumulator_count++];
        *accumulator = (tn__host_accumulator){.reducer = loops_for(build, type)->reduce[instruction->detail],
                                              .reduction = (tn__reduction)instruction->detail,
                                              .type = type,
                                              .locates = instruction->detail >= TN__ARGMAX,
                                              .pass = instruction->stage - 1};
        accumulator->stack = tn__host_claim(&program->workspace_bytes, 2 * depth, program->entry_bytes);
        if (program->tiling.rows_across)
            accumulator->spare = tn__host_claim(&program->workspace_bytes, program->tiling.points, 16);
    }
}

static tn__host_operand operand_on(const tn__operand *operand, const tn__host_grid *grid) {
    tn__host_access access = tn__host_access_of(&operand->layout, operand->type, grid);
    const tn_shape *line = &access.across.shape;
    return (tn__host_operand){.access = access,
                              .step = operand->step,
                              .period = tn__shape_count(line) / (access.across.stride[0] == 0 ? line->size[0] : 1),
                              .aliased = operand->aliased,
                              .clamped = operand->clamped,
                              .lowest = operand->lowest - operand->layout.offset,
                              .highest = operand->highest - operand->layout.offset};
}

tn_status tn__host_program_make(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                tn__host_routine *routine) {
    int passes = kernel->passes > 1 ? kernel->passes : 1;
    size_t most_steps = (size_t)(passes + 1) * STEPS_EACH * (size_t)kernel->instruction_count;
    tn__host_program *program =
        tn__allocate_zeroed(1, sizeof *program + (size_t)kernel->operand_count * sizeof *program->operands);
    routine->program = program;
    if (program)
        program->steps = tn__allocate(most_steps, sizeof *program->steps);
    if (!program || !program->steps)
        return tn__out_of_memory();
    program->loops = host->loops;
    program->tiling = *tiling;
    program->passes = passes;
    for (int i = kernel->direct_count; i < kernel->operand_count; i++)
        program->operands[i] = operand_on(&kernel->operands[i], &tiling->grid);
    if (host->base.debug)
        tn__text_put(&program->listing, "once:\n");

    builder build = {.kernel = kernel, .program = program};
    for (int i = 0; i < TN__MAX_INSTRUCTIONS; i++)
        build.value[i] = build.spread[i] = TN__HOST_NONE;
    for (int i = 0; i < kernel->instruction_count; i++)
        for (int a = 0; a < kernel->program[i].argument_count; a++)
            build.readers[kernel->program[i].argument[a]]++;
    tn__host_claim(&program->workspace_bytes, (int64_t)most_steps, sizeof(tn__host_value));
    add_accumulators(&build);
    emit_uniform(&build);
    for (int pass = 0; pass <= passes; pass++) {
        begin_phase(&build, 1 + 2 * pass);
        emit_rows(&build, pass);
        if (pass < passes) {
            begin_phase(&build, 2 + 2 * pass);
            emit_pass(&build, pass);
        }
    }
    program->phase_start[2 + 2 * passes] = program->step_count;
    TN__TRY(tn__host_schedule(program));
    routine->workspace_bytes = program->workspace_bytes;
    return tn__text_check(&program->listing);
}

void tn__host_program_free(tn__host_program *program) {
    if (program) {
        tn__free(program->steps);
        tn__text_free(&program->listing);
    }
    tn__free(program);
}
