/* One thread's matmul of floats. It may call CBLAS, so it runs inside a section (base/blas_section.h). */
#ifndef TN_BACKEND_HOST_GEMM_H
#define TN_BACKEND_HOST_GEMM_H

#include "backend/host/loops.h"

/* Writes or adds a[m, k] @ b[k, n] to c. It computes in the lanes of `type`. */
typedef struct tn__host_matmul {
    tn_dtype type;
    tn__host_plane c, a, b;
    int64_t m, n, k;
    bool add;
} tn__host_matmul;

enum { TN__HOST_GEMM_ROOM = 257 << 10 }; /* bytes, from the start of a cache line */

/* Whether a factor with these strides, and any part of it, can be multiplied where it lies. */
bool tn__host_gemm_takes(int64_t down, int64_t across, int64_t height, int64_t width);

/* The lines of c are dense, and no size is above INT_MAX. */
void tn__host_gemm(const tn__host_loops *loops, tn__host_matmul p, void *room);

/* The same with AVX2, for sizes above 0. It returns false, having done nothing, if neither factor is dense along k. */
bool tn__host_gemm_avx2(const tn__host_matmul *p, void *room);

#endif
