/* Dense factorisations, checked by the identities that define them. */
#include "differences.h"

static tn_tensor transposed(tn_tensor t) { return tn_swapaxes(t, -1, -2); }
static tn_tensor identity(int64_t n) { return tn_eye(dev, TN_F64, n, n, 0); }
static tn_tensor random_of(tn_shape shape) { return seeded(TN_F64, shape, (uint64_t)shape.size[0], -1, 1); }
static tn_tensor definite(tn_tensor a) { return tn_add(tn_matmul(a, transposed(a)), identity(tn_size(a, -1))); }

#define square_of(type, ...) tensor_of(type, TN_SHAPE(2, 2), __VA_ARGS__)

static void small_known_values_on_any_device(void **state) {
    (void)state;
    tn_tensor a = square_of(TN_F32, 0, 2, 4, 1), values;
    tn_tensor x = tn_solve(a, vector_of(TN_F32, 4, 6));
    assert_shape(x, TN_F32, TN_SHAPE(2));
    assert_ptr_equal(tn_device_of(x), dev);
    assert_values(x, 1, 2);
    assert_values(tn_det(a), -8);
    assert_near(tn_lstsq(tensor_of(TN_F64, TN_SHAPE(3, 2), 1, 0, 1, 1, 1, 2), vector_of(TN_F64, 6, 0, 0)), 1e-14, 5,
                -3);
    assert_ok(tn_svd(square_of(TN_F64, 3, 0, 4, 5), NULL, &values, NULL));
    assert_near(values, 1e-14, sqrt(45), sqrt(5));
    if (!thorough())
        skip();
    assert_values(tn_inv(a), -0.125, 0.25, 0.5, 0);
    assert_values(tn_cholesky(square_of(TN_F64, 4, NAN, 2, 10)), 2, 0, 1, 3);
    assert_values(tn_solve_triangular(square_of(TN_F64, 2, NAN, 1, 4), vector_of(TN_F64, 2, 9), TN_LOWER), 1, 2);
    assert_values(tn_solve_triangular(square_of(TN_F64, 2, 1, NAN, 4), vector_of(TN_F64, 4, 8), TN_UPPER), 1, 2);
    assert_ok(tn_eigh(square_of(TN_F64, 2, NAN, 1, 2), &values, NULL));
    assert_near(values, 1e-14, 1, 3);
    assert_shape(tn_det(square_of(TN_I32, 1, 2, 3, 4)), TN_F32, TN_SCALAR);
}

static void solves_take_batches_that_broadcast(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor a = definite(random_of(TN_SHAPE(3, 1, 9, 9))), b = random_of(TN_SHAPE(2, 9, 4));
    tn_tensor all_b = tn_broadcast_to(b, TN_SHAPE(3, 2, 9, 4)), l = tn_cholesky(a);
    assert_same(tn_matmul(a, tn_solve(a, b)), all_b, 1e-13);
    assert_same(tn_matmul(l, transposed(l)), a, 1e-13);
    assert_same(tn_matmul(l, tn_solve_triangular(l, b, TN_LOWER)), all_b, 1e-13);
    assert_same(tn_matmul(tn_inv(a), a), tn_broadcast_to(identity(9), tn_shape_of(a)), 1e-13);
    assert_same(tn_det(a), tn_square(tn_prod(tn_diagonal(l, 0, -2, -1), TN_AXES(-1))), 1e-12);
    assert_shape(tn_solve(a, random_of(TN_SHAPE(9))), TN_F64, TN_SHAPE(3, 1, 9));
}

static void check_orthonormal(tn_tensor q) {
    tn_tensor gram = tn_matmul(transposed(q), q);
    assert_same(gram, tn_broadcast_to(identity(tn_size(q, -1)), tn_shape_of(gram)), 1e-13);
}

static void check_sorted(tn_tensor t, tn_order order) { assert_same(t, tn_sort(t, -1, order), 0); }

static void factors_multiply_back(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_shape shapes[] = {TN_SHAPE(2, 7, 4), TN_SHAPE(4, 7), TN_SHAPE(70, 70), TN_SHAPE(1, 1)};
    for (size_t i = 0; i < (on_host() ? 4 : 1); i++) {
        tn_tensor a = random_of(shapes[i]), left, middle, right;
        assert_ok(tn_qr(a, &left, &right));
        assert_same(tn_matmul(left, tn_triu(right, 0)), a, 1e-13);
        check_orthonormal(left);
        assert_ok(tn_qr(a, NULL, &middle));
        assert_same(middle, tn_triu(right, 0), 0);

        assert_ok(tn_svd(a, &left, &middle, &right));
        assert_same(tn_matmul(tn_matmul(left, tn_diag_embed(middle, 0)), right), a, 1e-13);
        check_orthonormal(left);
        check_orthonormal(transposed(right));
        check_sorted(middle, TN_DESCENDING);

        a = tn_matmul(a, transposed(a));
        assert_ok(tn_eigh(a, &middle, &left));
        assert_same(tn_matmul(tn_matmul(left, tn_diag_embed(middle, 0)), transposed(left)), a, 1e-12);
        check_orthonormal(left);
        check_sorted(middle, TN_ASCENDING);
    }
}

/* Orders around the edges of panels, which threads factor side by side. */
static void large_matrices_are_factored_in_panels(void **state) {
    (void)state;
    if (!on_host())
        skip();
    const int64_t sizes[][2] = {{192, 192}, {257, 200}, {200, 333}, {70, 300}, {790, 129}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int64_t n = sizes[i][0];
        tn_tensor a = random_of(TN_SHAPE(n, n)), b = random_of(TN_SHAPE(n, sizes[i][1])), q, r;
        assert_same(tn_matmul(a, tn_solve(a, b)), b, 1e-9);
        tn_tensor l = tn_cholesky(definite(a));
        assert_same(tn_matmul(l, transposed(l)), definite(a), 1e-11);
        assert_same(tn_matmul(l, tn_solve_triangular(l, b, TN_LOWER)), b, 1e-11);
        assert_ok(tn_qr(b, &q, &r));
        check_orthonormal(q);
        assert_same(tn_matmul(q, r), b, 1e-12);
    }
    tn_tensor gap = tn_expr(dev, "diag(astype(arange(300) != 200, float64))", NULL, 0, NULL);
    assert_fails(tn_cholesky(gap), TN_ERR_NUMERIC, "row 200");
    assert_fails(tn_solve_triangular(gap, identity(300), TN_UPPER), TN_ERR_NUMERIC, "row 200");
    assert_values(tn_det(gap), 0);
    assert_values(tn_det(tn_flip(identity(302), TN_AXES(0))), -1);
}

static void least_squares_gives_the_shortest_solution(void **state) {
    (void)state;
    assert_near(tn_lstsq(tensor_of(TN_F64, TN_SHAPE(1, 2), 3, 4), vector_of(TN_F64, 25)), 1e-14, 3, 4);
    assert_near(tn_lstsq(square_of(TN_F64, 1, 1, 1, 1), vector_of(TN_F64, 1, 3)), 1e-14, 1, 1);
    assert_values(tn_lstsq(square_of(TN_F64, 0, 0, 0, 0), vector_of(TN_F64, 1, 3)), 0, 0);
}

static void empty_matrices_and_extreme_determinants(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor nothing = tn_zeros(dev, TN_F64, TN_SHAPE(0, 0)), q, r;
    assert_values(tn_det(nothing), 1);
    assert_shape(tn_inv(nothing), TN_F64, TN_SHAPE(0, 0));
    assert_shape(tn_cholesky(tn_zeros(dev, TN_F64, TN_SHAPE(0, 3, 3))), TN_F64, TN_SHAPE(0, 3, 3));
    assert_values(tn_lstsq(tn_zeros(dev, TN_F64, TN_SHAPE(0, 2)), tn_zeros(dev, TN_F64, TN_SHAPE(0))), 0, 0);
    assert_ok(tn_qr(tn_zeros(dev, TN_F64, TN_SHAPE(3, 0)), &q, &r));
    assert_shape(q, TN_F64, TN_SHAPE(3, 0));
    assert_near(tn_det(tn_diag(vector_of(TN_F64, 1e200, 1e200, 1e-200, -1e-200), 0)), 1e-14, -1);
    assert_values(tn_det(square_of(TN_F64, 1, 2, 2, 4)), 0);
    assert_near(tn_solve(square_of(TN_F64, 1e-20, 0, 0, 1e20), vector_of(TN_F64, 1e-20, 2e20)), 1e-15, 1, 2);
}

static void what_cannot_be_factorised_is_explained(void **state) {
    (void)state;
    tn_tensor b = vector_of(TN_F64, 1, 2), values;
    assert_fails(tn_solve(square_of(TN_F64, 1, 2, 2, 4), b), TN_ERR_NUMERIC, "singular");
    assert_fails(tn_solve(square_of(TN_F64, 1, NAN, 2, 4), b), TN_ERR_NUMERIC, "NaN");
    assert_fails(tn_solve(counting(TN_F64, TN_SHAPE(3, 3)), b), TN_ERR_SHAPE, "does not fit");
    assert_fails(tn_det(counting(TN_F64, TN_SHAPE(2, 3))), TN_ERR_SHAPE, "square");
    assert_status(tn_svd(b, NULL, &values, NULL), TN_ERR_SHAPE, "f64[2]");
    assert_fails(values, TN_ERR_SHAPE, "tn_svd");
    if (!thorough())
        skip();
    assert_fails(tn_inv(tn_div(counting(TN_F64, TN_SHAPE(3, 3)), tn_num(10))), TN_ERR_NUMERIC, "singular");
    assert_fails(tn_cholesky(square_of(TN_F64, 1, 2, 2, 1)), TN_ERR_NUMERIC, "row 1");
    assert_fails(tn_solve_triangular(square_of(TN_F64, 1, 2, 2, 0), b, TN_LOWER), TN_ERR_NUMERIC, "row 1");
}

/* tests/ops/test_complex.py compares their values and gradients with NumPy's. */
static void complex_matrices_fail_and_lose_rank_as_real_ones_do(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor a = tn_expr(dev, "asarray([[1, -2j], [2j, 4]], dtype=complex128)", NULL, 0, NULL), sign, logarithm;
    tn_tensor b = vector_of(TN_F64, 25, 0);
    assert_fails(tn_solve(a, b), TN_ERR_NUMERIC, "a zero pivot in row 1");
    assert_fails(tn_cholesky(a), TN_ERR_NUMERIC, "the pivot in row 1");
    assert_fails(tn_solve_triangular(tn_tril(a, -1), b, TN_LOWER), TN_ERR_NUMERIC, "a zero diagonal in row 0");
    assert_fails(tn_det(tn_mul(a, tn_complex_num(0, NAN))), TN_ERR_NUMERIC, "NaN");
    assert_ok(tn_slogdet(a, &sign, &logarithm));
    assert_values(tn_abs(sign), 0);
    assert_values(logarithm, -INFINITY);
    assert_values(tn_matrix_rank(a), 1);
    assert_near(tn_real(tn_lstsq(a, b)), 1e-14, 1, 0);
    assert_near(tn_imag(tn_lstsq(a, b)), 1e-14, 0, 2);

    /* The second singular value is half as large again as the cutoff. */
    a = tn_cast(tn_diag(vector_of(TN_F32, 1, 0x3p-23), 0), TN_C64);
    assert_near(tn_real(tn_lstsq(a, vector_of(TN_F32, 1, 0x3p-23))), 1e-6, 1, 1);
    assert_values(tn_real(tn_det(tn_zeros(dev, TN_C64, TN_SHAPE(2, 0, 0)))), 1, 1);
    assert_shape(tn_inv(tn_zeros(dev, TN_C64, TN_SHAPE(0, 3, 3))), TN_C64, TN_SHAPE(0, 3, 3));
}

static tn_tensor solve_lower(tn_tensor a, tn_tensor b) { return tn_solve_triangular(a, b, TN_LOWER); }
static tn_tensor solve_upper(tn_tensor a, tn_tensor b) { return tn_solve_triangular(a, b, TN_UPPER); }
static tn_tensor cholesky_of_product(tn_tensor a, tn_tensor b) { return tn_mul(tn_cholesky(definite(a)), b); }
static tn_tensor inverse_times_determinant(tn_tensor a, tn_tensor b) { return tn_mul(tn_inv(a), tn_det(b)); }

static void gradients_agree_with_differences(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor a = tn_add(random_of(TN_SHAPE(2, 4, 4)), tn_mul(identity(4), tn_num(3)));
    function_of_two *const functions[] = {tn_solve, solve_lower,         solve_upper,
                                          tn_lstsq, cholesky_of_product, inverse_times_determinant};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        check_gradients(functions[i], a, random_of(TN_SHAPE(4, 4)));
    check_gradients(tn_solve, a, random_of(TN_SHAPE(4)));
    check_gradients(tn_lstsq, random_of(TN_SHAPE(6, 3)), random_of(TN_SHAPE(6)));
    check_gradients(tn_lstsq, random_of(TN_SHAPE(3, 6)), random_of(TN_SHAPE(3, 2)));
}

TEST_MAIN(TEST(small_known_values_on_any_device), TEST(solves_take_batches_that_broadcast), TEST(factors_multiply_back),
          TEST(large_matrices_are_factored_in_panels), TEST(least_squares_gives_the_shortest_solution),
          TEST(empty_matrices_and_extreme_determinants), TEST(what_cannot_be_factorised_is_explained),
          TEST(complex_matrices_fail_and_lose_rank_as_real_ones_do), TEST(gradients_agree_with_differences))
