/* Follows the prelude where WARP is set: the inline PTX that portable templates may then call. */

INLINE float from_f16(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE void prefetch_line(global const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/* The value of the work-item whose place in the warp is this one's ^ mask. All 32 must call it together. */
INLINE uint shuffle_uint(uint value, uint mask) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(mask));
    return value;
}

INLINE ulong shuffle_ulong(ulong value, uint mask) {
    return upsample(shuffle_uint(value >> 32, mask), shuffle_uint(value, mask));
}

/* Each of the four low digits of `picks` names a byte: 0 to 3 of `low`, and 4 to 7 of `high`. */
INLINE uint permute_bytes(uint low, uint high, uint picks) {
    uint word;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(picks));
    return word;
}

/* The caches give these bytes up first. The kernel must not write them. */
INLINE uint4 load_streaming(global const void *address) {
    uint x, y, z, w;
    asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(address));
    return (uint4)(x, y, z, w);
}

/* Whether every other of `count` groups has left its results, which this group may then read. One work-item
 * releases and acquires for all, between two barriers. The last arrival wraps the counter back to zero. */
INLINE bool arrives_last(global uint *counter, uint count, local uint *earlier) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint before;
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(counter), "r"(count - 1)
                     : "memory");
        *earlier = before;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *earlier == count - 1;
}

/* The instructions for pairs run at four times the rate of those for one value. */
#if WARP >= 80
INLINE uint to_f16_pair(float low, float high) {
    uint pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE uint to_bf16_pair(float low, float high) {
    uint pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE ushort to_f16(float value) { return to_f16_pair(value, 0); }
INLINE ushort to_bf16(float value) { return to_bf16_pair(value, 0); }

/* These give NaN if either is. */
INLINE float larger(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE float smaller(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

/* Two scalar functions in f32, to a few units in the last place. The driver's own have branches, which keep a kernel
 * from working on several elements at once. */
INLINE float own_sigmoid(float x) {
    float y;
    asm("rcp.approx.f32 %0, %1;" : "=f"(y) : "f"(1 + exp(-x)));
    return y;
}

/* exp(-x^2) t P(t) for x >= 0, where t = 1 / (1 + x / 2). What the exponent loses to rounding is put back. */
INLINE float own_erfc(float x) {
    const float size = fabs(x) > 10.125f ? 10.125f : fabs(x), square = size * size, exponent = square * -M_LOG2E_F;
    const float rest = fma(square, -1.92596303e-8f, fma(square, -M_LOG2E_F, -exponent));
    const float terms[] = {0.284712493f, -0.487484396f, 0.278392226f, -0.0268492531f,
                           0.20278129f,  0.24307996f,   0.282378584f, 0.282086223f};
    float t, power, sum = -0.059097182f;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(t) : "f"(fma(size, 0.5f, 1.0f)));
    asm("ex2.approx.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    EACH(i, 8) {
        sum = fma(sum, t, terms[i]);
    }
    sum *= t;
    const float tail = fma(sum, fma(rest, M_LN2_F, fma(-size, size, square)), sum) * power;
    return x < 0 ? 2 - tail : tail;
}
