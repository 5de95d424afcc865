/* Dense factorisations. They run at the call, and wait for the device. Results are f64 for f64 operands, and f32 for
 * other real ones. Complex operands give their own type, but for real eigenvalues, singular values and logarithms, and
 * each transpose below is then the conjugate one. Batches of small matrices, and on a GPU large ones, stay on the
 * device. The rest, and whatever turns out ill-conditioned there, go through LAPACK on the host, in f64.
 *
 * The last two axes hold a matrix, and any before them a batch. A NaN or an infinity in a matrix is TN_ERR_NUMERIC. An
 * output pointer may be NULL if that result is not wanted. A matrix whose workspace LAPACK cannot count in 32 bits is
 * TN_ERR_UNSUPPORTED: with vectors, tn_eigh stops at order 32766, and tn_svd at 26753, or 23169 for an oblong one. */
#ifndef TENON_LINALG_H
#define TENON_LINALG_H

#include <tenon/matrix.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In these three, `b` is a vector if it has one axis, and batches broadcast. They have gradients by both operands.
 *
 * The x with a @ x = b, by LU with pivoting. A matrix that is singular to working precision is TN_ERR_NUMERIC. */
TN_API tn_tensor tn_solve(tn_tensor a, tn_tensor b);

/* The same for one triangle of `a`, with its diagonal. The other is not read. */
TN_API tn_tensor tn_solve_triangular(tn_tensor a, tn_tensor b, tn_triangle triangle);

/* The shortest x that minimises |a @ x - b|, for an `a` of any shape and rank. Singular values count as zero below the
 * largest times max(rows, columns) times the precision of the result's type. */
TN_API tn_tensor tn_lstsq(tn_tensor a, tn_tensor b);

/* The lower triangular l with l @ l^T = a, from the lower triangle of a positive definite `a`. Its gradient is the
 * symmetric one. */
TN_API tn_tensor tn_cholesky(tn_tensor a);

/* The inverse and the determinant. Both have gradients. The determinant's exists at any rank, but differentiating
 * that again needs an `a` that has an inverse, as does that of a complex one. */
TN_API tn_tensor tn_inv(tn_tensor a);
TN_API tn_tensor tn_det(tn_tensor a);

/* The determinant's sign, and the logarithm of its magnitude, which does not overflow. That is -inf for a singular `a`,
 * and has a gradient for any other. */
TN_API tn_status tn_slogdet(tn_tensor a, tn_tensor *sign, tn_tensor *logarithm);

/* The pseudo-inverse, which has a gradient, and the i64 rank. Singular values count as zero as in tn_lstsq. */
TN_API tn_tensor tn_pinv(tn_tensor a);
TN_API tn_tensor tn_matrix_rank(tn_tensor a);

/* a @ a @ ..., in the type of `a`, which may be any; or for a negative power, that of tn_inv(a). */
TN_API tn_tensor tn_matrix_power(tn_tensor a, int64_t power);

/* The sum of the singular values of the matrices in two axes. See also tn_matrix_norm. */
TN_API tn_tensor tn_nuclear_norm(tn_tensor t, tn_axes axes);

/* The signs of the columns of q, u and the eigenvectors are open, and may differ between devices and sizes of batch.
 * The gradient through a vector needs distinct values, and that of tn_qr full rank. tn_eigh's is the symmetric one.
 * With a[m, n] and k = min(m, n):
 *
 * a = q[m, k] @ r[k, n], with orthonormal columns in q, and r upper triangular. */
TN_API tn_status tn_qr(tn_tensor a, tn_tensor *q, tn_tensor *r);

/* The rising eigenvalues of a symmetric matrix, given by its lower triangle, and its eigenvectors as columns. */
TN_API tn_status tn_eigh(tn_tensor a, tn_tensor *values, tn_tensor *vectors);

/* a = u[m, k] @ diag(s) @ vt[k, n], with s falling. */
TN_API tn_status tn_svd(tn_tensor a, tn_tensor *u, tn_tensor *s, tn_tensor *vt);

#ifdef __cplusplus
}
#endif

#endif
