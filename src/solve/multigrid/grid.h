/* The grids of algebraic multigrid. */
#ifndef TN_SOLVE_MULTIGRID_GRID_H
#define TN_SOLVE_MULTIGRID_GRID_H

#include "solve/preconditioners/preconditioner.h"
#include <math.h>

enum { TN__MOST_GRIDS = 32 };

/* The last grid has no transfers, and is solved exactly if it has an `inverse` or a `direct`. */
typedef struct tn__grid {
    tn__packed matrix;
    /* The smoother: a preconditioner, or else steps of Jacobi with D^-1 divided by a bound on D^-1 A's eigenvalues. */
    tn_preconditioner *smoother;
    tn__diagonal jacobi;
    int steps;
    double weights[2];

    tn__packed restriction, prolongation;
    tn__csr transfer; /* the prolongation on the host, for a refresh; empty if the lender or the device made it */
    tn__packed inverse;
    tn_preconditioner *direct;
} tn__grid;

/* By how much a matrix may differ from the one that its coarse grids were made of; and a row's sum, through rounding,
 * in units of its couplings. */
#define TN__DRIFT 0.25
static inline double tn__drift_rounding(tn_dtype type) { return type == TN_F32 ? 1e-6 : 1e-12; }

/* A dominant diagonal on the finest grid makes Gershgorin's bound on the radius close enough, where an estimate would
 * cost most. An estimate lies a little low. */
static inline bool tn__is_worth_estimating(double bound, bool is_finest) { return !is_finest || bound > 2.01; }
static inline double tn__safe_radius(double bound, double estimate) { return fmin(bound, 1.05 * estimate); }

/* The cycle reads its matrices in f32, if they are well within that range. Its vectors keep their type and the coarse
 * matrices are made of the exact ones, so it stays symmetric and definite, and errs by f32's precision times the root
 * of the condition number. */
static inline bool tn__may_round_grids(const tn__survey *survey) {
    return survey->lightest_row >= 1e-20 && survey->heaviest_row <= 1e35;
}

/* Gives the first grid of `m` the user's matrix, or a rounded copy. */
void tn__set_finest_matrix(tn_preconditioner *m);

/* Sets `steps` and `weights`, for Chebyshev's smoother or Jacobi's. */
void tn__set_jacobi_steps(tn__grid *grid, tn_smoother smoother, double relaxation);

/* Whether the newest grid of `m` is to be its last, with the smoother as all that there is. */
bool tn__has_stalled(const tn_preconditioner *m, int64_t rows, int64_t coarse_rows);

/* Gives the last grid of `m` its `inverse` or its `direct`. */
tn_status tn__solve_exactly(tn_preconditioner *m, const tn__csr *a, tn__grid *grid);

/* The preconditioner that made the coarse grids of `old`, if that was in the same place; else NULL. */
const tn_preconditioner *tn__grids_to_reuse(const tn_preconditioner *old, bool on_device);

/* Gives `m` all the grids of `lender`, but for the matrix and the smoother of the finest. */
void tn__borrow_coarse_grids(tn_preconditioner *m, const tn_preconditioner *lender);

#endif
