/* Each variant of the OpenCL reductions of several passes, against `host`. */
#include "agreement.h"
#include "base/memory.h"

/* Scaled, since the tolerance is absolute below 1. */
static void softmax(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_mul(tn_softmax(x, axis), tn_int(tn_size(x, axis)));
}

static void centred(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_max(x, TN_KEEP_AXES(axis));
    results[1] = tn_sub(x, results[0]);
    results[2] = tn_sum(results[1], TN_AXES(axis));
}

/* The weights are read again in the last pass, where there are many rows. */
static void weighted_norm(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_expr(tn_device_of(x), "layer_norm(x, (x.shape[1],), x[0], x[1])", "x", 1, &x);
}

static void variance(tn_tensor x, int axis, tn_tensor *results) {
    (void)axis;
    results[0] = tn_expr(tn_device_of(x), "var(x, axis=1)", "x", 1, &x);
}

static void passes_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"rowwise along vec2", softmax, TN_F32, TN_SHAPE(301, 10), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(35, 128), 1, 1e-5, ALWAYS},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(3, 4096), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", softmax, TN_F32, TN_SHAPE(16, 50000), 1, 1e-5, ALWAYS},
        {"rowwise along vec1", softmax, TN_F32, TN_SHAPE(16, 50257), 1, 1e-5, THOROUGH},
        {"rowwise along vec8", softmax, TN_BF16, TN_SHAPE(5, 1024), 1, 8e-3, THOROUGH},
        {"rowwise along vec2", softmax, TN_F64, TN_SHAPE(5, 770), 1, 1e-13, THOROUGH},
        {"rowwise across vec4", softmax, TN_F32, TN_SHAPE(3, 30, 44), 1, 1e-5, ALWAYS},
        {"rowwise across vec1", softmax, TN_F32, TN_SHAPE(1100, 3), 0, 1e-5, THOROUGH},
        {"rowwise along", centred, TN_I32, TN_SHAPE(70, 77), 1, 0, THOROUGH},
        {"rowwise along vec4", weighted_norm, TN_F32, TN_SHAPE(700, 772), 1, 1e-5, THOROUGH},
        {"rowwise along vec8", weighted_norm, TN_BF16, TN_SHAPE(700, 1000), 1, 8e-3, THOROUGH},
        {"rowwise along vec4", weighted_norm, TN_F32, TN_SHAPE(3001, 128), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", weighted_norm, TN_F32, TN_SHAPE(301, 20000), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", variance, TN_F32, TN_SHAPE(301, 4096), 1, 1e-5, THOROUGH},
        {"rowwise along vec4", variance, TN_F32, TN_SHAPE(301, 12288), 1, 1e-5, THOROUGH},
        {"rowwise along vec8", variance, TN_BF16, TN_SHAPE(301, 7000), 1, 8e-3, THOROUGH},
    };
    assert_all_agree(cases);
}

/* The program for many lengths takes some of a row's vectors for granted. */
static void other_lengths_agree(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const int64_t lengths[] = {4096, 4092, 3076, 3072, 2052, 2048, 6148, 8192, 8196, 12292, 20000};
    const agreement c = {.variant = "along", .formula = variance, .tolerance = 1e-5};
    for (size_t i = 0; i < TN__COUNT(lengths); i++)
        assert_agrees_on(dev, &c, seeded(TN_F32, TN_SHAPE(301, lengths[i]), 1, -3, 3));
}

static void more_rows_compile_nothing(void **state) {
    (void)state;
    uint64_t programs = 0;
    for (int64_t rows = 700; rows < 1000; rows += 99) {
        tn_tensor x = tn_from(dev, TN_F32, TN_SHAPE(rows, 1280), scratch_memory((size_t)rows * 1280 * sizeof(float)));
        assert_ok(tn_eval(1, (tn_tensor[]){tn_std(x, TN_AXES(1), 0)}));
        programs = programs ? programs : stats().compiles + stats().cache_loads;
        assert_int_equal(stats().compiles + stats().cache_loads, programs);
    }
}

static void small_groups_suffice(void **state) {
    (void)state;
    static const uint32_t groups[] = {1, 12, 96};
    const agreement c = {.variant = "", .formula = softmax, .tolerance = 1e-5};
    for (size_t g = 0; g < sizeof groups / sizeof *groups; g++) {
        tn_device *device = open_limited(groups[g]);
        assert_values(tn_sum(tn_to(counting(TN_F32, TN_SHAPE(1002)), device), TN_ALL), 501501);
        if (thorough() || groups[g] == 12)
            assert_agrees_on(device, &c, seeded(TN_F32, TN_SHAPE(1001), 1, -3, 3));
        tn_close(device);
    }
}

static void miniatures_agree(void **state) {
    (void)state;
    const agreement cases[] = {
        {"", softmax, TN_F32, TN_SHAPE(7, 10), 1, 1e-5, ALWAYS},
        {"", softmax, TN_F32, TN_SHAPE(2, 300), 1, 1e-5, ALWAYS},
        {"", softmax, TN_F32, TN_SHAPE(9, 12), 0, 1e-5, ALWAYS},
        {"", weighted_norm, TN_F32, TN_SHAPE(7, 100), 1, 1e-5, ALWAYS},
    };
    assert_miniatures_agree(sizeof cases / sizeof *cases, cases);
}

TEST_MAIN(TEST(passes_agree), TEST(other_lengths_agree), TEST(more_rows_compile_nothing), TEST(small_groups_suffice),
          TEST(miniatures_agree))
