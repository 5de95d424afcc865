/* Runs a program's phases over tiles. */
#include "backend/host/visit.h"

#include <string.h>

/* A loop would overrun an uneven end, so it takes the last whole group instead, and computes some elements again. */
static inline void loop_over(const tn__host_visit *visit, const tn__host_step *step, char *out, char *const *in,
                             int64_t count) {
    int64_t last = count - TN__HOST_GROUP, whole = last < 0 ? count : count - count % TN__HOST_GROUP;
    step->loop(out, in[0], in[1], in[2], (size_t)whole);
    if (whole == count)
        return;
    char *ends[3] = {in[0], in[1], in[2]};
    for (int a = 0; a < step->argument_count; a++)
        ends[a] += last * visit->program->steps[step->argument[a]].size;
    step->loop(out + last * step->size, ends[0], ends[1], ends[2], TN__HOST_GROUP);
}

static tn__host_plane loop_over_lines(const tn__host_visit *visit, const tn__host_step *step) {
    tn__host_plane out = tn__host_room(visit, step, true);
    char *in[3] = {NULL};
    bool one_line = tn__host_is_one_line(visit, &out), lines_differ = step->target != TN__HOST_NONE;
    for (int a = 0; a < step->argument_count; a++) {
        in[a] = tn__host_argument(visit, step, a)->start;
        one_line &= tn__host_is_one_line(visit, tn__host_argument(visit, step, a));
        lines_differ |= tn__host_argument(visit, step, a)->down != 0;
    }
    if (one_line) {
        loop_over(visit, step, out.start, in, visit->count);
        return out;
    }
    if (!lines_differ && step->form != TN__DENSE_TILE)
        out.down = 0;
    for (int64_t line = 0; line < (out.down ? visit->tile.height : 1); line++) {
        loop_over(visit, step, out.start + line * out.down * step->size, in, visit->tile.width);
        for (int a = 0; a < step->argument_count; a++)
            in[a] += tn__host_argument(visit, step, a)->down * visit->program->steps[step->argument[a]].size;
    }
    return out;
}

/* Most loops on per-row values and small tensors need just one call. */
static inline tn__host_plane run_loop(const tn__host_visit *visit, const tn__host_step *step) {
    if (visit->lined || step->target != TN__HOST_NONE ||
        (visit->count > TN__HOST_GROUP && visit->count % TN__HOST_GROUP))
        return loop_over_lines(visit, step);
    char *out = tn__host_register(visit, step);
    step->loop(out, tn__host_argument(visit, step, 0)->start, tn__host_argument(visit, step, 1)->start,
               tn__host_argument(visit, step, 2)->start, (size_t)visit->count);
    return tn__host_dense(visit, out);
}

static tn__host_plane run_kept_loop(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_tile *tile = &visit->tile;
    tn__host_value *value = &visit->values[step - visit->program->steps];
    if (value->kept.left == tile->left && value->kept.height == tile->height && value->kept.width == tile->width)
        return value->plane;
    value->kept = *tile;
    return run_loop(visit, step);
}

static tn__host_plane choose(const tn__host_visit *visit, const tn__host_step *step) {
    if (visit->run->absent & tn__host_side(step->slot, true))
        return *tn__host_argument(visit, step, 2);
    if (visit->run->absent & tn__host_side(step->slot, false))
        return *tn__host_argument(visit, step, 1);
    return run_loop(visit, step);
}

static tn__host_plane product(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_run *run = visit->run;
    char *room = tn__host_room(visit, step, false).start;
    char *values = (char *)run->supply(step->slot ? run->second_context : run->context, &visit->tile, room);
    if (values != room && visit->count < TN__HOST_GROUP)
        values = memcpy(room, values, (size_t)visit->count * step->size);
    return tn__host_dense(visit, tn__host_padded(visit, values, visit->count, step->size));
}

static tn__host_plane repeated(const tn__host_visit *visit, const tn__host_step *step, const void *element,
                               int64_t count) {
    tn__host_repeat(visit, tn__host_register(visit, step), element, count, step->size);
    return (tn__host_plane){tn__host_register(visit, step), 0, 0};
}

/* Returns where the step's value lies. */
static tn__host_plane run_step(const tn__host_visit *visit, int phase, const tn__host_step *step,
                               tn__host_chain *chain) {
    switch ((tn__host_action)step->action) {
    case TN__STEP_LINK:
        return visit->chain_width ? tn__host_put_off(visit, chain, step) : run_loop(visit, step);
    case TN__STEP_LOOP:
        return step->kept ? run_kept_loop(visit, step) : run_loop(visit, step);
    case TN__STEP_SCALAR:
        return repeated(visit, step, &visit->run->launch->scalars[step->slot], TN__HOST_GROUP);
    case TN__STEP_SPREAD:
        if (phase == 0)
            return repeated(visit, step, tn__host_argument(visit, step, 0)->start,
                            tn__host_uniform_length(visit->program, step));
        return tn__host_bring_in(visit, step);
    case TN__STEP_LOAD:
    case TN__STEP_POSITION:
    case TN__STEP_SIGN:
        return tn__host_bring_in(visit, step);
    case TN__STEP_PRODUCT:
        return product(visit, step);
    case TN__STEP_CHOOSE:
        return choose(visit, step);
    case TN__STEP_CHECK:
        return tn__host_check(visit, step);
    case TN__STEP_GATHER:
        return tn__host_gather(visit, step);
    case TN__STEP_REDUCED:
        return tn__host_reduced(visit, step);
    case TN__STEP_STORE:
        tn__host_store(visit, step);
        break;
    case TN__STEP_FOLD:
        tn__host_fold(visit, step);
        break;
    }
    return (tn__host_plane){0};
}

static void run_phase(const tn__host_run *run, int phase, const tn__host_tile *tile) {
    const tn__host_program *program = run->program;
    tn__host_visit visit = {.run = run,
                            .program = program,
                            .values = (tn__host_value *)run->workspace,
                            .tile = *tile,
                            .count = tile->height * tile->width};
    if (tn__host_is_pass(phase))
        tn__host_shape_chains(&visit);
    tn__host_chain chain;
    chain.count = 0;
    for (int32_t s = program->phase_start[phase], end = program->phase_start[phase + 1]; s < end; s++) {
        const tn__host_step *step = &program->steps[s];
        if (step->waits)
            tn__host_run_chain(&visit, &chain);
        if (!(step->needs & run->absent))
            visit.values[s].plane = run_step(&visit, phase, step, &chain);
    }
    tn__host_run_chain(&visit, &chain);
}

void tn__host_run_begin(tn__host_run *run) {
    for (int32_t s = 0; s < run->program->step_count; s++)
        ((tn__host_value *)run->workspace)[s].kept = (tn__host_tile){0};
    run_phase(run, 0, &(tn__host_tile){0, 0, 1, 1});
}

void tn__host_run_rows(tn__host_run *run, int pass, const tn__host_tile *tile) {
    tn__host_tile across = {0, tile->left, 1, tile->width}, down = {tile->top, 0, tile->height, 1};
    run_phase(run, 1 + 2 * pass, run->program->tiling.rows_across ? &across : &down);
    run->folded = 0;
}

static uint64_t absent_sides(const tn__host_run *run, const tn__host_tile *tile) {
    uint64_t absent = 0;
    for (uint32_t rest = run->program->tested; rest; rest &= rest - 1) {
        int slot = __builtin_ctz(rest);
        tn__host_range range = tn__host_tile_range(&run->program->operands[slot].access, tile);
        absent |= tn__host_first_number(run, slot) + range.lowest >= 0 ? tn__host_side(slot, true) : 0;
        absent |= tn__host_first_number(run, slot) + range.highest < 0 ? tn__host_side(slot, false) : 0;
    }
    return absent;
}

void tn__host_run_tile(tn__host_run *run, int pass, const tn__host_tile *tile) {
    run->absent = absent_sides(run, tile);
    run_phase(run, 2 + 2 * pass, tile);
    run->folded++;
}
