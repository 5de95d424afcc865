/* A matrix times a vector, where either ROWS or COLUMNS is 1. Every element of the matrix is used once, so it goes
 * straight from memory into a sum. Each work-item takes four lines, and SLICES of them share those lines' depth. */

#define MATRIX (ROWS == 1)
#define VECTOR (1 - MATRIX)
#define FOURS (LINES(MATRIX) / 4)

/* What an item loads of each line at once. A step has DEPTH / SLICES / STRETCH such turns, all in flight together. */
#define STRETCH (ALONG_DEPTH(MATRIX) ? RUN(MATRIX) : 1)

/* The vector's STRETCH elements from depth k. */
INLINE wide4 load_vector(const product_job *job, factor_line line,
                         index_t k) {
    stored4 run = load_run(VECTOR, job, line, k);
    if (STRETCH > RUN(VECTOR)) {
        run.y = load_run(VECTOR, job, line, k + 1).x;
        run.z = load_run(VECTOR, job, line, k + 2).x;
        run.w = load_run(VECTOR, job, line, k + 3).x;
    }
    return widen4(run);
}

/* Adds the products of four lines over one stretch to their sums. */
INLINE wide4 add_stretch(const product_job *job, const factor_line lines[4], index_t k, wide4 vector, wide4 sums) {
    const wide4 first = widen4(load_run(MATRIX, job, lines[0], k));
    if (STRETCH < RUN(MATRIX))
        return multiply_add4(first, vector.xxxx, sums);
    const wide4 second = widen4(load_run(MATRIX, job, lines[1], k));
    const wide4 third = widen4(load_run(MATRIX, job, lines[2], k));
    const wide4 fourth = widen4(load_run(MATRIX, job, lines[3], k));
    sums = multiply_add4((wide4)(first.x, second.x, third.x, fourth.x), vector.xxxx, sums);
    if (STRETCH == 1)
        return sums;
    sums = multiply_add4((wide4)(first.y, second.y, third.y, fourth.y), vector.yyyy, sums);
    sums = multiply_add4((wide4)(first.z, second.z, third.z, fourth.z), vector.zzzz, sums);
    return multiply_add4((wide4)(first.w, second.w, third.w, fourth.w), vector.wwww, sums);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void product(RESULT_PARAMETERS, FACTOR_PARAMETERS) {
    local wide4 memory[GROUP];
    const product_job job = job_numbered(FACTORS, get_group_id(0));
    const uint item = get_local_id(0);
    const int four = ALONG_DEPTH(MATRIX) ? item / SLICES : item % FOURS;
    const int slice = ALONG_DEPTH(MATRIX) ? item % SLICES : item / FOURS;
    const factor_line vector_line = line_of(VECTOR, &job, 0);
    factor_line lines[4];
    UNROLL for (int i = 0; i < 4; i++) lines[i] = line_of(MATRIX, &job, 4 * four + i);

    wide4 sums = 0;
    ROLLED for (index_t step = job.begin + slice * STRETCH; step < job.end; step += DEPTH) {
        UNROLL for (int turn = 0; turn < DEPTH; turn += SLICES * STRETCH) {
            const wide4 stretch = load_vector(&job, vector_line, step + turn);
            sums = add_stretch(&job, lines, step + turn, stretch, sums);
        }
    }

    const int apart = ALONG_DEPTH(MATRIX) ? 1 : FOURS;
    memory[item] = sums;
    ROLLED for (int rest = SLICES / 2; rest > 0; rest /= 2) {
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
    ROLLED for (int i = 0; i < 4; i++, sums = sums.yzwx)
        deliver(RESULT, &job, 4 * four + i, 0, sums);
#endif
}
