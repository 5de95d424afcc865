/* A split system, as an operator and a total of inner products for Tenon's own methods. */
#include "dist/multigrid.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static tn_tensor apply(tn_tensor v, void *call) { return tn__matrix_apply(call, v); }

/* A few sums ride in the agreement itself, so that a step of CG waits for one message, not two. */
static tn_tensor total(tn_tensor shares, void *user) {
    tn__call *call = user;
    double *sums = call->state.sums;
    float narrow[TN__STATE_SUMS] = {0};
    int64_t count = tn_count(shares);
    tn_dtype type = tn_dtype_of(shares);
    bool rides = count <= TN__STATE_SUMS, is_narrow = type == TN_F32;
    void *values = is_narrow ? (void *)narrow : sums;
    memset(call->state.sums, 0, sizeof call->state.sums);
    if (tn__note(call, tn_check(shares)) && rides)
        tn__note(call, tn_read(shares, values, (size_t)count * tn_dtype_size(type)));
    for (int i = 0; is_narrow && i < TN__STATE_SUMS; i++)
        sums[i] = narrow[i];
    if (!tn__agree(call, "%" PRId64 " inner products", count))
        return tn_fail(call->status, call->message);
    for (int i = 0; i < TN__STATE_SUMS; i++)
        narrow[i] = (float)sums[i];
    tn_tensor totals = rides ? tn_from(call->group->device, type, tn_shape_of(shares), values)
                             : tn__all_reduce(call, shares, TN_MPI_SUM);
    return call->status == TN_OK ? totals : tn_fail(call->status, call->message);
}

/* Sets up the preconditioner of this rank's block. Jacobi is used by default only if it suits every rank. */
static tn_preconditioner *set_up(tn__call *call, const tn_mpi_sparse *a, const tn_solve_options *options) {
    tn_preconditioner_kind asked = options->precond;
    tn_preconditioner *m = NULL;
    tn_status status = tn_preconditioner_create_with(a->block, asked == TN_PRECOND_AUTO ? TN_PRECOND_JACOBI : asked, &m,
                                                     options->precond_options);
    call->state.sums[0] = status == TN_ERR_NUMERIC && asked == TN_PRECOND_AUTO;
    if (status != TN_OK && call->state.sums[0] == 0)
        tn__refuse(call, status, "counting from row %" PRId64 ": %s", a->info.first_row, tn_error());
    tn_scope_clear(call->scope);
    if (tn__agree(call, "the preconditioner %s", tn_preconditioner_kind_name(asked)) && call->state.sums[0] == 0)
        return m;
    tn_preconditioner_free(m);
    return NULL;
}

static tn_preconditioner *set_up_multigrid(tn__split_multigrid *grids, const tn_preconditioner_options *given) {
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    if (given)
        memcpy(&options, given, given->size < sizeof options ? given->size : sizeof options);
    options.size = sizeof options;
    tn_preconditioner *m = NULL;
    if (tn__split_multigrid_set_up(grids, &options))
        tn__note(grids->call, tn_preconditioner_from_callback(tn__split_multigrid_cycle, grids, &m));
    tn__agree(grids->call, "its cycle");
    return m;
}

static tn_tensor solve(tn__call *call, tn_tensor b, tn_solve_options *options) {
    const tn_mpi_sparse *a = call->matrix;
    bool spans_ranks = !options->preconditioner && options->precond == TN_PRECOND_AMG && call->group->ranks > 1;
    if (options->method == TN_METHOD_DIRECT || options->method == TN_METHOD_LSMR)
        tn__refuse(call, TN_ERR_UNSUPPORTED, "%s needs the whole matrix in one process",
                   tn_method_name(options->method));
    if (!tn__agree(call, "%s%s to %g and %g in %" PRId64 " iterations, %s a monitor or a history%s%s",
                   tn_method_name(options->method), spans_ranks ? " with amg" : "", options->rtol, options->atol,
                   options->max_iterations, options->monitor || options->history ? "with" : "without",
                   options->null_space.handle ? ", with a null space" : "",
                   options->estimate_error ? ", with an estimate" : ""))
        return TN_NONE;
    double start = MPI_Wtime();
    tn_preconditioner *made = NULL;
    tn__split_multigrid grids = {.call = call};
    if (!options->preconditioner && options->precond != TN_PRECOND_NONE)
        options->preconditioner = made =
            spans_ranks ? set_up_multigrid(&grids, options->precond_options) : set_up(call, a, options);
    double setup_seconds = MPI_Wtime() - start;
    tn_tensor x = TN_NONE;
    if (!call->is_known) {
        options->precond = TN_PRECOND_NONE;
        tn_operator split = {sizeof split, apply, a->info.is_symmetric ? apply : NULL, total, call, a->row_sizes};
        x = tn_detach(tn_operator_solve_with(&split, b, options));
        tn__note(call, tn_check(x));
        options->report->setup_seconds += setup_seconds;
        options->report->precond = spans_ranks ? TN_PRECOND_AMG : options->report->precond;
    }
    tn_preconditioner_free(made);
    tn__split_multigrid_free(&grids);
    return x;
}

tn_tensor tn_mpi_sparse_solve_with(tn_mpi_sparse *a, tn_tensor b, const tn_solve_options *options) {
    tn_solve_options own;
    tn_solve_defaults(&own, sizeof own);
    if (options)
        memcpy(&own, options, options->size < sizeof own ? options->size : sizeof own);
    tn_solve_report *wanted = own.report, report = {.size = sizeof report, .outcome = TN_OUTCOME_REFUSED};
    own.report = &report;

    tn__call call;
    bool is_sound = tn__matrix_call_begin(a, "tn_mpi_sparse_solve", b, 2, &call);
    if (options && (options->size < sizeof options->size || options->size > sizeof own))
        tn__refuse(&call, TN_ERR_ARGUMENT, "the options were not filled by this version's tn_solve_defaults");
    own.size = sizeof own;
    tn_tensor x = tn__call_end(&call, is_sound ? solve(&call, b, &own) : TN_NONE);

    /* A method that fell short has told every rank so. Any other failure must replace what this rank saw. */
    if (call.status != TN_OK && (report.converged || report.outcome == TN_OUTCOME_REFUSED)) {
        report = (tn_solve_report){.outcome = TN_OUTCOME_REFUSED,
                                   .residual = NAN,
                                   .scaled_residual = NAN,
                                   .error_estimate = NAN,
                                   .normal_residual = NAN};
        snprintf(report.message, sizeof report.message, "%.*s", (int)sizeof report.message - 1, call.message);
    }
    if (wanted) {
        report.size = wanted->size;
        memcpy(wanted, &report, wanted->size < sizeof report ? wanted->size : sizeof report);
    }
    return x;
}

tn_tensor tn_mpi_sparse_solve(tn_mpi_sparse *a, tn_tensor b) { return tn_mpi_sparse_solve_with(a, b, NULL); }
