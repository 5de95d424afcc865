/* Each way for a solve to fail has its own message, and none passes for convergence. */
#include "problems.h"

#include <string.h>

static tn_tensor solve(const tn_sparse *a, tn_tensor b, tn_solve_options options) {
    return tn_sparse_solve_with(a, b, &options);
}

/* The solve must end so, as an error; and where that is allowed, with a finite x no worse than zero. */
static void check_falls_short(const tn_sparse *a, tn_tensor b, tn_solve_options options, tn_outcome outcome,
                              tn_status status, const char *words) {
    assert_fails(solve(a, b, options), status, words);
    assert_string_equal(tn_outcome_name(report.outcome), tn_outcome_name(outcome));
    options.allow_unconverged = true;
    double residual = residual_of(a, solve(a, b, options), b);
    assert_false(report.converged);
    assert_non_null(strstr(report.message, words));
    assert_true(residual <= 1 && fabs(report.residual - residual) <= 0.01 * residual);
}

static void wrong_shapes_and_options(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 4, 1, 1, 3);
    tn_tensor b = vector_of(TN_F64, 6, 7);
    assert_fails(tn_sparse_solve(matrix_of(2, 1, 2, 3, 4, 5, 6), b), TN_ERR_SHAPE, "not square");
    assert_fails(tn_sparse_solve(a, vector_of(TN_F64, 1, 2, 3)), TN_ERR_SHAPE, "right-hand side has the wrong length");
    assert_fails(tn_sparse_solve(a, vector_of(TN_F32, 1, 2)), TN_ERR_TYPE, "the matrix is f64");
    assert_fails(tn_operator_solve(NULL, b), TN_ERR_ARGUMENT, "NULL");

    const tn_solve_options usual = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    tn_solve_options bad[] = {usual, usual, usual, usual, usual, usual};
    bad[0].rtol = NAN;
    bad[1].max_iterations = -1;
    bad[2].restart = 0;
    bad[3].shadows = 33;
    bad[4].method = (tn_method)99;
    bad[5].eigenvalues[1] = 1;
    const char *words[] = {"NaN", "iteration limit", "restart", "shadows", "no method", "eigenvalues"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_fails(solve(a, b, bad[i]), TN_ERR_ARGUMENT, words[i]);
        assert_true(report.outcome == TN_OUTCOME_REFUSED && strstr(report.message, words[i]));
    }
    tn_solve_options options = usual;
    options.guess = vector_of(TN_F64, 1);
    assert_fails(solve(a, b, options), TN_ERR_SHAPE, "initial guess");
    tn_preconditioner **other = preconditioner_place();
    assert_ok(tn_preconditioner_create(matrix_of(1, 2), TN_PRECOND_JACOBI, other));
    options.preconditioner = *other;
    assert_fails(solve(a, b, options), TN_ERR_SHAPE, "the preconditioner has 1 rows");
}

static void a_nan_is_traced_to_its_source(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 4, 1, 1, 3);
    tn_solve_options options = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    options.allow_unconverged = true;
    assert_fails(solve(matrix_of(2, 4, 1, 1, NAN), vector_of(TN_F64, 6, 7), options), TN_ERR_NUMERIC,
                 "matrix holds a NaN or an infinity in row 1");
    assert_fails(solve(a, vector_of(TN_F64, NAN, 7), options), TN_ERR_NUMERIC, "right-hand side holds a NaN");
    assert_int_equal(report.outcome, TN_OUTCOME_NOT_FINITE);
    options.guess = vector_of(TN_F64, 1, INFINITY);
    assert_fails(solve(a, vector_of(TN_F64, 6, 7), options), TN_ERR_NUMERIC, "initial guess");
}

static tn_tensor make_nan(tn_tensor v, void *user) {
    (void)user;
    return tn_mul(v, tn_num(NAN));
}

static tn_tensor shorten(tn_tensor v, void *user) {
    (void)user;
    return tn_slice_axis(v, 0, 1, 0);
}

/* It works `*calls` times. */
static tn_tensor give_up(tn_tensor v, void *calls) {
    return --*(int *)calls < 0 ? tn_fail(TN_ERR_IO, "out of paper") : v;
}

static void callbacks_that_go_wrong(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 1, 20);
    tn_tensor b = seeded(TN_F64, TN_SHAPE(20), 1, -1, 1);
    tn_linear_callback callbacks[] = {make_nan, shorten, give_up};
    tn_preconditioner **m[3];
    int calls;
    for (int i = 0; i < 3; i++)
        assert_ok(tn_preconditioner_from_callback(callbacks[i], &calls, m[i] = preconditioner_place()));
    for (tn_method method = TN_METHOD_CG; method <= TN_METHOD_CHEBYSHEV; method++) {
        tn_solve_options options = using(method, TN_PRECOND_AUTO);
        options.preconditioner = *m[0];
        check_falls_short(a, b, options, TN_OUTCOME_NOT_FINITE, TN_ERR_NUMERIC, "met a NaN");
        options.allow_unconverged = true;
        options.preconditioner = *m[1];
        assert_fails(solve(a, b, options), TN_ERR_SHAPE, "the preconditioner returned f64[1] for f64[20]");
        options.preconditioner = *m[2];
        calls = 4;
        assert_fails(solve(a, b, options), TN_ERR_IO, "out of paper");
        assert_false(report.converged);
    }
}

static void a_zero_diagonal_or_pivot_is_named_by_its_row(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 0, 2, 3, 0);
    tn_tensor b = vector_of(TN_F64, 4, 3);
    const tn_preconditioner_kind dividing[] = {TN_PRECOND_JACOBI, TN_PRECOND_SGS, TN_PRECOND_AMG};
    for (int i = 0; i < 3; i++)
        assert_fails(solve(a, b, using(TN_METHOD_GMRES, dividing[i])), TN_ERR_NUMERIC, "row 0 has a zero diagonal");
    assert_status(
        tn_preconditioner_create(matrix_of(3, 1, 1, 0, 1, 1, 1, 0, 1, 1), TN_PRECOND_ILU, preconditioner_place()),
        TN_ERR_NUMERIC, "zero pivot in row 1");
    assert_near(assert_solves(a, b, using(TN_METHOD_GMRES, TN_PRECOND_NONE)), 1e-12, 1, 2);
    assert_near(assert_solves(a, b, using(TN_METHOD_GMRES, TN_PRECOND_AUTO)), 1e-12, 1, 2);
    assert_non_null(strstr(report.earlier, "gmres with jacobi: jacobi divides by the diagonal"));
}

/* Poisson's matrix, with some eigenvalues moved below zero. Its diagonal is still positive. */
static const tn_sparse *helmholtz(void) {
    triplets t = stencil(2, 8, 0);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] -= t.row[k] == t.column[k];
    return matrix_from(TN_F64, &t);
}

static void cg_refuses_what_is_unsymmetric_or_indefinite(void **state) {
    (void)state;
    tn_solve_options cg = using(TN_METHOD_CG, TN_PRECOND_NONE);
    tn_tensor b = vector_of(TN_F64, 1, 2), long_b = seeded(TN_F64, TN_SHAPE(64), 1, -1, 1);
    assert_fails(solve(matrix_of(2, 4, 1, 2, 3), b, cg), TN_ERR_NUMERIC, "unsymmetric: row 0");
    assert_fails(solve(matrix_of(2, 4, 1, 1, -3), b, cg), TN_ERR_NUMERIC,
                 "indefinite: the diagonal is of another sign");
    check_falls_short(helmholtz(), long_b, cg, TN_OUTCOME_INDEFINITE, TN_ERR_NUMERIC, "indefinite");
    assert_status(tn_preconditioner_create(matrix_of(2, 1, 2, 2, 1), TN_PRECOND_FSAI, preconditioner_place()),
                  TN_ERR_NUMERIC, "indefinite");
    if (!thorough())
        skip();
    check_falls_short(matrix_of(2, 1, 2, 2, 1), vector_of(TN_F64, 1, 0), cg, TN_OUTCOME_INDEFINITE, TN_ERR_NUMERIC,
                      "indefinite");
    assert_solves(helmholtz(), long_b, using(TN_METHOD_CR, TN_PRECOND_NONE));
    assert_solves(helmholtz(), long_b, using(TN_METHOD_AUTO, TN_PRECOND_JACOBI));
    assert_non_null(strstr(report.earlier, "cg with jacobi: indefinite"));
}

static void the_iteration_limit_is_kept_exactly(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 8);
    for (tn_method method = thorough() ? TN_METHOD_AUTO : TN_METHOD_CG;
         method <= (thorough() ? TN_METHOD_CHEBYSHEV : TN_METHOD_CG); method++)
        for (int64_t limit = 0; limit <= 7; limit += 7) {
            tn_solve_options options = using(method, TN_PRECOND_NONE);
            options.max_iterations = limit;
            options.restart = 3;
            check_falls_short(a, seeded(TN_F64, TN_SHAPE(64), 1, -1, 1), options, TN_OUTCOME_ITERATION_LIMIT,
                              TN_ERR_NOT_CONVERGED, "iteration limit");
            assert_int_equal(report.iterations, limit);
        }
}

/* On a line, CG's residual does not fall until news of the ends has reached the middle. Its error falls all along. */
static void cg_yields_only_to_a_rival_that_is_faster(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 1, 3000);
    tn_tensor b = tn_ones(dev, TN_F64, TN_SHAPE(3000));
    assert_solves(a, b, using(TN_METHOD_CG, TN_PRECOND_AUTO));
    assert_string_equal(report.earlier, "cg with jacobi: too slow\n");
    assert_true(report.precond == TN_PRECOND_AMG && report.iterations < 500);
    assert_solves(a, b, using(TN_METHOD_AUTO, TN_PRECOND_JACOBI));
    assert_true(report.method == TN_METHOD_CG && report.iterations >= 1500);
}

/* The recurrence reaches the tolerance, which no x in f32 does. */
static void no_false_convergence_in_f32(void **state) {
    (void)state;
    tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_NONE);
    options.rtol = 1e-7;
    check_falls_short(poisson(TN_F32, 1, 200), seeded(TN_F32, TN_SHAPE(200), 0, 1.0 / 3, 1.0 / 3), options,
                      TN_OUTCOME_STAGNATED, TN_ERR_NOT_CONVERGED, "stagnated");
    assert_true(report.residual < 1e-3);
}

/* The two products in the first row round to the same number, so the residual of the guess looks like zero. */
static void no_false_convergence_by_rounding_in_the_residual(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 0x1p40 + 0x1p10, -0x1p40, 0, 1);
    tn_solve_options options = using(TN_METHOD_GMRES, TN_PRECOND_NONE);
    options.guess = vector_of(TN_F64, 1 + 0x1p-30, 1 + 0x1p-29);
    options.max_iterations = 0;
    assert_fails(solve(a, vector_of(TN_F64, 0, 1 + 0x1p-29), options), TN_ERR_NOT_CONVERGED, "did not converge");
    assert_true(fabs(report.residual / 0x1p-20 - 1) < 1e-6);
}

/* Boundary values by a penalty: the last row alone is 1e30 times the rest of the residual. */
static void no_false_convergence_when_a_few_rows_fill_the_norm(void **state) {
    (void)state;
    for (int i = 0; i < (thorough() ? 4 : 1); i++) {
        triplets t = stencil(1, 10, 0);
        t.value[0] = t.value[t.count - 2] = i < 2 ? 1e30 : 1.2345e17;
        tn_dtype type = i % 2 ? TN_F32 : TN_F64;
        const tn_sparse *a = matrix_from(type, &t);
        tn_tensor b = tensor_from(type, TN_SHAPE(10), DOUBLES(0, 0, 0, 0, 0, 0, 0, 0, 0, 9 * t.value[0]));
        for (tn_method method = TN_METHOD_AUTO; method <= (thorough() ? TN_METHOD_CHEBYSHEV : TN_METHOD_CG); method++) {
            tn_solve_options options = using(method, method ? TN_PRECOND_JACOBI : TN_PRECOND_AUTO);
            tn_tensor error = tn_sub(assert_solves(a, b, options), tn_arange(dev, type, 0, 10, 1));
            assert_true(values_of(tn_max(tn_abs(error), TN_ALL))[0] < (i % 2 ? 5e-3 : 5e-6));
            double tolerance = i % 2 ? 1e-5 : 1e-8;
            assert_true(report.scaled_residual <= (method == TN_METHOD_CG ? tolerance : sqrt(tolerance)));
        }
        tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_JACOBI);
        options.max_iterations = 1;
        assert_fails(solve(a, b, options), TN_ERR_NOT_CONVERGED, "row-scaled residual of 0.25");
    }
}

/* No x removes b's part in the null space. CG gets down to it, and then diverges. */
static void check_best_x(const tn_sparse *neumann, tn_tensor b) {
    b = tn_sub(b, tn_mean(b, TN_ALL));
    b = tn_add(b, tn_mul(tn_sqrt(tn_mean(tn_square(b), TN_ALL)), tn_num(1e-6)));
    double history[200], least = 1;
    tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_AMG);
    options.allow_unconverged = true;
    double residual = residual_of(neumann, solve(neumann, b, options), b);
    assert_false(report.converged);
    if (!(residual < 2e-6))
        fail_msg("the residual is %g", residual);
    options.history = history;
    options.history_capacity = 200;
    solve(neumann, b, options);
    /* After its first minimum the recurrence drifts, even below the 1e-6 that no x can beat. */
    for (size_t i = 1; i < report.history_count && history[i] < least; i++)
        least = history[i];
    assert_true(residual <= least / 0.9);
}

/* What follows the divergence is a matter of rounding. In about one solve of four the recurrence falls again. */
static void the_best_x_of_a_pass_that_diverges_is_kept(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = neumann_stencil(48);
    const tn_sparse *neumann = matrix_from(TN_F64, &t);
    for (uint64_t seed = 1; seed <= 6; seed++)
        check_best_x(neumann, seeded(TN_F64, TN_SHAPE(t.rows), seed, -1, 1));
}

static void gmres_stagnates_on_a_cyclic_shift(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = no_triplets(40, 40, 40);
    for (int64_t i = 0; i < 40; i++)
        put(&t, (i + 1) % 40, i, 1);
    tn_tensor b = tn_ravel(tn_eye(dev, TN_F64, 1, 40, 0));
    tn_solve_options options = using(TN_METHOD_GMRES, TN_PRECOND_NONE);
    check_falls_short(matrix_from(TN_F64, &t), b, options, TN_OUTCOME_STAGNATED, TN_ERR_NOT_CONVERGED, "stagnated");
    options.restart = 40;
    assert_solves(matrix_from(TN_F64, &t), b, options);
}

/* On a rotation, BiCGStab's second half step is always of length zero. */
static void a_breakdown_is_named_and_another_method_mends_it(void **state) {
    (void)state;
    const tn_sparse *rotation = matrix_of(2, 0, 1, -1, 0), *swap = matrix_of(2, 0, 1, 1, 0);
    tn_tensor b = vector_of(TN_F64, 1, 0);
    check_falls_short(rotation, b, using(TN_METHOD_BICGSTAB, TN_PRECOND_NONE), TN_OUTCOME_BREAKDOWN, TN_ERR_NUMERIC,
                      "breakdown");
    assert_near(assert_solves(rotation, b, using(TN_METHOD_AUTO, TN_PRECOND_NONE)), 1e-8, 0, 1);
    assert_string_equal(report.earlier, "bicgstab with none: breakdown\n");
    if (thorough())
        check_falls_short(swap, b, using(TN_METHOD_CR, TN_PRECOND_NONE), TN_OUTCOME_BREAKDOWN, TN_ERR_NUMERIC,
                          "breakdown");
}

static void a_singular_system_is_solved_only_if_it_has_a_solution(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(1, 600, 0), nothing = no_triplets(600, 600, 0);
    t.value[0] = t.value[t.count - 2] = 1;
    const tn_sparse *neumann = matrix_from(TN_F64, &t);
    tn_tensor b = seeded(TN_F64, TN_SHAPE(600), 1, 0, 1);
    assert_solves(neumann, tn_sub(b, tn_mean(b, TN_ALL)), using(TN_METHOD_CG, TN_PRECOND_AMG));
    for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_CHEBYSHEV; method++) {
        tn_solve_options options = using(method, TN_PRECOND_NONE);
        options.allow_unconverged = true;
        options.max_iterations = 1500;
        assert_true(residual_of(neumann, solve(neumann, b, options), b) <= 1 && !report.converged);
        assert_true(residual_of(neumann, solve(matrix_from(TN_F64, &nothing), b, options), b) == 1);
        assert_false(report.converged);
    }
}

TEST_MAIN(SPARSE_TEST(wrong_shapes_and_options), SPARSE_TEST(a_nan_is_traced_to_its_source),
          SPARSE_TEST(callbacks_that_go_wrong), SPARSE_TEST(a_zero_diagonal_or_pivot_is_named_by_its_row),
          SPARSE_TEST(cg_refuses_what_is_unsymmetric_or_indefinite), SPARSE_TEST(the_iteration_limit_is_kept_exactly),
          SPARSE_TEST(cg_yields_only_to_a_rival_that_is_faster), SPARSE_TEST(no_false_convergence_in_f32),
          SPARSE_TEST(no_false_convergence_by_rounding_in_the_residual),
          SPARSE_TEST(no_false_convergence_when_a_few_rows_fill_the_norm),
          SPARSE_TEST(the_best_x_of_a_pass_that_diverges_is_kept), SPARSE_TEST(gmres_stagnates_on_a_cyclic_shift),
          SPARSE_TEST(a_breakdown_is_named_and_another_method_mends_it),
          SPARSE_TEST(a_singular_system_is_solved_only_if_it_has_a_solution))
