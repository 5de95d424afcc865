/* How gemv_template.h reads the planes of quantised weights.
 *
 * It multiplies a STEP of elements at a time, as two vectors of codes, one to a byte. They are so arranged that the
 * eight codes in a lane of both have one scale. A line may end in half a step. */

enum { STEP = 2 * BYTES, HALF_BLOCK = 16, TOP_BITS = ~(127 * EVERY_BYTE) };

/* What is taken from each code. An i8 is read as unsigned, with its top bit flipped. */
INLINE int bias_of(tn__packing p) { return p.codes.width == 8 ? 128 : p.bias; }

/* Where a line starts in the planes of codes and of high bits. */
typedef struct line {
    const char *low, *high;
} line;

INLINE line line_at(tn__packing p, const tn__host_weights *w, int64_t number) {
    int64_t eights = number * (w->depth / 8);
    return (line){w->planes[TN__CODES] + eights * p.codes.width,
                  p.high.width ? w->planes[TN__HIGH_BITS] + eights * p.high.width : NULL};
}

INLINE int32_t word_at(const char *address) {
    int32_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

/* The product moves each of a lane's four lowest bits to a byte of its own. */
INLINE words spread_bits(words bits) { return (bits & 15) * 0x204081 & EVERY_BYTE; }

/* A vector of the numbers in a line of a plane, one to a byte. */
INLINE words numbers_at(const char *start, tn__bit_plane plane, size_t at) {
    size_t span = (size_t)plane.span, each = 8 / (size_t)plane.width;
    const char *bytes = start + (span > 1 ? at / (span * each) * span + at % span : at / each);
    int mask = (int)(((1U << plane.width) - 1) * EVERY_BYTE);
    if (span == 1) {
        int32_t bits = 0;
        memcpy(&bits, bytes, BYTES / 8);
        return spread_bits(bits >> 4 * lane_numbers());
    }
    if (span < BYTES)
        return side_by_side(bytes, bytes) >> (lane_numbers() & 4) & mask;
    return whole_vector(bytes) >> (int)(at / span % each) * plane.width & mask;
}

/* A vector of codes in their order. */
INLINE words codes_at(tn__packing p, line l, size_t at) {
    words codes = numbers_at(l.low, p.codes, at);
    if (p.high.width)
        codes |= numbers_at(l.high, p.high, at) << 4;
    return codes ^ (p.codes.width == 8 ? TOP_BITS : 0);
}

/* Whether a step's vectors are the first and the second halves of its blocks, as the nibbles of such formats are. */
INLINE bool is_split(tn__packing p) { return p.block == 2 * HALF_BLOCK; }

/* The element of a step that a lane of one of its vectors starts with. */
INLINE int element_of(tn__packing p, int vector, int lane) {
    return is_split(p) ? lane / 4 * 32 + vector * 16 + lane % 4 * 4
                       : lane / 2 % 2 * BYTES + lane / 4 * 16 + vector * 8 + lane % 2 * 4;
}

INLINE void read_step(tn__packing p, line l, size_t at, bool is_half, words codes[2]) {
    if (!is_split(p)) {
        words first = codes_at(p, l, at), second = is_half ? first : codes_at(p, l, at + BYTES);
        EACH(vector, 2) {
            codes[vector] = interleaved(first, second, vector);
        }
        return;
    }
    if (p.codes.width == 8) {
        EACH(vector, 2) {
            const char *own = l.low + at + (size_t)vector * HALF_BLOCK;
            codes[vector] = side_by_side(own, is_half ? own : own + p.block) ^ TOP_BITS;
        }
        return;
    }
    words bytes = is_half ? side_by_side(l.low + at / 2, l.low + at / 2) : whole_vector(l.low + at / 2), high = {0};
    if (p.high.width) {
        const char *bits = l.high + at / 8;
        high = (word_at(bits) & (lane_numbers() < 4)) |
               (word_at(bits + (is_half ? 0 : BYTES / 4 - 4)) & (lane_numbers() >= 4));
    }
    EACH(vector, 2) {
        codes[vector] = bytes >> 4 * vector & 15 * EVERY_BYTE;
        if (p.high.width)
            codes[vector] |= spread_bits(high >> (16 * vector + 4 * (lane_numbers() & 3))) << 4;
    }
}

/* The scales or minima of `count` elements from the start of a block, as a float for each run. */
INLINE void widen_scales(tn__packing p, const tn__host_weights *w, tn__plane plane, int64_t first, int64_t count,
                         float *out) {
    int64_t earlier = first / p.block, blocks = count / p.block, runs = p.block / p.run;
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
        float scale = widened_f16(halves[block]);
        if (runs == 1)
            out[block] = scale;
        EACH(part, runs / LANES) {
            int64_t run = block * runs + (int64_t)part * LANES;
            *(floats *)(out + run) =
                scale * __builtin_convertvector(widened_bytes(factors + earlier * runs + run), floats);
        }
    }
}

/* For each lane of a step, the value of its run. It reads, but does not use, up to three floats past the last. */
INLINE floats spread(const float *of_runs, tn__packing p, size_t step, bool is_half) {
    words runs = {0};
    EACH(lane, LANES) {
        runs[lane] = is_half ? 0 : element_of(p, 0, lane) / p.run;
    }
    return picked(of_runs + step * (size_t)(STEP / p.run), runs);
}
