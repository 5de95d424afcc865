/* Follows nvidia_functions.cl, and compares its functions with the driver's own. */

INLINE bool agree(double got, double expected, double epsilon, double least) {
    return got == expected || (isnan(got) && isnan(expected)) ||
           fabs(got - expected) <= 16 * fmax(epsilon * fabs(expected), least);
}

#define AGREES(name, x) agree(own_##name##_f32(x, 0), (float)name((double)(x)), FLT_EPSILON, 0x1p-149)
#define AGREES_IN_F64(name, x) agree(own_##name##_f64(x, 0), name((double)(x)), DBL_EPSILON, 0x1p-1074)

/* f64 rounds a quotient or a root of floats no differently. */
INLINE bool rounds_exactly(float m) {
    return own_log_ratio_f32(m, 0) == (float)((double)(m - 1) / (m + 1)) &&
           own_exact_sqrt_f32(m, 0) == (float)sqrt((double)m);
}

kernel void functions_check(global uint *wrong, uint wrong_offset) {
    const float edges[] = {0, 1, 89, 1e-40f, 1e30f, INFINITY, NAN}, sign = get_global_id(0) % 2 ? -1 : 1;
    const uint i = get_global_id(0) / 2;
    const float x = sign * (i < sizeof edges / sizeof *edges ? edges[i] : exp2(i / 64.0f - 9));
    const bool right = AGREES(erfc, x) && AGREES(atan, x) && AGREES(sinh, x) && AGREES(atanh, x) && AGREES(asinh, x) &&
                       AGREES_IN_F64(erfc, x) && AGREES_IN_F64(sinh, x) && AGREES_IN_F64(asin, x) &&
                       rounds_exactly(0.71f + i / 1500.0f) &&
                       own_random_bits_u64(0x0123456789abcdefUL, 0xfedcba9876543210UL) == 0xd8a290fc2c03a599UL;
    if (!right)
        atomic_inc(wrong + wrong_offset);
}
