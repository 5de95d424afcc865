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

INLINE double own_sinh_f64(double x, double unused) {
    const bool is_large = fabs(x) > 80;
    const double gain = expm1(is_large ? fabs(x) - 32 : fabs(x));
    return copysign(is_large ? gain * 39481480091340.34 : 0.5 * (gain + gain / (gain + 1)), x);
}

/* Beyond 1/2, asin(a) = pi / 2 - 2 asin(sqrt((1 - a) / 2)). */
INLINE double own_asin_f64(double x, double unused) {
    const double terms[] = {0.028757851367421566, -0.014851887071247204, 0.01740087944269402,  0.005457506718640358,
                            0.01032281435018578,  0.011479177415184906,  0.013971212973552933, 0.017352392720869973,
                            0.02237217294214989,  0.030381944138531247,  0.04464285714635543,  0.07499999999998433,
                            0.16666666666666669};
    const double a = fabs(x), rest = fma(a, -0.5, 0.5), root = sqrt(rest);
    const double square = a < 0.5 ? a * a : rest, z = a < 0.5 ? a : root;
    double q;
    POLYNOMIAL(q, square, terms);
    const double angle = fma(q * square, z, z);
    return copysign(a < 0.5 ? angle : fma(angle, -2, M_PI_2) + 6.123233995736766e-17, x);
}

INLINE float own_asinh_f32(float x, float unused) {
    const float a = fabs(x);
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fma(a, a, 1.0f)));
    const bool is_large = a > 0x1p24f;
    const float gain = is_large ? a : fma(a, a * quick_reciprocal(1 + root), a);
    return copysign(log1p(gain) + (is_large ? M_LN2_F : 0), x);
}

INLINE float own_atanh_f32(float x, float unused) {
    return copysign(0.5f * log1p(2 * fabs(x) * quick_reciprocal(1 - fabs(x))), x);
}

/* The two steps of a normal deviate that round exactly. Their operands are far from the ends of the range, for which
 * the driver's own division and root branch. */
INLINE float own_log_ratio_f32(float x, float unused) {
    float m = as_float((as_uint(x) & 0x007fffff) | 0x3f000000);
    m = m < 0.7071067811865476f ? 2 * m : m;
    float r = quick_reciprocal(m + 1);
    r = fma(r, fma(-(m + 1), r, 1.0f), r);
    const float s = (m - 1) * r;
    return fma(fma(-(m + 1), s, m - 1), r, s);
}

INLINE float own_exact_sqrt_f32(float x, float unused) {
    float r;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(fmax(x, FLT_MIN)));
    const float root = x * r;
    return fma(fma(-root, root, x), 0.5f * r, root);
}

/* The low and the high word. Left to the compiler, the high one gets a needless addition. */
INLINE uint2 wide_product(uint a, uint b) {
    uint low, high;
    asm("{ .reg .b64 both; mul.wide.u32 both, %2, %3; mov.b64 {%0, %1}, both; }"
        : "=r"(low), "=r"(high)
        : "r"(a), "r"(b));
    return (uint2)(low, high);
}

/* TN__PHILOX_BODY, in words of 32 bits. */
INLINE ulong own_random_bits_u64(ulong key, ulong counter) {
    uint x0 = counter, x1 = counter >> 32, x2 = 0, x3 = 0;
    EACH(turn, 10) {
        const uint2 product0 = wide_product(x0, 0xd2511f53U), product2 = turn ? wide_product(x2, 0xcd9e8d57U) : 0;
        x0 = product2.y ^ x1 ^ ((uint)key + turn * 0x9e3779b9U);
        x2 = product0.y ^ x3 ^ ((uint)(key >> 32) + turn * 0xbb67ae85U);
        x1 = product2.x, x3 = product0.x;
    }
    return upsample(x1, x0);
}
