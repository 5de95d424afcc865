/* Stage number STAGE of the kernel in fourier.cl, of RADIX, after stages whose radices multiply to DONE, the last of
 * them EARLIER_RADIX. ROOTS lists the roots of unity of order RADIX. */
{
    const Complex roots[RADIX] = {ROOTS};
    const Seat seat = seat_for(STAGE == LAST_STAGE && STAGE > 0 ? STORES_ACROSS : LOADS_ACROSS);
#if STAGE == 0
    const Line source = line_at(&pass, seat);
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        EACH(r, RADIX)
            v[b * RADIX + r] = load(&pass, source, j + r * (POINTS / RADIX));
    }
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        if (FOLLOWS_A_PASS) {
            const index_t k = source.j % pass.done;
            const Complex common = root(k * j, pass.done * POINTS);
            EACH(r, RADIX)
                v[b * RADIX + r] = times(v[b * RADIX + r], common);
            twiddle(v + b * RADIX, RADIX, k, pass.done * RADIX);
        }
    }
#else
    /* The real parts go first and the imaginary ones after them, which halves the local memory. */
    const Seat earlier = seat_for(LOADS_ACROSS);
    EACH(part, 2) {
        if (part || STAGE > 1)
            barrier(CLK_LOCAL_MEM_FENCE);
        EACH_BUTTERFLY(b, j, earlier, EARLIER_RADIX) {
            const uint done = DONE / EARLIER_RADIX, start = j / done * DONE + j % done;
            EACH(r, EARLIER_RADIX) {
                exchange[place_of(earlier, start + r * done)] =
                    part ? v[b * EARLIER_RADIX + r].y : v[b * EARLIER_RADIX + r].x;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_BUTTERFLY(b, j, seat, RADIX) {
            EACH(r, RADIX) {
                const T value = exchange[place_of(seat, j + r * (POINTS / RADIX))];
                if (part)
                    v[b * RADIX + r].y = value;
                else
                    v[b * RADIX + r].x = value;
            }
        }
    }
    EACH_BUTTERFLY(b, j, seat, RADIX) { twiddle(v + b * RADIX, RADIX, j % DONE, DONE * RADIX); }
#endif
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        if (RADIX % 2)
            odd_butterfly(v + b * RADIX, RADIX, roots);
        else
            even_butterfly(v + b * RADIX, RADIX, roots);
    }
#if STAGE == LAST_STAGE
    const Line target = line_at(&pass, seat);
    const index_t turn = target.j % pass.done, start = (target.j - turn) * POINTS + turn;
    EACH_BUTTERFLY(b, j, seat, RADIX) {
        EACH(r, RADIX)
            store(&pass, target, start, j + r * DONE, v[b * RADIX + r]);
    }
#endif
}

#undef STAGE
#undef RADIX
#undef DONE
#undef ROOTS
#undef EARLIER_RADIX
