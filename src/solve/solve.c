/* Working through the right-hand sides, and through the attempts of a strategy until one converges. */
#include "solve/solve.h"

#include "base/memory.h"
#include "base/os.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/refinement.h"
#include "solve/strategy.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct solver {
    const tn_solve_options *options;
    tn_solve_report *report;
    tn__system inner;
    tn__progress progress;
    tn__refinement refinement;
    tn__strategy strategy;
    int attempt;             /* the one in use; a later right-hand side starts with it */
    tn_preconditioner *made; /* for that attempt */
} solver;

const char *tn_outcome_name(tn_outcome outcome) {
    static const char *const names[] = {"converged", "iteration limit", "stopped",    "stagnated",
                                        "breakdown", "not finite",      "indefinite", "refused"};
    return (unsigned)outcome < TN__COUNT(names) ? names[outcome] : "?";
}

/* Raises the failure that an outcome is. */
static tn_status explain(const solver *s, tn_method method) {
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
    bool by_scaled = r->best.norm <= r->target;
    return tn__raise(
        causes[r->outcome].status, "%s %s after %" PRId64 " iterations, at a %sresidual of %.3g for %.3g: %s",
        tn_method_name(method), causes[r->outcome].what, s->progress.iterations, by_scaled ? "row-scaled " : "",
        by_scaled ? r->best.scaled : r->best.norm / r->scale, r->target / r->scale, causes[r->outcome].why);
}

static tn_status set_up(solver *s, const tn__attempt *attempt) {
    const tn_sparse *a = s->refinement.system->matrix;
    if (a)
        TN__TRY(tn__check_method(attempt->method, a, &s->refinement.outcome));
    if (!s->options->preconditioner && !s->made && attempt->precond != TN_PRECOND_NONE) {
        tn_preconditioner_options options;
        tn_preconditioner_defaults(&options, sizeof options);
        options.fill = attempt->fill;
        TN__TRY(tn__preconditioner_make(s->inner.matrix, attempt->precond, &options, &s->made));
    }
    s->inner.preconditioner = s->options->preconditioner ? s->options->preconditioner : s->made;
    return TN_OK;
}

/* An attempt that others follow leaves most of the iterations to them, and is given up sooner if it gets nowhere. */
static void ration(solver *s) {
    enum { LEAST_SHARE = 100, PATIENCE = 1000 };
    tn__progress *p = &s->progress;
    bool is_last = s->attempt + 1 == s->strategy.count;
    int64_t left = s->options->max_iterations - p->iterations, share = left / 4 < LEAST_SHARE ? LEAST_SHARE : left / 4;
    s->refinement.limit = p->iterations + (!is_last && share < left ? share : left);
    p->patience = is_last ? 0 : PATIENCE;
}

static tn_status try_attempt(solver *s, const tn__attempt *attempt) {
    tn__refinement *r = &s->refinement;
    double start = tn__os_seconds();
    tn_status status = set_up(s, attempt);
    s->report->setup_seconds += tn__os_seconds() - start;
    TN__TRY(status);
    ration(s);
    r->method = tn__method_of(attempt->method);
    if (tn__is_solved(r))
        r->outcome = TN_OUTCOME_CONVERGED;
    else
        TN__TRY(tn__refine(r));
    return r->outcome == TN_OUTCOME_CONVERGED ? TN_OK : explain(s, attempt->method);
}

/* Whether a failure is one of numbers, after which x is still good, and not an error. */
static bool fell_short(tn_status status) {
    return (status == TN_ERR_NUMERIC || status == TN_ERR_NOT_CONVERGED) && tn__frame_status() == TN_OK;
}

static tn_status try_attempts(solver *s) {
    for (;; s->attempt++) {
        const tn__attempt *attempt = &s->strategy.attempts[s->attempt];
        tn_status status = try_attempt(s, attempt);
        tn_outcome outcome = s->refinement.outcome;
        bool spent = s->progress.iterations >= s->options->max_iterations && outcome != TN_OUTCOME_REFUSED;
        if (!fell_short(status) || outcome == TN_OUTCOME_STOPPED || spent || s->attempt + 1 == s->strategy.count)
            return status;
        char *earlier = s->report->earlier;
        size_t used = strlen(earlier);
        (void)snprintf(earlier + used, sizeof s->report->earlier - used, "%s with %s: %s\n",
                       tn_method_name(attempt->method), tn_preconditioner_kind_name(attempt->precond),
                       outcome == TN_OUTCOME_REFUSED ? tn__cause() : tn_outcome_name(outcome));
        tn_preconditioner_free(s->made);
        s->made = NULL;
    }
}

/* Adds one right-hand side's result to the report. */
static void note(const solver *s, tn_status status) {
    tn_solve_report *report = s->report;
    const tn__refinement *r = &s->refinement;
    report->history_count = s->progress.history_count;
    if (!report->converged)
        return;
    report->converged = status == TN_OK;
    report->outcome = status == TN_OK || r->outcome != TN_OUTCOME_CONVERGED ? r->outcome : TN_OUTCOME_REFUSED;
    report->method = s->strategy.attempts[s->attempt].method;
    report->precond = s->strategy.attempts[s->attempt].precond;
    if (status != TN_OK || s->progress.iterations > report->iterations)
        report->iterations = s->progress.iterations;
    if (status != TN_OK || r->best.norm / r->scale > report->residual)
        report->residual = r->best.norm / r->scale;
    if (status != TN_OK || r->best.scaled > report->scaled_residual)
        report->scaled_residual = r->best.scaled;
    if (status != TN_OK)
        (void)snprintf(report->message, sizeof report->message, "%s", tn__cause());
}

static tn_tensor solve_vector(solver *s, tn_tensor b, tn_tensor guess) {
    tn__enter(__func__);
    tn__refinement *r = &s->refinement;
    s->progress.iterations = 0;
    tn_status status = tn__refinement_begin(r, tn_detach(b), guess);
    bool began = status == TN_OK;
    if (began)
        status = try_attempts(s);
    note(s, status);
    /* What could not start has no x worth having. */
    bool ran = s->progress.iterations > 0 || (began && r->outcome != TN_OUTCOME_REFUSED);
    if (status == TN_OK || (s->options->allow_unconverged && ran && fell_short(status)))
        return tn__leave(r->best.x);
    return tn__leave(tn__failed(status));
}

static tn_tensor column_of(tn_tensor block, int64_t column) {
    return tn__is_none(block) ? block : tn_copy(tn_slice(block, TN_INDEX(tn_whole(), tn_at(column))));
}

static tn_tensor solve_block(solver *s, tn_tensor b) {
    tn_tensor x = tn_zeros_like(b);
    for (int64_t column = 0; column < tn_size(b, 1); column++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor solution = solve_vector(s, column_of(b, column), column_of(s->options->guess, column));
        tn_status status = tn__end_scope(scope, tn_assign_slice(x, TN_INDEX(tn_whole(), tn_at(column)), solution));
        if (status != TN_OK)
            return tn__failed(status);
    }
    return x;
}

/* Whether f32 has the range for a matrix, and for the inner products of its images. */
static bool fits_f32(const tn_sparse *a) {
    return !a || (tn__sparse_survey(a)->lightest_row >= 1e-15 && tn__sparse_survey(a)->heaviest_row <= 1e15);
}

static tn_status begin(solver *s, const tn__system *system, tn_tensor b) {
    tn__refinement *r = &s->refinement;
    tn_device_info info;
    TN__TRY(tn_device_describe(tn_device_of(b), &info, sizeof info));
    *r = (tn__refinement){system, &s->inner, system->type, system->type, .progress = &s->progress};
    /* Rounding in f32 could pass off a residual as smaller than it is. */
    if (system->matrix && info.has_f64)
        r->residual_type = TN_F64;
    if (s->options->mixed_precision && system->type == TN_F64 && fits_f32(system->matrix)) {
        r->inner_type = TN_F32;
        if (system->matrix)
            TN__TRY(tn__sparse_variant(system->matrix, TN__SINGLE_PRECISION, &s->inner.matrix));
    }
    s->strategy = tn__choose_strategy(system, s->options);
    return TN_OK;
}

tn_tensor tn__solve(const tn__system *system, tn_tensor b, const tn_solve_options *options, tn_solve_report *report,
                    tn_preconditioner **used) {
    double start = tn__os_seconds();
    solver s = {options, report, *system, {.options = options}, .attempt = 0};
    tn_status status = begin(&s, system, b);
    *used = NULL;
    if (status != TN_OK)
        return tn__failed(status);
    *report = (tn_solve_report){report->size, true, .setup_seconds = tn__os_seconds() - start};
    tn_tensor x = tn_shape_of(b).rank == 1 ? solve_vector(&s, b, options->guess) : solve_block(&s, b);
    report->solve_seconds = tn__os_seconds() - start - report->setup_seconds;
    *used = s.made;
    return x;
}
