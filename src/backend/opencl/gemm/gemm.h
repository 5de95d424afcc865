/* Batched GEMM, C[M, N] = A[M, K] B[K, N]: matmul, and whatever can pose as one, such as a convolution.
 *
 * A family says where the elements of the two factors lie, and gets the choice of method and tile, split-K, and the
 * kernel's program fused into the result. Operand 0 is A and operand 1 is B. Most code serves both, so `mn` stands for
 * a row of A or a column of B. The family's `hooks` are OpenCL C that defines these, with INLINE functions:
 *
 *     typedef struct {...} geometry;   the bytes of `geometry`, passed by value
 *     typedef struct {...} place;      whatever is worth working out once for an mn, or once for a k
 *
 *     place mn_place(const geometry *g, int operand, index_t batch, index_t mn);
 *     place k_place(const geometry *g, int operand, index_t batch, index_t k);
 *
 *     Sets the element's number, counted from the factor's `offset`, or returns false if the element is a zero.
 *     bool locate(const geometry *g, int operand, place at_mn, place at_k, index_t *element);
 *
 *     Turns a batch, a row and a column into the kernel's outer, row and column indices.
 *     void result_point(const geometry *g, index_t *batch, index_t *row, index_t *column);
 *
 * `operand` is always a constant, and `mn` always in range. A `k` may lie past the end, and its place is then unused.
 * Each mn is placed once for each tile, each k once for each step, and `locate` runs for every load. The hooks may use
 * gemm_types.cl. */
#ifndef TN_BACKEND_OPENCL_GEMM_GEMM_H
#define TN_BACKEND_OPENCL_GEMM_GEMM_H

#include "backend/opencl/routine.h"

/* The `divisor` of gemm_types.cl. */
typedef struct tn__cl_divisor {
    uint64_t value, wide_magic;
    uint32_t magic, shift;
} tn__cl_divisor;

tn__cl_divisor tn__cl_divisor_of(int64_t value);

typedef struct tn__cl_factor {
    int slot; /* among the kernel's operands */
    int64_t offset;
    bool k_major; /* memory runs along K rather than along M or N */
    /* A power of two. In that direction, this many elements from any multiple of it are all zeros or else adjacent and
     * aligned to their total size, and the size in that direction is a multiple of it. Tensor cores need 16 bytes. */
    int run;
    bool copyable; /* it may be copied densely into scratch memory, where tensor cores cannot read it as it is */
    bool regular;  /* its elements' numbers rise by a fixed stride with each mn, k and batch, and none is zero */
    bool shared;   /* it is the same in every batch */
} tn__cl_factor;

typedef struct tn__cl_gemm {
    const char *name; /* starts the routine's summary */
    tn_dtype type;
    tn_precision precision;
    int64_t batches, mn[2], k;
    tn__cl_factor factors[2];
    bool adjacent_columns; /* result_point keeps each aligned four columns adjacent and aligned */
    /* Unless it is TN_QUANT_NONE, B is in the kernel's planes, as in backend/gemv.h. It is then K-major with runs of
     * 32, and neither copyable nor regular, and neither M nor N is 1. */
    tn_quantization format;
    const char *hooks; /* an embedded file */
    char macros[160];  /* the source that comes before it */
    const void *geometry;
    size_t geometry_bytes;
} tn__cl_gemm;

/* Adds the steps that compute `gemm` and run the program of `kernel` on it. index_t is unsigned, and wide enough for
 * the GEMM's sizes and the extents of the kernel's operands. */
tn_status tn__cl_prepare_gemm(tn__cl *cl, const tn__kernel *kernel, const tn__cl_gemm *gemm, tn__cl_routine *routine);

#endif
