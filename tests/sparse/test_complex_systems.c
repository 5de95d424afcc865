/* Complex matrices and systems, checked against dense complex arithmetic. */
#include "differences.h"
#include "problems.h"

enum { SIDE = 6, ROWS = SIDE * SIDE };

typedef enum symmetry { GENERAL, COMPLEX_SYMMETRIC, HERMITIAN } symmetry;

static tn_tensor random_complex(tn_shape shape, uint64_t seed) {
    return tn_complex(seeded(TN_F64, shape, seed, -1, 1), seeded(TN_F64, shape, seed + 100, -1, 1));
}

static const tn_sparse *with_values(const tn_sparse *pattern, tn_tensor values) {
    tn_sparse **a = matrix_place();
    assert_ok(tn_sparse_from_pattern(pattern, values, a));
    return *a;
}

static tn_tensor values_in(const tn_sparse *a) {
    tn_tensor values;
    assert_ok(tn_sparse_to_triplets(a, NULL, NULL, &values));
    return values;
}

/* Poisson's matrix and an imaginary part, with its last entry given twice. */
static const tn_sparse *grid_matrix(symmetry kind) {
    triplets grid = stencil(2, SIDE, 0), t = no_triplets(ROWS, ROWS, grid.count + 1);
    put(&t, ROWS - 1, ROWS - 1, 0.5);
    for (int64_t k = 0; k < grid.count; k++)
        put(&t, grid.row[k], grid.column[k], grid.value[k]);
    double *imaginary = scratch_memory((size_t)t.count * sizeof *imaginary);
    for (int64_t k = 0; k < t.count; k++) {
        double i = (double)t.row[k], j = (double)t.column[k];
        imaginary[k] = kind == HERMITIAN ? 0.1 * sin(i - j) : i == j ? 1 + cos(i) : 0.2 * sin(i + j * (kind ? 1 : 3));
    }
    const tn_sparse *real = matrix_from(TN_F64, &t);
    return with_values(real, tn_complex(values_in(real), tn_from(dev, TN_F64, TN_SHAPE(t.count), imaginary)));
}

static void assert_close(tn_tensor z, tn_tensor expected, double tolerance) {
    assert_int_equal(tn_dtype_of(z), tn_dtype_of(expected));
    assert_same(tn_real(z), tn_real(expected), tolerance);
    assert_same(tn_imag(z), tn_imag(expected), tolerance);
}

static void assert_solution(const tn_sparse *a, tn_tensor x, tn_tensor b, double tolerance) {
    assert_close(tn_matmul(tn_sparse_to_dense(a), x), b, tolerance);
}

static void needs_every_case(void) {
    if (!thorough())
        skip();
}

static void a_small_matrix_has_its_known_product_and_solution(void **state) {
    (void)state;
    tn_sparse **a = matrix_place();
    tn_tensor values = tn_complex(vector_of(TN_F64, 0, 2, 1, 3), vector_of(TN_F64, 1, 0, -1, 0));
    tn_tensor x = tn_complex(vector_of(TN_F64, 1, 0), vector_of(TN_F64, 2, 1));
    assert_ok(tn_sparse_from_csr(TN_SHAPE(2, 2), vector_of(TN_I32, 0, 2, 4), vector_of(TN_I32, 0, 1, 0, 1), values, a));
    assert_true(info_of(*a).type == TN_C128 && info_of(*a).rows == 2 && info_of(*a).entries == 4);
    tn_tensor b = tn_sparse_matmul(*a, x);
    assert_values(tn_real(b), -2, 3);
    assert_values(tn_imag(b), 3, 4);
    needs_every_case();
    assert_close(tn_sparse_solve(*a, b), x, 1e-14);
}

static void every_format_multiplies_vectors_and_blocks(void **state) {
    (void)state;
    needs_every_case();
    triplets t = scattered(30, 20, 8, 1);
    for (tn_sparse_format format = TN_SPARSE_AUTO; format <= TN_SPARSE_HYB; format++) {
        tn_dtype type = format % 2 ? TN_C64 : TN_C128;
        tn_tensor values = tn_cast(random_complex(TN_SHAPE(t.count), 2), type);
        tn_tensor x = tn_cast(random_complex(format < TN_SPARSE_ELL ? TN_SHAPE(20) : TN_SHAPE(20, 3), 3), type);
        tn_sparse **a = matrix_place();
        const tn_sparse *pattern = matrix_from(TN_F64, &t);
        assert_ok(tn_sparse_convert(with_values(pattern, values), format, a));
        tn_tensor dense = tn_complex(tn_sparse_to_dense(with_values(pattern, tn_real(values))),
                                     tn_sparse_to_dense(with_values(pattern, tn_imag(values))));
        assert_close(tn_sparse_to_dense(*a), dense, 0);
        assert_close(tn_sparse_matmul(*a, x), tn_matmul(dense, x), type == TN_C64 ? 1e-5 : 1e-14);
    }
}

static void algebra_and_files_keep_both_parts(void **state) {
    (void)state;
    needs_every_case();
    const tn_sparse *a = grid_matrix(GENERAL), *real = poisson(TN_F64, 2, SIDE);
    tn_tensor dense = tn_sparse_to_dense(a), other = tn_sparse_to_dense(real),
              factor = random_complex(TN_SHAPE(ROWS), 1);
    tn_sparse **out = matrix_place();
    assert_ok(tn_sparse_transpose(a, out));
    assert_close(tn_sparse_to_dense(*out), tn_transpose(dense), 0);
    assert_ok(tn_sparse_add(a, real, out = matrix_place()));
    assert_close(tn_sparse_to_dense(*out), tn_add(dense, other), 1e-15);
    assert_ok(tn_sparse_matmul_sparse(a, a, out = matrix_place()));
    assert_close(tn_sparse_to_dense(*out), tn_matmul(dense, dense), 1e-14);
    assert_ok(tn_sparse_scale(real, TN_NONE, factor, out = matrix_place()));
    assert_close(tn_sparse_to_dense(*out), tn_mul(other, factor), 1e-15);
    assert_same(tn_sparse_to_dense(with_values(a, tn_real(values_in(a)))), tn_real(dense), 0);
    for (int i = 0; i < 2; i++) {
        const char *path = scratch_path(i ? "a.npz" : "a.mtx");
        assert_ok(tn_sparse_save(a, path));
        assert_ok(tn_sparse_load(dev, path, out = matrix_place()));
        assert_close(tn_sparse_to_dense(*out), dense, 0);
    }
}

static void every_method_solves_what_suits_it(void **state) {
    (void)state;
    needs_every_case();
    tn_tensor b = random_complex(TN_SHAPE(ROWS), 1);
    for (symmetry kind = GENERAL; kind <= HERMITIAN; kind++)
        for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_COCG; method++) {
            bool needs_hermitian = method == TN_METHOD_CG || method == TN_METHOD_CR || method == TN_METHOD_CHEBYSHEV ||
                                   method == TN_METHOD_MINRES || method == TN_METHOD_FCG;
            const tn_sparse *a = grid_matrix(kind);
            tn_solve_options options = using(method, TN_PRECOND_AUTO);
            tn_tensor x = tn_sparse_solve_with(a, b, &options);
            if (needs_hermitian && kind != HERMITIAN)
                assert_fails(x, TN_ERR_NUMERIC, "needs a Hermitian matrix");
            else if (method == TN_METHOD_COCG && kind != COMPLEX_SYMMETRIC)
                assert_fails(x, TN_ERR_NUMERIC, "unsymmetric: row 0");
            else
                assert_solution(a, x, b, 1e-7);
            assert_string_equal(tn_check(x) == TN_OK ? report.earlier : "", "");
        }
}

/* With complex scalars the Krylov space of this matrix has three dimensions. With real ones it would have six. */
static void the_methods_work_in_complex_arithmetic(void **state) {
    (void)state;
    needs_every_case();
    const tn_method methods[] = {TN_METHOD_COCG,     TN_METHOD_GMRES,     TN_METHOD_FGMRES,
                                 TN_METHOD_BICGSTAB, TN_METHOD_BICGSTABL, TN_METHOD_IDR};
    const int64_t most[] = {3, 3, 3, 3, 2, 3};
    tn_tensor eigenvalues = tn_complex(vector_of(TN_F64, 1, -2, 0, 1, -2, 0), vector_of(TN_F64, 2, 1, -3, 2, 1, -3));
    tn_sparse **a = matrix_place();
    assert_ok(tn_sparse_from_dense(tn_mul(tn_eye(dev, TN_F64, 6, 6, 0), eigenvalues), a));
    tn_tensor b = random_complex(TN_SHAPE(6), 1);
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        tn_solve_options options = using(methods[i], TN_PRECOND_NONE);
        assert_close(tn_sparse_solve_with(*a, b, &options), tn_div(b, eigenvalues), 1e-9);
        assert_in_range(report.iterations, 1, most[i]);
    }
}

static void every_preconditioner_serves(void **state) {
    (void)state;
    needs_every_case();
    tn_tensor b = random_complex(TN_SHAPE(ROWS, 2), 1);
    for (tn_preconditioner_kind kind = TN_PRECOND_NONE; kind <= TN_PRECOND_SCHWARZ; kind++) {
        if (kind == TN_PRECOND_CALLBACK)
            continue;
        const tn_sparse *a = grid_matrix(kind == TN_PRECOND_IC || kind == TN_PRECOND_FSAI ? HERMITIAN : GENERAL);
        tn_preconditioner_options small = usual_options();
        small.coarse_rows = small.subdomain_rows = 10;
        tn_solve_options options = using(TN_METHOD_GMRES, kind);
        options.precond_options = &small;
        options.mixed_precision = kind == TN_PRECOND_ILU;
        assert_solution(a, tn_sparse_solve_with(a, b, &options), b, 1e-7);
        assert_in_range(report.iterations, 1, 35);
    }
    const tn_sparse *a = grid_matrix(COMPLEX_SYMMETRIC);
    tn_solve_options options = using(TN_METHOD_COCG, TN_PRECOND_AMG);
    assert_fails(tn_sparse_solve_with(a, b, &options), TN_ERR_NUMERIC, "from a real matrix");
    options.preconditioner = made(poisson(TN_F64, 2, SIDE), TN_PRECOND_AMG, usual_options());
    assert_solution(a, tn_sparse_solve_with(a, b, &options), b, 1e-7);
}

/* ILU(0) of a tridiagonal matrix is exact. This one's diagonal has no real part. */
static void jacobi_and_ilu_are_those_of_the_complex_matrix(void **state) {
    (void)state;
    needs_every_case();
    const tn_sparse *line = poisson(TN_F64, 1, 9);
    tn_tensor real = values_in(line), r = random_complex(TN_SHAPE(9), 1);
    const tn_sparse *a = with_values(line, tn_complex(tn_minimum(real, tn_num(0)), tn_maximum(real, tn_num(0))));
    assert_close(tn_preconditioner_apply(made(a, TN_PRECOND_JACOBI, usual_options()), r),
                 tn_div(r, tn_sparse_diagonal(a)), 1e-15);
    for (int i = 0; i < 2; i++) {
        const tn_preconditioner *m = made(a, i ? TN_PRECOND_DIRECT : TN_PRECOND_ILU, usual_options());
        assert_solution(a, tn_preconditioner_apply(m, r), r, 1e-14);
        const tn_sparse *next = with_values(a, tn_add(values_in(a), tn_num(0.25)));
        tn_preconditioner **refreshed = preconditioner_place();
        assert_ok(tn_preconditioner_refresh(m, next, refreshed));
        assert_solution(next, tn_preconditioner_apply(*refreshed, r), r, 1e-14);
    }
}

static tn_tensor apply_dense(tn_tensor v, void *dense) { return tn_matmul(*(tn_tensor *)dense, v); }

static void an_operator_gets_complex_vectors(void **state) {
    (void)state;
    needs_every_case();
    const tn_sparse *a = grid_matrix(GENERAL);
    tn_tensor dense = tn_cast(tn_sparse_to_dense(a), TN_C64), b = tn_cast(random_complex(TN_SHAPE(ROWS), 1), TN_C64);
    tn_operator op = {sizeof op, apply_dense, .user = &dense, .row_sizes = tn_sum(tn_abs(dense), TN_AXES(1))};
    assert_close(tn_matmul(dense, tn_operator_solve(&op, b)), b, 1e-4);
}

static void singular_and_rectangular_systems(void **state) {
    (void)state;
    needs_every_case();
    triplets free_square = neumann_stencil(SIDE), tall = scattered(50, 20, 6, 1);
    const tn_sparse *real = matrix_from(TN_F64, &free_square);
    const tn_sparse *a = with_values(real, tn_mul(values_in(real), tn_complex(tn_num(1), tn_num(2))));
    tn_tensor b = random_complex(TN_SHAPE(ROWS), 1);
    tn_solve_options options = using(TN_METHOD_COCG, TN_PRECOND_JACOBI);
    options.null_space = tn_ones(dev, TN_F64, TN_SHAPE(ROWS));
    assert_solution(a, tn_sparse_solve_with(a, b, &options), tn_sub(b, tn_mean(b, TN_ALL)), 1e-7);

    a = with_values(matrix_from(TN_F64, &tall), random_complex(TN_SHAPE(tall.count), 2));
    b = random_complex(TN_SHAPE(50), 3);
    options = using(TN_METHOD_LSMR, TN_PRECOND_AUTO);
    tn_tensor dense = tn_sparse_to_dense(a), adjoint = tn_conj(tn_transpose(dense));
    assert_close(tn_matmul(adjoint, tn_matmul(dense, tn_sparse_solve_with(a, b, &options))), tn_matmul(adjoint, b),
                 1e-6);
}

static const tn_sparse *pattern;
static tn_method gradient_method;

/* Each operand has the real parts in its first row, and the imaginary ones in its second. */
static tn_tensor joined(tn_tensor parts) {
    return tn_complex(tn_slice(parts, TN_INDEX(tn_at(0))), tn_slice(parts, TN_INDEX(tn_at(1))));
}

static tn_tensor parts_of(tn_tensor z) { return tn_stack(TN_TENSORS(tn_real(z), tn_imag(z)), 0); }

static tn_tensor product_or_solution(tn_tensor values, tn_tensor v) {
    tn_sparse *a;
    tn_solve_options options = using(gradient_method, TN_PRECOND_AUTO);
    options.rtol = 1e-13;
    assert_ok(tn_sparse_from_pattern(pattern, joined(values), &a));
    tn_tensor y = gradient_method ? tn_sparse_solve_with(a, joined(v), &options) : tn_sparse_matmul(a, joined(v));
    tn_sparse_free(a);
    return parts_of(y);
}

static void products_and_solves_have_gradients(void **state) {
    (void)state;
    needs_every_case();
    const tn_method methods[] = {TN_METHOD_AUTO, TN_METHOD_DIRECT, TN_METHOD_GMRES};
    pattern = grid_matrix(GENERAL);
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        gradient_method = methods[i];
        check_gradients(product_or_solution, tn_detach(parts_of(values_in(pattern))),
                        seeded(TN_F64, TN_SHAPE(2, ROWS), 1, -1, 1));
    }
}

static void messages_speak_of_the_complex_matrix(void **state) {
    (void)state;
    needs_every_case();
    const tn_sparse *a = grid_matrix(HERMITIAN), *real = poisson(TN_F64, 2, SIDE);
    tn_tensor b = random_complex(TN_SHAPE(ROWS), 1), values = tn_copy(values_in(a));
    assert_fails(tn_sparse_solve(a, tn_real(b)), TN_ERR_TYPE, "the matrix is c128");
    assert_fails(tn_sparse_matmul(a, random_complex(TN_SHAPE(72), 1)), TN_ERR_SHAPE, "36 x 36");
    assert_ok(tn_assign_slice(values, TN_INDEX(tn_at(0)), tn_complex(tn_num(0), tn_num(INFINITY))));
    assert_fails(tn_sparse_solve(with_values(a, values), b), TN_ERR_NUMERIC, "in row 35");
    assert_status(tn_sparse_eigh(a, NULL, 2, &values, &values), TN_ERR_TYPE, "no complex matrix");
    tn_solve_options options = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    options.preconditioner = made(a, TN_PRECOND_JACOBI, usual_options());
    assert_fails(tn_sparse_solve_with(real, tn_real(b), &options), TN_ERR_TYPE, "the system is real");
}

TEST_MAIN(SPARSE_TEST(a_small_matrix_has_its_known_product_and_solution),
          SPARSE_TEST(every_format_multiplies_vectors_and_blocks), SPARSE_TEST(algebra_and_files_keep_both_parts),
          SPARSE_TEST(every_method_solves_what_suits_it), SPARSE_TEST(the_methods_work_in_complex_arithmetic),
          SPARSE_TEST(every_preconditioner_serves), SPARSE_TEST(jacobi_and_ilu_are_those_of_the_complex_matrix),
          SPARSE_TEST(an_operator_gets_complex_vectors), SPARSE_TEST(singular_and_rectangular_systems),
          SPARSE_TEST(products_and_solves_have_gradients), SPARSE_TEST(messages_speak_of_the_complex_matrix))
