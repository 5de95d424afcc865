/* Aggregation as a public call. */
#include "base/memory.h"
#include "ops/composite.h"
#include "solve/multigrid/coarsening.h"
#include "solve/preconditioners/preconditioner.h"
#include <inttypes.h>

typedef struct aggregating {
    tn__unknowns fine, coarse;
    tn__csr tentative;
    double *inverse;
    int64_t *rows;
} aggregating;

static tn_status coarsen(const tn__csr *a, const tn_preconditioner_options *options, aggregating *g) {
    if (a->rows == 0) {
        bool has_block = !tn__is_none(options->near_null_space) && tn_shape_of(options->near_null_space).rank == 2;
        g->coarse.modes = has_block ? tn_size(options->near_null_space, 1) : options->block_size;
        return tn__csr_begin(0, 0, &g->tentative);
    }
    g->inverse = tn__reals(a->rows);
    if (!g->inverse)
        return tn__out_of_memory();
    for (int64_t i = 0; i < a->rows; i++) {
        double diagonal = tn__csr_at(a, i, i);
        if (diagonal == 0)
            return tn__raise(TN_ERR_NUMERIC, "amg divides by the diagonal, but row %" PRId64 " has a zero diagonal", i);
        g->inverse[i] = 1 / diagonal;
    }
    TN__TRY(tn__finest_unknowns(a, options, &g->fine));
    return tn__coarsen_by_aggregates(&(tn__fine_grid){a, &g->fine, g->inverse, 1, options->strength, false},
                                     &g->tentative, &g->coarse);
}

static tn_status aggregate(const tn_sparse *a, const tn_preconditioner_options *given, aggregating *g, tn_sparse **out,
                           tn_tensor *modes) {
    tn_preconditioner_options options;
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check_square(a));
    TN__TRY(tn__sparse_require_real(a, "aggregation"));
    TN__TRY(tn__take_preconditioner_options(given, TN_PRECOND_AMG, a, &options));
    TN__TRY(tn__require_finite(a));
    TN__TRY(tn__sparse_fetch(a));
    TN__TRY(coarsen(&a->csr, &options, g));
    const tn__csr *t = &g->tentative;
    int64_t entries = tn__csr_entries(t);
    g->rows = tn__csr_entry_rows(t);
    if (!g->rows)
        return tn__out_of_memory();
    *modes = tn__real_tensor(a->packed.device, a->type, TN_SHAPE(t->columns, g->coarse.modes), g->coarse.near_null);
    tn_tensor values = tn__real_tensor(a->packed.device, a->type, TN_SHAPE(entries), t->value);
    return tn__sparse_assemble(&(tn__triplets){t->rows, t->columns, entries, g->rows, t->column, NULL}, values,
                               TN_SPARSE_AUTO, out);
}

tn_status tn_sparse_aggregate(const tn_sparse *a, tn_sparse **tentative, tn_tensor *coarse_modes,
                              const tn_preconditioner_options *options) {
    tn__enter(__func__);
    aggregating g = {0};
    tn_tensor modes = TN_NONE;
    tn_status status = aggregate(a, options, &g, tentative, &modes);
    tn__unknowns_free(&g.fine);
    tn__unknowns_free(&g.coarse);
    tn__csr_free(&g.tentative);
    tn__free(g.inverse);
    tn__free(g.rows);
    status = tn__leave_into(status, 1, &modes, (tn_tensor *[]){coarse_modes});
    if (status != TN_OK && tentative) {
        tn_sparse_free(*tentative);
        *tentative = NULL;
    }
    return status;
}
