/* Cholesky, LU and triangular solves. */
#include "solve/dense/blocked.h"

#include "backend/dense.h"

enum { WIDTH = 512 }; /* of a triangular panel: wider ones leave more work to a kernel that is slower than matmul's */

static tn_tensor less_product(tn_tensor c, tn_tensor a, tn_tensor b) { return tn_sub(c, tn__block_product(a, b)); }

/* Left-looking, so that the matmuls leave out the upper triangle. */
tn_tensor tn__blocked_cholesky(tn_tensor a) {
    int64_t n = tn_size(a, 1);
    tn_tensor l = tn_zeros_like(a);
    for (int64_t j = 0; j < n && tn__frame_status() == TN_OK; j += WIDTH) {
        tn__span done = {0, j}, own = {j, tn__min(j + WIDTH, n)}, below = {j, n};
        tn_tensor rows = tn__transposed(tn__submatrix(a, below, own));
        if (j > 0)
            rows = less_product(rows, tn__submatrix(l, own, done), tn__transposed(tn__submatrix(l, below, done)));
        tn_tensor columns = tn__transposed(tn__dense_kernel(TN__CHOLESKY_PANEL, rows, rows, tn_shape_of(rows), NULL));
        l = n <= WIDTH ? columns : tn__with_submatrix(l, below, own, columns);
    }
    return l;
}

/* By halves. An upper triangle is a lower one that is read from the end. */
tn_tensor tn__blocked_substitute(tn_tensor a, tn_tensor b, tn_triangle triangle) {
    int64_t n = tn_size(a, 1), cut = tn__round_up(n / 2, WIDTH);
    if (tn__frame_status() != TN_OK)
        return tn__failed(tn__frame_status());
    if (n <= WIDTH && triangle == TN_UPPER)
        return tn_flip(tn__blocked_substitute(tn_flip(a, TN_AXES(1, 2)), tn_flip(b, TN_AXES(1)), TN_LOWER), TN_AXES(1));
    if (n <= WIDTH)
        return tn__dense_kernel(TN__LOWER_SOLVE, a, b, tn_shape_of(b), NULL);
    const tn__span halves[] = {{0, cut}, {cut, n}}, sides = {0, tn_size(b, 2)};
    int first = triangle == TN_UPPER, second = !first;
    tn_tensor x[2];
    x[first] = tn__blocked_substitute(tn__submatrix(a, halves[first], halves[first]),
                                      tn__submatrix(b, halves[first], sides), triangle);
    tn_tensor rest = less_product(tn__submatrix(b, halves[second], sides),
                                  tn__submatrix(a, halves[second], halves[first]), x[first]);
    x[second] = tn__blocked_substitute(tn__submatrix(a, halves[second], halves[second]), rest, triangle);
    return tn_concat(2, x, 1);
}

typedef struct lu_panel {
    tn_tensor u, l_transposed, order;
} lu_panel;

/* Factors the first columns of `*rest`, and leaves their Schur complement there. Rows are exchanged as the matmul's
 * epilogue reads them. */
static lu_panel eliminate(tn_tensor *rest) {
    int64_t batch = tn_size(*rest, 0), m = tn_size(*rest, 1), n = tn_size(*rest, 2), w = tn__min(TN__LU_WIDTH, m);
    tn__span own = {0, w}, later = {w, n};
    tn_tensor order, both = tn__dense_kernel(TN__LU_PANEL, *rest, *rest, TN_SHAPE(batch, w, n + m), &order);
    if (w < m) {
        tn_tensor rows = tn__transposed(tn__submatrix(order, TN__SPAN(0, 1), TN__SPAN(w, m)));
        *rest = less_product(tn__stored_gather(tn__submatrix(*rest, TN__SPAN(0, m), later), rows, 1),
                             tn__transposed(tn__submatrix(both, own, TN__SPAN(n + w, n + m))),
                             tn__submatrix(both, own, later));
    }
    return (lu_panel){tn__submatrix(both, own, TN__SPAN(0, n)), tn__submatrix(both, own, TN__SPAN(n, n + w)), order};
}

/* Right-looking, on [a, b]. So b is reduced on the way, and only u is kept. Zeros after b keep the rows aligned. */
tn_tensor tn__blocked_solve(tn_tensor a, tn_tensor b) {
    enum { ALIGNMENT = 16 };
    int64_t n = tn_size(a, 1), end = n + tn_size(b, 2), width = tn__round_up(end, ALIGNMENT);
    tn_tensor rest = tn_concat(TN_TENSORS(a, b, tn__zeros_for(a, n, width - end)), 2), u = tn_zeros_like(rest);
    for (int64_t j = 0; j < n && tn__frame_status() == TN_OK; j += TN__LU_WIDTH)
        u = tn__with_submatrix(u, TN__SPAN(j, tn__min(j + TN__LU_WIDTH, n)), TN__SPAN(j, width), eliminate(&rest).u);
    return tn__blocked_substitute(tn__columns(u, 0, n), tn__columns(u, n, end), TN_UPPER);
}

tn_tensor tn__blocked_pivots(tn_tensor a) {
    int64_t n = tn_size(a, 1);
    tn_tensor pivots = tn__zeros_for(a, 1, n);
    for (int64_t j = 0; j < n && tn__frame_status() == TN_OK; j += TN__LU_WIDTH) {
        lu_panel panel = eliminate(&a);
        int64_t w = tn_size(panel.u, 1);
        tn_tensor sign = tn_cast(tn__columns(panel.order, n - j, n - j + 1), tn_dtype_of(a));
        tn_tensor signs = tn_where(tn__iota(tn_device_of(a), TN_SHAPE(w)), tn_num(1), sign);
        pivots =
            tn__with_submatrix(pivots, TN__SPAN(0, 1), TN__SPAN(j, j + w),
                               tn_mul(tn_expand_dims(tn_diagonal(panel.l_transposed, 0, 1, 2), TN_AXES(1)), signs));
    }
    return tn_squeeze(pivots, TN_AXES(1));
}
