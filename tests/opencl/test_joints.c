/* Kernels that share a launch give the bits that they give apart. A CPU shares launches only here, since
 * PoCL's optimiser breaks a joint in which two leaders have no follower. */
#include "runtime/device.h"
#include "support/support.h"

enum { WIDTH = 128, LINES = 2304 };

static tn_device *open_with_followers(int64_t points) {
    tn_device *device;
    assert_ok(tn_open(NULL, &device));
    if (points && device->backend->info.kind != TN_DEVICE_CPU && !device->backend->preferences.follower_points) {
        tn_close(device);
        skip();
    }
    device->backend->preferences.follower_points = points;
    return device;
}

/* Evaluates the expressions together, and gives their values and the launches that they took. */
static uint64_t run(tn_device *device, size_t n, const char *const *expressions, int64_t lines, tn_tensor *results) {
    tn_tensor inputs[] = {tn_to(seeded(TN_F16, TN_SHAPE(1, WIDTH), 1, -1, 1), device),
                          tn_to(seeded(TN_F16, TN_SHAPE(lines, WIDTH), 2, -1, 1), device),
                          tn_to(seeded(TN_F16, TN_SHAPE(WIDTH, WIDTH), 3, -1, 1), device)};
    tn_stats before, after;
    for (size_t i = 0; i < n; i++)
        results[i] = tn_expr(device, expressions[i], "x, w, square", 3, inputs);
    assert_ok(tn_device_stats(device, &before, sizeof before));
    assert_ok(tn_eval(n, results));
    assert_ok(tn_device_stats(device, &after, sizeof after));
    for (size_t i = 0; i < n; i++)
        results[i] = tn_to(results[i], dev);
    return after.kernels - before.kernels;
}

/* The later sizes are bound to the plan of the first. */
static void check(size_t n, const char *const *expressions, uint64_t launches_apart, uint64_t launches_joined) {
    tn_device *joining = open_with_followers(8192), *plain = open_with_followers(0);
    for (int64_t lines = LINES; lines < LINES + 3 * 32; lines += 32) {
        tn_tensor apart[2], joined[2];
        assert_int_equal(run(plain, n, expressions, lines, apart), launches_apart);
        assert_int_equal(run(joining, n, expressions, lines, joined), launches_joined);
        for (size_t i = 0; i < n; i++)
            assert_same(joined[i], apart[i], 0);
    }
    tn_close(joining);
    tn_close(plain);
}

static void independent_leaders_and_their_followers_are_one_launch(void **state) {
    (void)state;
    check(2, (const char *[]){"roll(linear(x, w), 1) + 1", "softmax(linear(x, square))"}, 4, 1);
}

static void a_leader_waits_for_what_it_reads(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check(1, (const char *[]){"linear(softmax(linear(x, square)), w)"}, 3, 2);
}

static void a_follower_of_two_leaders_runs_alone(void **state) {
    (void)state;
    if (!thorough())
        skip();
    check(1, (const char *[]){"linear(x, w)[:, 5:133] * roll(softmax(linear(x, square)), 1)"}, 4, 2);
}

TEST_MAIN(TEST(independent_leaders_and_their_followers_are_one_launch), TEST(a_leader_waits_for_what_it_reads),
          TEST(a_follower_of_two_leaders_runs_alone))
