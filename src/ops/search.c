/* Finding elements: by binary search, by sorting, and where they are nonzero. */
#include "ops/composite.h"
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/shape.h>

/* Whether `value` goes after `element`. NaN sorts last. */
static tn_tensor goes_after(tn_tensor value, tn_tensor element, tn_side side) {
    tn_tensor after = (side == TN_SIDE_RIGHT ? tn_less_equal : tn_less)(element, value);
    if (!tn__is_float(tn_dtype_of(value)))
        return after;
    tn_tensor is_nan = tn_isnan(value);
    return tn_logical_or(after, side == TN_SIDE_RIGHT ? is_nan : tn_logical_and(is_nan, tn_equal(element, element)));
}

/* Every search halves a range of the same length, so each step is one gather for them all. */
static tn_tensor search(tn_tensor sorted, const tn__tensor_info *info, tn_tensor values, tn_side side) {
    tn_tensor first = tn__filled(info->device, TN_I64, TN_SHAPE(tn_count(values)), 0);
    for (int64_t length = info->count; length > 1; length -= length / 2) {
        tn_tensor middle = tn_add(first, tn_int(length / 2));
        first = tn_where(goes_after(values, tn__gather(sorted, middle, 0), side), middle, first);
    }
    return info->count ? tn_add(first, goes_after(values, tn__gather(sorted, first, 0), side)) : first;
}

tn_tensor tn_searchsorted(tn_tensor sorted, tn_tensor values, tn_side side) {
    tn__enter(__func__);
    tn__tensor_info info, given;
    if (!tn__inspect_tensor(sorted, &info) || !tn__inspect(values, &given))
        return tn__leave(TN_NONE);
    if (info.shape.rank != 1)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "only a vector can be searched, not %s", tn__tensor_label(&info).text));
    if (side != TN_SIDE_LEFT && side != TN_SIDE_RIGHT)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "%d is neither TN_SIDE_LEFT nor TN_SIDE_RIGHT", (int)side));
    return tn__leave(tn__reshaped(search(sorted, &info, given.device ? tn_ravel(values) : values, side), given.shape));
}

tn_tensor tn_isin(tn_tensor t, tn_tensor candidates) {
    tn__enter(__func__);
    tn__tensor_info info, given;
    if (!tn__inspect_tensor(t, &info) || !tn__inspect_tensor(candidates, &given))
        return tn__leave(TN_NONE);
    if (given.count == 0)
        return tn__leave(tn__filled(info.device, TN_BOOL, info.shape, 0));
    tn_tensor sorted = tn_sort(tn_ravel(candidates), 0, TN_ASCENDING), x = tn_ravel(t);
    tn_tensor place = tn_minimum(tn_searchsorted(sorted, x, TN_SIDE_LEFT), tn_int(given.count - 1));
    return tn__leave(tn__reshaped(tn_equal(tn__gather(sorted, place, 0), x), info.shape));
}

tn_tensor tn_argwhere(tn_tensor t) {
    tn__enter(__func__);
    return tn__leave(tn_transpose(tn_nonzero(t)));
}

tn_tensor tn_flatnonzero(tn_tensor t) {
    tn__enter(__func__);
    int64_t count;
    return tn__leave(tn__nonzero_positions(t, &count));
}

enum { VALUES, INDICES, INVERSE, COUNTS, UNIQUE_RESULTS };

static void find_unique(tn_tensor t, const tn__tensor_info *info, tn_tensor *results) {
    tn_tensor x = tn_ravel(t), order = tn__argsort(x, 0, false), sorted = tn__gather(x, order, 0);
    tn_tensor before = tn_slice_axis(sorted, 0, -1, 0), after = tn_slice_axis(sorted, 1, TN_END, 0);
    tn_tensor first = tn__filled(info->device, TN_BOOL, TN_SHAPE(info->count > 0), 1);
    tn_tensor is_new =
        tn_concat(TN_TENSORS(first, tn_logical_and(tn_not_equal(before, after), tn_equal(before, before))), 0);
    int64_t count;
    tn_tensor starts = tn__nonzero_positions(is_new, &count);
    if (tn__frame_status() != TN_OK)
        return;
    results[INDICES] = tn__gather(order, starts, 0);
    results[VALUES] = tn__gather(x, results[INDICES], 0);
    tn_tensor room = tn__uninitialised(info->device, TN_I64, TN_SHAPE(info->count));
    results[INVERSE] =
        tn__reshaped(tn__scatter(room, order, tn_sub(tn_cumsum(is_new, 0), tn_int(1)), 0, false), info->shape);
    tn_tensor end = tn__filled(info->device, TN_I64, TN_SHAPE(1), (double)info->count);
    results[COUNTS] = tn_sub(tn_slice_axis(tn_concat(TN_TENSORS(starts, end), 0), 1, TN_END, 0), starts);
}

tn_status tn_unique(tn_tensor t, tn_tensor *values, tn_tensor *indices, tn_tensor *inverse, tn_tensor *counts) {
    tn__enter(__func__);
    tn__tensor_info info;
    tn_tensor results[UNIQUE_RESULTS] = {0};
    if (tn__inspect_tensor(t, &info))
        find_unique(t, &info, results);
    return tn__leave_into(TN_OK, UNIQUE_RESULTS, results, (tn_tensor *const[]){values, indices, inverse, counts});
}
