/* The inner loop of a stencil, for loops_lane.h. */

#define LANES (VECTOR_BYTES / (int64_t)sizeof(T))

/* One vector of each of `lines` lines, of which `width` lanes are stored. */
INLINE void NAME(filter_block)(T *sums, int64_t sums_down, const T *x, int64_t down, const T *weights,
                               const tn__host_filter *filter, int64_t lines, int64_t width) {
    NAME(vector) totals[8] = {0};
    for (int64_t r = 0; r < filter->rows; r++) {
        const T *tap = x + r * filter->down;
        for (int64_t s = 0; s < filter->columns; s++, tap += filter->across, weights += filter->pitch) {
            NAME(vector) weight = *(const NAME(vector) *)weights;
            TN__UNROLL(8)
            for (int64_t i = 0; i < lines; i++)
                totals[i] += *(const NAME(vector) *)(tap + i * down) * weight;
        }
    }
    TN__UNROLL(8)
    for (int64_t i = 0; i < lines; i++) {
        NAME(vector) total = totals[i];
        if (width >= LANES)
            *(NAME(vector) *)(sums + i * sums_down) = total;
        else
            memcpy(sums + i * sums_down, &total, (size_t)width * sizeof(T));
    }
}

/* The last block starts early enough to be whole, and computes some lines again. */
INLINE void NAME(filter_blocks)(const tn__host_plane *sums, const tn__host_plane *x, tn__host_filter filter,
                                int64_t height, int64_t width, int64_t lines) {
    for (int64_t at = 0; at < width; at += LANES) {
        for (int64_t next = 0; next < height; next += lines) {
            int64_t line = next + lines <= height ? next : height - lines;
            NAME(filter_block)
            ((T *)sums->start + line * sums->down + at, sums->down, (const T *)x->start + line * x->down + at, x->down,
             (const T *)filter.weights + at, &filter, lines, width - at);
        }
    }
}

static TARGET void NAME(filter)(const tn__host_plane *sums, const tn__host_plane *x, const tn__host_filter *filter,
                                int64_t height, int64_t width) {
    if (height >= 8)
        NAME(filter_blocks)(sums, x, *filter, height, width, 8);
    else if (height >= 4)
        NAME(filter_blocks)(sums, x, *filter, height, width, 4);
    else
        NAME(filter_blocks)(sums, x, *filter, height, width, 1);
}

#undef LANES
