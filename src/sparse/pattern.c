#include "base/memory.h"
#include "sparse/matrix.h"
#include <tenon/tenon.h>

enum { MOST_DUPLICATES = 128 }; /* putting them in order takes a work-item the square of their number */

static void free_sources(tn__sources *sources) {
    if (!sources)
        return;
    tn_free(sources->row_start);
    tn_free(sources->start);
    tn_free(sources->column);
    tn__free(sources);
}

void tn__pattern_release(tn__pattern *pattern) {
    if (!pattern || --pattern->references > 0)
        return;
    tn__free(pattern->start);
    tn__free(pattern->column);
    tn__free(pattern->place);
    free_sources(pattern->sources);
    tn__free(pattern);
}

static int64_t find_moved(const void *context, tn__chunk chunk) {
    const int64_t *place = context;
    int64_t k = chunk.first;
    while (k < chunk.end && place[k] == k)
        k++;
    return k;
}

/* `lists` becomes a pattern with a row for each entry, and its triplets as columns. */
static tn_status list_triplets(const tn_sparse *a, tn__csr *lists) {
    TN__TRY(tn__csr_begin(tn__csr_entries(&a->csr), a->triplets, lists));
    for (int64_t k = 0; k < a->triplets; k++)
        lists->start[a->place[k] + 1]++;
    for (int64_t entry = 0; entry < lists->rows; entry++)
        lists->start[entry + 1] += lists->start[entry];
    lists->column = tn__allocate((size_t)a->triplets, sizeof *lists->column);
    return lists->column ? tn__order_by_key(a->place, a->triplets, lists->column) : tn__out_of_memory();
}

/* Leaves them empty if a pass cannot use them. */
static tn_status make_sources(const tn_sparse *a, tn__csr *lists, tn__sources *sources) {
    tn_device *device = a->packed.device;
    if (tn__parallel_find(tn__threads_for(a->triplets), a->triplets, find_moved, a->place) < a->triplets) {
        TN__TRY(list_triplets(a, lists));
        if (a->triplets > INT32_MAX || tn__csr_longest(lists, 0, lists->rows) > MOST_DUPLICATES)
            return TN_OK;
        sources->start = tn_keep(tn__index_tensor(device, lists->start, lists->rows + 1));
        sources->column = tn_keep(tn__stored(tn_cast(tn__index_tensor(device, lists->column, a->triplets), TN_I32)));
    }
    sources->row_start = tn_keep(tn__index_tensor(device, a->csr.start, a->csr.rows + 1));
    return tn__frame_status();
}

tn_status tn__pattern_sources(const tn_sparse *a, const tn__sources **out) {
    tn__pattern *pattern = a->pattern;
    if (!pattern->sources) {
        tn__sources *made = tn__allocate_zeroed(1, sizeof *made), *expected = NULL;
        tn__csr lists = {0};
        tn_status status = made ? make_sources(a, &lists, made) : tn__out_of_memory();
        tn__csr_free(&lists);
        if (status != TN_OK || !atomic_compare_exchange_strong(&pattern->sources, &expected, made))
            free_sources(made);
        TN__TRY(status);
    }
    const tn__sources *sources = pattern->sources;
    bool exists = !tn__is_none(sources->row_start) && tn_check(sources->row_start) == TN_OK;
    *out = exists && tn_device_of(sources->row_start) == a->packed.device ? sources : NULL;
    return TN_OK;
}
