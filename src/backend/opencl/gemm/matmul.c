/* TN__MATMUL and TN__QUANTIZED_MATMUL: two strided operands as the factors of a GEMM. */
#include "backend/opencl/gemm/schedule.h"

#include "backend/gemv.h"
#include <stdio.h>
#include <stdlib.h>

extern const char tn__source_gemm_strided[];

/* As in gemm_strided.cl, which has only the batch axes that are in use. */
typedef struct geometry {
    int64_t mn_stride[2], k_stride[2];
    struct batch_axis {
        int64_t size, stride[2];
    } batch[TN_MAX_RANK];
} geometry;

/* Drops batch axes of size 1, and joins neighbours that both factors run straight through. Returns how many remain. */
static int collapse_batches(const tn__kernel *kernel, geometry *g) {
    const tn__layout *a = &kernel->operands[0].layout, *b = &kernel->operands[1].layout;
    int rank = 0;
    for (int d = 0; d < a->shape.rank - 2; d++) {
        struct batch_axis axis = {a->shape.size[d], {a->stride[d], b->stride[d]}};
        if (axis.size == 1)
            continue;
        if (rank > 0 && g->batch[rank - 1].stride[0] == axis.stride[0] * axis.size &&
            g->batch[rank - 1].stride[1] == axis.stride[1] * axis.size)
            axis.size *= g->batch[--rank].size;
        g->batch[rank++] = axis;
    }
    return rank;
}

static tn__cl_factor factor_of(const tn__kernel *kernel, const geometry *g, int batch_rank, int operand,
                               int64_t mn_size, int64_t k_size) {
    const tn__operand *given = &kernel->operands[operand];
    int64_t mn_stride = g->mn_stride[operand], k_stride = g->k_stride[operand];
    bool k_major = mn_size == 1 || (k_size > 1 && (k_stride == 1 || llabs(k_stride) < llabs(mn_stride)));
    tn__cl_factor factor = {operand, given->layout.offset, k_major, .run = 1, .copyable = true, .shared = true};

    /* A run divides every distance that is gathered here. */
    uint64_t distances = TN__SHIFT_MULTIPLE | (uint64_t)factor.offset | (uint64_t)(k_major ? k_size : mn_size);
    if ((k_major ? mn_size : k_size) > 1)
        distances |= (uint64_t)(k_major ? mn_stride : k_stride);
    for (int d = 0; d < batch_rank; d++) {
        distances |= (uint64_t)g->batch[d].stride[operand];
        factor.shared &= g->batch[d].stride[operand] == 0;
    }
    factor.regular =
        mn_stride > 0 && k_stride > 0 && (factor.shared || (batch_rank == 1 && g->batch[0].stride[operand] > 0));
    if ((k_major ? k_stride : mn_stride) == 1 && !given->unaligned)
        factor.run = (int)(distances & -distances);
    return factor;
}

/* All but the precision and B. */
static tn__cl_gemm gemm_of(const tn__kernel *kernel, const geometry *g, int batch_rank, int64_t columns) {
    const tn_shape *a = &kernel->operands[0].layout.shape;
    tn__cl_gemm gemm = {.name = "matmul",
                        .type = kernel->operands[0].type,
                        .batches = tn__section_size(kernel, TN__OUTER),
                        .mn = {a->size[a->rank - 2], columns},
                        .k = a->size[a->rank - 1],
                        .adjacent_columns = true,
                        .hooks = tn__source_gemm_strided,
                        .geometry = g,
                        .geometry_bytes =
                            offsetof(geometry, batch) + (size_t)(batch_rank ? batch_rank : 1) * sizeof *g->batch};
    gemm.factors[0] = factor_of(kernel, g, batch_rank, 0, gemm.mn[0], gemm.k);
    snprintf(gemm.macros, sizeof gemm.macros,
             "#define BATCH_RANK %d\n#define A_UNIT_K_STRIDE %d\n#define B_UNIT_K_STRIDE %d\n", batch_rank,
             g->k_stride[0] == 1, g->k_stride[1] == 1);
    return gemm;
}

tn_status tn__cl_prepare_matmul_as(tn__cl *cl, const tn__kernel *kernel, tn__cl_override override,
                                   tn__cl_routine *routine) {
    const tn__layout *a = &kernel->operands[0].layout, *b = &kernel->operands[1].layout;
    int last = a->shape.rank - 1;
    geometry g = {.mn_stride = {a->stride[last - 1], b->stride[last]},
                  .k_stride = {a->stride[last], b->stride[last - 1]}};
    int batch_rank = collapse_batches(kernel, &g);
    tn__cl_gemm gemm = gemm_of(kernel, &g, batch_rank, b->shape.size[last]);
    gemm.precision = kernel->parameters.precision;
    gemm.factors[1] = factor_of(kernel, &g, batch_rank, 1, gemm.mn[1], gemm.k);
    return tn__cl_prepare_gemm_as(cl, kernel, &gemm, override, routine);
}

tn_status tn__cl_prepare_matmul(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_matmul_as(cl, kernel, (tn__cl_override){0}, routine);
}

tn_status tn__cl_prepare_quantized_matmul(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    int64_t depth = kernel->operands[0].layout.shape.size[1];
    geometry g = {.mn_stride = {depth, depth}, .k_stride = {1, 1}};
    tn__cl_gemm gemm = gemm_of(kernel, &g, 0, kernel->result.size[1]);
    gemm.name = "quantised matmul";
    gemm.format = kernel->parameters.format;
    gemm.factors[1] = (tn__cl_factor){.k_major = true, .run = TN__GEMV_MULTIPLE, .shared = true};
    return tn__cl_prepare_gemm(cl, kernel, &gemm, routine);
}
