/* Finding values among others, as in NumPy. Positions and counts are i64. */
#ifndef TENON_SEARCH_H
#define TENON_SEARCH_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_side { TN_SIDE_LEFT = 0, TN_SIDE_RIGHT = 1 } tn_side;

/* For each of `values`, where it would go in a vector that is in the order of tn_sort: before the elements that equal
 * it, or after them. The order is not checked. */
TN_API tn_tensor tn_searchsorted(tn_tensor sorted, tn_tensor values, tn_side side);

/* Whether each element of `t` equals any of `candidates`, which may have any shape. NaN equals nothing. */
TN_API tn_tensor tn_isin(tn_tensor t, tn_tensor candidates);

/* The distinct elements of `t` in rising order, with one NaN for all; the row-major position where each first occurs;
 * for each element of `t`, its position among them; and how often each occurs. Any output may be NULL. It evaluates
 * `t`, on which the shapes depend. */
TN_API tn_status tn_unique(tn_tensor t, tn_tensor *values, tn_tensor *indices, tn_tensor *inverse, tn_tensor *counts);

#ifdef __cplusplus
}
#endif

#endif
