/* Factorisations of any order as a graph: the panels of backend/dense.h, and matmuls for the rest. Operands are
 * [batch, rows, columns], with elements. Nothing is checked; a breakdown gives NaN. Call these inside a frame. */
#ifndef TN_SOLVE_DENSE_BLOCKED_H
#define TN_SOLVE_DENSE_BLOCKED_H

#include <tenon/matrix.h>

/* These two read only one triangle of `a`. */
tn_tensor tn__blocked_cholesky(tn_tensor a);
tn_tensor tn__blocked_substitute(tn_tensor a, tn_tensor b, tn_triangle triangle);

/* By LU with partial pivoting. */
tn_tensor tn__blocked_solve(tn_tensor a, tn_tensor b);

#endif
