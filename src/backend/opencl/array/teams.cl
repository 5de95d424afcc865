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
#define EXCHANGE_SIZE (SHUFFLES ? PASSES * (GROUP / 32) : GROUP * ROWS_EACH)

/* Where a work-item works. Those past the last row look at row 0, and store nothing. */
typedef struct {
    index_t row;                /* the first of ROWS_EACH */
    uint member, team, spacing; /* its place in a team of this size, whose local ids are this far apart */
    bool active;
} Seat;

INLINE Seat take_seat(PROGRAM_PARAMETERS, index_t group) {
    const uint id = get_local_id(0), shift = team_shift, teams = GROUP >> shift;
    Seat seat;
    seat.team = 1U << shift;
    seat.spacing = ACROSS ? teams : 1;
    seat.member = ACROSS ? id >> (GROUP_SHIFT - shift) : id & (seat.team - 1);
    seat.row = (group * teams + (ACROSS ? id & (teams - 1) : id >> shift)) * ROWS_EACH;
    seat.active = seat.row < rows;
    seat.row = seat.active ? seat.row : 0;
    return seat;
}

/* Gives every member the total of its team, or in the last pass at least the first. The whole group must call it, and
 * meet at a barrier before it does so again for the same pass. */
#if SHUFFLES
INLINE Partial warp_total(Partial own, uint count, int pass) {
#pragma unroll
    for (uint mask = 1; mask < 32; mask *= 2)
        if (mask < count)
            own = combined(own, shuffled(own, mask, pass), pass);
    return own;
}

INLINE void team_total(Seat seat, local Partial *exchange, Partial *totals, int pass) {
    totals[0] = warp_total(totals[0], seat.team, pass);
    if (seat.team <= 32)
        return;
    const uint id = get_local_id(0), warps = seat.team / 32;
    exchange += pass * (GROUP / 32);
    if (id % 32 == 0)
        exchange[id / 32] = totals[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (pass < PASSES - 1 || seat.member < 32)
        totals[0] = warp_total(exchange[(id - seat.member) / 32 + (id & (warps - 1))], warps, pass);
}
#else
/* A tree of two levels: the first members each take a share of the others, and then everybody takes theirs. */
INLINE void team_total(Seat seat, local Partial *exchange, Partial *totals, int pass) {
    const uint id = get_local_id(0), takers = min(seat.team, 16U);
    local const Partial *team = exchange + id - seat.member * seat.spacing;
    EACH(r, ROWS_EACH)
        exchange[r * GROUP + id] = totals[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (seat.member < takers) {
#pragma unroll 1
        for (uint other = seat.member + takers; other < seat.team; other += takers)
            EACH(r, ROWS_EACH)
                totals[r] = combined(totals[r], team[r * GROUP + other * seat.spacing], pass);
        EACH(r, ROWS_EACH)
            exchange[r * GROUP + id] = totals[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(r, ROWS_EACH)
        totals[r] = team[r * GROUP];
#pragma unroll 1
    for (uint other = 1; other < takers; other++)
        EACH(r, ROWS_EACH)
            totals[r] = combined(totals[r], team[r * GROUP + other * seat.spacing], pass);
    barrier(CLK_LOCAL_MEM_FENCE);
}
#endif

/* Takes one vector, whose values are known up to `first_stage`, through a pass, and sets `own` to its partial results.
 * It stores nothing unless it `counts`. */
INLINE void take_vector(PROGRAM_PARAMETERS, const Row *shared, index_t row, index_t column, Point *points, bool counts,
                        Partial *own, int first_stage, int pass) {
    EACH(lane, WIDTH) {
        const int r = ACROSS ? lane : 0;
        EACH(stage, PASSES)
            if (stage >= first_stage && stage <= pass)
                compute(PROGRAM, shared + r, 0, row + r, column + lane - r, points + lane, stage);
        own[r] =
            lane == r ? partial_of(shared + r, points + lane, pass) : extended(own[r], shared + r, points + lane, pass);
    }
    if (counts && pass == PASSES - 1)
        WRITE_VECTOR(PROGRAM, shared, 0, row, column, points);
}

/* Loads and takes the vectors at column, column + stride, ... below `end`, DEPTH at a time. Sums are formed on three
 * levels, so that none is long. */
INLINE void sweep(PROGRAM_PARAMETERS, const Row *shared, index_t row, index_t column, index_t stride, index_t end,
                  Partial *totals, int pass) {
    while (column < end) {
        Partial block[ROWS_EACH];
        EACH(r, ROWS_EACH)
            block[r] = no_partial();
#pragma unroll 1
        for (int steps = 0; steps < 64 && column < end; steps++, column += DEPTH * stride) {
            /* A vector past the end stands in for the first, which spares the loads a branch. */
            index_t at[DEPTH];
            Point points[DEPTH][WIDTH];
            EACH(i, DEPTH) {
                at[i] = column + i * stride < end ? column + i * stride : column;
                LOAD_VECTOR(PROGRAM, 0, row, at[i], points[i]);
            }
            Partial latest[ROWS_EACH], own[ROWS_EACH];
            EACH(i, DEPTH) {
                const bool counts = i == 0 || at[i] != column;
                take_vector(PROGRAM, shared, row, at[i], points[i], counts, own, 0, pass);
                if (counts)
                    EACH(r, ROWS_EACH)
                        latest[r] = i == 0 ? own[r] : appended(latest[r], own[r], pass);
            }
            EACH(r, ROWS_EACH)
                block[r] = combined(block[r], latest[r], pass);
        }
        EACH(r, ROWS_EACH)
            totals[r] = combined(totals[r], block[r], pass);
    }
}
