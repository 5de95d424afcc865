/* The sparse direct solver: multifrontal LU, or LDL^T for a symmetric matrix, on the host and in f64. A real form
 * is factored as its complex matrix. Call these inside a frame. */
#ifndef TN_SOLVE_DIRECT_H
#define TN_SOLVE_DIRECT_H

#include "sparse/csr.h"

typedef struct tn__direct tn__direct;

/* Orders a finite matrix of at least one row, and copies it. `like`, unless NULL, has factored a matrix of the same
 * pattern, whose order then serves. Free `*out` even on failure. */
tn_status tn__direct_analyse(const tn__csr *a, const tn__survey *survey, const tn__direct *like, tn__direct **out);

/* A singular matrix is factored too if its pattern allows. It then solves those systems that have a solution. A
 * second call does nothing. */
tn_status tn__direct_factor(tn__direct *d);

/* Replaces `count` vectors, which lie one after another, by A^-1 or A^-T times them. */
tn_status tn__direct_solve(tn__direct *d, bool transposed, int64_t count, double *vectors);

/* The first three are estimates until the matrix is factored, and the others zero. They count real numbers. */
typedef struct tn__direct_info {
    double flops, entries, bytes;
    int64_t null_pivots;
    int64_t negative_pivots; /* of a symmetric matrix: its negative eigenvalues */
} tn__direct_info;
tn__direct_info tn__direct_describe(const tn__direct *d);

/* Whether the machine has so much. */
bool tn__fits_in_memory(double bytes);

void tn__direct_free(tn__direct *d);

#endif
