/* The vector forms of vector_math.h for 64-bit Arm, from SLEEF. Its own library of these names will not do: as it is
 * usually built, it overwrites registers that the vector calling convention preserves. */
#include <math.h>

#if defined(TN__HAVE_SLEEF)
#include <sleef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI gives the names */
#define VECTOR __attribute__((aarch64_vector_pcs))

/* SLEEF's "finz" functions give each lane a result that does not depend on the other lanes. */
#define UNARY(name, ulps)                                                                                              \
    VECTOR float32x4_t _ZGVnN4v_##name##f(float32x4_t x) { return Sleef_finz_##name##f4_##ulps##advsimd(x); }          \
    VECTOR float64x2_t _ZGVnN2v_##name(float64x2_t x) { return Sleef_finz_##name##d2_##ulps##advsimd(x); }

#define BINARY(name, ulps)                                                                                             \
    VECTOR float32x4_t _ZGVnN4vv_##name##f(float32x4_t x, float32x4_t y) {                                             \
        return Sleef_finz_##name##f4_##ulps##advsimd(x, y);                                                            \
    }                                                                                                                  \
    VECTOR float64x2_t _ZGVnN2vv_##name(float64x2_t x, float64x2_t y) {                                                \
        return Sleef_finz_##name##d2_##ulps##advsimd(x, y);                                                            \
    }

/* Some overflow before the function does, so past `limit` the C library takes over. */
#define LIMITED_FORM(type, lanes, scalar, vector, limit)                                                               \
    VECTOR type _ZGVnN##lanes##v_##scalar(type x) {                                                                    \
        type y = vector(x);                                                                                            \
        for (int i = 0; i < (lanes); i++)                                                                              \
            if (fabs(x[i]) > (limit))                                                                                  \
                y[i] = scalar(x[i]);                                                                                   \
        return y;                                                                                                      \
    }
#define LIMITED(name, limit)                                                                                           \
    LIMITED_FORM(float32x4_t, 4, name##f, Sleef_finz_##name##f4_u10advsimd, limit)                                     \
    LIMITED_FORM(float64x2_t, 2, name, Sleef_finz_##name##d2_u10advsimd, limit)

/* clang-format off */
UNARY(acos, u10) UNARY(asin, u10) UNARY(atan, u10) UNARY(atanh, u10) UNARY(cbrt, u10) UNARY(cos, u10) UNARY(erf, u10)
UNARY(erfc, u15) UNARY(exp, u10) UNARY(expm1, u10) UNARY(log, u10) UNARY(log10, u10) UNARY(log2, u10) UNARY(sin, u10)
UNARY(exp2, u10) UNARY(tan, u10) UNARY(tanh, u10)
BINARY(atan2, u10) BINARY(hypot, u05) BINARY(pow, u10)
LIMITED(acosh, 1e18) LIMITED(asinh, 1e18) LIMITED(log1p, 1e37) LIMITED(cosh, 88) LIMITED(sinh, 88)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
