/* The columns of a least-squares problem, which are the rows of its `transposed` matrix. Call these inside a frame,
 * which keeps their failures. */
#ifndef TN_SOLVE_COLUMNS_H
#define TN_SOLVE_COLUMNS_H

#include "sparse/matrix.h"

/* Whether the matrix is not wide, and its columns seem to be in very different units. The normal equations' residual is
 * then blind to the small ones. */
bool tn__has_uneven_columns(const tn_sparse *transposed);

/* The factors that give every column the norm of the largest element. An empty one gets zero. */
tn_tensor tn__column_scales(const tn_sparse *transposed);

#endif
