/* The vectors of gemv_template.h, and what they need of each instruction set. */

#include "backend/host/gemv.h"
#include "backend/host/rounding.h"
#include "base/integer.h"
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define EACH(i, count)                                                                                                 \
    TN__UNROLL(8)                                                                                                      \
    for (int i = 0; i < (count); i++)

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(float)), may_alias));
typedef int32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef uint32_t bit_words __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES)));

enum { BYTES = VECTOR_BYTES, LANES = BYTES / 4, LINES = TN__HOST_GEMV_LINES, EVERY_BYTE = 0x01010101, CACHE_LINE = 64 };

INLINE words lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const words *)numbers;
}

INLINE words whole_vector(const char *address) { return *(const words *)address; }

#if VECTOR_BYTES == 32

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }

INLINE words byte_of(words all, int byte) {
    if (byte == 0) /* which more of the processor's units can do */
        return all & 255;
    return (words)_mm256_shuffle_epi8((__m256i)all, (__m256i)((4 * (lane_numbers() & 3) + byte) | ~255));
}

/* 16 bytes from each address, as far as they fit. */
INLINE words side_by_side(const char *first, const char *second) {
    return (words)_mm256_loadu2_m128i((const void *)second, (const void *)first);
}

INLINE words widened_bytes(const int8_t *address) { return (words)_mm256_cvtepi8_epi32(_mm_loadu_si64(address)); }

INLINE float widened_f16(uint16_t bits) { return _cvtsh_ss(bits); }

/* A quarter of the bytes, one to a lane. */
INLINE words quarter_of(words all, int quarter) {
    __m128i half = quarter < 2 ? _mm256_castsi256_si128((__m256i)all) : _mm256_extracti128_si256((__m256i)all, 1);
    return (words)_mm256_cvtepu8_epi32(quarter % 2 ? _mm_unpackhi_epi64(half, half) : half);
}

/* The even halves of each 16 bytes of both in turn, or the odd ones. */
INLINE words interleaved(words a, words b, int odd) {
    return (words)(odd ? _mm256_unpackhi_epi64((__m256i)a, (__m256i)b) : _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
}

/* For each lane, one of the four floats from `address` on. */
INLINE floats picked(const float *address, words choices) {
    return _mm256_permutevar_ps(_mm256_broadcast_ps((const void *)address), (__m256i)choices);
}

INLINE words greater(words a, words b) { return (words)_mm256_max_epi32((__m256i)a, (__m256i)b); }

INLINE floats widened_halves(const uint16_t *address, tn_dtype type) {
    __m128i halves = _mm_loadu_si128((const void *)address);
    return type == TN_F16 ? _mm256_cvtph_ps(halves) : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
}

INLINE void write_totals(const floats sums[LINES], float totals[LINES]) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
    _mm_storeu_ps(totals, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

#else

INLINE floats multiply_add(floats a, floats b, floats c) { return a * b + c; }

INLINE words byte_of(words all, int byte) { return all >> 8 * byte & 255; }

INLINE words side_by_side(const char *first, const char *second) {
    (void)second;
    return whole_vector(first);
}

INLINE words widened_bytes(const int8_t *address) { return (words){address[0], address[1], address[2], address[3]}; }

INLINE float widened_f16(uint16_t bits) { return tn__f16_widen(bits); }

INLINE words quarter_of(words all, int quarter) { return all[quarter] >> 8 * lane_numbers() & 255; }

INLINE words interleaved(words a, words b, int odd) { return (words)(longs){((longs)a)[odd], ((longs)b)[odd]}; }

INLINE floats picked(const float *address, words choices) {
    return (floats){address[choices[0]], address[choices[1]], address[choices[2]], address[choices[3]]};
}

INLINE floats widened_halves(const uint16_t *halves, tn_dtype type) {
    uint32_t bits[LANES];
    float values[LANES];
    EACH(lane, LANES) {
        bits[lane] = halves[lane];
    }
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = type == TN_F16 ? tn__f16_widen(bits[lane]) : tn__float_of(bits[lane] << 16);
    return *(const floats *)values;
}

INLINE void write_totals(const floats sums[LINES], float totals[LINES]) {
    EACH(i, LINES) {
        totals[i] = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]);
    }
}

#endif

/* A vector of the floats from element `at` on. */
INLINE floats widened(const void *elements, tn_dtype type, int64_t at) {
    if (type == TN_F32)
        return *(const floats *)((const float *)elements + at);
    return widened_halves((const uint16_t *)elements + at, type);
}

/* Asks for the memory some way past `start + at`. Lines may be read side by side, but they are asked for in
 * order, which is what the processor's own prefetcher can follow. */
INLINE void fetch_ahead(const void *start, size_t at, size_t bytes) {
    enum { AHEAD = 2048 };
    for (size_t done = 0; done < bytes; done += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + AHEAD + at + done));
}
