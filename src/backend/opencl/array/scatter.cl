/* Puts or adds values into a target, with one work-item for LANES values that share an index. Where indices repeat, one
 * of their work-items acts for all, so the result does not depend on timing. METHOD says how it finds the others. */

#define SEARCHED 0 /* it looks through its whole line */
#define SORTED 1   /* `order` holds the positions that sort the line */
#define ATOMIC 2   /* it need not: integers add up to the same in any order */

/* Adds to a little-endian integer of one or two words. */
INLINE void add_atomically(global uint *words, ulong value) {
    const uint low = value, carry = atomic_add(words, low) > ~low, high = (value >> 32) + carry;
    if (sizeof(element_t) == 8 && high)
        atomic_add(words + 1, high);
}

kernel GROUPED void scatter(KERNEL_PARAMETERS, global const long *index, ulong index_offset,
                            global const element_t *values, ulong values_offset, global element_t *target,
                            ulong target_offset, global const long *order, ulong order_offset) {
    UNPACK;
    const index_t id = (index_t)get_group_id(0) * GROUP + (index_t)get_local_id(0);
    if (id >= count)
        return;
    const index_t slice = DIVIDE(id, spread), lane = id - slice * spread, inner = spread * LANES;
    const index_t outer = DIVIDE(slice, length), own = slice - outer * length;
    const index_t line = outer * index_outer_stride + lane * index_lane_stride;
    index += index_offset + line;
    order += order_offset + line;
    values += values_offset + outer * length * inner + lane;

#define POSITION(k) (METHOD == SORTED ? (index_t)order[(k)*index_stride] : (k))
#define INDEX(k) index[POSITION(k) * index_stride]
#define VALUE(k, l) values[POSITION(k) * inner + (l)*spread]
    const long place = INDEX(own);
    if (place < 0)
        return;
    target += target_offset + (outer * target_length + (index_t)place) * inner + lane;

#if METHOD == ATOMIC
    EACH(l, LANES)
        add_atomically((global uint *)(target + l * spread), VALUE(own, l));
#elif !ADD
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
    /* The end of the run is found first, in steps that grow and then shrink, so that its loads can overlap. */
    index_t last = own, step = 1;
    for (; step < length - last && INDEX(last + step) == place; step *= 2)
        last += step;
    while (step /= 2)
        last += step < length - last && INDEX(last + step) == place ? step : 0;
    enum { BATCH = 16 / LANES };
    index_t k = own;
    for (; k + BATCH <= last; k += BATCH) {
        element_t batch[BATCH][LANES];
        EACH(i, BATCH)
            EACH(l, LANES)
                batch[i][l] = VALUE(k + i, l);
        EACH(i, BATCH)
            EACH(l, LANES)
                sums[l] = added(sums[l], batch[i][l]);
    }
    for (; k <= last; k++)
        EACH(l, LANES)
            sums[l] = added(sums[l], VALUE(k, l));
#else
    for (index_t k = own; k < length; k++)
        if (INDEX(k) == place)
            EACH(l, LANES)
                sums[l] = added(sums[l], VALUE(k, l));
#endif
    EACH(l, LANES)
        target[l * spread] = narrowed(sums[l]);
#endif
}
