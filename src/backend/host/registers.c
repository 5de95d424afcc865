/* Lays out a program's workspace: what a run knows of each step, the accumulators, and the steps' registers. */
#include "backend/host/program.h"

static bool runs_along_memory(const tn__host_operand *operand, bool long_lines) {
    const tn__host_access *access = &operand->access;
    return access->across.shape.rank == 1 && access->across.stride[0] == 1 &&
           (long_lines || (access->down.shape.rank == 1 && access->down.stride[0] == access->across.shape.size[0]));
}

/* Whether a step of a pass usually writes a whole tile to its register. */
static bool fills_register(const tn__host_program *program, const tn__host_step *step, bool long_lines) {
    bool any_form = long_lines && step->form == TN__ANY_FORM;
    long_lines &= step->form != TN__DENSE_TILE;
    if (step->target != TN__HOST_NONE && runs_along_memory(&program->operands[step->target], long_lines))
        return false;
    switch ((tn__host_action)step->action) {
    case TN__STEP_LINK:
        return !step->link.local && !(step->link.folds && program->tiling.rows_across) &&
               !(step->link.folds && long_lines);
    case TN__STEP_LOAD:
        if (step->needs && program->tiling.cuts_across) /* it fills only its own piece */
            return false;
        return step->overwritten ||
               !(runs_along_memory(&program->operands[step->slot], long_lines) || (long_lines && step->kept) ||
                 step->picks_lines || (any_form && program->operands[step->slot].period == 1));
    case TN__STEP_SPREAD:
        return !any_form && !step->picks_lines && !(step->kept && step->linked);
    case TN__STEP_SIGN:
    case TN__STEP_CHOOSE:
        return !tn__host_is_cut(program, step->slot);
    default:
        return !step->picks_lines && !(long_lines && step->kept);
    }
}

int64_t tn__host_register_bytes(const tn__host_program *program, bool long_lines) {
    int64_t lasting = 0, most = 0;
    for (int32_t s = 0; s < program->phase_start[1]; s++)
        if (program->steps[s].action == TN__STEP_SPREAD && program->steps[s].form != TN__ANY_FORM &&
            !(program->tiling.cuts_across && program->steps[s].needs))
            lasting += program->steps[s].size;
    for (int32_t s = program->phase_start[2]; s < program->phase_start[3]; s++) {
        const tn__host_step *terms = &program->steps[program->steps[s].argument[0]];
        if (program->steps[s].action == TN__STEP_FOLD && program->tiling.rows_across && !terms->link.folds)
            lasting += 2 * (int64_t)terms->size; /* for the halves, which should stay in the first-level cache */
        if (!program->steps[s].size || !fills_register(program, &program->steps[s], long_lines))
            continue;
        int64_t busy = 0;
        for (const tn__host_step *step = &program->steps[program->phase_start[2]]; step <= &program->steps[s]; step++)
            busy += (step->last_read >= s || step->kept) && fills_register(program, step, long_lines) ? step->size : 0;
        most = tn__max(most, busy);
    }
    return lasting + most;
}

static void place_accumulators(tn__host_program *program, size_t *used) {
    int64_t depth = 2;
    while (program->tiling.row_tiles >> (depth - 1))
        depth++;
    program->entry_bytes = 8 * (size_t)tn__host_whole_groups(program->tiling.rows);
    for (int i = 0; i < program->accumulator_count; i++) {
        program->accumulators[i].stack = tn__host_claim(used, 2 * depth, program->entry_bytes);
        if (program->tiling.rows_across)
            program->accumulators[i].spare = tn__host_claim(used, program->tiling.points, 16);
    }
}

/* How many elements a step's register holds. */
static int64_t register_length(const tn__host_program *program, const tn__host_step *step, int phase) {
    bool spreads = step->action == TN__STEP_SPREAD;
    if (!tn__host_is_pass(phase) && !spreads)
        return phase ? tn__host_whole_groups(program->tiling.rows) : TN__HOST_GROUP;
    if (phase == 0)
        return tn__host_uniform_length(program, step);
    return tn__max(step->link.local ? 0 : tn__host_whole_groups(program->tiling.points), TN__HOST_BLOCK);
}

/* A register of a pass is used again once its last reader has run. The others must last, and are never shared.
 * `last_read` becomes INT32_MAX once a step's register is not to be had. */
static void place_registers(tn__host_program *program, size_t *used) {
    tn__host_step *steps = program->steps;
    for (int32_t s = 0, phase = 0; s < program->step_count; s++) {
        while (s >= program->phase_start[phase + 1])
            phase++;
        tn__host_step *step = &steps[s];
        bool shares = tn__host_is_pass(phase) && !step->kept;
        int32_t donor = shares ? s - 1 : -1;
        while (donor >= 0 && (steps[donor].last_read >= s || steps[donor].size != step->size ||
                              steps[donor].link.local != step->link.local))
            donor--;
        step->place =
            donor >= 0 ? steps[donor].place : tn__host_claim(used, register_length(program, step, phase), step->size);
        if (donor >= 0 || !shares)
            steps[shares ? donor : s].last_read = INT32_MAX;
    }
}

void tn__host_program_place(tn__host_routine *routine) {
    size_t used = 0;
    tn__host_claim(&used, routine->program->step_count, sizeof(tn__host_value));
    place_accumulators(routine->program, &used);
    place_registers(routine->program, &used);
    routine->workspace_bytes = used;
}
