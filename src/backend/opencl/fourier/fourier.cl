/* One pass of an FFT; see backend/fourier.h. A group takes LINES lines of POINTS points, with a TEAM of work-items for
 * each. The points stay in registers, and go through local memory only from one stage to the next. The first stage
 * reads global memory, and the last writes it. The kernel's body goes on in fourier_stage.cl, once for each stage. */

typedef JOIN(T, 2) Complex;

typedef struct Pass {
    global const T *real, *imaginary, *before, *after;
    global T *real_result, *imaginary_result;
    index_t lines, inner, spacing, done, given, wanted; /* `spacing` is the length over POINTS */
    T sign, scale, imaginary_scale;
} Pass;

/* A work-item's place in a stage. Neighbours take neighbouring lines if those lie `across` memory. */
typedef struct Seat {
    uint line, member;
} Seat;

INLINE Seat seat_for(bool across) {
    const uint id = get_local_id(0);
    const Seat seat = {across ? id % LINES : id / TEAM, across ? id / LINES : id % TEAM};
    return seat;
}

typedef struct Line {
    index_t outer, j, inner;
    bool exists;
} Line;

INLINE Line line_at(const Pass *pass, Seat seat) {
    const index_t number = (index_t)get_group_id(0) * LINES + seat.line, rest = number / pass->inner;
    const Line line = {rest / pass->spacing, rest % pass->spacing, number % pass->inner, number < pass->lines};
    return line;
}

INLINE Complex times(Complex a, Complex b) { return (Complex)(mad(a.x, b.x, -a.y * b.y), mad(a.x, b.y, a.y * b.x)); }

/* e^(-2 pi i turns / whole) */
INLINE Complex root(index_t turns, index_t whole) {
    const T half_turns = (T)turns * ((T)2 / (T)whole);
    return (Complex)(cospi(half_turns), -sinpi(half_turns));
}

INLINE Complex load(const Pass *pass, Line line, uint point) {
    const index_t index = line.j + point * pass->spacing;
    const index_t element = (line.outer * pass->given + index) * pass->inner + line.inner;
    if (!line.exists || index >= pass->given)
        return (Complex)(0);
    Complex x = (Complex)(pass->real[element], COMPLEX ? pass->imaginary[element] : 0);
    if (WEIGHS_BEFORE)
        x = times(x, (Complex)(pass->before[index], pass->before[pass->given + index]));
    if (HERMITIAN && (index == 0 || 2 * index == pass->spacing * POINTS))
        x *= (T)0.5f;
    return (Complex)(x.x, x.y * pass->sign);
}

/* `start` is the index of the line's point 0. */
INLINE void store(const Pass *pass, Line line, index_t start, uint point, Complex y) {
    const index_t index = start + point * pass->done;
    const index_t element = (line.outer * pass->wanted + index) * pass->inner + line.inner;
    if (!line.exists || index >= pass->wanted)
        return;
    y *= (Complex)(pass->scale, pass->imaginary_scale);
    if (WEIGHS_AFTER)
        y = times(y, (Complex)(pass->after[index], pass->after[pass->wanted + index]));
    if (STORES_REAL)
        pass->real_result[element] = y.x;
    if (STORES_IMAGINARY)
        pass->imaginary_result[element] = y.y;
}

/* A gap after each 32 points spreads a stage's strided writes over the banks. */
INLINE uint place_of(Seat seat, uint point) { return seat.line * PITCH + point + point / 32; }

/* The next three are called with a constant radix, so their loops unroll to its size and `v` stays in registers.
 * `roots` has the roots of unity of that order. */
#define EACH_BELOW(i, count, most)                                                                                     \
    EACH(i, most)                                                                                                      \
        if (i < (count))

INLINE void even_butterfly(Complex *v, int radix, const Complex *roots) {
    EACH(level, 4) {
        const int done = 1 << level;
        Complex next[16];
        EACH_BELOW(j, done < radix ? radix / 2 : 0, 8) {
            const int k = j % done, turns = k * radix / (2 * done);
            Complex b = v[j + radix / 2];
            if (turns)
                b = 4 * turns == radix ? (Complex)(b.y, -b.x) : times(b, roots[turns]);
            next[2 * j - k] = v[j] + b;
            next[2 * j - k + done] = v[j] - b;
        }
        EACH_BELOW(r, done < radix ? radix : 0, 16) v[r] = next[r];
    }
}

/* Frequencies k and radix - k share the sums and the differences of opposite points. */
INLINE void odd_butterfly(Complex *v, int radix, const Complex *roots) {
    Complex sums[6], differences[6], first = v[0];
    EACH_BELOW(j, radix / 2, 6) {
        sums[j] = v[j + 1] + v[radix - 1 - j];
        differences[j] = v[j + 1] - v[radix - 1 - j];
        v[0] += sums[j];
    }
    EACH_BELOW(k, radix / 2, 6) {
        Complex even = first, odd = (Complex)(0);
        EACH_BELOW(j, radix / 2, 6) {
            even = mad(sums[j], roots[(j + 1) * (k + 1) % radix].xx, even);
            odd = mad(differences[j], roots[(j + 1) * (k + 1) % radix].yy, odd);
        }
        v[k + 1] = (Complex)(even.x - odd.y, even.y + odd.x);
        v[radix - 1 - k] = (Complex)(even.x + odd.y, even.y - odd.x);
    }
}

/* Multiplies v[r] by root(turns * r, whole). Two roots are computed, and each factor is a product of at most six. */
INLINE void twiddle(Complex *v, int radix, index_t turns, index_t whole) {
    Complex factors[16];
    EACH_BELOW(r, radix, 16) {
        if (r == 1 || r == 4)
            factors[r] = root(r * turns, whole);
        else if (r > 1)
            factors[r] = r % 4 ? times(factors[r - 1], factors[1]) : times(factors[r - 4], factors[4]);
        if (r)
            v[r] = times(v[r], factors[r]);
    }
}

/* A member does every TEAM-th butterfly, and holds the points of its b-th from v[b * radix] on. */
#define EACH_BUTTERFLY(b, j, seat, radix)                                                                              \
    UNROLL for (uint b = 0, j = (seat).member; b < (POINTS / (radix) + TEAM - 1) / TEAM;                               \
                b++, j += TEAM) if (POINTS / (radix) % TEAM == 0 || j < POINTS / (radix))

kernel GROUPED void fourier(global const T *real, ulong real_offset, global const T *imaginary, ulong imaginary_offset,
                            global const T *before, ulong before_offset, global const T *after, ulong after_offset,
                            global T *real_result, ulong real_result_offset, global T *imaginary_result,
                            ulong imaginary_result_offset, index_t lines, index_t inner, index_t spacing, index_t done,
                            index_t given, index_t wanted, T sign, T scale, T imaginary_scale) {
    local T exchange[LAST_STAGE ? LINES * PITCH : 1];
    const Pass pass = {real + real_offset,
                       imaginary + imaginary_offset,
                       before + before_offset,
                       after + after_offset,
                       real_result + real_result_offset,
                       imaginary_result + imaginary_result_offset,
                       lines,
                       inner,
                       spacing,
                       done,
                       given,
                       wanted,
                       sign,
                       scale,
                       imaginary_scale};
    Complex v[HELD];
