/* What the kernels of an FFT share: complex numbers, roots of unity, and the way from and to global memory. See
 * backend/fourier.h for pairs and folding. */

typedef JOIN(T, 2) Complex;

typedef struct Pass {
    global const T *real, *imaginary, *before, *after;
    global T *real_result, *imaginary_result;
    index_t lines, inner, spacing, done, given, wanted; /* `spacing` is the length over POINTS */
    T sign, scale, imaginary_scale;
} Pass;

#define PASS_PARAMETERS                                                                                                \
    global const T *real, ulong real_offset, global const T *imaginary, ulong imaginary_offset,                        \
        global const T *before, ulong before_offset, global const T *after, ulong after_offset, global T *real_result, \
        ulong real_result_offset, global T *imaginary_result, ulong imaginary_result_offset, index_t lines,            \
        index_t inner, index_t spacing, index_t done, index_t given, index_t wanted, T sign, T scale,                  \
        T imaginary_scale

/* Sizes that are known to be 1 become constants, and so do the distances between a work-item's points. */
#define GIVEN_PASS                                                                                                     \
    {                                                                                                                  \
        real + real_offset, imaginary + imaginary_offset, before + before_offset, after + after_offset,                \
            real_result + real_result_offset, imaginary_result + imaginary_result_offset, lines,                       \
            HAS_INNER ? inner : 1, IS_ONLY_PASS ? 1 : spacing, FOLLOWS_A_PASS ? done : 1, given, wanted, sign, scale,  \
            imaginary_scale                                                                                            \
    }

INLINE Complex times(Complex a, Complex b) { return (Complex)(mad(a.x, b.x, -a.y * b.y), mad(a.x, b.y, a.y * b.x)); }
INLINE Complex conjugate(Complex a) { return (Complex)(a.x, -a.y); }
INLINE Complex times_i(Complex a) { return (Complex)(-a.y, a.x); }

/* e^(-2 pi i turns / whole), for `turns` up to `whole`. The nearest quarter turn is taken off exactly, in integers, and
 * Taylor's series give the rest. That costs a third of what sinpi and cospi do. */
INLINE Complex root(index_t turns, index_t whole) {
    const T inverse = 1 / (T)whole;
    const uint quarters = (uint)mad((T)turns, 4 * inverse, (T)0.5f);
    const index_t rest = 4 * turns - quarters * whole;
    const T angle = (sizeof rest == 4 ? (T)(int)rest : (T)(long)rest) * (HALF_PI * inverse), square = angle * angle;
    const Complex terms[] = {TERMS}; /* of cos(x) and sin(x) / x, from the highest power down */
    Complex sums = terms[0];
    EACH(k, (int)(sizeof terms / sizeof *terms) - 1)
        sums = mad(sums, (Complex)(square), terms[k + 1]);
    const Complex near = (Complex)(sums.x, -sums.y * angle), turned = quarters & 1 ? -times_i(near) : near;
    return quarters & 2 ? -turned : turned;
}

/* Of a spectrum's element and its mirror image, the even part plus `turn` times the odd one. */
INLINE Complex fold(Complex own, Complex mirrored, Complex turn) {
    return (own + conjugate(mirrored) + times(own - conjugate(mirrored), turn)) * (T)0.5f;
}

typedef struct Line {
    index_t outer, j, inner;
    bool exists;
} Line;

/* One past the last stands for the last, so that no load needs a branch, which would make it wait for the one before.
 */
INLINE Line line_at(const Pass *pass, index_t number) {
    const index_t own = min(number, pass->lines - 1), rest = own / pass->inner;
    const Line line = {rest / pass->spacing, rest % pass->spacing, own % pass->inner, number == own};
    return line;
}

INLINE Complex element_at(const Pass *pass, Line line, index_t index) {
    const index_t first = line.outer * pass->given * pass->inner + line.inner;
    const index_t own = PADS ? min(index, pass->given - 1) : index, at = own * pass->inner;
    Complex x = LOADS_PAIRS ? ((global const Complex *)pass->real + first)[at]
                            : (Complex)((pass->real + first)[at], COMPLEX ? (pass->imaginary + first)[at] : 0);
    if (WEIGHS_BEFORE)
        x = times(x, (Complex)(pass->before[own], (pass->before + pass->given)[own]));
    if (!FOLLOWS_A_PASS && !LOADS_PAIRS)
        x.y *= pass->sign;
    return own == index ? x : (Complex)(0);
}

/* `turn` is the root of `index` for twice the length, if the kernel FOLDS_BEFORE. */
INLINE Complex load(const Pass *pass, Line line, index_t index, Complex turn) {
    const index_t length = pass->spacing * POINTS;
    const Complex x = element_at(pass, line, index);
    if (FOLDS_BEFORE) {
        const Complex ends = index ? (Complex)(1) : (Complex)(HERMITIAN ? 1 : 2, 0);
        return fold(x * ends, element_at(pass, line, length - index) * ends, times_i(turn));
    }
    return HERMITIAN && (index == 0 || 2 * index == length) ? x * (T)0.5f : x;
}

INLINE Complex weighed(const Pass *pass, index_t index, Complex y) {
    const index_t own = CUTS ? min(index, pass->wanted - 1) : index;
    if (SCALES)
        y *= (Complex)(pass->scale, STORES_PAIRS ? pass->scale : pass->imaginary_scale);
    return WEIGHS_AFTER ? times(y, (Complex)(pass->after[own], (pass->after + pass->wanted)[own])) : y;
}

INLINE void store(const Pass *pass, Line line, index_t index, Complex y) {
    const index_t first = line.outer * pass->wanted * pass->inner + line.inner, at = index * pass->inner;
    if (CUTS && index >= pass->wanted)
        return;
    if (STORES_PAIRS)
        ((global Complex *)pass->real_result + first)[at] = y;
    if (STORES_REAL && !STORES_PAIRS)
        (pass->real_result + first)[at] = y.x;
    if (STORES_IMAGINARY)
        (pass->imaginary_result + first)[at] = y.y;
}

/* Stores the real signal's frequency `index`, and with the first the last too. */
INLINE void store_folded(const Pass *pass, Line line, index_t index, Complex own, Complex mirrored, Complex turn) {
    store(pass, line, index, weighed(pass, index, fold(own, mirrored, -times_i(turn))));
    if (index == 0)
        store(pass, line, pass->spacing * POINTS, weighed(pass, 0, (Complex)(own.x - own.y, 0)));
}
