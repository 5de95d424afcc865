/* Several passes over each row, as in softmax. Each work-item loads HELD vectors once, and keeps their values in
 * registers from pass to pass. With LONG_ROWS a row has more than that, and each pass loads the rest again, which a
 * cache then mostly serves. So it does, with RELOADS, the values that RELOAD copies. */

typedef struct {
    Partial exchange[EXCHANGE_SIZE];
} Room;

INLINE void run_group(PROGRAM_PARAMETERS, index_t group, local Room *room) {
    const Seat seat = take_seat(PROGRAM, group);
    const index_t first = seat.member * COLUMNS_EACH, stride = seat.team * COLUMNS_EACH;
    const index_t end = seat.active ? columns : 0;

    /* A vector past the end stands in for the row's first, which spares the loads a branch. The first FILLED are
     * never past it. */
#define HOLDS(i) ((i) < FILLED || first + (i)*stride < end)
#define COLUMN(i) (HOLDS(i) ? first + (i)*stride : 0)
    Point points[HELD][WIDTH];
    EACH(i, HELD)
        LOAD_VECTOR(PROGRAM, 0, seat.row, COLUMN(i), points[i]);
    Row shared[ROWS_EACH];
    EACH(r, ROWS_EACH)
        shared[r] = row_at(PROGRAM, 0, seat.row + r);

    EACH(pass, PASSES) {
        Partial totals[ROWS_EACH], own[ROWS_EACH];
        EACH(r, ROWS_EACH)
            totals[r] = no_partial();
#if LONG_ROWS
        sweep(PROGRAM, shared, seat.row, first + HELD * stride, stride, end, totals, pass);
#endif
#if RELOADS
        if (pass)
            EACH(i, HELD) {
                const index_t column = COLUMN(i);
                Point fresh[WIDTH];
                LOAD_VECTOR(PROGRAM, 0, seat.row, column, fresh);
                EACH(lane, WIDTH) {
                    const int r = ACROSS ? lane : 0;
                    compute(PROGRAM, shared + r, 0, seat.row + r, column + lane - r, fresh + lane, 0);
                    RELOAD(points[i][lane], fresh[lane])
                }
            }
#endif
        /* A team past the last row has no totals, and an index made of those would raise a false fault. */
        const bool computes = seat.active || !TAKES_INDICES;
        if (computes)
            EACH(i, HELD) {
                take_vector(PROGRAM, shared, seat.row, COLUMN(i), points[i], HOLDS(i) && seat.active, own, pass, pass);
                if (HOLDS(i))
                    EACH(r, ROWS_EACH)
                        totals[r] = combined(totals[r], own[r], pass);
            }
#if PREFETCHES
        if (pass == 0 && seat.row + rows_ahead < rows)
#pragma unroll 1
            for (index_t column = seat.member * LINE_COLUMNS; column < end; column += seat.team * LINE_COLUMNS)
                prefetch_point(PROGRAM, 0, seat.row + rows_ahead, column);
#endif
        if (pass < REDUCING_PASSES) {
            team_total(seat, room->exchange, totals, pass);
            if (computes && (pass < PASSES - 1 || seat.member == 0))
                EACH(r, ROWS_EACH)
                    end_pass(PROGRAM, shared + r, seat.row + r, totals[r], pass);
        }
    }
    if (seat.active && seat.member == 0)
        EACH(r, ROWS_EACH)
            write_row(PROGRAM, shared + r, seat.row + r);
}

#ifndef IN_JOINT
kernel GROUPED void rowwise(KERNEL_PARAMETERS) {
    UNPACK;
    local Room room;
    run_group(PROGRAM, get_group_id(0), &room);
}
#endif
