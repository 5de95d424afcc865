/* Smoothed-aggregation multigrid whose grids span the ranks. */
#ifndef TN_DIST_MULTIGRID_H
#define TN_DIST_MULTIGRID_H

#include "dist/matrix.h"

enum { TN__MOST_SPLIT_GRIDS = 16 };

typedef struct tn__split_grid {
    tn_mpi_sparse *a;
    tn_tensor jacobi;                  /* D^-1, divided by the spectral radius of D^-1 A */
    tn_sparse *tentative, *transposed; /* of this rank's aggregates */
} tn__split_grid;

/* Starts with its call, and is freed even if the setup fails. */
typedef struct tn__split_multigrid {
    tn__call *call; /* a solve, whose matrix is the finest grid's */
    int count;      /* of grids that have a coarser one; grids[count] has its matrix alone */
    tn__split_grid grids[TN__MOST_SPLIT_GRIDS];
    tn_preconditioner *whole; /* of that last matrix, which is small, on every rank */
} tn__split_multigrid;

/* Collective. It fails on all ranks or on none, and notes that in the call. */
bool tn__split_multigrid_set_up(tn__split_multigrid *m, const tn_preconditioner_options *options);
void tn__split_multigrid_free(tn__split_multigrid *m);

/* A V-cycle, as a tn_linear_callback. */
tn_tensor tn__split_multigrid_cycle(tn_tensor r, void *multigrid);

#endif
