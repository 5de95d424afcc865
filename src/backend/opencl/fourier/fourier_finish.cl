/* Stores the points of the last stage. */
{
    const Seat seat = OWN_SEAT;
    const Line line = line_of(&pass, seat);
#if FOLDS_AFTER
    /* Each point needs its mirror image, which another member holds. */
    const Complex roots[] = {ROOTS};
    local Complex *points = exchange + seat.line * PITCH;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        EACH(r, RADIX)
            (points + j)[r * DONE] = v[b * RADIX + r];
        if (j == 0)
            points[POINTS] = v[0];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        const Complex turn = root(j, 2 * POINTS);
        if (line.exists) {
            EACH(r, RADIX) {
                store_folded(&pass, line, j + r * DONE, v[b * RADIX + r], (points + (POINTS - j))[-r * DONE],
                             r ? times(turn, KNOWN_ROOT(r, 2 * RADIX)) : turn);
            }
        }
    }
#else
    const index_t k = line.j % pass.done, start = (line.j - k) * POINTS + k;
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        const index_t first = start + j * pass.done;
        EACH(r, RADIX)
            v[b * RADIX + r] = weighed(&pass, first + r * DONE * pass.done, v[b * RADIX + r]);
        if (line.exists) {
            EACH(r, RADIX)
                store(&pass, line, first + r * DONE * pass.done, v[b * RADIX + r]);
        }
    }
#endif
}
