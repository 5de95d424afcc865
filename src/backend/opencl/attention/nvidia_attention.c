/* Attention on NVIDIA's tensor cores: the choice of tiles, and the self-check. */
#include "backend/opencl/attention/attention.h"

#include "base/memory.h"
#include <string.h>

extern const char tn__source_attention_layout[], tn__source_attention_warps[], tn__source_nvidia_attention_units[],
    tn__source_nvidia_registers[];

enum { ROWS = 64 }; /* small groups drift apart, so one's softmax hides behind another's products */

/* For heads of up to 64 `blocks` elements. The first that fits in local memory is taken. */
typedef struct tile {
    bool wgmma, gradient;
    int blocks, columns;
} tile;

static const tile tiles[] = {
    {true, false, 1, 128}, {true, false, 2, 64},  {true, false, 4, 64},  {true, true, 1, 64},
    {true, true, 2, 64},   {true, true, 4, 64},   {false, false, 1, 64}, {false, false, 2, 64},
    {false, false, 2, 32}, {false, false, 4, 32}, {false, true, 1, 32},  {false, true, 2, 32},
};

/* As attention_warps.cl has it. */
static int local_bytes(const tile *t, int stages) {
    int row = t->blocks * 128;
    return (1 + t->gradient) * ROWS * row + stages * (2 * t->columns * row + 1024 * t->gradient) + 1024 * t->wgmma;
}

static int local_room(const tn__cl *cl, bool wgmma) {
    enum { HOPPER_BYTES = 227 << 10, MMA_BYTES = 96 << 10 }; /* the second is what the check of `mma` has tried */
    return wgmma ? HOPPER_BYTES : cl->mma_local_bytes ? cl->mma_local_bytes : MMA_BYTES;
}

static const tile *tile_for(const tn__cl *cl, const tn__kernel *kernel, const tn__attention *a, bool wgmma) {
    int64_t blocks = tn__power_above(tn__ceil_div(tn__max(a->width, a->value_width), 64));
    for (const tile *t = tiles; t < tiles + TN__COUNT(tiles); t++)
        if (t->wgmma == wgmma && t->gradient == (kernel->family == TN__ATTENTION_GRADIENT) && t->blocks == blocks &&
            local_bytes(t, 2) <= local_room(cl, wgmma))
            return t;
    return NULL;
}

/* Where the queries cannot fill the device, groups share the keys, and each has more of them on their way. A span must
 * repay the joining of its rows. Returns the number of stages. */
static int spread_keys(const tn__cl *cl, const tn__attention *a, const tile *t, tn__attention_template *form) {
    enum { KEYS_EACH_ROW = 16, FEWEST_KEYS = 128, STAGES = 4 };
    int64_t units = cl->base.info.compute_units;
    int64_t keys = tn__min(a->keys, a->highest - a->lowest + ROWS + t->columns);
    int64_t least = tn__max(KEYS_EACH_ROW * tn__min(a->queries, ROWS), FEWEST_KEYS);
    if (tn__attention_tiles(a, ROWS) > units)
        return 2;
    tn__split_attention_keys(a, keys, least, t->columns, units, form);
    int stages = STAGES - tn__has_many_splits(form); /* a short span starts sooner with less ahead of it */
    while (local_bytes(t, stages) > local_room(cl, t->wgmma))
        stages--;
    return stages;
}

static tn_status add_steps(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a, const tile *t,
                           tn__cl_routine *routine) {
    tn__attention_template form = {.name = t->wgmma ? "wgmma" : "mma",
                                   .source = tn__source_attention_warps,
                                   .target = t->wgmma ? TN__CL_SM_90A : TN__CL_PLAIN,
                                   .group = 2 * (int64_t)ROWS,
                                   .rows = ROWS};
    int stages = tn__attention_is_inference(kernel, a) ? spread_keys(cl, a, t, &form) : 2;
    tn__emitter emitter;
    tn__emit_begin(&emitter, cl, kernel, 0);
    tn__emit_define(&emitter, "WGMMA", t->wgmma);
    tn__emit_define(&emitter, "BLOCKS", t->blocks);
    tn__emit_define(&emitter, "STAGES", stages);
    tn__emit_define(&emitter, "COLUMNS", t->columns);
    tn__emit_define(&emitter, "STEPS", tn__ceil_div(a->width, 16));
    tn__emit_define(&emitter, "VALUE_STEPS", tn__ceil_div(a->value_width, 16));
    tn__emit_define(&emitter, "POSITIVE_SCALE", a->scale > 0);
    tn__emit_attention(&emitter, a, &form);
    tn__emit_source(&emitter, tn__source_attention_layout);
    tn__emit_source(&emitter, tn__source_nvidia_registers);
    tn__emit_source(&emitter, tn__source_nvidia_attention_units);
    tn_status status = tn__add_attention_steps(&emitter, a, &form, NULL, routine);
    tn__emit_end(&emitter);
    return status;
}

tn_status tn__nvidia_attention(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a, tn__cl_routine *routine,
                               bool *suits) {
    const tile *t = NULL;
    bool is_half = kernel->operands[TN__QUERY].type != TN_F32 &&
                   (kernel->family == TN__ATTENTION || kernel->operands[a->first_output].type != TN_F32);
    if (is_half && a->queries + a->keys < INT32_MAX / 2) {
        if (tn__cl_path_on(cl, TN__CL_ATTENTION_WGMMA))
            t = tile_for(cl, kernel, a, true);
        if (!t && tn__cl_path_on(cl, TN__CL_MMA) && tn__cl_path_on(cl, TN__CL_ATTENTION_MMA))
            t = tile_for(cl, kernel, a, false);
    }
    *suits = t != NULL;
    return t ? add_steps(cl, kernel, a, t, routine) : TN_OK;
}

/* The check has ragged edges, and keys enough to reuse every stage. Each query matches one key, and misses the rest by
 * so much that its output is that key's value. It runs as for training, and with so few queries that keys are split. */
enum { QUERIES = 150, FEW_QUERIES = 20, KEYS = 500, WIDTH = 72, BITS = 9 };

typedef struct trial {
    tn__kernel kernel; /* first, so that the preparer finds the rest */
    bool wgmma;
    uint16_t query[QUERIES][WIDTH], key[KEYS][WIDTH], value[KEYS][WIDTH], output[QUERIES][WIDTH];
    float statistics[QUERIES][2];
} trial;

static tn_status prepare_trial(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__attention a = tn__attention_of(kernel);
    const tile *t = tile_for(cl, kernel, &a, ((const trial *)kernel)->wgmma);
    return t ? add_steps(cl, kernel, &a, t, routine) : tn__raise(TN_ERR_UNSUPPORTED, "no tile fits in local memory");
}

static int matching_key(int query) { return query * 37 % KEYS; }

/* The bits of a key's number, as 1 and -1 in f16, each in several columns. */
static void spell(uint16_t *row, int key) {
    for (int i = 0; i < WIDTH; i++)
        row[i] = key >> (i * BITS / WIDTH) & 1 ? 0x3c00 : 0xbc00;
}

static void pose(trial *t, int queries) {
    const int64_t counts[] = {queries, KEYS, KEYS, queries, queries};
    t->kernel.family = TN__ATTENTION;
    t->kernel.parameters.attention.scale = 4;
    t->kernel.direct_count = t->kernel.operand_count = TN__COUNT(counts);
    for (int slot = 0; slot < t->kernel.operand_count; slot++) {
        bool is_statistics = slot == TN__STATISTICS;
        tn_shape shape = TN_SHAPE(1, 1, counts[slot], is_statistics ? 2 : WIDTH);
        t->kernel.operands[slot] =
            (tn__operand){is_statistics ? TN_F32 : TN_F16, tn__layout_dense(&shape), .extent = tn__shape_count(&shape),
                          .stored = slot == TN__ATTENDED || (is_statistics && queries == QUERIES)};
    }
    for (int query = 0; query < queries; query++)
        spell(t->query[query], matching_key(query));
    for (int key = 0; key < KEYS; key++) {
        spell(t->key[key], key);
        for (int i = 0; i < WIDTH; i++)
            t->value[key][i] = (uint16_t)(0x3000 + key * 31 + i);
    }
}

static tn_status check_queries(tn__cl *cl, bool wgmma, int queries) {
    trial *t = tn__allocate_zeroed(1, sizeof *t);
    if (!t)
        return tn__out_of_memory();
    t->wgmma = wgmma;
    pose(t, queries);
    const tn__cl_array arrays[] = {{t->query, sizeof t->query},
                                   {t->key, sizeof t->key},
                                   {t->value, sizeof t->value},
                                   {t->output, sizeof t->output},
                                   {t->statistics, sizeof t->statistics}};
    tn_status status = tn__cl_run_once(cl, prepare_trial, &t->kernel, TN__COUNT(arrays), arrays);
    for (int query = 0; status == TN_OK && query < queries; query++)
        if (memcmp(t->output[query], t->value[matching_key(query)], sizeof *t->output) != 0)
            status = tn__raise(TN_ERR_UNSUPPORTED, "attention gave a wrong result for query %d", query);
    tn__free(t);
    return status;
}

static tn_status check(tn__cl *cl, bool wgmma) {
    TN__TRY(check_queries(cl, wgmma, QUERIES));
    return check_queries(cl, wgmma, FEW_QUERIES);
}

tn_status tn__cl_check_attention_mma(tn__cl *cl) { return check(cl, false); }
tn_status tn__cl_check_attention_wgmma(tn__cl *cl) { return check(cl, true); }
