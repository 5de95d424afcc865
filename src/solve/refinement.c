#include "solve/refinement.h"

#include <float.h>
#include <math.h>

enum {
    FRUITLESS_PASSES = 6,  /* in a row; near the limit of the precision, the true residual is a matter of luck */
    LONGEST_PASS = 1 << 24 /* steps are counted in floats */
};

#define PROBE_REDUCTION 1e-2 /* of the residual, by the pass whose correction stands for the error */

/* Where the passes stand. Unlike the best x, this one may have a larger residual than the one before. */
typedef struct current {
    tn__candidate at;
    double target; /* the goal's, unless the error is being estimated */
    double margin; /* by which a pass aims below it */
    int fruitless, indefinite;
} current;

static double merit(const tn__refinement *s, const tn__candidate *c) { return tn__merit(&s->goal, c); }

static void renew_progress(const tn__refinement *s) {
    tn__progress_renew(s->progress, merit(s, &s->best) / s->goal.scale, s->goal.target / s->goal.scale);
}

bool tn__is_solved(tn__refinement *s) {
    tn__goal *g = &s->goal;
    if (!g->judges_scaled && !g->system->transposed && s->best.norm <= g->target &&
        s->best.scaled > sqrt(g->target / g->scale)) {
        g->judges_scaled = true;
        renew_progress(s);
    }
    return merit(s, &s->best) <= g->target;
}

tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess) {
    tn__candidate *best = &s->best;
    s->error = NAN;
    TN__TRY(tn__goal_begin(&s->goal, b, s->progress->options, best));
    s->outcome = TN_OUTCOME_NOT_FINITE;
    if (!isfinite(best->norm))
        return tn__raise(TN_ERR_NUMERIC, "the right-hand side holds a NaN or an infinity, or its norm overflows");
    if (!tn__is_none(guess) && best->norm > 0) {
        best->x = tn_detach(tn__remove_null_space(s->goal.system, guess));
        TN__TRY(tn__measure(&s->goal, best));
        if (!isfinite(best->norm))
            return tn__raise(TN_ERR_NUMERIC, "the initial guess, or its residual, holds a NaN or an infinity");
    }
    s->outcome = tn__is_solved(s) ? TN_OUTCOME_CONVERGED : TN_OUTCOME_ITERATION_LIMIT;
    tn__progress_record(s->progress, best->norm / s->goal.scale);
    return TN_OK;
}

/* The most that one pass should lower its residual by. Past that, rounding has cut it loose from the true one. */
static double deepest_reduction(const tn__refinement *s) {
    if (s->inner_type != tn_dtype_of(s->goal.b))
        return 1e-5;
    return s->inner_type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
}

/* A power of two near `size` whose reciprocal is in range too. */
static double unit_near(double size, tn_dtype type) {
    int exponent, widest = (type == TN_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    frexp(size, &exponent);
    return ldexp(1, (int)fmax(-widest, fmin(exponent, widest)));
}

/* The right-hand side of a pass; the norm of its residual at first, and what that must fall to. */
typedef struct load {
    tn_tensor r;
    double norm, target;
} load;

static tn_status find_load(const tn__refinement *s, const current *now, load *out) {
    const tn__goal *g = &s->goal;
    const tn__candidate *c = &now->at;
    *out = (load){tn_detach(tn__remove_null_space(g->system, c->r)), c->norm, now->margin * now->target};
    if (g->system->transposed) {
        *out = (load){tn__misfit(g, c->x), out->norm * s->inner->scale, out->target * s->inner->scale};
        return TN_OK;
    }
    if (!tn__is_none(s->fixed))
        out->r = tn_where(tn_equal(s->fixed, tn_num(0)), out->r, tn_num(0));
    /* Where the scaled residual is what falls short, the rows that are solved are left out. Otherwise the rounding
     * errors of the huge ones would hide the others from the method for ever. */
    bool leaves_out = g->judges_scaled && c->norm <= now->target;
    double tolerance = now->target / g->scale, rows;
    if (leaves_out) {
        TN__TRY(tn_item(tn__dot(g->system, tn_ones_like(c->r), tn_ones_like(c->r)), &rows));
        tn_tensor negligible = tn_num(tolerance * g->scaled_b / (4 * sqrt(rows)));
        out->r = tn_where(tn_greater(tn_abs(tn__scale_rows(g, out->r)), negligible), out->r, tn_num(0));
    }
    if (leaves_out || !tn__is_none(s->fixed) || !tn__is_none(g->system->null_space))
        TN__TRY(tn__norm(g->system, out->r, &out->norm));
    if (leaves_out)
        out->target = now->margin / 2 * out->norm * tolerance / c->scaled;
    return TN_OK;
}

static tn_status add_to(const tn__refinement *s, tn__candidate *c, tn_tensor correction) {
    TN__TRY(tn_assign(c->x, tn_add(c->x, tn_cast(correction, tn_dtype_of(c->x)))));
    return tn__measure(&s->goal, c);
}

/* Runs the method on a load, scaled by a power of two so that no size of b can overflow its inner products. Adds the
 * correction to `c`, and leaves it in `it->x`. */
static tn_status correct(const tn__refinement *s, const load *l, tn__progress *progress, int64_t limit,
                         tn__iteration *it, tn__candidate *c) {
    const tn__goal *g = &s->goal;
    double unit = unit_near(l->norm, g->type);
    *it = (tn__iteration){.system = s->inner,
                          .options = progress->options,
                          .progress = progress,
                          .device = tn_device_of(g->b),
                          .type = s->inner_type,
                          .pass = it->pass,
                          .eigenvalues = {it->eigenvalues[0], it->eigenvalues[1]},
                          .limit = limit < LONGEST_PASS ? limit : LONGEST_PASS,
                          .target = fmax(l->target, deepest_reduction(s) * l->norm) / unit,
                          .relative = unit / l->norm * (merit(s, c) / g->scale),
                          .residual = l->norm / unit,
                          .least_residual = l->norm / unit,
                          .outcome = TN_OUTCOME_ITERATION_LIMIT};
    tn_tensor b = tn_cast(tn_mul(l->r, tn_num(1 / unit)), s->inner_type);
    it->x = tn__state(tn_zeros(it->device, it->type, tn_shape_of(c->x)));
    if (l->norm == 0)
        return TN_OK;
    TN__TRY(s->method(it, b));
    if (!g->system->transposed && (it->outcome == TN_OUTCOME_BREAKDOWN || it->outcome == TN_OUTCOME_INDEFINITE)) {
        /* A NaN that the operator or the preconditioner makes of a sound vector is no fault of the method. */
        double size;
        TN__TRY(tn__norm(s->inner, tn__multiply(s->inner, tn__precondition(s->inner, b)), &size));
        it->outcome = isfinite(size) ? it->outcome : TN_OUTCOME_NOT_FINITE;
    }
    it->x = tn__remove_null_space(g->system, tn_mul(tn_cast(it->x, g->type), tn_num(unit * s->inner->scale)));
    return add_to(s, c, it->x);
}

/* The least residual of a pass, by the method's own recurrence. */
static double promise_of(const tn__refinement *s, const tn__iteration *it) {
    return it->least_residual * it->relative * s->goal.scale;
}

/* Runs the pass `it` again from `start`, unwatched, up to the step of its least residual, and takes that x if it is
 * better. A recurrence that has drifted promises a residual that x does not have: then the minima before it are tried.
 */
static tn_status return_to_least(const tn__refinement *s, const load *l, const tn__candidate *start,
                                 const tn__iteration *begun, tn__iteration *it, tn__candidate *best) {
    enum { MOST_REPLAYS = 8 };
    tn_solve_options unwatched = *s->progress->options;
    unwatched.monitor = NULL;
    unwatched.history = NULL;
    int64_t steps = it->least_steps;
    for (int replays = 0; replays < MOST_REPLAYS && steps > 0; replays++) {
        tn__iteration replay = *begun;
        tn__candidate reached = tn__candidate_copy(start);
        TN__TRY(correct(s, l, &(tn__progress){.options = &unwatched}, steps, &replay, &reached));
        if (!(merit(s, &reached) >= merit(s, best)) && isfinite(reached.norm)) {
            tn__candidate_adopt(best, &reached);
            it->x = replay.x;
            it->residual = replay.residual;
        }
        if (0.9 * merit(s, best) <= promise_of(s, &replay))
            break;
        steps = replay.least_steps < steps ? replay.least_steps : steps - 1;
    }
    return TN_OK;
}

/* One pass. Keeping the best x of every step would slow all solves down, so only a pass that has ended far from its
 * best goes back for it. */
static tn_status run_pass(tn__refinement *s, current *now, tn__iteration *it) {
    if (!tn__is_none(s->fixed))
        TN__TRY(add_to(s, &now->at, tn_mul(s->fixed, now->at.r)));
    tn__candidate start = tn__candidate_copy(&now->at);
    tn__iteration begun = *it;
    load l;
    TN__TRY(find_load(s, now, &l));
    TN__TRY(correct(s, &l, s->progress, s->limit - s->progress->iterations, it, &now->at));
    if (it->outcome == TN_OUTCOME_STOPPED || s->progress->is_overtaken || it->least_steps == it->steps ||
        promise_of(s, it) > 0.9 * fmin(merit(s, &s->best), merit(s, &now->at)))
        return TN_OK;
    return return_to_least(s, &l, &start, &begun, it, &now->at);
}

typedef struct descent {
    double least, bar;
} descent;

/* A monitor that stops once the residual has climbed far from a minimum below the bar. */
static bool stays_low(int64_t iteration, double residual, void *user) {
    enum { RISE = 1000 };
    descent *d = user;
    (void)iteration;
    d->least = fmin(d->least, residual);
    return !(d->least < d->bar && residual > RISE * d->least);
}

/* A recurrence that has diverged may fall again, to residuals that x no longer has, and those hide the minimum before
 * the rise. So a solve that has failed in that way looks for it, in the `steps` of its first pass from `first`. */
static tn_status return_before_rise(tn__refinement *s, current *first, int64_t steps) {
    tn_solve_options watched = *s->progress->options;
    watched.history = NULL;
    watched.monitor = stays_low;
    watched.monitor_user = &(descent){INFINITY, 0.9 * merit(s, &s->best) / s->goal.scale};
    if (!tn__is_none(s->fixed))
        TN__TRY(add_to(s, &first->at, tn_mul(s->fixed, first->at.r)));
    tn__candidate start = tn__candidate_copy(&first->at);
    tn__iteration it = {0};
    load l;
    TN__TRY(find_load(s, first, &l));
    TN__TRY(correct(s, &l, &(tn__progress){.options = &watched}, steps, &it, &first->at));
    if (it.outcome == TN_OUTCOME_STOPPED)
        TN__TRY(return_to_least(s, &l, &start, &(tn__iteration){0}, &it, &s->best));
    s->outcome = tn__is_solved(s) ? TN_OUTCOME_CONVERGED : s->outcome;
    return TN_OK;
}

/* Keeps the best x, and decides from the true residual whether another pass is worth while. */
static bool judge(tn__refinement *s, current *now, const tn__iteration *it) {
    double norm = merit(s, &now->at), best = merit(s, &s->best);
    bool overflowed = !isfinite(norm) && it->outcome != TN_OUTCOME_BREAKDOWN && it->outcome != TN_OUTCOME_INDEFINITE;
    now->fruitless = norm < (1 - 1e-4) * best ? 0 : now->fruitless + 1;
    now->indefinite += it->outcome == TN_OUTCOME_INDEFINITE;
    if (it->outcome == TN_OUTCOME_CONVERGED)
        now->margin = fmax(now->at.is_delicate ? 0 : now->margin / 2, 1.0 / 16);
    if (norm < best)
        tn__candidate_adopt(&s->best, &now->at);
    else if (!(norm < 100 * best))
        tn__candidate_adopt(&now->at, &s->best);

    if (tn__is_solved(s))
        s->outcome = TN_OUTCOME_CONVERGED;
    else if (it->outcome == TN_OUTCOME_STOPPED || it->outcome == TN_OUTCOME_STAGNATED)
        s->outcome = it->outcome;
    else if (it->outcome == TN_OUTCOME_NOT_FINITE || overflowed)
        s->outcome = TN_OUTCOME_NOT_FINITE;
    else if (now->indefinite == 2) /* once may be rounding */
        s->outcome = TN_OUTCOME_INDEFINITE;
    else if (now->fruitless == FRUITLESS_PASSES)
        s->outcome = it->outcome == TN_OUTCOME_BREAKDOWN ? TN_OUTCOME_BREAKDOWN : TN_OUTCOME_STAGNATED;
    else
        return true;
    return false;
}

/* Scales the inner system if its entries are so far from 1 that inner products could leave the range of their type. An
 * operator's size is known only by its product. */
static tn_status scale_inner(const tn__refinement *s) {
    const tn__system *system = s->goal.system;
    double size;
    if (system->matrix) {
        const tn__survey *survey = tn__sparse_survey(system->matrix);
        size =
            sqrt(survey->heaviest_row) * sqrt(survey->lightest_row > 0 ? survey->lightest_row : survey->heaviest_row);
    } else {
        tn_tensor probe = tn_mul(s->best.r, tn_num(1 / unit_near(s->best.norm, s->goal.type)));
        TN__TRY(tn__norm(system, tn__multiply(system, probe), &size));
    }
    bool is_extreme = size > 0 && isfinite(size) && fabs(log2(size)) > (s->inner_type == TN_F32 ? 16 : 128);
    s->inner->scale = is_extreme ? 1 / unit_near(size, s->inner_type) : 1;
    return TN_OK;
}

tn_status tn__refine(tn__refinement *s) {
    TN__TRY(scale_inner(s));
    renew_progress(s);
    current now = {tn__candidate_copy(&s->best), s->goal.target, .margin = 1};
    current first = {tn__candidate_copy(&s->best), s->goal.target, .margin = 1};
    tn__iteration it = {0};
    int64_t first_steps = 0;
    double first_promise = INFINITY;
    s->outcome = TN_OUTCOME_ITERATION_LIMIT;
    for (; s->progress->iterations < s->limit; it.pass++) {
        tn_scope scope = tn_scope_begin();
        tn_status status = run_pass(s, &now, &it);
        bool goes_on = status == TN_OK && judge(s, &now, &it);
        TN__TRY(tn__end_scope(scope, status));
        if (it.pass == 0)
            first_steps = it.steps, first_promise = promise_of(s, &it);
        if (!goes_on)
            break;
    }
    bool has_failed = s->outcome != TN_OUTCOME_CONVERGED && s->outcome != TN_OUTCOME_STOPPED;
    if (!has_failed || s->progress->is_overtaken || !s->best.is_delicate || !(first_promise < 0.9 * merit(s, &s->best)))
        return TN_OK;
    tn_scope scope = tn_scope_begin();
    return tn__end_scope(scope, return_before_rise(s, &first, first_steps));
}

/* The correction is the error of the x before it, but for the share of the residual that the pass has left. */
static tn_status probe(tn__refinement *s, tn__iteration *it, double *error) {
    current now = {tn__candidate_copy(&s->best), PROBE_REDUCTION * merit(s, &s->best), .margin = 1};
    double before = merit(s, &s->best) / s->goal.scale, norms[2];
    TN__TRY(run_pass(s, &now, it));
    TN__TRY(tn__norms(s->goal.system, 2, (tn_tensor[]){it->x, tn_cast(s->best.x, s->goal.type)}, norms));
    double left = it->residual == 0 ? 0 : it->residual * it->relative / before;
    *error = left < 1 && norms[1] > 0 ? norms[0] / norms[1] / (1 - left) : (double)NAN;
    if (isfinite(*error) && merit(s, &now.at) <= s->goal.target)
        tn__candidate_adopt(&s->best, &now.at);
    return TN_OK;
}

tn_status tn__estimate_error(tn__refinement *s, double accuracy) {
    enum { LEAST_ITERATIONS = 30 };
    tn__progress *p = s->progress;
    tn__iteration it = {.pass = 1};
    p->patience = 0;
    p->has_rival = NULL;
    s->limit = tn__min(2 * p->iterations + LEAST_ITERATIONS, p->options->max_iterations);
    s->error = merit(s, &s->best) == 0 ? 0 : s->error;
    TN__TRY(scale_inner(s));
    for (double before = INFINITY; merit(s, &s->best) > 0 && p->iterations < s->limit; before = s->error, it.pass++) {
        double error = NAN;
        tn_scope scope = tn_scope_begin();
        TN__TRY(tn__end_scope(scope, probe(s, &it, &error)));
        s->error = isnan(error) ? s->error : error;
        if (!(error > accuracy && error < before / 2) || it.outcome == TN_OUTCOME_STOPPED)
            break;
    }
    return TN_OK;
}
