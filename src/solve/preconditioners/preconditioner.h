/* The inside of a tn_preconditioner. Call these inside a frame. */
#ifndef TN_SOLVE_PRECONDITIONERS_PRECONDITIONER_H
#define TN_SOLVE_PRECONDITIONERS_PRECONDITIONER_H

#include "sparse/matrix.h"
#include <tenon/solve.h>

/* A diagonal matrix: a vector on the device, or one number if all its elements are equal. */
typedef struct tn__diagonal {
    tn_tensor vector;
    double number;
} tn__diagonal;

/* One grid of multigrid. The last one has no transfers, and may have an inverse instead. */
typedef struct tn__grid {
    tn__packed matrix;     /* empty on the finest grid, which uses the preconditioner's own */
    tn__diagonal smoother; /* D^-1, divided by a bound on the eigenvalues of D^-1 A */
    tn__packed restriction, prolongation, inverse;
} tn__grid;

struct tn_preconditioner {
    atomic_size_t references;
    tn_preconditioner_info info;

    tn_linear_callback callback; /* and then nothing below is used */
    void *user;

    tn_sparse *matrix;
    tn_preconditioner_options options; /* with a handle of its own on the near-null space */
    /* All but multigrid are second(middle(first(r))), without the factors that are empty. */
    tn__packed first, second;
    tn__diagonal middle;
    tn__grid *grids; /* `info.levels` of them */
};

/* Sets up, for a square and finite matrix and options that have been checked. */
tn_status tn__preconditioner_make(const tn_sparse *a, tn_preconditioner_kind kind,
                                  const tn_preconditioner_options *options, tn_preconditioner **out);
void tn__preconditioner_retain(const tn_preconditioner *m);

/* A reference to the like of `m`, which is no callback, for the transpose of its matrix. */
tn_status tn__preconditioner_transposed(const tn_preconditioner *m, tn_preconditioner **out);

/* For one that is no callback, and a vector that fits its matrix. */
tn_tensor tn__preconditioner_apply(const tn_preconditioner *m, tn_tensor r);

/* Each kind's setup. `diagonal` is the matrix's. */
typedef tn_status tn__setup(tn_preconditioner *m, const double *diagonal, const tn_preconditioner_options *options);
tn__setup tn__set_up_jacobi, tn__set_up_incomplete, tn__set_up_fsai, tn__set_up_amg;

tn_tensor tn__multigrid_cycle(const tn_preconditioner *m, tn_tensor r);

/* Puts a diagonal on the device of `m`, and counts its bytes. */
tn_status tn__diagonal_make(tn_preconditioner *m, const double *elements, int64_t count, tn__diagonal *out);

/* factor * D v. */
tn_tensor tn__diagonal_apply(const tn__diagonal *d, double factor, tn_tensor v);

/* `factor` times the inverse of the blocks on the diagonal. */
tn_status tn__invert_diagonal_blocks(const tn__csr *a, int64_t block, double factor, tn__csr *out);

/* Makes `first` and `second` the inverses of the lower triangle of `lower` and the upper one of `upper`, both with the
 * diagonal of `upper`, and `middle` that diagonal times `factor`. Row i stands for row order[i], unless that is NULL.
 */
tn_status tn__set_triangles(tn_preconditioner *m, const tn__csr *lower, const tn__csr *upper, double factor,
                            const int64_t *order);

/* These raise TN_ERR_NUMERIC, with the row at fault. `who` is the method or preconditioner that needs it. */
tn_status tn__require_finite(const tn_sparse *a);
tn_status tn__require_symmetry(const tn_sparse *a, const char *who);
tn_status tn__require_one_sign(const tn_sparse *a, const char *who);

#endif
