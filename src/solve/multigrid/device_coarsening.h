/* From one grid of multigrid to the next, on the device. Call these inside a frame, as those of sparse/device. */
#ifndef TN_SOLVE_MULTIGRID_DEVICE_COARSENING_H
#define TN_SOLVE_MULTIGRID_DEVICE_COARSENING_H

#include "sparse/device/blocks.h"
#include <tenon/solve.h>

/* A grid whose nodes are the blocks of `a`. Its vectors are f64. */
typedef struct tn__device_grid {
    tn__blocks a;
    tn_tensor inverse; /* of the diagonal, with zeros for zeros */
    tn_tensor bounds;  /* each row's size over its diagonal */
    double radius;     /* of D^-1 A */
    int modes;
    tn_tensor near_null; /* [rows, modes]. Passes may write to it */
} tn__device_grid;

/* The near-null space of the finest grid, as tn__finest_unknowns makes it. */
tn_status tn__finest_modes(const tn__packed *a, const tn_preconditioner_options *options, int block, int modes,
                           tn_tensor *near_null);

/* The prolongation, whose values fit f32. It replaces `near_null` by that of the coarser grid, whose nodes have an
 * unknown for each mode. One that its aggregate has no use for gets a column of zeros. */
tn__blocks tn__aggregate_on_device(tn__device_grid *grid, const tn_preconditioner_options *options);

/* Whether a matrix is too far from an earlier one of its pattern to keep that one's coarse grids. */
bool tn__has_drifted(const tn__packed *a, const tn__packed *before);

#endif
