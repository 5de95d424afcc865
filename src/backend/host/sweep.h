/* Runs a program at every point of its space, with or without reductions, on as many threads as it repays. Maps and
 * reductions are just this; other families add a way to compute TN__OP_PRODUCT for any tile. */
#ifndef TN_BACKEND_HOST_SWEEP_H
#define TN_BACKEND_HOST_SWEEP_H

#include "backend/host/program.h"

/* A family's own struct may start with this one. */
typedef struct tn__host_sweep {
    tn__host_routine base;
    int64_t lines, points; /* of the grid */
    int64_t height, width; /* of a whole tile */
    int64_t parts;         /* that a row is split into among threads; each but the last has `part_tiles` tiles */
    int64_t part_tiles;
} tn__host_sweep;

/* Rows are worked on in blocks: those that one tile touches. */
static inline int64_t tn__host_row_blocks(const tn__host_sweep *sweep) {
    return sweep->base.program->tiling.rows_across ? tn__ceil_div(sweep->points, sweep->width)
                                                   : tn__ceil_div(sweep->lines, sweep->height);
}

/* Fills in all of a zeroed sweep but `base.run`. It claims the start of the scratch memory and of each workspace.
 * Unless the family is TN__MAP or TN__REDUCE, a tile's lines count the kernel's rows, and its points the columns. */
tn_status tn__host_sweep_plan(const tn__host *host, const tn__kernel *kernel, tn__host_sweep *sweep);

/* `supply` may be NULL. `cost` is what it takes for one point; see tn__host_parallel. */
void tn__host_sweep_run(const tn__host *host, const tn__host_sweep *sweep, const tn__launch *launch,
                        tn__host_supply *supply, const void *context, double cost);

/* Whether most of a program's memory traffic runs from row to row, rather than along the columns of a row. */
bool tn__host_rows_follow_memory(const tn__kernel *kernel);

#endif
