/* Each variant of the OpenCL scans, sorts and scatters, against `host`. */
#include "agreement.h"

#include "interop/opencl/device.h"

static void running_sums(tn_tensor x, int axis, tn_tensor *results) { results[0] = tn_cumsum(x, axis); }

static void running_products(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_cumprod(tn_bitwise_or(x, tn_int(1)), axis);
}

static void scans_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"scan", running_sums, TN_F32, TN_SHAPE(100003), 0, 0, ALWAYS},
        {"scan", running_sums, TN_F32, TN_SHAPE(2, 40000), 1, 0, ALWAYS},
        {"scan", running_sums, TN_F32, TN_SHAPE(300, 11), 1, 0, ALWAYS},
        {"scan", running_sums, TN_F32, TN_SHAPE(3, 100, 37), 1, 0, ALWAYS},
        {"scan", running_sums, TN_F32, TN_SHAPE(20001, 3), 0, 0, ALWAYS},
        {"scan", running_sums, TN_F64, TN_SHAPE(5, 3000), 1, 0, THOROUGH},
        {"scan", running_products, TN_I64, TN_SHAPE(40001), 0, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

static void orders(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_argsort(x, axis, TN_ASCENDING);
    results[1] = tn_argsort(x, axis, TN_DESCENDING);
}

static void sorted_values(tn_tensor x, int axis, tn_tensor *results) { results[0] = tn_sort(x, axis, TN_DESCENDING); }

/* A product with a ramp leaves few ties, and keys that differ in every byte. */
static tn_tensor spread_out(tn_tensor x) {
    return tn_expr(NULL, "x * astype(reshape(arange(size(x)) % 9973, shape(x)), x.dtype)", "x", 1, &x);
}

static void orders_and_values(tn_tensor x, int axis, tn_tensor *results) {
    x = spread_out(x);
    results[0] = tn_argsort(x, axis, TN_ASCENDING);
    results[1] = tn_sort(x, axis, TN_ASCENDING);
}

/* Only the first and the fourth byte differ. */
static void orders_with_gaps(tn_tensor x, int axis, tn_tensor *results) {
    orders(tn_expr(NULL, "abs(x) % 7 + abs(x) // 7 * 2 ** 24", "x", 1, &x), axis, results);
}

static void sorts_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"sort", orders, TN_F32, TN_SHAPE(300, 5), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(3, 100, 7), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(2, 2304), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(2, 2305), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(9001, 2), 0, 0, ALWAYS},
        {"radix sort", orders, TN_F32, TN_SHAPE(300007), 0, 0, THOROUGH},
        {"radix sort", orders, TN_I16, TN_SHAPE(2, 600011), 1, 0, THOROUGH},
        {"radix sort", orders_and_values, TN_F32, TN_SHAPE(80001, 2), 0, 0, THOROUGH},
        {"radix sort", sorted_values, TN_F16, TN_SHAPE(2, 20001), 1, 0, THOROUGH},
        {"radix sort", orders_and_values, TN_I64, TN_SHAPE(1200007), 0, 0, THOROUGH},
        {"radix sort", orders_with_gaps, TN_I64, TN_SHAPE(1200007), 0, 0, THOROUGH},
        {"sort", orders, TN_I64, TN_SHAPE(5000), 0, 0, THOROUGH},
        {"sort", orders, TN_I8, TN_SHAPE(5000), 0, 0, THOROUGH},
        {"sort", orders, TN_BOOL, TN_SHAPE(5000), 0, 0, THOROUGH},
    };
    assert_all_agree(cases);
    const agreement c = {.variant = "sort", .formula = orders};
    for (tn_dtype type = TN_F16; type <= TN_F64; type++)
        if (thorough() || type == TN_F32)
            assert_agrees_on(dev, &c, vector_of(type, NAN, 0, -0.0, INFINITY, -NAN, -1, 0, -INFINITY, 1, NAN));
}

static void tops(tn_tensor x, int axis, tn_tensor *results) {
    tn_top_k(x, 3, axis, TN_ASCENDING, &results[0], &results[1]);
    tn_top_k(spread_out(x), tn_size(x, axis) / 4, axis, TN_DESCENDING, &results[2], &results[3]);
}

/* The gradient shows which of the ties were taken. */
static void quantiles(tn_tensor x, int axis, tn_tensor *results) {
    tn_tensor spread = spread_out(x);
    results[0] = tn_median(x, TN_AXES(axis));
    results[1] = tn_quantile(spread, TN_AXES(axis), 0.75);
    tn_grad(tn_sum(results[0], TN_ALL), 1, &x, &results[2]);
    tn_grad(tn_sum(results[1], TN_ALL), 1, &spread, &results[3]);
}

static void selections_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"select, merge", tops, TN_F32, TN_SHAPE(3000, 3), 0, 0, THOROUGH},
        {"select, radix", tops, TN_F32, TN_SHAPE(300001), 0, 0, THOROUGH},
        {"select", tops, TN_I64, TN_SHAPE(2, 40000), 1, 0, THOROUGH},
        {"select", tops, TN_I8, TN_SHAPE(2, 5000), 1, 0, THOROUGH},
        {"merge sort", tops, TN_F32, TN_SHAPE(30, 100), 1, 0, THOROUGH},
        {"select", quantiles, TN_F32, TN_SHAPE(2, 40000), 1, 0, THOROUGH},
        {"select", quantiles, TN_BF16, TN_SHAPE(30, 2000), 1, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

static void positions(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_flatnonzero(tn_greater(x, tn_int(0)));
    results[1] = tn_flatnonzero(tn_equal(tn_slice_axis(x, 1, TN_END, 0), tn_int(1)));
}

static void places(tn_tensor x, int axis, tn_tensor *results) {
    tn_tensor sorted = tn_sort(tn_slice_axis(x, 1, TN_END, 0), axis, TN_ASCENDING);
    results[0] = tn_searchsorted(sorted, x, TN_SIDE_LEFT);
    results[1] = tn_searchsorted(sorted, x, TN_SIDE_RIGHT);
    results[2] = tn_histogram(x, tn_expr(tn_device_of(x), "astype([-4, -1, -1, 0, 1], x.dtype)", "x", 1, &x), TN_NONE);
}

static void searches_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"nonzero", positions, TN_F32, TN_SHAPE(100003), 0, 0, THOROUGH},
        {"nonzero", positions, TN_F32, TN_SHAPE(5000), 0, 0, THOROUGH},
        {"search", places, TN_F32, TN_SHAPE(1500), 0, 0, THOROUGH},
        {"search", places, TN_F32, TN_SHAPE(9001), 0, 0, THOROUGH},
        {"search", places, TN_I64, TN_SHAPE(100), 0, 0, THOROUGH},
    };
    assert_all_agree(cases);
    const agreement c = {.variant = "search", .formula = places};
    assert_agrees_on(dev, &c, vector_of(TN_F32, NAN, 0, -0.0, INFINITY, -NAN, -1, 0, -INFINITY, 1, NAN));
}

/* The values go to 101 places of a target that is `factor` times as long. Thirds do not
 * add up exactly, so the order of duplicates shows. It is that of `host` for up to 128 of them. */
static tn_tensor scattered(tn_tensor x, int axis, bool add, int64_t factor) {
    tn_shape shape = tn_shape_of(x);
    shape.size[axis] *= factor;
    tn_tensor index = tn_remainder(tn_cast(spread_out(tn_cast(x, TN_F32)), TN_I64), tn_int(101));
    index = tn_floor_divide(tn_mul(index, tn_int(shape.size[axis])), tn_int(101));
    tn_tensor values = tn_dtype_of(x) >= TN_F16 ? tn_div(x, tn_int(3)) : x;
    return (add ? tn_scatter_add : tn_scatter)(tn_ones(tn_device_of(x), tn_dtype_of(x), shape), index, values, axis);
}

static void puts_values(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, false, 1); }
static void adds_values(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, true, 1); }
static void puts_sparsely(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, false, 20); }
static void adds_sparsely(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, true, 20); }

static void adds_rows(tn_tensor x, int axis, tn_tensor *results) {
    tn_tensor line = tn_slice(x, TN_INDEX(tn_at(0), tn_whole(), tn_at(0)));
    tn_tensor index = tn_remainder(tn_cast(line, TN_I64), tn_int(7));
    results[0] = tn_scatter_add(tn_slice_axis(x, 0, 7, axis), index, x, axis);
    results[1] = tn_scatter(x, index, tn_negative(x), axis);
}

/* Long runs of one index are added in blocks, so these values add up exactly in any order. */
static void adds_to_hubs(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] =
        tn_expr(NULL, "scatter_add(x, 0, astype(x[:, 0] > 0, int64) * (arange(len(x)) % 2 + 1), x)", "x", 1, &x);
}

static void counts_values(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_expr(NULL, "bincount(arange(len(x)) * 7 % 301, x)", "x", 1, &x);
}

static void counts_indices(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_expr(NULL, "bincount(astype(abs(x) * 4, int32))", "x", 1, &x);
}

static void keeps_extremes(tn_tensor x, int axis, tn_tensor *results) {
    tn_tensor index = tn_remainder(tn_cast(x, TN_I64), tn_int(5)), values = spread_out(x);
    results[0] = tn_scatter_reduce(x, index, values, axis, TN_SCATTER_MAX, true);
    results[1] = tn_scatter_reduce(x, index, values, axis, TN_SCATTER_MIN, false);
}

static void unsorts(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_scatter_add(x, tn_argsort(x, axis, TN_ASCENDING), x, axis);
    tn_vjp(tn_mask(x, tn_greater(x, tn_int(0))), tn_mask(x, tn_greater(x, tn_int(0))), 1, &x, &results[1]);
}

/* NaNs of both signs, among the values and in the target. */
static void keeps_nans(tn_tensor x, int axis, tn_tensor *results) {
    x = tn_expr(NULL, "where(abs(x) == 5, copysign(nan, x), x + 0.125)", "x", 1, &x);
    tn_tensor index = tn_expr(NULL, "arange(len(x)) * 7 % 1009", "x", 1, &x);
    results[0] = tn_scatter_reduce(x, index, x, axis, TN_SCATTER_MAX, true);
    results[1] = tn_scatter_reduce(x, index, x, axis, TN_SCATTER_MIN, true);
}

static void scatters_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"scatter searched", adds_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, ALWAYS},
        {"scatter searched", adds_values, TN_F32, TN_SHAPE(2, 200), 1, 0, THOROUGH},
        {"scatter searched", puts_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, THOROUGH},
        {"scatter searched", keeps_extremes, TN_F32, TN_SHAPE(12, 2), 0, 0, THOROUGH},
        {"scatter staged", adds_values, TN_F32, TN_SHAPE(2, 1001, 11), 1, 0, ALWAYS},
        {"scatter staged", adds_values, TN_F32, TN_SHAPE(2001, 1101), 0, 0, THOROUGH},
        {"scatter staged", adds_values, TN_F32, TN_SHAPE(40, 9001), 1, 0, THOROUGH},
        {"scatter staged", adds_values, TN_F32, TN_SHAPE(20003, 7), 1, 0, THOROUGH},
        {"scatter staged", adds_rows, TN_F32, TN_SHAPE(15001, 9, 1), 1, 0, THOROUGH},
        {"scatter distinct", unsorts, TN_F32, TN_SHAPE(3, 501, 2), 1, 0, THOROUGH},
        {"scatter staged", adds_values, TN_F16, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter staged", adds_values, TN_I8, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter staged", adds_values, TN_BOOL, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter staged", adds_rows, TN_F32, TN_SHAPE(2, 500, 9), 1, 0, THOROUGH},
        {"scatter staged", puts_values, TN_F64, TN_SHAPE(2, 4001), 1, 0, THOROUGH},
        {"scatter staged", puts_values, TN_BF16, TN_SHAPE(500, 3), 0, 0, THOROUGH},
        {"scatter staged", keeps_extremes, TN_F32, TN_SHAPE(2, 2000), 1, 0, THOROUGH},
        {"scatter", counts_values, TN_F32, TN_SHAPE(70001), 0, 0, THOROUGH},
        {"scatter counted", counts_indices, TN_F32, TN_SHAPE(70001), 0, 0, THOROUGH},
        {"scatter sorted", adds_sparsely, TN_F32, TN_SHAPE(2, 1001, 2), 1, 0, THOROUGH},
        {"scatter sorted", adds_sparsely, TN_F16, TN_SHAPE(1001), 0, 0, THOROUGH},
        {"scatter sorted", adds_sparsely, TN_I8, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", puts_sparsely, TN_F32, TN_SHAPE(2, 3001, 2), 1, 0, THOROUGH},
        {"scatter sorted", adds_rows, TN_F32, TN_SHAPE(2, 3000, 100), 1, 0, THOROUGH},
        {"scatter sorted", adds_to_hubs, TN_F32, TN_SHAPE(9001, 60), 0, 0, ALWAYS},
        {"scatter sorted", adds_to_hubs, TN_F16, TN_SHAPE(90001, 3), 0, 0, THOROUGH},
        {"scatter sorted", keeps_extremes, TN_I64, TN_SHAPE(9001, 2), 0, 0, THOROUGH},
        {"scatter claimed", puts_values, TN_F32, TN_SHAPE(2, 10001, 2), 1, 0, THOROUGH},
        {"scatter claimed", adds_rows, TN_F32, TN_SHAPE(2, 9001, 3), 1, 0, THOROUGH},
        {"scatter atomic", adds_rows, TN_F32, TN_SHAPE(2, 9001, 36), 1, 0, THOROUGH}, /* and then a gather */
        {"scatter atomic", adds_rows, TN_I32, TN_SHAPE(2, 50, 36), 1, 0, THOROUGH},
        {"scatter atomic", adds_sparsely, TN_I64, TN_SHAPE(2, 1001), 1, 0, ALWAYS},
        {"scatter atomic", keeps_nans, TN_F32, TN_SHAPE(10001), 0, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

/* Each method wraps negative indices, and reports one that is out of range. */
static void scatters_check_their_indices(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const struct {
        tn_dtype type;
        int64_t places, values;
        bool adds;
    } cases[] = {{TN_F32, 9, 9, true},       {TN_F32, 500, 500, true},      {TN_F32, 90000, 500, true},
                 {TN_I32, 90000, 500, true}, {TN_F32, 20000, 20000, false}, {TN_F32, 40000, 40000, true},
                 {TN_F32, 100, 20001, true}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tn_tensor (*scatter)(tn_tensor, tn_tensor, tn_tensor, int) = cases[i].adds ? tn_scatter_add : tn_scatter;
        tn_tensor size = tn_int(cases[i].places), base = tn_zeros(dev, cases[i].type, TN_SHAPE(cases[i].places));
        tn_tensor own = counting(TN_I64, TN_SHAPE(cases[i].values)), index = tn_remainder(tn_square(own), size);
        assert_same(scatter(base, tn_sub(index, size), tn_int(2), 0), scatter(base, index, tn_int(2), 0), 0);
        for (int64_t bad = -cases[i].places - 1; bad <= cases[i].places; bad += 2 * cases[i].places + 1) {
            tn_tensor result = scatter(base, tn_where(tn_equal(own, tn_int(7)), tn_int(bad), index), tn_int(2), 0);
            double sum;
            assert_int_equal(tn_item(tn_sum(result, TN_ALL), &sum), TN_ERR_INDEX);
        }
    }
}

/* Without NVIDIA's driver, they check the portable kernels. */
static void the_vendor_checks_pass(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn__cl *cl;
    assert_ok(tn__device_cl(dev, &cl));
    assert_ok(tn__cl_check_votes(cl));
    assert_ok(tn__cl_check_chained_scan(cl));
    assert_int_not_equal(tn__cl_path_state(cl, TN__CL_FUNCTIONS), TN_VENDOR_PATH_FAILED);
}

static void miniatures_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"", running_sums, TN_F32, TN_SHAPE(1000), 0, 0, ALWAYS},
        {"", running_sums, TN_F32, TN_SHAPE(101, 3), 0, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(2, 150), 1, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(9, 5), 0, 0, ALWAYS},
        {"", orders_and_values, TN_F32, TN_SHAPE(1000), 0, 0, ALWAYS},
        {"", tops, TN_F32, TN_SHAPE(100), 0, 0, ALWAYS},
        {"", quantiles, TN_F32, TN_SHAPE(600), 0, 0, ALWAYS},
        {"", positions, TN_F32, TN_SHAPE(600), 0, 0, ALWAYS},
        {"", places, TN_F32, TN_SHAPE(50), 0, 0, ALWAYS},
        {"", adds_to_hubs, TN_F32, TN_SHAPE(9001, 1), 0, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(2, 12), 1, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
        {"", adds_values, TN_I64, TN_SHAPE(100), 0, 0, ALWAYS},
        {"", adds_sparsely, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
        {"", puts_values, TN_F32, TN_SHAPE(9001), 0, 0, ALWAYS},
    };
    assert_miniatures_agree(sizeof cases / sizeof *cases, cases);
}

TEST_MAIN(TEST(scans_agree), TEST(sorts_agree), TEST(selections_agree), TEST(searches_agree), TEST(scatters_agree),
          TEST(scatters_check_their_indices), TEST(the_vendor_checks_pass), TEST(miniatures_agree))
