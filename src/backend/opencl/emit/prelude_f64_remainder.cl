/* Follows prelude_f64.cl with TN__CL_UNFUSED_F64.
 *
 * Mesa's fmod for f64 counts on fma, which on llvmpipe rounds twice. This one is long division: it takes away the
 * largest multiple of b by a power of two, and each such difference is exact. */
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

#undef fmod
#define fmod(a, b) exact_fmod(a, b)
