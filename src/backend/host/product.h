/* Batches of matrix products that feed a program: what matrix multiplication and convolution have in common.
 *
 * The results are cut into blocks. One thread computes a block, by gemm.h for floats, and runs the program over it
 * while it is in that core's cache. */
#ifndef TN_BACKEND_HOST_PRODUCT_H
#define TN_BACKEND_HOST_PRODUCT_H

#include "backend/host/program.h"

struct tn__host_product;

/* One operand of the matmuls: a[m, k] or b[k, n]. */
typedef struct tn__host_factor {
    /* Finds a part of it in memory. NULL if it has no constant strides, or no elements. */
    tn__host_plane (*view)(const struct tn__host_product *product, const tn__launch *launch, int operand, int64_t batch,
                           const tn__host_tile *part);
    /* Otherwise this writes the part's elements line after line. */
    void (*collect)(const struct tn__host_product *product, const tn__launch *launch, int operand, int64_t batch,
                    const tn__host_tile *part, char *out);
    /* Or, for b alone, this writes them in f32, column after column, to be rounded to the type. A part's k then comes
     * in multiples of 32. */
    void (*unpack)(const struct tn__host_product *product, const tn__launch *launch, const tn__host_tile *part,
                   float *out);
    int64_t down, across; /* the strides of every view */

    bool copied;         /* it cannot be multiplied where it lies */
    size_t lanes, given; /* places in the workspace for a copy, and for its elements before they are widened */
} tn__host_factor;

/* A family's own struct starts with this one, and fills in the first group of members and of each factor's. */
typedef struct tn__host_product {
    tn__host_routine base;
    tn_dtype type; /* of the factors */
    int64_t batches, m, n, k;
    bool transposed;   /* the kernel's rows count n, and its columns m */
    bool side_by_side; /* the result is [m, batches, n], and not [batches, m, n] */
    tn__host_factor factors[2];

    int64_t columns;              /* of the kernel */
    int64_t height, width, depth; /* of a block, and how much of k one multiplication takes */
    int64_t slices, slice_depth;  /* into which k is split among threads */
    size_t sums, run_sums;        /* places in the workspace for a block, and for what a run of depths adds to it */
    size_t gemm_room;
    int direct_slot; /* the operand that is the product itself if there is no more to do, or -1 */
} tn__host_product;

/* Fills in the rest. `kind` starts the summary. */
tn_status tn__host_product_plan(const tn__host *host, const tn__kernel *kernel, const char *kind,
                                tn__host_product *product);

#endif
