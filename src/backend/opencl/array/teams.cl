/* What the kernels with reductions share. A team of 2^team_shift work-items takes the columns of a row, and a group
 * holds as many teams as fit. A vector is WIDTH columns of one row. With ACROSS the rows run along memory instead: a
 * vector is then one column of WIDTH rows, and neighbouring work-items belong to neighbouring teams. */

/* The range's first axis counts groups of rows, and its second the groups that share them, or the reverse for a
 * product that walks. */
#ifdef STAGING
#define ROW_AXIS 1
#else
#define ROW_AXIS 0
#endif

#define ROWS_EACH (ACROSS ? WIDTH : 1)
#define COLUMNS_EACH (ACROSS ? 1 : WIDTH)
#define SHUFFLES (WARP && !ACROSS && GROUP >= 32)
#define EXCHANGE_SIZE (SHUFFLES ? GROUP / 32 : GROUP * ROWS_EACH)
#define EACH_ROW(r) UNROLL for (int r = 0; r < ROWS_EACH; r++)
#define GROUPED __attribute__((reqd_work_group_size(GROUP, 1, 1)))

/* Where a work-item works. Those past the last row look at row 0, and store nothing. */
typedef struct {
    index_t row; /* the first of ROWS_EACH */
    uint member, team, spacing; /* its place in a team of this size, whose local ids are this far apart */
    bool active;
} Seat;

INLINE Seat take_seat(PROGRAM_PARAMETERS) {
    const uint id = get_local_id(0), shift = team_shift, teams = GROUP >> shift;
    Seat seat;
    seat.team = 1U << shift;
    seat.spacing = ACROSS ? teams : 1;
    seat.member = ACROSS ? id >> (GROUP_SHIFT - shift) : id & (seat.team - 1);
    seat.row = ((index_t)get_group_id(ROW_AXIS) * teams + (ACROSS ? id & (teams - 1) : id >> shift)) * ROWS_EACH;
    seat.active = seat.row < rows;
    seat.row = seat.active ? seat.row : 0;
    return seat;
}

/* Gives every member the total of its team. The whole group must call it. */
#if SHUFFLES
INLINE Partial warp_total(Partial own, uint count, int pass) {
    UNROLL for (uint mask = 1; mask < 32; mask *= 2)
        if (mask < count)
            own = combined(own, shuffled(own, mask, pass), pass);
    return own;
}

INLINE void team_total(Seat seat, local Partial *exchange, Partial *totals, int pass) {
    totals[0] = warp_total(totals[0], seat.team, pass);
    if (seat.team <= 32)
        return;
    const uint id = get_local_id(0), warps = seat.team / 32;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id % 32 == 0)
        exchange[id / 32] = totals[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[0] = warp_total(exchange[(id - seat.member) / 32 + (id & (warps - 1))], warps, pass);
}
#else
/* A tree of two levels: the first members each take a share of the others, and then everybody takes theirs. */
INLINE void team_total(Seat seat, local Partial *exchange, Partial *totals, int pass) {
    const uint id = get_local_id(0), takers = min(seat.team, 16U);
    local const Partial *team = exchange + id - seat.member * seat.spacing;
    EACH_ROW(r) exchange[r * GROUP + id] = totals[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (seat.member < takers) {
        ROLLED for (uint other = seat.member + takers; other < seat.team; other += takers)
            EACH_ROW(r) totals[r] = combined(totals[r], team[r * GROUP + other * seat.spacing], pass);
        EACH_ROW(r) exchange[r * GROUP + id] = totals[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_ROW(r) totals[r] = team[r * GROUP];
    ROLLED for (uint other = 1; other < takers; other++)
        EACH_ROW(r) totals[r] = combined(totals[r], team[r * GROUP + other * seat.spacing], pass);
    barrier(CLK_LOCAL_MEM_FENCE);
}
#endif

/* Takes one vector, whose values are known up to `first_stage`, through a pass. Unless it `counts`, it has no effect. */
INLINE void take_vector(PROGRAM_PARAMETERS, const Row *shared, index_t row, index_t column, Point *points, bool counts,
                  Partial *totals, int first_stage, int pass) {
    UNROLL for (int lane = 0; lane < WIDTH; lane++) {
        const int r = ACROSS ? lane : 0;
        UNROLL for (int stage = 0; stage < PASSES; stage++)
            if (stage >= first_stage && stage <= pass)
                compute(PROGRAM, shared + r, 0, row + r, column + lane - r, points + lane, stage);
    }
    if (!counts)
        return;
    EACH_ROW(r) {
        Partial own = partial_of(shared + r, points + r, pass);
        UNROLL for (int lane = 1; lane < COLUMNS_EACH; lane++)
            own = appended(own, partial_of(shared, points + lane, pass), pass);
        totals[r] = combined(totals[r], own, pass);
    }
    if (pass == PASSES - 1)
        JOIN(write, WIDTH)(PROGRAM, shared, 0, row, column, points);
}

/* Loads and takes the vectors at column, column + stride, ... below `end`, DEPTH at a time. Sums are formed on three
 * levels, so that none is long. */
INLINE void sweep(PROGRAM_PARAMETERS, const Row *shared, index_t row, index_t column, index_t stride, index_t end,
                  Partial *totals, int pass) {
    while (column < end) {
        Partial block[ROWS_EACH];
        EACH_ROW(r) block[r] = no_partial();
        ROLLED for (int steps = 0; steps < 64 && column < end; steps++, column += DEPTH * stride) {
            /* A vector past the end stands in for the first, which spares the loads a branch. */
            index_t at[DEPTH];
            Point points[DEPTH][WIDTH];
            UNROLL for (int i = 0; i < DEPTH; i++) {
                at[i] = column + i * stride < end ? column + i * stride : column;
                JOIN(load, WIDTH)(PROGRAM, 0, row, at[i], points[i]);
            }
            Partial latest[ROWS_EACH];
            EACH_ROW(r) latest[r] = no_partial();
            UNROLL for (int i = 0; i < DEPTH; i++)
                take_vector(PROGRAM, shared, row, at[i], points[i], i == 0 || at[i] != column, latest, 0, pass);
            EACH_ROW(r) block[r] = combined(block[r], latest[r], pass);
        }
        EACH_ROW(r) totals[r] = combined(totals[r], block[r], pass);
    }
}
