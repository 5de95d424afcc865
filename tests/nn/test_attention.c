/* The fused attention kernels. */
#include "attention_trial.h"

#include "base/memory.h"

static void check_each(const attention_trial *trials, size_t count, int order, const char *variant) {
    for (size_t i = 0; i < count; i++) {
        if (i == 1 && !thorough())
            skip();
        check_attention(&trials[i], order, variant);
    }
}

static void values_and_gradients_match_the_formula(void **state) {
    (void)state;
    static const attention_trial trials[] = {{1, 2, 1, 1100, 1030, 20, 12, CAUSAL, TN_F32, 0, 0, false},
                                             {2, 4, 2, 70, 1027, 8, 8, ADDITIVE, TN_F32, 0, 0.5, false},
                                             {2, 3, 3, 17, 1024, 64, 64, NO_MASK, TN_F32, 0, 0, true},
                                             {1, 1, 1, 300, 1500, 1, 1, CAUSAL_TO_END, TN_F32, 600, 0, false},
                                             {1, 1, 1, 1500, 1030, 3, 2, CAUSAL_TO_END, TN_F32, 0, 0, false},
                                             {1, 2, 2, 1500, 1030, 3, 2, NO_MASK, TN_F32, 5, 0, false},
                                             {2, 2, 1, 129, 1025, 70, 256, BOOLEAN, TN_F32, 0, 0, false},
                                             {3, 2, 2, 33, 1200, 256, 5, PADDING, TN_F32, 0, 0, false},
                                             {2, 4, 2, 1, 40, 8, 8, NO_MASK, TN_F32, 0, 0, false}};
    check_each(trials, TN__COUNT(trials), 1, "");
}

static void f16_and_bf16_match_it_too(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_each(half_trials, half_trial_count, 1, "");
}

static void few_queries_split_the_keys(void **state) {
    (void)state;
    static const attention_trial trials[] = {{1, 8, 2, 1, 1000, 64, 64, CAUSAL_TO_END, TN_F16, 0, 0, false},
                                             {2, 9, 3, 1, 1, 64, 64, NO_MASK, TN_F32, 0, 0, false},
                                             {1, 21, 1, 1, 9000, 128, 128, CAUSAL_TO_END, TN_BF16, 5000, 0, false},
                                             {2, 4, 2, 1, 300, 5, 3, ADDITIVE, TN_F32, 0, 0.5, true},
                                             {1, 2, 2, 1, 130, 256, 256, CAUSAL, TN_F32, 0, 0, false},
                                             {2, 4, 2, 7, 700, 40, 72, CAUSAL_TO_END, TN_F32, 200, 0, false},
                                             {1, 2, 1, 3, 200, 16, 16, BOOLEAN, TN_F16, 0, 0.1, false},
                                             {1, 8, 2, 1, 2500, 100, 36, PADDING, TN_F16, 0, 0, false},
                                             {1, 6, 2, 1, 2100, 256, 20, NO_MASK, TN_F32, 0, 0, false}};
    check_each(trials, TN__COUNT(trials), 0, "");
    check_each(split_trials, split_trial_count, 0, "");
}

static void stored_scores_have_the_same_band(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor zeros = tn_zeros(dev, TN_F32, TN_SHAPE(5, 1)), values = tn_eye(dev, TN_F32, 5, 5, 0);
    tn_tensor queries = tn_zeros(dev, TN_F32, TN_SHAPE(2, 1));
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.window = 2;
    options.align_to_end = true;
    assert_same(tn_scaled_dot_product_attention_with(queries, zeros, values, &options),
                tensor_of(TN_F32, TN_SHAPE(2, 5), 0, 0, 1.0 / 3, 1.0 / 3, 1.0 / 3, 0, 0, 0, 0.5, 0.5), 1e-6);
    options.is_causal = true;
    assert_values(tn_scaled_dot_product_attention_with(queries, zeros, values, &options), 0, 0, 0.5, 0.5, 0, 0, 0, 0,
                  0.5, 0.5);
    options.window = -1;
    assert_fails(tn_scaled_dot_product_attention_with(queries, zeros, values, &options), TN_ERR_ARGUMENT, "window");
}

/* Heads are split off a projection and merged again, as every transformer does. */
static void heads_are_not_copied(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(2, 1024, 3, 2, 8), 1, -1, 1), w = seeded(TN_F32, TN_SHAPE(16, 16), 2, -1, 1);
    tn_tensor heads[3];
    for (int i = 0; i < 3; i++)
        heads[i] = tn_swapaxes(tn_slice(x, TN_INDEX(tn_whole(), tn_whole(), tn_at(i))), 1, 2);
    tn_tensor mixed = tn_scaled_dot_product_attention(heads[0], heads[1], heads[2]);
    tn_tensor y = tn_matmul(tn_reshape(tn_swapaxes(mixed, 1, 2), TN_SHAPE(2, 1024, 16)), w);
    uint64_t before = stats().kernels;
    assert_ok(tn_eval(1, &y));
    assert_int_equal(stats().kernels - before, 2);
    assert_ok(tn_eval(1, &mixed));
    assert_same(y, tn_matmul(tn_reshape(tn_swapaxes(mixed, 1, 2), TN_SHAPE(2, 1024, 16)), w), 1e-6);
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
        check_attention(&(attention_trial){1, 2, 1, 37, 1030, 7, 18, i ? CAUSAL : PADDING, TN_F32, 0, 0, false}, 1, "");
        check_attention(&(attention_trial){1, 6, 1, 1, 300, 7, 18, CAUSAL_TO_END, TN_F32, 100, 0, false}, 0, "");
        tn_close(dev);
    }
    dev = usual;
}

static void second_derivatives_match_the_formula(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_attention(&(attention_trial){1, 4, 2, 20, 1024, 8, 8, ADDITIVE, TN_F32, 0, 0.25, false}, 2, "");
    check_attention(&(attention_trial){1, 1, 1, 40, 1024, 8, 4, CAUSAL_TO_END, TN_F32, 99, 0, false}, 2, "");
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
    const attention_trial p = {1, 1, 1, 16, 1024, 4, 1, CAUSAL, TN_F32, 0, 0, false};
    tn_tensor inputs[INPUTS];
    draw_attention_inputs(&p, inputs);
    const double *clean = values_of(attend(&p, inputs));
    inputs[KEY] = tn_update_slice(inputs[KEY], TN_INDEX(tn_whole(), tn_whole(), tn_at(10)), tn_num(NAN));
    const double *got = values_of(attend(&p, inputs));
    for (int i = 0; i < 16; i++)
        assert_true(i < 10 ? got[i] == clean[i] : isnan(got[i]));
}

static void memory_is_linear_in_the_length(void **state) {
    (void)state;
    const attention_trial p = {1, 2, 1, 2048, 2048, 20, 12, CAUSAL, TN_F32, 0, 0, false};
    tn_tensor inputs[INPUTS], results[INPUTS];
    draw_attention_inputs(&p, inputs);
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_vjp(attend(&p, inputs), inputs[COTANGENT], 3, inputs, results));
    assert_ok(tn_eval(3, results));
    assert_in_range(stats().bytes_peak - before, 1, 2 << 20); /* the scores would take 32 MiB */
}

TEST_MAIN(TEST(values_and_gradients_match_the_formula), TEST(f16_and_bf16_match_it_too),
          TEST(few_queries_split_the_keys), TEST(stored_scores_have_the_same_band), TEST(heads_are_not_copied),
          TEST(small_groups_and_little_local_memory_will_do), TEST(second_derivatives_match_the_formula),
          TEST(one_tensor_may_be_all_three_and_one_gradient_enough),
          TEST(a_hidden_key_may_be_anything_and_a_seen_nan_spreads), TEST(memory_is_linear_in_the_length))
