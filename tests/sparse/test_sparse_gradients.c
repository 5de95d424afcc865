/* Gradients of products, solves and matrix algebra, by vectors and by the values of triplets. */
#include "differences.h"
#include "problems.h"

#include <string.h>

static const tn_sparse *pattern;
static tn_solve_options options;

/* Makes the pattern that of a grid, with two duplicates, and returns its values. */
static tn_tensor grid_values(double wind) {
    triplets grid = stencil(2, 5, wind), t = no_triplets(25, 25, grid.count + 2);
    put(&t, 24, 24, 0.5);
    for (int64_t k = 0; k < grid.count; k++)
        put(&t, grid.row[k], grid.column[k], grid.value[k] * 1.1);
    put(&t, 3, 3, 0.25);
    pattern = matrix_from(TN_F64, &t);
    options = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    options.rtol = 1e-13;
    return tn_from(dev, TN_F64, TN_SHAPE(t.count), t.value);
}

static tn_tensor vector(void) { return seeded(TN_F64, TN_SHAPE(25), 1, -1, 1); }
static tn_tensor block(void) { return seeded(TN_F64, TN_SHAPE(25, 3), 1, -1, 1); }

/* The matrix is freed before the gradient is asked for: its results keep it alive. */
static tn_tensor product(tn_tensor values, tn_tensor x) {
    tn_sparse *a;
    assert_ok(tn_sparse_from_pattern(pattern, values, &a));
    tn_tensor y = tn_sparse_matmul(a, x);
    tn_sparse_free(a);
    return y;
}

static tn_tensor solution(tn_tensor values, tn_tensor b) {
    tn_sparse *a;
    assert_ok(tn_sparse_from_pattern(pattern, values, &a));
    tn_tensor x = tn_sparse_solve_with(a, b, &options);
    tn_sparse_free(a);
    return x;
}

static void of_a_product(void **state) {
    (void)state;
    check_gradients(product, grid_values(0.3), vector());
    if (thorough())
        check_gradients(product, grid_values(0.3), block());
}

static void of_a_solve(void **state) {
    (void)state;
    tn_tensor values = grid_values(0.3);
    options.precond = TN_PRECOND_NONE;
    check_gradients(solution, values, vector());
    if (!thorough())
        skip();
    check_gradients(solution, grid_values(0), vector());
    check_gradients(solution, grid_values(0.3), block());
    assert_ok(tn_preconditioner_create(pattern, TN_PRECOND_ILU, (tn_preconditioner **)&options.preconditioner));
    *preconditioner_place() = (tn_preconditioner *)options.preconditioner;
    check_gradients(solution, values, vector());
}

static function_of_two *differentiated;

static tn_tensor both_gradients(tn_tensor values, tn_tensor v) {
    tn_tensor gradients[2];
    assert_ok(tn_grad(tn_sum(tn_square(differentiated(values, v)), TN_ALL), 2, (tn_tensor[]){values, v}, gradients));
    return tn_concat(2, gradients, 0);
}

static void of_gradients(void **state) {
    (void)state;
    if (!thorough())
        skip();
    differentiated = product;
    check_gradients(both_gradients, grid_values(0.3), vector());
    differentiated = solution;
    check_gradients(both_gradients, grid_values(0.3), vector());
}

/* Every call that makes a matrix of others, one after another. */
static tn_tensor algebra(tn_tensor dense, tn_tensor factor) {
    tn_sparse **m[7];
    for (int i = 0; i < 7; i++)
        m[i] = matrix_place();
    assert_ok(tn_sparse_from_dense(tn_triu(dense, -1), m[0]));
    assert_ok(tn_sparse_scale(*m[0], factor, tn_square(factor), m[1]));
    assert_ok(tn_sparse_transpose(*m[0], m[2]));
    assert_ok(tn_sparse_permute(*m[2], vector_of(TN_I64, 2, 0, 3, 1), TN_NONE, m[3]));
    assert_ok(tn_sparse_add(*m[1], *m[3], m[4]));
    assert_ok(tn_sparse_matmul_sparse(*m[4], *m[1], m[5]));
    assert_ok(tn_sparse_convert(*m[5], TN_SPARSE_HYB, m[6]));
    return tn_add(tn_sparse_to_dense(*m[6]), tn_sparse_diagonal(*m[4]));
}

static void of_matrix_algebra(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_gradients(algebra, seeded(TN_F64, TN_SHAPE(4, 4), 1, 1, 2), seeded(TN_F64, TN_SHAPE(4), 2, 1, 2));
}

static tn_tensor apply(tn_tensor v, void *user) {
    (void)user;
    return tn_sub(tn_mul(v, tn_num(3)), tn_roll(v, 1, 0));
}

static tn_tensor apply_transposed(tn_tensor v, void *user) {
    (void)user;
    return tn_sub(tn_mul(v, tn_num(3)), tn_roll(v, -1, 0));
}

static tn_operator by_callbacks = {.size = sizeof by_callbacks, .apply = apply};

static tn_tensor operator_solution(tn_tensor b, tn_tensor unused) {
    (void)unused;
    return tn_operator_solve_with(&by_callbacks, b, &options);
}

static void of_a_solve_with_an_operator(void **state) {
    (void)state;
    if (!thorough())
        skip();
    grid_values(0);
    tn_tensor b = vector(), gradient;
    assert_status(tn_grad(tn_sum(operator_solution(b, TN_NONE), TN_ALL), 1, &b, &gradient), TN_ERR_UNSUPPORTED,
                  "apply_transposed");
    by_callbacks.apply_transposed = apply_transposed;
    check_gradients(operator_solution, b, TN_NONE);
}

/* With all its fill ILU is the inverse, and no other preconditioner solves this in one step. */
static void the_adjoint_solve_keeps_the_options_of_the_preconditioner(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor values = grid_values(0.3);
    tn_preconditioner_options complete;
    tn_preconditioner_defaults(&complete, sizeof complete);
    complete.fill = 25;
    tn_preconditioner **m = preconditioner_place();
    assert_ok(tn_preconditioner_create_with(pattern, TN_PRECOND_ILU, m, &complete));
    tn_tensor b = vector(), expected, gradient;
    assert_ok(tn_grad(tn_sum(solution(values, b), TN_ALL), 1, &b, &expected));
    options.preconditioner = *m;
    options.max_iterations = 1;
    assert_ok(tn_grad(tn_sum(solution(values, b), TN_ALL), 1, &b, &gradient));
    assert_same(gradient, expected, 1e-11);
}

/* Beside a penalty on the diagonal, 3 and 1 are equal enough for CG. But x[1] = (b[1] - b[0] / 1e30) / 2. */
static void a_nearly_symmetric_matrix_is_still_transposed(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor b = vector_of(TN_F64, 1, 1), gradient;
    tn_tensor x = tn_sparse_solve(matrix_of(2, 1e30, 3, 1, 2), b);
    assert_ok(tn_vjp(x, vector_of(TN_F64, 0, 1), 1, &b, &gradient));
    assert_near(tn_mul(gradient, vector_of(TN_F64, 1e30, 1)), 1e-7, -0.5, 0.5);
}

/* Zero is an eigenvalue, and b lies in the range of the matrix while the cotangent does not. */
static void an_adjoint_solve_that_fails_is_an_error(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor b = vector_of(TN_F64, 1, -1), gradient;
    options = using(TN_METHOD_GMRES, TN_PRECOND_NONE);
    tn_tensor x = assert_solves(matrix_of(2, 1, -1, -1, 1), b, options);
    assert_int_not_equal(tn_grad(tn_sum(x, TN_ALL), 1, &b, &gradient), TN_OK);
    assert_non_null(strstr(tn_error(), "adjoint"));
}

TEST_MAIN(SPARSE_TEST(of_a_product), SPARSE_TEST(of_a_solve), SPARSE_TEST(of_gradients), SPARSE_TEST(of_matrix_algebra),
          SPARSE_TEST(of_a_solve_with_an_operator),
          SPARSE_TEST(the_adjoint_solve_keeps_the_options_of_the_preconditioner),
          SPARSE_TEST(a_nearly_symmetric_matrix_is_still_transposed),
          SPARSE_TEST(an_adjoint_solve_that_fails_is_an_error))
