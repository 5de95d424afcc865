#include "solve/dense/blocked.h"

#include "backend/dense.h"
#include "ops/composite.h"
#include <tenon/tenon.h>

enum { LU_WIDTH = 32 }; /* one work-group factors a panel, in a time that grows as the square of this */

typedef struct span {
    int64_t start, end;
} span;

static tn__layout region(tn_tensor t, span rows, span columns) {
    tn_shape shape = tn_shape_of(t);
    tn__layout layout = tn__layout_part(&shape, 1, rows.start, rows.end - rows.start);
    layout.offset += columns.start;
    layout.shape.size[2] = columns.end - columns.start;
    return layout;
}

static tn_tensor block(tn_tensor t, span rows, span columns) {
    tn__layout layout = region(t, rows, columns);
    return tn__view(t, &layout);
}

static tn_tensor with_block(tn_tensor t, span rows, span columns, tn_tensor value) {
    tn__layout layout = region(t, rows, columns);
    return tn__update(t, &layout, value);
}

static tn_tensor less_product(tn_tensor c, tn_tensor a, tn_tensor b) {
    return tn_sub(c, tn__stored_matmul(a, b, tn_dtype_of(c)));
}

/* Left-looking, so that the matmuls leave out the upper triangle. */
tn_tensor tn__blocked_cholesky(tn_tensor a) {
    int64_t n = tn_size(a, 1);
    if (n <= TN__WIDEST_PANEL)
        return tn__dense_kernel(TN__CHOLESKY_PANEL, a, a, tn_shape_of(a), NULL);
    tn_tensor l = tn_zeros_like(a);
    for (int64_t j = 0; j < n && tn__frame_status() == TN_OK; j += TN__WIDEST_PANEL) {
        span done = {0, j}, own = {j, tn__min(j + TN__WIDEST_PANEL, n)}, below = {j, n};
        tn_tensor panel = block(a, below, own);
        if (j > 0)
            panel = less_product(panel, block(l, below, done), tn_swapaxes(block(l, own, done), 1, 2));
        l = with_block(l, below, own, tn__dense_kernel(TN__CHOLESKY_PANEL, panel, panel, tn_shape_of(panel), NULL));
    }
    return l;
}

/* By halves. An upper triangle is a lower one that is read from the end. */
tn_tensor tn__blocked_substitute(tn_tensor a, tn_tensor b, tn_triangle triangle) {
    int64_t n = tn_size(a, 1), cut = tn__round_up(n / 2, TN__WIDEST_PANEL);
    if (tn__frame_status() != TN_OK)
        return tn__failed(tn__frame_status());
    if (n <= TN__WIDEST_PANEL && triangle == TN_UPPER)
        return tn_flip(tn__blocked_substitute(tn_flip(a, TN_AXES(1, 2)), tn_flip(b, TN_AXES(1)), TN_LOWER), TN_AXES(1));
    if (n <= TN__WIDEST_PANEL)
        return tn__dense_kernel(TN__LOWER_SOLVE, a, b, tn_shape_of(b), NULL);
    const span halves[] = {{0, cut}, {cut, n}}, sides = {0, tn_size(b, 2)};
    int first = triangle == TN_UPPER, second = !first;
    tn_tensor x[2];
    x[first] = tn__blocked_substitute(block(a, halves[first], halves[first]), block(b, halves[first], sides), triangle);
    tn_tensor rest = less_product(block(b, halves[second], sides), block(a, halves[second], halves[first]), x[first]);
    x[second] = tn__blocked_substitute(block(a, halves[second], halves[second]), rest, triangle);
    return tn_concat(2, x, 1);
}

/* Right-looking, on [a, b]. So b is reduced on the way, and only u is kept. Rows are exchanged as the matmul's
 * epilogue reads them. */
tn_tensor tn__blocked_solve(tn_tensor a, tn_tensor b) {
    int64_t batch = tn_size(a, 0), n = tn_size(a, 1), end = n + tn_size(b, 2);
    tn_tensor rest = tn_concat(TN_TENSORS(a, b), 2), u = tn_zeros_like(rest);
    for (int64_t j = 0; j < n && tn__frame_status() == TN_OK; j += LU_WIDTH) {
        int64_t m = n - j, w = tn__min(LU_WIDTH, m);
        span own = {0, w}, all = {0, m}, below = {w, m}, first = {0, 1};
        tn_tensor order, panel = block(rest, all, own);
        panel = tn_swapaxes(tn__dense_kernel(TN__LU_PANEL, panel, panel, TN_SHAPE(batch, w, m), &order), 1, 2);
        order = tn__reshaped(order, TN_SHAPE(batch, m, 1));

        /* Dividing the panel's own columns by l too gives their part of u, in the same launches. */
        tn_tensor top = tn__stored_gather(rest, block(order, own, first), 1);
        top = tn__dense_kernel(TN__LOWER_SOLVE, block(panel, own, own), top, tn_shape_of(top), NULL);
        u = with_block(u, (span){j, j + w}, (span){j, end}, top);
        span later = {w, end - j};
        if (w < m)
            rest = less_product(tn__stored_gather(block(rest, all, later), block(order, below, first), 1),
                                block(panel, below, own), block(top, own, later));
    }
    span square = {0, n};
    return tn__blocked_substitute(block(u, square, square), block(u, square, (span){n, end}), TN_UPPER);
}
