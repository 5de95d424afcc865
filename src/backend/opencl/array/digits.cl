/* A stable radix sort of a tile in local memory, four bits at a time. Each work-item counts the digits of its own ITEMS
 * neighbours in one register, so it takes no atomics, and nothing that is particular to a warp. */

#define TILE (GROUP * ITEMS)

/* `counters` is [8, GROUP], and each holds two halves: one for a digit, and one for the digit 8 above it. */
typedef struct {
    uint8 counters[GROUP];
    sort_key bits[TILE];
    payload_t payloads[CARRIES ? TILE : 1];
    uint exchange[2 * GROUP];
} Tile;

/* Turns each count into the number of items that have a lower digit, or the same one in an earlier work-item. */
INLINE void add_up_counters(local Tile *tile) {
    const uint8 counts = tile->counters[get_local_id(0)];
    uint8 sums = counts;
    sums.s1 += sums.s0, sums.s2 += sums.s1, sums.s3 += sums.s2, sums.s4 += sums.s3;
    sums.s5 += sums.s4, sums.s6 += sums.s5, sums.s7 += sums.s6;
    uint total;
    const uint before = group_prefix(tile->exchange, sums.s7, &total);
    tile->counters[get_local_id(0)] = sums - counts + (before + (total << 16));
}

/* Sorts the first `count` cells by the low `bits` of their keys from `shift` on. It starts and ends with a barrier. */
INLINE void sort_tile(local Tile *tile, uint count, uint shift, uint bits, bool descending) {
    const uint id = get_local_id(0), own = id * ITEMS;
    local uint *counters = (local uint *)tile->counters + id;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (const uint end = shift + bits; shift < end; shift += 4) {
        sort_key items[ITEMS];
        payload_t payloads[ITEMS];
        ulong seen = 0;
        uint places[ITEMS]; /* the digit, and above it how many of this work-item's had it before */
        EACH(i, ITEMS) {
            const bool exists = own + i < count;
            items[i] = exists ? tile->bits[own + i] : 0;
            payloads[i] = CARRIES && exists ? tile->payloads[own + i] : 0;
            const uint digit = exists ? key_of(items[i], descending) >> shift & 15 : 15;
            places[i] = digit | (uint)(seen >> 4 * digit & 15) << 4;
            seen += 1UL << 4 * digit;
        }
        EACH(digit, 8)
            counters[digit * GROUP] = ((uint)seen >> 4 * digit & 15) | ((uint)(seen >> 32) >> 4 * digit & 15) << 16;
        barrier(CLK_LOCAL_MEM_FENCE);
        add_up_counters(tile);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, ITEMS) {
            const uint cell = (counters[(places[i] & 7) * GROUP] >> 2 * (places[i] & 8) & 0xffff) + (places[i] >> 4);
            tile->bits[cell] = items[i];
            if (CARRIES)
                tile->payloads[cell] = payloads[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
