/* Each variant of the OpenCL maps, reductions, scans, sorts and scatters, against `host`. */
#include "agreement.h"

#include <float.h>

#define ALWAYS true
#define THOROUGH false
enum { EVERY_AXIS = TN_MAX_RANK };

static tn_axes axes_of(int axis) { return axis == EVERY_AXIS ? TN_ALL : TN_AXES(axis); }

/* Maps */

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
    const double reals[] = {0,          -0.0,      0.9,      -0.9,          -1,      127.5,
                            -128.5,     255.9,     256,      65519.9,       65520,   0x1p31,
                            -0x1p31,    0x1p32,    0x1p63,   -0x1p63,       0x1p64,  0x1.002000001p0,
                            0x1.002p0,  0x1.006p0, 0x1.01p0, 0x1.0100001p0, 0x1p-25, 0x1.0000001p-25,
                            0x1.ffp127, DBL_MAX,   INFINITY, -INFINITY,     NAN};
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

/* Reductions */

static void totals(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_sum(x, axes_of(axis));
    results[1] = tn_argmax(x, axes_of(axis));
}

static void extremes(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_min(x, axes_of(axis));
    results[1] = tn_max(x, axes_of(axis));
    results[2] = tn_argmin(x, axes_of(axis));
}

/* A store at each point, and arithmetic on each row's result. */
static void stores_and_epilogue(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_add(x, tn_int(1));
    results[1] = tn_mul(tn_sum(results[0], axes_of(axis)), tn_int(3));
}

static void outer_axes(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_argmax(tn_flip(x, TN_AXES(0)), TN_AXES(0, axis));
}

static void products(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_prod(tn_bitwise_or(x, tn_int(1)), axes_of(axis));
}

static void reductions_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"along vec4", totals, TN_F32, TN_SHAPE(100003), EVERY_AXIS, 0, ALWAYS},
        {"along vec4", totals, TN_F32, TN_SHAPE(37, 520), 1, 0, ALWAYS},
        {"along vec4", totals, TN_F32, TN_SHAPE(3, 50000), 1, 0, THOROUGH},
        {"along vec1", totals, TN_F32, TN_SHAPE(1001, 3), 1, 0, THOROUGH},
        {"along vec2", totals, TN_F32, TN_SHAPE(1001, 10), 1, 0, THOROUGH},
        {"across vec4", totals, TN_F32, TN_SHAPE(37, 520), 0, 0, ALWAYS},
        {"across vec1", totals, TN_F32, TN_SHAPE(30011, 3), 0, 0, ALWAYS},
        {"across vec4", totals, TN_F32, TN_SHAPE(5, 3001, 12), 1, 0, THOROUGH},
        {"along", totals, TN_F32, TN_SHAPE(4, 0, 5), 0, 0, THOROUGH},
        {"along vec8", extremes, TN_I8, TN_SHAPE(200003), EVERY_AXIS, 0, THOROUGH},
        {"across vec8", extremes, TN_F16, TN_SHAPE(9000, 40), 0, 0, THOROUGH},
        {"along vec2", extremes, TN_F64, TN_SHAPE(7, 1000), 1, 0, THOROUGH},
        {"along", extremes, TN_U64, TN_SHAPE(300, 33), 1, 0, THOROUGH},
        {"across", extremes, TN_BOOL, TN_SHAPE(3, 400), 0, 0, THOROUGH},
        {"along vec4", stores_and_epilogue, TN_F32, TN_SHAPE(50001), EVERY_AXIS, 0, ALWAYS},
        {"across vec4", stores_and_epilogue, TN_F32, TN_SHAPE(130, 256), 0, 0, THOROUGH},
        {"along", outer_axes, TN_I32, TN_SHAPE(9, 5, 44), 2, 0, THOROUGH},
        {"along", products, TN_I64, TN_SHAPE(5, 777), 1, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

static void sums_empty_rows(void **state) {
    (void)state;
    assert_values(tn_sum(counting(TN_F32, TN_SHAPE(3, 0)), TN_AXES(1)), 0, 0, 0);
}

static void split_reductions_find_the_first_nan(void **state) {
    (void)state;
    enum { COUNT = 100003 };
    double *values = scratch_memory(COUNT * sizeof *values);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = -INFINITY;
    const agreement c = {.variant = "along", .formula = totals, .axis = EVERY_AXIS};
    assert_agrees_on(dev, &c, tensor_from(TN_F32, TN_SHAPE(COUNT), COUNT, values));
    values[5] = INFINITY;
    values[4096 + 1023] = values[4096 + 1024] = values[COUNT - 1] = NAN;
    tn_tensor x = tensor_from(TN_F32, TN_SHAPE(COUNT), COUNT, values);
    assert_agrees_on(dev, &c, x);
}

static void long_sums_stay_accurate_and_repeat(void **state) {
    (void)state;
    tn_tensor tenths = tn_full(dev, TN_F32, TN_SHAPE(20000000), 0.1);
    assert_near(tn_sum(tenths, TN_ALL), 2e-6, 20000000 * (double)0.1F);
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1000003), 1, -1, 1);
    double first = *values_of(tn_sum(x, TN_ALL));
    for (int i = 0; i < 20; i++)
        assert_values(tn_sum(x, TN_ALL), first);
}

/* Several passes */

/* Scaled, since the tolerance is absolute below 1. */
static void softmax(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_mul(tn_softmax(x, axis), tn_int(tn_size(x, axis)));
}

static void centred(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_max(x, TN_KEEP_AXES(axis));
    results[1] = tn_sub(x, results[0]);
    results[2] = tn_sum(results[1], TN_AXES(axis));
}

static void passes_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"rowwise along vec2", softmax, TN_F32, TN_SHAPE(301, 10), 1, 1e-5, ALWAYS},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(35, 128), 1, 1e-5, ALWAYS},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(3, 4096), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(16, 50000), 1, 1e-5, ALWAYS},
        {"rowwise along vec1", softmax, TN_F32, TN_SHAPE(16, 50257), 1, 1e-5, THOROUGH},
        {"rowwise along vec8", softmax, TN_BF16, TN_SHAPE(5, 1024), 1, 8e-3, THOROUGH},
        {"rowwise along vec2", softmax, TN_F64, TN_SHAPE(5, 770), 1, 1e-13, THOROUGH},
        {"rowwise across vec4", softmax, TN_F32, TN_SHAPE(3, 30, 44), 1, 1e-5, ALWAYS},
        {"rowwise across vec1", softmax, TN_F32, TN_SHAPE(1100, 3), 0, 1e-5, THOROUGH},
        {"rowwise along", centred, TN_I32, TN_SHAPE(70, 77), 1, 0, ALWAYS},
    };
    assert_all_agree(cases);
}

/* Scans, sorts and scatters */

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
    tn_tensor index = tn_cast(tn_abs(tn_slice(x, TN_INDEX(tn_at(0), tn_whole(), tn_at(0)))), TN_I64);
    results[0] = tn_scatter_add(tn_slice_axis(x, 0, 7, axis), index, x, axis);
}

static void scatters_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"scatter searched", adds_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, ALWAYS},
        {"scatter sorted", adds_values, TN_F32, TN_SHAPE(2, 3001, 2), 1, 0, ALWAYS},
        {"scatter sorted", adds_values, TN_F16, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_values, TN_I8, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_values, TN_BOOL, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter sorted", adds_rows, TN_F32, TN_SHAPE(2, 500, 9), 1, 0, THOROUGH},
        {"scatter atomic", adds_values, TN_I64, TN_SHAPE(2, 3001), 1, 0, ALWAYS},
        {"scatter atomic", adds_values, TN_I32, TN_SHAPE(3001), 0, 0, THOROUGH},
        {"scatter searched", puts_values, TN_F32, TN_SHAPE(3, 12, 5), 1, 0, THOROUGH},
        {"scatter sorted", puts_values, TN_F32, TN_SHAPE(2, 3001, 2), 1, 0, THOROUGH},
    };
    assert_all_agree(cases);
}

/* Layouts */

static int64_t draw(uint64_t *state, int64_t count) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*state >> 33) % count;
}

/* A view of `shape` into the vector `x`: permuted, and on each axis padded, flipped, strided or broadcast. */
static tn_tensor random_view(tn_tensor x, tn_shape shape, uint64_t *state) {
    int from = (int)draw(state, shape.rank), to = (int)draw(state, shape.rank);
    tn_shape stored = tn_shape_of(tn_moveaxis(tn_zeros(tn_device_of(x), TN_BOOL, shape), to, from));
    tn_subscript parts[TN_MAX_RANK];
    int64_t count = 1, start = draw(state, 2) ? 0 : draw(state, 9);
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = stored.size[d], pad = 1 + draw(state, 4), kind = draw(state, 8);
        parts[d] = kind == 0 ? tn_range(pad, TN_END) : tn_range_by(TN_END, TN_END, kind == 1 ? -1 : kind == 2 ? 2 : 1);
        stored.size[d] = kind == 0 ? size + pad : kind == 2 ? 2 * size : kind == 3 ? 1 : size;
        count *= stored.size[d];
    }
    tn_tensor whole = tn_reshape(tn_slice_axis(x, start, start + count, 0), stored);
    return tn_broadcast_to(tn_moveaxis(tn_slice(whole, (size_t)shape.rank, parts), from, to), shape);
}

static void random_formula(tn_tensor x, int seed, tn_tensor *results) {
    static const int64_t sizes[] = {1, 2, 3, 4, 8, 12, 17, 32, 40, 130};
    uint64_t state = (uint64_t)seed * 0x9e3779b97f4a7c15U;
    tn_shape shape = {.rank = 1 + (int32_t)draw(&state, 4)};
    tn_axes axes = {.keep = true};
    for (int d = 0; d < shape.rank; d++) {
        shape.size[d] = sizes[draw(&state, shape.rank == 4 ? 6 : shape.rank == 3 ? 9 : 10)];
        if (draw(&state, 2))
            axes.axis[axes.count++] = d;
    }
    tn_tensor a = random_view(x, shape, &state), b = random_view(x, shape, &state), both = tn_sub(a, b);
    int kind = seed % 4;
    results[0] = kind == 0   ? both
                 : kind == 1 ? tn_sum(both, axes)
                 : kind == 2 ? tn_argmin(both, axes)
                             : tn_sub(a, tn_max(both, axes));
    if (draw(&state, 2))
        results[1] = tn_add(b, a);
}

static void random_layouts_agree(void **state) {
    (void)state;
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_I8, TN_I64, TN_I32};
    for (int seed = 0; seed < (thorough() ? 100 : 4); seed++) {
        const agreement c = {"", random_formula, types[seed % 5], TN_SHAPE(520000), seed, 0, ALWAYS};
        assert_agrees_on(dev, &c, input_of(&c));
    }
}

/* Limits */

static void small_groups_suffice(void **state) {
    (void)state;
    static const uint32_t groups[] = {1, 12, 96};
    const agreement c = {.variant = "", .formula = softmax, .tolerance = 1e-5};
    for (size_t g = 0; g < sizeof groups / sizeof *groups; g++) {
        tn_device *device = open_limited(groups[g]);
        assert_values(tn_sum(tn_to(counting(TN_F32, TN_SHAPE(1002)), device), TN_ALL), 501501);
        assert_agrees_on(device, &c, seeded(TN_F32, TN_SHAPE(1001), 1, -3, 3));
        tn_close(device);
    }
}

/* With small groups, little work takes every path. test_simulated_arrays.sh runs this under a simulator. */
static void miniatures_agree(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const agreement cases[] = {
        {"", arithmetic, TN_F16, TN_SHAPE(203), 0, 0, ALWAYS},
        {"", shifted, TN_F32, TN_SHAPE(3, 31), 1, 0, ALWAYS},
        {"", with_transpose, TN_F32, TN_SHAPE(129, 129), 0, 0, ALWAYS},
        {"", stores_and_epilogue, TN_F32, TN_SHAPE(1503), EVERY_AXIS, 0, ALWAYS},
        {"", totals, TN_F32, TN_SHAPE(3, 44), 1, 0, ALWAYS},
        {"", totals, TN_F32, TN_SHAPE(101, 12), 0, 0, ALWAYS},
        {"", softmax, TN_F32, TN_SHAPE(7, 10), 1, 1e-5, ALWAYS},
        {"", softmax, TN_F32, TN_SHAPE(2, 300), 1, 1e-5, ALWAYS},
        {"", softmax, TN_F32, TN_SHAPE(9, 12), 0, 1e-5, ALWAYS},
        {"", running_sums, TN_F32, TN_SHAPE(1000), 0, 0, ALWAYS},
        {"", running_sums, TN_F32, TN_SHAPE(101, 3), 0, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(2, 150), 1, 0, ALWAYS},
        {"", orders, TN_F32, TN_SHAPE(9, 5), 0, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(2, 12), 1, 0, ALWAYS},
        {"", adds_values, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
        {"", adds_values, TN_I64, TN_SHAPE(100), 0, 0, ALWAYS},
        {"", puts_values, TN_F32, TN_SHAPE(300), 0, 0, ALWAYS},
    };
    tn_device *device = open_limited(12);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_agrees_on(device, &cases[i], input_of(&cases[i]));
    tn_close(device);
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

TEST_MAIN(TEST(maps_agree), TEST(casts_round_once_and_saturate), TEST(reductions_agree), TEST(sums_empty_rows),
          TEST(split_reductions_find_the_first_nan), TEST(long_sums_stay_accurate_and_repeat), TEST(passes_agree),
          TEST(scans_agree), TEST(sorts_agree), TEST(scatters_agree), TEST(random_layouts_agree),
          TEST(small_groups_suffice), TEST(miniatures_agree), TEST(indexes_with_64_bits), TEST(counts_past_2_to_the_31))
