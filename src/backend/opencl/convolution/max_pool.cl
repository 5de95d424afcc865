/* Sliding maxima, the taps that they come from, and their gradient. */

#if MAKES_INPUT

#if WIDTH == 1
#define WINNERS(element) (product_t) memory1[element]
#else
#define WINNERS(element) JOIN(convert_, JOIN(product_t, 4))(*(global const uchar4 *)(memory1 + (element)))
#endif

/* A pixel of x takes the cotangents of the few windows that hold it, wherever it won them. The loops count upwards:
 * NVIDIA's compiler ends one early that counts down until it wraps. */
INLINE sums_t pooled(PROGRAM_PARAMETERS, index_t pixel, index_t channel) {
    const index_t line = DIVIDE(pixel, image_width), image = DIVIDE(line, image_height);
    const index_t h = line - image * image_height + padding_top, w = pixel - line * image_width + padding_left;
    const index_t reach_down = (tap_rows - 1) * dilation_down, reach_across = (tap_columns - 1) * dilation_across;
    const index_t last_p = min(DIVIDE(h, stride_down), result_height - 1);
    const index_t last_q = min(DIVIDE(w, stride_across), result_width - 1);
    sums_t sums = 0;
    FOR_TAPS(i, FEW_ROWS, DIVIDE(reach_down, stride_down) + 1) {
        FOR_TAPS(j, FEW_COLUMNS, DIVIDE(reach_across, stride_across) + 1) {
            const index_t p = last_p - min(i, last_p), q = last_q - min(j, last_q);
            const index_t down = h - p * stride_down, across = w - q * stride_across;
            const index_t r = DIVIDE(down, dilation_down), s = DIVIDE(across, dilation_across);
            const index_t element = ((image * result_height + p) * result_width + q) * channels + channel;
            const bool holds = i <= last_p && j <= last_q && down <= reach_down && across <= reach_across &&
                               r * dilation_down == down && s * dilation_across == across;
            const sums_t g = ADJACENT(memory0, offset0 + element), winners = WINNERS(offset1 + element);
            sums += winners == (sums_t)(holds ? (product_t)(r * tap_columns + s) : -1) ? g : 0;
        }
    }
    return sums;
}

#else

/* The first of the largest wins, or the first NaN. */
INLINE sums_t pooled(PROGRAM_PARAMETERS, index_t pixel, index_t channel) {
    sums_t largest = -INFINITY, winner = -1, x;
    FOR_TAPS(r, FEW_ROWS, tap_rows) {
        FOR_TAPS(s, FEW_COLUMNS, tap_columns) {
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
