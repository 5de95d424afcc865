/* The ways of attempt.h, and which operands each suits. */
#ifndef TN_SOLVE_DENSE_SHORTCUTS_H
#define TN_SOLVE_DENSE_SHORTCUTS_H

#include "solve/dense/attempt.h"

/* The way for operands of rank 3, or NULL. `*wide` is set if it should work in f64 at once. */
typedef tn__way *tn__shortcut(tn_tensor a, tn_tensor b, bool *wide);

tn__shortcut tn__solve_shortcut, tn__substitute_shortcut, tn__cholesky_shortcut, tn__determinant_shortcut,
    tn__log_determinant_shortcut, tn__least_squares_shortcut, tn__qr_shortcut, tn__eigh_shortcut, tn__svd_shortcut;

/* The ways for large matrices, which the shortcuts choose only on a GPU. */
tn__way tn__solve_by_blocks, tn__substitute_by_blocks, tn__cholesky_by_blocks, tn__log_determinant_by_blocks,
    tn__least_squares_by_blocks, tn__qr_by_blocks, tn__eigh_by_reduction, tn__svd_by_reduction;

#endif
