/* The factorisations of a complex matrix that its real embedding does not give. */
#include "solve/dense/lapack.h"

#include "base/integer.h"
#include "base/memory.h"
#include "solve/dense/workspace.h"
#include <complex.h>
#include <math.h>

enum { COLUMNS = LAPACK_COL_MAJOR };

static double complex *numbers(double *parts) { return (double complex *)parts; }

/* The determinant is `*fraction` times 2 to the `*exponent`, so that only a result that is out of range overflows. */
static tn_status find_determinant(const tn__dense *d, double complex *fraction, long *exponent) {
    lapack_int *pivots = tn__allocate((size_t)d->n, sizeof *pivots);
    if (!pivots)
        return tn__out_of_memory();
    LAPACKE_zgetrf_work(COLUMNS, d->n, d->n, numbers(d->a), d->n, pivots);
    *fraction = 1, *exponent = 0;
    for (int i = 0, own; i < d->n; i++, *exponent += own) {
        *fraction *= numbers(d->a)[(size_t)i * ((size_t)d->n + 1)] * (pivots[i] == i + 1 ? 1 : -1);
        (void)frexp(cabs(*fraction), &own);
        *fraction = ldexp(creal(*fraction), -own) + ldexp(cimag(*fraction), -own) * (double complex)I;
    }
    tn__free(pivots);
    return TN_OK;
}

tn_status tn__complex_determinant(const tn__dense *d) {
    double complex fraction = 0;
    long exponent = 0;
    TN__TRY(find_determinant(d, &fraction, &exponent));
    d->out[0][0] = scalbln(creal(fraction), exponent), d->out[0][1] = scalbln(cimag(fraction), exponent);
    return TN_OK;
}

tn_status tn__complex_log_determinant(const tn__dense *d) {
    double complex fraction = 0;
    long exponent = 0;
    TN__TRY(find_determinant(d, &fraction, &exponent));
    *numbers(d->out[0]) = fraction == 0 ? 0 : fraction / cabs(fraction);
    d->out[1][0] = log(2 * cabs(fraction)) + (double)(exponent - 1) * log(2);
    return TN_OK;
}

static tn_status factor_qr(const tn__dense *d, int k, double complex *weights) {
    double complex *a = numbers(d->a), *q = numbers(d->out[0]);
    tn__workspace w = {0};
    while (tn__calls_with(&w))
        w.info = LAPACKE_zgeqrf_work(COLUMNS, d->m, d->n, a, d->m, weights, w.complexes, w.complex_count);
    LAPACKE_zlacpy_work(COLUMNS, 'U', k, d->n, a, d->m, numbers(d->out[1]), k);
    if (w.status != TN_OK || !d->option)
        return w.status;
    LAPACKE_zlacpy_work(COLUMNS, 'L', d->m, k, a, d->m, q, d->m);
    for (w = (tn__workspace){0}; tn__calls_with(&w);)
        w.info = LAPACKE_zungqr_work(COLUMNS, d->m, k, k, q, d->m, weights, w.complexes, w.complex_count);
    return w.status;
}

tn_status tn__complex_qr(const tn__dense *d) {
    int k = (int)tn__min(d->m, d->n);
    double complex *weights = tn__allocate((size_t)k, sizeof *weights);
    tn_status status = weights ? factor_qr(d, k, weights) : tn__out_of_memory();
    tn__free(weights);
    return status;
}

tn_status tn__complex_eigh(const tn__dense *d) {
    LAPACKE_zlacpy_work(COLUMNS, 'L', d->n, d->n, numbers(d->a), d->n, numbers(d->out[1]), d->n);
    tn__workspace w = {0};
    while (tn__calls_with(&w))
        w.info = LAPACKE_zheevd_work(COLUMNS, d->option ? 'V' : 'N', 'L', d->n, numbers(d->out[1]), d->n, d->out[0],
                                     w.complexes, w.complex_count, w.reals, w.real_count, w.integers, w.integer_count);
    return w.status;
}

tn_status tn__complex_svd(const tn__dense *d) {
    int k = (int)tn__min(d->m, d->n);
    double for_each_value = d->option ? fmax(5.0 * k + 7, 2.0 * ((double)d->m + d->n) + 1) : 7; /* as documented */
    tn__workspace w = {.reals_wanted = for_each_value * k, .integers_wanted = 8 * k};
    while (tn__calls_with(&w))
        w.info = LAPACKE_zgesdd_work(COLUMNS, d->option ? 'S' : 'N', d->m, d->n, numbers(d->a), d->m, d->out[1],
                                     numbers(d->out[0]), d->m, numbers(d->out[2]), k, w.complexes, w.complex_count,
                                     w.reals, w.integers);
    return w.status;
}
