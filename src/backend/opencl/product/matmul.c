/* The TN__MATMUL family: two strided operands as the factors of a product. */
#include "backend/opencl/product/schedule.h"

#include "base/text.h"
#include <stdlib.h>

extern const char tn__source_product_strided[];

/* As in product_strided.cl, which has only the batch axes that are in use. */
typedef struct geometry {
    int64_t line_stride[2], depth_stride[2];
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

static tn__cl_factor factor_of(const tn__kernel *kernel, const geometry *g, int batch_rank, int side, int64_t lines,
                               int64_t depth) {
    const tn__operand *operand = &kernel->operands[side];
    int64_t line_stride = g->line_stride[side], depth_stride = g->depth_stride[side];
    bool along_depth = lines == 1 || (depth > 1 && (depth_stride == 1 || llabs(depth_stride) < llabs(line_stride)));
    tn__cl_factor factor = {side, operand->layout.offset, along_depth, .run = 1, .copyable = true, .shared = true};

    /* A run divides every distance that is gathered here. */
    uint64_t distances = TN__SHIFT_MULTIPLE | (uint64_t)factor.offset | (uint64_t)(along_depth ? depth : lines);
    if ((along_depth ? lines : depth) > 1)
        distances |= (uint64_t)(along_depth ? line_stride : depth_stride);
    for (int d = 0; d < batch_rank; d++) {
        distances |= (uint64_t)g->batch[d].stride[side];
        factor.shared &= g->batch[d].stride[side] == 0;
    }
    factor.regular =
        line_stride > 0 && depth_stride > 0 && (factor.shared || (batch_rank == 1 && g->batch[0].stride[side] > 0));
    if ((along_depth ? depth_stride : line_stride) == 1 && !operand->unaligned)
        factor.run = (int)(distances & -distances);
    return factor;
}

tn_status tn__cl_prepare_matmul_as(tn__cl *cl, const tn__kernel *kernel, tn__cl_wish wish, tn__cl_routine *routine) {
    const tn__layout *a = &kernel->operands[0].layout, *b = &kernel->operands[1].layout;
    int last = a->shape.rank - 1;
    geometry g = {.line_stride = {a->stride[last - 1], b->stride[last]},
                  .depth_stride = {a->stride[last], b->stride[last - 1]}};
    int batch_rank = collapse_batches(kernel, &g);
    tn__cl_product product = {.name = "matmul",
                              .type = kernel->operands[0].type,
                              .precision = kernel->parameters.precision,
                              .batches = tn__section_size(kernel, TN__OUTER),
                              .lines = {a->shape.size[last - 1], b->shape.size[last]},
                              .depth = a->shape.size[last],
                              .adjacent_columns = true,
                              .geometry = &g,
                              .geometry_bytes =
                                  offsetof(geometry, batch) + (size_t)(batch_rank ? batch_rank : 1) * sizeof *g.batch};
    for (int side = 0; side < 2; side++)
        product.factors[side] = factor_of(kernel, &g, batch_rank, side, product.lines[side], product.depth);

    tn__text hooks = {0};
    tn__text_format(&hooks, "#define BATCH_RANK %d\n#define A_UNIT_DEPTH %d\n#define B_UNIT_DEPTH %d\n%s", batch_rank,
                    g.depth_stride[0] == 1, g.depth_stride[1] == 1, tn__source_product_strided);
    product.hooks = hooks.data;
    tn_status status = tn__text_check(&hooks);
    if (status == TN_OK)
        status = tn__cl_prepare_product_as(cl, kernel, &product, wish, routine);
    tn__text_free(&hooks);
    return status;
}

tn_status tn__cl_prepare_matmul(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_matmul_as(cl, kernel, (tn__cl_wish){0}, routine);
}
