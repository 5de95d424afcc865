/* The grids of algebraic multigrid. */
#ifndef TN_SOLVE_MULTIGRID_GRID_H
#define TN_SOLVE_MULTIGRID_GRID_H

#include "solve/preconditioners/preconditioner.h"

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
    tn__csr transfer; /* the prolongation on the host, for a refresh; empty if the lender has it */
    tn__packed inverse;
    tn_preconditioner *direct;
} tn__grid;

/* The coarsest matrix's inverse as a full matrix, given the reciprocals of its diagonal. That of a singular matrix is
 * its pseudo-inverse, plus enough on its null space to keep the cycle definite. Free `out` even on failure. */
tn_status tn__full_inverse(const tn__csr *a, const double *reciprocals, tn_dtype type, tn__csr *out);

#endif
