/* Layers and losses: values and gradients against PyTorch's, their edges, and their errors. */
#include "nn/reference.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUTS = 7 };

typedef struct inputs {
    char names[2 * MAX_INPUTS];
    size_t count, varied_count;
    tn_tensor all[MAX_INPUTS], varied[MAX_INPUTS];
} inputs;

/* From a list such as "x:r:2,3 I:i:2". */
static inputs make_inputs(const char *list, tn_dtype type) {
    inputs made = {0};
    for (char *at = (char *)list; *at; at += *at == ' ') {
        char name = at[0], kind = at[2];
        tn_shape shape = TN_SCALAR;
        for (at += 4; isdigit((unsigned char)*at); at += *at == ',')
            shape.size[shape.rank++] = strtol(at, &at, 10);
        if (made.count > 0)
            made.names[2 * made.count - 1] = ',';
        made.names[2 * made.count] = name;
        tn_tensor t = patterned(kind, type, shape, (int)made.count + 1);
        made.all[made.count++] = t;
        if (islower((unsigned char)name))
            made.varied[made.varied_count++] = t;
    }
    return made;
}

static const char *case_field(tn_archive *archive, int number, const char *field) {
    char key[32];
    snprintf(key, sizeof key, "%d.%s", number, field);
    return tn_archive_metadata(archive, key);
}

static bool agrees(tn_tensor t, tn_tensor expected, double tolerance) {
    const double *got = values_of(t), *want = values_of(expected);
    for (int64_t i = 0; i < tn_count(t); i++) {
        if (!(fabs(got[i] - want[i]) <= tolerance * fmax(fabs(want[i]), 1))) {
            print_error("element %lld is %.9g, not %.9g\n", (long long)i, got[i], want[i]);
            return false;
        }
    }
    return true;
}

static bool case_agrees(tn_archive *archive, int number, const char *text, tn_dtype type, double tolerance) {
    inputs given = make_inputs(case_field(archive, number, "inputs"), type);
    tn_tensor results[1 + MAX_INPUTS] = {tn_expr(dev, text, given.names, given.count, given.all)};
    assert_ok(tn_check(results[0]));
    tn_tensor cotangent = patterned('r', type, tn_shape_of(results[0]), 0);
    assert_ok(tn_vjp(results[0], cotangent, given.varied_count, given.varied, results + 1));
    assert_ok(tn_eval(1 + given.varied_count, results));
    for (size_t i = 0; i <= given.varied_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%d.%zu", number, i);
        tn_tensor expected = tn_archive_load(dev, archive, name);
        assert_shape(results[i], type, tn_shape_of(expected));
        if (!agrees(results[i], expected, tolerance)) {
            print_error("  in %s %zu of %s, in %s\n", i ? "gradient" : "result", i, text, tn_dtype_name(type));
            return false;
        }
    }
    return true;
}

static void check_cases(tn_dtype type, double tolerance) {
    if (!thorough() && type != TN_F32)
        skip();
    tn_archive *archive = open_expected();
    int number = 0, wrong = 0;
    for (const char *text; (text = case_field(archive, number, "text")); number++)
        if (thorough() || *text == '*')
            wrong += !case_agrees(archive, number, text + (*text == '*'), type, tolerance);
    tn_archive_close(archive);
    assert_true(number > 60);
    assert_int_equal(wrong, 0);
}

/* Inputs are exact in every type, so f16 and bf16 may be off by their one final rounding, and no more. */
static void agree_in_f64(void **state) { (void)state, check_cases(TN_F64, 1e-12); }
static void agree_in_f32(void **state) { (void)state, check_cases(TN_F32, 1e-5); }
static void agree_in_f16(void **state) { (void)state, check_cases(TN_F16, 0x1p-11 + 1e-5); }
static void agree_in_bf16(void **state) { (void)state, check_cases(TN_BF16, 0x1p-8 + 1e-5); }

static tn_tensor gradient_of(tn_tensor y, tn_tensor x) {
    tn_tensor gradient;
    tn_grad(tn_sum(y, TN_ALL), 1, &x, &gradient);
    return gradient;
}

static void cross_entropy_at_its_limits(void **state) {
    (void)state;
    tn_tensor first = vector_of(TN_I64, 0), masked = tensor_of(TN_F32, TN_SHAPE(1, 3), 0, -INFINITY, 0);
    assert_near(tn_cross_entropy(tensor_of(TN_F32, TN_SHAPE(1, 4), 3e8, 3e8, 3e8, 3e8), first), 1e-6, 1.386294);
    tn_tensor loss = tn_cross_entropy(masked, first);
    assert_values(gradient_of(loss, masked), -0.5, 0, 0.5);
    assert_near(loss, 1e-6, 0.693147);
    if (!thorough())
        skip();
    loss = tn_cross_entropy(masked, tensor_of(TN_F32, TN_SHAPE(1, 3), 1, 0, 0));
    assert_values(gradient_of(loss, masked), -0.5, 0, 0.5);
    assert_near(loss, 1e-6, 0.693147);
    assert_values(tn_cross_entropy(masked, vector_of(TN_I64, -100)), NAN);
}

static void a_class_out_of_range_is_an_error(void **state) {
    (void)state;
    double loss;
    tn_tensor logits = counting(TN_F32, TN_SHAPE(1, 3));
    assert_status(tn_item(tn_cross_entropy(logits, vector_of(TN_I64, 3)), &loss), TN_ERR_INDEX, "out of range");
    assert_status(tn_item(tn_cross_entropy(logits, vector_of(TN_I64, -1)), &loss), TN_ERR_INDEX, "out of range");
}

static void losses_at_their_limits(void **state) {
    (void)state;
    tn_tensor p = vector_of(TN_F32, 1, 0), q = vector_of(TN_F32, 1, 0);
    assert_values(tn_probability_cross_entropy(q, p), 0);
    assert_values(tn_half_squared_error(vector_of(TN_F32, 1, 2), vector_of(TN_F32, 3, 5)), 6.5);
    if (!thorough())
        skip();
    assert_values(gradient_of(tn_probability_cross_entropy(q, p), q), -1, 0);
    assert_near(tn_probability_cross_entropy(vector_of(TN_F32, 0.25, 0.75), vector_of(TN_F32, 0.5, 0.5)), 1e-6,
                0.836988);
    tn_tensor wrong = tn_binary_cross_entropy(q, vector_of(TN_F32, 0, 1));
    assert_values(wrong, 100);
    assert_near(gradient_of(wrong, q), 1e-6, 5e11, -5e11);
    assert_values(tn_binary_cross_entropy(vector_of(TN_F32, 1.5), vector_of(TN_F32, 1)), NAN);
    assert_values(tn_binary_cross_entropy_with_logits(vector_of(TN_F32, -1000, 1000), p), 1000);
}

static void max_pool_of_infinities_and_nan(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(1, 2, 2), -INFINITY, -INFINITY, NAN, 1);
    tn_tensor y = tn_expr(dev, "max_pool2d(x, 2, padding=1)", "x", 1, &x);
    assert_values(y, -INFINITY, -INFINITY, NAN, 1);
    assert_values(gradient_of(y, x), 1, 1, 1, 1);
    assert_values(tn_max_pool2d(x, TN_SHAPE(2)), NAN);
}

/* The middle pixel wins all four windows, whether the channels lie first in memory or last. */
static void overlapping_windows_add_their_gradients(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const char *const texts[] = {"max_pool2d(broadcast_to(x, (4, 3, 3)), 3, 2, 1)",
                                        "max_pool2d(moveaxis(repeat(x[..., None], 4, 2), 2, 0), 3, 2, 1)"};
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(3, 3), 1, 2, 3, 4, 9, 5, 6, 7, 8);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_values(gradient_of(tn_expr(dev, texts[i], "x", 1, &x), x), 0, 0, 0, 0, 16, 0, 0, 0, 0);
}

/* Layers with gradients of their own making must still have second ones. */
static void second_gradients_match_differences(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const char *const layers[] = {"batch_norm(x, None, None, training=True)", "max_pool2d(x, 3, 2, 1)",
                                         "avg_pool2d(x, 3, 2, 1)", "conv2d(x, x, padding=1)"};
    tn_shape shape = TN_SHAPE(2, 2, 3, 4);
    tn_tensor x = seeded(TN_F64, shape, 1, -1, 1), way = seeded(TN_F64, shape, 2, -1, 1),
              nudge = tn_mul(way, tn_num(1e-6));
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        tn_tensor points[] = {x, tn_add(x, nudge), tn_sub(x, nudge)}, slopes[3];
        for (int k = 0; k < 3; k++)
            slopes[k] = gradient_of(tn_exp(tn_expr(dev, layers[i], "x", 1, &points[k])), points[k]);
        assert_same(gradient_of(tn_mul(slopes[0], way), x), tn_div(tn_sub(slopes[1], slopes[2]), tn_num(2e-6)), 1e-6);
    }
}

static void batch_norm_follows_the_statistics(void **state) {
    (void)state;
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(3, 2), 1, 10, 2, 20, 6, 30);
    tn_tensor mean = vector_of(TN_F32, 0, 10), variance = vector_of(TN_F32, 1, 2);
    assert_ok(tn_check(tn_expr(dev, "batch_norm(x, m, v, training=True)", "x, m, v", TN_TENSORS(x, mean, variance))));
    assert_values(mean, 0, 10);
    assert_ok(tn_check(tn_batch_norm(x, mean, variance, TN_NONE, TN_NONE, true)));
    assert_near(mean, 1e-6, 0.3, 11);
    assert_near(variance, 1e-6, 1.6, 11.8);
}

static void dropout_keeps_its_share(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    tn_rng rng = {7, 0};
    tn_tensor x = tn_ones(dev, TN_F32, TN_SHAPE(COUNT)), y = tn_dropout(x, 0.75, true, &rng);
    const double *values = values_of(y);
    int kept = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(values[i] == 0 || values[i] == 4);
        kept += values[i] != 0;
    }
    assert_in_range(kept, 4750, 5250);
    assert_true(rng.counter > 0);
    assert_same(gradient_of(y, x), y, 0);
    assert_fails(tn_dropout(x, 0.5, true, NULL), TN_ERR_ARGUMENT, "tn_dropout");
}

static void empty_batches_pass_through(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = counting(TN_F32, TN_SHAPE(0, 2, 4, 4)), w = counting(TN_F32, TN_SHAPE(1, 2, 1, 2));
    tn_tensor y = tn_expr(dev, "group_norm(max_pool2d(conv2d(x, w), 2, padding=1), 1)", "x, w", TN_TENSORS(x, w));
    assert_shape(y, TN_F32, TN_SHAPE(0, 1, 3, 2));
    assert_values(gradient_of(y, w), 0, 0, 0, 0);
}

static void convolutions_pad_unevenly_and_in_each_mode(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = patterned('r', TN_F32, TN_SHAPE(2, 2, 4, 5, 4), 1),
              w = patterned('r', TN_F32, TN_SHAPE(3, 2, 2, 3, 2), 2);
    tn_conv_options options;
    tn_conv_defaults(&options, sizeof options);
    options.padding = TN_SHAPE(2, 0, 1), options.padding_after = TN_SHAPE(1, 3, 0);
    for (tn_pad_mode mode = TN_PAD_CONSTANT; mode <= TN_PAD_WRAP; mode++) {
        tn_pad_options pad = {.size = sizeof pad, .mode = options.padding_mode = mode};
        tn_tensor padded = tn_pad_with(x, TN_SHAPE(0, 0, 2, 0, 1), TN_SHAPE(0, 0, 1, 3, 0), &pad);
        tn_tensor y = tn_conv3d_with(x, w, TN_NONE, &options), expected = tn_conv3d(padded, w, TN_NONE);
        assert_same(y, expected, 0);
        assert_same(gradient_of(y, x), gradient_of(expected, x), 0);
    }
}

/* Box 1 suppresses 0, which then cannot suppress 2. Box 3 has its corners the other way round. */
static void nms_keeps_the_best_of_overlapping_boxes(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor boxes = tensor_of(TN_F32, TN_SHAPE(5, 4), 1, 0, 5, 1, 0, 0, 4, 1, 2, 0, 6, 1, 4, 1, 0, 0, 9, 9, 10, 10);
    tn_tensor scores = vector_of(TN_F32, 0.8, 0.9, 0.7, 0.6, 0.75);
    assert_values(tn_nms(boxes, scores, 0.5), 1, 4, 2);
    assert_values(tn_nms(boxes, scores, 0.7), 1, 0, 4, 2);
    assert_shape(tn_nms(tn_slice_axis(boxes, 0, 0, 0), tn_slice_axis(scores, 0, 0, 0), 0.5), TN_I64, TN_SHAPE(0));
}

static void misfits_are_named(void **state) {
    (void)state;
    static const struct {
        const char *text;
        tn_status status;
        const char *words;
    } cases[] = {
        {"linear(x, w[0, 0])", TN_ERR_SHAPE, "are not [..., in] and [out, in]"},
        {"conv2d(x, w[:, :2])", TN_ERR_SHAPE, "the channels differ: input f32[2,4,5,5], weight f32[6,2,3,3]"},
        {"conv2d(x, w[:, :1], groups=4)", TN_ERR_SHAPE, "groups do not divide"},
        {"conv2d(x, w, dilation=3)", TN_ERR_SHAPE, "larger than the padded input"},
        {"conv2d(x, w, stride=0)", TN_ERR_ARGUMENT, "stride must be from 1"},
        {"conv2d(x, w, stride=2, padding='same')", TN_ERR_ARGUMENT, "stride 1"},
        {"conv2d(x, w, ones(5))", TN_ERR_SHAPE, "the bias must have shape [6]"},
        {"conv2d(x > 0, w)", TN_ERR_TYPE, "must hold floats"},
        {"conv1d(x[0], w[0], padding=(1, 1))", TN_ERR_ARGUMENT, "one number"},
        {"conv_transpose2d(x, w[:4], output_padding=1)", TN_ERR_ARGUMENT, "less than the stride"},
        {"conv3d(x, w)", TN_ERR_SHAPE, "the weight needs 5 axes"},
        {"conv3d(x, w[None], stride=(1, 2))", TN_ERR_ARGUMENT, "one number or three"},
        {"max_pool1d(x, 2)", TN_ERR_SHAPE, "needs 2 or 3 axes"},
        {"prelu(x, ones(3))", TN_ERR_SHAPE, "one for each channel"},
        {"interpolate(x, 3, 2.0)", TN_ERR_ARGUMENT, "either the size or scale_factor"},
        {"grid_sample(x, x)", TN_ERR_SHAPE, "does not hold points"},
        {"nms(x[0, 0], ones(5), 0.5)", TN_ERR_SHAPE, "are not [n, 4] and [n]"},
        {"lstm(x[0], ones((8, 5)), ones((6, 2)))[0]", TN_ERR_SHAPE, "weight_hh must have shape [8,2]"},
        {"max_pool2d(x, 2, padding=2)", TN_ERR_ARGUMENT, "half the kernel"},
        {"avg_pool2d(x, 6)", TN_ERR_SHAPE, "larger than the padded input"},
        {"batch_norm(x, None, None)", TN_ERR_ARGUMENT, "both needed"},
        {"batch_norm(x[:1, :, 0, 0], None, None, training=True)", TN_ERR_SHAPE, "more than one value"},
        {"layer_norm(x, 4)", TN_ERR_SHAPE, "does not end in"},
        {"group_norm(x, 3)", TN_ERR_SHAPE, "3 groups"},
        {"dropout(x, 1.5)", TN_ERR_ARGUMENT, "from 0 to 1"},
        {"embedding([0], w[0, 0], padding_idx=3)", TN_ERR_INDEX, "padding_idx"},
        {"scaled_dot_product_attention(x, w, w)", TN_ERR_SHAPE, "differ in width"},
        {"cross_entropy(x, [0, 1])", TN_ERR_SHAPE, "must have shape [2,5,5]"},
        {"cross_entropy(x, x, ignore_index=1)", TN_ERR_ARGUMENT, "ignore_index has no meaning"},
        {"nll_loss(x, x)", TN_ERR_TYPE, "must be integers"},
        {"mse_loss(x, x[0])", TN_ERR_SHAPE, "differ in shape"},
        {"huber_loss(x, x, delta=0)", TN_ERR_ARGUMENT, "positive"},
    };
    tn_tensor x = counting(TN_F32, TN_SHAPE(2, 4, 5, 5)), w = counting(TN_F32, TN_SHAPE(6, 4, 3, 3));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(tn_expr(dev, cases[i].text, "x, w", TN_TENSORS(x, w)), cases[i].status, cases[i].words);
}

static void sampling_has_a_gradient_in_linear_memory(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { SIDE = 48, IMAGE_BYTES = 4 * SIDE * SIDE };
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1, 1, SIDE, SIDE), 1, -1, 1), gradient;
    tn_tensor y = tn_grid_sample(x, seeded(TN_F32, TN_SHAPE(1, SIDE, SIDE, 2), 2, -0.9, 0.9));
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_vjp(y, tn_ones_like(y), 1, &x, &gradient));
    assert_near(tn_sum(gradient, TN_ALL), 1e-4, SIDE * SIDE);
    assert_in_range(stats().bytes_peak - before, 1, 200 * IMAGE_BYTES);
}

TEST_MAIN(TEST(agree_in_f64), TEST(agree_in_f32), TEST(agree_in_f16), TEST(agree_in_bf16),
          TEST(cross_entropy_at_its_limits), TEST(a_class_out_of_range_is_an_error), TEST(losses_at_their_limits),
          TEST(convolutions_pad_unevenly_and_in_each_mode), TEST(nms_keeps_the_best_of_overlapping_boxes),
          TEST(max_pool_of_infinities_and_nan), TEST(overlapping_windows_add_their_gradients),
          TEST(second_gradients_match_differences), TEST(batch_norm_follows_the_statistics),
          TEST(dropout_keeps_its_share), TEST(empty_batches_pass_through), TEST(misfits_are_named),
          TEST(sampling_has_a_gradient_in_linear_memory))
