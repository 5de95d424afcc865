/* Scatters whose results repeat. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_scatter[], tn__source_scatter_tiles[];

enum { INDEX, VALUES, TARGET }; /* operands */
enum { BLOCK = 128, LONG_RUN = 1024 };

typedef enum method { SEARCHED, SORTED, ATOMIC, TILED } method; /* see scatter.cl and scatter_tiles.cl */

typedef struct scatter_plan {
    method method;
    bool narrows; /* this is the step before the sort */
    tn__sort sort;
} scatter_plan;

static int64_t target_length(const tn__kernel *kernel) { return tn__lines_of(kernel, TARGET).length; }

/* Of an index, or of the target's length, which stands for those that are skipped. */
static int index_bits(const tn__kernel *kernel) { return tn__log2(tn__power_above(target_length(kernel) + 1)); }

static method method_for(const tn__cl *cl, const tn__kernel *kernel) {
    enum { SHORT = 16, MODERATE = 256, FEW_COMPARISONS = 1 << 22 };
    tn__lines values = tn__lines_of(kernel, VALUES);
    if (kernel->parameters.scattering == TN__ADD_ALL && tn__is_integer(values.type) && !tn__is_narrow(values.type))
        return ATOMIC;
    if (values.length <= SHORT ||
        (values.length <= MODERATE && values.count * values.length <= FEW_COMPARISONS / values.length))
        return SEARCHED;
    /* A group should fill a good part of a tile, and take many only if there are enough groups. */
    int64_t each = values.length / tn__line_group(cl);
    bool suits_groups = each >= 4 && (each <= 64 || 2 * values.count >= cl->base.info.compute_units + 2);
    return suits_groups && values.inner == 1 && !tn__is_narrow(values.type) && index_bits(kernel) <= 32 ? TILED
                                                                                                        : SORTED;
}

/* Narrow integers add as unsigned ones, which wrap to the same bits. */
static void emit_arithmetic(tn__emitter *emitter) {
    static const char *const joins[] = {[TN__PUT_LAST] = "b",
                                        [TN__ADD_ALL] = "a + b",
                                        [TN__KEEP_LARGEST] = "b > a || b != b ? b : a",
                                        [TN__KEEP_SMALLEST] = "b < a || b != b ? b : a"};
    tn_dtype type = emitter->kernel->operands[VALUES].type;
    tn__scattering scattering = emitter->kernel->parameters.scattering;
    tn__emit_format(emitter,
                    "typedef %s element_t;\ntypedef %s value_t;\n"
                    "INLINE value_t widened(element_t element) { return %s; }\n"
                    "INLINE value_t joined(value_t a, value_t b) { return %s; }\n"
                    "INLINE element_t narrowed(value_t sum) { return %s; }\n",
                    tn__types[type].opencl_name,
                    tn__is_float(type) || !tn__is_narrow(type) ? tn__value_type(type) : "uint",
                    tn__from_memory(type, "element").text, type == TN_BOOL ? "a | b" : joins[scattering],
                    tn__is_half(type) ? tn__phrase_of("to_%s(sum)", tn__types[type].name).text : "sum");
}

static tn_status scatter_tiles(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__lines values = tn__lines_of(kernel, VALUES);
    emit_arithmetic(emitter);
    tn__emit_keys(emitter, TN_U32);
    tn__emit_text(emitter, "typedef element_t payload_t;\n#define CARRIES 1\n");
    tn__emit_digits(emitter, *group, sizeof(cl_uint) + values.place.size);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_scatter_tiles, "scatter_tiles", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "scatter tiled");
    tn__cl_step(routine, &function, tn__cl_line((size_t)values.count, (size_t)*group));
    tn__pass_index(emitter, routine, values.length);
    tn__cl_pass_int(routine, target_length(kernel), sizeof(cl_uint));
    tn__cl_pass_int(routine, index_bits(kernel), sizeof(cl_uint));
    tn__pass_index(emitter, routine, tn__lines_of(kernel, INDEX).count > 1 ? values.length : 0);
    for (int slot = 0; slot < 3; slot++)
        tn__pass_place(routine, tn__operand_place(kernel, slot));
    return TN_OK;
}

static tn__cl_range range_of(int64_t items, int64_t group) {
    return tn__cl_line((size_t)tn__ceil_div(items, group), (size_t)group);
}

static tn_status narrow_indices(tn__emitter *emitter, const tn__lines *places, int64_t *group,
                                tn__cl_routine *routine) {
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_scatter, "narrow_indices", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_step(routine, &function, range_of(places->count * places->length, *group));
    tn__pass_index(emitter, routine, places->count * places->length);
    tn__cl_pass_int(routine, target_length(emitter->kernel), sizeof(cl_ulong));
    tn__pass_place(routine, tn__operand_place(emitter->kernel, INDEX));
    tn__pass_place(routine, places->place);
    return TN_OK;
}

static tn_status scatter(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const methods[] = {"searched", "sorted", "atomic"}, *const names[] = {"join_blocks", "scatter"};
    const scatter_plan *plan = context;
    const tn__kernel *kernel = emitter->kernel;
    const int64_t *index = kernel->operands[INDEX].layout.shape.size,
                  *values = kernel->operands[VALUES].layout.shape.size;
    int64_t lanes = index[2] == 1 && values[2] % 4 == 0 && values[2] >= 32 ? 4 : 1;
    int64_t lines = values[0] * values[2], counts[] = {lines * (values[1] / BLOCK) / lanes, lines * values[1] / lanes};
    bool joins = kernel->parameters.scattering != TN__PUT_LAST;

    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "LANES", lanes);
    tn__emit_define(emitter, "METHOD", plan->method);
    tn__emit_define(emitter, "JOINS", joins);
    tn__emit_define(emitter, "BLOCK", BLOCK);
    tn__emit_define(emitter, "LONG_RUN", LONG_RUN);
    tn__emit_number(emitter, "count", counts[1]);
    tn__emit_divisor(emitter, "length", values[1]);
    tn__emit_divisor(emitter, "spread", values[2] / lanes);
    tn__emit_number(emitter, "target_length", target_length(kernel));
    tn__emit_number(emitter, "index_outer_stride", index[0] > 1 ? index[1] * index[2] : 0);
    tn__emit_number(emitter, "index_stride", index[2]);
    tn__emit_number(emitter, "index_lane_stride", index[2] > 1);
    tn__emit_format(emitter, "typedef %s place_t;\n", tn__types[plan->sort.x.type].opencl_name);
    emit_arithmetic(emitter);
    if (plan->narrows)
        return narrow_indices(emitter, &plan->sort.x, group, routine);

    tn__cl_function functions[2];
    int first = plan->method == SORTED && joins && values[1] > LONG_RUN ? 0 : 1;
    for (int i = first; i < 2; i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_scatter, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], *group, group))
            return TN_OK;
    }
    tn__cl_describe(routine, "scatter %s", methods[plan->method]);
    tn__place blocks =
        first ? plan->sort.values
              : tn__scratch_place(routine, counts[0] * lanes, tn__value_bytes(kernel->operands[VALUES].type));
    for (int i = first; i < 2; i++) {
        tn__emit_step(emitter, routine, &functions[i], range_of(counts[i], *group));
        tn__pass_place(routine, plan->sort.values);
        tn__pass_place(routine, tn__operand_place(kernel, VALUES));
        tn__pass_place(routine, tn__operand_place(kernel, TARGET));
        tn__pass_place(routine, plan->sort.positions);
        tn__pass_place(routine, blocks);
    }
    return TN_OK;
}

static tn_status sort_indices(tn__cl *cl, const tn__kernel *kernel, scatter_plan *plan, tn__cl_routine *routine) {
    tn__sort *sort = &plan->sort;
    int64_t count = sort->x.count * sort->x.length;
    sort->bits = index_bits(kernel);
    sort->wanted.count = sort->x.length;
    sort->x.type = sort->bits <= 32 ? TN_U32 : TN_U64;
    sort->x.place = tn__scratch_place(routine, count, tn__types[sort->x.type].size);
    sort->values = tn__scratch_place(routine, count, tn__types[sort->x.type].size);
    sort->positions = tn__scratch_place(routine, count, sizeof(cl_long));
    sort->gives_positions = sort->gives_values = true;
    TN__TRY(
        tn__prepare_variant(cl, kernel, scatter, &(scatter_plan){SORTED, true, *sort}, cl->tuning.map_group, routine));
    return tn__prepare_sort(cl, kernel, sort, routine);
}

tn_status tn__cl_prepare_scatter(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__lines index = tn__lines_of(kernel, INDEX);
    index.type = TN_U64; /* so a negative one is beyond the target */
    scatter_plan plan = {method_for(cl, kernel), .sort = {index, .positions = index.place, .values = index.place}};
    if (plan.method == TILED)
        return tn__prepare_variant(cl, kernel, scatter_tiles, NULL, tn__line_group(cl), routine);
    if (plan.method == SORTED)
        TN__TRY(sort_indices(cl, kernel, &plan, routine));
    return tn__prepare_variant(cl, kernel, scatter, &plan, cl->tuning.map_group, routine);
}
