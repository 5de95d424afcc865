/* Attention for few queries, as in decoding, where the time goes into reading keys and values.
 *
 * A group takes ROWS queries of one head and a share of the keys, GROUP of them at a time. Four work-items find each
 * key's inner products. Then PIECES work-items, each for eight columns, add up the values of a subset of the keys, and
 * keep a softmax of their own. The subsets are merged at the end, and then the groups that share the queries. */

#define SUBSETS (GROUP / PIECES)

/* The float4s for a query in scratch memory: the largest score and the total, and then the sums. */
#define RECORD (1 + 2 * PIECES)

/* Four columns of a softmax over some keys. */
typedef struct {
    float largest, total;
    float4 sums;
} Partial;

INLINE float power(float exponent) { return exp2(exponent * M_LOG2E_F); }

INLINE Partial merged(Partial a, float largest, float total, float4 sums) {
    const float both = fmax(a.largest, largest);
    const float old = power(a.largest - shift_for(both)), new = power(largest - shift_for(both));
    const Partial result = {both, a.total * old + total * new, a.sums *old + sums *new};
    return result;
}

/* The head and the first query of this group. */
INLINE uint2 own_queries(const Problem *p) {
    const uint blocks = ((uint)p->queries + ROWS - 1) / ROWS;
    return (uint2)((uint)get_group_id(0) / blocks, (uint)get_group_id(0) % blocks * ROWS);
}

INLINE void store_columns(PROGRAM_PARAMETERS, const Problem *p, uint row, uint column, Partial result) {
    const uint2 own = own_queries(p);
    const float4 mean = result.sums * factor_for(result.total);
    const float values[4] = {mean.x, mean.y, mean.z, mean.w};
    global element_t *out = OF_QUERIES(ATTENDED, own.x) + (own.y + row) * p->strides[ATTENDED].row + column;
    EACH(i, 4)
        if (own.y + row < p->queries && column + i < p->value_width)
            out[i] = narrowed(values[i]);
}

INLINE ulong record_at(uint row, uint split, uint splits) {
    return (((ulong)get_group_id(0) * ROWS + row) * splits + split) * RECORD;
}

INLINE void join_splits(PROGRAM_PARAMETERS, const Problem *p, global float4 *records) {
    for (uint n = get_local_id(0); n < ROWS * 2 * PIECES; n += GROUP) {
        Partial result = {-INFINITY, 0.0f, (float4)0.0f};
#pragma unroll 8
        for (uint split = 0; split < splits; split++) {
            global float4 *record = records + record_at(n / (2 * PIECES), split, splits);
            result = merged(result, record[0].x, record[0].y, record[1 + n % (2 * PIECES)]);
        }
        store_columns(PROGRAM, p, n / (2 * PIECES), n % (2 * PIECES) * 4, result);
    }
}

/* Leaves four parts of each inner product in `parts`, as [ROWS, GROUP, 4]. */
INLINE void pair_rows(local float *parts, local const float8 *queries, Rows keys, long left) {
    const uint item = get_local_id(0);
    float sums[4][ROWS];
    EACH(i, 4)
        EACH(row, ROWS)
            sums[i][row] = 0.0f;
    EACH(n, KEY_PIECES / 4) {
        const uint piece = 4 * n + item % 4;
        float8 pieces[4];
        EACH(i, 4)
            pieces[i] = piece_of(keys, left + item / 4 + i * (GROUP / 4), piece, IS_ALIGNED(KEY));
        EACH(row, ROWS) {
            const float8 query = queries[row * KEY_PIECES + piece];
            EACH(i, 4) {
                const float4 four = fma(query.lo, pieces[i].lo, query.hi * pieces[i].hi);
                sums[i][row] += (four.x + four.y) + (four.z + four.w);
            }
        }
    }
    EACH(i, 4)
        EACH(row, ROWS)
            parts[(row * 4 + i) * GROUP + item] = sums[i][row];
}

/* Adds the values of this work-item's subset of a chunk. `scores` is [ROWS, GROUP], and with dropout so is `factors`.
 */
INLINE void add_weighted(float8 *sums, float *largest, float *totals, local const float *scores,
                         local const float *factors, Rows values, long left) {
    const uint subset = get_local_id(0) / PIECES;
    EACH(row, ROWS) {
        float top = largest[row];
        EACH(i, PIECES)
            top = fmax(top, scores[row * GROUP + subset + i * SUBSETS]);
        const float decay = power(largest[row] - shift_for(top));
        largest[row] = top;
        totals[row] *= decay;
        sums[row] *= decay;
    }
    EACH(i, PIECES) {
        const uint key = subset + i * SUBSETS;
        const float8 piece = piece_of(values, left + key, get_local_id(0) % PIECES, IS_ALIGNED(VALUE));
        EACH(row, ROWS) {
            const float share = power(scores[row * GROUP + key] - shift_for(largest[row]));
            totals[row] += share;
            sums[row] = fma((float8)(DROPS ? share * factors[row * GROUP + key] : share), piece, sums[row]);
        }
    }
}

kernel GROUPED void attention_few(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS, global uint *counters,
                                  ulong counters_offset) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    local float8 queries[ROWS * KEY_PIECES], exchange[ROWS * GROUP];
    local float scores[ROWS * GROUP], factors[ROWS * GROUP];
    const uint2 own = own_queries(p);
    const uint item = get_local_id(0), key_head = own.x / heads_in_run(p), split = get_group_id(1);
    const Extras extras = extras_of(PROGRAM, p, own.x);
    const long start = keys_of(p, own.y).x + (long)split * span;
    Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    keys.count = values.count = min(keys_of(p, own.y + ROWS - 1).y + 1, start + (long)span);
    for (uint n = item; n < ROWS * KEY_PIECES; n += GROUP)
        queries[n] =
            piece_of(QUERY_ROWS(QUERY, own.x, p->width), own.y + n / KEY_PIECES, n % KEY_PIECES, IS_ALIGNED(QUERY));
    float8 sums[ROWS];
    float largest[ROWS], totals[ROWS];
    EACH(row, ROWS)
        sums[row] = 0.0f, largest[row] = -INFINITY, totals[row] = 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (long left = start; left < keys.count; left += GROUP) {
        pair_rows((local float *)exchange, queries, keys, left);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(row, ROWS) {
            const float4 four = ((local float4 *)exchange)[row * GROUP + item];
            const float product = (four.x + four.y) + (four.z + four.w);
            scores[row * GROUP + item] = score_in_band(product, p, extras, own.y + row, left + item);
            if (DROPS)
                factors[row * GROUP + item] = kept(p, extras, own.y + row, left + item);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        add_weighted(sums, largest, totals, scores, factors, values, left);
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(row, ROWS) {
        exchange[row * GROUP + item] = sums[row];
        scores[row * GROUP + item] = largest[row];
        factors[row * GROUP + item] = totals[row];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint n = item; n < ROWS * 2 * PIECES; n += GROUP) {
        const uint row = n / (2 * PIECES), four = n % (2 * PIECES);
        Partial result = {-INFINITY, 0.0f, (float4)0.0f};
        for (uint first = row * GROUP; first < (row + 1) * GROUP; first += PIECES)
            result = merged(result, scores[first], factors[first], ((local float4 *)exchange)[2 * first + four]);
        if (splits == 1) {
            store_columns(PROGRAM, p, row, 4 * four, result);
        } else {
            global float4 *record = scratch + record_at(row, split, splits);
            record[1 + four] = result.sums;
            if (four == 0)
                record[0] = (float4)(result.largest, result.total, 0.0f, 0.0f);
        }
    }
#if WARP
    local uint earlier;
    RESOLVE(counters);
    if (splits > 1 && arrives_last(counters + counters_offset + get_group_id(0), splits, &earlier))
        join_splits(PROGRAM, p, scratch);
#endif
}

#if !WARP
kernel GROUPED void attention_join(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    join_splits(PROGRAM, p, scratch);
}
#endif
