/* The element types of a GEMM. Given: STORED, a factor's element in memory; WIDE, what sums are kept in; and the
 * flags such as IS_F16, and USE_FMA. Integers are unsigned here, so that they wrap. Only i8, whose sums may be kept
 * whole, has its sign until it is widened. */

#define ROLLED _Pragma("unroll 1")
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef JOIN(STORED, 4) stored4;
typedef JOIN(WIDE, 4) wide4;

INLINE wide4 widen4(stored4 x) {
#if IS_F16
    return (float4)(from_f16(x.x), from_f16(x.y), from_f16(x.z), from_f16(x.w));
#elif IS_BF16
    return as_float4(convert_uint4(x) << 16);
#else
    return JOIN(convert_, JOIN(WIDE, 4))(x);
#endif
}

INLINE wide4 add4(wide4 a, wide4 b) {
#if IS_BOOL
    return a | b;
#else
    return a + b;
#endif
}

INLINE wide4 multiply_add4(wide4 a, wide4 b, wide4 sum) {
#if USE_FMA
    return fma(a, b, sum);
#else
    return add4(a * b, sum);
#endif
}

typedef struct {
    ulong value, wide_magic;
    uint magic, shift;
} divisor;

/* Divides `*number`, and returns the remainder. */
INLINE index_t take_digit(index_t *number, const divisor *base) {
    const index_t whole = *number;
    *number = divide(whole, sizeof(index_t) == 8 ? base->wide_magic : base->magic, base->shift);
    return whole - *number * (index_t)base->value;
}
