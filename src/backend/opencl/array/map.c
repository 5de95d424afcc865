/* Element-wise kernels. */
#include "backend/opencl/array/geometry.h"
#include "backend/opencl/joint.h"

extern const char tn__source_map[], tn__source_walk[];

/* The widest vector that every store can take whole. Loads manage with any, because a cache merges their lanes. */
static int store_width(const tn__kernel *kernel) {
    int width = tn__natural_width(kernel, TN__COLUMNS);
    for (int slot = 0; slot < kernel->operand_count; slot++)
        while (width > 1 && kernel->operands[slot].stored && !tn__is_vector(kernel, slot, TN__COLUMNS, width))
            width /= 2;
    return width;
}

/* Such indices come from the cache. */
static bool repeats_indices(const tn__kernel *kernel, const tn__instruction *load) {
    return load->type == TN_I64 && !tn__spans_space(&kernel->operands[load->slot].layout);
}

/* Vectors for each work-item, so that it has at least the tuned number of bytes in flight. One that loads nothing
 * takes two pairs of wide elements, or starting it would outlast its work. */
static int64_t depth_for(const tn__cl *cl, const tn__kernel *kernel, int64_t width) {
    int64_t bytes = 0;
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *instruction = &kernel->program[k];
        if (instruction->opcode == TN__OP_GATHER ||
            (instruction->opcode == TN__OP_LOAD && tn__is_per_element(kernel, instruction) &&
             !repeats_indices(kernel, instruction)))
            bytes += width * (int64_t)tn__types[instruction->type].size;
    }
    int64_t depth = !kernel->space.rank ? 1 : bytes ? tn__min(cl->tuning.map_bytes / bytes, 4) : width == 2 ? 2 : 1;
    return tn__power_below(tn__min(depth, tn__affordable_copies(kernel) / width));
}

static tn_status plain_map(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__product_hook *hook = context;
    const tn__kernel *kernel = emitter->kernel;
    int64_t columns = tn__section_size(kernel, TN__COLUMNS);
    int64_t width = tn__min(tn__min(store_width(kernel), *group), hook ? hook->width : tn__affordable_copies(kernel));
    int64_t depth = hook ? 1 : depth_for(emitter->cl, kernel, width);

    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "WIDTH", width);
    tn__emit_define(emitter, "DEPTH", depth);
    tn__emit_number(emitter, "columns", columns);
    tn__emit_product_hook(emitter, hook);
    tn__emit_values(emitter);
    tn__emit_access(emitter, TN__COLUMNS, 1, 0);
    if (width > 1)
        tn__emit_access(emitter, TN__COLUMNS, (int)width, 0);

    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_map, "map", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "%s vec%d x%d", hook ? hook->name : "map", (int)width, (int)depth);
    tn__emit_step(emitter, routine, &function,
                  tn__cl_line((size_t)tn__ceil_div(columns, *group * width * depth), (size_t)*group));
    tn__cl_allow_joint(routine);
    return TN_OK;
}

static tn_status walked_map(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__product_hook *hook = context;
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_product_hook(emitter, hook);
    tn__emit_epilogue(emitter, 1);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_walk, "walk_all", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "%s", hook->name);
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)hook->tiles, (size_t)*group));
    return TN_OK;
}

tn_status tn__prepare_plain_map(tn__cl *cl, const tn__kernel *kernel, const tn__product_hook *hook,
                                tn__cl_routine *routine) {
    if (hook && hook->tiles)
        return tn__prepare_variant(cl, kernel, walked_map, hook, hook->group, routine);
    return tn__prepare_variant(cl, kernel, plain_map, hook, cl->tuning.map_group, routine);
}

tn_status tn__cl_prepare_map(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    int axis = tn__transposed_axis(kernel);
    return axis < 0 ? tn__prepare_plain_map(cl, kernel, NULL, routine)
                    : tn__prepare_transposed_map(cl, kernel, axis, routine);
}
