/* The preconditioners that are parts of the matrix itself: Jacobi, and symmetric Gauss-Seidel. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"

tn_status tn__set_up_jacobi(tn_preconditioner *m, const double *diagonal, const tn_preconditioner_options *options) {
    (void)options;
    int64_t n = m->matrix->csr.rows;
    double *inverse = tn__reals(n);
    if (!inverse)
        return tn__out_of_memory();
    for (int64_t i = 0; i < n; i++)
        inverse[i] = 1 / diagonal[i];
    tn_status status = tn__diagonal_make(m, inverse, n, &m->middle);
    tn__free(inverse);
    return status;
}

tn_status tn__ordered_copy(const tn__csr *a, bool multicolor, tn__csr *copy, int64_t **order) {
    if (!multicolor)
        return tn__csr_copy(a, copy);
    int64_t *colours = tn__indices(a->rows, 0);
    *order = tn__indices(a->rows, 0);
    tn_status status = colours && *order ? tn__csr_colours(a, colours) : tn__out_of_memory();
    if (status == TN_OK)
        status = tn__order_by_key(colours, a->rows, *order);
    tn__free(colours);
    return status == TN_OK ? tn__csr_reorder(a, *order, copy) : status;
}

/* With w the relaxation, M = w / (2 - w) (D / w + L) D^-1 (D / w + U). */
tn_status tn__set_triangles(tn_preconditioner *m, const tn__csr *lower, const tn__csr *upper, double relaxation,
                            const int64_t *order) {
    const tn_sparse *a = m->matrix;
    int64_t n = upper->rows;
    double *pivots = tn__reals(2 * n);
    if (!pivots)
        return tn__out_of_memory();
    double *middle = pivots + n;
    for (int64_t i = 0; i < n; i++) {
        pivots[i] = tn__csr_at(upper, i, i) / relaxation;
        middle[order ? order[i] : i] = (2 - relaxation) * pivots[i];
    }
    tn_status status = tn__pack_inverse(a->packed.device, a->type, lower, TN__LOWER, pivots, order, &m->first);
    if (status == TN_OK)
        status = tn__pack_inverse(a->packed.device, a->type, upper, TN__UPPER, pivots, order, &m->second);
    if (status == TN_OK)
        status = tn__diagonal_make(m, middle, n, &m->middle);
    m->info.levels = m->first.levels < INT32_MAX ? (int32_t)m->first.levels : INT32_MAX;
    tn__free(pivots);
    return status;
}

tn_status tn__set_up_sgs(tn_preconditioner *m, const double *diagonal, const tn_preconditioner_options *options) {
    (void)diagonal;
    tn__csr coloured = {0};
    int64_t *order = NULL;
    tn_status status = tn__ordered_copy(&m->matrix->csr, true, &coloured, &order);
    if (status == TN_OK)
        status = tn__set_triangles(m, &coloured, &coloured, options->relaxation, order);
    tn__csr_free(&coloured);
    tn__free(order);
    return status;
}
