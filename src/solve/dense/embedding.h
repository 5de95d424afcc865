/* Complex matrices as real ones. In the embedding, x + iy becomes the block [x, -y; y, x], and sums, products and
 * conjugate transposes become the real ones. So solves, least squares and Cholesky factors need no complex kernels or
 * routines, at twice the arithmetic. Call these inside a frame. */
#ifndef TN_SOLVE_DENSE_EMBEDDING_H
#define TN_SOLVE_DENSE_EMBEDDING_H

#include "ops/complex.h"

/* Of a[..., m, n]: the embedding [..., 2 m, 2 n], and its even columns alone, which do for a right-hand side. */
tn_tensor tn__embedded(tn_tensor a);
tn_tensor tn__embedded_columns(tn_tensor a);

/* The reverse of either, as `columns` tells. */
tn_tensor tn__from_embedding(tn_tensor t, int64_t columns);

/* The conjugate transpose. For a real matrix, these three leave out the conjugates and the real parts. */
tn_tensor tn__adjoint(tn_tensor a);

/* The lower triangle with a real diagonal, and the Hermitian matrix that it stands for. */
tn_tensor tn__lower_half(tn_tensor a);
tn_tensor tn__hermitian(tn_tensor a);

#endif
