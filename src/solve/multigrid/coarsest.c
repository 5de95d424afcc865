/* A small grid's inverse, so that solving there is one more product. */
#include "base/memory.h"
#include "solve/dense/lapack.h"
#include "solve/multigrid/grid.h"
#include <math.h>
#include <string.h>

static tn_status invert_singular(const tn__dense *d, double *inverse) {
    size_t n = (size_t)d->n;
    const double *u = d->out[0], *sigma = d->out[1], *vt = d->out[2], sign = copysign(1, d->a[0]);
    TN__TRY(tn__dense_run(tn__dense_svd, d));
    memset(inverse, 0, n * n * sizeof *inverse);
    for (size_t j = 0; j < n; j++)
        for (size_t k = 0; k < n; k++) {
            double weight = sigma[k] > d->precision * sigma[0] ? u[k * n + j] / sigma[k] : sign * vt[j * n + k];
            for (size_t i = 0; i < n; i++)
                inverse[j * n + i] += vt[i * n + k] * weight;
        }
    return TN_OK;
}

/* Inverts a matrix in place. One whose condition number is past 1 / `precision` counts as singular. */
static tn_status invert(double *a, int64_t n, double precision) {
    double *memory = tn__reals(n * (3 * n + 1));
    if (!memory)
        return tn__out_of_memory();
    double *copy = memory, *second = copy + n * n, *third = second + n * n, *sigma = third + n * n;
    memcpy(copy, a, (size_t)(n * n) * sizeof *a);
    for (int64_t i = 0; i < n; i++)
        second[i * n + i] = 1;
    tn__dense d = {(int)n, (int)n, (int)n, a, second, {third}, false, .precision = precision};
    tn_status status = tn__dense_run(tn__dense_solve, &d);
    if (status == TN_OK)
        memcpy(a, third, (size_t)(n * n) * sizeof *a);
    if (status == TN_ERR_NUMERIC)
        status = invert_singular(
            &(tn__dense){d.m, d.n, d.k, copy, NULL, {second, sigma, third}, true, .precision = precision}, a);
    tn__free(memory);
    return status;
}

static double equilibrium(const double *reciprocals, int64_t i) {
    return reciprocals[i] == 0 ? 1 : sqrt(fabs(reciprocals[i]));
}

tn_status tn__full_inverse(const tn__csr *a, const double *reciprocals, tn_dtype type, tn__csr *out) {
    int64_t n = a->rows;
    TN__TRY(tn__csr_begin(n, n, out));
    for (int64_t i = 0; i < n; i++)
        out->start[i + 1] = n;
    TN__TRY(tn__csr_reserve(out));
    for (int64_t k = 0; k < n * n; k++) {
        out->column[k] = k % n;
        out->value[k] = tn__csr_at(a, k / n, k % n) * equilibrium(reciprocals, k / n) * equilibrium(reciprocals, k % n);
    }
    TN__TRY(invert(out->value, n, type == TN_F32 ? 1e-6 : 1e-12));
    for (int64_t k = 0; k < n * n; k++)
        out->value[k] *= equilibrium(reciprocals, k / n) * equilibrium(reciprocals, k % n);
    return TN_OK;
}
