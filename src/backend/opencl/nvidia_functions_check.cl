/* Follows nvidia_functions.cl, and compares its functions with the driver's own. */

INLINE bool agree(double got, double expected, double epsilon, double least) {
    return got == expected || (isnan(got) && isnan(expected)) ||
           fabs(got - expected) <= 16 * fmax(epsilon * fabs(expected), least);
}

#define AGREES(name, x) agree(own_##name##_f32(x, 0), (float)name((double)(x)), FLT_EPSILON, 0x1p-149)

kernel void functions_check(global uint *wrong, uint wrong_offset) {
    const float edges[] = {0, 1, 89, 1e-40f, 1e30f, INFINITY, NAN}, sign = get_global_id(0) % 2 ? -1 : 1;
    const uint i = get_global_id(0) / 2;
    const float x = sign * (i < sizeof edges / sizeof *edges ? edges[i] : exp2(i / 64.0f - 9));
    const bool right = AGREES(erfc, x) && AGREES(atan, x) && AGREES(sinh, x) && AGREES(atanh, x) &&
                       agree(own_erfc_f64(x, 0), erfc((double)x), DBL_EPSILON, 0x1p-1074) &&
                       own_random_bits_u64(0x0123456789abcdefUL, 0xfedcba9876543210UL) == 0xd8a290fc2c03a599UL;
    if (!right)
        atomic_inc(wrong + wrong_offset);
}
