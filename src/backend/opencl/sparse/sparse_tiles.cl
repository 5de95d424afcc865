/* CSR and COO. A group takes a tile. It multiplies the entries without regard to rows, so that loads are contiguous
 * and the work is even, and then adds up each row from local memory. */

typedef struct Tile {
    index_t row, entry, base;
    uint row_count, entry_count;
} Tile;

INLINE Tile tile_at(PROGRAM_PARAMETERS, index_t number) {
    global const long *record = TABLE + 3 * number;
    Tile tile = {(index_t)record[0], (index_t)record[1], (index_t)record[2], (uint)(record[3] - record[0]),
                 (uint)(record[4] - record[1])};
    return tile;
}

/* The first entry of a tile's row `r`, which may be the one past its last. */
INLINE uint row_start(PROGRAM_PARAMETERS, Tile tile, uint r) {
#if TRIPLETS
    uint low = 0, high = tile.entry_count;
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (ROW_INDEX[tile.entry + middle] < r)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
#else
    return r < tile.row_count ? ROW_INDEX[tile.row + r] : tile.entry_count;
#endif
}

#if BLOCK
/* Neighbouring work-items take the columns of one row of x, so their loads are contiguous as they are. */
INLINE void walk(PROGRAM_PARAMETERS, Visitor *visitor, local product_t *staging) {
    for (index_t number = get_group_id(0); number < parts; number += get_num_groups(0)) {
        const Tile tile = tile_at(PROGRAM, number);
        for (index_t element = get_local_id(0); element < tile.row_count * width; element += GROUP) {
            const index_t r = ROW_OF(element), end = tile.entry + row_start(PROGRAM, tile, r + 1);
            product_t sum = 0;
            for (index_t k = tile.entry + row_start(PROGRAM, tile, r); k < end; k++)
                sum += (product_t)VALUES[k] * factor(PROGRAM, COLUMNS[k], tile.base, element - r * width);
            visit(PROGRAM, visitor, tile.row * width + element, sum);
        }
    }
}
#else
#define MEMBERS (GROUP < TILE ? GROUP : TILE)
#define BATCH (TILE / MEMBERS < 8 ? TILE / MEMBERS : 8)

/* Entry k's product goes to staging[k % TILE]. Only a tile of one row has more entries than that, and they add up. */
INLINE void stage_products(PROGRAM_PARAMETERS, Tile tile, local product_t *staging) {
    for (uint first = get_local_id(0); first < tile.entry_count && get_local_id(0) < MEMBERS;
         first += BATCH * MEMBERS) {
        VALUE values[BATCH];
        COLUMN stored[BATCH];
        product_t products[BATCH];
        EACH(i, BATCH) {
            const index_t entry = tile.entry + min(first + i * MEMBERS, tile.entry_count - 1);
            stored[i] = column_once(COLUMNS + entry);
            values[i] = value_once(VALUES + entry);
        }
        EACH(i, BATCH)
            products[i] = (product_t)values[i] * factor(PROGRAM, stored[i], tile.base, 0);
        EACH(i, BATCH) {
            const uint k = first + i * MEMBERS;
            if (first < TILE)
                staging[k] = products[i];
            else if (k < tile.entry_count)
                staging[k % TILE] += products[i];
        }
    }
}

/* Adds up each whole run of RUN products, to shorten long rows. Every work-item starts at another place in its run, so
 * that they meet in no bank. */
INLINE void stage_runs(uint count, local product_t *staging) {
    for (uint run = get_local_id(0); run < count / RUN; run += GROUP) {
        product_t sum = 0;
        EACH(i, RUN)
            sum += staging[run * RUN + (run + i) % RUN];
        staging[TILE + run] = sum;
    }
}

/* The loops are unrolled so that several reads are in flight. */
INLINE product_t row_sum(uint k, uint end, local const product_t *staging) {
    product_t sum = 0;
    if (LONG_ROWS && end - k >= 2 * RUN) {
        const uint before_run = -k % RUN;
        EACH(i, RUN - 1)
            sum += i < before_run ? staging[k + i] : 0;
#pragma unroll 8
        for (k += before_run; k + RUN <= end; k += RUN)
            sum += staging[TILE + k / RUN];
    }
    for (; k < end; k += 8)
        EACH(i, 8)
            sum += k + i < end ? staging[k + i] : 0;
    return sum;
}

INLINE void walk(PROGRAM_PARAMETERS, Visitor *visitor, local product_t *staging) {
    for (index_t number = get_group_id(0); number < parts; number += get_num_groups(0)) {
        const Tile tile = tile_at(PROGRAM, number);
        const uint count = min(tile.entry_count, (uint)TILE), own = min((uint)get_local_id(0), tile.row_count - 1);
        uint start = row_start(PROGRAM, tile, own), end = row_start(PROGRAM, tile, own + 1);
        stage_products(PROGRAM, tile, staging);
        barrier(CLK_LOCAL_MEM_FENCE);
#if LONG_ROWS
        stage_runs(count, staging);
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        for (uint r = get_local_id(0); r < tile.row_count; r += GROUP) {
            if (r >= GROUP) {
                start = row_start(PROGRAM, tile, r);
                end = row_start(PROGRAM, tile, r + 1);
            }
            visit(PROGRAM, visitor, tile.row + r, row_sum(start, min(end, count), staging));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif
