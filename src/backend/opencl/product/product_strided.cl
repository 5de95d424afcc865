/* The hooks of a matrix product: two factors with any strides, over BATCH_RANK axes of batches. A negative
 * stride wraps, and the sum wraps back. */

typedef struct {
    long line_stride[2], depth_stride[2];
    struct {
        long size, stride[2];
    } batch[GREATER(BATCH_RANK, 1)];
} geometry;

typedef struct {
    index_t element;
} place;

INLINE place line_place(const geometry *g, int side, index_t batch, index_t line) {
    place found = {line * (index_t)g->line_stride[side]};
    UNROLL
    for (int d = BATCH_RANK - 1; d >= 0; d--) {
        const index_t size = g->batch[d].size;
        found.element += (d > 0 ? batch % size : batch) * (index_t)g->batch[d].stride[side];
        batch /= size;
    }
    return found;
}

INLINE place depth_place(const geometry *g, int side, index_t batch, index_t k) {
    /* A stride that is known to be 1 folds into the address of each load. */
    const place found = {(side ? B_UNIT_DEPTH : A_UNIT_DEPTH) ? k : k * (index_t)g->depth_stride[side]};
    return found;
}

INLINE bool locate(const geometry *g, int side, place line, place depth, index_t *element) {
    *element = line.element + depth.element;
    return true;
}

INLINE void result_point(const geometry *g, index_t *batch, index_t *row, index_t *column) {}
