/* Each variant of the OpenCL maps, against `host`. */
#include "agreement.h"

#include <float.h>

static void arithmetic(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_sub(tn_mul(x, x), tn_add(x, tn_int(3)));
    results[1] = tn_less(x, tn_int(2));
}

static void broadcasts(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_add(tn_mul(x, tn_slice_axis(x, 1, 2, axis)), tn_flip(tn_slice_axis(x, 0, 1, -1), TN_AXES(0)));
}

static void shifted(tn_tensor x, int axis, tn_tensor *results) {
    int64_t size = tn_size(x, axis);
    tn_tensor difference = tn_sub(tn_slice_axis(x, 1, size, axis), tn_slice_axis(x, 0, size - 1, axis));
    results[0] = tn_update_slice(x, TN_INDEX(tn_ellipsis(), tn_range(1, TN_END)), difference);
}

static void transposed(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_negative(tn_swapaxes(x, axis, -1));
}

static void with_transpose(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_sub(tn_mul(x, tn_int(2)), tn_flip(tn_swapaxes(x, axis, -1), TN_AXES(axis)));
}

static void maps_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"map vec4", arithmetic, TN_F32, TN_SHAPE(4099), 0, 0, ALWAYS},
        {"map vec4", arithmetic, TN_F32, TN_SHAPE(3), 0, 0, ALWAYS},
        {"map vec8", arithmetic, TN_F16, TN_SHAPE(4103), 0, 0, ALWAYS},
        {"map vec8", arithmetic, TN_BF16, TN_SHAPE(4103), 0, 0, THOROUGH},
        {"map vec8", arithmetic, TN_I8, TN_SHAPE(4103), 0, 0, THOROUGH},
        {"map vec8", arithmetic, TN_U16, TN_SHAPE(4103), 0, 0, THOROUGH},
        {"map vec2", arithmetic, TN_F64, TN_SHAPE(1027), 0, 0, THOROUGH},
        {"map vec4", broadcasts, TN_F32, TN_SHAPE(5, 7, 12), 1, 0, THOROUGH},
        {"map vec4", broadcasts, TN_I32, TN_SHAPE(5, 7, 11), 1, 0, ALWAYS},
        {"map vec1", shifted, TN_F32, TN_SHAPE(9, 301), 1, 0, ALWAYS},
        {"transposed", transposed, TN_F32, TN_SHAPE(131, 197), 0, 0, ALWAYS},
        {"transposed", transposed, TN_U8, TN_SHAPE(17, 5, 200), 0, 0, THOROUGH},
        {"transposed", transposed, TN_F64, TN_SHAPE(128, 256), 0, 0, THOROUGH},
        {"transposed", with_transpose, TN_F16, TN_SHAPE(70, 4, 70), 0, 0, ALWAYS},
    };
    assert_all_agree(cases);
}

static void casts(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
        results[type] = tn_cast(x, type);
}

static void casts_round_once_and_saturate(void **state) {
    (void)state;
    const double reals[] = {0,
                            -0.0,
                            0.9,
                            -0.9,
                            -1,
                            127.5,
                            -128.5,
                            255.9,
                            256,
                            65519.9,
                            65520,
                            0x1p31,
                            -0x1p31,
                            0x1p32,
                            0x1p63,
                            -0x1p63,
                            0x1p64,
                            0x1.002000001p0,
                            0x1.002p0,
                            0x1.006p0,
                            0x1.01p0,
                            0x1.0100001p0,
                            0x1p-25,
                            0x1.0000001p-25,
                            0x1.ffp127,
                            DBL_MAX,
                            INFINITY,
                            -INFINITY,
                            NAN,
                            1e39,
                            0x1.0000001p-134};
    const int64_t integers[] = {0,
                                -1,
                                128,
                                -129,
                                257,
                                2049,
                                65520,
                                0x1010001,
                                0x101000000000001,
                                -0x101000000000001,
                                0x100000100000001,
                                INT64_MAX,
                                INT64_MIN};
    const agreement c = {.variant = "map", .formula = casts};
    tn_tensor from_reals = tn_from(dev, TN_F64, TN_SHAPE(sizeof reals / sizeof *reals), reals);
    tn_tensor from_integers = tn_from(dev, TN_I64, TN_SHAPE(sizeof integers / sizeof *integers), integers);
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
        if (thorough() || type == TN_I64 || type == TN_F64)
            assert_agrees_on(dev, &c, tn_cast(type >= TN_F16 ? from_reals : from_integers, type));
}

static void miniatures_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"", arithmetic, TN_F16, TN_SHAPE(203), 0, 0, ALWAYS},
        {"", shifted, TN_F32, TN_SHAPE(3, 31), 1, 0, ALWAYS},
        {"", with_transpose, TN_F32, TN_SHAPE(129, 129), 0, 0, ALWAYS},
    };
    assert_miniatures_agree(sizeof cases / sizeof *cases, cases);
}

static void indexes_with_64_bits(void **state) {
    (void)state;
    const double rows = 70001, columns = 70003;
    tn_tensor numbers = tn_reshape(tn_arange(dev, TN_I64, 0, rows * columns, 1), TN_SHAPE(70001, 70003));
    tn_tensor corners = tn_slice(numbers, TN_INDEX(tn_range_by(TN_END, TN_END, -70000), tn_range_by(0, TN_END, 35001)));
    const double last = 70000 * columns;
    assert_values(corners, last, last + 35001, last + 70002, 0, 35001, 70002);
}

static void counts_past_2_to_the_31(void **state) {
    (void)state;
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    const int64_t count = (INT64_C(1) << 31) + 5;
    if (!thorough() || info.kind != TN_DEVICE_GPU || info.max_buffer_bytes < 4 * (uint64_t)count)
        skip();
    tn_tensor marks = tn_cast(tn_equal(tn_arange(dev, TN_I64, 0, (double)count, 1), tn_int(count - 2)), TN_U8);
    tn_tensor x = tn_add(marks, tn_int(1));
    assert_ok(tn_eval(1, &x));
    assert_values(tn_sum(x, TN_ALL), (double)count + 1);
    assert_values(tn_argmax(x, TN_ALL), (double)count - 2);

    /* 2^31 + 5 = 7 * 306783379 */
    tn_tensor table = tn_reshape(x, TN_SHAPE(-1, 7));
    assert_values(tn_argmax(table, TN_AXES(0)), 0, 0, 0, 0, 0, 306783378, 0);
    tn_tensor turned = tn_positive(tn_transpose(tn_reshape(tn_slice_axis(x, 5, count, 0), TN_SHAPE(-1, 1024))));
    assert_ok(tn_eval(1, &turned));
    assert_values(tn_slice(turned, TN_INDEX(tn_range(1021, 1024), tn_at(-1))), 1, 2, 1);
}

TEST_MAIN(TEST(maps_agree), TEST(casts_round_once_and_saturate), TEST(miniatures_agree), TEST(indexes_with_64_bits),
          TEST(counts_past_2_to_the_31))
