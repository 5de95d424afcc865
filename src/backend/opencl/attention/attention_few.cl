/* Attention for few queries, as in decoding, where the time goes into reading keys and values.
 *
 * A group takes ROWS queries of one head, and its keys a CHUNK at a time. A team of PIECES work-items has DEPTH keys of
 * each chunk, and a softmax of its own. Each member holds one piece of those keys and of their values, and asks for the
 * next chunk's as soon as it has used them, so that memory is always busy. The teams are merged at the end. */

#define TEAMS (GROUP / PIECES)
#define CHUNK (TEAMS * DEPTH)
#define RUNS_EACH (PIECE / 4)
#define RUNS (PIECES * RUNS_EACH)
#define PITCH (PIECES / 4 + 1) /* in float4s, between the terms of two inner products */

/* Teams are merged in two rounds, first this many at a time. */
#define BUNCH (TEAMS < 8 ? TEAMS : 8)
#define BUNCHES (TEAMS / BUNCH)

#define TERMS_SIZE (ROWS * CHUNK * PITCH)
#define SUMS_SIZE (ROWS * TEAMS * RUNS)

typedef struct {
    float largest, total;
    float4 sums[RUNS_EACH];
} Softmax;

INLINE uint own_team(void) { return (uint)get_local_id(0) / PIECES; }
INLINE uint own_piece(void) { return (uint)get_local_id(0) % PIECES; }

INLINE void fetch(uint4 *pieces, Rows rows, long left, bool aligned) {
    rows = from(rows, left + own_team() * DEPTH);
    EACH(i, DEPTH)
        pieces[i] = piece_of(rows, i, own_piece(), aligned);
}

/* Leaves this work-item's term of each inner product. */
INLINE void pair_pieces(local float4 *terms, const uint4 *queries, const uint4 *keys) {
    EACH(row, ROWS)
        EACH(i, DEPTH)
            ((local float *)(terms + (row * CHUNK + own_team() * DEPTH + i) * PITCH))[own_piece()] =
                add_products(0.0f, queries[row], keys[i]);
}

/* Gives scores[ROWS, CHUNK], and with dropout the factors behind them. */
INLINE void find_scores(local float *scores, local const float4 *terms, const Problem *p, Extras extras, long top,
                        long left, long end) {
    EACH(round, (ROWS * CHUNK + GROUP - 1) / GROUP) {
        const uint n = get_local_id(0) + round * GROUP;
        if (n < ROWS * CHUNK) {
            float4 four = terms[n * PITCH];
            EACH(i, PIECES / 4 - 1)
                four += terms[n * PITCH + 1 + i];
            const long query = top + n / CHUNK, key = left + n % CHUNK;
            const long2 seen = keys_of(p, query);
            const float score = score_of((four.x + four.y) + (four.z + four.w), p, extras, query, key);
            scores[n] = key >= seen.x && key <= seen.y && key < end ? score : -INFINITY;
            if (DROPS)
                scores[ROWS * CHUNK + n] = kept(p, extras, query, key);
        }
    }
}

/* Takes in the team's scores of one query. */
INLINE void add_weighted(Softmax *softmax, local const float *scores, const uint4 *values) {
    float top = softmax->largest;
    EACH(i, DEPTH)
        top = fmax(top, scores[i]);
    const float decay = power(softmax->largest - shift_for(top));
    softmax->largest = top;
    softmax->total *= decay;
    EACH(run, RUNS_EACH)
        softmax->sums[run] *= decay;
    EACH(i, DEPTH) {
        const float share = power(scores[i] - shift_for(top));
        const float4 weight = DROPS ? share * scores[ROWS * CHUNK + i] : share;
        softmax->total += share;
        EACH(run, RUNS_EACH)
            softmax->sums[run] = fma(weight, run_in(values[i], run), softmax->sums[run]);
    }
}

/* Merges `count` neighbouring entries of statistics[entries] and sums[entries, RUNS]. */
INLINE Partial merged_entries(local const float2 *statistics, local const float4 *sums, uint first, const int count,
                              uint run) {
    Partial parts[BUNCH > BUNCHES ? BUNCH : BUNCHES];
    EACH(i, count)
        parts[i] = partial_of(statistics[first + i], sums[(first + i) * RUNS + run]);
    return merged(parts, count);
}

kernel GROUPED void attention(ATTENTION_PARAMETERS SPLIT_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SPLIT;
    local float4 exchange[TERMS_SIZE > SUMS_SIZE ? TERMS_SIZE : SUMS_SIZE], bunch_sums[ROWS * BUNCHES * RUNS];
    local float2 statistics[ROWS * TEAMS], bunch_statistics[ROWS * BUNCHES];
    local float scores[(1 + DROPS) * ROWS * CHUNK] __attribute__((aligned(16)));
    const Tile own = own_tile(p, true);
    const uint item = get_local_id(0), key_head = own.head / heads_in_run(p);
    const Extras extras = extras_of(PROGRAM, p, own.head);
    long start = keys_of(p, own.top).x, end = keys_of(p, own.top + ROWS - 1).y + 1;
#if SPLIT
    start += FIRST_OF_SPLIT;
    end = min(end, start + (long)span);
#endif
    Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    keys.count = values.count = end;
    uint4 own_queries[ROWS], own_keys[DEPTH], own_values[DEPTH];
    Softmax softmaxes[ROWS];
    EACH(row, ROWS) {
        own_queries[row] =
            piece_of(QUERY_ROWS(QUERY, own.head, p->width), own.top + row, own_piece(), IS_ALIGNED(QUERY));
        softmaxes[row].largest = -INFINITY;
        softmaxes[row].total = 0.0f;
        EACH(run, RUNS_EACH)
            softmaxes[row].sums[run] = 0.0f;
    }
    fetch(own_keys, keys, start, IS_ALIGNED(KEY));
    fetch(own_values, values, start, IS_ALIGNED(VALUE));

#pragma unroll 1
    for (long left = start; left < end; left += CHUNK) {
        pair_pieces(exchange, own_queries, own_keys);
        fetch(own_keys, keys, left + CHUNK, IS_ALIGNED(KEY));
        barrier(CLK_LOCAL_MEM_FENCE);
        find_scores(scores, exchange, p, extras, own.top, left, end);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(row, ROWS)
            add_weighted(softmaxes + row, scores + row * CHUNK + own_team() * DEPTH, own_values);
        fetch(own_values, values, left + CHUNK, IS_ALIGNED(VALUE));
    }

    EACH(row, ROWS) {
        EACH(run, RUNS_EACH)
            exchange[(row * GROUP + item) * RUNS_EACH + run] = softmaxes[row].sums[run];
        if (own_piece() == 0)
            statistics[row * TEAMS + own_team()] = (float2)(softmaxes[row].largest, softmaxes[row].total);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint n = item; n < ROWS * BUNCHES * RUNS; n += GROUP) {
        const Partial bunch = merged_entries(statistics, exchange, n / RUNS * BUNCH, BUNCH, n % RUNS);
        bunch_sums[n] = bunch.sums;
        if (n % RUNS == 0)
            bunch_statistics[n / RUNS] = (float2)(bunch.largest, bunch.total);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint n = item; n < ROWS * RUNS; n += GROUP) {
        const uint row = n / RUNS, run = n % RUNS;
        const Partial all = merged_entries(bunch_statistics, bunch_sums, row * BUNCHES, BUNCHES, run);
        if (own.top + row < p->queries && run < value_runs(p)) {
#if SPLIT
            global float4 *record = record_of(PROGRAM, p, scratch, own, row, get_group_id(1));
            record[1 + run] = all.sums;
            if (run == 0)
                record[0] = (float4)(all.largest, all.total, 0.0f, 0.0f);
#else
            store_run(PROGRAM, p, own, row, run, all);
#endif
        }
    }
    JOIN_IF_LAST(own, (local uint *)scores);
}
