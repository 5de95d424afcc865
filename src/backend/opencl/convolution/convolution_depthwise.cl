/* A convolution in which each channel has `multiplier` filters of its own. A work-item sums its channels of one pixel,
 * or of one tap. WIDTH is 4 only for a multiplier of 1. */

#if MAKES_WEIGHT

/* Part p takes pixels p, p + parts, and so on. Partial sums are [part, tap, filter]. */
kernel GROUPED void depthwise(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0), part = get_global_id(1);
    if (item >= items)
        return;
    const index_t tap = DIVIDE(item, runs), filter = (item - tap * runs) * WIDTH, r = DIVIDE(tap, tap_columns);
    sums_t sums = 0, x;
    for (index_t pixel = part; pixel < pixels; pixel += parts)
        if (read_patch(PROGRAM, pixel, r, tap - r * tap_columns, filter, &x))
            sums += x * ADJACENT(memory1, offset1 + pixel * filters + filter);
    ((global sums_t *)partials)[(ulong)part * items + item] = sums;
}

kernel GROUPED void add_parts(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0), count = items * WIDTH;
    if (item >= count)
        return;
    product_t total = 0;
    for (index_t part = 0; part < parts; part++)
        total += partials[(ulong)part * count + item];
    store1(PROGRAM, 0, item % filters * (tap_rows * tap_columns) + item / filters, 0, total);
}

#else

INLINE sums_t read_weight(PROGRAM_PARAMETERS, index_t filter, index_t r, index_t s) {
    return SPACED(memory1, offset1 + (filter * tap_rows + r) * tap_columns + s, tap_rows * tap_columns);
}

/* Adds one tap's share to a pixel. */
INLINE sums_t with_tap(PROGRAM_PARAMETERS, sums_t sums, index_t pixel, index_t r, index_t s, index_t channel) {
#if MAKES_INPUT
    const index_t line = DIVIDE(pixel, image_width), image = DIVIDE(line, image_height);
    const index_t down = line - image * image_height + padding_top - r * dilation_down;
    const index_t across = pixel - line * image_width + padding_left - s * dilation_across;
    const index_t p = DIVIDE(down, stride_down), q = DIVIDE(across, stride_across);
    if (p >= result_height || q >= result_width || p * stride_down != down || q * stride_across != across)
        return sums;
    const index_t first = offset0 + ((image * result_height + p) * result_width + q) * filters;
    for (index_t filter = channel * multiplier; filter < (channel + 1) * multiplier; filter++)
        sums += ADJACENT(memory0, first + filter) * read_weight(PROGRAM, filter, r, s);
#else
    sums_t x;
    if (read_patch(PROGRAM, pixel, r, s, channel, &x))
        sums += x * read_weight(PROGRAM, channel, r, s);
#endif
    return sums;
}

kernel GROUPED void depthwise(KERNEL_PARAMETERS) {
    UNPACK;
    const index_t item = get_global_id(0);
    if (item >= items)
        return;
    const index_t pixel = DIVIDE(item, runs), channel = (item - pixel * runs) * WIDTH;
    sums_t sums = 0;
    FOR_TAPS(r, FEW_ROWS, tap_rows)
    FOR_TAPS(s, FEW_COLUMNS, tap_columns)
    sums = with_tap(PROGRAM, sums, pixel, r, s, channel);
    JOIN(store, WIDTH)(PROGRAM, 0, pixel, channel, sums);
}

#endif
