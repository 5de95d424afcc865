/* Runs one matmul at the level of the back ends, where a test can choose its tile and any layout. */
#ifndef TESTS_OPENCL_GEMM_TRIAL_H
#define TESTS_OPENCL_GEMM_TRIAL_H

#include "backend/opencl/gemm/schedule.h"
#include "support/support.h"

/* How a factor lies in memory. Whatever lies between its elements is NaN. */
typedef struct factor_layout {
    bool transposed;
    bool reversed;      /* both of its axes run backwards */
    bool foreign;       /* it promises no alignment */
    int gap;            /* elements skipped after each one */
    int padding;        /* elements skipped after each row */
    int offset;         /* of the lowest element */
    unsigned broadcast; /* a bit for each batch axis along which it repeats */
} factor_layout;

typedef struct gemm_trial {
    tn_dtype type;
    tn_precision precision;
    int64_t batches[2]; /* 0 counts as 1 */
    int64_t m, k, n;
    factor_layout a, b;
    bool fused; /* stores the product plus a row vector, and also the product transposed */
    bool wide;  /* claims operands so large that indices need 64 bits */
    tn__cl_override override;
    /* The element of a factor. If NULL: any bits for integers, and for floats whole numbers that keep sums exact. */
    double (*value)(int operand, int64_t mn, int64_t k);
} gemm_trial;

/* The OpenCL back end of `dev`. */
tn__cl *opencl_backend(void);

/* The result on OpenCL must be exactly the host's, and nothing around it may change. */
void assert_matches_host(const gemm_trial *trial);

/* The first batch's result on OpenCL, valid until the test ends. */
const double *gemm_values(const gemm_trial *trial);

#endif
