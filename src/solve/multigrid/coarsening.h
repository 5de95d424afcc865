/* From one grid of multigrid to the next, on the host. */
#ifndef TN_SOLVE_MULTIGRID_COARSENING_H
#define TN_SOLVE_MULTIGRID_COARSENING_H

#include "sparse/csr.h"
#include <tenon/solve.h>

/* What a grid has beside its matrix. Starts as {0}. */
typedef struct tn__unknowns {
    /* Unknowns coarsen in nodes, each a run of them. `node` gives each unknown's, and is NULL if they are all alone. */
    int64_t nodes, *node;
    /* [rows, modes]: the vectors that smoothing cannot reduce, and that the coarser grid must therefore hold. */
    int64_t modes;
    double *near_null;
} tn__unknowns;

/* Checks the shapes of the options' tensors, and gives the unknowns of a node and the number of modes. */
tn_status tn__count_modes(const tn_preconditioner_options *options, int64_t rows, int64_t *block, int64_t *modes);

/* The unknowns of the finest grid, by the options: given modes, rigid-body modes, or a constant in each unknown of a
 * node. */
tn_status tn__finest_unknowns(const tn__csr *a, const tn_preconditioner_options *options, tn__unknowns *out);
void tn__unknowns_free(tn__unknowns *unknowns);

typedef struct tn__fine_grid {
    const tn__csr *a;
    const tn__unknowns *unknowns;
    const double *inverse; /* of the diagonal */
    double radius;         /* of D^-1 A */
    double strength;       /* see tn_preconditioner_options */
    bool smooths;          /* the prolongation of aggregates */
} tn__fine_grid;

/* The prolongation, and the coarser grid's unknowns. Rows without strong couplings are left to the smoother, so there
 * may be none. Free both even on failure. */
tn_status tn__coarsen_by_aggregates(const tn__fine_grid *fine, tn__csr *prolongation, tn__unknowns *coarse);

/* The same by a subset of the rows, for a scalar problem. It reads no `unknowns`. */
tn_status tn__coarsen_classically(const tn__fine_grid *fine, tn__csr *prolongation);

#endif
