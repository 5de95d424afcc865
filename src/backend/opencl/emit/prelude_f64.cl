/* Follows the prelude in sources that use f64. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* Rounds to odd, as odd_from_unsigned does. */
INLINE float odd_from_f64(double value) {
    float nearest = (float)value;
    if ((double)nearest == value || value != value)
        return nearest;
    return as_float((as_uint(nearest) - (fabs((double)nearest) > fabs(value))) | 1);
}
