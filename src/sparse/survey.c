/* One pass over a square matrix that finds what a solver must know of it. */
#include "sparse/csr.h"
#include <float.h>
#include <math.h>

typedef struct surveying {
    const tn__csr *a;
    double sign; /* of the first diagonal entry */
    tn__tolerances tolerances;
    tn__survey *found; /* by each thread */
} surveying;

static const tn__survey nothing = {.lightest_row = INFINITY,
                                   .non_finite_row = -1,
                                   .asymmetric_row = -1,
                                   .indefinite_row = -1,
                                   .is_own_transpose = true,
                                   .is_nearly_symmetric = true,
                                   .rows_sum_to_zero = true};

bool tn__csr_is_fixed(const tn__csr *a, int64_t row) {
    bool has_diagonal = false;
    for (int64_t k = a->start[row]; k < a->start[row + 1]; k++) {
        if (a->value[k] != 0 && a->column[k] != row)
            return false;
        has_diagonal |= a->value[k] != 0;
    }
    return has_diagonal;
}

/* Assembly leaves rounding errors of the diagonal's size in entries that should cancel. */
static bool is_rounding(const tn__csr *a, int64_t row, int64_t k, double gap, double tolerance) {
    int64_t column = a->column[k];
    return gap <= tolerance * fabs(a->value[k]) ||
           gap <= tolerance * sqrt(fabs(tn__csr_at(a, row, row))) * sqrt(fabs(tn__csr_at(a, column, column)));
}

static int64_t earlier_row(int64_t a, int64_t b) { return a < 0 || (b >= 0 && b < a) ? b : a; }

static void join(tn__survey *a, const tn__survey *b) {
    a->lightest_row = a->lightest_row < b->lightest_row ? a->lightest_row : b->lightest_row;
    a->heaviest_row = a->heaviest_row > b->heaviest_row ? a->heaviest_row : b->heaviest_row;
    a->non_finite_row = earlier_row(a->non_finite_row, b->non_finite_row);
    a->asymmetric_row = earlier_row(a->asymmetric_row, b->asymmetric_row);
    a->indefinite_row = earlier_row(a->indefinite_row, b->indefinite_row);
    a->is_own_transpose &= b->is_own_transpose;
    a->is_nearly_symmetric &= b->is_nearly_symmetric;
    a->rows_sum_to_zero &= b->rows_sum_to_zero;
    a->fixed_rows += b->fixed_rows;
    a->diagonal_signs |= b->diagonal_signs;
    a->dominance = a->dominance > b->dominance ? a->dominance : b->dominance;
}

static tn__survey survey_row(const surveying *s, int64_t i) {
    const tn__csr *a = s->a;
    tn__survey row = nothing;
    double diagonal = 0, sum = 0, size = 0;
    row.fixed_rows = tn__csr_is_fixed(a, i);
    for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
        int64_t j = a->column[k];
        double gap = a->rows == a->columns ? fabs(a->value[k] - tn__csr_at(a, j, i)) : 0;
        row.non_finite_row = isfinite(a->value[k]) ? row.non_finite_row : i;
        diagonal = j == i ? a->value[k] : diagonal;
        sum += a->value[k];
        size += fabs(a->value[k]);
        if (gap == 0)
            continue;
        row.is_own_transpose = false;
        if (row.is_nearly_symmetric && !is_rounding(a, i, k, gap, s->tolerances.equal)) {
            row.asymmetric_row = i;
            row.is_nearly_symmetric =
                row.fixed_rows || tn__csr_is_fixed(a, j) || is_rounding(a, i, k, gap, s->tolerances.nearly_equal);
        }
    }
    row.lightest_row = row.heaviest_row = size;
    row.rows_sum_to_zero = fabs(sum) <= s->tolerances.zero_sum * size;
    if (size == 0)
        return row;
    row.indefinite_row = diagonal * s->sign > 0 ? -1 : i;
    row.dominance = size / fabs(diagonal) - 1;
    if (!row.fixed_rows)
        row.diagonal_signs = diagonal > 0 ? TN__POSITIVE : diagonal < 0 ? TN__NEGATIVE : TN__POSITIVE | TN__NEGATIVE;
    return row;
}

static void survey_rows(const void *context, tn__chunk chunk) {
    const surveying *s = context;
    tn__survey own = s->found[chunk.thread];
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        tn__survey row = survey_row(s, i);
        join(&own, &row);
    }
    s->found[chunk.thread] = own;
}

/* Nearly equal is what is left of equal after a sum in f32, or after a file of seven digits. */
tn__tolerances tn__survey_tolerances(tn_dtype type) {
    return type == TN_F64 ? (tn__tolerances){1e-12, 1e-6, 16 * DBL_EPSILON}
                          : (tn__tolerances){1e-6, 1e-6, 2 * FLT_EPSILON};
}

tn__survey tn__csr_survey(const tn__csr *a, tn_dtype type) {
    int threads = tn__threads_for(tn__csr_entries(a));
    tn__survey all = nothing, found[TN__MAX_THREADS];
    for (int i = 0; i < threads; i++)
        found[i] = all;
    double first = 0;
    for (int64_t i = 0; i < a->rows && first == 0; i++)
        first = tn__csr_at(a, i, i);
    const surveying s = {a, copysign(1, first), tn__survey_tolerances(type), found};
    tn__parallel(threads, a->rows, survey_rows, &s);
    for (int i = 0; i < threads; i++)
        join(&all, &found[i]);
    return all;
}

/* The size of an element of a complex matrix, less `share` times its mirror image. */
static double complex_size(const tn__csr *a, int64_t i, int64_t j, double share) {
    return hypot(tn__csr_at(a, 2 * i, 2 * j) - share * tn__csr_at(a, 2 * j, 2 * i),
                 tn__csr_at(a, 2 * i, 2 * j + 1) - share * tn__csr_at(a, 2 * j, 2 * i + 1));
}

static int64_t find_complex_asymmetry(const void *context, tn__chunk chunk) {
    const surveying *s = context;
    const tn__csr *a = s->a;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = a->start[2 * i]; k < a->start[2 * i + 1]; k += 2) {
            int64_t j = a->column[k] / 2;
            double gap = complex_size(a, i, j, 1) / s->tolerances.equal;
            if (gap != 0 && !(gap <= complex_size(a, i, j, 0)) &&
                !(gap <= sqrt(complex_size(a, i, i, 0)) * sqrt(complex_size(a, j, j, 0))))
                return i;
        }
    return chunk.end;
}

tn__survey tn__csr_survey_complex(const tn__csr *real_form, tn_dtype type) {
    tn__survey survey = tn__csr_survey(real_form, type);
    const surveying s = {real_form, .tolerances = tn__survey_tolerances(type)};
    int64_t rows = real_form->rows / 2, row = 0;
    if (real_form->rows == real_form->columns)
        row = tn__parallel_find(tn__threads_for(tn__csr_entries(real_form)), rows, find_complex_asymmetry, &s);
    survey.is_complex = true;
    survey.complex_asymmetric_row = row < rows ? 2 * row : -1;
    return survey;
}
