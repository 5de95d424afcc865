/* Matrix products and convolutions on the host, at the edges of their blocks, against plain loops. */
#include "host/arrays.h"

#include "base/memory.h"
#include "ops/primitive.h"

static tn_tensor product_of(array a, array b) {
    tn__enter(__func__);
    return tn__leave(tn__matmul(a.tensor, b.tensor, tn__widened(tn_dtype_of(a.tensor))));
}

/* `sizes` are the batch, m, k and n. The product is checked alone, with a program after it, and stored transposed. */
static void check_product(tn_dtype type, const int64_t sizes[4], arrangement left, arrangement right) {
    int64_t batches = sizes[0], m = sizes[1], k = sizes[2], n = sizes[3], count = batches * m * n;
    int low = type == TN_BOOL ? 0 : -3, high = type == TN_BOOL ? 1 : 3;
    array a = array_on(team, type, batches > 1 ? TN_SHAPE(batches, m, k) : TN_SHAPE(m, k), left, low, high);
    array b = array_on(team, type, batches > 1 ? TN_SHAPE(batches, k, n) : TN_SHAPE(k, n), right, low, high);
    array bias = array_on(team, TN_F64, TN_SHAPE(n), DENSE, -9, 9);
    double *plain = zeroed_doubles(count), *biased = zeroed_doubles(count);
    for (int64_t line = 0; line < batches * m; line++)
        for (int64_t j = 0; j < k; j++)
            for (int64_t column = 0; column < n; column++)
                plain[line * n + column] += a.values[line * k + j] * b.values[(line / m * k + j) * n + column];
    for (int64_t i = 0; i < count; i++) {
        plain[i] = type == TN_BOOL ? plain[i] != 0 : type == TN_I8 ? (int8_t)(int64_t)plain[i] : plain[i];
        biased[i] = fmax(plain[i] + bias.values[i % n], 0);
    }
    assert_array(product_of(a, b), 0, (size_t)count, plain);
    assert_array(tn_relu(tn_add(product_of(a, b), bias.tensor)), 0, (size_t)count, biased);

    tn_tensor transposed =
        tn_positive(tn_add(tn_swapaxes(product_of(a, b), -1, -2), tn_expand_dims(bias.tensor, TN_AXES(1))));
    assert_ok(tn_eval(1, &transposed));
    assert_array(tn_relu(tn_swapaxes(transposed, -1, -2)), 0, (size_t)count, biased);
}

static void multiplies_every_arrangement_and_type(void **state) {
    (void)state;
    const int64_t sizes[][4] = {{1, 1, 1, 1},     {1, 2, 0, 3},     {1, 5, 7, 3},     {4, 9, 33, 17},
                                {1, 1, 300, 130}, {1, 130, 300, 1}, {1, 70, 210, 83}, {1, 3, 5, 1100}};
    const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_BF16, TN_I8, TN_I32, TN_I64, TN_BOOL};
    for (size_t s = 0; s < TN__COUNT(sizes); s++)
        for (size_t way = 0; way < 25; way++)
            check_product(way % 2 ? TN_F32 : types[way / 2 % 8], sizes[s], (arrangement)(way / 5),
                          (arrangement)(way % 5));
}

static void multiplies_in_blocks_and_slices(void **state) {
    (void)state;
    const int64_t sizes[][4] = {{1, 261, 70, 530}, {1, 9, 40001, 7}, {1, 1, 70001, 1}, {17, 2, 33001, 2},
                                {1, 4200, 3, 35},  {1, 1, 900, 700}, {3, 33, 1500, 40}};
    for (size_t s = 0; s < TN__COUNT(sizes); s++) {
        check_product(TN_F32, sizes[s], DENSE, TRANSPOSED);
        check_product(TN_F16, sizes[s], TRANSPOSED, DENSE);
    }
    array a = array_on(team, TN_F32, TN_SHAPE(9, 40001), DENSE, 0, 1);
    assert_false(runs_as(tn_matmul(a.tensor, tn_transpose(a.tensor)), " 1 slices"));
}

static void long_sums_keep_growing(void **state) {
    (void)state;
    tn_tensor ones = tn_ones(dev, TN_F32, TN_SHAPE(1, 25000000));
    assert_values(tn_matmul(ones, tn_transpose(ones)), 25000000);
}

typedef struct layer {
    int64_t images, height, width, channels, filters, r, s;
    tn__convolution convolution;
} layer;

static void check_result(const layer *given, tn__convolution_result result, array a, array b, array like,
                         double *expected) {
    tn__convolution convolution = given->convolution;
    convolution.result = (int32_t)result;
    convolution.taps[0] = (int32_t)given->r, convolution.taps[1] = (int32_t)given->s;
    for (int fused = 0; fused < 2; fused++) {
        tn__enter(__func__);
        tn_tensor product = tn__convolve(a.tensor, b.tensor, &convolution, tn_shape_of(like.tensor),
                                         tn__widened(tn_dtype_of(a.tensor)));
        product = tn__leave(fused ? tn_sub(product, like.tensor) : product);
        for (int64_t i = 0; fused && i < like.count; i++)
            expected[i] -= like.values[i];
        assert_array(product, 0, (size_t)like.count, expected);
    }
}

static void check_layer(tn_dtype type, const layer *l) {
    const tn__convolution *c = &l->convolution;
    int64_t p = (l->height + 2 * c->padding[0] - (l->r - 1) * c->dilation[0] - 1) / c->stride[0] + 1;
    int64_t q = (l->width + 2 * c->padding[1] - (l->s - 1) * c->dilation[1] - 1) / c->stride[1] + 1;
    int64_t depth = l->channels / c->groups, taps = l->r * l->s;
    array x = array_on(team, type, TN_SHAPE(l->images, l->height, l->width, l->channels), DENSE, -3, 3);
    array w = array_on(team, type, TN_SHAPE(l->filters, l->r, l->s, depth), DENSE, -3, 2);
    array y = array_on(team, type, TN_SHAPE(l->images, p, q, l->filters), DENSE, -2, 4);
    double *dx = zeroed_doubles(x.count), *dw = zeroed_doubles(w.count), *out = zeroed_doubles(y.count);
    for (int64_t at = 0; at < y.count; at++) {
        int64_t filter = at % l->filters, pixel = at / l->filters, group = filter / (l->filters / c->groups);
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t line = pixel / q % p * c->stride[0] - c->padding[0] + tap / l->s * c->dilation[0];
            int64_t column = pixel % q * c->stride[1] - c->padding[1] + tap % l->s * c->dilation[1];
            if (line < 0 || line >= l->height || column < 0 || column >= l->width)
                continue;
            int64_t from = ((pixel / q / p * l->height + line) * l->width + column) * l->channels + group * depth;
            for (int64_t i = 0, weight = (filter * taps + tap) * depth; i < depth; i++) {
                out[at] += x.values[from + i] * w.values[weight + i];
                dx[from + i] += y.values[at] * w.values[weight + i];
                dw[weight + i] += x.values[from + i] * y.values[at];
            }
        }
    }
    check_result(l, TN__CONVOLUTION_OUTPUT, x, w, y, out);
    check_result(l, TN__CONVOLUTION_INPUT, y, w, x, dx);
    check_result(l, TN__CONVOLUTION_WEIGHT, x, y, w, dw);
}

#define GEOMETRY(down, across, top, left, spread, count)                                                               \
    { .stride = {down, across}, .padding = {top, left}, .dilation = {spread, 1 + (spread) / 3}, .groups = (count) }

static void convolves_in_all_three_directions(void **state) {
    (void)state;
    const layer layers[] = {
        {2, 5, 6, 3, 4, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 1)},       {1, 31, 29, 3, 20, 7, 7, GEOMETRY(2, 2, 3, 3, 1, 1)},
        {3, 9, 8, 24, 40, 1, 1, GEOMETRY(1, 1, 0, 0, 1, 1)},     {2, 9, 8, 6, 10, 1, 1, GEOMETRY(1, 1, 0, 0, 1, 2)},
        {2, 9, 8, 5, 7, 1, 1, GEOMETRY(2, 2, 0, 0, 1, 1)},       {2, 14, 13, 6, 9, 2, 3, GEOMETRY(3, 2, 4, 0, 3, 3)},
        {1, 7, 7, 130, 70, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 1)},    {4, 40, 41, 1, 8, 3, 3, GEOMETRY(1, 1, 0, 0, 1, 1)},
        {2, 17, 16, 3, 18, 4, 4, GEOMETRY(4, 4, 0, 0, 1, 1)},    {2, 23, 19, 19, 19, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 19)},
        {1, 8, 9, 600, 600, 3, 2, GEOMETRY(2, 3, 1, 2, 2, 600)}, {2, 6, 6, 4, 8, 3, 3, GEOMETRY(1, 2, 1, 1, 1, 4)},
        {1, 1, 1, 2, 3, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 1)},       {0, 4, 4, 2, 3, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 1)},
        {0, 4, 4, 2, 2, 3, 3, GEOMETRY(1, 1, 1, 1, 1, 2)},       {1, 15, 14, 32, 48, 3, 3, GEOMETRY(2, 2, 1, 1, 2, 2)},
        {2, 12, 13, 5, 27, 3, 2, GEOMETRY(1, 1, 4, 3, 3, 1)},    {5, 9, 7, 33, 50, 2, 3, GEOMETRY(1, 1, 0, 1, 1, 1)},
    };
    const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_BF16};
    for (size_t i = 0; i < TN__COUNT(layers); i++)
        for (size_t t = 0; t < TN__COUNT(types); t++)
            check_layer(types[t], &layers[i]);
}

TEST_MAIN(TEAM_TEST(multiplies_every_arrangement_and_type), TEAM_TEST(multiplies_in_blocks_and_slices),
          TEST(long_sums_keep_growing), TEAM_TEST(convolves_in_all_three_directions))
