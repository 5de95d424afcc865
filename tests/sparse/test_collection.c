/* Real matrices of the SuiteSparse Matrix Collection, against the iteration counts of matrices.tsv. */
#include "problems.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A count is 0 where the method fails or does not apply. */
typedef struct reference {
    const char *file;
    bool definite;
    int64_t cg, bicgstab, gmres;
} reference;

static void for_each_matrix(void (*check)(const reference *r, const tn_sparse *a, tn_tensor b)) {
    /* An ordinary one, one on which CG seems to converge before it has, and one on which BiCGStab breaks down. */
    static const char always[] = "494_bus.mtx nos7.mtx jpwh_991.mtx";
    FILE *table = fopen(data_path("matrices.tsv"), "r");
    assert_non_null(table);
    char file[32], definite[16], counts[3][16], path[64];
    int checked = 0;
    while (fscanf(table, "%31s %*s %*s %15s %15s %15s %15s", file, definite, counts[0], counts[1], counts[2]) == 5) {
        if (!strstr(file, ".mtx") || (!thorough() && !strstr(always, file)))
            continue;
        reference r = {file, strcmp(definite, "yes") == 0, strtol(counts[0], NULL, 10), strtol(counts[1], NULL, 10),
                       strtol(counts[2], NULL, 10)};
        tn_sparse **a = matrix_place();
        snprintf(path, sizeof path, "matrices/%s", file);
        assert_ok(tn_sparse_load(dev, data_path(path), a));
        report = (tn_solve_report){0};
        check(&r, *a, row_sums(*a));
        if (report.size)
            print_message("%-14s %s with %s: %s after %" PRId64 " iterations\n", file, tn_method_name(report.method),
                          tn_preconditioner_kind_name(report.precond), tn_outcome_name(report.outcome),
                          report.iterations);
        checked++;
    }
    fclose(table);
    assert_true(checked >= (thorough() ? 19 : 3));
}

/* Where the textbook method fails, it is right to solve the system, and right to say that it is not solved. */
static void check_honest(const tn_sparse *a, tn_tensor b, tn_solve_options options) {
    options.allow_unconverged = true;
    options.max_iterations = 2000;
    tn_tensor x = tn_sparse_solve_with(a, b, &options);
    if (report.outcome == TN_OUTCOME_REFUSED) {
        assert_fails(x, TN_ERR_NUMERIC, "zero diagonal");
        return;
    }
    double residual = residual_of(a, x, b);
    assert_int_equal(report.converged, residual <= 1e-8);
    assert_true(residual <= 1 && fabs(report.residual - residual) <= 0.1 * residual);
    assert_int_equal(report.converged, report.message[0] == '\0');
}

static void check_count(int64_t expected) {
    if (fabs((double)(report.iterations - expected)) > 0.05 * (double)expected)
        fail_msg("%" PRId64 " iterations, not about %" PRId64, report.iterations, expected);
}

static void check_cg(const reference *r, const tn_sparse *a, tn_tensor b) {
    if (r->definite)
        assert_solves(a, b, using(TN_METHOD_CG, TN_PRECOND_JACOBI));
    if (r->cg)
        check_count(r->cg);
}

static void check_bicgstab(const reference *r, const tn_sparse *a, tn_tensor b) {
    if (r->bicgstab)
        assert_solves(a, b, using(TN_METHOD_BICGSTAB, TN_PRECOND_JACOBI));
    else if (!r->definite)
        check_honest(a, b, using(TN_METHOD_BICGSTAB, TN_PRECOND_JACOBI));
}

static void check_gmres(const reference *r, const tn_sparse *a, tn_tensor b) {
    if (strcmp(r->file, "watt_2.mtx") == 0) {
        /* A few rows fill its norm: where the table's count stops, x is wrong by 96%. */
        tn_tensor x = assert_solves(a, b, using(TN_METHOD_GMRES, TN_PRECOND_JACOBI));
        assert_same(x, tn_ones_like(x), 1e-4);
    } else if (r->gmres) {
        assert_solves(a, b, using(TN_METHOD_GMRES, TN_PRECOND_JACOBI));
        check_count(r->gmres);
    } else if (!r->definite) {
        check_honest(a, b, using(TN_METHOD_GMRES, TN_PRECOND_JACOBI));
    }
}

static void check_default(const reference *r, const tn_sparse *a, tn_tensor b) {
    (void)r;
    tn_tensor x = assert_solves(a, b, using(TN_METHOD_AUTO, TN_PRECOND_AUTO));
    assert_true(error_of(x, tn_ones_like(x)) < 1e-4 && report.error_estimate < 1e-5);
}

static void check_ilut(const reference *r, const tn_sparse *a, tn_tensor b) {
    if (thorough() && !r->definite) {
        assert_solves(a, b, using(TN_METHOD_GMRES, TN_PRECOND_ILUT));
        assert_in_range(report.iterations, 1, 60);
    }
}

static void check_stronger_preconditioners(const reference *r, const tn_sparse *a, tn_tensor b) {
    for (tn_preconditioner_kind precond = TN_PRECOND_SGS; thorough() && r->cg && precond <= TN_PRECOND_AMG; precond++) {
        if (precond == TN_PRECOND_ILU) /* which need not be definite */
            continue;
        assert_solves(a, b, using(TN_METHOD_CG, precond));
        assert_true(report.iterations < r->cg);
    }
}

static void jacobi_cg_takes_the_reference_counts(void **state) {
    (void)state;
    for_each_matrix(check_cg);
}

static void jacobi_bicgstab_solves_or_says_that_it_has_not(void **state) {
    (void)state;
    for_each_matrix(check_bicgstab);
}

static void jacobi_gmres_takes_the_reference_counts(void **state) {
    (void)state;
    for_each_matrix(check_gmres);
}

static void no_options_solve_every_matrix(void **state) {
    (void)state;
    for_each_matrix(check_default);
}

static void ilut_solves_every_unsymmetric_matrix(void **state) {
    (void)state;
    for_each_matrix(check_ilut);
}

static void the_other_preconditioners_beat_jacobi(void **state) {
    (void)state;
    for_each_matrix(check_stronger_preconditioners);
}

TEST_MAIN(SPARSE_TEST(jacobi_cg_takes_the_reference_counts),
          SPARSE_TEST(jacobi_bicgstab_solves_or_says_that_it_has_not),
          SPARSE_TEST(jacobi_gmres_takes_the_reference_counts), SPARSE_TEST(no_options_solve_every_matrix),
          SPARSE_TEST(ilut_solves_every_unsymmetric_matrix), SPARSE_TEST(the_other_preconditioners_beat_jacobi))
