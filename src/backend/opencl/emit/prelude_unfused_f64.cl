/* Follows prelude_f64.cl with TN__CL_UNFUSED_F64.
 *
 * In f64, Mesa's fmod, sin, cos and tan count on fma to reduce their arguments, and on llvmpipe it rounds twice. */

/* Long division: it takes away the largest multiple of b by a power of two, and each such difference is exact. */
INLINE double exact_fmod(double a, double b) {
    if (!isfinite(a) || isnan(b) || b == 0)
        return NAN;
    const double divisor = fabs(b);
    double rest = fabs(a), multiple = divisor;
    while (2 * multiple <= rest)
        multiple *= 2;
    while (rest >= divisor) {
        rest -= rest >= multiple ? multiple : 0;
        multiple /= 2;
    }
    return copysign(rest, a);
}

/* In binary, with the point after the first word. */
constant ulong two_over_pi[] = {0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
                                0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
                                0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
                                0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
                                0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/* What is left of x after the nearest number of right angles, whose last two bits go to `quarters`. As in the method of
 * Payne and Hanek (1983), only 192 bits of 2 / pi matter: earlier ones give whole turns. */
INLINE double reduced_angle(double x, uint *quarters) {
    *quarters = 0;
    if (fabs(x) < 0.75 || !isfinite(x))
        return x;
    const ulong digits = (as_ulong(x) & ((1UL << 52) - 1)) | 1UL << 52;
    const uint first = (as_ulong(x) >> 52 & 0x7ff) - 1075 + 62, shift = first % 64;
    ulong window[3];
    EACH(i, 3)
        window[i] = two_over_pi[first / 64 + i] << shift | two_over_pi[first / 64 + i + 1] >> 1 >> (63 - shift);
    const ulong carried = mul_hi(digits, window[2]), middle = digits * window[1] + carried;
    const ulong top = digits * window[0] + mul_hi(digits, window[1]) + (middle < carried);

    const bool is_past_half = top >> 61 & 1;
    const ulong flip = is_past_half ? ULONG_MAX : 0;
    const ulong high = (top << 2 | middle >> 62) ^ flip, low = (middle << 2 | digits * window[2] >> 62) ^ flip;
    const double rest = ((double)high * 0x1p-64 + (double)low * 0x1p-128) * M_PI_2;
    const uint count = (uint)(top >> 62) + is_past_half;
    *quarters = x < 0 ? 0 - count : count;
    return is_past_half == (x < 0) ? rest : -rest;
}

/* The sine of x and `more` right angles. */
INLINE double turned_sin(double x, uint more) {
    uint quarters;
    const double rest = reduced_angle(x, &quarters);
    quarters += more;
    const double value = quarters & 1 ? cos(rest) : sin(rest);
    return quarters & 2 ? -value : value;
}

INLINE double reduced_tan(double x) {
    uint quarters;
    const double value = tan(reduced_angle(x, &quarters));
    return quarters & 1 ? -1 / value : value;
}

/* The same bodies are compiled for f32, which is right as it is. */
#define IN_F64(x, own, usual) (sizeof(x) == sizeof(double) ? (own) : (usual))
#undef fmod
#define fmod(a, b) exact_fmod(a, b)
#define sin(x) IN_F64(x, turned_sin(x, 0), sin(x))
#define cos(x) IN_F64(x, turned_sin(x, 1), cos(x))
#define tan(x) IN_F64(x, reduced_tan(x), tan(x))
