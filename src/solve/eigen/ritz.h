/* The small dense problems of LOBPCG, on the host. Matrices are row-major. */
#ifndef TN_SOLVE_EIGEN_RITZ_H
#define TN_SOLVE_EIGEN_RITZ_H

#include "base/error.h"

/* Given the Gram matrix [n, n] of some vectors, makes the first `*rank` columns of `t`[n, n] their combinations that
 * are orthonormal, and the others zero. Directions whose squared length is below `threshold`, once every vector has the
 * length 1, are dropped. TN_ERR_NUMERIC if the inner product is plainly not definite. */
tn_status tn__orthonormal_combinations(int64_t n, const double *gram, double threshold, double *t, int64_t *rank);

/* The Rayleigh-Ritz step on 3 w vectors, of which the first w are the present approximations. Gives the w lowest
 * `values`, and `combinations`[3 w, 2 w]: their vectors, and then what else the present ones span, all orthonormal. */
tn_status tn__rayleigh_ritz(int64_t w, const double *stiffness, const double *gram, double threshold, double *values,
                            double *combinations);

#endif
