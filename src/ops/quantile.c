/* Medians and quantiles. A few are selected from each row, and more are read from the row in order. */
#include "base/memory.h"
#include "ops/rows.h"
#include <math.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/statistics.h>

enum { MOST_SELECTIONS = 3 }; /* that cost less than one sort */

/* The rows as a matrix. `sorted` is TN_NONE unless they are to be sorted whole. */
typedef struct sample {
    const tn__rows *rows;
    tn_tensor matrix, sorted, has_nan;
} sample;

static sample sample_of(const tn__rows *r, size_t quantiles) {
    tn_axes order = {0};
    for (unsigned reduced = 0; reduced < 2; reduced++)
        for (int d = 0; d < r->info.shape.rank; d++)
            if ((r->mask >> d & 1) == reduced)
                order.axis[order.count++] = d;
    tn_tensor matrix = tn__reshaped(tn_permute(r->t, order), TN_SHAPE(tn__shape_count(&r->kept), r->length));
    tn_tensor sorted = quantiles > MOST_SELECTIONS ? tn_sort(matrix, 1, TN_ASCENDING) : TN_NONE;
    return (sample){r, matrix, sorted, tn_any(tn_isnan(matrix), TN_KEEP_AXES(1))};
}

static tn_tensor columns(tn_tensor matrix, int64_t first, int64_t count) {
    tn_shape shape = tn_shape_of(matrix);
    tn__layout part = tn__layout_part(&shape, 1, first, count);
    return tn__view(matrix, &part);
}

static tn_tensor quantile_of(const sample *s, double q) {
    if (!(q >= 0 && q <= 1))
        return tn__fail(TN_ERR_ARGUMENT, "q must be from 0 to 1, not %g", q);
    if (s->rows->length == 0)
        return tn_mean(s->matrix, TN_AXES(1));
    tn_dtype type = tn__real_type(s->rows->info.type), wide = tn__widened(type);
    double place = q * (double)(s->rows->length - 1), beyond = place - floor(place);
    tn__sorting around = {.first = (int64_t)place, .count = beyond > 0 ? 2 : 1};
    tn_tensor near = tn__as(tn__is_none(s->sorted) ? tn__sorted(s->matrix, 1, around)
                                                   : columns(s->sorted, around.first, around.count),
                            wide);
    tn_tensor found = columns(near, 0, 1);
    if (beyond > 0) {
        tn_tensor next = columns(near, 1, 1);
        found = tn_where(tn_equal(found, next), found, tn_axpby(1 - beyond, found, beyond, next));
    }
    return tn__as(tn_where(s->has_nan, tn_num(NAN), found), type);
}

static tn_tensor one_quantile(const tn__rows *r, double q) {
    sample s = sample_of(r, 1);
    return quantile_of(&s, q);
}

static tn_tensor quantile(const tn__rows *r) { return one_quantile(r, r->parameter); }

static tn_tensor percentile(const tn__rows *r) {
    if (!(r->parameter >= 0 && r->parameter <= 100))
        return tn__fail(TN_ERR_ARGUMENT, "q must be from 0 to 100, not %g", r->parameter);
    return one_quantile(r, r->parameter / 100);
}

tn_tensor tn_median(tn_tensor t, tn_axes axes) { return tn__reduce_rows(__func__, quantile, t, axes, 0.5); }
tn_tensor tn_quantile(tn_tensor t, tn_axes axes, double q) { return tn__reduce_rows(__func__, quantile, t, axes, q); }
tn_tensor tn_percentile(tn_tensor t, tn_axes axes, double q) {
    return tn__reduce_rows(__func__, percentile, t, axes, q);
}

tn_tensor tn_quantiles(tn_tensor t, tn_axes axes, size_t n, const double *q) {
    tn__enter_locked(__func__);
    tn__rows r;
    if (!tn__inspect_rows(t, axes, &r))
        return tn__leave(TN_NONE);
    if (n == 0 || !q)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the list of q is empty or NULL"));
    sample s = sample_of(&r, n);
    tn_tensor *each = tn__allocate(n, sizeof *each);
    if (!each)
        return tn__leave(tn__failed(tn__out_of_memory()));
    for (size_t i = 0; i < n; i++)
        each[i] = tn__reshaped(quantile_of(&s, q[i]), r.result);
    tn_tensor all = tn_stack(n, each, 0);
    tn__free(each);
    return tn__leave(all);
}
