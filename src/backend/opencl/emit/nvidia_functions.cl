/* Scalar functions that are much faster than NVIDIA's own, or than their rows of the function table. The polynomials
 * interpolate at Chebyshev nodes, and list their highest term first. */

#define POLYNOMIAL(value, x, terms)                                                                                    \
    value = terms[0];                                                                                                  \
    EACH(i, (int)(sizeof terms / sizeof *terms) - 1)                                                                   \
    value = fma(value, x, terms[i + 1])

/* Within one last place. The result must not be subnormal, unless 0 will do. */
INLINE float quick_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* With r = 1 / (a + 2) and u = a r, erfc(a) = exp(-a^2) r (2 + u Q(u)). `excess` is what rounding takes from the
 * exponent, which would otherwise spoil the tail. */
INLINE float own_erfc_f32(float x, float unused) {
    const float terms[] = {-0.0559377711f, 0.0905527151f, 0.051487312f, -0.0260396862f, -0.179349597f,
                           -0.199630005f,  0.423537181f,  0.972962222f, -2.51351665f};
    const float a = fabs(x) > 10.1f ? 10.1f : fabs(x), r = quick_reciprocal(a + 2), u = a * r;
    const float square = a * a, exponent = square * M_LOG2E_F;
    const float excess = fma(exponent, 1.9046542e-9f, fma(-exponent, M_LN2_F, square) + fma(a, a, -square));
    float q, power;
    POLYNOMIAL(q, u, terms);
    asm("ex2.approx.f32 %0, %1;" : "=f"(power) : "f"(-exponent));
    const float tail = fma(q, u, 2.0f) * fma(-r, excess, r) * power;
    return x < 0 ? 2 - tail : tail;
}

/* With u = a / (a + 4), erfc(a) = exp(-a^2) (1 + u Q(u - 1/2)) / (1 + 2a). */
INLINE double own_erfc_f64(double x, double unused) {
    const double terms[] = {-0.013794642926546068, 0.003931300480265287, 0.05121184294703218, -0.014502622739864494,
                            -0.10120836188070088,  0.07202015034474787,  0.15143714150215032, -0.2598931782746239,
                            -0.070006039262136,    0.6519767272594181,   -0.7340581267690055, -0.40893223727918115,
                            2.780834259914578,     -5.537037003071504,   7.5259605075346006,  -8.008123666536749,
                            7.003512552889158,     -5.1183813330190295,  3.1039671005498706,  -1.4904649418644744,
                            0.46599023725110506};
    const double a = fabs(x) > 27.3 ? 27.3 : fabs(x), line = fma(a, 2.0, 1.0), both = 1 / ((a + 4) * line);
    const double u = a * line * both, r = (a + 4) * both, square = a * a;
    double q;
    POLYNOMIAL(q, u - 0.5, terms);
    const double tail = fma(q, u, 1.0) * fma(-r, fma(a, a, -square), r) * exp(-square);
    return x < 0 ? 2 - tail : tail;
}

INLINE float own_atan_f32(float x, float unused) {
    const float terms[] = {-0.00238699732f, 0.0135077714f, -0.035871539f, 0.0625016944f, -0.0865688043f,
                           0.110337641f,    -0.142785687f, 0.199997393f,  -0.333333317f};
    const float a = fabs(x), t = a > 1 ? quick_reciprocal(a) : a;
    float q;
    POLYNOMIAL(q, t * t, terms);
    const float angle = fma(q * (t * t), t, t);
    return copysign(a > 1 ? M_PI_2_F - angle : angle, x);
}

INLINE float own_sinh_f32(float x, float unused) {
    const float terms[] = {2.80628026e-06f, 0.00019838102f, 0.00833333968f, 0.166666666f};
    const bool is_large = fabs(x) > 64; /* exp overflows before sinh does */
    const float a = fabs(x), power = exp(is_large ? a - 32 : a);
    float q;
    POLYNOMIAL(q, a * a, terms);
    const float far = fma(power, is_large ? 3.94814801e13f : 0.5f, -0.5f * quick_reciprocal(power));
    return copysign(a < 1 ? fma(q * (a * a), a, a) : far, x);
}

INLINE float own_atanh_f32(float x, float unused) {
    return copysign(0.5f * log1p(2 * fabs(x) * quick_reciprocal(1 - fabs(x))), x);
}

/* TN__PHILOX_BODY, in words of 32 bits. */
INLINE ulong own_random_bits_u64(ulong key, ulong counter) {
    uint x0 = counter, x1 = counter >> 32, x2 = 0, x3 = 0;
    EACH(turn, 10) {
        const ulong product0 = (ulong)x0 * 0xd2511f53U, product2 = (ulong)x2 * 0xcd9e8d57U;
        x0 = (uint)(product2 >> 32) ^ x1 ^ ((uint)key + turn * 0x9e3779b9U);
        x2 = (uint)(product0 >> 32) ^ x3 ^ ((uint)(key >> 32) + turn * 0xbb67ae85U);
        x1 = product2, x3 = product0;
    }
    return upsample(x1, x0);
}
