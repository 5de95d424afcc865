/* Follows the prelude in sources that use f64. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* Rounds to odd, as odd_from_unsigned does. The 13 bits that it keeps are enough for f16, and fit a float exactly even
 * where bf16 is subnormal. Converting back to see what was lost would not do: Mesa takes (double)(float)x for x. */
INLINE float odd_from_f64(double value) {
    const ulong lost = as_ulong(value) & ((1UL << 40) - 1);
    const float kept = (float)as_double(as_ulong(value) - lost);
    return value != value ? NAN : as_float(as_uint(kept) | (lost && !isinf(kept)));
}
