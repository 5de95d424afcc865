/* The portable variants of attention: the choice of their tiles. */
#include "backend/opencl/attention/attention.h"

#include "base/memory.h"

extern const char tn__source_attention_tiles[], tn__source_attention_few[];

/* As attention_tiles.cl has them. */
typedef struct tile {
    int rows, columns, rows_each, across, depth;
} tile;

static const tile tiles[] = {{128, 64, 8, 8, 32},  {64, 64, 8, 8, 32}, {64, 64, 8, 16, 32}, {64, 64, 4, 8, 32},
                             {64, 64, 4, 16, 32},  {32, 32, 4, 8, 32}, {16, 16, 4, 4, 8},   {4, 8, 4, 1, 8},
                             {128, 64, 8, 16, 32}, {32, 64, 4, 16, 32}};

static int64_t group_of(const tile *t) { return (int64_t)t->rows / t->rows_each * t->across; }

static tn_status in_tiles(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__attention *a = context;
    bool is_gradient = emitter->kernel->family == TN__ATTENTION_GRADIENT;
    const tile *t = tiles + KNOB(is_gradient ? "TG" : "TF", 4);
    while (group_of(t) > *group)
        t++;
    tn__emit_define(emitter, "WIDE_RESULTS", is_gradient && emitter->kernel->operands[a->first_output].type == TN_F32);
    tn__emit_define(emitter, "COLUMNS", t->columns);
    tn__emit_define(emitter, "ROWS_EACH", t->rows_each);
    tn__emit_define(emitter, "ACROSS", t->across);
    tn__emit_define(emitter, "DEPTH", KNOB("TD", t->depth));
    tn__emit_define(emitter, "UNROLLED", KNOB("TU", 1));
    tn__emit_define(emitter, "RUNS", tn__ceil_div(a->width, 4 * (int64_t)t->across));
    tn__emit_define(emitter, "VALUE_RUNS", tn__ceil_div(a->value_width, 4 * (int64_t)t->across));
    const tn__attention_template form = {
        .name = "in tiles", .source = tn__source_attention_tiles, .group = group_of(t), .rows = t->rows};
    tn__emit_attention(emitter, a, &form);
    return tn__add_attention_steps(emitter, a, &form, group, routine);
}

tn_status tn__prepare_attention_tiles(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                      tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, in_tiles, a, 256, routine);
}

static tn_status for_few(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__attention *a = context;
    int64_t row_bytes = tn__max(a->width, a->value_width) * (int64_t)tn__types[emitter->kernel->operands->type].size;
    int64_t pieces = tn__max(tn__power_above(tn__ceil_div(row_bytes, 16)), 4), depth = KNOB("FD", 4);
    if (*group < pieces)
        return in_tiles(emitter, context, group, routine);
    tn__attention_template form = {.name = "for few queries",
                                   .source = tn__source_attention_few,
                                   .group = *group,
                                   .rows = tn__min(tn__power_above(a->queries), a->keys < 2048 ? 1 : KNOB("FR", 4))};
    tn__split_attention_keys(a, tn__min(a->keys, a->highest - a->lowest + form.rows), 1, *group / pieces * depth,
                             KNOB("GE", 2) * (int64_t)emitter->cl->base.info.compute_units, &form);
    tn__emit_define(emitter, "PIECES", pieces);
    tn__emit_define(emitter, "DEPTH", depth);
    tn__emit_attention(emitter, a, &form);
    return tn__add_attention_steps(emitter, a, &form, group, routine);
}

tn_status tn__prepare_attention_few(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                    tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, for_few, a, KNOB("FG", 256), routine);
}
