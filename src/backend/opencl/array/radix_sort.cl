/* One pass of a radix sort, which orders each line by a byte of its keys. A first launch counts the digits of each
 * tile, into `counts`. The last launch sorts each tile in local memory, so that it writes whole runs. The elements
 * themselves move, and their positions only if those are asked for.
 *
 * With SCANNED, `counts` is [line, digit, tile], and a launch in between takes its cumulative sum over the tiles.
 * Otherwise it is [line, tile, digit], and each group adds up the few tiles for itself.
 *
 * The first pass notes in `needed` which bytes differ among the keys, and a pass in the middle whose byte does not is
 * left out. So the kernels work out which of the two halves of the spare memory, `half_size` apart, holds the keys. */

#define DIGITS 256
#define TILE (GROUP * ITEMS)
#define TEAMS (GROUP / TEAM)
#define SHARE (DIGITS / GROUP) /* a work-item's digits */

#define PASS                                                                                                           \
    index_t length, index_t inner, index_t tiles, uint pass, uint last_pass, uint descending, ulong limit, ulong lift, \
        ulong half_size, global const bits_t *x, ulong x_offset, global index_t *counts, ulong counts_offset,          \
        global uint *needed, ulong needed_offset

/* A team takes neighbouring cells of the tile, TEAM at a time. */
#define CELL(i) (id / TEAM * (TEAM * ITEMS) + (i)*TEAM + id % TEAM)

#define FIND_TILE                                                                                                      \
    inner = STRIDED ? inner : 1;                                                                                       \
    const uint id = get_local_id(0), passes = pass ? needed[needed_offset] : 1;                                        \
    if (!(passes >> pass & 1))                                                                                         \
        return;                                                                                                        \
    const uint done = popcount(passes & ((1U << pass) - 1));                                                           \
    const index_t line = (index_t)get_group_id(0) / tiles, number = (index_t)get_group_id(0) % tiles;                  \
    const ulong origin = (pass && done % 2 == 0 ? half_size : 0) + element_at(line, number * TILE, length, inner);     \
    const uint count = min(length - number * TILE, (index_t)TILE);                                                     \
    sort_key items[ITEMS];                                                                                             \
    EACH(i, ITEMS)                                                                                                     \
        items[i] = element_of(x, x_offset + origin + min(CELL(i), count - 1) * inner, limit, lift);                    \
    counts += counts_offset + line * DIGITS * tiles

#define COUNT(digit, tile) counts[SCANNED ? (digit)*tiles + (tile) : (tile)*DIGITS + (digit)]
#define DIGIT(bits) ((uint)(key_of(bits, descending) >> 8 * pass) & (DIGITS - 1))

kernel GROUPED void count_digits(PASS) {
    local uint seen[DIGITS], differing;
    FIND_TILE;
    for (uint digit = id; digit < DIGITS; digit += GROUP)
        seen[digit] = 0;
    if (id == 0)
        differing = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS)
        if (CELL(i) < count)
            atomic_inc(&seen[DIGIT(items[i])]);
    if (pass == 0) {
        const sort_key model = key_of(element_of(x, x_offset, limit, lift), false);
        sort_key bits = 0;
        uint bytes = 0;
        EACH(i, ITEMS)
            bits |= key_of(items[i], false) ^ model;
        EACH(byte, (int)sizeof bits)
            bytes |= (uint)((uchar)(bits >> 8 * byte) != 0) << byte;
        atomic_or(&differing, bytes);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint digit = id; digit < DIGITS; digit += GROUP)
        COUNT(digit, number) = seen[digit];
    /* Each group's finding follows `needed`, until the next launch gathers them. */
    if (pass == 0 && id == 0)
        needed[needed_offset + 1 + get_group_id(0)] = differing;
    if (pass == 0 && get_global_id(0) == 0)
        needed[needed_offset] = 1 | 1U << last_pass;
}

typedef struct {
    union {
        sort_key bits[TILE];
        uint buckets[TEAMS][BUCKETS];
    } cells;
    index_t positions[CARRIES ? TILE : 1];
    ushort taken[TEAMS][DIGITS]; /* how many of a digit each team has, and then the cell of its first */
    index_t moves[DIGITS];       /* from a cell to its place in the line */
    prefix_t exchange[2 * GROUP];
} Tile;

/* Sets `moves` to where the tile's share of each digit starts in the line. */
INLINE void find_starts(local Tile *tile, global const index_t *counts, index_t tiles, index_t number) {
    const uint own = get_local_id(0) * SHARE;
    index_t lower = 0, total; /* the line's elements with this work-item's digits so far */
    for (uint digit = own; digit < own + SHARE; digit++) {
        index_t before = SCANNED && number ? COUNT(digit, number - 1) : 0, all = SCANNED ? COUNT(digit, tiles - 1) : 0;
#if !SCANNED
#pragma unroll 16
        for (index_t other = 0; other < tiles; other++) {
            before = other == number ? all : before;
            all += COUNT(digit, other);
        }
#endif
        tile->moves[digit] = lower + before;
        lower += all;
    }
    lower = group_prefix(tile->exchange, lower, &total);
    for (uint digit = own; digit < own + SHARE; digit++)
        tile->moves[digit] += lower;
}

/* Lays the teams' digits out in the tile, by digit and then by team. */
INLINE void find_cells(local Tile *tile) {
    const uint own = get_local_id(0) * SHARE;
    index_t count = 0, total;
    for (uint digit = own; digit < own + SHARE; digit++)
        EACH(team, TEAMS)
            count += tile->taken[team][digit];
    uint cell = group_prefix(tile->exchange, count, &total);
    for (uint digit = own; digit < own + SHARE; digit++) {
        tile->moves[digit] -= cell;
        EACH(team, TEAMS) {
            const uint taken = tile->taken[team][digit];
            tile->taken[team][digit] = cell;
            cell += taken;
        }
    }
}

/* It writes the `out_length` places from `first` on. The last pass gives positions as i64, and may keep its values. */
kernel GROUPED void deal_digits(PASS, uint is_labelled, global const index_t *labels, ulong labels_offset,
                                global bits_t *values, ulong values_offset, global index_t *positions,
                                ulong positions_offset, index_t first, index_t out_length, index_t out_inner) {
    local Tile tile;
    FIND_TILE;
    if (pass == 0 && id == 0)
        atomic_or(needed + needed_offset, needed[needed_offset + 1 + get_group_id(0)]);
    local ushort *taken = tile.taken[id / TEAM];
    local uint *buckets = tile.cells.buckets[id / TEAM];
    for (uint i = id % TEAM; i < DIGITS; i += TEAM)
        taken[i] = 0;
    for (uint i = id % TEAM; i < BUCKETS; i += TEAM)
        buckets[i] = 0;
    find_starts(&tile, counts, tiles, number);

    uint ranks[ITEMS]; /* the digit, and above it how many of the team's had it before */
    EACH_STEP(i, ITEMS) {
        const uint digit = CELL(i) < count ? DIGIT(items[i]) : DIGITS - 1;
        const uint peers = peers_of(digit, 8, buckets), before = taken[digit];
        team_barrier();
        if (!earlier_peers(peers))
            taken[digit] = before + popcount(peers);
        team_barrier();
        ranks[i] = digit | (before + popcount(earlier_peers(peers))) << 8;
    }
    index_t carried[ITEMS];
    EACH(i, ITEMS) {
        const uint cell = min(CELL(i), count - 1);
        carried[i] = CARRIES && is_labelled ? labels[labels_offset + origin + cell * inner] : number * TILE + cell;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    find_cells(&tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS) {
        const uint cell = taken[ranks[i] % DIGITS] + (ranks[i] >> 8);
        tile.cells.bits[cell] = items[i];
        if (CARRIES)
            tile.positions[cell] = carried[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    out_inner = STRIDED ? out_inner : 1;
    const bool is_last = pass == last_pass;
    const ulong out_origin = (!is_last && done % 2 ? half_size : 0) + element_at(line, 0, out_length, out_inner);
    values += values_offset + out_origin;
    global long *last_positions = (global long *)positions + positions_offset + out_origin;
    positions += positions_offset + out_origin;
    EACH(i, ITEMS) {
        const uint cell = i * GROUP + id;
        const sort_key bits = tile.cells.bits[cell];
        const index_t place = tile.moves[DIGIT(bits)] + cell - first;
        if (cell >= count || place >= out_length)
            continue;
        if (GIVES_VALUES || !is_last)
            values[place * out_inner] = bits;
        if (CARRIES && is_last)
            last_positions[place * out_inner] = tile.positions[cell];
        else if (CARRIES)
            positions[place * out_inner] = tile.positions[cell];
    }
}
