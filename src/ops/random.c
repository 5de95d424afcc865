/* Random numbers. Element i of a draw is a function of the seed and of counter + i alone, made of exactly rounded
 * operations, so it has the same bits on every device. Stored seeds depend on these formulas: they must not change. */
#include "ops/composite.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <tenon/random.h>

/* One call's use of a stream. The caller's counter moves only if the call succeeds. */
typedef struct draw {
    tn_device *device;
    tn_shape shape;
    tn_rng rng;
} draw;

static bool begin_draw(draw *d, tn_device *device, tn_dtype type, tn_shape shape, const tn_rng *rng) {
    if (!rng)
        return tn__refuse(TN_ERR_ARGUMENT, "the stream of random numbers is NULL");
    *d = (draw){device, shape, *rng};
    return tn__check_new(type, &shape);
}

static tn_tensor leave_draw(const draw *d, tn_rng *rng, tn_tensor result) {
    result = tn__leave(result);
    if (tn_check(result) == TN_OK)
        rng->counter = d->rng.counter;
    return result;
}

static tn_tensor word(const draw *d, uint64_t value) {
    return tn__constant(d->device, TN_U64, TN_SCALAR, (tn__scalar){.u64 = value});
}

/* 64 fresh bits for each element. */
static tn_tensor next_bits(draw *d) {
    tn_tensor counters = tn_add(tn_cast(tn__iota(d->device, d->shape), TN_U64), word(d, d->rng.counter));
    d->rng.counter += (uint64_t)tn__shape_count(&d->shape);
    return tn__apply(TN__FN_RANDOM_BITS, word(d, d->rng.seed), counters);
}

static tn_tensor high_half(tn_tensor bits) { return tn_bitwise_right_shift(bits, tn_int(32)); }
static tn_tensor low_half(tn_tensor bits) { return tn_bitwise_and(bits, tn_int(UINT32_MAX)); }

/* A number in [0, 1) from as many of the top bits as f32 or f64 holds. */
static tn_tensor fraction(tn_tensor bits, tn_dtype type) {
    int digits = type == TN_F64 ? DBL_MANT_DIG : FLT_MANT_DIG;
    tn_tensor top = tn_bitwise_right_shift(bits, tn_int(64 - digits));
    /* Converting from 32 bits is much the faster on most processors. */
    return tn_mul(tn_cast(type == TN_F64 ? top : tn_cast(top, TN_I32), type), tn_num(ldexp(1, -digits)));
}

static bool check_float(tn_dtype type) {
    return tn__is_float(type) || tn__refuse(TN_ERR_TYPE, "the type must be a float, not %s", tn_dtype_name(type));
}

static double rounded(double value, tn_dtype type) {
    return tn__scalar_cast(tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, type), type, TN_F64).f64;
}

static tn_tensor uniform(draw *d, tn_dtype type, double low, double high) {
    if (!check_float(type))
        return TN_NONE;
    tn_dtype wide = tn__widened(type);
    double width = rounded(rounded(high, type) - rounded(low, type), wide);
    if (!isfinite(width) || width < 0)
        return tn__fail(TN_ERR_ARGUMENT, "[%g, %g) is not a finite range of %s", low, high, tn_dtype_name(type));
    tn_tensor unit = fraction(next_bits(d), wide);
    if (type == wide && low == 0 && high == 1)
        return unit;
    tn_tensor values = tn_cast(tn_add(tn_mul(unit, tn_num(width)), tn_num(rounded(low, type))), type);
    /* Rounding can reach `high` itself. */
    return tn_minimum(values, tn_nextafter(tn__filled(d->device, type, TN_SCALAR, high), tn_num(low)));
}

tn_tensor tn_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double low, double high, tn_rng *rng) {
    tn__enter_locked(__func__);
    draw d;
    if (!begin_draw(&d, dev, type, shape, rng))
        return tn__leave(TN_NONE);
    return leave_draw(&d, rng, uniform(&d, type, low, high));
}

/* Box and Muller's normal deviate of `radial` in (0, 1] and `angular` in [0, 1). */
static tn_tensor box_muller(tn_tensor radial, tn_tensor angular) {
    tn_tensor squared = tn__apply(TN__FN_SQUARED_RADIUS, radial, tn__apply(TN__FN_LOG_RATIO, radial, TN_NONE));
    return tn_mul(tn__apply(TN__FN_EXACT_SQRT, squared, TN_NONE), tn__apply(TN__FN_HALF_TURN_SINE, angular, TN_NONE));
}

static tn_tensor standard_normal(draw *d, tn_dtype type) {
    tn_tensor bits = next_bits(d);
    if (type == TN_F64) {
        tn_tensor radius = tn_sub(tn_num(1), fraction(bits, type));
        return box_muller(radius, fraction(next_bits(d), type));
    }
    /* The radius takes 31 bits rather than 24, so that the tails reach 6.5 deviations. */
    tn_tensor steps = tn_cast(tn_cast(tn_bitwise_and(bits, tn_int(INT32_MAX)), TN_I32), type);
    return box_muller(tn_mul(tn_add(steps, tn_num(1)), tn_num(0x1p-31)), fraction(bits, type));
}

static tn_tensor normal(draw *d, tn_dtype type, double mean, double deviation) {
    if (!check_float(type))
        return TN_NONE;
    if (!isfinite(mean) || !isfinite(deviation) || deviation < 0)
        return tn__fail(TN_ERR_ARGUMENT, "no normal distribution has mean %g and deviation %g", mean, deviation);
    return tn_cast(tn_add(tn_mul(standard_normal(d, tn__widened(type)), tn_num(deviation)), tn_num(mean)), type);
}

tn_tensor tn_normal(tn_device *dev, tn_dtype type, tn_shape shape, double mean, double deviation, tn_rng *rng) {
    tn__enter_locked(__func__);
    draw d;
    if (!begin_draw(&d, dev, type, shape, rng))
        return tn__leave(TN_NONE);
    return leave_draw(&d, rng, normal(&d, type, mean, deviation));
}

/* The top 64 bits of the 96 in bits * factor, where the factor is below 2^32. */
static tn_tensor top_of_product(tn_tensor bits, tn_tensor factor) {
    return tn_add(tn_mul(high_half(bits), factor), high_half(tn_mul(low_half(bits), factor)));
}

/* The top 64 bits of the 128 in bits * factor. */
static tn_tensor top_of_wide_product(const draw *d, tn_tensor bits, uint64_t factor) {
    tn_tensor upper = word(d, factor >> 32), lower_part = top_of_product(bits, word(d, factor & UINT32_MAX));
    tn_tensor middle = tn_add(tn_mul(low_half(bits), upper), low_half(lower_part));
    return tn_add(tn_add(tn_mul(high_half(bits), upper), high_half(lower_part)), high_half(middle));
}

/* The whole part of `range` times a random fraction that has at least 32 bits more than the range. So no value's
 * probability is off by more than one part in 2^32, with no loop that rejects draws. */
static tn_tensor below(draw *d, uint64_t range) {
    tn_tensor bits = next_bits(d), factor = word(d, range);
    if (range <= UINT32_MAX)
        return high_half(top_of_product(bits, low_half(factor))); /* which shows a compiler that it is narrow */
    tn_tensor rest = tn_mul(bits, factor);
    tn_tensor carries = tn_less(tn_add(rest, top_of_wide_product(d, next_bits(d), range)), rest);
    return tn_add(top_of_wide_product(d, bits, range), tn_cast(carries, TN_U64));
}

static tn_tensor integers(draw *d, tn_dtype type, int64_t low, int64_t high) {
    if (tn__is_float(type))
        return tn__fail(TN_ERR_TYPE, "the type must be an integer, not %s", tn_dtype_name(type));
    if (low >= high || !tn__holds(type, low) || !tn__holds(type, high - 1))
        return tn__fail(TN_ERR_ARGUMENT, "[%" PRId64 ", %" PRId64 ") is empty or does not fit in %s", low, high,
                        tn_dtype_name(type));
    return tn_cast(tn_add(below(d, (uint64_t)high - (uint64_t)low), word(d, (uint64_t)low)), type);
}

tn_tensor tn_integers(tn_device *dev, tn_dtype type, tn_shape shape, int64_t low, int64_t high, tn_rng *rng) {
    tn__enter_locked(__func__);
    draw d;
    if (!begin_draw(&d, dev, type, shape, rng))
        return tn__leave(TN_NONE);
    return leave_draw(&d, rng, integers(&d, type, low, high));
}

tn_tensor tn_permutation(tn_device *dev, int64_t count, tn_rng *rng) {
    tn__enter_locked(__func__);
    draw d;
    if (!begin_draw(&d, dev, TN_I64, TN_SHAPE(count), rng))
        return tn__leave(TN_NONE);
    return leave_draw(&d, rng, tn__argsort(next_bits(&d), 0, (tn__sorting){0}));
}
