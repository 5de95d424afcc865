#include "sparse/pieces.h"

#include <string.h>

static int64_t pieces_of(int64_t length, tn__cut cut) {
    return length > cut.limit ? (length - cut.kept + cut.piece_entries - 1) / cut.piece_entries : 0;
}

static int64_t kept_of(int64_t length, tn__cut cut) { return length > cut.limit ? cut.kept : length; }

static void copy_entries(const tn__csr *from, int64_t first, int64_t count, tn__csr *to, int64_t row) {
    memcpy(to->column + to->start[row], from->column + first, (size_t)count * sizeof *to->column);
    memcpy(to->value + to->start[row], from->value + first, (size_t)count * sizeof *to->value);
}

tn_status tn__cut_pieces(const tn__csr *a, tn__cut cut, tn__csr *rest, tn__csr *pieces) {
    int64_t count = 0;
    for (int64_t i = 0; i < a->rows; i++)
        count += pieces_of(tn__csr_length(a, i), cut);
    if (count == 0)
        return TN_OK;
    TN__TRY(tn__csr_begin(a->rows, a->columns, rest));
    TN__TRY(tn__csr_begin(count, a->columns, pieces));
    for (int64_t i = 0, piece = 0; i < a->rows; i++) {
        int64_t length = tn__csr_length(a, i), kept = kept_of(length, cut);
        rest->start[i + 1] = kept + pieces_of(length, cut);
        for (int64_t left = length - kept; left > 0; left -= cut.piece_entries)
            pieces->start[++piece] = left < cut.piece_entries ? left : cut.piece_entries;
    }
    TN__TRY(tn__csr_reserve(rest));
    TN__TRY(tn__csr_reserve(pieces));
    for (int64_t i = 0, piece = 0; i < a->rows; i++) {
        int64_t length = tn__csr_length(a, i), kept = kept_of(length, cut);
        copy_entries(a, a->start[i], kept, rest, i);
        for (int64_t q = 0; q < pieces_of(length, cut); q++, piece++) {
            copy_entries(a, a->start[i] + kept + q * cut.piece_entries, tn__csr_length(pieces, piece), pieces, piece);
            rest->column[rest->start[i] + kept + q] = ~piece;
            rest->value[rest->start[i] + kept + q] = 1;
        }
    }
    return TN_OK;
}
