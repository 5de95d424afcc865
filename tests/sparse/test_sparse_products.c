/* The product in every format, against a plain loop over the triplets. */
#include "problems.h"

static const tn_sparse *in_format(const tn_sparse *a, tn_sparse_format format) {
    tn_sparse **converted = matrix_place();
    assert_ok(tn_sparse_convert(a, format, converted));
    assert_true(format == TN_SPARSE_AUTO || info_of(*converted).format == format);
    return *converted;
}

/* A `width` of 0 stands for a vector. */
static void check_product(const tn_sparse *a, int64_t width) {
    triplets t = triplets_of(a);
    tn_dtype type = info_of(a).type;
    tn_tensor x = seeded(type, width ? TN_SHAPE(t.columns, width) : TN_SHAPE(t.columns), 7, -1, 1);
    assert_same(tn_sparse_matmul(a, x), expected_product(&t, x), type == TN_F64 ? 1e-12 : 1e-4);
}

static void check_formats(tn_dtype type, const triplets *t, int64_t width) {
    const tn_sparse *a = matrix_from(type, t);
    for (tn_sparse_format format = TN_SPARSE_AUTO; format <= TN_SPARSE_HYB; format++)
        check_product(in_format(a, format), width);
}

static void every_format_multiplies_a_vector(void **state) {
    (void)state;
    triplets t = scattered(301, 257, 9, 1);
    check_formats(TN_F64, &t, 0);
}

static void every_format_multiplies_any_shape_type_and_block(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const int64_t shapes[][3] = {{1, 1, 1}, {1, 90, 70}, {90, 1, 1}, {33, 65, 3}, {1500, 40, 1}, {70, 900, 200}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        triplets t = scattered(shapes[i][0], shapes[i][1], shapes[i][2], i);
        for (int64_t width = 0; width <= 3; width += 3) {
            check_formats(TN_F32, &t, width);
            check_formats(TN_F64, &t, width);
        }
    }
}

/* Rows at each length where a kernel changes its way, among thousands of short and empty ones. */
static triplets uneven(void) {
    const int64_t lengths[] = {15, 16, 17, 31, 32, 33, 48, 49, 255, 256, 257, 511, 512, 513, 1024, 1025, 20000};
    triplets t = no_triplets(6000, 20000, 50000);
    for (int64_t i = 0; i < t.rows; i++) {
        bool is_long = i % 200 == 7 && i / 200 < (int64_t)(sizeof lengths / sizeof *lengths);
        int64_t length = is_long ? lengths[i / 200] : (i < 4000 ? i % 4 : 0);
        for (int64_t k = 0; k < length; k++)
            put(&t, i, (i + k * 7919) % t.columns, sin((double)(i + k)));
    }
    return t;
}

static void very_uneven_rows(void **state) {
    (void)state;
    triplets t = uneven();
    const tn_sparse *a = matrix_from(TN_F64, &t);
    assert_true(info_of(a).product_bytes < 16 * (uint64_t)t.count);
    check_product(a, 0);
    const tn_sparse_format formats[] = {TN_SPARSE_COO, TN_SPARSE_ELL, TN_SPARSE_HYB, TN_SPARSE_CSR};
    for (size_t i = 0; thorough() && i < sizeof formats / sizeof *formats; i++) {
        check_product(in_format(a, formats[i]), 0);
        check_product(in_format(a, formats[i]), 2);
    }
}

static void a_product_fuses_with_the_sums_after_it(void **state) {
    (void)state;
    triplets t = scattered(3000, 3000, 5, 2);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_tensor x = seeded(TN_F64, TN_SHAPE(3000), 3, -1, 1);
    const double *factor = values_of(x), *product = values_of(expected_product(&t, x));
    double expected = 0;
    for (int i = 0; i < 3000; i++)
        expected += factor[i] * product[i];
    for (tn_sparse_format format = TN_SPARSE_CSR; format <= (thorough() ? TN_SPARSE_DIA : TN_SPARSE_CSR); format++) {
        tn_tensor curvature = tn_sum(tn_mul(x, tn_sparse_matmul(in_format(a, format), x)), TN_ALL);
        assert_in_range(kernels_for(curvature), 1, 2); /* a second may add up the groups' sums */
        assert_near(curvature, 1e-11, expected);
    }
}

static void the_format_and_the_storage_suit_the_matrix(void **state) {
    (void)state;
    tn_sparse_info grid = info_of(poisson(TN_F64, 3, 16));
    assert_int_equal(grid.format, TN_SPARSE_DIA);
    assert_true(grid.product_bytes < 2 * (uint64_t)grid.entries);

    triplets narrow = scattered(200, 60000, 20, 1), wide = scattered(200, 1 << 20, 20, 1);
    assert_int_equal(info_of(matrix_from(TN_F64, &narrow)).index_bits, 16);
    assert_int_equal(info_of(matrix_from(TN_F64, &wide)).index_bits, 32);
    if (thorough())
        check_product(matrix_from(TN_F64, &wide), 0);

    triplets vast = scattered(200, INT64_C(1) << 40, 20, 1);
    const tn_sparse *a = matrix_from(TN_F64, &vast);
    assert_int_equal(info_of(a).index_bits, 64);
    assert_memory_equal(triplets_of(a).column, vast.column, (size_t)vast.count * sizeof *vast.column);

    triplets far = scattered(100000, 100000, 1, 1);
    assert_status(tn_sparse_convert(matrix_from(TN_F64, &far), TN_SPARSE_DIA, matrix_place()), TN_ERR_UNSUPPORTED,
                  "DIA does not suit");
}

/* Values are stored in a byte or a float where that is exact. Each of these just fits, or just does not. */
static void narrow_storage_changes_no_value(void **state) {
    (void)state;
    const double values[] = {127, -127, -128, 128, 0.5, 0.1, 16777217, 1e-40, 1e300, -0.0};
    for (size_t i = 0; i < (thorough() ? sizeof values / sizeof *values : 2); i++) {
        triplets t = no_triplets(2, 2, 2);
        put(&t, 0, 0, values[i]);
        put(&t, 1, 1, 3);
        assert_values(tn_sparse_matmul(matrix_from(TN_F64, &t), vector_of(TN_F64, 1, 1)), values[i], 3);
    }
}

static void padding_meets_no_infinity_but_an_explicit_zero_does(void **state) {
    (void)state;
    if (!thorough())
        skip();
    for (int fraction = 0; fraction < 3; fraction++) {
        const double value = (const double[]){2, 0.5, 0.1}[fraction];
        triplets t = no_triplets(3, 3, 4);
        put(&t, 0, 1, value);
        put(&t, 0, 2, value);
        put(&t, 1, 2, value);
        put(&t, 2, 0, -0.0);
        for (tn_sparse_format format = TN_SPARSE_CSR; format <= TN_SPARSE_HYB; format++)
            assert_values(
                tn_sparse_matmul(in_format(matrix_from(TN_F64, &t), format), vector_of(TN_F64, INFINITY, 1, 1)),
                2 * value, value, NAN);
    }
}

static void views_and_empty_operands(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = matrix_of(2, 1, 2, 0, 0, 3, 4);
    tn_tensor numbers = counting(TN_F64, TN_SHAPE(2, 3));
    assert_values(tn_sparse_matmul(a, tn_slice(numbers, TN_INDEX(tn_at(1)))), 11, 32);
    assert_values(tn_sparse_matmul(a, tn_flip(tn_slice(numbers, TN_INDEX(tn_at(1))), TN_ALL)), 13, 24);
    assert_values(tn_sparse_matmul(a, tn_transpose(numbers)), 2, 11, 11, 32);
    assert_values(tn_sum(tn_sparse_matmul(a, tn_transpose(numbers)), TN_AXES(0)), 13, 43);
    assert_values(tn_sparse_matmul(a, tn_ones(dev, TN_F64, TN_SHAPE(3, 1))), 3, 7);
    assert_shape(tn_sparse_matmul(a, tn_ones(dev, TN_F64, TN_SHAPE(3, 0))), TN_F64, TN_SHAPE(2, 0));
    const int64_t shapes[][2] = {{3, 4}, {0, 4}, {3, 0}, {0, 0}};
    for (size_t i = 0; i < 4; i++) {
        triplets nothing = no_triplets(shapes[i][0], shapes[i][1], 0);
        check_formats(TN_F64, &nothing, 0);
    }
}

static void operands_that_do_not_fit(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 1, 2, 0, 0, 3, 4);
    assert_fails(tn_sparse_matmul(a, vector_of(TN_F64, 1, 2)), TN_ERR_SHAPE, "wrong length");
    assert_fails(tn_sparse_matmul(a, vector_of(TN_F32, 1, 2, 3)), TN_ERR_TYPE, "f32[3], but the matrix is f64");
    assert_fails(tn_sparse_matmul(a, counting(TN_F64, TN_SHAPE(3, 1, 1))), TN_ERR_SHAPE, "a vector or a block");
    assert_fails(tn_sparse_matmul(NULL, vector_of(TN_F64, 1)), TN_ERR_ARGUMENT, "NULL");
    assert_status(tn_sparse_convert(a, (tn_sparse_format)6, matrix_place()), TN_ERR_ARGUMENT, "no sparse format");
}

TEST_MAIN(SPARSE_TEST(every_format_multiplies_a_vector), SPARSE_TEST(every_format_multiplies_any_shape_type_and_block),
          SPARSE_TEST(very_uneven_rows), SPARSE_TEST(a_product_fuses_with_the_sums_after_it),
          SPARSE_TEST(the_format_and_the_storage_suit_the_matrix), SPARSE_TEST(narrow_storage_changes_no_value),
          SPARSE_TEST(padding_meets_no_infinity_but_an_explicit_zero_does), SPARSE_TEST(views_and_empty_operands),
          SPARSE_TEST(operands_that_do_not_fit))
