/* The host's use of CBLAS. Tenon's own threads divide a product, inside a section (base/blas_section.h). */
#ifndef TN_BACKEND_HOST_BLAS_H
#define TN_BACKEND_HOST_BLAS_H

#include "backend/host/loops.h"

/* Whether a matrix with these strides, and any part of it, can be multiplied where it lies. */
bool tn__host_blas_takes(int64_t down, int64_t across, int64_t height, int64_t width);

/* Writes or adds a[m, k] @ b[k, n] to `c`, whose lines are dense. It computes in the lanes of `type`, a float. */
void tn__host_blas_multiply(tn_dtype type, tn__host_plane c, tn__host_plane a, tn__host_plane b, int m, int n, int k,
                            bool add);

#endif
