/* Each rank aggregates its own rows into a tentative prolongation T. Smoothing it, P = (I - w J A) T, crosses ranks,
 * but P is never stored: applying it is a product with T and one with the split A. Likewise R = T^T (I - w A J). */
#include "dist/multigrid.h"

#include "dist/rows.h"
#include <math.h>

enum {
    POWER_STEPS = 12,
    WHOLE_ROWS = 10 /* a grid of at most so many times `coarse_rows` is solved whole, by every rank */
};

#define DAMPING (4.0 / 3)

/* A rank that has failed elsewhere can join the finest grid's halo alone, so on the others all first agree. */
static tn_tensor multiply(const tn__split_multigrid *m, int level, tn_tensor v) {
    tn__call *call = m->call;
    if (level > 0 && !tn__agree(call, "a product on grid %d", level))
        return tn_fail(call->status, call->message);
    call->matrix = m->grids[level].a;
    tn_tensor product = tn__matrix_apply(call, v);
    call->matrix = m->grids[0].a;
    return product;
}

/* Two steps of Jacobi, whose weights make them the Chebyshev polynomial of the fourth kind. */
static tn_tensor smooth(const tn__split_multigrid *m, int level, tn_tensor b, tn_tensor x) {
    static const double weights[] = {2.8944271909999157, 1.1055728090000843};
    for (int step = 0, is_up = x.handle != 0; step < 2; step++) {
        tn_tensor r = x.handle ? tn_sub(b, multiply(m, level, x)) : b;
        tn_tensor change = tn_mul(tn_mul(tn_num(weights[step ^ is_up]), m->grids[level].jacobi), r);
        x = x.handle ? tn_add(x, change) : change;
    }
    return x;
}

static tn_tensor solve_whole(const tn__split_multigrid *m, tn_tensor b) {
    tn__call *call = m->call;
    const tn_mpi_sparse *a = m->grids[m->count].a;
    int64_t first = a->info.first_row, end = first + a->info.local_rows;
    tn_tensor padded = tn_zeros(call->group->device, a->type, TN_SHAPE(a->info.rows));
    tn__note(call, tn_assign_slice(padded, TN_INDEX(tn_range(first, end)), b));
    if (!tn__agree(call, "the coarsest grid"))
        return tn_fail(call->status, call->message);
    tn_tensor whole = tn__all_reduce(call, padded, TN_MPI_SUM);
    return call->status == TN_OK ? tn_slice_axis(tn_preconditioner_apply(m->whole, whole), first, end, 0)
                                 : tn_fail(call->status, call->message);
}

tn_tensor tn__split_multigrid_cycle(tn_tensor r, void *multigrid) {
    const tn__split_multigrid *m = multigrid;
    tn_tensor b[TN__MOST_SPLIT_GRIDS] = {r}, x[TN__MOST_SPLIT_GRIDS] = {0};
    for (int level = 0; level < m->count; level++) {
        const tn__split_grid *grid = &m->grids[level];
        x[level] = smooth(m, level, b[level], TN_NONE);
        r = tn_sub(b[level], multiply(m, level, x[level]));
        r = tn_sub(r, tn_mul(tn_num(DAMPING), multiply(m, level, tn_mul(grid->jacobi, r))));
        b[level + 1] = tn_sparse_matmul(grid->transposed, r);
    }
    x[m->count] = solve_whole(m, b[m->count]);
    for (int level = m->count - 1; level >= 0; level--) {
        const tn__split_grid *grid = &m->grids[level];
        tn_tensor y = tn_sparse_matmul(grid->tentative, x[level + 1]);
        y = tn_sub(y, tn_mul(tn_mul(tn_num(DAMPING), grid->jacobi), multiply(m, level, y)));
        x[level] = smooth(m, level, b[level], tn_add(x[level], y));
    }
    return x[0];
}

/* The setup's own collective calls fail on all ranks or on none, and only they decide what comes next. */
typedef struct builder {
    tn_mpi *group;
    tn_device *host;
    tn_scope scope;                    /* holds this rank's first failure */
    tn_preconditioner_options options; /* of the grid in work */
    tn_sparse *temporaries[16];
    int temporary_count;
} builder;

/* It is NULL until a call fills it, which after a failure none may. */
static tn_sparse **temporary(builder *b) {
    b->temporaries[b->temporary_count] = NULL;
    return &b->temporaries[b->temporary_count++];
}

/* Ends the scope and frees the temporaries, and makes a failure on any rank one on all. */
static tn_status settle(builder *b) {
    while (b->temporary_count > 0)
        tn_sparse_free(b->temporaries[--b->temporary_count]);
    /* A matrix that one rank could not make reaches the others as a missing one, so the true causes go first. */
    tn_status own = tn_scope_end(b->scope);
    tn_status status = tn_mpi_agree(b->group, own == TN_ERR_MEMORY || own == TN_ERR_DEVICE ? own : TN_OK);
    if (status == TN_OK)
        status = tn_mpi_agree(b->group, own);
    b->scope = tn_scope_begin();
    return status;
}

static double over_ranks(const builder *b, tn_tensor own, tn_mpi_reduction reduction) {
    double all;
    tn_item(tn_mpi_all_reduce(b->group, own, reduction), &all);
    return all;
}

/* A little more than the power method finds, unless Gershgorin's bound is less. */
static double radius_of(const builder *b, tn_mpi_sparse *a, tn_tensor inverse) {
    tn_device *device = b->group->device;
    tn_rng rng = {1, (uint64_t)a->info.first_row};
    tn_tensor v = tn_uniform(device, a->type, TN_SHAPE(a->info.local_rows), -1, 1, &rng),
              weight = tn_abs(tn_div(tn_num(1), inverse));
    double length = 1;
    for (int step = 0; step < POWER_STEPS; step++) {
        v = tn_mul(tn_div(inverse, tn_num(length)), tn_mpi_sparse_matmul(a, v));
        length = sqrt(over_ranks(b, tn_sum(tn_mul(weight, tn_square(v)), TN_ALL), TN_MPI_SUM));
    }
    tn_tensor bounds = tn_concat(TN_TENSORS(tn_div(a->row_sizes, weight), tn_ones(device, a->type, TN_SHAPE(1))), 0);
    return fmin(over_ranks(b, tn_max(bounds, TN_ALL), TN_MPI_MAX), 1.12 * length);
}

/* Where this rank's `count` rows start among those of all ranks, and their total. */
static int64_t place_of(const builder *b, int64_t count, int64_t *total) {
    tn_tensor counts =
        tn_to(tn_mpi_all_gather(b->group, tn_from(b->group->device, TN_I64, TN_SHAPE(1), &count)), b->host);
    double first, all;
    bool is_known = tn_item(tn_sum(tn_slice_axis(counts, 0, b->group->rank, 0), TN_ALL), &first) == TN_OK &&
                    tn_item(tn_sum(counts, TN_ALL), &all) == TN_OK;
    *total = is_known ? (int64_t)all : 0;
    return is_known ? (int64_t)first : 0;
}

/* This rank's rows of R A P = T^T J^-1 S (J A) S T, where S = I - w J A. */
static tn_sparse *galerkin(builder *b, tn__split_grid *grid, const tn_sparse *tentative, const tn_sparse *transposed) {
    tn_mpi_sparse *a = grid->a;
    int64_t rows = a->info.local_rows, total, first = place_of(b, tn__info_of(tentative).columns, &total);
    tn_tensor jacobi = tn_to(grid->jacobi, b->host);
    const tn_sparse *extended = *temporary(b) = tn__extended_rows(a, b->host);
    const tn_sparse *identity = *temporary(b) =
        tn__selection(tn_arange(b->host, TN_I64, 0, (double)rows, 1), a->type, rows + a->incoming.count);
    tn_sparse **scaled = temporary(b), **damped = temporary(b), **smoother = temporary(b), **restriction = temporary(b),
              **coarse = temporary(b);
    tn_sparse_scale(extended, jacobi, TN_NONE, scaled);
    tn_sparse_scale(*scaled, tn_num(-DAMPING), TN_NONE, damped);
    tn_sparse_add(identity, *damped, smoother);
    tn_sparse *x = tn__moved(tentative, b->host, first, total);
    for (int factor = 0; factor < 3; factor++) {
        tn_sparse *product = tn__multiply_rows(a, factor == 1 ? *scaled : *smoother, x);
        tn_sparse_free(x);
        x = product;
    }
    *temporary(b) = x;
    tn_sparse_scale(transposed, TN_NONE, tn_div(tn_num(1), jacobi), restriction);
    tn_sparse_matmul_sparse(*restriction, x, coarse);
    return *coarse;
}

/* Completes a grid, and gives the next its matrix. `*modes` gets a handle that no scope owns. */
static tn_status coarsen(builder *b, tn__split_grid *grid, tn_tensor *modes) {
    tn_mpi_sparse *a = grid->a;
    tn_sparse **tentative = temporary(b), **transposed = temporary(b);
    const tn_sparse *block = *temporary(b) = tn__moved(a->block, b->host, 0, a->info.local_rows);
    tn_tensor coarse_modes;
    tn_status status = tn_mpi_agree(b->group, tn_sparse_aggregate(block, tentative, &coarse_modes, &b->options));
    if (status != TN_OK) {
        tn_fail(status, tn_error());
        return settle(b);
    }
    tn_sparse_transpose(*tentative, transposed);
    int64_t aggregated = tn__info_of(*tentative).columns;
    grid->tentative = tn__moved(*tentative, b->group->device, 0, aggregated);
    grid->transposed = tn__moved(*transposed, b->group->device, 0, a->info.local_rows);
    tn_tensor inverse = tn_div(tn_num(1), tn_detach(tn_sparse_diagonal(a->block)));
    grid->jacobi = tn_keep(tn_div(inverse, tn_num(radius_of(b, a, inverse))));
    tn_eval(1, &grid->jacobi);
    tn_mpi_sparse_from_rows(b->group, galerkin(b, grid, *tentative, *transposed), &grid[1].a);

    tn_free(*modes);
    b->options.near_null_space = *modes = tn_keep(coarse_modes);
    int64_t count = tn_check(coarse_modes) == TN_OK ? tn_size(coarse_modes, 1) : 1;
    b->options.block_size = aggregated % count == 0 ? (int32_t)count : 1;
    return settle(b);
}

static tn_status set_up_whole(builder *b, tn_mpi_sparse *a, tn_preconditioner **out) {
    tn_mpi *group = b->group;
    int64_t first = a->info.first_row, rows = a->info.rows;
    const tn_sparse *extended = *temporary(b) = tn__extended_rows(a, b->host);
    const tn_sparse *identity = *temporary(b) = tn__selection(
        tn_arange(b->host, TN_I64, (double)first, (double)(first + a->info.local_rows), 1), a->type, rows);
    tn_tensor fields[3];
    tn_sparse_to_triplets(*temporary(b) = tn__multiply_rows(a, extended, identity), &fields[0], &fields[1], &fields[2]);
    fields[0] = tn_add(fields[0], tn_int(first));
    for (int i = 0; i < 3; i++)
        fields[i] = tn_mpi_all_gather(group, tn_to(fields[i], group->device));
    tn_sparse **whole = temporary(b);
    tn_sparse_from_triplets(TN_SHAPE(rows, rows), fields[0], fields[1], fields[2], whole);

    /* Every rank must set up the same cycle, and a few aggregates on one may have made its nodes uneven. */
    tn_preconditioner_options options = b->options;
    double block = over_ranks(b, tn_full(group->device, TN_F32, TN_SCALAR, options.block_size), TN_MPI_MIN);
    options.block_size = block >= 1 ? (int32_t)block : 1;
    if (options.near_null_space.handle)
        options.near_null_space = tn_mpi_all_gather(group, tn_to(options.near_null_space, group->device));
    options.coarsening = TN_COARSENING_SMOOTHED;
    options.smoother = TN_SMOOTHER_CHEBYSHEV;
    tn_preconditioner_create_with(*whole, TN_PRECOND_AMG, out, &options);
    return settle(b);
}

static tn_status add_grids(builder *b, tn__split_multigrid *m, tn_tensor *modes) {
    for (;; m->count++) {
        tn__split_grid *grid = &m->grids[m->count];
        int64_t rows = grid->a->info.rows;
        bool has_stalled = m->count > 0 && 10 * rows > 8 * grid[-1].a->info.rows;
        if (rows / WHOLE_ROWS <= b->options.coarse_rows || has_stalled || m->count + 1 == TN__MOST_SPLIT_GRIDS)
            return set_up_whole(b, grid->a, &m->whole);
        tn_status status = coarsen(b, grid, modes);
        if (status != TN_OK)
            return status;
    }
}

bool tn__split_multigrid_set_up(tn__split_multigrid *m, const tn_preconditioner_options *options) {
    tn__call *call = m->call;
    builder b = {call->group, .options = *options};
    if (options->coordinates.handle || options->coarsening > TN_COARSENING_SMOOTHED ||
        options->smoother > TN_SMOOTHER_CHEBYSHEV)
        tn__refuse(call, TN_ERR_UNSUPPORTED,
                   "amg across ranks is smoothed aggregation with Chebyshev's smoother, and takes a near-null space, "
                   "not coordinates");
    tn__note(call, tn_open("host", &b.host));
    m->grids[0].a = call->matrix;
    tn_tensor modes = TN_NONE;
    if (tn__agree(call, "amg down to %lld rows, %s a near-null space", (long long)options->coarse_rows,
                  options->near_null_space.handle ? "with" : "without")) {
        b.scope = tn_scope_begin();
        tn__note(call, add_grids(&b, m, &modes));
        tn_scope_end(b.scope);
    }
    tn_free(modes);
    tn_close(b.host);
    return tn__agree(call, "its grids");
}

void tn__split_multigrid_free(tn__split_multigrid *m) {
    for (int level = 0; level < TN__MOST_SPLIT_GRIDS; level++) {
        tn__split_grid *grid = &m->grids[level];
        if (level > 0)
            tn_mpi_sparse_free(grid->a);
        tn_free(grid->jacobi);
        tn_sparse_free(grid->tentative);
        tn_sparse_free(grid->transposed);
    }
    tn_preconditioner_free(m->whole);
}
