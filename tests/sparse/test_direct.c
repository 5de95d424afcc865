/* The direct solver, and what the default chooses. */
#include "problems.h"

#include "base/memory.h"
#include <string.h>

static tn_solve_options directly(void) { return using(TN_METHOD_DIRECT, TN_PRECOND_AUTO); }
static tn_solve_options by_default(void) { return using(TN_METHOD_AUTO, TN_PRECOND_AUTO); }

static void it_pivots_and_refines(void **state) {
    (void)state;
    assert_near(assert_solves(matrix_of(2, 0, 2, 3, 0), vector_of(TN_F64, 4, 3), directly()), 1e-15, 1, 2);
    if (!thorough())
        skip();
    assert_near(assert_solves(matrix_of(3, 0, 1, 2, 1, 0, 3, 2, 3, 0), vector_of(TN_F64, 8, 10, 8), directly()), 1e-15,
                1, 2, 3);
    /* Hilbert's matrix of order 9, in integers. Its condition number is 5e11. */
    triplets t = no_triplets(9, 9, 81);
    for (int64_t k = 0; k < 81; k++)
        put(&t, k / 9, k % 9, 12252240.0 / (double)(int)(k / 9 + k % 9 + 1));
    const tn_sparse *hilbert = matrix_from(TN_F64, &t), *single = poisson(TN_F32, 2, 20);
    tn_tensor x = assert_solves(hilbert, row_sums(hilbert), directly());
    assert_true(error_of(x, tn_ones_like(x)) < 1e-9 && error_of(x, tn_ones_like(x)) <= report.error_estimate);
    assert_solves(single, load_for(single), directly());
}

static void one_factorisation_serves_many_solves_a_refresh_and_gradients(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets calm = stencil(2, 20, 0.1), windy = stencil(2, 20, 3);
    const tn_sparse *a = matrix_from(TN_F64, &calm), *other = matrix_from(TN_F64, &windy);
    tn_solve_options options = by_default();
    options.preconditioner = made(a, TN_PRECOND_DIRECT, usual_options());
    tn_tensor b = load_for(a), weights = seeded(TN_F64, tn_shape_of(b), 2, -1, 1), gradient;
    assert_solves(a, seeded(TN_F64, TN_SHAPE(400, 70), 1, -1, 1), options);
    assert_true(report.method == TN_METHOD_DIRECT && report.iterations <= 2 && report.residual < 1e-14);

    tn_preconditioner **refreshed = preconditioner_place();
    tn_sparse **transposed = matrix_place();
    assert_ok(tn_preconditioner_refresh(options.preconditioner, other, refreshed));
    options.preconditioner = *refreshed;
    assert_ok(tn_grad(tn_dot(assert_solves(other, b, options), weights), 1, &b, &gradient));
    assert_true(report.iterations <= 2 && report.residual < 1e-14);
    assert_ok(tn_sparse_transpose(other, transposed));
    assert_true(residual_of(*transposed, gradient, weights) < 1e-14);
}

static void a_singular_matrix_is_named(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = matrix_of(2, 1, 2, 2, 4);
    tn_solve_options options = by_default();
    assert_solves(a, vector_of(TN_F64, 1, 2), options);
    assert_fails(tn_sparse_solve_with(a, vector_of(TN_F64, 1, 0), &options), TN_ERR_NOT_CONVERGED,
                 "the matrix is singular");
    assert_true(strstr(report.message, "direct stagnated") &&
                report.residual < 0.9); /* the first cause, and the best x */
    options = directly();
    assert_fails(tn_sparse_solve_with(matrix_of(2, 0, 0, 0, 0), vector_of(TN_F64, 1, 0), &options), TN_ERR_NUMERIC,
                 "singular");
    options.precond = TN_PRECOND_JACOBI;
    assert_fails(tn_sparse_solve_with(a, vector_of(TN_F64, 1, 2), &options), TN_ERR_ARGUMENT,
                 "takes no preconditioner");
}

static void a_tolerance_beyond_the_precision_still_gives_an_estimate(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 1, 2000);
    tn_solve_options options = by_default();
    options.rtol = 1e-14;
    assert_fails(tn_sparse_solve_with(a, load_for(a), &options), TN_ERR_NOT_CONVERGED, "see the error estimate");
    assert_true(report.error_estimate < 1e-15 && report.iterations < 20);
}

static void the_default_factors_what_is_cheap_and_iterates_on_a_large_solid(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *small = poisson(TN_F64, 2, 30), *solid = poisson(TN_F64, 3, 32);
    assert_solves(small, load_for(small), by_default());
    assert_true(report.method == TN_METHOD_DIRECT && report.earlier[0] == '\0');
    tn_tensor exact = load_for(solid), x = assert_solves(solid, tn_sparse_matmul(solid, exact), by_default());
    assert_true(report.method == TN_METHOD_CG && error_of(x, exact) <= report.error_estimate &&
                report.error_estimate < 1e-5);

    triplets t = stencil(2, 200, 0);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] -= 0.1 * (t.row[k] == t.column[k]);
    const tn_sparse *helmholtz = matrix_from(TN_F64, &t);
    assert_solves(helmholtz, load_for(helmholtz), by_default());
    assert_true(report.method == TN_METHOD_DIRECT && report.iterations < 300);
}

static void the_estimate_sees_an_error_that_the_residual_hides(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 1, 200);
    tn_tensor exact = tn_add(tn_ones(dev, TN_F64, TN_SHAPE(200)), load_for(a)), b = tn_sparse_matmul(a, exact);
    tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_NONE);
    options.rtol = 1e-2;
    double error = error_of(assert_solves(a, b, options), exact);
    assert_true(error > 0.5 && isnan(report.error_estimate));
    options.estimate_error = true;
    assert_true(error_of(assert_solves(a, b, options), exact) < error && report.error_estimate > error / 2);
}

static void cg_takes_identity_rows_and_an_asymmetry_of_rounding(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *whole = poisson(TN_F64, 2, 40);
    triplets held = stencil(2, 40, 0), rounded = stencil(2, 40, 1e-7);
    for (int64_t k = 0; k < held.count; k++)
        held.value[k] = held.row[k] % 40 == 0 || held.row[k] < 40 ? held.row[k] == held.column[k] : -held.value[k];
    for (tn_preconditioner_kind precond = TN_PRECOND_JACOBI; precond <= TN_PRECOND_AMG; precond += 5) {
        assert_solves(whole, load_for(whole), using(TN_METHOD_CG, precond));
        int64_t symmetric = report.iterations;
        for (int i = 0; i < 2; i++) {
            assert_solves(matrix_from(TN_F64, i ? &held : &rounded), load_for(whole), using(TN_METHOD_AUTO, precond));
            assert_true(report.method == TN_METHOD_CG && report.iterations <= symmetric + symmetric / 8 + 1);
        }
    }
}

static void running_out_of_memory_in_a_setup_is_an_error(void **state) {
    (void)state;
    if (!on_host())
        skip();
    triplets t = stencil(2, 5, 0.3);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor b = load_for(a);
    const tn_preconditioner_kind kinds[] = {TN_PRECOND_AUTO, TN_PRECOND_ILUT, TN_PRECOND_SPAI, TN_PRECOND_SCHWARZ,
                                            TN_PRECOND_AMG};
    tn_preconditioner_options small = usual_options();
    small.coarse_rows = small.subdomain_rows = 9;
    for (size_t i = 0; i < TN__COUNT(kinds); i++)
        for (int64_t calls = 0, was_reached = 1; was_reached; calls++) {
            tn_solve_options options = using(TN_METHOD_AUTO, kinds[i]);
            options.precond_options = &small;
            tn_scope scope = tn_scope_begin();
            tn__fail_allocation_after(calls);
            tn_tensor x = tn_sparse_solve_with(a, b, &options);
            was_reached = tn__fail_allocation_after(-1) < 0;
            assert_true(tn_check(x) == TN_OK ? residual_of(a, x, b) <= 1e-8
                                             : tn_check(x) == TN_ERR_MEMORY && was_reached);
            tn_scope_end(scope);
            calls += calls / 50;
        }
}

TEST_MAIN(SPARSE_TEST(it_pivots_and_refines), SPARSE_TEST(one_factorisation_serves_many_solves_a_refresh_and_gradients),
          SPARSE_TEST(a_singular_matrix_is_named),
          SPARSE_TEST(a_tolerance_beyond_the_precision_still_gives_an_estimate),
          SPARSE_TEST(the_default_factors_what_is_cheap_and_iterates_on_a_large_solid),
          SPARSE_TEST(the_estimate_sees_an_error_that_the_residual_hides),
          SPARSE_TEST(cg_takes_identity_rows_and_an_asymmetry_of_rounding),
          SPARSE_TEST(running_out_of_memory_in_a_setup_is_an_error))
