/* Random numbers: their exact bits, their distributions, and the caller's counter. */
#include "support/support.h"

enum { DRAWS = 100000 };

/* The first two words of Philox4x32-10 for a zero key and counter, from the known answers published with Random123. */
static const uint64_t first_bits = UINT64_C(0xe169c58d6627e8d5);

static int64_t first_integer(int64_t low, int64_t high) {
    int64_t values[4];
    assert_ok(tn_read(tn_integers(dev, TN_I64, TN_SHAPE(4), low, high, &(tn_rng){0}), values, sizeof values));
    return values[0];
}

static void streams_are_philox(void **state) {
    (void)state;
    assert_true(values_of(tn_uniform(dev, TN_F32, TN_SHAPE(DRAWS), 0, 1, &(tn_rng){0}))[0] ==
                ldexp((double)(first_bits >> 40), -24));
    if (!thorough())
        skip();
    assert_values(tn_uniform(dev, TN_F64, TN_SCALAR, 0, 1, &(tn_rng){0}), ldexp((double)(first_bits >> 11), -53));
    /* low + floor(first_bits * range / 2^64), or one more if the next draw carries. */
    assert_int_equal(first_integer(-5, 995), 875);
    assert_int_equal(first_integer(INT64_MIN, 0), INT64_MIN + (int64_t)(first_bits >> 1));
    assert_in_range((uint64_t)first_integer(INT64_MIN, INT64_MAX) - (uint64_t)INT64_MIN, first_bits - 1, first_bits);
}

static tn_tensor draw(tn_device *device, int kind, tn_dtype type) {
    tn_rng rng = {UINT64_C(0x123456789abcdef), UINT64_MAX - 500};
    tn_shape shape = TN_SHAPE(DRAWS);
    if (kind == 0)
        return tn_normal(device, type, shape, 1, 3, &rng);
    return kind == 1 ? tn_uniform(device, type, shape, -2, 5, &rng)
                     : tn_integers(device, TN_I32, shape, -3, 1000, &rng);
}

static void every_device_draws_the_same_bits(void **state) {
    (void)state;
    tn_device *host;
    assert_ok(tn_open("host", &host));
    for (int kind = 0; kind < 3; kind++)
        for (int type = thorough() ? TN_F16 : TN_F32; type <= (thorough() ? TN_F64 : TN_F32); type++)
            assert_array(draw(dev, kind, (tn_dtype)type), 0, DRAWS, values_of(draw(host, kind, (tn_dtype)type)));
    tn_close(host);
}

/* A checksum of the normal draws of release 0.1.0, on a device that divides and takes roots exactly. */
static void normals_keep_their_bits(void **state) {
    (void)state;
    static const uint64_t expected[] = {
        [TN_F32] = UINT64_C(0x65760947efcdf7a2), [TN_F64] = UINT64_C(0x8ef55da17f2674ad)};
    for (tn_dtype type = TN_F32; type <= (thorough() ? TN_F64 : TN_F32); type++) {
        size_t bytes = DRAWS * tn_dtype_size(type);
        uint64_t *words = scratch_memory(bytes), checksum = 0;
        assert_ok(tn_read(tn_normal(dev, type, TN_SHAPE(DRAWS), 0, 1, &(tn_rng){1, 0}), words, bytes));
        for (size_t i = 0; i < bytes / sizeof *words; i++)
            checksum = checksum * 31 + words[i];
        assert_int_equal(checksum, expected[type]);
    }
}

static void the_counter_continues_the_stream(void **state) {
    (void)state;
    tn_rng rng = {7, 0};
    const double *whole = values_of(tn_uniform(dev, TN_F32, TN_SHAPE(2 * DRAWS), 0, 1, &(tn_rng){7, 0}));
    assert_array(tn_uniform(dev, TN_F32, TN_SHAPE(DRAWS), 0, 1, &rng), 0, DRAWS, whole);
    tn_stats before = stats();
    assert_array(tn_uniform(dev, TN_F32, TN_SHAPE(DRAWS), 0, 1, &rng), 0, DRAWS, whole + DRAWS);
    assert_int_equal(stats().plans, before.plans);
    assert_fails(tn_uniform(dev, TN_F32, TN_SHAPE(3), 1, 0, &rng), TN_ERR_ARGUMENT, "[1, 0) is not a finite range");
    assert_fails(tn_normal(NULL, TN_F32, TN_SHAPE(3), 0, 1, &rng), TN_ERR_ARGUMENT, "tn_normal: the device is NULL");
    assert_fails(tn_integers(dev, TN_U8, TN_SHAPE(3), 0, 257, &rng), TN_ERR_ARGUMENT, "does not fit in u8");
    assert_fails(tn_permutation(dev, 3, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_int_equal(rng.counter, 2 * DRAWS);
}

static double normal_share_below(double x) { return erfc(-(x - 1) / 3 / sqrt(2)) / 2; }
static double uniform_share_below(double x) { return (x + 2) / 7; }
static double integer_share_below(double x) { return (ceil(x) + 3) / 1003; }

/* Kolmogorov's bound for the whole curve, which a true sample passes 999 times in 1000. */
static void assert_distribution(tn_tensor t, double (*share_below)(double), double low, double high) {
    const double *values = values_of(t);
    for (int step = 0; step <= 50; step++) {
        double x = low + (high - low) * step / 50, below = 0;
        for (int i = 0; i < DRAWS; i++)
            below += values[i] < x;
        assert_true(fabs(below / DRAWS - share_below(x)) < 1.95 / sqrt(DRAWS));
    }
}

static void draws_follow_their_distributions(void **state) {
    (void)state;
    for (int type = TN_F32; type <= (thorough() ? TN_F64 : TN_F32); type++) {
        assert_distribution(draw(dev, 0, (tn_dtype)type), normal_share_below, -9, 11);
        assert_distribution(draw(dev, 1, (tn_dtype)type), uniform_share_below, -2, 5);
    }
    assert_distribution(draw(dev, 2, TN_I32), integer_share_below, -3, 1000);
}

static void ranges_leave_out_their_top(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_rng rng = {1, 0};
    tn_shape shape = TN_SHAPE(DRAWS);
    assert_values(tn_max(tn_uniform(dev, TN_BF16, shape, 0, 1, &rng), TN_ALL), 1 - 0x1p-8);
    assert_values(tn_max(tn_uniform(dev, TN_F32, shape, 0x1p23, 0x1p23 + 4, &rng), TN_ALL), 0x1p23 + 3);
    tn_tensor bytes = tn_integers(dev, TN_I8, shape, -128, 128, &rng);
    assert_values(tn_min(bytes, TN_ALL), -128);
    assert_values(tn_max(bytes, TN_ALL), 127);
    tn_tensor order = tn_permutation(dev, 1000, &rng), sorted = counting(TN_I64, TN_SHAPE(1000));
    assert_same(tn_sort(order, 0, TN_ASCENDING), sorted, 0);
    assert_true(values_of(tn_sum(tn_equal(order, sorted), TN_ALL))[0] < 10);
}

TEST_MAIN(TEST(streams_are_philox), TEST(every_device_draws_the_same_bits), TEST(normals_keep_their_bits),
          TEST(the_counter_continues_the_stream), TEST(draws_follow_their_distributions),
          TEST(ranges_leave_out_their_top))
