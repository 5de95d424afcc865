/* Where a GEMM's sums go. Given: either PARTIAL, which sends them to scratch memory, or the program's hooks for
 * RESULT_RUN columns. */

#if PARTIAL
#define RESULT_PARAMETERS global wide4 *restrict partials, index_t partials_offset
#define KERNEL_PARAMETERS RESULT_PARAMETERS
#define RESULT partials, partials_offset
#else
#define RESULT_PARAMETERS PROGRAM_PARAMETERS
#define RESULT PROGRAM
#endif

/* MET_FOURS is 0 unless nvidia_meet.cl follows. */
#if !MET_FOURS
#define MEETING_PARAMETERS
#endif

/* Partial sums are dense, by part, batch and row, with rows padded to whole fours. */
INLINE index_t partial_number(const gemm_extent *e, index_t part, index_t batch, index_t row, index_t column) {
    const index_t fours = ((index_t)e->mn[1] + 3) / 4;
    return ((part * (index_t)e->batches + batch) * (index_t)e->mn[0] + row) * fours + column / 4;
}

#if PARTIAL
INLINE void store_partial(RESULT_PARAMETERS, const gemm_job *job, index_t row, index_t column, wide4 sums) {
    partials[partials_offset + partial_number(job->extent, job->part, job->batch, row, column)] = sums;
}
#else
#define AS_PRODUCTS JOIN(convert_, JOIN(product_t, 4))

INLINE void deliver_run(RESULT_PARAMETERS, const gemm_job *job, index_t row, index_t column, wide4 sums) {
    index_t batch = job->batch;
    result_point(job->shape, &batch, &row, &column);
#if RESULT_RUN == 4
    store4(PROGRAM, batch, row, column, AS_PRODUCTS(sums));
#else
    store1(PROGRAM, batch, row, column, (product_t)sums.x);
#endif
}
#endif

/* Hands over the sums of four adjacent columns, from a multiple of four within the job's tile. */
INLINE void deliver(RESULT_PARAMETERS, const gemm_job *job, uint tile_row, uint tile_column, wide4 sums) {
    const index_t row = job->first_mn[0] + tile_row, column = job->first_mn[1] + tile_column;
    const index_t rows = job->extent->mn[0], columns = job->extent->mn[1];
    if (row >= rows || column >= columns)
        return;
#if PARTIAL
    store_partial(RESULT, job, row, column, sums);
#elif RESULT_RUN == 4
    deliver_run(RESULT, job, row, column, sums);
#else
    ROLLED
    for (index_t at = column; at < min(column + 4, columns); at++, sums = sums.yzwx)
        deliver_run(RESULT, job, row, at, sums);
#endif
}

/* The same for four rows, `spacing` apart. Away from the edges, all that the program loads for them is asked for before
 * any of it is needed. */
INLINE void deliver_rows(RESULT_PARAMETERS, const gemm_job *job, uint tile_row, uint spacing, uint tile_column,
                         wide4 *sums) {
#if PARTIAL || RESULT_RUN == 4
    const index_t top = job->first_mn[0] + tile_row, left = job->first_mn[1] + tile_column;
    if (top + 3 * spacing < (index_t)job->extent->mn[0] && left < (index_t)job->extent->mn[1]) {
#if PARTIAL
        UNROLL
        for (int i = 0; i < 4; i++)
            store_partial(RESULT, job, top + i * spacing, left, sums[i]);
#else
        const Row uniform = row_at(PROGRAM, 0, 0);
        index_t batch[4], row[4], column[4];
        Point points[4][4];
        UNROLL
        for (int i = 0; i < 4; i++) {
            batch[i] = job->batch, row[i] = top + i * spacing, column[i] = left;
            result_point(job->shape, &batch[i], &row[i], &column[i]);
            load4(PROGRAM, batch[i], row[i], column[i], points[i]);
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            finish4(PROGRAM, &uniform, batch[i], row[i], column[i], points[i], AS_PRODUCTS(sums[i]));
#endif
        return;
    }
#endif
    ROLLED
    for (uint i = 0; i < 4; i++, sums[0] = sums[1], sums[1] = sums[2], sums[2] = sums[3])
        deliver(RESULT, job, tile_row + i * spacing, tile_column, sums[0]);
}
