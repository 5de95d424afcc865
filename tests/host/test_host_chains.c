/* Chains of arithmetic on the host, and selects that are settled for a whole tile. Values are small whole numbers, so
 * plain loops give what a kernel must match exactly. */
#include "host/arrays.h"

#include "base/memory.h"
#include "runtime/device.h"

static const int64_t sizes[][2] = {{1, 7},    {3, 200},  {37, 64},   {20, 128}, {9, 144}, {70, 1000},
                                   {5, 4112}, {40, 192}, {300, 320}, {3, 1037}, {700, 8}, {129, 24}};
static const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_BF16};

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

/* The same formula in a tile below a block, where every link runs as its plain loop. */
static void check_against_loops(const char *text, tn_tensor x, tn_tensor y) {
    enum { FEW = 48 };
    const double *chained = values_of(tn_expr(team, text, "x, y", TN_TENSORS(x, y)));
    for (int64_t at = 0, count = tn_count(x); at < count; at += FEW) {
        tn_tensor few = tn_expr(team, text, "x, y",
                                TN_TENSORS(tn_slice_axis(x, at, at + FEW, 0), tn_slice_axis(y, at, at + FEW, 0)));
        const double *plain = values_of(few);
        for (int64_t i = 0; i < tn_count(few); i++) {
            double found = chained[at + i];
            if (isnan(plain[i]) ? !isnan(found) : found != plain[i] || !signbit(found) != !signbit(plain[i]))
                fail_msg("element %lld of %s is %g, not %g", (long long)(at + i), text, found, plain[i]);
        }
    }
}

static void check_links(tn_dtype type) {
    static const double edges[] = {0, -0.0, 1, -1.5, 0.3, 2.5, 1e-6, 65000, -3e38, 1e-40, INFINITY, -INFINITY, NAN};
    static const char *const texts[] = {"maximum(-x, y) / minimum(x, abs(y))",
                                        "minimum(relu(x), y) - maximum(x, square(y))",
                                        "copysign(x, floor(y)) * sign(x) + ceil(y)",
                                        "where(x < -y, sqrt(x), where(isnan(y), round(x), trunc(y)))",
                                        "where(x * y, rsqrt(x), reciprocal(y))",
                                        "(x >= -y) ^ (-x <= y) | (x == y) & ~isinf(x) ^ signbit(y)",
                                        "where(isfinite(x) & (x != y), x, 2) > y",
                                        "astype(x, float64) * astype(astype(y, bfloat16), float64)",
                                        "copysign(-x, abs(y))"};
    enum { EDGES = TN__COUNT(edges) };
    double left[EDGES * EDGES], right[EDGES * EDGES];
    for (size_t i = 0; i < TN__COUNT(left); i++)
        left[i] = edges[i / EDGES], right[i] = edges[i % EDGES];
    tn_tensor both[] = {tn_cast(tn_from(team, TN_F64, TN_SHAPE(TN__COUNT(left)), left), type),
                        tn_cast(tn_from(team, TN_F64, TN_SHAPE(TN__COUNT(right)), right), type)};
    assert_ok(tn_eval(2, both));
    for (size_t i = 0; i < TN__COUNT(texts); i++)
        check_against_loops(texts[i], both[0], both[1]);
}

static void links_give_the_bits_of_loops(void **state) {
    for (size_t rank = 0; tn__host_loops_at(rank); rank++) {
        assert_int_equal(begin_team_test(state), 0);
        ((tn__host *)team->backend)->loops = tn__host_loops_at(rank);
        for (size_t i = 0; i < TN__COUNT(types); i++)
            check_links(types[i]);
        assert_int_equal(end_team_test(state), 0);
    }
}

static tn_tensor uneven_values(tn_dtype type, tn_shape shape, uint64_t seed) {
    tn_tensor t = tn_cast(tn_uniform(team, TN_F64, shape, -2, 3, &(tn_rng){seed, 0}), type);
    assert_ok(tn_eval(1, &t));
    return tn_detach(t);
}

/* A row of this width is too short for an idiom, and ends in a block that overlaps. */
enum { IDIOM_ROWS = 24, IDIOM_WIDTH = 200 };

static void check_against_rows(const char *text, tn_tensor x, tn_tensor y, tn_tensor v) {
    tn_tensor all = tn_expr(team, text, "x, y, v", TN_TENSORS(x, y, v));
    const double *together = values_of(all);
    for (int64_t row = 0, each = tn_count(all) / IDIOM_ROWS; row < IDIOM_ROWS; row++) {
        tn_tensor rows[] = {tn_slice_axis(x, row, row + 1, 0), tn_slice_axis(y, row, row + 1, 0), v};
        const double *alone = values_of(tn_expr(team, text, "x, y, v", 3, rows));
        for (int64_t i = 0; i < each; i++)
            if (alone[i] != together[row * each + i])
                fail_msg("row %lld of %s has %a, not %a", (long long)row, text, together[row * each + i], alone[i]);
    }
}

static void check_idioms(tn_dtype type) {
    static const char *const texts[] = {"x + y",
                                        "x - y",
                                        "x * y",
                                        "x * 0.3",
                                        "x / y",
                                        "leaky_relu(x)",
                                        "nan_to_num(x)",
                                        "relu(x)",
                                        "clip(x, -1, 1)",
                                        "x[:, :1] * v",
                                        "astype(v == x[:, :1], x.dtype)",
                                        "vecdot(x, y)",
                                        "nansum(x, 1)",
                                        "sum(x, 1)",
                                        "vector_norm(x, axis=1)",
                                        "var(x, 1)",
                                        "rms_norm(x, (200,), v)",
                                        "layer_norm(x, (200,))",
                                        "layer_norm(x, (200,), v, v)",
                                        "layer_norm(x, (200,)) * y[:, :1] + y[:, 1:2]"};
    tn_shape shape = TN_SHAPE(IDIOM_ROWS, IDIOM_WIDTH);
    tn_tensor x = uneven_values(type, shape, 1), v = tn_slice_axis(tn_ravel(x), 0, IDIOM_WIDTH, 0);
    for (size_t i = 0; i < TN__COUNT(texts); i++)
        check_against_rows(texts[i], x, uneven_values(type, shape, 2), v);

    /* Sums down the columns have another order than those along the rows. */
    tn_tensor columns = tn_expr(team, "batch_norm(x, None, None, v, v, True)", "x, v", TN_TENSORS(x, v));
    tn_tensor plain = tn_expr(team, "(x - mean(x, 0)) / sqrt(mean(square(x - mean(x, 0)), 0) + 1e-5) * v + v", "x, v",
                              TN_TENSORS(tn_cast(x, TN_F64), tn_cast(v, TN_F64)));
    double tolerance = type == TN_F64 ? 1e-13 : type == TN_F32 ? 2e-6 : 2e-2;
    assert_array(columns, tolerance, (size_t)tn_count(x), values_of(plain));
}

static void idioms_give_the_bits_of_links(void **state) {
    for (size_t rank = 0; tn__host_loops_at(rank); rank++) {
        assert_int_equal(begin_team_test(state), 0);
        ((tn__host *)team->backend)->loops = tn__host_loops_at(rank);
        for (size_t i = 0; i < TN__COUNT(types); i++)
            check_idioms(types[i]);
        assert_int_equal(end_team_test(state), 0);
    }
}

/* The end of an uneven line is computed twice, which must not show in an update in place. */
static void updates_read_each_element_once(void **state) {
    (void)state;
    for (size_t s = 0; s < TN__COUNT(sizes); s++) {
        array x = array_on(team, TN_F32, tn_make_shape(2, sizes[s]), DENSE, -9, 9);
        array y = array_on(team, TN_F32, tn_make_shape(2, sizes[s]), DENSE, 1, 5);
        tn_tensor both[] = {tn_copy(x.tensor), tn_copy(y.tensor)};
        assert_ok(tn_eval(2, both));
        tn_scope step = tn_scope_begin();
        assert_ok(tn_assign_many(2, both, (tn_tensor[]){tn_add(both[0], both[1]), tn_mul(both[0], both[1])}));
        assert_ok(tn_scope_end(step));
        double *expected = zeroed_doubles(2 * x.count);
        for (int64_t i = 0; i < x.count; i++)
            expected[i] = x.values[i] + y.values[i], expected[x.count + i] = x.values[i] * y.values[i];
        assert_array(tn_concat(2, both, 0), 0, 2 * (size_t)x.count, expected);
    }
}

static void selects_by_position_skip_only_the_other_side(void **state) {
    (void)state;
    for (size_t s = 0; s < TN__COUNT(sizes); s++) {
        int64_t height = sizes[s][0], width = sizes[s][1], line = 2 * width + 3;
        array x = array_on(team, types[s % TN__COUNT(types)], TN_SHAPE(height, width), s % ARRANGEMENT_COUNT, -9, 9);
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
          cmocka_unit_test(links_give_the_bits_of_loops), cmocka_unit_test(idioms_give_the_bits_of_links),
          TEAM_TEST(updates_read_each_element_once), TEAM_TEST(selects_by_position_skip_only_the_other_side),
          TEAM_TEST(unpacks_halves_of_bytes))
