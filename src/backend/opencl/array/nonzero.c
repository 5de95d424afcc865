/* The positions of true elements; see nonzero.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_nonzero[];

enum { ITEMS = 16, GROUPS = 8 /* for each compute unit */, SHORT = 4 /* tiles, which repay no second launch */ };

static tn_status compact(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[] = {"count_chosen", "write_chosen"};
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__lines chosen = tn__lines_of(kernel, 0), positions = tn__lines_of(kernel, 1);
    tn__emit_prefix(emitter, *group, "index_t");
    tn__emit_define(emitter, "ALIGNED", !kernel->operands[0].unaligned && chosen.place.offset % ITEMS == 0);
    tn__cl_function functions[2];
    for (int i = 0; i < 2; i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_nonzero, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], *group, group))
            return TN_OK;
    }

    int64_t tiles = tn__ceil_div(chosen.length, *group * ITEMS);
    int64_t each =
        tiles <= SHORT ? tiles : tn__ceil_div(tiles, GROUPS * tn__max(emitter->cl->base.info.compute_units, 1));
    int64_t segments = tn__ceil_div(tiles, each);
    tn__place counts = segments > 1 ? tn__scratch_place(routine, segments, tn__index_bytes(emitter)) : positions.place;
    tn__cl_describe(routine, "nonzero in %lld", (long long)segments);
    for (int i = segments == 1; i < 2; i++) {
        tn__cl_step(routine, &functions[i], tn__cl_line((size_t)segments, (size_t)*group));
        tn__pass_index(emitter, routine, chosen.length);
        tn__pass_index(emitter, routine, each * *group * ITEMS);
        tn__pass_place(routine, chosen.place);
        tn__pass_place(routine, counts);
    }
    tn__pass_place(routine, positions.place);
    tn__pass_index(emitter, routine, positions.length);
    return TN_OK;
}

tn_status tn__cl_prepare_nonzero(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, compact, NULL, tn__line_group(cl), routine);
}
