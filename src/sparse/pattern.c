#include "base/memory.h"
#include "runtime/storage.h"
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

tn_status tn__pattern_keep_starts(tn__pattern *pattern, tn_tensor starts) {
    tn__sources *sources = tn__allocate_zeroed(1, sizeof *sources);
    if (!sources)
        return tn__out_of_memory();
    pattern->sources = sources;
    sources->row_start = tn_keep(starts);
    return tn__frame_status();
}

/* `lists` becomes a pattern with a row for each entry, and its triplets as columns. */
static tn_status list_triplets(const tn_sparse *a, tn__csr *lists) {
    TN__TRY(tn__csr_begin(a->pattern->entries, a->triplets, lists));
    for (int64_t k = 0; k < a->triplets; k++)
        lists->start[a->pattern->place[k] + 1]++;
    for (int64_t entry = 0; entry < lists->rows; entry++)
        lists->start[entry + 1] += lists->start[entry];
    lists->column = tn__allocate((size_t)a->triplets, sizeof *lists->column);
    return lists->column ? tn__order_by_key(a->pattern->place, a->triplets, lists->column) : tn__out_of_memory();
}

/* Leaves them empty if a pass cannot use them. */
static tn_status make_sources(const tn_sparse *a, tn__csr *lists, tn__sources *sources) {
    tn_device *device = a->packed.device;
    TN__TRY(tn__sparse_fetch_pattern(a));
    if (a->pattern->place) {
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

/* Some rows of a matrix that only its device has. Free `out` even on failure. */
static tn_status download_rows(const tn_sparse *a, int64_t first, int64_t count, tn__csr *out) {
    tn__enter(__func__);
    *out = (tn__csr){.rows = count, .columns = a->csr.columns};
    const tn__blocks rows = tn__blocks_unpack_rows(&a->packed, first, count, 1, 1);
    tn_status status = tn__read_indices(rows.start, "the row pointers", count + 1, &out->start);
    if (status == TN_OK)
        status = tn__read_indices(rows.column, "the columns", rows.entries, &out->column);
    return tn__leave_status(status);
}

/* Lends the pattern's indices to `a`, and tells whether there are any. It takes those `offered` if it has none. */
static bool borrow_indices(const tn_sparse *a, tn__csr *offered) {
    tn__pattern *pattern = a->pattern;
    tn__lock();
    if (!pattern->start && offered) {
        pattern->start = offered->start;
        pattern->column = offered->column;
        *offered = (tn__csr){0};
    }
    bool has_indices = pattern->start != NULL;
    if (has_indices && !a->csr.start) {
        ((tn_sparse *)a)->csr.start = pattern->start;
        ((tn_sparse *)a)->csr.column = pattern->column;
    }
    tn__unlock();
    return has_indices;
}

tn_status tn__sparse_fetch_pattern(const tn_sparse *a) {
    if (borrow_indices(a, NULL))
        return TN_OK;
    tn__csr fetched = {0};
    tn_status status = download_rows(a, 0, a->csr.rows, &fetched);
    if (status == TN_OK)
        borrow_indices(a, &fetched);
    tn__csr_free(&fetched);
    return status;
}

/* Of a pattern on the device it fetches only some rows from the middle. They begin a node of any size, and their number
 * has the divisors of the whole's. */
int32_t tn__sparse_block_size(const tn_sparse *a) {
    enum { EVERY_SIZE = 60, SAMPLE = 64 * EVERY_SIZE };
    if (borrow_indices(a, NULL))
        return tn__csr_block_size(&a->csr);
    int64_t rows = a->csr.rows, count = tn__min(SAMPLE + rows % EVERY_SIZE, rows);
    tn__csr sample = {0};
    tn_status status = download_rows(a, (rows - count) / EVERY_SIZE / 2 * EVERY_SIZE, count, &sample);
    int32_t size = status == TN_OK ? tn__csr_block_size(&sample) : 1;
    tn__csr_free(&sample);
    return size;
}
