/* Each preconditioner against what defines it. */
#include "problems.h"

static void check_inverts(const tn_sparse *a, const tn_preconditioner *m) {
    assert_true(residual_of(a, tn_preconditioner_apply(m, load_for(a)), load_for(a)) < 1e-11);
}

static void factorisations_that_drop_nothing_are_inverses(void **state) {
    (void)state;
    triplets windy = stencil(2, 12, 0.3);
    const tn_sparse *line = poisson(TN_F64, 1, 90), *grid = matrix_from(TN_F64, &windy);
    check_inverts(line, made(line, TN_PRECOND_IC, usual_options()));
    check_inverts(line, made(line, TN_PRECOND_ILU, usual_options()));
    tn_preconditioner_options options = usual_options();
    options.fill = 144;
    check_inverts(grid, made(grid, TN_PRECOND_ILU, options));
    options.multicolor = true;
    check_inverts(grid, made(grid, TN_PRECOND_ILU, options));
    if (!thorough())
        skip();
    const tn_sparse *full = matrix_of(3, 4, 1, 2, 1, 5, -1, 2, -1, 6), *diagonal = matrix_of(2, 3, 0, 0, -7);
    check_inverts(full, made(full, TN_PRECOND_FSAI, usual_options()));
    check_inverts(full, made(full, TN_PRECOND_AMG, usual_options()));
    check_inverts(diagonal, made(diagonal, TN_PRECOND_JACOBI, usual_options()));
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
    const double *colours = values_of(tn_sparse_colors(a)), *b = values_of(load_for(a));
    tn_preconditioner_options options = usual_options();
    for (int i = 0; i < 2; i++) {
        options.relaxation = i ? 1.4 : 1;
        double *x = scratch_memory((size_t)t.rows * sizeof *x);
        for (int step = 0; step < 4; step++)
            relax(&t, colours, step == 1 || step == 2, options.relaxation, b, x);
        const tn_preconditioner *m = made(a, TN_PRECOND_SGS, options);
        assert_array(tn_preconditioner_apply(m, load_for(a)), 1e-14, (size_t)t.rows, x);
        assert_int_equal(preconditioner_info_of(m).levels, 2);
    }
}

static void more_fill_takes_fewer_iterations_and_colours_fewer_levels(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 40, 0.1);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_preconditioner_options options = usual_options();
    assert_int_equal(preconditioner_info_of(made(a, TN_PRECOND_ILU, options)).levels, 79);
    options.multicolor = true;
    assert_int_equal(preconditioner_info_of(made(a, TN_PRECOND_ILU, options)).levels, 2);
    int64_t before = iterations(a, TN_METHOD_GMRES, made(a, TN_PRECOND_ILU, options));
    for (options = usual_options(); options.fill <= 3; options.fill++) {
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
        for (tn_preconditioner_options options = usual_options(); options.fill <= 3; options.fill++) {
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
    tn_preconditioner_options options = usual_options();
    options.block_size = 12;
    for (tn_preconditioner_kind kind = TN_PRECOND_JACOBI; kind <= TN_PRECOND_FSAI; kind++) {
        check_inverts(rings, made(rings, kind, options));
        int64_t by_points = iterations(a, TN_METHOD_CG, made(a, kind, usual_options()));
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
    const tn_preconditioner *m = made(a, TN_PRECOND_IC, usual_options());
    assert_true(preconditioner_info_of(m).shift > 0.1 && preconditioner_info_of(m).shift < 0.4);
    assert_true(preconditioner_info_of(made(poisson(TN_F64, 2, 9), TN_PRECOND_IC, usual_options())).shift == 0);
    if (thorough())
        assert_in_range(iterations(a, TN_METHOD_CG, m), 1, 4);
}

static void preconditioners_for_cg_are_symmetric(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 70);
    tn_tensor u = load_for(a), v = seeded(TN_F64, tn_shape_of(u), 2, -1, 1);
    for (tn_preconditioner_kind kind = TN_PRECOND_NONE; kind <= TN_PRECOND_AMG; kind++) {
        const tn_preconditioner *m = made(a, kind, usual_options());
        assert_same(tn_dot(u, tn_preconditioner_apply(m, v)), tn_dot(v, tn_preconditioner_apply(m, u)), 1e-11);
    }
}

static void ilut_matches_rows_and_is_exact_if_it_drops_nothing(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 12, 0.3);
    for (int64_t k = 0; k < t.count; k++) {
        t.value[k] *= pow(10, (double)(t.column[k] % 7));
        t.row[k] = (t.row[k] * 5 + 3) % t.rows;
    }
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_preconditioner_options options = usual_options();
    options.drop_tolerance = 0;
    options.fill_factor = 100;
    const tn_preconditioner *exact = made(a, TN_PRECOND_ILUT, options);
    check_inverts(a, exact);
    options.drop_tolerance = 0.05;
    const tn_preconditioner *rough = made(a, TN_PRECOND_ILUT, options);
    assert_true(2 * preconditioner_info_of(rough).bytes < preconditioner_info_of(exact).bytes);
    assert_in_range(iterations(a, TN_METHOD_GMRES, rough), 3, 25);
    assert_status(
        tn_preconditioner_create(matrix_of(3, 1, 0, 0, 2, 0, 0, 1, 1, 1), TN_PRECOND_ILUT, preconditioner_place()),
        TN_ERR_NUMERIC, "singular by its pattern");
}

/* At the minimum, each column's residual is orthogonal to the columns of A that its pattern names. */
static void spai_minimises_on_its_pattern(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 6, 0.4);
    const tn_sparse *a = matrix_from(TN_F64, &t), *swap = matrix_of(2, 0, 2, 3, 0);
    tn_tensor dense = tn_sparse_to_dense(a), identity = tn_eye(dev, TN_F64, 36, 36, 0);
    tn_tensor m = tn_preconditioner_apply(made(a, TN_PRECOND_SPAI, usual_options()), identity);
    tn_tensor slope = tn_matmul(tn_transpose(dense), tn_sub(tn_matmul(dense, m), identity));
    assert_true(values_of(tn_max(tn_abs(tn_where(tn_equal(dense, tn_num(0)), m, slope)), TN_ALL))[0] < 1e-12);
    check_inverts(swap, made(swap, TN_PRECOND_SPAI, usual_options()));
}

static void schwarz_gains_by_overlap_and_is_exact_on_one_subdomain(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 40);
    tn_preconditioner_options options = usual_options();
    options.inner = TN_PRECOND_DIRECT;
    check_inverts(a, made(a, TN_PRECOND_SCHWARZ, options));
    options.subdomain_rows = 200;
    int64_t before = INT64_MAX;
    for (options.overlap = 0; options.overlap <= 4; options.overlap += 2) {
        assert_in_range(iterations(a, TN_METHOD_CG, made(a, TN_PRECOND_SCHWARZ, options)), 2, before - 1);
        before = report.iterations;
    }
}

/* [K B^T; B 0] with a diagonal K, for which the complement is exact. Three eigenvalues are then left. */
static const tn_sparse *saddle_point(void) {
    triplets t = no_triplets(90, 90, 240);
    for (int64_t i = 0; i < 60; i++)
        put(&t, i, i, (double)(i + 1));
    for (int64_t k = 0; k < 90; k++) {
        int64_t row = 60 + k / 3, column = (k / 3 * 2 + k % 3) % 60;
        put(&t, row, column, (double)(k % 3) - 0.6);
        put(&t, column, row, (double)(k % 3) - 0.6);
    }
    return matrix_from(TN_F64, &t);
}

static void schur_leaves_three_eigenvalues_if_its_blocks_are_exact(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = saddle_point();
    tn_preconditioner_options options = usual_options();
    options.inner = options.complement = TN_PRECOND_DIRECT;
    assert_int_equal(iterations(a, TN_METHOD_MINRES, made(a, TN_PRECOND_SCHUR, options)), 3);
    options.split = 60;
    assert_int_equal(iterations(a, TN_METHOD_GMRES, made(a, TN_PRECOND_SCHUR, options)), 3);
    assert_status(tn_preconditioner_create(poisson(TN_F64, 1, 5), TN_PRECOND_SCHUR, preconditioner_place()),
                  TN_ERR_NUMERIC, "no two fields");
}

static void every_kind_applies_to_a_block_as_to_its_columns(void **state) {
    (void)state;
    if (!thorough())
        skip();
    for (tn_preconditioner_kind kind = TN_PRECOND_NONE; kind <= TN_PRECOND_SCHUR;
         kind += kind == TN_PRECOND_AMG ? 2 : 1) {
        const tn_sparse *a = kind == TN_PRECOND_SCHUR ? saddle_point() : poisson(TN_F64, 2, 24);
        const tn_preconditioner *m = made(a, kind, usual_options());
        tn_tensor block = seeded(TN_F64, TN_SHAPE(info_of(a).rows, 3), 1, -1, 1),
                  all = tn_preconditioner_apply(m, block);
        for (int64_t j = 0; j < 3; j++) {
            tn_tensor column = tn_preconditioner_apply(m, tn_slice(block, TN_INDEX(tn_whole(), tn_at(j))));
            assert_true(error_of(tn_slice(all, TN_INDEX(tn_whole(), tn_at(j))), column) < 1e-13);
        }
    }
}

static void bad_options_are_explained(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 1, 5);
    tn_preconditioner_options bad[] = {usual_options(), usual_options(), usual_options(), usual_options()};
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
    assert_fails(tn_preconditioner_apply(made(a, TN_PRECOND_JACOBI, usual_options()), vector_of(TN_F64, 1)),
                 TN_ERR_SHAPE, "wrong length");
}

TEST_MAIN(SPARSE_TEST(factorisations_that_drop_nothing_are_inverses),
          SPARSE_TEST(sgs_is_a_sweep_through_the_colours_and_back),
          SPARSE_TEST(more_fill_takes_fewer_iterations_and_colours_fewer_levels),
          SPARSE_TEST(fill_takes_effect_for_ic_and_fsai), SPARSE_TEST(the_block_size_and_the_relaxation_take_effect),
          SPARSE_TEST(ic_shifts_the_diagonal_only_on_breakdown), SPARSE_TEST(preconditioners_for_cg_are_symmetric),
          SPARSE_TEST(ilut_matches_rows_and_is_exact_if_it_drops_nothing), SPARSE_TEST(spai_minimises_on_its_pattern),
          SPARSE_TEST(schwarz_gains_by_overlap_and_is_exact_on_one_subdomain),
          SPARSE_TEST(schur_leaves_three_eigenvalues_if_its_blocks_are_exact),
          SPARSE_TEST(every_kind_applies_to_a_block_as_to_its_columns), SPARSE_TEST(bad_options_are_explained))
