/* Finding elements: by binary search, by sorting, and where they are nonzero. */
#include "ops/composite.h"
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/shape.h>

/* A weak scalar may lie between two neighbours of any type, so it is compared as it is, with every element. */
static tn_tensor place_of_scalar(tn_tensor sorted, tn_tensor value, tn_side side) {
    tn_tensor after = (side == TN_SIDE_RIGHT ? tn_less_equal : tn_less)(sorted, value);
    tn_tensor is_nan = tn_isnan(value);
    is_nan = side == TN_SIDE_RIGHT ? is_nan : tn_logical_and(is_nan, tn_equal(sorted, sorted));
    return tn_count_nonzero(tn_logical_or(after, is_nan), TN_ALL);
}

static tn_tensor without_negatives(tn_tensor t) { return tn_cast(tn_maximum(t, tn_int(0)), TN_U64); }

/* No type holds both u64 and a signed integer. A negative one goes before all of the other kind. */
static tn_tensor search_across_signs(tn_tensor sorted, tn_tensor values, tn__searching searching) {
    tn_tensor places = tn__search(without_negatives(sorted), without_negatives(values), searching);
    return tn_where(tn_signbit(values), tn_int(0), tn_maximum(places, tn_count_nonzero(tn_signbit(sorted), TN_ALL)));
}

static tn_tensor search(tn_tensor sorted, tn_tensor values, tn_side side) {
    tn_dtype first = tn_dtype_of(sorted), second = tn_dtype_of(values), common = tn__promote(first, second);
    tn__searching searching = side == TN_SIDE_RIGHT ? TN__AFTER_EQUALS : TN__BEFORE_EQUALS;
    if (tn__is_float(common) && !tn__is_float(first) && !tn__is_float(second))
        return search_across_signs(sorted, values, searching);
    tn_dtype lane = tn__types[common].lane;
    return tn__search(tn__as(tn__as(sorted, common), lane), tn__as(tn__as(values, common), lane), searching);
}

tn_tensor tn_searchsorted(tn_tensor sorted, tn_tensor values, tn_side side) {
    tn__enter_locked(__func__);
    tn__tensor_info info, given;
    if (!tn__inspect_tensor(sorted, &info) || !tn__inspect(values, &given))
        return tn__leave(TN_NONE);
    if (info.shape.rank != 1)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "only a vector can be searched, not %s", tn__tensor_label(&info).text));
    if (side != TN_SIDE_LEFT && side != TN_SIDE_RIGHT)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "%d is neither TN_SIDE_LEFT nor TN_SIDE_RIGHT", (int)side));
    if (!given.device)
        return tn__leave(place_of_scalar(sorted, values, side));
    return tn__leave(tn__reshaped(search(sorted, tn_ravel(values), side), given.shape));
}

tn_tensor tn_isin(tn_tensor t, tn_tensor candidates) {
    tn__enter_locked(__func__);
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

static void find_unique(tn_tensor t, const tn__tensor_info *info, bool needs_order, tn_tensor *results) {
    tn_tensor x = tn_ravel(t), order = tn__argsort(x, 0, (tn__sorting){0}), sorted = tn__sorted(x, 0, (tn__sorting){0});
    tn_tensor before = tn_slice_axis(sorted, 0, -1, 0), after = tn_slice_axis(sorted, 1, TN_END, 0);
    tn_tensor first = tn__filled(info->device, TN_BOOL, TN_SHAPE(info->count > 0), 1);
    tn_tensor changes = tn_logical_and(tn_not_equal(before, after), tn_equal(before, before));
    tn_tensor is_new = tn_concat(TN_TENSORS(first, changes), 0);
    /* The count evaluates the sort, which would otherwise run again for what is asked of it later. */
    if (!tn__passes(tn_eval(needs_order ? 2 : 1, (tn_tensor[]){sorted, order})))
        return;
    int64_t count;
    tn_tensor starts = tn__nonzero_positions(is_new, &count);
    if (tn__frame_status() != TN_OK)
        return;
    results[INDICES] = tn__gather(order, starts, 0);
    results[VALUES] = tn__gather(sorted, starts, 0);
    tn_tensor room = tn__uninitialised(info->device, TN_I64, TN_SHAPE(info->count));
    tn_tensor ranks = tn_cumsum(tn_concat(TN_TENSORS(tn_logical_not(first), changes), 0), 0);
    tn__scatter_parameters how = {.scattering = TN__PUT_LAST, .distinct = true};
    results[INVERSE] = tn__reshaped(tn__scatter_with(room, order, ranks, 0, how), info->shape);
    tn_tensor end = tn__filled(info->device, TN_I64, TN_SHAPE(1), (double)info->count);
    results[COUNTS] = tn_sub(tn_slice_axis(tn_concat(TN_TENSORS(starts, end), 0), 1, TN_END, 0), starts);
}

tn_status tn_unique(tn_tensor t, tn_tensor *values, tn_tensor *indices, tn_tensor *inverse, tn_tensor *counts) {
    tn__enter(__func__);
    tn__tensor_info info;
    tn_tensor results[UNIQUE_RESULTS] = {0};
    if (tn__inspect_tensor(t, &info))
        find_unique(t, &info, indices || inverse, results);
    return tn__leave_into(TN_OK, UNIQUE_RESULTS, results, (tn_tensor *const[]){values, indices, inverse, counts});
}
