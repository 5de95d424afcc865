/* Checkpoints: resuming, files that do not fit, and the files of earlier versions. */
#include "nn/reference.h"

#include <stdio.h>
#include <string.h>

/* A run with every kind of state: filters, running statistics, dropout, shuffled batches and a changing rate. */
typedef struct run {
    tn_parameters *set;
    tn_optimizer *optimizer;
    tn_batches *batches;
    tn_rng rng;
    tn_tensor filters, mean, variance, weight;
} run;

static run begin_run(tn_dtype type, tn_optimizer_kind kind, uint64_t seed) {
    run r = {.rng = {seed, 0}};
    tn_optimizer_options options;
    tn_optimizer_defaults(&options, sizeof options);
    options.momentum = kind == TN_SGD || kind == TN_RMSPROP ? 0.5 : 0;
    options.loss_scale = type == TN_F16 ? 0x1p18 : 0;
    tn_scope scope = tn_scope_begin();
    tn_parameters_create(&r.set);
    r.filters = tn_parameters_add(r.set, "filters", seeded(type, TN_SHAPE(4, 2, 3, 3), seed, -1, 1));
    r.mean = tn_parameters_add_frozen(r.set, "mean", vector_of(TN_F32, 0, 0, 0, 0));
    r.variance = tn_parameters_add_frozen(r.set, "variance", vector_of(TN_F32, 1, 1, 1, 1));
    r.weight = tn_parameters_add(r.set, "weight", seeded(type, TN_SHAPE(5, 36), seed, -0.2, 0.2));
    tn_optimizer_create_with(r.set, kind, 0.01, &r.optimizer, &options);
    tn_tensor images = patterned('r', type, TN_SHAPE(24, 2, 5, 5), 1), labels = patterned('i', type, TN_SHAPE(24), 2);
    tn_batches_create(TN_TENSORS(images, labels), 8, 3, &r.batches);
    assert_ok(tn_scope_end(scope));
    return r;
}

static void end_run(run *r) {
    tn_batches_free(r->batches);
    tn_optimizer_free(r->optimizer);
    tn_parameters_free(r->set);
}

static void train_until(run *r, int64_t steps) {
    for (int64_t step = tn_optimizer_steps(r->optimizer); step < steps; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor batch[2];
        tn_batches_get(r->batches, step, 2, batch);
        tn_tensor x =
            tn_batch_norm(tn_conv2d(batch[0], r->filters, TN_NONE), r->mean, r->variance, TN_NONE, TN_NONE, true);
        x = tn_dropout(tn_reshape(x, TN_SHAPE(-1, 36)), 0.25, true, &r->rng);
        tn_minimize(r->optimizer, tn_cross_entropy(tn_linear(x, r->weight, TN_NONE), batch[1]));
        tn_optimizer_set_rate(r->optimizer, tn_optimizer_rate(r->optimizer) * 0.9);
        assert_ok(tn_scope_end(scope));
    }
}

static const char *saved(const run *r, const char *name) {
    const char *path = scratch_path(name);
    assert_ok(tn_checkpoint_save(r->set, r->optimizer, &r->rng, path));
    return path;
}

static bool same_bytes(const char *path, const char *other_path) {
    FILE *file = fopen(path, "rb"), *other = fopen(other_path, "rb");
    assert_true(file && other);
    int byte, other_byte;
    do
        byte = getc(file), other_byte = getc(other);
    while (byte == other_byte && byte != EOF);
    assert_int_equal(fclose(file) | fclose(other), 0);
    return byte == other_byte;
}

/* The stop is in the middle of the second epoch, and the run that takes over starts with other weights. */
static void check_resuming(tn_dtype type, tn_optimizer_kind kind) {
    run whole = begin_run(type, kind, 1), stopped = begin_run(type, kind, 1), resumed = begin_run(type, kind, 2);
    train_until(&whole, 10);
    train_until(&stopped, 4);
    const char *halfway = saved(&stopped, "halfway"), *end = saved(&whole, "end");
    assert_ok(tn_checkpoint_load(resumed.set, resumed.optimizer, &resumed.rng, halfway));
    train_until(&resumed, 10);
    assert_true(same_bytes(saved(&resumed, "resumed"), end));
    assert_false(same_bytes(halfway, end));
    assert_true(isfinite(values_of(resumed.weight)[0]) && values_of(resumed.weight)[0] != values_of(stopped.weight)[0]);
    end_run(&whole), end_run(&stopped), end_run(&resumed);
}

static void a_resumed_run_ends_with_the_same_bits(void **state) {
    (void)state;
    check_resuming(TN_F32, TN_ADAM);
    if (!thorough())
        skip();
    check_resuming(TN_F16, TN_ADAMW);
    check_resuming(TN_BF16, TN_SGD);
    check_resuming(TN_F64, TN_RMSPROP);
    check_resuming(TN_F32, TN_ADAGRAD);
}

static void a_file_that_does_not_fit_changes_nothing(void **state) {
    (void)state;
    run r = begin_run(TN_F32, TN_ADAM, 1), other = begin_run(TN_F32, TN_ADAGRAD, 2);
    const char *before = saved(&r, "before"), *path = scratch_path("misfit.safetensors");
    const char *const names[] = {"filters", "mean", "weight"};
    tn_tensor tensors[] = {other.filters, vector_of(TN_I32, 1, 2, 3, 4), counting(TN_F32, TN_SHAPE(36, 5))};
    assert_ok(tn_archive_save(3, names, tensors, path));
    assert_status(tn_checkpoint_load(r.set, NULL, NULL, path), TN_ERR_FORMAT,
                  "in 3 ways: \"mean\" is i32[4], not f32[4]; \"variance\" is missing; \"weight\" is f32[36,5], not "
                  "f32[5,36]");
    assert_status(tn_checkpoint_load(r.set, NULL, &r.rng, path), TN_ERR_FORMAT, "lacks rng.seed");
    assert_status(tn_checkpoint_load(r.set, r.optimizer, &r.rng, saved(&other, "other")), TN_ERR_FORMAT,
                  "its optimiser is adagrad, not adam");
    assert_status(tn_checkpoint_load(r.set, other.optimizer, NULL, before), TN_ERR_ARGUMENT, "another set");
    assert_status(tn_checkpoint_load(r.set, NULL, NULL, scratch_path("absent")), TN_ERR_IO, "absent");

    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    options.metadata_count = 1;
    options.metadata_keys = (const char *[]){"tenon.checkpoint"}, options.metadata_values = (const char *[]){"999"};
    assert_ok(tn_archive_save_with(3, names, tensors, path, &options));
    assert_status(tn_checkpoint_load(r.set, NULL, NULL, path), TN_ERR_UNSUPPORTED, "version 999");
    assert_true(same_bytes(saved(&r, "after"), before));
    end_run(&r), end_run(&other);
}

static void a_failed_save_leaves_the_old_file(void **state) {
    (void)state;
    run r = begin_run(TN_F32, TN_ADAM, 1);
    const char *path = saved(&r, "kept"), *copy = saved(&r, "copy");
    tn_assign(r.mean, tn_take(r.variance, vector_of(TN_I64, 0, 1, 2, 9), 0));
    assert_status(tn_checkpoint_save(r.set, r.optimizer, &r.rng, path), TN_ERR_INDEX, "out of range");
    assert_true(same_bytes(path, copy));
    end_run(&r);
}

/* Filters that were loaded for inference lie in memory as convolutions read them, and must still read and train. */
static void weights_alone_load_into_any_float_type(void **state) {
    (void)state;
    if (!thorough())
        skip();
    run wide = begin_run(TN_F64, TN_SGD, 1), narrow = begin_run(TN_F32, TN_SGD, 2);
    assert_ok(tn_checkpoint_load(narrow.set, NULL, NULL, saved(&wide, "wide")));
    tn_tensor image = tn_permute(counting(TN_F32, TN_SHAPE(1, 3, 3, 2)), TN_AXES(0, 3, 1, 2));
    assert_int_equal(kernels_for(tn_conv2d(image, narrow.filters, TN_NONE)), 1);
    assert_shape(narrow.filters, TN_F32, TN_SHAPE(4, 2, 3, 3));
    assert_same(tn_copy(narrow.filters), tn_cast(wide.filters, TN_F32), 0);
    narrow.rng = wide.rng;
    train_until(&wide, 3), train_until(&narrow, 3);
    assert_array(narrow.filters, 1e-5, 72, values_of(wide.filters));
    end_run(&wide), end_run(&narrow);
}

static void a_mask_or_a_cache_is_not_taken_for_filters(void **state) {
    (void)state;
    const tn_shape shapes[] = {TN_SHAPE(2, 2, 3, 3), TN_SHAPE(1, 2, 3, 3), TN_SHAPE(2, 2, 3, 64)};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        tn_parameters *set;
        assert_ok(tn_parameters_create(&set));
        tn_tensor t = tn_parameters_add_frozen(set, "t", seeded(TN_F32, shapes[i], 1, -1, 1));
        assert_ok(tn_checkpoint_save(set, NULL, NULL, scratch_path("rank 4")));
        assert_ok(tn_checkpoint_load(set, NULL, NULL, scratch_path("rank 4")));
        size_t bytes = (size_t)tn_count(t) * sizeof(float);
        uint64_t before = stats().kernels;
        assert_ok(tn_read(t, scratch_memory(bytes), bytes));
        assert_int_equal(stats().kernels - before, i == 0); /* only the filters need a copy to be row-major */
        tn_parameters_free(set);
    }
}

/* Each file was written by the first release of its version, and must never change. It holds w = [1, 2] in f16 after
 * two steps of Adam on sum(w * w) at a rate of 1/8, and a frozen count. The next step gives what PyTorch's third does.
 */
static void every_version_still_opens(void **state) {
    (void)state;
    tn_parameters *set;
    tn_optimizer *adam;
    tn_optimizer_options options;
    tn_optimizer_defaults(&options, sizeof options);
    options.loss_scale = 1;
    tn_rng rng;
    assert_ok(tn_parameters_create(&set));
    tn_tensor w = tn_parameters_add(set, "w", vector_of(TN_F16, 0, 0));
    tn_tensor count = tn_parameters_add_frozen(set, "count", vector_of(TN_I64, 0));
    assert_ok(tn_optimizer_create_with(set, TN_ADAM, 1, &adam, &options));
    assert_ok(tn_checkpoint_load(set, adam, &rng, stored_path("checkpoint_1.safetensors")));
    assert_true(tn_optimizer_steps(adam) == 2 && tn_optimizer_rate(adam) == 0.125);
    assert_true(rng.seed == UINT64_MAX && rng.counter == 12345);
    assert_values(count, 7);
    assert_values(tn_optimizer_loss_scale(adam), 256);
    if (thorough()) {
        assert_ok(tn_minimize(adam, tn_sum(tn_square(tn_cast(w, TN_F32)), TN_ALL)));
        assert_near(w, 0x1p-11, 0.627775, 1.626037);
    }
    tn_optimizer_free(adam);
    tn_parameters_free(set);
}

TEST_MAIN(TEST(a_resumed_run_ends_with_the_same_bits), TEST(a_file_that_does_not_fit_changes_nothing),
          TEST(a_failed_save_leaves_the_old_file), TEST(weights_alone_load_into_any_float_type),
          TEST(a_mask_or_a_cache_is_not_taken_for_filters), TEST(every_version_still_opens))
