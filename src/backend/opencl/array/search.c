/* The places of values in a sorted vector; see search.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_search[];

enum { ITEMS = 8, MOST_LEVELS = 11, GROUPS = 6 /* for each compute unit */ };

static tn_status search(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    const tn_device_info *info = &emitter->cl->base.info;
    tn__lines sorted = tn__lines_of(kernel, 0), values = tn__lines_of(kernel, 1);
    int64_t tiles = tn__ceil_div(values.length, *group * ITEMS);
    int64_t groups = tn__ceil_div(tiles, tn__max(tn__ceil_div(tiles, GROUPS * tn__max(info->compute_units, 1)), 1));
    int most_levels = tn__log2(tn__power_below(tn__min((int64_t)info->local_bytes / 16, 1 << MOST_LEVELS)));
    /* A group that makes few searches should load few nodes. */
    int64_t leaves = tn__min(tn__min(tn__power_above(sorted.length + 1), INT64_C(1) << most_levels),
                             tn__power_above(tn__max(values.length, *group)));

    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "ITEMS", ITEMS);
    tn__emit_define(emitter, "MOST_LEVELS", most_levels);
    tn__emit_define(emitter, "AFTER_EQUALS", kernel->parameters.searching != TN__BEFORE_EQUALS);
    tn__emit_define(emitter, "BINS", kernel->parameters.searching == TN__INTO_BINS);
    tn__emit_number(emitter, "length", sorted.length);
    tn__emit_number(emitter, "count", values.length);
    tn__emit_number(emitter, "levels", tn__log2(leaves));
    tn__emit_number(emitter, "step", tn__ceil_div(sorted.length + 1, leaves));
    for (int slot = 0; slot < 3; slot++)
        tn__emit_operand(emitter, slot);
    tn__emit_keys(emitter, values.type);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_search, "search", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "search");
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)groups, (size_t)*group));
    return TN_OK;
}

tn_status tn__cl_prepare_search(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, search, NULL, cl->tuning.map_group, routine);
}
