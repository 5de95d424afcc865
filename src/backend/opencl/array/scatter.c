/* Scatters whose results repeat. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_scatter[];

typedef enum method { SEARCHED, SORTED, ATOMIC } method; /* see scatter.cl */

typedef struct scatter_plan {
    method method;
    tn__place order;
} scatter_plan;

static method method_for(const tn__kernel *kernel) {
    enum { SHORT = 16, MODERATE = 256, FEW_COMPARISONS = 1 << 22 };
    const tn__operand *values = &kernel->operands[1];
    int64_t length = values->layout.shape.size[1];
    if (kernel->parameters.add && tn__is_integer(values->type) && !tn__is_narrow(values->type))
        return ATOMIC;
    bool few = length <= MODERATE && tn__shape_count(&values->layout.shape) <= FEW_COMPARISONS / tn__max(length, 1);
    return length <= SHORT || few ? SEARCHED : SORTED;
}

/* Narrow integers add as unsigned ones, which wrap to the same bits. */
static void emit_arithmetic(tn__emitter *emitter, tn_dtype type) {
    const char *name = tn__types[type].name;
    tn__emit_format(emitter,
                    "typedef %s element_t;\ntypedef %s value_t;\n"
                    "INLINE value_t widened(element_t element) { return %s; }\n"
                    "INLINE value_t added(value_t sum, element_t element) { return sum %c widened(element); }\n"
                    "INLINE element_t narrowed(value_t sum) { return %s; }\n",
                    tn__types[type].opencl_name, tn__is_float(type) ? tn__value_type(type) : "uint",
                    tn__from_memory(type, "element").text, type == TN_BOOL ? '|' : '+',
                    tn__is_half(type) ? tn__phrase_of("to_%s(sum)", name).text : "sum");
}

static tn_status scatter(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[] = {"searched", "sorted", "atomic"};
    const scatter_plan *plan = context;
    const tn__kernel *kernel = emitter->kernel;
    const int64_t *index = kernel->operands[0].layout.shape.size, *values = kernel->operands[1].layout.shape.size;
    int64_t lanes = index[2] == 1 && values[2] % 4 == 0 && values[2] >= 32 ? 4 : 1;
    int64_t count = values[0] * values[1] * values[2] / lanes;

    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "LANES", lanes);
    tn__emit_define(emitter, "METHOD", plan->method);
    tn__emit_define(emitter, "ADD", kernel->parameters.add);
    tn__emit_number(emitter, "count", count);
    tn__emit_divisor(emitter, "length", values[1]);
    tn__emit_divisor(emitter, "spread", values[2] / lanes);
    tn__emit_number(emitter, "target_length", kernel->operands[2].layout.shape.size[1]);
    tn__emit_number(emitter, "index_outer_stride", index[0] > 1 ? index[1] * index[2] : 0);
    tn__emit_number(emitter, "index_stride", index[2]);
    tn__emit_number(emitter, "index_lane_stride", index[2] > 1);
    emit_arithmetic(emitter, kernel->operands[1].type);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_scatter, "scatter", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;

    tn__cl_describe(routine, "scatter %s", names[plan->method]);
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)tn__ceil_div(count, *group), (size_t)*group));
    for (int slot = 0; slot < 3; slot++)
        tn__pass_place(routine, tn__operand_place(kernel, slot));
    tn__pass_place(routine, plan->order);
    return TN_OK;
}

tn_status tn__cl_prepare_scatter(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    scatter_plan plan = {method_for(kernel), tn__operand_place(kernel, 0)};
    if (plan.method == SORTED) {
        plan.order = tn__scratch_place(routine, tn__shape_count(&kernel->operands[0].layout.shape), sizeof(cl_long));
        tn__sort sort = {plan.order, plan.order, .gives_positions = true,
                         .low_words = kernel->operands[2].layout.shape.size[1] <= INT32_MAX};
        TN__TRY(tn__prepare_sort(cl, kernel, &sort, routine));
    }
    return tn__prepare_variant(cl, kernel, scatter, &plan, cl->tuning.map_group, routine);
}
