/* Sorts, selections, sums and scatters that are long enough to be split up, against plain loops. */
#include "support/support.h"

#include <stdlib.h>

typedef struct entry {
    double value;
    int64_t position;
} entry;

static int descending; /* for qsort */

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    int order = isnan(a->value) || isnan(b->value) ? !isnan(b->value) - !isnan(a->value)
                                                   : (a->value > b->value) - (a->value < b->value);
    return order ? (descending ? -order : order) : (a->position > b->position) - (a->position < b->position);
}

static tn_tensor formula(const char *text, tn_tensor x) { return tn_expr(dev, text, "x", 1, &x); }

/* The results must be the first of `entries`, to the sign of a zero. */
static void assert_starts_as(const entry *entries, tn_tensor values, tn_tensor positions) {
    assert_ok(tn_eval(TN_TENSORS(values, positions)));
    const double *got = values_of(values), *places = values_of(positions);
    for (int64_t i = 0, count = tn_count(values); i < count; i++) {
        bool same = isnan(got[i]) ? isnan(entries[i].value)
                                  : got[i] == entries[i].value && !signbit(got[i]) == !signbit(entries[i].value);
        if (!same || places[i] != (double)entries[i].position)
            fail_msg("place %lld has %g from %g", (long long)i, got[i], places[i]);
    }
}

static void check_order(tn_tensor x, tn_order order) {
    int64_t count = tn_count(x);
    const double *values = values_of(x);
    entry *entries = scratch_memory((size_t)count * sizeof *entries);
    for (int64_t i = 0; i < count; i++)
        entries[i] = (entry){values[i], i};
    descending = order == TN_DESCENDING;
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    assert_starts_as(entries, tn_sort(x, 0, order), tn_argsort(x, 0, order));
    for (int64_t k = 2; k < count; k *= 19) {
        tn_tensor top, positions;
        assert_ok(tn_top_k(x, k, 0, order, &top, &positions));
        assert_starts_as(entries, top, positions);
    }
    if (!descending && tn_dtype_is_float(tn_dtype_of(x)))
        assert_values(tn_median(x, TN_ALL), isnan(entries[count - 1].value) ? (double)NAN : entries[count / 2].value);
}

static void long_vectors_are_ordered(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const char *const texts[] = {
        "x",
        "astype(x, float32)",
        "1 + round(x * 9) * 1e-3 + x * 1e-13", /* long runs that only their low bits tell apart */
        "astype(where(x > 0.999, nan, where(x < -0.999, -inf, round(x * 2))), float32)",
        "astype(x, bfloat16)",
        "astype(arange(len(x)), float32)",
        "zeros_like(x)",
        "astype(x * 1e15, int64)",
        "astype(x * 120, int8)",
        "astype(abs(x) * 4e9, uint32)"};
    tn_tensor x = seeded(TN_F64, TN_SHAPE(40001), 1, -1, 1);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        check_order(formula(texts[i], x), TN_ASCENDING);
        check_order(formula(texts[i], x), TN_DESCENDING);
    }
}

static void long_sums_run_on_across_their_segments(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor k = counting(TN_I64, TN_SHAPE(1100003));
    assert_values(formula("all(cumsum(x) == x * (x + 1) // 2)", k), true);
    assert_values(formula("all(cumsum(astype(x % 2, float32)) == (x + 1) // 2)", k), true);
    assert_values(formula("all(cumsum(ones((3, 40001)), 1) == x[1:40002])", k), true);
    /* Products of neighbours overflow f32, though no running one does. */
    assert_values(formula("all(isfinite(cumprod(where((x + 1) % 4 < 2, 2.0 ** -100, 2.0 ** 100))))", k), true);
    assert_values(formula("all(flatnonzero(x % 7 == 3) == x[3::7])", k), true);
}

static void the_gradient_of_a_long_product_does_not_drift(void **state) {
    (void)state;
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    if (!thorough() || !info.has_f64)
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1 << 19), 1, 1 - 1e-5, 1 + 1e-5);
    const char *slope = "grad(sum(cumprod(x)), x)";
    assert_same(formula(slope, x), tn_cast(formula(slope, tn_cast(x, TN_F64)), TN_F32), 1e-5);
}

static void many_values_reach_few_positions(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { COUNT = 70003, BINS = 37, WIDTH = 9 };
    tn_tensor index = formula("astype(x * x, int32)", seeded(TN_F32, TN_SHAPE(COUNT, 1), 1, 0, 6));
    tn_tensor values = formula("round(x)", seeded(TN_F32, TN_SHAPE(COUNT, WIDTH), 2, -9, 9));
    double expected[BINS * WIDTH];
    const double *places = values_of(index), *terms = values_of(values);
    for (int i = 0; i < BINS * WIDTH; i++)
        expected[i] = i;
    for (int i = 0; i < COUNT * WIDTH; i++)
        expected[(int)places[i / WIDTH] * WIDTH + i % WIDTH] += terms[i];
    tn_tensor base = counting(TN_F32, TN_SHAPE(BINS, WIDTH)), gradient;
    tn_tensor sums = tn_scatter_add(base, tn_broadcast_to(index, TN_SHAPE(COUNT, WIDTH)), values, 0);
    assert_array(sums, 0, (size_t)BINS * WIDTH, expected);
    assert_ok(tn_vjp(sums, base, 1, &values, &gradient));
    assert_same(gradient, tn_take(base, tn_ravel(index), 0), 0);
    /* One after another, these would stop adding up at 2^24. */
    assert_values(formula("bincount(zeros(65536, int8), full(65536, 513.0))", base), 65536.0 * 513);
}

static void crowded_integers_are_counted(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { COUNT = 70003, BINS = 37 };
    tn_tensor index = formula("astype(x * x, int32)", seeded(TN_F32, TN_SHAPE(COUNT), 1, 0, 6));
    tn_tensor values = tn_cast(seeded(TN_F32, TN_SHAPE(COUNT), 2, -999, 999), TN_I32);
    double expected[BINS];
    const double *places = values_of(index), *terms = values_of(values);
    for (int i = 0; i < BINS; i++)
        expected[i] = i;
    for (int i = 0; i < COUNT; i++)
        expected[(int)places[i]] += terms[i];
    assert_array(tn_scatter_add(counting(TN_I32, TN_SHAPE(BINS)), index, values, 0), 0, BINS, expected);
}

static void the_last_of_many_rows_wins_its_place(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { COUNT = 9001, ROWS = 7000, WIDTH = 9 };
    tn_tensor index = tn_cast(seeded(TN_F32, TN_SHAPE(COUNT), 1, 0, ROWS - 1), TN_I64);
    tn_tensor base = counting(TN_F32, TN_SHAPE(ROWS, WIDTH)), values = seeded(TN_F32, TN_SHAPE(COUNT, WIDTH), 2, -9, 9);
    double *expected = values_of(base);
    const double *places = values_of(index), *rows = values_of(values);
    for (int i = 0; i < COUNT * WIDTH; i++)
        expected[(int)places[i / WIDTH] * WIDTH + i % WIDTH] = rows[i];
    assert_array(tn_scatter(base, index, values, 0), 0, (size_t)ROWS * WIDTH, expected);
}

/* A target for each point would take 40 GB. */
static void gradients_of_gathers_from_a_broadcast_stay_small(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor table = counting(TN_F32, TN_SHAPE(100000, 1));
    assert_values(formula("all(grad(sum(take_along_axis(x, arange(100000)[None] // 2, 0)), x)[:, 0] == "
                          "2 * (x[:, 0] < 50000))",
                          table),
                  true);
}

static void searches_are_exact_across_signs(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor signs = vector_of(TN_I64, -5, -1, 0, 0, 7), large = vector_of(TN_U64, 0, 7, 0x1p63);
    assert_values(tn_searchsorted(signs, large, TN_SIDE_LEFT), 2, 4, 5);
    assert_values(tn_searchsorted(signs, large, TN_SIDE_RIGHT), 4, 5, 5);
    assert_values(tn_searchsorted(large, signs, TN_SIDE_RIGHT), 0, 0, 1, 1, 2);
}

static void products_of_bytes_add_up_exactly(void **state) {
    (void)state;
    tn_tensor lowest = formula("full((9, 3001), x, int8)", tn_int(-127));
    assert_fails(tn_integer_matmul(lowest, tn_cast(lowest, TN_I32)), TN_ERR_TYPE, "must be i8 or u8");
    assert_fails(tn_integer_matmul(lowest, lowest), TN_ERR_SHAPE, "inner sizes differ: i8[9,3001] @ i8[9,3001]");
    if (!thorough())
        skip();
    tn_tensor highest = formula("full((3001, 9), x, uint8)", tn_int(255));
    assert_values(formula("unique(x)", tn_integer_matmul(lowest, tn_transpose(lowest))), 127 * 127 * 3001);
    assert_values(formula("unique(x)", tn_integer_matmul(lowest, highest)), -127 * 255 * 3001);
    assert_values(formula("unique(x)", tn_integer_matmul(tn_transpose(highest), highest)), 255 * 255 * 3001);
}

/* Sizes with every kind of edge, and each factor both ways round. */
static void products_of_shorts_match_those_of_longs(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const char *const products[] = {"a @ b", "a[:1] @ b", "a @ copy(b.T).T", "copy(a.T).T @ b[:, ::-1]",
                                           "a[:, :256] @ b[:256, :48]"};
    tn_tensor factors[] = {tn_cast(seeded(TN_F32, TN_SHAPE(13, 515), 1, -32768, 32767), TN_I16),
                           tn_cast(seeded(TN_F32, TN_SHAPE(515, 115), 2, -32768, 32767), TN_I16)};
    tn_tensor longs[] = {tn_cast(factors[0], TN_I64), tn_cast(factors[1], TN_I64)};
    for (size_t i = 0; i < sizeof products / sizeof *products; i++)
        assert_same(tn_expr(dev, products[i], "a, b", 2, factors),
                    tn_cast(tn_expr(dev, products[i], "a, b", 2, longs), TN_I16), 0);
    tn_tensor a = tn_cast(factors[0], TN_I8), b = tn_cast(factors[1], TN_U8);
    assert_same(tn_integer_matmul(a, b), tn_matmul(tn_cast(a, TN_I32), tn_cast(b, TN_I32)), 0);
}

/* Factors of one type take the tensor cores, where there are such. */
static void products_of_bytes_match_those_of_words(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const int64_t sizes[][3] = {{300, 515, 115}, {256, 1024, 384}, {3, 64, 200}};
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        const int64_t *size = sizes[i / 2];
        tn_dtype type = i % 2 ? TN_U8 : TN_I8;
        tn_tensor a = tn_cast(tn_cast(seeded(TN_F32, TN_SHAPE(size[0], size[1]), 1, 0, 256), TN_I32), type);
        tn_tensor b = tn_cast(tn_cast(seeded(TN_F32, TN_SHAPE(size[1], size[2]), 2, 0, 256), TN_I32), type);
        assert_same(tn_integer_matmul(a, b), tn_matmul(tn_cast(a, TN_I32), tn_cast(b, TN_I32)), 0);
    }
}

TEST_MAIN(TEST(long_vectors_are_ordered), TEST(long_sums_run_on_across_their_segments),
          TEST(the_gradient_of_a_long_product_does_not_drift), TEST(many_values_reach_few_positions),
          TEST(gradients_of_gathers_from_a_broadcast_stay_small), TEST(searches_are_exact_across_signs),
          TEST(products_of_bytes_add_up_exactly), TEST(products_of_shorts_match_those_of_longs),
          TEST(products_of_bytes_match_those_of_words), TEST(crowded_integers_are_counted),
          TEST(the_last_of_many_rows_wins_its_place))
