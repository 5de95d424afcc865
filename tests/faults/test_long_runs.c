/* Memory stays flat: Tenon's own counts, and the size of the process, which also shows what a driver keeps. Under
 * stress the runs are a million training steps and 10,000 solves. */
#define _POSIX_C_SOURCE 200809L
#include "support/workloads.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long resident_kilobytes(void) {
    char line[256];
    long kilobytes = 0;
    FILE *file = fopen("/proc/self/status", "r");
    assert_non_null(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kilobytes = strtol(line + 8, NULL, 10);
    fclose(file);
    return kilobytes;
}

/* Small uploads go round 24 MiB of staging memory, which joins the process page by page. */
static void touch_the_staging_memory(void) {
    static const uint8_t piece[64 << 10];
    tn_tensor t = tn_zeros(dev, TN_U8, TN_SHAPE(sizeof piece));
    for (size_t done = 0; done < 32 << 20; done += sizeof piece)
        assert_ok(tn_write(t, piece, sizeof piece));
}

/* After the first tenth of the rounds, nothing is planned, compiled or allocated. Queued work holds a driver's memory,
 * so the loop waits for the device now and then, as one that prints its progress does. */
static void assert_flat(const char *what, int rounds, void (*round)(int number, void *user), void *user) {
    tn_stats early = {0};
    long early_kilobytes = 0;
    touch_the_staging_memory();
    for (int number = 0; number < rounds; number++) {
        if (number % 100 == 0)
            assert_ok(tn_sync(dev));
        if (number == rounds / 10)
            early = stats(), early_kilobytes = resident_kilobytes();
        tn_scope scope = tn_scope_begin();
        round(number, user);
        assert_ok(tn_scope_end(scope));
    }
    assert_ok(tn_sync(dev));
    tn_stats late = stats();
    print_message("%d %s: the process grew from %ld to %ld KiB\n", rounds, what, early_kilobytes, resident_kilobytes());
    assert_int_equal(late.host_bytes, early.host_bytes);
    assert_int_equal(late.allocations, early.allocations);
    assert_int_equal(late.bytes_in_use, early.bytes_in_use);
    assert_int_equal(late.plans + late.compiles, early.plans + early.compiles);
    if (under_stress()) /* and so without AddressSanitizer, which holds on to freed memory */
        assert_in_range(resident_kilobytes(), 1, early_kilobytes + 1024);
}

typedef struct training {
    tn_batches *batches;
    tn_optimizer *optimizer;
    tn_tensor w;
} training;

static void train(int step, void *user) {
    const training *t = user;
    tn_tensor batch[2];
    tn_batches_get(t->batches, step, 2, batch);
    tn_optimizer_set_rate(t->optimizer, 0.1 / (1 + 0.001 * step));
    tn_minimize(t->optimizer, tn_cross_entropy(tn_linear(batch[0], t->w, TN_NONE), batch[1]));
}

static void training_steps_leave_memory_flat(void **state) {
    (void)state;
    if (!thorough() && !under_stress())
        skip();
    training t;
    tn_parameters *parameters;
    tn_tensor x = seeded(TN_F32, TN_SHAPE(64, 2), 1, -1, 1), labels = tn_argmax(x, TN_AXES(1));
    assert_ok(tn_eval(1, &labels));
    assert_ok(tn_parameters_create(&parameters));
    t.w = tn_parameters_add(parameters, "w", tn_zeros(dev, TN_F32, TN_SHAPE(2, 2)));
    assert_ok(tn_optimizer_create(parameters, TN_ADAM, 0.1, &t.optimizer));
    assert_ok(tn_batches_create(TN_TENSORS(x, labels), 16, 1, &t.batches));
    assert_flat("training steps", !under_stress() ? 2000 : on_host() ? 1000000 : 20000, train, &t);
    assert_true(*values_of(tn_cross_entropy(tn_linear(x, t.w, TN_NONE), labels)) < 0.1); /* it began at 0.69 */
    tn_batches_free(t.batches);
    tn_optimizer_free(t.optimizer);
    tn_parameters_free(parameters);
}

/* Each round makes its own matrix and preconditioner, of new values. */
static void solve(int round, void *pattern) {
    tn_sparse *a;
    tn_tensor rows, columns, values, ones = tn_ones(dev, TN_F32, TN_SHAPE(8));
    double total;
    tn_sparse_to_triplets(pattern, &rows, &columns, &values);
    tn_sparse_from_pattern(pattern, tn_mul(values, tn_num(1 + round % 4)), &a);
    tn_item(tn_sum(tn_sparse_solve(a, tn_sparse_matmul(a, ones)), TN_ALL), &total);
    tn_sparse_free(a);
    assert_true(fabs(total - 8) < 1e-3);
}

static void solves_leave_memory_flat(void **state) {
    (void)state;
    if (!thorough() && !under_stress())
        skip();
    tn_sparse *pattern;
    assert_ok(tn_sparse_from_dense(tn_expr(dev, "4 * eye(8) - eye(8, k=1) - eye(8, k=-1)", NULL, 0, NULL), &pattern));
    assert_flat("solves", !under_stress() ? 200 : on_host() ? 10000 : 1000, solve, pattern);
    tn_sparse_free(pattern);
}

TEST_MAIN(TEST(training_steps_leave_memory_flat), TEST(solves_leave_memory_flat))
