/* Reductions over TN_ALL, TN_AXES(0, -1) or TN_KEEP_AXES(1), cumulative sums and products, and sorting. */
#ifndef TENON_REDUCE_H
#define TENON_REDUCE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The sum and the product. Signed integers and booleans give i64, and unsigned integers u64. Over nothing they give 0
 * and 1. */
TN_API tn_tensor tn_sum(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_prod(tn_tensor t, tn_axes axes);

/* Integers give f32. The variance divides by the count less `correction`: 0 for a population, 1 for a sample. */
TN_API tn_tensor tn_mean(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_var(tn_tensor t, tn_axes axes, double correction);
TN_API tn_tensor tn_std(tn_tensor t, tn_axes axes, double correction);
TN_API tn_tensor tn_logsumexp(tn_tensor t, tn_axes axes); /* log(sum(exp(t))), without overflow */

/* The vector norm of any `order`, as in NumPy: INFINITY and its negative give the extreme magnitudes, and 0 counts
 * those that are not zero. It overflows or underflows only if the norm itself does. */
TN_API tn_tensor tn_norm(tn_tensor t, tn_axes axes, double order);

/* The norm of the matrices in two axes, rows then columns, as operators: for `order` 1 the largest sum of magnitudes
 * down a column, for INFINITY along a row, and for 2 the largest singular value, by tn_svd. The negative of an order
 * gives the least instead. The Frobenius norm is tn_norm of order 2. */
TN_API tn_tensor tn_matrix_norm(tn_tensor t, tn_axes axes, double order);

/* The least and the greatest element, or NaN if there is one. Over nothing they are an error. Ties share the gradient
 * equally. */
TN_API tn_tensor tn_min(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_max(tn_tensor t, tn_axes axes);

/* The i64 position of the first NaN, or else the first extreme, counting the reduced axes in row-major order. */
TN_API tn_tensor tn_argmin(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_argmax(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_argmax_abs(tn_tensor t, tn_axes axes); /* of the largest magnitude */

/* Whether any or all elements are nonzero, as TN_BOOL, and how many are, as i64. */
TN_API tn_tensor tn_any(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_all(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_count_nonzero(tn_tensor t, tn_axes axes);

/* Cumulative sums and products, in the type of tn_sum. */
TN_API tn_tensor tn_cumsum(tn_tensor t, int axis);
TN_API tn_tensor tn_cumprod(tn_tensor t, int axis);

typedef enum tn_order { TN_ASCENDING = 0, TN_DESCENDING = 1 } tn_order;

/* The elements in order along `axis`, and where they came from. Equal elements keep their order, and NaN counts as the
 * largest. Positions are i64. */
TN_API tn_tensor tn_sort(tn_tensor t, int axis, tn_order order);
TN_API tn_tensor tn_argsort(tn_tensor t, int axis, tn_order order);

/* The first `k` of both: the largest for TN_DESCENDING. Either output may be NULL. */
TN_API tn_status tn_top_k(tn_tensor t, int64_t k, int axis, tn_order order, tn_tensor *values, tn_tensor *positions);

#ifdef __cplusplus
}
#endif

#endif
