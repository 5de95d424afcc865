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

tn_tensor tn__coefficient(const tn__iteration *it, tn_tensor real) {
    return tn__has_complex_scalars(it->system) ? tn_cast(real, tn__complex_type(it->type)) : real;
}

tn_tensor tn__noise(const tn__iteration *it, tn_shape shape) {
    tn_rng rng = {(uint64_t)it->pass + 1, 0};
    return tn_uniform(it->device, it->type, shape, -1, 1, &rng);
}

tn_tensor tn__is_usable(tn_tensor scalar) {
    tn_tensor size = tn_abs(scalar);
    return tn_equal(tn_div(size, size), tn_num(1));
}

tn_tensor tn__divide_or_zero(tn_tensor a, tn_tensor b) {
    return tn_mul(a, tn_where(tn_equal(b, tn_num(0)), tn_num(0), tn_div(tn_num(1), b)));
}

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

void tn__progress_renew(tn__progress *progress, double residual, double goal) {
    enum { FIRST_REVIEW = 12 };
    progress->began_at = progress->halved_at = progress->iterations;
    progress->began_with = progress->halved_to = residual;
    progress->next_review = progress->iterations + FIRST_REVIEW;
    progress->goal = goal;
    progress->is_overtaken = false;
}

/* A residual often stands still before it falls, so no more is foreseen than some times the iterations so far. */
static bool is_overtaken(tn__progress *p, double least) {
    if (!p->has_rival || p->iterations < p->next_review)
        return false;
    double done = (double)(p->iterations - p->began_at), fall = log(p->began_with / least);
    double foreseen = fall > 0 ? fmin(done * log(least / p->goal) / fall, 4 * done) : 4 * done;
    p->next_review = p->iterations + (int64_t)(done / 2);
    bool nears_limit = p->next_review >= p->options->max_iterations / 2;
    return p->is_overtaken = p->has_rival(p->context, nears_limit && foreseen > done ? INFINITY : foreseen);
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
    else if (tries_patience(it->progress, residual * it->relative) ||
             is_overtaken(it->progress, it->least_residual * it->relative))
        it->outcome = TN_OUTCOME_STAGNATED;
}

bool tn__count_step(tn__iteration *it, double residual) {
    if (residual < it->least_residual) {
        it->least_residual = residual;
        it->least_steps = it->steps + 1;
    }
    count_steps(it, 1, residual);
    return goes_on(it);
}

/* Steps past the last are wasted, and a check empties the queue, so it covers most of what is left at the present rate.
 */
int64_t tn__check_interval(const tn__iteration *it, int64_t steps, double before) {
    const tn__system *system = it->system;
    const tn_preconditioner *m = system->preconditioner;
    const tn__progress *progress = it->progress;
    if (it->options->monitor || it->options->history || !system->matrix || (m && m->reads_operand))
        return 1;
    double rate = steps > 0 ? log(it->residual / before) / (double)steps : 0;
    double least = (!m || m->info.kind == TN_PRECOND_JACOBI) && system->matrix->csr.rows < 200000 ? 4 : 1;
    double most = fmin(2 * ((double)it->steps + least), 64);
    double left = rate < 0 ? 0.7 * log(it->target / it->residual) / rate : most / 2;
    int64_t interval = (int64_t)fmax(least, fmin(left, most));
    return progress->has_rival ? tn__max(tn__min(interval, progress->next_review - progress->iterations), 1) : interval;
}

static tn_status check_residual(tn__iteration *it) {
    double values[4], before = it->residual;
    TN__TRY(tn__fetch_scalars(4, (tn_tensor[]){it->square, it->count, it->least_square, it->least_count}, values));
    it->least_residual = sqrt(values[2]);
    it->least_steps = (int64_t)values[3];
    int64_t steps = (int64_t)values[1] - it->steps;
    if (steps > 0)
        count_steps(it, steps, sqrt(values[0]));
    if (it->steps < it->issued && it->outcome == TN_OUTCOME_ITERATION_LIMIT) {
        bool met = values[0] <= (it->type == TN_F32 ? (float)(it->target * it->target) : it->target * it->target);
        it->outcome = met ? TN_OUTCOME_CONVERGED : TN_OUTCOME_BREAKDOWN;
    }
    it->next_check = it->issued + tn__check_interval(it, steps, before);
    return TN_OK;
}

static tn_status queue_steps(tn__iteration *it) {
    int64_t last = it->next_check < it->limit ? it->next_check : it->limit;
    int64_t steps = it->varies ? 1 : last - it->issued;
    TN__TRY(tn__repeat_pending(it->device, &steps));
    it->issued += steps;
    return it->issued == last ? check_residual(it) : TN_OK;
}

tn_status tn__iterate(tn__iteration *it, tn__method_step *step, void *state) {
    it->moving = tn__state(tn_ones(it->device, TN_BOOL, TN_SCALAR));
    it->square = tn__scalar_state(it, INFINITY);
    it->count = tn__scalar_state(it, 0);
    it->least_square = tn__scalar_state(it, it->residual * it->residual);
    it->least_count = tn__scalar_state(it, 0);
    it->next_check = tn__check_interval(it, 0, 0);
    TN__TRY(tn_eval(0, NULL));
    while (goes_on(it)) {
        tn__enter(__func__);
        step(it, state);
        TN__TRY(tn__leave_status(TN_OK));
        TN__TRY(queue_steps(it));
    }
    return TN_OK;
}

void tn__freeze_unless(tn__iteration *it, tn_tensor sound) { tn_assign(it->moving, tn_logical_and(it->moving, sound)); }

static void move_to(tn__iteration *it, tn_tensor x) { tn_assign(it->x, tn_where(it->moving, x, it->x)); }

void tn__move_along(tn__iteration *it, tn_tensor length, tn_tensor direction) {
    tn__enter(__func__);
    move_to(it, tn__add_scaled(it->x, length, direction));
    tn__leave_status(TN_OK);
}

void tn__end_step(tn__iteration *it, tn_tensor square) {
    tn_tensor moving = it->moving, unfinished = tn_greater(square, tn_num(it->target * it->target));
    tn_tensor count = tn_add(it->count, moving), is_least = tn_logical_and(moving, tn_less(square, it->least_square));
    tn_assign_many(5, (tn_tensor[]){it->square, it->count, it->least_square, it->least_count, it->moving},
                   (tn_tensor[]){tn_where(moving, square, it->square), count,
                                 tn_where(is_least, square, it->least_square),
                                 tn_where(is_least, count, it->least_count), tn_logical_and(moving, unfinished)});
}

void tn__take_step(tn__iteration *it, tn_tensor x, tn_tensor square) {
    move_to(it, x);
    tn__end_step(it, square);
}
