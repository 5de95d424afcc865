/* Sorting, and the largest or smallest few. */
#include "ops/composite.h"
#include <inttypes.h>
#include <tenon/reduce.h>

static tn__sorting first_in(tn_order order, int64_t count) {
    return (tn__sorting){.count = count, .descending = order == TN_DESCENDING};
}

static bool inspect_sort(tn_tensor t, tn__tensor_info *info, int *axis, tn_order order) {
    if (!tn__inspect_axis(t, info, axis))
        return false;
    return order == TN_ASCENDING || order == TN_DESCENDING ||
           tn__refuse(TN_ERR_ARGUMENT, "%d is neither TN_ASCENDING nor TN_DESCENDING", (int)order);
}

tn_tensor tn_argsort(tn_tensor t, int axis, tn_order order) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    return tn__leave(inspect_sort(t, &info, &axis, order) ? tn__argsort(t, axis, first_in(order, 0)) : TN_NONE);
}

tn_tensor tn_sort(tn_tensor t, int axis, tn_order order) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!inspect_sort(t, &info, &axis, order))
        return tn__leave(TN_NONE);
    return tn__leave(tn__sorted(t, axis, first_in(order, 0)));
}

enum { VALUES, POSITIONS };

static void find_top(tn_tensor t, int64_t k, int axis, tn_order order, tn_tensor *results) {
    tn__tensor_info info;
    if (!inspect_sort(t, &info, &axis, order))
        return;
    if (k < 0 || k > info.shape.size[axis]) {
        tn__fail(TN_ERR_ARGUMENT, "cannot take %" PRId64 " elements along axis %d of %s", k, axis,
                 tn__tensor_label(&info).text);
    } else if (k == 0) {
        tn__layout none = tn__layout_part(&info.shape, axis, 0, 0);
        results[VALUES] = tn__view(t, &none);
        results[POSITIONS] = tn__filled(info.device, TN_I64, none.shape, 0);
    } else if (k == 1 && order == TN_DESCENDING) {
        results[POSITIONS] = tn__reduce(t, TN__ARGMAX, 1U << axis);
        results[VALUES] = tn__gather(t, results[POSITIONS], axis);
    } else {
        results[POSITIONS] = tn__argsort(t, axis, first_in(order, k));
        results[VALUES] = tn__sorted(t, axis, first_in(order, k));
    }
}

tn_status tn_top_k(tn_tensor t, int64_t k, int axis, tn_order order, tn_tensor *values, tn_tensor *positions) {
    tn__enter_locked(__func__);
    tn_tensor results[2] = {0};
    find_top(t, k, axis, order, results);
    return tn__leave_into(TN_OK, 2, results, (tn_tensor *const[]){values, positions});
}
