/* A matrix times a vector, where either ROWS or COLUMNS is 1. Every element of the matrix is used once, so it goes
 * straight from memory into a sum. Each work-item takes four outputs, and SLICES of them share those outputs' K. */

#define MATRIX (ROWS == 1)
#define VECTOR (1 - MATRIX)
#define FOURS (TILE_MN(MATRIX) / 4)

/* In one turn an item takes a STRETCH of K. All the loads of a step's turns come before its arithmetic, so that
 * they are in flight together. */
#define STRETCH (K_MAJOR(MATRIX) ? RUN(MATRIX) : 1)
#define TURNS (TILE_K / SLICES / STRETCH)
#define MATRIX_RUNS (STRETCH < RUN(MATRIX) ? 1 : 4)

typedef struct {
    stored4 vector, matrix[MATRIX_RUNS];
} turn_factors;

INLINE void load_turn(const gemm_job *job, mn_cursor vector, const mn_cursor *cursors, index_t k, turn_factors *f) {
    UNROLL
    for (int i = 0; i < MATRIX_RUNS; i++)
        f->matrix[i] = load_run(MATRIX, job, cursors[i], k);
    f->vector = load_run(VECTOR, job, vector, k);
    if (STRETCH > RUN(VECTOR)) {
        f->vector.y = load_run(VECTOR, job, vector, k + 1).x;
        f->vector.z = load_run(VECTOR, job, vector, k + 2).x;
        f->vector.w = load_run(VECTOR, job, vector, k + 3).x;
    }
}

INLINE wide4 add_turn(const turn_factors *f, wide4 sums) {
    const wide4 vector = widen4(f->vector), a = widen4(f->matrix[0]);
#if MATRIX_RUNS == 1
    return multiply_add4(a, vector.xxxx, sums);
#else
    const wide4 b = widen4(f->matrix[1]), c = widen4(f->matrix[2]), d = widen4(f->matrix[3]);
    sums = multiply_add4((wide4)(a.x, b.x, c.x, d.x), vector.xxxx, sums);
    if (STRETCH == 1)
        return sums;
    sums = multiply_add4((wide4)(a.y, b.y, c.y, d.y), vector.yyyy, sums);
    sums = multiply_add4((wide4)(a.z, b.z, c.z, d.z), vector.zzzz, sums);
    return multiply_add4((wide4)(a.w, b.w, c.w, d.w), vector.wwww, sums);
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void gemm(KERNEL_PARAMETERS, FACTOR_PARAMETERS) {
    UNPACK;
    local wide4 memory[GROUP];
    const gemm_job job = job_numbered(FACTORS, get_group_id(0));
    const uint item = get_local_id(0);
    const int four = K_MAJOR(MATRIX) ? item / SLICES : item % FOURS;
    const int slice = K_MAJOR(MATRIX) ? item % SLICES : item / FOURS;
    const mn_cursor vector_cursor = cursor_at(VECTOR, &job, 0);
    mn_cursor cursors[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        cursors[i] = cursor_at(MATRIX, &job, 4 * four + i);

    wide4 sums = 0;
    ROLLED
    for (index_t step = job.begin + slice * STRETCH; step < job.end; step += TILE_K) {
        turn_factors turns[TURNS];
        UNROLL
        for (int t = 0; t < TURNS; t++)
            load_turn(&job, vector_cursor, cursors, step + t * SLICES * STRETCH, &turns[t]);
        UNROLL
        for (int t = 0; t < TURNS; t++)
            sums = add_turn(&turns[t], sums);
    }

    const int apart = K_MAJOR(MATRIX) ? 1 : FOURS;
    memory[item] = sums;
    ROLLED
    for (int rest = SLICES / 2; rest > 0; rest /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (slice < rest)
            memory[item] = add4(memory[item], memory[item + rest * apart]);
    }
    if (slice != 0)
        return;
    sums = memory[item];
#if MATRIX
    deliver(RESULT, &job, 0, 4 * four, sums);
#else
    ROLLED
    for (int i = 0; i < 4; i++, sums = sums.yzwx)
        deliver(RESULT, &job, 4 * four + i, 0, sums);
#endif
}
