/* The public calls that solve, and the checks on what they are given. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/solve.h"
#include "solve/strategy.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const tn_solve_options defaults = {.size = sizeof defaults,
                                          .rtol = -1,
                                          .max_iterations = TN__DEFAULT_ITERATIONS,
                                          .restart = 30,
                                          .shadows = 4,
                                          .degree = 2};

void tn_solve_defaults(tn_solve_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status check_numbers(const tn_solve_options *options) {
    const double *bounds = options->eigenvalues;
    if (options->method != TN_METHOD_AUTO && !tn__method_of(options->method))
        return tn__raise(TN_ERR_ARGUMENT, "%d is no method", (int)options->method);
    if (options->precond != TN_PRECOND_AUTO && !tn__can_set_up(options->precond))
        return tn__raise(TN_ERR_ARGUMENT, "%d is no preconditioner that can be set up", (int)options->precond);
    if (!(options->rtol >= 0 && options->atol >= 0) || options->max_iterations < 0)
        return tn__raise(TN_ERR_ARGUMENT, "tolerances and the iteration limit must not be negative or NaN");
    if (options->restart < 1)
        return tn__raise(TN_ERR_ARGUMENT, "the restart must be at least 1");
    if (options->shadows < 1 || options->shadows > TN__MOST_SHADOWS)
        return tn__raise(TN_ERR_ARGUMENT, "the shadows must number from 1 to %d", TN__MOST_SHADOWS);
    if (options->degree < 1 || options->degree > TN__HIGHEST_DEGREE)
        return tn__raise(TN_ERR_ARGUMENT, "the degree must be from 1 to %d", TN__HIGHEST_DEGREE);
    if ((bounds[0] != 0 || bounds[1] != 0) && !(bounds[0] / bounds[1] > 0 && isfinite(bounds[0] + bounds[1])))
        return tn__raise(TN_ERR_ARGUMENT, "the bounds on the eigenvalues must be finite, and of one sign");
    return TN_OK;
}

/* The direct solver and LSMR go with less than the other methods do. */
static tn_status check_pairing(const tn__system *system, const tn_solve_options *options) {
    tn_preconditioner_kind kind = options->preconditioner ? options->preconditioner->info.kind : options->precond;
    if (options->method == TN_METHOD_DIRECT && kind != TN_PRECOND_DIRECT &&
        (kind != TN_PRECOND_AUTO || !system->matrix))
        return tn__raise(TN_ERR_ARGUMENT,
                         "the direct solver needs a matrix, and takes no preconditioner but its own factors");
    if (options->method == TN_METHOD_LSMR &&
        (!system->matrix || kind > (options->preconditioner ? TN_PRECOND_NONE : TN_PRECOND_JACOBI) ||
         !tn__is_none(options->null_space)))
        return tn__raise(TN_ERR_ARGUMENT,
                         "lsmr needs a matrix, and takes no preconditioner but the kind jacobi, and no null space");
    tn_preconditioner_options checked;
    return system->matrix ? tn__take_preconditioner_options(options->precond_options, kind, system->matrix, &checked)
                          : TN_OK;
}

/* Checks the options against b, and settles the tolerance. */
static tn_status check_options(const tn__system *system, const tn__tensor_info *b, tn_solve_options *options) {
    if (options->rtol == defaults.rtol)
        options->rtol = tn__default_tolerance(system->type);
    TN__TRY(check_numbers(options));
    TN__TRY(check_pairing(system, options));
    const tn_preconditioner *m = options->preconditioner;
    if (m && !m->callback) {
        TN__TRY(tn__sparse_check(m->matrix));
        int64_t rows = tn__sparse_as_given(m->matrix).shape.size[0];
        if (m->matrix->packed.device != b->device)
            return tn__raise(TN_ERR_DEVICE, "the preconditioner is on another device");
        if (rows != b->shape.size[0])
            return tn__raise(TN_ERR_SHAPE, "the preconditioner has %" PRId64 " rows, but the right-hand side is %s",
                             rows, tn__tensor_label(b).text);
        if (m->is_complex && !system->is_complex)
            return tn__raise(TN_ERR_TYPE, "the preconditioner is complex, but the system is real");
    }
    if (!m && !system->matrix && options->precond > TN_PRECOND_NONE)
        return tn__raise(TN_ERR_ARGUMENT, "%s needs a matrix; set it up from one, and pass it as the preconditioner",
                         tn_preconditioner_kind_name(options->precond));
    tn__tensor_info guess;
    if (tn__is_none(options->guess))
        return TN_OK;
    if (!tn__inspect_tensor(options->guess, &guess))
        return tn__frame_status();
    if (guess.device != b->device)
        return tn__raise(TN_ERR_DEVICE, "the initial guess is on another device");
    tn__tensor_info x = *b;
    x.shape.size[0] = system->matrix ? tn__sparse_as_given(system->matrix).shape.size[1] : x.shape.size[0];
    if (guess.type != x.type || !tn__shape_equal(&guess.shape, &x.shape))
        return tn__raise(guess.type != x.type ? TN_ERR_TYPE : TN_ERR_SHAPE, "the initial guess is %s, but x is %s",
                         tn__tensor_label(&guess).text, tn__tensor_label(&x).text);
    return TN_OK;
}

static tn_status check_matrix(const tn_sparse *a, tn_tensor b, tn_method method, tn__system *system,
                              tn__tensor_info *info) {
    TN__TRY(method == TN_METHOD_LSMR ? tn__sparse_check(a) : tn__sparse_check_square(a));
    TN__TRY(tn__sparse_check_operand(a, b, 0, "the right-hand side", info));
    system->matrix = a = tn__working_form(a);
    TN__TRY(tn__require_finite(a));
    return method == TN_METHOD_LSMR ? tn__sparse_variant(a, TN__TRANSPOSED, &system->transposed) : TN_OK;
}

/* The one that was given; or, for the default, the constants if a symmetric matrix has them, as for Neumann's problem.
 */
static tn_status find_null_space(tn__system *system, const tn__tensor_info *b, const tn_solve_options *options) {
    if (!tn__is_none(options->null_space))
        return tn__set_null_space(system, options->null_space, b);
    const tn__survey *survey = tn__is_default(system, options) ? tn__sparse_survey(system->matrix) : NULL;
    system->found_null_space =
        survey && survey->rows_sum_to_zero && survey->is_nearly_symmetric && survey->heaviest_row > 0;
    if (system->found_null_space) {
        int64_t n = system->matrix->csr.rows;
        system->null_space = tn_full(b->device, system->type, TN_SHAPE(1, n), 1 / sqrt((double)n));
    }
    return TN_OK;
}

static tn_status check_operator(const tn_operator *a, tn_tensor b, tn__system *system, tn__tensor_info *info) {
    TN__TRY(tn__take_options(&system->callbacks, sizeof system->callbacks, a));
    if (!system->callbacks.apply)
        return tn__raise(TN_ERR_ARGUMENT, "the operator, or its `apply`, is NULL");
    if (!tn__inspect_tensor(b, info))
        return tn__frame_status();
    bool fits = tn__part_type(info->type) == TN_F32 || tn__part_type(info->type) == TN_F64;
    if (!fits || info->shape.rank < 1 || info->shape.rank > 2)
        return tn__raise(fits ? TN_ERR_SHAPE : TN_ERR_TYPE,
                         "the right-hand side must be a vector or a block of f32 or f64, or complex, but is %s",
                         tn__tensor_label(info).text);
    tn_tensor sizes = system->callbacks.row_sizes;
    tn__tensor_info rows;
    if (tn__is_none(sizes) || !tn__inspect_tensor(sizes, &rows))
        return tn__frame_status();
    if (rows.device != info->device || rows.shape.rank != 1 || rows.count != info->shape.size[0])
        return tn__raise(rows.device != info->device ? TN_ERR_DEVICE : TN_ERR_SHAPE,
                         "the row sizes are %s, but must be a vector on the device of the right-hand side, %s",
                         tn__tensor_label(&rows).text, tn__tensor_label(info).text);
    return TN_OK;
}

static void give_report(tn_solve_report *report, tn_tensor x, tn_solve_report *out) {
    if (tn_check(x) != TN_OK && report->message[0] == '\0') {
        report->converged = false;
        report->outcome = TN_OUTCOME_REFUSED;
        report->residual = report->scaled_residual = report->error_estimate = report->normal_residual = NAN;
        (void)snprintf(report->message, sizeof report->message, "%s", tn__cause());
    }
    if (out)
        tn__give_options(out, out->size, report, sizeof *report);
}

/* For the operator `callbacks` if `is_operator`, else for the matrix `a`. */
static tn_tensor solve(bool is_operator, const tn_sparse *a, const tn_operator *callbacks, tn_tensor b,
                       const tn_solve_options *given) {
    tn_solve_options options = defaults;
    tn_solve_report report = {.size = sizeof report};
    tn__system system = {.scale = 1};
    tn__tensor_info info = {0};
    tn_preconditioner *used = NULL;
    tn_status status = tn__take_options(&options, sizeof options, given);
    if (status == TN_OK)
        status = is_operator ? check_operator(callbacks, b, &system, &info)
                             : check_matrix(a, b, options.method, &system, &info);
    system.type = tn__part_type(info.type);
    system.is_complex = tn__is_complex(info.type);
    if (status == TN_OK)
        status = check_options(&system, &info, &options);
    if (status == TN_OK && system.is_complex) {
        tn_tensor sizes = system.callbacks.row_sizes;
        system.callbacks.row_sizes = tn__is_none(sizes) ? sizes : tn__to_real_form(tn_complex(sizes, sizes));
        options.guess = tn__to_real_form(options.guess);
        b = tn__to_real_form(b);
    }
    if (status == TN_OK)
        status = find_null_space(&system, &info, &options);
    tn_tensor x = status == TN_OK ? tn__solve(&system, b, &options, &report, &used) : tn__failed(status);
    give_report(&report, x, options.report);
    system.preconditioner = options.preconditioner ? options.preconditioner : used;
    if (tn_check(x) == TN_OK)
        x = tn__solution_with_history(&system, &options, b, x);
    tn_preconditioner_free(used);
    return system.is_complex ? tn__from_real_form(x) : x;
}

tn_tensor tn_sparse_solve(const tn_sparse *a, tn_tensor b) {
    tn__enter(__func__);
    return tn__leave(solve(false, a, NULL, b, NULL));
}

tn_tensor tn_sparse_solve_with(const tn_sparse *a, tn_tensor b, const tn_solve_options *options) {
    tn__enter(__func__);
    return tn__leave(solve(false, a, NULL, b, options));
}

tn_tensor tn_operator_solve(const tn_operator *a, tn_tensor b) {
    tn__enter(__func__);
    return tn__leave(solve(true, NULL, a, b, NULL));
}

tn_tensor tn_operator_solve_with(const tn_operator *a, tn_tensor b, const tn_solve_options *options) {
    tn__enter(__func__);
    return tn__leave(solve(true, NULL, a, b, options));
}
