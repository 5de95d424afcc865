/* One tn__host_gemv_loops. The including file defines LOOPS, VECTOR_BYTES and TARGET. */

#include "backend/host/gemv_vectors.h"

#include "backend/host/gemv_codes.h"

/* A step of x, in the order of the codes. Through the sums of its lanes, a bias or a minimum is applied once for eight.
 */
typedef struct staged_step {
    union {
        floats values[2][4]; /* by vector of codes, and by byte of a lane */
        struct {
            words digits[3][2], bias;
            floats unit;
        };
    };
    floats sums;
} staged_step;

#if VECTOR_BYTES == 32

/* Bytes multiply four times as fast as floats. So a lane of x is whole numbers of 23 bits with one exponent, which
 * keeps about what a sum in f32 would, and each is three signed bytes. Codes of 8 bits would overflow the sums. */
INLINE bool uses_digits(tn__packing p) { return p.codes.width == 4; }

enum { MIDDLE_DIGIT = 256, TOP_DIGIT = -32768 }; /* their worth, which must fit 16 bits */

INLINE void make_digits(tn__packing p, const floats *x, staged_step *step) {
    enum { MANTISSA = 23, POINT = 21, EXPONENT_MASK = 255 << MANTISSA };
    words exponent = (words){0} + ((POINT + 1) << MANTISSA), total = {0};
    EACH(i, 8) {
        exponent = greater(exponent, (words)x[i] & EXPONENT_MASK);
    }
    floats power = (floats)exponent,
           inverse = (floats)((words)((uint32_t)(254 + POINT) * (1U << MANTISSA) - (bit_words)exponent));
    step->unit = power / (1 << POINT) + power * 0; /* which is NaN unless the lane is finite */
    memset(step->digits, 0, sizeof step->digits);
    EACH(i, 8) {
        words whole = (words)_mm256_cvtps_epi32(x[i] * inverse) & (exponent != EXPONENT_MASK);
        words upper = (whole + 128) >> 8, top = greater(~(upper >> 7), (words){0} - 128);
        words digits[3] = {whole, upper + 128 * top, top};
        EACH(place, 3) {
            step->digits[place][i / 4] |= (words)((bit_words)(digits[place] & 255) << 8 * (i % 4));
        }
        total += whole;
    }
    step->bias = total * -p.bias;
}

INLINE floats digit_products(const words codes[2], const staged_step *x) {
    static const short worth[3] = {1, MIDDLE_DIGIT, TOP_DIGIT};
    __m256i sum = (__m256i)x->bias;
    EACH(place, 3) {
        __m256i fours = _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)codes[0], (__m256i)x->digits[place][0]),
                                         _mm256_maddubs_epi16((__m256i)codes[1], (__m256i)x->digits[place][1]));
        sum = _mm256_add_epi32(sum, _mm256_madd_epi16(fours, _mm256_set1_epi16(worth[place])));
    }
    return _mm256_cvtepi32_ps(sum) * x->unit;
}

#endif

INLINE void stage_step(tn__packing p, const float *x, staged_step *step) {
    floats values[8], sums = {0};
    EACH(i, 8) {
        float own[LANES];
        EACH(lane, LANES) {
            own[lane] = x[element_of(p, i / 4, lane) + i % 4];
        }
        values[i] = *(const floats *)own;
        sums += values[i];
    }
    step->sums = sums * (float)(p.sign ? p.sign : -bias_of(p));
#if VECTOR_BYTES == 32
    if (uses_digits(p))
        make_digits(p, values, step);
    else
#endif
        memcpy(step->values, values, sizeof values);
}

INLINE void stage_for_codes(tn__packing p, const void *row, tn_dtype type, int64_t depth, staged_step *step) {
    for (int64_t at = 0; at < depth; at += STEP, step++) {
        floats x[8];
        EACH(i, 8) {
            x[i] = at + (int64_t)i * LANES < depth ? widened(row, type, at + (int64_t)i * LANES) : (floats){0};
        }
        stage_step(p, (const float *)x, step);
    }
}

/* For each lane, the sum of x times the codes less their bias. */
INLINE floats lane_products(tn__packing p, const words codes[2], const staged_step *x) {
#if VECTOR_BYTES == 32
    if (uses_digits(p))
        return digit_products(codes, x);
#endif
    floats sums[2] = {p.sign ? (floats){0} : x->sums};
    EACH(byte, 4) {
        EACH(i, 2) {
            floats own = __builtin_convertvector(byte_of(codes[i], byte), floats);
            sums[i] = multiply_add(own, x->values[i][byte], sums[i]);
        }
    }
    return sums[0] + sums[1];
}

INLINE void multiply_halves(const tn__host_weights *w, tn_dtype type, int64_t first, const floats *x, floats *sums) {
    const uint16_t *next = (const uint16_t *)w->planes[TN__CODES] + first * w->depth;
    for (int i = 0; i < LINES; i++, next += w->depth) {
        floats parts[4] = {0};
        for (int64_t at = 0; at < w->depth; at += BYTES) {
            fetch_ahead(next + at, 0, BYTES * sizeof *next);
            EACH(j, 4) {
                parts[j] = multiply_add(widened(next + at, type, (int64_t)j * LANES), x[at / LANES + j], parts[j]);
            }
        }
        sums[i] = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
}

/* LINES neighbouring lines, with a float for each run of their scales and minima. */
typedef struct band {
    line lines[LINES];
    const float *scales[LINES], *minima[LINES];
    floats sums[LINES];
} band;

INLINE void add_step(tn__packing p, band *b, size_t step, bool is_half, const staged_step *x) {
    EACH(i, LINES) {
        words codes[2];
        read_step(p, b->lines[i], step * STEP, is_half, codes);
        b->sums[i] = multiply_add(lane_products(p, codes, x), spread(b->scales[i], p, step, is_half), b->sums[i]);
        if (p.sign)
            b->sums[i] = multiply_add(x->sums, spread(b->minima[i], p, step, is_half), b->sums[i]);
    }
}

INLINE void multiply_codes(tn__packing p, const tn__host_weights *w, int64_t first, const staged_step *x, float *room,
                           floats *sums) {
    size_t depth = (size_t)w->depth, runs = depth / (size_t)p.run, step_bytes = STEP / 8 * (size_t)p.codes.width;
    widen_scales(p, w, TN__SCALES, first * w->depth, LINES * w->depth, room);
    if (p.sign)
        widen_scales(p, w, TN__MINIMA, first * w->depth, LINES * w->depth, room + LINES * runs);
    band b;
    EACH(i, LINES) {
        b.lines[i] = line_at(p, w, first + i);
        b.scales[i] = room + (size_t)i * runs;
        b.minima[i] = b.scales[i] + LINES * runs;
        b.sums[i] = (floats){0};
    }
    const char *next = line_at(p, w, first + LINES).low;
    for (size_t step = 0; step < depth / STEP; step++) {
        fetch_ahead(next, step * LINES * step_bytes, LINES * step_bytes);
        add_step(p, &b, step, false, x + step);
    }
    if (p.block < STEP && depth % STEP)
        add_step(p, &b, depth / STEP, true, x + depth / STEP);
    EACH(i, LINES) {
        sums[i] = b.sums[i];
    }
}

/* A chunk of whole blocks at a time, so that their scales have room. */
INLINE void unpack_codes(tn__packing p, const tn__host_weights *w, int64_t number, int64_t first, int64_t end,
                         float *out) {
    enum { CHUNK = 256 };
    line l = line_at(p, w, number);
    for (int64_t start = first / p.block * p.block; start < end; start += CHUNK) {
        float scales[CHUNK / HALF_BLOCK], minima[CHUNK / HALF_BLOCK];
        int64_t count = tn__min(CHUNK, w->depth - start);
        widen_scales(p, w, TN__SCALES, number * w->depth + start, count, scales);
        if (p.sign)
            widen_scales(p, w, TN__MINIMA, number * w->depth + start, count, minima);
        for (int64_t at = tn__max(start, first); at < tn__min(start + CHUNK, end); at += BYTES) {
            words codes = codes_at(p, l, (size_t)at);
            EACH(part, 4) {
                size_t run = (size_t)(at - start + (int64_t)part * LANES) / (size_t)p.run;
                floats values = __builtin_convertvector(quarter_of(codes, part) - bias_of(p), floats) * scales[run];
                if (p.sign)
                    values += (float)p.sign * minima[run];
                ((floats *)(out + (at - first)))[part] = values;
            }
        }
    }
}

static TARGET void stage(const tn__host_weights *w, const void *row, tn_dtype type, float *staged) {
#define STAGE(format, ...)                                                                                             \
    case format:                                                                                                       \
        stage_for_codes((tn__packing){__VA_ARGS__}, row, type, w->depth, (staged_step *)staged);                       \
        break;
    switch (w->format) {
        TN__PACKINGS(STAGE)
    default:
        for (int64_t at = 0; at < w->depth; at += LANES)
            *(floats *)(staged + at) = widened(row, type, at);
    }
}

static TARGET void multiply(const tn__host_weights *w, const float *staged, int64_t first, float *products,
                            float *room) {
    floats sums[LINES];
#define MULTIPLY(format, ...)                                                                                          \
    case format:                                                                                                       \
        multiply_codes((tn__packing){__VA_ARGS__}, w, first, (const staged_step *)staged, room, sums);                 \
        break;
    switch (w->format) {
        TN__PACKINGS(MULTIPLY)
    default:
        if (w->type == TN_F16)
            multiply_halves(w, TN_F16, first, (const floats *)staged, sums);
        else
            multiply_halves(w, TN_BF16, first, (const floats *)staged, sums);
    }
    write_totals(sums, products);
}

static TARGET void unpack(const tn__host_weights *w, int64_t number, int64_t first, int64_t end, float *out) {
#define UNPACK(format, ...)                                                                                            \
    case format:                                                                                                       \
        unpack_codes((tn__packing){__VA_ARGS__}, w, number, first, end, out);                                          \
        break;
    switch (w->format) {
        TN__PACKINGS(UNPACK)
    default:
        break;
    }
}

const tn__host_gemv_loops LOOPS = {stage, multiply, unpack};
