/* Gradients where a formula breaks down or a rule is absent, and matrices that are too large for LAPACK. */
#include "support/support.h"

#include "ops/primitive.h"
#include "solve/dense/lapack.h"
#include <lapacke.h>
#include <limits.h>

static tn_tensor cofactors(tn_tensor a) { return tn_expr(dev, "grad(sum(det(a)), a)", "a", 1, &a); }

/* The determinant is linear in each element, so a difference gives its slope exactly. */
static void check_cofactors(tn_tensor a) {
    tn_tensor differences =
        tn_expr(dev, "reshape(det(a + reshape(eye(size(a), dtype=a.dtype), (-1, len(a), len(a)))) - det(a), a.shape)",
                "a", 1, &a);
    assert_same(cofactors(a), differences, 1e-11);
}

static void singular_matrices_have_cofactors(void **state) {
    (void)state;
    assert_values(cofactors(tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 3, 2, 6)), 6, -2, -3, 1);
    if (!thorough())
        skip();
    assert_values(cofactors(tensor_of(TN_F32, TN_SHAPE(1, 1), 0)), 1);
    assert_values(cofactors(tensor_of(TN_F64, TN_SHAPE(3, 2, 2), 0, 0, 0, 0, 0, 1, 0, 0, 1, 2, 4, 2)), 0, 0, 0, 0, 0, 0,
                  -1, 0, 2, -4, -2, 1);
    assert_near(cofactors(tensor_of(TN_F64, TN_SHAPE(2, 2), 1e-200, 1, 0, 1e-200)), 1e-15, 0, 0, -1, 0);
    assert_shape(cofactors(counting(TN_F32, TN_SHAPE(2, 0, 0))), TN_F32, TN_SHAPE(2, 0, 0));
    check_cofactors(tn_eye(dev, TN_F64, 6, 6, 1));
    for (int64_t rank = 0; rank <= 5; rank++) {
        tn_tensor left = seeded(TN_F64, TN_SHAPE(5, rank), 1, -2, 2),
                  right = seeded(TN_F64, TN_SHAPE(rank, 5), 2, -2, 2);
        check_cofactors(tn_matmul(left, right));
        check_cofactors(tn_matmul(tn_round(left), tn_round(right)));
    }
}

static void workspaces_past_32_bits_are_refused(void **state) {
    (void)state;
    tn_tensor values, vectors;
    tn_stats before = stats();
    assert_status(tn_eigh(tn_zeros(dev, TN_F32, TN_SHAPE(32767, 32767)), &values, &vectors), TN_ERR_UNSUPPORTED,
                  "a workspace of 2147549181 numbers");
    assert_status(tn_svd(tn_zeros(dev, TN_F32, TN_SHAPE(26754, 26754)), &vectors, &values, NULL), TN_ERR_UNSUPPORTED,
                  "too large for LAPACK");
    assert_fails(tn_lstsq(tn_zeros(dev, TN_F32, TN_SHAPE(50000, 99000)), tn_zeros(dev, TN_F32, TN_SHAPE(50000))),
                 TN_ERR_UNSUPPORTED, "too large for LAPACK");
    assert_int_equal(stats().kernels, before.kernels);
}

static void check_need(int64_t need, lapack_int info, double asked) {
    assert_int_equal(info, 0);
    assert_in_range(need, (uint64_t)asked, INT_MAX);
}

/* A query touches no matrix, so the largest sizes that are let through can be asked about. */
static void needs_cover_what_lapack_asks(void **state) {
    (void)state;
    enum { COLUMNS = LAPACK_COL_MAJOR };
    static const lapack_int sizes[][3] = {{26753, 26753, 9}, {50000, 23169, 70000}, {23169, 50000, 1},
                                          {20000, 32000, 5}, {9000000, 500, 3},     {500, 9000000, 900000}};
    double asked, none[1];
    lapack_int count, info = LAPACKE_dsyevd_work(COLUMNS, 'V', 'L', 32766, none, 32766, none, &asked, -1, &count, -1);
    check_need(tn__eigh_need(32766, 32766, 1, true), info, asked);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        lapack_int m = sizes[i][0], n = sizes[i][1], k = sizes[i][2], rank;
        for (int vectors = 0; vectors < 2; vectors++) {
            info = LAPACKE_dgesdd_work(COLUMNS, vectors ? 'S' : 'N', m, n, none, m, none, none, m, none, n, &asked, -1,
                                       &count);
            check_need(tn__svd_need(m, n, k, vectors), info, asked);
        }
        info = LAPACKE_dgelsd_work(COLUMNS, m, n, k, none, m, none, m > n ? m : n, none, 0, &rank, &asked, -1, &count);
        check_need(tn__least_squares_need(m, n, k, false), info, asked);
    }
}

static void a_missing_rule_is_an_error(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 0.25), gradient;
    tn__enter(__func__);
    tn_tensor y = tn__leave(tn__apply(TN__FN_HALF_TURN_SINE, x, TN_NONE));
    assert_status(tn_grad(y, 1, &x, &gradient), TN_ERR_UNSUPPORTED, "half_turn_sine has no gradient rule");
    assert_ok(tn_grad(tn_floor(x), 1, &x, &gradient));
    assert_values(gradient, 0);
}

TEST_MAIN(TEST(singular_matrices_have_cofactors), TEST(workspaces_past_32_bits_are_refused),
          TEST(needs_cover_what_lapack_asks), TEST(a_missing_rule_is_an_error))
