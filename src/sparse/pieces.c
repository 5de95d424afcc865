#include "sparse/pieces.h"

#include "base/memory.h"
#include <string.h>

enum { POPULAR_COLUMNS = 1 << 14 };

/* The copies are the first `count` pieces, with the most popular first. */
typedef struct copies {
    int64_t count;
    int64_t *column; /* of each */
    int64_t *name;   /* by which `rest` refers to each column */
} copies;

static int64_t pieces_of(int64_t length, tn__cut cut) {
    return length > cut.limit ? (length - cut.kept + cut.piece_entries - 1) / cut.piece_entries : 0;
}

static int64_t kept_of(int64_t length, tn__cut cut) { return length > cut.limit ? cut.kept : length; }

static tn_status find_copies(const tn__csr *a, tn__cut cut, copies *found) {
    if (!cut.copies_popular || a->columns < 8 * (int64_t)POPULAR_COLUMNS || tn__csr_entries(a) < 2 * a->columns)
        return TN_OK;
    int64_t *rarity = found->name = tn__indices(a->columns, a->rows), entries = 0, popular = 0;
    found->column = tn__indices(a->columns, 0);
    if (!rarity || !found->column)
        return tn__out_of_memory();
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t k = a->start[i], end = k + kept_of(tn__csr_length(a, i), cut); k < end; k++, entries++)
            rarity[a->column[k]]--;
    TN__TRY(tn__order_by_key(rarity, a->columns, found->column));
    for (int64_t piece = 0; piece < POPULAR_COLUMNS; piece++)
        popular += a->rows - rarity[found->column[piece]];
    if (4 * popular <= entries)
        return TN_OK;
    found->count = POPULAR_COLUMNS;
    for (int64_t place = 0; place < a->columns; place++)
        found->name[found->column[place]] = place < found->count ? ~place : found->column[place];
    return TN_OK;
}

static tn_status shape_parts(const tn__csr *a, tn__cut cut, int64_t copy_count, tn__csr *rest, tn__csr *pieces) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, rest));
    int64_t piece = 0;
    while (piece < copy_count)
        pieces->start[++piece] = 1;
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t length = tn__csr_length(a, i);
        rest->start[i + 1] = kept_of(length, cut) + pieces_of(length, cut);
        for (int64_t left = length - kept_of(length, cut); left > 0; left -= cut.piece_entries)
            pieces->start[++piece] = left < cut.piece_entries ? left : cut.piece_entries;
    }
    TN__TRY(tn__csr_reserve(rest));
    return tn__csr_reserve(pieces);
}

static void fill_parts(const tn__csr *a, tn__cut cut, const copies *c, tn__csr *rest, tn__csr *pieces) {
    int64_t piece = 0;
    for (; piece < c->count; piece++) {
        pieces->column[piece] = c->column[piece];
        pieces->value[piece] = 1;
    }
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t from = a->start[i], to = rest->start[i], end = from + kept_of(tn__csr_length(a, i), cut);
        for (; from < end; from++, to++) {
            rest->column[to] = c->count ? c->name[a->column[from]] : a->column[from];
            rest->value[to] = a->value[from];
        }
        size_t left = (size_t)(a->start[i + 1] - from);
        memcpy(pieces->column + pieces->start[piece], a->column + from, left * sizeof *a->column);
        memcpy(pieces->value + pieces->start[piece], a->value + from, left * sizeof *a->value);
        for (; to < rest->start[i + 1]; to++, piece++) {
            rest->column[to] = ~piece;
            rest->value[to] = 1;
        }
    }
}

static tn_status cut_with(const tn__csr *a, tn__cut cut, const copies *c, tn__csr *rest, tn__csr *pieces) {
    int64_t count = c->count;
    for (int64_t i = 0; i < a->rows; i++)
        count += pieces_of(tn__csr_length(a, i), cut);
    if (count == 0)
        return TN_OK;
    TN__TRY(tn__csr_begin(count, a->columns, pieces));
    TN__TRY(shape_parts(a, cut, c->count, rest, pieces));
    fill_parts(a, cut, c, rest, pieces);
    return TN_OK;
}

tn_status tn__cut_pieces(const tn__csr *a, tn__cut cut, tn__csr *rest, tn__csr *pieces) {
    copies found = {0};
    tn_status status = find_copies(a, cut, &found);
    if (status == TN_OK)
        status = cut_with(a, cut, &found, rest, pieces);
    tn__free(found.column);
    tn__free(found.name);
    return status;
}
