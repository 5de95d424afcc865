/* Chooses a variant of attention, and launches the portable ones. */
#include "backend/opencl/attention/attention.h"

#include "base/memory.h"

extern const char tn__source_attention_problem[], tn__source_attention_tiles[], tn__source_attention_few[];

/* Whether each eight elements of a row are aligned to 16 bytes. */
static bool is_aligned(const tn__kernel *kernel, const tn__attention *a, int slot) {
    const tn__operand *operand = &kernel->operands[slot];
    const tn__attention_strides *s = &a->strides[slot];
    int64_t width = operand->layout.shape.size[3];
    return s->column == 1 && !operand->unaligned &&
           (operand->layout.offset | s->batch | s->head | s->row | width) % 8 == 0;
}

void tn__emit_attention(tn__emitter *emitter, const tn__attention *a, int64_t group) {
    static const char *const inputs[] = {"QUERY", "KEY", "VALUE", "ATTENDED", "STATISTICS", "COTANGENT"};
    static const char *const gradients[] = {"OF_QUERY", "OF_KEY", "OF_VALUE"};
    const tn__kernel *kernel = emitter->kernel;
    bool is_gradient = kernel->family == TN__ATTENTION_GRADIENT;
    int aligned = 0;
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        int output = slot - a->first_output;
        if (output >= 0 && !kernel->operands[slot].stored)
            continue;
        tn__emit_operand(emitter, slot);
        if (slot == a->mask || slot == a->stream)
            continue;
        tn__emit_define(emitter,
                        output < 0    ? inputs[slot]
                        : is_gradient ? gradients[output]
                                      : inputs[TN__ATTENDED + output],
                        slot);
        aligned |= is_aligned(kernel, a, slot) << slot;
    }
    tn__emit_define(emitter, "MASK", tn__max(a->mask, 0));
    tn__emit_define(emitter, "STREAM", tn__max(a->stream, 0));
    tn__emit_define(emitter, "MASKED", a->mask >= 0);
    tn__emit_define(emitter, "DROPS", a->stream >= 0);
    tn__emit_define(emitter, "ALIGNED", aligned);
    tn__emit_define(emitter, "SLOTS", TN__ATTENTION_SLOTS);
    tn__emit_define(emitter, "IS_F32", kernel->operands[TN__QUERY].type == TN_F32);
    tn__emit_define(emitter, "IS_BF16", kernel->operands[TN__QUERY].type == TN_BF16);
    tn__emit_define(emitter, "GRADIENT", is_gradient);
    tn__emit_define(emitter, "GROUP", group);
    if (a->stream >= 0) {
        tn__emit_source(emitter, "INLINE ulong random_bits(ulong a, ulong b) {\n    typedef ulong T;\n    ");
        tn__emit_source(emitter, tn__functions[TN__FN_RANDOM_BITS].unsigned_body);
        tn__emit_source(emitter, "\n}\n");
    }
    tn__emit_source(emitter, tn__source_attention_problem);
}

static void begin_step(const tn__emitter *emitter, const tn__attention *a, const tn__cl_function *function,
                       tn__cl_range range, tn__cl_routine *routine) {
    tn__emit_step(emitter, routine, function, range);
    tn__cl_pass_bytes(routine, a, sizeof *a);
}

static tn__place scratch_for(const tn__emitter *emitter, int64_t count, tn__cl_routine *routine) {
    tn__place scratch = tn__scratch_place(routine, count, sizeof(cl_float4));
    scratch.arena_relative = emitter->arena_relative;
    return scratch;
}

/* In the gradient, the queries and the keys have a launch each, so that no two groups add to one element. */
tn_status tn__add_attention_steps(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form,
                                  int64_t *limit, tn__cl_routine *routine) {
    enum { SUMMARY_TEAM = 8 };
    const tn__operand *outputs = &emitter->kernel->operands[a->first_output];
    bool is_gradient = emitter->kernel->family == TN__ATTENTION_GRADIENT;
    int64_t of_queries = a->heads * tn__ceil_div(a->queries, form->rows);
    int64_t of_keys = a->key_heads * tn__ceil_div(a->keys, form->rows);
    struct {
        const char *name;
        bool is_needed;
        int64_t groups;
        tn__cl_function function;
    } steps[] = {
        {"attention", !is_gradient, of_queries, {0}},
        {"attention_summaries",
         is_gradient,
         a->heads * tn__ceil_div(a->queries, tn__max(form->group / SUMMARY_TEAM, 1)),
         {0}},
        {"attention_queries", is_gradient && outputs[TN__QUERY].stored, of_queries, {0}},
        {"attention_keys", is_gradient && (outputs[TN__KEY].stored || outputs[TN__VALUE].stored), of_keys, {0}}};
    for (size_t i = 0; i < TN__COUNT(steps); i++) {
        if (!steps[i].is_needed)
            continue;
        TN__TRY(tn__emit_compile(emitter, form->source, steps[i].name, form->target, &steps[i].function));
        if (limit && !tn__group_fits(emitter->cl, &steps[i].function, form->group, limit))
            return TN_OK;
    }
    tn__cl_describe(routine, "attention%s %s of %d", is_gradient ? " gradient" : "", form->name, (int)form->rows);
    tn__place summaries =
        is_gradient ? scratch_for(emitter, a->batch * a->heads * a->queries, routine) : (tn__place){0};
    for (size_t i = 0; i < TN__COUNT(steps); i++) {
        if (!steps[i].is_needed)
            continue;
        tn__cl_range range = tn__cl_line((size_t)(a->batch * steps[i].groups), (size_t)form->group);
        begin_step(emitter, a, &steps[i].function, range, routine);
        if (is_gradient)
            tn__pass_place(routine, summaries);
    }
    return TN_OK;
}

static tn_status in_tiles(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { DEPTH = 16 };
    const tn__attention *a = context;
    int64_t side = INT64_C(1) << tn__log2(*group) / 2;
    while (side > 1 &&
           (uint64_t)((4 * side + 2 * (int64_t)DEPTH) * (4 * side + 4)) * sizeof(float) > tn__local_room(emitter->cl))
        side /= 2;
    bool has_wide_results =
        emitter->kernel->family == TN__ATTENTION_GRADIENT && emitter->kernel->operands[a->first_output].type == TN_F32;
    tn__emit_define(emitter, "WIDE_RESULTS", has_wide_results);
    tn__emit_define(emitter, "SIDE", side);
    tn__emit_define(emitter, "DEPTH", DEPTH);
    tn__emit_define(emitter, "RUNS", tn__ceil_div(a->width, 4 * side));
    tn__emit_define(emitter, "VALUE_RUNS", tn__ceil_div(a->value_width, 4 * side));
    tn__emit_attention(emitter, a, side * side);
    const tn__attention_template form = {"in tiles", tn__source_attention_tiles, TN__CL_PLAIN, side * side, 4 * side};
    return tn__add_attention_steps(emitter, a, &form, group, routine);
}

enum { FEW_GROUP = 128, FEW_LEAST_GROUP = 32 };

static tn_status for_few(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { MOST_ROWS = 4, MOST_SPLITS = 32, GROUPS_EACH_UNIT = 4 };
    const tn__attention *a = context;
    tn__cl *cl = emitter->cl;
    int64_t size = *group;
    if (size < FEW_LEAST_GROUP)
        return in_tiles(emitter, context, group, routine);
    int64_t rows = tn__min(tn__power_above(a->queries), MOST_ROWS),
            pieces = tn__power_above(tn__ceil_div(a->value_width, 32)) * 4;
    int64_t groups = a->batch * a->heads * tn__ceil_div(a->queries, rows);
    int64_t chunks = tn__ceil_div(tn__min(a->keys, a->highest - a->lowest + rows), size);
    int64_t wanted = tn__min(GROUPS_EACH_UNIT * (int64_t)cl->base.info.compute_units, TN__CL_COUNTERS) / groups;
    int64_t each = tn__ceil_div(chunks, tn__max(tn__min(wanted, MOST_SPLITS), 1)), splits = tn__ceil_div(chunks, each);
    bool joins = splits > 1 && !tn__cl_path_on(cl, TN__CL_WARP);

    tn__emit_define(emitter, "ROWS", rows);
    tn__emit_define(emitter, "PIECES", pieces);
    tn__emit_define(emitter, "KEY_PIECES", tn__ceil_div(a->width, 32) * 4);
    tn__emit_number(emitter, "splits", splits);
    tn__emit_number(emitter, "span", each * size);
    tn__emit_attention(emitter, a, size);
    tn__cl_function attend, join;
    TN__TRY(tn__emit_compile(emitter, tn__source_attention_few, "attention_few", TN__CL_PLAIN, &attend));
    if (joins)
        TN__TRY(tn__emit_compile(emitter, tn__source_attention_few, "attention_join", TN__CL_PLAIN, &join));
    if (!tn__group_fits(cl, &attend, size, group) || (joins && !tn__group_fits(cl, &join, size, group)))
        return TN_OK;

    tn__cl_describe(routine, "attention for %d queries at a time", (int)rows);
    tn__place records = scratch_for(emitter, splits > 1 ? groups * rows * splits * (1 + 2 * pieces) : 1, routine);
    begin_step(emitter, a, &attend, (tn__cl_range){2, {(size_t)groups, (size_t)splits}, {(size_t)size, 1}}, routine);
    tn__pass_place(routine, records);
    tn__pass_place(routine, (tn__place){TN__COUNTERS, 0, sizeof(cl_uint), emitter->arena_relative});
    if (joins) {
        begin_step(emitter, a, &join, tn__cl_line((size_t)groups, (size_t)size), routine);
        tn__pass_place(routine, records);
    }
    return TN_OK;
}

/* The gradient adds its inner products in the order of the tiles, and needs statistics that agree with them. */
static bool has_few_queries(const tn__kernel *kernel, const tn__attention *a) {
    enum { FEW_QUERIES = 8 };
    return kernel->family == TN__ATTENTION && !kernel->operands[a->first_output + 1].stored &&
           (a->queries <= FEW_QUERIES || a->slope == 0);
}

tn_status tn__cl_prepare_attention(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    enum { TILES_GROUP = 256 };
    tn__attention a = tn__attention_of(kernel);
    if (has_few_queries(kernel, &a))
        return tn__prepare_variant(cl, kernel, for_few, &a, FEW_GROUP, routine);
    bool on_tensor_cores;
    TN__TRY(tn__nvidia_attention(cl, kernel, &a, routine, &on_tensor_cores));
    return on_tensor_cores ? TN_OK : tn__prepare_variant(cl, kernel, in_tiles, &a, TILES_GROUP, routine);
}

tn_status tn__cl_prepare_attention_gradient(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_attention(cl, kernel, routine);
}
