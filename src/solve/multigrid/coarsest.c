/* The coarsest grid. A small one is inverted, so that solving there is one more product. */
#include "base/memory.h"
#include "solve/dense/lapack.h"
#include "solve/multigrid/grid.h"
#include <math.h>
#include <string.h>

enum { LARGEST_INVERSE = 1000 }; /* rows; a larger grid goes to the direct solver */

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

/* The inverse as a full matrix, with room for n `scales`. That of a singular matrix is its pseudo-inverse, plus enough
 * on its null space to keep the cycle definite. */
static tn_status full_inverse(const tn__csr *a, tn_dtype type, double *scales, tn__csr *out) {
    int64_t n = a->rows;
    TN__TRY(tn__csr_begin(n, n, out));
    for (int64_t i = 0; i < n; i++) {
        double diagonal = tn__csr_at(a, i, i);
        scales[i] = diagonal == 0 ? 1 : sqrt(fabs(1 / diagonal));
        out->start[i + 1] = n;
    }
    TN__TRY(tn__csr_reserve(out));
    memset(out->value, 0, (size_t)(n * n) * sizeof *out->value);
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            out->value[i * n + a->column[k]] = a->value[k] * scales[i] * scales[a->column[k]];
    TN__TRY(invert(out->value, n, type == TN_F32 ? 1e-6 : 1e-12));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            out->column[i * n + j] = j;
            out->value[i * n + j] *= scales[i] * scales[j];
        }
    return TN_OK;
}

tn_status tn__solve_exactly(tn_preconditioner *m, const tn__csr *a, tn__grid *grid) {
    if (a->rows > LARGEST_INVERSE) {
        tn_preconditioner_options options;
        tn_preconditioner_defaults(&options, sizeof options);
        return tn__preconditioner_make_inner(m, a, TN_PRECOND_DIRECT, &options, &grid->direct);
    }
    tn__csr inverse = {0};
    double *scales = tn__reals(a->rows);
    tn_status status = scales ? full_inverse(a, m->type, scales, &inverse) : tn__out_of_memory();
    if (status == TN_OK)
        status = tn__preconditioner_pack(m, &inverse, &grid->inverse);
    tn__csr_free(&inverse);
    tn__free(scales);
    return status;
}
