/* Softmaxes over some of the keys, and how they become one.
 *
 * With SPLIT, `splits` groups along the range's second axis share a tile of queries, and take `span` keys each. Each
 * leaves a record of every query in scratch memory. On NVIDIA the last to arrive joins them, and elsewhere a second
 * launch; either way in a fixed order. A work-item loads AT_ONCE records before it waits. */

/* Four columns of a softmax over some keys. */
typedef struct {
    float largest, total;
    float4 sums;
} Partial;

INLINE Partial partial_of(float2 statistics, float4 sums) {
    const Partial partial = {statistics.x, statistics.y, sums};
    return partial;
}

INLINE Partial merged(const Partial *parts, const int count) {
    Partial all = {-INFINITY, 0.0f, (float4)0.0f};
    EACH(i, count)
        all.largest = fmax(all.largest, parts[i].largest);
    EACH(i, count) {
        const float weight = power(parts[i].largest - shift_for(all.largest));
        all.total = fma(weight, parts[i].total, all.total);
        all.sums = fma((float4)weight, parts[i].sums, all.sums);
    }
    return all;
}

INLINE uint value_runs(const Problem *p) { return ((uint)p->value_width + 3) / 4; }

#ifdef ATTENDED
INLINE void store_run(PROGRAM_PARAMETERS, const Problem *p, Tile own, uint row, uint run, Partial all) {
    const float4 mean = all.sums * factor_for(all.total);
    global element_t *to = OF_QUERIES(ATTENDED, own.head) + (own.top + row) * p->strides[ATTENDED].row + 4 * run;
    EACH(k, 4)
        if (4 * run + k < p->value_width)
            to[k] = narrowed(lane_of(mean, k));
}
#endif

#if SPLIT

#define SPLIT_PARAMETERS , SCRATCH_PARAMETERS, global uint *counters, ulong counters_offset
#define UNPACK_SPLIT UNPACK_SCRATCH
#define FIRST_OF_SPLIT ((long)get_group_id(1) * span)

/* A record is a float4 that starts with the largest score and the total, and then the sums. */
INLINE global float4 *record_of(PROGRAM_PARAMETERS, const Problem *p, global float4 *records, Tile own, uint row,
                                uint split) {
    return records + ((own.head * p->queries + own.top + row) * splits + split) * (1 + value_runs(p));
}

INLINE void join(PROGRAM_PARAMETERS, const Problem *p, global float4 *records, Tile own) {
    const uint runs = value_runs(p), rows = min(p->queries - own.top, (long)ROWS);
    for (uint n = get_local_id(0); n < rows * runs; n += GROUP) {
        const uint row = n / runs, run = n - row * runs;
        global const float4 *first = record_of(PROGRAM, p, records, own, row, 0);
        const Partial none = {-INFINITY, 0.0f, (float4)0.0f};
        Partial parts[1 + AT_ONCE];
        parts[0] = none;
#pragma unroll 1
        for (uint split = 0; split < splits; split += AT_ONCE) {
            /* The last record stands in for those beyond it, which spares the loads a branch. */
            EACH(i, AT_ONCE) {
                global const float4 *record = first + min(split + i, (uint)splits - 1) * (1 + runs);
                parts[1 + i] = partial_of(*(global const float2 *)record, record[1 + run]);
            }
            EACH(i, AT_ONCE)
                parts[1 + i] = split + i < splits ? parts[1 + i] : none;
            parts[0] = merged(parts, 1 + AT_ONCE);
        }
        store_run(PROGRAM, p, own, row, run, parts[0]);
    }
}

/* For the end of a kernel, with a word of local memory. */
#if WARP
#define JOIN_IF_LAST(own, word)                                                                                        \
    RESOLVE(counters);                                                                                                 \
    if (arrives_last(counters + counters_offset + get_group_id(0), splits, word))                                      \
    join(PROGRAM, p, scratch, own)
#else
#define JOIN_IF_LAST(own, word)

kernel GROUPED void attention_join(ATTENTION_PARAMETERS SPLIT_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SPLIT;
    join(PROGRAM, p, scratch, own_tile(p, true));
}
#endif

#else

#define SPLIT_PARAMETERS
#define UNPACK_SPLIT
#define JOIN_IF_LAST(own, word)

#endif
