/* The launches of backend/dense.h. Sizes are arguments, and a kernel is compiled for a few classes of them. */
#include "backend/dense.h"

#include "backend/opencl/array/geometry.h"

extern const char tn__source_dense[], tn__source_dense_solve[], tn__source_dense_jacobi[], tn__source_dense_triangles[],
    tn__source_dense_lu[];

enum { USUAL_GROUP = 128, LEAST_GROUP = 32, LU_GROUP = 1024, LEAST_WIDTH = 8, LEAST_ROOM = 1024 };

/* As in dense.cl. */
typedef struct sizes {
    int64_t batch, rows, columns, sides, a[3], b[3], team;
} sizes;

typedef struct launch {
    const char *source;
    int64_t group, groups;
} launch;

/* Teams of `team` work-items, each with a table of `elements` in local memory. */
static launch in_teams(tn__emitter *emitter, const char *source, sizes *s, int64_t group, int64_t elements,
                       tn_dtype type) {
    int64_t room = (int64_t)(emitter->cl->base.info.local_bytes / tn__types[type].size) - 1;
    while (group / 2 >= s->team && group / s->team * elements > room)
        group /= 2;
    int64_t needed = group / s->team * elements;
    tn__emit_define(emitter, "ROOM", tn__max(tn__min(tn__round_up(needed, LEAST_ROOM), room), needed));
    return (launch){source, group, tn__ceil_div(s->batch, group / s->team)};
}

static launch choose(tn__emitter *emitter, sizes *s, int64_t group, tn_dtype wide) {
    tn__dense_step step = emitter->kernel->parameters.dense;
    int64_t width = tn__max(tn__power_above(s->columns), LEAST_WIDTH);
    switch (step) {
    case TN__SMALL_SOLVE:
    case TN__SMALL_DETERMINANT:
        width = s->columns + (step == TN__SMALL_SOLVE ? s->sides + 1 : 0);
        s->team = tn__min(width, group);
        tn__emit_define(emitter, "SOLVES", step == TN__SMALL_SOLVE);
        tn__emit_define(emitter, "TRUSTED_THOUSANDTHS", (int64_t)(1000 * TN__TRUSTED_ERROR));
        return in_teams(emitter, tn__source_dense_solve, s, group, s->rows * width, wide);
    case TN__ORTHOGONALISE:
    case TN__DIAGONALISE:
        s->team = tn__ceil_div(s->rows, 2);
        tn__emit_define(emitter, "BOTH_SIDES", step == TN__DIAGONALISE);
        tn__emit_define(emitter, "MOST_SWEEPS", TN__MOST_SWEEPS);
        return s->team > group
                   ? (launch){0}
                   : in_teams(emitter, tn__source_dense_jacobi, s, group, s->rows * ((s->rows + s->columns) | 1), wide);
    case TN__LOWER_SOLVE:
        group = tn__min(group, width > LEAST_GROUP || s->sides > LEAST_GROUP ? USUAL_GROUP : LEAST_GROUP);
        s->team = tn__ceil_div(s->sides, group);
        break;
    case TN__CHOLESKY_PANEL:
        group = tn__min(group, s->rows > LEAST_GROUP ? USUAL_GROUP : LEAST_GROUP);
        if (group <= s->columns && group < s->rows)
            return (launch){0};
        s->team = s->rows <= group ? 1 : tn__ceil_div(s->rows - s->columns, group - s->columns);
        break;
    case TN__LU_PANEL:
        tn__emit_define(emitter, "WIDTH", width);
        return s->rows * s->columns > INT32_MAX ? (launch){0} : (launch){tn__source_dense_lu, group, s->batch};
    }
    tn__emit_define(emitter, "WIDTH", width);
    tn__emit_define(emitter, "FACTORS", step == TN__CHOLESKY_PANEL);
    return (launch){tn__source_dense_triangles, group, s->batch * s->team};
}

static tn_status dense(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__kernel *kernel = emitter->kernel;
    sizes s = *(const sizes *)context;
    tn_dtype type = kernel->operands[TN__DENSE_A].type;
    bool eliminates = kernel->parameters.dense == TN__SMALL_SOLVE || kernel->parameters.dense == TN__SMALL_DETERMINANT;
    tn_dtype wide = eliminates && emitter->cl->base.info.has_f64 ? TN_F64 : type;
    launch chosen = choose(emitter, &s, *group, wide);
    if (!chosen.source)
        return tn__raise(TN_ERR_UNSUPPORTED, "the device's work-groups are too small for this matrix");
    tn__emit_define(emitter, "GROUP", chosen.group);
    tn__emit_define(emitter, "WIDENS", wide != type);
    tn__emit_format(emitter, "#define T %s\n#define WIDE %s\n#define EPSILON %s\n", tn__types[type].opencl_name,
                    tn__types[wide].opencl_name, wide == TN_F64 ? "DBL_EPSILON" : "FLT_EPSILON");
    tn__emit_source(emitter, tn__source_dense);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, chosen.source, "dense", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, chosen.group, group))
        return TN_OK;

    /* An LU panel works in both its outputs, so one that nobody needs is given scratch memory. */
    tn__place places[TN__DENSE_ORDER + 1];
    for (int slot = 0; slot <= TN__DENSE_ORDER; slot++)
        places[slot] = tn__operand_place(kernel, slot);
    if (!kernel->operands[TN__DENSE_RESULT].stored)
        places[TN__DENSE_RESULT] = tn__scratch_place(routine, s.batch * s.rows * s.columns, tn__types[type].size);
    if (!kernel->operands[TN__DENSE_ORDER].stored && kernel->parameters.dense == TN__LU_PANEL)
        places[TN__DENSE_ORDER] = tn__scratch_place(routine, s.batch * s.rows, sizeof(cl_long));
    tn__cl_describe(routine, "dense %lld of %lld x %lld", (long long)s.batch, (long long)s.rows, (long long)s.columns);
    tn__cl_step(routine, &function, tn__cl_line((size_t)chosen.groups, (size_t)chosen.group));
    tn__cl_pass_bytes(routine, &s, sizeof s);
    for (int slot = 0; slot <= TN__DENSE_ORDER; slot++)
        tn__pass_place(routine, places[slot]);
    return TN_OK;
}

tn_status tn__cl_prepare_dense(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    const tn__layout *a = &kernel->operands[TN__DENSE_A].layout, *b = &kernel->operands[TN__DENSE_B].layout;
    sizes s = {a->shape.size[0],
               a->shape.size[1],
               a->shape.size[2],
               b->shape.size[2],
               {a->stride[0], a->stride[1], a->stride[2]},
               {b->stride[0], b->stride[1], b->stride[2]},
               1};
    return tn__prepare_variant(cl, kernel, dense, &s, kernel->parameters.dense == TN__LU_PANEL ? LU_GROUP : USUAL_GROUP,
                               routine);
}
