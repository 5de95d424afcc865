/* Looks at a program's steps together: which run as one chain, which a tile can skip, and where values may lie. */
#include "backend/host/program.h"

#include "base/memory.h"

static bool is_link(const tn__host_step *step) { return step->action == TN__STEP_LINK; }

/* Makes a link start from the value that its chain holds, if it can. */
static void continue_from(tn__host_step *step, int32_t held) {
    step->link.first = step->argument_count == 2 && step->argument[0] != held && step->argument[1] == held;
    step->link.continues = step->argument[step->link.first] == held;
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
            held = step->link.passes_on ? step->argument[step->link.first] : s;
            links++, lane = step->slot;
            runs_at[s] = end;
        }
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

/* Whether a link takes its first argument as it is, in the type of its lanes. */
static bool takes_lanes(const tn__host_program *program, const tn__host_step *step) {
    return step->link.take ==
           program->loops->lanes[step->slot]->links->take[step->slot == TN__LANE_F32 ? TN_F32 : TN_F64];
}

static tn__host_form form_read(const tn__host_program *program, const tn__host_step *step, int which) {
    switch ((tn__host_action)step->action) {
    case TN__STEP_LINK:
        return which != step->link.first || takes_lanes(program, step) ? TN__ANY_FORM : TN__DENSE_LINES;
    case TN__STEP_STORE:
        return program->operands[step->slot].access.across.shape.rank == 1 ? TN__ANY_FORM : TN__DENSE_LINES;
    case TN__STEP_LOOP:
        return TN__DENSE_LINES;
    case TN__STEP_CHOOSE:
        return step->form == TN__DENSE_TILE ? TN__DENSE_TILE : TN__DENSE_LINES;
    case TN__STEP_CHECK:
        return which ? TN__ANY_FORM : TN__DENSE_TILE;
    case TN__STEP_FOLD:
        return program->tiling.rows_across || step->argument_count > 1 ? TN__DENSE_TILE : TN__DENSE_LINES;
    default:
        return TN__DENSE_TILE;
    }
}

static void assume_no_readers(const tn__host_program *program, tn__host_step *step, int32_t runs_at) {
    bool has_effect = step->size == 0 || step->action == TN__STEP_CHECK;
    step->needs = has_effect ? 0 : UINT64_MAX;
    step->picks_lines = step->action == TN__STEP_CHECK || (step->action == TN__STEP_SPREAD && !step->kept) ||
                        (step->action == TN__STEP_LOAD && repeats_across(&program->operands[step->slot]));
    step->link.local = step->link.unstored = is_link(step);
    step->linked = true;
    step->last_read = runs_at;
}

/* Tells each step what its readers ask of it. */
static void follow_readers(tn__host_program *program, const int32_t *runs_at) {
    for (int32_t s = 0; s < program->step_count; s++)
        assume_no_readers(program, &program->steps[s], runs_at[s]);
    for (int32_t s = program->step_count - 1, phase = 1 + 2 * program->passes; s >= 0; s--) {
        while (s < program->phase_start[phase])
            phase--;
        tn__host_step *step = &program->steps[s];
        if (!tn__host_is_pass(phase))
            step->needs = 0;
        for (int a = 0; a < step->argument_count; a++) {
            tn__host_step *source = &program->steps[step->argument[a]];
            source->needs &= step->needs | sides_that_read(step, a);
            if (tn__host_is_pass(phase))
                source->form = (uint8_t)tn__max(source->form, form_read(program, step, a));
            source->picks_lines &=
                step->action == TN__STEP_GATHER || (step->action == TN__STEP_CHECK && step->picks_lines && a == 0);
            source->linked &= is_link(step);
            source->link.local &= is_link(step) && runs_at[s] == runs_at[step->argument[a]];
            source->link.unstored &= a == step->link.first && step->link.continues;
            source->last_read =
                (int32_t)tn__max(source->last_read, step->action == TN__STEP_CHOOSE ? step->last_read : runs_at[s]);
        }
    }
}

/* Whether a load's readers have all run when `writer` has. A select may hand the load on to its own readers. */
static bool is_read_before(const tn__host_program *program, int32_t load, int32_t writer, const int32_t *runs_at) {
    for (int32_t s = load + 1; s < program->step_count; s++)
        for (int a = 0; a < program->steps[s].argument_count; a++)
            if (program->steps[s].argument[a] == load &&
                (s > writer || runs_at[s] > runs_at[writer] || program->steps[s].action == TN__STEP_CHOOSE))
                return false;
    return true;
}

/* An update in place may write over what it loads. It is not known which store that is. */
static void find_overwritten(tn__host_program *program, const int32_t *runs_at) {
    for (int32_t load = 0; load < program->step_count; load++) {
        tn__host_step *step = &program->steps[load];
        if (step->action != TN__STEP_LOAD || !program->operands[step->slot].aliased)
            continue;
        for (int32_t s = load; s < program->step_count && !step->overwritten; s++) {
            const tn__host_step *writer = &program->steps[s];
            int32_t slot = writer->action == TN__STEP_STORE ? writer->slot : writer->target;
            step->overwritten =
                slot != TN__HOST_NONE && program->operands[slot].aliased && !is_read_before(program, load, s, runs_at);
        }
    }
}

/* The first link that reads a load asks for the memory ahead of it. One that widens always does. */
static void choose_fetches(tn__host_program *program) {
    uint32_t fetched = 0;
    for (int32_t s = 0; s < program->step_count; s++) {
        tn__host_step *step = &program->steps[s];
        for (int a = 0; is_link(step) && a < step->argument_count; a++) {
            tn__host_step *load = &program->steps[step->argument[a]];
            if (load->action != TN__STEP_LOAD || load->kept || fetched >> load->slot & 1)
                continue;
            fetched |= UINT32_C(1) << load->slot;
            load->fetched = true;
            step->link.fetches[a] = a != step->link.first;
            if (a == step->link.first && takes_lanes(program, step))
                step->link.take = program->loops->lanes[step->slot]->links->fetch_and_take;
        }
    }
}

tn_status tn__host_schedule(tn__host_program *program) {
    int32_t *runs_at = tn__allocate((size_t)program->step_count, sizeof *runs_at);
    if (!runs_at)
        return tn__out_of_memory();
    for (int32_t s = 0; s < program->step_count; s++)
        runs_at[s] = s;
    for (int phase = 2; phase <= 2 * program->passes; phase += 2)
        form_chains(program->steps, program->phase_start[phase], program->phase_start[phase + 1], runs_at);
    follow_readers(program, runs_at);
    find_overwritten(program, runs_at);
    choose_fetches(program);
    tn__free(runs_at);
    return TN_OK;
}
