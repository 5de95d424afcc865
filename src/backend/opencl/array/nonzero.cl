/* Stream compaction. A group takes a segment of the vector, and a work-item ITEMS neighbours at a time. One launch
 * counts the true elements of each segment, unless there is only one. The next adds up the counts before its own, and
 * writes each tile's positions through local memory, so that neighbours write neighbours. */

#define ITEMS 16
#define TILE (GROUP * ITEMS)

#define SEGMENTS                                                                                                       \
    index_t length, index_t segment_length, global const uchar *chosen, ulong chosen_offset, global index_t *counts,   \
        ulong counts_offset

/* A bit for each true element from `at` on. */
INLINE uint chosen_bits(global const uchar *chosen, index_t at, index_t stop) {
    uint bits = 0;
    if (ALIGNED && at + ITEMS <= stop) {
        /* The product gathers the top bit of each byte, which is set if the byte is not zero. */
        const uint4 words = *(global const uint4 *)(chosen + at);
        const uint4 fours = ((((words & 0x7f7f7f7fU) + 0x7f7f7f7fU) | words) & 0x80808080U) * 0x204081U >> 28;
        return fours.x | fours.y << 4 | fours.z << 8 | fours.w << 12;
    }
    for (uint i = 0; i < ITEMS && at + i < stop; i++)
        bits |= (uint)(chosen[at + i] != 0) << i;
    return bits;
}

kernel GROUPED void count_chosen(SEGMENTS) {
    local index_t exchange[2 * GROUP];
    const index_t start = get_group_id(0) * segment_length, stop = min(start + segment_length, length);
    index_t count = 0, total;
    for (index_t at = start + get_local_id(0) * ITEMS; at < stop; at += TILE)
        count += popcount(chosen_bits(chosen + chosen_offset, at, stop));
    group_prefix(exchange, count, &total);
    if (get_local_id(0) == 0)
        counts[counts_offset + get_group_id(0)] = total;
}

kernel GROUPED void write_chosen(SEGMENTS, global long *positions, ulong positions_offset, index_t room) {
    local index_t exchange[2 * GROUP];
    local ushort cells[TILE];
    const uint id = get_local_id(0);
    const index_t start = get_group_id(0) * segment_length, stop = min(start + segment_length, length);
    index_t earlier = 0, next, count;
    for (uint segment = id; segment < get_group_id(0); segment += GROUP)
        earlier += counts[counts_offset + segment];
    group_prefix(exchange, earlier, &next);

    for (index_t tile = start; tile < stop; tile += TILE) {
        const uint bits = chosen_bits(chosen + chosen_offset, tile + id * ITEMS, stop);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint cell = group_prefix(exchange, popcount(bits), &count);
        EACH(i, ITEMS)
            if (bits >> i & 1)
                cells[cell++] = id * ITEMS + i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (cell = id; cell < count && next + cell < room; cell += GROUP)
            positions[positions_offset + next + cell] = tile + cells[cell];
        next += count;
    }
}
