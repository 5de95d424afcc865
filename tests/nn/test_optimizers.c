/* Optimisers: twenty steps of each against PyTorch's, mixed precision, and what they refuse. */
#include "nn/reference.h"

enum { STEPS = 20 };

static tn_parameters *set;
static tn_optimizer *optimizer;

static tn_optimizer_options usual_options(void) {
    tn_optimizer_options options;
    tn_optimizer_defaults(&options, sizeof options);
    return options;
}

static void discard(void) {
    tn_optimizer_free(optimizer);
    tn_parameters_free(set);
}

/* An optimiser of one weight, which it returns. */
static tn_tensor train_one(tn_tensor value, tn_optimizer_kind kind, double rate, const tn_optimizer_options *options) {
    assert_ok(tn_parameters_create(&set));
    tn_tensor weight = tn_parameters_add(set, "w", value);
    assert_ok(tn_optimizer_create_with(set, kind, rate, &optimizer, options));
    return weight;
}

/* As run_optimizer in make_expected.py. The rate changes with each step, and only the first two may make a plan. */
static void check_steps(const char *name, tn_dtype type, double tolerance, tn_optimizer_kind kind,
                        tn_optimizer_options options) {
    tn_tensor x = patterned('r', type, TN_SHAPE(7, 5), 1), y = patterned('r', type, TN_SHAPE(7, 3), 2);
    assert_ok(tn_parameters_create(&set));
    tn_tensor w = tn_parameters_add(set, "w", patterned('r', type, TN_SHAPE(3, 5), 3));
    tn_tensor b = tn_parameters_add(set, "b", patterned('r', type, TN_SHAPE(3), 4));
    assert_ok(tn_optimizer_create_with(set, kind, 1, &optimizer, &options));
    assert_ok(tn_sync(dev));
    tn_stats settled = {0};
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        tn_optimizer_set_rate(optimizer, 0.05 - 0.002 * step);
        tn_minimize(optimizer, tn_mse_loss(tn_linear(x, w, b), y));
        assert_ok(tn_scope_end(scope));
        if (step == 1)
            settled = stats();
    }
    assert_int_equal(stats().plans, settled.plans);
    assert_int_equal(stats().compiles, settled.compiles);
    assert_int_equal(tn_optimizer_steps(optimizer), STEPS);

    tn_archive *archive = open_expected();
    const double *expected = values_of(tn_archive_load(dev, archive, name));
    tn_archive_close(archive);
    assert_array(w, tolerance, 15, expected);
    assert_array(b, tolerance, 3, expected + 15);
    discard();
}

static void check_every_kind(tn_dtype type, double tolerance) {
    tn_optimizer_options o = usual_options();
    o.beta1 = 0.5, o.beta2 = 0.9, o.weight_decay = 0.1, o.max_norm = 0.7;
    check_steps("adam_clipped", type, tolerance, TN_ADAM, o);
    if (!thorough())
        skip();
    check_steps("sgd", type, tolerance, TN_SGD, usual_options());
    check_steps("rmsprop", type, tolerance, TN_RMSPROP, usual_options());
    check_steps("adam", type, tolerance, TN_ADAM, usual_options());
    check_steps("adamw", type, tolerance, TN_ADAMW, usual_options());
    o = usual_options(), o.momentum = 0.9, o.weight_decay = 0.1;
    check_steps("momentum", type, tolerance, TN_SGD, o);
    o = usual_options(), o.momentum = 0.8, o.nesterov = true;
    check_steps("nesterov", type, tolerance, TN_SGD, o);
    o = usual_options(), o.weight_decay = 0.05;
    check_steps("adagrad", type, tolerance, TN_ADAGRAD, o);
    o = usual_options(), o.alpha = 0.9, o.momentum = 0.5, o.eps = 1e-3;
    check_steps("rmsprop_momentum", type, tolerance, TN_RMSPROP, o);
}

static void steps_agree_in_f32(void **state) { (void)state, check_every_kind(TN_F32, 1e-5); }

static void steps_agree_in_f64(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check_every_kind(TN_F64, 1e-12);
}

/* The scale is a power of two, so it changes nothing. Adam's count of steps then comes from the device. */
static void a_scaled_loss_takes_the_same_steps(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_optimizer_options o = usual_options();
    o.loss_scale = 1024;
    check_steps("adam", TN_F32, 1e-5, TN_ADAM, o);
    check_steps("adam", TN_F64, 1e-12, TN_ADAM, o);
}

/* Takes steps down `slope` * sum(weight). */
static void descend(tn_tensor weight, double slope, int steps) {
    for (int step = 0; step < steps; step++) {
        tn_scope scope = tn_scope_begin();
        tn_minimize(optimizer, tn_mul(tn_sum(tn_cast(weight, TN_F32), TN_ALL), tn_num(slope)));
        assert_ok(tn_scope_end(scope));
    }
}

static void master_weights_gather_steps_that_would_round_away(void **state) {
    (void)state;
    for (tn_dtype type = TN_F16; type <= (thorough() ? TN_BF16 : TN_F16); type++) {
        tn_tensor w = train_one(vector_of(type, 1.5, -1.5), TN_SGD, 0x1p-13, NULL);
        descend(w, 1, 64);
        assert_shape(w, type, TN_SHAPE(2));
        assert_values(w, 1.5 - 0x1p-7, -1.5 - 0x1p-7);
        assert_ok(tn_assign(w, vector_of(type, 1.25, 1.75)));
        descend(w, 1, 64);
        assert_values(w, 1.25 - 0x1p-7, 1.75 - 0x1p-7);
        discard();
    }
}

static void the_loss_scale_follows_the_gradients(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_optimizer_options o = usual_options();
    o.loss_scale = 0x1p16, o.momentum = 0.5;
    tn_tensor w = train_one(vector_of(TN_F16, 1), TN_SGD, 0.25, &o);
    descend(w, 1, 1); /* 2^16 overflows f16 */
    assert_values(w, 1);
    assert_values(tn_optimizer_loss_scale(optimizer), 0x1p15);
    descend(w, 1, 1);
    assert_values(w, 0.75);
    descend(w, 0, 1998);
    assert_values(tn_optimizer_loss_scale(optimizer), 0x1p15);
    descend(w, 0, 1);
    assert_values(tn_optimizer_loss_scale(optimizer), 0x1p16);
    discard();

    o.momentum = 0;
    w = train_one(vector_of(TN_F16, 1), TN_SGD, 0x1p28, &o);
    descend(w, 0x1p-30, 1); /* which is 0 in f16 */
    assert_values(w, 0.75);
    discard();
}

static void a_step_takes_the_callers_gradients_or_changes_nothing(void **state) {
    (void)state;
    tn_tensor w = train_one(vector_of(TN_F32, 1, 2), TN_SGD, 0.5, NULL);
    tn_tensor gradient = vector_of(TN_F32, 4, -2), other = vector_of(TN_F32, 1, 2, 3);
    assert_status(tn_optimizer_step(optimizer, 1, &other), TN_ERR_SHAPE, "is f32[3], but its parameter is f32[2]");
    assert_status(tn_optimizer_step(optimizer, 0, &gradient), TN_ERR_ARGUMENT, "there are 0 gradients");
    assert_status(tn_minimize(optimizer, tn_sum(other, TN_ALL)), TN_ERR_ARGUMENT, "not in the history");
    assert_status(tn_minimize(optimizer, w), TN_ERR_SHAPE, "tn_minimize");
    assert_status(tn_minimize(optimizer, tn_add(w, other)), TN_ERR_SHAPE, "tn_add");
    assert_int_equal(tn_optimizer_steps(optimizer), 0);
    assert_ok(tn_optimizer_step(optimizer, 1, &gradient));
    assert_values(w, -1, 3);
    tn_parameters_add(set, "late", other);
    assert_status(tn_optimizer_step(optimizer, 1, &gradient), TN_ERR_ARGUMENT, "were added");
    discard();
}

static void assert_refused(tn_optimizer_kind kind, double rate, tn_optimizer_options options, const char *words) {
    assert_status(tn_optimizer_create_with(set, kind, rate, &optimizer, &options), TN_ERR_ARGUMENT, words);
    assert_null(optimizer);
}

static void options_are_checked(void **state) {
    (void)state;
    tn_optimizer_options o = usual_options();
    assert_ok(tn_parameters_create(&set));
    tn_parameters_add_frozen(set, "frozen", vector_of(TN_F32, 1));
    assert_refused(TN_SGD, 1, o, "no parameters to train");
    tn_parameters_add(set, "w", vector_of(TN_F32, 1));
    assert_refused(TN_SGD, -1, o, "learning rate");
    assert_refused(TN_SGD, NAN, o, "learning rate");
    o.nesterov = true;
    assert_refused(TN_SGD, 1, o, "nesterov needs");
    o = usual_options(), o.momentum = 0.9;
    assert_refused(TN_ADAM, 1, o, "momentum has no meaning for adam");
    o = usual_options(), o.beta2 = 1;
    assert_refused(TN_ADAMW, 1, o, "beta2 must be in [0, 1)");
    assert_status(tn_minimize(NULL, vector_of(TN_F32, 1)), TN_ERR_ARGUMENT, "NULL");
    discard();
}

TEST_MAIN(TEST(steps_agree_in_f32), TEST(steps_agree_in_f64), TEST(a_scaled_loss_takes_the_same_steps),
          TEST(master_weights_gather_steps_that_would_round_away), TEST(the_loss_scale_follows_the_gradients),
          TEST(a_step_takes_the_callers_gradients_or_changes_nothing), TEST(options_are_checked))
