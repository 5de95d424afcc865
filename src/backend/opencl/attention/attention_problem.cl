/* What all the templates of attention share; see backend/attention.h. Each operand's slot is a macro, such as QUERY,
 * and MASK and STREAM are QUERY where there is none. */

typedef struct {
    long batch, head, row, column;
} Strides;

typedef struct {
    long batch, heads, key_heads, queries, keys, width, value_width, lowest, highest, slope;
    Strides strides[SLOTS];
    float scale, dropout, survivor;
    int unused[3];
} Problem;

#if IS_F32
typedef float element_t;
#define widened(element) (element)
#define narrowed(value) (value)
#elif IS_BF16
typedef ushort element_t;
#define widened from_bf16
#define narrowed to_bf16
#else
typedef ushort element_t;
#define widened from_f16
#define narrowed to_f16
#endif

/* Where an operand starts, and where a head of it does. Heads are counted through the batch. */
#define START(slot) (JOIN(memory, slot) + JOIN(offset, slot))
#define HEAD(slot, head, heads) (START(slot) + head_offset(p->strides[slot], head, heads))
#define OF_QUERIES(slot, head) HEAD(slot, head, p->heads)
#define OF_KEYS(slot, head) HEAD(slot, head, p->key_heads)

INLINE long head_offset(Strides strides, uint head, uint heads) {
    return head / heads * strides.batch + head % heads * strides.head;
}

INLINE uint heads_in_run(const Problem *p) { return (uint)p->heads / (uint)p->key_heads; }

/* The rows of one head. */
typedef struct {
    global const element_t *start;
    long row, column, count; /* two strides */
    uint width;
} Rows;

#define QUERY_ROWS(slot, head, width) rows_of(OF_QUERIES(slot, head), p->strides[slot], p->queries, width)
#define KEY_ROWS(slot, head, width) rows_of(OF_KEYS(slot, head), p->strides[slot], p->keys, width)

INLINE Rows rows_of(global const element_t *start, Strides strides, long count, long width) {
    const Rows rows = {start, strides.row, strides.column, count, (uint)width};
    return rows;
}

INLINE float element(Rows rows, long row, uint at) {
    return row < rows.count && at < rows.width ? widened(rows.start[row * rows.row + at * rows.column]) : 0.0f;
}

/* The first and the last key that a query sees, and the same of the queries that see a key. */
INLINE long2 keys_of(const Problem *p, long query) {
    const long own = p->slope * query;
    return (long2)(max(own + p->lowest, 0L), min(own + p->highest, p->keys - 1));
}

INLINE long2 queries_of(const Problem *p, long key) {
    return (long2)(max(key - p->highest, 0L), min(key - p->lowest, p->queries - 1));
}

/* A head's mask and its place in the stream of random numbers. */
typedef struct {
    global const float *mask;
    ulong seed, counter;
} Extras;

INLINE Extras extras_of(PROGRAM_PARAMETERS, const Problem *p, uint head) {
    Extras extras = {0, 0, 0};
#if MASKED
    extras.mask = OF_QUERIES(MASK, head);
#endif
#if DROPS
    extras.seed = START(STREAM)[0];
    extras.counter = START(STREAM)[1] + (ulong)head * p->queries * p->keys;
#endif
    return extras;
}

/* The score of an inner product. The query and the key may lie beyond the last. */
INLINE float score_of(float product, const Problem *p, Extras extras, long query, long key) {
    const float scaled = product * p->scale;
    if (!MASKED)
        return scaled;
    const float added =
        extras
            .mask[min(query, p->queries - 1) * p->strides[MASK].row + min(key, p->keys - 1) * p->strides[MASK].column];
    return added == -INFINITY ? -INFINITY : scaled + added;
}

INLINE float score_in_band(float product, const Problem *p, Extras extras, long query, long key) {
    const long2 seen = keys_of(p, query);
    return query < p->queries && key >= seen.x && key <= seen.y ? score_of(product, p, extras, query, key) : -INFINITY;
}

/* What dropout multiplies a share by. */
INLINE float kept(const Problem *p, Extras extras, long query, long key) {
#if DROPS
    const ulong bits = random_bits(extras.seed, extras.counter + query * p->keys + key);
    return (float)(int)(bits >> 40) * 0x1p-24f >= p->dropout ? p->survivor : 0.0f;
#else
    return 1.0f;
#endif
}

INLINE float shift_for(float largest) { return largest == -INFINITY ? 0.0f : largest; }
INLINE float factor_for(float total) { return total == 0.0f ? 0.0f : 1.0f / total; }

/* The head and the tile of this group, where each of `heads` has `tiles`. Under a causal mask the first tiles of keys
 * and the last of queries take longest, so they start first; but only within a bunch of heads, which a cache holds. */
INLINE uint2 own_tile(uint heads, uint tiles, bool of_queries) {
    const uint bunch = max(512 / tiles, 1u), first = (uint)get_group_id(0) / (bunch * tiles) * bunch;
    const uint size = min(bunch, heads - first), number = (uint)get_group_id(0) - first * tiles;
    return (uint2)(first + number % size, of_queries ? tiles - 1 - number / size : number / size);
}

#define ATTENTION_PARAMETERS KERNEL_PARAMETERS, const Problem problem
#define UNPACK_ATTENTION                                                                                               \
    UNPACK;                                                                                                            \
    const Problem *p = &problem

/* A kernel's scratch memory. */
#define SCRATCH_PARAMETERS global float4 *scratch, ulong scratch_offset
#define UNPACK_SCRATCH                                                                                                 \
    RESOLVE(scratch);                                                                                                  \
    scratch += scratch_offset

/* Elements 8 * piece and the next seven of a row, or zeros. With `aligned`, rows are dense and aligned to 16 bytes. */
INLINE float8 piece_of(Rows rows, long row, uint piece, bool aligned) {
    float values[8];
    if (aligned) {
        const bool exists = row < rows.count && 8 * piece < rows.width;
        global const uint4 *words = (global const uint4 *)(rows.start + row * rows.row + 8 * piece);
        const uint4 first = exists ? words[0] : 0;
#if IS_F32
        return (float8)(as_float4(first), as_float4(exists ? words[1] : 0));
#else
        const uint pairs[4] = {first.x, first.y, first.z, first.w};
        EACH(i, 8)
            values[i] = widened((ushort)(pairs[i / 2] >> i % 2 * 16));
#endif
    } else {
        EACH(i, 8)
            values[i] = element(rows, row, 8 * piece + i);
    }
    return (float8)(values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]);
}

#define IS_ALIGNED(slot) (ALIGNED >> (slot)&1)

INLINE float sum_of(float8 terms) {
    const float4 four = terms.lo + terms.hi;
    return (four.x + four.y) + (four.z + four.w);
}

#if GRADIENT
#define SUMMARY_TEAM (GROUP < 8 ? GROUP : 8)

/* For each query, its two statistics, and the mean of its shares' cotangents, weighted by those shares. */
kernel GROUPED void attention_summaries(ATTENTION_PARAMETERS, SCRATCH_PARAMETERS) {
    UNPACK_ATTENTION;
    UNPACK_SCRATCH;
    local float sums[GROUP];
    const uint item = get_local_id(0), tiles = (p->queries + GROUP / SUMMARY_TEAM - 1) / (GROUP / SUMMARY_TEAM);
    const uint head = (uint)get_group_id(0) / tiles;
    const long query = (long)((uint)get_group_id(0) % tiles) * (GROUP / SUMMARY_TEAM) + item / SUMMARY_TEAM;
    const Rows outputs = QUERY_ROWS(ATTENDED, head, p->value_width);
    const Rows cotangents = QUERY_ROWS(COTANGENT, head, p->value_width);
    float8 terms = 0.0f;
    for (uint piece = item % SUMMARY_TEAM; 8 * piece < outputs.width; piece += SUMMARY_TEAM)
        terms = fma(piece_of(outputs, query, piece, IS_ALIGNED(ATTENDED)),
                    piece_of(cotangents, query, piece, IS_ALIGNED(COTANGENT)), terms);
    sums[item] = sum_of(terms);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item % SUMMARY_TEAM == 0 && query < p->queries) {
        float mean = 0.0f;
        EACH(i, SUMMARY_TEAM)
            mean += sums[item + i];
        global const float *own = OF_QUERIES(STATISTICS, head) + query * p->strides[STATISTICS].row;
        scratch[head * p->queries + query] = (float4)(own[0], own[p->strides[STATISTICS].column], mean, 0.0f);
    }
}
#endif
