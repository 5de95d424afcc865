/* The inner loop of a direct convolution in f32, for loops_template.h. A few pixels keep their sums for one or two
 * vectors of filters in registers, through all the taps and channels. */

enum { FILTER_LANES = VECTOR_BYTES / sizeof(float), MOST_PIXELS = 8 };

/* The weights of one vector of filters, within their panel. */
INLINE const float *weights_at(const tn__host_bank *bank, int64_t filter) {
    return bank->weights + filter / TN__HOST_GROUP * bank->panel + filter % TN__HOST_GROUP;
}

/* Fewer than a vector's lanes. A call to memcpy would keep the sums out of registers. */
INLINE void store_some(float *to, floats values, int64_t count) {
    float lanes[FILTER_LANES];
    memcpy(lanes, &values, sizeof values);
    TN__UNROLL(4)
    for (int64_t run = FILTER_LANES / 2, at = 0; run > 0; run /= 2) {
        if (count & run)
            memcpy(to + at, lanes + at, (size_t)run * sizeof(float));
        at += count & run;
    }
}

INLINE void convolve_block(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t first,
                           int64_t pixels, int64_t vectors) {
    floats totals[MOST_PIXELS][2] = {0};
    const float *weights = weights_at(bank, first);
    int64_t second = weights_at(bank, first + FILTER_LANES) - weights;
    for (int64_t r = 0; r < bank->rows; r++) {
        for (int64_t s = 0; s < bank->runs; s++) {
            const float *tap = x + r * bank->down + s * bank->across, *end = tap + bank->run;
            for (; tap < end; tap++, weights += TN__HOST_GROUP) {
                floats low = *(const vector_f32 *)weights,
                       high = *(const vector_f32 *)(weights + (vectors > 1 ? second : 0));
                TN__UNROLL(8)
                for (int64_t i = 0; i < pixels; i++) {
                    floats value = tap[i * step] - (floats){0};
                    totals[i][0] = MULTIPLY_ADD(value, low, totals[i][0]);
                    if (vectors > 1)
                        totals[i][1] = MULTIPLY_ADD(value, high, totals[i][1]);
                }
            }
        }
    }
    TN__UNROLL(8)
    for (int64_t i = 0; i < pixels; i++) {
        TN__UNROLL(2)
        for (int64_t v = 0; v < vectors; v++) {
            int64_t filter = first + v * FILTER_LANES;
            floats total = totals[i][v];
            SETTLE(total);
            if (filter + FILTER_LANES <= bank->filters)
                *(vector_f32 *)(sums + i * bank->filters + filter) = total;
            else
                store_some(sums + i * bank->filters + filter, total, bank->filters - filter);
        }
    }
}

/* Each shape of block is a function of its own. In a larger one GCC keeps the sums in memory. */
typedef void block_convolution(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t first);
#define CONVOLVE_BLOCK(pixels, vectors)                                                                                \
    static TARGET __attribute__((noinline)) void convolve_##pixels##_by_##vectors(                                     \
        float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t first) {                         \
        convolve_block(sums, x, step, bank, first, pixels, vectors);                                                   \
    }
CONVOLVE_BLOCK(8, 1)
CONVOLVE_BLOCK(4, 1)
CONVOLVE_BLOCK(1, 1)
CONVOLVE_BLOCK(6, 2)
CONVOLVE_BLOCK(4, 2)
CONVOLVE_BLOCK(1, 2)

/* Blocks of `most` pixels, then of four and of one. Those of four may start early, and compute some pixels again. */
INLINE void convolve_pixels(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t first,
                            int64_t count, int64_t most, block_convolution *const blocks[3]) {
    enum { FEW = 4 };
    for (int64_t next = 0, left; (left = count - next) > 0;) {
        int64_t pixels = count >= most && left > FEW && (left > 2 * FEW || left <= most) ? most
                         : count >= FEW                                                  ? FEW
                                                                                         : 1;
        int64_t at = tn__min(next, count - pixels);
        blocks[pixels == most ? 0 : pixels == FEW ? 1 : 2](sums + at * bank->filters, x + at * step, step, bank, first);
        next += pixels;
    }
}

static TARGET void convolve(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t count) {
    static block_convolution *const wide[] = {convolve_6_by_2, convolve_4_by_2, convolve_1_by_2};
    static block_convolution *const narrow[] = {convolve_8_by_1, convolve_4_by_1, convolve_1_by_1};
    int64_t first = 0;
    for (; first + FILTER_LANES < bank->filters; first += 2 * (int64_t)FILTER_LANES)
        convolve_pixels(sums, x, step, bank, first, count, 6, wide);
    if (first < bank->filters)
        convolve_pixels(sums, x, step, bank, first, count, MOST_PIXELS, narrow);
}
