/* Gets the points for stage number STAGE, of RADIX, and multiplies them by their twiddle factors. The radices before it
 * multiply to DONE, and the last of them is EARLIER_RADIX. ROOTS lists the roots of unity of twice the radix.
 *
 * In local memory, each DONE points of a line take BLOCK cells; the gap spreads strided writes over the banks. */
{
    const Seat seat = OWN_SEAT;
#if STAGE == 0
    const Complex roots[] = {ROOTS};
    const Line line = line_of(&pass, seat);
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        const index_t first = line.j + j * pass.spacing;
        const Complex turn = root(first, 2 * POINTS * pass.spacing);
        EACH(r, RADIX) {
            v[b * RADIX + r] = load(&pass, line, first + r * (POINTS / RADIX) * pass.spacing,
                                    r ? times(turn, KNOWN_ROOT(r, 2 * RADIX)) : turn);
        }
    }
    const index_t k = line.j % pass.done;
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        if (FOLLOWS_A_PASS)
            twiddle(v + b * RADIX, RADIX, true, k * j, k * (POINTS / RADIX), pass.done * POINTS);
    }
#else
    const Seat earlier = seat_for(LOADS_ACROSS);
    EACH(part, PARTS) {
        if (part || STAGE > 1)
            barrier(CLK_LOCAL_MEM_FENCE);
        EACH_BUTTERFLY(b, j, earlier, EARLIER_RADIX) {
            const uint done = DONE / EARLIER_RADIX;
            local Cell *first = exchange + (earlier.line * PITCH + j / done * BLOCK + j % done);
            EACH(r, EARLIER_RADIX)
                first[r * done] = part_of(v[b * EARLIER_RADIX + r], part);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_BUTTERFLY(b, j, seat, RADIX) {
            local const Cell *first = exchange + (seat.line * PITCH + j + j / DONE * (BLOCK - DONE));
            EACH(r, RADIX)
                v[b * RADIX + r] = with_part(v[b * RADIX + r], part, first[r * (POINTS / RADIX / DONE * BLOCK)]);
        }
    }
    EACH_BUTTERFLY(b, j, seat, RADIX) { twiddle(v + b * RADIX, RADIX, false, 0, j % DONE, DONE * RADIX); }
#endif
}
