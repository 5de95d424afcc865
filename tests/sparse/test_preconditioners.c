/* Each preconditioner against what defines it, and multigrid on the problems that it must cope with. */
#include "problems.h"

static tn_preconditioner_options usual(void) {
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    return options;
}

static const tn_preconditioner *made(const tn_sparse *a, tn_preconditioner_kind kind,
                                     tn_preconditioner_options options) {
    tn_preconditioner **m = preconditioner_place();
    assert_ok(tn_preconditioner_create_with(a, kind, m, &options));
    return *m;
}

static tn_tensor noise(const tn_sparse *a) { return seeded(TN_F64, TN_SHAPE(info_of(a).rows), 1, -1, 1); }

static int64_t iterations(const tn_sparse *a, tn_method method, const tn_preconditioner *m) {
    tn_solve_options options = using(method, TN_PRECOND_AUTO);
    options.preconditioner = m;
    assert_solves(a, noise(a), options);
    return report.iterations;
}

static void check_inverts(const tn_sparse *a, const tn_preconditioner *m) {
    assert_true(residual_of(a, tn_preconditioner_apply(m, noise(a)), noise(a)) < 1e-11);
}

static void factorisations_that_drop_nothing_are_inverses(void **state) {
    (void)state;
    triplets windy = stencil(2, 12, 0.3);
    const tn_sparse *line = poisson(TN_F64, 1, 90), *grid = matrix_from(TN_F64, &windy);
    check_inverts(line, made(line, TN_PRECOND_IC, usual()));
    check_inverts(line, made(line, TN_PRECOND_ILU, usual()));
    tn_preconditioner_options options = usual();
    options.fill = 144;
    check_inverts(grid, made(grid, TN_PRECOND_ILU, options));
    options.multicolor = true;
    check_inverts(grid, made(grid, TN_PRECOND_ILU, options));
    if (!thorough())
        skip();
    const tn_sparse *full = matrix_of(3, 4, 1, 2, 1, 5, -1, 2, -1, 6), *diagonal = matrix_of(2, 3, 0, 0, -7);
    check_inverts(full, made(full, TN_PRECOND_FSAI, usual()));
    check_inverts(full, made(full, TN_PRECOND_AMG, usual()));
    check_inverts(diagonal, made(diagonal, TN_PRECOND_JACOBI, usual()));
}

/* One relaxed step of Gauss-Seidel on the rows of a colour. */
static void relax(const triplets *t, const double *colours, int colour, double relaxation, const double *b, double *x) {
    double *sums = scratch_memory((size_t)t->rows * sizeof *sums);
    for (int64_t k = 0; k < t->count; k++)
        sums[t->row[k]] += t->value[k] * x[t->column[k]];
    for (int64_t i = 0; i < t->rows; i++)
        if (colours[i] == colour)
            x[i] += relaxation * (b[i] - sums[i]) / 4;
}

/* The grid is large enough for each colour to be shared among work-groups. */
static void sgs_is_a_sweep_through_the_colours_and_back(void **state) {
    (void)state;
    triplets t = stencil(2, 70, 0.2);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    const double *colours = values_of(tn_sparse_colors(a)), *b = values_of(noise(a));
    tn_preconditioner_options options = usual();
    for (int i = 0; i < 2; i++) {
        options.relaxation = i ? 1.4 : 1;
        double *x = scratch_memory((size_t)t.rows * sizeof *x);
        for (int step = 0; step < 4; step++)
            relax(&t, colours, step == 1 || step == 2, options.relaxation, b, x);
        const tn_preconditioner *m = made(a, TN_PRECOND_SGS, options);
        assert_array(tn_preconditioner_apply(m, noise(a)), 1e-14, (size_t)t.rows, x);
        assert_int_equal(preconditioner_info_of(m).levels, 2);
    }
}

static void more_fill_takes_fewer_iterations_and_colours_fewer_levels(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 40, 0.1);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_preconditioner_options options = usual();
    assert_int_equal(preconditioner_info_of(made(a, TN_PRECOND_ILU, options)).levels, 79);
    options.multicolor = true;
    assert_int_equal(preconditioner_info_of(made(a, TN_PRECOND_ILU, options)).levels, 2);
    int64_t before = iterations(a, TN_METHOD_GMRES, made(a, TN_PRECOND_ILU, options));
    for (options = usual(); options.fill <= 3; options.fill++) {
        assert_in_range(iterations(a, TN_METHOD_GMRES, made(a, TN_PRECOND_ILU, options)), 1, before - 1);
        before = report.iterations;
    }
}

static void fill_takes_effect_for_ic_and_fsai(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 40);
    for (tn_preconditioner_kind kind = TN_PRECOND_IC; kind <= TN_PRECOND_FSAI; kind++) {
        int64_t before = INT64_MAX;
        for (tn_preconditioner_options options = usual(); options.fill <= 3; options.fill++) {
            assert_in_range(iterations(a, TN_METHOD_CG, made(a, kind, options)), 1, before - 1);
            before = report.iterations;
        }
    }
}

/* Lines of the grid as nodes, on a matrix that couples nothing else: every block form is then exact. */
static void the_block_size_and_the_relaxation_take_effect(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets grid = stencil(2, 12, 0), lines = no_triplets(144, 144, grid.count + 24);
    for (int64_t k = 0; k < grid.count; k++)
        if (grid.row[k] / 12 == grid.column[k] / 12)
            put(&lines, grid.row[k], grid.column[k], grid.value[k]);
    for (int64_t i = 0; i < 144; i += 12) { /* rings, on which the point forms drop something */
        put(&lines, i, i + 11, -1);
        put(&lines, i + 11, i, -1);
    }
    const tn_sparse *rings = matrix_from(TN_F64, &lines), *a = matrix_from(TN_F64, &grid);
    tn_preconditioner_options options = usual();
    options.block_size = 12;
    for (tn_preconditioner_kind kind = TN_PRECOND_JACOBI; kind <= TN_PRECOND_FSAI; kind++) {
        check_inverts(rings, made(rings, kind, options));
        int64_t by_points = iterations(a, TN_METHOD_CG, made(a, kind, usual()));
        assert_in_range(iterations(a, TN_METHOD_CG, made(a, kind, options)), 1, by_points - 1);
    }
    options.block_size = 2;
    options.relaxation = 0.5;
    assert_values(
        tn_preconditioner_apply(made(matrix_of(2, 0, 2, 4, 0), TN_PRECOND_JACOBI, options), vector_of(TN_F64, 8, 8)), 1,
        2);
    assert_status(
        tn_preconditioner_create_with(matrix_of(2, 1, 2, 2, 4), TN_PRECOND_JACOBI, preconditioner_place(), &options),
        TN_ERR_NUMERIC, "row 0 is singular");
}

/* Kershaw's matrix is definite, but its incomplete factorisation meets a negative pivot. */
static void ic_shifts_the_diagonal_only_on_breakdown(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(4, 3, -2, 0, 2, -2, 3, -2, 0, 0, -2, 3, -2, 2, 0, -2, 3);
    const tn_preconditioner *m = made(a, TN_PRECOND_IC, usual());
    assert_true(preconditioner_info_of(m).shift > 0.1 && preconditioner_info_of(m).shift < 0.4);
    assert_true(preconditioner_info_of(made(poisson(TN_F64, 2, 9), TN_PRECOND_IC, usual())).shift == 0);
    if (thorough())
        assert_in_range(iterations(a, TN_METHOD_CG, m), 1, 4);
}

static void preconditioners_for_cg_are_symmetric(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 70);
    tn_tensor u = noise(a), v = seeded(TN_F64, tn_shape_of(u), 2, -1, 1);
    for (tn_preconditioner_kind kind = TN_PRECOND_NONE; kind <= TN_PRECOND_AMG; kind++) {
        const tn_preconditioner *m = made(a, kind, usual());
        assert_same(tn_dot(u, tn_preconditioner_apply(m, v)), tn_dot(v, tn_preconditioner_apply(m, u)), 1e-11);
    }
}

static void multigrid_scales_on_poisson(void **state) {
    (void)state;
    for (int64_t side = thorough() ? 32 : 16; side <= (thorough() ? 64 : 16); side *= 2) {
        const tn_sparse *a = poisson(TN_F64, 3, side);
        const tn_preconditioner *m = made(a, TN_PRECOND_AMG, usual());
        assert_in_range(iterations(a, TN_METHOD_CG, m), 2, 15);
        assert_in_range(preconditioner_info_of(m).levels, 3, 4);
        assert_in_range(preconditioner_info_of(m).bytes, 1, 20 * (uint64_t)info_of(a).entries);
    }
}

static void check_multigrid(const triplets *t, tn_method method, int64_t most) {
    const tn_sparse *a = matrix_from(TN_F64, t);
    assert_in_range(iterations(a, method, made(a, TN_PRECOND_AMG, usual())), 1, most);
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
    tn_preconditioner_options options = usual();
    options.coarse_rows = 30;
    options.block_size = 2;
    int64_t without = iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, options));
    options.near_null_space = tn_from(dev, TN_F64, TN_SHAPE(n, 3), motions);
    assert_in_range(iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_AMG, options)), 1, without / 2);
}

static void bad_options_are_explained(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 1, 5);
    tn_preconditioner_options bad[] = {usual(), usual(), usual(), usual()};
    bad[0].relaxation = 2;
    bad[1].fill = -1;
    bad[2].block_size = 2;
    bad[3].near_null_space = vector_of(TN_F64, 1, 1);
    const char *words[] = {"relaxation", "fill", "block size", "near-null space must have 5 rows"};
    for (int i = 0; i < 4; i++)
        assert_status(tn_preconditioner_create_with(a, TN_PRECOND_AMG, preconditioner_place(), &bad[i]),
                      i < 3 ? TN_ERR_ARGUMENT : TN_ERR_SHAPE, words[i]);
    assert_status(tn_preconditioner_create(matrix_of(2, 4, 1, 2, 3), TN_PRECOND_IC, preconditioner_place()),
                  TN_ERR_NUMERIC, "unsymmetric");
    assert_fails(tn_preconditioner_apply(made(a, TN_PRECOND_JACOBI, usual()), vector_of(TN_F64, 1)), TN_ERR_SHAPE,
                 "wrong length");
}

TEST_MAIN(SPARSE_TEST(factorisations_that_drop_nothing_are_inverses),
          SPARSE_TEST(sgs_is_a_sweep_through_the_colours_and_back),
          SPARSE_TEST(more_fill_takes_fewer_iterations_and_colours_fewer_levels),
          SPARSE_TEST(fill_takes_effect_for_ic_and_fsai), SPARSE_TEST(the_block_size_and_the_relaxation_take_effect),
          SPARSE_TEST(ic_shifts_the_diagonal_only_on_breakdown), SPARSE_TEST(preconditioners_for_cg_are_symmetric),
          SPARSE_TEST(multigrid_scales_on_poisson), SPARSE_TEST(multigrid_copes_with_either_sign_and_with_anisotropy),
          SPARSE_TEST(multigrid_copes_with_rows_that_do_not_coarsen),
          SPARSE_TEST(rigid_motions_help_multigrid_with_a_truss), SPARSE_TEST(bad_options_are_explained))
