/* Convolutions large enough to reach every tile, split and matrix unit, against a plain loop. Elements are small
 * integers, so each sum is exact in any order, and results must be equal. */
#include "support/support.h"

#include "runtime/device.h"

typedef struct sizes {
    int64_t batch, channels, height, width, filters, rows, columns, stride, padding, dilation, groups;
} sizes;

static const sizes cases[] = {
    {3, 16, 10, 12, 24, 3, 3, 2, 1, 1, 1},     /* phases of unequal taps */
    {2, 16, 11, 13, 24, 3, 3, 2, 1, 1, 1},     /* phases of unequal sizes */
    {2, 16, 7, 4, 8, 4, 2, 3, 1, 1, 1},        /* the same, and some have one pixel */
    {2, 64, 19, 17, 72, 3, 3, 1, 1, 1, 1},     /* edges of tiles */
    {4, 128, 14, 14, 256, 1, 1, 1, 0, 1, 1},   /* a plain product */
    {2, 64, 12, 12, 128, 1, 1, 2, 0, 1, 1},    /* phases without taps */
    {2, 32, 15, 13, 32, 3, 2, 2, 2, 2, 1},     /* strides that phases do not take up */
    {2, 3, 40, 36, 64, 7, 7, 2, 3, 1, 1},      /* a stem, whose channels make no run */
    {16, 1, 28, 28, 32, 3, 3, 1, 1, 1, 1},     /* a long sum for few weights */
    {2, 64, 8, 12, 96, 3, 3, 2, 1, 1, 4},      /* groups and phases */
    {2, 48, 9, 9, 48, 1, 1, 1, 0, 1, 2},       /* groups of a plain product */
    {1, 256, 3, 3, 40, 3, 3, 1, 0, 1, 1},      /* one pixel */
    {2, 20, 11, 9, 1, 3, 3, 1, 1, 1, 1},       /* one filter */
    {3, 32, 21, 18, 32, 3, 3, 2, 1, 1, 32},    /* depthwise */
    {2, 5, 17, 19, 15, 5, 3, 1, 2, 2, 5},      /* depthwise, with three filters each */
    {2, 140, 13, 19, 140, 7, 5, 1, 3, 1, 140}, /* large depthwise filters, and more channels than a tile has */
    {2, 3, 11, 75, 3, 5, 5, 1, 6, 1, 3},       /* few channels, and padding beyond the taps */
    {2, 1, 70, 67, 1, 7, 3, 1, 2, 1, 1},       /* one channel */
    {1, 1, 9, 40, 1, 2, 4, 3, 1, 2, 1},        /* the same, with gaps */
    {2, 6, 25, 27, 6, 3, 4, 2, 1, 1, 6},       /* enough pixels for a convolution of each phase */
    {2, 4, 37, 38, 6, 2, 5, 3, 2, 1, 2},       /* the same, and some phases have no taps */
};

static tn_tensor integers(tn_dtype type, tn_shape shape, uint64_t seed, const double **values) {
    size_t count = (size_t)(shape.size[0] * shape.size[1] * shape.size[2] * shape.size[3]);
    double *whole = values_of(seeded(TN_F32, shape, seed, -2.49, 2.49));
    for (size_t i = 0; i < count; i++)
        whole[i] = round(whole[i]);
    *values = whole;
    return tensor_from(type, shape, count, whole);
}

/* Adds every term of y, and of the gradients of x and of the weight, to `sums`, given x, the weight and y's cotangent.
 */
static void add_terms(const sizes *s, const tn_shape *y, const double *const given[3], double *const sums[3]) {
    int64_t inner = s->channels / s->groups, taps = s->rows * s->columns, pixels = y->size[2] * y->size[3];
    for (int64_t out = 0; out < s->batch * s->filters * pixels; out++) {
        int64_t q = out % y->size[3], p = out % pixels / y->size[3], k = out / pixels % s->filters;
        int64_t first = out / pixels / s->filters * s->channels + k / (s->filters / s->groups) * inner;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t h = p * s->stride - s->padding + tap / s->columns * s->dilation;
            int64_t w = q * s->stride - s->padding + tap % s->columns * s->dilation;
            for (int64_t c = 0; c < inner && h >= 0 && h < s->height && w >= 0 && w < s->width; c++) {
                int64_t in = ((first + c) * s->height + h) * s->width + w, weight = (k * inner + c) * taps + tap;
                sums[0][out] += given[0][in] * given[1][weight];
                sums[1][in] += given[2][out] * given[1][weight];
                sums[2][weight] += given[2][out] * given[0][in];
            }
        }
    }
}

static void check_case(const sizes *s, tn_dtype type) {
    const double *given[3];
    tn_tensor factors[] = {
        integers(type, TN_SHAPE(s->batch, s->channels, s->height, s->width), 1, &given[0]),
        integers(type, TN_SHAPE(s->filters, s->channels / s->groups, s->rows, s->columns), 2, &given[1])};
    tn_conv_options options;
    tn_conv_defaults(&options, sizeof options);
    options.stride = TN_SHAPE(s->stride);
    options.padding = TN_SHAPE(s->padding);
    options.dilation = TN_SHAPE(s->dilation);
    options.groups = s->groups;
    tn_tensor results[3] = {tn_conv2d_with(factors[0], factors[1], TN_NONE, &options)};
    tn_shape shape = tn_shape_of(results[0]);
    assert_ok(tn_vjp(results[0], integers(type, shape, 3, &given[2]), 2, factors, results + 1));
    assert_ok(tn_eval(3, results));

    double *sums[3];
    for (int i = 0; i < 3; i++)
        sums[i] = scratch_memory((size_t)tn_count(results[i]) * sizeof(double));
    add_terms(s, &shape, given, sums);
    for (int i = 0; i < 3; i++)
        assert_same(results[i], tensor_from(type, tn_shape_of(results[i]), (size_t)tn_count(results[i]), sums[i]), 0);
}

static void check_cases(tn_dtype type, tn_precision precision) {
    if (!thorough())
        skip();
    assert_ok(tn_set_precision(dev, precision));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_case(&cases[i], type);
}

static void exact_in_f32(void **state) { (void)state, check_cases(TN_F32, TN_PRECISION_F32); }
static void exact_in_f64(void **state) { (void)state, check_cases(TN_F64, TN_PRECISION_F32); }
static void exact_in_f16(void **state) { (void)state, check_cases(TN_F16, TN_PRECISION_F32); }
static void exact_in_bf16(void **state) { (void)state, check_cases(TN_BF16, TN_PRECISION_F32); }
static void exact_in_split_precision(void **state) { (void)state, check_cases(TN_F32, TN_PRECISION_SPLIT); }

static void exact_with_the_channels_padded_for_matrix_units(void **state) {
    (void)state;
    if (!on_host())
        skip();
    dev->backend->preferences.half_units = true;
    check_cases(TN_F16, TN_PRECISION_F32);
    tn_tensor x = seeded(TN_F16, TN_SHAPE(2, 3, 5, 4), 1, -1, 1), w = seeded(TN_F16, TN_SHAPE(3, 5, 2, 3), 2, -1, 1);
    tn_tensor padded = tn_conv_transpose2d(x, w, TN_NONE);
    dev->backend->preferences.half_units = false;
    assert_same(padded, tn_conv_transpose2d(x, w, TN_NONE), 1e-3);
}

static void a_residual_block_fuses_into_its_convolution(void **state) {
    (void)state;
    tn_tensor x = tn_permute(seeded(TN_F32, TN_SHAPE(2, 4, 4, 8), 1, -1, 1), TN_AXES(0, 3, 1, 2));
    tn_tensor w = seeded(TN_F32, TN_SHAPE(8, 8, 1, 1), 2, -1, 1), v = seeded(TN_F32, TN_SHAPE(8), 3, 1, 2);
    tn_tensor y = tn_expr(dev, "relu(batch_norm(conv2d(x, w, v), v, v, v, v) + x)", "x, w, v", TN_TENSORS(x, w, v));
    assert_int_equal(kernels_for(y), 1);
    assert_same(y,
                tn_expr(dev,
                        "relu(einsum('nchw,kc->nkhw', x, w[..., 0, 0]) * (v / sqrt(v + 1e-5))[:, None, None] + v[:, "
                        "None, None] + x)",
                        "x, w, v", TN_TENSORS(x, w, v)),
                1e-5);
}

/* As a matrix whose rows are the windows, which the definition gives. */
static void adaptive_windows_of_any_size_average_their_elements(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const int64_t lengths[][2] = {{56, 5}, {15, 4}, {29, 15}, {5, 13}, {12, 4}, {1201, 1000}};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        int64_t size = lengths[i][0], count = lengths[i][1];
        double *shares = scratch_memory((size_t)(size * count) * sizeof *shares);
        for (int64_t window = 0; window < count; window++) {
            int64_t start = window * size / count, end = ((window + 1) * size + count - 1) / count;
            for (int64_t at = 0; at < size; at++)
                shares[window * size + at] = at >= start && at < end ? 1 / (double)(end - start) : 0;
        }
        tn_tensor matrix = tensor_from(TN_F32, TN_SHAPE(count, size), (size_t)(size * count), shares), gradient;
        tn_tensor x = seeded(TN_F32, TN_SHAPE(2, 3, size), 1, -1, 1),
                  means = tn_adaptive_avg_pool1d(x, TN_SHAPE(count));
        tn_tensor cotangent = seeded(TN_F32, TN_SHAPE(2, 3, count), 2, -1, 1);
        assert_ok(tn_vjp(means, cotangent, 1, &x, &gradient));
        assert_same(means, tn_matmul(x, tn_transpose(matrix)), 1e-5);
        assert_same(gradient, tn_matmul(cotangent, matrix), 1e-5);
    }
}

TEST_MAIN(TEST(adaptive_windows_of_any_size_average_their_elements), TEST(a_residual_block_fuses_into_its_convolution),
          TEST(exact_in_f32), TEST(exact_in_f64), TEST(exact_in_f16), TEST(exact_in_bf16),
          TEST(exact_in_split_precision), TEST(exact_with_the_channels_padded_for_matrix_units))
