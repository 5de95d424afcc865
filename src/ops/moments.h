/* Means, variances and sums of squares that neither cancel nor leave the range of their type before their result does.
 * They read their elements no more often than the textbook formulas. Call these inside a frame.
 *
 * `x` holds floats, and a row is its elements along the axes in `mask`. Results are in the type that `x` computes in,
 * and keep those axes at size 1. */
#ifndef TN_OPS_MOMENTS_H
#define TN_OPS_MOMENTS_H

#include "ops/composite.h"

/* The moments of x * scale. */
typedef struct tn__moments {
    tn_tensor x;       /* in the type that it computes in */
    tn_tensor scale;   /* a power of two for each row, with no history; TN_NONE stands for 1 */
    tn_tensor count;   /* of each row's elements; it may be a weak scalar */
    tn_tensor mean;    /* of each row */
    tn_tensor centred; /* each element less its row's mean: exactly 0 in a constant row */
    tn_tensor squares; /* the sum of the squares of those */
} tn__moments;

/* Elements count where `present`, or everywhere if that is TN_NONE. The scale stays below 2 / `negligible`, so a
 * caller may scale a number of that size too. */
tn__moments tn__moments_of(tn_tensor x, tn_tensor present, unsigned mask, double negligible);

/* Floats with the spread of `t`, which may have any type. Their mean may differ. */
tn_tensor tn__floats_for_moments(tn_tensor t, unsigned mask);

/* t / scale. */
tn_tensor tn__unscaled(const tn__moments *m, tn_tensor t);

/* The variance and the standard deviation of x itself, which divide by `freedom`. */
tn_tensor tn__variance(const tn__moments *m, tn_tensor freedom);
tn_tensor tn__deviation(const tn__moments *m, tn_tensor freedom);

/* Where f64 is fast, it takes the place of all that care for narrower floats. */
typedef struct tn__f64_moments {
    double count;
    tn_tensor mean, squares;
} tn__f64_moments;

/* The first goes by x's shape and type alone. The second may also say no for how x is computed. */
bool tn__suits_f64(tn_tensor x, unsigned mask);
bool tn__suits_f64_moments(tn_tensor x, unsigned mask);
tn__f64_moments tn__f64_moments_of(tn_tensor x, unsigned mask);

/* A square root whose gradient is finite at 0. */
tn_tensor tn__safe_sqrt(tn_tensor t);

/* sqrt(sum(x^2) / divisor + eps), whose gradient is 0 where it is 0 itself. */
tn_tensor tn__root_of_squares(tn_tensor x, unsigned mask, double divisor, double eps);

#endif
