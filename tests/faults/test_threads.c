/* Eight threads on one device. scripts/stress runs this under ThreadSanitizer. */
#define _POSIX_C_SOURCE 200809L
#include "support/workloads.h"
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 8, MOST_WORKLOADS = 32 };

/* Threads only record what they see, since cmocka's checks belong to the main thread. */
typedef struct job {
    int number;
    char stem[1024];
    tn_device *device;
    tn_tensor tensor;
    const tn_sparse *matrix;
    outcome outcomes[MOST_WORKLOADS];
    int mistakes;
} job;

static pthread_barrier_t start;

static job *run_threads(void *(*work)(void *), job pattern) {
    job *jobs = scratch_memory(THREADS * sizeof *jobs);
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int t = 0; t < THREADS; t++) {
        jobs[t] = pattern;
        jobs[t].number = t;
        snprintf(jobs[t].stem, sizeof jobs[t].stem, "%s-%d", scratch_path("thread"), t);
        assert_int_equal(pthread_create(&threads[t], NULL, work, &jobs[t]), 0);
    }
    for (int t = 0; t < THREADS; t++)
        pthread_join(threads[t], NULL);
    pthread_barrier_destroy(&start);
    for (int t = 0; t < THREADS; t++)
        assert_int_equal(jobs[t].mistakes, 0);
    return jobs;
}

static int workload_count(void) {
    int count = 0;
    while (workloads[count].name)
        count++;
    return count;
}

/* Pairs of threads start at the same workload, so both like and unlike work overlap. */
static void *run_workloads(void *argument) {
    job *own = argument;
    pthread_barrier_wait(&start);
    for (int i = 0; i < workload_count(); i++) {
        int which = (i + own->number / 2 * 3) % workload_count();
        own->outcomes[which] = outcome_of(&workloads[which], own->device, own->stem);
    }
    return NULL;
}

static void threads_get_the_bits_that_one_gets(void **state) {
    (void)state;
    if (!on_host() && !under_stress())
        skip();
    tn_device *cold;
    assert_ok(tn_open(NULL, &cold));
    const job *jobs = run_threads(run_workloads, (job){.device = cold});
    for (int i = 0; i < workload_count(); i++) {
        outcome alone = outcome_of(&workloads[i], cold, jobs->stem);
        for (int t = 0; t < THREADS; t++)
            if (!same_outcome(&jobs[t].outcomes[i], &alone))
                fail_msg("%s differs in thread %d. %s", workloads[i].name, t, jobs[t].outcomes[i].message);
    }
    tn_close(cold);
}

/* Even threads fill the tensor with one number after another. The others must never see two numbers in it. */
static void *assign_or_read(void *argument) {
    job *own = argument;
    pthread_barrier_wait(&start);
    for (int round = 0; round < 200; round++) {
        tn_scope scope = tn_scope_begin();
        float seen[64];
        if (own->number % 2 == 0)
            tn_assign(own->tensor, tn_add(own->tensor, tn_num(1)));
        else if (tn_read(own->tensor, seen, sizeof seen) == TN_OK)
            own->mistakes += seen[0] != seen[63];
        own->mistakes += tn_scope_end(scope) != TN_OK;
    }
    return NULL;
}

static void readers_see_whole_assignments(void **state) {
    (void)state;
    tn_tensor shared = tn_from(dev, TN_F32, TN_SHAPE(64), (float[64]){0});
    run_threads(assign_or_read, (job){.tensor = shared});
    assert_in_range(values_of(shared)[0], 200, 200 * THREADS / 2);
}

static void *solve_shared(void *argument) {
    job *own = argument;
    pthread_barrier_wait(&start);
    tn_scope scope = tn_scope_begin();
    tn_tensor b = tn_mul(own->tensor, tn_num(own->number + 1)), x = tn_sparse_solve(own->matrix, b), slope;
    double total, first;
    tn_grad(tn_sum(x, TN_ALL), 1, &b, &slope);
    tn_item(tn_sum(x, TN_ALL), &total);
    tn_item(tn_slice_axis(slope, 0, 1, 0), &first);
    own->mistakes += !(fabs(total - 3 * (own->number + 1)) < 1e-3 && fabs(first - 2.0 / 11) < 1e-4);
    own->mistakes += tn_scope_end(scope) != TN_OK;
    return NULL;
}

static void threads_share_a_matrix(void **state) {
    (void)state;
    if (!on_host() && !under_stress())
        skip();
    tn_sparse *a;
    assert_ok(tn_sparse_from_dense(tensor_of(TN_F32, TN_SHAPE(2, 2), 4, 1, 1, 3), &a));
    run_threads(solve_shared, (job){.matrix = a, .tensor = vector_of(TN_F32, 6, 7)});
    tn_sparse_free(a);
}

static tn_kernel *scaling;

/* All threads read one tensor. Where there is an arena, the first run moves it out, beside the others' launches. */
static void *run_kernel_or_add(void *argument) {
    job *own = argument;
    pthread_barrier_wait(&start);
    for (int round = 0; round < 20; round++) {
        tn_scope scope = tn_scope_begin();
        float seen = 0, factor = own->number % 2 ? (float)own->number : 2;
        tn_tensor sum = tn_add(own->tensor, own->tensor), y = own->number % 2 ? tn_zeros_like(sum) : sum;
        tn_arg args[] = {tn_arg_in(sum), tn_arg_in(own->tensor), tn_arg_float(TN_F32, factor), tn_arg_out(y)};
        if (own->number % 2)
            tn_kernel_run(scaling, TN_SHAPE(1), 4, args);
        tn_read(y, &seen, sizeof seen);
        own->mistakes += tn_scope_end(scope) != TN_OK || seen != 3 * factor;
    }
    return NULL;
}

static void threads_share_a_users_kernel(void **state) {
    (void)state;
    if (on_host())
        skip();
    static const char source[] = "kernel void scale(global const float *a, global const float *b, float c, global "
                                 "float *y) { *y = (*a - *b) * c; }";
    assert_ok(tn_kernel_build(dev, source, NULL, &scaling));
    for (int round = 0; round < 5; round++)
        run_threads(run_kernel_or_add, (job){.tensor = vector_of(TN_F32, 3)});
    tn_kernel_free(scaling);
}

/* Thread 0 closes the device. The others get right answers until they are told so. */
static void *use_or_close(void *argument) {
    job *own = argument;
    tn_status status = TN_OK;
    pthread_barrier_wait(&start);
    for (int round = 0; status == TN_OK; round++) {
        float seen = 0;
        if (own->number == 0 && round == 20)
            tn_close(own->device);
        tn_scope scope = tn_scope_begin();
        if (tn_read(tn_add(own->tensor, own->tensor), &seen, sizeof seen) == TN_OK)
            own->mistakes += seen != 6;
        tn_sync(own->device);
        status = tn_scope_end(scope);
    }
    own->mistakes += status != TN_ERR_HANDLE;
    return NULL;
}

static void a_device_may_close_under_its_users(void **state) {
    (void)state;
    for (int round = 0; round < (on_host() ? 20 : 2); round++) {
        tn_device *doomed;
        assert_ok(tn_open(NULL, &doomed));
        run_threads(use_or_close, (job){.device = doomed, .tensor = tn_to(vector_of(TN_F32, 3), doomed)});
    }
}

TEST_MAIN(TEST(threads_get_the_bits_that_one_gets), TEST(readers_see_whole_assignments), TEST(threads_share_a_matrix),
          TEST(threads_share_a_users_kernel), TEST(a_device_may_close_under_its_users))
