/* Looks at a program's steps together: which run as one chain, which a tile can skip, and which share a register. */
#include "backend/host/program.h"

#include "base/memory.h"

static bool is_link(const tn__host_step *step) { return step->action == TN__STEP_LINK; }

/* Makes a link start from the value that its chain holds, if that is one of its arguments. */
static void continue_from(tn__host_step *step, int32_t held) {
    if (step->argument_count == 2 && step->argument[0] != held && step->argument[1] == held) {
        step->argument[1] = step->argument[0];
        step->argument[0] = held;
        if (step->link == TN__LINK_SUB || step->link == TN__LINK_DIV)
            step->link = step->link == TN__LINK_SUB ? TN__LINK_SUB_FROM : TN__LINK_DIV_INTO;
    }
    step->continues = step->argument[0] == held;
}

/* Links are put off until a step needs one of their values, or the pass ends. `runs_at` is the step they precede. */
static void form_chains(tn__host_step *steps, int32_t first, int32_t end, int32_t *runs_at) {
    int32_t start = first, held = TN__HOST_NONE;
    for (int32_t s = first, links = 0, lane = 0; s < end; s++) {
        tn__host_step *step = &steps[s];
        step->waits = is_link(step) && links && (step->slot != lane || links == TN__HOST_LONGEST_CHAIN);
        for (int a = 0; !is_link(step) && a < step->argument_count; a++)
            step->waits |= step->argument[a] >= start && is_link(&steps[step->argument[a]]);
        if (step->waits) {
            for (; start < s; start++)
                runs_at[start] = is_link(&steps[start]) ? s : start;
            links = 0, held = TN__HOST_NONE;
        }
        if (is_link(step)) {
            continue_from(step, held);
            held = step->link == TN__LINK_SUM ? step->argument[0] : s;
            links++, lane = step->slot;
            runs_at[s] = end;
        }
    }
}

/* In a map, a chain of one step saves nothing, and its own loop is faster. */
static void undo_lone_links(tn__host_program *program, int32_t *runs_at) {
    for (int32_t s = 0, before = TN__HOST_NONE; s < program->step_count; s++) {
        if (!is_link(&program->steps[s]))
            continue;
        bool alone = runs_at[s] != before;
        before = runs_at[s];
        for (int32_t next = s + 1; alone && next < before; next++)
            alone = !is_link(&program->steps[next]);
        if (alone)
            program->steps[s].action = TN__STEP_LOOP, runs_at[s] = s;
    }
}

/* The sides of a sign test that a tile must have for a select to read one of its arguments. */
static uint64_t sides_that_read(const tn__host_step *step, int argument) {
    if (step->action != TN__STEP_CHOOSE)
        return 0;
    return (argument == 2 ? 0 : tn__host_side(step->slot, true)) |
           (argument == 1 ? 0 : tn__host_side(step->slot, false));
}

static bool repeats_across(const tn__host_operand *operand) {
    return operand->access.across.shape.rank == 1 && operand->access.across.stride[0] == 0;
}

/* Tells each step what its readers ask of it. `last_read` is the last step that needs its register as it is. */
static void follow_readers(tn__host_program *program, const int32_t *runs_at, int32_t *last_read) {
    for (int32_t s = 0; s < program->step_count; s++) {
        tn__host_step *step = &program->steps[s];
        bool has_effect = step->size == 0 || step->action == TN__STEP_CHECK;
        step->needs = has_effect ? 0 : UINT64_MAX;
        step->loose = step->action == TN__STEP_LOAD || step->action == TN__STEP_SPREAD;
        step->picks_lines = step->action == TN__STEP_CHECK ||
                            (step->action == TN__STEP_LOAD && repeats_across(&program->operands[step->slot]));
        step->unstored = true;
        last_read[s] = runs_at[s];
    }
    for (int32_t s = program->step_count - 1, phase = 1 + 2 * program->passes; s >= 0; s--) {
        while (s < program->phase_start[phase])
            phase--;
        tn__host_step *step = &program->steps[s];
        if (!tn__host_is_pass(phase))
            step->needs = 0;
        if (is_link(step) && step->unstored)
            step->size = 0;
        for (int a = 0; a < step->argument_count; a++) {
            tn__host_step *source = &program->steps[step->argument[a]];
            int32_t *last = &last_read[step->argument[a]];
            source->needs &= step->needs | sides_that_read(step, a);
            source->loose &= is_link(step) || !tn__host_is_pass(phase);
            source->picks_lines &=
                step->action == TN__STEP_GATHER || (step->action == TN__STEP_CHECK && step->picks_lines && a == 0);
            source->unstored &= a == 0 && step->continues;
            *last = (int32_t)tn__max(*last, step->action == TN__STEP_CHOOSE ? last_read[s] : runs_at[s]);
        }
    }
}

/* Where a load does not fetch ahead itself, the first link that reads it does. One that widens f16 always does. */
static void choose_fetches(tn__host_program *program) {
    uint32_t fetched = 0;
    for (int32_t s = 0; s < program->step_count; s++) {
        tn__host_step *step = &program->steps[s];
        for (int a = 0; a < step->argument_count; a++) {
            const tn__host_step *load = &program->steps[step->argument[a]];
            if (is_link(step) && step->link != TN__LINK_TAKE_F16 && load->action == TN__STEP_LOAD && !load->kept &&
                !(fetched >> load->slot & 1) && (load->loose || program->tiling.points > TN__HOST_FETCHED_TILE)) {
                step->fetches[a] = true;
                fetched |= UINT32_C(1) << load->slot;
            }
        }
    }
}

/* A register of a pass is used again once its last reader has run. The others must last, and are never shared.
 * `busy_until` becomes INT32_MAX once a step's register is not to be had. */
static void assign_registers(tn__host_program *program, int32_t *busy_until) {
    for (int32_t s = 0, phase = 0; s < program->step_count; s++) {
        while (s >= program->phase_start[phase + 1])
            phase++;
        tn__host_step *step = &program->steps[s];
        bool shares = tn__host_is_pass(phase) && !step->kept;
        int32_t donor = shares ? s - 1 : -1;
        while (donor >= 0 && (busy_until[donor] >= s || program->steps[donor].size != step->size))
            donor--;
        if (donor >= 0) {
            step->place = program->steps[donor].place;
            busy_until[donor] = INT32_MAX;
            continue;
        }
        bool spreads = step->action == TN__STEP_SPREAD,
             whole_tile = tn__host_is_pass(phase) || (spreads && !step->loose);
        int64_t count = whole_tile ? program->tiling.points : phase || spreads ? program->tiling.rows : 1;
        step->place = tn__host_claim(&program->workspace_bytes, tn__host_whole_groups(count), step->size);
        if (!shares)
            busy_until[s] = INT32_MAX;
    }
}

tn_status tn__host_schedule(tn__host_program *program) {
    int32_t *runs_at = tn__allocate(2 * (size_t)program->step_count, sizeof *runs_at);
    if (!runs_at)
        return tn__out_of_memory();
    for (int32_t s = 0; s < program->step_count; s++)
        runs_at[s] = s;
    for (int phase = 2; phase <= 2 * program->passes; phase += 2)
        form_chains(program->steps, program->phase_start[phase], program->phase_start[phase + 1], runs_at);
    if (program->accumulator_count == 0)
        undo_lone_links(program, runs_at);
    int32_t *last_read = runs_at + program->step_count;
    follow_readers(program, runs_at, last_read);
    choose_fetches(program);
    assign_registers(program, last_read);
    tn__free(runs_at);
    return TN_OK;
}
