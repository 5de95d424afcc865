/* LOBPCG against dense eigenvalues and known ones. */
#include "problems.h"

static tn_eigen_report found;

static tn_eigen_options with(tn_preconditioner_kind precond) {
    tn_eigen_options options;
    tn_eigen_defaults(&options, sizeof options);
    found = (tn_eigen_report){.size = sizeof found};
    options.precond = precond;
    options.report = &found;
    return options;
}

/* Against the eigenvalues of L^-1 K L^-T, where M = L L^T. Returns the vectors. */
static tn_tensor check_pairs(const tn_sparse *k, const tn_sparse *m, int64_t count, tn_eigen_options options) {
    tn_tensor values, x, all, dense = tn_cast(tn_sparse_to_dense(k), TN_F64);
    int64_t n = info_of(k).rows, first = options.highest ? n - count : 0;
    double tolerance = info_of(k).type == TN_F64 ? 1e-7 : 1e-3;
    assert_ok(tn_sparse_eigh_with(k, m, count, &values, &x, &options));
    if (m) {
        tn_tensor inverse = tn_inv(tn_cholesky(tn_cast(tn_sparse_to_dense(m), TN_F64)));
        dense = tn_matmul(tn_matmul(inverse, dense), tn_transpose(inverse));
    }
    assert_ok(tn_eigh(dense, &all, NULL));
    assert_true(error_of(values, tn_slice_axis(all, first, first + count, 0)) < tolerance);
    tn_tensor mx = m ? tn_sparse_matmul(m, x) : x;
    assert_true(error_of(tn_sparse_matmul(k, x), tn_mul(mx, values)) < tolerance);
    assert_true(error_of(tn_matmul(tn_transpose(x), mx), tn_eye(dev, TN_F64, count, count, 0)) < tolerance);
    return x;
}

static const tn_sparse *mass_for(tn_dtype type, int64_t side) {
    triplets t = stencil(2, side, 0);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] = t.row[k] == t.column[k] ? 6 + (double)(t.row[k] % 5) : 1;
    return matrix_from(type, &t);
}

static void the_lowest_with_each_preconditioner_and_the_highest(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *k = poisson(TN_F64, 2, 21), *m = mass_for(TN_F64, 21);
    const tn_preconditioner_kind kinds[] = {TN_PRECOND_NONE, TN_PRECOND_IC, TN_PRECOND_AMG, TN_PRECOND_AUTO};
    const int64_t most[] = {200, 60, 30, 25};
    for (int i = 0; i < 4; i++) {
        check_pairs(k, i % 2 ? m : NULL, 6, with(kinds[i]));
        assert_in_range(found.iterations, 1, most[i]);
    }
    assert_int_equal(found.precond, TN_PRECOND_DIRECT);
    tn_eigen_options options = with(TN_PRECOND_AUTO);
    options.highest = true;
    check_pairs(k, m, 3, options);
    options.guess = check_pairs(k, NULL, 3, options);
    check_pairs(k, NULL, 3, options);
    assert_in_range(found.iterations, 0, 2);
    check_pairs(poisson(TN_F32, 2, 12), mass_for(TN_F32, 12), 4, with(TN_PRECOND_AUTO));
}

static void singular_indefinite_penalised_and_tiny_matrices(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets unheld = neumann_stencil(21), shifted = stencil(2, 21, 0), penalised = stencil(1, 52, 0);
    for (int64_t k = 0; k < shifted.count; k++)
        shifted.value[k] -= shifted.row[k] == shifted.column[k];
    for (int i = 0; i < 2; i++) {
        check_pairs(matrix_from(TN_F64, &unheld), NULL, 4, with(i ? TN_PRECOND_AMG : TN_PRECOND_AUTO));
        check_pairs(matrix_from(TN_F64, &shifted), NULL, 4, with(i ? TN_PRECOND_AMG : TN_PRECOND_AUTO));
    }
    for (int64_t n = 1; n <= 7; n++)
        for (int64_t count = 1; count <= n; count += 2)
            check_pairs(poisson(TN_F64, 1, n), NULL, count, with(TN_PRECOND_AUTO));
    tn_tensor values;
    penalised.value[0] = penalised.value[penalised.count - 2] = 1e30;
    assert_ok(tn_sparse_eigh(matrix_from(TN_F64, &penalised), NULL, 2, &values, NULL));
    assert_near(values, 1e-10, 2 - 2 * cos(acos(-1) / 51), 2 - 2 * cos(2 * acos(-1) / 51));
}

static void what_does_not_suit_is_explained(void **state) {
    (void)state;
    const tn_sparse *k = matrix_of(2, 4, 1, 1, 3);
    tn_tensor values;
    assert_status(tn_sparse_eigh(matrix_of(2, 4, 1, 2, 3), NULL, 1, &values, NULL), TN_ERR_NUMERIC, "unsymmetric");
    assert_status(tn_sparse_eigh(k, NULL, 3, &values, NULL), TN_ERR_ARGUMENT, "from 1 to 2");
    assert_status(tn_sparse_eigh(k, matrix_of(2, 1, 0, 0, 0), 1, &values, NULL), TN_ERR_NUMERIC,
                  "not positive in row 1");
    assert_status(tn_sparse_eigh(k, matrix_of(1, 1), 1, &values, NULL), TN_ERR_SHAPE, "M has 1");
    if (!thorough())
        skip();
    assert_status(tn_sparse_eigh(k, matrix_of(2, 1, 2, 2, 1), 1, &values, NULL), TN_ERR_NUMERIC,
                  "M must be positive definite");
    tn_eigen_options options = with(TN_PRECOND_NONE);
    options.max_iterations = 2;
    assert_status(tn_sparse_eigh_with(poisson(TN_F64, 1, 99), NULL, 1, &values, NULL, &options), TN_ERR_NOT_CONVERGED,
                  "after 2 iterations");
}

TEST_MAIN(SPARSE_TEST(the_lowest_with_each_preconditioner_and_the_highest),
          SPARSE_TEST(singular_indefinite_penalised_and_tiny_matrices), SPARSE_TEST(what_does_not_suit_is_explained))
