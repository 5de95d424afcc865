/* The launches of attention.cl. */
#include "backend/attention.h"

#include "backend/opencl/array/geometry.h"
#include "base/memory.h"

extern const char tn__source_attention[];

enum { LARGEST_GROUP = 256, DEPTH = 16 };

/* A square group's side, for which the template's local memory fits if any does. */
static int64_t side_for(tn__cl *cl, int64_t group) {
    int64_t side = INT64_C(1) << tn__log2(group) / 2;
    while (side > 1 &&
           (uint64_t)((4 * side + 2 * (int64_t)DEPTH) * (4 * side + 4)) * sizeof(float) > tn__local_room(cl))
        side /= 2;
    return side;
}

static void define_variant(tn__emitter *emitter, const tn__attention *a, int64_t side) {
    tn__emit_define(emitter, "GRADIENT", emitter->kernel->family == TN__ATTENTION_GRADIENT);
    tn__emit_define(emitter, "GROUP", side * side);
    tn__emit_define(emitter, "SIDE", side);
    tn__emit_define(emitter, "DEPTH", DEPTH);
    tn__emit_define(emitter, "RUNS", tn__ceil_div(a->width, 4 * side));
    tn__emit_define(emitter, "VALUE_RUNS", tn__ceil_div(a->value_width, 4 * side));
    tn__emit_define(emitter, "CAUSAL", a->causal);
    tn__emit_define(emitter, "MASKED", a->mask >= 0);
}

static void pass_operand(tn__cl_routine *routine, const tn__kernel *kernel, int slot) {
    tn__pass_place(routine, tn__operand_place(kernel, slot));
}

/* Starts a step with a group for each tile of `rows` in each of `heads`, and passes what all such kernels take. */
static void begin_step(tn__cl_routine *routine, const tn__kernel *kernel, const tn__cl_function *function, int64_t side,
                       int64_t heads, int64_t rows) {
    tn__attention a = tn__attention_of(kernel);
    const int64_t sizes[] = {a.heads,       a.key_heads,      a.queries,        a.keys,          a.width,
                             a.value_width, a.mask_stride[0], a.mask_stride[1], a.mask_stride[2]};
    tn__cl_step(routine, function,
                tn__cl_line((size_t)(a.batch * heads * tn__ceil_div(rows, 4 * side)), (size_t)(side * side)));
    tn__cl_pass_bytes(routine, sizes, sizeof sizes);
    for (int slot = TN__QUERY; slot <= TN__VALUE; slot++)
        pass_operand(routine, kernel, slot);
    pass_operand(routine, kernel, a.mask >= 0 ? a.mask : TN__QUERY);
}

/* Two outputs, and a bit for each that is stored. */
static void pass_outputs(tn__cl_routine *routine, const tn__kernel *kernel, int first) {
    pass_operand(routine, kernel, first);
    pass_operand(routine, kernel, first + 1);
    tn__cl_pass_int(routine, kernel->operands[first].stored | kernel->operands[first + 1].stored << 1, sizeof(cl_uint));
}

static tn_status attention(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__attention *a = context;
    int64_t side = side_for(emitter->cl, *group);
    define_variant(emitter, a, side);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_attention, "attention", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, side * side, group))
        return TN_OK;
    tn__cl_describe(routine, "attention in tiles of %d", (int)(4 * side));
    begin_step(routine, emitter->kernel, &function, side, a->heads, a->queries);
    pass_outputs(routine, emitter->kernel, a->first_output);
    return TN_OK;
}

static void pass_backward_inputs(tn__cl_routine *routine, const tn__kernel *kernel, tn__place means) {
    pass_operand(routine, kernel, TN__STATISTICS);
    pass_operand(routine, kernel, TN__COTANGENT);
    tn__pass_place(routine, means);
}

/* The queries and the keys have a launch each, so that no two groups add to one element. */
static tn_status gradient(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[] = {"attention_means", "attention_queries", "attention_keys"};
    const tn__kernel *kernel = emitter->kernel;
    const tn__attention *a = context;
    int64_t side = side_for(emitter->cl, *group), rows = a->batch * a->heads * a->queries;
    define_variant(emitter, a, side);
    tn__cl_function functions[TN__COUNT(names)];
    for (size_t i = 0; i < TN__COUNT(names); i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_attention, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], side * side, group))
            return TN_OK;
    }
    tn__cl_describe(routine, "attention gradient in tiles of %d", (int)(4 * side));

    tn__place means = tn__scratch_place(routine, rows, sizeof(float));
    tn__cl_step(routine, &functions[0], tn__cl_line((size_t)tn__ceil_div(rows, side * side), (size_t)(side * side)));
    tn__cl_pass_int(routine, rows, sizeof(cl_ulong));
    tn__cl_pass_int(routine, a->value_width, sizeof(cl_ulong));
    pass_operand(routine, kernel, TN__ATTENDED);
    pass_operand(routine, kernel, TN__COTANGENT);
    tn__pass_place(routine, means);

    const tn__operand *outputs = &kernel->operands[a->first_output];
    if (outputs[TN__QUERY].stored) {
        begin_step(routine, kernel, &functions[1], side, a->heads, a->queries);
        pass_backward_inputs(routine, kernel, means);
        pass_operand(routine, kernel, a->first_output);
    }
    if (outputs[TN__KEY].stored || outputs[TN__VALUE].stored) {
        begin_step(routine, kernel, &functions[2], side, a->key_heads, a->keys);
        pass_backward_inputs(routine, kernel, means);
        pass_outputs(routine, kernel, a->first_output + TN__KEY);
    }
    return TN_OK;
}

tn_status tn__cl_prepare_attention(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__attention a = tn__attention_of(kernel);
    return tn__prepare_variant(cl, kernel, attention, &a, LARGEST_GROUP, routine);
}

tn_status tn__cl_prepare_attention_gradient(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__attention a = tn__attention_of(kernel);
    return tn__prepare_variant(cl, kernel, gradient, &a, LARGEST_GROUP, routine);
}
