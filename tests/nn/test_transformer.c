/* The parts of a transformer: rotary embedding against its definition, sampling against the probabilities that it
 * should have, and what training keeps in memory. */
#include "support/support.h"

enum { HEADS = 2, LENGTH = 3, WIDTH = 8, HALF = WIDTH / 2, COUNT = HEADS * LENGTH * WIDTH };

static void pairs_turn_by_their_position(void **state) {
    (void)state;
    tn_tensor x = seeded(TN_F32, TN_SHAPE(HEADS, LENGTH, WIDTH), 1, -1, 1), positions = vector_of(TN_I32, 0, 5, 41);
    const double *in = values_of(x), *places = values_of(positions), given[HALF] = {0.5, 0.25, 2, 0};
    for (int form = 0; form < (thorough() ? 4 : 1); form++) {
        tn_rotary_options o;
        tn_rotary_defaults(&o, sizeof o);
        o.interleaved = form % 2;
        o.base = form == 1 ? 500 : o.base;
        o.frequencies = form >= 2 ? tensor_from(TN_F32, TN_SHAPE(HALF), HALF, given) : TN_NONE;
        double out[COUNT];
        for (int pair = 0; pair < COUNT / 2; pair++) {
            int row = pair / HALF, i = pair % HALF;
            int a = row * WIDTH + (o.interleaved ? 2 * i : i), b = a + (o.interleaved ? 1 : HALF);
            double angle = places[row % LENGTH] * (form >= 2 ? given[i] : pow(o.base, -2.0 * i / WIDTH));
            out[a] = in[a] * cos(angle) - in[b] * sin(angle);
            out[b] = in[b] * cos(angle) + in[a] * sin(angle);
        }
        tn_tensor turned = tn_rotary_embedding_with(x, positions, &o);
        assert_shape(turned, TN_F32, tn_shape_of(x));
        assert_in_range(kernels_for(turned), 1, 3);
        assert_array(turned, 1e-5, COUNT, out);
    }
}

static void a_rotation_has_a_gradient_and_rounds_once(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(LENGTH, WIDTH), 1, -1, 1),
              v = seeded(TN_F32, TN_SHAPE(LENGTH, WIDTH), 2, -1, 1);
    tn_tensor gradient, halves = tn_cast(x, TN_F16);
    assert_ok(tn_grad(tn_sum(tn_mul(tn_rotary_embedding(x, tn_int(7)), v), TN_ALL), 1, &x, &gradient));
    assert_same(gradient, tn_rotary_embedding(v, tn_int(-7)), 1e-6);
    assert_same(tn_rotary_embedding(halves, tn_int(3001)),
                tn_cast(tn_rotary_embedding(tn_cast(halves, TN_F32), tn_int(3001)), TN_F16), 0);
    assert_same(tn_expr(dev, "rotary_embedding(x, 7)", "x", 1, &x), tn_rotary_embedding(x, tn_int(7)), 0);
}

static tn_categorical_options sampling(double temperature, int64_t top_k, double top_p) {
    tn_categorical_options o;
    tn_categorical_defaults(&o, sizeof o);
    o.temperature = temperature, o.top_k = top_k, o.top_p = top_p;
    return o;
}

enum { CLASSES = 5, DRAWS = 20000 };

/* Each class comes up in proportion to its weight, to within four standard deviations. */
static void check_draws(tn_categorical_options o, const double weights[CLASSES]) {
    tn_tensor logits = vector_of(TN_F32, log(0.1), log(0.4), -INFINITY, log(0.3), log(0.2));
    tn_tensor drawn = tn_categorical_with(tn_broadcast_to(logits, TN_SHAPE(DRAWS, CLASSES)), &(tn_rng){1, 0}, &o);
    assert_shape(drawn, TN_I64, TN_SHAPE(DRAWS));
    double counts[CLASSES] = {0}, total = 0, *values = values_of(drawn);
    for (int i = 0; i < DRAWS; i++)
        counts[(int)values[i]]++;
    for (int i = 0; i < CLASSES; i++)
        total += weights[i];
    for (int i = 0; i < CLASSES; i++) {
        double p = weights[i] / total;
        assert_true(fabs(counts[i] - DRAWS * p) <= 4 * sqrt(DRAWS * p * (1 - p)));
    }
}

static void classes_come_up_as_often_as_they_should(void **state) {
    (void)state;
    check_draws(sampling(0.5, 0, 1), (double[]){1, 16, 0, 9, 4});
    if (!thorough())
        skip();
    check_draws(sampling(1, 99, 1), (double[]){1, 4, 0, 3, 2});
    check_draws(sampling(1, 2, 1), (double[]){0, 4, 0, 3, 0});
    check_draws(sampling(1, 0, 0.75), (double[]){0, 4, 0, 3, 2});
    check_draws(sampling(1, 3, 0.75), (double[]){0, 4, 0, 3, 0});
    check_draws(sampling(0.5, 0, 0.75), (double[]){0, 16, 0, 9, 0});
    check_draws(sampling(1, 0, 1e-300), (double[]){0, 1, 0, 0, 0});
    check_draws(sampling(1e-300, 0, 0.9), (double[]){0, 1, 0, 0, 0});
    check_draws(sampling(0, 0, 1), (double[]){0, 1, 0, 0, 0});

    tn_rng rng = {1, 0};
    tn_tensor even = tn_zeros(dev, TN_BF16, TN_SHAPE(1 << 16)), first = tn_categorical(even, &rng);
    assert_shape(first, TN_I64, TN_SCALAR);
    assert_same(tn_categorical(even, &(tn_rng){1, 0}), first, 0);
    assert_true(values_of(tn_categorical(even, &rng))[0] != values_of(first)[0]);
    assert_values(tn_expr(dev, "categorical(quantize(arange(32.0), 'Q8_0'), top_k=1)", NULL, 0, NULL), 31);
}

static tn_tensor draw_with(tn_categorical_options o) {
    return tn_categorical_with(vector_of(TN_F32, 1, 2), &(tn_rng){1, 0}, &o);
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    tn_tensor x = tn_zeros(dev, TN_F32, TN_SHAPE(LENGTH, WIDTH));
    tn_rotary_options o;
    tn_rotary_defaults(&o, sizeof o);
    assert_fails(tn_rotary_embedding(tn_transpose(x), tn_int(0)), TN_ERR_SHAPE, "even width");
    assert_fails(tn_rotary_embedding(x, vector_of(TN_I32, 0, 1)), TN_ERR_SHAPE, "do not broadcast");
    o.frequencies = vector_of(TN_F32, 1, 2);
    assert_fails(tn_rotary_embedding_with(x, tn_int(0), &o), TN_ERR_SHAPE, "frequencies");
    o.base = 0;
    assert_fails(tn_rotary_embedding_with(x, tn_int(0), &o), TN_ERR_ARGUMENT, "base");

    assert_fails(tn_categorical(x, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_categorical(tn_slice_axis(x, 0, 0, 1), &(tn_rng){1, 0}), TN_ERR_SHAPE, "at least one class");
    assert_fails(draw_with(sampling(-1, 0, 1)), TN_ERR_ARGUMENT, "temperature");
    assert_fails(draw_with(sampling(1, -1, 1)), TN_ERR_ARGUMENT, "top_k");
    assert_fails(draw_with(sampling(1, 0, 0)), TN_ERR_ARGUMENT, "top_p");
}

/* One kernel counts the labels, and one reads the logits and writes their gradient. */
static void cross_entropy_reads_its_logits_once(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor logits = seeded(TN_F32, TN_SHAPE(16, 5000), 1, -3, 3), labels = seeded(TN_I64, TN_SHAPE(16), 2, 0, 5000);
    tn_tensor gradient, hits = tn_equal(tn_reshape(labels, TN_SHAPE(16, 1)), counting(TN_I64, TN_SHAPE(5000)));
    assert_ok(tn_grad(tn_cross_entropy(logits, labels), 1, &logits, &gradient));
    assert_int_equal(kernels_for(gradient), 2);
    assert_same(tn_mul(gradient, tn_num(16)), tn_sub(tn_softmax(logits, -1), hits), 1e-6);
}

/* The most memory that finding the gradients takes, with them. */
static uint64_t peak_for(size_t n, tn_tensor *gradients) {
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_eval(n, gradients));
    return stats().bytes_peak - before;
}

static void cross_entropy_of_many_rows_stores_no_probabilities(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { ROWS = 8192, KINDS = 64, BYTES = ROWS * KINDS * 2 };
    tn_tensor logits = seeded(TN_BF16, TN_SHAPE(ROWS, KINDS), 1, -3, 3), gradient;
    tn_tensor labels = seeded(TN_I64, TN_SHAPE(ROWS), 2, 0, KINDS);
    assert_ok(tn_grad(tn_cross_entropy(logits, labels), 1, &logits, &gradient));
    assert_in_range(peak_for(1, &gradient), BYTES, 3 * BYTES / 2);
    tn_tensor hits = tn_equal(tn_reshape(labels, TN_SHAPE(ROWS, 1)), counting(TN_I64, TN_SHAPE(KINDS)));
    assert_same(tn_mul(tn_cast(gradient, TN_F32), tn_num(ROWS)), tn_sub(tn_softmax(tn_cast(logits, TN_F32), -1), hits),
                4e-3);
}

/* The activation's input and output, of which a gradient takes the first's place; nothing in f32, and no copies. */
static void a_perceptron_in_bf16_keeps_two_hidden_tensors(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { ROWS = 4096, NARROW = 8, HIDDEN = 256, BYTES = ROWS * HIDDEN * 2 };
    tn_tensor (*const activations[])(tn_tensor) = {tn_gelu, tn_gelu_tanh, tn_silu};
    tn_tensor wrt[] = {seeded(TN_BF16, TN_SHAPE(2, ROWS / 2, NARROW), 1, -1, 1),
                       seeded(TN_BF16, TN_SHAPE(HIDDEN, NARROW), 2, -1, 1), seeded(TN_BF16, TN_SHAPE(HIDDEN), 3, -1, 1),
                       seeded(TN_BF16, TN_SHAPE(NARROW, HIDDEN), 4, -1, 1)};
    for (int i = 0; i < 3; i++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor y = tn_linear(activations[i](tn_linear(wrt[0], wrt[1], wrt[2])), wrt[3], TN_NONE), gradients[4];
        assert_ok(tn_grad(tn_sum(tn_square(y), TN_ALL), 4, wrt, gradients));
        assert_in_range(peak_for(4, gradients), 2 * BYTES, 3 * BYTES);
        assert_ok(tn_scope_end(scope));
    }
}

TEST_MAIN(TEST(cross_entropy_reads_its_logits_once), TEST(cross_entropy_of_many_rows_stores_no_probabilities),
          TEST(a_perceptron_in_bf16_keeps_two_hidden_tensors), TEST(pairs_turn_by_their_position),
          TEST(a_rotation_has_a_gradient_and_rounds_once), TEST(classes_come_up_as_often_as_they_should),
          TEST(bad_arguments_are_refused))
