/* Algebraic multigrid: building the grids, and a V-cycle over them. */
#include "base/memory.h"
#include "solve/dense/lapack.h"
#include "solve/preconditioners/aggregation.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/spectrum.h"
#include "solve/system.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_GRIDS = 32, MOST_MODES = 64 };

/* The smoother is two steps of Jacobi, which are nothing but products. Their weights make it the Chebyshev polynomial
 * of the fourth kind, as Lottes proposes: 1 / sin^2(pi / 5) and 1 / sin^2(2 pi / 5). */
static const double weights[] = {2.8944271909999157, 1.1055728090000843};

static const tn__packed *matrix_of(const tn_preconditioner *m, int level) {
    return level == 0 ? &m->matrix->packed : &m->grids[level].matrix;
}

static tn_tensor smooth(const tn_preconditioner *m, int level, double weight, tn_tensor b, tn_tensor x) {
    tn_tensor residual = tn_sub(b, tn__packed_apply(matrix_of(m, level), x));
    return tn_add(x, tn__diagonal_apply(&m->grids[level].smoother, weight, residual));
}

tn_tensor tn__multigrid_cycle(const tn_preconditioner *m, tn_tensor r) {
    tn_tensor b[MOST_GRIDS] = {r}, x[MOST_GRIDS] = {0};
    int last = m->info.levels - 1;
    for (int level = 0; level <= last; level++) {
        const tn__grid *grid = &m->grids[level];
        if (grid->inverse.device)
            x[level] = tn__packed_apply(&grid->inverse, b[level]);
        else
            x[level] =
                smooth(m, level, weights[1], b[level], tn__diagonal_apply(&grid->smoother, weights[0], b[level]));
        if (level < last)
            b[level + 1] =
                tn__packed_apply(&grid->restriction, tn_sub(b[level], tn__packed_apply(matrix_of(m, level), x[level])));
    }
    for (int level = last - 1; level >= 0; level--) {
        tn_tensor corrected = tn_add(x[level], tn__packed_apply(&m->grids[level].prolongation, x[level + 1]));
        x[level] = smooth(m, level, weights[0], b[level], smooth(m, level, weights[1], b[level], corrected));
    }
    return x[0];
}

/* What the setup holds on the host. Only the grid that it is working on is there. */
typedef struct builder {
    tn_preconditioner *m;
    const tn_preconditioner_options *options;
    bool definite;
    const tn__csr *a; /* the user's matrix, or `own` */
    tn__csr own, prolongation, restriction, half;
    tn__unknowns unknowns;
    double *inverse; /* of the diagonal, with zeros for zeros */
} builder;

static tn_status pack(const builder *b, const tn__csr *a, tn__packed *out) {
    const tn_sparse *matrix = b->m->matrix;
    tn_status status = tn__pack_matrix(matrix->packed.device, matrix->type, a, TN_SPARSE_AUTO, out);
    b->m->info.bytes += out->bytes;
    return status;
}

/* The pseudo-inverse of a singular matrix, as from pure Neumann conditions, plus enough on its null space to keep the
 * cycle definite. */
static tn_status invert_singular(const tn__dense *d, double *inverse) {
    size_t n = (size_t)d->n;
    const double *u = d->out[0], *sigma = d->out[1], *vt = d->out[2], sign = copysign(1, d->a[0]);
    TN__TRY(tn__dense_run(tn__dense_svd, d));
    memset(inverse, 0, n * n * sizeof *inverse);
    for (size_t j = 0; j < n; j++)
        for (size_t k = 0; k < n; k++) {
            double weight = sigma[k] > d->precision * sigma[0] ? u[k * n + j] / sigma[k] : sign * vt[j * n + k];
            for (size_t i = 0; i < n; i++)
                inverse[j * n + i] += vt[i * n + k] * weight;
        }
    return TN_OK;
}

/* Inverts a matrix in place. One whose condition number is past 1 / `precision` counts as singular. */
static tn_status invert(double *a, int64_t n, double precision) {
    double *memory = tn__reals(n * (3 * n + 1));
    if (!memory)
        return tn__out_of_memory();
    double *copy = memory, *second = copy + n * n, *third = second + n * n, *sigma = third + n * n;
    memcpy(copy, a, (size_t)(n * n) * sizeof *a);
    for (int64_t i = 0; i < n; i++)
        second[i * n + i] = 1;
    tn__dense d = {(int)n, (int)n, (int)n, a, second, {third}, false, .precision = precision};
    tn_status status = tn__dense_run(tn__dense_solve, &d);
    if (status == TN_OK)
        memcpy(a, third, (size_t)(n * n) * sizeof *a);
    if (status == TN_ERR_NUMERIC)
        status = invert_singular(
            &(tn__dense){d.m, d.n, d.k, copy, NULL, {second, sigma, third}, true, .precision = precision}, a);
    tn__free(memory);
    return status;
}

static double equilibrium(const builder *b, int64_t i) { return b->inverse[i] == 0 ? 1 : sqrt(fabs(b->inverse[i])); }

/* The coarsest grid's inverse, as a full matrix, so that solving there is one more product. */
static tn_status pack_inverse(builder *b, tn__grid *grid) {
    const tn__csr *a = b->a;
    tn__csr *full = &b->half;
    int64_t n = a->rows;
    TN__TRY(tn__csr_begin(n, n, full));
    for (int64_t i = 0; i < n; i++)
        full->start[i + 1] = n;
    TN__TRY(tn__csr_reserve(full));
    for (int64_t k = 0; k < n * n; k++) {
        full->column[k] = k % n;
        full->value[k] = tn__csr_at(a, k / n, k % n) * equilibrium(b, k / n) * equilibrium(b, k % n);
    }
    TN__TRY(invert(full->value, n, b->m->matrix->type == TN_F32 ? 1e-6 : 1e-12));
    for (int64_t k = 0; k < n * n; k++)
        full->value[k] *= equilibrium(b, k / n) * equilibrium(b, k % n);
    return pack(b, full, &grid->inverse);
}

static tn_status find_radius(const builder *b, double *radius) {
    *radius = tn__radius_bound(b->a, b->inverse);
    /* A dominant diagonal on the finest grid makes that bound close enough, where an estimate would cost most. */
    if (!b->definite || (b->a != &b->own && *radius <= 2.01))
        return TN_OK;
    double estimate = INFINITY;
    TN__TRY(tn__radius_estimate(b->a, b->inverse, &estimate));
    *radius = fmin(*radius, 1.05 * estimate);
    return TN_OK;
}

/* Makes `own` the Galerkin product R A P, where R is P^T. Rows whose diagonals differ in sign would cancel in it, so R
 * turns them all one way. */
static tn_status descend(builder *b, tn__grid *grid) {
    tn__csr *r = &b->restriction, *p = &b->prolongation;
    TN__TRY(tn__csr_transpose(p, r));
    for (int64_t k = 0; !b->definite && k < tn__csr_entries(r); k++)
        r->value[k] *= copysign(1, b->inverse[r->column[k]]);
    TN__TRY(pack(b, p, &grid->prolongation));
    TN__TRY(pack(b, r, &grid->restriction));
    TN__TRY(tn__csr_multiply(b->a, p, &b->half));
    tn__csr_free(p);
    tn__csr_free(&b->own);
    TN__TRY(tn__csr_multiply(r, &b->half, &b->own));
    tn__csr_free(r);
    tn__csr_free(&b->half);
    b->a = &b->own;
    return TN_OK;
}

static void invert_diagonal(const void *context, tn__chunk chunk) {
    const builder *b = context;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double diagonal = tn__csr_at(b->a, i, i);
        b->inverse[i] = diagonal == 0 ? 0 : 1 / diagonal;
    }
}

/* Adds the grid of `b->a`, and moves on to the next unless it is the last. */
static tn_status add_grid(builder *b, bool *is_last) {
    tn__grid *grid = &b->m->grids[b->m->info.levels++];
    int64_t n = b->a->rows;
    tn__parallel(tn__threads_for(n), n, invert_diagonal, b);
    *is_last = true;
    if (n <= b->options->coarse_rows)
        return pack_inverse(b, grid);
    if (b->a == &b->own)
        TN__TRY(pack(b, b->a, &grid->matrix));

    tn__fine_grid fine = {b->a, &b->unknowns, b->inverse, 0, b->options->strength};
    tn__unknowns coarse = {0};
    TN__TRY(find_radius(b, &fine.radius));
    tn_status status = tn__coarsen(&fine, &b->prolongation, &coarse);
    tn__unknowns_free(&b->unknowns);
    b->unknowns = coarse;
    TN__TRY(status);
    for (int64_t i = 0; i < n; i++)
        b->inverse[i] /= fine.radius;
    TN__TRY(tn__diagonal_make(b->m, b->inverse, n, &grid->smoother));
    /* Where coarsening has stalled, the smoother is all that there is. */
    int64_t next = b->prolongation.columns;
    *is_last = next == 0 || 10 * next > 9 * n || b->m->info.levels == MOST_GRIDS;
    return *is_last ? TN_OK : descend(b, grid);
}

static tn_status read_modes(tn_tensor given, int64_t n, tn__unknowns *unknowns) {
    tn__tensor_info vector;
    if (!tn__inspect_tensor(given, &vector))
        return tn__frame_status();
    unknowns->modes = vector.count / n;
    if (vector.shape.rank < 1 || vector.shape.rank > 2 || vector.shape.size[0] != n || unknowns->modes < 1 ||
        unknowns->modes > MOST_MODES)
        return tn__raise(TN_ERR_SHAPE, "the near-null space must have %" PRId64 " rows and 1 to %d columns, but is %s",
                         n, MOST_MODES, tn__tensor_label(&vector).text);
    TN__TRY(tn__read_reals(given, &unknowns->near_null));
    for (int64_t k = 0; k < vector.count; k++)
        if (!isfinite(unknowns->near_null[k]))
            return tn__raise(TN_ERR_NUMERIC, "the near-null space holds a NaN or an infinity");
    return TN_OK;
}

/* Unless the options give one, the near-null space is a constant in each unknown of a node. */
static tn_status finest_unknowns(const tn_preconditioner_options *options, int64_t n, tn__unknowns *unknowns) {
    int64_t block = options->block_size;
    *unknowns = (tn__unknowns){n / block, block > 1 ? tn__indices(n, 0) : NULL, block, NULL};
    if (block > 1 && !unknowns->node)
        return tn__out_of_memory();
    for (int64_t i = 0; block > 1 && i < n; i++)
        unknowns->node[i] = i / block;
    if (!tn__is_none(options->near_null_space))
        return read_modes(options->near_null_space, n, unknowns);
    unknowns->near_null = tn__reals(n * block);
    if (!unknowns->near_null)
        return tn__out_of_memory();
    for (int64_t i = 0; i < n; i++)
        unknowns->near_null[i * block + i % block] = 1;
    return TN_OK;
}

tn_status tn__set_up_amg(tn_preconditioner *m, const double *diagonal, const tn_preconditioner_options *options) {
    (void)diagonal;
    const tn__survey *survey = tn__sparse_survey(m->matrix);
    builder b = {m, options, survey->asymmetric_row < 0 && survey->indefinite_row < 0, &m->matrix->csr,
                 .inverse = tn__reals(m->matrix->csr.rows)};
    m->grids = tn__allocate_zeroed(MOST_GRIDS, sizeof *m->grids);
    tn_status status = m->grids && b.inverse ? finest_unknowns(options, b.a->rows, &b.unknowns) : tn__out_of_memory();
    for (bool is_last = false; status == TN_OK && !is_last;)
        status = add_grid(&b, &is_last);
    tn__csr_free(&b.own);
    tn__csr_free(&b.prolongation);
    tn__csr_free(&b.restriction);
    tn__csr_free(&b.half);
    tn__unknowns_free(&b.unknowns);
    tn__free(b.inverse);
    return status;
}
