/* Building multigrid's grids on the device, as hierarchy.c does on the host. Only the coarsest matrix leaves it. */
#include "base/memory.h"
#include "solve/multigrid/coarsening.h"
#include "solve/multigrid/device_coarsening.h"
#include "solve/multigrid/grid.h"
#include "solve/spectrum.h"
#include "sparse/device/rows.h"
#include <math.h>
#include <tenon/tenon.h>

enum { COARSE_STEPS = 8 }; /* of Lanczos, which needs fewer for fewer rows */

typedef struct builder {
    tn_preconditioner *m;
    const tn_preconditioner *old; /* whose transfers serve again, or NULL */
    const tn__survey *survey;
    tn__device_grid now; /* the grid that it is working on */
} builder;

static tn_status pack(builder *b, const tn__blocks *a, tn_dtype stored, tn__packed *out) {
    tn_status status = tn__blocks_pack(a, b->m->type, stored, out);
    b->m->info.bytes += out->bytes;
    return status;
}

/* Measures a grid that has its matrix, and gives it its smoother. */
static tn_status begin_grid(builder *b, tn__grid *grid) {
    tn__device_grid *now = &b->now;
    const tn__row_measures rows = tn__packed_measure(&grid->matrix);
    now->inverse = tn_where(tn_equal(rows.diagonal, tn_num(0)), tn_num(0), tn_div(tn_num(1), rows.diagonal));
    now->bounds = tn_mul(rows.size, tn_abs(now->inverse));
    tn_tensor bound = tn_max(now->bounds, TN_ALL);
    TN__TRY(tn_eval(TN_TENSORS(now->inverse, now->bounds, bound)));
    TN__TRY(tn_item(bound, &now->radius));
    now->radius = fmax(now->radius, 1);
    if (tn__looks_definite(b->survey) && tn__is_worth_estimating(now->radius, grid == b->m->grids)) {
        double estimate = INFINITY;
        TN__TRY(tn__packed_radius_estimate(&grid->matrix, now->inverse,
                                           grid == b->m->grids ? TN__LANCZOS_STEPS : COARSE_STEPS, &estimate));
        now->radius = tn__safe_radius(now->radius, estimate);
    }
    tn__set_jacobi_steps(grid,
                         b->m->options.smoother == TN_SMOOTHER_JACOBI ? TN_SMOOTHER_JACOBI : TN_SMOOTHER_CHEBYSHEV,
                         b->m->options.relaxation);
    return tn__diagonal_take(b->m, tn_div(now->inverse, tn_num(now->radius)), &grid->jacobi);
}

/* An unknown that its aggregate had no use for has a row of zeros, and gets an equation of its own. */
static tn_status solve_exactly(builder *b, tn__grid *grid) {
    tn__csr a = {0};
    tn_status status = tn__blocks_download(&b->now.a, &a);
    for (int64_t i = 0; status == TN_OK && i < a.rows; i++) {
        int64_t diagonal = tn__csr_find(&a, i, i);
        if (diagonal >= 0 && a.value[diagonal] == 0)
            a.value[diagonal] = b->survey->diagonal_signs == TN__NEGATIVE ? -1 : 1;
    }
    if (status == TN_OK)
        status = tn__solve_exactly(b->m, &a, grid);
    tn__csr_free(&a);
    return status;
}

/* Makes the grid's transfers, and the next matrix, R A P. */
static tn_status descend(builder *b, const tn__grid *earlier, tn__blocks *p, tn__grid *grid) {
    tn__blocks r = tn__blocks_transpose(p), half = tn__blocks_multiply(&b->now.a, p);
    if (earlier) {
        grid->prolongation = tn__packed_share(&earlier->prolongation);
        grid->restriction = tn__packed_share(&earlier->restriction);
        b->m->info.bytes += grid->prolongation.bytes + grid->restriction.bytes;
    } else {
        TN__TRY(pack(b, p, TN_F32, &grid->prolongation));
        TN__TRY(pack(b, &r, TN_F32, &grid->restriction));
    }
    tn__blocks_free(p);
    tn__blocks_free(&b->now.a);
    b->now.a = tn__blocks_multiply(&r, &half);
    tn__blocks_free(&r);
    tn__blocks_free(&half);
    return tn__frame_status();
}

static tn_status add_grids(builder *b) {
    tn_preconditioner *m = b->m;
    const tn__blocks *a = &b->now.a;
    for (;;) {
        int level = m->info.levels++;
        tn__grid *grid = &m->grids[level];
        const tn__grid *earlier = b->old ? &b->old->grids[level] : NULL;
        if (a->rows * a->height <= m->options.coarse_rows)
            return solve_exactly(b, grid);
        if (level == 0)
            tn__set_finest_matrix(m);
        else
            TN__TRY(pack(b, a, tn__may_round_grids(b->survey) ? TN_F32 : m->type, &grid->matrix));
        TN__TRY(begin_grid(b, grid));
        if (earlier && !earlier->prolongation.device)
            return TN_OK;
        tn__blocks p = earlier ? tn__blocks_unpack(&earlier->prolongation, a->height, b->now.modes)
                               : tn__aggregate_on_device(&b->now, &m->options);
        if (tn__has_stalled(m, a->rows * a->height, p.columns * p.width))
            return tn__frame_status();
        TN__TRY(descend(b, earlier, &p, grid));
    }
}

static bool suits_device(const tn_preconditioner *m, const tn__survey *survey) {
    const tn_preconditioner_options *o = &m->options;
    bool aggregates =
        o->coarsening == TN_COARSENING_AUTO ? survey->is_nearly_symmetric : o->coarsening != TN_COARSENING_CLASSICAL;
    bool smooths_by_diagonal = o->smoother == TN_SMOOTHER_AUTO
                                   ? survey->is_nearly_symmetric
                                   : o->smoother == TN_SMOOTHER_CHEBYSHEV || o->smoother == TN_SMOOTHER_JACOBI;
    return aggregates && smooths_by_diagonal && m->matrix->csr.rows > o->coarse_rows;
}

tn_status tn__set_up_amg_on_device(tn_preconditioner *m, const tn_preconditioner *old) {
    const tn__packed *a = &m->matrix->packed;
    builder b = {m, tn__grids_to_reuse(old, true), .survey = tn__sparse_survey(m->matrix)};
    int64_t block, modes;
    if (!suits_device(m, b.survey))
        return TN_ERR_UNSUPPORTED;
    TN__TRY(tn__count_modes(&m->options, m->matrix->csr.rows, &block, &modes));
    if (tn__max(block, modes) > TN__LARGEST_BLOCK)
        return TN_ERR_UNSUPPORTED;
    m->grids = tn__allocate_zeroed(TN__MOST_GRIDS, sizeof *m->grids);
    if (!m->grids)
        return tn__out_of_memory();
    if (b.old && b.old->info.levels > 1 && !tn__has_drifted(a, &b.old->matrix->packed)) {
        tn__borrow_coarse_grids(m, b.old);
        tn__set_finest_matrix(m);
        tn_status status = begin_grid(&b, &m->grids[0]);
        m->info.bytes = b.old->info.bytes;
        return status;
    }
    b.now.modes = (int)modes;
    if (!b.old)
        TN__TRY(tn__finest_modes(a, &m->options, (int)block, (int)modes, &b.now.near_null));
    b.now.a = tn__blocks_unpack(a, (int)block, (int)block);
    return add_grids(&b);
}
