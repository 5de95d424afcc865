#include "solve/attempts.h"

#include "base/memory.h"
#include "base/os.h"
#include "solve/columns.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/solve.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NEGLIGIBLE_SECONDS 0.02 /* are always worth the direct solver's accuracy */

/* Why an attempt that ran did not converge. */
typedef struct failure {
    tn_method method;
    tn_outcome outcome; /* TN_OUTCOME_CONVERGED if there is none */
    bool is_singular, is_at_precision;
} failure;

static tn_status explain(const tn__solver *s, failure f) {
    const tn__refinement *r = &s->refinement;
    static const struct {
        tn_status status;
        const char *what, *why;
    } causes[] = {
        [TN_OUTCOME_ITERATION_LIMIT] = {TN_ERR_NOT_CONVERGED, "did not converge", "the iteration limit was reached"},
        [TN_OUTCOME_STOPPED] = {TN_ERR_NOT_CONVERGED, "was stopped", "the monitor asked for it"},
        [TN_OUTCOME_STAGNATED] = {TN_ERR_NOT_CONVERGED, "stagnated",
                                  "stagnation means a tolerance beyond the precision, a singular matrix, or too weak a "
                                  "preconditioner"},
        [TN_OUTCOME_BREAKDOWN] = {TN_ERR_NUMERIC, "met a breakdown", "it divided by zero or diverged at every restart"},
        [TN_OUTCOME_NOT_FINITE] = {TN_ERR_NUMERIC, "met a NaN or an infinity",
                                   "the operator or the preconditioner made it, or x overflows"},
        [TN_OUTCOME_INDEFINITE] = {TN_ERR_NUMERIC, "found the matrix indefinite",
                                   "it and the preconditioner must be positive or negative definite, and not singular"},
    };
    bool by_scaled = r->best.norm <= r->goal.target;
    const char *why = f.is_singular
                          ? "the matrix is singular, and b is not in its range; is a boundary condition missing?"
                          : causes[f.outcome].why;
    if (f.is_at_precision && f.outcome == TN_OUTCOME_STAGNATED && !f.is_singular)
        why = "rounding x to its type leaves such a residual, so see the error estimate, or loosen the tolerance";
    return tn__raise(
        causes[f.outcome].status, "%s %s after %" PRId64 " iterations, at a %sresidual of %.3g for %.3g: %s",
        tn_method_name(f.method), causes[f.outcome].what, s->progress.iterations, by_scaled ? "row-scaled " : "",
        by_scaled ? r->best.scaled : r->best.norm / r->goal.scale, r->goal.target / r->goal.scale, why);
}

bool tn__fell_short(tn_status status) {
    return (status == TN_ERR_NUMERIC || status == TN_ERR_NOT_CONVERGED) && tn__frame_status() == TN_OK;
}

/* Whether f32 has the range for a matrix, and for the inner products of its images. */
static bool fits_f32(const tn_sparse *a) {
    return !a || (tn__sparse_survey(a)->lightest_row >= 1e-15 && tn__sparse_survey(a)->heaviest_row <= 1e15);
}

tn_status tn__solver_begin(tn__solver *s, const tn__system *system, const tn_solve_options *options,
                           tn_solve_report *report, tn_device *device) {
    tn_device_info info;
    *s = (tn__solver){system, options, report, .progress = {.options = options, .context = s}};
    TN__TRY(tn_device_describe(device, &info, sizeof info));
    /* Rounding in f32 could pass off a residual as smaller than it is. */
    tn_dtype residual_type = system->matrix && info.has_f64 ? TN_F64 : system->type;
    s->refinement = (tn__refinement){{system, residual_type, .scale = 1}, &s->inner, .progress = &s->progress};
    if (system->matrix)
        s->costs = tn__costs_begin(system->matrix);
    s->strategy = tn__choose_strategy(system, options, s->costs.on_gpu);
    s->block_size = s->strategy.is_default && !system->is_complex ? tn__sparse_block_size(system->matrix) : 1;
    return TN_OK;
}

void tn__solver_end(tn__solver *s) { tn__direct_free(s->costs.analysis); }

static tn_tensor fixed_reciprocals(const tn_sparse *a, tn_dtype type) {
    tn_status status = tn__sparse_fetch(a);
    if (status != TN_OK)
        return tn__failed(status);
    double *reciprocals = tn__reals(a->csr.rows);
    if (!reciprocals)
        return tn__failed(tn__out_of_memory());
    for (int64_t i = 0; i < a->csr.rows; i++)
        reciprocals[i] = tn__csr_is_fixed(&a->csr, i) ? 1 / tn__csr_at(&a->csr, i, i) : 0;
    tn_tensor fixed = tn__real_tensor(a->packed.device, type, TN_SHAPE(a->csr.rows), reciprocals);
    tn__free(reciprocals);
    return fixed;
}

static tn_status make_preconditioner(tn__solver *s, const tn__attempt *attempt) {
    const tn_sparse *a = s->inner.matrix;
    tn_preconditioner_options options;
    TN__TRY(tn__take_preconditioner_options(s->options->precond_options, attempt->precond, a, &options));
    options.fill = attempt->fill > options.fill ? attempt->fill : options.fill;
    bool knows_modes = !tn__is_none(options.near_null_space) || !tn__is_none(options.coordinates);
    if (attempt->precond == TN_PRECOND_AMG && options.block_size == 1 && tn__is_none(options.coordinates) &&
        options.coarsening != TN_COARSENING_CLASSICAL)
        options.block_size = s->block_size;
    /* The rigid-body modes of a body that is not held are its null space. */
    const tn__system *system = s->system;
    if (!knows_modes && !system->is_complex && options.block_size > 1 && !tn__is_none(system->null_space) &&
        tn_size(system->null_space, 0) > options.block_size)
        options.near_null_space = tn_transpose(system->null_space);
    if (s->strategy.is_default && attempt->precond == TN_PRECOND_DIRECT)
        TN__TRY(tn__factor_if_it_fits(&s->costs));
    tn__reuse reuse = {.analysis = attempt->precond == TN_PRECOND_DIRECT ? &s->costs.analysis : NULL};
    return tn__preconditioner_make(a, attempt->precond, &options, reuse, &s->made);
}

static tn_status set_up(tn__solver *s, const tn__attempt *attempt) {
    const tn__system *system = s->system;
    const tn_sparse *a = system->matrix;
    tn__refinement *r = &s->refinement;
    if (a)
        TN__TRY(tn__check_method(attempt->method, a, &r->outcome));
    s->inner = *system;
    s->inner.has_real_scalars = tn__keeps_scalars_real(s->options->preconditioner, attempt->precond);
    if (attempt->method == TN_METHOD_COCG && system->is_complex && s->inner.has_real_scalars) {
        r->outcome = TN_OUTCOME_REFUSED;
        return tn__raise(TN_ERR_NUMERIC, "cocg takes %s only if it is set up from a real matrix",
                         tn_preconditioner_kind_name(attempt->precond));
    }
    r->inner_type = system->type;
    r->method = tn__method_of(attempt->method);
    r->fixed = a && tn__needs_fixed_rows_solved(attempt->method, tn__sparse_survey(a))
                   ? fixed_reciprocals(a, r->goal.type)
                   : TN_NONE;
    bool iterates = attempt->method != TN_METHOD_DIRECT && !system->transposed;
    if (s->options->mixed_precision && iterates && system->type == TN_F64 && fits_f32(a)) {
        r->inner_type = TN_F32;
        if (a)
            TN__TRY(tn__sparse_variant(a, TN__SINGLE_PRECISION, &s->inner.matrix));
    }
    if (system->transposed && attempt->precond == TN_PRECOND_JACOBI)
        s->inner.column_scales = tn__column_scales(system->transposed);
    else if (!s->options->preconditioner && !s->made && attempt->precond != TN_PRECOND_NONE)
        TN__TRY(make_preconditioner(s, attempt));
    s->inner.preconditioner = s->options->preconditioner ? s->options->preconditioner : s->made;
    return TN_OK;
}

static double likely_cost(const tn__solver *s, const tn__attempt *attempt) {
    double iterations = tn__likely_iterations(tn__sparse_survey(s->system->matrix), attempt);
    iterations *= s->block_size > 1 ? 4 : 1; /* as for elasticity, whose rotations multigrid seldom gets */
    return tn__setup_cost(&s->costs, attempt->precond) +
           iterations * tn__iteration_cost(&s->costs, attempt->method, attempt->precond);
}

/* Whether the direct solver is still to come, at the end of the list. */
static bool may_factor(const tn__solver *s) {
    return s->strategy.is_default && s->attempt + 1 < s->strategy.count &&
           s->strategy.attempts[s->strategy.count - 1].method == TN_METHOD_DIRECT;
}

/* Ordering the matrix is setup, whenever it happens. */
static bool factoring_beats(tn__solver *s, double seconds) {
    double start = tn__os_seconds();
    bool beats = may_factor(s) && tn__factoring_beats(&s->costs, seconds);
    s->report->setup_seconds += tn__os_seconds() - start;
    return beats;
}

static void bring_direct_forward(tn__solver *s, int place) {
    tn__attempt *attempts = s->strategy.attempts, direct = attempts[s->strategy.count - 1];
    memmove(attempts + place + 1, attempts + place, (size_t)(s->strategy.count - 1 - place) * sizeof *attempts);
    attempts[place] = direct;
}

static bool multigrid_follows(const tn__solver *s) {
    return s->attempt + 1 < s->strategy.count && s->strategy.attempts[s->attempt + 1].precond == TN_PRECOND_AMG &&
           s->strategy.attempts[s->attempt].precond != TN_PRECOND_AMG;
}

static bool has_rival(void *solver, double iterations) {
    tn__solver *s = solver;
    const tn__attempt *attempt = &s->strategy.attempts[s->attempt];
    double seconds = iterations * tn__iteration_cost(&s->costs, attempt->method, attempt->precond);
    if (multigrid_follows(s) && (s->costs.on_gpu ? 1 : 2) * likely_cost(s, attempt + 1) < seconds)
        return true;
    if (!factoring_beats(s, seconds))
        return false;
    bring_direct_forward(s, s->attempt + 1);
    return true;
}

/* A caller who cuts the iterations down, or asks for them in f32, means to iterate. */
static bool wants_iterations(const tn_solve_options *options) {
    return options->max_iterations < TN__DEFAULT_ITERATIONS || options->mixed_precision;
}

/* CG lowers its error at every step, whatever its residual does, so it yields only to a rival. Any other attempt that
 * others follow leaves most of the iterations to them, and is given up sooner if it gets nowhere. */
static void ration(tn__solver *s) {
    enum { LEAST_SHARE = 100, PATIENCE = 1000 };
    tn__progress *p = &s->progress;
    tn_method method = s->strategy.attempts[s->attempt].method;
    bool runs_on = s->attempt + 1 == s->strategy.count || method == TN_METHOD_CG;
    int64_t left = s->options->max_iterations - p->iterations, share = tn__max(left / 4, LEAST_SHARE);
    s->refinement.limit = p->iterations + (runs_on ? left : tn__min(share, left));
    p->patience = runs_on ? 0 : PATIENCE;
    bool has_rivals = s->system->matrix && (multigrid_follows(s) || may_factor(s));
    p->has_rival = has_rivals && left > LEAST_SHARE && method != TN_METHOD_DIRECT ? has_rival : NULL;
}

/* The error that the default aims for: 1e-5 at the usual tolerance. */
static double accuracy(const tn__solver *s) {
    double tolerance = s->refinement.goal.target / s->refinement.goal.scale;
    return fmax(tolerance, sqrt(tolerance) / 10);
}

static bool is_at_precision(const tn__solver *s) {
    const tn__goal *g = &s->refinement.goal;
    double tolerance = fmax(g->target / g->scale, tn__default_tolerance(s->system->type));
    return s->strategy.attempts[s->attempt].method == TN_METHOD_DIRECT &&
           tn__merit(g, &s->refinement.best) < sqrt(tolerance) * g->scale;
}

/* The status tells of errors and refusals; how far it got is the refinement's outcome. */
static tn_status try_attempt(tn__solver *s) {
    tn__refinement *r = &s->refinement;
    tn_device *device = tn_device_of(r->goal.b);
    double start = tn__work_seconds(device);
    tn_status status = set_up(s, &s->strategy.attempts[s->attempt]);
    s->report->setup_seconds += tn__work_seconds(device) - start;
    TN__TRY(status);
    ration(s);
    s->progress.is_overtaken = false;
    if (tn__is_solved(r))
        r->outcome = TN_OUTCOME_CONVERGED;
    else
        TN__TRY(tn__refine(r));
    bool picks = s->strategy.is_default || s->strategy.attempts[s->attempt].method == TN_METHOD_DIRECT ||
                 (s->system->transposed && s->options->estimate_error);
    /* x may be as exact as its type allows, and still not meet the tolerance. */
    if (r->outcome == TN_OUTCOME_STAGNATED && is_at_precision(s))
        return tn__estimate_error(r, INFINITY);
    if (r->outcome == TN_OUTCOME_CONVERGED && (s->options->estimate_error || (picks && s->progress.iterations > 0)))
        return tn__estimate_error(r, picks ? accuracy(s) : (double)INFINITY);
    return TN_OK;
}

static void give_up(tn__solver *s, const char *reason) {
    const tn__attempt *attempt = &s->strategy.attempts[s->attempt++];
    char *earlier = s->report->earlier;
    size_t used = strlen(earlier);
    (void)snprintf(earlier + used, sizeof s->report->earlier - used, "%s with %s: %s\n",
                   tn_method_name(attempt->method), tn_preconditioner_kind_name(attempt->precond), reason);
    tn_preconditioner_free(s->made);
    s->made = NULL;
}

/* A small residual with a large error calls for the direct solver. If that cannot run, x still meets the tolerance. */
static tn_status improve_by_factoring(tn__solver *s) {
    if (!(s->refinement.error > accuracy(s)) || wants_iterations(s->options) || !factoring_beats(s, INFINITY))
        return TN_OK;
    bring_direct_forward(s, s->attempt + 1);
    give_up(s, "its error stayed large");
    tn_status status = try_attempt(s);
    s->refinement.outcome = TN_OUTCOME_CONVERGED;
    return tn__fell_short(status) ? TN_OK : status;
}

static failure failure_of(const tn__solver *s) {
    const tn_preconditioner *m = s->inner.preconditioner;
    bool is_singular = m && m->direct && tn__direct_describe(m->direct).null_pivots > 0;
    return (failure){s->strategy.attempts[s->attempt].method, s->refinement.outcome, is_singular, is_at_precision(s)};
}

/* Whether no other attempt could do better than the one that has just failed. */
static bool is_final(const tn__solver *s, failure f) {
    return f.outcome == TN_OUTCOME_STOPPED || s->progress.iterations >= s->options->max_iterations ||
           f.is_at_precision || s->attempt + 1 == s->strategy.count;
}

tn_status tn__try_attempts(tn__solver *s) {
    tn__refinement *r = &s->refinement;
    failure first = {.outcome = TN_OUTCOME_CONVERGED};
    for (;;) {
        bool defers = s->made || tn__is_solved(r) || (s->attempt == 0 && wants_iterations(s->options));
        if (may_factor(s) && !defers &&
            factoring_beats(s, likely_cost(s, &s->strategy.attempts[s->attempt]) + NEGLIGIBLE_SECONDS))
            bring_direct_forward(s, s->attempt);
        bool is_last = s->attempt + 1 == s->strategy.count;
        TN__TRY(tn__frame_status());
        tn_status status = try_attempt(s);
        TN__TRY(tn__frame_status());
        if (status != TN_OK && !tn__fell_short(status))
            return status;
        if (status == TN_OK && r->outcome == TN_OUTCOME_CONVERGED)
            return improve_by_factoring(s);
        if (status != TN_OK && !is_last) {
            give_up(s, r->outcome == TN_OUTCOME_REFUSED ? tn__cause() : tn_outcome_name(r->outcome));
            continue;
        }
        failure own = failure_of(s);
        bool is_cause = status == TN_OK && !s->progress.is_overtaken;
        if (is_cause && (first.outcome == TN_OUTCOME_CONVERGED || own.outcome == TN_OUTCOME_STOPPED))
            first = own;
        if (status != TN_OK && first.outcome == TN_OUTCOME_CONVERGED)
            return status;
        if (status != TN_OK || is_final(s, own)) {
            first = first.outcome == TN_OUTCOME_CONVERGED ? own : first;
            r->outcome = first.outcome;
            return explain(s, first);
        }
        give_up(s, s->progress.is_overtaken ? "too slow" : tn_outcome_name(own.outcome));
    }
}
