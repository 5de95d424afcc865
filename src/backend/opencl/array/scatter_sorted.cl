/* A scatter whose indices were sorted: `places` holds each line's in order, and `order` where each came from. A
 * work-item takes the runs of one place that start in its CHUNK of a line.
 *
 * A run of more than LONG_RUN takes the BLOCKs that lie wholly in it from `blocks`, which an earlier launch joins side
 * by side. That is [outer, length / BLOCK, inner]. */
#define SORTED                                                                                                         \
    global const place_t *places, ulong places_offset, global const long *order, ulong order_offset,                   \
        global Terms *blocks, ulong blocks_offset

/* Each line has `pieces` work-items, and this one starts at the value `own`. */
#define FIND_PIECE(pieces, SIZE)                                                                                       \
    const index_t id = (index_t)get_group_id(0) * GROUP + (index_t)get_local_id(0), slice = DIVIDE(id, vectors);       \
    const index_t lane = (id - slice * vectors) * LANES, outer = DIVIDE(slice, pieces),                                \
                  own = (slice - outer * pieces) * SIZE;                                                               \
    if (outer >= outers)                                                                                               \
        return;                                                                                                        \
    const Line line = line_at(PROGRAM, outer, lane);                                                                   \
    places += places_offset + line.index;                                                                              \
    order += order_offset + line.index;                                                                                \
    blocks += blocks_offset + outer * block_count * vectors + lane / LANES

#define PLACE(k) ((k) < length ? (index_t)places[(k)*index_stride] : target_length)
#define SOURCE(k) (index_t) order[min(k, length - 1) * index_stride]
#define SORTED_VALUE(k) VALUE(SOURCE(k))
#define BLOCK_SUM(k) blocks[(k)*vectors]

/* Joins TERM(k) to `sums` for k from `first` to `end - 1`, in batches whose loads overlap. */
#define JOIN_RUN(TERM, first, end)                                                                                     \
    for (index_t k = first; k < (end); k += CHUNK) {                                                                   \
        Terms batch[CHUNK];                                                                                            \
        EACH(i, CHUNK)                                                                                                 \
            batch[i] = TERM(min(k + i, (end)-1));                                                                      \
        EACH(i, CHUNK)                                                                                                 \
            if (k + i < (end))                                                                                         \
                sums = joined_terms(sums, batch[i]);                                                                   \
    }

kernel GROUPED void join_blocks(KERNEL_PARAMETERS, SORTED) {
    UNPACK;
    FIND_PIECE(block_count, BLOCK);
    if (PLACE(own) != PLACE(own + BLOCK - 1) || PLACE(own) == target_length)
        return;
    Terms sums = SORTED_VALUE(own);
    JOIN_RUN(SORTED_VALUE, own + 1, own + BLOCK)
    BLOCK_SUM(own / BLOCK) = sums;
}

kernel GROUPED void scatter_sorted(KERNEL_PARAMETERS, SORTED, FAULTS) {
    UNPACK;
    FIND_PIECE(chunks, CHUNK);
    index_t at[CHUNK + 1], sources[CHUNK];
    EACH(i, CHUNK + 1)
        at[i] = PLACE(own + i);
    EACH(i, CHUNK)
        sources[i] = SOURCE(own + i);
    if (own + CHUNK >= length && PLACE(length - 1) == target_length)
        NOTE_SKIPPED;

    Terms terms[CHUNK];
    EACH(i, CHUNK)
        terms[i] = VALUE(sources[i]);
    const index_t before = own && !PUTS ? PLACE(own - 1) : target_length;
#define ACTS(i) (at[i] < target_length && at[i] != before)
#define STARTS(i) (i == 0 || at[i] != at[max(i - 1, 0)])
    EACH(i, CHUNK)
        if (ACTS(i) && STARTS(i))
            terms[i] = joined_terms(load_terms(RESULT(at[i])), terms[i]);
    EACH(i, CHUNK) {
        if (!STARTS(i))
            terms[i] = joined_terms(terms[max(i - 1, 0)], terms[i]);
        if (ACTS(i) && at[i] != at[i + 1])
            store_terms(RESULT(at[i]), terms[i]);
    }

#if !PUTS
    /* The last run may go on. Its end is found first: among the next few, or in steps that grow and then shrink. */
    const index_t place = at[CHUNK - 1];
    if (!ACTS(CHUNK - 1) || at[CHUNK] != place)
        return;
    Terms sums = terms[CHUNK - 1];
    index_t next = own + CHUNK, end = next, step = CHUNK;
    EACH(i, CHUNK)
        end += PLACE(next + i) == place;
    if (end == next + CHUNK) {
        for (; PLACE(end + step - 1) == place; step *= 2)
            end += step;
        while (step /= 2)
            end += PLACE(end + step - 1) == place ? step : 0;
    }
    if (end - next > LONG_RUN) {
        const index_t first_block = (next + BLOCK - 1) / BLOCK;
        JOIN_RUN(SORTED_VALUE, next, first_block * BLOCK)
        JOIN_RUN(BLOCK_SUM, first_block, end / BLOCK)
        next = end / BLOCK * BLOCK;
    }
    JOIN_RUN(SORTED_VALUE, next, end)
    store_terms(RESULT(place), sums);
#endif
}
