/* What the setups on the host and on the device have in common. */
#include "solve/multigrid/grid.h"

#include "base/memory.h"

void tn__set_finest_matrix(tn_preconditioner *m) {
    const tn__packed *a = &m->matrix->packed;
    tn__packed *own = &m->grids[0].matrix;
    *own = tn__may_round_grids(tn__sparse_survey(m->matrix)) ? tn__packed_rounded(a) : tn__packed_share(a);
    m->info.bytes += a->bytes - own->bytes; /* half of the values' bytes, which is what a copy takes */
}

void tn__set_jacobi_steps(tn__grid *grid, tn_smoother smoother, double relaxation) {
    grid->steps = 1;
    grid->weights[0] = 4.0 / 3 * relaxation;
    if (smoother == TN_SMOOTHER_CHEBYSHEV) {
        /* The polynomial of the fourth kind, as Lottes proposes: 1 / sin^2(pi / 5) and 1 / sin^2(2 pi / 5). */
        grid->steps = 2;
        grid->weights[0] = 2.8944271909999157;
        grid->weights[1] = 1.1055728090000843;
    }
}

bool tn__has_stalled(const tn_preconditioner *m, int64_t rows, int64_t coarse_rows) {
    return coarse_rows == 0 || 10 * coarse_rows > 9 * rows || m->info.levels == TN__MOST_GRIDS;
}

const tn_preconditioner *tn__grids_to_reuse(const tn_preconditioner *old, bool on_device) {
    old = old && old->lender ? old->lender : old;
    return old && old->was_made_on_device == on_device ? old : NULL;
}

void tn__borrow_coarse_grids(tn_preconditioner *m, const tn_preconditioner *lender) {
    m->lender = tn__preconditioner_retain(lender);
    m->reads_operand = lender->reads_operand;
    m->info.levels = lender->info.levels;
    for (int level = 0; level < m->info.levels; level++) {
        const tn__grid *old = &lender->grids[level];
        tn__grid *grid = &m->grids[level];
        if (level > 0) {
            *grid = (tn__grid){tn__packed_share(&old->matrix),
                               tn__preconditioner_retain(old->smoother),
                               old->jacobi,
                               old->steps,
                               {old->weights[0], old->weights[1]},
                               .inverse = tn__packed_share(&old->inverse),
                               .direct = tn__preconditioner_retain(old->direct)};
            grid->jacobi.vector = tn__is_none(old->jacobi.vector) ? TN_NONE : tn_keep(old->jacobi.vector);
        }
        grid->restriction = tn__packed_share(&old->restriction);
        grid->prolongation = tn__packed_share(&old->prolongation);
    }
}

void tn__multigrid_free(tn_preconditioner *m) {
    for (int level = 0; m->grids && level < m->info.levels; level++) {
        tn__grid *grid = &m->grids[level];
        tn__packed_free(&grid->matrix);
        tn__packed_free(&grid->restriction);
        tn__packed_free(&grid->prolongation);
        tn__packed_free(&grid->inverse);
        tn__csr_free(&grid->transfer);
        tn_preconditioner_free(grid->smoother);
        tn_preconditioner_free(grid->direct);
        tn_free(grid->jacobi.vector);
    }
    tn__free(m->grids);
}
