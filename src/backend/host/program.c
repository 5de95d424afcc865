/* Sorts a kernel's instructions into the phases of a program. */
#include "backend/host/builder.h"

#include "base/memory.h"

static void begin_phase(tn__host_builder *build, int phase) {
    tn__host_program *program = build->program;
    build->phase = phase;
    program->phase_start[phase] = program->step_count;
    if (program->listing.data && phase > 0)
        tn__text_put(&program->listing, tn__host_is_pass(phase) ? "for each tile:\n" : "for each block of rows:\n");
}

/* Emits an instruction that belongs to no pass, with the packings of its value that any reader takes. */
static void emit_ahead(tn__host_builder *build, int index) {
    const tn__kernel *kernel = build->kernel;
    tn__host_value_of(build, index, (tn__host_packing)build->packing[index]);
    for (int reader = index + 1;
         tn__is_narrow((tn_dtype)kernel->program[index].type) && reader < kernel->instruction_count; reader++)
        for (int a = 0; a < kernel->program[reader].argument_count; a++)
            if (kernel->program[reader].argument[a] == index)
                tn__host_value_of(build, index, tn__host_packing_read(build, reader, a));
}

static void emit_uniform(tn__host_builder *build) {
    const tn__kernel *kernel = build->kernel;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *reader = tn__host_reader_of(build, i);
        if (tn__host_reading_level(&kernel->program[i]) == TN__UNIFORM)
            emit_ahead(build, i);
        else
            for (int a = 0; a < reader->argument_count; a++)
                if (kernel->program[reader->argument[a]].level == TN__UNIFORM)
                    tn__host_argument_of(build, i, a);
    }
}

static void emit_rows(tn__host_builder *build, int pass) {
    const tn__kernel *kernel = build->kernel;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        int stage = instruction->opcode == TN__OP_STORE ? build->program->passes : instruction->stage;
        if (instruction->level != TN__PER_ROW || stage != pass)
            continue;
        tn__host_step result = {.slot = build->accumulator[i], .size = (uint8_t)tn__host_lane_size(instruction->type)};
        if (instruction->opcode == TN__OP_REDUCE)
            build->value[i][TN__IN_LANES] = tn__host_emit(build, result, TN__STEP_REDUCED, "reduced");
        emit_ahead(build, i);
    }
}

static void forget(int32_t *steps) { steps[TN__IN_LANES] = steps[TN__PACKED] = TN__HOST_NONE; }

/* Whether a chain takes less time to compute an instruction again than to keep its value. */
static bool is_quickly_repeated(const tn__host_builder *build, int index) {
    const tn__host_step *steps = build->program->steps;
    int32_t value = build->value[index][TN__IN_LANES];
    if (value == TN__HOST_NONE || steps[value].action != TN__STEP_LINK)
        return false;
    bool converts = !steps[value].link.code[0] && !steps[value].link.passes_on, reads_links = false;
    for (int a = 0; a < steps[value].argument_count; a++)
        reads_links |= steps[steps[value].argument[a]].action == TN__STEP_LINK;
    return converts || !reads_links;
}

/* Where a row is one tile, the values of earlier passes are still there. Otherwise a pass computes all it needs.
 * Stores follow all loads, as an update in place needs. */
static void emit_pass(tn__host_builder *build, int pass) {
    const tn__kernel *kernel = build->kernel;
    for (int i = 0; i < kernel->instruction_count; i++) {
        if (build->program->tiling.row_tiles > 1 && kernel->program[i].level != TN__UNIFORM)
            forget(kernel->program[i].level == TN__PER_ROW ? build->spread[i] : build->value[i]);
        else if (is_quickly_repeated(build, i))
            build->value[i][TN__IN_LANES] = TN__HOST_NONE;
    }
    int32_t begun[TN__MAX_INSTRUCTIONS]; /* the step of each reduction or store that this pass has */
    for (int i = 0; i < kernel->instruction_count; i++) {
        const tn__instruction *instruction = &kernel->program[i];
        begun[i] = TN__HOST_NONE;
        if (instruction->opcode == TN__OP_REDUCE && instruction->stage == pass + 1)
            begun[i] = tn__host_emit_instruction(build, i);
        if (instruction->opcode == TN__OP_STORE && instruction->level != TN__PER_ROW &&
            pass == build->program->passes - 1)
            begun[i] = tn__host_argument_of(build, i, 0);
    }
    for (int i = 0; i < kernel->instruction_count; i++) {
        if (begun[i] != TN__HOST_NONE && kernel->program[i].opcode == TN__OP_STORE)
            tn__host_emit_instruction(build, i);
        else if (begun[i] != TN__HOST_NONE && build->program->steps[begun[i]].action == TN__STEP_LINK)
            tn__host_emit_fold(build, (tn__host_step){.argument = {begun[i]}, .argument_count = 1}, i);
    }
}

static void add_accumulator(tn__host_builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *instruction = &all[index];
    tn__host_program *program = build->program;
    tn_dtype type = (tn_dtype)all[instruction->argument[0]].type;
    build->accumulator[index] = (uint8_t)program->accumulator_count;
    program->accumulators[program->accumulator_count++] =
        (tn__host_accumulator){.reducer = program->loops->lanes[tn__host_lane_of(type)]->reduce[instruction->detail],
                               .reduction = (tn__reduction)instruction->detail,
                               .type = type,
                               .locates = instruction->detail >= TN__ARGMAX};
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

tn_status tn__host_program_write(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                 tn__host_routine *routine) {
    int passes = kernel->passes > 1 ? kernel->passes : 1;
    size_t most_steps = (size_t)(passes + 1) * TN__HOST_STEPS_EACH * (size_t)kernel->instruction_count;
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

    tn__host_builder build = {.kernel = kernel, .program = program};
    for (int i = 0; i < kernel->instruction_count; i++) {
        forget(build.value[i]);
        forget(build.spread[i]);
        build.packing[i] = (uint8_t)tn__host_packing_of(&build, &kernel->program[i]);
        for (int a = 0; a < kernel->program[i].argument_count; a++)
            build.readers[kernel->program[i].argument[a]]++;
        if (kernel->program[i].opcode == TN__OP_REDUCE)
            add_accumulator(&build, i);
    }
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
    return tn__text_check(&program->listing);
}

tn_status tn__host_program_make(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                tn__host_routine *routine) {
    TN__TRY(tn__host_program_write(host, kernel, tiling, routine));
    tn__host_program_place(routine);
    return TN_OK;
}

void tn__host_program_free(tn__host_program *program) {
    if (program) {
        tn__free(program->steps);
        tn__text_free(&program->listing);
    }
    tn__free(program);
}
