/* One tn__host_gemv_loops. The including file defines LOOPS, VECTOR_BYTES and TARGET.
 *
 * A step takes a vector of codes, one to a byte, as words. One byte of each word is then every fourth code, in lanes of
 * 32 bits, and x is staged in that order. After each step's x come the sums of its lanes, through which the bias or the
 * minimum is applied once for four codes. */

#include "backend/host/gemv.h"
#include "backend/host/rounding.h"
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(float)), may_alias));
typedef int32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

enum { STEP = VECTOR_BYTES, LANES = STEP / 4, LINES = TN__HOST_GEMV_LINES, EVERY_BYTE = 0x01010101, CACHE_LINE = 64 };

INLINE words lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const words *)numbers;
}

#if VECTOR_BYTES == 32

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }

INLINE words byte_of(words all, int byte) {
    return (words)_mm256_shuffle_epi8((__m256i)all, (__m256i)((4 * (lane_numbers() & 3) + byte) | ~255));
}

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

/* What is taken from each code. An i8 is read as unsigned, with its top bit flipped. */
INLINE int bias_of(tn__packing p) { return p.codes.width == 8 ? 128 : p.bias; }

static TARGET void stage(const tn__host_weights *w, const void *row, tn_dtype type, float *staged) {
    tn__packing p = tn__packing_of(w->format);
    for (int64_t at = 0; at < w->depth; at += STEP) {
        float x[STEP];
        EACH(i, 4) {
            ((floats *)(p.block ? x : staged + at))[i] = widened(row, type, at + (int64_t)i * LANES);
        }
        if (!p.block)
            continue;
        floats *out = (floats *)(staged + tn__host_staged_floats(at));
        EACH(byte, 4) {
            EACH(lane, LANES) {
                out[byte][lane] = x[4 * lane + byte];
            }
        }
        out[4] = ((out[0] + out[1]) + (out[2] + out[3])) * (float)(p.sign ? p.sign : -bias_of(p));
    }
}

INLINE void multiply_halves(const tn__host_weights *w, tn_dtype type, int64_t first, const floats *x, floats *sums) {
    const uint16_t *line = (const uint16_t *)w->planes[TN__CODES] + first * w->depth;
    for (int i = 0; i < LINES; i++, line += w->depth) {
        floats parts[4] = {0};
        for (int64_t at = 0; at < w->depth; at += STEP) {
            fetch_ahead(line + at, 0, STEP * sizeof *line);
            EACH(j, 4) {
                parts[j] = multiply_add(widened(line + at, type, (int64_t)j * LANES), x[at / LANES + j], parts[j]);
            }
        }
        sums[i] = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
}

/* A step's numbers in a line of a plane, one to a byte. */
INLINE words numbers_at(const char *line, tn__bit_plane plane, size_t at) {
    size_t span = (size_t)plane.span, each = 8 / (size_t)plane.width;
    const char *bytes = line + (span > 1 ? at / (span * each) * span + at % span : at / each);
    int mask = (int)(((1U << plane.width) - 1) * EVERY_BYTE);
    if (span == 1) { /* the product moves each of four bits to a byte of its own */
        int32_t bits = 0;
        memcpy(&bits, bytes, STEP / 8);
        return (bits >> 4 * lane_numbers() & 15) * 0x204081 & mask;
    }
#if VECTOR_BYTES == 32
    if (span == 16)
        return (words)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)bytes)) >> (lane_numbers() & 4) & mask;
#endif
    return *(const words *)bytes >> (int)(at / span % each) * plane.width & mask;
}

/* The scales or minima of LINES lines, as a float for each run. */
INLINE void widen_scales(tn__packing p, const tn__host_weights *w, tn__plane plane, int64_t first, float *out) {
    int64_t earlier = first * w->depth / p.block, blocks = LINES * w->depth / p.block, runs = p.block / p.run;
    const uint16_t *halves = (const uint16_t *)w->planes[plane] + earlier;
    const int8_t *factors = (const int8_t *)w->planes[plane == TN__SCALES ? TN__FACTORS : TN__MINIMUM_FACTORS];
    fetch_ahead(halves, 0, (size_t)blocks * sizeof *halves);
    if (runs == 1 && blocks >= LANES) {
        for (int64_t block = 0; block < blocks - LANES; block += LANES)
            *(floats *)(out + block) = widened(halves, TN_F16, block);
        *(floats *)(out + blocks - LANES) = widened(halves, TN_F16, blocks - LANES);
        return;
    }
    for (int64_t block = 0; block < blocks; block++) {
        float scale = tn__f16_widen(halves[block]);
#pragma omp simd
        for (int64_t run = block * runs; run < (block + 1) * runs; run++)
            out[run] = runs == 1 ? scale : scale * (float)factors[earlier * runs + run];
    }
}

/* For each lane of a step, the value of its run. */
INLINE floats spread(const float *of_runs, tn__packing p, size_t at) {
    const float *own = of_runs + at / (size_t)p.run;
    words first = (words)(own[0] - (floats){0}), second = (words)(own[p.run < STEP] - (floats){0});
    words is_first = 4 * lane_numbers() < p.run;
    if (p.run >= STEP)
        return (floats)first;
    return (floats)((first & is_first) | (second & ~is_first));
}

INLINE void multiply_codes(tn__packing p, const tn__host_weights *w, int64_t first, const floats *x, float *scales,
                           floats *sums) {
    size_t depth = (size_t)w->depth, runs = depth / (size_t)p.run, step_bytes = STEP / 8 * (size_t)p.codes.width;
    size_t low_bytes = depth / 8 * (size_t)p.codes.width, high_bytes = depth / 8 * (size_t)p.high.width;
    const char *low = w->planes[TN__CODES] + (size_t)first * low_bytes;
    const char *high = p.high.width ? w->planes[TN__HIGH_BITS] + (size_t)first * high_bytes : NULL;
    float *minima = scales + LINES * runs;
    widen_scales(p, w, TN__SCALES, first, scales);
    if (p.sign)
        widen_scales(p, w, TN__MINIMA, first, minima);

    floats own[LINES] = {0};
    for (size_t at = 0; at < depth; at += STEP, x += 5) {
        fetch_ahead(low, LINES * (low_bytes + at / STEP * step_bytes), LINES * step_bytes);
        EACH(i, LINES) {
            words codes = numbers_at(low + (size_t)i * low_bytes, p.codes, at);
            if (p.high.width)
                codes |= numbers_at(high + (size_t)i * high_bytes, p.high, at) << 4;
            if (p.codes.width == 8)
                codes ^= ~(127 * EVERY_BYTE);
            floats sum = p.sign ? (floats){0} : x[4];
            EACH(byte, 4) {
                sum = multiply_add(__builtin_convertvector(byte_of(codes, byte), floats), x[byte], sum);
            }
            own[i] = multiply_add(sum, spread(scales + (size_t)i * runs, p, at), own[i]);
            if (p.sign)
                own[i] = multiply_add(x[4], spread(minima + (size_t)i * runs, p, at), own[i]);
        }
    }
    EACH(i, LINES) {
        sums[i] = own[i];
    }
}

static TARGET void multiply(const tn__host_weights *w, const float *staged, int64_t first, float *products,
                            float *room) {
    const floats *x = (const floats *)staged;
    floats sums[LINES];
#define CASE(format, ...)                                                                                              \
    case format:                                                                                                       \
        multiply_codes((tn__packing){__VA_ARGS__}, w, first, x, room, sums);                                           \
        break;
    switch (w->format) {
        TN__PACKINGS(CASE)
    default:
        if (w->type == TN_F16)
            multiply_halves(w, TN_F16, first, x, sums);
        else
            multiply_halves(w, TN_BF16, first, x, sums);
    }
    write_totals(sums, products);
}

const tn__host_gemv_loops LOOPS = {stage, multiply};
