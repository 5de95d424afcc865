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

/* What the threads share. */
typedef struct assembly {
    const tn__triplets *t;
    const buckets *b;
    tn__csr *out;
    int64_t *place;
} assembly;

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

static int64_t find_outside(const void *context, tn__chunk chunk) {
    const tn__triplets *t = context;
    int64_t k = chunk.first;
    while (k < chunk.end && t->row[k] >= 0 && t->row[k] < t->rows && t->column[k] >= 0 && t->column[k] < t->columns)
        k++;
    return k;
}

static tn_status check_indices(const tn__triplets *t) {
    int64_t bad = tn__parallel_find(tn__threads_for(t->count), t->count, find_outside, t);
    if (bad == t->count)
        return TN_OK;
    return tn__raise(TN_ERR_INDEX,
                     "entry %" PRId64 " lies at row %" PRId64 ", column %" PRId64 ", outside a matrix of %" PRId64
                     " x %" PRId64,
                     bad, t->row[bad], t->column[bad], t->rows, t->columns);
}

static void count_triplets(const void *context, tn__chunk chunk) {
    const tn__triplets *t = ((const assembly *)context)->t;
    const buckets *b = ((const assembly *)context)->b;
    for (int64_t k = chunk.first; k < chunk.end; k++)
        __atomic_fetch_add(&b->first[t->row[k]], 1, __ATOMIC_RELAXED);
}

static void drop_triplets(const void *context, tn__chunk chunk) {
    const tn__triplets *t = ((const assembly *)context)->t;
    const buckets *b = ((const assembly *)context)->b;
    for (int64_t done = chunk.first; done < chunk.end; done++) {
        int64_t k = t->count - 1 - done, at = __atomic_sub_fetch(&b->first[t->row[k]], 1, __ATOMIC_RELAXED);
        b->items[at] = (item){t->column ? t->column[k] : 0, t->value[k], k};
    }
}

static void sort_buckets(const void *context, tn__chunk chunk) {
    const buckets *b = ((const assembly *)context)->b;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        sort_items(b->items + b->first[i], b->first[i + 1] - b->first[i]);
}

/* Groups triplets by row and sorts each group. Without `column`, all are in column 0. */
static tn_status fill_buckets(const tn__triplets *t, buckets *b) {
    b->first = tn__indices(t->rows + 1, 0);
    b->items = tn__allocate((size_t)t->count, sizeof *b->items);
    if (!b->first || !b->items)
        return tn__raise(TN_ERR_MEMORY, "out of host memory for a matrix of %" PRId64 " rows and %" PRId64 " entries",
                         t->rows, t->count);
    tn__parallel(tn__threads_for(t->count), t->count, count_triplets, &(assembly){.t = t, .b = b});
    for (int64_t i = 0; i < t->rows; i++)
        b->first[i + 1] += b->first[i];
    tn__parallel(tn__threads_for(t->count), t->count, drop_triplets, &(assembly){.t = t, .b = b});
    tn__parallel(tn__threads_for(t->count), t->rows, sort_buckets, &(assembly){.t = t, .b = b});
    return TN_OK;
}

static bool opens_entry(const buckets *b, int64_t row, int64_t k) {
    return k == b->first[row] || b->items[k].column != b->items[k - 1].column;
}

static void count_entries(const void *context, tn__chunk chunk) {
    const buckets *b = ((const assembly *)context)->b;
    tn__csr *out = ((const assembly *)context)->out;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = b->first[i]; k < b->first[i + 1]; k++)
            out->start[i + 1] += opens_entry(b, i, k);
}

static void sum_entries(const void *context, tn__chunk chunk) {
    const buckets *b = ((const assembly *)context)->b;
    tn__csr *out = ((const assembly *)context)->out;
    int64_t *place = ((const assembly *)context)->place;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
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
}

static tn_status merge_buckets(const tn__triplets *t, const buckets *b, tn__csr *out, int64_t *place) {
    TN__TRY(tn__csr_begin(t->rows, t->columns, out));
    tn__parallel(tn__threads_for(t->count), t->rows, count_entries, &(assembly){t, b, out, place});
    TN__TRY(tn__csr_reserve(out));
    tn__parallel(tn__threads_for(t->count), t->rows, sum_entries, &(assembly){t, b, out, place});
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

/* Finds a triplet that the next does not follow in CSR's order. */
static int64_t find_disorder(const void *context, tn__chunk chunk) {
    const tn__triplets *t = context;
    int64_t k = chunk.first;
    while (k < chunk.end && (t->row[k + 1] == t->row[k] ? t->column[k + 1] > t->column[k] : t->row[k + 1] > t->row[k]))
        k++;
    return k;
}

static bool is_in_csr_order(const tn__triplets *t) {
    return tn__parallel_find(tn__threads_for(t->count), t->count - 1, find_disorder, t) == t->count - 1;
}

static void measure_rows(const void *context, tn__chunk chunk) {
    const tn__triplets *t = ((const assembly *)context)->t;
    tn__csr *out = ((const assembly *)context)->out;
    for (int64_t first = chunk.first; first < chunk.end; first++)
        if (first == 0 || t->row[first] != t->row[first - 1]) {
            int64_t end = first + 1;
            while (end < t->count && t->row[end] == t->row[first])
                end++;
            out->start[t->row[first] + 1] = end - first;
        }
}

static void copy_triplets(const void *context, tn__chunk chunk) {
    const tn__triplets *t = ((const assembly *)context)->t;
    tn__csr *out = ((const assembly *)context)->out;
    for (int64_t k = chunk.first; k < chunk.end; k++) {
        out->column[k] = t->column[k];
        out->value[k] = 0.0 + t->value[k]; /* as in any other order, -0.0 becomes 0.0 */
    }
}

/* Triplets in that order are the entries already. */
static tn_status copy_in_order(const tn__triplets *t, tn__csr *out) {
    TN__TRY(tn__csr_begin(t->rows, t->columns, out));
    tn__parallel(tn__threads_for(t->count), t->count, measure_rows, &(assembly){t, .out = out});
    TN__TRY(tn__csr_reserve(out));
    tn__parallel(tn__threads_for(t->count), t->count, copy_triplets, &(assembly){t, .out = out});
    return TN_OK;
}

tn_status tn__csr_assemble(const tn__triplets *triplets, tn__csr *out, int64_t **place) {
    TN__TRY(check_indices(triplets));
    if (is_in_csr_order(triplets))
        return copy_in_order(triplets, out);
    if (!place)
        return assemble(triplets, out, NULL);
    *place = tn__allocate((size_t)triplets->count, sizeof **place);
    return *place ? assemble(triplets, out, *place) : tn__out_of_memory();
}

static int64_t find_unsorted_row(const void *context, tn__chunk chunk) {
    const tn__csr *a = context;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = a->start[i], last = -1; k < a->start[i + 1]; last = a->column[k++])
            if (a->column[k] <= last || a->column[k] >= a->columns)
                return i;
    return chunk.end;
}

bool tn__csr_is_sorted(const tn__csr *a) {
    return tn__parallel_find(tn__threads_for(tn__csr_entries(a)), a->rows, find_unsorted_row, a) == a->rows;
}

typedef struct refilling {
    double *entries;
    const int64_t *place;
    const double *values;
} refilling;

static void place_values(const void *context, tn__chunk chunk) {
    const refilling *r = context;
    for (int64_t k = chunk.first; k < chunk.end; k++)
        r->entries[r->place[k]] = r->values[k];
}

tn_status tn__csr_refill(tn__csr *a, int64_t count, const int64_t *place, const double *values) {
    int64_t entries = tn__csr_entries(a);
    if (count == entries) {
        tn__parallel(tn__threads_for(count), count, place_values, &(refilling){a->value, place, values});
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
