/* The symmetric eigenproblem and the SVD on the device: by Jacobi rotations for many small matrices, and otherwise by
 * reduction to two diagonals. Bisection then gives the values, or if vectors are wanted too, LAPACK finishes. */
#include "backend/dense.h"
#include "solve/dense/batch.h"
#include "solve/dense/blocked.h"
#include <float.h>

/* Rotates a / `*scale`, and gives the rotations in `*q`. */
static tn_tensor rotated(tn__dense_step step, tn_tensor a, tn_tensor *scale, tn_tensor *q) {
    int64_t n = tn_size(a, 1), m = tn_size(a, 2);
    a = tn__normalised(a, TN_AXES(1, 2), scale);
    tn_tensor pair = tn__dense_kernel(step, a, a, TN_SHAPE(tn_size(a, 0), n, m + n), NULL);
    *q = tn__columns(pair, m, m + n);
    return tn__columns(pair, 0, m);
}

static tn_tensor in_order(tn_tensor rows, tn_tensor order) { return tn__gather(rows, order, 1); }

static tn_tensor eigh_small(tn__attempt *attempt) {
    tn_tensor scale, q, diagonal = rotated(TN__DIAGONALISE, tn_symmetric(attempt->a, TN_LOWER), &scale, &q);
    tn_tensor values = tn_mul(tn_expand_dims(tn_diagonal(diagonal, 0, 1, 2), TN_AXES(2)), scale);
    tn_tensor order = tn_argsort(values, 1, TN_ASCENDING);
    attempt->results[0] = in_order(values, order);
    attempt->results[1] = attempt->option ? tn__transposed(in_order(q, order)) : TN_NONE;
    return tn__all_of(tn_isfinite(values), tn_isfinite(diagonal));
}

/* With q @ a = diag(s) @ vt, u is the transpose of q. A row that has all but vanished gives no direction. */
static tn_tensor svd_small(tn__attempt *attempt) {
    tn_tensor a = attempt->a, scale, q;
    bool is_tall = tn_size(a, 1) > tn_size(a, 2);
    tn_tensor rows = rotated(TN__ORTHOGONALISE, is_tall ? tn__transposed(a) : a, &scale, &q);
    tn_tensor values = tn_sqrt(tn_sum(tn_square(rows), TN_KEEP_AXES(2))), order = tn_argsort(values, 1, TN_DESCENDING);
    attempt->results[1] = tn_mul(in_order(values, order), scale);
    if (!attempt->option)
        return tn_isfinite(attempt->results[1]);
    tn_tensor directions = in_order(tn_div(rows, values), order);
    attempt->results[0] = tn__transposed(is_tall ? directions : in_order(q, order));
    attempt->results[2] = is_tall ? in_order(q, order) : directions;
    return tn__all_of(tn_isfinite(attempt->results[1]),
                      tn_greater(values, tn_num(attempt->precision == DBL_EPSILON ? 1e-50 : 1e-5)));
}

/* Returns the two diagonals [batch, n, 2], and gives the rows of Householder vectors in `*vectors`. */
static tn_tensor tridiagonal(tn_tensor a, tn_tensor *vectors) {
    int64_t width = tn_size(a, 2);
    tn_shape shape = TN_SHAPE(tn_size(a, 0), tn_size(a, 1), width + TN__BAND_COLUMNS);
    tn_tensor reduced = tn_detach(tn__dense_kernel(TN__TRIDIAGONALISE, a, a, shape, NULL));
    tn_eval(1, &reduced);
    *vectors = tn__columns(reduced, 0, width);
    return tn_copy(tn__columns(reduced, width, width + 2));
}

static tn_tensor largest_eigenvalues(tn_tensor band, int64_t count) {
    return tn__dense_kernel(TN__BISECT, band, band, TN_SHAPE(tn_size(band, 0), count, 1), NULL);
}

static tn_tensor rescaled(tn_tensor values, tn_tensor scale) {
    return tn_mul(tn_reshape(values, TN_SHAPE(tn_size(scale, 0), -1, 1)), scale);
}

tn_tensor tn__eigh_by_reduction(tn__attempt *attempt) {
    static const tn__batch_job job = {tn__dense_tridiagonal, .result_count = 2, .results = {{TN__M}, {TN__M, TN__M}}};
    tn_tensor scale, vectors, *results = attempt->results;
    tn_tensor band = tridiagonal(tn__normalised(tn_symmetric(attempt->a, TN_LOWER), TN_AXES(1, 2), &scale), &vectors);
    if (attempt->option) {
        tn__batch_run(&job, band, TN_NONE, results);
        results[1] = tn__reflect(tn__transposed(vectors), results[1]);
    } else {
        results[0] = largest_eigenvalues(band, tn_size(band, 1));
    }
    results[0] = rescaled(results[0], scale);
    return tn_isfinite(results[0]);
}

/* The eigenvalues of [0, a^T; a, 0] are the singular values and their negatives. If its rows are taken from the two
 * halves in turn, its reflections alternate between the sides of `a`, and make that bidiagonal (Golub and Kahan). */
static void square_svd(tn_tensor a, bool with_vectors, tn_tensor results[3]) {
    static const tn__batch_job job = {tn__dense_bidiagonal, .result_count = 3,
                                      .results = {{TN__M, TN__M}, {TN__M}, {TN__M, TN__M}}};
    int64_t batch = tn_size(a, 0), n = tn_size(a, 1);
    tn_tensor vectors, shuffled = tn_reshape(tn_concat(TN_TENSORS(tn__transposed(a), a), 2), TN_SHAPE(batch, 2 * n, n));
    tn_tensor band = tridiagonal(shuffled, &vectors);
    if (!with_vectors) {
        results[1] = tn_maximum(tn_flip(largest_eigenvalues(band, n), TN_AXES(1)), tn_num(0));
        return;
    }
    tn__batch_run(&job, tn_reshape(tn__columns(band, 1, 2), TN_SHAPE(batch, n, 2)), TN_NONE, results);
    vectors = tn_reshape(vectors, TN_SHAPE(batch, n, 2 * n));
    results[0] = tn__reflect(tn__transposed(tn__columns(vectors, 0, n)), results[0]);
    results[2] =
        tn__transposed(tn__reflect(tn__transposed(tn__columns(vectors, n, 2 * n)), tn__transposed(results[2])));
}

/* QR first makes an oblong matrix square. */
static void tall_svd(tn_tensor a, bool with_vectors, tn_tensor results[3]) {
    int64_t m = tn_size(a, 1), n = tn_size(a, 2);
    tn_tensor vectors, r = tn_detach(tn__blocked_qr(a, n, &vectors));
    vectors = tn_detach(vectors);
    tn_eval(with_vectors ? 2 : 1, (tn_tensor[]){r, vectors});
    square_svd(r, with_vectors, results);
    if (with_vectors)
        results[0] = tn__reflect(vectors, tn_concat(TN_TENSORS(results[0], tn__zeros_for(a, m - n, n)), 1));
}

tn_tensor tn__svd_by_reduction(tn__attempt *attempt) {
    tn_tensor scale, a = tn__normalised(attempt->a, TN_AXES(1, 2), &scale), *results = attempt->results;
    int64_t m = tn_size(a, 1), n = tn_size(a, 2);
    (m == n ? square_svd : tall_svd)(m < n ? tn__transposed(a) : a, attempt->option, results);
    if (m < n && attempt->option) {
        tn_tensor u = tn__transposed(results[2]);
        results[2] = tn__transposed(results[0]), results[0] = u;
    }
    results[1] = rescaled(results[1], scale);
    return tn_isfinite(results[1]);
}

/* All are in f64, so that small values keep their digits. A reduction is bound by memory and launches anyway. */
static tn__way *way_for(tn_tensor a, bool *wide, tn__way *by_rotations, tn__way *by_reduction) {
    *wide = true;
    if (tn__are_many_small(a, TN_NONE, tn__preferences_for(a).jacobi_order))
        return by_rotations;
    return tn__can_widen(a) && tn__suits_blocks(a) ? by_reduction : NULL;
}

tn__way *tn__eigh_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return way_for(a, wide, eigh_small, tn__eigh_by_reduction);
}

tn__way *tn__svd_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return way_for(a, wide, svd_small, tn__svd_by_reduction);
}
