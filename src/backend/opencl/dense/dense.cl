/* What the kernels of backend/dense.h share. They store T and compute in WIDE, whose precision is EPSILON. */
#if WIDENS
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef struct Sizes {
    long batch, rows, columns, sides; /* of a, and the columns of b */
    long a[3], b[3];                  /* strides */
    long team;                        /* the work-items, or in dense_triangles.cl the groups, for each matrix */
} Sizes;

#define DENSE_PARAMETERS                                                                                               \
    const Sizes sizes, global const T *a, ulong a_offset, global const T *b, ulong b_offset, global T *result,         \
        ulong result_offset, global long *order, ulong order_offset

#define ELEMENT(x, matrix, i, j) x[x##_offset + (matrix)*sizes.x[0] + (i)*sizes.x[1] + (j)*sizes.x[2]]
