/* TN__DENSE: factorisations of a batch of small matrices, or of narrow panels of a large one. The operands are a and b,
 * of rank 3 with any strides, in f32 or f64. Where a step takes no b, that is a again. Only TN__LU_PANEL has the second
 * output. A kernel does not fail: a matrix that it cannot serve gives NaN, and the caller takes another way.
 *
 * TN__SMALL_SOLVE         x[batch, n, k] with a[batch, n, n] @ x = b, by LU with pivoting, in f64 if the device has it.
 *                         It also solves for a fixed probe, and gives NaN if that shows a condition number above
 *                         TN__TRUSTED_ERROR over the precision.
 * TN__SMALL_DETERMINANT   [batch, 1, 1], likewise.
 * TN__ORTHOGONALISE       [q @ a, q] side by side, for a[batch, n, m] with n <= m and an orthogonal q that makes the
 * rows of q @ a orthogonal, by one-sided Jacobi rotations. The largest element of a must be near 1. TN__DIAGONALISE [q
 * @ a @ q^T, q] for a symmetric a, likewise, of which the first is diagonal. TN__LOWER_SOLVE         x[batch, w, k]
 * with tril(a[batch, w, w]) @ x = b. TN__CHOLESKY_PANEL      the first w columns l[batch, m, w] of a Cholesky factor,
 * from those of the lower triangle. TN__LU_PANEL            for a[batch, m, w] with w <= m, the transpose of l + u - 1,
 * and the i64 order[batch, m], with a[order] = l @ u. The unit diagonal is u's, as in Crout's method.
 *
 * w is at most TN__WIDEST_PANEL. Sizes that a device's local memory cannot hold are TN_ERR_UNSUPPORTED. */
#ifndef TN_BACKEND_DENSE_H
#define TN_BACKEND_DENSE_H

#include "backend/kernel.h"

enum { TN__WIDEST_PANEL = 64, TN__MOST_SWEEPS = 30 };

#define TN__TRUSTED_ERROR 1e-3

enum { TN__DENSE_A, TN__DENSE_B, TN__DENSE_RESULT, TN__DENSE_ORDER };

#endif
