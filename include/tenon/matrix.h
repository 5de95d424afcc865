/* Diagonals and triangles. Unless axes are named, the last two hold the matrices. Offset 0 is the main diagonal, and
 * positive offsets lie above it. */
#ifndef TENON_MATRIX_H
#define TENON_MATRIX_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A view that drops the two axes, and has their diagonal as its last. */
TN_API tn_tensor tn_diagonal(tn_tensor t, int64_t offset, int row_axis, int column_axis);

/* The sum of that diagonal. */
TN_API tn_tensor tn_trace(tn_tensor t, int64_t offset, int row_axis, int column_axis);

/* Square matrices of zeros with t's last axis on a diagonal. */
TN_API tn_tensor tn_diag_embed(tn_tensor t, int64_t offset);

/* As in NumPy: tn_diag_embed of a vector, or tn_diagonal of a matrix. */
TN_API tn_tensor tn_diag(tn_tensor t, int64_t offset);

/* Zeros with `rank` axes as long as `vector`, and vector[i] at [i, i, ..., i]. */
TN_API tn_tensor tn_diag_nd(tn_tensor vector, int rank);

/* Zero everything above, or below, a diagonal. */
TN_API tn_tensor tn_tril(tn_tensor t, int64_t offset);
TN_API tn_tensor tn_triu(tn_tensor t, int64_t offset);

/* The next two fuse into a reduction, and so give every matrix sum without a copy:
 *
 *     tn_sum(tn_off_diagonal(tn_symmetric(a, TN_UPPER)), TN_AXES(1))
 *
 * What they leave out has no effect on the result, even if it is huge or NaN. */

/* `t` with zeros on its main diagonal. */
TN_API tn_tensor tn_off_diagonal(tn_tensor t);

typedef enum tn_triangle { TN_LOWER = 0, TN_UPPER = 1 } tn_triangle;

/* The symmetric matrices that one triangle of square `t`, with the diagonal, stands for. */
TN_API tn_tensor tn_symmetric(tn_tensor t, tn_triangle triangle);

#ifdef __cplusplus
}
#endif

#endif
