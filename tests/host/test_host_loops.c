/* The host's innermost loops, for every instruction set that this processor has, against the scalar definitions. */
#include "backend/host/loops.h"
#include "base/memory.h"
#include "support/support.h"
#include <string.h>

static const double reals[] = {0,       -0.0,    1,      -1,        0.5,       -0.5,   2,        3,         -7.25,
                               8,       27,      1000,   0.1,       1e-40,     6e-8,   2.9e-8,   100.5,     -128.5,
                               255.5,   65519.9, 65520,  2049.0001, 257.00001, 0x1p31, -0x1p31,  0x1p32,    0x1p63,
                               -0x1p63, 0x1p64,  3.4e38, 1e300,     -104,      88.8,   INFINITY, -INFINITY, NAN};
static const int64_t wholes[] = {INT64_MAX,
                                 INT64_MIN,
                                 INT32_MAX,
                                 16842753,
                                 (INT64_C(257) << 54) + 1,
                                 -(INT64_C(257) << 54) - 1,
                                 (INT64_C(1) << 53) + 1,
                                 31,
                                 32,
                                 63,
                                 64,
                                 -2};
enum { SAMPLES = TN__COUNT(reals) + TN__COUNT(wholes), PAIRS = SAMPLES * SAMPLES };
_Static_assert(SAMPLES % TN__HOST_GROUP == 0, "loops read whole groups");

static tn__scalar sample(size_t i, tn_dtype type) {
    return i < TN__COUNT(reals) ? tn__scalar_cast((tn__scalar){.f64 = reals[i]}, TN_F64, type)
                                : tn__scalar_cast((tn__scalar){.i64 = wholes[i - TN__COUNT(reals)]}, TN_I64, type);
}

static const tn_dtype lane_types[TN__LANE_COUNT] = {TN_F32, TN_F64, TN_I32, TN_I64, TN_U32, TN_U64};

static void put(char *lanes, size_t i, tn_dtype type, tn__scalar value) {
    tn__scalar_store(lanes + i * tn__host_lane_size(type), lane_types[tn__host_lane_of(type)], value);
}

static tn__scalar get(const char *lanes, size_t i, tn_dtype type) {
    return tn__scalar_load(lanes + i * tn__host_lane_size(type), lane_types[tn__host_lane_of(type)]);
}

/* Floats may differ by `places` units in the last place. */
static bool agree(tn__scalar found, tn__scalar expected, tn_dtype type, double places) {
    if (!tn__is_float(type))
        return found.u64 == expected.u64;
    double a = type == TN_F64 ? found.f64 : found.f32, b = type == TN_F64 ? expected.f64 : expected.f32;
    if (!isfinite(a) || !isfinite(b) || (a == 0 && b == 0))
        return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
    double unit = type == TN_F64 ? fmax(fabs(b) * 0x1p-52, 0x1p-1074) : fmax(fabs(b) * 0x1p-23, 0x1p-126);
    return fabs(a - b) <= places * unit;
}

/* The scalar definitions compute in f64, which for these is another function and not merely a more exact one. */
static bool depends_on_width(tn__function function) {
    return function == TN__FN_NEXTAFTER || function == TN__FN_FLOOR_DIVIDE || function == TN__FN_UNIT_SCALE ||
           function >= TN__FN_RANDOM_BITS;
}

static bool rounds_twice(tn__function function) { return function == TN__FN_SCALED_SQUARE || function == TN__FN_HUBER; }

/* Its terms cancel, which magnifies the last place in which two exponentials may differ. So its error is measured by
 * the size of those terms. */
static bool is_near_gated_slope(tn__scalar found, tn__scalar expected, tn__scalar b, tn_dtype type) {
    double error = tn__scalar_cast(found, type, TN_F64).f64 - tn__scalar_cast(expected, type, TN_F64).f64;
    double terms = 1 + fabs(tn__scalar_cast(b, type, TN_F64).f64);
    return isinf(terms) || fabs(error) <= 4 * (type == TN_F64 ? 0x1p-52 : 0x1p-23) * terms;
}

static void check_function(const tn__host_loops *loops, tn__function function, tn_dtype type) {
    static _Alignas(8) char a[8 * (PAIRS + TN__HOST_GROUP)], b[sizeof a], out[sizeof a], shifted[sizeof a];
    tn__host_loop *loop = loops->lanes[tn__host_lane_of(type)]->apply[function];
    const tn__function_row *row = &tn__functions[function];
    size_t size = tn_dtype_size(type), count = row->arity == 2 ? PAIRS : SAMPLES;
    tn_dtype result = row->rule == TN__TEST ? TN_BOOL : type;
    for (size_t i = 0; i < count; i++) {
        put(a, i, type, sample(i % SAMPLES, type));
        put(b, i, type, sample(i / SAMPLES, type));
    }
    loop(out, a, b, NULL, count);
    loop(shifted, a + 5 * size, b + 5 * size, NULL, count - 5);
    for (size_t i = 0; i < count; i++) {
        if (i >= 5 && !agree(get(shifted, i - 5, result), get(out, i, result), result, 0))
            fail_msg("%s: %s of %s depends on the position", loops->name, row->name, tn_dtype_name(type));
        tn__scalar expected = tn__function_value(function, type, get(a, i, type), get(b, i, type));
        if (function == TN__FN_GATED_SLOPE && is_near_gated_slope(get(out, i, type), expected, get(b, i, type), type))
            continue;
        if (!(size == 4 && depends_on_width(function)) &&
            !agree(get(out, i, result), expected, result, row->cost == TN__COSTLY || rounds_twice(function) ? 4 : 0))
            fail_msg("%s: %s of %s samples %zu and %zu", loops->name, row->name, tn_dtype_name(type), i % SAMPLES,
                     i / SAMPLES);
    }
}

static void functions_match_their_definitions(void **state) {
    (void)state;
    const tn__host_loops *loops;
    for (size_t rank = 0; (loops = tn__host_loops_at(rank)); rank++)
        for (int lane = 0; lane < TN__LANE_COUNT; lane++)
            for (int function = 0; function < TN__FUNCTION_COUNT; function++)
                if (loops->lanes[lane]->apply[function])
                    check_function(loops, (tn__function)function, lane_types[lane]);
}

static void exact_results_stay_exact(void **state) {
    (void)state;
    for (tn_dtype type = TN_F32; type <= TN_F64; type++) {
        assert_values(tn_exp(vector_of(type, 0, -INFINITY)), 1, 0);
        assert_values(tn_log(vector_of(type, 1)), 0);
        assert_values(tn_log2(vector_of(type, 8, 0.25, 1024)), 3, -2, 10);
        assert_values(tn_cos(vector_of(type, 0)), 1);
        assert_values(tn_tanh(vector_of(type, 0, 50, -50)), 0, 1, -1);
        assert_values(tn_pow(vector_of(type, 2, 3, -3, 10, 9), vector_of(type, 10, 4, 3, 2, 0.5)), 1024, 81, -27, 100,
                      3);
    }
}

static void casts_match_their_definition(void **state) {
    (void)state;
    _Alignas(8) char in[8 * SAMPLES], out[sizeof in];
    const tn__host_loops *loops;
    for (size_t rank = 0; (loops = tn__host_loops_at(rank)); rank++) {
        for (int pair = 0; pair < TN__REAL_TYPE_COUNT * TN__REAL_TYPE_COUNT; pair++) {
            tn_dtype from = (tn_dtype)(pair / TN__REAL_TYPE_COUNT), to = (tn_dtype)(pair % TN__REAL_TYPE_COUNT);
            for (size_t i = 0; i < SAMPLES; i++)
                put(in, i, from, sample(i, from));
            loops->lanes[tn__host_lane_of(from)]->cast[to](out, in, NULL, NULL, SAMPLES);
            for (size_t i = 0; i < SAMPLES; i++)
                if (!agree(get(out, i, to), tn__scalar_cast(sample(i, from), from, to), to, 0))
                    fail_msg("%s: sample %zu from %s to %s", loops->name, i, tn_dtype_name(from), tn_dtype_name(to));
        }
    }
}

/* Every value must survive widening and narrowing, and the point halfway to the next must round to the even one. */
static void check_half(const tn__host_loops *loops, tn_dtype type) {
    enum { COUNT = 1 << 16 };
    static uint16_t bits[COUNT], again[COUNT];
    static float values[COUNT], halfway[COUNT], rounded[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        bits[i] = (uint16_t)i;
    loops->widen[type](values, bits, NULL, NULL, COUNT);
    loops->narrow[type](again, values, NULL, NULL, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        halfway[i] = (float)(((double)values[i] + values[(i + 1) % COUNT]) / 2);
    loops->lanes[TN__LANE_F32]->cast[type](rounded, halfway, NULL, NULL, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(agree((tn__scalar){.f32 = values[i]}, tn__scalar_load(&bits[i], type), type, 0));
        assert_true(isnan(values[i]) ? isnan(tn__scalar_load(&again[i], type).f32) : again[i] == bits[i]);
        assert_true(!isfinite(halfway[i]) || rounded[i] == values[i + i % 2]);
    }
}

static void halves_convert_exactly(void **state) {
    (void)state;
    for (size_t rank = 0; tn__host_loops_at(rank); rank++) {
        check_half(tn__host_loops_at(rank), TN_F16);
        check_half(tn__host_loops_at(rank), TN_BF16);
    }
}

static void folds_see_every_element(void **state) {
    (void)state;
    enum { LONGEST = 150 };
    const tn__host_loops *loops;
    for (size_t rank = 0; (loops = tn__host_loops_at(rank)); rank++) {
        const tn__host_reducer *reduce = loops->lanes[TN__LANE_F32]->reduce;
        for (size_t width = 1; width <= LONGEST; width++) {
            for (size_t at = 0; at < width; at++) {
                float x[LONGEST + 1], sum, largest;
                int64_t positions[LONGEST], found;
                for (size_t i = 0; i < width; i++)
                    x[i] = i == at ? 1000 : 1, positions[i] = (int64_t)i;
                x[width] = NAN;
                reduce[TN__SUM].fold((tn__host_partial){&sum, NULL}, (tn__host_partial){x, NULL}, 1, width);
                assert_true(sum == (float)width + 999);
                x[at] = at % 2 ? NAN : x[at];
                reduce[TN__ARGMAX].fold((tn__host_partial){&largest, &found}, (tn__host_partial){x, positions}, 1,
                                        width);
                assert_true(found == (int64_t)at && (at % 2 ? isnan(largest) : largest == 1000));
            }
        }
    }
}

static void check_transposing(const tn__host_loops *loops, int64_t height, int64_t width, size_t size) {
    enum { PITCH = 21 };
    char from[PITCH * PITCH * 8], to[sizeof from] = {0}, expected[sizeof from] = {0};
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (char)(1 + i % 127);
    int64_t to_pitch = height + width % 2; /* above or below that of `from`, which decides the order of the loops */
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++)
            memcpy(expected + (size_t)(j * to_pitch + i) * size, from + (size_t)(i * width + j) * size, size);
    loops->copy(&(tn__host_plane){to, 1, to_pitch}, &(tn__host_plane){from, width, 1}, height, width, size);
    assert_memory_equal(to, expected, sizeof to);
}

static void copies_transpose_elements_of_every_size(void **state) {
    (void)state;
    for (size_t rank = 0; tn__host_loops_at(rank); rank++)
        for (size_t size = 1; size <= 8; size *= 2)
            for (int64_t shape = 0; shape < 400; shape++)
                check_transposing(tn__host_loops_at(rank), 1 + shape / 20, 1 + shape % 20, size);
}

TEST_MAIN(TEST(functions_match_their_definitions), TEST(exact_results_stay_exact), TEST(casts_match_their_definition),
          TEST(halves_convert_exactly), TEST(folds_see_every_element), TEST(copies_transpose_elements_of_every_size))
