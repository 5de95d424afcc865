/* The fused attention kernels, against f64 on `host`, which is computed with matmuls and a softmax. */
#include "support/support.h"

#include "base/memory.h"
#include <string.h>

typedef enum masking { NO_MASK, CAUSAL, BOOLEAN, ADDITIVE, PADDING } masking;

typedef struct problem {
    int64_t batch, heads, key_heads, queries, keys, width, value_width;
    masking masking;
} problem;

enum { QUERY, KEY, VALUE, MASK, COTANGENT, INPUTS };

/* Under the two full masks, query 1 sees no key. The additive one swamps the scores of query 2. */
static tn_tensor mask_for(const problem *p) {
    if (p->masking == PADDING)
        return tn_less(seeded(TN_F32, TN_SHAPE(p->batch, 1, 1, p->keys), 4, 0, 1), tn_num(0.7));
    tn_tensor mask = seeded(TN_F32, TN_SHAPE(p->heads, p->queries, p->keys), 4, -2, 2);
    mask = tn_where(tn_less(mask, tn_num(-1)), tn_num(-INFINITY), mask);
    mask = tn_update_slice(mask, TN_INDEX(tn_whole(), tn_at(1)), tn_num(-INFINITY));
    mask = tn_update_slice(mask, TN_INDEX(tn_whole(), tn_at(2)), tn_num(-1e30));
    return p->masking == ADDITIVE ? mask : p->masking == BOOLEAN ? tn_isfinite(mask) : TN_NONE;
}

static void draw_inputs(const problem *p, tn_tensor *inputs) {
    inputs[QUERY] = tn_swapaxes(seeded(TN_F32, TN_SHAPE(p->batch, p->queries, p->heads, p->width), 1, -3, 3), 1, 2);
    inputs[KEY] = seeded(TN_F32, TN_SHAPE(p->batch, p->key_heads, p->keys, p->width), 2, -3, 3);
    inputs[VALUE] = seeded(TN_F32, TN_SHAPE(p->batch, p->key_heads, p->keys, p->value_width), 3, -1, 1);
    inputs[MASK] = p->masking > CAUSAL ? mask_for(p) : TN_NONE;
    inputs[COTANGENT] = seeded(TN_F32, TN_SHAPE(p->batch, p->heads, p->queries, p->value_width), 5, -1, 1);
}

static tn_tensor attend(const problem *p, const tn_tensor *inputs) {
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.is_causal = p->masking == CAUSAL;
    options.attn_mask = inputs[MASK];
    options.enable_gqa = p->heads != p->key_heads;
    return tn_scaled_dot_product_attention_with(inputs[QUERY], inputs[KEY], inputs[VALUE], &options);
}

/* The output, then the gradients of the first `n` inputs; at second order, those of the query gradient's square. */
static void differentiate(const problem *p, const tn_tensor *inputs, size_t n, int order, tn_tensor *results) {
    results[0] = attend(p, inputs);
    assert_ok(tn_vjp(results[0], inputs[COTANGENT], n, inputs, results + 1));
    if (order == 2)
        assert_ok(tn_grad(tn_sum(tn_square(results[1 + QUERY]), TN_ALL), n, inputs, results + 1));
    assert_ok(tn_eval(n + 1, results));
}

static void count_attention(const char *kernel, double seconds, void *count) {
    (void)seconds;
    *(int *)count += strncmp(kernel, "attention", 9) == 0;
}

static void check_problem(const problem *p, int order) {
    tn_device *host;
    assert_ok(tn_open("host", &host));
    tn_scope scope = tn_scope_begin();
    tn_tensor inputs[INPUTS], exact[INPUTS], got[INPUTS], expected[INPUTS];
    draw_inputs(p, inputs);
    for (int i = 0; i < INPUTS; i++) {
        exact[i] = inputs[i].handle ? tn_to(inputs[i], host) : TN_NONE;
        exact[i] = exact[i].handle && tn_dtype_of(exact[i]) == TN_F32 ? tn_cast(exact[i], TN_F64) : exact[i];
    }
    size_t n = p->masking == ADDITIVE ? 4 : 3;
    int kernels = 0;
    assert_ok(tn_profile(dev, count_attention, &kernels));
    differentiate(p, inputs, n, order, got);
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_int_equal(kernels, 2);
    differentiate(p, exact, n, order, expected);
    for (size_t i = 0; i <= n; i++)
        assert_same(got[i], tn_to(tn_cast(expected[i], TN_F32), dev), order == 1 ? 3e-5 : 3e-4);
    assert_ok(tn_scope_end(scope));
    tn_close(host);
}

static void values_and_gradients_match_the_formula(void **state) {
    (void)state;
    static const problem problems[] = {{1, 2, 1, 1100, 1030, 20, 12, CAUSAL},  {2, 4, 2, 70, 1027, 8, 8, ADDITIVE},
                                       {2, 3, 3, 17, 1024, 64, 64, NO_MASK},   {1, 1, 1, 300, 1500, 1, 1, CAUSAL},
                                       {2, 2, 1, 129, 1025, 70, 256, BOOLEAN}, {3, 2, 2, 33, 1200, 256, 5, PADDING}};
    for (size_t i = 0; i < TN__COUNT(problems); i++) {
        if (i == 1 && !thorough())
            skip();
        check_problem(&problems[i], 1);
    }
}

static void small_groups_and_little_local_memory_will_do(void **state) {
    (void)state;
    if (on_host() || !thorough())
        skip();
    tn_device *usual = dev;
    tn_device_info info;
    assert_ok(tn_device_describe(usual, &info, sizeof info));
    for (int i = 0; i < 2; i++) {
        tn_open_options options;
        tn_open_defaults(&options, sizeof options);
        options.max_group_size = i ? 128 : 1;
        options.local_bytes = 4096;
        assert_ok(tn_open_with(info.spec, &dev, &options));
        check_problem(&(problem){1, 2, 1, 37, 1030, 7, 18, i ? CAUSAL : PADDING}, 1);
        tn_close(dev);
    }
    dev = usual;
}

static void second_derivatives_match_the_formula(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_problem(&(problem){1, 4, 2, 20, 1024, 8, 8, ADDITIVE}, 2);
    check_problem(&(problem){1, 1, 1, 40, 1024, 8, 4, CAUSAL}, 2);
}

static void one_tensor_may_be_all_three_and_one_gradient_enough(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1030, 6), 1, -2, 2), copy = tn_copy(x), got, expected;
    for (int alone = -1; alone < 3; alone++) {
        tn_tensor in[3] = {x, x, x}, wrt = alone < 0 ? x : (in[alone] = copy);
        tn_tensor y = tn_scaled_dot_product_attention(in[0], in[1], in[2]);
        tn_tensor scores = tn_div(tn_matmul(in[0], tn_transpose(in[1])), tn_num(sqrt(6)));
        tn_tensor plain = tn_matmul(tn_softmax(scores, -1), in[2]);
        assert_ok(tn_grad(tn_sum(tn_square(y), TN_ALL), 1, &wrt, &got));
        assert_ok(tn_grad(tn_sum(tn_square(plain), TN_ALL), 1, &wrt, &expected));
        assert_same(got, expected, 1e-4);
    }
}

static void a_hidden_key_may_be_anything_and_a_seen_nan_spreads(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const problem p = {1, 1, 1, 16, 1024, 4, 1, CAUSAL};
    tn_tensor inputs[INPUTS];
    draw_inputs(&p, inputs);
    const double *clean = values_of(attend(&p, inputs));
    inputs[KEY] = tn_update_slice(inputs[KEY], TN_INDEX(tn_whole(), tn_whole(), tn_at(10)), tn_num(NAN));
    const double *got = values_of(attend(&p, inputs));
    for (int i = 0; i < 16; i++)
        assert_true(i < 10 ? got[i] == clean[i] : isnan(got[i]));
}

static void memory_is_linear_in_the_length(void **state) {
    (void)state;
    const problem p = {1, 2, 1, 2048, 2048, 20, 12, CAUSAL};
    tn_tensor inputs[INPUTS], results[INPUTS];
    draw_inputs(&p, inputs);
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    differentiate(&p, inputs, 3, 1, results);
    assert_in_range(stats().bytes_peak - before, 1, 2 << 20); /* the scores would take 32 MiB */
}

TEST_MAIN(TEST(values_and_gradients_match_the_formula), TEST(small_groups_and_little_local_memory_will_do),
          TEST(second_derivatives_match_the_formula), TEST(one_tensor_may_be_all_three_and_one_gradient_enough),
          TEST(a_hidden_key_may_be_anything_and_a_seen_nan_spreads), TEST(memory_is_linear_in_the_length))
