/* What all methods of a GEMM share: which part of it a job is, and where its factors lie.
 *
 * Given: the family's hooks; the tile, ROWS by COLUMNS; and for A and B, K_MAJOR, RUN, PACKED and SHARED. If B is
 * QUANTIZED, also its B_PARAMETERS, and the addresses of its PLANES in terms of those. */

#define TILE_MN(operand) ((operand) ? COLUMNS : ROWS)
#define K_MAJOR(operand) ((operand) ? B_K_MAJOR : A_K_MAJOR)
#define RUN(operand) ((operand) ? B_RUN : A_RUN)
#define PACKED(operand) ((operand) ? B_PACKED : A_PACKED)
#define SHARED(operand) ((operand) ? B_SHARED : A_SHARED)

/* Counts to COUNT(operand). A compiler may unroll before it inlines, so the loop's own bound must not depend on
 * `operand`. */
#define FOR_EACH(i, COUNT, operand) UNROLL for (int i = 0; i < GREATER(COUNT(0), COUNT(1)); i++) if (i < COUNT(operand))

/* K is cut into `parts` of `part_k`. A packed factor is dense, and padded to the `packed` sizes. */
typedef struct {
    ulong batches, mn[2], k, jobs, part_k, packed_mn[2], packed_k;
    divisor parts, tiles, band, last_band; /* the tiles of a batch, those of a full band, and the height of the last */
} gemm_extent;

#define FACTOR_PARAMETERS                                                                                              \
    const gemm_extent extent, const geometry shape, global const STORED *restrict a, index_t a_offset, B_PARAMETERS

/* One part of K of one tile. */
typedef struct {
    const gemm_extent *extent;
    const geometry *shape;
    global const STORED *memory[2];
    index_t offset[2];
    index_t batch, part, first_mn[2], begin, end;
    index_t tile; /* counted through all batches */
#if QUANTIZED
    weight_planes planes; /* in place of B's memory */
#endif
} gemm_job;

/* All of K of the first tile. */
INLINE gemm_job whole_job(const gemm_extent *e, const geometry *g, global const STORED *a, index_t a_offset,
                          global const STORED *b, index_t b_offset) {
    const gemm_job job = {e, g, {a, b}, {a_offset, b_offset}, 0, 0, {0, 0}, 0, e->k, 0};
    return job;
}

/* FACTORS is the whole job of a kernel's FACTOR_PARAMETERS. */
#if QUANTIZED
INLINE gemm_job with_planes(gemm_job job, weight_planes planes) {
    job.planes = planes;
    return job;
}
#define FACTORS with_planes(whole_job(&extent, &shape, a, a_offset, 0, 0), (weight_planes){PLANES})
#else
#define B_PARAMETERS global const STORED *restrict b, index_t b_offset
#define FACTORS whole_job(&extent, &shape, a, a_offset, b, b_offset)
#endif

/* Tiles are numbered down a band of rows, then across it, so that the jobs in flight share their factors' rows and
 * columns. */
INLINE gemm_job job_numbered(gemm_job job, index_t number) {
    const gemm_extent *e = job.extent;
    const index_t tile = take_digit(&number, &e->tiles);
    job.part = take_digit(&number, &e->parts);
    job.batch = number;
    job.tile = job.batch * (index_t)e->tiles.value + tile;
    index_t band = tile, across = take_digit(&band, &e->band), down = across % BAND_HEIGHT;
    if ((band + 1) * (index_t)e->band.value <= (index_t)e->tiles.value)
        across /= BAND_HEIGHT;
    else
        down = take_digit(&across, &e->last_band);
    job.first_mn[0] = (band * BAND_HEIGHT + down) * ROWS;
    job.first_mn[1] = across * COLUMNS;
    job.begin = job.part * (index_t)e->part_k;
    job.end = min(job.begin + (index_t)e->part_k, job.end);
    return job;
}

INLINE index_t packed_element(const gemm_extent *e, int operand, bool k_major, index_t batch, index_t mn, index_t k) {
    const index_t mn_size = e->packed_mn[operand], k_size = e->packed_k;
    return (SHARED(operand) ? 0 : batch * mn_size * k_size) + (k_major ? mn * k_size + k : k * mn_size + mn);
}

/* A row of A or a column of B. One past the edge repeats the last, which saves a test at each load; its sums are
 * dropped. */
typedef struct {
    place place;
    index_t start;
} mn_cursor;

INLINE mn_cursor cursor_at(int operand, const gemm_job *job, uint in_tile) {
    const index_t last = (index_t)job->extent->mn[operand] - 1, run = K_MAJOR(operand) ? 1 : RUN(operand);
    const index_t mn = min(job->first_mn[operand] + in_tile, last - last % run);
    const index_t packed = packed_element(job->extent, operand, K_MAJOR(operand), job->batch, mn, 0);
    const mn_cursor found = {mn_place(job->shape, operand, job->batch, mn),
                             job->offset[operand] + (PACKED(operand) ? packed : 0)};
    return found;
}

/* Finds the element of a cursor at k, unless it counts as zero. */
INLINE bool find(int operand, const gemm_job *job, mn_cursor cursor, index_t k, index_t *element) {
    index_t further = packed_element(job->extent, operand, K_MAJOR(operand), 0, 0, k);
    const bool found = PACKED(operand) ||
                       locate(job->shape, operand, cursor.place, k_place(job->shape, operand, job->batch, k), &further);
    *element = cursor.start + further;
    return found & (k < job->end);
}

/* The run that starts there: four elements, or one and three zeros. */
INLINE stored4 load_run(int operand, const gemm_job *job, mn_cursor cursor, index_t k) {
    stored4 run = 0;
    index_t element;
    if (find(operand, job, cursor, k, &element)) {
        if (RUN(operand) == 1)
            run.x = job->memory[operand][element];
        else
            run = *(global const stored4 *)(job->memory[operand] + element);
    }
    return run;
}
