/* tenon solve: a sparse system, from files to a file. */
#define _POSIX_C_SOURCE 200809L
#include "solve.h"

#include "plot.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_HISTORY = 1 << 24 };

#define METHOD_NAMES "cg, cr, bicgstab, gmres, fgmres, idr, chebyshev, direct, minres, bicgstabl, fcg, lsmr or cocg"

static bool parse_method(const char *name, tn_method *method) {
    while (name && strcmp(name, tn_method_name(*method)) != 0)
        if (++*method > TN_METHOD_COCG) {
            cli_usage_error("--method must be " METHOD_NAMES ", not \"%s\"", name);
            return false;
        }
    return true;
}

static bool parse_options(const char *const *flags, job *j) {
    tn_solve_options *options = &j->options;
    tn_solve_defaults(options, sizeof *options);
    options->rtol = 1e-8;
    options->allow_unconverged = true;
    options->mixed_precision = flags[MIXED] != NULL;
    options->estimate_error = flags[ESTIMATE_ERROR] != NULL;
    options->precond_options = &j->precond_options;
    return parse_method(flags[METHOD], &options->method) &&
           precond_parse(flags + FIRST_PRECOND_FLAG, &options->precond, &j->precond_options) &&
           cli_real("rtol", flags[RTOL], &options->rtol) && cli_real("atol", flags[ATOL], &options->atol) &&
           cli_integer("max-iter", flags[MAX_ITER], &options->max_iterations) &&
           cli_count("restart", flags[RESTART], 1, &options->restart) &&
           cli_count("shadows", flags[SHADOWS], 1, &options->shadows) &&
           cli_count("degree", flags[DEGREE], 1, &options->degree) &&
           cli_real("lowest", flags[LOWEST], &options->eigenvalues[0]) &&
           cli_real("highest", flags[HIGHEST], &options->eigenvalues[1]);
}

static bool show_progress(int64_t iteration, double residual, void *user) {
    job *j = user;
    clock_t now = clock();
    if (j->last_shown == 0 || now - j->last_shown > CLOCKS_PER_SEC / 10) {
        fprintf(stderr, "\riteration %" PRId64 ", residual %.2e\033[K", iteration, residual);
        j->last_shown = now + 1;
    }
    return true;
}

tn_tensor solve_load_guess(const job *j, tn_tensor b) {
    tn_tensor guess = cli_load_vectors(j->dev, j->arguments->flags[GUESS], j->info.columns);
    bool is_one_column = tn_count(guess) == j->info.columns && tn_count(b) == tn_size(b, 0);
    return is_one_column ? tn_reshape(guess, tn_shape_of(b).rank == 1 ? TN_SHAPE(-1) : TN_SHAPE(-1, 1)) : guess;
}

/* Makes a real matrix complex. */
static void widen_matrix(job *j) {
    tn_sparse *real = j->matrix;
    tn_sparse_scale(real, tn_complex(tn_num(1), tn_num(0)), TN_NONE, &j->matrix);
    tn_sparse_free(real);
    j->info.type = TN_C128;
}

static tn_tensor solve(job *j) {
    const cli_arguments *arguments = j->arguments;
    tn_tensor b = arguments->operand_count > 1
                      ? cli_load_vectors(j->dev, arguments->operands[1], j->info.rows)
                      : tn_sparse_matmul(j->matrix, tn_ones(j->dev, j->info.type, TN_SHAPE(j->info.columns)));
    if (tn_check(b) != TN_OK)
        return b;
    if (tn_dtype_of(b) == TN_C128 && j->info.type != TN_C128)
        widen_matrix(j);
    b = tn_cast(b, j->info.type);
    if (arguments->flags[GUESS])
        j->options.guess = tn_cast(solve_load_guess(j, b), j->info.type);
    j->options.null_space = cli_load_vectors(j->dev, arguments->flags[NULL_SPACE], j->info.rows);
    if (j->info.rows != j->info.columns && j->options.method == TN_METHOD_AUTO &&
        j->options.precond <= TN_PRECOND_JACOBI) {
        j->options.method = TN_METHOD_LSMR;
        j->options.estimate_error = true;
    }
    if (isatty(STDERR_FILENO)) {
        j->options.monitor = show_progress;
        j->options.monitor_user = j;
    }
    tn_tensor x = tn_sparse_solve_with(j->matrix, b, &j->options);
    if (j->last_shown)
        fputs("\r\033[K", stderr);
    return x;
}

static json_t *earlier_pairs(const char *lines) {
    json_t *list = json_array();
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        json_array_append_new(list, json_stringn(lines, length));
    }
    return list;
}

static json_t *describe(const job *j) {
    const tn_solve_report *r = &j->report;
    json_t *figures =
        json_pack("{sb sI so so so so so}", "converged", r->converged, "iterations", (json_int_t)r->iterations,
                  "residual", cli_json_real(r->residual), "scaled_residual", cli_json_real(r->scaled_residual),
                  "error_estimate", cli_json_real(r->error_estimate), "null_space_part",
                  cli_json_real(r->null_space_part), "normal_residual", cli_json_real(r->normal_residual));
    json_t *rest = json_pack("{ss ss ss ss so sf sf sf sI sI sI ss so? so*}", "method", tn_method_name(r->method),
                             "precond", tn_preconditioner_kind_name(r->precond), "outcome", tn_outcome_name(r->outcome),
                             "message", r->message, "earlier", earlier_pairs(r->earlier), "setup_seconds",
                             r->setup_seconds, "solve_seconds", r->solve_seconds, "compile_seconds", r->compile_seconds,
                             "rows", (json_int_t)j->info.rows, "columns", (json_int_t)j->info.columns, "entries",
                             (json_int_t)j->info.entries, "format", tn_sparse_format_name(j->info.format), "device",
                             json_string(tn_device_name(j->dev)), "ranks", j->ranks ? json_integer(j->ranks) : NULL);
    if (json_object_update_new(figures, rest) == 0)
        return figures;
    json_decref(figures);
    return NULL;
}

static void print_summary(const job *j) {
    const tn_solve_report *r = &j->report;
    printf("matrix      %" PRId64 " rows, %" PRId64 " entries, as %s on %s\n", j->info.rows, j->info.entries,
           tn_sparse_format_name(j->info.format), tn_device_name(j->dev));
    if (j->ranks)
        printf("ranks       %d\n", j->ranks);
    json_t *earlier = earlier_pairs(r->earlier);
    for (size_t i = 0; i < json_array_size(earlier); i++)
        printf("gave up     %s\n", json_string_value(json_array_get(earlier, i)));
    json_decref(earlier);
    if (r->method == TN_METHOD_DIRECT)
        puts("method      direct, with iterative refinement");
    else
        printf("method      %s with %s\n", tn_method_name(r->method), tn_preconditioner_kind_name(r->precond));
    printf("setup time  %.3g s\nsolve time  %.3g s\n", r->setup_seconds, r->solve_seconds);
    printf("iterations  %" PRId64 "\n", r->iterations);
    printf("residual    %.3g, true and relative: %s\n", r->residual, r->converged ? "converged" : "not converged");
    printf("row-scaled  %.3g\n", r->scaled_residual);
    if (!isnan(r->normal_residual))
        printf("normal eq.  %.3g, relative: the residual of the least-squares problem\n", r->normal_residual);
    if (!isnan(r->error_estimate))
        printf("error       %.1e, estimated and relative\n", r->error_estimate);
    if (r->null_space_part > 0)
        printf("null space  %.3g of b lay in it, and was projected out\n", r->null_space_part);
    if (r->compile_seconds > 0)
        printf("compiling   %.3g s\n", r->compile_seconds);
}

static bool plot(const job *j, const char *path) {
    char title[64];
    (void)snprintf(title, sizeof title, "%s with %s: %s", tn_method_name(j->report.method),
                   tn_preconditioner_kind_name(j->report.precond), tn_outcome_name(j->report.outcome));
    return plot_residuals(path, title, j->options.history, j->report.history_count, j->options.rtol);
}

int solve_tell(const job *j, tn_tensor x) {
    const char *const *flags = j->arguments->flags;
    if (tn_check(x) != TN_OK)
        return cli_fail("%s", j->report.message[0] ? j->report.message : tn_message(x));
    if (flags[OUTPUT] && tn_save(x, flags[OUTPUT]) != TN_OK)
        return cli_library_failure();
    if (flags[PLOT] && !plot(j, flags[PLOT]))
        return STATUS_FAILED;
    if (!j->arguments->json)
        print_summary(j);
    else if (cli_print_json(describe(j)) != STATUS_DONE)
        return STATUS_FAILED;
    if (j->report.converged)
        return STATUS_DONE;
    fflush(stdout);
    cli_fail("%s", j->report.message);
    return STATUS_NOT_CONVERGED;
}

int solve_prepare(job *j) {
    const char *const *flags = j->arguments->flags;
    if (!parse_options(flags, j))
        return STATUS_USAGE;
    if (flags[DISTRIBUTED] && flags[FIRST_PRECOND_FLAG + COORDINATES])
        return cli_usage_error(
            "--distributed may cut a node in two, so it takes --near-null-space, and not --coordinates");
    j->options.report = &j->report;
    if (!cli_can_save(flags[OUTPUT]))
        return STATUS_FAILED;
    if (flags[PLOT]) {
        j->options.history_capacity = LONGEST_HISTORY; /* pages that are never written cost nothing */
        j->options.history = malloc(LONGEST_HISTORY * sizeof(double));
        if (!j->options.history)
            return cli_fail("out of memory");
    }
    return STATUS_DONE;
}

static int solve_alone(job *j) {
    int status = solve_prepare(j);
    if (status != STATUS_DONE)
        return status;
    if (!cli_open(j->arguments, true, &j->dev))
        return STATUS_FAILED;
    bool is_loaded = tn_sparse_load(j->dev, j->arguments->operands[0], &j->matrix) == TN_OK &&
                     tn_sparse_describe(j->matrix, &j->info, sizeof j->info) == TN_OK;
    if (!is_loaded)
        status = cli_library_failure();
    else if (!precond_load(j->arguments->flags + FIRST_PRECOND_FLAG, j->dev, j->info.rows, &j->precond_options))
        status = STATUS_FAILED;
    else
        status = solve_tell(j, solve(j));
    tn_sparse_free(j->matrix);
    tn_close(j->dev);
    return status;
}

#ifndef CLI_HAS_MPI
int solve_distributed(job *j) {
    (void)j;
    return cli_fail("--distributed needs MPI, and this tenon was built without it");
}
#endif

static int run(const cli_arguments *arguments) {
    job j = {arguments, .report = {.size = sizeof j.report}};
    int status = arguments->flags[DISTRIBUTED] ? solve_distributed(&j) : solve_alone(&j);
    free(j.options.history);
    return status;
}

const cli_command solve_command = {
    .name = "solve",
    .operands = "A [B]",
    .summary = "Solve A x = b, by least squares if A is not square; without B, b is A times ones.",
    .flags = {[OUTPUT] = {"output", 'o', "FILE", "save x, even if it has not converged"},
              [METHOD] = {"method", 0, "NAME", METHOD_NAMES " (default: picked)"},
              [RTOL] = {"rtol", 0, "NUMBER", "the true residual to reach, relative to b (default 1e-8)"},
              [ATOL] = {"atol", 0, "NUMBER", "a residual that is small enough, whatever b is (default 0)"},
              [MAX_ITER] = {"max-iter", 0, "COUNT", "give up after so many iterations (default 20000)"},
              [GUESS] = {"guess", 0, "FILE", "start from this x"},
              [NULL_SPACE] = {"null-space", 0, "FILE", "a basis of it, a column each; b's part in it is projected out"},
              [ESTIMATE_ERROR] = {"estimate-error", 0, NULL,
                                  "estimate the error of x, as is done anyway if all is picked"},
              [MIXED] = {"mixed", 0, NULL, "iterate in f32, and refine in f64"},
              [RESTART] = {"restart", 0, "COUNT", "gmres: iterations between restarts (default 30)"},
              [SHADOWS] = {"shadows", 0, "COUNT", "idr: the s of IDR(s) (default 4)"},
              [DEGREE] = {"degree", 0, "COUNT", "bicgstabl: the l of BiCGStab(l) (default 2)"},
              [LOWEST] = {"lowest", 0, "NUMBER",
                          "chebyshev: a bound on the preconditioned eigenvalues (default: estimated)"},
              [HIGHEST] = {"highest", 0, "NUMBER", "chebyshev: the other bound"},
              [PLOT] = {"plot", 0, "FILE.svg", "draw the residual against the iterations"},
              [DISTRIBUTED] = {"distributed", 0, NULL, "split the rows among the ranks that mpirun starts"},
              PRECOND_FLAGS},
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
