/* A scatter of many lines along memory, with a group for each. It sorts a tile of indices in local memory, together
 * with their values, and the work-item that holds the start of a run of one index takes the run in order. */

kernel GROUPED void scatter_tiles(index_t length, uint target_length, uint bits, index_t index_pitch,
                                  global const long *index, ulong index_offset, global const element_t *values,
                                  ulong values_offset, global element_t *target, ulong target_offset) {
    local Tile tile;
    const uint id = get_local_id(0);
    index += index_offset + get_group_id(0) * index_pitch;
    values += values_offset + get_group_id(0) * length;
    target += target_offset + get_group_id(0) * target_length;
    for (index_t start = 0; start < length; start += TILE) {
        const uint count = min(length - start, (index_t)TILE);
        EACH(i, ITEMS) {
            const index_t at = start + min(i * GROUP + id, count - 1);
            tile.bits[i * GROUP + id] = min((ulong)index[at], (ulong)target_length);
            tile.payloads[i * GROUP + id] = values[at];
        }
        sort_tile(&tile, count, 0, bits, false);

        const uint end = min((id + 1) * ITEMS, count);
        uint cell = id * ITEMS;
        while (cell > 0 && cell < end && tile.bits[cell] == tile.bits[cell - 1])
            cell++;
        while (cell < end && tile.bits[cell] < target_length) {
            const uint place = tile.bits[cell];
            value_t sum = widened(target[place]);
            for (; cell < count && tile.bits[cell] == place; cell++)
                sum = joined(sum, widened(tile.payloads[cell]));
            target[place] = narrowed(sum);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
