/* tn_recompute changes a gradient's memory, and not its value. */
#include "support/support.h"

enum { MOST_LAYERS = 16 };

typedef struct model {
    int layers;
    tn_tensor wrt[2 + MOST_LAYERS]; /* the input, a weight that all layers share, and each layer's own */
} model;

static model model_of(int layers, int64_t rows) {
    model m = {layers, {seeded(TN_F32, TN_SHAPE(rows, 8), 1, -1, 1), seeded(TN_F32, TN_SHAPE(64, 8), 2, -0.2, 0.2)}};
    for (int i = 0; i < layers; i++)
        m.wrt[2 + i] = seeded(TN_F32, TN_SHAPE(8, 64), 3 + (uint64_t)i, -0.5, 0.5);
    return m;
}

static tn_tensor loss_of(const model *m, bool recomputes) {
    tn_rng rng = {7, 0};
    tn_tensor x = m->wrt[0];
    for (int i = 0; i < m->layers; i++) {
        tn_tensor hidden = tn_matmul(tn_rms_norm(x, TN_SHAPE(8), TN_NONE), m->wrt[2 + i]);
        tn_tensor y = tn_add(x, tn_matmul(tn_dropout(tn_softmax(hidden, -1), 0.25, true, &rng), m->wrt[1]));
        x = recomputes ? tn_recompute(y, 1, &x) : y;
    }
    return tn_mean(tn_square(x), TN_ALL);
}

/* Returns the peak of memory. */
static uint64_t differentiate(const model *m, bool recomputes, int order, tn_tensor *gradients) {
    size_t n = 2 + (size_t)m->layers;
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_grad(loss_of(m, recomputes), n, m->wrt, gradients));
    if (order == 2)
        assert_ok(tn_grad(tn_sum(tn_square(gradients[1]), TN_ALL), n, m->wrt, gradients));
    assert_ok(tn_eval(n, gradients));
    return stats().bytes_peak - before;
}

static void gradients_of_both_orders_stay_the_same(void **state) {
    (void)state;
    if (!thorough())
        skip();
    model m = model_of(3, 5);
    for (int order = 1; order <= 2; order++) {
        tn_tensor plain[2 + MOST_LAYERS], recomputed[2 + MOST_LAYERS];
        differentiate(&m, false, order, plain);
        differentiate(&m, true, order, recomputed);
        for (int i = 0; i < 2 + m.layers; i++)
            assert_same(tn_mul(recomputed[i], tn_num(1000)), tn_mul(plain[i], tn_num(1000)), 1e-4);
    }
}

static void a_backward_pass_frees_as_it_goes(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { ROWS = 2048, HIDDEN_BYTES = ROWS * 64 * 4 };
    model m = model_of(MOST_LAYERS, ROWS);
    tn_tensor gradients[2 + MOST_LAYERS];
    assert_in_range(differentiate(&m, false, 1, gradients), MOST_LAYERS * HIDDEN_BYTES, UINT64_MAX);
    assert_in_range(differentiate(&m, true, 1, gradients), HIDDEN_BYTES, 10 * HIDDEN_BYTES);
}

static uint64_t differentiate_attention(tn_tensor x, bool recomputes, tn_tensor *gradient) {
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.dropout_p = 0.25;
    options.rng = &(tn_rng){7, 0};
    tn_tensor y = x, w = seeded(TN_F32, TN_SHAPE(64, 192), 2, -0.05, 0.05);
    for (int i = 0; i < MOST_LAYERS; i++) {
        tn_tensor qkv[3];
        assert_ok(tn_split(tn_matmul(y, w), 3, -1, qkv));
        tn_tensor next = tn_add(y, tn_scaled_dot_product_attention_with(qkv[0], qkv[1], qkv[2], &options));
        y = recomputes ? tn_recompute(next, 1, &y) : next;
    }
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_grad(tn_sum(tn_square(y), TN_ALL), 1, &x, gradient));
    assert_ok(tn_eval(1, gradient));
    return stats().bytes_peak - before;
}

/* Its custom gradient owns data, which the block and its copy then share. */
static void fused_attention_is_recomputed_too(void **state) {
    (void)state;
    if (!on_host() || !thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(64, 32, 64), 1, -1, 1), plain, recomputed;
    uint64_t whole = differentiate_attention(x, false, &plain);
    assert_in_range(differentiate_attention(x, true, &recomputed), 1, whole / 2);
    assert_same(recomputed, plain, 1e-5);
}

static void odd_blocks_keep_their_gradients(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2), other = vector_of(TN_F32, 0), gradient;
    tn_tensor stored = tn_square(x), inner = tn_mul(stored, x), y = tn_add(inner, x);
    assert_ok(tn_eval(1, &stored));
    const tn_tensor results[] = {tn_recompute(y, 1, &x), tn_recompute(y, 1, &other), tn_recompute(y, 0, NULL),
                                 tn_recompute(y, 1, &y), tn_recompute(y, TN_TENSORS(inner, x, x))};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        assert_ok(tn_grad(tn_sum(results[i], TN_ALL), 1, &x, &gradient));
        assert_values(gradient, 4, 13);
    }
    tn_tensor young = tn_exp(tn_negative(other));
    assert_ok(tn_grad(tn_sum(tn_recompute(tn_mul(x, young), 1, &x), TN_ALL), 1, &young, &gradient));
    assert_values(gradient, 3);
    assert_status(tn_grad(tn_sum(results[0], TN_ALL), 1, &inner, &gradient), TN_ERR_ARGUMENT, "not in the history");
    assert_fails(tn_recompute(y, 1, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_recompute(y, TN_TENSORS(tn_num(1))), TN_ERR_ARGUMENT, "weak scalar");
}

TEST_MAIN(TEST(gradients_of_both_orders_stay_the_same), TEST(a_backward_pass_frees_as_it_goes),
          TEST(fused_attention_is_recomputed_too), TEST(odd_blocks_keep_their_gradients))
