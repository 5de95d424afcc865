/* Deep graphs, long loops, threads, poor devices and failing allocations. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "support/support.h"

#include "base/memory.h"
#include <pthread.h>

typedef struct job {
    tn_device *device;
    int number;
    double result;
} job;

static void run_on_small_stacks(void *(*work)(void *), size_t n, job *jobs) {
    pthread_t threads[8];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)1 << 20); /* a driver's compiler runs on it too */
    for (size_t i = 0; i < n; i++)
        assert_int_equal(pthread_create(&threads[i], &attributes, work, &jobs[i]), 0);
    for (size_t i = 0; i < n; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
}

/* Job 0 frees its chain unread. */
static void *add_many_times(void *argument) {
    job *own = argument;
    tn_scope scope = tn_scope_begin();
    tn_tensor one = tn_from(own->device, TN_F32, TN_SCALAR, &(float){1}), x = one;
    for (int i = 1; i < 500000; i++)
        x = tn_add(x, one);
    if (own->number)
        tn_item(x, &own->result);
    tn_scope_end(scope);
    return NULL;
}

static void deep_graphs_need_no_stack(void **state) {
    (void)state;
    job jobs[] = {{dev, 0, 0}, {dev, 1, 0}};
    uint64_t before = stats().bytes_in_use;
    run_on_small_stacks(add_many_times, 2, jobs);
    assert_true(jobs[1].result == 500000);
    assert_int_equal(stats().bytes_in_use, before);
}

/* Such a graph runs in several plans, which hand one buffer on. What they overwrite can be computed again. */
static void long_graphs_keep_no_copy_for_each_plan(void **state) {
    (void)state;
    enum { ROWS = 20000, STEPS = 10000 };
    tn_tensor x = vector_of(TN_I32, 1, 2, 3), middle = TN_NONE, end = x;
    for (int i = 1; i <= 3 * STEPS; i++) {
        end = tn_add(end, x);
        middle = i == STEPS ? end : middle;
    }
    assert_values(end, 3 * STEPS + 1, 6 * STEPS + 2, 9 * STEPS + 3);
    assert_values(middle, STEPS + 1, 2 * STEPS + 2, 3 * STEPS + 3);
    if (!on_host()) /* each row is a launch, and the planner is the same */
        skip();

    tn_tensor *rows = scratch_memory(ROWS * sizeof *rows);
    for (int i = 0; i < ROWS; i++)
        rows[i] = i % 2 ? middle : x;
    uint64_t before = stats().bytes_in_use, size = sizeof(int32_t[ROWS][3]);
    tn_tensor stacked = tn_stack(ROWS, rows, 0);
    int32_t(*values)[3] = scratch_memory(size);
    assert_ok(tn_read(stacked, values, size));
    assert_in_range(stats().bytes_in_use - before, size, 3 * size);
    for (int i = 0; i < ROWS; i++)
        assert_int_equal(values[i][2], i % 2 ? 3 * STEPS + 3 : 3);
}

static void assignments_without_scopes_stay_bounded(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 0), one = vector_of(TN_F32, 1);
    uint64_t before = stats().kernels;
    for (int i = 0; i < 10000; i++) {
        tn_tensor next = tn_add(x, one);
        tn_assign(x, next);
        tn_free(next);
    }
    assert_true(stats().kernels > before);
    assert_values(x, 10000);
}

static void *sum_copies(void *argument) {
    job *own = argument;
    for (int round = 0; round < 20; round++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor x = tn_zeros(own->device, TN_F32, TN_SHAPE(1000));
        tn_assign(x, tn_num(own->number));
        double sum;
        tn_item(tn_sum(x, TN_ALL), &sum);
        own->result += sum / 20;
        tn_scope_end(scope);
    }
    return NULL;
}

static void threads_share_a_cold_device(void **state) {
    (void)state;
    tn_device *cold;
    assert_ok(tn_open(NULL, &cold));
    job jobs[8];
    for (int t = 0; t < 8; t++)
        jobs[t] = (job){cold, t, 0};
    run_on_small_stacks(sum_copies, 8, jobs);
    for (int t = 0; t < 8; t++)
        assert_true(jobs[t].result == 1000 * t);
    tn_close(cold);
}

static void memory_stays_flat_over_many_reductions(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(9));
    tn_stats early = {0};
    for (int i = 0; i < 100000; i++) {
        tn_tensor sum = tn_sum(x, TN_ALL);
        tn_eval(1, &sum);
        if (i % 1000 == 0)
            assert_values(sum, 36);
        tn_free(sum);
        early = i == 2000 ? stats() : early;
    }
    tn_stats late = stats();
    assert_int_equal(late.host_bytes, early.host_bytes);
    assert_int_equal(late.bytes_in_use + late.bytes_pooled, early.bytes_in_use + early.bytes_pooled);
}

static void memory_stays_flat_over_many_devices(void **state) {
    (void)state;
    uint64_t early = 0;
    /* A GPU takes a fifth of a second to open. */
    for (int round = 0; round < (on_host() ? 200 : thorough() ? 20 : 8); round++) {
        tn_device *other;
        assert_ok(tn_open(NULL, &other));
        tn_scope scope = tn_scope_begin();
        tn_tensor x = tn_from(other, TN_F32, TN_SHAPE(2), (float[]){2, 3});
        assert_values(tn_mul(x, x), 4, 9);
        tn_close(other);
        assert_ok(tn_scope_end(scope));
        early = round == 2 ? stats().host_bytes : early;
    }
    assert_int_equal(stats().host_bytes, early);
}

static void poor_devices_give_the_same_sums(void **state) {
    (void)state;
    static const uint32_t group_sizes[] = {1, 12, 96};
    for (size_t i = 0; i < TN__COUNT(group_sizes); i++) {
        tn_open_options options;
        tn_open_defaults(&options, sizeof options);
        options.max_group_size = group_sizes[i];
        options.use_f64 = false;
        tn_device *poor;
        assert_ok(tn_open_with(NULL, &poor, &options));
        tn_tensor x = tn_to(counting(TN_F32, TN_SHAPE(1001)), poor);
        assert_values(tn_sum(tn_add(x, tn_num(1)), TN_ALL), 501501);
        assert_fails(tn_cast(x, TN_F64), TN_ERR_UNSUPPORTED, "has no f64");
        assert_fails(tn_to(vector_of(TN_F64, 1), poor), TN_ERR_UNSUPPORTED, "has no f64");
        tn_close(poor);
    }
}

/* Two steps of descent. Gives the sum of the weights, or the first failure. */
static tn_status descend(tn_device *device, double *result) {
    tn_scope outer = tn_scope_begin();
    tn_tensor x = tn_from(device, TN_F32, TN_SHAPE(2, 2), (float[]){1, 2, 3, 4});
    tn_tensor w = tn_ones(device, TN_F32, TN_SHAPE(2, 2)), picks = tn_from(device, TN_I32, TN_SHAPE(2), (int[]){1, 0});
    tn_status status = TN_OK;
    for (int step = 0; step < 2 && status == TN_OK; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor loss = tn_sum(tn_relu(tn_matmul(tn_take(x, picks, 0), w)), TN_ALL), gradient;
        tn_grad(loss, 1, &w, &gradient);
        tn_assign(w, tn_sub(w, tn_mul(gradient, tn_num(0.125))));
        status = tn_scope_end(scope);
    }
    if (status == TN_OK)
        status = tn_item(tn_sum(w, TN_ALL), result);
    tn_status ended = tn_scope_end(outer);
    return status == TN_OK ? ended : status;
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    tn_tensor earlier = vector_of(TN_F32, 42);
    bool failed = true;
    for (int64_t n = 0; failed; n += on_host() ? 1 : 97) {
        tn_device *device;
        assert_ok(tn_open(NULL, &device));
        double result = 0;
        tn__fail_allocation_after(n);
        tn_status status = descend(device, &result);
        failed = tn__fail_allocation_after(-1) < 0;
        if (status != TN_OK) {
            assert_true(failed);
            assert_status(status, TN_ERR_MEMORY, "memory");
            assert_ok(descend(device, &result));
        }
        assert_true(result == -1);
        tn_stats after;
        assert_ok(tn_device_stats(device, &after, sizeof after));
        assert_int_equal(after.bytes_in_use, 0);
        tn_close(device);
    }
    assert_values(earlier, 42);
}

TEST_MAIN(TEST(every_allocation_may_fail), TEST(deep_graphs_need_no_stack),
          TEST(long_graphs_keep_no_copy_for_each_plan), TEST(assignments_without_scopes_stay_bounded),
          TEST(threads_share_a_cold_device), TEST(memory_stays_flat_over_many_reductions),
          TEST(memory_stays_flat_over_many_devices), TEST(poor_devices_give_the_same_sums))
