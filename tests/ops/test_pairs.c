/* Complex tensors as handles: assignment, fusion, history and transfers. Their values are checked in test_complex.py.
 */
#include "support/support.h"

static tn_tensor sample(void) {
    tn_tensor z = tn_from(dev, TN_C64, TN_SHAPE(3), (const float[]){1, 2, 3, -4, 0, 5});
    assert_ok(tn_eval(1, &z));
    return z;
}

#define assert_parts(z, ...) assert_values(tn_concat(TN_TENSORS(tn_real(z), tn_imag(z)), 0), __VA_ARGS__)

static void parts_take_turns_only_outside(void **state) {
    (void)state;
    float out[6];
    tn_tensor z = sample();
    assert_int_equal(kernels_for(tn_imag(z)), 0);
    assert_ok(tn_read(tn_conj(z), out, sizeof out));
    assert_memory_equal(out, ((const float[]){1, -2, 3, 4, 0, -5}), sizeof out);
    assert_status(tn_item(tn_sum(z, TN_ALL), &(double){0}), TN_ERR_TYPE, "complex");
    assert_fails(tn_cast(z, TN_F32), TN_ERR_TYPE, "real part");
    assert_fails(tn_less(z, z), TN_ERR_TYPE, "complex");
}

static void arithmetic_is_one_kernel(void **state) {
    (void)state;
    tn_tensor z = sample(), y = tn_add(tn_mul(tn_conj(z), z), tn_mul(z, tn_complex_num(0, 2)));
    assert_int_equal(kernels_for(y), 1);
    assert_parts(y, 1, 33, 15, 2, 6, 0);
}

static void a_loop_of_assignments_stays_flat(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor z = sample();
    tn_stats early = {0};
    for (int step = 0; step < 41; step++) {
        tn_scope scope = tn_scope_begin();
        tn_assign(z, tn_mul(z, tn_complex_num(0, 1)));
        assert_ok(tn_scope_end(scope));
        early = step == 8 ? stats() : early;
    }
    assert_int_equal(stats().kernels - early.kernels, 32);
    assert_int_equal(stats().plans, early.plans);
    assert_int_equal(stats().bytes_in_use, early.bytes_in_use);
    assert_parts(z, -2, 4, -5, 1, 3, 0);
    assert_ok(tn_assign(z, tn_complex_num(1, 2)));
    assert_ok(tn_assign_slice(z, TN_INDEX(tn_at(1)), tn_num(7)));
    assert_parts(z, 1, 7, 1, 2, 0, 2);
    assert_ok(tn_assign(z, tn_int(3)));
    assert_parts(z, 3, 3, 3, 0, 0, 0);
    assert_status(tn_assign(tn_real(z), tn_complex_num(1, 2)), TN_ERR_TYPE, "complex");
}

/* A conjugate shares its real values with its operand, and so does a real part. */
static void tensors_that_share_values_have_gradients_of_their_own(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor z = sample(), mirrored = tn_conj(z), x = tn_real(z), by[3];
    tn_tensor terms = tn_add(tn_add(tn_real(mirrored), tn_mul(x, tn_num(10))), tn_mul(tn_real(z), tn_num(100)));
    assert_ok(tn_grad(tn_sum(terms, TN_ALL), TN_TENSORS(z, mirrored, x), by));
    assert_parts(by[0], 111, 111, 111, 0, 0, 0);
    assert_parts(by[1], 1, 1, 1, 0, 0, 0);
    assert_values(by[2], 10, 10, 10);
    assert_status(tn_grad(tn_sum(z, TN_ALL), 1, &z, by), TN_ERR_TYPE, "complex result");
    assert_status(tn_grad(tn_sum(tn_abs(tn_detach(z)), TN_ALL), 1, &z, by), TN_ERR_ARGUMENT, "history");
}

static void a_recomputed_block_keeps_its_complex_weights(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor z = sample(), weight = tn_conj(sample()), by[2];
    tn_tensor y = tn_recompute(tn_mul(z, weight), 1, &z);
    assert_ok(tn_vjp(y, tn_ones_like(y), TN_TENSORS(z, weight), by));
    assert_parts(by[0], 1, 3, 0, 2, -4, 5);
    assert_parts(by[1], 1, 3, 0, -2, 4, -5);
}

TEST_MAIN(TEST(parts_take_turns_only_outside), TEST(arithmetic_is_one_kernel), TEST(a_loop_of_assignments_stays_flat),
          TEST(tensors_that_share_values_have_gradients_of_their_own),
          TEST(a_recomputed_block_keeps_its_complex_weights))
