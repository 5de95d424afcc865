#include "solve/spectrum.h"

#include "base/memory.h"
#include "base/text.h"
#include <lapacke.h>
#include <math.h>

enum { LANCZOS_STEPS = 12 };

void tn__tridiagonal_extremes(int size, double *diagonal, double *beside, double extremes[2]) {
    bool found = size > 0 && LAPACKE_dsterf_work(size, diagonal, beside) == 0;
    extremes[0] = found ? diagonal[0] : NAN;
    extremes[1] = found ? diagonal[size - 1] : NAN;
}

double tn__radius_bound(const tn__csr *a, const double *inverse) {
    double bound = 1;
#pragma omp parallel for reduction(max : bound) if (tn__worth_threads(tn__csr_entries(a)))
    for (int64_t i = 0; i < a->rows; i++) {
        double sum = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            sum += fabs(a->value[k] * inverse[i]);
        bound = sum > bound ? sum : bound;
    }
    return bound;
}

/* On one thread, so that the sum does not depend on how many there are. */
static double dot(const double *u, const double *v, int64_t n) {
    double sums[4] = {0};
    for (int64_t i = 0; i < n; i++)
        sums[i % 4] += u[i] * v[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Lanczos's method on S A S, with S = |D|^-1/2. */
tn_status tn__radius_estimate(const tn__csr *a, const double *inverse, double *radius) {
    int64_t n = a->rows;
    double *memory = tn__reals(4 * n);
    if (!memory)
        return tn__out_of_memory();
    double *scale = memory, *scaled = memory + n, *v = memory + 2 * n, *other = memory + 3 * n;
    double diagonal[LANCZOS_STEPS], beside[LANCZOS_STEPS], extremes[2];
    for (int64_t i = 0; i < n; i++) {
        scale[i] = sqrt(fabs(inverse[i]));
        v[i] = (double)(int64_t)tn__hash(&i, sizeof i, 0) * 0x1p-63;
    }
    int size = 0;
    for (double length = sqrt(dot(v, v, n)); size < LANCZOS_STEPS && length > 1e-10; size++) {
#pragma omp parallel for if (tn__worth_threads(n))
        for (int64_t i = 0; i < n; i++) {
            v[i] /= length;
            scaled[i] = scale[i] * v[i];
        }
#pragma omp parallel for if (tn__worth_threads(tn__csr_entries(a)))
        for (int64_t i = 0; i < n; i++) {
            double sum = 0;
            for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
                sum += a->value[k] * scaled[a->column[k]];
            other[i] = scale[i] * sum - length * other[i];
        }
        diagonal[size] = dot(other, v, n);
        for (int64_t i = 0; i < n; i++)
            other[i] -= diagonal[size] * v[i];
        beside[size] = length = sqrt(dot(other, other, n));
        double *previous = v;
        v = other;
        other = previous;
    }
    tn__free(memory);
    tn__tridiagonal_extremes(size, diagonal, beside, extremes);
    *radius = fmax(fabs(extremes[0]), fabs(extremes[1]));
    return TN_OK;
}
