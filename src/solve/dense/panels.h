/* LAPACK's factorisations and substitutions on several threads. A matrix is cut into panels of columns by its shape
 * alone, and each LAPACK call has one thread, so the bits do not depend on `threads`. Matrices are column-major without
 * padding, and results are stored as LAPACK stores them. Call these inside a BLAS section of so many threads. */
#ifndef TN_SOLVE_DENSE_PANELS_H
#define TN_SOLVE_DENSE_PANELS_H

#include "base/error.h"
#include <lapacke.h>

/* The threads that are worth asking a section for, with matrices of at most these sizes. */
int tn__panel_threads(int rows, int columns);

/* These return LAPACK's `info`: 0, or the row, from 1, of the first pivot that failed. */
lapack_int tn__panel_lu(int threads, int n, double *a, lapack_int *pivots);
lapack_int tn__panel_cholesky(int threads, int n, double *a); /* of the lower triangle */

/* Each replaces b[n, k] with the solution. `part` and `diagonal` are dtrtrs's UPLO and DIAG. */
void tn__panel_solve_lu(int threads, int n, int k, const double *lu, const lapack_int *pivots, double *b);
lapack_int tn__panel_substitute(int threads, char part, char diagonal, int n, int k, const double *a, double *b);

/* Leaves r in the upper triangle of a[m, n]. Unless it is NULL, q[m, min(m, n)] starts as zeros and gets its factor. */
tn_status tn__panel_qr(int threads, int m, int n, double *a, double *q);

#endif
