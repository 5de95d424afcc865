/* A sparse approximate inverse on a fixed pattern, that of (A + A^T)^(fill + 1): the M that minimises |A M - I| in
 * Frobenius's norm. Each column is a small least-squares problem of its own, and applying it is one product. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <inttypes.h>
#include <math.h>

enum { LONGEST_COLUMN = 64 }; /* the work on a column grows with its cube */

/* `a` and `inverse` are kept transposed, so that its columns are rows. */
typedef struct fitting {
    tn__csr a;         /* with columns scaled to a largest entry of 1 */
    tn__csr sum, wide; /* A on the pattern of A + A^T + I, and on the wider one */
    const tn__csr *pattern;
    tn__csr inverse;
    double *scale; /* by which each column of A was divided */
} fitting;

static double dot_rows(const tn__csr *a, int64_t first, int64_t second) {
    double sum = 0;
    for (int64_t k = a->start[first], m = a->start[second]; k < a->start[first + 1] && m < a->start[second + 1];) {
        int64_t left = a->column[k], right = a->column[m];
        sum += left == right ? a->value[k] * a->value[m] : 0;
        k += left <= right;
        m += right <= left;
    }
    return sum;
}

/* The pattern's rows for column j or, of too many, j and those with the largest entries. */
static void choose_rows(const tn__csr *pattern, int64_t j, int64_t length, int64_t *rows) {
    double size[LONGEST_COLUMN] = {0};
    for (int64_t k = pattern->start[j], count = 0; k < pattern->start[j + 1]; k++, count++) {
        double own = pattern->column[k] == j ? INFINITY : fabs(pattern->value[k]);
        int64_t at = count < length ? count : 0;
        for (int64_t other = 1; count >= length && other < length; other++)
            at = size[other] < size[at] ? other : at;
        if (count < length || own > size[at]) {
            size[at] = own;
            rows[at] = pattern->column[k];
        }
    }
    tn__sort_indices(rows, length);
}

/* By the normal equations, which a tiny shift keeps regular. Stops at a column that fails. */
static int64_t fit_columns(const void *context, tn__chunk chunk) {
    const fitting *f = context;
    double gram[LONGEST_COLUMN * LONGEST_COLUMN], wanted[LONGEST_COLUMN];
    int64_t pivots[LONGEST_COLUMN];
    for (int64_t j = chunk.first; j < chunk.end; j++) {
        int64_t n = tn__csr_length(&f->inverse, j), *rows = f->inverse.column + f->inverse.start[j];
        double *values = f->inverse.value + f->inverse.start[j];
        choose_rows(f->pattern, j, n, rows);
        for (int64_t p = 0; p < n; p++) {
            wanted[p] = tn__csr_at(&f->a, rows[p], j);
            for (int64_t q = 0; q <= p; q++)
                gram[p * n + q] = gram[q * n + p] = dot_rows(&f->a, rows[p], rows[q]) * (p == q ? 1 + 1e-14 : 1);
        }
        if (!tn__invert_block(gram, n, pivots))
            return j;
        for (int64_t p = 0; p < n; p++) {
            values[p] = 0;
            for (int64_t q = 0; q < n; q++)
                values[p] += gram[p * n + q] * wanted[q] / f->scale[rows[p]];
        }
    }
    return chunk.end;
}

/* A matrix's entries, and explicit zeros on the diagonal and at their mirror images. */
static tn_status close_pattern(const tn__csr *a, tn__csr *out) {
    int64_t entries = tn__csr_entries(a), count = 2 * entries + a->rows, *indices = tn__indices(2 * count, 0);
    double *values = tn__reals(count);
    tn_status status = indices && values ? TN_OK : tn__out_of_memory();
    for (int64_t i = 0; status == TN_OK && i < a->rows; i++) {
        int64_t *rows = indices, *columns = indices + count;
        rows[2 * entries + i] = columns[2 * entries + i] = i;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            rows[k] = columns[entries + k] = i;
            columns[k] = rows[entries + k] = a->column[k];
            values[k] = a->value[k];
        }
    }
    if (status == TN_OK)
        status =
            tn__csr_assemble(&(tn__triplets){a->rows, a->rows, count, indices, indices + count, values}, out, NULL);
    tn__free(indices);
    tn__free(values);
    return status;
}

static tn_status fit(tn_preconditioner *m, const tn__csr *a, fitting *f) {
    int64_t n = a->rows;
    TN__TRY(close_pattern(a, &f->sum));
    TN__TRY(tn__csr_widen(&f->sum, m->options.block_size, m->options.fill, &f->wide));
    f->pattern = f->wide.start ? &f->wide : &f->sum;
    TN__TRY(tn__csr_transpose(a, &f->a));
    TN__TRY(tn__csr_begin(n, n, &f->inverse));
    for (int64_t j = 0; j < n; j++) {
        for (int64_t k = f->a.start[j]; k < f->a.start[j + 1]; k++)
            f->scale[j] = fmax(f->scale[j], fabs(f->a.value[k]));
        if (f->scale[j] == 0)
            return tn__raise(TN_ERR_NUMERIC, "spai found the matrix singular: column %" PRId64 " is zero", j);
        for (int64_t k = f->a.start[j]; k < f->a.start[j + 1]; k++)
            f->a.value[k] /= f->scale[j];
        f->inverse.start[j + 1] = tn__min(tn__csr_length(f->pattern, j), LONGEST_COLUMN);
    }
    TN__TRY(tn__csr_reserve(&f->inverse));
    int64_t failed = tn__parallel_find(tn__threads_for(LONGEST_COLUMN * tn__csr_entries(a)), n, fit_columns, f);
    if (failed < n)
        return tn__raise(TN_ERR_NUMERIC, "spai found the matrix singular around column %" PRId64, failed);
    tn__csr_free(&f->a);
    TN__TRY(tn__csr_transpose(&f->inverse, &f->a));
    return tn__preconditioner_pack(m, &f->a, &m->first);
}

tn_status tn__set_up_spai(tn_preconditioner *m, const tn__setup_input *in) {
    fitting f = {.scale = tn__reals(in->a->rows)};
    tn_status status = f.scale ? fit(m, in->a, &f) : tn__out_of_memory();
    tn__csr *matrices[] = {&f.a, &f.sum, &f.wide, &f.inverse};
    for (size_t i = 0; i < TN__COUNT(matrices); i++)
        tn__csr_free(matrices[i]);
    tn__free(f.scale);
    return status;
}
