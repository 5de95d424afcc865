#include "solve/methods/iteration.h"

#include "runtime/storage.h"
#include "solve/preconditioners/preconditioner.h"
#include <math.h>

void tn__progress_record(tn__progress *progress, double residual) {
    const tn_solve_options *options = progress->options;
    if (options->history && progress->history_count < options->history_capacity)
        options->history[progress->history_count++] = residual;
}

tn_tensor tn__state(tn_tensor value) {
    tn_tensor state = tn_detach(value);
    tn_assign(state, tn_copy(value));
    return state;
}

tn_tensor tn__scalar_state(const tn__iteration *it, double value) {
    return tn__state(tn_full(it->device, it->type, TN_SCALAR, value));
}

tn_tensor tn__noise(const tn__iteration *it, tn_shape shape) {
    tn_rng rng = {(uint64_t)it->pass + 1, 0};
    return tn_uniform(it->device, it->type, shape, -1, 1, &rng);
}

tn_tensor tn__is_usable(tn_tensor scalar) { return tn_equal(tn_div(scalar, scalar), tn_num(1)); }

static bool goes_on(const tn__iteration *it) {
    return it->outcome == TN_OUTCOME_ITERATION_LIMIT && it->steps < it->limit;
}

static bool tries_patience(tn__progress *progress, double residual) {
    if (residual < progress->halved_to / 2) {
        progress->halved_to = residual;
        progress->halved_at = progress->iterations;
    }
    return progress->patience && progress->iterations - progress->halved_at >= progress->patience;
}

/* Takes note of steps that have been made. There is just one if anybody is watching. */
static void count_steps(tn__iteration *it, int64_t steps, double residual) {
    const tn_solve_options *options = it->options;
    it->steps += steps;
    it->residual = residual;
    it->progress->iterations += steps;
    tn__progress_record(it->progress, residual * it->relative);
    if (options->monitor && !options->monitor(it->progress->iterations, residual * it->relative, options->monitor_user))
        it->outcome = TN_OUTCOME_STOPPED;
    else if (!isfinite(residual))
        it->outcome = TN_OUTCOME_BREAKDOWN;
    else if (residual <= it->target)
        it->outcome = TN_OUTCOME_CONVERGED;
    else if (tries_patience(it->progress, residual * it->relative))
        it->outcome = TN_OUTCOME_STAGNATED;
}

bool tn__count_step(tn__iteration *it, double residual) {
    count_steps(it, 1, residual);
    return goes_on(it);
}

/* How many steps to queue before the next look. Steps past the last are wasted, and a look empties the queue, so it
 * covers most of what is left at the present `rate`, the logarithm of one step's reduction. */
static int64_t interval(const tn__iteration *it, double rate) {
    const tn__system *system = it->system;
    const tn_preconditioner *m = system->preconditioner;
    if (it->options->monitor || it->options->history || !system->matrix || (m && m->callback))
        return 1;
    double least = (!m || m->info.kind == TN_PRECOND_JACOBI) && system->matrix->csr.rows < 200000 ? 4 : 1;
    double most = fmin(2 * ((double)it->steps + least), 64);
    double left = rate < 0 ? 0.7 * log(it->target / it->residual) / rate : most / 2;
    return (int64_t)fmax(least, fmin(left, most));
}

static tn_status look(tn__iteration *it) {
    double values[2], before = it->residual;
    tn_scope scope = tn_scope_begin();
    tn_tensor first = tn_equal(tn_arange(it->device, TN_I32, 0, 2, 1), tn_int(0));
    tn_status status = tn__fetch(tn_where(first, it->square, it->count), 2, values);
    tn_scope_end(scope);
    TN__TRY(status);
    int64_t steps = (int64_t)values[1] - it->steps;
    if (steps > 0)
        count_steps(it, steps, sqrt(values[0]));
    if (it->steps < it->issued && it->outcome == TN_OUTCOME_ITERATION_LIMIT) {
        bool met = values[0] <= (it->type == TN_F32 ? (float)(it->target * it->target) : it->target * it->target);
        it->outcome = met ? TN_OUTCOME_CONVERGED : TN_OUTCOME_BREAKDOWN;
    }
    it->next_check = it->issued + interval(it, log(it->residual / before) / (double)steps);
    return TN_OK;
}

static tn_status queue_steps(tn__iteration *it) {
    TN__TRY(tn__leave_status(TN_OK));
    int64_t last = it->next_check < it->limit ? it->next_check : it->limit;
    int64_t steps = it->varies ? 1 : last - it->issued;
    TN__TRY(tn__repeat_pending(it->device, &steps));
    it->issued += steps;
    return it->issued == last ? look(it) : TN_OK;
}

bool tn__next_step(tn__iteration *it) {
    if (tn__is_none(it->moving)) {
        it->moving = tn__state(tn_ones(it->device, TN_BOOL, TN_SCALAR));
        it->square = tn__scalar_state(it, INFINITY);
        it->count = tn__scalar_state(it, 0);
        it->next_check = interval(it, 0);
        it->status = tn_eval(0, NULL);
    } else {
        it->status = queue_steps(it);
    }
    if (it->status != TN_OK || !goes_on(it))
        return false;
    tn__enter(__func__);
    return true;
}

void tn__freeze_unless(tn__iteration *it, tn_tensor sound) { tn_assign(it->moving, tn_logical_and(it->moving, sound)); }

void tn__move(tn__iteration *it, tn_tensor x) { tn_assign(it->x, tn_where(it->moving, x, it->x)); }

void tn__end_step(tn__iteration *it, tn_tensor square) {
    tn_tensor moving = it->moving, unfinished = tn_greater(square, tn_num(it->target * it->target));
    tn_assign_many(3, (tn_tensor[]){it->square, it->count, it->moving},
                   (tn_tensor[]){tn_where(moving, square, it->square), tn_add(it->count, moving),
                                 tn_logical_and(moving, unfinished)});
}

void tn__take_step(tn__iteration *it, tn_tensor x, tn_tensor square) {
    tn__move(it, x);
    tn__end_step(it, square);
}
