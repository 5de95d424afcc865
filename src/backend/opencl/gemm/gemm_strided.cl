/* The hooks of a matmul: two factors with any strides, over BATCH_RANK axes of batches. A negative
 * stride wraps, and the sum wraps back. */

typedef struct {
    long mn_stride[2], k_stride[2];
    struct {
        long size, stride[2];
    } batch[GREATER(BATCH_RANK, 1)];
} geometry;

typedef struct {
    index_t element;
} place;

INLINE place mn_place(const geometry *g, int operand, index_t batch, index_t mn) {
    place found = {mn * (index_t)g->mn_stride[operand]};
    UNROLL
    for (int d = BATCH_RANK - 1; d >= 0; d--) {
        const index_t size = g->batch[d].size;
        found.element += (d > 0 ? batch % size : batch) * (index_t)g->batch[d].stride[operand];
        batch /= size;
    }
    return found;
}

INLINE place k_place(const geometry *g, int operand, index_t batch, index_t k) {
    /* A stride that is known to be 1 folds into the address of each load. */
    const place found = {(operand ? B_UNIT_K_STRIDE : A_UNIT_K_STRIDE) ? k : k * (index_t)g->k_stride[operand]};
    return found;
}

INLINE bool locate(const geometry *g, int operand, place at_mn, place at_k, index_t *element) {
    *element = at_mn.element + at_k.element;
    return true;
}

INLINE void result_point(const geometry *g, index_t *batch, index_t *row, index_t *column) {}
