/* Sliding maxima, the taps that they come from, and their gradient. */

#if MAKES_INPUT

#if WIDTH == 1
#define WINNERS(element) (product_t) memory1[element]
#else
#define WINNERS(element) JOIN(convert_, JOIN(product_t, 4))(*(global const uchar4 *)(memory1 + (element)))
#endif

/* A pixel of x takes the cotangents of the few windows that hold it, wherever it won them. */
INLINE sums_t pooled(PROGRAM_PARAMETERS, index_t pixel, index_t channel) {
    const index_t line = DIVIDE(pixel, image_width), image = DIVIDE(line, image_height);
    const index_t h = line - image * image_height + padding_top, w = pixel - line * image_width + padding_left;
    const index_t reach_down = (tap_rows - 1) * dilation_down, reach_across = (tap_columns - 1) * dilation_across;
    const index_t last_p = min(DIVIDE(h, stride_down), result_height - 1);
    const index_t last_q = min(DIVIDE(w, stride_across), result_width - 1);
    sums_t sums = 0;
    for (index_t p = last_p; p <= last_p && h - p * stride_down <= reach_down; p--) {
        for (index_t q = last_q; q <= last_q && w - q * stride_across <= reach_across; q--) {
            const index_t down = h - p * stride_down, across = w - q * stride_across;
            const index_t r = DIVIDE(down, dilation_down), s = DIVIDE(across, dilation_across);
            const index_t element = ((image * result_height + p) * result_width + q) * channels + channel;
            const sums_t g = ADJACENT(memory0, offset0 + element);
            if (r * dilation_down == down && s * dilation_across == across)
                sums += WINNERS(offset1 + element) == (sums_t)(r * tap_columns + s) ? g : 0;
        }
    }
    return sums;
}

#else

/* The first of the largest wins, or the first NaN. */
INLINE sums_t pooled(PROGRAM_PARAMETERS, index_t pixel, index_t channel) {
    sums_t largest = -INFINITY, winner = -1, x;
    for (index_t r = 0; r < tap_rows; r++) {
        for (index_t s = 0; s < tap_columns; s++) {
            if (!read_patch(PROGRAM, pixel, r, s, channel, &x))
                continue;
            if (MAKES_WINNERS)
                winner = winner < 0 || x > largest || (x != x && largest == largest) ? (sums_t)(r * tap_columns + s)
                                                                                     : winner;
            largest = x > largest || x != x ? x : largest;
        }
    }
    return MAKES_WINNERS ? fmax(winner, (sums_t)0) : largest;
}

#endif

kernel GROUPED void depthwise(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0);
    if (item >= items)
        return;
    const index_t pixel = DIVIDE(item, runs), channel = (item - pixel * runs) * WIDTH;
    JOIN(store, WIDTH)(PROGRAM, 0, pixel, channel, pooled(PROGRAM, pixel, channel));
}
