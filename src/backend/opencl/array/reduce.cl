/* Reductions in one pass. With SPLIT, several groups share each row, and leave partial results. These are combined in a
 * fixed order: by a second kernel, or with WARP by the group that finishes last. */

INLINE void finish_rows(PROGRAM_PARAMETERS, Seat seat, Row *shared, const Partial *totals) {
    if (seat.active && seat.member == 0)
        EACH(r, ROWS_EACH) {
            end_pass(PROGRAM, shared + r, seat.row + r, totals[r], 0);
            write_row(PROGRAM, shared + r, seat.row + r);
        }
}

/* Neighbouring work-items have neighbouring places. */
INLINE index_t place_of_partial(PROGRAM_PARAMETERS, Seat seat, index_t split, int r) {
    return (split * ROWS_EACH + r) * (rows / ROWS_EACH) + seat.row / ROWS_EACH;
}

INLINE void join_splits(PROGRAM_PARAMETERS, Seat seat, Row *shared, global const Partial *partials,
                        local Partial *exchange) {
    Partial totals[ROWS_EACH];
    EACH(r, ROWS_EACH)
        totals[r] = no_partial();
#pragma unroll 4
    for (index_t split = seat.member; split < splits; split += seat.team)
        EACH(r, ROWS_EACH)
            totals[r] = combined(totals[r], partials[place_of_partial(PROGRAM, seat, split, r)], 0);
    team_total(seat, exchange, totals, 0);
    finish_rows(PROGRAM, seat, shared, totals);
}

#ifdef STAGING
struct Visitor {
    Row shared;
    Partial total, block;
    uint count;
};

INLINE void visit(PROGRAM_PARAMETERS, Visitor *visitor, index_t column, product_t product) {
    Point point;
    load1(PROGRAM, 0, 0, column, &point);
    point.product = product;
    Partial own;
    take_vector(PROGRAM, &visitor->shared, 0, column, &point, true, &own, 0, 0);
    visitor->block = combined(visitor->block, own, 0);
    if (++visitor->count % 256 == 0) {
        visitor->total = combined(visitor->total, visitor->block, 0);
        visitor->block = no_partial();
    }
}
#endif

kernel GROUPED void reduce(KERNEL_PARAMETERS
#if SPLIT
                           ,
                           global char *scratch, ulong offset, global uint *counters, ulong counters_offset
#endif
) {
    UNPACK;
    local Partial exchange[EXCHANGE_SIZE];
    const Seat seat = take_seat(PROGRAM, get_group_id(ROW_AXIS));
    const index_t split = get_group_id(1 - ROW_AXIS);
    Row shared[ROWS_EACH];
    Partial totals[ROWS_EACH];
    EACH(r, ROWS_EACH) {
        shared[r] = row_at(PROGRAM, 0, seat.row + r);
        totals[r] = no_partial();
    }

#ifdef STAGING
    local product_t staging[STAGING];
    Visitor visitor = {shared[0], no_partial(), no_partial(), 0};
    walk(PROGRAM, &visitor, staging);
    totals[0] = combined(visitor.total, visitor.block, 0);
#else
    const index_t worker = split * seat.team + seat.member, workers = splits * seat.team;
    const index_t end = columns / COLUMNS_EACH * COLUMNS_EACH;
    sweep(PROGRAM, shared, seat.row, worker * COLUMNS_EACH, workers * COLUMNS_EACH, seat.active ? end : 0, totals, 0);
#if COLUMNS_EACH > 1
#pragma unroll 1
    for (index_t odd = end + worker; seat.active && odd < columns; odd += workers) {
        Point point;
        load1(PROGRAM, 0, seat.row, odd, &point);
        compute(PROGRAM, shared, 0, seat.row, odd, &point, 0);
        totals[0] = combined(totals[0], partial_of(shared, &point, 0), 0);
        write1(PROGRAM, shared, 0, seat.row, odd, &point);
    }
#endif
#endif
    team_total(seat, exchange, totals, 0);

#if SPLIT
    RESOLVE(scratch);
    global Partial *partials = (global Partial *)(scratch + offset);
    if (seat.active && seat.member == 0)
        EACH(r, ROWS_EACH)
            partials[place_of_partial(PROGRAM, seat, split, r)] = totals[r];
#if WARP
    local uint earlier;
    RESOLVE(counters);
    if (arrives_last(counters + counters_offset + get_group_id(ROW_AXIS), splits, &earlier))
        join_splits(PROGRAM, seat, shared, partials, exchange);
#endif
#else
    finish_rows(PROGRAM, seat, shared, totals);
#endif
}

#if SPLIT && !WARP
kernel GROUPED void join(KERNEL_PARAMETERS, global const char *scratch, ulong offset) {
    UNPACK;
    local Partial exchange[EXCHANGE_SIZE];
    const Seat seat = take_seat(PROGRAM, get_group_id(ROW_AXIS));
    Row shared[ROWS_EACH];
    EACH(r, ROWS_EACH)
        shared[r] = row_at(PROGRAM, 0, seat.row + r);
    RESOLVE(scratch);
    join_splits(PROGRAM, seat, shared, (global const Partial *)(scratch + offset), exchange);
}
#endif
