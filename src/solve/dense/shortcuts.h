/* The ways to a job's results that stay on the device. Each also judges its own result, so whatever is singular,
 * ill-conditioned or not finite is left to LAPACK, in f64, and gets its result or its failure from there. */
#ifndef TN_SOLVE_DENSE_SHORTCUTS_H
#define TN_SOLVE_DENSE_SHORTCUTS_H

#include <tenon/tensor.h>

typedef struct tn__attempt {
    tn_tensor a, b; /* [batch, rows, columns], with elements, in the type to work in. `b` may be TN_NONE */
    bool option;    /* the job's */
    double precision, result_precision; /* of that type, and of the type that the results will have */
    tn_tensor results[3];               /* with the batch as their first axis */
} tn__attempt;

/* Builds the results, and returns bools that are all true if those can be trusted. */
typedef tn_tensor tn__way(tn__attempt *attempt);

/* The way for operands of rank 3, or NULL. `*wide` is set if it should work in f64 at once. */
typedef tn__way *tn__shortcut(tn_tensor a, tn_tensor b, bool *wide);

tn__shortcut tn__solve_shortcut, tn__substitute_shortcut, tn__least_squares_shortcut, tn__cholesky_shortcut,
    tn__determinant_shortcut, tn__eigh_shortcut, tn__svd_shortcut;

/* The blocked ways, which the shortcuts choose only on a GPU. */
tn__way tn__solve_by_blocks, tn__substitute_by_blocks, tn__cholesky_by_blocks;

/* Tries a way in the operands' type, unless `wide`, and then in f64. If it is trusted, the first `count` results are
 * stored, in that type. A way that fails is not trusted, and is no failure of the frame. */
bool tn__try_way(tn__way *way, bool wide, tn__attempt *attempt, size_t count);

#endif
