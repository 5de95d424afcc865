#include "sparse/device/rows.h"

#include <tenon/tenon.h>

extern const char tn__source_rows[];
#define PASS(...) TN__SPARSE_PASS(tn__source_rows, __VA_ARGS__)

/* The traits of rows.cl. The last two are each followed by two more: a diagonal is positive, negative or neither, in
 * any row with entries, and in one that is not fixed. */
enum { NOT_FINITE, INEXACT, ASYMMETRIC, FAR_FROM_SYMMETRIC, NONZERO_SUM, ANY_SIGN, FREE_SIGN = ANY_SIGN + 3 };
enum { TRAITS = FREE_SIGN + 3, NO_ROW = INT32_MAX };

tn__row_measures tn__packed_measure(const tn__packed *a) {
    int64_t rows = a->main.parameters.rows;
    tn__row_measures m = {tn__pass_vector(a->device, TN_F64, rows), tn__pass_vector(a->device, TN_F64, rows)};
    PASS(measure_rows, rows, 0, TN__PACKED(a), TN__ARRAY(m.diagonal), TN__ARRAY(m.size));
    return m;
}

static int64_t row_or_none(int64_t row) { return row == NO_ROW ? -1 : row; }

static tn_status survey(const tn__packed *a, tn__survey *out) {
    const tn__sparse_parameters *p = &a->main.parameters;
    const tn__tolerances tolerances = tn__survey_tolerances(a->type);
    const tn__row_measures m = tn__packed_measure(a);
    tn_tensor first_rows = tn__pass_integers(a->device, TRAITS, NO_ROW), fixed = tn__pass_integers(a->device, 1, 0);
    PASS(survey_rows, p->rows, 0, TN__PACKED(a), TN__INTEGER(p->rows == p->columns), TN__STRUCT(Tolerances, 3),
         TN__REAL(tolerances.equal), TN__REAL(tolerances.nearly_equal), TN__REAL(tolerances.zero_sum),
         TN__ARRAY(m.diagonal), TN__ARRAY(m.size), TN__ARRAY(first_rows), TN__ARRAY(fixed));
    tn_tensor weights = tn_where(tn_equal(m.size, tn_num(0)), tn_num(1), tn_div(m.size, tn_abs(m.diagonal)));
    tn_tensor extremes =
        tn_stack(TN_TENSORS(tn_min(m.size, TN_ALL), tn_max(m.size, TN_ALL), tn_max(weights, TN_ALL)), 0);
    double figures[3];
    int32_t first[TRAITS];
    TN__TRY(tn_read(extremes, figures, sizeof figures));
    TN__TRY(tn_read(first_rows, first, sizeof first));
    bool has_zero = first[FREE_SIGN + 2] != NO_ROW;
    *out = (tn__survey){.lightest_row = figures[0],
                        .heaviest_row = figures[1],
                        .non_finite_row = row_or_none(first[NOT_FINITE]),
                        .asymmetric_row = row_or_none(first[ASYMMETRIC]),
                        .indefinite_row =
                            row_or_none(tn__min(tn__max(first[ANY_SIGN], first[ANY_SIGN + 1]), first[ANY_SIGN + 2])),
                        .is_own_transpose = first[INEXACT] == NO_ROW,
                        .fixed_rows = tn__read_integer(fixed, 0),
                        .is_nearly_symmetric = first[FAR_FROM_SYMMETRIC] == NO_ROW,
                        .diagonal_signs = (has_zero || first[FREE_SIGN] != NO_ROW ? TN__POSITIVE : 0) |
                                          (has_zero || first[FREE_SIGN + 1] != NO_ROW ? TN__NEGATIVE : 0),
                        .dominance = figures[2] - 1,
                        .rows_sum_to_zero = first[NONZERO_SUM] == NO_ROW};
    return TN_OK;
}

tn_status tn__packed_survey(const tn__packed *a, tn__survey *out) {
    tn__enter(__func__);
    return tn__leave_status(survey(a, out));
}

tn_tensor tn__packed_residual(const tn__packed *a, tn_tensor x, tn_tensor b) {
    int64_t rows = a->main.parameters.rows;
    tn_tensor r = tn__pass_vector(a->device, TN_F64, rows);
    PASS(subtract_rows, rows, 0, TN__PACKED(a), TN__ARRAY(x), TN__ARRAY(b), TN__ARRAY(r));
    return r;
}
