/* Products of vectors, matrices and tensors, of any type. Types are promoted, and integers wrap around. */
#ifndef TENON_PRODUCT_H
#define TENON_PRODUCT_H

#include <tenon/shape.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NumPy's a @ b: the last two axes hold the matrices, the others broadcast, and either side may be a vector. */
TN_API tn_tensor tn_matmul(tn_tensor a, tn_tensor b);

/* The same for factors of i8 or u8, with exact sums in i32, where tn_matmul would wrap them to 8 bits. */
TN_API tn_tensor tn_integer_matmul(tn_tensor a, tn_tensor b);

/* NumPy's dot: sums over the last axis of `a` and the second last, or only, axis of `b`. */
TN_API tn_tensor tn_dot(tn_tensor a, tn_tensor b);

/* result[i, j] = a[i] * b[j], over the elements of each in row-major order. */
TN_API tn_tensor tn_outer(tn_tensor a, tn_tensor b);

/* Sums of products: over the last axis of each, for all pairs; over all elements in row-major order; and over `axis`
 * of each, with the other axes broadcast. */
TN_API tn_tensor tn_inner(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_vdot(tn_tensor a, tn_tensor b);
TN_API tn_tensor tn_vecdot(tn_tensor a, tn_tensor b, int axis);

/* The cross products of the vectors of three elements along `axis` of each. The other axes broadcast. */
TN_API tn_tensor tn_cross(tn_tensor a, tn_tensor b, int axis);

/* The Kronecker product: a block for each element of `a`, which is that element times `b`. Together they may have 8
 * axes that are longer than 1. */
TN_API tn_tensor tn_kron(tn_tensor a, tn_tensor b);

/* alpha * x + beta * y. As in BLAS, an operand whose factor is 0 is not read, so its NaNs do not spread. Integer
 * tensors stay integers if both factors are whole numbers. */
TN_API tn_tensor tn_axpby(double alpha, tn_tensor x, double beta, tn_tensor y);

/* alpha * a @ b + beta * c likewise, in one kernel, with either factor's last two axes swapped first. `c` broadcasts
 * to the product's shape, and may be TN_NONE. */
TN_API tn_tensor tn_gemm(double alpha, tn_tensor a, bool transpose_a, tn_tensor b, bool transpose_b, double beta,
                         tn_tensor c);

/* Sums over pairs of axes. The result has the other axes of `a`, then those of `b`. */
TN_API tn_tensor tn_tensordot(tn_tensor a, tn_tensor b, tn_axes a_axes, tn_axes b_axes);

/* Einstein's summation as in NumPy, with `...` and with or without `->`: tn_einsum("ij,jk->ik", TN_TENSORS(a, b)).
 * Operands are multiplied in pairs, the cheapest first, as matrix products. */
TN_API tn_tensor tn_einsum(const char *subscripts, size_t n, const tn_tensor *operands);

#ifdef __cplusplus
}
#endif

#endif
