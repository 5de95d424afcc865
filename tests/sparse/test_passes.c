/* What passes make of sparse matrices on a device must be what the host makes of them. */
#include "problems.h"

#include "runtime/storage.h"
#include "solve/preconditioners/preconditioner.h"
#include "sparse/device/rows.h"
#if TN__HAVE_OPENCL
#include "backend/opencl/context.h"
#endif

static const tn_sparse_format formats[] = {TN_SPARSE_CSR, TN_SPARSE_ELL, TN_SPARSE_DIA};

static const tn_sparse *in_format(const tn_sparse *a, tn_sparse_format format) {
    tn_sparse **converted = matrix_place();
    assert_ok(tn_sparse_convert(a, format, converted));
    tn__enter(__func__);
    assert_ok(tn__leave_status(tn__sparse_fetch(*converted)));
    return *converted;
}

/* Blocks may add explicit zeros. It frees `expected`. */
static void assert_holds(const tn__blocks *blocks, tn__csr *expected) {
    tn__csr found = {0};
    assert_ok(tn__blocks_download(blocks, &found));
    assert_true(found.rows == expected->rows && found.columns == expected->columns);
    if (blocks->height * blocks->width == 1)
        assert_int_equal(tn__csr_entries(&found), tn__csr_entries(expected));
    for (int64_t i = 0; i < found.rows; i++) {
        for (int64_t k = found.start[i]; k < found.start[i + 1]; k++) {
            assert_true(k == found.start[i] || found.column[k - 1] < found.column[k]);
            assert_true(found.value[k] == tn__csr_at(expected, i, found.column[k]));
        }
        for (int64_t k = expected->start[i]; k < expected->start[i + 1]; k++)
            assert_true(tn__csr_find(&found, i, expected->column[k]) >= 0);
    }
    tn__csr_free(&found);
    tn__csr_free(expected);
}

static void check_algebra(const tn_sparse *a, const tn_sparse *b, int height, int inner, int width) {
    tn__csr product = {0}, transposed = {0};
    tn__enter(__func__);
    tn__blocks left = tn__blocks_unpack(&a->packed, height, inner), right = tn__blocks_unpack(&b->packed, inner, width);
    tn__blocks c = tn__blocks_multiply(&left, &right), t = tn__blocks_transpose(&c);
    assert_ok(tn__csr_multiply(&a->csr, &b->csr, &product));
    assert_ok(tn__csr_transpose(&product, &transposed));
    assert_holds(&c, &product);
    assert_holds(&t, &transposed);
    assert_ok(tn__leave_status(TN_OK));
}

static void products_and_transposes_have_the_bits_of_the_host(void **state) {
    (void)state;
    use_passes(true);
    triplets left = scattered(300, 240, 5, 1), right = scattered(240, 420, 2, 2);
    const tn_sparse *a = in_format(matrix_from(TN_F64, &left), TN_SPARSE_CSR),
                    *b = in_format(matrix_from(TN_F64, &right), TN_SPARSE_CSR);
    check_algebra(a, b, 1, 1, 1);
    if (!thorough())
        skip();
    check_algebra(a, b, 2, 3, 6);
    /* Rows of the product that outgrow the first guess of their room, and take several marks. */
    triplets wide = scattered(240, 900, 30, 3);
    check_algebra(a, in_format(matrix_from(TN_F64, &wide), TN_SPARSE_CSR), 1, 1, 1);
    for (size_t i = 0; i < 3; i++)
        check_algebra(in_format(a, formats[i]), in_format(poisson(TN_F32, 1, 240), formats[i]), 3, 2, 1);
}

/* Short rows that are even and uneven, and rows longer than a tile; with columns near each other, and far apart. */
static void packed_blocks_multiply_as_their_matrix_does(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
    const struct {
        triplets t;
        int height, width;
        tn_sparse_format format;
        uint32_t index_bits;
    } cases[] = {{stencil(2, 45, 0.25), 1, 1, TN_SPARSE_ELL, 16},
                 {scattered(9000, 70002, 2, 3), 1, 1, TN_SPARSE_CSR, 32},
                 {scattered(600, 900, 6, 4), 3, 2, TN_SPARSE_CSR, 16},
                 {scattered(40, 60000, 30, 5), 4, 6, TN_SPARSE_CSR, 16}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const tn_sparse *a = matrix_from(TN_F64, &cases[i].t);
        tn_tensor x = seeded(TN_F64, TN_SHAPE(cases[i].t.columns), 6, -1, 1);
        tn__packed packed;
        tn__enter(__func__);
        tn__blocks blocks = tn__blocks_unpack(&a->packed, cases[i].height, cases[i].width);
        assert_ok(tn__blocks_pack(&blocks, TN_F64, TN_F64, &packed));
        assert_true(packed.format == cases[i].format && packed.index_bits == cases[i].index_bits);
        tn_tensor product = tn__leave(tn__packed_apply(&packed, x));
        assert_same(product, expected_product(&cases[i].t, x), 1e-13);
        tn__packed_free(&packed);
    }
}

static void new_values_stay_on_the_device_until_the_host_needs_them(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets patterns[] = {scattered(70, 50, 40, 7), triplets_of(poisson(TN_F64, 1, 99)), stencil(2, 9, 0)};
    for (size_t i = 0; i < 9; i++) {
        const tn_sparse *a = in_format(matrix_from(TN_F64, &patterns[i / 3]), formats[i % 3]);
        tn_dtype type = i % 2 ? TN_F32 : TN_F64;
        tn_tensor values = seeded(type, TN_SHAPE(patterns[i / 3].count), i, -1, 1);
        values = tn_where(tn_greater(values, tn_num(0.8)), tn_num(-0.0),
                          tn_where(tn_less(values, tn_num(-0.5)), tn_num(0.1), values));
        if (i % 4 == 2)
            values = tn_mul(tn_round(tn_mul(values, tn_num(4))), tn_num(i == 2 ? 0.5 : 1));
        tn_sparse **by_host = matrix_place(), **by_passes = matrix_place();
        use_passes(false);
        assert_ok(tn_sparse_from_pattern(a, values, by_host));
        use_passes(true);
        assert_ok(tn_sparse_from_pattern(a, values, by_passes));
        tn_tensor identity = tn_eye(dev, type, a->csr.columns, a->csr.columns, 0);
        assert_same(tn_sparse_matmul(*by_passes, identity), tn_sparse_to_dense(*by_host), 0);
        assert_int_equal(info_of(*by_passes).product_bytes, info_of(*by_host).product_bytes);
        assert_true((*by_host)->csr.value && !(*by_passes)->csr.value);
        assert_same(tn_sparse_to_dense(*by_passes), tn_sparse_to_dense(*by_host), 0);
    }
}

static tn_status from_csr(const tn_sparse *like, const tn_tensor arrays[3], bool by_passes, tn_sparse **out) {
    use_passes(by_passes);
    return tn_sparse_from_csr(TN_SHAPE(like->csr.rows, like->csr.columns), arrays[0], arrays[1], arrays[2], out);
}

/* Diagonals, slices and tiles, with values that take each number of bytes. */
static void csr_arrays_stay_on_the_device_until_the_host_needs_them(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets patterns[] = {stencil(2, 9, 0), stencil(2, 30, 0.25), scattered(300, 70002, 4, 7)};
    for (int64_t k = 0; k < patterns[1].count; k++)
        patterns[1].column[k] = patterns[1].column[k] * 7 % patterns[1].columns;
    for (size_t i = 0; i < 3; i++) {
        const tn_sparse *a = matrix_from(i == 1 ? TN_F32 : TN_F64, &patterns[i]);
        tn_tensor arrays[3], found[3], x = seeded(a->type, TN_SHAPE(a->csr.columns), 1, -1, 1);
        tn_sparse **by_host = matrix_place(), **by_passes = matrix_place(), **again = matrix_place();
        assert_ok(tn_sparse_to_csr(a, &arrays[0], &arrays[1], &arrays[2]));
        arrays[2] = tn_mul(arrays[2], tn_num(i == 2 ? 0.1 : 1));
        assert_ok(from_csr(a, arrays, false, by_host));
        assert_ok(from_csr(a, arrays, true, by_passes));
        assert_ok(tn_sparse_from_pattern(*by_passes, arrays[2], again));
        assert_int_equal(info_of(*by_passes).format, formats[2 - i]);
        assert_int_equal(info_of(*by_passes).entries, info_of(a).entries);
        assert_int_equal(tn_dtype_of((*by_passes)->packed.main.arrays[TN__SPARSE_VALUES]),
                         tn_dtype_of((*by_host)->packed.main.arrays[TN__SPARSE_VALUES]));
        assert_same(tn_sparse_matmul(*by_passes, x), tn_sparse_matmul(*by_host, x), i == 1 ? 1e-6 : 1e-14);
        assert_true((*by_host)->csr.start && !(*by_passes)->csr.start && !(*again)->csr.start);
        assert_ok(tn_sparse_to_csr(*again, &found[0], &found[1], &found[2]));
        for (int k = 0; k < 3; k++)
            assert_same(found[k], arrays[k], 0);
    }
}

/* Each case puts a number at one position of the row pointers or of the columns. */
static void the_host_sorts_or_refuses_flawed_csr_arrays(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const struct {
        int array;
        int64_t position, number;
        tn_status status;
    } cases[] = {{0, 0, 1, TN_ERR_ARGUMENT},
                 {0, 4, 1 << 30, TN_ERR_ARGUMENT},
                 {0, 4, -9, TN_ERR_ARGUMENT},
                 {0, 9, 24, TN_ERR_ARGUMENT},
                 {1, 2, -1, TN_ERR_INDEX},
                 {1, 4, (INT64_C(1) << 32) + 2, TN_ERR_INDEX},
                 {1, 24, 9, TN_ERR_INDEX},
                 {1, 2, 8, TN_OK},
                 {1, 2, 1, TN_OK}};
    const tn_sparse *a = poisson(TN_F64, 1, 9);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tn_tensor arrays[3];
        tn_sparse **by_host = matrix_place(), **by_passes = matrix_place();
        assert_ok(tn_sparse_to_csr(a, &arrays[0], &arrays[1], &arrays[2]));
        tn_assign_slice(arrays[cases[i].array], TN_INDEX(tn_at(cases[i].position)), tn_int(cases[i].number));
        assert_int_equal(from_csr(a, arrays, false, by_host), cases[i].status);
        assert_int_equal(from_csr(a, arrays, true, by_passes), cases[i].status);
        if (cases[i].status == TN_OK)
            assert_same(tn_sparse_to_dense(*by_passes), tn_sparse_to_dense(*by_host), 0);
    }
}

static void check_survey(const tn_sparse *a) {
    tn__survey found, expected = tn__csr_survey(&a->csr, a->type);
    assert_ok(tn__packed_survey(&a->packed, &found));
    assert_int_equal(found.non_finite_row, expected.non_finite_row);
    if (expected.non_finite_row >= 0)
        return;
    assert_true(found.lightest_row == expected.lightest_row && found.heaviest_row == expected.heaviest_row);
    assert_true(found.dominance == expected.dominance);
    assert_int_equal(found.asymmetric_row, expected.asymmetric_row);
    assert_int_equal(found.indefinite_row, expected.indefinite_row);
    assert_int_equal(found.is_own_transpose, expected.is_own_transpose);
    assert_int_equal(found.fixed_rows, expected.fixed_rows);
    assert_int_equal(found.is_nearly_symmetric, expected.is_nearly_symmetric);
    assert_int_equal(found.diagonal_signs, expected.diagonal_signs);
    assert_int_equal(found.rows_sum_to_zero, expected.rows_sum_to_zero);
}

/* Each case multiplies the diagonal of one row by its first number, and the rest of the row by its second. */
static void a_survey_finds_what_the_host_finds(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
    const double cases[][2] = {{1, 1},  {1, 1 + 1e-14}, {1, 1 + 1e-9}, {1, 2}, {1, 0},
                               {-1, 0}, {-1, 1},        {0, 1},        {0, 0}, {1, INFINITY}};
    for (size_t i = 0; i < 3 * sizeof cases / sizeof *cases; i++) {
        triplets t = neumann_stencil(9);
        for (int64_t k = 0; k < t.count; k++)
            t.value[k] *= t.row[k] == 40 ? 0.3 * cases[i / 3][t.column[k] != 40] : 0.3;
        check_survey(in_format(matrix_from(TN_F64, &t), formats[i % 3]));
    }
}

static void a_residual_has_twice_the_precision(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
#if TN__HAVE_OPENCL
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    if (((tn__cl *)backend)->quirks & TN__CL_UNFUSED_F64)
        skip(); /* it takes a true fma, and on such a device, a CPU, only tests run passes */
#endif
    triplets t = stencil(2, 9, 0.3);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor x = load_for(a), b = tn_sparse_matmul(a, x);
    double *expected = values_of(b);
    tn__csr_residual(&a->csr, values_of(x), expected);
    tn__enter(__func__);
    assert_array(tn__leave(tn__packed_residual(&a->packed, x, b)), 0, (size_t)t.rows, expected);
}

/* So few aggregates fill a hash table, and the rows beside them are in none. Given modes may also depend on each other.
 */
static void multigrid_copes_with_the_smallest_grids(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
    triplets t = stencil(1, 6, 0);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] *= t.row[k] == t.column[k] && t.row[k] % 5 == 0 ? 1e30 : 1;
    tn_preconditioner_options options = usual_options();
    options.coarse_rows = 4;
    for (int64_t modes = 1; modes <= 2; modes++) {
        const tn_sparse *a = matrix_from(modes == 1 ? TN_F32 : TN_F64, &t);
        options.near_null_space = tn_ones(dev, TN_F32, TN_SHAPE(6, modes));
        const tn_preconditioner *m = made(a, TN_PRECOND_AMG, options);
        assert_true(m->was_made_on_device && m->info.levels == 2);
        assert_in_range(iterations(a, TN_METHOD_CG, m), 1, 6);
    }
}

static void the_host_takes_over_if_the_device_runs_out_of_memory(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
    const tn_sparse *a = poisson(TN_F64, 3, 24);
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    uint64_t memory = backend->info.memory_bytes;
    backend->info.memory_bytes = stats().bytes_in_use + 30 * (uint64_t)info_of(a).entries;
    tn_trim(dev);
    tn_preconditioner **m = preconditioner_place();
    tn_status status = tn_preconditioner_create(a, TN_PRECOND_AMG, m);
    backend->info.memory_bytes = memory;
    assert_ok(status);
    assert_false((*m)->was_made_on_device);
    assert_in_range(iterations(a, TN_METHOD_CG, *m), 2, 15);
}

static void a_time_step_leaves_the_matrix_on_the_device_and_repeats(void **state) {
    (void)state;
    if (!thorough())
        skip();
    use_passes(true);
    const tn_sparse *first = poisson(TN_F64, 3, 16);
    tn_tensor values, x[2];
    assert_ok(tn_sparse_to_triplets(first, NULL, NULL, &values));
    const tn_preconditioner *m = made(first, TN_PRECOND_AMG, usual_options());
    for (int i = 0; i < 2; i++) {
        tn_sparse **a = matrix_place();
        tn_preconditioner **next = preconditioner_place();
        assert_ok(tn_sparse_from_pattern(first, tn_mul(values, tn_num(1.7)), a));
        assert_ok(tn_preconditioner_refresh(m, *a, next));
        tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_AMG);
        x[i] = tn_sparse_solve_with(*a, load_for(*a), &options);
        int64_t fresh = report.iterations;
        options.preconditioner = *next;
        assert_same(tn_sparse_solve_with(*a, load_for(*a), &options), x[i], 1e-6);
        assert_in_range(report.iterations, 3, fresh + 1);
        assert_true((*next)->was_made_on_device && !(*next)->lender && !(*a)->csr.value);
        assert_true(residual_of(*a, x[i], load_for(*a)) <= 1e-8);
    }
    assert_same(x[0], x[1], 0);
}

TEST_MAIN(SPARSE_TEST(products_and_transposes_have_the_bits_of_the_host),
          SPARSE_TEST(packed_blocks_multiply_as_their_matrix_does),
          SPARSE_TEST(new_values_stay_on_the_device_until_the_host_needs_them),
          SPARSE_TEST(csr_arrays_stay_on_the_device_until_the_host_needs_them),
          SPARSE_TEST(the_host_sorts_or_refuses_flawed_csr_arrays), SPARSE_TEST(a_survey_finds_what_the_host_finds),
          SPARSE_TEST(a_residual_has_twice_the_precision), SPARSE_TEST(multigrid_copes_with_the_smallest_grids),
          SPARSE_TEST(the_host_takes_over_if_the_device_runs_out_of_memory),
          SPARSE_TEST(a_time_step_leaves_the_matrix_on_the_device_and_repeats))
