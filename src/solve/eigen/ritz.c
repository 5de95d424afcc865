#include "solve/eigen/ritz.h"

#include "base/memory.h"
#include "solve/dense/lapack.h"
#include "sparse/csr.h"
#include <math.h>
#include <string.h>

/* A part of a matrix, or of its transpose. */
typedef struct view {
    const double *at;
    int64_t down, across;
} view;

/* out[rows, columns] = a[rows, inner] b[inner, columns], in rows of `pitch`. */
static void multiply(view a, view b, int64_t rows, int64_t inner, int64_t columns, double *out, int64_t pitch) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            double sum = 0;
            for (int64_t k = 0; k < inner; k++)
                sum += a.at[i * a.down + k * a.across] * b.at[k * b.down + j * b.across];
            out[i * pitch + j] = sum;
        }
}

/* Ascending values, and a vector in each row of `vectors`. It overwrites `a`. */
static tn_status decompose(int64_t n, double *a, double *values, double *vectors) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) {
            a[i * n + j] = a[j * n + i] = (a[i * n + j] + a[j * n + i]) / 2;
            if (!isfinite(a[i * n + j]))
                return tn__raise(TN_ERR_NUMERIC,
                                 "lobpcg met a NaN or an infinity: the preconditioner made it, or a product overflows");
        }
    return tn__dense_run(tn__dense_eigh, &(tn__dense){(int)n, (int)n, 1, a, .out = {values, vectors}, .option = true});
}

tn_status tn__orthonormal_combinations(int64_t n, const double *gram, double threshold, double *t, int64_t *rank) {
    double *scaled = tn__reals(2 * n * (n + 1));
    if (!scaled)
        return tn__out_of_memory();
    double *vectors = scaled + n * n, *values = vectors + n * n, *scale = values + n;
    for (int64_t i = 0; i < n; i++)
        scale[i] = gram[i * n + i] == 0 ? 0 : 1 / sqrt(fabs(gram[i * n + i]));
    for (int64_t k = 0; k < n * n; k++)
        scaled[k] = gram[k] * scale[k / n] * scale[k % n];
    tn_status status = decompose(n, scaled, values, vectors);
    if (status == TN_OK && values[0] < -1e-2)
        status = tn__raise(TN_ERR_NUMERIC, "M must be positive definite, but is indefinite");
    memset(t, 0, (size_t)(n * n) * sizeof *t);
    *rank = 0;
    for (int64_t j = n - 1; status == TN_OK && j >= 0 && values[j] > threshold * values[n - 1]; j--, ++*rank)
        for (int64_t i = 0; i < n; i++)
            t[i * n + *rank] = scale[i] * vectors[j * n + i] / sqrt(values[j]);
    tn__free(scaled);
    return status;
}

static tn_status project(int64_t w, const double *stiffness, const double *gram, double threshold, double *values,
                         double *combinations, double *memory) {
    int64_t n = 3 * w, rank = 0, kept = 0;
    double *t = memory, *first = t + n * n, *second = first + n * n, *ritz = second + n * n, *all_values = ritz + n * n;
    TN__TRY(tn__orthonormal_combinations(n, gram, threshold, t, &rank));
    if (rank < w)
        return tn__raise(TN_ERR_NUMERIC,
                         "lobpcg's vectors have become dependent: M must be positive definite, and not singular");
    multiply((view){stiffness, n, 1}, (view){t, n, 1}, n, n, rank, first, n);
    multiply((view){t, 1, n}, (view){first, n, 1}, rank, n, rank, second, rank);
    TN__TRY(decompose(rank, second, all_values, first));
    multiply((view){t, n, 1}, (view){first, 1, rank}, n, rank, rank, ritz, n);
    memcpy(values, all_values, (size_t)w * sizeof *values);
    for (int64_t i = 0; i < n; i++)
        memcpy(combinations + i * 2 * w, ritz + i * n, (size_t)w * sizeof *ritz);

    /* The present vectors' parts in the Ritz vectors that are not taken, as Duersch and others propose. */
    int64_t others = rank - w;
    multiply((view){ritz + w, 1, n}, (view){gram, n, 1}, others, n, w, first, w);
    multiply((view){first, 1, w}, (view){first, w, 1}, w, others, w, second, w);
    TN__TRY(tn__orthonormal_combinations(w, second, threshold * threshold, t, &kept));
    multiply((view){first, w, 1}, (view){t, w, 1}, others, w, w, second, w);
    multiply((view){ritz + w, n, 1}, (view){second, w, 1}, n, others, w, combinations + w, 2 * w);
    return TN_OK;
}

tn_status tn__rayleigh_ritz(int64_t w, const double *stiffness, const double *gram, double threshold, double *values,
                            double *combinations) {
    double *memory = tn__reals(36 * w * w + 3 * w);
    tn_status status =
        memory ? project(w, stiffness, gram, threshold, values, combinations, memory) : tn__out_of_memory();
    tn__free(memory);
    return status;
}
