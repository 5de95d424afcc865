/* Multigrid in its forms, on the problems that it must cope with. */
#include "problems.h"

#include "solve/multigrid/grid.h"
#include <stdlib.h>

static void multigrid_scales_on_poisson(void **state) {
    (void)state;
    for (int64_t side = thorough() ? 32 : 16; side <= (thorough() ? 64 : 16); side *= 2) {
        const tn_sparse *a = poisson(TN_F64, 3, side);
        const tn_preconditioner *m = made(a, TN_PRECOND_AMG, usual_options());
        assert_in_range(iterations(a, TN_METHOD_CG, m), 2, 15);
        assert_in_range(preconditioner_info_of(m).levels, 3, 4);
        assert_in_range(preconditioner_info_of(m).bytes, 1, 20 * (uint64_t)info_of(a).entries);
    }
}

static void check_multigrid(const triplets *t, tn_method method, int64_t most) {
    const tn_sparse *a = matrix_from(TN_F64, t);
    assert_in_range(iterations(a, method, made(a, TN_PRECOND_AMG, usual_options())), 1, most);
}

static void multigrid_copes_with_either_sign_and_with_anisotropy(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets negative = stencil(2, 60, 0), mixed = stencil(2, 60, 0), stretched = stencil(2, 60, 0);
    for (int64_t k = 0; k < negative.count; k++) {
        int64_t distance = negative.row[k] - negative.column[k];
        negative.value[k] *= -1;
        mixed.value[k] *= mixed.row[k] % 3 ? 1 : -1;
        stretched.value[k] *= distance == 0 ? 0.5005 : distance * distance == 1 ? 1 : 0.001;
    }
    check_multigrid(&negative, TN_METHOD_CG, 15);
    check_multigrid(&mixed, TN_METHOD_GMRES, 25);
    check_multigrid(&stretched, TN_METHOD_CG, 15);
}

/* Boundary conditions kept as rows of the identity, and a matrix with no other rows. */
static void multigrid_copes_with_rows_that_do_not_coarsen(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets grid = stencil(2, 60, 0), lone = no_triplets(50000, 50000, 50000);
    for (int64_t k = 0; k < grid.count; k++)
        if (grid.row[k] % 60 == 0 || grid.row[k] < 600)
            grid.value[k] = grid.row[k] == grid.column[k];
    for (int64_t i = 0; i < lone.rows; i++)
        put(&lone, i, i, (double)(i + 1));
    check_multigrid(&grid, TN_METHOD_GMRES, 15);
    check_multigrid(&lone, TN_METHOD_CG, 1);
}

enum { LENGTH = 120, DEPTH = 8 };

/* A bar of unit stiffness from a node to the one (dx, dy) away. A node has two unknowns. */
static void put_bar(triplets *t, int64_t node, int dx, int dy) {
    const int64_t ends[] = {node, node + (int64_t)dx * DEPTH + dy};
    const double along[] = {dx, dy, -dx, -dy};
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            put(t, 2 * ends[i / 2] + i % 2, 2 * ends[j / 2] + j % 2, along[i] * along[j]);
}

static void rigid_motions_help_multigrid_with_a_truss(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const int64_t n = 2 * (int64_t)LENGTH * DEPTH;
    triplets t = no_triplets(n, n, 40 * n);
    double(*motions)[3] = scratch_memory((size_t)n * sizeof *motions);
    for (int64_t node = 0; node < n / 2; node++) {
        int64_t x = node / DEPTH, y = node % DEPTH;
        for (int dy = -1; dy <= 1; dy++)
            if (x + 1 < LENGTH && y + dy >= 0 && y + dy < DEPTH)
                put_bar(&t, node, 1, dy);
        if (y + 1 < DEPTH)
            put_bar(&t, node, 0, 1);
        for (int64_t i = 2 * node; x == 0 && i <= 2 * node + 1; i++)
            put(&t, i, i, 10);
        motions[2 * node][0] = motions[2 * node + 1][1] = 1;
        motions[2 * node][2] = (double)-y;
        motions[2 * node + 1][2] = (double)x;
    }
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_preconditioner_options options = usual_options();
    options.coarse_rows = 30;
    options.block_size = 2;
    int64_t without = iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, options));
    options.near_null_space = tn_from(dev, TN_F64, TN_SHAPE(n, 3), motions);
    assert_in_range(iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, options)), 1, without / 2);
    int64_t with_motions = report.iterations;
    tn_tensor node = tn_arange(dev, TN_I64, 0, (double)n / 2, 1);
    options = usual_options();
    options.coarse_rows = 30;
    options.coordinates =
        tn_stack(TN_TENSORS(tn_floor_divide(node, tn_int(DEPTH)), tn_remainder(node, tn_int(DEPTH))), 1);
    assert_in_range(iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, options)), with_motions - 1, with_motions + 1);
    options.coordinates = tn_transpose(options.coordinates);
    assert_status(tn_preconditioner_create_with(a, TN_PRECOND_AMG, preconditioner_place(), &options), TN_ERR_SHAPE,
                  "[nodes, 2]");
    assert_int_equal(tn__csr_block_size(&a->csr), 2);
    assert_int_equal(tn__csr_block_size(&poisson(TN_F64, 2, 60)->csr), 1);
}

static void every_coarsening_goes_with_every_smoother(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 64);
    tn_tensor u = load_for(a), v = seeded(TN_F64, tn_shape_of(u), 2, -1, 1);
    const int64_t most[] = {[TN_COARSENING_SMOOTHED] = 18, [TN_COARSENING_PLAIN] = 45, [TN_COARSENING_CLASSICAL] = 11};
    tn_preconditioner_options options = usual_options();
    for (options.coarsening = TN_COARSENING_SMOOTHED; options.coarsening <= TN_COARSENING_CLASSICAL;
         options.coarsening++)
        for (options.smoother = TN_SMOOTHER_CHEBYSHEV; options.smoother <= TN_SMOOTHER_ILU; options.smoother++) {
            const tn_preconditioner *m = made(a, TN_PRECOND_AMG, options);
            assert_in_range(iterations(a, TN_METHOD_CG, m), 3, most[options.coarsening]);
            assert_same(tn_dot(u, tn_preconditioner_apply(m, v)), tn_dot(v, tn_preconditioner_apply(m, u)), 1e-10);
        }
}

/* Upwind differences of a wind that turns about the middle of the square, a hundred times as strong as the diffusion.
 */
static void multigrid_copes_with_convection(void **state) {
    (void)state;
    if (!thorough())
        skip();
    for (int64_t side = 48; side <= 96; side *= 2) {
        triplets t = stencil(2, side, 0);
        for (int64_t k = 0, diagonal = 0; k < t.count; k++) {
            int64_t step = t.column[k] - t.row[k], across = llabs(step) == 1 ? t.row[k] / side : t.row[k] % side;
            double wind = (llabs(step) == 1 ? 100 : -100) * (2 * (double)across / (double)side - 1);
            double inflow = step == 0 ? 0 : fmax(step < 0 ? wind : -wind, 0);
            diagonal = step == 0 ? k : diagonal;
            t.value[k] -= inflow;
            t.value[diagonal] += inflow;
        }
        check_multigrid(&t, TN_METHOD_GMRES, 20);
    }
}

static void aggregates_are_orthonormal_and_hold_the_constants(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_sparse **t = matrix_place();
    tn_tensor modes;
    assert_ok(tn_sparse_aggregate(poisson(TN_F64, 2, 12), t, &modes, NULL));
    int64_t count = info_of(*t).columns;
    tn_tensor dense = tn_sparse_to_dense(*t);
    assert_in_range(count, 144 / 9, 144 / 4);
    assert_true(error_of(tn_matmul(tn_transpose(dense), dense), tn_eye(dev, TN_F64, count, count, 0)) < 1e-15);
    assert_true(error_of(tn_sparse_matmul(*t, modes), tn_ones(dev, TN_F64, TN_SHAPE(144))) < 1e-15);
    assert_status(tn_sparse_aggregate(matrix_of(2, 0, 1, 1, 0), matrix_place(), NULL, NULL), TN_ERR_NUMERIC,
                  "zero diagonal");
}

static void a_large_coarsest_grid_goes_to_the_direct_solver(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 100);
    tn_preconditioner_options options = usual_options();
    options.coarse_rows = 5000;
    const tn_preconditioner *m = made(a, TN_PRECOND_AMG, options);
    assert_true(m->info.levels == 2 && m->grids[1].direct);
    assert_in_range(iterations(a, TN_METHOD_CG, m), 3, 12);
}

/* Diffusion whose coefficient is 1 + `change` on the left half of the square. */
static const tn_sparse *two_materials(double change) {
    triplets t = stencil(2, 60, 0);
    for (int64_t k = 0, diagonal = 0; k < t.count; k++) {
        diagonal = t.row[k] == t.column[k] ? k : diagonal;
        if (k != diagonal && t.row[k] % 60 + t.column[k] % 60 < 60) {
            t.value[k] -= change;
            t.value[diagonal] += change;
        }
    }
    return matrix_from(TN_F64, &t);
}

static void a_refresh_keeps_coarse_grids_until_the_values_drift(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_preconditioner *m, *next;
    assert_ok(tn_preconditioner_create(two_materials(0), TN_PRECOND_AMG, &m));
    const double changes[] = {0.1, 0.2, 0.3, 0.4, 5};
    const bool borrows[] = {true, true, false, true, false};
    for (int i = 0; i < 5; i++, m = next) {
        const tn_sparse *a = two_materials(changes[i]);
        assert_ok(tn_preconditioner_refresh(m, a, &next));
        tn_preconditioner_free(m);
        assert_int_equal(next->lender != NULL, borrows[i]);
        int64_t fresh = iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, usual_options()));
        assert_in_range(iterations(a, TN_METHOD_CG, next), 3, fresh + 3);
    }
    assert_status(tn_preconditioner_refresh(m, poisson(TN_F64, 1, 3600), preconditioner_place()), TN_ERR_SHAPE,
                  "another pattern");
    tn_preconditioner_free(m);
}

/* Runs a test on the setup by passes, which is otherwise for large matrices. */
#define BY_PASSES(test)                                                                                                \
    static void test##_by_passes(void **state) {                                                                       \
        if (!thorough())                                                                                               \
            skip();                                                                                                    \
        use_passes(true);                                                                                              \
        test(state);                                                                                                   \
    }

BY_PASSES(multigrid_scales_on_poisson)
BY_PASSES(multigrid_copes_with_either_sign_and_with_anisotropy)
BY_PASSES(multigrid_copes_with_rows_that_do_not_coarsen)
BY_PASSES(rigid_motions_help_multigrid_with_a_truss)
BY_PASSES(every_coarsening_goes_with_every_smoother)
BY_PASSES(a_large_coarsest_grid_goes_to_the_direct_solver)
BY_PASSES(a_refresh_keeps_coarse_grids_until_the_values_drift)

TEST_MAIN(SPARSE_TEST(multigrid_scales_on_poisson), SPARSE_TEST(multigrid_copes_with_either_sign_and_with_anisotropy),
          SPARSE_TEST(multigrid_copes_with_rows_that_do_not_coarsen),
          SPARSE_TEST(rigid_motions_help_multigrid_with_a_truss),
          SPARSE_TEST(every_coarsening_goes_with_every_smoother), SPARSE_TEST(multigrid_copes_with_convection),
          SPARSE_TEST(aggregates_are_orthonormal_and_hold_the_constants),
          SPARSE_TEST(a_large_coarsest_grid_goes_to_the_direct_solver),
          SPARSE_TEST(a_refresh_keeps_coarse_grids_until_the_values_drift),
          SPARSE_TEST(multigrid_scales_on_poisson_by_passes),
          SPARSE_TEST(multigrid_copes_with_either_sign_and_with_anisotropy_by_passes),
          SPARSE_TEST(multigrid_copes_with_rows_that_do_not_coarsen_by_passes),
          SPARSE_TEST(rigid_motions_help_multigrid_with_a_truss_by_passes),
          SPARSE_TEST(every_coarsening_goes_with_every_smoother_by_passes),
          SPARSE_TEST(a_large_coarsest_grid_goes_to_the_direct_solver_by_passes),
          SPARSE_TEST(a_refresh_keeps_coarse_grids_until_the_values_drift_by_passes))
