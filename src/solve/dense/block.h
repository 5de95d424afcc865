/* Parts of tensors of the shape [batch, rows, columns]. Call these inside a frame. */
#ifndef TN_SOLVE_DENSE_BLOCK_H
#define TN_SOLVE_DENSE_BLOCK_H

#include "ops/composite.h"
#include <tenon/tenon.h>

typedef struct tn__span {
    int64_t start, end;
} tn__span;

#define TN__SPAN(start, end) ((tn__span){start, end})

static inline tn__layout tn__submatrix_layout(tn_tensor t, tn__span rows, tn__span columns) {
    tn_shape shape = tn_shape_of(t);
    tn__layout layout = tn__layout_part(&shape, 1, rows.start, rows.end - rows.start);
    layout.offset += columns.start;
    layout.shape.size[2] = columns.end - columns.start;
    return layout;
}

static inline tn_tensor tn__submatrix(tn_tensor t, tn__span rows, tn__span columns) {
    tn__layout layout = tn__submatrix_layout(t, rows, columns);
    return tn__view(t, &layout);
}

static inline tn_tensor tn__with_submatrix(tn_tensor t, tn__span rows, tn__span columns, tn_tensor value) {
    tn__layout layout = tn__submatrix_layout(t, rows, columns);
    return tn__update(t, &layout, value);
}

static inline tn_tensor tn__columns(tn_tensor t, int64_t start, int64_t end) { return tn_slice_axis(t, start, end, 2); }

static inline tn_tensor tn__transposed(tn_tensor t) { return tn_swapaxes(t, -1, -2); }

/* Zeros, or the identity, with the type and batch of `t`. */
static inline tn_tensor tn__zeros_for(tn_tensor t, int64_t rows, int64_t columns) {
    return tn_zeros(tn_device_of(t), tn_dtype_of(t), TN_SHAPE(tn_size(t, 0), rows, columns));
}

static inline tn_tensor tn__identity_for(tn_tensor t, int64_t rows, int64_t columns) {
    return tn__broadcast(tn_eye(tn_device_of(t), tn_dtype_of(t), rows, columns, 0),
                         TN_SHAPE(tn_size(t, 0), rows, columns));
}

static inline tn_tensor tn__block_product(tn_tensor a, tn_tensor b) { return tn__stored_matmul(a, b, tn_dtype_of(a)); }

#endif
