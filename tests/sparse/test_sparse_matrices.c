/* Making matrices, their algebra, their orderings and their files. */
#include "problems.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The dense matrix, put together on the host from the CSR arrays. */
static tn_tensor dense_of(const tn_sparse *a) {
    tn_sparse_info info = info_of(a);
    tn_tensor arrays[3];
    assert_ok(tn_sparse_to_csr(a, &arrays[0], &arrays[1], &arrays[2]));
    const double *starts = values_of(arrays[0]), *columns = values_of(arrays[1]), *values = values_of(arrays[2]);
    size_t count = (size_t)(info.rows * info.columns);
    double *dense = scratch_memory(count * sizeof *dense);
    for (int64_t i = 0; i < info.rows; i++)
        for (int64_t k = (int64_t)starts[i]; k < (int64_t)starts[i + 1]; k++) {
            assert_true(k == (int64_t)starts[i] || columns[k] > columns[k - 1]);
            dense[i * info.columns + (int64_t)columns[k]] = values[k];
        }
    return tensor_from(info.type, TN_SHAPE(info.rows, info.columns), count, dense);
}

#define indices_of(...) vector_of(TN_I64, __VA_ARGS__)

static void duplicates_add_up_and_explicit_zeros_stay(void **state) {
    (void)state;
    tn_sparse **a = matrix_place(), **changed = matrix_place();
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(2, 3), indices_of(1, 0, 1, 0), indices_of(2, 1, 2, 0),
                                      vector_of(TN_F64, 5, 0, 2, 3), a));
    assert_int_equal(info_of(*a).entries, 3);
    assert_int_equal(info_of(*a).triplets, 4);
    assert_values(dense_of(*a), 3, 0, 0, 0, 0, 7);
    assert_ok(tn_sparse_from_pattern(*a, vector_of(TN_F32, 10, 20, 30, 40), changed));
    assert_int_equal(info_of(*changed).type, TN_F32);
    assert_values(dense_of(*changed), 40, 20, 0, 0, 0, 40);
    assert_values(dense_of(*a), 3, 0, 0, 0, 0, 7);
    assert_status(tn_sparse_from_pattern(*a, vector_of(TN_F64, 1, 2, 3), matrix_place()), TN_ERR_SHAPE, "vector of 4");
}

static void the_order_of_entries_changes_no_bit(void **state) {
    (void)state;
    triplets t = scattered(40, 30, 2000, 1), reversed = no_triplets(t.rows, t.columns, t.count);
    for (int64_t k = t.count - 1; k >= 0; k--)
        put(&reversed, t.row[k], t.column[k], t.value[k]);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    assert_same(dense_of(matrix_from(TN_F64, &reversed)), dense_of(a), 0);
    tn_sparse **refilled = matrix_place();
    assert_ok(tn_sparse_from_pattern(a, tn_from(dev, TN_F64, TN_SHAPE(t.count), t.value), refilled));
    assert_same(dense_of(*refilled), dense_of(a), 0);
}

static void triplets_in_the_order_of_csr_may_skip_rows_and_repeat(void **state) {
    (void)state;
    tn_sparse **a = matrix_place(), **changed = matrix_place(), **repeated = matrix_place();
    tn_tensor rows = indices_of(1, 1, 3, 3), values = vector_of(TN_F64, 1, 2, 3, 4);
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(5, 2), rows, indices_of(0, 1, 0, 1), values, a));
    assert_values(dense_of(*a), 0, 0, 1, 2, 0, 0, 3, 4, 0, 0);
    assert_ok(tn_sparse_from_pattern(*a, vector_of(TN_F64, 5, 6, 7, 8), changed));
    assert_values(dense_of(*changed), 0, 0, 5, 6, 0, 0, 7, 8, 0, 0);
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(5, 2), rows, indices_of(0, 1, 1, 1), values, repeated));
    assert_values(dense_of(*repeated), 0, 0, 1, 2, 0, 0, 0, 7, 0, 0);
}

static void from_csr_arrays(void **state) {
    (void)state;
    tn_sparse **a = matrix_place();
    tn_tensor columns = indices_of(2, 0, 1), values = vector_of(TN_F64, 1, 2, 3);
    assert_ok(tn_sparse_from_csr(TN_SHAPE(3, 3), indices_of(0, 2, 2, 3), columns, values, a));
    assert_values(dense_of(*a), 2, 0, 1, 0, 0, 0, 0, 3, 0);

    a = matrix_place();
    assert_status(tn_sparse_from_csr(TN_SHAPE(3, 3), indices_of(0, 2), columns, values, a), TN_ERR_SHAPE,
                  "the row pointers must be a vector of 4");
    assert_status(tn_sparse_from_csr(TN_SHAPE(3, 3), indices_of(0, 2, 1, 3), columns, values, a), TN_ERR_ARGUMENT,
                  "fall at row 1");
    assert_status(tn_sparse_from_csr(TN_SHAPE(3, 3), indices_of(1, 2, 3, 4), columns, values, a), TN_ERR_ARGUMENT,
                  "from 0 to the 3 entries");
    assert_status(tn_sparse_from_csr(TN_SHAPE(3, 2), indices_of(0, 2, 2, 3), columns, values, a), TN_ERR_INDEX,
                  "row 0, column 2");
    assert_status(tn_sparse_from_triplets(TN_SHAPE(3, 3), values, columns, values, a), TN_ERR_TYPE, "integers");
    assert_status(tn_sparse_from_triplets(TN_SHAPE(3, 3), indices_of(0, -1, 0), columns, values, a), TN_ERR_INDEX,
                  "row -1");
    assert_status(tn_sparse_from_triplets(TN_SHAPE(3), columns, columns, values, a), TN_ERR_SHAPE, "two sizes");
    assert_null(*a);
}

static void to_and_from_dense_tensors(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor dense = tensor_of(TN_F64, TN_SHAPE(2, 3), 1, 0, NAN, 0, -4, 0);
    tn_sparse **a = matrix_place(), **empty = matrix_place(), **whole = matrix_place();
    assert_ok(tn_sparse_from_dense(dense, a));
    assert_int_equal(info_of(*a).entries, 3);
    assert_same(tn_sparse_to_dense(*a), dense, 0);
    assert_values(tn_sparse_diagonal(*a), 1, -4);
    assert_ok(tn_sparse_from_dense(tn_zeros(dev, TN_F32, TN_SHAPE(2, 2)), empty));
    assert_values(tn_sparse_to_dense(*empty), 0, 0, 0, 0);
    assert_values(tn_sparse_diagonal(*empty), 0, 0);
    assert_ok(tn_sparse_from_dense(tn_transpose(counting(TN_I32, TN_SHAPE(2, 2))), whole));
    assert_shape(tn_sparse_to_dense(*whole), TN_F32, TN_SHAPE(2, 2));
    assert_values(tn_sparse_to_dense(*whole), 0, 2, 1, 3);
    assert_values(tn_sparse_diagonal(*whole), 0, 3);
}

static void algebra_agrees_with_dense_tensors(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets lists[] = {scattered(30, 20, 4, 1), scattered(30, 20, 3, 2), scattered(20, 25, 5, 3)};
    const tn_sparse *a = matrix_from(TN_F64, &lists[0]), *b = matrix_from(TN_F64, &lists[1]);
    const tn_sparse *c = matrix_from(TN_F64, &lists[2]);
    tn_tensor left = seeded(TN_F64, TN_SHAPE(30), 4, 1, 2), right = seeded(TN_F64, TN_SHAPE(20), 5, 1, 2);
    tn_sparse **out;
    assert_ok(tn_sparse_transpose(a, out = matrix_place()));
    assert_same(dense_of(*out), tn_transpose(dense_of(a)), 0);
    assert_ok(tn_sparse_add(a, b, out = matrix_place()));
    assert_same(dense_of(*out), tn_add(dense_of(a), dense_of(b)), 1e-15);
    assert_ok(tn_sparse_matmul_sparse(a, c, out = matrix_place()));
    assert_same(dense_of(*out), tn_matmul(dense_of(a), dense_of(c)), 1e-14);
    assert_ok(tn_sparse_scale(a, left, right, out = matrix_place()));
    assert_same(dense_of(*out), tn_mul(tn_outer(left, right), dense_of(a)), 1e-15);
    assert_ok(tn_sparse_scale(a, tn_num(-2), TN_NONE, out = matrix_place()));
    assert_same(dense_of(*out), tn_mul(tn_num(-2), dense_of(a)), 0);

    assert_status(tn_sparse_add(a, c, matrix_place()), TN_ERR_SHAPE, "[30,20] + [20,25]");
    assert_status(tn_sparse_matmul_sparse(a, b, matrix_place()), TN_ERR_SHAPE, "[30,20] @ [30,20]");
    assert_status(tn_sparse_scale(a, right, TN_NONE, matrix_place()), TN_ERR_SHAPE, "vector of 30");
}

static void a_large_product_of_matrices_agrees_with_two_products(void **state) {
    (void)state;
    triplets left = scattered(9000, 7000, 8, 1), right = scattered(7000, 8000, 8, 2);
    tn_sparse **product = matrix_place();
    assert_ok(tn_sparse_matmul_sparse(matrix_from(TN_F64, &left), matrix_from(TN_F64, &right), product));
    triplets both = triplets_of(*product);
    tn_tensor x = seeded(TN_F64, TN_SHAPE(8000), 3, -1, 1);
    assert_same(expected_product(&both, x), expected_product(&left, expected_product(&right, x)), 1e-13);
}

static void a_permutation_gathers(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(3, 10, 11, 20, 0, 30, 31);
    tn_sparse **out;
    assert_ok(tn_sparse_permute(a, indices_of(2, 0, 1), TN_NONE, out = matrix_place()));
    assert_values(dense_of(*out), 30, 31, 10, 11, 20, 0);
    assert_ok(tn_sparse_permute(a, indices_of(2, 0, 1), indices_of(1, 0), out = matrix_place()));
    assert_values(dense_of(*out), 31, 30, 11, 10, 0, 20);
    assert_status(tn_sparse_permute(a, indices_of(2, 0, 2), TN_NONE, matrix_place()), TN_ERR_ARGUMENT, "comes twice");
}

static int64_t bandwidth(const tn_sparse *a) {
    triplets t = triplets_of(a);
    int64_t widest = 0;
    for (int64_t k = 0; k < t.count; k++)
        if (llabs(t.row[k] - t.column[k]) > widest)
            widest = llabs(t.row[k] - t.column[k]);
    return widest;
}

static void reverse_cuthill_mckee_finds_the_band_again(void **state) {
    (void)state;
    /* Two grids and some lone rows, shuffled, with only one triangle stored. */
    triplets grid = stencil(2, 20, 0), t = no_triplets(809, 809, 2 * grid.count);
    for (int64_t first = 0; first <= 400; first += 400)
        for (int64_t k = 0; k < grid.count; k++)
            if (grid.row[k] <= grid.column[k])
                put(&t, (first + grid.row[k]) * 331 % 809, (first + grid.column[k]) * 331 % 809, 1);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor order = tn_sparse_reverse_cuthill_mckee(a);
    tn_sparse **ordered = matrix_place();
    assert_ok(tn_sparse_permute(a, order, order, ordered));
    assert_true(bandwidth(a) > 400);
    assert_in_range(bandwidth(*ordered), 20, 21);
    assert_fails(tn_sparse_reverse_cuthill_mckee(matrix_of(1, 1, 2)), TN_ERR_SHAPE, "not square");
}

static void no_edge_joins_rows_of_one_colour(void **state) {
    (void)state;
    triplets lists[] = {stencil(3, 9, 0), scattered(500, 500, 6, 1)};
    const double most_colours[] = {2, 12};
    for (int i = 0; i < 2; i++) {
        const triplets *t = &lists[i];
        const double *colour = values_of(tn_sparse_colors(matrix_from(TN_F64, t)));
        for (int64_t k = 0; k < t->count; k++) {
            assert_true(t->row[k] == t->column[k] || colour[t->row[k]] != colour[t->column[k]]);
            assert_true(colour[t->row[k]] >= 0 && colour[t->row[k]] < most_colours[i]);
        }
    }
}

static void files_keep_every_bit_and_every_zero(void **state) {
    (void)state;
    triplets t = scattered(50, 70, 3, 1);
    t.value[0] = 0;
    const char *names[] = {"a.mtx", "a.mtx.gz", "a.npz"};
    tn_sparse_load_options options;
    tn_sparse_load_defaults(&options, sizeof options);
    options.format = TN_SPARSE_ELL;
    for (options.type = TN_F32; options.type <= TN_F64; options.type++)
        for (size_t i = 0; i < (thorough() ? 3 : 1); i++) {
            const tn_sparse *a = matrix_from(options.type, &t);
            tn_sparse **loaded = matrix_place();
            assert_ok(tn_sparse_save(a, scratch_path(names[i])));
            assert_ok(tn_sparse_load_with(dev, scratch_path(names[i]), loaded, &options));
            assert_int_equal(info_of(*loaded).entries, info_of(a).entries);
            assert_int_equal(info_of(*loaded).format, TN_SPARSE_ELL);
            assert_int_equal(info_of(*loaded).type, options.type);
            assert_same(dense_of(*loaded), dense_of(a), 0);
        }
}

static void matrix_market_as_other_programs_write_it(void **state) {
    (void)state;
    const char *names[] = {"array_symmetric.mtx",
                           "coordinate_skew_symmetric_row.mtx",
                           "coordinate_symmetric_row.mtx",
                           "cusp_array_real_general.mtx",
                           "lagraph_comments_full.mtx",
                           "lagraph_empty.mtx",
                           "lagraph_skew_fp64.mtx",
                           "matrix_array_integer_general.mtx",
                           "matrix_coordinate_integer_general.mtx",
                           "matrix_coordinate_pattern_general.mtx",
                           "matrix_coordinate_real_general.mtx.gz",
                           "nist_ex1_more_freeformat.mtx",
                           "permissive_banner_one_percent_eye3.mtx",
                           "permissive_lines_indented.mtx"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char name[80];
        snprintf(name, sizeof name, "mtx-forms/%s", names[i]);
        tn_sparse **a = matrix_place();
        assert_ok(tn_sparse_load(dev, data_path(name), a));
        assert_same(dense_of(*a), tn_cast(tn_load(dev, data_path(name)), TN_F64), 0);
    }
    const char *path = data_path("mtx-forms/matrix_coordinate_complex_general.mtx");
    tn_sparse **a = matrix_place();
    assert_ok(tn_sparse_load(dev, path, a));
    assert_same(tn_imag(tn_sparse_to_dense(*a)), tn_imag(tn_load(dev, path)), 0);
}

static tn_status load_text(const char *text) {
    const char *path = scratch_path("bad.mtx");
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%%%%MatrixMarket matrix coordinate real general\n%s", text);
    fclose(file);
    return tn_sparse_load(dev, path, matrix_place());
}

static void bad_files_are_explained(void **state) {
    (void)state;
    assert_status(load_text("3 3 4\n1 1 1\n2 2 1\n"), TN_ERR_FORMAT, "4");
    assert_non_null(strstr(tn_error(), "2"));
    assert_status(load_text("3 3 1\n4 1 1\n"), TN_ERR_FORMAT, "line 3");
    assert_status(tn_sparse_load(dev, scratch_path("absent.mtx"), matrix_place()), TN_ERR_IO, "absent.mtx");
    assert_status(tn_sparse_save(matrix_of(1, 1), scratch_path("a.npy")), TN_ERR_FORMAT, ".mtx, .mtx.gz or .npz");
    tn_tensor dense = vector_of(TN_F64, 1);
    assert_ok(tn_archive_save(1, (const char *[]){"x"}, &dense, scratch_path("dense.npz")));
    assert_status(tn_sparse_load(dev, scratch_path("dense.npz"), matrix_place()), TN_ERR_FORMAT, "save_npz");
}

static void a_matrix_may_outlive_its_device(void **state) {
    (void)state;
    tn_device *other;
    assert_ok(tn_open("host", &other));
    tn_sparse **a = matrix_place();
    assert_ok(tn_sparse_from_dense(tn_eye(other, TN_F64, 3, 3, 0), a));
    assert_ok(tn_preconditioner_create(*a, TN_PRECOND_AMG, preconditioner_place()));
    assert_fails(tn_sparse_matmul(*a, vector_of(TN_F64, 1, 2, 3)), TN_ERR_DEVICE, "different devices");
    tn_close(other);
    assert_fails(tn_sparse_diagonal(*a), TN_ERR_HANDLE, "closed");
}

static void a_submatrix_takes_rows_and_columns_with_their_history(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(3, 1, 2, 0, 0, 3, 4, 5, 0, 6);
    tn_sparse **part = matrix_place();
    tn_tensor values, gradient;
    assert_ok(tn_sparse_submatrix(a, vector_of(TN_I32, 2, 0), vector_of(TN_I64, 2, 0), part));
    assert_values(tn_sparse_to_dense(*part), 6, 5, 0, 1);
    assert_status(tn_sparse_submatrix(a, TN_NONE, vector_of(TN_I32, 1, 1), matrix_place()), TN_ERR_INDEX,
                  "comes twice");
    if (!thorough())
        skip();
    assert_ok(tn_sparse_to_triplets(a, NULL, NULL, &values));
    assert_ok(tn_grad(tn_sum(tn_sparse_matmul(*part, vector_of(TN_F64, 10, 20)), TN_ALL), 1, &values, &gradient));
    assert_values(gradient, 20, 0, 0, 0, 20, 10);
}

TEST_MAIN(SPARSE_TEST(a_submatrix_takes_rows_and_columns_with_their_history),
          SPARSE_TEST(duplicates_add_up_and_explicit_zeros_stay), SPARSE_TEST(the_order_of_entries_changes_no_bit),
          SPARSE_TEST(triplets_in_the_order_of_csr_may_skip_rows_and_repeat), SPARSE_TEST(from_csr_arrays),
          SPARSE_TEST(to_and_from_dense_tensors), SPARSE_TEST(algebra_agrees_with_dense_tensors),
          SPARSE_TEST(a_large_product_of_matrices_agrees_with_two_products), SPARSE_TEST(a_permutation_gathers),
          SPARSE_TEST(reverse_cuthill_mckee_finds_the_band_again), SPARSE_TEST(no_edge_joins_rows_of_one_colour),
          SPARSE_TEST(files_keep_every_bit_and_every_zero), SPARSE_TEST(matrix_market_as_other_programs_write_it),
          SPARSE_TEST(bad_files_are_explained), SPARSE_TEST(a_matrix_may_outlive_its_device))
