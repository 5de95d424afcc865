/* Attention and its gradient, one tile of scores at a time. The softmax is kept up to date as tiles go by (Milakov and
 * Gimelshein, 2018), and the gradient computes each tile again. */
#include "backend/attention.h"

#include "backend/host/gemm.h"
#include "backend/host/host.h"
#include "base/blas_section.h"
#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { QUERIES = 256, KEYS = 512 }; /* of a tile, at most */

/* Half of a tile on the edge of a band is wasted, so those are lower. */
static int64_t block_of(const tn__attention *a) {
    bool is_banded = a->slope && (a->highest < a->keys - 1 || a->lowest > 1 - a->queries);
    return !is_banded ? QUERIES : a->queries > KEYS ? 128 : 64;
}

typedef struct routine {
    tn__host_routine base;
    tn__attention a;
    struct {
        int64_t offset;
        tn_dtype type;
        bool has_memory;
    } operands[TN__ATTENTION_SLOTS];
} routine;

typedef struct job {
    const routine *r;
    const tn__attention *a;
    const tn__host_loops *loops;
    char *memory[TN__ATTENTION_SLOTS]; /* NULL for an output that nobody needs */
} job;

/* The parts of `rows`, each for a tile's rows in f32. An input has that of its slot; SPARE is for 16-bit elements. */
enum { SPARE = TN__STATISTICS, SCALED_QUERY = TN__COTANGENT + 1, SUMS, PARTS };

typedef struct workspace {
    char gemm_room[TN__HOST_GEMM_ROOM];
    float shares[QUERIES * KEYS], slopes[QUERIES * KEYS];
    float largest[QUERIES], total[QUERIES], kept[KEYS];
    uint64_t seeds[KEYS], bits[KEYS];
    float rows[];
} workspace;

static size_t part_size(const tn__attention *a) { return KEYS * (size_t)tn__max(a->width, a->value_width); }

static float *part(const job *j, workspace *w, int which) { return w->rows + (size_t)which * part_size(j->a); }

typedef struct tile {
    int64_t head; /* counted through the batch */
    int64_t query, key;
    int queries, keys;
} tile;

/* The keys that a block of queries sees, from `key` up to the next multiple of KEYS. There may be none. */
static tile tile_at(const tn__attention *a, int64_t head, int64_t query, int64_t key) {
    int64_t queries = tn__min(block_of(a), a->queries - query);
    int64_t first = tn__max(key, a->slope * query + a->lowest);
    int64_t end = tn__min(a->keys, a->slope * (query + queries - 1) + a->highest + 1);
    return (tile){head, query, first, (int)queries, (int)tn__max(tn__min(key / KEYS * KEYS + KEYS, end) - first, 0)};
}

static tile next_tile(const tn__attention *a, const tile *t) { return tile_at(a, t->head, t->query, t->key + t->keys); }

static tn__host_plane rows_of(float *start, int64_t width) { return (tn__host_plane){(char *)start, width, 1}; }

static float *row_in(tn__host_plane plane, int64_t row) { return (float *)plane.start + row * plane.down; }

static tn__host_plane plane_at(const job *j, int slot, int64_t batch, int64_t head, int64_t row) {
    const tn__attention_strides *s = &j->a->strides[slot];
    int64_t size = (int64_t)tn__types[j->r->operands[slot].type].size;
    return (tn__host_plane){j->memory[slot] + (batch * s->batch + head * s->head + row * s->row) * size, s->row,
                            s->column};
}

/* A tile's rows of an operand that has one for each query, or for each key. */
static tn__host_plane at_queries(const job *j, int slot, const tile *t) {
    return plane_at(j, slot, t->head / j->a->heads, t->head % j->a->heads, t->query);
}

static tn__host_plane at_keys(const job *j, int slot, const tile *t) {
    const tn__attention *a = j->a;
    return plane_at(j, slot, t->head / a->heads, t->head % a->heads / (a->heads / a->key_heads), t->key);
}

/* A tile's rows of an input, each dense and in f32: where they lie if they are so, and else in their part. */
static tn__host_plane fetched(const job *j, int slot, const tile *t, workspace *w) {
    bool by_key = slot == TN__KEY || slot == TN__VALUE;
    int64_t count = by_key ? t->keys : t->queries, width = slot <= TN__KEY ? j->a->width : j->a->value_width;
    tn__host_plane given = by_key ? at_keys(j, slot, t) : at_queries(j, slot, t);
    tn_dtype type = j->r->operands[slot].type;
    if (type == TN_F32 && given.across == 1 && tn__host_gemm_takes(given.down, 1, count, width))
        return given;
    tn__host_plane rows = rows_of(part(j, w, slot), width), dense = rows_of(part(j, w, SPARE), width);
    if (type == TN_F32 || given.across != 1 || given.down != width || count * width % TN__HOST_GROUP)
        j->loops->copy(type == TN_F32 ? &rows : &dense, &given, count, width, tn__types[type].size);
    else
        dense = given;
    if (type != TN_F32)
        j->loops->widen[type](rows.start, dense.start, NULL, NULL, (size_t)(count * width));
    return rows;
}

static tn__host_plane scaled(const job *j, tn__host_plane query, const tile *t, workspace *w) {
    int64_t width = j->a->width;
    float *restrict out = part(j, w, SCALED_QUERY), scale = j->a->scale;
    for (int64_t row = 0; row < t->queries; row++) {
        const float *in = row_in(query, row);
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            out[row * width + i] = in[i] * scale;
    }
    return rows_of(out, width);
}

/* Rows of scores lie close together, so that a small tile stays in the nearest cache. */
static tn__host_plane scores_in(float *memory, const tile *t) {
    return rows_of(memory, tn__ceil_div(t->keys, TN__HOST_GROUP) * TN__HOST_GROUP);
}

/* The inner product of each of the tile's rows in one operand with each of its rows in another. */
static void pair_rows(const job *j, const tile *t, tn__host_plane out, tn__host_plane by_query, tn__host_plane by_key,
                      int64_t width, workspace *w) {
    tn__host_gemm(
        j->loops,
        (tn__host_matmul){TN_F32, out, by_query, tn__host_transposed(by_key), t->queries, t->keys, width, false},
        w->gemm_room);
}

/* Returns a number of keys, at least one, after which the row sees none. */
static int mask_row(const job *j, const tile *t, int row, float *restrict scores) {
    const tn__attention *a = j->a;
    if (a->mask >= 0) {
        tn__host_plane rows = at_queries(j, a->mask, t);
        const float *mask = row_in(rows, row) + t->key * rows.across;
#pragma omp simd
        for (int i = 0; i < t->keys; i++)
            scores[i] = mask[i * rows.across] == -INFINITY ? -INFINITY : scores[i] + mask[i * rows.across];
    }
    int64_t own = a->slope * (t->query + row) - t->key, end = tn__min(own + a->highest + 1, t->keys);
    int64_t hidden = end > 0 ? tn__min(own + a->lowest, end) : 1;
    for (int i = 0; i < hidden; i++)
        scores[i] = -INFINITY;
    return (int)tn__max(end, 1);
}

/* Turns the first `seen` scores into shares, and the rest into zeros. */
static void weigh_row(const job *j, const tile *t, float *scores, int seen, float shift, float factor) {
    for (int i = seen; i % TN__HOST_GROUP; i++)
        scores[i] = shift;
    j->loops->weigh(scores, (size_t)seen, shift, factor);
    memset(scores + seen, 0, (size_t)(t->keys - seen) * sizeof *scores);
}

/* Fills `kept` with what dropout multiplies a row's shares by. */
static void draw_row(const job *j, const tile *t, int row, workspace *w) {
    const tn__attention *a = j->a;
    const uint64_t *stream = (const uint64_t *)j->memory[a->stream];
    uint64_t first = stream[1] + (uint64_t)((t->head * a->queries + t->query + row) * a->keys + t->key);
    for (int i = 0; i < t->keys; i++)
        w->seeds[i] = stream[0], w->bits[i] = first + (uint64_t)i;
    j->loops->lanes[TN__LANE_U64]->apply[TN__FN_RANDOM_BITS](w->bits, w->seeds, w->bits, NULL, (size_t)t->keys);
    for (int i = 0; i < t->keys; i++)
        w->kept[i] = (float)(int32_t)(w->bits[i] >> 40) * 0x1p-24F >= a->dropout ? a->survivor : 0;
}

static void multiply_row(float *restrict row, const float *factors, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        row[i] *= factors[i];
}

static float fold(const job *j, tn__reduction reduction, float *values, int count) {
    float result;
    j->loops->lanes[TN__LANE_F32]->reduce[reduction].fold((tn__host_partial){&result, NULL},
                                                          (tn__host_partial){values, NULL}, 1, (size_t)count);
    return result;
}

static float shift_for(float largest) { return largest == -INFINITY ? 0 : largest; }

static void attend_tile(const job *j, const tile *t, tn__host_plane query, bool is_first, workspace *w) {
    int64_t width = j->a->value_width;
    tn__host_plane shares = scores_in(w->shares, t), sums = rows_of(part(j, w, SUMS), width);
    pair_rows(j, t, shares, query, fetched(j, TN__KEY, t, w), j->a->width, w);
    for (int row = 0; row < t->queries; row++) {
        float *scores = row_in(shares, row), *sum = row_in(sums, row);
        int seen = mask_row(j, t, row, scores);
        float largest = fmaxf(fold(j, TN__MAX, scores, seen), is_first ? -INFINITY : w->largest[row]);
        weigh_row(j, t, scores, seen, shift_for(largest), 1);
        float total = fold(j, TN__SUM, scores, seen);
        if (!is_first) {
            float decay = expf(w->largest[row] - shift_for(largest));
            total += w->total[row] * decay;
#pragma omp simd
            for (int64_t i = 0; i < width; i++)
                sum[i] *= decay;
        }
        w->largest[row] = largest;
        w->total[row] = total;
        if (j->a->stream >= 0) {
            draw_row(j, t, row, w);
            multiply_row(scores, w->kept, t->keys);
        }
    }
    tn__host_plane value = fetched(j, TN__VALUE, t, w);
    tn__host_gemm(j->loops, (tn__host_matmul){TN_F32, sums, shares, value, t->queries, width, t->keys, !is_first},
                  w->gemm_room);
}

static void store_rows(const job *j, const tile *t, workspace *w) {
    int64_t width = j->a->value_width;
    int slot = j->a->first_output;
    tn__host_plane sums = rows_of(part(j, w, SUMS), width), narrow = rows_of(part(j, w, SPARE), width);
    tn_dtype type = j->r->operands[slot].type;
    tn__host_plane results = j->memory[slot] && type == TN_F32 ? at_queries(j, slot, t) : sums;
    for (int64_t row = 0; row < t->queries; row++) {
        float factor = w->total[row] == 0 ? 0 : 1 / w->total[row], *out = row_in(results, row);
        const float *sum = row_in(sums, row);
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            out[i] = sum[i] * factor;
        if (j->memory[slot + 1])
            memcpy(row_in(at_queries(j, slot + 1, t), row), (float[]){shift_for(w->largest[row]), factor},
                   2 * sizeof(float));
    }
    if (j->memory[slot] && type != TN_F32) {
        tn__host_plane out = at_queries(j, slot, t);
        j->loops->narrow[type](narrow.start, sums.start, NULL, NULL, (size_t)(t->queries * width));
        j->loops->copy(&out, &narrow, t->queries, width, tn__types[type].size);
    }
}

/* Causal tiles grow with their number, so long and short ones take turns, and neighbouring tasks even out. Queries
 * that see no key get a tile of one that is hidden. */
static tile first_tile(const tn__attention *a, int64_t task) {
    int64_t blocks = tn__ceil_div(a->queries, block_of(a)), turn = task % blocks;
    int64_t query = (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * block_of(a);
    tile t = tile_at(a, task / blocks, query, tn__max(a->slope * query + a->lowest, 0));
    if (!t.keys)
        t.key = t.key < a->keys ? 0 : a->keys - 1, t.keys = 1;
    return t;
}

static void attend(const void *context, int64_t first, int64_t end, char *room) {
    const job *j = context;
    workspace *w = (workspace *)room;
    for (int64_t task = first; task < end; task++) {
        tile start = first_tile(j->a, task);
        tn__host_plane query = scaled(j, fetched(j, TN__QUERY, &start, w), &start, w);
        for (tile t = start; t.keys; t = next_tile(j->a, &t))
            attend_tile(j, &t, query, t.key == start.key, w);
        store_rows(j, &start, w);
    }
}

/* The gradient. */

enum { OF_QUERY = 1, OF_KEYS = 2 }; /* the second is of the key and of the value */

/* Turns the tile's scores into its shares after dropout, and their cotangents into the slopes of the inner products. */
static void find_slopes(const job *j, const tile *t, tn__host_plane cotangent, workspace *w) {
    int64_t width = j->a->value_width;
    tn__host_plane statistics = at_queries(j, TN__STATISTICS, t), output = fetched(j, TN__ATTENDED, t, w);
    float *restrict terms = part(j, w, SUMS), scale = j->a->scale;
    for (int row = 0; row < t->queries; row++) {
        float *restrict shares = row_in(scores_in(w->shares, t), row);
        float *restrict slopes = row_in(scores_in(w->slopes, t), row);
        const float *own = row_in(statistics, row), *outputs = row_in(output, row),
                    *cotangents = row_in(cotangent, row);
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            terms[i] = outputs[i] * cotangents[i];
        float mean = fold(j, TN__SUM, terms, (int)width);
        weigh_row(j, t, shares, mask_row(j, t, row, shares), own[0], own[statistics.across]);
        if (j->a->stream >= 0) {
            draw_row(j, t, row, w);
            multiply_row(slopes, w->kept, t->keys);
        }
#pragma omp simd
        for (int i = 0; i < t->keys; i++)
            slopes[i] = shares[i] == 0 ? 0 : shares[i] * (slopes[i] - mean) * scale;
        if (j->a->stream >= 0)
            multiply_row(shares, w->kept, t->keys);
    }
}

static void add_to_keys(const job *j, const tile *t, int slot, float *weights, tn__host_plane by_query, int64_t width,
                        workspace *w) {
    tn__host_plane by_key = tn__host_transposed(scores_in(weights, t));
    if (j->memory[slot])
        tn__host_gemm(
            j->loops,
            (tn__host_matmul){TN_F32, at_keys(j, slot, t), by_key, by_query, t->keys, width, t->queries, true},
            w->gemm_room);
}

static void differentiate_tile(const job *j, const tile *t, unsigned parts, workspace *w) {
    const tn__attention *a = j->a;
    int slot = a->first_output;
    tn__host_plane query = fetched(j, TN__QUERY, t, w), key = fetched(j, TN__KEY, t, w);
    tn__host_plane cotangent = fetched(j, TN__COTANGENT, t, w);
    pair_rows(j, t, scores_in(w->shares, t), scaled(j, query, t, w), key, a->width, w);
    pair_rows(j, t, scores_in(w->slopes, t), cotangent, fetched(j, TN__VALUE, t, w), a->value_width, w);
    find_slopes(j, t, cotangent, w);
    if (parts & OF_QUERY && j->memory[slot + TN__QUERY])
        tn__host_gemm(j->loops,
                      (tn__host_matmul){TN_F32, at_queries(j, slot + TN__QUERY, t), scores_in(w->slopes, t), key,
                                        t->queries, a->width, t->keys, true},
                      w->gemm_room);
    if (parts & OF_KEYS) {
        add_to_keys(j, t, slot + TN__KEY, w->slopes, query, a->width, w);
        add_to_keys(j, t, slot + TN__VALUE, w->shares, cotangent, a->value_width, w);
    }
}

/* Zeroes a tile's rows in the gradient of an input. */
static void clear(const job *j, int which, const tile *t) {
    int slot = j->a->first_output + which;
    if (!j->memory[slot])
        return;
    tn__host_plane rows = which == TN__QUERY ? at_queries(j, slot, t) : at_keys(j, slot, t);
    for (int row = 0; row < (which == TN__QUERY ? t->queries : t->keys); row++)
        memset(row_in(rows, row), 0, (size_t)(which == TN__VALUE ? j->a->value_width : j->a->width) * sizeof(float));
}

/* All the tiles of one key head and one block of its keys. */
static void differentiate_keys(const job *j, int64_t key_head, int64_t key, unsigned parts, workspace *w) {
    const tn__attention *a = j->a;
    int64_t run = a->heads / a->key_heads;
    for (int which = TN__KEY; which <= TN__VALUE; which++)
        clear(j, which, &(tile){key_head * run, .key = key, .keys = (int)tn__min(KEYS, a->keys - key)});
    for (int64_t head = key_head * run; head < (key_head + 1) * run; head++)
        for (int64_t query = 0; query < a->queries; query += block_of(a)) {
            tile t = tile_at(a, head, query, key);
            if (key == 0 && parts & OF_QUERY)
                clear(j, TN__QUERY, &t);
            if (t.keys)
                differentiate_tile(j, &t, parts, w);
        }
}

static void by_key_heads(const void *context, int64_t first, int64_t end, char *room) {
    const job *j = context;
    for (int64_t key_head = first; key_head < end; key_head++)
        for (int64_t key = 0; key < j->a->keys; key += KEYS)
            differentiate_keys(j, key_head, key, OF_QUERY | OF_KEYS, (workspace *)room);
}

static void by_key_blocks(const void *context, int64_t first, int64_t end, char *room) {
    const job *j = context;
    for (int64_t task = first, blocks = tn__ceil_div(j->a->keys, KEYS); task < end; task++)
        differentiate_keys(j, task / blocks, task % blocks * KEYS, OF_KEYS, (workspace *)room);
}

static void by_query_blocks(const void *context, int64_t first, int64_t end, char *room) {
    const job *j = context;
    for (int64_t task = first; task < end; task++) {
        tile t = first_tile(j->a, task);
        clear(j, TN__QUERY, &t);
        for (; t.keys; t = next_tile(j->a, &t))
            differentiate_tile(j, &t, OF_QUERY, (workspace *)room);
    }
}

static job job_for(const tn__host *host, const routine *r, const tn__launch *launch) {
    job j = {r, &r->a, host->loops, {0}};
    for (int slot = 0; slot < TN__ATTENTION_SLOTS; slot++)
        if (r->operands[slot].has_memory)
            j.memory[slot] =
                tn__host_address(launch, slot, r->operands[slot].offset, tn__types[r->operands[slot].type].size);
    return j;
}

static int64_t query_blocks(const tn__attention *a) {
    return a->batch * a->heads * tn__ceil_div(a->queries, block_of(a));
}

static int threads_for(const tn__host *host, const tn__attention *a, int64_t tasks) {
    enum { READING = 8 }; /* the queries that cost as much as fetching a key does */
    double scores = (double)(a->batch * a->heads * (a->queries + READING)) * (double)a->keys;
    return tn__host_threads_for(host, tasks, scores * (8 + (double)(a->width + a->value_width) / 4));
}

static void spread(const tn__host *host, const job *j, int64_t tasks, tn__host_work *work) {
    tn__blas_section section = tn__blas_begin(threads_for(host, j->a, tasks));
    tn__host_parallel_on(host, section.threads, tasks, work, j);
    tn__blas_end(section);
}

static void run_attention(const tn__host *host, const tn__host_routine *base, const tn__launch *launch) {
    job j = job_for(host, (const routine *)base, launch);
    spread(host, &j, query_blocks(j.a), attend);
}

/* With too few key heads for the threads, each tile is computed twice instead. The sums keep their order. */
static void run_gradient(const tn__host *host, const tn__host_routine *base, const tn__launch *launch) {
    job j = job_for(host, (const routine *)base, launch);
    int64_t key_heads = j.a->batch * j.a->key_heads;
    if (3 * key_heads >= 2 * (int64_t)threads_for(host, j.a, query_blocks(j.a))) {
        spread(host, &j, key_heads, by_key_heads);
    } else {
        spread(host, &j, query_blocks(j.a), by_query_blocks);
        spread(host, &j, key_heads * tn__ceil_div(j.a->keys, KEYS), by_key_blocks);
    }
}

tn_status tn__host_prepare_attention(const tn__host *host, const tn__kernel *kernel, tn__host_routine **made) {
    (void)host;
    TN__TRY(tn__blas_reserve());
    routine *r = tn__allocate_zeroed(1, sizeof *r);
    if (!r)
        return tn__out_of_memory();
    *made = &r->base;
    r->a = tn__attention_of(kernel);
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        const tn__operand *operand = &kernel->operands[slot];
        r->operands[slot].offset = operand->layout.offset;
        r->operands[slot].type = operand->type;
        r->operands[slot].has_memory = slot < r->a.first_output || operand->stored;
    }
    bool is_gradient = kernel->family == TN__ATTENTION_GRADIENT;
    r->base.run = is_gradient ? run_gradient : run_attention;
    r->base.workspace_bytes = sizeof(workspace) + PARTS * part_size(&r->a) * sizeof(float);
    (void)snprintf(r->base.base.summary, sizeof r->base.base.summary, "attention%s %lld x %lld x %lld",
                   is_gradient ? " gradient" : "", (long long)r->a.batch * r->a.heads, (long long)r->a.queries,
                   (long long)r->a.keys);
    return TN_OK;
}

tn_status tn__host_prepare_attention_gradient(const tn__host *host, const tn__kernel *kernel, tn__host_routine **made) {
    return tn__host_prepare_attention(host, kernel, made);
}
