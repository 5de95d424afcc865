/* Tenon's side of the multigrid suite. The inputs are a matrix's CSR arrays, b, and perhaps one more. */
#include "harness/harness.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STARTS, COLUMNS, VALUES, LOAD, COORDINATES, LAST_VALUES = COORDINATES };

static tn_sparse *pattern;

static tn_status from_csr(const job *j, tn_tensor values, tn_sparse **out) {
    int64_t n = tn_count(j->inputs[LOAD]);
    return tn_sparse_from_csr(TN_SHAPE(n, n), j->inputs[STARTS], j->inputs[COLUMNS], values, out);
}

static tn_status make_pattern(job *j) { return from_csr(j, j->inputs[VALUES], &pattern); }

static void free_pattern(job *j) {
    (void)j;
    tn_sparse_free(pattern);
}

static tn_tensor cg(const job *j, const tn_sparse *a, const tn_preconditioner *m, tn_tensor guess,
                    int64_t *iterations) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_CG;
    options.precond = TN_PRECOND_NONE;
    options.preconditioner = m;
    options.guess = guess;
    options.report = &report;
    tn_tensor x = tn_sparse_solve_with(a, j->inputs[LOAD], &options);
    *iterations += report.iterations;
    return x;
}

/* A new matrix, of which nothing is known yet, and the kind of preconditioner that the first number names. */
static void set_up(const job *j, tn_sparse **a, tn_preconditioner **m) {
    tn_preconditioner_kind kind = (tn_preconditioner_kind)j->numbers[0];
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    options.coordinates = kind == TN_PRECOND_AMG ? j->inputs[COORDINATES] : TN_NONE;
    tn_sparse_from_pattern(pattern, j->inputs[VALUES], a);
    tn_preconditioner_create_with(*a, kind, m, &options);
    tn_sync(j->dev);
}

static tn_tensor solve(job *j) {
    tn_sparse *a;
    tn_preconditioner *m;
    tn_preconditioner_info info = {0};
    int64_t iterations = 0;
    double start = now();
    set_up(j, &a, &m);
    double seconds = now() - start;
    tn_tensor x = cg(j, a, m, TN_NONE, &iterations);
    tn_preconditioner_describe(m, &info, sizeof info);
    (void)snprintf(j->note, sizeof j->note, "setup %.3g ms, %d grids, %.0f MB, %" PRId64 " iterations", 1e3 * seconds,
                   (int)info.levels, (double)info.bytes / 1e6, iterations);
    tn_preconditioner_free(m);
    tn_sparse_free(a);
    return x;
}

/* The launches of the kernels whose names begin with one word. */
typedef struct account {
    char name[32];
    int launches;
    double seconds;
} account;

enum { ACCOUNTS = 64 };

static void charge(const char *kernel, double seconds, void *accounts) {
    account *a = accounts, own = {.launches = 0};
    (void)snprintf(own.name, sizeof own.name, "%.*s", (int)strcspn(kernel, " "), kernel);
    for (int i = 1; i < ACCOUNTS && a->launches && strcmp(a->name, own.name) != 0; i++)
        a++;
    memcpy(a->name, own.name, sizeof own.name);
    a->launches++;
    a->seconds += seconds;
}

static int by_time(const void *left, const void *right) {
    double a = ((const account *)left)->seconds, b = ((const account *)right)->seconds;
    return (a < b) - (a > b);
}

static void print_accounts(const char *what, account *accounts) {
    account total = {.launches = 0};
    qsort(accounts, ACCOUNTS, sizeof *accounts, by_time);
    for (const account *a = accounts; a < accounts + ACCOUNTS && a->launches; a++) {
        fprintf(stderr, "%s %.2f (%d), ", a->name, 1e3 * a->seconds, a->launches);
        total.launches += a->launches;
        total.seconds += a->seconds;
    }
    fprintf(stderr, "in all %.2f ms (%d kernels) for %s\n", 1e3 * total.seconds, total.launches, what);
}

/* Says where the device's time goes, once all is compiled. What the setup takes beyond that is the host's. */
static void profile_and_finish(job *j) {
    account setup[ACCOUNTS] = {0}, iteration[ACCOUNTS] = {0};
    tn_sparse *a = NULL;
    tn_preconditioner *m = NULL;
    if (j->numbers[0] == TN_PRECOND_AMG) {
        tn_profile(j->dev, charge, setup);
        set_up(j, &a, &m);
        tn_profile(j->dev, charge, iteration);
        cg(j, a, m, TN_NONE, &(int64_t){0});
        tn_profile(j->dev, NULL, NULL);
        print_accounts("the setup", setup);
        print_accounts("the solve", iteration);
    }
    tn_preconditioner_free(m);
    tn_sparse_free(a);
    free_pattern(j);
}

/* The first number says what is made afresh in each step, and the second how many there are. */
static tn_tensor steps(job *j) {
    enum { NOTHING, PRECONDITIONER, MATRIX };
    int fresh = (int)j->numbers[0], count = (int)j->numbers[1];
    tn_tensor x = tn_zeros_like(j->inputs[LOAD]), first = j->inputs[VALUES], last = j->inputs[LAST_VALUES];
    tn_preconditioner *m = NULL;
    int64_t iterations = 0;
    for (int step = 0; step < count; step++) {
        tn_scope scope = tn_scope_begin();
        double time = (double)step / (count - 1);
        tn_tensor values = tn_add(tn_mul(first, tn_num(1 - time)), tn_mul(last, tn_num(time)));
        tn_sparse *a;
        tn_preconditioner *old = m;
        if (fresh == MATRIX)
            from_csr(j, values, &a);
        else
            tn_sparse_from_pattern(pattern, values, &a);
        if (fresh == NOTHING && old)
            tn_preconditioner_refresh(old, a, &m);
        else
            tn_preconditioner_create(a, TN_PRECOND_AMG, &m);
        tn_preconditioner_free(old);
        tn_assign(x, cg(j, a, m, x, &iterations));
        tn_sparse_free(a);
        if (tn_scope_end(scope) != TN_OK)
            break;
    }
    tn_preconditioner_free(m);
    (void)snprintf(j->note, sizeof j->note, "%" PRId64 " iterations", iterations);
    return x;
}

int main(void) {
    return serve((workload[]){{.name = "solve", .start = make_pattern, .run = solve, .finish = profile_and_finish},
                              {.name = "steps", .start = make_pattern, .run = steps, .finish = free_pattern},
                              {0}});
}
