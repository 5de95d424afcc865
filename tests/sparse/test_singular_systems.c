/* Null spaces, and least squares. */
#include "problems.h"

static tn_tensor centred(tn_tensor v) { return tn_sub(v, tn_mean(v, TN_ALL)); }

/* Of a right-hand side of which `part` lies in the constants. */
static tn_tensor inconsistent(tn_tensor consistent, double part) {
    return tn_add(consistent,
                  tn_mul(tn_sqrt(tn_mean(tn_square(consistent), TN_ALL)), tn_num(part / sqrt(1 - part * part))));
}

static void a_given_null_space_is_projected_out_and_reported(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = neumann_stencil(30);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor exact = centred(load_for(a)), b = inconsistent(tn_sparse_matmul(a, exact), 0.3), gradient;
    for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_FCG; method++) {
        tn_solve_options options =
            using(method, method && method != TN_METHOD_DIRECT ? TN_PRECOND_AMG : TN_PRECOND_AUTO);
        options.null_space = tn_full(dev, TN_F64, tn_shape_of(b), 7);
        tn_tensor x = tn_sparse_solve_with(a, b, &options);
        assert_string_equal(report.message, "");
        assert_true(report.residual <= 1e-8 && error_of(x, exact) < 1e-5);
        assert_true(fabs(report.null_space_part - 0.3) < 1e-12);
        assert_ok(tn_grad(tn_dot(x, b), 1, &b, &gradient));
        assert_true(error_of(gradient, tn_mul(exact, tn_num(2))) < 1e-5);
    }
}

static void a_null_space_of_two_columns_is_checked(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = matrix_of(4, 1, -1, 0, 0, -1, 1, 0, 0, 0, 0, 2, -2, 0, 0, -2, 2);
    tn_tensor b = vector_of(TN_F64, 3, 1, 4, 0);
    tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_NONE);
    options.null_space = tensor_from(TN_F64, TN_SHAPE(4, 2), DOUBLES(1, 1, 1, 1, 1, 0, 1, 0));
    assert_near(tn_sparse_solve_with(a, b, &options), 1e-12, 0.5, -0.5, 0.5, -0.5);
    options.null_space = tn_ones(dev, TN_F64, TN_SHAPE(4, 2));
    assert_fails(tn_sparse_solve_with(a, b, &options), TN_ERR_NUMERIC, "depends on those before it");
    options.null_space = vector_of(TN_F64, 1, 0, 0, 0);
    assert_fails(tn_sparse_solve_with(a, b, &options), TN_ERR_NUMERIC, "is not in it");
    options.null_space = vector_of(TN_F64, 1, 1);
    assert_fails(tn_sparse_solve_with(a, b, &options), TN_ERR_SHAPE, "the null space is f64[2]");
}

static void the_default_finds_the_constants_but_hides_no_large_inconsistency(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = neumann_stencil(30);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor exact = centred(load_for(a)), b = tn_sparse_matmul(a, exact);
    tn_solve_options options = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    assert_true(error_of(tn_sparse_solve_with(a, inconsistent(b, 1e-6), &options), exact) < 1e-10);
    assert_true(fabs(report.null_space_part - 1e-6) < 1e-12);
    assert_fails(tn_sparse_solve_with(a, inconsistent(b, 0.5), &options), TN_ERR_NOT_CONVERGED,
                 "0.5 of b is not in its range");
    assert_true(!report.converged && fabs(report.residual - 0.5) < 1e-9);
}

static void check_least_squares(tn_dtype type, int64_t rows, int64_t columns, double scale) {
    triplets t = scattered(rows, columns, 6, 1);
    tn_tensor b = seeded(type, TN_SHAPE(rows, 2), 1, -1, 1),
              exact = tn_lstsq(tn_sparse_to_dense(matrix_from(type, &t)), b);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] *= scale;
    const tn_sparse *a = matrix_from(type, &t);
    tn_solve_options options = using(TN_METHOD_LSMR, TN_PRECOND_AUTO);
    tn_tensor x = tn_sparse_solve_with(a, b, &options);
    double tolerance = type == TN_F64 ? 1e-8 : 1e-5;
    assert_true(error_of(tn_mul(x, tn_num(scale)), exact) < 100 * tolerance && report.normal_residual <= tolerance);
    assert_true(report.residual >= 0.99 * residual_of(a, x, b) && report.residual < 1.5 * residual_of(a, x, b));
    options.guess = x;
    assert_same(tn_sparse_solve_with(a, b, &options), x, 0);
}

static void lsmr_finds_the_shortest_x_of_least_residual(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_least_squares(TN_F64, 200, 50, 1);
    check_least_squares(TN_F64, 40, 150, 1);
    check_least_squares(TN_F32, 200, 50, 1);
    check_least_squares(TN_F64, 200, 50, 1e170);
    check_least_squares(TN_F64, 200, 50, 1e-170);
    tn_solve_options options = using(TN_METHOD_LSMR, TN_PRECOND_AUTO);
    tn_tensor b = vector_of(TN_F64, 1, 2, 6), x = tn_sparse_solve_with(matrix_of(3, 1, 1, 1, 1, 1, 1), b, &options),
              gradient;
    assert_near(x, 1e-12, 1.5, 1.5);
    assert_status(tn_grad(tn_sum(x, TN_ALL), 1, &b, &gradient), TN_ERR_UNSUPPORTED, "no gradient");
}

static void lsmr_scales_columns_that_are_in_other_units(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = scattered(600, 200, 6, 1);
    tn_tensor b = seeded(TN_F64, TN_SHAPE(600), 2, -1, 1), units = tn_exp(seeded(TN_F64, TN_SHAPE(200), 3, -12, 12));
    const tn_sparse *even = matrix_from(TN_F64, &t);
    tn_sparse **uneven = matrix_place();
    assert_ok(tn_sparse_scale(even, TN_NONE, units, uneven));
    tn_solve_options options = using(TN_METHOD_LSMR, TN_PRECOND_AUTO);
    tn_tensor x = tn_sparse_solve_with(even, b, &options);
    assert_int_equal(report.precond, TN_PRECOND_NONE);
    assert_same(tn_mul(tn_sparse_solve_with(*uneven, b, &options), units), x, 1e-6);
    assert_true(report.precond == TN_PRECOND_JACOBI && report.iterations < 100);
}

TEST_MAIN(SPARSE_TEST(lsmr_scales_columns_that_are_in_other_units),
          SPARSE_TEST(a_given_null_space_is_projected_out_and_reported),
          SPARSE_TEST(a_null_space_of_two_columns_is_checked),
          SPARSE_TEST(the_default_finds_the_constants_but_hides_no_large_inconsistency),
          SPARSE_TEST(lsmr_finds_the_shortest_x_of_least_residual))
