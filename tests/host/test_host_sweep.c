/* Maps, reductions, scans, sorts and scatters on the host, at the edges of their tiles, against plain loops. */
#include "host/arrays.h"

#include "base/memory.h"
#include <stdlib.h>
#include <string.h>

static void maps_every_arrangement(void **state) {
    (void)state;
    const tn_shape shapes[] = {TN_SHAPE(1, 1),     TN_SHAPE(1, 15),       TN_SHAPE(3, 511),  TN_SHAPE(2, 513),
                               TN_SHAPE(700, 3),   TN_SHAPE(131, 10),     TN_SHAPE(67, 131), TN_SHAPE(3, 2000),
                               TN_SHAPE(5, 90, 3), TN_SHAPE(9, 2, 3, 70), TN_SHAPE(128, 256)};
    const tn_dtype types[] = {TN_F32, TN_F64, TN_I8, TN_BF16};
    for (size_t s = 0; s < TN__COUNT(shapes); s++) {
        for (size_t way = 0; way < TN__COUNT(types) * ARRANGEMENT_COUNT; way++) {
            tn_dtype type = types[way / ARRANGEMENT_COUNT];
            int64_t last = shapes[s].size[shapes[s].rank - 1];
            array x = array_on(team, type, shapes[s], way % ARRANGEMENT_COUNT, -9, 9);
            array y = array_on(team, type, shapes[s], (way + s) % ARRANGEMENT_COUNT, -9, 8);
            array bias = array_on(team, type, TN_SHAPE(last), DENSE, -9, 7);
            double *expected = zeroed_doubles(x.count);
            for (int64_t i = 0; i < x.count; i++)
                expected[i] = x.values[i] * y.values[i] + bias.values[i % last] - 3;
            tn_tensor result = tn_sub(tn_add(tn_mul(x.tensor, y.tensor), bias.tensor), tn_int(3));
            assert_array(result, 0, (size_t)x.count, expected);
        }
    }
}

static void updates_in_place_read_before_they_write(void **state) {
    (void)state;
    for (int64_t count = 1023; count <= 1025; count++) {
        array x = array_on(team, TN_F32, TN_SHAPE(count), DENSE, -9, 9);
        array y = array_on(team, TN_F32, TN_SHAPE(count), DENSE, -9, 8);
        tn_tensor pair[2] = {tn_zeros_like(x.tensor), tn_zeros_like(y.tensor)};
        assert_ok(tn_assign_many(2, pair, (tn_tensor[]){tn_negative(x.tensor), tn_negative(y.tensor)}));
        assert_ok(tn_sync(team));
        for (int turn = 0; turn < 3; turn++) {
            tn_scope scope = tn_scope_begin();
            tn_tensor next[2] = {tn_add(pair[0], pair[1]), tn_sub(pair[0], pair[1])};
            assert_ok(tn_assign_many(2, pair, next));
            assert_ok(tn_scope_end(scope));
        }
        double *expected = zeroed_doubles(count);
        for (int64_t i = 0; i < count; i++)
            expected[i] = -2 * (x.values[i] - y.values[i]);
        assert_array(pair[1], 0, (size_t)count, expected);
    }
}

/* Reduces the middle axis. */
static void check_reductions(tn_dtype type, tn_shape shape, arrangement how) {
    array x = array_on(team, type, shape, how, -60, 60);
    int64_t length = shape.size[1], inner = shape.size[2], rows = shape.size[0] * inner;
    double *sums = zeroed_doubles(rows), *least = zeroed_doubles(rows), *places = zeroed_doubles(rows);
    for (int64_t row = 0; row < rows; row++) {
        const double *values = x.values + row / inner * length * inner + row % inner;
        least[row] = values[0];
        for (int64_t i = 0; i < length; i++) {
            sums[row] += values[i * inner];
            least[row] = fmin(least[row], values[i * inner]);
            if (values[i * inner] > values[(int64_t)places[row] * inner])
                places[row] = (double)i;
        }
    }
    tn_tensor results[] = {tn_sum(x.tensor, TN_AXES(1)), tn_min(x.tensor, TN_AXES(1)), tn_argmax(x.tensor, TN_AXES(1))};
    assert_ok(tn_eval(3, results));
    assert_array(results[0], 0, (size_t)rows, sums);
    assert_array(results[1], 0, (size_t)rows, least);
    assert_array(results[2], 0, (size_t)rows, places);
}

static void reduces_rows_and_columns(void **state) {
    (void)state;
    const int64_t lengths[] = {1, 2, 7, 8, 10, 63, 64, 73, 1023, 1025, 7000, 20011};
    const int64_t others[][2] = {{1, 1}, {3, 1}, {150, 1}, {1, 3}, {2, 17}, {1, 1100}};
    const tn_dtype types[] = {TN_F32, TN_F64, TN_I16};
    for (size_t l = 0; l < TN__COUNT(lengths); l++)
        for (size_t o = 0; o < TN__COUNT(others); o++)
            for (size_t how = 0; how < ARRANGEMENT_COUNT && lengths[l] * others[o][0] * others[o][1] < 130000; how++)
                check_reductions(types[(l + o + how) % 3], TN_SHAPE(others[o][0], lengths[l], others[o][1]),
                                 (arrangement)how);
    check_reductions(TN_F32, TN_SHAPE(1, 300, 1100), DENSE);
}

static void chooses_the_direction_of_memory(void **state) {
    (void)state;
    array x = array_on(team, TN_F32, TN_SHAPE(40, 50), DENSE, 0, 9);
    assert_true(runs_as(tn_sum(x.tensor, TN_AXES(0)), "reduce down"));
    assert_true(runs_as(tn_sum(x.tensor, TN_AXES(1)), "reduce across"));
}

static void finds_the_first_extreme_in_any_order(void **state) {
    (void)state;
    enum { LINES = 130, WIDTH = 300 };
    float *values = scratch_memory(sizeof(float) * LINES * WIDTH);
    memset(values, 0, sizeof(float) * LINES * WIDTH);
    /* In the transpose these are at 7 * LINES + 129 and 200 * LINES + 1, against their order in memory. */
    const float extremes[] = {5, NAN};
    for (int i = 0; i < 2; i++) {
        values[129 * WIDTH + 7] = values[WIDTH + 200] = extremes[i];
        values[0] = i ? INFINITY : 0;
        tn_tensor x = tn_transpose(tn_from(team, TN_F32, TN_SHAPE(LINES, WIDTH), values));
        assert_values(tn_argmax(x, TN_ALL), 7 * LINES + 129);
        assert_values(tn_max(x, TN_ALL), extremes[i]);
    }
}

static void normalises_rows_in_several_passes(void **state) {
    (void)state;
    const int64_t sizes[][3] = {{301, 10, 1}, {5, 1025, 1}, {2, 16384, 1}, {2, 16385, 1}, {1, 5000, 19}, {2, 9, 1100}};
    for (size_t s = 0; s < TN__COUNT(sizes); s++) {
        int64_t length = sizes[s][1], inner = sizes[s][2];
        array x = array_on(team, TN_F64, tn_make_shape(3, sizes[s]), s % 2 ? DENSE : PADDED, -5, 5);
        double *expected = zeroed_doubles(x.count);
        for (int64_t row = 0; row < x.count / length; row++) {
            int64_t first = row / inner * length * inner + row % inner;
            double total = 0;
            for (int64_t i = 0; i < length; i++)
                total += exp(x.values[first + i * inner]);
            for (int64_t i = 0; i < length; i++)
                expected[first + i * inner] = 1000 * exp(x.values[first + i * inner]) / total;
        }
        assert_array(tn_mul(tn_softmax(x.tensor, 1), tn_num(1000)), 1e-12, (size_t)x.count, expected);
    }
}

static void gathers_lines_and_single_elements(void **state) {
    (void)state;
    const int64_t widths[] = {1, 3, 40, 784};
    const tn_dtype types[] = {TN_U8, TN_F16, TN_F32, TN_I64};
    for (size_t way = 0; way < 16; way++) {
        int64_t width = widths[way % 4], picks = 45;
        array table = array_on(team, types[way / 4], TN_SHAPE(20, width), way % ARRANGEMENT_COUNT, 0, 99);
        array lines = array_on(team, TN_I32, TN_SHAPE(picks), DENSE, 0, 19);
        array each = array_on(team, TN_I64, TN_SHAPE(picks, width), DENSE, 0, 19);
        double *by_line = zeroed_doubles(each.count), *by_element = zeroed_doubles(each.count);
        for (int64_t i = 0; i < each.count; i++) {
            by_line[i] = table.values[(int64_t)lines.values[i / width] * width + i % width];
            by_element[i] = table.values[(int64_t)each.values[i] * width + i % width];
        }
        assert_array(tn_take(table.tensor, lines.tensor, 0), 0, (size_t)each.count, by_line);
        assert_array(tn_take_along_axis(table.tensor, each.tensor, 0), 0, (size_t)each.count, by_element);
    }
}

static void check_scan_and_sort(tn_dtype type, tn_shape shape) {
    array x = array_on(team, type, shape, DENSE, -100, 100);
    int64_t length = shape.size[1], inner = shape.size[2];
    double *sums = zeroed_doubles(x.count), *rising = zeroed_doubles(x.count), *falling = zeroed_doubles(x.count);
    for (int64_t i = 0; i < x.count; i++) {
        int64_t at = i / inner % length, first = i - at * inner, below = 0, above = 0;
        sums[i] = x.values[i] + (at ? sums[i - inner] : 0);
        for (int64_t j = 0; j < length; j++) {
            double other = x.values[first + j * inner];
            below += other < x.values[i] || (other == x.values[i] && j < at);
            above += other > x.values[i] || (other == x.values[i] && j < at);
        }
        rising[first + below * inner] = falling[first + above * inner] = (double)at;
    }
    if (!tn__is_half(type))
        assert_array(tn_cumsum(x.tensor, 1), 0, (size_t)x.count, sums);
    assert_array(tn_argsort(x.tensor, 1, TN_ASCENDING), 0, (size_t)x.count, rising);
    assert_array(tn_argsort(x.tensor, 1, TN_DESCENDING), 0, (size_t)x.count, falling);
}

static void scans_and_sorts(void **state) {
    (void)state;
    const tn_dtype types[] = {TN_I8, TN_I32, TN_I64, TN_F16, TN_BF16, TN_F32, TN_F64};
    for (size_t t = 0; t < TN__COUNT(types); t++) {
        check_scan_and_sort(types[t], TN_SHAPE(7, 48, 1));
        check_scan_and_sort(types[t], TN_SHAPE(2, 49, 257));
        check_scan_and_sort(types[t], TN_SHAPE(1, 1000, 1));
        if (tn__is_float(types[t]))
            assert_values(tn_argsort(vector_of(types[t], -NAN, 0, INFINITY, -0.0, NAN, -INFINITY), 0, TN_ASCENDING), 5,
                          1, 3, 2, 0, 4);
    }
}

static void scatters_in_order(void **state) {
    (void)state;
    for (int way = 0; way < 4 * TN__REAL_TYPE_COUNT; way++) {
        tn_dtype type = (tn_dtype)(way / 4);
        int64_t outer = 3, length = 25, inner = way % 2 ? 130 : 1, slots = 6;
        int high = type == TN_BOOL ? 1 : 4;
        bool shared = way & 2;
        array base = array_on(team, type, TN_SHAPE(outer, slots, inner), DENSE, 0, high);
        array values = array_on(team, type, TN_SHAPE(outer, length, inner), DENSE, 0, high);
        array index =
            array_on(team, TN_I64, shared ? TN_SHAPE(1, length, 1) : TN_SHAPE(outer, length, inner), DENSE, 0, 4);
        size_t bytes = (size_t)base.count * sizeof(double);
        double *put = memcpy(scratch_memory(bytes), base.values, bytes), *added = base.values;
        for (int64_t i = 0; i < values.count; i++) {
            int64_t slot = (int64_t)index.values[shared ? i / inner % length : i];
            int64_t to = (i / inner / length * slots + slot) * inner + i % inner;
            put[to] = values.values[i];
            added[to] = fmin(added[to] + values.values[i], type == TN_BOOL ? 1 : INFINITY);
        }
        assert_array(tn_scatter(base.tensor, index.tensor, values.tensor, 1), 0, (size_t)base.count, put);
        if (type != TN_BOOL)
            assert_array(tn_scatter_add(base.tensor, index.tensor, values.tensor, 1), 0, (size_t)base.count, added);
    }
}

/* Large tensors are padded and masked by other formulas than small ones, and their tiles are cut into pieces. */
static void pads_and_masks_large_matrices(void **state) {
    (void)state;
    const int64_t shapes[][2] = {{260, 300}, {9000, 8}, {5, 14000}};
    for (size_t s = 0; s < TN__COUNT(shapes); s++) {
        int64_t height = shapes[s][0], width = shapes[s][1], count = (height + 4) * (width + 4);
        array x = array_on(team, s ? TN_F32 : TN_BF16, TN_SHAPE(height, width), DENSE, -99, 99);
        double *reflected = zeroed_doubles(count), *framed = zeroed_doubles(count), *masked = zeroed_doubles(x.count);
        for (int64_t i = 0; i < count; i++) {
            int64_t row = i / (width + 4) - 2, column = i % (width + 4) - 2;
            int64_t source =
                (height - 1 - llabs(height - 1 - llabs(row))) * width + width - 1 - llabs(width - 1 - llabs(column));
            reflected[i] = x.values[source];
            framed[i] = row >= 0 && row < height && column >= 0 && column < width ? reflected[i] : 0;
            masked[source] = source / width == source % width ? 0 : reflected[i];
        }
        assert_array(tn_expr(team, "pad(x, 2, 'reflect')", "x", 1, &x.tensor), 0, (size_t)count, reflected);
        assert_array(tn_expr(team, "pad(x, 2)", "x", 1, &x.tensor), 0, (size_t)count, framed);
        assert_array(tn_off_diagonal(x.tensor), 0, (size_t)x.count, masked);
    }
}

/* Integers that fit in a word are divided as floats. */
static void divides_small_and_large_integers(void **state) {
    (void)state;
    const int64_t numbers[] = {0, 1, -1, 7, -7, 1000003, INT32_MAX, INT32_MIN, INT64_C(1) << 53 | 1};
    for (int64_t count = TN__COUNT(numbers) - 1; count <= (int64_t)TN__COUNT(numbers); count++) {
        tn_tensor x = tn_from(team, TN_I64, TN_SHAPE(count), numbers);
        tn_tensor both = tn_expr(team, "stack((x[:, None] // x, x[:, None] % x))", "x", 1, &x);
        int64_t found[2 * TN__COUNT(numbers) * TN__COUNT(numbers)];
        assert_ok(tn_read(both, found, (size_t)(2 * count * count) * sizeof *found));
        for (int64_t i = 0; i < count * count; i++) {
            int64_t a = numbers[i / count], b = numbers[i % count];
            int64_t quotient = b ? a / b - (a % b && (a < 0) != (b < 0)) : 0;
            assert_int_equal(found[i], quotient);
            assert_int_equal(found[count * count + i], b ? a - quotient * b : 0);
        }
    }
}

static void gives_the_same_bits_on_any_threads(void **state) {
    (void)state;
    tn_tensor given = seeded(TN_F32, TN_SHAPE(600, 700), 1, -1, 1), first[6];
    for (int threads = 1; threads <= 5; threads += 2) {
        tn_device *device = open_team(threads);
        tn_tensor x = tn_to(given, device), flat = tn_reshape(x, TN_SHAPE(10, -1));
        tn_tensor results[] = {tn_sum(tn_exp(x), TN_ALL),
                               tn_sum(x, TN_AXES(0)),
                               tn_softmax(x, 1),
                               tn_matmul(tn_slice_axis(x, 0, 90, 0), tn_transpose(x)),
                               tn_matmul(flat, tn_transpose(flat)),
                               tn_matmul(x, tn_slice_axis(tn_ravel(x), 0, 700, 0))};
        for (size_t i = 0; i < TN__COUNT(results); i++) {
            if (threads == 1)
                first[i] = tn_to(results[i], dev);
            else
                assert_same(results[i], first[i], 0);
        }
        tn_close(device);
    }
}

TEST_MAIN(TEAM_TEST(maps_every_arrangement), TEAM_TEST(updates_in_place_read_before_they_write),
          TEAM_TEST(reduces_rows_and_columns), TEAM_TEST(chooses_the_direction_of_memory),
          TEAM_TEST(finds_the_first_extreme_in_any_order), TEAM_TEST(normalises_rows_in_several_passes),
          TEAM_TEST(gathers_lines_and_single_elements), TEAM_TEST(scans_and_sorts), TEAM_TEST(scatters_in_order),
          TEAM_TEST(pads_and_masks_large_matrices), TEAM_TEST(divides_small_and_large_integers),
          TEST(gives_the_same_bits_on_any_threads))
