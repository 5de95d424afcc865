/* From a step of backend/dense.h to its routine. */
#include "backend/opencl/dense/launches.h"

#include "base/memory.h"

extern const char tn__source_dense[];

enum { LARGEST_GROUP = 512 };

static const struct {
    const char *name;
    tn__dense_lister *list;
} steps[] = {[TN__SMALL_SOLVE] = {"solve", tn__list_small_lu},
             [TN__SMALL_DETERMINANT] = {"determinant", tn__list_small_lu},
             [TN__ORTHOGONALISE] = {"orthogonalise", tn__list_jacobi},
             [TN__DIAGONALISE] = {"diagonalise", tn__list_jacobi},
             [TN__LOWER_SOLVE] = {"lower solve", tn__list_triangles},
             [TN__CHOLESKY_PANEL] = {"Cholesky panel", tn__list_triangles},
             [TN__LU_PANEL] = {"LU panel", tn__list_lu_panel},
             [TN__QR_PANEL] = {"QR panel", tn__list_qr_panel},
             [TN__TRIDIAGONALISE] = {"tridiagonalise", tn__list_tridiagonal},
             [TN__BISECT] = {"bisect", tn__list_bisection}};

static void begin_source(const tn__dense_launches *l, int64_t group) {
    tn_dtype type = l->emitter->kernel->operands[TN__DENSE_A].type;
    const char *limits = l->wide == TN_F64 ? "DBL" : "FLT";
    tn__emit_define(l->emitter, "GROUP", group);
    tn__emit_define(l->emitter, "WIDENS", l->wide != type);
    tn__emit_format(l->emitter, "#define T %s\n#define WIDE %s\n#define EPSILON %s_EPSILON\n#define SMALLEST %s_MIN\n",
                    tn__types[type].opencl_name, tn__types[l->wide].opencl_name, limits, limits);
    tn__emit_source(l->emitter, tn__source_dense);
}

bool tn__dense_compile(tn__dense_launches *l, const char *source, const char *name, int64_t group) {
    if (group > l->limit) {
        l->status = tn__raise(TN_ERR_UNSUPPORTED, "the device's work-groups are too small for this matrix");
        return false;
    }
    if (!l->group)
        begin_source(l, group);
    l->group = group;
    l->status = tn__emit_compile(l->emitter, source, name, TN__CL_PLAIN, &l->function);
    return l->status == TN_OK && tn__group_fits(l->emitter->cl, &l->function, group, &l->limit);
}

/* Kernels work in their outputs, so one that nobody needs is given scratch memory. Its operand has the other's type. */
static tn__place place_of(const tn__dense_launches *l, int slot, int64_t count) {
    const tn__kernel *kernel = l->emitter->kernel;
    if (slot < TN__DENSE_RESULT || kernel->operands[slot].stored)
        return tn__operand_place(kernel, slot);
    tn_dtype type = slot == TN__DENSE_RESULT ? kernel->operands[TN__DENSE_A].type : TN_I64;
    return tn__scratch_place(l->routine, l->sizes.batch * count, tn__types[type].size);
}

static void place_operands(tn__dense_launches *l) {
    const tn__dense_sizes *s = &l->sizes;
    l->places[0] = place_of(l, TN__DENSE_A, 0);
    l->places[1] = place_of(l, TN__DENSE_RESULT, s->result_rows * s->result_columns);
    l->places[2] = s->scratch ? tn__scratch_place(l->routine, s->batch * s->scratch, l->places[0].size) : l->places[1];
    l->places[3] = place_of(l, l->other, s->rows + 1);
    l->is_placed = true;
}

void tn__dense_launch(tn__dense_launches *l, int64_t groups) {
    if (!l->is_placed)
        place_operands(l);
    tn__cl_step(l->routine, &l->function, tn__cl_line((size_t)groups, (size_t)l->group));
    tn__cl_begin_struct(l->routine, sizeof l->sizes + TN__COUNT(l->places) * sizeof(cl_long));
    tn__cl_pass_bytes(l->routine, &l->sizes, sizeof l->sizes);
    for (size_t i = 0; i < TN__COUNT(l->places); i++)
        tn__cl_pass_offset(l->routine, l->places[i], sizeof(cl_long));
    tn__cl_end_struct(l->routine);
    for (size_t i = 0; i < TN__COUNT(l->places) - !l->other; i++)
        tn__cl_pass_pointer(l->routine, l->places[i]);
}

static tn__dense_sizes sizes_of(const tn__kernel *kernel) {
    const tn__layout *a = &kernel->operands[TN__DENSE_A].layout, *b = &kernel->operands[TN__DENSE_B].layout;
    const int64_t *result = kernel->operands[TN__DENSE_RESULT].layout.shape.size;
    return (tn__dense_sizes){.batch = a->shape.size[0],
                             .rows = a->shape.size[1],
                             .columns = a->shape.size[2],
                             .sides = b->shape.size[2],
                             .a = {a->stride[0], a->stride[1], a->stride[2]},
                             .b = {b->stride[0], b->stride[1], b->stride[2]},
                             .result_rows = result[1],
                             .result_columns = result[2]};
}

static tn_status dense(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__dense_launches l = {emitter, routine, sizes_of(kernel), kernel->operands[TN__DENSE_A].type, .limit = *group};
    if (l.sizes.rows > INT32_MAX / 4 || l.sizes.result_columns > INT32_MAX / 4)
        return tn__raise(TN_ERR_UNSUPPORTED, "the matrix has too many rows or columns for the device's kernels");
    steps[kernel->parameters.dense].list(&l);
    tn__cl_describe(routine, "%s, %lld of %lld x %lld", steps[kernel->parameters.dense].name, (long long)l.sizes.batch,
                    (long long)l.sizes.rows, (long long)l.sizes.columns);
    if (l.limit != *group)
        tn__cl_routine_clear(routine);
    *group = l.limit;
    return l.status;
}

tn_status tn__cl_prepare_dense(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, dense, NULL, LARGEST_GROUP, routine);
}
