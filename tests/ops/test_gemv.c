/* Rows times half-precision or quantised weights, against the same weights unpacked and summed in doubles. */
#include "backend/host/host.h"
#include "runtime/device.h"
#include "support/support.h"

#include <string.h>

enum { LINES = 67 }; /* which fill no whole band */

static const struct {
    int64_t elements, bytes;
} blocks[] = {{0, 0}, {32, 34}, {32, 18}, {32, 20}, {32, 22}, {32, 24}, {256, 144}, {256, 176}, {256, 210}};

/* Every bit is random, but for the top one of each exponent, wherever a format has its f16. */
static tn_tensor random_weights(tn_quantization format, int64_t depth, uint64_t seed) {
    size_t block = (size_t)blocks[format].bytes, bytes = (size_t)(LINES * depth / blocks[format].elements) * block;
    uint8_t *data = scratch_memory(bytes);
    assert_ok(tn_read(seeded(TN_U8, TN_SHAPE((int64_t)bytes), seed, 0, 256), data, bytes));
    for (uint8_t *at = data; at < data + bytes; at += block)
        at[1] &= 0xbf, at[3] &= 0xbf, at[block - 1] &= 0xbf;
    return tn_from_quantized(dev, format, TN_SHAPE(LINES, depth), data, bytes);
}

static void count_kernels(const char *kernel, double seconds, void *counts) {
    (void)seconds;
    ((int *)counts)[0] += strncmp(kernel, "gemv", 4) == 0;
    ((int *)counts)[1] += strncmp(kernel, "quantised matmul", 16) == 0;
}

/* `y` must come from the kernel, and be x @ transpose(w) within the rounding of f32 sums and of its own type.
 * The GEMM rounds the weights to that type too. */
static void check_product(tn_tensor y, tn_tensor x, tn_tensor w) {
    int launches[2] = {0};
    assert_ok(tn_profile(dev, count_kernels, launches));
    const double *got = values_of(y);
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_int_equal(launches[0] + launches[1], 1);

    const double *rows = values_of(x), *lines = values_of(tn_copy(launches[1] ? tn_cast(w, tn_dtype_of(y)) : w));
    double rounding = tn_dtype_of(y) == TN_F16 ? 0x1p-11 : tn_dtype_of(y) == TN_BF16 ? 0x1p-8 : 0;
    int64_t depth = tn_size(w, 1);
    assert_int_equal(tn_count(y), tn_count(x) / depth * LINES);
    for (int64_t i = 0; i < tn_count(y); i++) {
        double sum = 0, size = 0;
        for (int64_t k = 0; k < depth; k++) {
            double term = rows[i / LINES * depth + k] * lines[i % LINES * depth + k];
            sum += term, size += fabs(term);
        }
        if (!(fabs(got[i] - sum) <= 5e-7 * size + rounding * fabs(sum)))
            fail_msg("element %d is %.9g, not %.9g", (int)i, got[i], sum);
    }
}

static void check_linear(tn_dtype type, int64_t rows, tn_tensor w) {
    tn_tensor x = seeded(type, TN_SHAPE(rows, tn_size(w, 1)), 1, -0.125, 0.125);
    check_product(tn_linear(x, rows > 1 ? tn_cast(w, type) : w, TN_NONE), x, w);
}

static void every_format(void **state) {
    (void)state;
    check_linear(TN_F32, 3, random_weights(TN_QUANT_Q4_0, 1120, 1));
    if (!thorough())
        skip();
    for (tn_quantization format = TN_QUANT_Q8_0; format <= TN_QUANT_Q6_K; format++) {
        check_linear(TN_F32, 2, random_weights(format, blocks[format].elements, 2));
        check_linear(TN_F16, 1, random_weights(format, 11 * blocks[format].elements, 3));
    }
    for (tn_dtype type = TN_F16; type <= TN_BF16; type++) {
        check_linear(type, 1, seeded(type, TN_SHAPE(LINES, 96), 2, -1, 1));
        check_linear(TN_F32, 1, seeded(type, TN_SHAPE(LINES, 4128), 2, -1, 1));
    }
}

/* Depths that end within a tile's step, and that are long enough to be split. */
static void many_rows_in_every_format(void **state) {
    (void)state;
    check_linear(TN_F32, 65, random_weights(TN_QUANT_Q4_0, 96, 1));
    if (!thorough())
        skip();
    for (tn_quantization format = TN_QUANT_Q8_0; format <= TN_QUANT_Q6_K; format++) {
        check_linear(format % 2 ? TN_F32 : TN_BF16, 33, random_weights(format, blocks[format].elements * 3, 2));
        check_linear(TN_F16, 66, random_weights(format, blocks[format].elements == 32 ? 2848 : 2816, 3));
    }
    tn_tensor w = random_weights(TN_QUANT_Q5_1, 64, 4), all = seeded(TN_F16, TN_SHAPE(40 * 64 + 1), 1, -1, 1);
    assert_ok(tn_eval(1, &all));
    tn_tensor unaligned = tn_reshape(tn_slice_axis(all, 1, tn_count(all), 0), TN_SHAPE(40, 64));
    check_product(tn_linear(unaligned, tn_cast(w, TN_F16), TN_NONE), unaligned, w);
    tn_tensor wide = tn_linear(unaligned, w, TN_NONE); /* in f32, so no weight may be rounded */
    check_product(wide, unaligned, w);
}

static void rows_of_any_magnitude(void **state) {
    (void)state;
    tn_tensor w = random_weights(TN_QUANT_Q4_0, 1120, 1), x = seeded(TN_F32, TN_SHAPE(3, 1120), 1, -1, 1);
    tn_tensor scaled = tn_mul(x, tn_from(dev, TN_F32, TN_SHAPE(3, 1), (float[]){1e-25F, 0, 1e30F}));
    check_product(tn_linear(scaled, w, TN_NONE), scaled, w);
    tn_tensor extremes = tn_mul(tn_sign(x), tn_num(2 - 0x1p-23));
    check_product(tn_linear(extremes, w, TN_NONE), extremes, w);

    assert_ok(tn_assign_slice(x, TN_INDEX(tn_at(0), tn_at(5)), tn_num(INFINITY)));
    assert_ok(tn_assign_slice(x, TN_INDEX(tn_at(2), tn_at(1119)), tn_num(NAN)));
    const double *got = values_of(tn_linear(x, w, TN_NONE));
    for (int i = 0; i < 3 * LINES; i++)
        assert_int_equal(isfinite(got[i]) != 0, i / LINES == 1);
}

static void every_format_in_the_portable_loops(void **state) {
    if (!on_host())
        skip();
    tn_device *usual = dev;
    assert_ok(tn_open("host", &dev));
    ((tn__host *)dev->backend)->loops = &tn__host_portable_loops;
    if (thorough())
        many_rows_in_every_format(state);
    every_format(state);
    tn_close(dev);
    dev = usual;
}

static void operands_may_be_views_and_casts(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor w = random_weights(TN_QUANT_Q4_1, 64, 1), all = seeded(TN_F32, TN_SHAPE(64, 3), 1, -1, 1);
    tn_tensor unaligned = tn_slice_axis(tn_ravel(all), 3, 67, 0), halves = seeded(TN_F16, TN_SHAPE(1, 64), 2, -1, 1);
    check_product(tn_transpose(tn_matmul(w, all)), tn_transpose(all), w);
    check_product(tn_matmul(w, unaligned), unaligned, w);
    check_product(tn_linear(halves, tn_cast(w, TN_F16), TN_NONE), halves, w);

    tn_tensor flat = seeded(TN_BF16, TN_SHAPE((int64_t)LINES * 64), 3, -1, 1);
    tn_tensor matrix = tn_reshape(flat, TN_SHAPE(LINES, 64));
    check_product(tn_linear(unaligned, matrix, TN_NONE), unaligned, matrix);
}

/* Each of these differs from its source, so to read that instead would give other numbers. */
static void other_views_and_casts_keep_their_meaning(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor w = seeded(TN_F16, TN_SHAPE(64, 64), 1, -4, 4), x = seeded(TN_F32, TN_SHAPE(1, 64), 2, -1, 1);
    tn_tensor codes = tn_quantize(w, TN_QUANT_Q8_0), wide = tn_cast(w, TN_F32);
    tn_tensor forms[] = {tn_transpose(w),
                         tn_transpose(codes),
                         tn_flip(codes, TN_AXES(1)),
                         tn_cast(tn_cast(w, TN_BF16), TN_F32),
                         tn_cast(tn_cast(codes, TN_BF16), TN_F32),
                         tn_cast(tn_cast(wide, TN_I8), TN_F32),
                         tn_reshape(tn_transpose(tn_reshape(w, TN_SHAPE(32, 128))), TN_SHAPE(64, 64))};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        assert_same(tn_linear(x, forms[i], TN_NONE),
                    tn_reshape(tn_sum(tn_mul(forms[i], x), TN_AXES(1)), TN_SHAPE(1, 64)), 1e-4);
}

static void what_follows_shares_the_kernel_and_gradients_flow(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor w = seeded(TN_F16, TN_SHAPE(LINES, 32), 1, -1, 1), x = seeded(TN_F32, TN_SHAPE(1, 32), 2, -1, 1);
    tn_tensor bias = seeded(TN_F32, TN_SHAPE(LINES), 3, -1, 1), y = tn_relu(tn_linear(x, w, bias)), gradients[2];
    assert_int_equal(kernels_for(y), 1);
    assert_same(tn_ravel(y), tn_relu(tn_add(tn_sum(tn_mul(w, x), TN_AXES(1)), bias)), 1e-5);
    assert_ok(tn_grad(tn_sum(tn_linear(x, w, TN_NONE), TN_ALL), 2, (tn_tensor[]){x, w}, gradients));
    assert_same(gradients[0], tn_sum(tn_cast(w, TN_F32), TN_KEEP_AXES(0)), 1e-5);
    assert_same(gradients[1], tn_broadcast_to(tn_cast(x, TN_F16), tn_shape_of(w)), 0);
}

static tn_tensor alone(tn_tensor x, tn_tensor w) {
    tn_tensor y = tn_linear(x, w, TN_NONE);
    assert_ok(tn_eval(1, &y));
    return y;
}

static void check_pair(tn_tensor x, tn_tensor w, tn_tensor other_x, tn_tensor other_w, uint64_t kernels) {
    tn_tensor y = tn_sub(tn_linear(x, w, TN_NONE), tn_linear(other_x, other_w, TN_NONE));
    assert_int_equal(kernels_for(y), kernels);
    assert_same(y, tn_sub(alone(x, w), alone(other_x, other_w)), 0);
}

static void two_like_products_of_one_row_share_a_kernel(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1, 256), 1, -1, 1), two = seeded(TN_F32, TN_SHAPE(2, 256), 2, -1, 1);
    tn_tensor halves = seeded(TN_F16, TN_SHAPE(LINES, 256), 3, -1, 1), codes = random_weights(TN_QUANT_Q5_K, 256, 1);
    check_pair(x, halves, x, seeded(TN_F16, tn_shape_of(halves), 4, -1, 1), 1);
    check_pair(two, codes, two, random_weights(TN_QUANT_Q5_K, 256, 2), 1);
    check_pair(x, halves, x, seeded(TN_BF16, tn_shape_of(halves), 4, -1, 1), 2);
    check_pair(x, codes, x, random_weights(TN_QUANT_Q4_K, 256, 2), 2);
    for (int64_t row = 0; row < 2; row++)
        check_pair(tn_slice_axis(two, 0, 1, 0), halves, tn_slice_axis(two, row, row + 1, 0), halves, 2);
}

static void a_product_is_written_into_its_slice(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1, 32), 1, -1, 1), w = seeded(TN_F16, TN_SHAPE(LINES, 32), 2, -1, 1);
    tn_tensor cache = seeded(TN_F32, TN_SHAPE(3, LINES), 3, -1, 1);
    for (int64_t row = 0; row < 3; row++) {
        tn_tensor before = row == 2 ? tn_detach(cache) : TN_NONE; /* which needs a copy */
        assert_ok(tn_assign_slice(cache, TN_INDEX(tn_range(row, row + 1)), tn_linear(x, w, TN_NONE)));
        assert_int_equal(kernels_for(cache), 1 + (row == 2));
        if (row == 2)
            assert_same(tn_slice_axis(before, 2, 3, 0),
                        tn_slice_axis(seeded(TN_F32, TN_SHAPE(3, LINES), 3, -1, 1), 2, 3, 0), 0);
    }
    assert_same(cache, tn_broadcast_to(alone(x, w), tn_shape_of(cache)), 0);
}

TEST_MAIN(TEST(two_like_products_of_one_row_share_a_kernel), TEST(a_product_is_written_into_its_slice),
          TEST(every_format), TEST(many_rows_in_every_format), TEST(rows_of_any_magnitude),
          TEST(every_format_in_the_portable_loops), TEST(operands_may_be_views_and_casts),
          TEST(other_views_and_casts_keep_their_meaning), TEST(what_follows_shares_the_kernel_and_gradients_flow))
