/* The public calls for eigenvalues: their checks, and the choice of a preconditioner. */
#include "base/memory.h"
#include "ops/composite.h"
#include "solve/cost.h"
#include "solve/eigen/lobpcg.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/solve.h"
#include <inttypes.h>
#include <math.h>

enum { MOST_PAIRS = 2000 }; /* the dense problems grow with the cube */

static const tn_eigen_options defaults = {.size = sizeof defaults, .rtol = -1, .max_iterations = 2000};

void tn_eigen_defaults(tn_eigen_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status check_symmetric(const tn_sparse *a, const char *who) {
    TN__TRY(tn__sparse_check_square(a));
    TN__TRY(tn__sparse_require_real(a, who));
    TN__TRY(tn__require_finite(a));
    const tn__survey *survey = tn__sparse_survey(a);
    return survey->is_nearly_symmetric && survey->fixed_rows == 0 ? TN_OK : tn__require_symmetry(survey, who);
}

static tn_status check_mass(const tn_sparse *k, const tn_sparse *m) {
    TN__TRY(check_symmetric(m, "as M, lobpcg"));
    if (m->packed.device != k->packed.device || m->type != k->type)
        return tn__raise(m->type != k->type ? TN_ERR_TYPE : TN_ERR_DEVICE,
                         "K and M differ in their type or their device");
    if (m->csr.rows != k->csr.rows)
        return tn__raise(TN_ERR_SHAPE, "K has %" PRId64 " rows, but M has %" PRId64, k->csr.rows, m->csr.rows);
    TN__TRY(tn__sparse_fetch(m));
    for (int64_t i = 0; i < m->csr.rows; i++)
        if (!(tn__csr_at(&m->csr, i, i) > 0))
            return tn__raise(TN_ERR_NUMERIC,
                             "M must be positive definite, but its diagonal is not positive in row %" PRId64, i);
    return TN_OK;
}

static tn_status check(const tn__eigenproblem *problem, tn_eigen_options *options) {
    const tn_sparse *k = problem->k;
    TN__TRY(check_symmetric(k, "lobpcg"));
    if (problem->m)
        TN__TRY(check_mass(k, problem->m));
    if (problem->count < 1 || problem->count > tn__min(k->csr.rows, MOST_PAIRS))
        return tn__raise(TN_ERR_ARGUMENT, "the count must be from 1 to %" PRId64 ", but is %" PRId64,
                         tn__min(k->csr.rows, MOST_PAIRS), problem->count);
    options->rtol = options->rtol == defaults.rtol ? tn__default_tolerance(k->type) : options->rtol;
    if (!(options->rtol >= 0) || options->max_iterations < 0)
        return tn__raise(TN_ERR_ARGUMENT, "the tolerance and the iteration limit must not be negative or NaN");
    if (options->precond != TN_PRECOND_AUTO && !tn__can_set_up(options->precond))
        return tn__raise(TN_ERR_ARGUMENT, "%d is no preconditioner that can be set up", (int)options->precond);
    if (options->highest && options->precond > TN_PRECOND_NONE)
        return tn__raise(TN_ERR_ARGUMENT, "an approximate inverse of K helps only with the lowest eigenvalues");
    const tn_preconditioner *given = options->preconditioner;
    if (given && !given->callback &&
        (given->device != k->packed.device || given->type != k->type || given->is_complex ||
         given->matrix->csr.rows != k->csr.rows))
        return tn__raise(TN_ERR_ARGUMENT, "the preconditioner differs from K in its device, its type or its rows");
    if (tn__is_none(options->guess))
        return TN_OK;
    tn__tensor_info guess;
    TN__TRY(tn__sparse_check_operand(k, options->guess, 0, "the initial guess", &guess));
    options->guess = guess.shape.rank == 1 ? tn_expand_dims(options->guess, TN_AXES(1)) : options->guess;
    return TN_OK;
}

/* K + shift M. */
static tn_status shifted(const tn__eigenproblem *problem, double shift, tn_sparse **out) {
    const tn_sparse *k = problem->k;
    int64_t n = k->csr.rows;
    tn_sparse *term = NULL;
    tn_tensor places = tn_arange(k->packed.device, TN_I64, 0, (double)n, 1);
    tn_status status = problem->m
                           ? tn_sparse_scale(problem->m, tn_num(shift), TN_NONE, &term)
                           : tn_sparse_from_triplets(TN_SHAPE(n, n), places, places,
                                                     tn_full(k->packed.device, k->type, TN_SHAPE(n), shift), &term);
    if (status == TN_OK)
        status = tn_sparse_add(k, term, out);
    tn_sparse_free(term);
    return status;
}

/* Factors K or, if that is not positive definite, the first K + shift M that is. The signs of the pivots tell. */
static tn_status factor(const tn__eigenproblem *problem, const tn_preconditioner_options *options,
                        tn__direct **analysis, tn_preconditioner **out) {
    const tn__survey *k = tn__sparse_survey(problem->k);
    double shift = 1e-9 * (k->lightest_row > 0 ? k->lightest_row : k->heaviest_row) /
                   (problem->m ? tn__sparse_survey(problem->m)->heaviest_row : 1);
    tn_status status =
        tn__preconditioner_make(problem->k, TN_PRECOND_DIRECT, options, (tn__reuse){.analysis = analysis}, out);
    for (int tries = 0; tries < 20 && (status == TN_OK || status == TN_ERR_NUMERIC); tries++) {
        if (status == TN_OK && tn__direct_describe((*out)->direct).negative_pivots == 0)
            return TN_OK;
        tn_preconditioner_free(*out);
        *out = NULL;
        tn_sparse *sum = NULL;
        status = shifted(problem, shift * pow(30, tries), &sum);
        if (status == TN_OK)
            status = tn__preconditioner_make(sum, TN_PRECOND_DIRECT, options, (tn__reuse){0}, out);
        tn_sparse_free(sum);
    }
    return status != TN_OK ? status : tn__raise(TN_ERR_NUMERIC, "no K + shift M is positive definite, so M is not");
}

static tn_preconditioner_kind choose(const tn__eigenproblem *problem, tn__costs *costs) {
    enum { LIKELY_ITERATIONS = 100 };
    const tn__survey *survey = tn__sparse_survey(problem->k);
    bool suits_multigrid =
        survey->indefinite_row < 0 && survey->diagonal_signs == TN__POSITIVE && survey->lightest_row > 0;
    double seconds =
        tn__setup_cost(costs, TN_PRECOND_AMG) +
        (double)(LIKELY_ITERATIONS * (problem->count + 2)) * tn__iteration_cost(costs, TN_METHOD_CG, TN_PRECOND_AMG);
    if (survey->asymmetric_row < 0 && tn__factoring_beats(costs, suits_multigrid ? seconds : 10 * seconds))
        return TN_PRECOND_DIRECT;
    return suits_multigrid ? TN_PRECOND_AMG : TN_PRECOND_NONE;
}

static tn_status set_up(tn__eigenproblem *problem, tn_preconditioner **made) {
    const tn_eigen_options *options = problem->options;
    tn_preconditioner_kind kind = options->precond;
    tn_preconditioner_options own;
    TN__TRY(tn__take_preconditioner_options(options->precond_options, kind, problem->k, &own));
    if (options->preconditioner || kind == TN_PRECOND_NONE || (options->highest && !problem->m))
        return TN_OK;
    if (options->highest)
        return tn__preconditioner_make(problem->m, TN_PRECOND_JACOBI, &own, (tn__reuse){0}, made);
    tn__costs costs = tn__costs_begin(problem->k);
    if (kind == TN_PRECOND_AUTO) {
        kind = choose(problem, &costs);
        if (own.block_size == 1 && tn__is_none(own.coordinates) && own.coarsening != TN_COARSENING_CLASSICAL)
            own.block_size = tn__sparse_block_size(problem->k);
    }
    problem->trusts_preconditioner = kind == TN_PRECOND_DIRECT;
    tn_status status = kind == TN_PRECOND_DIRECT
                           ? factor(problem, &own, &costs.analysis, made)
                           : tn__preconditioner_make(problem->k, kind, &own, (tn__reuse){0}, made);
    tn__direct_free(costs.analysis);
    return status;
}

static tn_status find(tn__eigenproblem *problem, tn_eigen_report *report, tn_tensor results[2]) {
    const tn_eigen_options *options = problem->options;
    tn_device *device = problem->k->packed.device;
    tn_preconditioner *made = NULL;
    double start = tn__work_seconds(device), compiled = tn__compile_seconds(device);
    tn_status status = set_up(problem, &made);
    problem->preconditioner = options->preconditioner ? options->preconditioner : made;
    report->precond = problem->preconditioner ? problem->preconditioner->info.kind : TN_PRECOND_NONE;
    report->setup_seconds = tn__work_seconds(device) - start;
    if (status == TN_OK)
        status = tn__lobpcg(problem, report, &results[0], &results[1]);
    tn_preconditioner_free(made);
    report->compile_seconds = tn__compile_seconds(device) - compiled;
    report->solve_seconds = fmax(tn__work_seconds(device) - start - report->setup_seconds, 0);
    TN__TRY(status);
    if (!report->converged && !options->allow_unconverged)
        return tn__raise(TN_ERR_NOT_CONVERGED,
                         "lobpcg did not converge after %" PRId64 " iterations, at a residual of %.3g for %.3g",
                         report->iterations, report->residual, options->rtol);
    const tn_tensor inputs[] = {problem->k->values, problem->m ? problem->m->values : TN_NONE};
    for (int i = 0; i < 2; i++)
        results[i] = tn__refuse_gradients(results[i], problem->m ? 2 : 1, inputs, "tn_sparse_eigh");
    return TN_OK;
}

static tn_status eigh(const char *name, tn__eigenproblem problem, tn_tensor *values, tn_tensor *vectors,
                      const tn_eigen_options *given) {
    tn__enter(name);
    tn_eigen_options options = defaults;
    tn_eigen_report report = {.size = sizeof report, .residual = NAN};
    tn_tensor results[2] = {0};
    problem.options = &options;
    problem.trusts_preconditioner = true;
    tn_status status = tn__take_options(&options, sizeof options, given);
    if (status == TN_OK)
        status = check(&problem, &options);
    if (status == TN_OK)
        status = find(&problem, &report, results);
    report.converged &= status == TN_OK;
    if (options.report)
        tn__give_options(options.report, options.report->size, &report, sizeof report);
    return tn__leave_into(status, 2, results, (tn_tensor *[]){values, vectors});
}

tn_status tn_sparse_eigh(const tn_sparse *k, const tn_sparse *m, int64_t count, tn_tensor *values, tn_tensor *vectors) {
    return eigh(__func__, (tn__eigenproblem){k, m, .count = count}, values, vectors, NULL);
}

tn_status tn_sparse_eigh_with(const tn_sparse *k, const tn_sparse *m, int64_t count, tn_tensor *values,
                              tn_tensor *vectors, const tn_eigen_options *options) {
    return eigh(__func__, (tn__eigenproblem){k, m, .count = count}, values, vectors, options);
}
