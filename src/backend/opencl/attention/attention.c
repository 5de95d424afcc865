/* Chooses a variant of attention, and launches its template. */
#include "backend/opencl/attention/attention.h"

#include "base/memory.h"

extern const char tn__source_attention_problem[], tn__source_attention_splits[];

/* Whether the rows are dense, and consist of aligned pieces of 16 bytes. */
static bool is_aligned(const tn__kernel *kernel, const tn__attention *a, int slot) {
    const tn__operand *operand = &kernel->operands[slot];
    const tn__attention_strides *s = &a->strides[slot];
    int64_t width = operand->layout.shape.size[3], piece = 16 / (int64_t)tn__types[operand->type].size;
    return s->column == 1 && !operand->unaligned &&
           (operand->layout.offset | s->batch | s->head | s->row | width) % piece == 0;
}

bool tn__attention_is_inference(const tn__kernel *kernel, const tn__attention *a) {
    return kernel->family == TN__ATTENTION && !kernel->operands[a->first_output + 1].stored;
}

void tn__split_attention_keys(const tn__attention *a, int64_t keys, int64_t least, int64_t unit, int64_t groups,
                              tn__attention_template *form) {
    enum { MOST_SPLITS = 32 };
    int64_t tiles = tn__attention_tiles(a, form->rows);
    int64_t wanted = tn__max(tn__min(tn__min(groups, TN__CL_COUNTERS) / tiles, MOST_SPLITS), 1);
    form->span = tn__round_up(tn__max(tn__ceil_div(keys, wanted), least), unit);
    form->splits = tn__ceil_div(keys, form->span);
}

void tn__emit_attention(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form) {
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
        if (slot == a->stream)
            continue;
        aligned |= is_aligned(kernel, a, slot) << slot;
        if (slot == a->mask)
            continue;
        tn__emit_define(emitter,
                        output < 0    ? inputs[slot]
                        : is_gradient ? gradients[output]
                                      : inputs[TN__ATTENDED + output],
                        slot);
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
    tn__emit_define(emitter, "GROUP", form->group);
    tn__emit_define(emitter, "ROWS", form->rows);
    tn__emit_define(emitter, "SPLIT", form->splits > 1);
    if (form->splits > 1) {
        tn__emit_define(emitter, "AT_ONCE", tn__has_many_splits(form) && emitter->cl->capability ? 16 : 8);
        tn__emit_number(emitter, "splits", form->splits);
        tn__emit_number(emitter, "span", form->span);
    }
    if (a->stream >= 0) {
        tn__emit_source(emitter, "INLINE ulong random_bits(ulong a, ulong b) {\n    typedef ulong T;\n    ");
        tn__emit_source(emitter, tn__functions[TN__FN_RANDOM_BITS].unsigned_body);
        tn__emit_source(emitter, "\n}\n");
    }
    tn__emit_source(emitter, tn__source_attention_problem);
    tn__emit_source(emitter, tn__source_attention_splits);
}

/* For each query, the gradient has a summary, and each split a record. */
static tn__place scratch_for(const tn__emitter *emitter, const tn__attention *a, int64_t splits,
                             tn__cl_routine *routine) {
    int64_t each = splits > 1 ? splits * (1 + tn__ceil_div(a->value_width, 4)) : 1;
    int64_t count = a->batch * a->heads * a->queries * each;
    tn__place scratch = tn__scratch_place(routine, count, sizeof(cl_float4));
    scratch.arena_relative = emitter->arena_relative;
    return scratch;
}

/* In the gradient, the queries and the keys have a launch each, so that no two groups add to one element. */
tn_status tn__add_attention_steps(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form,
                                  int64_t *limit, tn__cl_routine *routine) {
    enum { SUMMARY_TEAM = 8 };
    const tn__operand *outputs = &emitter->kernel->operands[a->first_output];
    bool is_gradient = emitter->kernel->family == TN__ATTENTION_GRADIENT, is_split = form->splits > 1;
    int64_t of_queries = a->heads * tn__ceil_div(a->queries, form->rows);
    int64_t of_keys = a->key_heads * tn__ceil_div(a->keys, form->rows);
    struct {
        const char *name;
        bool is_needed;
        int64_t groups;
        tn__cl_function function;
    } steps[] = {
        {"attention", !is_gradient, of_queries, {0}},
        {"attention_join", is_split && !tn__cl_path_on(emitter->cl, TN__CL_WARP), of_queries, {0}},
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
    tn__cl_describe(routine, "attention%s %s, %d rows", is_gradient ? " gradient" : "", form->name, (int)form->rows);
    tn__place scratch = is_gradient || is_split ? scratch_for(emitter, a, form->splits, routine) : (tn__place){0};
    for (size_t i = 0; i < TN__COUNT(steps); i++) {
        if (!steps[i].is_needed)
            continue;
        size_t groups = (size_t)(a->batch * steps[i].groups), group = (size_t)form->group;
        tn__emit_step(emitter, routine, &steps[i].function,
                      is_split && i == 0 ? (tn__cl_range){2, {groups, (size_t)form->splits}, {group, 1}}
                                         : tn__cl_line(groups, group));
        tn__cl_pass_bytes(routine, a, sizeof *a);
        if (is_gradient || is_split)
            tn__pass_place(routine, scratch);
        if (is_split)
            tn__pass_place(routine, (tn__place){TN__COUNTERS, 0, sizeof(cl_uint), emitter->arena_relative});
    }
    return TN_OK;
}

/* The gradient adds its inner products in the order of the tiles, and needs statistics that agree with them. Few
 * queries gain from tensor cores only if keys and values can be copied in the background. */
tn_status tn__cl_prepare_attention(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    enum { FEW_QUERIES = 8 };
    tn__attention a = tn__attention_of(kernel);
    bool has_few_queries = tn__attention_is_inference(kernel, &a) && (a.queries <= FEW_QUERIES || a.slope == 0);
    bool on_tensor_cores = false;
    if (!has_few_queries || (is_aligned(kernel, &a, TN__KEY) && is_aligned(kernel, &a, TN__VALUE)))
        TN__TRY(tn__nvidia_attention(cl, kernel, &a, routine, &on_tensor_cores));
    if (on_tensor_cores)
        return TN_OK;
    return has_few_queries ? tn__prepare_attention_few(cl, kernel, &a, routine)
                           : tn__prepare_attention_tiles(cl, kernel, &a, routine);
}

tn_status tn__cl_prepare_attention_gradient(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_attention(cl, kernel, routine);
}
