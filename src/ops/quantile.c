/* Medians and quantiles, by sorting each row. */
#include "base/memory.h"
#include "ops/rows.h"
#include <math.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/statistics.h>

/* A matrix of the rows, each sorted, and so with any NaN at its end. */
static tn_tensor sorted_rows(const tn__rows *r) {
    tn_axes order = {0};
    for (unsigned reduced = 0; reduced < 2; reduced++)
        for (int d = 0; d < r->info.shape.rank; d++)
            if ((r->mask >> d & 1) == reduced)
                order.axis[order.count++] = d;
    return tn_sort(tn__reshaped(tn_permute(r->t, order), TN_SHAPE(tn__shape_count(&r->kept), r->length)), 1,
                   TN_ASCENDING);
}

static tn_tensor column(tn_tensor matrix, int64_t index) {
    tn_shape shape = tn_shape_of(matrix);
    tn__layout part = tn__layout_part(&shape, 1, index, 1);
    return tn__view(matrix, &part);
}

static tn_tensor quantile_of(const tn__rows *r, tn_tensor sorted, double q) {
    if (!(q >= 0 && q <= 1))
        return tn__fail(TN_ERR_ARGUMENT, "q must be from 0 to 1, not %g", q);
    if (r->length == 0)
        return tn_mean(sorted, TN_AXES(1));
    tn_dtype type = tn__real_type(r->info.type), wide = tn__widened(type);
    double place = q * (double)(r->length - 1), beyond = place - floor(place);
    tn_tensor found = tn__as(column(sorted, (int64_t)place), wide);
    if (beyond > 0) {
        tn_tensor next = tn__as(column(sorted, (int64_t)place + 1), wide);
        found = tn_where(tn_equal(found, next), found, tn_axpby(1 - beyond, found, beyond, next));
    }
    return tn__as(tn_where(tn_isnan(column(sorted, r->length - 1)), tn_num(NAN), found), type);
}

static tn_tensor quantile(const tn__rows *r) { return quantile_of(r, sorted_rows(r), r->parameter); }

static tn_tensor percentile(const tn__rows *r) {
    if (!(r->parameter >= 0 && r->parameter <= 100))
        return tn__fail(TN_ERR_ARGUMENT, "q must be from 0 to 100, not %g", r->parameter);
    return quantile_of(r, sorted_rows(r), r->parameter / 100);
}

tn_tensor tn_median(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, quantile, t, axes, 0.5); }
tn_tensor tn_quantile(tn_tensor t, tn_axes axes, double q) { return tn__reduce_rows(__func__, quantile, t, axes, q); }
tn_tensor tn_percentile(tn_tensor t, tn_axes axes, double q) {
    return tn__reduce_rows(__func__, percentile, t, axes, q);
}

tn_tensor tn_quantiles(tn_tensor t, tn_axes axes, size_t n, const double *q) {
    tn__enter(__func__);
    tn__rows r;
    if (!tn__inspect_rows(t, axes, &r))
        return tn__leave(TN_NONE);
    if (n == 0 || !q)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the list of q is empty or NULL"));
    tn_tensor sorted = sorted_rows(&r), *each = tn__allocate(n, sizeof *each);
    if (!each)
        return tn__leave(tn__failed(tn__out_of_memory()));
    for (size_t i = 0; i < n; i++)
        each[i] = tn__reshaped(quantile_of(&r, sorted, q[i]), r.result);
    tn_tensor all = tn_stack(n, each, 0);
    tn__free(each);
    return tn__leave(all);
}
