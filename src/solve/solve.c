/* Working through the right-hand sides, and reporting on them. */
#include "solve/solve.h"

#include "base/memory.h"
#include "base/os.h"
#include "solve/attempts.h"
#include <math.h>

#define SLIGHT_INCONSISTENCY 1e-2 /* the most of b that may lie in a null space that the caller did not give */

const char *tn_outcome_name(tn_outcome outcome) {
    static const char *const names[] = {"converged", "iteration limit", "stopped",    "stagnated",
                                        "breakdown", "not finite",      "indefinite", "refused"};
    return (unsigned)outcome < TN__COUNT(names) ? names[outcome] : "?";
}

/* Of several right-hand sides, the report keeps the first failure, or else the worst of each figure. */
static void keep_worst(double *figure, double own, tn_status status) {
    *figure = status != TN_OK || !(own <= *figure) ? own : *figure;
}

static void note(const tn__solver *s, double null_space_part, tn_status status) {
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
    keep_worst(&report->residual, r->best.misfit, status);
    keep_worst(&report->scaled_residual, r->best.scaled, status);
    keep_worst(&report->null_space_part, null_space_part, status);
    report->error_estimate = status == TN_OK ? fmax(report->error_estimate, r->error) : r->error;
    if (s->system->transposed)
        keep_worst(&report->normal_residual, r->best.norm / r->goal.scale, status);
    if (status != TN_OK)
        (void)snprintf(report->message, sizeof report->message, "%s", tn__cause());
}

/* Takes the null space out of `*b`, and gives the share of b that this was. */
static tn_status project(const tn__system *system, tn_tensor *b, double *part) {
    if (tn__is_none(system->null_space))
        return TN_OK;
    double norms[2];
    tn_tensor rest = tn__remove_null_space(system, *b);
    TN__TRY(tn__norms(system, 2, (tn_tensor[]){*b, tn_sub(*b, rest)}, norms));
    *part = norms[0] > 0 ? norms[1] / norms[0] : 0;
    *b = tn__state(rest);
    return TN_OK;
}

/* The x of the projected system is the best that there is, but it is no solution of the one that was given. */
static tn_status refuse_inconsistency(tn__refinement *r, double part) {
    r->outcome = TN_OUTCOME_STAGNATED;
    r->best.misfit = hypot(part, r->best.misfit * sqrt(fmax(1 - part * part, 0)));
    return tn__raise(TN_ERR_NOT_CONVERGED,
                     "the matrix is singular, since its rows add up to zero, and %.3g of b is not in its "
                     "range: add a boundary condition, or give the null space to have that part projected out",
                     part);
}

static tn_tensor solve_vector(tn__solver *s, tn_tensor b, tn_tensor guess) {
    tn__enter(__func__);
    tn__refinement *r = &s->refinement;
    double part = 0;
    s->progress.iterations = 0;
    b = tn_detach(b);
    tn_status status = project(s->system, &b, &part);
    if (status == TN_OK)
        status = tn__refinement_begin(r, b, guess);
    bool began = status == TN_OK;
    if (began)
        status = tn__try_attempts(s);
    if (status == TN_OK && s->system->found_null_space && part > SLIGHT_INCONSISTENCY)
        status = refuse_inconsistency(r, part);
    note(s, part, status);
    /* What could not start has no x worth having. */
    bool ran = s->progress.iterations > 0 || (began && r->outcome != TN_OUTCOME_REFUSED);
    if (status == TN_OK || (s->options->allow_unconverged && ran && tn__fell_short(status)))
        return tn__leave(r->best.x);
    return tn__leave(tn__failed(status));
}

static tn_tensor column_of(tn_tensor block, int64_t column) {
    return tn__is_none(block) ? block : tn_copy(tn_slice(block, TN_INDEX(tn_whole(), tn_at(column))));
}

static tn_tensor solve_block(tn__solver *s, tn_tensor b) {
    int64_t unknowns = s->system->matrix ? s->system->matrix->csr.columns : tn_size(b, 0);
    tn_tensor x = tn_zeros(tn_device_of(b), tn_dtype_of(b), TN_SHAPE(unknowns, tn_size(b, 1)));
    for (int64_t column = 0; column < tn_size(b, 1); column++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor solution = solve_vector(s, column_of(b, column), column_of(s->options->guess, column));
        tn_status status = tn__end_scope(scope, tn_assign_slice(x, TN_INDEX(tn_whole(), tn_at(column)), solution));
        if (status != TN_OK)
            return tn__failed(status);
    }
    return x;
}

double tn__compile_seconds(tn_device *device) {
    tn_stats stats;
    return tn_device_stats(device, &stats, sizeof stats) == TN_OK ? stats.compile_seconds : 0;
}

double tn__work_seconds(tn_device *device) { return tn__os_seconds() - tn__compile_seconds(device); }

tn_tensor tn__solve(const tn__system *system, tn_tensor b, const tn_solve_options *options, tn_solve_report *report,
                    tn_preconditioner **used) {
    tn_device *device = tn_device_of(b);
    double start = tn__work_seconds(device), compiled = tn__compile_seconds(device);
    tn__solver s;
    tn_status status = tn__solver_begin(&s, system, options, report, device);
    *used = NULL;
    if (status != TN_OK)
        return tn__failed(status);
    *report = (tn_solve_report){report->size, true, .setup_seconds = tn__work_seconds(device) - start,
                                .error_estimate = NAN, .normal_residual = system->transposed ? 0 : NAN};
    tn_tensor x = tn_shape_of(b).rank == 1 ? solve_vector(&s, b, options->guess) : solve_block(&s, b);
    tn__solver_end(&s);
    report->compile_seconds = tn__compile_seconds(device) - compiled;
    report->solve_seconds = fmax(tn__work_seconds(device) - start - report->setup_seconds, 0);
    *used = s.made;
    return x;
}
