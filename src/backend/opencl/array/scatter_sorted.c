/* Scatters that sort their indices; see scatter_sorted.cl. */
#include "backend/opencl/array/scatter.h"

extern const char tn__source_scatter_sorted[];

enum { CHUNK = 8, BLOCK = 64, LONG_RUN = 2 * BLOCK };

static tn_status scatter_sorted(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[] = {"join_blocks", "scatter_sorted"};
    const tn__sort *sort = context;
    tn__lines values = tn__lines_of(emitter->kernel, TN__SCATTER_VALUES);
    bool has_blocks = emitter->kernel->parameters.scatter.scattering != TN__PUT_LAST && values.length > LONG_RUN;
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "BLOCK", BLOCK);
    tn__emit_define(emitter, "LONG_RUN", LONG_RUN);
    tn__emit_format(emitter, "typedef %s place_t;\n", tn__types[sort->x.type].opencl_name);
    int64_t blocks = values.length / BLOCK, chunks = tn__ceil_div(values.length, CHUNK);
    tn__emit_define(emitter, "CHUNK", CHUNK);
    tn__emit_divisor(emitter, "block_count", blocks);
    tn__emit_divisor(emitter, "chunks", chunks);
    int64_t items = tn__emit_scatter_in_lanes(emitter), counts[] = {items * blocks, items * chunks};

    tn__cl_function functions[2];
    for (int i = !has_blocks; i < 2; i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_scatter_sorted, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], *group, group))
            return TN_OK;
    }
    tn__cl_describe(routine, "scatter sorted");
    size_t terms_bytes = (size_t)(values.count / items) * tn__value_bytes(values.type);
    tn__place sums = has_blocks ? tn__scratch_place(routine, items * blocks, terms_bytes) : sort->values;
    for (int i = !has_blocks; i < 2; i++) {
        tn__emit_step(emitter, routine, &functions[i], tn__range_of(counts[i], *group));
        tn__pass_place(routine, sort->values);
        tn__pass_place(routine, sort->positions);
        tn__pass_place(routine, sums);
    }
    tn__pass_faults(emitter, routine);
    return TN_OK;
}

tn_status tn__prepare_sorted_scatter(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__sort sort = {.x = tn__lines_of(kernel, TN__SCATTER_INDEX),
                     .limit = tn__lines_of(kernel, TN__SCATTER_TARGET).length,
                     .lift = tn__scatter_lift(kernel),
                     .gives_positions = true,
                     .gives_values = true};
    sort.bits = tn__log2(tn__power_above(sort.limit + 1));
    sort.wanted.count = sort.x.length;
    sort.x.type = sort.bits <= 32 ? TN_U32 : TN_U64;
    sort.values = tn__scratch_place(routine, sort.x.count * sort.x.length, tn__types[sort.x.type].size);
    sort.positions = tn__scratch_place(routine, sort.x.count * sort.x.length, sizeof(cl_long));
    TN__TRY(tn__prepare_sort(cl, kernel, &sort, routine));
    return tn__prepare_variant(cl, kernel, scatter_sorted, &sort, cl->tuning.map_group, routine);
}
