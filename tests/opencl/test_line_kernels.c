/* Each variant of the OpenCL scans, sorts and scatters, against `host`. */
#include "agreement.h"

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

static void sorts_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"sort", orders, TN_F32, TN_SHAPE(300, 5), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(3, 100, 7), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(2, 1792), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(2, 1793), 1, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(9001, 2), 0, 0, ALWAYS},
        {"sort", orders, TN_F32, TN_SHAPE(300007), 0, 0, THOROUGH},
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

/* Thirds do not add up exactly, so the order of duplicates shows. */
static tn_tensor scattered(tn_tensor x, int axis, bool add) {
    tn_tensor index = tn_remainder(tn_cast(x, TN_I64), tn_int(4));
    tn_tensor values = tn_dtype_of(x) >= TN_F16 ? tn_div(x, tn_int(3)) : x;
    return (add ? tn_scatter_add : tn_scatter)(tn_slice_axis(x, 0, 5, axis), index, values, axis);
}

static void puts_values(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, false); }
static void adds_values(tn_tensor x, int axis, tn_tensor *results) { results[0] = scattered(x, axis, true); }

static void adds_rows(tn_tensor x, int axis, tn_tensor *results) {
    tn_tensor line = tn_slice(x, TN_INDEX(tn_at(0), tn_whole(), tn_at(0)));
    tn_tensor index = tn_remainder(tn_cast(line, TN_I64), tn_int(7));
    results[0] = tn_scatter_add(tn_slice_axis(x, 0, 7, axis), index, x, axis);
}

static void scatters_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"scatter searched", adds_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, ALWAYS},
        {"scatter sorted", adds_values, TN_F32, TN_SHAPE(2, 3001, 2), 1, 0, THOROUGH},
        {"scatter sorted", adds_values, TN_F16, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_values, TN_I8, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_values, TN_BOOL, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_rows, TN_F32, TN_SHAPE(2, 500, 9), 1, 0, THOROUGH},
        {"scatter sorted", adds_rows, TN_F32, TN_SHAPE(2, 500, 36), 1, 0, ALWAYS},
        {"scatter atomic", adds_rows, TN_I32, TN_SHAPE(2, 50, 36), 1, 0, THOROUGH},
        {"scatter atomic", adds_values, TN_I64, TN_SHAPE(2, 3001), 1, 0, ALWAYS},
        {"scatter atomic", adds_values, TN_I32, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter searched", puts_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, THOROUGH},
        {"scatter sorted", puts_values, TN_F32, TN_SHAPE(2, 3001, 2), 1, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

static void miniatures_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"", running_sums, TN_F32, TN_SHAPE(1000), 0, 0, ALWAYS},
        {"", running_sums, TN_F32, TN_SHAPE(101, 3), 0, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(2, 150), 1, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(9, 5), 0, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(2, 12), 1, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
        {"", adds_values, TN_I64, TN_SHAPE(100), 0, 0, ALWAYS},
        {"", puts_values, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
    };
    assert_miniatures_agree(sizeof cases / sizeof *cases, cases);
}

TEST_MAIN(TEST(scans_agree), TEST(sorts_agree), TEST(scatters_agree), TEST(miniatures_agree))
