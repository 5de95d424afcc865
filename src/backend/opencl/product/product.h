/* Sums of products over a depth, for every batch, row and column: matrix products, and whatever can pose as one.
 *
 * A family says where the elements of the two factors lie, and gets the choice of method and tile, the split of a long
 * depth, and the kernel's program fused into the result. Side 0 is the factor whose lines are the rows, and side 1 the
 * one whose lines are the columns. The family's `hooks` are OpenCL C that defines these, with INLINE functions:
 *
 *     typedef struct {...} geometry;   the bytes of `geometry`, passed by value
 *     typedef struct {...} place;      whatever is worth working out once for a line, or once for a depth
 *
 *     place line_place(const geometry *g, int side, index_t batch, index_t line);
 *     place depth_place(const geometry *g, int side, index_t batch, index_t k);
 *
 *     Sets the element's number, counted from the factor's `offset`, or returns false if the element is a zero.
 *     bool locate(const geometry *g, int side, place line, place depth, index_t *element);
 *
 *     Turns a batch, a row and a column into the kernel's outer, row and column indices.
 *     void result_point(const geometry *g, index_t *batch, index_t *row, index_t *column);
 *
 * `side` is always a constant. A line is always in range. A depth may lie past the end, and its place is then unused.
 * Lines are placed once for each tile, depths once for each step along it, and `locate` runs for every load. */
#ifndef TN_BACKEND_OPENCL_PRODUCT_PRODUCT_H
#define TN_BACKEND_OPENCL_PRODUCT_PRODUCT_H

#include "backend/opencl/routine.h"

typedef struct tn__cl_factor {
    int operand;
    int64_t offset;
    bool along_depth; /* memory runs along the depth rather than across the lines */
    /* A power of two. In that direction, this many elements from any multiple of it are all zeros or else adjacent and
     * aligned to their total size, and the size in that direction is a multiple of it. Matrix units need 16 bytes. */
    int run;
    bool copyable; /* it may be copied densely into scratch memory, where matrix units cannot read it as it is */
    bool regular;  /* its elements' numbers rise by a fixed stride with each line, depth and batch, and none is zero */
    bool shared;   /* it is the same in every batch */
} tn__cl_factor;

typedef struct tn__cl_product {
    const char *name; /* starts the routine's summary */
    tn_dtype type;
    tn_precision precision;
    int64_t batches, lines[2], depth;
    tn__cl_factor factors[2];
    bool adjacent_columns; /* result_point keeps each aligned four columns adjacent and aligned */
    const char *hooks;
    const void *geometry;
    size_t geometry_bytes;
} tn__cl_product;

/* Adds the steps that compute `product` and run the program of `kernel` on it. index_t is unsigned, and wide enough for
 * the product's sizes and the extents of the kernel's operands. */
tn_status tn__cl_prepare_product(tn__cl *cl, const tn__kernel *kernel, const tn__cl_product *product,
                                 tn__cl_routine *routine);

#endif
