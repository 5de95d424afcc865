/* Kolotilina and Yeremin's factorised sparse approximate inverse: A^-1 ~ G^T G, where G has the pattern of the lower
 * triangle of A^(fill + 1). Each row of G comes from a small dense system of its own, and applying it takes two
 * products. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <inttypes.h>
#include <math.h>

enum { LONGEST_ROW = 64 }; /* the work on a row grows with its cube */

static int64_t row_length(const tn__csr *a, int64_t i) {
    int64_t length = tn__csr_find(a, i, i) - a->start[i] + 1;
    return length < LONGEST_ROW ? length : LONGEST_ROW;
}

/* Row i's columns up to the diagonal or, of too many, the most strongly coupled. */
static void choose_columns(const tn__csr *a, const double *diagonal, int64_t i, int64_t length, int64_t *columns) {
    double strength[LONGEST_ROW] = {0};
    for (int64_t k = a->start[i], count = 0; a->column[k] < i; k++) {
        double own = fabs(a->value[k]) / sqrt(fabs(diagonal[a->column[k]]));
        int64_t at = count;
        if (count < length - 1) {
            count++;
        } else {
            for (int64_t other = at = 0; other < count; other++)
                at = strength[other] < strength[at] ? other : at;
            if (own <= strength[at])
                continue;
        }
        strength[at] = own;
        columns[at] = a->column[k];
    }
    columns[length - 1] = i;
    tn__sort_indices(columns, length);
}

/* With sign * A[columns, columns] = C C^T, the row solves C^T g = (0, ..., 0, 1). False if there is no such C. */
static bool solve_row(const tn__csr *a, double sign, int64_t n, const int64_t *columns, double *g) {
    double c[LONGEST_ROW][LONGEST_ROW];
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) {
            double rest = sign * tn__csr_at(a, columns[i], columns[j]);
            for (int64_t k = 0; k < j; k++)
                rest -= c[i][k] * c[j][k];
            if (j == i && !(rest > 0))
                return false;
            c[i][j] = j == i ? sqrt(rest) : rest / c[j][j];
        }
    for (int64_t i = n - 1; i >= 0; i--) {
        double rest = i == n - 1 ? 1 : 0;
        for (int64_t k = i + 1; k < n; k++)
            rest -= c[k][i] * g[k];
        g[i] = rest / c[i][i];
    }
    return true;
}

typedef struct factoring {
    const tn__csr *a, *pattern, *g;
    const double *diagonal;
    double sign;
} factoring;

/* Stops at a row that fails. */
static int64_t fill_rows(const void *context, tn__chunk chunk) {
    const factoring *f = context;
    const tn__csr *g = f->g;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        choose_columns(f->pattern, f->diagonal, i, tn__csr_length(g, i), g->column + g->start[i]);
        if (!solve_row(f->a, f->sign, tn__csr_length(g, i), g->column + g->start[i], g->value + g->start[i]))
            return i;
    }
    return chunk.end;
}

static tn_status build(tn_preconditioner *m, const tn__setup_input *in, const tn__csr *pattern, tn__csr *g,
                       tn__csr *transposed) {
    const tn__csr *a = in->a;
    const double *diagonal = in->diagonal;
    int64_t n = a->rows;
    double sign = m->middle.number = copysign(1, diagonal[0]);
    TN__TRY(tn__csr_begin(n, n, g));
    for (int64_t i = 0; i < n; i++)
        g->start[i + 1] = row_length(pattern, i);
    TN__TRY(tn__csr_reserve(g));
    int64_t failed = tn__parallel_find(tn__threads_for(tn__csr_entries(a)), n, fill_rows,
                                       &(factoring){a, pattern, g, diagonal, sign});
    if (failed < n)
        return tn__raise(TN_ERR_NUMERIC,
                         "fsai needs a definite matrix, but this one is indefinite or singular around row %" PRId64,
                         tn__row_named(m, failed));
    TN__TRY(tn__csr_transpose(g, transposed));
    TN__TRY(tn__preconditioner_pack(m, g, &m->first));
    return tn__preconditioner_pack(m, transposed, &m->second);
}

tn_status tn__set_up_fsai(tn_preconditioner *m, const tn__setup_input *in) {
    tn__csr pattern = {0}, g = {0}, transposed = {0};
    tn_status status = tn__csr_widen(in->a, m->options.block_size, m->options.fill, &pattern);
    if (status == TN_OK)
        status = build(m, in, pattern.start ? &pattern : in->a, &g, &transposed);
    tn__csr_free(&pattern);
    tn__csr_free(&g);
    tn__csr_free(&transposed);
    return status;
}
