/* tenon eigen: a few eigenvalues of a sparse symmetric matrix, from files to a file. */
#include "precond_flags.h"
#include <inttypes.h>
#include <stdlib.h>

enum { OUTPUT, PAIRS, HIGHEST, RTOL, MAX_ITER, GUESS, FIRST_PRECOND_FLAG };

typedef struct search {
    const cli_arguments *arguments;
    tn_eigen_options options;
    tn_preconditioner_options precond_options;
    tn_eigen_report report;
    int32_t count;
    tn_device *dev;
    tn_sparse *k, *m;
    tn_sparse_info info;
    double *values;
} search;

static json_t *describe(const search *s) {
    const tn_eigen_report *r = &s->report;
    json_t *values = json_array();
    for (int32_t i = 0; i < s->count; i++)
        json_array_append_new(values, cli_json_real(s->values[i]));
    return json_pack("{so sb sI so ss sf sf sf sI so?}", "eigenvalues", values, "converged", r->converged, "iterations",
                     (json_int_t)r->iterations, "residual", cli_json_real(r->residual), "precond",
                     tn_preconditioner_kind_name(r->precond), "setup_seconds", r->setup_seconds, "solve_seconds",
                     r->solve_seconds, "compile_seconds", r->compile_seconds, "rows", (json_int_t)s->info.rows,
                     "device", json_string(tn_device_name(s->dev)));
}

static void print_summary(const search *s) {
    const tn_eigen_report *r = &s->report;
    printf("matrix      %" PRId64 " rows, %" PRId64 " entries, on %s\n", s->info.rows, s->info.entries,
           tn_device_name(s->dev));
    printf("method      lobpcg with %s\n", tn_preconditioner_kind_name(r->precond));
    printf("setup time  %.3g s\nsolve time  %.3g s\niterations  %" PRId64 "\n", r->setup_seconds, r->solve_seconds,
           r->iterations);
    printf("residual    %.3g, true and relative: %s\n", r->residual, r->converged ? "converged" : "not converged");
    if (r->compile_seconds > 0)
        printf("compiling   %.3g s\n", r->compile_seconds);
    for (int32_t i = 0; i < s->count; i++)
        printf("%-12s%.12g\n", i ? "" : "eigenvalues", s->values[i]);
}

static int find(search *s) {
    const cli_arguments *arguments = s->arguments;
    const char *const *flags = arguments->flags;
    if (tn_sparse_load(s->dev, arguments->operands[0], &s->k) != TN_OK ||
        tn_sparse_describe(s->k, &s->info, sizeof s->info) != TN_OK ||
        (arguments->operand_count > 1 && tn_sparse_load(s->dev, arguments->operands[1], &s->m) != TN_OK))
        return cli_library_failure();
    if (!precond_load(flags + FIRST_PRECOND_FLAG, s->dev, s->info.rows, &s->precond_options))
        return STATUS_FAILED;
    s->options.guess = cli_load_vectors(s->dev, flags[GUESS], s->info.rows);
    if (!flags[PAIRS] && s->info.rows < s->count)
        s->count = (int32_t)s->info.rows;
    tn_tensor values, vectors;
    if (tn_sparse_eigh_with(s->k, s->m, s->count, &values, &vectors, &s->options) != TN_OK)
        return cli_library_failure();
    size_t bytes = (size_t)s->count * sizeof *s->values;
    s->values = malloc(bytes);
    if (!s->values)
        return cli_fail("out of memory");
    if (tn_read(values, s->values, bytes) != TN_OK || (flags[OUTPUT] && tn_save(vectors, flags[OUTPUT]) != TN_OK))
        return cli_library_failure();
    if (!arguments->json)
        print_summary(s);
    else if (cli_print_json(describe(s)) != STATUS_DONE)
        return STATUS_FAILED;
    if (s->report.converged)
        return STATUS_DONE;
    fflush(stdout);
    cli_fail("lobpcg did not converge after %" PRId64 " iterations, at a residual of %.3g", s->report.iterations,
             s->report.residual);
    return STATUS_NOT_CONVERGED;
}

static int run(const cli_arguments *arguments) {
    const char *const *flags = arguments->flags;
    search s = {arguments, .report = {.size = sizeof s.report}, .count = 6};
    tn_eigen_defaults(&s.options, sizeof s.options);
    s.options.highest = flags[HIGHEST] != NULL;
    s.options.allow_unconverged = true;
    s.options.precond_options = &s.precond_options;
    s.options.report = &s.report;
    if (!cli_count("count", flags[PAIRS], 1, &s.count) || !cli_real("rtol", flags[RTOL], &s.options.rtol) ||
        !cli_integer("max-iter", flags[MAX_ITER], &s.options.max_iterations) ||
        !precond_parse(flags + FIRST_PRECOND_FLAG, &s.options.precond, &s.precond_options))
        return STATUS_USAGE;
    if (!cli_can_save(flags[OUTPUT]) || !cli_open(arguments, true, &s.dev))
        return STATUS_FAILED;
    int status = find(&s);
    free(s.values);
    tn_sparse_free(s.k);
    tn_sparse_free(s.m);
    tn_close(s.dev);
    return status;
}

const cli_command eigen_command = {
    .name = "eigen",
    .operands = "K [M]",
    .summary = "Find the lowest eigenvalues of a sparse symmetric K, or of K x = value M x.",
    .flags = {[OUTPUT] = {"output", 'o', "FILE", "save the eigenvectors, a column each"},
              [PAIRS] = {"count", 0, "COUNT", "how many to find (default 6)"},
              [HIGHEST] = {"highest", 0, NULL, "find the highest in place of the lowest"},
              [RTOL] = {"rtol", 0, "NUMBER", "the true residual to reach, relative to the eigenvalue (default 1e-8)"},
              [MAX_ITER] = {"max-iter", 0, "COUNT", "give up after so many iterations (default 2000)"},
              [GUESS] = {"guess", 0, "FILE", "start from these vectors"},
              PRECOND_FLAGS},
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
