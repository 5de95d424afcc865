/* The places of values in a sorted vector; see search.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_search[];

enum { ITEMS = 4 };

static tn_status search(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__lines sorted = tn__lines_of(kernel, 0), values = tn__lines_of(kernel, 1);
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_keys(emitter, values.type);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_search, "search", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "search");
    tn__cl_step(routine, &function, tn__cl_line((size_t)tn__ceil_div(values.length, *group * ITEMS), (size_t)*group));
    tn__pass_index(emitter, routine, sorted.length);
    tn__pass_index(emitter, routine, values.length);
    tn__cl_pass_int(routine, kernel->parameters.after_equals, sizeof(cl_uint));
    for (int slot = 0; slot < 3; slot++)
        tn__pass_place(routine, tn__operand_place(kernel, slot));
    return TN_OK;
}

tn_status tn__cl_prepare_search(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, search, NULL, cl->tuning.map_group, routine);
}
