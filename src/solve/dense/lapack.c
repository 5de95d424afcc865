#include "solve/dense/lapack.h"

#include "base/blas_section.h"
#include "base/integer.h"
#include "base/memory.h"
#include "solve/dense/panels.h"
#include "solve/dense/workspace.h"
#include <math.h>

enum { COLUMNS = LAPACK_COL_MAJOR };

tn_status tn__dense_run(tn_status (*routine)(const tn__dense *d), const tn__dense *d) {
    TN__TRY(tn__blas_reserve());
    tn__blas_section section = tn__blas_begin(tn__panel_threads(d->m, (int)tn__max(d->n, d->k)));
    tn__dense own = *d;
    own.threads = section.threads;
    tn_status status = routine(&own);
    tn__blas_end(section);
    return status;
}

/* These follow each routine's documented minimum, and add what its blocked form asks for beyond that. */
enum { BLOCK = 32 };

int64_t tn__least_squares_need(int64_t m, int64_t n, int64_t k, bool option) {
    (void)option;
    enum { FOR_EACH_VALUE = 320, FIXED = 8192 }; /* bound the divide-and-conquer tree at any depth */
    int64_t lesser = tn__min(m, n), copy_of_triangle = 5 * n >= 8 * m ? m * m + n : 0;
    return copy_of_triangle + lesser * (k + FOR_EACH_VALUE) + k * BLOCK + FIXED;
}

int64_t tn__eigh_need(int64_t m, int64_t n, int64_t k, bool vectors) {
    (void)m, (void)k;
    return vectors ? 2 * n * n + 6 * n + 1 : n * (2 + BLOCK);
}

int64_t tn__svd_need(int64_t m, int64_t n, int64_t k, bool vectors) {
    (void)k;
    int64_t lesser = tn__min(m, n), squares = tn__max(m, n) >= lesser * 11 / 6 ? 4 : 3;
    return vectors ? (squares * lesser + 7) * lesser : 3 * lesser * (1 + BLOCK);
}

static size_t at(int row, int column, int rows) { return (size_t)column * (size_t)rows + (size_t)row; }

static void copy(char part, int m, int n, const double *from, int from_rows, double *to, int to_rows) {
    LAPACKE_dlacpy_work(COLUMNS, part, m, n, from, from_rows, to, to_rows);
}

/* The caller's row for LAPACK's `info`. */
static int row_of(const tn__dense *d, lapack_int info) { return (info - 1) / (d->is_embedded ? 2 : 1); }

static void scale_rows(double *a, int m, int n, const double *factors) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            a[at(i, j, m)] *= factors[i];
}

/* Rows and columns are first scaled by powers of two, so that bad units do not pass for singularity. */
static tn_status solve_scaled(const tn__dense *d, double *reals, lapack_int *integers) {
    int n = d->n;
    double *rows = reals, *columns = rows + n, *work = columns + n, ratios[3], condition = 0;
    if (LAPACKE_dgeequb_work(COLUMNS, n, n, d->a, n, rows, columns, ratios, ratios + 1, ratios + 2) != 0)
        return tn__raise(TN_ERR_NUMERIC, "the matrix is singular: a row or a column is all zeros");
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            d->a[at(i, j, n)] = d->a[at(i, j, n)] * rows[i] * columns[j];
    double norm = LAPACKE_dlange_work(COLUMNS, '1', n, n, d->a, n, NULL);
    lapack_int info = tn__panel_lu(d->threads, n, d->a, integers);
    if (info != 0)
        return tn__raise(TN_ERR_NUMERIC, "the matrix is singular: a zero pivot in row %d", row_of(d, info));
    LAPACKE_dgecon_work(COLUMNS, '1', n, d->a, n, norm, &condition, work, integers + n);
    if (!(condition >= d->precision))
        return tn__raise(TN_ERR_NUMERIC, "the matrix is singular to working precision: its condition number is %.1e",
                         1 / condition);
    copy('A', n, d->k, d->b, n, d->out[0], n);
    scale_rows(d->out[0], n, d->k, rows);
    tn__panel_solve_lu(d->threads, n, d->k, d->a, integers, d->out[0]);
    scale_rows(d->out[0], n, d->k, columns);
    return TN_OK;
}

tn_status tn__dense_solve(const tn__dense *d) {
    double *reals = tn__allocate((size_t)d->n, 6 * sizeof *reals);
    lapack_int *integers = tn__allocate((size_t)d->n, 2 * sizeof *integers);
    tn_status status = reals && integers ? solve_scaled(d, reals, integers) : tn__out_of_memory();
    tn__free(reals);
    tn__free(integers);
    return status;
}

tn_status tn__dense_substitute(const tn__dense *d) {
    copy('A', d->n, d->k, d->b, d->n, d->out[0], d->n);
    lapack_int info = tn__panel_substitute(d->threads, d->option ? 'U' : 'L', 'N', d->n, d->k, d->a, d->out[0]);
    return info == 0 ? TN_OK
                     : tn__raise(TN_ERR_NUMERIC, "the matrix is singular: a zero diagonal in row %d", row_of(d, info));
}

tn_status tn__dense_least_squares(const tn__dense *d) {
    int rows = d->m > d->n ? d->m : d->n;
    double *x = tn__allocate_zeroed(at(0, d->k + 1, rows), sizeof *x);
    if (!x)
        return tn__out_of_memory();
    double *singular = x + at(0, d->k, rows), cutoff = d->precision * rows / (d->is_embedded ? 2 : 1);
    lapack_int rank = 0;
    copy('A', d->m, d->k, d->b, d->m, x, rows);
    tn__workspace w = {0};
    while (tn__calls_with(&w))
        w.info = LAPACKE_dgelsd_work(COLUMNS, d->m, d->n, d->k, d->a, d->m, x, rows, singular, cutoff, &rank, w.reals,
                                     w.real_count, w.integers);
    copy('A', d->n, d->k, x, rows, d->out[0], d->n);
    tn__free(x);
    return w.status;
}

tn_status tn__dense_cholesky(const tn__dense *d) {
    copy('L', d->n, d->n, d->a, d->n, d->out[0], d->n);
    lapack_int info = tn__panel_cholesky(d->threads, d->n, d->out[0]);
    if (info == 0)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC, "the matrix is not positive definite: the pivot in row %d is not positive",
                     row_of(d, info));
}

/* A product whose exponent is kept apart, so that only a result that is itself out of range overflows. */
typedef struct wide_number {
    double fraction;
    long exponent;
} wide_number;

static wide_number times(wide_number product, double factor) {
    int own, carry;
    product.fraction = frexp(product.fraction * frexp(factor, &own), &carry);
    product.exponent += own + carry;
    return product;
}

static double value_of(wide_number number) { return scalbln(number.fraction, number.exponent); }

/* Factors `a` in place, and gives the sign of its permutation. */
static wide_number factor_lu(int threads, double *a, int n, lapack_int *pivots) {
    wide_number sign = {1, 0};
    tn__panel_lu(threads, n, a, pivots);
    for (int i = 0; i < n; i++)
        sign.fraction *= pivots[i] == i + 1 ? 1 : -1;
    return sign;
}

static wide_number times_diagonal(wide_number product, const double *a, int n) {
    for (int i = 0; i < n; i++)
        product = times(product, a[at(i, i, n)]);
    return product;
}

static tn_status find_determinant(const tn__dense *d, wide_number *determinant) {
    lapack_int *pivots = tn__allocate((size_t)d->n, sizeof *pivots);
    if (!pivots)
        return tn__out_of_memory();
    *determinant = times_diagonal(factor_lu(d->threads, d->a, d->n, pivots), d->a, d->n);
    tn__free(pivots);
    return TN_OK;
}

tn_status tn__dense_determinant(const tn__dense *d) {
    wide_number determinant = {0};
    TN__TRY(find_determinant(d, &determinant));
    d->out[0][0] = value_of(determinant);
    return TN_OK;
}

tn_status tn__dense_log_determinant(const tn__dense *d) {
    wide_number determinant = {0};
    TN__TRY(find_determinant(d, &determinant));
    d->out[0][0] = (determinant.fraction > 0) - (determinant.fraction < 0);
    d->out[1][0] = log(2 * fabs(determinant.fraction)) + (double)(determinant.exponent - 1) * log(2);
    return TN_OK;
}

/* Replaces x with adj(u) x, but for a factor, which it multiplies into `product`. That is back substitution times the
 * product of the pivots. So where dividing one unknown by a pivot is unsafe, the others are multiplied by it. */
static wide_number apply_adjugate(const double *u, int n, double *x, wide_number product) {
    for (int i = n - 1; i >= 0; i--) {
        double pivot = u[at(i, i, n)], own = x[i];
        if (fabs(own) * 0x1p-300 < fabs(pivot)) {
            own /= pivot;
            product = times(product, pivot);
        } else {
            for (int j = 0; j < n; j++)
                x[j] *= pivot;
        }
        x[i] = own;
        for (int j = 0; own != 0 && j < i; j++)
            x[j] -= own * u[at(j, i, n)];
    }
    return product;
}

static bool all_finite(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* With a = p l u, the adjugate is det(p) adj(u) l^-1 p^T. The determinant times the inverse gives it accurately even
 * where the inverse alone has no correct digit (Stewart, "On the adjugate matrix", 1998), if that exists at all. */
static void adjugate(int threads, double *a, int n, lapack_int *pivots, double *reduced, double *result) {
    wide_number sign = factor_lu(threads, a, n, pivots), determinant = times_diagonal(sign, a, n);
    LAPACKE_dlaset_work(COLUMNS, 'A', n, n, 0, 1, reduced, n);
    LAPACKE_dlaswp_work(COLUMNS, n, reduced, n, 1, n, pivots, 1);
    tn__panel_substitute(threads, 'L', 'U', n, n, a, reduced);
    copy('A', n, n, reduced, n, result, n);
    bool inverted = tn__panel_substitute(threads, 'U', 'N', n, n, a, result) == 0 && all_finite(result, at(0, n, n));
    for (int j = 0; j < n; j++) {
        double *x = (inverted ? result : reduced) + at(0, j, n);
        wide_number factor = inverted ? determinant : apply_adjugate(a, n, x, sign);
        for (int i = 0; i < n; i++)
            result[at(i, j, n)] = value_of(times(factor, x[i]));
    }
}

tn_status tn__dense_cofactors(const tn__dense *d) {
    int n = d->n;
    lapack_int *pivots = tn__allocate((size_t)n, sizeof *pivots);
    double *transposed = tn__allocate(at(0, n, n), sizeof *transposed);
    tn_status status = pivots && transposed ? TN_OK : tn__out_of_memory();
    if (pivots && transposed) {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                transposed[at(j, i, n)] = d->a[at(i, j, n)];
        adjugate(d->threads, transposed, n, pivots, d->a, d->out[0]);
    }
    tn__free(pivots);
    tn__free(transposed);
    return status;
}

tn_status tn__dense_qr(const tn__dense *d) {
    int k = (int)tn__min(d->m, d->n);
    TN__TRY(tn__panel_qr(d->threads, d->m, d->n, d->a, d->option ? d->out[0] : NULL));
    copy('U', k, d->n, d->a, d->m, d->out[1], k);
    return TN_OK;
}

tn_status tn__dense_eigh(const tn__dense *d) {
    copy('L', d->n, d->n, d->a, d->n, d->out[1], d->n);
    tn__workspace w = {0};
    while (tn__calls_with(&w))
        w.info = LAPACKE_dsyevd_work(COLUMNS, d->option ? 'V' : 'N', 'L', d->n, d->out[1], d->n, d->out[0], w.reals,
                                     w.real_count, w.integers, w.integer_count);
    return w.status;
}

tn_status tn__dense_svd(const tn__dense *d) {
    int k = (int)tn__min(d->m, d->n);
    tn__workspace w = {.integers_wanted = 8 * k};
    while (tn__calls_with(&w))
        w.info = LAPACKE_dgesdd_work(COLUMNS, d->option ? 'S' : 'N', d->m, d->n, d->a, d->m, d->out[1], d->out[0], d->m,
                                     d->out[2], k, w.reals, w.real_count, w.integers);
    return w.status;
}

tn_status tn__dense_tridiagonal(const tn__dense *d) {
    copy('A', d->m, 1, d->a, d->m, d->out[0], d->m);
    tn__workspace w = {0};
    while (tn__calls_with(&w))
        w.info = LAPACKE_dstedc_work(COLUMNS, 'I', d->m, d->out[0], d->a + d->m, d->out[1], d->m, w.reals, w.real_count,
                                     w.integers, w.integer_count);
    return w.status;
}

tn_status tn__dense_bidiagonal(const tn__dense *d) {
    copy('A', d->m, 1, d->a, d->m, d->out[1], d->m);
    tn__workspace w = {.reals_wanted = (3.0 * d->m + 4) * d->m, .integers_wanted = 8 * d->m, .calls = 1};
    while (tn__calls_with(&w))
        w.info = LAPACKE_dbdsdc_work(COLUMNS, 'U', 'I', d->m, d->out[1], d->a + d->m, d->out[0], d->m, d->out[2], d->m,
                                     NULL, NULL, w.reals, w.integers);
    return w.status;
}
