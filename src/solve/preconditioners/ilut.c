/* Saad's ILUT: an incomplete LU that drops entries by their size. A matching first orders the rows and scales the
 * matrix, so that its diagonal is 1 and nothing is larger, which stands in for pivoting. The reverse Cuthill-McKee
 * order then keeps the fill near the diagonal. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <math.h>
#include <stdlib.h>

typedef struct entry {
    int64_t column;
    double value;
} entry;

typedef struct factoring {
    tn__csr matched, ordered; /* the scaled matrix with its rows matched, and then with both axes in `order` */
    int64_t *source, *order;  /* the row of A that each column is matched with; the column that each place takes */
    double *row_scale, *column_scale;
    double tolerance;
    int64_t longest; /* row of L or of U, without the diagonal */

    tn__csr factors; /* of the scaled matrix, as D + L and D + U */
    size_t capacities[2];
    int64_t *pivot; /* the position of each row's diagonal */

    /* The row in work: its values, which row last used each column, its columns left of the diagonal that are still to
     * be eliminated, in falling order, and what will be kept. */
    double *work;
    int64_t *used_by, *waiting, waiting_count;
    entry *lower, *upper;
    int64_t lower_count, upper_count;
} factoring;

static void add_to_row(factoring *f, int64_t row, int64_t column, double value) {
    if (f->used_by[column] == row) {
        f->work[column] += value;
        return;
    }
    f->used_by[column] = row;
    f->work[column] = value;
    if (column > row) {
        f->upper[f->upper_count++].column = column;
    } else if (column < row) {
        int64_t at = f->waiting_count++;
        for (; at > 0 && f->waiting[at - 1] < column; at--)
            f->waiting[at] = f->waiting[at - 1];
        f->waiting[at] = column;
    }
}

static void eliminate(factoring *f, int64_t i) {
    const tn__csr *a = &f->ordered, *lu = &f->factors;
    f->lower_count = f->upper_count = 0;
    add_to_row(f, i, i, 0);
    for (int64_t k = a->start[i + 1] - 1; k >= a->start[i]; k--)
        add_to_row(f, i, a->column[k], a->value[k]);
    while (f->waiting_count > 0) {
        int64_t j = f->waiting[--f->waiting_count];
        double multiplier = f->work[j] / lu->value[f->pivot[j]];
        if (!(fabs(multiplier) > f->tolerance))
            continue;
        f->lower[f->lower_count++] = (entry){j, multiplier};
        for (int64_t k = f->pivot[j] + 1; k < lu->start[j + 1]; k++)
            add_to_row(f, i, lu->column[k], -multiplier * lu->value[k]);
    }
    int64_t kept = 0;
    for (int64_t k = 0; k < f->upper_count; k++)
        if (fabs(f->work[f->upper[k].column]) > f->tolerance)
            f->upper[kept++] = (entry){f->upper[k].column, f->work[f->upper[k].column]};
    f->upper_count = kept;
}

static int by_column(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return (a->column > b->column) - (a->column < b->column);
}

static int by_falling_size(const void *left, const void *right) {
    double a = fabs(((const entry *)left)->value), b = fabs(((const entry *)right)->value);
    return a == b ? by_column(left, right) : a < b ? 1 : -1;
}

/* Leaves the largest entries first, in the order of their columns, and returns their number. */
static int64_t keep_largest(entry *entries, int64_t count, int64_t most) {
    if (count > most)
        qsort(entries, (size_t)count, sizeof *entries, by_falling_size);
    count = tn__min(count, most);
    qsort(entries, (size_t)count, sizeof *entries, by_column);
    return count;
}

static tn_status store_row(factoring *f, int64_t i) {
    tn__csr *lu = &f->factors;
    int64_t lower = keep_largest(f->lower, f->lower_count, f->longest),
            upper = keep_largest(f->upper, f->upper_count, f->longest);
    int64_t at = lu->start[i];
    lu->start[i + 1] = at + lower + 1 + upper;
    TN__TRY(tn__reserve(&lu->column, &f->capacities[0], (size_t)lu->start[i + 1], sizeof *lu->column));
    TN__TRY(tn__reserve(&lu->value, &f->capacities[1], (size_t)lu->start[i + 1], sizeof *lu->value));
    for (const entry *e = f->lower; e < f->lower + lower; e++, at++) {
        lu->column[at] = e->column;
        lu->value[at] = e->value * lu->value[f->pivot[e->column]];
    }
    /* A pivot that is smaller than what was dropped means nothing, so it is raised. */
    double least = fmax(f->tolerance, 1e-14);
    f->pivot[i] = at;
    lu->column[at] = i;
    lu->value[at++] = fabs(f->work[i]) < least ? copysign(least, f->work[i]) : f->work[i];
    for (const entry *e = f->upper; e < f->upper + upper; e++, at++) {
        lu->column[at] = e->column;
        lu->value[at] = e->value;
    }
    return TN_OK;
}

static tn_status prepare(const tn__csr *a, factoring *f) {
    int64_t n = a->rows;
    tn__csr *matched = &f->matched;
    TN__TRY(tn__csr_match(a, f->source, f->row_scale, f->column_scale));
    for (int64_t j = 0; j < n; j++)
        f->order[j] = j;
    TN__TRY(tn__csr_extract(a, f->source, n, f->order, n, matched));
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = matched->start[i]; k < matched->start[i + 1]; k++)
            matched->value[k] = f->row_scale[f->source[i]] * (matched->value[k] * f->column_scale[matched->column[k]]);
    TN__TRY(tn__csr_reverse_cuthill_mckee(matched, f->order));
    return tn__csr_reorder(matched, f->order, &f->ordered);
}

static tn_status factor(tn_preconditioner *m, const tn__csr *a, factoring *f) {
    int64_t n = a->rows;
    tn__csr *lu = &f->factors;
    TN__TRY(prepare(a, f));
    TN__TRY(tn__csr_begin(n, n, lu));
    for (int64_t i = 0; i < n; i++) {
        eliminate(f, i);
        TN__TRY(store_row(f, i));
    }
    bool is_permuted = false;
    for (int64_t i = 0; i < n; i++) {
        is_permuted |= f->source[i] != i;
        for (int64_t k = lu->start[i]; k < lu->start[i + 1]; k++)
            lu->value[k] =
                lu->value[k] / f->row_scale[f->source[f->order[i]]] / f->column_scale[f->order[lu->column[k]]];
    }
    if (is_permuted) {
        tn__csr_free(&f->matched);
        TN__TRY(tn__csr_selection(f->source, n, n, &f->matched));
        TN__TRY(tn__preconditioner_pack(m, &f->matched, &m->permutation));
    }
    return tn__set_triangles(m, lu, lu, 1, f->order);
}

tn_status tn__set_up_ilut(tn_preconditioner *m, const tn__setup_input *in) {
    int64_t n = in->a->rows, *indices = tn__indices(5 * n, -1);
    double *reals = tn__reals(3 * n),
           longest = ceil(m->options.fill_factor * (double)tn__csr_entries(in->a) / (double)n);
    entry *entries = tn__allocate((size_t)(2 * n), sizeof *entries);
    tn_status status = indices && reals && entries ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        factoring f = {.source = indices,
                       .order = indices + 4 * n,
                       .row_scale = reals,
                       .column_scale = reals + n,
                       .tolerance = m->options.drop_tolerance,
                       .longest = (int64_t)fmin(longest, (double)n),
                       .pivot = indices + n,
                       .work = reals + 2 * n,
                       .used_by = indices + 2 * n,
                       .waiting = indices + 3 * n,
                       .lower = entries,
                       .upper = entries + n};
        status = factor(m, in->a, &f);
        tn__csr_free(&f.matched);
        tn__csr_free(&f.ordered);
        tn__csr_free(&f.factors);
    }
    tn__free(indices);
    tn__free(reals);
    tn__free(entries);
    return status;
}
