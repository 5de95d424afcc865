#include "sparse/csr.h"

#include "base/memory.h"
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

int64_t *tn__indices(int64_t count, int64_t fill) {
    int64_t *indices = tn__allocate((size_t)count, sizeof *indices);
    if (!indices)
        return NULL;
#pragma omp parallel for if (tn__worth_threads(count))
    for (int64_t i = 0; i < count; i++)
        indices[i] = fill;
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

tn_status tn__csr_copy(const tn__csr *a, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, out));
    for (int64_t i = 0; i < a->rows; i++)
        out->start[i + 1] = tn__csr_length(a, i);
    TN__TRY(tn__csr_reserve(out));
    int64_t entries = tn__csr_entries(a);
#pragma omp parallel for if (tn__worth_threads(entries))
    for (int64_t k = 0; k < entries; k++) {
        out->column[k] = a->column[k];
        out->value[k] = a->value[k];
    }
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

tn_status tn__csr_transpose(const tn__csr *a, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->columns, a->rows, out));
    for (int64_t k = 0; k < tn__csr_entries(a); k++)
        out->start[a->column[k] + 1]++;
    TN__TRY(tn__csr_reserve(out));
    int64_t *filled = tn__indices(out->rows, 0);
    if (!filled)
        return tn__out_of_memory();
    /* Each thread takes a range of columns out of every row, so that no two write to one row of the result. */
    int64_t ranges = tn__worth_threads(tn__csr_entries(a)) ? omp_get_max_threads() : 1;
    int64_t width = a->columns / ranges + 1;
#pragma omp parallel for if (ranges > 1)
    for (int64_t range = 0; range < ranges; range++)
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

tn_status tn__csr_multiply(const tn__csr *a, const tn__csr *b, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, b->columns, out));
    int threads = tn__worth_threads(tn__csr_entries(a)) ? omp_get_max_threads() : 1;
    accumulator *sums = tn__allocate_zeroed((size_t)b->columns, (size_t)threads * sizeof *sums);
    if (!sums)
        return tn__out_of_memory();
#pragma omp parallel for num_threads(threads) schedule(guided, 16)
    for (int64_t i = 0; i < a->rows; i++)
        out->start[i + 1] = count_product_row(a, b, i, sums + omp_get_thread_num() * b->columns);
    tn_status status = tn__csr_reserve(out);
    if (status == TN_OK) {
#pragma omp parallel for num_threads(threads) schedule(guided, 16)
        for (int64_t i = 0; i < a->rows; i++)
            fill_product_row(a, b, i, sums + omp_get_thread_num() * b->columns, out);
    }
    tn__free(sums);
    return status;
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
#pragma omp parallel for if (tn__worth_threads(tn__csr_entries(a)))
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t length = tn__csr_length(out, i), *columns = out->column + out->start[i];
        for (int64_t k = 0; k < length; k++)
            columns[k] = position[a->column[a->start[order[i]] + k]];
        tn__sort_indices(columns, length);
        for (int64_t k = 0; k < length; k++)
            out->value[out->start[i] + k] = tn__csr_at(a, order[i], order[columns[k]]);
    }
    tn__free(position);
    return TN_OK;
}

int64_t *tn__csr_entry_rows(const tn__csr *a) {
    int64_t *rows = tn__allocate((size_t)tn__csr_entries(a), sizeof *rows);
    if (!rows)
        return NULL;
#pragma omp parallel for if (tn__worth_threads(tn__csr_entries(a)))
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            rows[k] = i;
    return rows;
}

/* Ogita, Rump and Oishi's sum: each product and each addition also gives its own rounding error, exactly. */
void tn__csr_residual(const tn__csr *a, const double *x, double *b) {
#pragma omp parallel for if (tn__worth_threads(tn__csr_entries(a)))
    for (int64_t i = 0; i < a->rows; i++) {
        double sum = b[i], lost = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            double term = -a->value[k] * x[a->column[k]], next = sum + term, taken = next - sum;
            lost += fma(-a->value[k], x[a->column[k]], -term) + ((sum - (next - taken)) + (term - taken));
            sum = next;
        }
        b[i] = sum + lost;
    }
}

/* Assembly leaves rounding errors of the diagonal's size in entries that should cancel. */
static bool is_rounding(const tn__csr *a, int64_t row, int64_t k, double gap, double tolerance) {
    int64_t column = a->column[k];
    return gap <= tolerance * fabs(a->value[k]) ||
           gap <= tolerance * sqrt(fabs(tn__csr_at(a, row, row))) * sqrt(fabs(tn__csr_at(a, column, column)));
}

static int64_t earlier_row(int64_t a, int64_t b) { return a < 0 || (b >= 0 && b < a) ? b : a; }

static tn__survey joined(tn__survey a, tn__survey b) {
    return (tn__survey){a.lightest_row < b.lightest_row ? a.lightest_row : b.lightest_row,
                        a.heaviest_row > b.heaviest_row ? a.heaviest_row : b.heaviest_row,
                        earlier_row(a.non_finite_row, b.non_finite_row),
                        earlier_row(a.asymmetric_row, b.asymmetric_row),
                        earlier_row(a.indefinite_row, b.indefinite_row),
                        a.is_own_transpose && b.is_own_transpose};
}

static tn__survey survey_row(const tn__csr *a, int64_t i, double sign, double tolerance) {
    tn__survey row = {0, 0, -1, -1, -1, true};
    for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
        double gap = fabs(a->value[k] - tn__csr_at(a, a->column[k], i));
        row.lightest_row = row.heaviest_row += fabs(a->value[k]);
        row.is_own_transpose = row.is_own_transpose && gap == 0;
        if (!isfinite(a->value[k]))
            row.non_finite_row = i;
        if (!is_rounding(a, i, k, gap, tolerance))
            row.asymmetric_row = i;
    }
    if (row.heaviest_row != 0 && !(tn__csr_at(a, i, i) * sign > 0))
        row.indefinite_row = i;
    return row;
}

tn__survey tn__csr_survey(const tn__csr *a, double tolerance) {
    const tn__survey nothing = {INFINITY, 0, -1, -1, -1, true};
    tn__survey all = nothing;
    double first = 0;
    for (int64_t i = 0; i < a->rows && first == 0; i++)
        first = tn__csr_at(a, i, i);
#pragma omp parallel if (tn__worth_threads(tn__csr_entries(a)))
    {
        tn__survey own = nothing;
#pragma omp for nowait
        for (int64_t i = 0; i < a->rows; i++)
            own = joined(own, survey_row(a, i, copysign(1, first), tolerance));
#pragma omp critical(tn__survey)
        all = joined(all, own);
    }
    return all;
}
