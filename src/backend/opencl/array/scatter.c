/* The choice of a scatter's method, and those of scatter_direct.cl. */
#include "backend/opencl/array/scatter.h"

extern const char tn__source_scatter[], tn__source_scatter_direct[];

/* What is only put is moved as its bits. Narrow integers add as unsigned ones, which wrap to the same bits. */
static void emit_arithmetic(tn__emitter *emitter, tn_dtype type, tn__scattering scattering) {
    static const char *const joins[] = {[TN__PUT_LAST] = "b",
                                        [TN__ADD_ALL] = "a + b",
                                        [TN__KEEP_LARGEST] = "b > a || b != b ? b : a",
                                        [TN__KEEP_SMALLEST] = "b < a || b != b ? b : a"};
    bool puts = scattering == TN__PUT_LAST;
    type = puts && tn__is_half(type) ? TN_U16 : type;
    tn__emit_define(emitter, "PUTS", puts);
    tn__emit_define(emitter, "ADDS", scattering == TN__ADD_ALL);
    tn__emit_define(emitter, "LARGEST", scattering == TN__KEEP_LARGEST);
    tn__emit_format(emitter,
                    "typedef %s element_t;\ntypedef %s value_t;\n"
                    "INLINE value_t widened(element_t element) { return %s; }\n"
                    "INLINE value_t joined(value_t a, value_t b) { return %s; }\n"
                    "INLINE element_t narrowed(value_t sum) { return %s; }\n",
                    tn__types[type].opencl_name,
                    tn__is_float(type) || !tn__is_narrow(type) ? tn__value_type(type) : "uint",
                    tn__from_memory(type, "element").text, type == TN_BOOL && !puts ? "a | b" : joins[scattering],
                    tn__is_half(type) ? tn__phrase_of("to_%s(sum)", tn__types[type].name).text : "sum");
}

/* A stride of 1 is worth a program of its own, in which neighbouring loads share their address. */
static void emit_stride(tn__emitter *emitter, const char *name, int64_t stride) {
    if (stride == 1)
        tn__emit_format(emitter, "#define %s ((index_t)1)\n", name);
    else
        tn__emit_number(emitter, name, stride);
}

void tn__emit_scatter(tn__emitter *emitter) {
    const tn__kernel *kernel = emitter->kernel;
    const int64_t *index = kernel->operands[TN__SCATTER_INDEX].layout.shape.size;
    tn__lines values = tn__lines_of(kernel, TN__SCATTER_VALUES);
    tn__emit_divisor(emitter, "length", values.length);
    tn__emit_number(emitter, "outers", values.count / values.inner);
    emit_stride(emitter, "inner", values.inner);
    tn__emit_number(emitter, "checks", kernel->parameters.scatter.checks);
    tn__emit_number(emitter, "lift", tn__scatter_lift(kernel));
    tn__emit_number(emitter, "target_length", tn__lines_of(kernel, TN__SCATTER_TARGET).length);
    tn__emit_number(emitter, "index_outer_stride", index[0] > 1 ? index[1] * index[2] : 0);
    emit_stride(emitter, "index_stride", index[2]);
    tn__emit_number(emitter, "index_lane_stride", index[2] > 1);
    for (int slot = 0; slot <= TN__SCATTER_TARGET; slot++)
        tn__emit_operand(emitter, slot);
    emit_arithmetic(emitter, values.type, kernel->parameters.scatter.scattering);
    tn__emit_source(emitter, tn__source_scatter);
}

int64_t tn__emit_scatter_in_lanes(tn__emitter *emitter) {
    tn__lines values = tn__lines_of(emitter->kernel, TN__SCATTER_VALUES);
    bool shares_index = tn__lines_of(emitter->kernel, TN__SCATTER_INDEX).inner == 1;
    int64_t lanes = shares_index && values.inner % 4 == 0 ? 4 : 1;
    for (int slot = TN__SCATTER_VALUES; slot <= TN__SCATTER_TARGET; slot++)
        if (emitter->kernel->operands[slot].unaligned || emitter->kernel->operands[slot].layout.offset % 4)
            lanes = 1;
    tn__emit_define(emitter, "LANES", lanes);
    tn__emit_format(emitter, "typedef %s%s vector_t;\n", tn__types[values.type].opencl_name, lanes > 1 ? "4" : "");
    tn__emit_divisor(emitter, "vectors", values.inner / lanes);
    tn__emit_scatter(emitter);
    return values.count / lanes;
}

typedef enum method { SEARCHED, ATOMIC, CLAIMED, DISTINCT, COUNTED, STAGED, SORTED } method;

enum { CROWDED = 8 }; /* values for each position that repay a group's own sums */

static method method_for(const tn__cl *cl, const tn__kernel *kernel) {
    enum { SHORT = 16, MODERATE = 256, FEW_COMPARISONS = 1 << 22, SPARSEST = 16, MANY = 1 << 17, FEW_LINES = 256 };
    tn__scattering scattering = kernel->parameters.scatter.scattering;
    tn__lines values = tn__lines_of(kernel, TN__SCATTER_VALUES);
    int64_t target_length = tn__lines_of(kernel, TN__SCATTER_TARGET).length;
    bool commutes = scattering == TN__ADD_ALL ? tn__is_integer(values.type) && !tn__is_narrow(values.type)
                                              : scattering != TN__PUT_LAST && values.type == TN_F32;
    bool is_short = values.length <= SHORT ||
                    (values.length <= MODERATE && values.count * values.length <= FEW_COMPARISONS / values.length);
    if (kernel->parameters.scatter.counts)
        return COUNTED;
    if (commutes && scattering == TN__ADD_ALL && tn__types[values.type].size == 4 && values.count == 1 &&
        target_length <= cl->base.preferences.counted_bins && values.length >= CROWDED * target_length && !is_short)
        return COUNTED;
    if (commutes && values.count < FEW_LINES && !is_short)
        return ATOMIC;
    /* Staging takes a while to start, and repays that by reading and writing along memory. */
    bool streams = values.inner == 1 && values.count * values.length >= MANY;
    if (tn__suits_staged_scatter(cl, kernel) && (streams || !(is_short || kernel->parameters.scatter.distinct)))
        return STAGED;
    if (kernel->parameters.scatter.distinct)
        return DISTINCT;
    if (is_short)
        return commutes && scattering == TN__ADD_ALL ? ATOMIC : SEARCHED;
    if (commutes)
        return ATOMIC;
    bool suits_claims =
        scattering == TN__PUT_LAST && values.length <= UINT32_MAX && target_length / SPARSEST <= values.length;
    return suits_claims ? CLAIMED : SORTED;
}

static tn__place add_claims(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                            int64_t group) {
    tn__lines index = tn__lines_of(emitter->kernel, TN__SCATTER_INDEX);
    int64_t count = index.count * tn__lines_of(emitter->kernel, TN__SCATTER_TARGET).length;
    tn__place claims = tn__scratch_place(routine, count, sizeof(cl_uint));
    for (int clears = 1; clears >= 0; clears--) {
        tn__emit_step(emitter, routine, function, tn__range_of(index.count * index.length, group));
        tn__pass_place(routine, claims);
        tn__pass_index(emitter, routine, index.count * index.length);
        tn__cl_pass_int(routine, clears, sizeof(cl_uint));
    }
    return claims;
}

static tn_status direct(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const labels[] = {"searched", "atomic", "claimed", "distinct", "counted"};
    static const char *const names[] = {"scatter", "claim"};
    method chosen = *(const method *)context;
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "METHOD", chosen);
    int64_t items = tn__emit_scatter_in_lanes(emitter) * tn__lines_of(emitter->kernel, TN__SCATTER_VALUES).length;
    if (chosen == COUNTED) {
        int64_t most =
            tn__ceil_div(items, CROWDED * tn__max(tn__lines_of(emitter->kernel, TN__SCATTER_TARGET).length, *group));
        items = *group *
                tn__min(most, 2 * (int64_t)emitter->cl->tuning.reduce_groups * emitter->cl->base.info.compute_units);
        tn__emit_define(emitter, "COUNTS", emitter->kernel->parameters.scatter.counts);
        tn__emit_define(emitter, "BINS", emitter->cl->base.preferences.counted_bins);
    }
    tn__cl_function functions[2];
    for (int i = 0; i <= (chosen == CLAIMED); i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_scatter_direct, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], *group, group))
            return TN_OK;
    }
    tn__cl_describe(routine, "scatter %s", labels[chosen]);
    tn__place claims = {0};
    if (chosen == CLAIMED)
        claims = add_claims(emitter, routine, &functions[1], *group);
    tn__emit_step(emitter, routine, &functions[0], tn__range_of(items, *group));
    tn__pass_faults(emitter, routine);
    if (chosen == CLAIMED)
        tn__pass_place(routine, claims);
    return TN_OK;
}

tn_status tn__cl_prepare_scatter(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    method chosen = method_for(cl, kernel);
    return chosen == STAGED   ? tn__prepare_staged_scatter(cl, kernel, routine)
           : chosen == SORTED ? tn__prepare_sorted_scatter(cl, kernel, routine)
                              : tn__prepare_variant(cl, kernel, direct, &chosen, cl->tuning.map_group, routine);
}
