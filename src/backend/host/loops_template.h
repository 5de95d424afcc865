/* One tn__host_loops. The including file defines LOOPS, LOOPS_NAME, FLOPS_PER_CYCLE, VECTOR_BYTES, and TARGET, the
 * attribute that names its instruction set. It may define what that does better than a compiler finds:
 *
 *   WIDEN_F16(address), NARROW_F16(address, vector)   a vector of f32 from and to f16
 *   WIDEN_F32(address)                                a vector of f64 from f32
 *   WIDEN_BYTES(address), WIDEN_U16(address)          a vector of u32 from u8 and u16
 *   MULTIPLY_ADD(a, b, c)                             a * b + c for vectors of f32, fused
 *   MULTIPLY_WORDS(a, b)                              the products of the low halves of two vectors of u64
 *   GEMM                                              the name of its own kernel for matmuls */

#include "backend/host/loops.h"
#include "backend/host/rounding.h"
#include "backend/host/vector_math.h"
#include "base/memory.h"
#include <stdlib.h>
#include <string.h>
#include <tgmath.h>

/* Has a vector computed here. Otherwise GCC starts on all of a block's at once, and runs out of registers. */
#if defined(__x86_64__) && !defined(__clang__)
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector))
#else
#define SETTLE(vector) (void)0
#endif

#define INLINE static inline __attribute__((always_inline)) TARGET

/* The C library's frexp is a call, which would keep any loop that uses it from being vectorised. */
INLINE double split_double(double value, int *exponent) {
    bool small = fabs(value) < 0x1p-1022, regular = (value != 0) & (fabs(value) < INFINITY);
    union {
        double value;
        uint64_t bits;
    } scaled = {small ? value * 0x1p64 : value};
    *exponent = regular ? (int)(scaled.bits >> 52 & 0x7ff) - (small ? 1022 + 64 : 1022) : 0;
    scaled.bits = (scaled.bits & ~(UINT64_C(0x7ff) << 52)) | UINT64_C(1022) << 52;
    return regular ? scaled.value : value;
}
#undef frexp
#define frexp(value, exponent) ((T)split_double(value, exponent))

#undef fmod
#define fmod(a, b) NAME(rest)(a, b, is_short)

INLINE size_t grouped(size_t count) { return (count + TN__HOST_GROUP - 1) / TN__HOST_GROUP * TN__HOST_GROUP; }

#define EACH_ELEMENT(...)                                                                                              \
    for (size_t group = 0; group < count; group += TN__HOST_GROUP) {                                                   \
        TN__SIMD                                                                                                       \
        for (size_t lane = 0; lane < TN__HOST_GROUP; lane++) {                                                         \
            size_t i = group + lane;                                                                                   \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
    }

/* Defines a tn__host_loop that runs a statement for each element i. */
#define LOOP(name, ...)                                                                                                \
    static TARGET void name(void *out, const void *a, const void *b, const void *c, size_t count) {                    \
        (void)b, (void)c;                                                                                              \
        EACH_ELEMENT(__VA_ARGS__)                                                                                      \
    }

/* The same for a conversion: `result` is an expression of the element x. */
#define CONVERSION(name, from, to, result) LOOP(name, from x = ((const from *)a)[i]; ((to *)out)[i] = (to)(result))

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

INLINE floats widen_halves(const uint16_t *halves) {
#ifdef WIDEN_F16
    return WIDEN_F16((const void *)halves);
#else
    uint32_t bits[VECTOR_BYTES / sizeof(float)]; /* so that the loop below has one width, and fills a vector */
    float values[VECTOR_BYTES / sizeof(float)];
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(float); i++)
        bits[i] = halves[i];
#pragma omp simd
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(float); i++)
        values[i] = tn__f16_widen(bits[i]);
    floats vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
#endif
}

INLINE floats widen_bfloats(const uint16_t *halves) {
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
#ifdef WIDEN_U16
    return (floats)((words)WIDEN_U16((const void *)halves) << 16);
#else
    words bits;
#pragma omp simd
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(float); i++)
        bits[i] = halves[i];
    return (floats)(bits << 16);
#endif
}

/* Of values that are already rounded. */
INLINE void narrow_to_halves(uint16_t *halves, floats values) {
#ifdef NARROW_F16
    NARROW_F16((void *)halves, values);
#else
#pragma omp simd
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(float); i++)
        halves[i] = (uint16_t)tn__f16_narrow(values[i]);
#endif
}

INLINE floats round_to_halves(floats values) {
#ifdef NARROW_F16
    uint16_t halves[VECTOR_BYTES / sizeof(float)];
    NARROW_F16((void *)halves, values);
    return WIDEN_F16((const void *)halves);
#else
#pragma omp simd
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(float); i++)
        values[i] = tn__f16_round(values[i]);
    return values;
#endif
}

/* Asks for what lies a page ahead, a little at a time, so that memory and arithmetic overlap. */
INLINE void fetch_next(const void *start, int64_t bytes) {
    enum { AHEAD = 4096 };
    TN__UNROLL(8)
    for (int64_t at = 0; at < bytes; at += TN__HOST_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)(AHEAD + at)), 0, 2);
}

#include "backend/host/loops_copy.h"

#ifdef MULTIPLY_WORDS
/* TN__FN_RANDOM_BITS. The products leave out the high halves of their factors, so nothing needs a mask. */
static TARGET void philox(void *out, const void *a, const void *b, const void *c, size_t count) {
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
    enum { ABREAST = 2 };
    (void)c;
    const words zero = {0}, first_factor = zero + 0xd2511f53U, second_factor = zero + 0xcd9e8d57U;
    for (size_t at = 0; at < grouped(count) * sizeof(uint64_t) / sizeof(words); at += ABREAST) {
        TN__UNROLL(2)
        for (size_t i = at; i < at + ABREAST; i++) {
            words key0 = ((const words *)a)[i], key1 = key0 >> 32;
            words x0 = ((const words *)b)[i], x1 = x0 >> 32, x2 = zero, x3 = zero;
            TN__UNROLL(10)
            for (int turn = 0; turn < 10; turn++, key0 += 0x9e3779b9U, key1 += 0xbb67ae85U) {
                words product0 = (words)MULTIPLY_WORDS(x0, first_factor);
                words product2 = (words)MULTIPLY_WORDS(x2, second_factor);
                x0 = product2 >> 32 ^ x1 ^ key0, x1 = product2;
                x2 = product0 >> 32 ^ x3 ^ key1, x3 = product0;
            }
            ((words *)out)[i] = x1 << 32 | (x0 & UINT32_MAX);
        }
    }
}
#endif

#define KIND_FLOAT 0
#define KIND_SIGNED 1
#define KIND_UNSIGNED 2

#define T float
#define U uint32_t
#define KIND KIND_FLOAT
#define NAME(name) name##_f32
#include "backend/host/loops_lane.h"

#define T double
#define U uint64_t
#define KIND KIND_FLOAT
#define NAME(name) name##_f64
#include "backend/host/loops_lane.h"

#define T int32_t
#define U uint32_t
#define KIND KIND_SIGNED
#define NAME(name) name##_i32
#include "backend/host/loops_lane.h"

#define T int64_t
#define U uint64_t
#define KIND KIND_SIGNED
#define NAME(name) name##_i64
#include "backend/host/loops_lane.h"

#define T uint32_t
#define U uint32_t
#define KIND KIND_UNSIGNED
#define NAME(name) name##_u32
#include "backend/host/loops_lane.h"

#define T uint64_t
#define U uint64_t
#define KIND KIND_UNSIGNED
#define NAME(name) name##_u64
#include "backend/host/loops_lane.h"

#ifdef MULTIPLY_ADD
#include "backend/host/loops_convolve.h"
#endif

CONVERSION(widen_i8, int8_t, int32_t, x)
CONVERSION(widen_i16, int16_t, int32_t, x)
CONVERSION(widen_u16, uint16_t, uint32_t, x)
CONVERSION(widen_bf16, uint16_t, uint32_t, (uint32_t)x << 16)
CONVERSION(f16_to_f64, uint16_t, double, tn__f16_widen(x))
CONVERSION(bf16_to_f64, uint16_t, double, tn__float_of((uint32_t)x << 16))
CONVERSION(narrow_8, uint32_t, uint8_t, x)
CONVERSION(narrow_16, uint32_t, uint16_t, x)
CONVERSION(narrow_f16, float, uint16_t, tn__f16_narrow(x))
CONVERSION(narrow_bf16, uint32_t, uint16_t, x >> 16)

/* A group of bytes is half a vector, and compilers then use half of each vector throughout. */
#ifdef WIDEN_BYTES
static TARGET void widen_u8(void *out, const void *a, const void *b, const void *c, size_t count) {
    (void)b, (void)c;
    for (size_t i = 0; i < grouped(count); i += VECTOR_BYTES / sizeof(float))
        *(vector_f32 *)((float *)out + i) = (vector_f32)WIDEN_BYTES((const void *)((const uint8_t *)a + i));
}
#else
CONVERSION(widen_u8, uint8_t, uint32_t, x)
#endif

static TARGET void widen_f16(void *out, const void *a, const void *b, const void *c, size_t count) {
    (void)b, (void)c;
    for (size_t group = 0; group < count; group += TN__HOST_GROUP)
        for (size_t i = group; i < group + TN__HOST_GROUP; i += VECTOR_BYTES / sizeof(float))
            *(vector_f32 *)((float *)out + i) = widen_halves((const uint16_t *)a + i);
}

/* A group of these fills no vector, so their loops are not cut into groups. */
#define PACKED_LOOP(name, type, result)                                                                                \
    static TARGET void name(void *out, const void *a, const void *b, const void *c, size_t count) {                    \
        (void)b, (void)c;                                                                                              \
        const type *x = a, *y = b;                                                                                     \
        (void)y;                                                                                                       \
        _Pragma("omp simd") for (size_t i = 0; i < grouped(count); i++)((type *)out)[i] = (type)(result);              \
    }
PACKED_LOOP(and_bytes, uint8_t, x[i] & y[i])
PACKED_LOOP(or_bytes, uint8_t, x[i] | y[i])
PACKED_LOOP(xor_bytes, uint8_t, x[i] ^ y[i])
PACKED_LOOP(not_bytes, uint8_t, x[i] ^ 1)
PACKED_LOOP(negate_halves, uint16_t, x[i] ^ 0x8000)
PACKED_LOOP(clear_half_signs, uint16_t, x[i] & 0x7fff)
PACKED_LOOP(copy_half_signs, uint16_t, (x[i] & 0x7fff) | (y[i] & 0x8000))

static tn__host_loop *packed(tn__function function, tn_dtype type) {
    static tn__host_loop *const for_bools[TN__FUNCTION_COUNT] = {
        [TN__FN_LOGICAL_AND] = and_bytes, [TN__FN_LOGICAL_OR] = or_bytes, [TN__FN_LOGICAL_XOR] = xor_bytes,
        [TN__FN_BITWISE_AND] = and_bytes, [TN__FN_BITWISE_OR] = or_bytes, [TN__FN_BITWISE_XOR] = xor_bytes,
        [TN__FN_LOGICAL_NOT] = not_bytes};
    static tn__host_loop *const for_halves[TN__FUNCTION_COUNT] = {
        [TN__FN_NEGATIVE] = negate_halves, [TN__FN_ABS] = clear_half_signs, [TN__FN_COPYSIGN] = copy_half_signs};
    return type == TN_BOOL ? for_bools[function] : tn__is_half(type) ? for_halves[function] : NULL;
}

#define PACKED_SELECT(name, type)                                                                                      \
    LOOP(name, type yes = ((const type *)b)[i], no = ((const type *)c)[i];                                             \
         ((type *)out)[i] = ((const uint32_t *)a)[i] ? yes : no)
PACKED_SELECT(select_8, uint8_t)
PACKED_SELECT(select_16, uint16_t)

static TARGET void count_signs(uint32_t *out, int64_t first, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = (uint32_t)((uint64_t)(first + i * step) >> 63);
}

static TARGET void count_up(int64_t *out, int64_t first, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = first + i * step;
}

static TARGET bool check(int64_t *out, const int64_t *index, int64_t limit, int64_t count, bool wraps) {
    int64_t strays = 0, wrapping = wraps ? limit : 0;
#pragma omp simd reduction(| : strays)
    for (int64_t i = 0; i < count; i++) {
        out[i] = index[i] + (index[i] < 0 ? wrapping : 0);
        strays |= out[i] | (int64_t)((uint64_t)limit - 1 - (uint64_t)out[i]);
    }
    for (int64_t i = 0; strays < 0 && i < count; i++)
        out[i] = (uint64_t)out[i] < (uint64_t)limit ? out[i] : -1;
    return strays >= 0;
}

static TARGET bool all_equal(const int64_t *values, int64_t count) {
    int64_t differences = 0;
    for (int64_t i = 0; i < count; i++)
        differences |= values[i] ^ values[0];
    return differences == 0;
}

/* The exponential is slow near the end of its range, and so is a product with a subnormal number. */
static TARGET void weigh(float *scores, size_t count, float shift, float factor) {
    for (float *group = scores; group < scores + count; group += TN__HOST_GROUP) {
        TN__SIMD
        for (size_t i = 0; i < TN__HOST_GROUP; i++) {
            float exponent = group[i] - shift, share = expf(exponent < -87 ? 0 : exponent) * factor;
            group[i] = exponent < -87 ? 0 : share;
        }
    }
}

const tn__host_loops LOOPS = {
    .name = LOOPS_NAME,
    .flops_per_cycle = FLOPS_PER_CYCLE,
    .lanes = {&loops_f32, &loops_f64, &loops_i32, &loops_i64, &loops_u32, &loops_u64},
    .widen = {[TN_BOOL] = widen_u8,
              [TN_I8] = widen_i8,
              [TN_I16] = widen_i16,
              [TN_U8] = widen_u8,
              [TN_U16] = widen_u16,
              [TN_F16] = widen_f16,
              [TN_BF16] = widen_bf16},
    .narrow = {[TN_BOOL] = narrow_8,
               [TN_I8] = narrow_8,
               [TN_I16] = narrow_16,
               [TN_U8] = narrow_8,
               [TN_U16] = narrow_16,
               [TN_F16] = narrow_f16,
               [TN_BF16] = narrow_bf16},
    .to_f64 = {[TN_F16] = f16_to_f64, [TN_BF16] = bf16_to_f64},
    .packed = packed,
    .select_packed = {[1] = select_8, [2] = select_16},
    .copy = copy,
    .count_up = count_up,
    .count_signs = count_signs,
    .check = check,
    .all_equal = all_equal,
    .weigh = weigh,
#ifdef MULTIPLY_ADD
    .convolve = convolve,
#endif
#ifdef GEMM
    .gemm = GEMM,
#endif
};
