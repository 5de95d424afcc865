/* What training starts from: sets of parameters, their first values, and batches. */
#include "support/support.h"

static void a_set_names_its_tensors(void **state) {
    (void)state;
    tn_parameters *set;
    assert_ok(tn_parameters_create(&set));
    tn_scope scope = tn_scope_begin();
    tn_tensor given = vector_of(TN_F32, 1, 2), w = tn_parameters_add(set, "w", given);
    tn_parameters_add_frozen(set, "count", vector_of(TN_I64, 7));
    assert_ok(tn_assign(w, vector_of(TN_F32, 3, 4)));
    assert_values(given, 1, 2);
    assert_ok(tn_scope_end(scope));

    assert_values(tn_parameters_find(set, "w"), 3, 4);
    assert_values(tn_parameters_at(set, 1), 7);
    assert_string_equal(tn_parameters_name(set, 1), "count");
    assert_null(tn_parameters_name(set, 2));
    assert_true(tn_parameters_is_trained(set, 0) && !tn_parameters_is_trained(set, 1));
    assert_fails(tn_parameters_find(set, "v"), TN_ERR_ARGUMENT, "no \"v\"");
    assert_fails(tn_parameters_at(set, 2), TN_ERR_INDEX, "a set of 2");
    assert_fails(tn_parameters_add(set, "w", w), TN_ERR_ARGUMENT, "already has \"w\"");
    assert_fails(tn_parameters_add(set, "optimizer/w", w), TN_ERR_ARGUMENT, "for the optimiser");
    assert_fails(tn_parameters_add(set, "whole", vector_of(TN_I32, 1)), TN_ERR_TYPE, "must hold floats");
    assert_int_equal(tn_parameters_count(set), 2);
    tn_parameters_free(set);
    assert_int_not_equal(tn_check(w), TN_OK);
}

/* The largest of 28,800 values lies just under sqrt(3) deviations if they are uniform, and near 4 if normal. */
static void assert_spread(tn_tensor weight, double deviation, bool uniform) {
    const double *values = values_of(weight);
    double count = (double)tn_count(weight), sum = 0, squares = 0, largest = 0;
    for (int64_t i = 0; i < tn_count(weight); i++) {
        double value = values[i] / deviation;
        sum += value, squares += value * value, largest = fmax(largest, fabs(value));
    }
    assert_true(fabs(sum / count) < 0.03 && fabs(squares / count - 1) < 0.03);
    assert_true(uniform ? largest > 1.73 && largest < 1.73206 : largest > 3.5);
}

static void initialisers_scale_by_the_fans(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_rng rng = {5, 0};
    tn_shape shape = TN_SHAPE(120, 40, 3, 2); /* a fan-in of 240, and a fan-out of 720 */
    assert_spread(tn_xavier_uniform(dev, TN_F32, shape, 1, &rng), sqrt(2.0 / 960), true);
    assert_spread(tn_xavier_normal(dev, TN_F32, shape, 3, &rng), 3 * sqrt(2.0 / 960), false);
    assert_spread(tn_kaiming_uniform(dev, TN_F32, shape, sqrt(2), &rng), sqrt(2.0 / 240), true);
    assert_spread(tn_kaiming_normal(dev, TN_BF16, shape, 1, &rng), sqrt(1.0 / 240), false);
    assert_fails(tn_xavier_normal(dev, TN_F32, TN_SHAPE(4), 1, &rng), TN_ERR_SHAPE, "[out, in, ...]");
    assert_fails(tn_kaiming_normal(dev, TN_F32, shape, 0, &rng), TN_ERR_ARGUMENT, "gain");
}

enum { ROWS = 23, BATCH = 5 };

/* Row i is [2i, 2i + 1], and its label is i. */
static tn_batches *numbered_rows(uint64_t seed, bool shuffle, bool drop_last) {
    tn_batches_options options;
    tn_batches_defaults(&options, sizeof options);
    options.shuffle = shuffle, options.drop_last = drop_last;
    tn_batches *batches;
    tn_scope scope = tn_scope_begin();
    tn_batches_create_with(TN_TENSORS(counting(TN_F32, TN_SHAPE(ROWS, 2)), counting(TN_U8, TN_SHAPE(ROWS))), BATCH,
                           seed, &batches, &options);
    assert_ok(tn_scope_end(scope));
    return batches;
}

/* Lists an epoch's labels, checks that each comes once and with its row, and returns how many there are. */
static int draw_epoch(tn_batches *batches, int64_t epoch, int order[ROWS]) {
    bool seen[ROWS] = {false};
    int count = 0;
    for (int64_t each = tn_batches_per_epoch(batches), i = epoch * each; i < (epoch + 1) * each; i++) {
        tn_tensor parts[2];
        assert_ok(tn_batches_get(batches, i, 2, parts));
        const double *rows = values_of(parts[0]), *labels = values_of(parts[1]);
        for (int64_t j = 0; j < tn_count(parts[1]); j++) {
            int label = order[count++] = (int)labels[j];
            assert_true(!seen[label] && rows[2 * j] == 2 * label && rows[2 * j + 1] == 2 * label + 1);
            seen[label] = true;
        }
    }
    return count;
}

static void each_epoch_has_an_order_that_follows_from_the_seed(void **state) {
    (void)state;
    int first[ROWS], second[ROWS], again[ROWS];
    tn_batches *batches = numbered_rows(1, true, false), *twin = numbered_rows(1, true, true),
               *other = numbered_rows(2, true, false);
    assert_int_equal(draw_epoch(batches, 0, first), ROWS);
    assert_int_equal(draw_epoch(batches, 1, second), ROWS);
    assert_memory_not_equal(first, second, sizeof first);
    assert_int_equal(draw_epoch(twin, 1, again), 4 * BATCH);
    assert_memory_equal(again, second, sizeof(int[4 * BATCH]));
    draw_epoch(other, 0, again);
    assert_memory_not_equal(again, first, sizeof first);
    /* A resumed run depends on these, whatever the device and the version. */
    assert_memory_equal(second, ((int[]){5, 16, 0, 12, 20, 3}), sizeof(int[6]));
    tn_batches_free(batches), tn_batches_free(twin), tn_batches_free(other);
}

static void unshuffled_batches_keep_their_order(void **state) {
    (void)state;
    if (!thorough())
        skip();
    int order[ROWS] = {0};
    tn_batches *batches = numbered_rows(1, false, false);
    assert_int_equal(draw_epoch(batches, 3, order), ROWS);
    for (int i = 0; i < ROWS; i++)
        assert_int_equal(order[i], i);
    tn_batches_free(batches);
}

static void batches_name_what_does_not_fit(void **state) {
    (void)state;
    tn_batches *batches;
    tn_tensor four = counting(TN_F32, TN_SHAPE(4)), five = counting(TN_F32, TN_SHAPE(5)), parts[2];
    assert_status(tn_batches_create(TN_TENSORS(four, five), 2, 0, &batches), TN_ERR_SHAPE, "f32[4] and f32[5]");
    assert_status(tn_batches_create(1, &four, 5, 0, &batches), TN_ERR_ARGUMENT, "4 rows make no batch of 5");
    assert_status(tn_batches_create(1, &four, 0, 0, &batches), TN_ERR_ARGUMENT, "no batch of 0");
    assert_null(batches);
    assert_ok(tn_batches_create(1, &four, 2, 0, &batches));
    assert_status(tn_batches_get(batches, 0, 2, parts), TN_ERR_ARGUMENT, "room for 2");
    assert_status(tn_batches_get(batches, -1, 1, parts), TN_ERR_INDEX, "no batch -1");
    assert_fails(parts[0], TN_ERR_INDEX, "no batch -1");
    tn_batches_free(batches);
}

TEST_MAIN(TEST(a_set_names_its_tensors), TEST(initialisers_scale_by_the_fans),
          TEST(each_epoch_has_an_order_that_follows_from_the_seed), TEST(unshuffled_batches_keep_their_order),
          TEST(batches_name_what_does_not_fit))
