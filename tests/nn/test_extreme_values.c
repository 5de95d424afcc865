/* Statistics of constant, huge and tiny rows, and entries that are masked or ignored: values and gradients. */
#include "support/support.h"

#include "runtime/preferences.h"
#include <float.h>

static tn_tensor of(const char *text, tn_tensor x) { return tn_expr(dev, text, "x", 1, &x); }

static tn_tensor pulled_back(tn_tensor y, tn_tensor x, tn_tensor cotangent) {
    tn_tensor gradient;
    assert_ok(tn_vjp(y, tn_cast(tn_reshape(cotangent, tn_shape_of(y)), tn_dtype_of(y)), 1, &x, &gradient));
    return gradient;
}

static tn_tensor gradient_of(tn_tensor y, tn_tensor x) { return pulled_back(y, x, tn_ones_like(y)); }

static void assert_all(tn_tensor t, double expected) {
    const double *values = values_of(t);
    for (int64_t i = 0, count = tn_count(t); i < count; i++)
        if (values[i] != expected)
            fail_msg("element %lld is %g, not %g", (long long)i, values[i], expected);
}

static tn_tensor constant_row(tn_dtype type, int64_t length, double value) {
    tn_tensor row = tn_copy(tn_full(dev, type, TN_SHAPE(1, length), value));
    assert_ok(tn_eval(1, &row));
    return row;
}

static void constant_rows_do_not_cancel(void **state) {
    (void)state;
    assert_all(of("layer_norm(x, (768,))", constant_row(TN_F32, 768, 1000000.1)), 0);
    if (!thorough())
        skip();
    static const struct {
        tn_dtype type;
        int64_t length;
        double value;
    } rows[] = {{TN_F16, 10001, 60000},        {TN_BF16, 70001, 3e38},   {TN_F32, 768, -1000000.1},
                {TN_F32, 999, -FLT_MAX},       {TN_F32, 7, 1e-42},       {TN_F32, 3000001, 7.7e30},
                {TN_F64, 768, 1e17 / 3},       {TN_F64, 33, DBL_MAX},    {TN_F64, 49, 0.1},
                {TN_F64, 1000003, -1e200 / 7}, {TN_F64, 107, 1e-300 / 3}};
    static const char *const texts[] = {"layer_norm(x, x.shape[1])", "group_norm(x, 1)", "var(x)", "std(x)",
                                        "batch_norm(x.T, None, None, training=True)"};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        tn_tensor x = constant_row(rows[i].type, rows[i].length, rows[i].value);
        for (size_t k = 0; k < sizeof texts / sizeof *texts; k++)
            assert_all(of(texts[k], x), 0);
        assert_all(gradient_of(of("var(x) + std(x)", x), x), 0);
    }
    tn_tensor huge = constant_row(TN_F32, 2, 3e38);
    assert_near(pulled_back(of("layer_norm(x, 2)", huge), huge, vector_of(TN_F32, 1, -1)), 1e-6, 316.22777, -316.22777);
}

/* The mean of this row lies between two floats. */
static void neighbouring_floats_are_told_apart(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = vector_of(TN_F32, 0x1p23, 0x1p23, 0x1p23, 0x1p23 + 1);
    assert_values(of("var(x)", x), 0.1875);
    assert_near(of("layer_norm(x, 4, eps=0)", x), 1e-6, -0.5773503, -0.5773503, -0.5773503, 1.7320508);
    assert_near(of("layer_norm(x, 4, eps=1e-30)", x), 1e-6, -0.5773503, -0.5773503, -0.5773503, 1.7320508);
    /* A long row whose first element is the odd one out. */
    tn_tensor row = of("concat((x[3:], tile(x[:1], 99999)))", x);
    assert_ok(tn_eval(1, &row));
    assert_near(of("var(x) * 1e5", row), 1e-5, 0.99999);
    assert_values(gradient_of(of("var(x)", x), x), -0.125, -0.125, -0.125, 0.375);
    x = vector_of(TN_F64, 0x1p52, 0x1p52, 0x1p52, 0x1p52 + 1);
    assert_values(of("var(x)", x), 0.1875);
    assert_near(of("layer_norm(x, 4, eps=0)", x), 1e-6, -0.5773503, -0.5773503, -0.5773503, 1.7320508);
    row = of("concat((x[3:], tile(x[:1], 99999)))", x);
    assert_ok(tn_eval(1, &row));
    assert_near(of("var(x) * 1e5", row), 1e-9, 0.99999);
}

/* `text` is homogeneous of this degree, so its results at another scale follow from those at scale 1. */
static void check_scaling(const char *text, int degree, tn_dtype type, int exponent) {
    tn_tensor plain = vector_of(type, 1, -1.75, 1.5, 0);
    tn_tensor scaled = vector_of(type, ldexp(1, exponent), ldexp(-1.75, exponent), ldexp(1.5, exponent), 0);
    tn_tensor near = of(text, plain), far = of(text, scaled);
    tn_tensor cotangent = tn_count(near) == 1 ? vector_of(type, 1) : vector_of(type, 4, 8, -4, 2);
    const tn_tensor pairs[2][2] = {{near, far},
                                   {pulled_back(near, plain, cotangent), pulled_back(far, scaled, cotangent)}};
    double tolerance = type == TN_F64 ? 1e-14 : type == TN_F32 ? 2e-6 : 0x1p-7;
    for (int order = 0; order < 2; order++) {
        const double *expected = values_of(pairs[order][0]), *found = values_of(pairs[order][1]);
        for (int64_t i = 0; i < tn_count(pairs[order][0]); i++) {
            double wanted = ldexp(expected[i], (degree - order) * exponent);
            if (!(fabs(found[i] - wanted) <= tolerance * ldexp(4, (degree - order) * exponent)))
                fail_msg("order %d of %s at 2^%d: %g, not %g", order, text, exponent, found[i], wanted);
        }
    }
}

static void statistics_keep_their_range(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1e30, -1e30, 2e30, 0);
    assert_near(of("std(x)", x), 1e-6, 1.118034e30);
    assert_near(of("layer_norm(x, 4)", x), 1e-6, 0.4472136, -1.3416408, 1.3416408, -0.4472136);
    assert_near(of("rms_norm(x, 4)", x), 1e-6, 0.8164966, -0.8164966, 1.6329932, 0);
    if (!thorough())
        skip();
    assert_near(of("std(x)", vector_of(TN_F32, FLT_MAX, FLT_MAX, -FLT_MAX, -FLT_MAX)), 1e-6, FLT_MAX);
    assert_near(of("std(x)", vector_of(TN_F32, 0, -3e38, -3e38, 0)), 1e-6, 1.5e38);
    assert_near(of("layer_norm(x, 2) * 1e30", vector_of(TN_F32, 1e-30, -1e-30)), 1e-6, 316.22777, -316.22777);
    assert_near(of("std(x)", vector_of(TN_F64, DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX)), 1e-14, DBL_MAX);
    assert_values(of("rms_norm(x, 2, eps=1e-50)", vector_of(TN_F32, 0, 0)), 0, 0);
    static const struct {
        tn_dtype type;
        int exponent;
    } scales[] = {{TN_F16, 14}, {TN_F16, -12}, {TN_BF16, 120}, {TN_BF16, -120}, {TN_F32, 124},  {TN_F32, -122},
                  {TN_F32, 63}, {TN_F32, -41}, {TN_F64, 1020}, {TN_F64, -1018}, {TN_F64, -451}, {TN_F64, 511}};
    static const char *const norms[] = {"layer_norm(x, 4, eps=0)", "rms_norm(x, 4, eps=0)",
                                        "group_norm(x[None], 1, eps=0)",
                                        "batch_norm(x[:, None], None, None, training=True, eps=0)"};
    for (size_t i = 0; i < sizeof scales / sizeof *scales; i++) {
        for (size_t k = 0; k < sizeof norms / sizeof *norms; k++)
            check_scaling(norms[k], 0, scales[i].type, scales[i].exponent);
        check_scaling("std(x)", 1, scales[i].type, scales[i].exponent);
        check_scaling("vector_norm(x)", 1, scales[i].type, scales[i].exponent);
        check_scaling("var(x)", 2, scales[i].type, scales[i].exponent / 2);
    }
    /* A tiny eps leaves large rows as they are, but on some devices it chooses another formula. */
    for (int exponent = 0; exponent <= 126; exponent += 63) {
        check_scaling("layer_norm(x, 4, eps=1e-30)", 0, TN_F32, exponent);
        check_scaling("layer_norm(tile(x, 50), 200, eps=1e-30)[:4]", 0, TN_BF16, exponent - exponent / 21);
        check_scaling("batch_norm(stack((x, x), 1), None, None, training=True, eps=1e-30)[:, 0]", 0, TN_F32, exponent);
    }
    assert_near(of("layer_norm(x, 4)", vector_of(TN_F32, FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX)), 1e-6, 1.7320508,
                -0.5773503, -0.5773503, -0.5773503);
    assert_near(gradient_of(of("var(x)", x), x), 1e-6, 2.5e29, -7.5e29, 7.5e29, -2.5e29);
}

static void statistics_take_the_kernels_of_their_formulas(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(128, 768), 1, -1, 1), g = seeded(TN_F32, TN_SHAPE(128, 768), 2, -1, 1);
    assert_int_equal(kernels_for(of("var(x, 1)", x)), 1);
    uint64_t each = kernels_for(tn_sum(x, TN_ALL)); /* a device may finish a long sum in a second launch */
    tn__preferences preferences;
    assert_ok(tn__device_preferences(dev, &preferences));
    uint64_t passes = preferences.f64_row_span ? 1 : 2;
    assert_int_equal(kernels_for(of("std(x)", x)), passes * each);
    each = kernels_for(tn_sum(x, TN_AXES(0)));
    assert_int_equal(kernels_for(of("batch_norm(x, None, None, training=True)", x)), passes * each + 1);
    assert_int_equal(kernels_for(of("layer_norm(exp(x), 768)", x)), 1);
    assert_int_equal(kernels_for(of("layer_norm(x, 768)", x)), 1);
    assert_int_equal(kernels_for(of("rms_norm(x, 768)", x)), 1);
    assert_in_range(kernels_for(pulled_back(of("layer_norm(x, 768)", x), x, g)), 1, 2);
    assert_int_equal(kernels_for(pulled_back(of("rms_norm(x, 768)", x), x, g)), 1);
}

static void statistics_of_a_slice_read_it_once(void **state) {
    (void)state;
    if (!thorough())
        skip();
    static const char *const slices[] = {"x[:, 3:515]", "x[::2, :512]", "reshape(x, (256, 2, 512))[:, 1] * 2"};
    static const char *const texts[] = {"var(x, 1)", "layer_norm(x, 512)", "rms_norm(x, 512)",
                                        "vector_norm(x, axis=1)"};
    tn_tensor whole = seeded(TN_F64, TN_SHAPE(256, 1024), 1, -1, 1);
    for (size_t i = 0; i < sizeof slices / sizeof *slices; i++) {
        tn_tensor copy = tn_copy(of(slices[i], whole));
        assert_ok(tn_eval(1, &copy));
        for (size_t k = 0; k < sizeof texts / sizeof *texts; k++) {
            tn_tensor found = of(texts[k], of(slices[i], whole));
            assert_int_equal(kernels_for(found), 1);
            assert_true(values_of(tn_max(tn_abs(tn_sub(found, of(texts[k], copy))), TN_ALL))[0] < 1e-13);
        }
    }
}

static void soft_targets_have_their_gradient_in_one_kernel(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(512, 256), 1, -1, 1), p = seeded(TN_F32, TN_SHAPE(512, 256), 2, 0, 1);
    assert_int_equal(kernels_for(gradient_of(tn_cross_entropy(x, p), x)), 1);
}

static void masked_rows_have_gradients(void **state) {
    (void)state;
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 2), -INFINITY, -INFINITY, 1, 1);
    assert_near(gradient_of(of("logsumexp(logsumexp(x, axis=1))", x), x), 1e-6, 0, 0, 0.5, 0.5);
    if (!thorough())
        skip();
    assert_near(of("logsumexp(x, 1)", x), 1e-6, -INFINITY, 1.693147);
    assert_values(of("softmax(x)", x), 0, 0, 0.5, 0.5);
    assert_near(of("log_softmax(x)", x), 1e-6, -INFINITY, -INFINITY, -0.693147, -0.693147);
    assert_values(gradient_of(of("softmax(x)[:, 0]", x), x), 0, 0, 0.25, -0.25);
    assert_values(gradient_of(of("log_softmax(x)[1, 0]", x), x), 0, 0, 0.5, -0.5);
    tn_tensor attended = of("scaled_dot_product_attention(zeros((2, 1)), ones((2, 1)), [[2.], [6.]], x)", x);
    assert_values(attended, 0, 4);
    assert_values(gradient_of(attended, x), 0, 0, -1, 1);
}

static void ignored_entries_add_nothing(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double loss, gradient[2]; /* by the last row */
    } losses[] = {
        {"cross_entropy(x, [-100, 0])", 0.693147, {-0.5, 0.5}},
        {"cross_entropy(x, [-100, 0], [1., 3.], label_smoothing=0.5)", 1.039721, {0, 0}},
        {"cross_entropy(x, [1, 0], [1., 0.])", 0.693147, {-0.5, 0.5}},
        {"cross_entropy(x, [[0., 0.], [1., 0.]], reduction='sum')", 0.693147, {-0.5, 0.5}},
        {"cross_entropy(x, [[0., 1.], [1., 0.]], [1., 0.], reduction='sum')", 0.693147, {-0.5, 0.5}},
        {"nll_loss(x, [1, 0], [1., 0.])", -0.5, {-1, 0}},
        {"mse_loss(x, zeros((2, 2)), weight=[[0.], [1.]])", 0.25, {0.5, 0.5}},
        {"l1_loss(zeros((2, 2)), x, weight=[[0.], [1.]])", 0.5, {0.5, 0.5}},
        {"huber_loss(x, zeros((2, 2)), reduction='sum', weight=[[0.], [1.]])", 0.25, {0.5, 0.5}},
        {"binary_cross_entropy(x, ones((2, 2)), [[0.], [1.]], reduction='sum')", 1.386294, {-2, -2}},
        {"binary_cross_entropy_with_logits(x - 0.5, ones((2, 2)), [[0.], [2.]])", 0.693147, {-0.25, -0.25}},
        {"probability_cross_entropy(x, [[0., 0.], [1., 0.]])", 0.693147, {-2, 0}},
    };
    const double fillers[] = {-INFINITY, NAN, INFINITY};
    for (size_t k = 0; k < (thorough() ? sizeof fillers / sizeof *fillers : 1); k++) {
        tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 2), fillers[k], fillers[k], 0.5, 0.5);
        for (size_t i = 0; i < (thorough() ? sizeof losses / sizeof *losses : 1); i++) {
            tn_tensor loss = of(losses[i].text, x);
            assert_near(gradient_of(loss, x), 1e-6, 0, 0, losses[i].gradient[0], losses[i].gradient[1]);
            assert_near(loss, 1e-6, losses[i].loss);
        }
    }
}

static void impossible_classes_add_nothing(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(1, 3), 0, -INFINITY, 0);
    tn_tensor smoothed = of("cross_entropy(x, [0], [1., 0., 1.], label_smoothing=0.3)", x);
    assert_near(smoothed, 1e-6, 0.9 * log(2));
    assert_near(gradient_of(smoothed, x), 1e-6, -0.35, 0, 0.35);
    assert_values(of("cross_entropy(x, [1], label_smoothing=1)", x), INFINITY);
    assert_values(gradient_of(of("cross_entropy(x, [-100])", x), x), 0, 0, 0);

    tn_tensor certain = vector_of(TN_F32, -INFINITY, INFINITY), target = vector_of(TN_F32, 0, 1);
    tn_tensor loss = tn_binary_cross_entropy_with_logits(certain, target);
    assert_values(loss, 0);
    assert_values(gradient_of(loss, certain), 0, 0);
    assert_values(gradient_of(tn_binary_cross_entropy(vector_of(TN_F32, 0, 1), target), target), 50, -50);
}

/* Learning to reweight examples differentiates a gradient by weights that are 0. */
static void a_weight_of_zero_keeps_its_own_gradients(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = vector_of(TN_F32, 1, 3), w = vector_of(TN_F32, 0, 0);
    tn_tensor loss = tn_expr(dev, "mse_loss(x, zeros(2), reduction='sum', weight=w)", "x, w", TN_TENSORS(x, w));
    assert_values(gradient_of(loss, w), 1, 9);
    assert_values(gradient_of(gradient_of(loss, x), w), 2, 6);
}

static void the_sign_of_either_zero_is_plain_zero(void **state) {
    (void)state;
    tn_tensor signs = tn_sign(vector_of(TN_F32, 0, -0.0, -2, INFINITY, NAN));
    assert_values(signs, 0, 0, -1, 1, NAN);
    assert_values(tn_signbit(signs), 0, 0, 1, 0, 0);
}

TEST_MAIN(TEST(the_sign_of_either_zero_is_plain_zero), TEST(constant_rows_do_not_cancel),
          TEST(neighbouring_floats_are_told_apart), TEST(statistics_keep_their_range),
          TEST(statistics_take_the_kernels_of_their_formulas), TEST(statistics_of_a_slice_read_it_once),
          TEST(soft_targets_have_their_gradient_in_one_kernel), TEST(masked_rows_have_gradients),
          TEST(ignored_entries_add_nothing), TEST(impossible_classes_add_nothing),
          TEST(a_weight_of_zero_keeps_its_own_gradients))
