/* The primitives, on handles. Every other operation is composed of these and of elementwise.h.
 *
 * Call them inside a frame. They pass error tensors on, refuse weak scalars and mixed devices, and check the shape and
 * type of their result. Their other conditions are the caller's to check, with a message in the user's terms. */
#ifndef TN_OPS_PRIMITIVE_H
#define TN_OPS_PRIMITIVE_H

#include "backend/kernel.h"
#include "runtime/call.h"

/* A tensor of one value. It takes no memory unless it is evaluated itself. */
tn_tensor tn__constant(tn_device *device, tn_dtype type, tn_shape shape, tn__scalar value);

/* An i64 tensor that holds each element's row-major position. */
tn_tensor tn__iota(tn_device *device, tn_shape shape);

/* A tensor with any contents, for tn__update to cover. */
tn_tensor tn__uninitialised(tn_device *device, tn_dtype type, tn_shape shape);

/* A scalar function with broadcasting and promotion, as in the public operations. `b` is TN_NONE for arity 1. */
tn_tensor tn__apply(tn__function function, tn_tensor a, tn_tensor b);

/* Brings tensors and weak scalars to their common type and device, in place. At least one must be a tensor. TN_NONE
 * is passed over. Returns false after recording a failure. */
bool tn__unify(size_t n, tn_tensor *tensors);

/* `t` as a tensor of `type` on `device`: a cast, or a weak scalar made real. An integer that does not fit fails. */
tn_tensor tn__materialise(tn_tensor t, tn_device *device, tn_dtype type);

/* Every view: `layout` picks elements of `t` by their row-major positions, and must stay inside it. Start from
 * tn__layout_dense of t's shape. Elements may repeat, as in a broadcast or in sliding windows. */
tn_tensor tn__view(tn_tensor t, const tn__layout *layout);

/* The view of the same elements in another shape of the same count, and the view that broadcasts `t` to `shape`. */
tn_tensor tn__reshaped(tn_tensor t, tn_shape shape);
tn_tensor tn__broadcast(tn_tensor t, tn_shape shape);

/* `base` with the elements of `region`, none of them twice, replaced by `value`, which has the region's shape and
 * base's type. It runs in place when nothing else needs `base`. */
tn_tensor tn__update(tn_tensor base, const tn__layout *region, tn_tensor value);

/* The same where the region is a `box`, which has base's own rank and strides. Its readers choose between the two at
 * each element, so it fuses with them, and costs the whole and not the part. */
tn_tensor tn__overlay(tn_tensor base, const tn__layout *box, tn_tensor value);

enum { TN__MOST_OVERLAYS = 8 }; /* that are worth stacking on one base */

/* Joins parts of one type along an axis. The result has `shape`, and each part has that but for the axis. */
tn_tensor tn__join(size_t n, const tn_tensor *parts, tn_shape shape, int axis);

/* Reduces the axes in `mask` to size 1. Types are as in tn__reduction; a position is i64, and counts the reduced axes
 * in row-major order. */
tn_tensor tn__reduce(tn_tensor t, tn__reduction reduction, unsigned mask);

/* Sums `t` down to a shape that broadcasts to its own, keeping its type. */
tn_tensor tn__sum_to(tn_tensor t, tn_shape shape);

/* Integer `index` as i64, with -1 and a fault wherever it is outside [0, size). With `wrap`, negative indices count
 * from the end first. */
tn_tensor tn__checked_index(tn_tensor index, int64_t size, bool wrap);

/* Takes along `axis`. `index` is i64, below that axis's size, with zero taken where it is negative. It has t's rank,
 * and on the other axes the two broadcast. The second is the primitive itself, which reads `t` from memory. The first
 * spares a cheap formula from being stored; see gather_formula.c. */
tn_tensor tn__gather(tn_tensor t, tn_tensor index, int axis);
tn_tensor tn__stored_gather(tn_tensor t, tn_tensor index, int axis);

/* Puts or adds `values` into `base` along `axis`. `index` is as for tn__gather, and broadcasts to the shape of
 * `values`, which is base's on the other axes. The last duplicate wins, unless they add. The second also keeps
 * extremes, which have no gradient. The third is the primitive itself, which the others spare work; see scatter.c. */
tn_tensor tn__scatter(tn_tensor base, tn_tensor index, tn_tensor values, int axis, bool add);
tn_tensor tn__scatter_with(tn_tensor base, tn_tensor index, tn_tensor values, int axis, tn__scatter_parameters how);
tn_tensor tn__plain_scatter(tn_tensor base, tn_tensor index, tn_tensor values, int axis, tn__scatter_parameters how);

/* For each of `size` positions along `axis`, the last place in `index` that names it, or -1. `index` is as for
 * tn__gather, and has size 1 on the other axes. */
tn_tensor tn__last_sources(tn_tensor index, int axis, int64_t size);

/* The running TN__SUM or TN__PRODUCT along `axis`, in f32, f64, i64 or u64. */
tn_tensor tn__scan(tn_tensor t, tn__reduction reduction, int axis);

/* The i64 positions that sort `t` stably along `axis`, and its elements in that order. One kernel gives both. */
tn_tensor tn__argsort(tn_tensor t, int axis, tn__sorting sorting);
tn_tensor tn__sorted(tn_tensor t, int axis, tn__sorting sorting);

/* TN__SEARCH, and TN__NONZERO of a vector with `count` true elements. */
tn_tensor tn__search(tn_tensor sorted, tn_tensor values, tn__searching searching);
tn_tensor tn__nonzero(tn_tensor chosen, int64_t count);

/* a[batch..., m, k] @ b[batch..., k, n], with equal batch shapes and one type. `type` is that type or its widened
 * one. The second is the primitive itself, which reads its operands from memory. The first spares a large operand that
 * is a cheap formula from being stored; see matmul.c. */
tn_tensor tn__matmul(tn_tensor a, tn_tensor b, tn_dtype type);
tn_tensor tn__stored_matmul(tn_tensor a, tn_tensor b, tn_dtype type);

/* `formula`, marked as the value of a quantised format's `n` planes. */
tn_tensor tn__unpacking(tn_tensor formula, tn_quantization format, size_t n, const tn_tensor *planes);

/* One of the products of tn__convolution, with the given shape; `type` is as for tn__matmul. It takes the precision
 * from the device. The second is the primitive itself. The first may split it up; see convolve.c. */
tn_tensor tn__convolve(tn_tensor a, tn_tensor b, const tn__convolution *convolution, tn_shape shape, tn_dtype type);
tn_tensor tn__plain_convolve(tn_tensor a, tn_tensor b, const tn__convolution *convolution, tn_shape shape,
                             tn_dtype type);

/* These two have no gradient of their own: give them one with tn_custom_gradient. */

/* TN__MAX_POOL of its one or two operands. */
tn_tensor tn__max_pool(size_t n, const tn_tensor *operands, const tn__convolution *windows, tn_shape shape);

/* TN__SPARSE, or TN__SUBSTITUTION for a triangle, of `n` operands and in the type of the first. */
tn_tensor tn__sparse_product(size_t n, const tn_tensor *operands, const tn__sparse_parameters *matrix, tn_shape shape);

/* The kernel of backend/fourier.h, on its four inputs in order: a complex tensor of `shape`, without a gradient rule.
 */
tn_tensor tn__fourier(const tn_tensor *inputs, int axis, const tn__fourier_parameters *transform, tn_shape shape);

/* A step of backend/dense.h, whose result has `shape`, without a gradient rule. `order` is NULL but for TN__LU_PANEL.
 */
tn_tensor tn__dense_kernel(tn__dense_step step, tn_tensor a, tn_tensor b, tn_shape shape, tn_tensor *order);

/* Whether matmuls of `t` have all the precision of its type; see tn_set_precision. */
bool tn__has_exact_matmuls(tn_tensor t);

/* The kernels of backend/attention.h, on inputs in its order. They have no gradient rules of their own. The second
 * gives the gradient of input `which`. */
tn_tensor tn__attend(size_t n, const tn_tensor *inputs, const tn__attention_parameters *parameters,
                     tn_tensor *statistics);
tn_tensor tn__attend_gradient(size_t which, tn_dtype type, size_t n, const tn_tensor *inputs,
                              const tn__attention_parameters *parameters);

#endif
