/* Shapes, axes, and strided layouts of elements in memory. */
#ifndef TN_BASE_SHAPE_H
#define TN_BASE_SHAPE_H

#include "base/integer.h"
#include <tenon/base.h>

/* Elements in a tensor at most, so that no count of bytes overflows. */
#define TN__MAX_COUNT (INT64_C(1) << 59)

/* Raises TN_ERR_SHAPE for a rank past the limit, a negative size, or too many elements. */
tn_status tn__shape_check(const tn_shape *shape);

static inline int64_t tn__shape_count(const tn_shape *shape) {
    int64_t count = 1;
    for (int d = 0; d < shape->rank; d++)
        count *= shape->size[d];
    return count;
}

static inline bool tn__shape_equal(const tn_shape *a, const tn_shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int d = 0; d < a->rank; d++)
        if (a->size[d] != b->size[d])
            return false;
    return true;
}

/* The shape that both broadcast to, if there is one. `out` may be `a`. */
bool tn__shape_broadcast(const tn_shape *a, const tn_shape *b, tn_shape *out);

/* For messages: `tn__label_of(TN_F32, &shape).text` is "f32[128,784]", and `tn__shape_label` leaves out the type. */
typedef struct tn__label {
    char text[8 + 21 * TN_MAX_RANK];
} tn__label;
tn__label tn__label_of(tn_dtype type, const tn_shape *shape);
tn__label tn__shape_label(const tn_shape *shape);

/* Turns an axis that may count from the end into 0..rank-1, or raises TN_ERR_SHAPE. */
tn_status tn__axis(int axis, int rank, int *out);

/* One bit for each of `axes`. Raises TN_ERR_SHAPE for one that is out of range or named twice. */
tn_status tn__axes_mask(const tn_axes *axes, int rank, unsigned *mask);

/* The element at coordinates c is number `offset + sum(c[d] * stride[d])`. Strides may be zero or negative. */
typedef struct tn__layout {
    tn_shape shape;
    int64_t offset;
    int64_t stride[TN_MAX_RANK];
} tn__layout;

/* The row-major layout of a shape. */
tn__layout tn__layout_dense(const tn_shape *shape);

/* Whether the elements follow each other in row-major order, from any offset. */
bool tn__layout_is_dense(const tn__layout *layout);

/* Whether it moves along every axis. */
bool tn__spans_space(const tn__layout *layout);

/* The same elements in the same order on as few axes as possible, none of size 1. */
tn__layout tn__layout_collapsed(const tn__layout *layout);

#endif
