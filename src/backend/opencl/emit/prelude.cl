/* What every generated source starts with. */
#pragma OPENCL FP_CONTRACT OFF

/* A simulator may need it defined as `static` alone. */
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("unroll")
#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

/* A loop that is unrolled, so that the arrays which it indexes can live in registers. */
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

/* For templates that define GROUP and WIDTH. */
#define GROUPED __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define LOAD_VECTOR JOIN(load, WIDTH)
#define WRITE_VECTOR JOIN(write, WIDTH)

/* x / name, for a number from tn__emit_divisor and an x whose top bit is clear. */
#define DIVIDE(x, name) divide(x, name##_magic, name##_shift)
INLINE index_t divide(index_t x, index_t magic, uint shift) { return (mul_hi(x, magic) + x) >> shift; }

/* A vendor's prelude, which follows this one, has its own forms of some conversions. */
#if !WARP
INLINE float from_f16(ushort bits) { return vload_half(0, (const half *)&bits); }
#endif

INLINE float from_bf16(ushort bits) { return as_float((uint)bits << 16); }

#if WARP < 80
INLINE ushort to_f16(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

INLINE ushort to_bf16(float value) {
    uint bits = as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE uint to_f16_pair(float low, float high) { return upsample(to_f16(high), to_f16(low)); }
INLINE uint to_bf16_pair(float low, float high) { return upsample(to_bf16(high), to_bf16(low)); }
#endif

/* These round to odd: what a float cannot hold sets its last bit, so that rounding it again, to f16 or bf16, gives
 * what one rounding would have. */
INLINE float odd_from_unsigned(ulong value) {
    ulong last = 1UL << max(40 - (int)clz(value), 0), lost = value & (last - 1);
    return (float)((value - lost) | (lost ? last : 0));
}

INLINE float odd_from_signed(long value) {
    return value < 0 ? -odd_from_unsigned(0 - (ulong)value) : odd_from_unsigned(value);
}

INLINE long checked(long index, long size, bool wraps, global uint *fault) {
    index += wraps && index < 0 ? size : 0;
    if (index >= 0 && index < size)
        return index;
    atomic_max(fault, (uint)min(size, (long)UINT_MAX - 1) + 1);
    return -1;
}
