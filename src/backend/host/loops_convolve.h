/* The inner loop of a direct convolution in f32, for loops_template.h. A few pixels keep their sums for one or two
 * vectors of filters in registers, through all the taps and channels. */

enum { FILTER_LANES = VECTOR_BYTES / sizeof(float), MOST_PIXELS = 8 };

/* The weights of one vector of filters, within their panel. */
INLINE const float *weights_at(const tn__host_bank *bank, int64_t filter) {
    return bank->weights + filter / TN__HOST_GROUP * bank->panel + filter % TN__HOST_GROUP;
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
#pragma GCC unroll 8
                for (int64_t i = 0; i < pixels; i++) {
                    floats value = tap[i * step] - (floats){0};
                    totals[i][0] = MULTIPLY_ADD(value, low, totals[i][0]);
                    if (vectors > 1)
                        totals[i][1] = MULTIPLY_ADD(value, high, totals[i][1]);
                }
            }
        }
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < pixels; i++) {
#pragma GCC unroll 2
        for (int64_t v = 0; v < vectors; v++) {
            int64_t filter = first + v * FILTER_LANES;
            floats total = totals[i][v];
            if (filter + FILTER_LANES <= bank->filters)
                *(vector_f32 *)(sums + i * bank->filters + filter) = total;
            else
                memcpy(sums + i * bank->filters + filter, &total, (size_t)(bank->filters - filter) * sizeof(float));
        }
    }
}

/* Blocks of `most` pixels, then of four and of one. Those of four may start early, and compute some pixels again. */
INLINE void convolve_pixels(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t first,
                            int64_t count, int64_t most, int64_t vectors) {
    enum { FEW = 4 };
    for (int64_t next = 0, left; (left = count - next) > 0;) {
        int64_t pixels = count >= most && left > FEW && (left > 2 * FEW || left <= most) ? most
                         : count >= FEW                                                  ? FEW
                                                                                         : 1;
        int64_t at = tn__min(next, count - pixels);
        if (pixels == most)
            convolve_block(sums + at * bank->filters, x + at * step, step, bank, first, most, vectors);
        else if (pixels == FEW)
            convolve_block(sums + at * bank->filters, x + at * step, step, bank, first, FEW, vectors);
        else
            convolve_block(sums + at * bank->filters, x + at * step, step, bank, first, 1, vectors);
        next += pixels;
    }
}

static TARGET void convolve(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t count) {
    int64_t first = 0;
    for (; first + FILTER_LANES < bank->filters; first += 2 * (int64_t)FILTER_LANES)
        convolve_pixels(sums, x, step, bank, first, count, 6, 2);
    if (first < bank->filters)
        convolve_pixels(sums, x, step, bank, first, count, MOST_PIXELS, 1);
}
