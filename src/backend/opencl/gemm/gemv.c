/* The launch of gemv.cl. */
#include "backend/gemv.h"

#include "backend/opencl/array/geometry.h"

extern const char tn__source_gemv[];

enum { LINES = 8, LEAST_GROUP = 32, GROUP = 128, GROUPS_TO_FILL = 8 }; /* the last for each compute unit */

/* Whether an operand's runs of 16 bytes are aligned. */
static bool is_aligned(const tn__operand *operand) {
    return !operand->unaligned && operand->layout.offset * (int64_t)tn__types[operand->type].size % 16 == 0;
}

static void emit_operands(tn__emitter *emitter, const tn__packing *p, int matrices) {
    static const char *const names[TN__PLANE_COUNT] = {"CODES",   "SCALES", "HIGH_BITS",
                                                       "FACTORS", "MINIMA", "MINIMUM_FACTORS"};
    const tn__kernel *kernel = emitter->kernel;
    bool aligned = true;
    for (int slot = 0; slot < kernel->direct_count; slot++) {
        tn__emit_operand(emitter, slot);
        aligned &= is_aligned(&kernel->operands[slot]);
    }
    for (tn__plane plane = 0; plane < TN__PLANE_COUNT; plane++) {
        int first = tn__plane_slot(p, 0, plane), last = tn__plane_slot(p, matrices - 1, plane);
        if (first)
            tn__emit_format(emitter, "#define %s(i) ((i) < BAND ? memory%d + offset%d : memory%d + offset%d)\n",
                            names[plane], first, first, last, last);
    }
    tn__emit_define(emitter, "ALIGNED", aligned);
    tn__emit_define(emitter, "X_BYTES", (int64_t)tn__types[kernel->operands[0].type].size);
    tn__emit_define(emitter, "X_IS_BF16", kernel->operands[0].type == TN_BF16);
    tn__emit_define(emitter, "W_IS_BF16", kernel->operands[1].type == TN_BF16);
}

static void emit_packing(tn__emitter *emitter, const tn__packing *p) {
    tn__emit_define(emitter, "WIDTH", p->block ? p->codes.width : 16);
    tn__emit_define(emitter, "SPAN", p->codes.span);
    tn__emit_define(emitter, "HIGH_WIDTH", p->high.width);
    tn__emit_define(emitter, "HIGH_SPAN", p->high.span);
    tn__emit_define(emitter, "BIAS", p->bias);
    tn__emit_define(emitter, "BLOCK", p->block);
    tn__emit_define(emitter, "RUN", p->run);
    tn__emit_define(emitter, "SIGN", p->sign);
}

static tn_status gemv(tn__emitter *emitter, const void *packing, int64_t *group, tn__cl_routine *routine) {
    const tn__kernel *kernel = emitter->kernel;
    int64_t rows = kernel->result.size[0], lines = kernel->result.size[1];
    int matrices = tn__gemv_matrices(packing, kernel->direct_count), band = LINES / matrices;
    emit_operands(emitter, packing, matrices);
    emit_packing(emitter, packing);
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "LINES", LINES);
    tn__emit_define(emitter, "BAND", band);
    tn__emit_divisor(emitter, "rows", rows);
    tn__emit_number(emitter, "lines", lines);
    tn__emit_number(emitter, "depth", kernel->operands[0].layout.shape.size[1]);
    tn__emit_epilogue(emitter, 1);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_gemv, "gemv", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "gemv%s", matrices == 2 ? " pair" : "");
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)(rows * tn__ceil_div(lines, band)), (size_t)*group));
    return TN_OK;
}

/* A group is as large as a line can feed. Where few groups must keep enough loads in flight, it may be twice the
 * usual size. */
tn_status tn__cl_prepare_gemv(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__packing packing = tn__packing_of(kernel->parameters.format);
    int64_t lines = kernel->result.size[1], pieces = (int64_t)tn__types[kernel->operands[1].type].size *
                                                     tn__shape_count(&kernel->operands[1].layout.shape) / lines / 16;
    bool fills = lines >= (int64_t)LINES * GROUPS_TO_FILL * cl->base.info.compute_units;
    int64_t group = tn__min(tn__max(tn__power_below(pieces), LEAST_GROUP), fills ? GROUP : 2 * GROUP);
    return tn__prepare_variant(cl, kernel, gemv, &packing, group, routine);
}
