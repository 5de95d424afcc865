/* TN__DENSE: factorisations of a batch of small matrices, or of panels of a large one. The operands are a and b, of
 * rank 3 with any strides, in f32 or f64. Where a step takes no b, that is a again. Shapes below leave out the batch.
 * A kernel does not fail: a matrix that it cannot serve gives NaN, and the caller takes another way. Sizes that a
 * device's work-groups cannot hold are TN_ERR_UNSUPPORTED.
 *
 * For orders up to TN__SMALL_ORDER:
 *
 * - TN__SMALL_SOLVE: x[n, k] with a[n, n] @ x = b, by LU with pivoting, in f64 if the device has it. It also solves for
 *   a fixed probe, and gives NaN if that shows a condition number above TN__TRUSTED_ERROR over the precision.
 * - TN__SMALL_DETERMINANT: likewise [1, 3], with the determinant, its sign, and the logarithm of its magnitude.
 * - TN__ORTHOGONALISE: [q @ a, q] side by side, for a[n, m] with n <= m, and an orthogonal q that makes the rows of
 *   q @ a orthogonal, by one-sided Jacobi rotations.
 * - TN__DIAGONALISE: likewise [q @ a @ q^T, q] for a symmetric a, of which the first is diagonal.
 *
 * For panels of w rows or columns:
 *
 * - TN__LOWER_SOLVE: x[w, k] with tril(a[w, w]) @ x = b.
 * - TN__CHOLESKY_PANEL: the first rows u[w, m] of an upper Cholesky factor, from those of the upper triangle.
 * - TN__LU_PANEL: for a[m, n], [u[w, n], l[m, w]^T] side by side, such that a[order] - l @ u is zero in its first w
 * rows and columns. The unit diagonal is u's, as in Crout's method. w is at most TN__LU_WIDTH. The second output is the
 *   i64 [1, m + 1] of that order, and then the sign of its permutation.
 * - TN__QR_PANEL: for a[m, w] with w <= m, v[m, w] above r[w, w]. The columns of v are Householder vectors, of length
 *   sqrt(2) or 0, and reflecting a in each in turn leaves r. w is at most TN__QR_WIDTH.
 *
 * For one eigenproblem of any order, on OpenCL only:
 *
 * - TN__TRIDIAGONALISE: for a symmetric a[n, n], [n, n + TN__BAND_COLUMNS]. Row j has such a vector, and then the j-th
 *   elements of the tridiagonal matrix's diagonal and subdiagonal. An a[n, n / 2] stands for a matrix that is zero
 *   wherever row + column is even, and the vectors then leave out their zeros too.
 * - TN__BISECT: the k largest eigenvalues [k, 1], rising, of the tridiagonal matrix whose two diagonals are a[n, 2].
 *
 * Rotations and reflections square their elements, so the largest of a matrix must be near 1. */
#ifndef TN_BACKEND_DENSE_H
#define TN_BACKEND_DENSE_H

#include "backend/kernel.h"

enum {
    TN__SMALL_ORDER = 32,
    TN__LU_WIDTH = 32,
    TN__QR_WIDTH = 64,
    TN__BAND_COLUMNS = 4, /* two more than are used, which keeps the rows aligned */
    TN__MOST_SWEEPS = 30
};

#define TN__TRUSTED_ERROR 1e-3

enum { TN__DENSE_A, TN__DENSE_B, TN__DENSE_RESULT, TN__DENSE_ORDER };

#endif
