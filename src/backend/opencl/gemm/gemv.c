/* The launch of gemv.cl. */
#include "backend/gemv.h"

#include "backend/opencl/array/geometry.h"
#include "backend/opencl/joint.h"

extern const char tn__source_gemv[];

enum { GROUP = 256, LEAST_TEAM = 32, MOST_LINES = 8, MANY_GROUPS = 8 }; /* the last for each compute unit */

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

/* How the work is dealt out; see gemv.cl. */
typedef struct shares {
    int64_t team, lines, groups;
} shares;

/* A team is as large as a line can feed, and takes fewer lines where there would be too few groups. Quantised weights
 * are bound by arithmetic, so where groups abound their teams shrink, which leaves less to add up. None of this depends
 * on the rows, so a row's bits do not either. */
static shares shares_for(const tn__cl *cl, const tn__kernel *kernel, int matrices, int64_t group) {
    const tn__operand *codes = &kernel->operands[1];
    int64_t rows = kernel->result.size[0], lines = kernel->result.size[1];
    int64_t pieces = (int64_t)tn__types[codes->type].size * tn__shape_count(&codes->layout.shape) / lines / 16;
    int64_t units = cl->base.info.compute_units;
    bool is_quantized = kernel->parameters.format != TN_QUANT_NONE;
    shares s = {.team = tn__min(tn__max(tn__power_below(pieces), LEAST_TEAM), group)};
    s.lines = tn__min(is_quantized ? MOST_LINES / 2 : MOST_LINES, s.team * matrices);
    while (is_quantized && s.team > LEAST_TEAM && lines * matrices / s.lines * s.team / group >= MANY_GROUPS * units)
        s.team /= 2;
    while (s.lines > 2 && 2 * lines * matrices / s.lines * s.team / group < 3 * units)
        s.lines /= 2;
    s.groups = tn__ceil_div(rows * tn__ceil_div(lines, s.lines / matrices), group / s.team);
    return s;
}

static tn_status gemv(tn__emitter *emitter, const void *packing, int64_t *group, tn__cl_routine *routine) {
    const tn__kernel *kernel = emitter->kernel;
    int matrices = tn__gemv_matrices(packing, kernel->direct_count);
    shares s = shares_for(emitter->cl, kernel, matrices, *group);
    emit_operands(emitter, packing, matrices);
    emit_packing(emitter, packing);
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "TEAM", s.team);
    tn__emit_define(emitter, "LINES", s.lines);
    tn__emit_define(emitter, "BAND", s.lines / matrices);
    tn__emit_divisor(emitter, "rows", kernel->result.size[0]);
    tn__emit_number(emitter, "lines", kernel->result.size[1]);
    tn__emit_number(emitter, "depth", kernel->operands[0].layout.shape.size[1]);
    tn__emit_epilogue(emitter, 1);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_gemv, "gemv", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    tn__cl_describe(routine, "gemv%s x%d team %d", matrices == 2 ? " pair" : "", (int)s.lines, (int)s.team);
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)s.groups, (size_t)*group));
    tn__cl_allow_joint(routine);
    return TN_OK;
}

tn_status tn__cl_prepare_gemv(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__packing packing = tn__packing_of(kernel->parameters.format);
    return tn__prepare_variant(cl, kernel, gemv, &packing, GROUP, routine);
}
