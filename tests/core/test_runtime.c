/* Handles, scopes, errors, assignments and devices. */
#include "support/support.h"

#include <string.h>

static void errors_name_the_operation_and_pass_on(void **state) {
    (void)state;
    tn_tensor bad = tn_matmul(tn_zeros(dev, TN_F32, TN_SHAPE(128, 784)), tn_zeros(dev, TN_F32, TN_SHAPE(256, 10)));
    assert_string_equal(tn_message(bad), "tn_matmul: inner sizes differ: f32[128,784] @ f32[256,10]");
    tn_tensor later = tn_sum(tn_relu(bad), TN_ALL);
    assert_string_equal(tn_message(later), tn_message(bad));
    double value = 1;
    assert_status(tn_item(later, &value), TN_ERR_SHAPE, "tn_matmul");
    assert_true(isnan(value));
    assert_int_equal(tn_count(later), -1);
    assert_fails(tn_add(vector_of(TN_F32, 1, 2), vector_of(TN_F32, 1, 2, 3)), TN_ERR_SHAPE,
                 "tn_add: shapes do not broadcast: f32[2] and f32[3]");
    assert_fails(tn_exp(TN_NONE), TN_ERR_HANDLE, "TN_NONE");
    assert_fails(tn_from(dev, TN_F32, TN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1), &value), TN_ERR_SHAPE, "0 to 8 axes");
    assert_fails(tn_from(dev, TN_F32, TN_SHAPE(1LL << 40, 1LL << 40), &value), TN_ERR_SHAPE, "2^59");
    assert_fails(tn_from(dev, (tn_dtype)99, TN_SCALAR, &value), TN_ERR_TYPE, "99");
    assert_status(tn_read(vector_of(TN_F32, 1), &value, sizeof value), TN_ERR_ARGUMENT, "takes 4 bytes");
}

static void handles_are_never_reused(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2), twice = tn_add(x, x);
    tn_free(x);
    tn_tensor other = vector_of(TN_F32, 7);
    tn_free(x);
    assert_fails(tn_relu(x), TN_ERR_HANDLE, "tn_relu: the tensor has been freed");
    assert_values(other, 7);
    assert_values(twice, 2, 4);
}

static void scopes_own_their_tensors(void **state) {
    (void)state;
    uint64_t before = stats().bytes_in_use;
    tn_scope outer = tn_scope_begin();
    tn_tensor x = vector_of(TN_F32, 1), kept = tn_keep(x);
    tn_scope inner = tn_scope_begin();
    tn_tensor y = vector_of(TN_F32, 2);
    tn_tensor returned = tn_scope_return(outer, y);
    assert_fails(x, TN_ERR_HANDLE, "freed");
    assert_fails(y, TN_ERR_HANDLE, "freed");
    assert_status(tn_scope_end(inner), TN_ERR_HANDLE, "tn_scope_end: the scope has ended");
    assert_values(kept, 1);
    assert_values(returned, 2);
    tn_free(kept);
    tn_free(returned);
    assert_int_equal(stats().bytes_in_use, before);
}

static void a_scope_keeps_its_first_failure(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2), flags = vector_of(TN_BOOL, 1);
    tn_scope scope = tn_scope_begin();
    tn_negative(flags);
    tn_sum(x, TN_AXES(3));
    assert_status(tn_scope_end(scope), TN_ERR_TYPE, "tn_negative");

    scope = tn_scope_begin();
    tn_negative(flags);
    assert_fails(tn_scope_return(scope, x), TN_ERR_TYPE, "tn_negative");

    scope = tn_scope_begin();
    assert_string_equal(tn_message(tn_fail(TN_ERR_NUMERIC, "mine: 100%")), "mine: 100%");
    assert_status(tn_scope_end(scope), TN_ERR_NUMERIC, "mine");

    scope = tn_scope_begin();
    tn_negative(flags);
    tn_scope_clear(scope);
    assert_ok(tn_scope_end(scope));
}

static void weak_scalars_take_the_other_type(void **state) {
    (void)state;
    tn_tensor bytes = vector_of(TN_U8, 200);
    assert_shape(tn_add(bytes, tn_int(1)), TN_U8, TN_SHAPE(1));
    assert_shape(tn_add(bytes, tn_num(1)), TN_F32, TN_SHAPE(1));
    assert_shape(tn_add(vector_of(TN_F16, 1), tn_num(1)), TN_F16, TN_SHAPE(1));
    assert_shape(tn_add(vector_of(TN_BOOL, 1), tn_int(1)), TN_I64, TN_SHAPE(1));
    assert_shape(tn_div(bytes, tn_int(256)), TN_F32, TN_SHAPE(1));
    assert_fails(tn_add(bytes, tn_int(256)), TN_ERR_TYPE, "256 does not fit in u8");
    assert_fails(tn_add(vector_of(TN_U64, 1), tn_int(-1)), TN_ERR_TYPE, "-1 does not fit in u64");
    assert_values(tn_sqrt(tn_mul(tn_int(2), tn_num(8))), 4);
    assert_null(tn_device_of(tn_add(tn_int(1), tn_int(2))));
    assert_fails(tn_sum(tn_num(1), TN_ALL), TN_ERR_ARGUMENT, "weak scalar");
}

static void a_lazy_reader_keeps_the_old_value(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 5, 6, 7), y = tn_mul(x, tn_num(2)), view = tn_slice_axis(x, 1, 3, 0);
    assert_ok(tn_assign_slice(x, TN_INDEX(tn_at(1)), tn_num(0)));
    assert_values(x, 5, 0, 7);
    assert_values(y, 10, 12, 14);
    assert_values(view, 6, 7);
}

static void assignments_are_all_or_nothing(void **state) {
    (void)state;
    tn_tensor a = vector_of(TN_F32, 1), b = vector_of(TN_F32, 2);
    assert_ok(tn_assign_many(2, (tn_tensor[]){a, b}, (tn_tensor[]){b, a}));
    assert_status(tn_assign_many(2, (tn_tensor[]){a, b}, (tn_tensor[]){b, vector_of(TN_F32, 1, 2)}), TN_ERR_SHAPE,
                  "cannot assign f32[2] to f32[1]");
    assert_status(tn_assign(a, vector_of(TN_I32, 1)), TN_ERR_TYPE, "i32[1]");
    assert_values(a, 2);
    assert_values(b, 1);
    assert_ok(tn_rebind(a, vector_of(TN_I32, 3, 4)));
    assert_values(a, 3, 4);
}

static void history_ends_at_an_assignment(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 3), assigned = vector_of(TN_F32, 0), rebound = vector_of(TN_F32, 0), gradient;
    assert_ok(tn_assign(assigned, tn_add(x, x)));
    assert_ok(tn_rebind(rebound, tn_add(x, x)));
    assert_status(tn_grad(assigned, 1, &x, &gradient), TN_ERR_ARGUMENT, "not in the history");
    assert_fails(gradient, TN_ERR_ARGUMENT, "tn_grad");
    assert_status(tn_grad(tn_detach(rebound), 1, &x, &gradient), TN_ERR_ARGUMENT, "not in the history");
    assert_ok(tn_grad(rebound, 1, &x, &gradient));
    assert_values(gradient, 2);
    x = vector_of(TN_F32, 1, 2);
    assert_status(tn_grad(x, 1, &x, &gradient), TN_ERR_SHAPE, "no scalar");
}

static void a_read_in_mid_graph_keeps_history(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2), h = tn_add(x, tn_ones(dev, TN_F32, TN_SHAPE(3, 2))), gradient;
    assert_values(h, 2, 3, 2, 3, 2, 3);
    assert_ok(tn_grad(tn_sum(tn_mul(h, h), TN_ALL), 1, &x, &gradient));
    assert_values(gradient, 12, 18);
}

static tn_tensor tripled(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                         void *user) {
    (void)output, (void)n, (void)inputs, (void)user;
    return which == 0 ? tn_mul(cotangent, tn_num(3)) : which == 1 ? TN_NONE : cotangent;
}

static void count_release(void *user) { ++*(int *)user; }

static void a_callback_replaces_the_gradient(void **state) {
    (void)state;
    int releases = 0;
    tn_scope scope = tn_scope_begin();
    tn_tensor inputs[] = {vector_of(TN_F32, 2), vector_of(TN_F32, 5), vector_of(TN_F32, 1, 1)}, gradients[3];
    tn_tensor y = tn_custom_gradient(tn_add(inputs[0], inputs[1]), 3, inputs, tripled, &releases, count_release);
    assert_ok(tn_grad(y, 2, inputs, gradients));
    assert_values(y, 7);
    assert_values(gradients[0], 3);
    assert_values(gradients[1], 0);
    assert_status(tn_grad(y, 3, inputs, gradients), TN_ERR_SHAPE, "gave f32[1] for an input that is f32[2]");
    assert_int_equal(releases, 0);
    tn_scope_end(scope);
    assert_int_equal(releases, 1);
}

static void a_bad_index_fails_all_that_depends_on_it(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 1, 2, 3), bad = tn_take(x, vector_of(TN_I64, 7), 0);
    assert_ok(tn_eval(1, &bad));
    tn_tensor later[] = {tn_add(bad, bad), tn_add(x, x)};
    tn_tensor lazy = tn_add(later[0], later[0]);
    assert_ok(tn_eval(2, later));
    assert_status(tn_sync(dev), TN_ERR_INDEX, "tn_sync: an index is out of range for an axis of size 3");
    assert_ok(tn_sync(dev));
    double value;
    assert_status(tn_item(lazy, &value), TN_ERR_INDEX, "size 3");
    assert_fails(bad, TN_ERR_INDEX, "size 3");
    assert_fails(later[0], TN_ERR_INDEX, "size 3");
    assert_values(later[1], 2, 4, 6);

    /* It outlasts the fault flags being used up and handed out again, and good runs do not inherit it. */
    bad = tn_take(x, vector_of(TN_I64, -4), 0);
    assert_ok(tn_eval(1, &bad));
    tn_tensor good = TN_NONE;
    for (int i = 0; i < 200; i++) {
        good = tn_take(x, vector_of(TN_I64, i % 3), 0);
        assert_ok(tn_eval(1, &good));
    }
    assert_values(good, 2);
    assert_fails(bad, TN_ERR_INDEX, "size 3");
    assert_status(tn_sync(dev), TN_ERR_INDEX, "size 3");
}

static void specs_choose_devices(void **state) {
    (void)state;
    tn_device *other = dev;
    assert_status(tn_open("no such card", &other), TN_ERR_DEVICE, "tn_open: no device matches \"no such card\"");
    assert_null(other);
    assert_status(tn_open("opencl:99", &other), TN_ERR_DEVICE, "there is host");

    size_t defaults = 0, gpus = 0;
    for (size_t index = 0; index < tn_device_count(); index++) {
        tn_device_info info;
        assert_ok(tn_device_at(index, &info, sizeof info));
        defaults += info.is_default;
        gpus += info.kind == TN_DEVICE_GPU;
        assert_ok(tn_open(info.spec, &other));
        assert_string_equal(tn_device_name(other), info.name);
        tn_close(other);
        assert_ok(tn_open(info.name + 1, &other));
        assert_non_null(strstr(tn_device_name(other), info.name + 1));
        tn_close(other);
    }
    assert_int_equal(defaults, 1);

    tn_device_info chosen;
    assert_ok(tn_open("auto", &other));
    assert_ok(tn_device_describe(other, &chosen, sizeof chosen));
    assert_int_equal(chosen.kind, gpus ? TN_DEVICE_GPU : TN_DEVICE_HOST);
    tn_close(other);
    assert_int_equal(tn_open("gpu", &other), gpus ? TN_OK : TN_ERR_DEVICE);
    tn_close(other);
    assert_ok(tn_open("most-memory", &other));
    tn_close(other);
}

static void devices_keep_their_tensors_apart(void **state) {
    (void)state;
    tn_device *host;
    assert_ok(tn_open("host", &host));
    tn_tensor here = vector_of(TN_I16, 1, 2), there = tn_to(here, host);
    assert_fails(tn_add(here, there), TN_ERR_DEVICE, "different devices");
    tn_tensor back = tn_to(tn_add(there, there), dev);
    tn_close(host);
    assert_values(back, 2, 4);
    assert_fails(tn_relu(there), TN_ERR_HANDLE, "tn_close");
    assert_fails(tn_zeros(host, TN_F32, TN_SCALAR), TN_ERR_HANDLE, "closed");
    assert_status(tn_sync(host), TN_ERR_HANDLE, "closed");
}

static void running_out_of_memory_can_be_survived(void **state) {
    (void)state;
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.memory_bytes = 1 << 20;
    options.max_buffer_bytes = 3 << 18;
    tn_device *small;
    assert_ok(tn_open_with(NULL, &small, &options));
    tn_tensor count = tn_zeros(small, TN_F32, TN_SCALAR), huge = tn_ones(small, TN_F32, TN_SHAPE(1 << 18));
    assert_ok(tn_assign(count, tn_add(count, tn_num(1))));
    assert_status(tn_eval(1, &huge), TN_ERR_MEMORY, "its largest buffer is 786432");
    assert_values(count, 1);

    tn_tensor first = tn_ones(small, TN_F32, TN_SHAPE(5 << 15)), second = tn_ones_like(first);
    assert_ok(tn_eval(1, &first));
    assert_status(tn_eval(1, &second), TN_ERR_MEMORY, "out of memory");
    tn_free(first);
    assert_ok(tn_eval(1, &second));

    tn_scope scope = tn_scope_begin();
    tn_assign(huge, tn_num(2));
    assert_status(tn_scope_end(scope), TN_ERR_MEMORY, "out of memory");
    assert_fails(huge, TN_ERR_MEMORY, "out of memory");
    tn_close(small);
}

static tn_tensor pass_after_a_mistake(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                      const tn_tensor *inputs, void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    tn_scope attempt = tn_scope_begin();
    tn_reshape(cotangent, TN_SHAPE(7));
    tn_scope_end(attempt);
    return cotangent;
}

static void a_handled_failure_leaves_the_message_alone(void **state) {
    (void)state;
    tn_tensor x = tn_ones(dev, TN_F32, TN_SCALAR), slope;
    tn_tensor y = tn_custom_gradient(tn_relu(x), 1, &x, pass_after_a_mistake, NULL, NULL);
    tn_fail(TN_ERR_IO, "the last that the caller saw");
    assert_int_equal(tn_grad(y, 1, &x, &slope), TN_OK);
    assert_string_equal(tn_error(), "the last that the caller saw");
}

static bool count_down(void *user) { return --*(int *)user < 0; }

static void an_interrupted_read_can_be_tried_again(void **state) {
    (void)state;
    tn_tensor t = tn_ones(dev, TN_F32, TN_SCALAR);
    int allowed = 1;
    double value;
    tn_set_interrupt(count_down, &allowed);
    tn_status first = tn_item(t, &value), second = tn_item(t, &value);
    tn_set_interrupt(NULL, NULL);
    assert_int_equal(first, TN_OK);
    assert_status(second, TN_ERR_INTERRUPTED, "tn_item: it was interrupted");
    assert_values(t, 1);
}

TEST_MAIN(TEST(errors_name_the_operation_and_pass_on), TEST(handles_are_never_reused), TEST(scopes_own_their_tensors),
          TEST(a_scope_keeps_its_first_failure), TEST(weak_scalars_take_the_other_type),
          TEST(a_lazy_reader_keeps_the_old_value), TEST(assignments_are_all_or_nothing),
          TEST(history_ends_at_an_assignment), TEST(a_read_in_mid_graph_keeps_history),
          TEST(a_callback_replaces_the_gradient), TEST(a_bad_index_fails_all_that_depends_on_it),
          TEST(specs_choose_devices), TEST(devices_keep_their_tensors_apart),
          TEST(running_out_of_memory_can_be_survived), TEST(a_handled_failure_leaves_the_message_alone),
          TEST(an_interrupted_read_can_be_tried_again))
