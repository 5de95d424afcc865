/* The factorisations that stay on the device, against LAPACK's backward errors; and what they leave to LAPACK. */
#include "solve/dense/shortcuts.h"

#include "runtime/call.h"
#include "support/support.h"
#include <float.h>
#include <math.h>

/* The reference and the judge work there, so that only the way under test compiles kernels. */
static tn_device *host;

#define on_host_is(text, ...) tn_expr(host, text, __VA_ARGS__)

static tn_tensor there(tn_tensor t) { return tn_cast(tn_to(t, host), TN_F64); }

/* [batch, m, n], with singular values that fall evenly in their logarithm, from 1 to 1 / `condition`. */
static tn_tensor conditioned(tn_dtype type, int64_t batch, int64_t m, int64_t n, double condition, bool definite) {
    tn_rng rng = {(uint64_t)(m + n), 0};
    tn_tensor u, v;
    assert_ok(tn_qr(tn_normal(host, TN_F64, TN_SHAPE(batch, m, n), 0, 1, &rng), &u, NULL));
    assert_ok(tn_qr(tn_normal(host, TN_F64, TN_SHAPE(batch, n, n), 0, 1, &rng), &v, NULL));
    tn_tensor values = tn_pow(tn_num(condition), tn_linspace(host, TN_F64, 0, -1, n));
    return tn_to(tn_cast(tn_matmul(tn_mul(u, values), tn_swapaxes(definite ? u : v, 1, 2)), type), dev);
}

static double value_of(tn_tensor t) {
    double value;
    assert_ok(tn_item(t, &value));
    return value;
}

/* For solves and Cholesky factors, LAPACK's backward errors are of the order of the precision. */
static void assert_backward_stable(tn_dtype type, tn_tensor error) {
    double units = value_of(tn_max(error, TN_ALL)) / (type == TN_F64 ? DBL_EPSILON : FLT_EPSILON);
    if (!(units <= 10))
        fail_msg("the backward error is %g times the precision", units);
}

static void assert_solves(tn_tensor a, tn_tensor b, tn_tensor x) {
    assert_shape(x, tn_dtype_of(a), tn_shape_of(b));
    assert_backward_stable(tn_dtype_of(a), on_host_is("matrix_norm(a @ x - b) / matrix_norm(a) / matrix_norm(x)",
                                                      "a, b, x", TN_TENSORS(there(a), there(b), there(x))));
}

static tn_tensor product_error(tn_tensor a, tn_tensor left, tn_tensor values, tn_tensor right) {
    return on_host_is("matrix_norm(l * s[..., None, :] @ r - a) / matrix_norm(a)", "a, l, s, r",
                      TN_TENSORS(there(a), there(left), there(values), there(right)));
}

static void assert_root(tn_tensor a, tn_tensor l) {
    assert_backward_stable(tn_dtype_of(a),
                           product_error(a, l, tn_ones(host, TN_F64, TN_SHAPE(1)), tn_swapaxes(l, 1, 2)));
}

static void assert_orthonormal(tn_tensor columns) {
    assert_backward_stable(tn_dtype_of(columns), on_host_is("matrix_norm(q.mT @ q - eye(q.shape[2])) / q.shape[2]", "q",
                                                            TN_TENSORS(there(columns))));
}

/* The results of a way, which are TN_NONE if it is not trusted. */
static tn__attempt results_of(tn__way *way, tn_tensor a, tn_tensor b, bool option) {
    tn__attempt attempt = {a, b, .option = option};
    tn__enter(__func__);
    tn__try_way(way, false, &attempt, 3);
    assert_ok(tn__leave_many(TN_OK, 3, attempt.results));
    return attempt;
}

static tn_tensor by_way(tn__way *way, tn_tensor a, tn_tensor b, bool option) {
    return results_of(way, a, b, option).results[0];
}

static tn_tensor by_shortcut(tn__shortcut *shortcut, tn_tensor a, tn_tensor b) {
    tn__way *way = shortcut(a, b, &(bool){false});
    assert_non_null(way);
    return by_way(way, a, b, true);
}

/* LAPACK's sign of each determinant, and its logarithm. It takes batches of fewer than 16. */
static void assert_log_determinants(tn_tensor a, tn__attempt found, double tolerance) {
    tn_tensor sign, logarithm;
    assert_ok(tn_slogdet(tn_slice_axis(there(a), 0, 15, 0), &sign, &logarithm));
    assert_same(tn_slice_axis(tn_ravel(there(found.results[0])), 0, 15, 0), sign, 0);
    assert_same(tn_slice_axis(tn_ravel(there(found.results[1])), 0, 15, 0), logarithm, tolerance);
}

static void begin(void) {
    if (!thorough())
        skip();
    assert_ok(tn_open("host", &host));
}

static void check_blocks(tn_dtype type, int64_t batch, int64_t n, double condition) {
    tn_tensor a = conditioned(type, batch, n, n, condition, false), b = seeded(type, TN_SHAPE(batch, n, 3), 1, -1, 1);
    assert_solves(a, b, by_way(tn__solve_by_blocks, a, b, false));
    assert_log_determinants(a, results_of(tn__log_determinant_by_blocks, a, TN_NONE, false), 1e-5);
    a = conditioned(type, batch, n, n, fmin(condition, type == TN_F32 ? 1e6 : 1e11), true);
    tn_tensor l = by_way(tn__cholesky_by_blocks, a, TN_NONE, false), upper = tn_swapaxes(l, 1, 2);
    assert_root(a, l);
    assert_solves(l, b, by_way(tn__substitute_by_blocks, l, b, false));
    assert_solves(upper, b, by_way(tn__substitute_by_blocks, upper, b, true));
}

static void blocks_are_backward_stable(void **state) {
    (void)state;
    begin();
    check_blocks(TN_F32, 1, 530, 10);
    check_blocks(TN_F64, 2, 131, 1e11);
    if (on_host()) {
        check_blocks(TN_F32, 1, 96, 1e7);
        check_blocks(TN_F64, 5, 1, 1);
    }
    tn_close(host);
}

/* Partial pivoting doubles the last column of Wilkinson's matrix at each step, although it is well-conditioned. */
static void growth_during_elimination_is_noticed(void **state) {
    (void)state;
    begin();
    tn_tensor a =
        tn_expr(dev, "where(arange(24) == 23, 1, eye(24) - 0.99 * tril(ones((24, 24)), -1))[None]", NULL, 0, NULL);
    tn_tensor b = seeded(TN_F32, TN_SHAPE(1, 24, 1), 1, -1, 1);
    assert_solves(a, b, by_way(tn__solve_by_blocks, a, b, false));
    tn_close(host);
}

static void assert_near_lapacks(double own, double lapack) {
    if (!(own <= 10 * fmax(lapack, DBL_EPSILON)))
        fail_msg("the backward error is %g, and LAPACK's %g", own, lapack);
}

static double qr_error(tn_tensor a, tn_tensor q, tn_tensor r) {
    return value_of(tn_max(product_error(a, q, tn_ones(host, TN_F64, TN_SHAPE(1)), r), TN_ALL));
}

/* LAPACK works in f64, so for f32 the errors are compared in units of each precision. */
static void check_qr(tn_tensor a) {
    tn__attempt found = results_of(tn__qr_by_blocks, a, TN_NONE, true);
    assert_orthonormal(found.results[0]);
    assert_same(found.results[1], tn_triu(found.results[1], 0), 0);
    tn_tensor few = tn_slice_axis(there(a), 0, 15, 0), q, r;
    assert_ok(tn_qr(few, &q, &r));
    double unit = tn_dtype_of(a) == TN_F32 ? DBL_EPSILON / (double)FLT_EPSILON : 1;
    assert_near_lapacks(qr_error(a, found.results[0], found.results[1]) * unit, qr_error(few, q, r));
}

static void reflections_are_backward_stable(void **state) {
    (void)state;
    begin();
    check_qr(conditioned(TN_F32, 1, 400, 270, 10, false));
    check_qr(tn_swapaxes(conditioned(TN_F64, 2, 90, 67, 1e18, false), 1, 2));
    check_qr(tn_ones(dev, TN_F64, TN_SHAPE(1, 60, 40))); /* what is left of its columns falls until it underflows */
    check_qr(tn_mul(conditioned(TN_F32, 17, 5, 3, 1e6, false), vector_of(TN_F32, 1e30, 1e-30, 0)));
    tn_close(host);
}

static double factor_error(tn_tensor a, tn_tensor u, tn_tensor s, tn_tensor vt, tn_order order) {
    s = tn_reshape(there(s), TN_SHAPE(tn_size(a, 0), -1));
    assert_same(s, tn_sort(s, 1, order), 0);
    assert_orthonormal(u);
    assert_orthonormal(tn_swapaxes(vt, 1, 2));
    return value_of(tn_max(product_error(a, u, s, vt), TN_ALL));
}

static double spectral_error(tn_tensor a, bool symmetric) {
    tn_tensor u, s, vt;
    assert_ok(symmetric ? tn_eigh(a, &s, &u) : tn_svd(a, &u, &s, &vt));
    return factor_error(a, u, s, symmetric ? tn_swapaxes(u, 1, 2) : vt, symmetric ? TN_ASCENDING : TN_DESCENDING);
}

static void check_reduction(tn_tensor a, bool symmetric) {
    tn__way *way = symmetric ? tn__eigh_by_reduction : tn__svd_by_reduction;
    tn__attempt found = results_of(way, a, TN_NONE, true);
    tn_tensor values = found.results[!symmetric], u = found.results[symmetric];
    assert_near_lapacks(symmetric ? factor_error(a, u, values, tn_swapaxes(u, 1, 2), TN_ASCENDING)
                                  : factor_error(a, u, values, found.results[2], TN_DESCENDING),
                        spectral_error(there(a), symmetric));
    tn_tensor bisected = results_of(way, a, TN_NONE, false).results[!symmetric];
    assert_backward_stable(
        TN_F64, on_host_is("matrix_norm(x - y) / matrix_norm(y)", "x, y", TN_TENSORS(there(bisected), there(values))));
}

static void reductions_are_backward_stable(void **state) {
    (void)state;
    if (on_host())
        skip();
    begin();
    tn_tensor a = conditioned(TN_F64, 2, 70, 70, 1e18, false);
    check_reduction(tn_mul(tn_symmetric(a, TN_LOWER), tn_num(1e200)), true);
    check_reduction(conditioned(TN_F64, 2, 70, 70, 1e18, true), true);
    check_reduction(tn_ones_like(a), true);
    check_reduction(a, false);
    check_reduction(tn_ones_like(a), false);
    a = conditioned(TN_F64, 1, 90, 35, 1e9, false);
    check_reduction(a, false);
    check_reduction(tn_swapaxes(a, 1, 2), false);
    a = tn_update_slice(a, TN_INDEX(tn_at(0), tn_at(89), tn_at(34)), tn_num(NAN));
    assert_false(results_of(tn__svd_by_reduction, a, TN_NONE, false).results[1].handle);
    tn_close(host);
}

/* Here LAPACK's own error grows with the order, so it is measured: fewer than 16 matrices go there. */
static void check_rotations(tn__shortcut *shortcut, tn_tensor a) {
    bool symmetric = shortcut == tn__eigh_shortcut;
    assert_true(by_shortcut(shortcut, a, TN_NONE).handle);
    assert_near_lapacks(spectral_error(a, symmetric), spectral_error(tn_slice_axis(a, 0, 15, 0), symmetric));
}

static void check_small(tn_dtype type, int64_t n, double condition) {
    tn_tensor a = conditioned(type, 19, n, n, condition, false), b = seeded(type, TN_SHAPE(19, n, 2), 1, -1, 1);
    assert_solves(a, b, by_shortcut(tn__solve_shortcut, a, b));
    tn_tensor determinants = tn_ravel(by_shortcut(tn__determinant_shortcut, a, TN_NONE));
    tn_tensor expected = on_host_is("concat((det(a[:10]), det(a[10:])))", "a", TN_TENSORS(there(a)));
    assert_true(value_of(tn_allclose(there(determinants), expected, 1e-6 + 1e-14 * condition, 1e-37, false)) == 1);
    assert_log_determinants(a, results_of(tn__log_determinant_shortcut(a, a, &(bool){false}), a, TN_NONE, false), 1e-6);

    a = conditioned(type, 19, n, n, fmin(condition, 1e6), true);
    tn_tensor l = by_shortcut(tn__cholesky_shortcut, a, TN_NONE);
    assert_root(a, l);
    if (n > 16 && on_host())
        return;
    a = tn_symmetric(tn_add(tn_sub(a, tn_roll(a, 1, 0)), tn_num(0.1)), TN_LOWER);
    check_rotations(tn__eigh_shortcut, a);
    a = conditioned(type, 19, n, (n + 1) / 2 + (n > 3), condition, false);
    check_rotations(tn__svd_shortcut, a);
    check_rotations(tn__svd_shortcut, tn_swapaxes(a, 1, 2));
}

static void small_matrices_are_backward_stable(void **state) {
    (void)state;
    begin();
    check_small(TN_F32, 7, 1e6);
    check_small(TN_F64, 32, 1e9);
    for (int64_t n = 1; n <= 16 && on_host(); n++)
        check_small(n % 3 ? TN_F64 : TN_F32, n, n % 2 ? 2 : 1e7);
    tn_close(host);
}

static void assert_least_squares(tn_tensor a, tn_tensor b, tn_tensor x, double tolerance) {
    tn_tensor error =
        on_host_is("max(matrix_norm(x - (svd(a, False)[2].mT / svdvals(a)[:, None]) @ svd(a, False)[0].mT @ b)"
                   " / matrix_norm(x))",
                   "a, b, x", TN_TENSORS(there(a), there(b), there(x)));
    assert_true(value_of(error) <= tolerance);
}

static void least_squares_are_as_accurate_as_lapacks(void **state) {
    (void)state;
    begin();
    const struct {
        tn_dtype type;
        double condition, tolerance;
    } cases[] = {{TN_F32, 10, 1e-5}, {TN_F32, 500, 1e-6}, {TN_F64, 1e5, 1e-9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tn_tensor a = conditioned(cases[i].type, 16, 40, 6, cases[i].condition, false);
        tn_tensor b = seeded(cases[i].type, TN_SHAPE(16, 40, 2), 1, -1, 1);
        assert_least_squares(a, b, by_shortcut(tn__least_squares_shortcut, a, b), cases[i].tolerance);
    }
    /* So many rows put the cutoff for singular values within the reach of the estimate's slack. */
    tn_tensor a = conditioned(TN_F32, 1, 70000, 24, 10, false), b = seeded(TN_F32, TN_SHAPE(1, 70000, 1), 1, -1, 1);
    assert_least_squares(a, b, by_shortcut(tn__least_squares_shortcut, a, b), 1e-4);
    assert_false(by_shortcut(tn__least_squares_shortcut, conditioned(TN_F32, 1, 70000, 24, 130, false), b).handle);

    a = conditioned(TN_F64, 2, 100, 70, 1e9, false), b = seeded(TN_F64, TN_SHAPE(2, 100, 2), 1, -1, 1);
    assert_least_squares(a, b, by_way(tn__least_squares_by_blocks, a, b, false), 1e-5);
    assert_false(by_way(tn__least_squares_by_blocks, conditioned(TN_F64, 2, 100, 70, 1e15, false), b, false).handle);
    a = tn_swapaxes(a, 1, 2), b = tn_slice_axis(b, 0, 70, 1);
    assert_least_squares(a, b, by_way(tn__least_squares_by_blocks, a, b, false), 1e-5);
    tn_close(host);
}

static void doubtful_matrices_keep_lapacks_results_and_failures(void **state) {
    (void)state;
    begin();
    tn_tensor good = conditioned(TN_F64, 20, 3, 3, 10, true), b = tn_ones(dev, TN_F64, TN_SHAPE(20, 3, 1)), u;
    tn_tensor a = tn_update_slice(good, TN_INDEX(tn_at(7)), tn_div(counting(TN_F64, TN_SHAPE(3, 3)), tn_num(10)));
    assert_false(by_way(tn__solve_by_blocks, a, b, false).handle);
    assert_fails(tn_solve(a, b), TN_ERR_NUMERIC, "matrix 7 of the batch: the matrix is singular");
    assert_fails(tn_cholesky(a), TN_ERR_NUMERIC, "matrix 7 of the batch: the matrix is not positive definite");
    assert_fails(tn_solve_triangular(a, b, TN_LOWER), TN_ERR_NUMERIC, "zero diagonal");
    for (int i = 0; i < 4; i++) {
        a = tn_update_slice(good, TN_INDEX(tn_at(19), tn_at(2), tn_at(i % 2 * 2)), tn_num(i < 2 ? NAN : INFINITY));
        const tn_tensor results[] = {tn_solve(a, b), tn_det(a), tn_cholesky(a), tn_solve_triangular(a, b, TN_LOWER),
                                     tn_lstsq(tn_slice_axis(a, i % 2, 2 + i % 2, 2), b)};
        for (size_t r = 0; r < sizeof results / sizeof *results; r++)
            assert_fails(results[r], TN_ERR_NUMERIC, "NaN or an infinity");
        assert_status(tn_eigh(a, &u, NULL), TN_ERR_NUMERIC, "NaN or an infinity");
        assert_status(tn_svd(a, NULL, &u, NULL), TN_ERR_NUMERIC, "NaN or an infinity");
    }
    a = tn_ones(dev, TN_F64, TN_SHAPE(20, 3, 2));
    assert_same(tn_lstsq(a, b), tn_full(dev, TN_F64, TN_SHAPE(20, 2, 1), 0.5), 1e-15);
    assert_ok(tn_svd(a, &u, NULL, NULL));
    assert_orthonormal(u);
    a = tn_mul(tn_cast(tn_slice_axis(good, 0, 2, 2), TN_F32), tn_num(1e-15));
    tn_tensor x = tn_lstsq(a, tn_mul(tn_sum(a, TN_KEEP_AXES(2)), tn_num(1e-15)));
    assert_same(tn_mul(x, tn_num(1e15)), tn_ones_like(x), 1e-5);
    tn_close(host);
}

TEST_MAIN(TEST(blocks_are_backward_stable), TEST(growth_during_elimination_is_noticed),
          TEST(reflections_are_backward_stable), TEST(reductions_are_backward_stable),
          TEST(small_matrices_are_backward_stable), TEST(least_squares_are_as_accurate_as_lapacks),
          TEST(doubtful_matrices_keep_lapacks_results_and_failures))
