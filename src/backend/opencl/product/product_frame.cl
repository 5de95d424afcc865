/* What all methods of a product share: which part of it a job is, and where its factors lie.
 *
 * Given: the family's hooks; the tile, ROWS by COLUMNS; and for A and B, ALONG_DEPTH, RUN, PACKED and SHARED. */

#define LINES(side) ((side) ? COLUMNS : ROWS)
#define ALONG_DEPTH(side) ((side) ? B_ALONG_DEPTH : A_ALONG_DEPTH)
#define RUN(side) ((side) ? B_RUN : A_RUN)
#define PACKED(side) ((side) ? B_PACKED : A_PACKED)
#define SHARED(side) ((side) ? B_SHARED : A_SHARED)

/* Counts to COUNT(side). A compiler may unroll before it inlines, so the loop's own bound must not depend on `side`. */
#define FOR_EACH(i, COUNT, side) UNROLL for (int i = 0; i < GREATER(COUNT(0), COUNT(1)); i++) if (i < COUNT(side))

/* The depth is cut into `parts` of `part_depth`. A packed factor is dense, and padded to the `packed` sizes. */
typedef struct {
    ulong batches, lines[2], depth, tiles[2], parts, part_depth, packed_lines[2], packed_depth;
} product_extent;

#define FACTOR_PARAMETERS                                                                                              \
    const product_extent extent, const geometry shape, global const STORED *restrict a, index_t a_offset,              \
        global const STORED *restrict b, index_t b_offset
#define FACTORS &extent, &shape, a, a_offset, b, b_offset

/* One part of the depth of one tile. */
typedef struct {
    const product_extent *extent;
    const geometry *shape;
    global const STORED *memory[2];
    index_t offset[2];
    index_t batch, part, first_line[2], begin, end;
} product_job;

/* The whole depth of the first tile. */
INLINE product_job whole_job(const product_extent *e, const geometry *g, global const STORED *a, index_t a_offset,
                             global const STORED *b, index_t b_offset) {
    const product_job job = {e, g, {a, b}, {a_offset, b_offset}, 0, 0, {0, 0}, 0, e->depth};
    return job;
}

INLINE index_t job_count(const product_extent *e) {
    return (index_t)e->batches * (index_t)e->parts * (index_t)e->tiles[0] * (index_t)e->tiles[1];
}

/* Tiles are numbered down a band of rows, then across it, so that the jobs in flight share their factors' lines. */
INLINE product_job job_numbered(const product_extent *e, const geometry *g, global const STORED *a, index_t a_offset,
                                global const STORED *b, index_t b_offset, index_t number) {
    const index_t row_tiles = e->tiles[0], column_tiles = e->tiles[1], band_height = min((index_t)16, row_tiles);
    const index_t tile = number % (row_tiles * column_tiles), layer = number / (row_tiles * column_tiles);
    const index_t band_top = tile / (band_height * column_tiles) * band_height;
    const index_t in_band = tile - band_top * column_tiles, height = min(band_height, row_tiles - band_top);
    product_job job = whole_job(e, g, a, a_offset, b, b_offset);
    job.batch = layer / (index_t)e->parts;
    job.part = layer % (index_t)e->parts;
    job.first_line[0] = (band_top + in_band % height) * ROWS;
    job.first_line[1] = in_band / height * COLUMNS;
    job.begin = job.part * (index_t)e->part_depth;
    job.end = min(job.begin + (index_t)e->part_depth, job.end);
    return job;
}

INLINE index_t packed_element(const product_extent *e, int side, bool along_depth, index_t batch, index_t line,
                              index_t k) {
    const index_t lines = e->packed_lines[side], depth = e->packed_depth;
    return (SHARED(side) ? 0 : batch * lines * depth) + (along_depth ? line * depth + k : k * lines + line);
}

/* A line of a factor. One past the edge repeats the last, which saves a test at each load; its sums are dropped. */
typedef struct {
    place place;
    index_t start;
} factor_line;

INLINE factor_line line_of(int side, const product_job *job, uint in_tile) {
    const index_t last = (index_t)job->extent->lines[side] - 1, run = ALONG_DEPTH(side) ? 1 : RUN(side);
    const index_t line = min(job->first_line[side] + in_tile, last - last % run);
    const index_t packed = packed_element(job->extent, side, ALONG_DEPTH(side), job->batch, line, 0);
    const factor_line found = {line_place(job->shape, side, job->batch, line),
                               job->offset[side] + (PACKED(side) ? packed : 0)};
    return found;
}

/* Finds the element of a line at depth k, unless it counts as zero. */
INLINE bool find(int side, const product_job *job, factor_line line, index_t k, index_t *element) {
    index_t further = packed_element(job->extent, side, ALONG_DEPTH(side), 0, 0, k);
    const bool found =
        PACKED(side) || locate(job->shape, side, line.place, depth_place(job->shape, side, job->batch, k), &further);
    *element = line.start + further;
    return found & (k < job->end);
}

/* The run that starts there: four elements, or one and three zeros. */
INLINE stored4 load_run(int side, const product_job *job, factor_line line, index_t k) {
    stored4 run = 0;
    index_t element;
    if (find(side, job, line, k, &element)) {
        if (RUN(side) == 1)
            run.x = job->memory[side][element];
        else
            run = *(global const stored4 *)(job->memory[side] + element);
    }
    return run;
}
