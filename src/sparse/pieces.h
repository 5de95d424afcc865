/* Cutting pieces out of a matrix, which an earlier product adds up; see backend/sparse.h. */
#ifndef TN_SPARSE_PIECES_H
#define TN_SPARSE_PIECES_H

#include "sparse/hubs.h"

/* Rows of more than `limit` entries keep their first `kept`, and hand the others over to pieces of `piece_entries`. */
typedef struct tn__cut {
    int64_t limit, kept, piece_entries;
    /* Unless it is 0, a piece also ends at each multiple of so many columns, and pieces are ordered by these windows.
     * Neighbours then share their part of x. */
    int64_t window;
    tn__hubs hubs; /* the first pieces, each a copy of an element of x */
} tn__cut;

/* `rest` refers to the pieces by negative columns, so its columns need not rise. Without pieces, neither is made. */
tn_status tn__cut_pieces(const tn__csr *a, const tn__cut *cut, tn__csr *rest, tn__csr *pieces);

#endif
