#include "base/dtype.h"

#include <math.h>
#include <string.h>

#define ROW(id, name, numpy_name, kind, c_type, opencl_type)                                                           \
    [id] = {#name, #numpy_name, #opencl_type, kind, sizeof(c_type)},
const tn__type tn__types[TN__TYPE_COUNT] = {TN__TYPES(ROW)};

const char *tn_dtype_name(tn_dtype type) { return tn__is_type(type) ? tn__types[type].name : "?"; }

size_t tn_dtype_size(tn_dtype type) { return tn__is_type(type) ? tn__types[type].size : 0; }

tn_dtype tn__promote(tn_dtype a, tn_dtype b) {
    tn_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == TN_F16 && high == TN_BF16)
        return TN_F32;
    if (!tn__is_signed(low) || tn__types[high].kind != TN__UNSIGNED)
        return high;
    if (high == TN_U64)
        return TN_F64;
    tn_dtype holds_unsigned = (tn_dtype)(TN_I16 + (high - TN_U8));
    return low > holds_unsigned ? low : holds_unsigned;
}

/* Rounds to a float type with `digits` significant bits, whose smallest normal number is 2^(min_exponent - 1). */
static float round_narrow(double value, int digits, int min_exponent, double largest) {
    if (!isfinite(value))
        return (float)value;
    int exponent;
    frexp(value, &exponent);
    int last_place = (exponent < min_exponent ? min_exponent : exponent) - digits;
    double rounded = ldexp(rint(ldexp(value, -last_place)), last_place);
    return (float)(fabs(rounded) > largest ? copysign(INFINITY, value) : rounded);
}

static tn__scalar from_real(double value, tn_dtype to) {
    tn__scalar result = {0};
    int bits = 8 * (int)tn__types[to].size;
    uint64_t ones = UINT64_MAX >> (64 - bits);
    if (to == TN_F64)
        result.f64 = value;
    else if (to == TN_F32)
        result.f32 = (float)value;
    else if (to == TN_F16)
        result.f32 = round_narrow(value, 11, -13, 65504);
    else if (to == TN_BF16)
        result.f32 = round_narrow(value, 8, -125, 0x1.fep127);
    else if (to == TN_BOOL)
        result.u64 = value != 0;
    else if (isnan(value))
        result.u64 = 0;
    else if (!tn__is_signed(to))
        result.u64 = value <= 0 ? 0 : value >= ldexp(1, bits) ? ones : (uint64_t)value;
    else if (fabs(value) >= ldexp(1, bits - 1))
        result.u64 = value < 0 ? ~(ones >> 1) : ones >> 1;
    else
        result.i64 = (int64_t)value;
    return result;
}

static tn__scalar from_integer(tn__scalar value, bool is_signed, tn_dtype to) {
    if (tn__is_float(to)) {
        bool negative = is_signed && value.i64 < 0;
        uint64_t magnitude = negative ? 0 - value.u64 : value.u64;
        /* Bits that a double would drop become one sticky bit, so that a narrower float is rounded only once. */
        if (to != TN_F64 && magnitude >> 53 && magnitude & 0x7ff)
            magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800;
        return from_real(negative ? -(double)magnitude : (double)magnitude, to);
    }
    if (to == TN_BOOL)
        return (tn__scalar){.u64 = value.u64 != 0};
    uint64_t ones = UINT64_MAX >> (64 - 8 * tn__types[to].size), low = value.u64 & ones;
    return (tn__scalar){.u64 = tn__is_signed(to) && low > ones >> 1 ? low | ~ones : low};
}

tn__scalar tn__scalar_cast(tn__scalar value, tn_dtype from, tn_dtype to) {
    if (tn__is_float(from))
        return from_real(from == TN_F64 ? value.f64 : value.f32, to);
    return from_integer(value, tn__is_signed(from), to);
}

static float decode_f16(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    float fraction = (float)(bits & 1023);
    float magnitude = exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                      : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                     : ldexpf(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint64_t encode_f16(float value) {
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    return sign | (((uint64_t)(exponent + 14) << 10) + (uint64_t)ldexpf(fabsf(value), 10 - exponent));
}

/* Like the rest of Tenon, these two take the host to be little-endian. */
tn__scalar tn__scalar_load(const void *element, tn_dtype type) {
    tn__scalar value = {0};
    memcpy(&value, element, tn__types[type].size);
    if (type == TN_F16)
        value.f32 = decode_f16(value.u64);
    else if (type == TN_BF16)
        value.u64 <<= 16;
    return tn__is_float(type) ? value : from_integer(value, false, type);
}

void tn__scalar_store(void *element, tn_dtype type, tn__scalar value) {
    if (type == TN_F16)
        value.u64 = encode_f16(value.f32);
    else if (type == TN_BF16)
        value.u64 = isnan(value.f32) ? 0x7fc0 : value.u64 >> 16;
    memcpy(element, &value, tn__types[type].size);
}
