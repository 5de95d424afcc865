/* Each variant of the OpenCL reductions of one pass, against `host`. */
#include "agreement.h"

enum { EVERY_AXIS = TN_MAX_RANK };

static tn_axes axes_of(int axis) { return axis == EVERY_AXIS ? TN_ALL : TN_AXES(axis); }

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
        {"across vec4", totals, TN_F32, TN_SHAPE(37, 520), 0, 0, THOROUGH},
        {"across vec1", totals, TN_F32, TN_SHAPE(30011, 3), 0, 0, THOROUGH},
        {"across vec2", totals, TN_F32, TN_SHAPE(5, 3001, 12), 1, 0, ALWAYS},
        {"along vec8", extremes, TN_I8, TN_SHAPE(200003), EVERY_AXIS, 0, THOROUGH},
        {"across vec8", extremes, TN_F16, TN_SHAPE(60, 400), 0, 0, THOROUGH},
        {"across vec2", extremes, TN_F16, TN_SHAPE(9000, 40), 0, 0, THOROUGH},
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

static void miniatures_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"", stores_and_epilogue, TN_F32, TN_SHAPE(1503), EVERY_AXIS, 0, ALWAYS},
        {"", totals, TN_F32, TN_SHAPE(3, 44), 1, 0, ALWAYS},
        {"", totals, TN_F32, TN_SHAPE(101, 12), 0, 0, ALWAYS},
    };
    assert_miniatures_agree(sizeof cases / sizeof *cases, cases);
}

TEST_MAIN(TEST(reductions_agree), TEST(sums_empty_rows), TEST(split_reductions_find_the_first_nan),
          TEST(long_sums_stay_accurate_and_repeat), TEST(miniatures_agree))
