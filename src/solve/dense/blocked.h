/* Factorisations of any order as a graph: the panels of backend/dense.h, and matmuls for the rest. Operands are
 * [batch, rows, columns], with elements. Nothing is checked; a breakdown gives NaN. Call these inside a frame. */
#ifndef TN_SOLVE_DENSE_BLOCKED_H
#define TN_SOLVE_DENSE_BLOCKED_H

#include "solve/dense/block.h"

/* These two read only one triangle of `a`. */
tn_tensor tn__blocked_cholesky(tn_tensor a);
tn_tensor tn__blocked_substitute(tn_tensor a, tn_tensor b, tn_triangle triangle);

/* Both use LU with pivoting. The second gives [batch, n] numbers whose product is the determinant. */
tn_tensor tn__blocked_solve(tn_tensor a, tn_tensor b);
tn_tensor tn__blocked_pivots(tn_tensor a);

/* Householder QR of the first `count` columns of a[m, n], whose elements are at most near 1. Returns the first `count`
 * rows of q^T a. Unless that is NULL, `*vectors` gets the [m, count] whose reflections multiply to q. */
tn_tensor tn__blocked_qr(tn_tensor a, int64_t count, tn_tensor *vectors);

/* q @ c for such vectors, and q's own first columns, one for each. */
tn_tensor tn__reflect(tn_tensor vectors, tn_tensor c);
tn_tensor tn__reflected_identity(tn_tensor vectors);

#endif
