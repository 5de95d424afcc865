/* The portable variants of attention: the choice of their tiles. */
#include "backend/opencl/attention/attention.h"

#include "base/memory.h"

extern const char tn__source_attention_tiles[], tn__source_attention_few[];

/* As attention_tiles.cl has them. */
typedef struct tile {
    int rows, columns, rows_each, across, depth;
} tile;

/* The first is the fastest, where a work-item has the registers for it. The last fit any device. */
static const tile tiles[] = {
    {64, 64, 4, 8, 32}, {64, 64, 4, 16, 32}, {32, 32, 4, 8, 32}, {16, 16, 4, 4, 8}, {4, 8, 4, 1, 8}};

enum { LARGEST_GROUP = 256 };

static int64_t group_of(const tile *t) { return (int64_t)t->rows / t->rows_each * t->across; }

static bool has_registers(const tn__cl *cl, const tn__attention *a, bool is_gradient, const tile *t) {
    enum { MOST_SUMS = 160 }; /* of NVIDIA's 255 */
    int64_t columns = t->columns + a->value_width + (is_gradient ? a->width : 0);
    return cl->vendor == TN__CL_NVIDIA && t->rows_each * columns / t->across <= MOST_SUMS;
}

/* The gaps between lines are left to tn__group_fits. */
static uint64_t local_bytes(const tile *t) {
    int64_t staged = tn__max((int64_t)t->depth * (t->rows + t->columns), (int64_t)t->columns * t->columns);
    return (uint64_t)((int64_t)t->rows * t->columns + staged) * sizeof(float);
}

static const tile *tile_for(tn__cl *cl, const tn__attention *a, bool is_gradient, int64_t group) {
    const tile *t = has_registers(cl, a, is_gradient, tiles) ? tiles : tiles + 1;
    while (group_of(t) > 1 && (group_of(t) > group || local_bytes(t) >= tn__local_room(cl)))
        t++;
    return t;
}

static tn_status in_tiles(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__attention *a = context;
    bool is_gradient = emitter->kernel->family == TN__ATTENTION_GRADIENT;
    const tile *t = tile_for(emitter->cl, a, is_gradient, *group);
    tn__emit_define(emitter, "WIDE_RESULTS", is_gradient && emitter->kernel->operands[a->first_output].type == TN_F32);
    tn__emit_define(emitter, "COLUMNS", t->columns);
    tn__emit_define(emitter, "ROWS_EACH", t->rows_each);
    tn__emit_define(emitter, "ACROSS", t->across);
    tn__emit_define(emitter, "DEPTH", t->depth);
    tn__emit_define(emitter, "RUNS", tn__ceil_div(a->width, 4 * (int64_t)t->across));
    tn__emit_define(emitter, "VALUE_RUNS", tn__ceil_div(a->value_width, 4 * (int64_t)t->across));
    const tn__attention_template form = {
        .name = "in tiles", .source = tn__source_attention_tiles, .group = group_of(t), .rows = t->rows};
    tn__emit_attention(emitter, a, &form);
    return tn__add_attention_steps(emitter, a, &form, group, routine);
}

tn_status tn__prepare_attention_tiles(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                      tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, in_tiles, a, LARGEST_GROUP, routine);
}

/* Queries share the loads of long caches. A short one is better spread over more groups. */
static tn_status for_few(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { DEPTH = 4, MOST_ROWS = 4, LONG_CACHE = 2048, GROUPS_EACH_UNIT = 2 };
    const tn__attention *a = context;
    int64_t row_bytes = tn__max(a->width, a->value_width) * (int64_t)tn__types[emitter->kernel->operands->type].size;
    int64_t pieces = tn__max(tn__power_above(tn__ceil_div(row_bytes, 16)), 4);
    if (*group < pieces)
        return in_tiles(emitter, context, group, routine);
    tn__attention_template form = {.name = "for few queries",
                                   .source = tn__source_attention_few,
                                   .group = *group,
                                   .rows = tn__min(tn__power_above(a->queries), a->keys < LONG_CACHE ? 1 : MOST_ROWS)};
    tn__split_attention_keys(a, tn__min(a->keys, a->highest - a->lowest + form.rows), 1, *group / pieces * DEPTH,
                             GROUPS_EACH_UNIT * (int64_t)emitter->cl->base.info.compute_units, &form);
    tn__emit_define(emitter, "PIECES", pieces);
    tn__emit_define(emitter, "DEPTH", DEPTH);
    tn__emit_attention(emitter, a, &form);
    return tn__add_attention_steps(emitter, a, &form, group, routine);
}

tn_status tn__prepare_attention_few(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                    tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, for_few, a, LARGEST_GROUP, routine);
}
