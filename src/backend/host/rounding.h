/* Conversions to and from f16 and bf16, without branches or tables so that loops over them vectorise. */
#ifndef TN_BACKEND_HOST_ROUNDING_H
#define TN_BACKEND_HOST_ROUNDING_H

#include <math.h>
#include <stdint.h>

typedef union tn__float_bits {
    float value;
    uint32_t bits;
} tn__float_bits;

static inline uint32_t tn__bits_of(float value) { return (tn__float_bits){.value = value}.bits; }
static inline float tn__float_of(uint32_t bits) { return (tn__float_bits){.bits = bits}.value; }

static inline float tn__f16_widen(uint32_t half) {
    uint32_t magnitude = (half & 0x7fffU) << 13;
    float subnormal = tn__float_of(magnitude + (113U << 23)) - 0x1p-14F;
    float normal = tn__float_of(magnitude + (magnitude >= 31U << 23 ? 224U << 23 : 112U << 23));
    return tn__float_of(tn__bits_of(magnitude < 1U << 23 ? subnormal : normal) | (half & 0x8000U) << 16);
}

/* Of a value that is already rounded. */
static inline uint32_t tn__f16_narrow(float value) {
    uint32_t magnitude = tn__bits_of(value) & 0x7fffffffU;
    uint32_t subnormal = tn__bits_of(tn__float_of(magnitude) + 0.5F) - tn__bits_of(0.5F);
    uint32_t finite = magnitude < 113U << 23 ? subnormal : (magnitude - (112U << 23)) >> 13;
    uint32_t special = magnitude > 255U << 23 ? 0x7e00U : 0x7c00U;
    return (magnitude < 255U << 23 ? finite : special) | (tn__bits_of(value) >> 16 & 0x8000U);
}

/* Adding a power of two 13 places above the value makes the addition itself drop the extra bits. */
static inline float tn__f16_round(float value) {
    float magnitude = fabsf(value), power = tn__float_of(tn__bits_of(value) & 255U << 23);
    float shifter = (power < 0x1p-14F ? 0x1p-14F : power) * 0x1p13F;
    return copysignf(magnitude >= 65520 ? INFINITY : (magnitude + shifter) - shifter, value);
}

static inline float tn__bf16_round(float value) {
    uint32_t bits = tn__bits_of(value), rounded = (bits + 0x7fffU + (bits >> 16 & 1)) & 0xffff0000U;
    return tn__float_of(isnan(value) ? 0x7fc00000U : rounded);
}

/* Rounding to odd keeps the fact that bits were lost, so that a second rounding to fewer bits acts as the only one. */
static inline float tn__round_to_odd(double value) {
    float nearest = (float)value;
    uint32_t beyond = fabs((double)nearest) > fabs(value), inexact = (double)nearest != value;
    return tn__float_of((tn__bits_of(nearest) - beyond) | inexact);
}

/* The same for an integer, which becomes exact in a double. `large` says that its magnitude is at least 2^52. */
static inline uint64_t tn__integer_to_odd(uint64_t bits, int large) {
    return large && bits & 0x7ff ? (bits & ~UINT64_C(0x7ff)) | 0x800 : bits;
}

#endif
