/* LAPACK on one matrix in host memory. Matrices are in column-major order, without padding. Workspaces are Tenon's own,
 * since LAPACKE prints a message when it cannot allocate one. */
#ifndef TN_SOLVE_DENSE_LAPACK_H
#define TN_SOLVE_DENSE_LAPACK_H

#include "base/error.h"

typedef struct tn__dense {
    int m, n, k;      /* a is [m, n], and b is [m, k]; none is 0 */
    double *a, *b;    /* finite; a routine may overwrite them */
    double *out[3];   /* the results, which start as zeros */
    bool option;      /* see each routine */
    double precision; /* of the caller's type */
    bool is_embedded; /* they stand for complex matrices of half as many rows; see embedding.h */
    int threads;      /* set by tn__dense_run */
} tn__dense;

typedef tn_status tn__dense_routine(const tn__dense *d);

/* The most doubles that LAPACK may ask a routine for. It counts them in 32 bits, and its own answer wraps around. */
typedef int64_t tn__dense_need(int64_t m, int64_t n, int64_t k, bool option);
tn__dense_need tn__least_squares_need, tn__eigh_need, tn__svd_need;

/* The matrix of cofactors, at any rank: the gradient of the determinant. */
tn__dense_routine tn__dense_cofactors;

/* Each gives x[n, k]. The triangle is the upper one if `option` is set. */
tn__dense_routine tn__dense_solve, tn__dense_substitute, tn__dense_least_squares;

/* The results are those of the public calls, in their order. Vectors are found only if `option` is set. */
tn__dense_routine tn__dense_cholesky, tn__dense_determinant, tn__dense_log_determinant, tn__dense_qr, tn__dense_eigh,
    tn__dense_svd;

/* tn__dense_eigh and tn__dense_svd with vectors, for a tridiagonal or an upper bidiagonal matrix whose two diagonals
 * are the columns of a[m, 2]. */
tn__dense_routine tn__dense_tridiagonal, tn__dense_bidiagonal;

/* The same for complex numbers, each of which takes two doubles. Eigenvalues, singular values and logarithms are real.
 */
tn__dense_routine tn__complex_determinant, tn__complex_log_determinant, tn__complex_qr, tn__complex_eigh,
    tn__complex_svd;

/* The routines above are called through this, which gives them a BLAS section. */
tn_status tn__dense_run(tn_status (*routine)(const tn__dense *d), const tn__dense *d);

#endif
