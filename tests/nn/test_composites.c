/* Composites have the same results however their graphs were made: by the call, from a trace, or for a GPU. */
#include "runtime/device.h"
#include "support/support.h"

enum { VALUE, SLOPE, CURVATURE, RESULTS };

typedef struct outcome {
    tn_tensor results[RESULTS];
    uint64_t kernels; /* of the value */
} outcome;

static tn_tensor stored(tn_tensor t) {
    t = tn_detach(t);
    assert_ok(tn_eval(1, &t));
    return t;
}

static outcome outcome_of(const char *text, tn_tensor x, tn_tensor g) {
    outcome o = {.results[VALUE] = tn_expr(dev, text, "x, g", TN_TENSORS(x, g))};
    o.kernels = kernels_for(o.results[VALUE]);
    assert_ok(tn_grad(tn_sum(tn_sin(o.results[VALUE]), TN_ALL), 1, &x, &o.results[SLOPE]));
    assert_ok(tn_grad(tn_sum(tn_square(o.results[SLOPE]), TN_ALL), 1, &x, &o.results[CURVATURE]));
    return o;
}

static void assert_alike(outcome seen, outcome expected, double tolerance) {
    for (int i = 0; i < (on_host() || thorough() ? RESULTS : SLOPE); i++)
        assert_same(seen.results[i], expected.results[i], tolerance);
}

/* Neighbours differ in one setting or one shape alone. */
static void a_trace_serves_only_its_own_settings(void **state) {
    (void)state;
    static const char *const texts[] = {"rms_norm(x, 6)",
                                        "rms_norm(x, 6, eps=0.5)",
                                        "rms_norm(x, (5, 6))",
                                        "rms_norm(x[1], 6, x[0, 0, 0])",
                                        "layer_norm(x, 6, x[0, 0, 0])",
                                        "layer_norm(x, 6, None, x[0, 0, 0])",
                                        "rotary_embedding(x, arange(5))",
                                        "rotary_embedding(x, arange(5), base=10)",
                                        "rotary_embedding(x, arange(5), interleaved=True)",
                                        "grid_sample(x, g)",
                                        "grid_sample(x, g, align_corners=True)",
                                        "grid_sample(x, g, padding_mode='border')"};
    size_t count = on_host() || thorough() ? sizeof texts / sizeof *texts : 2;
    tn_tensor x[2], g = stored(seeded(TN_F32, TN_SHAPE(2, 4, 3, 2), 3, -1.2, 1.2));
    for (uint64_t i = 0; i < 2; i++)
        x[i] = stored(seeded(TN_F32, TN_SHAPE(2, 3, 5, 6), i, -1, 1));
    for (size_t i = 0; i < count; i++) {
        tn__traces_free(&dev->traces);
        outcome built = outcome_of(texts[i], x[0], g);
        for (int call = 0; call < 3; call++) {
            assert_ok(tn_check(tn_expr(dev, texts[(i + 1) % count], "x, g", TN_TENSORS(x[1], g))));
            assert_ok(tn_check(tn_expr(dev, texts[i], "x, g", TN_TENSORS(x[1], g))));
        }
        uint64_t plans = stats().plans;
        outcome traced = outcome_of(texts[i], x[0], g);
        assert_int_equal(stats().plans, plans);
        assert_alike(traced, built, 0);
    }
}

static void a_trace_keeps_history_only_where_the_call_would(void **state) {
    (void)state;
    tn_tensor x = stored(vector_of(TN_F32, 3, 4)), slope;
    for (int call = 0; call < 8; call++) {
        tn_scope scope = call % 2 ? tn_scope_begin_no_grad() : tn_scope_begin();
        tn_tensor y = tn_scope_return(scope, tn_rms_norm(x, TN_SHAPE(2), TN_NONE));
        assert_ok(tn_grad(tn_sum(tn_add(y, x), TN_ALL), 1, &x, &slope));
        assert_near(slope, 1e-6, call % 2 ? 1 : 1 + 0.032 * sqrt(2), call % 2 ? 1 : 1 - 0.024 * sqrt(2));
    }
}

static void spare_arithmetic_saves_launches(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t most_kernels;
        double tolerance; /* a sum has the order of its kernel */
    } cases[] = {{"grid_sample(x, g)", 1, 0},
                 {"adaptive_avg_pool2d(x, 5)", 3, 1e-6},
                 {"apply_permutation(x, arange(48) * 5 % 48, 3)", 4, 0}};
    tn_tensor x = stored(seeded(TN_F32, TN_SHAPE(2, 40, 43, 48), 1, -1, 1));
    tn_tensor g = stored(seeded(TN_F32, TN_SHAPE(2, 40, 30, 2), 2, -1.2, 1.2));
    bool *spares = &dev->backend->preferences.spare_arithmetic, usual = *spares;
    for (size_t i = 0; i < (on_host() || thorough() ? sizeof cases / sizeof *cases : 1); i++) {
        outcome ways[2];
        for (int way = 0; way < 2; way++) {
            *spares = way;
            ways[way] = outcome_of(cases[i].text, x, g);
            *spares = usual;
            tn__traces_free(&dev->traces);
        }
        assert_in_range(ways[1].kernels, 1, cases[i].most_kernels);
        assert_true(ways[1].kernels < ways[0].kernels);
        assert_alike(ways[1], ways[0], cases[i].tolerance);
    }
}

TEST_MAIN(TEST(a_trace_serves_only_its_own_settings), TEST(a_trace_keeps_history_only_where_the_call_would),
          TEST(spare_arithmetic_saves_launches))
