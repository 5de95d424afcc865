/* Several passes over each row, as in softmax. Each work-item loads HELD vectors once, and keeps their values in
 * registers from pass to pass. With LONG_ROWS a row has more than that, and each pass loads the rest again, which a
 * cache then mostly serves. */

kernel GROUPED void rowwise(PROGRAM_PARAMETERS) {
    local Partial exchange[EXCHANGE_SIZE];
    const Seat seat = take_seat(PROGRAM);
    const index_t first = seat.member * COLUMNS_EACH, stride = seat.team * COLUMNS_EACH;
    const index_t end = seat.active ? columns : 0;

    /* A vector past the end stands in for the row's first, which spares the loads a branch. */
    Point points[HELD][WIDTH];
    UNROLL for (int i = 0; i < HELD; i++)
        JOIN(load, WIDTH)(PROGRAM, 0, seat.row, first + i * stride < end ? first + i * stride : 0, points[i]);
    Row shared[ROWS_EACH];
    EACH_ROW(r) shared[r] = row_at(PROGRAM, 0, seat.row + r);

    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        Partial totals[ROWS_EACH];
        EACH_ROW(r) totals[r] = no_partial();
#if LONG_ROWS
        sweep(PROGRAM, shared, seat.row, first + HELD * stride, stride, end, totals, pass);
#endif
        UNROLL for (int i = 0; i < HELD; i++) {
            const bool counts = first + i * stride < end;
            take_vector(PROGRAM, shared, seat.row, counts ? first + i * stride : 0, points[i], counts, totals, pass, pass);
        }
        if (pass < REDUCING_PASSES) {
            team_total(seat, exchange, totals, pass);
            EACH_ROW(r) end_pass(PROGRAM, shared + r, seat.row + r, totals[r], pass);
        }
    }
    if (seat.active && seat.member == 0)
        EACH_ROW(r) write_row(PROGRAM, shared + r, seat.row + r);
}
