/* Attention and its gradient on tensor cores, for f16 and bf16 (after Dao, 2023, and Shah and others, 2024).
 *
 * A group owns ROWS rows of one head, 16 for each warp: queries, or for the keys' gradient keys. It walks along the
 * other kind, COLUMNS at a time, and copies the next into its STAGES while it works on these. Of each eight columns of
 * a product, a lane holds two adjacent ones in row lane / 4, and the same two in the row eight below. A vendor's file
 * has:
 *
 *     start_copy, end_copies   16 bytes or zeros into local memory; the second ends a batch of those
 *     AWAIT_COPIES(n)          waits for all but the last n batches, and is a barrier
 *     start_pairs              the inner products of own rows with a stage's, over `steps` of 16 elements
 *     start_weighted           adds weights @ a stage's rows. The weights are a product's elements, packed in pairs
 *     AWAIT_PRODUCTS(n)        waits for all but the last n starts
 *     SETTLE                   marks where sums change hands
 *     finished                 its argument. The work that led to that stays before the next wait
 *     from_lane                the value of lane `own ^ mask` */

#define SCORES (COLUMNS / 2) /* that a lane holds */
#define SUMS (32 * BLOCKS)
#define ROW_OF(i) ((i) / 2 % 2)
#define COLUMN_OF(i) ((i) / 4 * 8 + (i) % 2)

/* Two tiles, and for the keys' gradient the summaries of its queries. */
#define STAGE_BYTES (2 * TILE_BYTES(COLUMNS) + 1024 * GRADIENT)
#define LOCAL_MEMORY                                                                                                   \
    local uchar memory[(1 + GRADIENT) * TILE_BYTES(ROWS) + STAGES * STAGE_BYTES + 1024 * WGMMA]                        \
        __attribute__((aligned(128)));                                                                                 \
    local uchar *own = first_tile(memory), *stages = own + (1 + GRADIENT) * TILE_BYTES(ROWS)

#if IS_BF16
#define packed to_bf16_pair
#else
#define packed to_f16_pair
#endif

INLINE int lane_row(int which) { return (int)get_local_id(0) / 32 * 16 + (int)get_local_id(0) % 32 / 4 + 8 * which; }
INLINE int lane_column(void) { return (int)get_local_id(0) % 4 * 2; }

INLINE void start_tile(local uchar *tile, int size, Rows rows, int first, bool aligned) {
    const uint row = get_local_id(0) / 8, column = get_local_id(0) % 8 * 8;
    if (aligned) {
        const int left = (int)rows.count - first - row;
        global const element_t *from = rows.start + (first + row) * rows.row + column;
        EACH(i, size / (GROUP / 8))
            EACH(block, BLOCKS)
                start_copy(tile + byte_of(size, row, column) + (block * size + i * (GROUP / 8)) * 128,
                           from + i * (GROUP / 8) * rows.row + 64 * block,
                           i * (GROUP / 8) < left && 64 * block + column < rows.width);
        return;
    }
#pragma unroll 2
    for (uint down = row; down < size; down += GROUP / 8)
        EACH(block, BLOCKS)
            *(local uint4 *)(tile + byte_of(size, down, 64 * block + column)) =
                piece_of(rows, first + down, 8 * block + column / 8, false);
}

/* The sums pass through a tile of the group's own, and leave along their rows. */
INLINE void store_rows(global element_t *start, long pitch, int count, uint width, bool aligned, const float *sums,
                       const float *factors, local uchar *tile) {
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, SUMS / 2)
        *(local uint *)(tile + byte_of(ROWS, lane_row(i % 2), i / 2 * 8 + lane_column())) =
            packed(sums[2 * i] * factors[i % 2], sums[2 * i + 1] * factors[i % 2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint run = aligned ? 8 : 1, each = 64 * BLOCKS / run;
#pragma unroll 4
    for (uint n = get_local_id(0); n < ROWS * each; n += GROUP) {
        const uint row = n / each, column = n % each * run;
        if (row >= count || column >= width)
            continue;
        if (aligned)
            *(global uint4 *)(start + row * pitch + column) = *(local uint4 *)(tile + byte_of(ROWS, row, column));
        else
            start[row * pitch + column] = *(local ushort *)(tile + byte_of(ROWS, row, column));
    }
}

#define STORE(slot, start, count, width, sums, factors)                                                                \
    store_rows((start) + walk.top * p->strides[slot].row, p->strides[slot].row, (int)(count)-walk.top, width,          \
               IS_ALIGNED(slot), sums, factors, own)

/* A group's way along the columns, in at least one step. Every row sees the columns from `clear.x` to `clear.y`. */
typedef struct {
    uint head;
    int top, start, steps;
    int2 clear, seen[2]; /* the latter for this lane's rows */
} Walk;

INLINE Walk own_walk(PROGRAM_PARAMETERS, const Problem *p, bool by_query) {
    const int count = by_query ? p->queries : p->keys;
    const Tile tile = own_tile(p, by_query);
    Walk walk;
    walk.head = tile.head;
    walk.top = tile.top;
    const int2 upper = convert_int2(seen_from(p, walk.top, by_query)),
               lower = convert_int2(seen_from(p, min(walk.top + ROWS, count) - 1, by_query));
    walk.start = upper.x / COLUMNS * COLUMNS;
    int last = lower.y;
#if SPLIT
    walk.start += FIRST_OF_SPLIT;
    last = min(last, walk.start + (int)span - 1);
#endif
    walk.steps = max((last - walk.start) / COLUMNS + 1, 1);
    walk.clear = (int2)(lower.x, upper.y);
    EACH(row, 2)
        walk.seen[row] = convert_int2(seen_from(p, walk.top + lane_row(row), by_query)) - lane_column();
    return walk;
}

#if MASKED && IS_ALIGNED(MASK)
/* The scores of columns that all exist, with a mask whose keys are adjacent. */
INLINE void add_dense_mask(float *scores, const Problem *p, Extras extras, const Walk *walk, int left, bool by_query) {
    const long pitch = p->strides[MASK].row;
    EACH(side, 2) {
        const int row = min(walk->top + lane_row(side), (int)(by_query ? p->queries : p->keys) - 1);
        const int column = left + lane_column();
        global const float *first = extras.mask + (by_query ? row * pitch + column : column * pitch + row);
        EACH(pair, SCORES / 4) {
            global const float *at = first + 8 * pair * (by_query ? 1 : pitch);
            const float2 added = by_query ? *(global const float2 *)at : (float2)(at[0], at[pitch]);
            float *own = scores + 4 * pair + 2 * side;
            own[0] = masked(own[0] * p->scale, added.x);
            own[1] = masked(own[1] * p->scale, added.y);
        }
    }
}
#endif

/* Turns the inner products with the columns from `left` on into scores; if `raw`, without their scale. */
INLINE void find_scores(float *scores, const Problem *p, Extras extras, const Walk *walk, int left, bool by_query,
                        bool raw) {
#if MASKED && IS_ALIGNED(MASK)
    if (left + COLUMNS <= (by_query ? p->keys : p->queries))
        add_dense_mask(scores, p, extras, walk, left, by_query);
    else
#endif
        EACH(i, raw ? 0 : SCORES) {
            const int row = walk->top + lane_row(ROW_OF(i)), column = left + lane_column() + COLUMN_OF(i);
            scores[i] = score_of(scores[i], p, extras, by_query ? row : column, by_query ? column : row);
        }
    if (left < walk->clear.x || left + COLUMNS - 1 > walk->clear.y)
        EACH(i, SCORES) {
            const int2 seen = walk->seen[ROW_OF(i)] - left;
            scores[i] = COLUMN_OF(i) >= seen.x && COLUMN_OF(i) <= seen.y ? scores[i] : -INFINITY;
        }
}

INLINE float kept_at(int i, const Problem *p, Extras extras, const Walk *walk, int left, bool by_query) {
    const int row = walk->top + lane_row(ROW_OF(i)), column = left + lane_column() + COLUMN_OF(i);
    return kept(p, extras, by_query ? row : column, by_query ? column : row);
}

INLINE void pack(uint *weights, const float *values) {
    EACH(i, SCORES / 2)
        weights[i] = packed(values[2 * i], values[2 * i + 1]);
}

INLINE void clear(float *sums) {
    EACH(i, SUMS)
        sums[i] = 0.0f;
    SETTLE(sums, SUMS);
}

#if !GRADIENT

/* Without a mask, a positive scale can wait for the exponent. */
#define RAW (!MASKED && POSITIVE_SCALE)

typedef struct {
    float largest[2], totals[2], decays[2]; /* the totals are of this lane's columns */
} Softmax;

/* Turns inner products into shares that are yet to be divided by their total. */
INLINE void weigh(float *scores, Softmax *softmax, const Problem *p, Extras extras, const Walk *walk, int left) {
    const float slope = RAW ? p->scale * M_LOG2E_F : M_LOG2E_F;
    find_scores(scores, p, extras, walk, left, true, RAW);
    float tops[4], shifts[2], totals[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    EACH(i, SCORES)
        tops[i % 4] = i < 4 ? scores[i] : fmax(tops[i % 4], scores[i]);
    EACH(row, 2) {
        float top = fmax(fmax(tops[2 * row], tops[2 * row + 1]), softmax->largest[row]);
        top = fmax(top, from_lane(top, 1));
        top = fmax(top, from_lane(top, 2));
        shifts[row] = shift_for(top);
        softmax->decays[row] = two_to((softmax->largest[row] - shifts[row]) * slope);
        softmax->largest[row] = top;
    }
    EACH(i, SCORES) {
        scores[i] = two_to((scores[i] - shifts[ROW_OF(i)]) * slope);
        totals[i % 4] = i < 4 ? scores[i] : totals[i % 4] + scores[i];
        if (DROPS)
            scores[i] *= kept_at(i, p, extras, walk, left, true);
    }
    EACH(row, 2)
        softmax->totals[row] = fma(softmax->totals[row], softmax->decays[row], totals[2 * row] + totals[2 * row + 1]);
}

/* This lane's part of a record; see attention_splits.cl. */
INLINE void leave_record(global float4 *record, const Problem *p, const Softmax *softmax, const float *sums, int row) {
    if (lane_column() == 0)
        *record = (float4)(softmax->largest[row] * (RAW ? p->scale : 1.0f), softmax->totals[row], 0.0f, 0.0f);
    EACH(i, SUMS / 4)
        if (8 * i + lane_column() < 4 * value_runs(p))
            ((global float2 *)(record + 1))[4 * i + lane_column() / 2] =
                (float2)(sums[4 * i + 2 * row], sums[4 * i + 2 * row + 1]);
}

/* A stage holds one step's keys and the values of the step before, whose product hides the softmax. */
INLINE void start_stage(local uchar *stages, const Walk *walk, int step, Rows keys, Rows values) {
    local uchar *stage = stages + (uint)step % STAGES * STAGE_BYTES;
    const int left = walk->start + step * COLUMNS;
    if (step < walk->steps)
        start_tile(stage, COLUMNS, keys, left, IS_ALIGNED(KEY));
    if (step > 0 && (STAGES == 2 || step <= walk->steps))
        start_tile(stage + TILE_BYTES(COLUMNS), COLUMNS, values, left - COLUMNS, IS_ALIGNED(VALUE));
    end_copies();
}

kernel GROUPED void attention(ATTENTION_PARAMETERS SPLIT_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SPLIT;
    LOCAL_MEMORY;
    const Walk walk = own_walk(PROGRAM, p, true);
    const uint key_head = walk.head / heads_in_run(p);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    const Extras extras = extras_of(PROGRAM, p, walk.head);
    start_tile(own, ROWS, QUERY_ROWS(QUERY, walk.head, p->width), walk.top, IS_ALIGNED(QUERY));
#pragma unroll 1
    for (int step = 0; step < STAGES; step++)
        start_stage(stages, &walk, step, keys, values);
    Softmax softmax = {{-INFINITY, -INFINITY}, {0.0f, 0.0f}, {0.0f, 0.0f}};
    float sums[SUMS], first[SCORES];
    uint weights[SCORES / 2];
    clear(sums);

    AWAIT_COPIES(STAGES - 1);
    start_pairs(first, own, stages, STEPS);
    AWAIT_PRODUCTS(0);
    SETTLE(first, SCORES);
    weigh(first, &softmax, p, extras, &walk, walk.start);
    pack(weights, first);
#pragma unroll 1
    for (int step = 1; step < walk.steps; step++) {
        local uchar *stage = stages + (uint)step % STAGES * STAGE_BYTES;
        const int left = walk.start + step * COLUMNS;
        float scores[SCORES];
        AWAIT_COPIES(STAGES - 2);
        start_pairs(scores, own, stage, STEPS);
        start_weighted(sums, weights, stage + TILE_BYTES(COLUMNS));
        start_stage(stages, &walk, step + STAGES - 1, keys, values);
        AWAIT_PRODUCTS(1);
        SETTLE(scores, SCORES);
        weigh(scores, &softmax, p, extras, &walk, left);
        EACH(row, 2)
            softmax.totals[row] = finished(softmax.totals[row]);
        AWAIT_PRODUCTS(0);
        SETTLE(sums, SUMS);
        EACH(i, SUMS)
            sums[i] *= softmax.decays[ROW_OF(i)];
        SETTLE(sums, SUMS);
        pack(weights, scores);
    }
    AWAIT_COPIES(0);
    start_weighted(sums, weights, stages + (uint)walk.steps % STAGES * STAGE_BYTES + TILE_BYTES(COLUMNS));

    float factors[2];
    EACH(row, 2) {
        softmax.totals[row] += from_lane(softmax.totals[row], 1);
        softmax.totals[row] += from_lane(softmax.totals[row], 2);
        factors[row] = factor_for(softmax.totals[row]);
    }
    AWAIT_PRODUCTS(0);
    SETTLE(sums, SUMS);
#ifdef STATISTICS
    EACH(row, 2) {
        const int query = walk.top + lane_row(row);
        if (lane_column() == 0 && query < p->queries)
            vstore2((float2)(shift_for(softmax.largest[row]) * (RAW ? p->scale : 1.0f), factors[row]), 0,
                    OF_QUERIES(STATISTICS, walk.head) + query * p->strides[STATISTICS].row);
    }
#endif
#if SPLIT
    const Tile tile = {walk.head, walk.top};
    EACH(row, 2)
        if (walk.top + lane_row(row) < p->queries)
            leave_record(record_of(PROGRAM, p, scratch, tile, lane_row(row), get_group_id(1)), p, &softmax, sums, row);
    JOIN_IF_LAST(tile, (local uint *)own);
#elif defined ATTENDED
    STORE(ATTENDED, OF_QUERIES(ATTENDED, walk.head), p->queries, p->value_width, sums, factors);
#endif
}

#else

INLINE float share_of(float score, float4 summary) { return power(score - summary.x) * summary.y; }

#ifdef OF_QUERY
kernel GROUPED void attention_queries(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
    const Walk walk = own_walk(PROGRAM, p, true);
    const uint key_head = walk.head / heads_in_run(p);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    const Extras extras = extras_of(PROGRAM, p, walk.head);
    local uchar *cotangents = own + TILE_BYTES(ROWS);
    start_tile(own, ROWS, QUERY_ROWS(QUERY, walk.head, p->width), walk.top, IS_ALIGNED(QUERY));
    start_tile(cotangents, ROWS, QUERY_ROWS(COTANGENT, walk.head, p->value_width), walk.top, IS_ALIGNED(COTANGENT));
    start_tile(stages, COLUMNS, keys, walk.start, IS_ALIGNED(KEY));
    start_tile(stages + TILE_BYTES(COLUMNS), COLUMNS, values, walk.start, IS_ALIGNED(VALUE));
    float4 summaries[2];
    EACH(row, 2)
        summaries[row] = scratch[walk.head * p->queries + min(walk.top + lane_row(row), (int)p->queries - 1)];
    float sums[SUMS];
    clear(sums);

#pragma unroll 1
    for (int step = 0; step < walk.steps; step++) {
        local uchar *stage = stages + step % 2 * STAGE_BYTES, *next = stages + (step + 1) % 2 * STAGE_BYTES;
        const int left = walk.start + step * COLUMNS;
        float shares[SCORES], slopes[SCORES];
        uint weights[SCORES / 2];
        end_copies();
        AWAIT_COPIES(0);
        start_pairs(shares, own, stage, STEPS);
        start_pairs(slopes, cotangents, stage + TILE_BYTES(COLUMNS), VALUE_STEPS);
        if (step + 1 < walk.steps) {
            start_tile(next, COLUMNS, keys, left + COLUMNS, IS_ALIGNED(KEY));
            start_tile(next + TILE_BYTES(COLUMNS), COLUMNS, values, left + COLUMNS, IS_ALIGNED(VALUE));
        }
        AWAIT_PRODUCTS(1);
        SETTLE(shares, SCORES);
        find_scores(shares, p, extras, &walk, left, true, false);
        EACH(i, SCORES)
            shares[i] = share_of(shares[i], summaries[ROW_OF(i)]);
        SETTLE(shares, SCORES);
        shares[SCORES - 1] = finished(shares[SCORES - 1]);
        AWAIT_PRODUCTS(0);
        SETTLE(slopes, SCORES);
        EACH(i, SCORES)
            slopes[i] = shares[i] * (slopes[i] * kept_at(i, p, extras, &walk, left, true) - summaries[ROW_OF(i)].z);
        pack(weights, slopes);
        start_weighted(sums, weights, stage);
        AWAIT_PRODUCTS(0);
    }
    SETTLE(sums, SUMS);
    const float scales[2] = {p->scale, p->scale};
    STORE(OF_QUERY, OF_QUERIES(OF_QUERY, walk.head), p->queries, p->width, sums, scales);
}
#endif

INLINE void start_queries(PROGRAM_PARAMETERS, const Problem *p, global const float4 *summaries, local uchar *stage,
                          uint head, int left) {
    const int item = get_local_id(0);
    start_tile(stage, COLUMNS, QUERY_ROWS(QUERY, head, p->width), left, IS_ALIGNED(QUERY));
    start_tile(stage + TILE_BYTES(COLUMNS), COLUMNS, QUERY_ROWS(COTANGENT, head, p->value_width), left,
               IS_ALIGNED(COTANGENT));
    if (item < COLUMNS)
        start_copy(stage + 2 * TILE_BYTES(COLUMNS) + 16 * item, summaries + head * p->queries + left + item,
                   left + item < p->queries);
}

/* The gradients of the keys, of the values, or both. */
INLINE void differentiate_keys(PROGRAM_PARAMETERS, const Problem *p, global const float4 *summaries, local uchar *own,
                               local uchar *stages, const bool of_key, const bool of_value) {
    const Walk walk = own_walk(PROGRAM, p, false);
    const uint run = heads_in_run(p);
    local uchar *values = own + TILE_BYTES(ROWS);
    start_tile(own, ROWS, KEY_ROWS(KEY, walk.head, p->width), walk.top, IS_ALIGNED(KEY));
    start_tile(values, ROWS, KEY_ROWS(VALUE, walk.head, p->value_width), walk.top, IS_ALIGNED(VALUE));
    uint head = walk.head * run;
    int left = walk.start;
    start_queries(PROGRAM, p, summaries, stages, head, left);
    float key_sums[SUMS], value_sums[SUMS];
    if (of_key)
        clear(key_sums);
    if (of_value)
        clear(value_sums);

#pragma unroll 1
    for (uint step = 0; step < run * walk.steps; step++) {
        local uchar *stage = stages + step % 2 * STAGE_BYTES;
        local const float4 *own_summaries = (local float4 *)(stage + 2 * TILE_BYTES(COLUMNS)) + lane_column();
        const bool wraps = left == walk.start + (walk.steps - 1) * COLUMNS;
        const int next_left = wraps ? walk.start : left + COLUMNS;
        const Extras extras = extras_of(PROGRAM, p, head);
        float shares[SCORES], slopes[SCORES], dropped[SCORES];
        uint weights[SCORES / 2], slope_weights[SCORES / 2];
        end_copies();
        AWAIT_COPIES(0);
        start_pairs(shares, own, stage, STEPS);
        if (of_key)
            start_pairs(slopes, values, stage + TILE_BYTES(COLUMNS), VALUE_STEPS);
        if (step + 1 < run * walk.steps)
            start_queries(PROGRAM, p, summaries, stages + (step + 1) % 2 * STAGE_BYTES, head + wraps, next_left);
        if (of_key)
            AWAIT_PRODUCTS(1);
        else
            AWAIT_PRODUCTS(0);
        SETTLE(shares, SCORES);
        find_scores(shares, p, extras, &walk, left, false, false);
        EACH(i, SCORES) {
            shares[i] = share_of(shares[i], own_summaries[COLUMN_OF(i)]);
            dropped[i] = shares[i] * kept_at(i, p, extras, &walk, left, false);
        }
        if (of_value) {
            pack(weights, dropped);
            start_weighted(value_sums, weights, stage + TILE_BYTES(COLUMNS));
        }
        if (of_key) {
            if (of_value)
                AWAIT_PRODUCTS(1);
            else
                AWAIT_PRODUCTS(0);
            SETTLE(slopes, SCORES);
            EACH(i, SCORES) {
                const float mean = own_summaries[COLUMN_OF(i)].z;
                slopes[i] = DROPS ? dropped[i] * slopes[i] - shares[i] * mean : shares[i] * (slopes[i] - mean);
            }
            pack(slope_weights, slopes);
            start_weighted(key_sums, slope_weights, stage);
        }
        AWAIT_PRODUCTS(0);
        head += wraps;
        left = next_left;
    }
    const float scales[2] = {p->scale, p->scale}, ones[2] = {1.0f, 1.0f};
#ifdef OF_KEY
    if (of_key) {
        SETTLE(key_sums, SUMS);
        STORE(OF_KEY, OF_KEYS(OF_KEY, walk.head), p->keys, p->width, key_sums, scales);
    }
#endif
#ifdef OF_VALUE
    if (of_value) {
        SETTLE(value_sums, SUMS);
        STORE(OF_VALUE, OF_KEYS(OF_VALUE, walk.head), p->keys, p->value_width, value_sums, ones);
    }
#endif
}

/* Registers hold both gradients only of narrower heads. */
kernel GROUPED void attention_keys(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
#if defined OF_KEY && defined OF_VALUE && BLOCKS <= 2
    differentiate_keys(PROGRAM, p, scratch, own, stages, true, true);
#else
#ifdef OF_KEY
    differentiate_keys(PROGRAM, p, scratch, own, stages, true, false);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
#ifdef OF_VALUE
    differentiate_keys(PROGRAM, p, scratch, own, stages, false, true);
#endif
#endif
}

#endif
