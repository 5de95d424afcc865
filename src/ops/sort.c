/* Sorting, and the largest or smallest few. */
#include "ops/composite.h"
#include <inttypes.h>
#include <tenon/reduce.h>

static bool inspect_sort(tn_tensor t, tn__tensor_info *info, int *axis, tn_order order) {
    if (!tn__inspect_axis(t, info, axis))
        return false;
    return order == TN_ASCENDING || order == TN_DESCENDING ||
           tn__refuse(TN_ERR_ARGUMENT, "%d is neither TN_ASCENDING nor TN_DESCENDING", (int)order);
}

tn_tensor tn_argsort(tn_tensor t, int axis, tn_order order) {
    tn__enter(__func__);
    tn__tensor_info info;
    return tn__leave(inspect_sort(t, &info, &axis, order) ? tn__argsort(t, axis, order == TN_DESCENDING) : TN_NONE);
}

tn_tensor tn_sort(tn_tensor t, int axis, tn_order order) {
    tn__enter(__func__);
    tn__tensor_info info;
    if (!inspect_sort(t, &info, &axis, order))
        return tn__leave(TN_NONE);
    return tn__leave(tn__sorted(t, axis, order == TN_DESCENDING));
}

static tn_tensor top_positions(tn_tensor t, int64_t k, int *axis, tn_order order) {
    tn__tensor_info info;
    if (!inspect_sort(t, &info, axis, order))
        return TN_NONE;
    if (k < 0 || k > info.shape.size[*axis])
        return tn__fail(TN_ERR_ARGUMENT, "cannot take %" PRId64 " elements along axis %d of %s", k, *axis,
                        tn__tensor_label(&info).text);
    if (k == 1 && order == TN_DESCENDING)
        return tn__reduce(t, TN__ARGMAX, 1U << *axis);
    tn__layout first = tn__layout_part(&info.shape, *axis, 0, k);
    return tn__view(tn__argsort(t, *axis, order == TN_DESCENDING), &first);
}

tn_status tn_top_k(tn_tensor t, int64_t k, int axis, tn_order order, tn_tensor *values, tn_tensor *positions) {
    tn__enter(__func__);
    tn_tensor top = top_positions(t, k, &axis, order);
    tn_tensor results[] = {values && !tn__is_none(top) ? tn__gather(t, top, axis) : TN_NONE, top};
    return tn__leave_into(TN_OK, 2, results, (tn_tensor *const[]){values, positions});
}
