/* One pass of a radix sort, which orders each line by a byte of its keys. A first launch counts the digits of each
 * tile, into ends[line, digit, tile]. A cumulative sum turns those into where each tile's share of each digit ends. The
 * last launch sorts each tile in local memory, so that it writes whole runs. The elements themselves move, and their
 * positions only if those are asked for. */

#define DIGITS 256

#define PASS                                                                                                           \
    index_t length, index_t inner, index_t tiles, uint shift, uint descending, global const bits_t *x, ulong x_offset, \
        global index_t *ends, ulong ends_offset

#define FIND_TILE                                                                                                      \
    const uint id = get_local_id(0);                                                                                   \
    const index_t line = (index_t)get_group_id(0) / tiles, number = (index_t)get_group_id(0) % tiles;                  \
    const index_t origin = element_at(line, number * TILE, length, inner);                                             \
    const uint count = min(length - number * TILE, (index_t)TILE);                                                     \
    sort_key items[ITEMS];                                                                                             \
    EACH(i, ITEMS)                                                                                                     \
        items[i] = x[x_offset + origin + min(i * GROUP + id, count - 1) * inner];                                      \
    ends += ends_offset + line * DIGITS * tiles + number

#define DIGIT(bits) ((uint)(key_of(bits, descending) >> shift) & (DIGITS - 1))

kernel GROUPED void count_digits(PASS) {
    local uint counts[DIGITS];
    FIND_TILE;
    for (uint digit = id; digit < DIGITS; digit += GROUP)
        counts[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS)
        if (i * GROUP + id < count)
            atomic_inc(&counts[DIGIT(items[i])]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint digit = id; digit < DIGITS; digit += GROUP)
        ends[digit * tiles] = counts[digit];
}

/* It writes the `out_length` places from `first` on. The last pass gives positions as i64, and may keep its values. */
kernel GROUPED void deal_digits(PASS, uint bits, uint is_labelled, global const index_t *labels, ulong labels_offset,
                                global bits_t *values, ulong values_offset, global index_t *positions,
                                ulong positions_offset, index_t first, index_t out_length, index_t out_inner,
                                uint is_last) {
    local Tile tile;
    local index_t moves[DIGITS]; /* from a cell to its place in the line */
    FIND_TILE;
    index_t carried[ITEMS];
    EACH(i, ITEMS) {
        const uint cell = min(i * GROUP + id, count - 1);
        carried[i] = CARRIES && is_labelled ? labels[labels_offset + origin + cell * inner] : number * TILE + cell;
    }
    for (uint digit = id; digit < DIGITS; digit += GROUP)
        moves[digit] = ends[digit * tiles];
    EACH(i, ITEMS) {
        tile.bits[i * GROUP + id] = items[i];
        if (CARRIES)
            tile.payloads[i * GROUP + id] = carried[i];
    }
    sort_tile(&tile, count, shift, bits, descending);

    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id;
        items[i] = tile.bits[cell];
        if (cell < count && (cell + 1 == count || DIGIT(tile.bits[cell + 1]) != DIGIT(items[i])))
            moves[DIGIT(items[i])] -= cell + 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t out_origin = element_at(line, 0, out_length, out_inner);
    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id;
        const index_t place = moves[DIGIT(items[i])] + cell - first, to = out_origin + place * out_inner;
        if (cell >= count || place >= out_length)
            continue;
        if (GIVES_VALUES || !is_last)
            values[values_offset + to] = items[i];
        if (CARRIES && is_last)
            ((global long *)positions)[positions_offset + to] = tile.payloads[cell];
        else if (CARRIES)
            positions[positions_offset + to] = tile.payloads[cell];
    }
}
