/* The bodies of the rows of function_table.h that make random numbers. Stored seeds depend on their bits.
 *
 * A device's own logarithm and sine differ in the last bits, so these are series in exactly rounded operations. OpenCL
 * lets f32 division and square roots be off by three last places too, but not fma, which corrects them here. */
#ifndef TN_BASE_FUNCTION_RANDOM_H
#define TN_BASE_FUNCTION_RANDOM_H

/* Whether division and square roots of T need no correction, as in C. */
#ifndef TN__ROUNDS_EXACTLY
#define TN__ROUNDS_EXACTLY 1
#endif

/* The low half of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) with key `a` and counter `b`, both u64. Shifts
 * by 32 are written as two, because a body is also compiled for 32 bits. */
#define TN__PHILOX_BODY                                                                                                \
    T low = 0xffffffffU;                                                                                               \
    T key0 = a & low;                                                                                                  \
    T key1 = a >> 16 >> 16;                                                                                            \
    T x0 = b & low;                                                                                                    \
    T x1 = b >> 16 >> 16;                                                                                              \
    T x2 = 0;                                                                                                          \
    T x3 = 0;                                                                                                          \
    for (int turn = 0; turn < 10; turn++) {                                                                            \
        T product0 = x0 * 0xd2511f53U;                                                                                 \
        T product2 = x2 * 0xcd9e8d57U;                                                                                 \
        x0 = (product2 >> 16 >> 16) ^ x1 ^ key0;                                                                       \
        x1 = product2 & low;                                                                                           \
        x2 = (product0 >> 16 >> 16) ^ x3 ^ key1;                                                                       \
        x3 = product0 & low;                                                                                           \
        key0 = (key0 + 0x9e3779b9U) & low;                                                                             \
        key1 = (key1 + 0xbb67ae85U) & low;                                                                             \
    }                                                                                                                  \
    return x1 << 16 << 16 | x0;

/* Declares the m between sqrt(1/2) and sqrt(2), and the exponent, with a = m 2^exponent. */
#define TN__SPLIT_NEAR_ONE                                                                                             \
    int exponent;                                                                                                      \
    T m = frexp(a, &exponent);                                                                                         \
    if (m < K(0.7071067811865476)) {                                                                                   \
        m *= 2;                                                                                                        \
        exponent--;                                                                                                    \
    }

/* A little over half a last place of an f32, so that adding it rounds to the neighbour. */
#define TN__NUDGE(x) (fabs(x) * K(0x1.01p-24))

/* s = (m - 1) / (m + 1), for which log(m) = 2 (s + s^3 / 3 + s^5 / 5 + ...). After a step of Newton's method, the
 * rounded quotient is s or its neighbour: the one that leaves the smaller remainder. */
#define TN__LOG_RATIO_BODY                                                                                             \
    TN__SPLIT_NEAR_ONE                                                                                                 \
    T s = (m - 1) / (m + 1);                                                                                           \
    if (TN__ROUNDS_EXACTLY)                                                                                            \
        return s;                                                                                                      \
    s += fma(-s, m + 1, m - 1) / (m + 1);                                                                              \
    T rest = fma(-s, m + 1, m - 1);                                                                                    \
    T neighbour = s + copysign(TN__NUDGE(s), rest);                                                                    \
    return fabs(fma(-neighbour, m + 1, m - 1)) < fabs(rest) ? neighbour : s;

/* -2 log(a) for `a` in (0, 1], given its s as `b`. The terms that f32 needs are written out, so that the compiler
 * divides and the device does not. */
#define TN__SQUARED_RADIUS_BODY                                                                                        \
    TN__SPLIT_NEAR_ONE                                                                                                 \
    T series = 0;                                                                                                      \
    for (int k = 21; sizeof(T) == 8 && k > 9; k -= 2)                                                                  \
        series = series * (b * b) + 1 / (T)k;                                                                          \
    series = series * (b * b) + K(1.0) / 9;                                                                            \
    series = series * (b * b) + K(1.0) / 7;                                                                            \
    series = series * (b * b) + K(1.0) / 5;                                                                            \
    series = series * (b * b) + K(1.0) / 3;                                                                            \
    series = series * (b * b) + 1;                                                                                     \
    return fabs(4 * b * series + (T)exponent * K(1.3862943611198906));

/* The rounded root of 0, or of a number far from underflow. After a step of Newton's method it passes Tuckerman's
 * test, below * root < a <= root * above, or else its neighbour on that side does. */
#define TN__EXACT_SQRT_BODY                                                                                            \
    T root = sqrt(a);                                                                                                  \
    if (TN__ROUNDS_EXACTLY)                                                                                            \
        return root;                                                                                                   \
    root += fma(-root, root, a) / (a == 0 ? 1 : 2 * root);                                                             \
    T above = root + TN__NUDGE(root);                                                                                  \
    T below = root - TN__NUDGE(root);                                                                                  \
    return fma(-root, above, a) > 0 ? above : fma(-root, below, a) <= 0 ? below : root;

/* sin(pi (a - 1/2)) for `a` in [0, 1), by Taylor's series. */
#define TN__HALF_TURN_SINE_BODY                                                                                        \
    T angle = (a - K(0.5)) * K(3.141592653589793);                                                                     \
    T series = 1;                                                                                                      \
    for (int k = 22; sizeof(T) == 8 && k > 12; k -= 2)                                                                 \
        series = 1 - series * (angle * angle) * (1 / (T)(k * k + k));                                                  \
    series = 1 - series * (angle * angle) * (K(1.0) / (12 * 13));                                                      \
    series = 1 - series * (angle * angle) * (K(1.0) / (10 * 11));                                                      \
    series = 1 - series * (angle * angle) * (K(1.0) / (8 * 9));                                                        \
    series = 1 - series * (angle * angle) * (K(1.0) / (6 * 7));                                                        \
    series = 1 - series * (angle * angle) * (K(1.0) / (4 * 5));                                                        \
    series = 1 - series * (angle * angle) * (K(1.0) / (2 * 3));                                                        \
    return angle * series;

#endif
