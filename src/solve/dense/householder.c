/* QR, and products with the orthogonal matrices that reflections make. */
#include "backend/dense.h"
#include "solve/dense/blocked.h"

enum { REFLECTED_AT_ONCE = 256 };

/* The reflections in the columns of v multiply to q = 1 - v t^-1 v^T, where t is the upper triangle of v^T v with a
 * unit diagonal (Puglisi, 1992). TN_UPPER gives q @ c, and TN_LOWER q^T @ c. */
static tn_tensor reflect_block(tn_tensor v, tn_tensor c, tn_triangle triangle) {
    int64_t w = tn_size(v, 2);
    tn_tensor rows = tn__transposed(v);
    tn_tensor t = tn_where(tn_eye(tn_device_of(v), TN_BOOL, w, w, 0), tn_num(1), tn__block_product(rows, v));
    return tn_sub(c, tn__block_product(v, tn__blocked_substitute(t, tn__block_product(rows, c), triangle)));
}

tn_tensor tn__blocked_qr(tn_tensor a, int64_t count, tn_tensor *vectors) {
    int64_t batch = tn_size(a, 0), m = tn_size(a, 1), n = tn_size(a, 2);
    tn_tensor r = tn__zeros_for(a, count, n), all = tn__zeros_for(a, m, count);
    for (int64_t j = 0; j < count && tn__frame_status() == TN_OK; j += TN__QR_WIDTH) {
        int64_t w = tn__min(TN__QR_WIDTH, count - j), height = m - j;
        tn__span own = {j, j + w}, first = {0, w}, later = {0, n - j - w};
        tn_tensor panel = tn__columns(a, 0, w);
        panel = tn__dense_kernel(TN__QR_PANEL, panel, panel, TN_SHAPE(batch, height + w, w), NULL);
        tn_tensor v = tn__submatrix(panel, TN__SPAN(0, height), first);
        all = tn__with_submatrix(all, TN__SPAN(j, m), own, v);
        r = tn__with_submatrix(r, own, own, tn__submatrix(panel, TN__SPAN(height, height + w), first));
        if (later.end == 0)
            break;
        a = reflect_block(v, tn__columns(a, w, n - j), TN_LOWER);
        r = tn__with_submatrix(r, own, TN__SPAN(j + w, n), tn__submatrix(a, first, later));
        a = tn__submatrix(a, TN__SPAN(w, height), later);
    }
    if (vectors)
        *vectors = all;
    return r;
}

/* Vector j is zero above row j. So in the identity, it changes no column before that either. */
static tn_tensor reflect(tn_tensor vectors, tn_tensor c, bool is_identity) {
    int64_t m = tn_size(vectors, 1), count = tn_size(vectors, 2);
    for (int64_t j = (count - 1) / REFLECTED_AT_ONCE * REFLECTED_AT_ONCE; j >= 0 && tn__frame_status() == TN_OK;
         j -= REFLECTED_AT_ONCE) {
        tn__span rows = {j, m}, columns = {is_identity ? j : 0, tn_size(c, 2)};
        tn_tensor v = tn__submatrix(vectors, rows, TN__SPAN(j, tn__min(j + REFLECTED_AT_ONCE, count)));
        tn_tensor part = reflect_block(v, tn__submatrix(c, rows, columns), TN_UPPER);
        c = j == 0 ? part : tn__with_submatrix(c, rows, columns, part);
    }
    return c;
}

tn_tensor tn__reflect(tn_tensor vectors, tn_tensor c) { return reflect(vectors, c, false); }

tn_tensor tn__reflected_identity(tn_tensor vectors) {
    return reflect(vectors, tn__identity_for(vectors, tn_size(vectors, 1), tn_size(vectors, 2)), true);
}
