/* Many rows times quantised weights: a product whose second factor is unpacked a block at a time, into the cache. */
#include "backend/host/gemv.h"
#include "backend/host/product.h"
#include "base/memory.h"

typedef struct quantized_matmul {
    tn__host_product product;
    const tn__host_gemv_loops *loops;
    tn_quantization format;
    int64_t starts[TN__MAX_DIRECT]; /* of the operands, in bytes */
} quantized_matmul;

static char *operand_at(const quantized_matmul *self, const tn__launch *launch, int slot) {
    return tn__host_address(launch, slot, self->starts[slot], 1);
}

static tn__host_plane view_rows(const tn__host_product *product, const tn__launch *launch, int operand, int64_t batch,
                                const tn__host_tile *part) {
    (void)batch;
    size_t skipped = (size_t)(part->top * product->k + part->left) * tn__types[product->type].size;
    return (tn__host_plane){operand_at((const quantized_matmul *)product, launch, operand) + skipped, product->k, 1};
}

static void unpack(const tn__host_product *product, const tn__launch *launch, const tn__host_tile *part, float *out) {
    const quantized_matmul *self = (const quantized_matmul *)product;
    tn__host_weights weights = {.format = self->format, .depth = product->k};
    tn__packing packing = tn__packing_of(self->format);
    for (tn__plane plane = 0; plane < TN__PLANE_COUNT; plane++)
        weights.planes[plane] = operand_at(self, launch, tn__plane_slot(&packing, 0, plane));
    for (int64_t i = 0; i < part->width; i++)
        self->loops->unpack(&weights, part->left + i, part->top, part->top + part->height, out + i * part->height);
}

tn_status tn__host_prepare_quantized_matmul(const tn__host *host, const tn__kernel *kernel,
                                            tn__host_routine **routine) {
    quantized_matmul *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    tn__host_product *product = &self->product;
    *routine = &product->base;
    self->loops = tn__host_gemv_loops_of(host);
    self->format = kernel->parameters.format;
    for (int slot = 0; slot < kernel->direct_count; slot++)
        self->starts[slot] =
            kernel->operands[slot].layout.offset * (int64_t)tn__types[kernel->operands[slot].type].size;
    product->type = kernel->operands[0].type;
    product->batches = 1;
    product->m = kernel->result.size[0];
    product->n = kernel->result.size[1];
    product->k = kernel->operands[0].layout.shape.size[1];
    product->factors[0] = (tn__host_factor){.view = view_rows, .down = product->k, .across = 1};
    product->factors[1] = (tn__host_factor){.unpack = unpack, .down = 1, .across = product->k};
    return tn__host_product_plan(host, kernel, "quantised matmul", product);
}
