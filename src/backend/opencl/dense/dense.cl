/* What the kernels of backend/dense.h share. They store T and compute in WIDE, whose precision is EPSILON. */
#if WIDENS
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* As in launches.h. */
typedef struct Sizes {
    long batch, rows, columns, sides, a[3], b[3], result_rows, result_columns, scratch;
    long team, step, end;
    long a_offset, result_offset, scratch_offset, other_offset;
} Sizes;

/* A kernel that takes b, or gives an order, has that as one more parameter. */
#define DENSE_PARAMETERS const Sizes sizes, global const T *a, global T *results, global T *scratches

#define A_AT(matrix, i, j) a[sizes.a_offset + (matrix)*sizes.a[0] + (i)*sizes.a[1] + (j)*sizes.a[2]]
#define B_AT(matrix, i, j) b[sizes.other_offset + (matrix)*sizes.b[0] + (i)*sizes.b[1] + (j)*sizes.b[2]]
#define RESULT_OF(matrix) (results + sizes.result_offset + (matrix)*sizes.result_rows * sizes.result_columns)
#define SCRATCH_OF(matrix) (scratches + sizes.scratch_offset + (matrix)*sizes.scratch)

/* Where `team` groups share each matrix: this group's matrix, and its place among them. */
#define MATRIX ((long)((uint)get_group_id(0) / (uint)sizes.team))
#define PART ((uint)get_group_id(0) % (uint)sizes.team)

/* EACH, for a `count` that becomes a constant only after inlining or unrolling. */
#define EACH_BELOW(i, count, most)                                                                                     \
    EACH(i, most)                                                                                                      \
        if (i < (count))

/* Orders the candidates for a pivot by the leading bits of their magnitude, and then prefers the first of `count`, a
 * power of two. No key is 0. */
INLINE uint key_of(WIDE value, uint candidate, uint count) {
    const union {
        WIDE value;
        uint words[sizeof(WIDE) / sizeof(uint)];
    } bits = {value};
    return (bits.words[sizeof(WIDE) / sizeof(uint) - 1] | 1U << 31 | (count - 1)) - candidate;
}

INLINE uint candidate_of(uint key, uint count) { return ~key % count; }

/* The Householder vector that takes (first, rest...) to (image, 0...) is (head, scale * rest...). */
typedef struct Reflector {
    T image, head, scale;
} Reflector;

/* A vector whose squares may have underflowed is far below the matrix's rounding errors, and is taken for zero. */
INLINE Reflector reflector_for(T first, T squares_of_rest) {
    const T squares = mad(first, first, squares_of_rest), length = sqrt(squares);
    const T scale = 1 / sqrt(mad(length, fabs(first), squares));
    const Reflector identity = {first, 0, 0};
    const Reflector found = {-copysign(length, first), (first + copysign(length, first)) * scale, scale};
    return squares_of_rest == 0 || squares < SMALLEST / EPSILON ? identity : found;
}
