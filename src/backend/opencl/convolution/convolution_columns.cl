/* A convolution with one filter for each channel, a stride of 1 down the image, and many taps. A work-item sums a
 * column of PIXELS pixels, so each element that it loads serves up to TAP_ROWS of them. The gradient of x runs as such
 * a convolution of y, with the taps in reverse. */

INLINE product_t tap_of(PROGRAM_PARAMETERS, index_t channel, index_t r, index_t s) {
    const index_t taps = TAP_ROWS * tap_columns, tap = r * tap_columns + s;
    return WIDEN(memory1[offset1 + channel * taps + (MAKES_INPUT ? taps - 1 - tap : tap)]);
}

#if HAS_TABLE
/* Makes `table`, the weight as [tap_columns, TAP_ROWS, channels], where neighbouring work-items read neighbours. */
kernel GROUPED void arrange_weight(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0), slot = item / channels;
    if (slot < TAP_ROWS * tap_columns)
        table[item] = tap_of(PROGRAM, item % channels, slot % TAP_ROWS, slot / TAP_ROWS);
}
#define WEIGHT(r, s) (*(global const sums_t *)(table + ((s)*TAP_ROWS + (r)) * channels + channel))
#else
#define WEIGHT(r, s) tap_of(PROGRAM, 0, r, s)
#endif

kernel GROUPED void filter_columns(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0);
    if (item >= items)
        return;
    const index_t column = DIVIDE(item, runs), channel = (item - column * runs) * WIDTH;
    const index_t band = DIVIDE(column, result_width), q = column - band * result_width;
    const index_t image = DIVIDE(band, bands), p = (band - image * bands) * PIXELS;
    const index_t top = p - padding_top, pitch = image_width * channels;
    sums_t sums[PIXELS] = {0};
    for (index_t s = 0; s < tap_columns; s++) {
        const index_t w = q * stride_across - padding_left + s * dilation_across;
        const index_t height = w < image_width ? image_height : 0;
        const index_t first = offset0 + (image * image_height + top) * pitch + w * channels + channel;
        sums_t x[PIXELS + TAP_ROWS - 1];
        EACH(k, PIXELS + TAP_ROWS - 1) {
            x[k] = top + k < height ? ADJACENT(memory0, first + k * pitch) : 0;
            const int r = k - (PIXELS - 1);
            if (r >= 0) {
                const sums_t weight = WEIGHT(r, s);
                EACH(i, PIXELS)
                    sums[i] = mad(x[r + i], weight, sums[i]);
            }
        }
    }
    EACH(i, PIXELS)
        if (p + i < result_height)
            JOIN(store, WIDTH)(PROGRAM, 0, (image * result_height + p + i) * result_width + q, channel, sums[i]);
}
