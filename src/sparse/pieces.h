/* Cutting long rows into pieces, which an earlier product adds up; see backend/sparse.h. */
#ifndef TN_SPARSE_PIECES_H
#define TN_SPARSE_PIECES_H

#include "sparse/csr.h"

/* Rows of more than `limit` entries keep their first `kept`, and hand the others over to pieces of `piece_entries`. */
typedef struct tn__cut {
    int64_t limit, kept, piece_entries;
} tn__cut;

/* `rest` refers to the pieces by negative columns, which follow a row's own. If no row is long, neither is made. */
tn_status tn__cut_pieces(const tn__csr *a, tn__cut cut, tn__csr *rest, tn__csr *pieces);

#endif
