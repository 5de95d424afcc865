/* Attention and its gradient, one tile of scores at a time, on any device.
 *
 * A group owns TILE rows of one head: queries, or for the keys' gradient keys. It walks along the other kind, its
 * columns. A work-item holds 4 by 4 scores of a tile, and for its four rows every SIDE-th run of four in the result.
 * RUNS and VALUE_RUNS count those runs for each width, and DEPTH the elements of a row that are staged at once.
 * Every work-item of a group makes the same calls. */

#define TILE (4 * SIDE)
#define PITCH (TILE + 4) /* so that a column lies in several banks */

#if WIDE_RESULTS
typedef float result_t;
#define as_result(value) (value)
#else
typedef element_t result_t;
#define as_result narrowed
#endif

INLINE uint own_row(void) { return (uint)get_local_id(0) / SIDE * 4; }
INLINE uint own_column(void) { return (uint)get_local_id(0) % SIDE * 4; }

/* The rows from `first` on. */
INLINE Rows from(Rows rows, long first) {
    rows.start += first * rows.row;
    rows.count -= first;
    return rows;
}

/* The inner product of each row of `a` with each row of `b`. */
INLINE void pair_rows(float4 *pairs, Rows a, Rows b, local float *staged) {
    for (uint i = 0; i < 4; i++)
        pairs[i] = 0.0f;
    for (uint first = 0; first < a.width; first += DEPTH) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint n = get_local_id(0); n < TILE * DEPTH; n += GROUP) {
            staged[n % DEPTH * PITCH + n / DEPTH] = element(a, n / DEPTH, first + n % DEPTH);
            staged[(DEPTH + n % DEPTH) * PITCH + n / DEPTH] = element(b, n / DEPTH, first + n % DEPTH);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (uint d = 0; d < DEPTH; d++) {
            const float4 left = *(local float4 *)(staged + d * PITCH + own_row());
            const float4 right = *(local float4 *)(staged + (DEPTH + d) * PITCH + own_column());
            pairs[0] = fma((float4)left.x, right, pairs[0]);
            pairs[1] = fma((float4)left.y, right, pairs[1]);
            pairs[2] = fma((float4)left.z, right, pairs[2]);
            pairs[3] = fma((float4)left.w, right, pairs[3]);
        }
    }
}

/* Adds weights[rows, columns] @ b to `sums`, which has four rows for each run. */
INLINE void add_weighted(float4 *sums, const uint runs, const float4 *weights, Rows b, local float *shared,
                         local float *staged) {
    const uint depth = min(2 * DEPTH, TILE);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < 4; i++)
        *(local float4 *)(shared + (own_row() + i) * PITCH + own_column()) = weights[i];
#pragma unroll
    for (uint run = 0; run < runs; run++)
        for (uint first = 0; first < TILE; first += depth) {
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint n = get_local_id(0); n < TILE * depth; n += GROUP)
                staged[n / TILE * PITCH + n % TILE] = element(b, first + n / TILE, run * TILE + n % TILE);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint d = 0; d < depth; d += 4) {
                local const float4 *right = (local float4 *)(staged + d * PITCH + own_column());
#pragma unroll
                for (uint i = 0; i < 4; i++) {
                    const float4 left = *(local float4 *)(shared + (own_row() + i) * PITCH + first + d);
                    float4 sum = fma((float4)left.x, right[0], sums[4 * run + i]);
                    sum = fma((float4)left.y, right[PITCH / 4], sum);
                    sum = fma((float4)left.z, right[2 * PITCH / 4], sum);
                    sums[4 * run + i] = fma((float4)left.w, right[3 * PITCH / 4], sum);
                }
            }
        }
}

INLINE void store_rows(global result_t *start, long pitch, long count, uint width, const float4 *sums,
                       const uint runs) {
#pragma unroll
    for (uint n = 0; n < 4 * runs; n++) {
        const uint row = own_row() + n % 4, column = n / 4 * TILE + own_column();
        const float values[4] = {sums[n].x, sums[n].y, sums[n].z, sums[n].w};
        for (uint i = 0; i < 4; i++)
            if (row < count && column + i < width)
                start[row * pitch + column + i] = as_result(values[i]);
    }
}

/* Combines a value of each of four rows over the work-items that share them. */
INLINE float4 across_columns(float4 own, bool adds, local float *staged) {
    local float4 *all = (local float4 *)staged + own_row() / 4 * SIDE;
    barrier(CLK_LOCAL_MEM_FENCE);
    all[own_column() / 4] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 result = all[0];
    for (uint i = 1; i < SIDE; i++)
        result = adds ? result + all[i] : fmax(result, all[i]);
    return result;
}

INLINE uint tiles_of(long count) { return (count + TILE - 1) / TILE; }

#define LOCAL_MEMORY                                                                                                   \
    local float4 shared_runs[TILE * PITCH / 4], staged_runs[2 * DEPTH * PITCH / 4];                                    \
    local float *shared = (local float *)shared_runs, *staged = (local float *)staged_runs

/* Stores the group's rows of an output, of which a head has `count`. */
#define STORE(slot, start, count, width, sums, runs)                                                                   \
    store_rows((start) + top * p->strides[slot].row, p->strides[slot].row, (count)-top, width, sums, runs)

#if !GRADIENT

kernel GROUPED void attention(ATTENTION_PARAMETERS) {
    UNPACK_ATTENTION;
    LOCAL_MEMORY;
    const uint2 own = own_tile(p->batch * p->heads, tiles_of(p->queries), true);
    const uint head = own.x, key_head = head / heads_in_run(p);
    const long top = (long)own.y * TILE, last = keys_of(p, top + TILE - 1).y;
    const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), top);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    const Extras extras = extras_of(PROGRAM, p, head);
    float4 sums[4 * VALUE_RUNS];
    float largest[4], totals[4];
    for (uint n = 0; n < 4 * VALUE_RUNS; n++)
        sums[n] = 0.0f;
    for (uint i = 0; i < 4; i++)
        largest[i] = -INFINITY, totals[i] = 0.0f;

    for (long left = keys_of(p, top).x; left <= last; left += TILE) {
        const long query = top + own_row(), key = left + own_column();
        float4 shares[4];
        float tops[4];
        pair_rows(shares, queries, from(keys, left), staged);
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            float row[4] = {shares[i].x, shares[i].y, shares[i].z, shares[i].w};
            for (uint j = 0; j < 4; j++)
                row[j] = score_in_band(row[j], p, extras, query + i, key + j);
            shares[i] = (float4)(row[0], row[1], row[2], row[3]);
            tops[i] = fmax(fmax(fmax(row[0], row[1]), fmax(row[2], row[3])), largest[i]);
        }
        const float4 all = across_columns((float4)(tops[0], tops[1], tops[2], tops[3]), false, staged);
        const float now[4] = {all.x, all.y, all.z, all.w};
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            const float decay = exp(largest[i] - shift_for(now[i]));
            largest[i] = now[i];
            shares[i] = exp(shares[i] - shift_for(now[i]));
            totals[i] = totals[i] * decay + ((shares[i].x + shares[i].y) + (shares[i].z + shares[i].w));
            shares[i] *= (float4)(kept(p, extras, query + i, key), kept(p, extras, query + i, key + 1),
                                  kept(p, extras, query + i, key + 2), kept(p, extras, query + i, key + 3));
            for (uint run = 0; run < VALUE_RUNS; run++)
                sums[4 * run + i] *= decay;
        }
        add_weighted(sums, VALUE_RUNS, shares, from(values, left), shared, staged);
    }

    const float4 all = across_columns((float4)(totals[0], totals[1], totals[2], totals[3]), true, staged);
    const float total[4] = {all.x, all.y, all.z, all.w};
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        const float factor = factor_for(total[i]);
        for (uint run = 0; run < VALUE_RUNS; run++)
            sums[4 * run + i] *= factor;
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

/* Turns inner products into shares after dropout, and the shares' cotangents into the slopes of those products. */
INLINE void find_slopes(float4 *shares, float4 *slopes, const Problem *p, Extras extras, global const float4 *summaries,
                        long top, long left, bool rows_are_keys) {
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        float share[4] = {shares[i].x, shares[i].y, shares[i].z, shares[i].w};
        float slope[4] = {slopes[i].x, slopes[i].y, slopes[i].z, slopes[i].w};
#pragma unroll
        for (uint j = 0; j < 4; j++) {
            const long row = top + own_row() + i, column = left + own_column() + j;
            const long query = rows_are_keys ? column : row, key = rows_are_keys ? row : column;
            const float4 summary = summaries[min(query, p->queries - 1)];
            const float score = score_in_band(share[j], p, extras, query, key), factor = kept(p, extras, query, key);
            share[j] = score == -INFINITY ? 0.0f : exp(score - summary.x) * summary.y;
            slope[j] = share[j] == 0.0f ? 0.0f : share[j] * (slope[j] * factor - summary.z) * p->scale;
            share[j] *= factor;
        }
        shares[i] = (float4)(share[0], share[1], share[2], share[3]);
        slopes[i] = (float4)(slope[0], slope[1], slope[2], slope[3]);
    }
}

#ifdef OF_QUERY
kernel GROUPED void attention_queries(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
    const uint2 own = own_tile(p->batch * p->heads, tiles_of(p->queries), true);
    const uint head = own.x, key_head = head / heads_in_run(p);
    const long top = (long)own.y * TILE, last = keys_of(p, top + TILE - 1).y;
    const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), top);
    const Rows cotangents = from(QUERY_ROWS(COTANGENT, head, p->value_width), top);
    const Rows keys = KEY_ROWS(KEY, key_head, p->width), values = KEY_ROWS(VALUE, key_head, p->value_width);
    float4 sums[4 * RUNS];
    for (uint n = 0; n < 4 * RUNS; n++)
        sums[n] = 0.0f;
    for (long left = keys_of(p, top).x; left <= last; left += TILE) {
        float4 shares[4], slopes[4];
        pair_rows(shares, queries, from(keys, left), staged);
        pair_rows(slopes, cotangents, from(values, left), staged);
        find_slopes(shares, slopes, p, extras_of(PROGRAM, p, head), scratch + head * p->queries, top, left, false);
        add_weighted(sums, RUNS, slopes, from(keys, left), shared, staged);
    }
    STORE(OF_QUERY, OF_QUERIES(OF_QUERY, head), p->queries, p->width, sums, RUNS);
}
#endif

kernel GROUPED void attention_keys(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    LOCAL_MEMORY;
    const uint2 own = own_tile(p->batch * p->key_heads, tiles_of(p->keys), false);
    const uint key_head = own.x, run = heads_in_run(p);
    const long top = (long)own.y * TILE, start = queries_of(p, top).x;
    const ulong tiles = tiles_of(max(queries_of(p, top + TILE - 1).y + 1 - start, 0L));
    const Rows keys = from(KEY_ROWS(KEY, key_head, p->width), top);
    const Rows values = from(KEY_ROWS(VALUE, key_head, p->value_width), top);
    float4 key_sums[4 * RUNS], value_sums[4 * VALUE_RUNS];
    for (uint n = 0; n < 4 * RUNS; n++)
        key_sums[n] = 0.0f;
    for (uint n = 0; n < 4 * VALUE_RUNS; n++)
        value_sums[n] = 0.0f;
    for (ulong step = 0; step < run * tiles; step++) {
        const uint head = key_head * run + step / tiles;
        const long left = start + step % tiles * TILE;
        const Rows queries = from(QUERY_ROWS(QUERY, head, p->width), left);
        const Rows cotangents = from(QUERY_ROWS(COTANGENT, head, p->value_width), left);
        float4 shares[4], slopes[4];
        pair_rows(shares, keys, queries, staged);
        pair_rows(slopes, values, cotangents, staged);
        find_slopes(shares, slopes, p, extras_of(PROGRAM, p, head), scratch + head * p->queries, top, left, true);
        add_weighted(key_sums, RUNS, slopes, queries, shared, staged);
        add_weighted(value_sums, VALUE_RUNS, shares, cotangents, shared, staged);
    }
#ifdef OF_KEY
    STORE(OF_KEY, OF_KEYS(OF_KEY, key_head), p->keys, p->width, key_sums, RUNS);
#endif
#ifdef OF_VALUE
    STORE(OF_VALUE, OF_KEYS(OF_VALUE, key_head), p->keys, p->value_width, value_sums, VALUE_RUNS);
#endif
}

#endif
