/* From triplets to CSR. Duplicates are added in the order of their values, so the order of the input cannot matter. */
#include "base/memory.h"
#include "sparse/csr.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct item {
    int64_t column;
    double value;
    int64_t triplet;
} item;

/* The triplets of row i are items[first[i]] up to items[first[i + 1]]. */
typedef struct buckets {
    int64_t *first;
    item *items;
} buckets;

static bool precedes(const item *a, const item *b) {
    if (a->column != b->column)
        return a->column < b->column;
    return isnan(b->value) ? !isnan(a->value) : a->value < b->value;
}

static int compare_items(const void *a, const void *b) { return (int)precedes(b, a) - (int)precedes(a, b); }

static void sort_items(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        if (i > 64 && precedes(&items[i], &items[i - 1])) {
            qsort(items, (size_t)count, sizeof *items, compare_items);
            return;
        }
        item next = items[i];
        int64_t at = i;
        for (; at > 0 && precedes(&next, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

static tn_status check_indices(const tn__triplets *t) {
    int64_t bad = t->count;
#pragma omp parallel for reduction(min : bad) if (tn__worth_threads(t->count))
    for (int64_t k = 0; k < t->count; k++)
        if (k < bad && (t->row[k] < 0 || t->row[k] >= t->rows || t->column[k] < 0 || t->column[k] >= t->columns))
            bad = k;
    if (bad == t->count)
        return TN_OK;
    return tn__raise(TN_ERR_INDEX,
                     "entry %" PRId64 " lies at row %" PRId64 ", column %" PRId64 ", outside a matrix of %" PRId64
                     " x %" PRId64,
                     bad, t->row[bad], t->column[bad], t->rows, t->columns);
}

/* Groups triplets by row and sorts each group. Without `column`, all are in column 0. */
static tn_status fill_buckets(const tn__triplets *t, buckets *b) {
    b->first = tn__indices(t->rows + 1, 0);
    b->items = tn__allocate((size_t)t->count, sizeof *b->items);
    if (!b->first || !b->items)
        return tn__raise(TN_ERR_MEMORY, "out of host memory for a matrix of %" PRId64 " rows and %" PRId64 " entries",
                         t->rows, t->count);
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t k = 0; k < t->count; k++) {
#pragma omp atomic
        b->first[t->row[k]]++;
    }
    for (int64_t i = 0; i < t->rows; i++)
        b->first[i + 1] += b->first[i];
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t k = t->count - 1; k >= 0; k--) {
        int64_t at;
#pragma omp atomic capture
        at = --b->first[t->row[k]];
        b->items[at] = (item){t->column ? t->column[k] : 0, t->value[k], k};
    }
#pragma omp parallel for schedule(guided) if (tn__worth_threads(t->count))
    for (int64_t i = 0; i < t->rows; i++)
        sort_items(b->items + b->first[i], b->first[i + 1] - b->first[i]);
    return TN_OK;
}

static bool opens_entry(const buckets *b, int64_t row, int64_t k) {
    return k == b->first[row] || b->items[k].column != b->items[k - 1].column;
}

static tn_status merge_buckets(const tn__triplets *t, const buckets *b, tn__csr *out, int64_t *place) {
    TN__TRY(tn__csr_begin(t->rows, t->columns, out));
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t i = 0; i < t->rows; i++)
        for (int64_t k = b->first[i]; k < b->first[i + 1]; k++)
            out->start[i + 1] += opens_entry(b, i, k);
    TN__TRY(tn__csr_reserve(out));
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t i = 0; i < t->rows; i++) {
        int64_t entry = out->start[i] - 1;
        for (int64_t k = b->first[i]; k < b->first[i + 1]; k++) {
            if (opens_entry(b, i, k)) {
                out->column[++entry] = b->items[k].column;
                out->value[entry] = 0;
            }
            out->value[entry] += b->items[k].value;
            if (place)
                place[b->items[k].triplet] = entry;
        }
    }
    return TN_OK;
}

static tn_status assemble(const tn__triplets *triplets, tn__csr *out, int64_t *place) {
    buckets b = {0};
    tn_status status = fill_buckets(triplets, &b);
    if (status == TN_OK)
        status = merge_buckets(triplets, &b, out, place);
    tn__free(b.first);
    tn__free(b.items);
    return status;
}

static bool is_in_csr_order(const tn__triplets *t) {
    bool rises = true;
#pragma omp parallel for reduction(&& : rises) if (tn__worth_threads(t->count))
    for (int64_t k = 1; k < t->count; k++)
        rises = rises && (t->row[k] == t->row[k - 1] ? t->column[k] > t->column[k - 1] : t->row[k] > t->row[k - 1]);
    return rises;
}

/* Triplets in that order are the entries already. */
static tn_status copy_in_order(const tn__triplets *t, tn__csr *out, int64_t *place) {
    TN__TRY(tn__csr_begin(t->rows, t->columns, out));
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t first = 0; first < t->count; first++)
        if (first == 0 || t->row[first] != t->row[first - 1]) {
            int64_t end = first + 1;
            while (end < t->count && t->row[end] == t->row[first])
                end++;
            out->start[t->row[first] + 1] = end - first;
        }
    TN__TRY(tn__csr_reserve(out));
#pragma omp parallel for if (tn__worth_threads(t->count))
    for (int64_t k = 0; k < t->count; k++) {
        out->column[k] = t->column[k];
        out->value[k] = 0.0 + t->value[k]; /* as in any other order, -0.0 becomes 0.0 */
        if (place)
            place[k] = k;
    }
    return TN_OK;
}

tn_status tn__csr_assemble(const tn__triplets *triplets, tn__csr *out, int64_t *place) {
    TN__TRY(check_indices(triplets));
    return is_in_csr_order(triplets) ? copy_in_order(triplets, out, place) : assemble(triplets, out, place);
}

tn_status tn__csr_refill(tn__csr *a, int64_t count, const int64_t *place, const double *values) {
    int64_t entries = tn__csr_entries(a);
    if (count == entries) {
#pragma omp parallel for if (tn__worth_threads(count))
        for (int64_t k = 0; k < count; k++)
            a->value[place[k]] = values[k];
        return TN_OK;
    }
    /* The sums are a matrix of one column, with a row for each entry. */
    tn__csr sums = {0};
    tn_status status = assemble(&(tn__triplets){entries, 1, count, place, NULL, values}, &sums, NULL);
    if (status == TN_OK)
        memcpy(a->value, sums.value, (size_t)entries * sizeof *a->value);
    tn__csr_free(&sums);
    return status;
}
