/* Products of 16-bit integers with sums in 32 bits, which x86 makes in pairs, at twice the rate of floats. */
#ifndef TN_BACKEND_HOST_SHORT_MATMUL_H
#define TN_BACKEND_HOST_SHORT_MATMUL_H

#include "backend/host/program.h"

/* Adds a[height, depth] @ b[depth, width] to c. Neighbours along a row are adjacent in `a` and in `c`. */
typedef void tn__host_short_matmul(tn__host_plane c, tn__host_plane a, tn__host_plane b, int64_t height, int64_t width,
                                   int64_t depth);

/* NULL unless the processor that these loops are for has one. */
tn__host_short_matmul *tn__host_short_matmul_of(const tn__host_loops *loops);

#endif
