/* Puts or joins values into a target, with one work-item for LANES values that share an index. Where indices repeat,
 * one of their work-items acts for all, so the result does not depend on timing. METHOD says how it finds the others.
 */

#define SEARCHED 0 /* it looks through its whole line */
#define SORTED 1   /* `index` holds the line's indices in order, and `order` where each came from */
#define ATOMIC 2   /* it need not: integers add up to the same in any order */

/* A run of more than LONG_RUN takes the BLOCKs that lie wholly in it from `blocks`, which an earlier launch joins side
 * by side. That is [outer, length / BLOCK, inner]. */
#define ARRAYS                                                                                                         \
    global const place_t *index, ulong index_offset, global const element_t *values, ulong values_offset,              \
        global element_t *target, ulong target_offset, global const long *order, ulong order_offset,                   \
        global value_t *blocks, ulong blocks_offset

#define FIND_LINE                                                                                                      \
    const index_t inner = spread * LANES, line = outer * index_outer_stride + lane * index_lane_stride;                \
    index += index_offset + line;                                                                                      \
    order += order_offset + line;                                                                                      \
    values += values_offset + outer * length * inner + lane;                                                           \
    blocks += blocks_offset + outer * (length / BLOCK) * inner + lane

#define INDEX(k) index[(k)*index_stride]
#define VALUE(k, l) values[(METHOD == SORTED ? (index_t)order[(k)*index_stride] : (k)) * inner + (l)*spread]

/* Joins TERM(k, l) to `sums` for k from `first` to `end - 1`, in batches whose loads overlap. */
#define BATCH (LANES == 1 ? 8 : 4)
#define JOIN_RUN(TERM, first, end)                                                                                     \
    for (index_t k = first; k < (end); k += BATCH) {                                                                   \
        value_t batch[BATCH][LANES];                                                                                   \
        EACH(i, BATCH)                                                                                                 \
            EACH(l, LANES)                                                                                             \
                batch[i][l] = TERM(min(k + i, (end)-1), l);                                                            \
        EACH(i, BATCH)                                                                                                 \
            EACH(l, LANES)                                                                                             \
                sums[l] = k + i < (end) ? joined(sums[l], batch[i][l]) : sums[l];                                      \
    }
#define WIDE_VALUE(k, l) widened(VALUE(k, l))
#define BLOCK_SUM(k, l) blocks[(k)*inner + (l)*spread]

#if METHOD == SORTED && JOINS
kernel GROUPED void join_blocks(KERNEL_PARAMETERS, ARRAYS) {
    UNPACK;
    const index_t id = (index_t)get_group_id(0) * GROUP + (index_t)get_local_id(0), each = length / BLOCK;
    if (id >= count / length * each)
        return;
    const index_t slice = DIVIDE(id, spread), lane = id - slice * spread, outer = slice / each, block = slice % each;
    FIND_LINE;
    if (INDEX(block * BLOCK) != INDEX(block * BLOCK + BLOCK - 1) || INDEX(block * BLOCK) >= target_length)
        return;
    value_t sums[LANES];
    EACH(l, LANES)
        sums[l] = WIDE_VALUE(block * BLOCK, l);
    JOIN_RUN(WIDE_VALUE, block * BLOCK + 1, block * BLOCK + BLOCK)
    EACH(l, LANES)
        BLOCK_SUM(block, l) = sums[l];
}
#endif

/* What the sort takes: an index that is skipped goes last, and no other needs more bits than the target's length. */
#if METHOD == SORTED
kernel GROUPED void narrow_indices(index_t count, ulong limit, global const long *index, ulong index_offset,
                                   global place_t *places, ulong places_offset) {
    if (get_global_id(0) < count)
        places[places_offset + get_global_id(0)] = min((ulong)index[index_offset + get_global_id(0)], limit);
}
#endif

/* Adds to a little-endian integer of one or two words. */
INLINE void add_atomically(global uint *words, ulong value) {
    const uint low = value, carry = atomic_add(words, low) > ~low, high = (value >> 32) + carry;
    if (sizeof(element_t) == 8 && high)
        atomic_add(words + 1, high);
}

kernel GROUPED void scatter(KERNEL_PARAMETERS, ARRAYS) {
    UNPACK;
    const index_t id = (index_t)get_group_id(0) * GROUP + (index_t)get_local_id(0);
    if (id >= count)
        return;
    const index_t slice = DIVIDE(id, spread), lane = id - slice * spread;
    const index_t outer = DIVIDE(slice, length), own = slice - outer * length;
    FIND_LINE;
    const place_t place = INDEX(own);
    if (place >= target_length)
        return;
    target += target_offset + (outer * target_length + (index_t)place) * inner + lane;

#if METHOD == ATOMIC
    EACH(l, LANES)
        add_atomically((global uint *)(target + l * spread), VALUE(own, l));
#elif !JOINS
    for (index_t k = own + 1; k < (METHOD == SORTED ? min(own + 2, length) : length); k++)
        if (INDEX(k) == place)
            return;
    EACH(l, LANES)
        target[l * spread] = VALUE(own, l);
#else
    for (index_t k = METHOD == SORTED ? max(own, (index_t)1) - 1 : 0; k < own; k++)
        if (INDEX(k) == place)
            return;
    value_t sums[LANES];
    EACH(l, LANES)
        sums[l] = widened(target[l * spread]);
#if METHOD == SORTED
    /* The end of the run is found first, in steps that grow and then shrink. */
    index_t end = own + 1, step = 1, next = own;
    for (; step <= length - end && INDEX(end + step - 1) == place; step *= 2)
        end += step;
    while (step /= 2)
        end += step <= length - end && INDEX(end + step - 1) == place ? step : 0;
    if (end - own > LONG_RUN) {
        const index_t first_block = (own + BLOCK - 1) / BLOCK;
        JOIN_RUN(WIDE_VALUE, own, first_block * BLOCK)
        JOIN_RUN(BLOCK_SUM, first_block, end / BLOCK)
        next = end / BLOCK * BLOCK;
    }
    JOIN_RUN(WIDE_VALUE, next, end)
#else
    for (index_t k = own; k < length; k++)
        if (INDEX(k) == place)
            EACH(l, LANES)
                sums[l] = joined(sums[l], WIDE_VALUE(k, l));
#endif
    EACH(l, LANES)
        target[l * spread] = narrowed(sums[l]);
#endif
}
