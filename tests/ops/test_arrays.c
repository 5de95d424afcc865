/* Faults that array libraries have shipped, each kept as the right value; and how updates fuse. */
#include "support/support.h"
#include <stdlib.h>

static int64_t integer_of(tn_tensor t) {
    int64_t value = 0;
    assert_ok(tn_read(t, &value, sizeof value));
    return value;
}

static void assert_relative(tn_tensor t, double expected, double tolerance) {
    assert_true(fabs(values_of(t)[0] / expected - 1) <= tolerance);
}

static void reductions_see_views(void **state) {
    (void)state;
    tn_tensor block = tn_slice(counting(TN_F32, TN_SHAPE(3, 4)), TN_INDEX(tn_range(1, 3), tn_range(1, 3)));
    assert_values(tn_sum(block, TN_ALL), 30);
    assert_values(tn_max(block, TN_ALL), 10);
    assert_values(block, 5, 6, 9, 10);
    tn_tensor a = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 2, 3, 4);
    assert_values(tn_sub(a, tn_transpose(a)), 0, -1, 1, 0);
}

static void one_element_and_odd_lengths(void **state) {
    (void)state;
    assert_values(tn_sum(vector_of(TN_F32, 7), TN_ALL), 7);
    assert_values(tn_max(vector_of(TN_F32, 7), TN_ALL), 7);
    assert_values(tn_max(vector_of(TN_F32, -1, -2, -3, -4, -5), TN_ALL), -1);
    assert_values(tn_sum(vector_of(TN_F32, 1, 2, 3, 4, 5), TN_ALL), 15);
    assert_values(tn_sum(vector_of(TN_F32, 1, 2, 3, 4, 5, 6), TN_ALL), 21);
    assert_values(tn_sum(vector_of(TN_F32, 1, 2, 3, 4, 5, 6, 7, 8, 9), TN_ALL), 45);
}

static void empty_operands(void **state) {
    (void)state;
    tn_tensor product = tn_matmul(counting(TN_F32, TN_SHAPE(2, 0)), counting(TN_F32, TN_SHAPE(0, 3)));
    assert_shape(product, TN_F32, TN_SHAPE(2, 3));
    assert_values(product, 0, 0, 0, 0, 0, 0);
    assert_values(tn_sum(counting(TN_F32, TN_SHAPE(0)), TN_ALL), 0);
    assert_fails(tn_max(counting(TN_F32, TN_SHAPE(0)), TN_ALL), TN_ERR_SHAPE, "tn_max: an empty axis of f32[0]");
}

static void integers_stay_exact(void **state) {
    (void)state;
    tn_tensor results[] = {tn_add(vector_of(TN_I32, 3), tn_int(2)), tn_pow(vector_of(TN_I32, 3), tn_int(19)),
                           tn_remainder(vector_of(TN_I32, -7), tn_int(5)),
                           tn_add(vector_of(TN_I64, 0), tn_int(9007199254740993)),
                           tn_add(vector_of(TN_F64, 0), tn_num(0.1))};
    assert_ok(tn_eval(5, results));
    assert_shape(results[0], TN_I32, TN_SHAPE(1));
    assert_values(results[0], 5);
    assert_values(results[1], 1162261467);
    assert_values(results[2], 3);
    assert_int_equal(integer_of(results[3]), 9007199254740993);
    assert_values(results[4], 0.1);
    if (thorough())
        assert_values(tn_greater(vector_of(TN_I32, 1700000000, 1700000001), tn_num(1.7e9)), 0, 1);
}

static void accumulators_are_wide(void **state) {
    (void)state;
    assert_values(tn_mean(vector_of(TN_U8, 200, 200), TN_ALL), 200);
    tn_tensor ones = tn_copy(tn_ones(dev, TN_F32, TN_SHAPE(25000000)));
    assert_ok(tn_eval(1, &ones));
    assert_values(tn_sum(ones, TN_ALL), 25000000);
    if (!thorough())
        skip();
    assert_values(tn_sum(tn_ones(dev, TN_F16, TN_SHAPE(4096)), TN_ALL), 4096);
    assert_values(tn_mean(vector_of(TN_I64, 0x1p62, 0x1p62, 0x1p62, 0x1p62), TN_ALL), 0x1p62);
    assert_values(tn_var(vector_of(TN_I32, 2000000001, 2000000003), TN_ALL, 0), 1);
}

static void counts_pass_two_to_the_31(void **state) {
    (void)state;
    tn_tensor ones = tn_ones(dev, TN_U8, TN_SHAPE(INT64_C(2147483653)));
    if (holds_two_to_the_31(dev)) {
        ones = tn_copy(ones);
        assert_ok(tn_eval(1, &ones));
    }
    assert_int_equal(integer_of(tn_sum(ones, TN_ALL)), 2147483653);
}

static void norms_do_not_overflow(void **state) {
    (void)state;
    assert_relative(tn_norm(vector_of(TN_F32, 3e20, 4e20), TN_ALL, 2), 5e20, 1e-6);
    assert_relative(tn_norm(vector_of(TN_F32, 3e-30, 4e-30), TN_ALL, 2), 5e-30, 1e-6);
    assert_values(tn_norm(vector_of(TN_F32, INFINITY, NAN), TN_ALL, 2), NAN);
    assert_values(tn_norm(vector_of(TN_F32, -INFINITY, 1), TN_ALL, 2), INFINITY);
    /* Across every binade, and so across the limits between the three sums. */
    for (int power = -120; power < 125; power += on_host() ? 1 : 7) {
        double unit = ldexp(1, power);
        assert_relative(tn_norm(vector_of(TN_F32, 3 * unit, -4 * unit), TN_ALL, 2), 5 * unit, 1e-6);
    }
    for (int power = -1020; thorough() && power < 1021; power++) {
        double unit = ldexp(1, power);
        assert_relative(tn_norm(vector_of(TN_F64, 3 * unit, -4 * unit), TN_ALL, 2), 5 * unit, 1e-15);
    }
}

static void ties_and_nan_in_positions(void **state) {
    (void)state;
    assert_values(tn_argmax_abs(vector_of(TN_F32, 1, 5, -5, 2), TN_ALL), 1);
    assert_values(tn_argmax(vector_of(TN_F32, 2, 7, NAN, 9), TN_ALL), 2);
    assert_values(tn_max(vector_of(TN_F32, 2, 7, NAN, 9), TN_ALL), NAN);
}

static void softmax_at_its_limits(void **state) {
    (void)state;
    assert_values(tn_softmax(vector_of(TN_F32, 1000, 1000), 0), 0.5, 0.5);
    double logits[5002] = {0}, expected[5002] = {[5000] = 0.5, [5001] = 0.5};
    for (int i = 0; i < 5000; i++)
        logits[i] = -INFINITY;
    assert_array(tn_softmax(tensor_from(TN_F32, TN_SHAPE(5002), 5002, logits), -1), 0, 5002, expected);
    if (!thorough())
        skip();
    assert_near(tn_logsumexp(vector_of(TN_F32, 1000, 1000), TN_ALL), 1e-6, 1000.693147);
    assert_near(tn_log_softmax(vector_of(TN_F32, 3e8, -INFINITY, 3e8), 0), 1e-6, -0.693147, -INFINITY, -0.693147);
    assert_int_equal(kernels_for(tn_softmax(counting(TN_F32, TN_SHAPE(4, 100)), 1)), 1);
}

static void outputs_are_not_read(void **state) {
    (void)state;
    assert_values(tn_axpby(2, vector_of(TN_F32, 3), 0, vector_of(TN_F32, NAN)), 6);
    tn_tensor a = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 2, 3, 4),
              c = tensor_of(TN_F32, TN_SHAPE(2, 2), NAN, NAN, NAN, NAN);
    assert_ok(tn_assign(c, tn_gemm(1, a, false, a, false, 0, c)));
    assert_values(c, 7, 10, 15, 22);
    tn_tensor updated = tn_gemm(2, a, true, a, false, -1, c);
    assert_int_equal(kernels_for(updated), 1);
    assert_values(updated, 13, 18, 13, 18);
}

static void products_have_no_size_thresholds(void **state) {
    (void)state;
    static const double expected[] = {1150, 1152, 1152};
    for (int64_t n = 1151; n <= 1153; n++) {
        float *ones = scratch_memory((size_t)(n * n) * sizeof *ones),
              *rows = scratch_memory((size_t)(n * n) * sizeof *rows);
        for (int64_t i = 0; i < n * n; i++) {
            ones[i] = 1;
            rows[i] = (float)(i / n % 3);
        }
        const double *product = values_of(
            tn_matmul(tn_from(dev, TN_F32, TN_SHAPE(n, n), ones), tn_from(dev, TN_F32, TN_SHAPE(n, n), rows)));
        int64_t right = 0;
        for (int64_t i = 0; i < n * n; i++)
            right += product[i] == expected[n - 1151];
        assert_int_equal(right, n * n);
    }
}

static void permutations_go_both_ways(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 10, 20, 30), p = vector_of(TN_I64, 2, 0, 1);
    assert_values(tn_scatter(x, p, x, 0), 20, 30, 10);
    assert_values(tn_take(x, p, 0), 30, 10, 20);
    if (!thorough())
        skip();
    assert_values(tn_undo_permutation(x, p, 0), 20, 30, 10);
    assert_values(tn_apply_permutation(x, p, 0), 30, 10, 20);
    float out[3];
    assert_status(tn_read(tn_apply_permutation(x, vector_of(TN_I64, 2, 0, 0), 0), out, sizeof out), TN_ERR_INDEX,
                  "range");
    assert_status(tn_read(tn_undo_permutation(x, vector_of(TN_I64, 1, 1, 2), 0), out, sizeof out), TN_ERR_INDEX,
                  "range");
    tn_sync(dev);
}

static void slices_may_overlap(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2, 3, 4, 5);
    assert_ok(tn_assign_slice(x, TN_INDEX(tn_range(1, TN_END)), tn_slice_axis(x, 0, 4, 0)));
    assert_values(x, 1, 1, 2, 3, 4);
}

static void indices_out_of_range_are_errors(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 10, 20, 30);
    assert_status(tn_assign_slice(x, TN_INDEX(tn_range(2, 4)), tn_num(0)), TN_ERR_INDEX, "bound 4 is out of range");
    assert_status(tn_assign_slice(x, TN_INDEX(tn_at(3)), tn_num(0)), TN_ERR_INDEX, "index 3 is out of range");
    assert_values(x, 10, 20, 30);
    float out[3];
    assert_status(tn_read(tn_take(x, vector_of(TN_I64, 0, 7, 1), 0), out, sizeof out), TN_ERR_INDEX, "out of range");
    assert_status(tn_read(tn_scatter(x, vector_of(TN_I64, 0, -4, 1), x, 0), out, sizeof out), TN_ERR_INDEX, "range");
    if (thorough())
        assert_status(tn_read(tn_one_hot(vector_of(TN_I64, -1), 3, TN_F32), out, sizeof out), TN_ERR_INDEX, "range");
    tn_sync(dev);
}

static void matrix_sums_leave_out_the_diagonal(void **state) {
    (void)state;
    tn_tensor rest = tn_off_diagonal(tensor_of(TN_F32, TN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
    assert_values(tn_sum(rest, TN_ALL), 15);
    assert_values(tn_sum(rest, TN_AXES(0)), 4, 2, 9);
    assert_values(tn_sum(rest, TN_AXES(1)), 5, 10);
    assert_values(tn_sum(tn_off_diagonal(tensor_of(TN_F32, TN_SHAPE(2, 2), 1e20, 1, 1, 1)), TN_AXES(0)), 1, 1);
    if (!thorough())
        skip();
    tn_tensor whole = tn_symmetric(tensor_of(TN_F32, TN_SHAPE(3, 3), 1, 2, 3, NAN, 4, 5, NAN, NAN, 6), TN_UPPER);
    tn_tensor rows = tn_sum(tn_off_diagonal(whole), TN_AXES(1));
    assert_int_equal(kernels_for(rows), 1);
    assert_values(rows, 5, 7, 8);
    assert_values(tn_sum(whole, TN_ALL), 31);
    assert_values(tn_sum(tn_slice(tn_off_diagonal(whole), TN_INDEX(tn_range(1, 3), tn_range(0, 2))), TN_ALL), 10);
}

static void degenerate_shapes(void **state) {
    (void)state;
    tn_tensor single = tn_diag(vector_of(TN_F32, 5), 0);
    assert_shape(single, TN_F32, TN_SHAPE(1, 1));
    assert_values(single, 5);
    assert_values(tn_clip(vector_of(TN_F32, -1, NAN, 9), TN_NONE, TN_NONE), -1, NAN, 9);
}

static tn_tensor gradient_of_sum(tn_tensor y, tn_tensor x) {
    tn_tensor gradient;
    assert_ok(tn_grad(tn_sum(y, TN_ALL), 1, &x, &gradient));
    return gradient;
}

static void gradients_of_structure(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(5));
    assert_values(gradient_of_sum(tn_slice(x, TN_INDEX(tn_range(1, 3))), x), 0, 1, 1, 0, 0);
    assert_values(gradient_of_sum(tn_concat(TN_TENSORS(x, vector_of(TN_F32, 7, 8)), 0), x), 1, 1, 1, 1, 1);
    assert_values(gradient_of_sum(tn_diag(x, 0), x), 1, 1, 1, 1, 1);
}

static void gradients_at_edges(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 0, -3), tied = vector_of(TN_F32, 4, 1, 4), s = vector_of(TN_F32, 3);
    assert_values(gradient_of_sum(tn_pow(x, tn_num(2)), x), 0, -6);
    assert_values(gradient_of_sum(tn_max(tied, TN_ALL), tied), 0.5, 0, 0.5);
    assert_near(gradient_of_sum(tn_pow(vector_of(TN_F32, 2), s), s), 1e-6, 5.545177);
    if (!thorough())
        skip();
    tn_tensor zeros = vector_of(TN_F32, 0, 0), large = vector_of(TN_F32, 3e30, -4e30),
              far = vector_of(TN_F32, 200, -200);
    assert_values(gradient_of_sum(tn_norm(zeros, TN_ALL, 2), zeros), 0, 0);
    assert_values(gradient_of_sum(tn_std(zeros, TN_ALL, 0), zeros), 0, 0);
    assert_near(gradient_of_sum(tn_norm(large, TN_ALL, 2), large), 1e-6, 0.6, -0.8);
    assert_values(gradient_of_sum(tn_prod(x, TN_ALL), x), -3, 0);
    assert_values(gradient_of_sum(tn_cumprod(x, 0), x), -2, 0);
    tn_tensor ramps[] = {tn_elu(far, 1), tn_gelu(far), tn_gelu_tanh(far), tn_silu(far), tn_softplus(far)};
    for (size_t i = 0; i < sizeof ramps / sizeof *ramps; i++)
        assert_near(gradient_of_sum(ramps[i], far), 1e-6, 1, 0);
}

enum { LENGTH = 4096 };

/* Runs what is pending, which must be one kernel that takes no new memory. */
static void assert_one_kernel_in_place(tn_scope step) {
    assert_ok(tn_trim(dev));
    tn_stats before = stats();
    assert_ok(tn_scope_end(step));
    assert_ok(tn_sync(dev));
    assert_int_equal(stats().kernels - before.kernels, 1);
    assert_true(stats().bytes_peak < before.bytes_in_use + LENGTH);
}

static tn_tensor times(tn_tensor t, double factor) { return tn_mul(t, tn_num(factor)); }

static void blas_updates_are_one_kernel_in_place(void **state) {
    (void)state;
    tn_shape shape = TN_SHAPE(LENGTH);
    tn_tensor x = counting(TN_F32, shape), y = counting(TN_F32, shape), z = counting(TN_F32, shape);
    tn_tensor wide = counting(TN_F64, shape);
    tn_scope step = tn_scope_begin();
    tn_assign(x, tn_add(tn_add(times(x, 2), times(y, 3)), times(z, -4)));
    assert_one_kernel_in_place(step);
    assert_same(x, y, 0);

    step = tn_scope_begin();
    tn_tensor part = tn_axpby(2, tn_slice_axis(x, 5, 2005, 0), -1, tn_slice_axis(y, 3, 2003, 0));
    tn_assign_slice(x, TN_INDEX(tn_range(5, 2005)), part);
    assert_one_kernel_in_place(step);
    double *expected = values_of(y);
    for (int i = 5; i < 2005; i++)
        expected[i] += 2;
    assert_array(x, 0, LENGTH, expected);

    step = tn_scope_begin();
    tn_assign(x, tn_mul(x, y));
    assert_one_kernel_in_place(step);
    step = tn_scope_begin();
    tn_assign(x, tn_pow(x, tn_num(0.25)));
    assert_one_kernel_in_place(step);
    step = tn_scope_begin();
    tn_assign(x, tn_mul(x, tn_mul(z, tn_sub(tn_num(1), z))));
    assert_one_kernel_in_place(step);
    for (int i = 0; i < LENGTH; i++)
        expected[i] = pow(expected[i] * i, 0.25) * i * (1 - i);
    assert_array(x, 1e-5, LENGTH, expected);

    /* A copy does not read its target, so it may take the target's memory or leave it to the pool. */
    for (int turn = 0; turn < 4; turn++) {
        tn_stats before = stats();
        step = tn_scope_begin();
        tn_assign(turn % 2 ? y : wide, turn % 2 ? tn_cast(wide, TN_F32) : tn_cast(x, TN_F64));
        assert_ok(tn_scope_end(step));
        assert_ok(tn_sync(dev));
        assert_int_equal(stats().kernels - before.kernels, 1);
        assert_int_equal(stats().bytes_in_use, before.bytes_in_use);
        assert_true(turn < 2 || stats().allocations == before.allocations);
    }
    assert_same(y, x, 0);
}

static void assigning_by_index_costs_only_the_part(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(LENGTH, 4)), rows = vector_of(TN_I64, 7, -1);
    assert_ok(tn_trim(dev));
    uint64_t in_use = stats().bytes_in_use;
    assert_ok(tn_assign_slice(x, TN_INDEX(tn_at(1), tn_range_by(TN_END, TN_END, 2)), tn_int(-1)));
    if (thorough())
        assert_ok(tn_assign_slice(x, TN_INDEX(tn_pick(rows)), tn_num(-2)));
    assert_ok(tn_sync(dev));
    assert_true(stats().bytes_peak < in_use + LENGTH * 4);
    const double *values = values_of(x);
    assert_true(values[4] == -1 && values[5] == 5 && values[6] == -1);
    assert_true(!thorough() || (values[27] == 27 && values[28] == -2 && values[4 * LENGTH - 1] == -2));
}

TEST_MAIN(TEST(reductions_see_views), TEST(one_element_and_odd_lengths), TEST(empty_operands),
          TEST(integers_stay_exact), TEST(accumulators_are_wide), TEST(counts_pass_two_to_the_31),
          TEST(norms_do_not_overflow), TEST(ties_and_nan_in_positions), TEST(softmax_at_its_limits),
          TEST(outputs_are_not_read), TEST(products_have_no_size_thresholds), TEST(permutations_go_both_ways),
          TEST(slices_may_overlap), TEST(indices_out_of_range_are_errors), TEST(matrix_sums_leave_out_the_diagonal),
          TEST(degenerate_shapes), TEST(gradients_of_structure), TEST(gradients_at_edges),
          TEST(blas_updates_are_one_kernel_in_place), TEST(assigning_by_index_costs_only_the_part))
