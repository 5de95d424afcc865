/* Products of a split matrix with another sparse matrix that is split by the same rows. They serve a setup, so they
 * work on a `host` device of the caller's.
 *
 * A matrix that is NULL stands for a failure, which the caller's scope holds. These pass it on and keep in step. */
#ifndef TN_DIST_ROWS_H
#define TN_DIST_ROWS_H

#include "dist/matrix.h"

/* This rank's rows, with its own columns first and then those of the halo. */
tn_sparse *tn__extended_rows(const tn_mpi_sparse *a, tn_device *host);

/* `rows` times X, where `rows` has the columns of those extended rows, and `x` is this rank's rows of X. Collective. */
tn_sparse *tn__multiply_rows(tn_mpi_sparse *a, const tn_sparse *rows, const tn_sparse *x);

/* A matrix on `device` with the entries of `a` moved `right` by so many columns, in a matrix of that many `columns`. */
tn_sparse *tn__moved(const tn_sparse *a, tn_device *device, int64_t right, int64_t columns);

/* The matrix of `columns` columns that has a 1 in column picked[i] of row i. */
tn_sparse *tn__selection(tn_tensor picked, tn_dtype type, int64_t columns);

tn_sparse_info tn__info_of(const tn_sparse *a);

#endif
