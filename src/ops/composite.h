/* What the operations that are composed of primitives share. Call these inside a frame: those that return false have
 * recorded the failure in it, so their caller may leave with TN_NONE. */
#ifndef TN_OPS_COMPOSITE_H
#define TN_OPS_COMPOSITE_H

#include "ops/primitive.h"
#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* Records a status whose message has just been raised, and tells whether it is TN_OK. */
static inline bool tn__passes(tn_status status) {
    if (status != TN_OK)
        tn__failed(status);
    return status == TN_OK;
}

/* Records a failure, and yields false. */
#define tn__refuse(status, ...) (tn__fail(status, __VA_ARGS__), false)

/* tn__leave_many, for results that each have a place of their own, or NULL if they are not wanted. */
tn_status tn__leave_into(tn_status status, size_t n, tn_tensor *results, tn_tensor *const *places);

/* Describes a tensor, and turns `*axis` into one of its axes, counted from the start. */
bool tn__inspect_axis(tn_tensor t, tn__tensor_info *info, int *axis);

/* Checks a type and a shape that the user asks for. */
bool tn__check_new(tn_dtype type, const tn_shape *shape);

/* Whether an integer or boolean type holds `value`. */
bool tn__holds(tn_dtype type, int64_t value);

/* Whether `value` is a whole number small enough that no other integer rounds to it. */
bool tn__is_whole(double value);

/* The type of a function of real numbers: f32 for integers and booleans. */
static inline tn_dtype tn__real_type(tn_dtype type) { return tn__is_float(type) ? type : TN_F32; }

/* The same for one that takes complex numbers too. */
static inline tn_dtype tn__inexact_type(tn_dtype type) { return tn__is_inexact(type) ? type : TN_F32; }

/* A cast that costs nothing if `t` has that type already. TN_NONE stays TN_NONE. */
static inline tn_tensor tn__as(tn_tensor t, tn_dtype type) {
    return tn__is_none(t) || tn_dtype_of(t) == type ? t : tn_cast(t, type);
}

/* `t` in the type that it computes in. */
static inline tn_tensor tn__wide(tn_tensor t) { return tn__is_none(t) ? t : tn__as(t, tn__widened(tn_dtype_of(t))); }

/* t * factor and t + term, or just `t` for TN_NONE. */
static inline tn_tensor tn__mul_optional(tn_tensor t, tn_tensor factor) {
    return tn__is_none(factor) ? t : tn_mul(t, factor);
}
static inline tn_tensor tn__add_optional(tn_tensor t, tn_tensor term) {
    return tn__is_none(term) ? t : tn_add(t, term);
}

/* A constant of `value`, converted to `type`. */
tn_tensor tn__filled(tn_device *device, tn_dtype type, tn_shape shape, double value);

/* A shape of `rank` axes, all of size 1 but `axis`. */
tn_shape tn__shape_along(int rank, int axis, int64_t size);

/* The product of the sizes of the axes `first` to `end` - 1. */
int64_t tn__shape_span(const tn_shape *shape, int first, int end);

/* Adds an axis at the end, unless there is no room for it. */
bool tn__append_axis(tn_shape *shape, int64_t size);
bool tn__append_strided_axis(tn__layout *layout, int64_t size, int64_t stride);

/* Whether `from` broadcasts to exactly `to`. */
bool tn__broadcasts_to(const tn_shape *from, const tn_shape *to);

/* The i64 coordinates along one axis of `shape`, ready to broadcast against it. */
tn_tensor tn__coordinates(tn_device *device, const tn_shape *shape, int axis);

/* The cheapest type in which whole numbers up to `largest` compare exactly: vector units are best at f32. */
static inline tn_dtype tn__counting_type(int64_t largest) { return largest <= 1 << 24 ? TN_F32 : TN_I64; }

/* Compares the offset of each element's diagonal, which is its column less its row, with `offset`. */
tn_tensor tn__compare_diagonals(tn_device *device, tn_shape matrix, tn__function comparison, int64_t offset);

/* The `length` elements from `start` along one axis of a dense tensor. */
tn__layout tn__layout_part(const tn_shape *shape, int axis, int64_t start, int64_t length);

/* A bound of one of Python's ranges over `size` elements, counted from the start and cut to fit. */
int64_t tn__clamp_bound(int64_t bound, int64_t size, bool backwards);

/* The i64 row-major positions of the nonzero elements of `t`, which is evaluated to learn how many there are. */
tn_tensor tn__nonzero_positions(tn_tensor t, int64_t *count);

/* tn_histogram_bin_edges into `*edges`, and tn_histogram for those. It waits only for a bound that is NAN. */
tn_tensor tn__even_histogram(tn_tensor t, int64_t bins, double low, double high, tn_tensor weights, tn_tensor *edges);

/* `value` in the type of `target` and broadcast to `shape`, to be written into it. */
tn_tensor tn__fitted(tn_tensor value, const tn__tensor_info *target, const tn_shape *shape);

/* Checks that `indices` holds integers. */
bool tn__inspect_indices(tn_tensor indices, tn__tensor_info *info);

/* A tensor that broadcasts to `t`: where that is a view which repeats along an axis other than `kept`, it has size 1.
 */
tn_tensor tn__without_repeats(tn_tensor t, int kept);

/* tn_custom_gradient, for a `value` that was just made. Without history it adds no node. */
tn_tensor tn__with_gradient(tn_tensor value, size_t n, const tn_tensor *inputs, tn_gradient_callback gradient);

/* The gradient callback of a value that stands for its one input. */
tn_tensor tn__pass_through(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                           void *user);

/* tn_matmul, whose result is left in f32 if it would be f16 or bf16, for a caller that rounds later. */
tn_tensor tn__wide_matmul(tn_tensor a, tn_tensor b);

/* The same of integers that i16 holds, with sums in i32. The device must have `short_units`. */
tn_tensor tn__short_matmul(tn_tensor a, tn_tensor b);

#endif
