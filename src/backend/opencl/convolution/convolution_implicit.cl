/* The hooks of a convolution's implicit GEMM; see implicit.c. One factor is the matrix of patches of a `source` image,
 * which is y for MAKES_INPUT and else x. Its element is where a pixel's place and a tap's add up to, if that is inside.
 * Coordinates wrap, so one comparison tests both edges.
 *
 * SKIPS is for strides that phases do not take up: a tap then counts only if it lands on a multiple of the stride. */

typedef struct {
    divisor pixels[2];   /* of the image that the patches belong to, or of one phase of it */
    divisor tap_columns; /* in one phase */
    divisor inner;       /* the source's channels in one group */
    divisor stride[2], phases[2];
    ulong source[2], image[2], taps[2], padding[2], dilation[2];
    ulong source_channels, group_channels, group_filters, filters;
} geometry;

typedef struct {
    index_t element, row, column;
    bool absent; /* a tap that this phase lacks */
} place;

#define SIZE(member) ((index_t)g->member)
#define PATCH_OPERAND MAKES_WEIGHT

typedef struct {
    index_t group, phase[2];
} batch_parts;

INLINE batch_parts parts_of(const geometry *g, index_t batch) {
    batch_parts parts = {0, {0, 0}};
    if (PHASED) {
        parts.phase[1] = take_digit(&batch, &g->phases[1]);
        parts.phase[0] = take_digit(&batch, &g->phases[0]);
    }
    parts.group = HAS_GROUPS ? batch : 0;
    return parts;
}

INLINE place at_element(index_t element) {
    const place found = {element, 0, 0, false};
    return found;
}

INLINE place in_source(const geometry *g, index_t image, index_t row, index_t column, index_t channel) {
    const index_t pixel = image * SIZE(source[0]) * SIZE(source[1]) + (SKIPS ? 0 : row * SIZE(source[1]) + column);
    const place found = {pixel * SIZE(source_channels) + channel, row, column, false};
    return found;
}

/* Takes a pixel's place in its phase, along side `d`, off its number. One past the image repeats the one before. */
INLINE index_t take_place(const geometry *g, batch_parts parts, int d, index_t *number) {
    const index_t at = take_digit(number, &g->pixels[d]);
    return PHASED && at * SIZE(phases[d].value) + parts.phase[d] >= SIZE(image[d]) ? at - 1 : at;
}

/* Where the patch of pixel `number` has its first tap. */
INLINE place pixel_place(const geometry *g, batch_parts parts, index_t number) {
    const index_t channel = parts.group * SIZE(inner.value);
    if (POINTWISE)
        return at_element(number * SIZE(source_channels) + channel);
    index_t at[2];
    UNROLL for (int d = 1; d >= 0; d--) {
        index_t lead = parts.phase[d] + SIZE(padding[d]);
        if (PHASED)
            take_digit(&lead, &g->phases[d]);
        at[d] = take_place(g, parts, d, &number);
        at[d] = MAKES_INPUT ? at[d] + lead : at[d] * SIZE(stride[d].value) - lead;
    }
    return in_source(g, number, at[0], at[1], channel);
}

/* Takes apart a number that counts taps and then the source's channels. */
typedef struct {
    index_t step[2]; /* among the taps of the phase */
    index_t tap[2];  /* among all */
    index_t channel;
    bool absent;
} tap_parts;

INLINE tap_parts tap_numbered(const geometry *g, batch_parts parts, index_t number) {
    tap_parts t;
    t.channel = take_digit(&number, &g->inner);
    t.step[1] = take_digit(&number, &g->tap_columns);
    t.step[0] = number;
    EACH(d, 2) {
        index_t lead = parts.phase[d] + SIZE(padding[d]);
        t.tap[d] = PHASED ? take_digit(&lead, &g->phases[d]) + t.step[d] * SIZE(phases[d].value) : t.step[d];
    }
    t.absent = PHASED && (t.tap[0] >= SIZE(taps[0]) || t.tap[1] >= SIZE(taps[1]));
    return t;
}

/* How far an element of a patch is from the first. */
INLINE place tap_place(const geometry *g, batch_parts parts, index_t number) {
    if (POINTWISE)
        return at_element(number);
    const tap_parts t = tap_numbered(g, parts, number);
    const index_t down = t.step[0] * SIZE(dilation[0]), across = t.step[1] * SIZE(dilation[1]);
    place found = in_source(g, 0, MAKES_INPUT ? -down : down, MAKES_INPUT ? -across : across, t.channel);
    found.absent = t.absent;
    return found;
}

INLINE index_t filter_size(const geometry *g) { return SIZE(taps[0]) * SIZE(taps[1]) * SIZE(group_channels); }

INLINE place mn_place(const geometry *g, int operand, index_t batch, index_t mn) {
    const batch_parts parts = parts_of(g, batch);
    const index_t first_filter = parts.group * SIZE(group_filters);
    if (operand == PATCH_OPERAND)
        return MAKES_WEIGHT ? tap_place(g, parts, mn) : pixel_place(g, parts, mn);
    if (MAKES_INPUT)
        return at_element(first_filter * filter_size(g) + mn);
    return at_element((first_filter + mn) * (MAKES_WEIGHT ? 1 : filter_size(g)));
}

INLINE place k_place(const geometry *g, int operand, index_t batch, index_t k) {
    const batch_parts parts = parts_of(g, batch);
    if (operand == PATCH_OPERAND)
        return MAKES_WEIGHT ? pixel_place(g, parts, k) : tap_place(g, parts, k);
    if (!MAKES_INPUT || POINTWISE)
        return at_element(k * (MAKES_WEIGHT ? SIZE(filters) : MAKES_INPUT ? SIZE(group_channels) : 1));
    const tap_parts t = tap_numbered(g, parts, k);
    place found = at_element(t.channel * filter_size(g) + (t.tap[0] * SIZE(taps[1]) + t.tap[1]) * SIZE(group_channels));
    found.absent = t.absent;
    return found;
}

INLINE bool locate(const geometry *g, int operand, place at_mn, place at_k, index_t *element) {
    *element = at_mn.element + at_k.element;
    if (operand != PATCH_OPERAND || POINTWISE)
        return !at_k.absent;
    index_t row = at_mn.row + at_k.row, column = at_mn.column + at_k.column;
    bool lands = !at_k.absent;
    if (SKIPS) {
        lands &= (row | column) <= (index_t)-1 / 2;
        lands &= (take_digit(&row, &g->stride[0]) | take_digit(&column, &g->stride[1])) == 0;
        *element += (row * SIZE(source[1]) + column) * SIZE(source_channels);
    }
    return lands & (row < SIZE(source[0])) & (column < SIZE(source[1]));
}

INLINE void result_point(const geometry *g, index_t *batch, index_t *row, index_t *column) {
    const batch_parts parts = parts_of(g, *batch);
    *batch = 0;
    if (MAKES_WEIGHT) {
        index_t tap = *column;
        *column = take_digit(&tap, &g->inner);
        *row = (parts.group * SIZE(group_filters) + *row) * SIZE(taps[0]) * SIZE(taps[1]) + tap;
        return;
    }
    *column += parts.group * (MAKES_INPUT ? SIZE(group_channels) : SIZE(group_filters));
    if (PHASED) {
        const index_t across = take_place(g, parts, 1, row) * SIZE(phases[1].value) + parts.phase[1];
        const index_t down = take_place(g, parts, 0, row) * SIZE(phases[0].value) + parts.phase[0];
        *row = (*row * SIZE(image[0]) + down) * SIZE(image[1]) + across;
    }
}
