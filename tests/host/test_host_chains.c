/* Chains of arithmetic on the host, and selects that are settled for a whole tile. Values are small whole numbers, so
 * plain loops give what a kernel must match exactly. */
#include "host/arrays.h"

#include "base/memory.h"
#include "runtime/device.h"

static const int64_t sizes[][2] = {{1, 7},     {3, 200},  {37, 64},  {20, 128}, {9, 144},
                                   {70, 1000}, {5, 4112}, {40, 192}, {300, 320}};
static const tn_dtype types[] = {TN_F32, TN_F64, TN_F16};

static tn_tensor wide(array a) { return tn_cast(a.tensor, tn_dtype_of(a.tensor) == TN_F64 ? TN_F64 : TN_F32); }

/* Every kind of link, with operands that are dense, uniform, and repeated along each axis. */
static void check_chain(tn_dtype type, int64_t height, int64_t width, arrangement how) {
    array x = array_on(team, type, TN_SHAPE(height, width), how, -3, 3);
    array row = array_on(team, type, TN_SHAPE(height, 1), DENSE, 1, 2);
    array column = array_on(team, type, TN_SHAPE(width), DENSE, -2, 2);
    double *each = zeroed_doubles(x.count);
    double *across = zeroed_doubles(2 * height), *down = zeroed_doubles(2 * width);
    for (int64_t i = 0; i < x.count; i++) {
        double r = row.values[i / width], c = column.values[i % width], shifted = c - x.values[i] * r;
        each[i] = (shifted * shifted - shifted) / r + 4 / (r + r);
        across[i / width] += each[i], across[height + i / width] += shifted * c;
        down[i % width] += each[i], down[width + i % width] += shifted * c;
    }
    for (int axis = -1; axis < 2; axis++) {
        tn_tensor r = wide(row), c = wide(column), shifted = tn_sub(c, tn_mul(wide(x), r));
        tn_tensor twice = tn_add(tn_broadcast_to(r, TN_SHAPE(height, width)), r);
        tn_tensor y = tn_add(tn_div(tn_sub(tn_square(shifted), shifted), r), tn_div(tn_num(4), twice));
        if (axis < 0) {
            assert_array(y, 0, (size_t)x.count, each);
            continue;
        }
        tn_tensor sums[] = {tn_sum(y, TN_AXES(axis)), tn_sum(tn_mul(shifted, c), TN_AXES(axis))};
        assert_ok(tn_eval(2, sums));
        assert_array(tn_concat(2, sums, 0), 0, 2 * (size_t)(axis ? height : width), axis ? across : down);
    }
}

static void check_chains(void) {
    for (size_t s = 0; s < TN__COUNT(sizes); s++)
        for (size_t way = 0; way < TN__COUNT(types) * ARRANGEMENT_COUNT; way++)
            check_chain(types[way / ARRANGEMENT_COUNT], sizes[s][0], sizes[s][1], way % ARRANGEMENT_COUNT);
}

static void chains_take_every_operand(void **state) {
    for (size_t rank = 0; tn__host_loops_at(rank); rank++) {
        assert_int_equal(begin_team_test(state), 0);
        ((tn__host *)team->backend)->loops = tn__host_loops_at(rank);
        check_chains();
        assert_int_equal(end_team_test(state), 0);
    }
}

static void long_chains_are_cut(void **state) {
    (void)state;
    array x = array_on(team, TN_F32, TN_SHAPE(700), DENSE, -9, 9);
    tn_tensor y = x.tensor;
    for (int i = 0; i < 50; i++)
        y = tn_add(y, x.tensor);
    double *expected = zeroed_doubles(x.count);
    for (int64_t i = 0; i < x.count; i++)
        expected[i] = 51 * x.values[i];
    assert_array(y, 0, (size_t)x.count, expected);
}

/* Terms that round, so that the order of the additions shows, and so would a fused multiply-add. */
static void check_sums(const tn__host_lane_loops *loops, int64_t width) {
    enum { HEIGHT = 19, WIDEST = 464 };
    static uint16_t halves[HEIGHT * WIDEST];
    static float weights[WIDEST], terms[HEIGHT * WIDEST], partial[HEIGHT * 2 * TN__HOST_SUMS];
    for (int64_t i = 0; i < HEIGHT * width; i++) {
        halves[i] = (uint16_t)(0x3000 + i * 37 % 0x1000);
        weights[i % width] = 1 / (float)(3 + i % width);
        terms[i] = tn__scalar_load(&halves[i], TN_F16).f32 * weights[i % width];
    }
    int64_t line = TN__HOST_SUMS + width % TN__HOST_SUMS;
    tn__host_link links[] = {{{(char *)halves, width, 1}, TN__LINK_TAKE_F16},
                             {{(char *)weights, 0, 1}, TN__LINK_WEIGH},
                             {{(char *)partial, line, 1}, TN__LINK_SUM}};
    loops->chain(links, TN__COUNT(links), HEIGHT, width, TN__SUM_ACROSS);
    float found[HEIGHT], expected[HEIGHT];
    const tn__host_reducer *sum = &loops->reduce[TN__SUM];
    sum->fold((tn__host_partial){found, NULL}, (tn__host_partial){partial, NULL}, HEIGHT, (size_t)line);
    for (int64_t i = 0; i < HEIGHT; i++)
        sum->fold((tn__host_partial){expected + i, NULL}, (tn__host_partial){terms + i * width, NULL}, 1,
                  (size_t)width);
    assert_memory_equal(found, expected, sizeof found);
}

static void partial_sums_keep_the_bits_of_a_fold(void **state) {
    (void)state;
    for (size_t rank = 0; tn__host_loops_at(rank); rank++)
        for (int64_t width = 128; width <= 464; width += TN__HOST_GROUP)
            check_sums(tn__host_loops_at(rank)->lanes[TN__LANE_F32], width);
}

static void selects_by_position_skip_only_the_other_side(void **state) {
    (void)state;
    for (size_t s = 0; s < TN__COUNT(sizes); s++) {
        int64_t height = sizes[s][0], width = sizes[s][1], line = 2 * width + 3;
        array x = array_on(team, TN_F32, TN_SHAPE(height, width), s % ARRANGEMENT_COUNT, -9, 9);
        tn_tensor shared = tn_add(x.tensor, tn_num(1));
        tn_tensor joined = tn_concat(TN_TENSORS(tn_abs(shared), tn_mul(shared, tn_roll(x.tensor, 1, 0))), 1);
        tn_tensor y = tn_sub(tn_pad(joined, TN_SHAPE(1, 2), TN_SHAPE(0, 1)), tn_num(2));
        double *expected = zeroed_doubles((height + 1) * line);
        for (int64_t i = 0; i < x.count; i++) {
            double *out = expected + (1 + i / width) * line + 2 + i % width;
            out[0] = fabs(x.values[i] + 1);
            out[width] = (x.values[i] + 1) * x.values[(i + x.count - width) % x.count];
        }
        for (int64_t i = 0; i < (height + 1) * line; i++)
            expected[i] -= 2;
        assert_array(y, 0, (size_t)((height + 1) * line), expected);
    }
}

/* Short runs that alternate, whose pattern may or may not start afresh with each tile. */
static void unpacks_halves_of_bytes(void **state) {
    (void)state;
    const int64_t shapes[][3] = {{9, 128, 16}, {40, 300, 12}, {3, 70, 33}};
    for (size_t s = 0; s < TN__COUNT(shapes); s++) {
        int64_t rows = shapes[s][0], run = shapes[s][2], length = shapes[s][1] * run;
        array bytes = array_on(team, TN_U8, tn_make_shape(3, shapes[s]), DENSE, 0, 255);
        array x = array_on(team, TN_F32, TN_SHAPE(2 * length), DENSE, -3, 3);
        double *expected = zeroed_doubles(rows);
        for (int64_t i = 0; i < bytes.count; i++) {
            const double *low = x.values + i % length / run * 2 * run + i % run;
            expected[i / length] += fmod(bytes.values[i], 16) * low[0] + floor(bytes.values[i] / 16) * low[run];
        }
        tn_tensor halves = tn_concat(
            TN_TENSORS(tn_bitwise_and(bytes.tensor, tn_int(15)), tn_bitwise_right_shift(bytes.tensor, tn_int(4))), -1);
        tn_tensor weights = tn_reshape(tn_cast(halves, TN_F32), TN_SHAPE(rows, -1));
        assert_array(tn_matmul(weights, x.tensor), 0, (size_t)rows, expected);
    }
}

TEST_MAIN(cmocka_unit_test(chains_take_every_operand), TEAM_TEST(long_chains_are_cut),
          TEST(partial_sums_keep_the_bits_of_a_fold), TEAM_TEST(selects_by_position_skip_only_the_other_side),
          TEAM_TEST(unpacks_halves_of_bytes))
