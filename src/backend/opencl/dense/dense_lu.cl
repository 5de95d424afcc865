/* TN__LU_PANEL with tournament pivoting (Grigori, Demmel and Xiang, "CALU", 2011), so that groups need not agree on
 * each pivot. In a round, every group eliminates in GROUP rows with partial pivoting, and its pivots' rows go on to the
 * next. The last round has one group, whose factors are the top squares of l and u. `divide_lines` gives the rest.
 *
 * A work-item keeps a line in registers, and shifts it by one place at each step, so the loop need not be unrolled. */

#define RUN 8 /* neighbouring elements that are read together, and steps after which the lines are so much shorter */
#define NO_ROW (-1) /* after all others, if it is taken as unsigned */

/* Rounds take turns with the two halves of the scratch memory. */
#define WINNERS(matrix, round) ((global int *)SCRATCH_OF(matrix) + (round) % 2 * (sizes.scratch / 2))

/* Turns runs of other work-items' rows into this one's own. */
INLINE void collect_row(T *line, local T *stage) {
    const uint id = get_local_id(0);
    for (uint run = 0; run < WIDTH / RUN; run++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(k, RUN)
            stage[(k * GROUP + id) / RUN * (RUN + 1) + id % RUN] = line[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(c, WIDTH)
            line[c] = c + RUN < WIDTH ? line[(c + RUN) % WIDTH] : stage[id * (RUN + 1) + c % RUN];
    }
}

INLINE void offer(volatile local uint *best, uint key) {
#if WARP >= 80
    asm volatile("redux.sync.max.u32 %0, %0, 0xffffffff;" : "+r"(key));
    if (get_local_id(0) % 32 == 0)
#else
    if (key)
#endif
        atomic_max(best, key);
}

/* Round `step`, among `end` rows. */
kernel GROUPED void choose_pivots(DENSE_PARAMETERS, global long *orders) {
    local T stage[GROUP * (RUN + 1)], upper[WIDTH][WIDTH] __attribute__((aligned(16)));
    local int rows[GROUP];
    local uint best[WIDTH], exchanges;
    const uint id = get_local_id(0), w = sizes.result_rows, entrant = PART * GROUP + id;
    const long matrix = MATRIX;
    const int row = entrant >= sizes.end ? NO_ROW : sizes.step ? WINNERS(matrix, sizes.step - 1)[entrant] : entrant;
    rows[id] = max(row, 0);
    if (id < WIDTH)
        best[id] = 0;
    if (id == 0)
        exchanges = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    T line[WIDTH], lower[WIDTH];
    EACH(c, WIDTH)
        line[c] = A_AT(matrix, rows[(c % RUN * GROUP + id) / RUN], min(c / RUN * RUN + id % RUN, w - 1));
    collect_row(line, stage);

    uint won = WIDTH, passed = row; /* the rows that this one overtakes if it wins */
    EACH(phase, WIDTH / RUN) {
        const int live = WIDTH - phase * RUN;
        for (uint j = phase * RUN; j < min(w, (uint)(phase + 1) * RUN); j++) {
            const bool is_waiting = row != NO_ROW && won == WIDTH;
            offer(best + j, is_waiting ? key_of(line[0], id, GROUP) : 0);
            lower[j] = line[0];
            barrier(CLK_LOCAL_MEM_FENCE);
            const uint winner = candidate_of(best[j], GROUP);
            if (is_waiting && id == winner) {
                won = j;
                EACH_BELOW(c, live, WIDTH)
                upper[j][c] = line[c];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (is_waiting && id != winner) {
                const T factor = line[0] / (upper[j][0] == 0 ? 1 : upper[j][0]);
                EACH_BELOW(c, live - 1, WIDTH - 1)
                line[c] = mad(-factor, upper[j][c + 1], line[c + 1]);
                passed -= rows[winner] < row;
            }
        }
    }
    if (won < WIDTH && passed % 2)
        atomic_inc(&exchanges);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < WIDTH)
        WINNERS(matrix, sizes.step)[PART * WIDTH + id] = best[id] ? rows[candidate_of(best[id], GROUP)] : NO_ROW;
    if (sizes.team > 1)
        return;

    if (id == 0)
        orders[sizes.other_offset + matrix * (sizes.rows + 1) + sizes.rows] = exchanges % 2 ? -1 : 1;
    global T *result = RESULT_OF(matrix);
    for (uint e = id; e < w * WIDTH; e += GROUP) {
        const uint i = e / WIDTH, c = e % WIDTH;
        if (c < w)
            result[i * sizes.result_columns + c] = c < i ? 0 : upper[i][c - i] / upper[i][0];
    }
    EACH(j, WIDTH)
        if (won < WIDTH && j < w)
            result[j * sizes.result_columns + sizes.columns + won] = j <= won ? lower[j] : 0;
}

/* The first groups take columns of u, and the others rows of l. Rows that are no pivots keep their order. */
kernel __attribute__((reqd_work_group_size(DIVIDERS, 1, 1))) void divide_lines(DENSE_PARAMETERS, global long *orders) {
    local T triangle[WIDTH][WIDTH] __attribute__((aligned(16))); /* each column, from the diagonal down */
    local int pivots[WIDTH];
    const uint id = get_local_id(0), w = sizes.result_rows, m = sizes.rows, n = sizes.columns;
    const uint upper_parts = (n + DIVIDERS - 1) / DIVIDERS;
    const bool is_upper = PART < upper_parts;
    const int index = (is_upper ? PART : PART - upper_parts) * DIVIDERS + id, count = is_upper ? n : m;
    const long matrix = MATRIX;
    global T *result = RESULT_OF(matrix);
    global long *order = orders + sizes.other_offset + matrix * (m + 1);
    if (id < WIDTH)
        pivots[id] = WINNERS(matrix, sizes.step)[id];
    EACH(t, WIDTH * WIDTH / DIVIDERS) {
        const uint j = (t * DIVIDERS + id) / WIDTH, i = j + id % WIDTH;
        triangle[j][id % WIDTH] = i < w ? result[j * sizes.result_columns + (is_upper ? n : 0) + i] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (index >= count)
        return;

    T line[WIDTH];
    EACH(c, WIDTH) {
        const uint along = min((uint)c, w - 1);
        line[c] = A_AT(matrix, is_upper ? pivots[along] : index, is_upper ? index : along);
    }
    uint place = index;
    if (!is_upper) {
        uint earlier = 0, won = WIDTH;
        EACH(j, WIDTH)
            earlier += (uint)pivots[j] < index, won = pivots[j] == index ? j : won;
        place = won < WIDTH ? won : w + index - earlier;
        order[place] = index;
    }
    for (uint j = 0; j < (place < w ? 0 : w); j++) {
        const T x = line[0] / triangle[j][0];
        result[j * sizes.result_columns + (is_upper ? 0 : n) + place] = x;
        EACH(c, WIDTH - 1)
            line[c] = mad(-x, triangle[j][c + 1], line[c + 1]);
    }
}
