/* Fusion, buffer reuse and the plan cache, by counting. */
#include "support/support.h"

static tn_tensor random_f32(tn_shape shape) {
    static uint64_t seed;
    return seeded(TN_F32, shape, ++seed, -1, 1);
}

static tn_tensor stored(tn_tensor t) {
    assert_ok(tn_eval(1, &t));
    return t;
}

static void a_chain_is_one_kernel_with_the_unfused_bits(void **state) {
    (void)state;
    tn_tensor x = random_f32(TN_SHAPE(1001)), y = random_f32(TN_SHAPE(1001)), z = random_f32(TN_SHAPE(1001));
    tn_tensor fused = tn_mul(tn_relu(tn_sub(tn_add(tn_mul(tn_num(2), x), tn_mul(y, z)), tn_num(1))), tn_sigmoid(x));
    assert_int_equal(kernels_for(fused), 1);
    tn_tensor sum = stored(tn_add(stored(tn_mul(tn_num(2), x)), stored(tn_mul(y, z))));
    assert_same(fused, tn_mul(stored(tn_relu(stored(tn_sub(sum, tn_num(1))))), stored(tn_sigmoid(x))), 0);
}

static void a_product_takes_its_epilogue(void **state) {
    (void)state;
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 2, 3, 4), w = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, -1, 1, -1);
    tn_tensor h = tn_relu(tn_add(tn_matmul(x, w), vector_of(TN_F32, 1, 5)));
    assert_int_equal(kernels_for(h), 1);
    assert_values(h, 4, 2, 8, 0);
}

static void reductions_take_their_neighbours(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(100000)), dot = tn_sum(tn_mul(x, tn_ones_like(x)), TN_ALL);
    assert_in_range(kernels_for(dot), 1, 2);
    assert_near(dot, 1e-6, 4999950000);
    assert_int_equal(kernels_for(tn_softmax(tn_mul(random_f32(TN_SHAPE(64, 100)), tn_num(3)), -1)), 1);
}

static void one_kernel_has_several_outputs(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2), shared = tn_mul(x, x), outputs[] = {tn_add(shared, x), tn_negative(shared)};
    uint64_t before = stats().kernels;
    assert_ok(tn_eval(2, outputs));
    assert_int_equal(stats().kernels - before, 1);
    assert_values(outputs[0], 2, 6);
    assert_values(outputs[1], -1, -4);
}

static void views_copy_nothing(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(4, 6));
    tn_tensor view = tn_slice(tn_transpose(tn_reshape(x, TN_SHAPE(6, 4))), TN_INDEX(tn_range(1, 3), tn_range(0, 2)));
    tn_stats before = stats();
    assert_ok(tn_eval(1, &view));
    assert_values(tn_slice(x, TN_INDEX(tn_at(1))), 6, 7, 8, 9, 10, 11);
    assert_int_equal(stats().kernels, before.kernels);
    assert_int_equal(stats().bytes_in_use, before.bytes_in_use);
    tn_tensor through = tn_negative(view);
    assert_int_equal(kernels_for(through), 1);
    assert_values(through, -1, -5, -2, -6);
}

static void the_key_holds_the_wiring(void **state) {
    (void)state;
    tn_tensor p = vector_of(TN_F32, 4), q = vector_of(TN_F32, 8);
    assert_values(tn_add(tn_mul(p, q), p), 36);
    assert_values(tn_add(tn_mul(p, q), q), 40);
    assert_values(tn_sub(p, q), -4);
    assert_values(tn_sub(q, p), 4);
}

static void new_scalars_and_offsets_find_the_old_plan(void **state) {
    (void)state;
    tn_tensor table = counting(TN_F32, TN_SHAPE(10, 16)), total = stored(tn_zeros(dev, TN_F32, TN_SHAPE(16)));
    tn_stats settled = {0};
    for (int step = 0; step < 10; step++) {
        tn_scope scope = tn_scope_begin();
        tn_assign(total, tn_add(total, tn_mul(tn_slice(table, TN_INDEX(tn_at(step))), tn_num(step))));
        assert_ok(tn_scope_end(scope));
        settled = step == 0 ? stats() : settled;
    }
    assert_int_equal(stats().plans, settled.plans);
    assert_int_equal(stats().compiles, settled.compiles);
    assert_int_equal(stats().allocations, settled.allocations);
    assert_true(values_of(total)[1] == 16 * 285 + 45);
}

static void updates_run_in_place_unless_the_old_value_is_needed(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(4096));
    assert_ok(tn_trim(dev));
    tn_scope scope = tn_scope_begin();
    tn_assign(x, tn_add(x, x));
    tn_assign_slice(x, TN_INDEX(tn_at(0)), tn_num(-1));
    assert_ok(tn_scope_end(scope));
    assert_int_equal(stats().bytes_peak, stats().bytes_in_use);
    assert_values(tn_slice_axis(x, 0, 3, 0), -1, 2, 4);

    tn_tensor old = tn_detach(x);
    scope = tn_scope_begin();
    tn_assign(x, tn_add(x, x));
    assert_ok(tn_scope_end(scope));
    assert_values(tn_slice_axis(old, 0, 3, 0), -1, 2, 4);
    assert_values(tn_slice_axis(x, 0, 3, 0), -2, 4, 8);
}

/* Row i is written backwards, and every fourth step keeps the old value, so that the update starts with a copy. */
static void writing_the_next_row_finds_the_old_plan(void **state) {
    (void)state;
    enum { ROWS = 100, WIDTH = 24 };
    tn_tensor log = seeded(TN_F32, TN_SHAPE(ROWS, WIDTH), 1, -2, -1), row = counting(TN_F32, TN_SHAPE(WIDTH));
    uint64_t plans = 0;
    for (int i = 0; i < ROWS; i++) {
        if (i == 8)
            plans = stats().plans;
        tn_scope step = tn_scope_begin();
        tn_tensor old = i % 4 ? TN_NONE : tn_keep(tn_detach(log));
        tn_assign_slice(log, TN_INDEX(tn_at(i), tn_range_by(TN_END, TN_END, -1)), tn_add(row, tn_num(i * WIDTH)));
        assert_ok(tn_scope_end(step));
        if (old.handle)
            assert_true(values_of(old)[i * WIDTH] < 0);
        tn_free(old);
    }
    assert_int_equal(stats().plans, plans);
    assert_same(tn_flip(log, TN_AXES(1)), counting(TN_F32, TN_SHAPE(ROWS, WIDTH)), 0);
}

static void temporaries_share_buffers(void **state) {
    (void)state;
    tn_tensor w = stored(tn_eye(dev, TN_F32, 64, 64, 0)), x = counting(TN_F32, TN_SHAPE(64, 64)), y = x;
    for (int layer = 0; layer < 20; layer++)
        y = tn_matmul(y, w);
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_same(y, x, 0);
    assert_in_range(stats().bytes_peak - before, 1, sizeof(float[3][64][64]));
}

static void a_small_value_holds_no_large_buffer(void **state) {
    (void)state;
    tn_tensor x = random_f32(TN_SHAPE(256, 8)), square = random_f32(TN_SHAPE(8, 8)), total = tn_int(0), parts[4];
    for (int i = 0; i < 4; i++) { /* each part is born as a large value dies, and lives to the end */
        parts[i] = tn_matmul(tn_matmul(tn_transpose(x), tn_matmul(tn_matmul(x, tn_transpose(x)), x)), square);
        x = tn_matmul(x, tn_tanh(parts[i]));
    }
    for (int i = 0; i < 4; i++)
        total = tn_add(total, tn_matmul(x, parts[i]));
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    stored(total);
    assert_in_range(stats().bytes_peak - before, sizeof(float[256][256]), sizeof(float[384][256]));
}

static void a_light_value_is_computed_again_and_not_stored(void **state) {
    (void)state;
    tn_tensor x = random_f32(TN_SHAPE(4096, 32)), centred = tn_sub(x, tn_mean(x, TN_AXES(0)));
    tn_tensor scaled = tn_mul(centred, tn_rsqrt(tn_mean(tn_square(centred), TN_AXES(0))));
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_near(tn_mean(tn_mean(tn_square(scaled), TN_AXES(0)), TN_ALL), 1e-5, 1);
    assert_in_range(stats().bytes_peak - before, 1, sizeof(float[2048][32]));
}

static void a_value_that_gains_readers_is_stored(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 0), w = tensor_of(TN_F32, TN_SHAPE(1, 1), 1);
    for (int step = 1; step <= 20; step++) {
        x = tn_add(tn_matmul(x, w), tn_num(1));
        tn_tensor shown = tn_negative(x);
        assert_in_range(kernels_for(shown), 1, 2); /* not all the steps so far */
        assert_values(shown, -step);
    }
}

static void many_operands_are_split_among_kernels(void **state) {
    (void)state;
    tn_tensor all = tn_int(0), halves[] = {tn_int(0), tn_int(0)};
    for (int i = 1; i <= 300; i++) {
        tn_tensor term = vector_of(TN_F32, i);
        all = tn_add(all, term);
        halves[i > 150] = tn_add(halves[i > 150], term);
    }
    assert_values(all, 45150);
    assert_values(tn_add(halves[0], halves[1]), 45150);
}

TEST_MAIN(TEST(a_chain_is_one_kernel_with_the_unfused_bits), TEST(a_product_takes_its_epilogue),
          TEST(reductions_take_their_neighbours), TEST(one_kernel_has_several_outputs), TEST(views_copy_nothing),
          TEST(the_key_holds_the_wiring), TEST(new_scalars_and_offsets_find_the_old_plan),
          TEST(updates_run_in_place_unless_the_old_value_is_needed), TEST(writing_the_next_row_finds_the_old_plan),
          TEST(temporaries_share_buffers), TEST(a_small_value_holds_no_large_buffer),
          TEST(a_light_value_is_computed_again_and_not_stored), TEST(a_value_that_gains_readers_is_stored),
          TEST(many_operands_are_split_among_kernels))
