/* Attention and its gradient, one tile of scores at a time; see backend/attention.h.
 *
 * A group owns TILE rows of one head: queries, or for the keys' gradient keys. It walks along the other kind, its
 * columns. A work-item holds 4 by 4 scores of a tile, and for its four rows every SIDE-th run of four in the result.
 * RUNS and VALUE_RUNS count those runs for each width, and DEPTH the elements of a row that are staged at once.
 * Every work-item of a group makes the same calls. */

#define TILE (4 * SIDE)
#define PITCH (TILE + 4) /* so that a column lies in several banks */

typedef struct {
    ulong heads, key_heads, queries, keys, width, value_width, mask_stride[3];
} Sizes;

/* The rows of a matrix from some row on, of which `count` exist. */
typedef struct {
    global const float *start;
    uint count, width;
} Rows;

INLINE uint own_row(void) { return (uint)get_local_id(0) / SIDE * 4; }
INLINE uint own_column(void) { return (uint)get_local_id(0) % SIDE * 4; }

INLINE Rows rows_at(global const float *matrix, ulong head, ulong length, ulong first, ulong width) {
    const Rows rows = {matrix + (head * length + first) * width, (uint)min(length - first, (ulong)TILE), (uint)width};
    return rows;
}

INLINE float element(Rows rows, uint row, uint at) {
    return row < rows.count && at < rows.width ? rows.start[row * rows.width + at] : 0.0f;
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

INLINE void store_rows(global float *start, uint count, uint width, const float4 *sums, const uint runs) {
#pragma unroll
    for (uint n = 0; n < 4 * runs; n++) {
        const uint row = own_row() + n % 4, column = n / 4 * TILE + own_column();
        const float values[4] = {sums[n].x, sums[n].y, sums[n].z, sums[n].w};
        for (uint i = 0; i < 4; i++)
            if (row < count && column + i < width)
                start[row * width + column + i] = values[i];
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

INLINE float masked(float score, const Sizes *s, global const float *mask, ulong head, ulong query, ulong key) {
    if (query >= s->queries || key >= s->keys || (CAUSAL && key > query))
        return -INFINITY;
    const float added = !MASKED ? 0.0f
                                : mask[head / s->heads * s->mask_stride[0] + head % s->heads * s->mask_stride[1] +
                                       query * s->mask_stride[2] + key];
    return added == -INFINITY ? -INFINITY : score + added;
}

INLINE float shift_for(float largest) { return largest == -INFINITY ? 0.0f : largest; }

/* The group's head and first row. Causal queries with the most keys start first. */
INLINE ulong own_head(ulong length) { return get_group_id(0) / ((length + TILE - 1) / TILE); }
INLINE ulong first_row(ulong length, bool backwards) {
    const ulong tiles = (length + TILE - 1) / TILE, tile = get_group_id(0) % tiles;
    return (backwards ? tiles - 1 - tile : tile) * TILE;
}

#define ARRAY(name) global float *name##_memory, ulong name##_offset
#define AT(name) (name##_memory + name##_offset)
#define LOCAL_MEMORY                                                                                                   \
    local float4 shared_runs[TILE * PITCH / 4], staged_runs[2 * DEPTH * PITCH / 4];                                    \
    local float *shared = (local float *)shared_runs, *staged = (local float *)staged_runs

#if !GRADIENT

/* `stored` has a bit for each output. */
kernel GROUPED void attention(Sizes s, ARRAY(query), ARRAY(key), ARRAY(value), ARRAY(mask), ARRAY(output),
                              ARRAY(statistics), uint stored) {
    LOCAL_MEMORY;
    const ulong head = own_head(s.queries), key_head = head / (s.heads / s.key_heads), top = first_row(s.queries, true);
    const Rows queries = rows_at(AT(query), head, s.queries, top, s.width);
    float4 sums[4 * VALUE_RUNS];
    float largest[4], totals[4];
    for (uint n = 0; n < 4 * VALUE_RUNS; n++)
        sums[n] = 0.0f;
    for (uint i = 0; i < 4; i++)
        largest[i] = -INFINITY, totals[i] = 0.0f;

    for (ulong left = 0; left < (CAUSAL ? min(s.keys, top + TILE) : s.keys); left += TILE) {
        float4 shares[4];
        float tops[4];
        pair_rows(shares, queries, rows_at(AT(key), key_head, s.keys, left, s.width), staged);
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            float row[4] = {shares[i].x, shares[i].y, shares[i].z, shares[i].w};
            for (uint j = 0; j < 4; j++)
                row[j] = masked(row[j], &s, AT(mask), head, top + own_row() + i, left + own_column() + j);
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
            for (uint run = 0; run < VALUE_RUNS; run++)
                sums[4 * run + i] *= decay;
        }
        add_weighted(sums, VALUE_RUNS, shares, rows_at(AT(value), key_head, s.keys, left, s.value_width), shared,
                     staged);
    }

    const float4 all = across_columns((float4)(totals[0], totals[1], totals[2], totals[3]), true, staged);
    const float total[4] = {all.x, all.y, all.z, all.w};
    const ulong first = head * s.queries + top;
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        const float factor = total[i] == 0.0f ? 0.0f : 1.0f / total[i];
        for (uint run = 0; run < VALUE_RUNS; run++)
            sums[4 * run + i] *= factor;
        if (stored & 2 && own_column() == 0 && own_row() + i < queries.count)
            vstore2((float2)(shift_for(largest[i]), factor), first + own_row() + i, AT(statistics));
    }
    if (stored & 1)
        store_rows(AT(output) + first * s.value_width, queries.count, s.value_width, sums, VALUE_RUNS);
}

#else

/* For each query, the mean of its shares' cotangents, weighted by those shares. */
kernel GROUPED void attention_means(ulong rows, ulong width, ARRAY(output), ARRAY(cotangent), ARRAY(means)) {
    const ulong row = get_global_id(0);
    float sum = 0.0f;
    for (ulong i = row * width; row < rows && i < (row + 1) * width; i++)
        sum = fma(AT(output)[i], AT(cotangent)[i], sum);
    if (row < rows)
        AT(means)[row] = sum;
}

/* Turns scores into shares, and the shares' cotangents into the slopes of the scores. */
INLINE void find_slopes(float4 *shares, float4 *slopes, const Sizes *s, global const float *mask,
                        global const float *statistics, global const float *means, ulong head, ulong top, ulong left,
                        bool rows_are_keys) {
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        float share[4] = {shares[i].x, shares[i].y, shares[i].z, shares[i].w};
        float slope[4] = {slopes[i].x, slopes[i].y, slopes[i].z, slopes[i].w};
#pragma unroll
        for (uint j = 0; j < 4; j++) {
            const ulong row = top + own_row() + i, column = left + own_column() + j;
            const ulong query = rows_are_keys ? column : row, at = head * s->queries + min(query, s->queries - 1);
            const float score = masked(share[j], s, mask, head, query, rows_are_keys ? row : column);
            share[j] = score == -INFINITY ? 0.0f : exp(score - statistics[2 * at]) * statistics[2 * at + 1];
            slope[j] = share[j] == 0.0f ? 0.0f : share[j] * (slope[j] - means[at]);
        }
        shares[i] = (float4)(share[0], share[1], share[2], share[3]);
        slopes[i] = (float4)(slope[0], slope[1], slope[2], slope[3]);
    }
}

#define INPUTS ARRAY(query), ARRAY(key), ARRAY(value), ARRAY(mask), ARRAY(statistics), ARRAY(cotangent), ARRAY(means)

kernel GROUPED void attention_queries(Sizes s, INPUTS, ARRAY(of_query)) {
    LOCAL_MEMORY;
    const ulong head = own_head(s.queries), key_head = head / (s.heads / s.key_heads), top = first_row(s.queries, true);
    const Rows queries = rows_at(AT(query), head, s.queries, top, s.width);
    const Rows cotangents = rows_at(AT(cotangent), head, s.queries, top, s.value_width);
    float4 sums[4 * RUNS];
    for (uint n = 0; n < 4 * RUNS; n++)
        sums[n] = 0.0f;
    for (ulong left = 0; left < (CAUSAL ? min(s.keys, top + TILE) : s.keys); left += TILE) {
        const Rows keys = rows_at(AT(key), key_head, s.keys, left, s.width);
        float4 shares[4], slopes[4];
        pair_rows(shares, queries, keys, staged);
        pair_rows(slopes, cotangents, rows_at(AT(value), key_head, s.keys, left, s.value_width), staged);
        find_slopes(shares, slopes, &s, AT(mask), AT(statistics), AT(means), head, top, left, false);
        add_weighted(sums, RUNS, slopes, keys, shared, staged);
    }
    store_rows(AT(of_query) + (head * s.queries + top) * s.width, queries.count, s.width, sums, RUNS);
}

/* `stored` has a bit for each output. */
kernel GROUPED void attention_keys(Sizes s, INPUTS, ARRAY(of_key), ARRAY(of_value), uint stored) {
    LOCAL_MEMORY;
    const ulong key_head = own_head(s.keys), run = s.heads / s.key_heads, top = first_row(s.keys, false);
    const Rows keys = rows_at(AT(key), key_head, s.keys, top, s.width);
    const Rows values = rows_at(AT(value), key_head, s.keys, top, s.value_width);
    float4 key_sums[4 * RUNS], value_sums[4 * VALUE_RUNS];
    for (uint n = 0; n < 4 * RUNS; n++)
        key_sums[n] = 0.0f;
    for (uint n = 0; n < 4 * VALUE_RUNS; n++)
        value_sums[n] = 0.0f;
    const ulong start = CAUSAL ? min(top, s.queries) : 0, tiles = (s.queries - start + TILE - 1) / TILE;
    for (ulong step = 0; step < run * tiles; step++) {
        const ulong head = key_head * run + step / tiles, left = start + step % tiles * TILE;
        const Rows queries = rows_at(AT(query), head, s.queries, left, s.width);
        const Rows cotangents = rows_at(AT(cotangent), head, s.queries, left, s.value_width);
        float4 shares[4], slopes[4];
        pair_rows(shares, keys, queries, staged);
        pair_rows(slopes, values, cotangents, staged);
        find_slopes(shares, slopes, &s, AT(mask), AT(statistics), AT(means), head, top, left, true);
        add_weighted(key_sums, RUNS, slopes, queries, shared, staged);
        add_weighted(value_sums, VALUE_RUNS, shares, cotangents, shared, staged);
    }
    const ulong first = key_head * s.keys + top;
    if (stored & 1)
        store_rows(AT(of_key) + first * s.width, keys.count, s.width, key_sums, RUNS);
    if (stored & 2)
        store_rows(AT(of_value) + first * s.value_width, keys.count, s.value_width, value_sums, VALUE_RUNS);
}

#endif
