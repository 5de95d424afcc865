/* Matrix multiplication: products whose factors are strided views of the direct operands. */
#include "backend/host/product.h"

#include "backend/host/sweep.h"
#include "base/memory.h"

typedef struct matmul {
    tn__host_product product;
    tn__layout batches[2]; /* where each factor's matrices start */
} matmul;

static tn__host_plane view(const tn__host_product *product, const tn__launch *launch, int operand, int64_t batch,
                           const tn__host_tile *part) {
    const tn__layout *batches = &((const matmul *)product)->batches[operand];
    const tn__host_factor *factor = &product->factors[operand];
    int64_t first =
        batches->offset + tn__host_locate(batches, batch) + part->top * factor->down + part->left * factor->across;
    return (tn__host_plane){
        tn__host_address(launch, operand ^ product->transposed, first, tn__types[product->type].size), factor->down,
        factor->across};
}

tn_status tn__host_prepare_matmul(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    matmul *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    tn__host_product *product = &self->product;
    *routine = &product->base;
    /* If the program runs down the columns of a @ b, then b' @ a' gives it the same values in the order of memory. */
    product->transposed = tn__host_rows_follow_memory(kernel);
    int outer = kernel->operands[0].layout.shape.rank - 2, down = outer + product->transposed,
        across = outer + !product->transposed;
    for (int operand = 0; operand < 2; operand++) {
        const tn__layout *layout = &kernel->operands[operand ^ product->transposed].layout;
        self->batches[operand] = *layout;
        self->batches[operand].shape.rank = outer;
        product->factors[operand] =
            (tn__host_factor){.view = view, .down = layout->stride[down], .across = layout->stride[across]};
    }
    product->type = kernel->operands[0].type;
    product->batches = tn__shape_count(&self->batches[0].shape);
    product->m = self->batches[0].shape.size[down];
    product->k = self->batches[0].shape.size[across];
    product->n = self->batches[1].shape.size[across];
    return tn__host_product_plan(host, kernel, "matmul", product);
}
