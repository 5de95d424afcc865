/* The host's use of CBLAS. Tenon's own threads divide a product, so each call must stay on the thread that makes it. */
#ifndef TN_BACKEND_HOST_BLAS_H
#define TN_BACKEND_HOST_BLAS_H

#include "backend/host/loops.h"

/* Whether a matrix with these strides, and any part of it, can be multiplied where it lies. */
bool tn__host_blas_takes(int64_t down, int64_t across, int64_t height, int64_t width);

/* Writes or adds a[m, k] @ b[k, n] to `c`, whose lines are dense. It computes in the lanes of `type`, a float. */
void tn__host_blas_multiply(tn_dtype type, tn__host_plane c, tn__host_plane a, tn__host_plane b, int m, int n, int k,
                            bool add);

/* OpenBLAS's OpenMP build keeps to one thread inside a parallel region. This says whether a product is large enough
 * to be spread over threads outside one. */
bool tn__host_blas_needs_team(int64_t m, int64_t n, int64_t k);

/* Between these two OpenBLAS is held to one thread, where a parallel region would not do that: its pthread build knows
 * nothing of OpenMP, and a team of one opens no region. */
typedef struct tn__host_blas_threads {
    int blas, openmp; /* as they were; 0 if nothing was changed */
} tn__host_blas_threads;
tn__host_blas_threads tn__host_blas_begin(int team);
void tn__host_blas_end(tn__host_blas_threads before);

#endif
