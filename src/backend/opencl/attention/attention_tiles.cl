/* Attention and its gradient, one tile of scores at a time, on any device.
 *
 * A group owns ROWS rows of one head: queries, or for the keys' gradient keys. It walks along the other kind, COLUMNS
 * at a time. Its work-items stand in a grid that is ACROSS wide. Each holds ROWS_EACH neighbouring rows, and of those
 * every ACROSS-th run of four: among the scores, and in the result. RUNS and VALUE_RUNS count the result's runs for
 * each width, and DEPTH the elements of a row that are staged at once. Every work-item makes the same calls. */

#define SCORE_RUNS (COLUMNS / (4 * ACROSS))
#define SCORES (4 * SCORE_RUNS)
#define COLUMN_OF(j) ((j) / 4 * 4 * ACROSS + (j) % 4)

#if WIDE_RESULTS
typedef float result_t;
#define as_result(value) (value)
#else
typedef element_t result_t;
#define as_result narrowed
#endif

/* Four neighbouring work-items form a square, so that two of them share each read of local memory. */
INLINE uint own_row(void) {
    const uint item = get_local_id(0);
    return (item / (2 * ACROSS) * 2 + item / 2 % 2) * ROWS_EACH;
}

INLINE uint own_column(void) {
    const uint item = get_local_id(0);
    return (item % (2 * ACROSS) / 4 * 2 + item % 2) * 4;
}

/* Both factors of a product lie in local memory with a line for each term of its sums. This is where a line starts, in
 * float4s. A gap after every fourth spreads the writes that go down the lines over the banks. */
#define LINE_AT(line, length) ((line) * ((length) / 4) + (line) / 4)

#define STAGED_PAIRS (LINE_AT(DEPTH, ROWS) + LINE_AT(DEPTH, COLUMNS))
#define STAGED_SQUARE LINE_AT(COLUMNS, COLUMNS)
#define LOCAL_MEMORY                                                                                                   \
    local float4 weights[LINE_AT(COLUMNS, ROWS)], staged[STAGED_PAIRS > STAGED_SQUARE ? STAGED_PAIRS : STAGED_SQUARE]

/* Copies `count` rows, and of each `width` elements from `first` on. Each row becomes a line, unless it `turns`. */
INLINE void stage(local float4 *tile, const uint count, const uint width, const bool turns, Rows rows, uint first,
                  bool aligned) {
    const uint pieces = width / PIECE, spacing = GROUP / pieces;
    rows.count = min(rows.count, (long)count);
    EACH(i, (count * pieces + GROUP - 1) / GROUP) {
        const uint item = get_local_id(0), n = item + i * GROUP;
        const uint row = spacing ? item / pieces + i * spacing : n / pieces, piece = (spacing ? item : n) % pieces;
        const uint4 words = piece_of(rows, row, first / PIECE + piece, aligned);
        if (count * pieces % GROUP == 0 || row < count)
            EACH(run, PIECE / 4) {
                const uint four = piece * (PIECE / 4) + run;
                if (turns)
                    EACH(k, 4)
                        ((local float *)(tile + four * LINE_AT(4, count) + LINE_AT(k, count)))[row] =
                            lane_of(run_in(words, run), k);
                else
                    tile[LINE_AT(row, width) + four] = run_in(words, run);
            }
    }
}

/* Adds the product of `lines` lines of both factors to the first `runs` of `sums`. */
INLINE void multiply(float4 (*sums)[ROWS_EACH], const int runs, local const float4 *lefts, local const float4 *rights,
                     const uint lines) {
    lefts += own_row() / 4;
    rights += own_column() / 4;
#pragma unroll 1
    for (uint four = 0; four < lines / 4; four++, lefts += LINE_AT(4, ROWS), rights += LINE_AT(4, COLUMNS))
        EACH(k, 4) {
            float4 left[ROWS_EACH / 4], right[SCORE_RUNS];
            EACH(i, ROWS_EACH / 4)
                left[i] = lefts[LINE_AT(k, ROWS) + i];
            EACH(run, runs)
                right[run] = rights[LINE_AT(k, COLUMNS) + run * ACROSS];
            EACH(i, ROWS_EACH)
                EACH(run, runs)
                    sums[run][i] = fma((float4)lane_of(left[i / 4], i % 4), right[run], sums[run][i]);
        }
}

INLINE void clear(float4 (*sums)[ROWS_EACH], const int runs) {
    EACH(run, runs)
        EACH(i, ROWS_EACH)
            sums[run][i] = 0.0f;
}

/* The inner product of each row of `a` with each row of `b`. */
INLINE void pair_rows(float (*pairs)[SCORES], Rows a, bool a_aligned, Rows b, bool b_aligned, local float4 *staged) {
    local float4 *staged_b = staged + LINE_AT(DEPTH, ROWS);
    float4 sums[SCORE_RUNS][ROWS_EACH];
    clear(sums, SCORE_RUNS);
#pragma unroll 1
    for (uint first = 0; first < a.width; first += DEPTH) {
        barrier(CLK_LOCAL_MEM_FENCE);
        stage(staged, ROWS, DEPTH, true, a, first, a_aligned);
        stage(staged_b, COLUMNS, DEPTH, true, b, first, b_aligned);
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply(sums, SCORE_RUNS, staged, staged_b, DEPTH);
    }
    EACH(i, ROWS_EACH)
        EACH(j, SCORES)
            pairs[i][j] = lane_of(sums[j / 4][i], j % 4);
}

/* Where the weights of this work-item's rows from `i` on are, in its column `j`. */
INLINE local float4 *own_weights(local float4 *weights, int i, int j) {
    return weights + LINE_AT(own_column(), ROWS) + own_row() / 4 + LINE_AT(COLUMN_OF(j), ROWS) + i / 4;
}

INLINE void set_weights(local float4 *weights, float (*values)[SCORES]) {
    EACH(j, SCORES)
        EACH(four, ROWS_EACH / 4) {
            const int i = 4 * four;
            *own_weights(weights, i, j) = (float4)(values[i][j], values[i + 1][j], values[i + 2][j], values[i + 3][j]);
        }
}

/* Adds weights[rows, columns] @ b to `sums`, which has ROWS_EACH rows for each run. */
INLINE void add_weighted(float4 (*sums)[ROWS_EACH], const int runs, local const float4 *weights, Rows b, bool aligned,
                         local float4 *staged) {
    EACH(part, (runs + SCORE_RUNS - 1) / SCORE_RUNS) {
        const int first = part * SCORE_RUNS;
        barrier(CLK_LOCAL_MEM_FENCE);
        stage(staged, COLUMNS, COLUMNS, false, b, part * COLUMNS, aligned);
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply(sums + first, runs - first < SCORE_RUNS ? runs - first : SCORE_RUNS, weights, staged, COLUMNS);
    }
}

INLINE void store_rows(global result_t *start, long pitch, long count, uint width, bool aligned,
                       float4 (*sums)[ROWS_EACH], const int runs) {
    EACH(run, runs)
        EACH(i, ROWS_EACH) {
            const uint row = own_row() + i, column = own_column() + 4 * ACROSS * run;
            global result_t *to = start + row * pitch + column;
            if (sizeof(result_t) == sizeof(float) && aligned) {
                if (row < count && column < width)
                    *(global float4 *)to = sums[run][i];
            } else {
                EACH(k, 4)
                    if (row < count && column + k < width)
                        to[k] = as_result(lane_of(sums[run][i], k));
            }
        }
}

/* Stores the group's rows of an output, of which a head has `count`. */
#define STORE(slot, start, count, width, sums, runs)                                                                   \
    store_rows((start) + top * p->strides[slot].row, p->strides[slot].row, (count)-top, width, IS_ALIGNED(slot), sums, \
               runs)

/* Turns the inner products of the tile at `top` and `left` into scores. */
INLINE void find_scores(float (*scores)[SCORES], const Problem *p, Extras extras, long top, long left, bool by_query) {
    EACH(i, ROWS_EACH)
        EACH(j, SCORES) {
            const long row = top + own_row() + i, column = left + own_column() + COLUMN_OF(j);
            scores[i][j] = score_of(scores[i][j], p, extras, by_query ? row : column, by_query ? column : row);
        }
    if (left < seen_from(p, top + ROWS - 1, by_query).x || left + COLUMNS - 1 > seen_from(p, top, by_query).y)
        EACH(i, ROWS_EACH) {
            const long2 all = seen_from(p, top + own_row() + i, by_query) - (left + own_column());
            const int2 seen = convert_int2(clamp(all, (long2)(-1), (long2)(COLUMNS)));
            EACH(j, SCORES)
                scores[i][j] = COLUMN_OF(j) >= seen.x && COLUMN_OF(j) <= seen.y ? scores[i][j] : -INFINITY;
        }
}

INLINE float kept_at(int i, int j, const Problem *p, Extras extras, long top, long left, bool by_query) {
    const long row = top + own_row() + i, column = left + own_column() + COLUMN_OF(j);
    return kept(p, extras, by_query ? row : column, by_query ? column : row);
}

#if !GRADIENT

/* Combines a value of each row over the work-items that share it. */
INLINE void across_columns(float *values, bool adds, local float4 *room) {
    local float *all = (local float *)room + own_row() * ACROSS;
    EACH(i, ROWS_EACH)
        all[i * ACROSS + own_column() / 4] = values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ROWS_EACH)
        EACH(n, ACROSS) {
            const float other = all[i * ACROSS + n];
            values[i] = n == 0 ? other : adds ? values[i] + other : fmax(values[i], other);
        }
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel GROUPED void attention(ATTENTION_PARAMETERS) {
    UNPACK_ATTENTION;
    LOCAL_MEMORY;
    const Tile own = own_tile(p, true);
    const uint head = own.head, key_head = head / heads_in_run(p);
    const long top = own.top, last = keys_of(p, top + ROWS - 1).y;
    const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), top);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    const Extras extras = extras_of(PROGRAM, p, head);
    float4 sums[VALUE_RUNS][ROWS_EACH];
    float largest[ROWS_EACH], totals[ROWS_EACH];
    clear(sums, VALUE_RUNS);
    EACH(i, ROWS_EACH)
        largest[i] = -INFINITY, totals[i] = 0.0f;

    for (long left = keys_of(p, top).x; left <= last; left += COLUMNS) {
        float shares[ROWS_EACH][SCORES], tops[ROWS_EACH];
        pair_rows(shares, queries, IS_ALIGNED(QUERY), from(keys, left), IS_ALIGNED(KEY), staged);
        find_scores(shares, p, extras, top, left, true);
        EACH(i, ROWS_EACH)
            EACH(j, SCORES)
                tops[i] = fmax(j == 0 ? largest[i] : tops[i], shares[i][j]);
        across_columns(tops, false, weights);
        EACH(i, ROWS_EACH) {
            const float shift = shift_for(tops[i]), decay = power(largest[i] - shift);
            float total = 0.0f;
            EACH(j, SCORES) {
                shares[i][j] = power(shares[i][j] - shift);
                total += shares[i][j];
                shares[i][j] *= kept_at(i, j, p, extras, top, left, true);
            }
            largest[i] = tops[i];
            totals[i] = fma(totals[i], decay, total);
            EACH(run, VALUE_RUNS)
                sums[run][i] *= decay;
        }
        set_weights(weights, shares);
        add_weighted(sums, VALUE_RUNS, weights, from(values, left), IS_ALIGNED(VALUE), staged);
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    across_columns(totals, true, weights);
    EACH(i, ROWS_EACH) {
        const float factor = factor_for(totals[i]);
        EACH(run, VALUE_RUNS)
            sums[run][i] *= factor;
#ifdef STATISTICS
        const long query = top + own_row() + i;
        if (own_column() == 0 && query < p->queries)
            vstore2((float2)(shift_for(largest[i]), factor), 0,
                    OF_QUERIES(STATISTICS, head) + query * p->strides[STATISTICS].row);
#endif
    }
#ifdef ATTENDED
    STORE(ATTENDED, OF_QUERIES(ATTENDED, head), p->queries, p->value_width, sums, VALUE_RUNS);
#endif
}

#else

INLINE float4 summary_at(int i, int j, const Problem *p, global const float4 *summaries, long top, long left,
                         bool by_query) {
    return summaries[min(by_query ? top + own_row() + i : left + own_column() + COLUMN_OF(j), p->queries - 1)];
}

/* Turns inner products into shares, which wait in `weights`, as registers hold only one tile. */
INLINE void find_shares(float (*pairs)[SCORES], local float4 *weights, const Problem *p, Extras extras,
                        global const float4 *summaries, long top, long left, bool by_query) {
    find_scores(pairs, p, extras, top, left, by_query);
    EACH(i, ROWS_EACH)
        EACH(j, SCORES) {
            const float4 summary = summary_at(i, j, p, summaries, top, left, by_query);
            pairs[i][j] = pairs[i][j] == -INFINITY ? 0.0f : power(pairs[i][j] - summary.x) * summary.y;
        }
    set_weights(weights, pairs);
}

/* Turns the shares' cotangents into the slopes of the inner products, and applies dropout to the shares. */
INLINE void find_slopes(float (*pairs)[SCORES], local float4 *weights, const Problem *p, Extras extras,
                        global const float4 *summaries, long top, long left, bool by_query) {
    EACH(j, SCORES)
        EACH(four, ROWS_EACH / 4) {
            const float4 shares = *own_weights(weights, 4 * four, j);
            float factors[4];
            EACH(k, 4) {
                const int i = 4 * four + k;
                const float share = lane_of(shares, k), mean = summary_at(i, j, p, summaries, top, left, by_query).z;
                factors[k] = kept_at(i, j, p, extras, top, left, by_query);
                pairs[i][j] = share == 0.0f ? 0.0f : share * (pairs[i][j] * factors[k] - mean) * p->scale;
            }
            if (DROPS)
                *own_weights(weights, 4 * four, j) = shares * (float4)(factors[0], factors[1], factors[2], factors[3]);
        }
}

#ifdef OF_QUERY
kernel GROUPED void attention_queries(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
    const Tile own = own_tile(p, true);
    const uint head = own.head, key_head = head / heads_in_run(p);
    const long top = own.top, last = keys_of(p, top + ROWS - 1).y;
    const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), top);
    const Rows cotangents = from(QUERY_ROWS(COTANGENT, head, p->value_width), top);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    const Extras extras = extras_of(PROGRAM, p, head);
    global const float4 *summaries = scratch + head * p->queries;
    float4 sums[RUNS][ROWS_EACH];
    clear(sums, RUNS);
    for (long left = keys_of(p, top).x; left <= last; left += COLUMNS) {
        float pairs[ROWS_EACH][SCORES];
        pair_rows(pairs, queries, IS_ALIGNED(QUERY), from(keys, left), IS_ALIGNED(KEY), staged);
        find_shares(pairs, weights, p, extras, summaries, top, left, true);
        pair_rows(pairs, cotangents, IS_ALIGNED(COTANGENT), from(values, left), IS_ALIGNED(VALUE), staged);
        find_slopes(pairs, weights, p, extras, summaries, top, left, true);
        set_weights(weights, pairs);
        add_weighted(sums, RUNS, weights, from(keys, left), IS_ALIGNED(KEY), staged);
    }
    STORE(OF_QUERY, OF_QUERIES(OF_QUERY, head), p->queries, p->width, sums, RUNS);
}
#endif

kernel GROUPED void attention_keys(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
    const Tile own = own_tile(p, false);
    const uint key_head = own.head, run = heads_in_run(p);
    const long top = own.top, start = queries_of(p, top).x;
    const ulong tiles = (max(queries_of(p, top + ROWS - 1).y + 1 - start, 0L) + COLUMNS - 1) / COLUMNS;
    const Rows keys = from(KEY_ROWS(KEY, key_head, p->width), top);
    const Rows values = from(KEY_ROWS(VALUE, key_head, p->value_width), top);
    float4 key_sums[RUNS][ROWS_EACH], value_sums[VALUE_RUNS][ROWS_EACH];
    clear(key_sums, RUNS);
    clear(value_sums, VALUE_RUNS);
    for (ulong step = 0; step < run * tiles; step++) {
        const uint head = key_head * run + (uint)(step % run);
        const long left = start + step / run * COLUMNS;
        const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), left);
        const Rows cotangents = from(QUERY_ROWS(COTANGENT, head, p->value_width), left);
        const Extras extras = extras_of(PROGRAM, p, head);
        global const float4 *summaries = scratch + head * p->queries;
        float pairs[ROWS_EACH][SCORES];
        pair_rows(pairs, keys, IS_ALIGNED(KEY), queries, IS_ALIGNED(QUERY), staged);
        find_shares(pairs, weights, p, extras, summaries, top, left, false);
        pair_rows(pairs, values, IS_ALIGNED(VALUE), cotangents, IS_ALIGNED(COTANGENT), staged);
        find_slopes(pairs, weights, p, extras, summaries, top, left, false);
        add_weighted(value_sums, VALUE_RUNS, weights, cotangents, IS_ALIGNED(COTANGENT), staged);
        barrier(CLK_LOCAL_MEM_FENCE);
        set_weights(weights, pairs);
        add_weighted(key_sums, RUNS, weights, queries, IS_ALIGNED(QUERY), staged);
    }
#ifdef OF_KEY
    STORE(OF_KEY, OF_KEYS(OF_KEY, key_head), p->keys, p->width, key_sums, RUNS);
#endif
#ifdef OF_VALUE
    STORE(OF_VALUE, OF_KEYS(OF_VALUE, key_head), p->keys, p->value_width, value_sums, VALUE_RUNS);
#endif
}

#endif
