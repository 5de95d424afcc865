/* Statistics of measurements, as in NumPy. Means and quantiles of integers are f32. */
#ifndef TENON_STATISTICS_H
#define TENON_STATISTICS_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The reductions of reduce.h over the elements that are not NaN, such as the filled cells of a table. If none is left
 * the sum is 0, and the others are NaN. */
TN_API tn_tensor tn_nansum(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_nanmean(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_nanvar(tn_tensor t, tn_axes axes, double correction);
TN_API tn_tensor tn_nanstd(tn_tensor t, tn_axes axes, double correction);
TN_API tn_tensor tn_nanmin(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_nanmax(tn_tensor t, tn_axes axes);

/* The largest element less the smallest. */
TN_API tn_tensor tn_ptp(tn_tensor t, tn_axes axes);

/* The value below which half of the elements lie, or a share `q` from 0 to 1, or `q` percent. They interpolate linearly
 * between elements, and give NaN if there is one. */
TN_API tn_tensor tn_median(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_quantile(tn_tensor t, tn_axes axes, double q);
TN_API tn_tensor tn_percentile(tn_tensor t, tn_axes axes, double q);

/* `n` quantiles along a new first axis, for at most the cost of one sort. */
TN_API tn_tensor tn_quantiles(tn_tensor t, tn_axes axes, size_t n, const double *q);

/* The covariances of the rows of t[variables, observations], divided by the observations less `correction`, which is 1
 * for a sample. A vector is one variable, and one variable gives a scalar. */
TN_API tn_tensor tn_cov(tn_tensor t, double correction);

/* How often each of 0, 1, 2, ... occurs in a vector of integers, up to the largest or to `minlength` - 1. Counts are
 * i64. With `weights` of t's shape other than TN_NONE, it gives their sums, in the type of tn_sum. A negative element
 * is an index error. It evaluates `t`, on which the shape depends. */
TN_API tn_tensor tn_bincount(tn_tensor t, tn_tensor weights, int64_t minlength);

/* The same for the bins between the elements of `edges`, a vector that must not fall and is evaluated. A bin includes
 * its lower edge, and the last one both. Elements outside, and NaNs, are left out. */
TN_API tn_tensor tn_histogram(tn_tensor t, tn_tensor edges, tn_tensor weights);

/* The edges of `bins` equal bins from `low` to `high`, in f64 for f64 and else in f32. A bound of NAN stands for t's
 * smallest or largest element, which is evaluated. Equal bounds move apart by a half each. */
TN_API tn_tensor tn_histogram_bin_edges(tn_tensor t, int64_t bins, double low, double high);

/* The differences between neighbours along `axis`, taken `n` times over. Booleans give whether they differ. */
TN_API tn_tensor tn_diff(tn_tensor t, int64_t n, int axis);

/* The piecewise linear function through the points (xp[i], fp[i]), at each element of `x`. `xp` must not fall, which is
 * not checked. Beyond its ends the result is `left` and `right`, or for TN_NONE the first and the last of `fp`. */
TN_API tn_tensor tn_interp(tn_tensor x, tn_tensor xp, tn_tensor fp, tn_tensor left, tn_tensor right);

#ifdef __cplusplus
}
#endif

#endif
