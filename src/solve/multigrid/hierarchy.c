/* Building multigrid's grids on the host, afresh or on the transfers of an earlier setup. */
#include "base/memory.h"
#include "solve/cost.h"
#include "solve/multigrid/coarsening.h"
#include "solve/multigrid/grid.h"
#include "solve/spectrum.h"
#include <float.h>
#include <math.h>

/* What the setup holds on the host. Only the grid that it is working on is there. */
typedef struct builder {
    tn_preconditioner *m;
    const tn_preconditioner *old; /* whose transfers serve again, or NULL */
    tn_coarsening coarsening;
    tn_smoother smoother;
    bool definite, has_one_sign, rounds;
    const tn__csr *a; /* the user's matrix, or `own` */
    tn__csr own, restriction, half;
    tn__unknowns unknowns;
    double *inverse; /* of the diagonal, with zeros for zeros */
} builder;

static void invert_diagonal(const void *context, tn__chunk chunk) {
    const builder *b = context;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double diagonal = tn__csr_at(b->a, i, i);
        b->inverse[i] = diagonal == 0 ? 0 : 1 / diagonal;
    }
}

static tn_status find_radius(const builder *b, double *radius) {
    *radius = tn__radius_bound(b->a, b->inverse);
    if (!b->definite || !tn__is_worth_estimating(*radius, b->a != &b->own))
        return TN_OK;
    double estimate = INFINITY;
    TN__TRY(tn__radius_estimate(b->a, b->inverse, &estimate));
    *radius = tn__safe_radius(*radius, estimate);
    return TN_OK;
}

/* The options for a preconditioner inside a grid. Only the finest has nodes of one size. */
static tn_preconditioner_options inner_options(const builder *b) {
    tn_preconditioner_options options = b->m->options;
    options.near_null_space = options.coordinates = TN_NONE;
    options.block_size = b->a == &b->own ? 1 : options.block_size;
    return options;
}

static tn_status set_smoother(builder *b, double radius, tn__grid *grid) {
    const tn_preconditioner_options options = inner_options(b);
    grid->steps = 1;
    if (b->smoother == TN_SMOOTHER_SGS || b->smoother == TN_SMOOTHER_ILU) {
        tn_preconditioner_kind kind = b->smoother == TN_SMOOTHER_SGS ? TN_PRECOND_SGS : TN_PRECOND_ILU;
        return tn__preconditioner_make_inner(b->m, b->a, kind, &options, &grid->smoother);
    }
    tn__set_jacobi_steps(grid, b->smoother, options.relaxation);
    for (int64_t i = 0; i < b->a->rows; i++)
        b->inverse[i] /= radius;
    return tn__diagonal_make(b->m, b->inverse, b->a->rows, &grid->jacobi);
}

/* A prolongation need not be exact, and in f32 it is read faster. The coarse matrix is made from the rounded one. */
static void round_values(const void *context, tn__chunk chunk) {
    const tn__csr *p = context;
    for (int64_t k = chunk.first; k < chunk.end; k++)
        p->value[k] = fabs(p->value[k]) < FLT_MIN ? 0 : (float)p->value[k];
}

static tn_status coarsen(builder *b, double radius, tn__csr *p) {
    tn__fine_grid fine = {b->a,   &b->unknowns,           b->inverse,
                          radius, b->m->options.strength, b->coarsening == TN_COARSENING_SMOOTHED};
    tn__unknowns coarse = {0};
    tn_status status = b->coarsening == TN_COARSENING_CLASSICAL ? tn__coarsen_classically(&fine, p)
                                                                : tn__coarsen_by_aggregates(&fine, p, &coarse);
    tn__unknowns_free(&b->unknowns);
    b->unknowns = coarse;
    TN__TRY(status);
    tn__parallel(tn__threads_for(tn__csr_entries(p)), tn__csr_entries(p), round_values, p);
    return TN_OK;
}

/* Makes `own` the Galerkin product R A P, where R is P^T. Rows whose diagonals differ in sign would cancel in it, so R
 * turns them all one way. */
static tn_status descend(builder *b, const tn__grid *earlier, tn__grid *grid) {
    tn__csr *r = &b->restriction;
    const tn__csr *p = &grid->transfer;
    TN__TRY(tn__csr_transpose(p, r));
    for (int64_t k = 0; !b->has_one_sign && k < tn__csr_entries(r); k++)
        r->value[k] *= copysign(1, b->inverse[r->column[k]]);
    if (earlier) {
        grid->prolongation = tn__packed_share(&earlier->prolongation);
        b->m->info.bytes += grid->prolongation.bytes;
    } else {
        TN__TRY(tn__preconditioner_pack(b->m, p, &grid->prolongation));
    }
    TN__TRY(tn__preconditioner_pack(b->m, r, &grid->restriction));
    TN__TRY(tn__csr_multiply(b->a, p, &b->half));
    tn__csr_free(&b->own);
    TN__TRY(tn__csr_multiply(r, &b->half, &b->own));
    tn__csr_free(r);
    tn__csr_free(&b->half);
    b->a = &b->own;
    return TN_OK;
}

static tn_status pack_matrix(const builder *b, tn__grid *grid) {
    tn_preconditioner *m = b->m;
    tn_status status = tn__pack_matrix(m->device, b->rounds ? TN_F32 : m->type, b->a, TN_SPARSE_AUTO, &grid->matrix);
    grid->matrix.type = m->type;
    m->info.bytes += grid->matrix.bytes;
    return status;
}

/* Begins the grid of `b->a`: with an exact solve if it is small, else with its matrix and the `radius` of D^-1 A. */
static tn_status begin_grid(builder *b, tn__grid *grid, double *radius) {
    int64_t n = b->a->rows;
    tn__parallel(tn__threads_for(n), n, invert_diagonal, b);
    if (n <= b->m->options.coarse_rows)
        return tn__solve_exactly(b->m, b->a, grid);
    if (b->a != &b->own && b->m->matrix)
        tn__set_finest_matrix(b->m);
    else
        TN__TRY(pack_matrix(b, grid));
    return find_radius(b, radius);
}

static tn_status add_grids(builder *b) {
    for (;;) {
        int level = b->m->info.levels++;
        tn__grid *grid = &b->m->grids[level];
        const tn__grid *earlier = b->old ? &b->old->grids[level] : NULL;
        double radius = 1;
        TN__TRY(begin_grid(b, grid, &radius));
        if (!grid->matrix.device)
            return TN_OK;
        if (!earlier)
            TN__TRY(coarsen(b, radius, &grid->transfer));
        else
            TN__TRY(tn__csr_copy(&earlier->transfer, &grid->transfer));
        TN__TRY(set_smoother(b, radius, grid));
        if (tn__has_stalled(b->m, b->a->rows, grid->transfer.columns))
            return TN_OK;
        TN__TRY(descend(b, earlier, grid));
    }
}

/* Stops at a row whose couplings have drifted, or its sum, which is what smooth vectors feel. */
static int64_t find_drift(const void *context, tn__chunk chunk) {
    const builder *b = context;
    const tn__csr *a = b->a;
    const double *before = b->old->matrix->csr.value;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double change = 0, size = 0, sum_change = 0, sum = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            change += a->column[k] == i ? 0 : fabs(a->value[k] - before[k]);
            size += a->column[k] == i ? 0 : fabs(before[k]);
            sum_change += a->value[k] - before[k];
            sum += before[k];
        }
        if (change > TN__DRIFT * size ||
            fabs(sum_change) > TN__DRIFT * fabs(sum) + tn__drift_rounding(b->m->type) * size)
            return i;
    }
    return chunk.end;
}

/* A new finest grid over the old coarse ones. */
static tn_status borrow_grids(builder *b) {
    tn_preconditioner *m = b->m;
    double radius = 1;
    tn__borrow_coarse_grids(m, b->old);
    TN__TRY(begin_grid(b, &m->grids[0], &radius));
    TN__TRY(set_smoother(b, radius, &m->grids[0]));
    m->info.bytes = b->old->info.bytes;
    return TN_OK;
}

static tn_status build(builder *b, const tn__survey *survey) {
    const tn_preconditioner_options *options = &b->m->options;
    bool is_scalar =
        options->block_size == 1 && tn__is_none(options->near_null_space) && tn__is_none(options->coordinates);
    if (b->coarsening == TN_COARSENING_AUTO)
        b->coarsening = is_scalar && !survey->is_nearly_symmetric ? TN_COARSENING_CLASSICAL : TN_COARSENING_SMOOTHED;
    if (b->smoother == TN_SMOOTHER_AUTO)
        b->smoother = survey->is_nearly_symmetric ? TN_SMOOTHER_CHEBYSHEV
                      : tn__is_gpu(b->m->device)  ? TN_SMOOTHER_SGS
                                                  : TN_SMOOTHER_ILU;
    if (b->coarsening == TN_COARSENING_CLASSICAL && !is_scalar)
        return tn__raise(TN_ERR_ARGUMENT, "classical coarsening takes no block size, near-null space or coordinates");
    int64_t n = b->a->rows;
    if (b->old && b->old->info.levels > 1 &&
        tn__parallel_find(tn__threads_for(tn__csr_entries(b->a)), n, find_drift, b) == n)
        return borrow_grids(b);
    if (!b->old && b->coarsening != TN_COARSENING_CLASSICAL)
        TN__TRY(tn__finest_unknowns(b->a, options, &b->unknowns));
    return add_grids(b);
}

tn_status tn__set_up_amg(tn_preconditioner *m, const tn__setup_input *in) {
    builder b = {m,
                 tn__grids_to_reuse(in->reuse.old, false),
                 m->options.coarsening,
                 m->options.smoother,
                 tn__looks_definite(in->survey),
                 in->survey->indefinite_row < 0,
                 tn__may_round_grids(in->survey),
                 in->a,
                 .inverse = tn__reals(in->a->rows)};
    m->grids = tn__allocate_zeroed(TN__MOST_GRIDS, sizeof *m->grids);
    tn_status status = m->grids && b.inverse ? build(&b, in->survey) : tn__out_of_memory();
    tn__csr_free(&b.own);
    tn__csr_free(&b.restriction);
    tn__csr_free(&b.half);
    tn__unknowns_free(&b.unknowns);
    tn__free(b.inverse);
    return status;
}
