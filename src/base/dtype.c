#include "base/dtype.h"

#include <math.h>
#include <string.h>

/* clang-format off */
const tn__type tn__types[TN__TYPE_COUNT] = {
    /*           name    NumPy       OpenCL    size kind          compute  lane    accumulator with_signed rank */
    [TN_BOOL] = {"bool", "bool",     "uchar",  1,   TN__BOOLEAN,  TN_BOOL, TN_U32, TN_I64,     TN_BOOL,    0},
    [TN_I8]   = {"i8",   "int8",     "char",   1,   TN__SIGNED,   TN_I8,   TN_I32, TN_I64,     TN_I8,      1},
    [TN_I16]  = {"i16",  "int16",    "short",  2,   TN__SIGNED,   TN_I16,  TN_I32, TN_I64,     TN_I16,     2},
    [TN_I32]  = {"i32",  "int32",    "int",    4,   TN__SIGNED,   TN_I32,  TN_I32, TN_I64,     TN_I32,     3},
    [TN_I64]  = {"i64",  "int64",    "long",   8,   TN__SIGNED,   TN_I64,  TN_I64, TN_I64,     TN_I64,     4},
    [TN_U8]   = {"u8",   "uint8",    "uchar",  1,   TN__UNSIGNED, TN_U8,   TN_U32, TN_U64,     TN_I16,     1},
    [TN_U16]  = {"u16",  "uint16",   "ushort", 2,   TN__UNSIGNED, TN_U16,  TN_U32, TN_U64,     TN_I32,     2},
    [TN_U32]  = {"u32",  "uint32",   "uint",   4,   TN__UNSIGNED, TN_U32,  TN_U32, TN_U64,     TN_I64,     3},
    [TN_U64]  = {"u64",  "uint64",   "ulong",  8,   TN__UNSIGNED, TN_U64,  TN_U64, TN_U64,     TN_F64,     4},
    [TN_F16]  = {"f16",  "float16",  "ushort", 2,   TN__FLOAT,    TN_F32,  TN_F32, TN_F32,     TN_F16,     5},
    [TN_BF16] = {"bf16", "bfloat16", "ushort", 2,   TN__FLOAT,    TN_F32,  TN_F32, TN_F32,     TN_BF16,    5},
    [TN_F32]  = {"f32",  "float32",  "float",  4,   TN__FLOAT,    TN_F32,  TN_F32, TN_F32,     TN_F32,     6},
    [TN_F64]  = {"f64",  "float64",  "double", 8,   TN__FLOAT,    TN_F64,  TN_F64, TN_F64,     TN_F64,     7},
    [TN_C64]  = {"c64",  "complex64",  "float",  8,  TN__COMPLEX, TN_C64,  TN_F32, TN_C64,     TN_C64,     8},
    [TN_C128] = {"c128", "complex128", "double", 16, TN__COMPLEX, TN_C128, TN_F64, TN_C128,    TN_C128,    9},
};
/* clang-format on */

const char *tn_dtype_name(tn_dtype type) { return tn__is_type(type) ? tn__types[type].name : "?"; }

size_t tn_dtype_size(tn_dtype type) { return tn__is_type(type) ? tn__types[type].size : 0; }

bool tn_dtype_is_float(tn_dtype type) { return tn__is_type(type) && tn__is_float(type); }

bool tn_dtype_is_complex(tn_dtype type) { return tn__is_type(type) && tn__is_complex(type); }

tn_dtype tn__promote(tn_dtype a, tn_dtype b) {
    if (tn__is_complex(a) || tn__is_complex(b))
        return tn__complex_type(tn__promote(tn__part_type(a), tn__part_type(b)));
    tn_dtype first = tn__is_signed(b) ? tn__types[a].with_signed : a;
    tn_dtype second = tn__is_signed(a) ? tn__types[b].with_signed : b;
    if (first != second && tn__types[first].rank == tn__types[second].rank)
        return tn__widened(first); /* neither holds the other, as with f16 and bf16 */
    return tn__types[first].rank > tn__types[second].rank ? first : second;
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
    from = tn__part_type(from);
    to = tn__part_type(to);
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
    type = tn__part_type(type);
    memcpy(&value, element, tn__types[type].size);
    if (type == TN_F16)
        value.f32 = decode_f16(value.u64);
    else if (type == TN_BF16)
        value.u64 <<= 16;
    return tn__is_float(type) ? value : from_integer(value, false, type);
}

void tn__scalar_store(void *element, tn_dtype type, tn__scalar value) {
    if (tn__is_complex(type)) {
        memset(element, 0, tn__types[type].size);
        type = tn__part_type(type);
    }
    if (type == TN_F16)
        value.u64 = encode_f16(value.f32);
    else if (type == TN_BF16)
        value.u64 = isnan(value.f32) ? 0x7fc0 : value.u64 >> 16;
    memcpy(element, &value, tn__types[type].size);
}
