#include "solve/columns.h"

#include "base/memory.h"
#include <math.h>

#define UNEVEN 1e3 /* the ratio of two columns' largest elements */

static double largest_in(const tn__csr *a, int64_t first, int64_t end) {
    double largest = 0;
    for (int64_t k = a->start[first]; k < a->start[end]; k++)
        largest = fmax(largest, fabs(a->value[k]));
    return largest;
}

bool tn__has_uneven_columns(const tn_sparse *transposed) {
    const tn__csr *a = &transposed->csr;
    if (a->rows > a->columns)
        return false;
    tn_status status = tn__sparse_fetch(transposed);
    if (status != TN_OK) {
        tn__failed(status);
        return false;
    }
    double threshold = largest_in(a, 0, a->rows) / UNEVEN;
    for (int64_t i = 0; i < a->rows; i++) {
        double largest = largest_in(a, i, i + 1);
        if (largest > 0 && largest < threshold)
            return true;
    }
    return false;
}

tn_tensor tn__column_scales(const tn_sparse *transposed) {
    const tn__csr *a = &transposed->csr;
    tn_status status = tn__sparse_fetch(transposed);
    double *scales = status == TN_OK ? tn__reals(a->rows) : NULL;
    if (!scales)
        return tn__failed(status == TN_OK ? tn__out_of_memory() : status);
    double largest = largest_in(a, 0, a->rows);
    for (int64_t i = 0; i < a->rows; i++) {
        double norm = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            norm = hypot(norm, a->value[k]);
        scales[i] = norm > 0 ? largest / norm : 0;
    }
    tn_tensor vector = tn__real_tensor(transposed->packed.device, transposed->type, TN_SHAPE(a->rows), scales);
    tn__free(scales);
    return vector;
}
