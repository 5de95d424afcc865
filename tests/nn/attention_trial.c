#include "attention_trial.h"

#include "base/memory.h"
#include <string.h>

const attention_trial half_trials[] = {
    {1, 2, 1, 300, 1030, 64, 64, CAUSAL, TN_F16, 0, 0, false},
    {2, 4, 2, 200, 1100, 128, 128, CAUSAL_TO_END, TN_BF16, 300, 0, false},
    {2, 2, 2, 70, 1027, 80, 40, ADDITIVE, TN_F16, 0, 0.25, false},
    {1, 2, 1, 1300, 1030, 20, 13, CAUSAL_TO_END, TN_F16, 0, 0, true},
    {1, 1, 1, 130, 1025, 256, 200, NO_MASK, TN_BF16, 40, 0, false},
    {1, 2, 2, 150, 1032, 64, 64, ADDITIVE, TN_F16, 0, 0, false}, /* masks whose rows are aligned */
    {2, 2, 1, 150, 1040, 32, 32, PADDING, TN_BF16, 0, 0, false},
};
const size_t half_trial_count = TN__COUNT(half_trials);

const attention_trial split_trials[] = {
    {1, 8, 2, 1, 1500, 128, 128, NO_MASK, TN_F16, 0, 0, false},
    {1, 2, 1, 20, 1300, 64, 40, CAUSAL_TO_END, TN_BF16, 900, 0, false},
    {1, 1, 1, 60, 2100, 24, 13, ADDITIVE, TN_F16, 0, 0.25, false},
};
const size_t split_trial_count = TN__COUNT(split_trials);

/* Under the two full masks, query 1 sees no key. The additive one swamps the scores of query 2. */
static tn_tensor mask_for(const attention_trial *t) {
    if (t->masking == PADDING)
        return tn_less(seeded(TN_F32, TN_SHAPE(t->batch, 1, 1, t->keys), 4, 0, 1), tn_num(0.7));
    tn_tensor mask = seeded(TN_F32, TN_SHAPE(t->heads, t->queries, t->keys), 4, -2, 2);
    mask = tn_where(tn_less(mask, tn_num(-1)), tn_num(-INFINITY), mask);
    if (t->queries > 2) {
        mask = tn_update_slice(mask, TN_INDEX(tn_whole(), tn_at(1)), tn_num(-INFINITY));
        mask = tn_update_slice(mask, TN_INDEX(tn_whole(), tn_at(2)), tn_num(-1e30));
    }
    return t->masking == ADDITIVE ? mask : tn_isfinite(mask);
}

/* Stored with two axes swapped. */
static tn_tensor drawn(tn_dtype type, tn_shape shape, int first, int second, uint64_t seed, double bound) {
    tn_shape stored = shape;
    stored.size[first] = shape.size[second], stored.size[second] = shape.size[first];
    tn_tensor t = tn_cast(seeded(TN_F32, stored, seed, -bound, bound), type);
    assert_ok(tn_eval(1, &t));
    return tn_swapaxes(t, first, second);
}

void draw_attention_inputs(const attention_trial *t, tn_tensor inputs[INPUTS]) {
    inputs[QUERY] = drawn(t->type, TN_SHAPE(t->batch, t->heads, t->queries, t->width), 1, 2, 1, 3);
    inputs[KEY] = drawn(t->type, TN_SHAPE(t->batch, t->key_heads, t->keys, t->width), 2, 2 + t->strided, 2, 3);
    inputs[VALUE] = drawn(t->type, TN_SHAPE(t->batch, t->key_heads, t->keys, t->value_width), 1, 2 + t->strided, 3, 1);
    inputs[MASK] = t->masking >= BOOLEAN ? mask_for(t) : TN_NONE;
    inputs[COTANGENT] = drawn(t->type, TN_SHAPE(t->batch, t->heads, t->queries, t->value_width), 0, 0, 5, 1);
}

static tn_tensor attend_with(const attention_trial *t, const tn_tensor *inputs, tn_attention_options *options) {
    tn_rng rng = {7, 100};
    options->enable_gqa = t->heads != t->key_heads;
    options->dropout_p = t->dropout;
    options->rng = &rng;
    tn_tensor output = tn_scaled_dot_product_attention_with(inputs[QUERY], inputs[KEY], inputs[VALUE], options);
    options->rng = NULL;
    assert_ok(tn_check(output));
    assert_int_equal(rng.counter, 100 + (t->dropout > 0 ? t->batch * t->heads * t->queries * t->keys : 0));
    return output;
}

tn_tensor attend(const attention_trial *t, const tn_tensor inputs[INPUTS]) {
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.is_causal = t->masking == CAUSAL || t->masking == CAUSAL_TO_END;
    options.align_to_end = t->masking == CAUSAL_TO_END;
    options.window = t->window;
    options.attn_mask = inputs[MASK];
    return attend_with(t, inputs, &options);
}

static tn_tensor attend_under_a_mask(const attention_trial *t, const tn_tensor inputs[INPUTS]) {
    double *band = scratch_memory((size_t)(t->queries * t->keys) * sizeof *band);
    for (int64_t i = 0; i < t->queries * t->keys; i++) {
        int64_t ahead = i % t->keys - i / t->keys - (t->masking == CAUSAL_TO_END ? t->keys - t->queries : 0);
        bool is_future = ahead > 0 && (t->masking == CAUSAL || t->masking == CAUSAL_TO_END);
        band[i] = is_future || (t->window && (ahead >= t->window || -ahead >= t->window)) ? -INFINITY : 0;
    }
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.attn_mask = tn_from(tn_device_of(inputs[QUERY]), TN_F64, TN_SHAPE(t->queries, t->keys), band);
    if (t->masking >= BOOLEAN)
        options.attn_mask = t->masking == ADDITIVE ? tn_add(options.attn_mask, inputs[MASK])
                                                   : tn_where(inputs[MASK], options.attn_mask, tn_num(-INFINITY));
    return attend_with(t, inputs, &options);
}

/* The gradients of the first `n` inputs follow the output; at second order, those of the query gradient's square. */
static void differentiate(const tn_tensor *inputs, size_t n, int order, tn_tensor *results) {
    if (order > 0)
        assert_ok(tn_vjp(results[0], inputs[COTANGENT], n, inputs, results + 1));
    if (order == 2)
        assert_ok(tn_grad(tn_sum(tn_square(results[1 + QUERY]), TN_ALL), n, inputs, results + 1));
    assert_ok(tn_eval(n + 1, results));
}

typedef struct tally {
    const char *variant;
    int fused, others;
} tally;

static void count_attention(const char *kernel, double seconds, void *context) {
    (void)seconds;
    tally *t = context;
    if (strncmp(kernel, "attention", 9) == 0)
        ++*(strstr(kernel, t->variant) ? &t->fused : &t->others);
}

void check_attention(const attention_trial *t, int order, const char *variant) {
    tn_device *host;
    assert_ok(tn_open("host", &host));
    tn_scope scope = tn_scope_begin();
    tn_tensor inputs[INPUTS], exact[INPUTS], got[INPUTS], expected[INPUTS];
    draw_attention_inputs(t, inputs);
    for (int i = 0; i < INPUTS; i++) {
        exact[i] = inputs[i].handle ? tn_to(inputs[i], host) : TN_NONE;
        exact[i] = exact[i].handle && tn_dtype_of(exact[i]) != TN_BOOL ? tn_cast(exact[i], TN_F64) : exact[i];
    }
    size_t n = order == 0 ? 0 : t->masking == ADDITIVE ? 4 : 3;
    static tally kernels; /* a failure leaves the callback in place */
    kernels = (tally){variant, 0, 0};
    assert_ok(tn_profile(dev, count_attention, &kernels));
    got[0] = attend(t, inputs);
    differentiate(inputs, n, order, got);
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_int_equal(kernels.others, 0);
    assert_int_equal(kernels.fused, order ? 2 : 1);

    expected[0] = attend_under_a_mask(t, exact);
    differentiate(exact, n, order, expected);
    double tolerance = t->type == TN_F16 ? 3e-3 : t->type == TN_BF16 ? 2.4e-2 : order == 2 ? 3e-4 : 3e-5;
    for (size_t i = 0; i <= n; i++)
        assert_same(tn_cast(got[i], TN_F32), tn_to(tn_cast(expected[i], TN_F32), dev), tolerance);
    assert_ok(tn_scope_end(scope));
    tn_close(host);
}
