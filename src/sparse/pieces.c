#include "sparse/pieces.h"

#include "base/memory.h"
#include <string.h>

/* Where the next piece of a window goes. */
typedef struct cursor {
    int64_t piece, entry;
} cursor;

static int64_t window_of(const tn__cut *cut, int64_t column) { return cut->window ? column / cut->window : 0; }

/* The end of the entries that a row keeps. */
static int64_t kept_end(const tn__csr *a, const tn__cut *cut, int64_t row) {
    return tn__csr_length(a, row) > cut->limit ? a->start[row] + cut->kept : a->start[row + 1];
}

static int64_t piece_length(const tn__csr *a, const tn__cut *cut, int64_t row, int64_t first) {
    int64_t k = first + 1, window = window_of(cut, a->column[first]);
    while (k < a->start[row + 1] && k - first < cut->piece_entries && window_of(cut, a->column[k]) == window)
        k++;
    return k - first;
}

/* Counts each window's pieces and entries in the cursor after its own, and each row's entries in `lengths`. */
static void count_pieces(const tn__csr *a, const tn__cut *cut, cursor *cursors, int64_t *lengths) {
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t k = kept_end(a, cut, i);
        for (lengths[i] = k - a->start[i]; k < a->start[i + 1]; lengths[i]++) {
            cursor *next = &cursors[window_of(cut, a->column[k]) + 1];
            int64_t length = piece_length(a, cut, i, k);
            *next = (cursor){next->piece + 1, next->entry + length};
            k += length;
        }
    }
}

/* Returns the column that stands for the new piece. */
static int64_t add_piece(tn__csr *pieces, cursor *at, int64_t length, const int64_t *columns, const double *values) {
    memcpy(pieces->column + at->entry, columns, (size_t)length * sizeof *columns);
    memcpy(pieces->value + at->entry, values, (size_t)length * sizeof *values);
    pieces->start[at->piece] = at->entry;
    at->entry += length;
    return ~at->piece++;
}

static void split_row(const tn__csr *a, const tn__cut *cut, int64_t row, cursor *cursors, tn__csr *rest,
                      tn__csr *pieces) {
    int64_t k = a->start[row], at = rest->start[row];
    for (int64_t end = kept_end(a, cut, row); k < end; k++, at++) {
        int64_t rank = cut->hubs.count ? cut->hubs.rank[a->column[k]] : -1;
        rest->column[at] = rank < 0 ? a->column[k] : ~rank;
        rest->value[at] = a->value[k];
    }
    for (; k < a->start[row + 1]; at++) {
        int64_t length = piece_length(a, cut, row, k);
        cursor *own = &cursors[window_of(cut, a->column[k])];
        rest->column[at] = add_piece(pieces, own, length, a->column + k, a->value + k);
        rest->value[at] = 1;
        k += length;
    }
}

static tn_status split(const tn__csr *a, const tn__cut *cut, cursor *cursors, int64_t windows, tn__csr *rest,
                       tn__csr *pieces) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, rest));
    count_pieces(a, cut, cursors, rest->start + 1);
    cursors[0] = (cursor){cut->hubs.count, cut->hubs.count};
    for (int64_t w = 1; w <= windows; w++)
        cursors[w] = (cursor){cursors[w - 1].piece + cursors[w].piece, cursors[w - 1].entry + cursors[w].entry};
    const cursor total = cursors[windows];
    if (total.piece == 0) {
        tn__csr_free(rest);
        return TN_OK;
    }
    TN__TRY(tn__csr_reserve(rest));
    TN__TRY(tn__csr_begin(total.piece, a->columns, pieces));
    pieces->start[total.piece] = total.entry; /* add_piece gives the others their starts */
    TN__TRY(tn__csr_reserve(pieces));
    for (cursor at = {0}; at.piece < cut->hubs.count;)
        add_piece(pieces, &at, 1, &cut->hubs.column[at.piece], &(double){1});
    for (int64_t i = 0; i < a->rows; i++)
        split_row(a, cut, i, cursors, rest, pieces);
    return TN_OK;
}

tn_status tn__cut_pieces(const tn__csr *a, const tn__cut *cut, tn__csr *rest, tn__csr *pieces) {
    int64_t windows = window_of(cut, a->columns) + 1;
    cursor *cursors = tn__allocate_zeroed((size_t)windows + 1, sizeof *cursors);
    tn_status status = cursors ? split(a, cut, cursors, windows, rest, pieces) : tn__out_of_memory();
    tn__free(cursors);
    return status;
}
