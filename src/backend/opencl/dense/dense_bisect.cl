/* TN__BISECT. An eigenvalue has POINTS work-items, which cut its interval into one more parts than that in each round.
 */

/* Sturm's count: how many pivots of the matrix minus x are negative. */
INLINE int eigenvalues_below(T x, global const T *band, long down, long along, int n) {
    const T least = SMALLEST / EPSILON;
    T pivot = 1, coupling = 0;
    int count = 0;
#pragma unroll 4
    for (int i = 0; i < n; i++) {
        const T next = band[i * down + along];
        pivot = (band[i * down] - x) - coupling / pivot;
        pivot = fabs(pivot) < least ? -least : pivot;
        coupling = mad(next, next, least); /* dividing 0 is slow */
        count += pivot < 0;
    }
    return count;
}

kernel GROUPED void bisect(DENSE_PARAMETERS) {
    local int lies_above[GROUP];
    const int id = get_local_id(0), point = id % POINTS, n = sizes.rows, wanted = sizes.result_rows;
    const int index = PART * (GROUP / POINTS) + id / POINTS;
    const long matrix = MATRIX;
    T diagonal = 0, beside = 0;
    int is_finite = 1;
#pragma unroll 4
    for (int i = 0; i < n; i++) {
        diagonal = fmax(diagonal, fabs(A_AT(matrix, i, 0))), beside = fmax(beside, fabs(A_AT(matrix, i, 1)));
        is_finite &= isfinite(A_AT(matrix, i, 0) + A_AT(matrix, i, 1));
    }
    T low = -(diagonal + 2 * beside), length = -2 * low;
    for (T share = 1; share > EPSILON / 16; share /= POINTS + 1) {
        length /= POINTS + 1;
        const int below =
            eigenvalues_below(mad(length, point + 1, low), &A_AT(matrix, 0, 0), sizes.a[1], sizes.a[2], n);
        barrier(CLK_LOCAL_MEM_FENCE);
        lies_above[id] = below <= n - wanted + index;
        barrier(CLK_LOCAL_MEM_FENCE);
        int passed = 0;
        EACH(k, POINTS)
            passed += lies_above[id - point + k];
        low = mad(length, passed, low);
    }
    if (point == 0 && index < wanted)
        RESULT_OF(matrix)[index] = is_finite ? low + length / 2 : NAN;
}
