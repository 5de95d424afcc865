#include "solve/dense/lapack.h"

#include "base/blas_section.h"
#include "base/integer.h"
#include "base/memory.h"
#include <lapacke.h>
#include <limits.h>
#include <math.h>

enum { COLUMNS = LAPACK_COL_MAJOR };

tn_status tn__dense_run(tn_status (*routine)(const tn__dense *d), const tn__dense *d) {
    TN__TRY(tn__blas_reserve());
    tn__blas_section section = tn__blas_begin(1);
    tn_status status = routine(d);
    tn__blas_end(section);
    return status;
}

/* A routine with a workspace is called twice, first to ask how much it wants:
 *
 *     while (calls(&w))
 *         w.info = LAPACKE_routine_work(..., w.reals, w.real_count);
 *
 * The loop leaves `status`, and has freed everything. */
typedef struct workspace {
    double *reals, reals_wanted;
    lapack_int *integers, integers_wanted;
    lapack_int real_count, info;
    int calls;
    tn_status status;
} workspace;

static bool calls(workspace *w) {
    if (w->calls++ == 0) {
        w->reals = &w->reals_wanted;
        w->integers = &w->integers_wanted;
        w->real_count = -1;
        return true;
    }
    if (w->calls == 2) {
        w->real_count = (lapack_int)fmin(w->reals_wanted, INT_MAX);
        w->reals = w->reals_wanted < INT_MAX ? tn__allocate((size_t)w->real_count, sizeof *w->reals) : NULL;
        w->integers = tn__allocate((size_t)w->integers_wanted, sizeof *w->integers);
        if (w->reals && w->integers)
            return true;
        w->status = tn__out_of_memory();
    } else if (w->info != 0) {
        w->status = tn__raise(TN_ERR_NUMERIC, "LAPACK's iteration did not converge");
    }
    tn__free(w->reals);
    tn__free(w->integers);
    return false;
}

static size_t at(int row, int column, int rows) { return (size_t)column * (size_t)rows + (size_t)row; }

static void copy(char part, int m, int n, const double *from, int from_rows, double *to, int to_rows) {
    LAPACKE_dlacpy_work(COLUMNS, part, m, n, from, from_rows, to, to_rows);
}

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
    lapack_int info = LAPACKE_dgetrf_work(COLUMNS, n, n, d->a, n, integers);
    if (info != 0)
        return tn__raise(TN_ERR_NUMERIC, "the matrix is singular: a zero pivot in row %d", (int)info - 1);
    LAPACKE_dgecon_work(COLUMNS, '1', n, d->a, n, norm, &condition, work, integers + n);
    if (!(condition >= d->precision))
        return tn__raise(TN_ERR_NUMERIC, "the matrix is singular to working precision: its condition number is %.1e",
                         1 / condition);
    copy('A', n, d->k, d->b, n, d->out[0], n);
    scale_rows(d->out[0], n, d->k, rows);
    LAPACKE_dgetrs_work(COLUMNS, 'N', n, d->k, d->a, n, integers, d->out[0], n);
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
    lapack_int info =
        LAPACKE_dtrtrs_work(COLUMNS, d->option ? 'U' : 'L', 'N', 'N', d->n, d->k, d->a, d->n, d->out[0], d->n);
    return info == 0 ? TN_OK
                     : tn__raise(TN_ERR_NUMERIC, "the matrix is singular: a zero diagonal in row %d", (int)info - 1);
}

tn_status tn__dense_least_squares(const tn__dense *d) {
    int rows = d->m > d->n ? d->m : d->n;
    double *x = tn__allocate_zeroed(at(0, d->k + 1, rows), sizeof *x);
    if (!x)
        return tn__out_of_memory();
    double *singular = x + at(0, d->k, rows);
    lapack_int rank = 0;
    copy('A', d->m, d->k, d->b, d->m, x, rows);
    workspace w = {0};
    while (calls(&w))
        w.info = LAPACKE_dgelsd_work(COLUMNS, d->m, d->n, d->k, d->a, d->m, x, rows, singular, d->precision * rows,
                                     &rank, w.reals, w.real_count, w.integers);
    copy('A', d->n, d->k, x, rows, d->out[0], d->n);
    tn__free(x);
    return w.status;
}

tn_status tn__dense_cholesky(const tn__dense *d) {
    copy('L', d->n, d->n, d->a, d->n, d->out[0], d->n);
    lapack_int info = LAPACKE_dpotrf_work(COLUMNS, 'L', d->n, d->out[0], d->n);
    if (info == 0)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC, "the matrix is not positive definite: the pivot in row %d is not positive",
                     (int)info - 1);
}

tn_status tn__dense_determinant(const tn__dense *d) {
    lapack_int *pivots = tn__allocate((size_t)d->n, sizeof *pivots);
    if (!pivots)
        return tn__out_of_memory();
    LAPACKE_dgetrf_work(COLUMNS, d->n, d->n, d->a, d->n, pivots);
    /* The exponent is kept apart, so that only a result that is itself out of range overflows. */
    double fraction = 1;
    long exponent = 0;
    for (int i = 0; i < d->n; i++) {
        int own, carry;
        fraction = frexp(fraction * frexp(d->a[at(i, i, d->n)], &own) * (pivots[i] == i + 1 ? 1 : -1), &carry);
        exponent += own + carry;
    }
    d->out[0][0] = scalbln(fraction, exponent);
    tn__free(pivots);
    return TN_OK;
}

tn_status tn__dense_qr(const tn__dense *d) {
    int m = d->m, k = (int)tn__min(d->m, d->n);
    double *reflectors = tn__allocate((size_t)k, sizeof *reflectors);
    if (!reflectors)
        return tn__out_of_memory();
    workspace factor = {0}, expand = {0};
    while (calls(&factor))
        factor.info = LAPACKE_dgeqrf_work(COLUMNS, m, d->n, d->a, m, reflectors, factor.reals, factor.real_count);
    copy('U', k, d->n, d->a, m, d->out[1], k);
    copy('A', m, k, d->a, m, d->out[0], m);
    while (factor.status == TN_OK && d->option && calls(&expand))
        expand.info = LAPACKE_dorgqr_work(COLUMNS, m, k, k, d->out[0], m, reflectors, expand.reals, expand.real_count);
    tn__free(reflectors);
    return factor.status == TN_OK ? expand.status : factor.status;
}

tn_status tn__dense_eigh(const tn__dense *d) {
    copy('L', d->n, d->n, d->a, d->n, d->out[1], d->n);
    workspace w = {0};
    while (calls(&w))
        w.info = LAPACKE_dsyevd_work(COLUMNS, d->option ? 'V' : 'N', 'L', d->n, d->out[1], d->n, d->out[0], w.reals,
                                     w.real_count, w.integers, w.real_count < 0 ? -1 : w.integers_wanted);
    return w.status;
}

tn_status tn__dense_svd(const tn__dense *d) {
    int k = (int)tn__min(d->m, d->n);
    workspace w = {.integers_wanted = 8 * k};
    while (calls(&w))
        w.info = LAPACKE_dgesdd_work(COLUMNS, d->option ? 'S' : 'N', d->m, d->n, d->a, d->m, d->out[1], d->out[0], d->m,
                                     d->out[2], k, w.reals, w.real_count, w.integers);
    return w.status;
}
