/* tenon solve: a sparse system, from files to a file. */
#define _POSIX_C_SOURCE 200809L
#include "solve.h"

#include "plot.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_HISTORY = 1 << 24 };

static bool parse_names(const char *method, const char *precond, tn_solve_options *options) {
    while (method && strcmp(method, tn_method_name(options->method)) != 0)
        if (++options->method > TN_METHOD_CHEBYSHEV) {
            cli_usage_error("--method must be cg, cr, bicgstab, gmres, fgmres, idr or chebyshev, not \"%s\"", method);
            return false;
        }
    while (precond && strcmp(precond, tn_preconditioner_kind_name(options->precond)) != 0)
        if (++options->precond > TN_PRECOND_AMG) {
            cli_usage_error("--precond must be none, jacobi, sgs, ilu, ic, fsai or amg, not \"%s\"", precond);
            return false;
        }
    return true;
}

static bool parse_options(const char *const *flags, tn_solve_options *options) {
    tn_solve_defaults(options, sizeof *options);
    int64_t restart = options->restart;
    options->rtol = 1e-8;
    options->allow_unconverged = true;
    options->mixed_precision = flags[MIXED] != NULL;
    if (!parse_names(flags[METHOD], flags[PRECOND], options) || !cli_real("rtol", flags[RTOL], &options->rtol) ||
        !cli_integer("max-iter", flags[MAX_ITER], &options->max_iterations) ||
        !cli_integer("restart", flags[RESTART], &restart))
        return false;
    if (restart < 1 || restart > INT32_MAX) {
        cli_usage_error("--restart must be from 1 to %" PRId32, INT32_MAX);
        return false;
    }
    options->restart = (int32_t)restart;
    return true;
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

/* A file cannot always tell a vector from a single row, column or number. */
tn_tensor solve_load_vectors(const job *j, const char *path) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.has_type = true;
    options.type = TN_F64;
    tn_tensor t = cli_load(j->dev, path, options, "");
    bool is_row = tn_shape_of(t).rank == 2 && tn_size(t, 0) == 1 && j->info.rows != 1;
    if (tn_shape_of(t).rank == 0 || is_row)
        return tn_ravel(t);
    return j->info.rows == 1 && tn_shape_of(t).rank == 1 && tn_count(t) > 1 ? tn_reshape(t, TN_SHAPE(1, -1)) : t;
}

tn_tensor solve_load_guess(const job *j, tn_tensor b) {
    tn_tensor guess = solve_load_vectors(j, j->arguments->flags[GUESS]);
    bool is_one_column = tn_count(guess) == j->info.rows && tn_count(b) == tn_size(b, 0);
    return is_one_column ? tn_reshape(guess, tn_shape_of(b).rank == 1 ? TN_SHAPE(-1) : TN_SHAPE(-1, 1)) : guess;
}

static tn_tensor solve(job *j) {
    const cli_arguments *arguments = j->arguments;
    tn_tensor b = arguments->operand_count > 1
                      ? solve_load_vectors(j, arguments->operands[1])
                      : tn_sparse_matmul(j->matrix, tn_ones(j->dev, TN_F64, TN_SHAPE(j->info.columns)));
    if (tn_check(b) != TN_OK)
        return b;
    if (arguments->flags[GUESS])
        j->options.guess = solve_load_guess(j, b);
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
    return json_pack("{sb sI so so ss ss ss ss so sf sf sI sI ss so? so*}", "converged", r->converged, "iterations",
                     (json_int_t)r->iterations, "residual", cli_json_real(r->residual), "scaled_residual",
                     cli_json_real(r->scaled_residual), "method", tn_method_name(r->method), "precond",
                     tn_preconditioner_kind_name(r->precond), "outcome", tn_outcome_name(r->outcome), "message",
                     r->message, "earlier", earlier_pairs(r->earlier), "setup_seconds", r->setup_seconds,
                     "solve_seconds", r->solve_seconds, "rows", (json_int_t)j->info.rows, "entries",
                     (json_int_t)j->info.entries, "format", tn_sparse_format_name(j->info.format), "device",
                     json_string(tn_device_name(j->dev)), "ranks", j->ranks ? json_integer(j->ranks) : NULL);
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
    printf("method      %s with %s\n", tn_method_name(r->method), tn_preconditioner_kind_name(r->precond));
    printf("setup time  %.3g s\nsolve time  %.3g s\n", r->setup_seconds, r->solve_seconds);
    printf("iterations  %" PRId64 "\n", r->iterations);
    printf("residual    %.3g, true and relative: %s\n", r->residual, r->converged ? "converged" : "not converged");
    printf("row-scaled  %.3g\n", r->scaled_residual);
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
    if (!parse_options(flags, &j->options))
        return STATUS_USAGE;
    j->options.report = &j->report;
    /* Better now than after a long solve. */
    if (flags[OUTPUT] && tn_format_of(flags[OUTPUT]) == TN_FORMAT_AUTO)
        return cli_fail("%s: the name's ending is no format; use .mtx, .npy or .csv", flags[OUTPUT]);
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
    status = is_loaded ? solve_tell(j, solve(j)) : cli_library_failure();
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
    .summary = "Solve the sparse system A x = b; without B, b is A times ones.",
    .flags =
        {
            [OUTPUT] = {"output", 'o', "FILE", "save x, even if it has not converged"},
            [METHOD] = {"method", 0, "NAME", "cg, cr, bicgstab, gmres, fgmres, idr or chebyshev (default: picked)"},
            [PRECOND] = {"precond", 0, "NAME", "none, jacobi, sgs, ilu, ic, fsai or amg (default: picked)"},
            [RTOL] = {"rtol", 0, "NUMBER", "the true residual to reach, relative to b (default 1e-8)"},
            [MAX_ITER] = {"max-iter", 0, "COUNT", "give up after so many iterations (default 20000)"},
            [RESTART] = {"restart", 0, "COUNT", "iterations between restarts of GMRES (default 30)"},
            [GUESS] = {"guess", 0, "FILE", "start from this x"},
            [MIXED] = {"mixed", 0, NULL, "iterate in f32, and refine in f64"},
            [PLOT] = {"plot", 0, "FILE.svg", "draw the residual against the iterations"},
            [DISTRIBUTED] = {"distributed", 0, NULL, "split the rows among the ranks that mpirun starts"},
        },
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
