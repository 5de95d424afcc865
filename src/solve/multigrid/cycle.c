/* Multigrid's V-cycle. */
#include "solve/multigrid/grid.h"
#include <tenon/elementwise.h>

static tn_tensor residual(const tn__grid *grid, tn_tensor b, tn_tensor x) {
    return tn__is_none(x) ? b : tn_sub(b, tn__packed_apply(&grid->matrix, x));
}

/* From x, or from zero for TN_NONE. The steps on the way up mirror those on the way down, so the cycle is symmetric. */
static tn_tensor smooth(const tn__grid *grid, tn_tensor b, tn_tensor x) {
    bool is_up = !tn__is_none(x);
    for (int step = 0; step < grid->steps; step++) {
        tn_tensor r = residual(grid, b, x);
        tn_tensor change =
            grid->smoother ? tn__preconditioner_apply(grid->smoother, r)
                           : tn__diagonal_apply(&grid->jacobi, grid->weights[is_up ? grid->steps - 1 - step : step], r);
        x = tn__is_none(x) ? change : tn_add(x, change);
    }
    return x;
}

tn_tensor tn__multigrid_cycle(const tn_preconditioner *m, tn_tensor r) {
    tn_tensor b[TN__MOST_GRIDS] = {r}, x[TN__MOST_GRIDS] = {0};
    int last = m->info.levels - 1;
    for (int level = 0; level < last; level++) {
        const tn__grid *grid = &m->grids[level];
        x[level] = smooth(grid, b[level], TN_NONE);
        b[level + 1] = tn__packed_apply(&grid->restriction, residual(grid, b[level], x[level]));
    }
    const tn__grid *coarsest = &m->grids[last];
    if (coarsest->inverse.device)
        x[last] = tn__packed_apply(&coarsest->inverse, b[last]);
    else
        x[last] =
            coarsest->direct ? tn__preconditioner_apply(coarsest->direct, b[last]) : smooth(coarsest, b[last], TN_NONE);
    for (int level = last - 1; level >= 0; level--) {
        const tn__grid *grid = &m->grids[level];
        x[level] = smooth(grid, b[level], tn_add(x[level], tn__packed_apply(&grid->prolongation, x[level + 1])));
    }
    return x[0];
}
