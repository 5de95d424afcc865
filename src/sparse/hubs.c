#include "sparse/hubs.h"

#include "backend/sparse.h"
#include "base/memory.h"

enum { COLUMN_SHARE = 32, ENTRY_SHARE = 8 };

static int64_t most_hubs(int64_t columns) { return tn__min(TN__MOST_HUBS, columns / COLUMN_SHARE); }

bool tn__may_have_hubs(int64_t columns, int64_t entries, int64_t fullest) {
    return fullest * most_hubs(columns) >= entries / ENTRY_SHARE;
}

/* Uses `rank` for each column's sort key: how many entries it has fewer than the fullest. */
static tn_status rank_columns(const tn__csr *a, int64_t least_entries, tn__hubs *hubs) {
    int64_t *key = hubs->rank, entries = tn__csr_entries(a), fullest = 0, held = 0, count = 0;
    for (int64_t k = 0; k < entries; k++)
        if (++key[a->column[k]] > fullest)
            fullest++;
    if (!tn__may_have_hubs(a->columns, entries, fullest))
        return TN_OK;
    for (int64_t j = 0; j < a->columns; j++)
        key[j] = fullest - key[j];
    TN__TRY(tn__order_by_key(key, a->columns, hubs->column));
    for (; count < most_hubs(a->columns) && fullest - key[hubs->column[count]] >= least_entries; count++)
        held += fullest - key[hubs->column[count]];
    hubs->count = held < entries / ENTRY_SHARE ? 0 : count;
    for (int64_t place = 0; place < a->columns; place++)
        hubs->rank[hubs->column[place]] = place < hubs->count ? place : -1;
    return TN_OK;
}

tn_status tn__hubs_find(const tn__csr *a, int64_t least_entries, tn__hubs *out) {
    if (a->columns > tn__csr_entries(a)) /* the search would take more memory than the matrix */
        return TN_OK;
    *out = (tn__hubs){0, tn__indices(a->columns, 0), tn__indices(a->columns, 0)};
    if (!out->column || !out->rank)
        return tn__out_of_memory();
    return rank_columns(a, least_entries, out);
}

void tn__hubs_free(tn__hubs *hubs) {
    tn__free(hubs->column);
    tn__free(hubs->rank);
    *hubs = (tn__hubs){0};
}
