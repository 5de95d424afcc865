/* One matmul on a given tile whose result is known, for self-checks and for timing. Its factors are small whole
 * numbers, so its sums are exact in every type. */
#ifndef TN_BACKEND_OPENCL_GEMM_PROBE_H
#define TN_BACKEND_OPENCL_GEMM_PROBE_H

#include "backend/opencl/gemm/schedule.h"

/* A is K-major, and B is K-major only for the GEMV that needs it so. f32 on tensor cores is TN_PRECISION_SPLIT. */
typedef struct tn__cl_probe {
    tn__cl_tile tile;
    tn_dtype type;
    int64_t m, n, k;
    bool reverses_rows; /* of A, in memory */
    int64_t parts;      /* of K; 0 counts as 1 */
} tn__cl_probe;

/* Raises TN_ERR_UNSUPPORTED if the tile does not fit, and TN_ERR_DEVICE if the result is wrong. Unless NULL, `seconds`
 * gets the time of one launch among many. */
tn_status tn__cl_run_probe(tn__cl *cl, const tn__cl_probe *probe, double *seconds);

#endif
