/* The C forms of statistics and searches, at what the cross-check with NumPy cannot see: ties, outputs and errors. */
#include "ops/composite.h"
#include "runtime/device.h"
#include "support/support.h"

static tn_tensor gradient_of(tn_tensor y, tn_tensor x) {
    tn_tensor gradient;
    tn_grad(tn_sum(y, TN_ALL), 1, &x, &gradient);
    return gradient;
}

static void unique_gives_what_is_asked_for(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 3), 7, NAN, 2, 7, NAN, 7), values, indices, inverse, counts;
    assert_ok(tn_unique(x, &values, &indices, NULL, NULL));
    assert_values(values, 2, 7, NAN);
    assert_values(indices, 2, 0, 1);
    assert_ok(tn_unique(x, NULL, NULL, &inverse, &counts));
    assert_shape(inverse, TN_I64, TN_SHAPE(2, 3));
    assert_values(inverse, 1, 2, 0, 1, 2, 1);
    assert_values(counts, 1, 3, 2);
    assert_status(tn_unique(tn_num(1), &values, NULL, NULL, &counts), TN_ERR_ARGUMENT, "tn_unique");
    assert_fails(counts, TN_ERR_ARGUMENT, "tn_unique");
}

static void long_vectors_are_searched(void **state) {
    (void)state;
    tn_tensor sorted = counting(TN_F32, TN_SHAPE(100001)), x = vector_of(TN_F32, -1, 0, 77777, 77777.5, 100000, NAN);
    assert_values(tn_searchsorted(sorted, x, TN_SIDE_RIGHT), 0, 1, 77778, 77778, 100001, 100001);
    if (thorough())
        assert_values(tn_searchsorted(sorted, x, TN_SIDE_LEFT), 0, 0, 77777, 77778, 100000, 100001);
}

static void extremes_of_a_scatter_share_their_gradient(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor base = vector_of(TN_F32, 5, 9, 1), at = vector_of(TN_I32, 0, 0, 1, 0), x = vector_of(TN_F32, 5, 2, 3, 5);
    tn_tensor without = tn_scatter_reduce(base, at, x, 0, TN_SCATTER_MAX, false);
    assert_values(without, 5, 3, 1);
    assert_values(gradient_of(without, x), 0.5, 0, 1, 0.5);
    assert_values(gradient_of(without, base), 0, 0, 1);
    assert_near(gradient_of(tn_scatter_reduce(base, at, x, 0, TN_SCATTER_MAX, true), base), 1e-7, 1.0 / 3, 1, 1);
    assert_values(tn_scatter_reduce(vector_of(TN_U8, 0, 9), vector_of(TN_I64, 0), tn_int(1), 0, TN_SCATTER_MEAN, true),
                  0.5, 9);
    double value;
    tn_tensor outside = tn_scatter_reduce(base, vector_of(TN_I64, 3), tn_num(1), 0, TN_SCATTER_MIN, true);
    assert_status(tn_item(tn_sum(outside, TN_ALL), &value), TN_ERR_INDEX, "out of range");
}

static void statistics_of_a_table_with_gaps(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 3), 1e30, NAN, 3e30, NAN, NAN, NAN);
    assert_near(tn_nanstd(x, TN_AXES(1), 0), 1e-6, 1e30, NAN);
    assert_near(gradient_of(tn_nanstd(x, TN_AXES(1), 0), x), 1e-6, -0.5, 0, 0.5, 0, 0, 0);
    assert_values(tn_percentile(vector_of(TN_I32, 4, 1, 2), TN_ALL, 75), 3);
    assert_values(tn_quantiles(vector_of(TN_F32, 4, 1, 2), TN_ALL, DOUBLES(0, 0.25)), 1, 1.5);
    assert_values(tn_around(vector_of(TN_F32, 3e38, 0.125), 2), 3e38F, 0.12F);
    assert_values(tn_around(vector_of(TN_F32, 3), -99), 0);
    assert_values(tn_cov(tensor_of(TN_I32, TN_SHAPE(2, 2), 2e9, 2e9 + 2, 4, 0), 1), 2, -4, -4, 8);
    tn_tensor xp = vector_of(TN_F32, 0, 1, 1), fp = vector_of(TN_F32, 2, 4, 8);
    assert_values(tn_interp(vector_of(TN_F32, 0, 0.25, 0.75, 1, 1.5, 2.75, 3), vector_of(TN_F32, 0, 1, 2, 3),
                            vector_of(TN_F32, 5, INFINITY, INFINITY, 7), TN_NONE, TN_NONE),
                  5, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, 7);
    assert_values(tn_interp(vector_of(TN_F32, -INFINITY, 0.5, 1, INFINITY, NAN), xp, fp, TN_NONE, TN_NONE), 2, 3, 8, 8,
                  NAN);
}

/* Each edge, its two neighbours, and what lies in no bin. */
static void even_bins_are_found_as_a_search_finds_them(void **state) {
    (void)state;
    static const double ranges[][3] = {{-0.3, 0.7, 10},  {0, 1, 1},           {1000, 1001, 100}, {-1e-20, 3e-20, 4097},
                                       {1, 1.00001, 50}, {-1e38, 1e38, 1000}, {0.1, 1e6, 60000}};
    bool *spares = &dev->backend->preferences.spare_arithmetic, usual = *spares;
    for (size_t i = 0; i < (on_host() || thorough() ? 2 * sizeof ranges / sizeof *ranges : 1); i++) {
        const double *range = ranges[i / 2];
        tn_tensor edges = tn_linspace(dev, i % 2 ? TN_F64 : TN_F32, range[0], range[1], (int64_t)range[2] + 1),
                  found[2];
        tn_tensor x =
            tn_concat(TN_TENSORS(edges, tn_nextafter(edges, tn_num(INFINITY)), tn_nextafter(edges, tn_num(-INFINITY)),
                                 vector_of(TN_F32, NAN, INFINITY, -INFINITY, 0)),
                      0);
        *spares = true;
        tn__enter("a test");
        found[0] = tn__even_histogram(x, (int64_t)range[2], range[0], range[1], TN_NONE, &found[1]);
        tn_status status = tn__leave_many(TN_OK, 2, found);
        *spares = usual;
        assert_ok(status);
        assert_same(found[1], edges, 0);
        assert_same(found[0], tn_histogram(x, edges, TN_NONE), 0);
    }
}

static void misuse_is_named(void **state) {
    (void)state;
    tn_tensor v = vector_of(TN_F32, 3, 1, NAN), m = counting(TN_I32, TN_SHAPE(2, 2)), grids[2];
    assert_fails(tn_quantile(v, TN_ALL, 50), TN_ERR_ARGUMENT, "tn_quantile: q must be from 0 to 1, not 50");
    assert_fails(tn_quantiles(v, TN_ALL, 0, NULL), TN_ERR_ARGUMENT, "empty or NULL");
    assert_fails(tn_nanvar(v, TN_ALL, NAN), TN_ERR_ARGUMENT, "tn_nanvar: the correction");
    assert_fails(tn_searchsorted(m, v, TN_SIDE_LEFT), TN_ERR_SHAPE, "only a vector can be searched, not i32[2,2]");
    assert_fails(tn_bincount(v, TN_NONE, 0), TN_ERR_TYPE, "f32[3] is not a vector of integers");
    assert_fails(tn_cross(v, m, -1), TN_ERR_SHAPE, "axis -1 of i32[2,2] does not have size 3");
    assert_fails(tn_interp(v, v, m, TN_NONE, TN_NONE), TN_ERR_SHAPE, "not f32[3] and i32[2,2]");
    assert_fails(tn_scatter_reduce(v, v, v, 0, TN_SCATTER_MAX, true), TN_ERR_TYPE, "tn_scatter_reduce: indices must");
    assert_fails(tn_vstack(TN_TENSORS(v, tn_matmul(v, m))), TN_ERR_SHAPE, "tn_matmul");
    assert_status(tn_meshgrid(TN_TENSORS(v, tn_matmul(v, m)), TN_INDEXING_IJ, grids), TN_ERR_SHAPE, "tn_matmul");
    if (!thorough())
        skip();
    assert_fails(tn_histogram(m, v, TN_NONE), TN_ERR_ARGUMENT, "the edges fall");
    assert_fails(tn_histogram(m, vector_of(TN_I32, 0, 9), v), TN_ERR_SHAPE, "the weights f32[3] do not have the shape");
    assert_fails(tn_histogram_bin_edges(v, 3, 0, NAN), TN_ERR_ARGUMENT, "is not a finite range");
    double value;
    assert_status(tn_item(tn_sum(tn_bincount(vector_of(TN_I8, -2), TN_NONE, 0), TN_ALL), &value), TN_ERR_INDEX,
                  "out of range");
}

TEST_MAIN(TEST(unique_gives_what_is_asked_for), TEST(long_vectors_are_searched),
          TEST(extremes_of_a_scatter_share_their_gradient), TEST(statistics_of_a_table_with_gaps),
          TEST(even_bins_are_found_as_a_search_finds_them), TEST(misuse_is_named))
