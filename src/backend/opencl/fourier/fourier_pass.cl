/* One pass of an FFT; see backend/fourier.h. A group takes LINES lines of POINTS points, with a TEAM of work-items for
 * each. The points stay in registers, and go through local memory only from one stage to the next. The first stage
 * reads global memory, and the last writes it. The kernel's body goes on in fourier_fetch.cl and
 * fourier_butterfly.cl, once for each stage, and ends in fourier_finish.cl. */

/* Where local memory is short, the real parts go through it first, and the imaginary ones after them. */
#if PARTS == 1
typedef Complex Cell;
INLINE Cell part_of(Complex z, int part) { return z; }
INLINE Complex with_part(Complex z, int part, Cell cell) { return cell; }
#else
typedef T Cell;
INLINE Cell part_of(Complex z, int part) { return part ? z.y : z.x; }
INLINE Complex with_part(Complex z, int part, Cell cell) { return part ? (Complex)(z.x, cell) : (Complex)(cell, z.y); }
#endif

/* A work-item's place in a stage. Neighbours take neighbouring lines if those lie `across` memory. */
typedef struct Seat {
    uint line, member;
} Seat;

INLINE Seat seat_for(bool across) {
    const uint id = get_local_id(0);
    const Seat seat = {across ? id % LINES : id / TEAM, across ? id / LINES : id % TEAM};
    return seat;
}

INLINE Line line_of(const Pass *pass, Seat seat) { return line_at(pass, (index_t)get_group_id(0) * LINES + seat.line); }

/* A member does every TEAM-th butterfly, and holds the points of its b-th from v[b * radix] on. */
#define EACH_BUTTERFLY(b, j, seat, radix)                                                                              \
    UNROLL for (uint b = 0, j = (seat).member; b < (POINTS / (radix) + TEAM - 1) / TEAM;                               \
                b++, j += TEAM) if ((b + 1) * TEAM <= POINTS / (radix) || j < POINTS / (radix))

/* Multiplies v[r] by root(first + r turns, whole). Few roots are computed, and each factor is a product of at most 7.
 */
INLINE void twiddle(Complex *v, int radix, bool has_first, index_t first, index_t turns, index_t whole) {
    const Complex one = root(turns, whole), four = root(4 * turns, whole);
    Complex factor = one, of_four = four;
    EACH(r, LARGEST_RADIX) {
        if (r % 16 == 0)
            factor = of_four = root(first + r * turns, whole);
        else if (r % 4 == 0)
            factor = of_four = r == 4 && !has_first ? four : times(of_four, four);
        else
            factor = r == 1 && !has_first ? one : times(factor, one);
        if (r < radix && (r || has_first))
            v[r] = times(v[r], factor);
    }
}

/* Of the current stage: its seats, and e^(-2 pi i turns / whole) for a `whole` that divides twice its RADIX. */
#define OWN_SEAT seat_for(STAGE == LAST_STAGE && STAGE > 0 ? STORES_ACROSS : LOADS_ACROSS)
#define KNOWN_ROOT(turns, whole) roots[(turns) % (whole) * (2 * RADIX / (whole))]

kernel GROUPED void fourier(PASS_PARAMETERS) {
    local Cell exchange[LAST_STAGE || FOLDS_AFTER ? LINES * PITCH : 1];
    const Pass pass = GIVEN_PASS;
    Complex v[HELD];
