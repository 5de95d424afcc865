/* The portable GEMM. A group copies a TILE_K-wide slab of both factors into local memory at each step, while it
 * multiplies the previous step's. Each work-item keeps ITEM_ROWS by ITEM_COLUMNS sums in registers.
 *
 * A small GEMM has too few tiles to fill a device, so SLICES sets of work-items may share a tile's K. All of
 * these are powers of two, and ITEM_ROWS and ITEM_COLUMNS are multiples of four. */

#define ROW_ITEMS (ROWS / ITEM_ROWS)
#define COLUMN_ITEMS (COLUMNS / ITEM_COLUMNS)
#define ROW_FOURS (ITEM_ROWS / 4)
#define COLUMN_FOURS (ITEM_COLUMNS / 4)

/* Local memory is MN-major. The padding spreads a transposing store over the banks. */
#define PITCH(operand) (TILE_MN(operand) / 4 + 1)
#define STEP_FOURS (TILE_K * (PITCH(0) + PITCH(1)))
#define RUNS(operand) (TILE_MN(operand) * TILE_K / RUN(operand))
#define ITEM_RUNS(operand) ((RUNS(operand) + GROUP - 1) / GROUP)

/* The mn and the k at which run `number` of a step starts. Neighbours in number are neighbours in memory. Each
 * bit of the number goes to one bit of the result, so the position of a sum is the sum of the positions. */
INLINE int2 run_position(int operand, uint number) {
    if (!K_MAJOR(operand))
        return (int2)(number * RUN(operand) % TILE_MN(operand), number * RUN(operand) / TILE_MN(operand));
    const uint stretch = LESSER(TILE_K, 16), first = number * RUN(operand);
    return (int2)(first / stretch % TILE_MN(operand), first % stretch + first / stretch / TILE_MN(operand) * stretch);
}

INLINE int2 item_run(int operand, int i) {
    return run_position(operand, (uint)get_local_id(0) % RUNS(operand)) + run_position(operand, i * GROUP);
}

INLINE bool item_loads(int operand) { return RUNS(operand) >= GROUP || get_local_id(0) < RUNS(operand); }

INLINE void place_cursors(int operand, const gemm_job *job, mn_cursor *cursors) {
    FOR_EACH(i, ITEM_RUNS, operand) { cursors[i] = cursor_at(operand, job, item_run(operand, i).x); }
}

/* A run as it is stored, on its way to local memory. */
typedef struct {
    stored4 plain;
#if QUANTIZED
    packed_four packed;
#endif
} held_run;

INLINE held_run hold_run(int operand, const gemm_job *job, mn_cursor cursor, index_t k) {
    held_run run = {0};
    if (!(QUANTIZED && operand))
        run.plain = load_run(operand, job, cursor, k);
#if QUANTIZED
    index_t element;
    if (operand && find(operand, job, cursor, k, &element))
        run.packed = load_four(&job->planes, element);
#endif
    return run;
}

INLINE wide4 widen_run(int operand, held_run run) {
#if QUANTIZED
    if (operand)
        return widen4(as_stored(unpack_four(run.packed)));
#endif
    return widen4(run.plain);
}

INLINE void fetch(int operand, const gemm_job *job, const mn_cursor *cursors, index_t k, held_run *runs) {
    FOR_EACH(i, ITEM_RUNS, operand) { runs[i] = hold_run(operand, job, cursors[i], k + item_run(operand, i).y); }
}

INLINE void stash(int operand, const held_run *runs, local wide4 *step) {
    const int pitch = 4 * PITCH(operand);
    const int2 start = item_run(operand, 0);
    local WIDE *mine = (local WIDE *)(step + operand * TILE_K * PITCH(0)) + (start.y * pitch + start.x);
    if (!item_loads(operand))
        return;
    FOR_EACH(i, ITEM_RUNS, operand) {
        const int2 at = run_position(operand, i * GROUP);
        const wide4 run = widen_run(operand, runs[i]);
        local WIDE *first = mine + (at.y * pitch + at.x);
        if (RUN(operand) == 1) {
            *first = run.x;
        } else if (K_MAJOR(operand)) {
            first[0] = run.x;
            first[pitch] = run.y;
            first[2 * pitch] = run.z;
            first[3 * pitch] = run.w;
        } else {
            *(local wide4 *)first = run;
        }
    }
}

/* A work-item's rows and columns come in fours, which are dealt out in turn so that neighbours read adjacent ones. */
typedef struct {
    int row, column, slice;
} item_seat;

INLINE item_seat seat_of(uint item) {
    const uint across = LESSER(COLUMN_ITEMS, 8), in_slice = item % (ROW_ITEMS * COLUMN_ITEMS);
    const item_seat seat = {in_slice / across % ROW_ITEMS, in_slice % across + in_slice / across / ROW_ITEMS * across,
                            item / (ROW_ITEMS * COLUMN_ITEMS)};
    return seat;
}

/* An item's factors at one k. */
typedef struct {
    wide4 a[ROW_FOURS], b[COLUMN_FOURS];
} item_factors;

INLINE void read_factors(local const wide4 *step, item_seat seat, int turn, item_factors *f) {
    local const wide4 *a = step + (seat.slice * PITCH(0) + seat.row);
    local const wide4 *b = step + ((TILE_K * PITCH(0) + seat.slice * PITCH(1)) + seat.column);
    UNROLL
    for (int i = 0; i < ROW_FOURS; i++)
        f->a[i] = a[turn * SLICES * PITCH(0) + i * ROW_ITEMS];
    UNROLL
    for (int j = 0; j < COLUMN_FOURS; j++)
        f->b[j] = b[turn * SLICES * PITCH(1) + j * COLUMN_ITEMS];
}

/* An item's sums are blocks of four rows by four columns, across and then down. */
#define BLOCKS (ROW_FOURS * COLUMN_FOURS)
#define ITEM_TOTALS GREATER(ROWS *COLUMNS / 4 / GROUP, 1) /* fours, once the slices are added */

INLINE int block_row(item_seat seat, int block) { return 4 * (block / COLUMN_FOURS * ROW_ITEMS + seat.row); }
INLINE int block_column(item_seat seat, int block) { return 4 * (block % COLUMN_FOURS * COLUMN_ITEMS + seat.column); }

INLINE void multiply(const item_factors *f, wide4 *sums) {
    UNROLL
    for (int i = 0; i < ROW_FOURS; i++) {
        const WIDE a[4] = {f->a[i].x, f->a[i].y, f->a[i].z, f->a[i].w};
        UNROLL
        for (int row = 0; row < 4; row++) {
            UNROLL
            for (int j = 0; j < COLUMN_FOURS; j++) {
                const int at = 4 * (i * COLUMN_FOURS + j) + row;
                sums[at] = multiply_add4((wide4)a[row], f->b[j], sums[at]);
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void gemm(KERNEL_PARAMETERS,
                                                                    FACTOR_PARAMETERS MEETING_PARAMETERS) {
    UNPACK;
    local wide4 memory[GREATER(2 * STEP_FOURS, SLICES > 1 ? SLICES * ROWS * COLUMNS / 4 : 0)];
    const gemm_job job = job_numbered(FACTORS, get_group_id(0));
    const item_seat seat = seat_of(get_local_id(0));
    mn_cursor a_cursors[ITEM_RUNS(0)], b_cursors[ITEM_RUNS(1)];
    held_run a_runs[ITEM_RUNS(0)], b_runs[ITEM_RUNS(1)];
    item_factors factors[2];
    wide4 sums[4 * BLOCKS];
    UNROLL
    for (int i = 0; i < 4 * BLOCKS; i++)
        sums[i] = 0;

    place_cursors(0, &job, a_cursors);
    place_cursors(1, &job, b_cursors);
    fetch(0, &job, a_cursors, job.begin, a_runs);
    fetch(1, &job, b_cursors, job.begin, b_runs);
    stash(0, a_runs, memory);
    stash(1, b_runs, memory);
    barrier(CLK_LOCAL_MEM_FENCE);
    read_factors(memory, seat, 0, &factors[0]);

    /* Factors are read one turn ahead, across the barrier too, so that no multiplication waits for local memory. */
    int current = 0;
    index_t k = job.begin;
    /* Not a `do` loop: Mesa's SPIR-V reader fails on one that has a pragma. */
    ROLLED
    for (bool more = true; more; more = k < job.end) {
        k += TILE_K;
        fetch(0, &job, a_cursors, k, a_runs);
        fetch(1, &job, b_cursors, k, b_runs);
        UNROLL
        for (int turn = 1; turn < TILE_K / SLICES; turn++) {
            read_factors(memory + current, seat, turn, &factors[turn % 2]);
            multiply(&factors[1 - turn % 2], sums);
        }
        current = STEP_FOURS - current;
        stash(0, a_runs, memory + current);
        stash(1, b_runs, memory + current);
        barrier(CLK_LOCAL_MEM_FENCE);
        read_factors(memory + current, seat, 0, &factors[0]);
        multiply(&factors[1], sums);
    }

#if SLICES == 1
#if MET_FOURS
    if (!meet(MEETING, &job, get_local_id(0) / 32, GROUP / 32, sums))
        return;
#endif
    /* Moving the blocks up keeps every register's index constant, without a copy of the result's code for each. */
    ROLLED
    for (int block = 0; block < BLOCKS; block++) {
        deliver_rows(RESULT, &job, block_row(seat, block), 1, block_column(seat, block), sums);
        UNROLL
        for (int i = 4; i < 4 * BLOCKS; i++)
            sums[i - 4] = sums[i];
    }
#else
    const int tile_fours = ROWS * COLUMNS / 4;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < 4 * BLOCKS; i++) {
        const int row = block_row(seat, i / 4) + i % 4;
        memory[seat.slice * tile_fours + row * (COLUMNS / 4) + block_column(seat, i / 4) / 4] = sums[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int item = get_local_id(0);
    if (item >= tile_fours)
        return;
    wide4 totals[ITEM_TOTALS];
    EACH(i, ITEM_TOTALS) {
        totals[i] = memory[i * GROUP + item];
        UNROLL
        for (int slice = 1; slice < SLICES; slice++)
            totals[i] = add4(totals[i], memory[slice * tile_fours + i * GROUP + item]);
    }
#if MET_FOURS
    if (!meet(MEETING, &job, item / 32, LESSER(GROUP, tile_fours) / 32, totals))
        return;
#endif
    ROLLED
    for (int four = item; four < tile_fours; four += GROUP) {
        deliver(RESULT, &job, four / (COLUMNS / 4), four % (COLUMNS / 4) * 4, totals[0]);
        EACH(i, ITEM_TOTALS - 1) {
            totals[i] = totals[i + 1];
        }
    }
#endif
}
