/* What all the templates of attention share; see backend/attention.h. Each operand's slot is a macro, such as QUERY,
 * and MASK and STREAM are QUERY where there is none. A group has GROUP work-items, and owns ROWS rows of a head. */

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

/* The rows from `first` on. */
INLINE Rows from(Rows rows, long first) {
    rows.start += first * rows.row;
    rows.count -= first;
    return rows;
}

/* The first and the last key that a query sees, and the same of the queries that see a key. */
INLINE long2 keys_of(const Problem *p, long query) {
    const long own = p->slope * query;
    return (long2)(max(own + p->lowest, 0L), min(own + p->highest, p->keys - 1));
}

INLINE long2 queries_of(const Problem *p, long key) {
    return (long2)(max(key - p->highest, 0L), min(key - p->lowest, p->queries - 1));
}

INLINE long2 seen_from(const Problem *p, long row, bool by_query) {
    return by_query ? keys_of(p, row) : queries_of(p, row);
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

INLINE float masked(float score, float added) { return added == -INFINITY ? -INFINITY : score + added; }

/* The score of an inner product. The query and the key may lie beyond the last. */
INLINE float score_of(float product, const Problem *p, Extras extras, long query, long key) {
    const float scaled = product * p->scale;
    if (!MASKED)
        return scaled;
    const float added =
        extras
            .mask[min(query, p->queries - 1) * p->strides[MASK].row + min(key, p->keys - 1) * p->strides[MASK].column];
    return masked(scaled, added);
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

/* A share that is too small to be a normal number may be zero. */
INLINE float two_to(float exponent) {
#if WARP
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return exponent;
#else
    return exp2(exponent);
#endif
}

INLINE float power(float exponent) { return two_to(exponent * M_LOG2E_F); }
INLINE float shift_for(float largest) { return largest == -INFINITY ? 0.0f : largest; }
INLINE float factor_for(float total) { return total == 0.0f ? 0.0f : 1.0f / total; }

typedef struct {
    uint head;
    long top; /* the first row */
} Tile;

/* This group's queries, or keys. Under a causal mask the first tiles of keys and the last of queries take longest, so
 * they start first; but only within a bunch of heads, which a cache holds. */
INLINE Tile own_tile(const Problem *p, bool by_query) {
    const uint heads = p->batch * (by_query ? p->heads : p->key_heads), group = get_group_id(0);
    const uint tiles = ((by_query ? p->queries : p->keys) + ROWS - 1) / ROWS;
    Tile tile = {group, 0};
    if (tiles > 1) {
        const uint bunch = max(512 / tiles, 1u), first = group / (bunch * tiles) * bunch;
        const uint size = min(bunch, heads - first), number = group - first * tiles;
        tile.head = first + number % size;
        tile.top = (long)(by_query ? tiles - 1 - number / size : number / size) * ROWS;
    }
    return tile;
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

/* A piece is 16 bytes of a row, which are this many elements. */
#define PIECE (IS_F32 ? 4 : 8)
#define IS_ALIGNED(slot) (ALIGNED >> (slot)&1)

/* Zeros stand for what lies beyond the rows. With `aligned`, they are dense and consist of whole, aligned pieces. */
INLINE uint4 piece_of(Rows rows, long row, uint piece, bool aligned) {
    global const element_t *start = rows.start + row * rows.row;
    if (aligned)
        return row < rows.count && PIECE * piece < rows.width ? ((global const uint4 *)start)[piece] : 0;
    element_t all[PIECE];
    EACH(i, PIECE)
        all[i] = row < rows.count && PIECE * piece + i < rows.width ? start[(PIECE * piece + i) * rows.column] : 0;
#if IS_F32
    return as_uint4((float4)(all[0], all[1], all[2], all[3]));
#else
    return upsample((ushort4)(all[1], all[3], all[5], all[7]), (ushort4)(all[0], all[2], all[4], all[6]));
#endif
}

/* Four elements of a piece, from 4 * run on. */
INLINE float4 run_in(uint4 piece, int run) {
#if IS_F32
    return as_float4(piece);
#else
    const uint2 pairs = run ? piece.hi : piece.lo;
    return (float4)(widened((ushort)pairs.x), widened((ushort)(pairs.x >> 16)), widened((ushort)pairs.y),
                    widened((ushort)(pairs.y >> 16)));
#endif
}

INLINE float lane_of(float4 four, int lane) {
    return lane == 0 ? four.x : lane == 1 ? four.y : lane == 2 ? four.z : four.w;
}

INLINE float add_products(float sum, uint4 a, uint4 b) {
    EACH(i, PIECE)
        sum = fma(lane_of(run_in(a, i / 4), i % 4), lane_of(run_in(b, i / 4), i % 4), sum);
    return sum;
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
    float sum = 0.0f;
    for (uint piece = item % SUMMARY_TEAM; PIECE * piece < outputs.width; piece += SUMMARY_TEAM)
        sum = add_products(sum, piece_of(outputs, query, piece, IS_ALIGNED(ATTENDED)),
                           piece_of(cotangents, query, piece, IS_ALIGNED(COTANGENT)));
    sums[item] = sum;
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
