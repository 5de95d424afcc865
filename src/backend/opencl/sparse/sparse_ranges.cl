/* CSR for graphs. A team of LANES work-items takes a range, a step at a time. Each lane adds up its own entries, and
 * the lanes then pass on the sums of the rows that they share. Only with WARP has a group several teams.
 *
 * `staging` has room for HUBS hubs, and then TEAM_ITEMS for each team: the sums of a step's rows, and without WARP what
 * the lanes exchange. */

#define STEP (LANES * LANE_ENTRIES)

#if BLOCK || GROUP < LANES
#define BATCH (4 * LANE_ENTRIES)

/* One work-item takes a whole range, for one column of the block. */
INLINE void walk_alone(PROGRAM_PARAMETERS, Visitor *visitor, index_t range, index_t block_column) {
    const index_t end = TABLE[2 * range + 3];
    index_t row = TABLE[2 * range];
    product_t open = 0;
    for (index_t first = TABLE[2 * range + 1]; first < end; first += BATCH) {
        const index_t start = first - first % STEP + first % STEP / LANE_ENTRIES;
        VALUE values[BATCH];
        COLUMN stored[BATCH];
        product_t factors[BATCH], sums[BATCH];
        uint ends = 0, count = 0;
        EACH(i, BATCH) {
            const index_t at = start + i % LANE_ENTRIES * LANES + i / LANE_ENTRIES;
            stored[i] = COLUMNS[at];
            values[i] = VALUES[at];
            ends |= (ROW_INDEX[start / LANES + i % LANE_ENTRIES] >> at % LANES & 1) << i;
        }
        EACH(i, BATCH)
            factors[i] = factor(PROGRAM, stored[i], 0, block_column);
        EACH(i, BATCH) {
            open = add_padded(open, values[i], factors[i]);
            if (ends >> i & 1) {
                sums[count++] = open;
                open = 0;
            }
        }
        for (uint r = 0; r < count; r++, row++)
            visit(PROGRAM, visitor, ELEMENT(row, block_column), sums[r]);
    }
}

/* Neighbouring work-items take the columns of one row of x, so their loads are contiguous as they are. */
INLINE void walk(PROGRAM_PARAMETERS, Visitor *visitor, local product_t *staging) {
    for (index_t item = get_global_id(0); item < ELEMENT(parts, 0); item += get_global_size(0))
        walk_alone(PROGRAM, visitor, ROW_OF(item), item - ELEMENT(ROW_OF(item), 0));
}
#else
#define TEAMS (GROUP / LANES)

/* `partner` gives the value of the lane whose number differs from this one's in the bit `level`. */
#if !WARP
INLINE void join_team(void) { barrier(CLK_LOCAL_MEM_FENCE); }

INLINE product_t partner(product_t value, uint lane, int level, local product_t *exchange) {
    exchange[level * LANES + lane] = value;
    join_team();
    return exchange[level * LANES + (lane ^ 1 << level)];
}
#endif

/* Each lane gives in `open` what it has after its last row's end, and `closers` has a bit for each that ends a row.
 * Returns what earlier lanes have of this lane's first row, and leaves in `open` what the whole step has of the next.
 * At each level, `open` is that of a block of lanes twice as wide. */
INLINE product_t pass_on(product_t *open, uint closers, uint lane, local product_t *exchange) {
    product_t earlier = 0;
    EACH(level, LANE_BITS) {
        const uint span = 1 << level, upper_closers = closers & ((1U << span) - 1) << ((lane | span) & -span);
        const product_t other = partner(*open, lane, level, exchange);
        if (lane & span && !(upper_closers & ((1U << lane) - 1)))
            earlier += other;
        *open = !upper_closers ? *open + other : lane & span ? *open : other;
    }
    return earlier;
}

/* Stages the sums of the rows that end in a step, and returns their number. `open` runs on from step to step. */
INLINE uint stage_rows(const VALUE *values, const product_t *factors, const uint *ends, product_t *open, uint lane,
                       local product_t *sums) {
    product_t running[LANE_ENTRIES];
    uint closers = 0, place = 0, count = 0;
    *open = lane == 0 ? *open : 0;
    EACH(i, LANE_ENTRIES) {
        running[i] = add_padded(*open, values[i], factors[i]);
        *open = ends[i] >> lane & 1 ? 0 : running[i];
        closers |= ends[i];
        place += popcount(ends[i] & ((1U << lane) - 1));
        count += popcount(ends[i]);
    }
    product_t earlier = pass_on(open, closers, lane, sums + STEP);
    EACH(i, LANE_ENTRIES)
        if (ends[i] >> lane & 1) {
            sums[place++] = earlier + running[i];
            earlier = 0;
        }
    return count;
}

/* A step's columns are loaded during the one before, so that it waits for memory only once. */
INLINE void walk_range(PROGRAM_PARAMETERS, Visitor *visitor, index_t range, local const product_t *hub_values,
                       local product_t *sums) {
    const uint lane = get_local_id(0) % LANES;
    const index_t first = TABLE[2 * range + 1], end = TABLE[2 * range + 3];
    index_t row = TABLE[2 * range];
    product_t open = 0;
    COLUMN stored[LANE_ENTRIES];
    EACH(i, LANE_ENTRIES)
        stored[i] = first < end ? column_once(COLUMNS + first + i * LANES + lane) : 0;
    for (index_t step = first; step < end; step += STEP) {
        VALUE values[LANE_ENTRIES];
        product_t factors[LANE_ENTRIES];
        uint ends[LANE_ENTRIES];
        EACH(i, LANE_ENTRIES) {
            const bool is_hub = HUBS && stored[i] < 0 && stored[i] >= -(COLUMN)hubs;
            factors[i] = is_hub ? hub_values[~stored[i]] : factor(PROGRAM, stored[i], 0, 0);
        }
        EACH(i, LANE_ENTRIES) {
            values[i] = value_once(VALUES + step + i * LANES + lane);
            ends[i] = ROW_INDEX[step / LANES + i];
        }
        if (step + STEP < end)
            EACH(i, LANE_ENTRIES)
                stored[i] = column_once(COLUMNS + step + STEP + i * LANES + lane);
        const uint count = stage_rows(values, factors, ends, &open, lane, sums);
        join_team();
        for (uint r = lane; r < count; r += LANES)
            visit(PROGRAM, visitor, row + r, sums[r]);
        join_team();
        row += count;
    }
}

INLINE void walk(PROGRAM_PARAMETERS, Visitor *visitor, local product_t *staging) {
#if HUBS
#pragma unroll 16
    for (uint hub = get_local_id(0); hub < hubs; hub += GROUP)
        staging[hub] = PIECE_SUMS[hub];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    const uint team = TEAMS > 1 ? get_local_id(0) / LANES : 0;
    for (index_t range = get_group_id(0) * TEAMS + team; range < parts; range += get_num_groups(0) * TEAMS)
        walk_range(PROGRAM, visitor, range, staging, staging + HUBS + team * TEAM_ITEMS);
}
#endif
