/* Attention and its gradient, one tile of scores at a time. The softmax is kept up to date as tiles go by (Milakov and
 * Gimelshein, 2018), and the gradient computes each tile again. */
#include "backend/attention.h"

#include "backend/host/blas.h"
#include "backend/host/host.h"
#include "base/blas_section.h"
#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { QUERIES = 256, KEYS = 512 }; /* of a tile, at most */

/* Half of a causal tile on the diagonal is wasted, so those are lower. The result divides KEYS. */
static int64_t block_of(const tn__attention *a) { return !a->causal ? QUERIES : a->queries > KEYS ? 128 : 64; }

typedef struct routine {
    tn__host_routine base;
    tn__attention a;
    int64_t offsets[TN__MAX_DIRECT + 3];
    bool stored[3];
    int operand_count;
} routine;

typedef struct job {
    const tn__attention *a;
    const tn__host_loops *loops;
    float *operands[TN__MAX_DIRECT + 3]; /* NULL for an output that nobody needs */
} job;

typedef struct workspace {
    float shares[QUERIES * KEYS], slopes[QUERIES * KEYS];
    float largest[QUERIES], total[QUERIES];
    float sums[]; /* [QUERIES, value width] */
} workspace;

typedef struct tile {
    int64_t head; /* counted through the batch */
    int64_t query, key;
    int queries, keys;
} tile;

static tile tile_at(const tn__attention *a, int64_t head, int64_t query, int64_t key) {
    int64_t queries = tn__min(block_of(a), a->queries - query);
    int64_t end = a->causal ? tn__min(a->keys, query + queries) : a->keys;
    return (tile){head, query, key, (int)queries, (int)tn__max(tn__min(KEYS, end - key), 0)};
}

static tn__host_plane rows_of(float *start, int64_t width) { return (tn__host_plane){(char *)start, width, 1}; }

static tn__host_plane transposed(tn__host_plane p) { return (tn__host_plane){p.start, p.across, p.down}; }

/* A tile's rows of an operand that has one for each query, or for each key. */
static float *at_queries(const job *j, int slot, const tile *t, int64_t width) {
    return j->operands[slot] + (t->head * j->a->queries + t->query) * width;
}

static float *at_keys(const job *j, int slot, const tile *t, int64_t width) {
    return j->operands[slot] + (t->head / (j->a->heads / j->a->key_heads) * j->a->keys + t->key) * width;
}

/* The inner product of each of the tile's rows in one operand with each of its rows in another. */
static void pair_rows(const job *j, const tile *t, float *out, int by_query, int by_key, int64_t width) {
    tn__host_blas_multiply(TN_F32, rows_of(out, KEYS), rows_of(at_queries(j, by_query, t, width), width),
                           transposed(rows_of(at_keys(j, by_key, t, width), width)), t->queries, t->keys, (int)width,
                           false);
}

/* Returns how many of the row's keys are not in its future. */
static int mask_row(const job *j, const tile *t, int row, float *restrict scores) {
    const tn__attention *a = j->a;
    if (a->mask >= 0) {
        const float *mask = j->operands[a->mask] + t->head / a->heads * a->mask_stride[0] +
                            t->head % a->heads * a->mask_stride[1] + (t->query + row) * a->mask_stride[2] + t->key;
#pragma omp simd
        for (int i = 0; i < t->keys; i++)
            scores[i] = mask[i] == -INFINITY ? -INFINITY : scores[i] + mask[i];
    }
    return a->causal ? (int)tn__min(t->query + row + 1 - t->key, t->keys) : t->keys;
}

/* Turns the first `seen` scores into shares, and the rest into zeros. */
static void weigh_row(const job *j, const tile *t, float *scores, int seen, float shift, float factor) {
    for (int i = seen; i % TN__HOST_GROUP; i++)
        scores[i] = shift;
    j->loops->weigh(scores, (size_t)seen, shift, factor);
    memset(scores + seen, 0, (size_t)(t->keys - seen) * sizeof *scores);
}

static float fold(const job *j, tn__reduction reduction, float *values, int count) {
    float result;
    j->loops->lanes[TN__LANE_F32]->reduce[reduction].fold((tn__host_partial){&result, NULL},
                                                          (tn__host_partial){values, NULL}, 1, (size_t)count);
    return result;
}

static float shift_for(float largest) { return largest == -INFINITY ? 0 : largest; }

static void attend_tile(const job *j, const tile *t, workspace *w) {
    int64_t width = j->a->value_width;
    pair_rows(j, t, w->shares, TN__QUERY, TN__KEY, j->a->width);
    for (int row = 0; row < t->queries; row++) {
        float *scores = w->shares + (ptrdiff_t)row * KEYS;
        int seen = mask_row(j, t, row, scores);
        float largest = fmaxf(fold(j, TN__MAX, scores, seen), t->key ? w->largest[row] : -INFINITY);
        weigh_row(j, t, scores, seen, shift_for(largest), 1);
        float total = fold(j, TN__SUM, scores, seen);
        if (t->key) {
            float decay = expf(w->largest[row] - shift_for(largest));
            total += w->total[row] * decay;
#pragma omp simd
            for (int64_t i = 0; i < width; i++)
                w->sums[row * width + i] *= decay;
        }
        w->largest[row] = largest;
        w->total[row] = total;
    }
    tn__host_blas_multiply(TN_F32, rows_of(w->sums, width), rows_of(w->shares, KEYS),
                           rows_of(at_keys(j, TN__VALUE, t, width), width), t->queries, (int)width, t->keys, t->key);
}

static void store_rows(const job *j, const tile *t, const workspace *w) {
    int64_t width = j->a->value_width;
    int slot = j->a->first_output;
    for (int64_t row = 0; row < t->queries; row++) {
        float factor = w->total[row] == 0 ? 0 : 1 / w->total[row];
        if (j->operands[slot]) {
            float *restrict out = at_queries(j, slot, t, width) + row * width;
#pragma omp simd
            for (int64_t i = 0; i < width; i++)
                out[i] = w->sums[row * width + i] * factor;
        }
        if (j->operands[slot + 1])
            memcpy(at_queries(j, slot + 1, t, 2) + 2 * row, (float[]){shift_for(w->largest[row]), factor},
                   2 * sizeof(float));
    }
}

/* Causal tiles grow with their number, so long and short ones take turns, and neighbouring tasks even out. */
static tile first_tile(const tn__attention *a, int64_t task) {
    int64_t blocks = tn__ceil_div(a->queries, block_of(a)), turn = task % blocks;
    return tile_at(a, task / blocks, (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * block_of(a), 0);
}

static void attend(const void *context, int64_t first, int64_t end, char *room) {
    const job *j = context;
    for (int64_t task = first; task < end; task++) {
        tile t = first_tile(j->a, task);
        for (; t.keys; t = tile_at(j->a, t.head, t.query, t.key + KEYS))
            attend_tile(j, &t, (workspace *)room);
        store_rows(j, &t, (workspace *)room);
    }
}

/* The gradient. */

enum { OF_QUERY = 1, OF_KEYS = 2 }; /* the second is of the key and of the value */

/* Fills the workspace with the tile's shares, and the slopes of its scores. */
static void find_slopes(const job *j, const tile *t, workspace *w) {
    int64_t width = j->a->value_width;
    pair_rows(j, t, w->shares, TN__QUERY, TN__KEY, j->a->width);
    pair_rows(j, t, w->slopes, TN__COTANGENT, TN__VALUE, width);
    const float *statistics = at_queries(j, TN__STATISTICS, t, 2);
    const float *output = at_queries(j, TN__ATTENDED, t, width), *cotangent = at_queries(j, TN__COTANGENT, t, width);
    for (int64_t row = 0; row < t->queries; row++) {
        float *restrict shares = w->shares + row * KEYS, *restrict slopes = w->slopes + row * KEYS;
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            w->sums[i] = output[row * width + i] * cotangent[row * width + i];
        float mean = fold(j, TN__SUM, w->sums, (int)width);
        weigh_row(j, t, shares, mask_row(j, t, (int)row, shares), statistics[2 * row], statistics[2 * row + 1]);
#pragma omp simd
        for (int i = 0; i < t->keys; i++)
            slopes[i] = shares[i] == 0 ? 0 : shares[i] * (slopes[i] - mean);
    }
}

static void add_to_keys(const job *j, const tile *t, int slot, float *weights, int by_query, int64_t width) {
    if (j->operands[slot])
        tn__host_blas_multiply(TN_F32, rows_of(at_keys(j, slot, t, width), width), transposed(rows_of(weights, KEYS)),
                               rows_of(at_queries(j, by_query, t, width), width), t->keys, (int)width, t->queries,
                               true);
}

static void differentiate_tile(const job *j, const tile *t, unsigned parts, workspace *w) {
    int64_t width = j->a->width;
    int slot = j->a->first_output;
    find_slopes(j, t, w);
    if (parts & OF_QUERY && j->operands[slot + TN__QUERY])
        tn__host_blas_multiply(TN_F32, rows_of(at_queries(j, slot + TN__QUERY, t, width), width),
                               rows_of(w->slopes, KEYS), rows_of(at_keys(j, TN__KEY, t, width), width), t->queries,
                               (int)width, t->keys, t->key);
    if (parts & OF_KEYS) {
        add_to_keys(j, t, slot + TN__KEY, w->slopes, TN__QUERY, width);
        add_to_keys(j, t, slot + TN__VALUE, w->shares, TN__COTANGENT, j->a->value_width);
    }
}

/* All the tiles of one key head and one block of its keys. */
static void differentiate_keys(const job *j, int64_t key_head, int64_t key, unsigned parts, workspace *w) {
    const tn__attention *a = j->a;
    int64_t run = a->heads / a->key_heads, widths[] = {[TN__KEY] = a->width, [TN__VALUE] = a->value_width};
    for (int which = TN__KEY; which <= TN__VALUE; which++)
        if (j->operands[a->first_output + which])
            memset(at_keys(j, a->first_output + which, &(tile){key_head * run, .key = key}, widths[which]), 0,
                   (size_t)(tn__min(KEYS, a->keys - key) * widths[which]) * sizeof(float));
    for (int64_t head = key_head * run; head < (key_head + 1) * run; head++)
        for (int64_t query = 0; query < a->queries; query += block_of(a)) {
            tile t = tile_at(a, head, query, key);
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
    for (int64_t task = first; task < end; task++)
        for (tile t = first_tile(j->a, task); t.keys; t = tile_at(j->a, t.head, t.query, t.key + KEYS))
            differentiate_tile(j, &t, OF_QUERY, (workspace *)room);
}

static job job_for(const tn__host *host, const routine *r, const tn__launch *launch) {
    job j = {&r->a, host->loops, {0}};
    for (int slot = 0; slot < r->operand_count; slot++)
        if (slot < r->a.first_output || r->stored[slot - r->a.first_output])
            j.operands[slot] = (float *)tn__host_address(launch, slot, r->offsets[slot], sizeof(float));
    return j;
}

static int64_t query_blocks(const tn__attention *a) {
    return a->batch * a->heads * tn__ceil_div(a->queries, block_of(a));
}

static int threads_for(const tn__host *host, const tn__attention *a, int64_t tasks) {
    double scores = (double)(a->batch * a->heads * a->queries) * (double)a->keys;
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
    r->operand_count = kernel->operand_count;
    for (int slot = 0; slot < kernel->operand_count; slot++)
        r->offsets[slot] = kernel->operands[slot].layout.offset;
    for (int slot = r->a.first_output; slot < kernel->operand_count; slot++)
        r->stored[slot - r->a.first_output] = kernel->operands[slot].stored;
    bool is_gradient = kernel->family == TN__ATTENTION_GRADIENT;
    r->base.run = is_gradient ? run_gradient : run_attention;
    r->base.workspace_bytes = sizeof(workspace) + (size_t)(QUERIES * r->a.value_width) * sizeof(float);
    (void)snprintf(r->base.base.summary, sizeof r->base.base.summary, "attention%s %lld x %lld x %lld",
                   is_gradient ? " gradient" : "", (long long)r->a.batch * r->a.heads, (long long)r->a.queries,
                   (long long)r->a.keys);
    return TN_OK;
}

tn_status tn__host_prepare_attention_gradient(const tn__host *host, const tn__kernel *kernel, tn__host_routine **made) {
    return tn__host_prepare_attention(host, kernel, made);
}
