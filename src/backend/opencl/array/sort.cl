/* A stable merge sort of keys and their positions. A group sorts a tile in local memory, and then each further pass
 * merges pairs of sorted runs, a tile of its output to a group. Work is shared out by the merge path (Odeh, Green,
 * Mwassi, Shmueli and Birk, 2012). */

#define TILE (GROUP * ITEMS)

/* Sets `taken` to how many of the first `count` merged keys come from the run `a`. A macro, because OpenCL C 1.2 has no
 * pointer that serves both local and global memory. */
#define FIND_PATH(taken, a, a_length, b, b_length, count)                                                              \
    taken = (count) > (b_length) ? (count) - (b_length) : 0;                                                           \
    for (index_t limit = min(count, a_length); taken < limit;) {                                                       \
        const index_t guess = (taken + limit) / 2;                                                                     \
        if ((a)[guess] <= (b)[(count)-1 - guess])                                                                      \
            taken = guess + 1;                                                                                         \
        else                                                                                                           \
            limit = guess;                                                                                             \
    }

/* The tile holds two sorted runs, from `start` to `middle` to `end`. Each work-item merges its own ITEMS places. */
INLINE void merge_in_tile(local sort_key *keys, local index_t *positions, uint start, uint middle, uint end) {
    const uint own = get_local_id(0) * ITEMS, count = min(own, end) - start;
    uint a;
    FIND_PATH(a, keys + start, middle - start, keys + middle, end - middle, count)
    uint b = middle + count - a;
    a += start;

    sort_key merged[ITEMS], a_key = keys[min(a, end - 1)], b_key = keys[min(b, end - 1)];
    index_t merged_positions[ITEMS];
    EACH(i, ITEMS) {
        const bool from_a = b >= end || (a < middle && a_key <= b_key);
        const uint taken = from_a ? a++ : b++;
        const sort_key next = keys[min(taken + 1, end - 1)];
        merged[i] = from_a ? a_key : b_key;
        merged_positions[i] = positions[min(taken, end - 1)];
        a_key = from_a ? next : a_key;
        b_key = from_a ? b_key : next;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS) {
        keys[own + i] = merged[i];
        positions[own + i] = merged_positions[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Between passes, keys and positions are [lines, length]. The last pass writes the results instead, for the `wanted`
 * places from `first` on: the positions or their labels, the elements of x at them, or both. */
#define SHAPE index_t lines, index_t length, index_t inner, index_t tiles
#define OUTPUTS                                                                                                        \
    global sort_key *out_keys, ulong out_keys_offset, global index_t *out_positions, ulong out_positions_offset,       \
        global long *result, ulong result_offset, global bits_t *values, ulong values_offset, global const bits_t *x,  \
        ulong x_offset, global const index_t *labels, ulong labels_offset, uint is_labelled, index_t first,            \
        index_t wanted, uint is_last, uint descending

INLINE void put(SHAPE, OUTPUTS, index_t line, index_t at, sort_key key, index_t position) {
    if (is_last) {
        const index_t from = element_at(line, position, length, inner),
                      to = element_at(line, at - first, wanted, inner);
        if (GIVES_POSITIONS && at - first < wanted)
            result[result_offset + to] = is_labelled ? labels[labels_offset + from] : position;
        if (GIVES_VALUES && at - first < wanted)
            values[values_offset + to] = bits_of(key, descending, x + x_offset + from);
    } else {
        out_keys[out_keys_offset + line * length + at] = key;
        out_positions[out_positions_offset + line * length + at] = position;
    }
}

#define PUT(line, at, cell)                                                                                            \
    put(lines, length, inner, tiles, out_keys, out_keys_offset, out_positions, out_positions_offset, result,           \
        result_offset, values, values_offset, x, x_offset, labels, labels_offset, is_labelled, first, wanted, is_last, \
        descending, line, at, keys[cell], positions[cell])

/* Sorts spans of ITEMS << span_shift places: the `tiles` tiles of each line, or several short lines to a tile. Places
 * past a line's end hold the largest key, and stay last because the sort is stable. */
kernel GROUPED void sort_tiles(SHAPE, OUTPUTS, uint span_shift, ulong limit, ulong lift) {
    local sort_key keys[TILE];
    local index_t positions[TILE];
    const uint id = get_local_id(0), own = id * ITEMS, span = ITEMS << span_shift;
    const index_t group = get_group_id(0), first_line = group / tiles * (GROUP >> span_shift);
    const index_t start = group % tiles * TILE;

    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id, slot = cell / ITEMS >> span_shift;
        const index_t line = first_line + slot, at = start + cell - slot * span;
        const bool exists = line < lines && at < length;
        const bits_t element =
            element_of(x, x_offset + (exists ? element_at(line, at, length, inner) : 0), limit, lift);
        keys[cell] = exists ? key_of(element, descending) : ~(sort_key)0;
        positions[cell] = at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    /* Each work-item starts with its own items: an item's place is the number of those that go before it. */
    sort_key items[ITEMS];
    const index_t first_position = positions[own];
    EACH(i, ITEMS)
        items[i] = keys[own + i];
    EACH(i, ITEMS) {
        uint place = own;
        EACH(j, ITEMS)
            place += j < i ? items[j] <= items[i] : items[j] < items[i];
        keys[place] = items[i];
        positions[place] = first_position + i;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint shift = 1; shift <= span_shift; shift++) {
        const uint pair = (id >> shift << shift) * ITEMS, run = ITEMS << (shift - 1);
        merge_in_tile(keys, positions, pair, pair + run, pair + 2 * run);
    }

    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id, slot = cell / ITEMS >> span_shift;
        const index_t line = first_line + slot, at = start + cell - slot * span;
        if (line < lines && at < length)
            PUT(line, at, cell);
    }
}

/* The two runs that one tile of a pass's output is merged from. */
typedef struct {
    index_t line, start, a_length, b_length;
    index_t done; /* merged keys before this tile */
} Pair;

INLINE Pair pair_of(SHAPE, index_t tile, index_t run) {
    const index_t at = tile % tiles * TILE, done = at % (2 * run), start = at - done;
    const index_t a_length = min(run, length - start);
    return (Pair){tile / tiles, start, a_length, min(run, length - start - a_length), done};
}

/* Where each tile starts in its pair's first run. */
kernel GROUPED void find_paths(SHAPE, index_t run, global const sort_key *in_keys, ulong in_keys_offset,
                               global index_t *paths, ulong paths_offset) {
    const index_t tile = get_global_id(0);
    if (tile >= lines * tiles)
        return;
    const Pair pair = pair_of(lines, length, inner, tiles, tile, run);
    in_keys += in_keys_offset + pair.line * length + pair.start;
    index_t taken;
    FIND_PATH(taken, in_keys, pair.a_length, in_keys + pair.a_length, pair.b_length, pair.done)
    paths[paths_offset + tile] = taken;
}

kernel GROUPED void merge_runs(SHAPE, OUTPUTS, index_t run, global const sort_key *in_keys, ulong in_keys_offset,
                               global const index_t *paths, ulong paths_offset, global const index_t *in_positions,
                               ulong in_positions_offset) {
    local sort_key keys[TILE];
    local index_t positions[TILE];
    const uint id = get_local_id(0);
    const Pair pair = pair_of(lines, length, inner, tiles, get_group_id(0), run);
    const index_t left = pair.a_length + pair.b_length - pair.done, origin = pair.line * length + pair.start;
    paths += paths_offset + get_group_id(0);
    const uint count = min(left, (index_t)TILE), a_count = (left > TILE ? paths[1] : pair.a_length) - paths[0];
    const index_t a = origin + paths[0], b = origin + pair.a_length + pair.done - paths[0];

    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id, source = min(cell, count - 1);
        const index_t from = source < a_count ? a + source : b + (source - a_count);
        keys[cell] = in_keys[in_keys_offset + from];
        positions[cell] = in_positions[in_positions_offset + from];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    merge_in_tile(keys, positions, 0, a_count, count);
    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id;
        if (cell < count)
            PUT(pair.line, pair.start + pair.done + cell, cell);
    }
}
