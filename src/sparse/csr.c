#include "sparse/csr.h"

#include "base/memory.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct filling {
    int64_t *indices, fill;
} filling;

static void fill_indices(const void *context, tn__chunk chunk) {
    int64_t *indices = ((const filling *)context)->indices, fill = ((const filling *)context)->fill;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        indices[i] = fill;
}

int64_t *tn__indices(int64_t count, int64_t fill) {
    int64_t *indices = tn__allocate((size_t)count, sizeof *indices);
    if (!indices)
        return NULL;
    tn__parallel(tn__threads_for(count), count, fill_indices, &(filling){indices, fill});
    return indices;
}

double *tn__reals(int64_t count) { return tn__allocate_zeroed((size_t)count, sizeof(double)); }

int64_t tn__csr_longest(const tn__csr *a, int64_t first, int64_t end) {
    int64_t longest = 0;
    for (int64_t i = first; i < end; i++)
        longest = tn__max(longest, tn__csr_length(a, i));
    return longest;
}

tn_status tn__csr_begin(int64_t rows, int64_t columns, tn__csr *a) {
    *a = (tn__csr){.rows = rows, .columns = columns, .start = tn__indices(rows + 1, 0)};
    return a->start ? TN_OK : tn__raise(TN_ERR_MEMORY, "out of host memory for a matrix of %" PRId64 " rows", rows);
}

tn_status tn__csr_reserve(tn__csr *a) {
    for (int64_t i = 0; i < a->rows; i++)
        a->start[i + 1] += a->start[i];
    a->column = tn__allocate((size_t)tn__csr_entries(a), sizeof *a->column);
    a->value = tn__allocate((size_t)tn__csr_entries(a), sizeof *a->value);
    return a->column && a->value ? TN_OK : tn__out_of_memory();
}

void tn__csr_free(tn__csr *a) {
    tn__free(a->start);
    tn__free(a->column);
    tn__free(a->value);
    *a = (tn__csr){0};
}

/* What the threads share that make one matrix of another. */
typedef struct making {
    const tn__csr *a, *out;
} making;

static void copy_entries(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const making *)context)->a, *out = ((const making *)context)->out;
    for (int64_t k = chunk.first; k < chunk.end; k++) {
        out->column[k] = a->column[k];
        out->value[k] = a->value[k];
    }
}

tn_status tn__csr_copy(const tn__csr *a, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, out));
    for (int64_t i = 0; i < a->rows; i++)
        out->start[i + 1] = tn__csr_length(a, i);
    TN__TRY(tn__csr_reserve(out));
    int64_t entries = tn__csr_entries(a);
    tn__parallel(tn__threads_for(entries), entries, copy_entries, &(making){a, out});
    return TN_OK;
}

/* The position of the first entry of a row whose column is `column` or more. */
static int64_t lower_bound(const tn__csr *a, int64_t row, int64_t column) {
    int64_t low = a->start[row], high = a->start[row + 1];
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (a->column[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t tn__csr_find(const tn__csr *a, int64_t row, int64_t column) {
    int64_t k = lower_bound(a, row, column);
    return k < a->start[row + 1] && a->column[k] == column ? k : -1;
}

double tn__csr_at(const tn__csr *a, int64_t row, int64_t column) {
    int64_t k = tn__csr_find(a, row, column);
    return k < 0 ? 0 : a->value[k];
}

typedef struct transposing {
    const tn__csr *a, *out;
    int64_t width, *filled;
} transposing;

static void transpose_ranges(const void *context, tn__chunk chunk) {
    const transposing *t = context;
    const tn__csr *a = t->a, *out = t->out;
    int64_t width = t->width, *filled = t->filled;
    for (int64_t range = chunk.first; range < chunk.end; range++)
        for (int64_t i = 0; i < a->rows; i++) {
            int64_t end = a->start[i + 1], first = range * width, last = first + width;
            if (a->start[i] == end || a->column[end - 1] < first || a->column[a->start[i]] >= last)
                continue;
            for (int64_t k = lower_bound(a, i, first); k < end && a->column[k] < last; k++) {
                int64_t at = out->start[a->column[k]] + filled[a->column[k]]++;
                out->column[at] = i;
                out->value[at] = a->value[k];
            }
        }
}

tn_status tn__csr_transpose(const tn__csr *a, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->columns, a->rows, out));
    for (int64_t k = 0; k < tn__csr_entries(a); k++)
        out->start[a->column[k] + 1]++;
    TN__TRY(tn__csr_reserve(out));
    int64_t *filled = tn__indices(out->rows, 0);
    if (!filled)
        return tn__out_of_memory();
    /* Each thread takes a range of columns out of every row, so that no two write to one row of the result. */
    int ranges = tn__threads_for(tn__csr_entries(a));
    tn__parallel(ranges, ranges, transpose_ranges, &(transposing){a, out, a->columns / ranges + 1, filled});
    tn__free(filled);
    return TN_OK;
}

static int compare_indices(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void tn__sort_indices(int64_t *indices, int64_t count) {
    if (count > 96) {
        qsort(indices, (size_t)count, sizeof *indices, compare_indices);
        return;
    }
    for (int64_t i = 1; i < count; i++) {
        int64_t index = indices[i], at = i;
        for (; at > 0 && indices[at - 1] > index; at--)
            indices[at] = indices[at - 1];
        indices[at] = index;
    }
}

/* One column of a row of a product, while it is added up. */
typedef struct accumulator {
    int64_t stamp; /* tells the row, and the pass, that last touched it */
    double sum;
} accumulator;

static int64_t count_product_row(const tn__csr *a, const tn__csr *b, int64_t row, accumulator *sums) {
    int64_t length = 0, stamp = -1 - row;
    for (int64_t k = a->start[row]; k < a->start[row + 1]; k++)
        for (int64_t m = b->start[a->column[k]], end = b->start[a->column[k] + 1]; m < end; m++) {
            length += sums[b->column[m]].stamp != stamp;
            sums[b->column[m]].stamp = stamp;
        }
    return length;
}

static void fill_product_row(const tn__csr *a, const tn__csr *b, int64_t row, accumulator *sums, tn__csr *out) {
    int64_t length = 0, stamp = 1 + row, *columns = out->column + out->start[row];
    for (int64_t k = a->start[row]; k < a->start[row + 1]; k++) {
        double factor = a->value[k];
        for (int64_t m = b->start[a->column[k]], end = b->start[a->column[k] + 1]; m < end; m++) {
            accumulator *slot = &sums[b->column[m]];
            if (slot->stamp != stamp) {
                *slot = (accumulator){stamp, 0};
                columns[length++] = b->column[m];
            }
            slot->sum += factor * b->value[m];
        }
    }
    tn__sort_indices(columns, length);
    for (int64_t k = 0; k < length; k++)
        out->value[out->start[row] + k] = sums[columns[k]].sum;
}

typedef struct multiplying {
    const tn__csr *a, *b;
    tn__csr *out;
    accumulator *sums; /* a row of them for each thread */
} multiplying;

static void count_product_rows(const void *context, tn__chunk chunk) {
    const multiplying *m = context;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        m->out->start[i + 1] = count_product_row(m->a, m->b, i, m->sums + chunk.thread * m->b->columns);
}

static void fill_product_rows(const void *context, tn__chunk chunk) {
    const multiplying *m = context;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        fill_product_row(m->a, m->b, i, m->sums + chunk.thread * m->b->columns, m->out);
}

tn_status tn__csr_multiply(const tn__csr *a, const tn__csr *b, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, b->columns, out));
    int threads = tn__threads_for(tn__csr_entries(a));
    accumulator *sums = tn__allocate_zeroed((size_t)b->columns, (size_t)threads * sizeof *sums);
    if (!sums)
        return tn__out_of_memory();
    tn__parallel(threads, a->rows, count_product_rows, &(multiplying){a, b, out, sums});
    tn_status status = tn__csr_reserve(out);
    if (status == TN_OK)
        tn__parallel(threads, a->rows, fill_product_rows, &(multiplying){a, b, out, sums});
    tn__free(sums);
    return status;
}

typedef struct reordering {
    const tn__csr *a, *out;
    const int64_t *order, *position;
} reordering;

static void reorder_rows(const void *context, tn__chunk chunk) {
    const reordering *r = context;
    const tn__csr *a = r->a, *out = r->out;
    const int64_t *order = r->order, *position = r->position;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int64_t length = tn__csr_length(out, i), *columns = out->column + out->start[i];
        for (int64_t k = 0; k < length; k++)
            columns[k] = position[a->column[a->start[order[i]] + k]];
        tn__sort_indices(columns, length);
        for (int64_t k = 0; k < length; k++)
            out->value[out->start[i] + k] = tn__csr_at(a, order[i], order[columns[k]]);
    }
}

tn_status tn__csr_reorder(const tn__csr *a, const int64_t *order, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, out));
    for (int64_t i = 0; i < a->rows; i++)
        out->start[i + 1] = tn__csr_length(a, order[i]);
    TN__TRY(tn__csr_reserve(out));
    int64_t *position = tn__indices(a->rows, 0);
    if (!position)
        return tn__out_of_memory();
    for (int64_t i = 0; i < a->rows; i++)
        position[order[i]] = i;
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, reorder_rows, &(reordering){a, out, order, position});
    tn__free(position);
    return TN_OK;
}

typedef struct numbering {
    const tn__csr *a;
    int64_t *rows;
} numbering;

static void number_rows(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const numbering *)context)->a;
    int64_t *rows = ((const numbering *)context)->rows;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            rows[k] = i;
}

int64_t *tn__csr_entry_rows(const tn__csr *a) {
    int64_t *rows = tn__allocate((size_t)tn__csr_entries(a), sizeof *rows);
    if (!rows)
        return NULL;
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, number_rows, &(numbering){a, rows});
    return rows;
}

typedef struct subtracting {
    const tn__csr *a;
    const double *x;
    double *b;
} subtracting;

/* Ogita, Rump and Oishi's sum: each product and each addition also gives its own rounding error, exactly. */
static void subtract_rows(const void *context, tn__chunk chunk) {
    const subtracting *s = context;
    const tn__csr *a = s->a;
    const double *x = s->x;
    double *b = s->b;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double sum = b[i], lost = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            double term = -a->value[k] * x[a->column[k]], next = sum + term, taken = next - sum;
            lost += fma(-a->value[k], x[a->column[k]], -term) + ((sum - (next - taken)) + (term - taken));
            sum = next;
        }
        b[i] = sum + lost;
    }
}

void tn__csr_residual(const tn__csr *a, const double *x, double *b) {
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, subtract_rows, &(subtracting){a, x, b});
}
