/* Work that an earlier product does for a matrix, in rows called pieces; see backend/sparse.h. */
#ifndef TN_SPARSE_PIECES_H
#define TN_SPARSE_PIECES_H

#include "sparse/csr.h"

typedef struct tn__cut {
    /* Rows of more than `limit` entries keep their first `kept`, and hand the others over to pieces of `piece_entries`.
     */
    int64_t limit, kept, piece_entries;
    /* If few of many columns hold a large share of the entries, as in a power-law graph, each of them gets a piece that
     * copies its element of x. Side by side, the copies fit in a GPU's nearest cache. */
    bool copies_popular;
} tn__cut;

/* `rest` refers to the pieces by negative columns, so its rows are not in order. If there is nothing to cut, `pieces`
 * has no rows and `rest` is not made. */
tn_status tn__cut_pieces(const tn__csr *a, tn__cut cut, tn__csr *rest, tn__csr *pieces);

#endif
