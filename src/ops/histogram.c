/* Counting elements into bins, as a scatter that adds. */
#include "ops/composite.h"
#include "runtime/preferences.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/shape.h>
#include <tenon/statistics.h>

enum { MANY = 1 << 16 };

/* `bins` is an i64 vector with an element for each of `t`, below `count`, and negative where that is left out. */
static tn_tensor counts(const tn__tensor_info *t, tn_tensor bins, int64_t count) {
    tn__preferences preferences;
    if (!tn__passes(tn__device_preferences(t->device, &preferences)))
        return TN_NONE;
    if (count <= preferences.counted_bins && t->count > 0 && t->count <= UINT32_MAX)
        return tn__scatter_with(tn__filled(t->device, TN_I64, TN_SHAPE(count), 0), bins, bins, 0,
                                (tn__scatter_parameters){TN__ADD_ALL, .counts = true});
    /* Narrow counts halve the work, which repays their cast unless there is little of it. */
    tn_dtype type = t->count >= MANY && t->count <= INT32_MAX ? TN_I32 : TN_I64;
    tn_tensor ones = tn__filled(t->device, type, TN_SHAPE(t->count), 1);
    return tn__as(tn__scatter(tn__filled(t->device, type, TN_SHAPE(count), 0), bins, ones, 0, true), TN_I64);
}

static tn_tensor totals(const tn__tensor_info *t, tn_tensor bins, tn_tensor weights, int64_t count) {
    tn__tensor_info given;
    if (tn__is_none(weights))
        return counts(t, bins, count);
    if (!tn__inspect_tensor(weights, &given))
        return TN_NONE;
    if (!tn__shape_equal(&given.shape, &t->shape))
        return tn__fail(TN_ERR_SHAPE, "the weights %s do not have the shape of %s", tn__tensor_label(&given).text,
                        tn__tensor_label(t).text);
    tn_dtype wide = tn__types[given.type].accumulator;
    tn_tensor zeros = tn__filled(t->device, wide, TN_SHAPE(count), 0);
    tn_tensor sums = tn__scatter(zeros, bins, tn_ravel(tn__as(weights, wide)), 0, true);
    return tn__is_float(given.type) ? tn__as(sums, given.type) : sums;
}

tn_tensor tn_bincount(tn_tensor t, tn_tensor weights, int64_t minlength) {
    tn__enter(__func__);
    tn__tensor_info info;
    double largest = -1;
    if (!tn__inspect_tensor(t, &info))
        return tn__leave(TN_NONE);
    if (tn__is_float(info.type) || info.shape.rank != 1)
        return tn__leave(tn__fail(tn__is_float(info.type) ? TN_ERR_TYPE : TN_ERR_SHAPE,
                                  "%s is not a vector of integers", tn__tensor_label(&info).text));
    if (minlength < 0)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "minlength must not be negative, but is %" PRId64, minlength));
    if (info.count && !tn__passes(tn_item(tn_max(t, TN_ALL), &largest)))
        return tn__leave(TN_NONE);
    if (largest >= (double)TN__MAX_COUNT)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "no tensor has the %g bins that this needs", largest));
    int64_t count = largest >= (double)minlength ? (int64_t)largest + 1 : minlength;
    count += count == 0 && info.count; /* all are negative, and an empty result would check none */
    return tn__leave(totals(&info, tn__checked_index(tn__as(t, TN_I64), count, false), weights, count));
}

/* For edges that are known to rise. */
static tn_tensor by_search(tn_tensor t, tn_tensor edges, tn_tensor weights) {
    tn__tensor_info info, given;
    if (!tn__inspect_tensor(t, &info) || !tn__inspect_tensor(edges, &given))
        return TN_NONE;
    tn_dtype common = tn__promote(info.type, given.type), lane = tn__types[common].lane;
    tn_tensor bins =
        tn__search(tn__as(tn__as(edges, common), lane), tn__as(tn__as(tn_ravel(t), common), lane), TN__INTO_BINS);
    return totals(&info, bins, weights, given.count - 1);
}

tn_tensor tn_histogram(tn_tensor t, tn_tensor edges, tn_tensor weights) {
    tn__enter(__func__);
    tn__tensor_info info, given;
    double rising;
    if (!tn__inspect_tensor(t, &info) || !tn__inspect_tensor(edges, &given))
        return tn__leave(TN_NONE);
    if (given.shape.rank != 1 || given.count < 2)
        return tn__leave(
            tn__fail(TN_ERR_SHAPE, "the edges must be a vector of two or more, not %s", tn__tensor_label(&given).text));
    tn_tensor lower = tn_slice_axis(edges, 0, -1, 0), upper = tn_slice_axis(edges, 1, TN_END, 0);
    if (!tn__passes(tn_item(tn_all(tn_less_equal(lower, upper), TN_ALL), &rising)))
        return tn__leave(TN_NONE);
    if (rising == 0)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the edges fall somewhere, or one is NaN"));
    return tn__leave(by_search(t, edges, weights));
}

/* Fills in the bounds that are NaN, in one pass. */
static bool find_bounds(tn_tensor t, double *low, double *high) {
    double found[] = {0, 1};
    if (tn_count(t) && (isnan(*low) || isnan(*high))) {
        tn_tensor extremes[] = {tn_min(t, TN_ALL), tn_max(t, TN_ALL)};
        if (!tn__passes(tn_eval(2, extremes)) || !tn__passes(tn_item(extremes[0], &found[0])) ||
            !tn__passes(tn_item(extremes[1], &found[1])))
            return false;
    }
    *low = isnan(*low) ? found[0] : *low;
    *high = isnan(*high) ? found[1] : *high;
    return true;
}

/* Leaves the outer edges in `*low` and `*high`. */
static tn_tensor even_edges(tn_tensor t, int64_t bins, double *low, double *high) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info) || !find_bounds(t, low, high))
        return TN_NONE;
    if (bins < 1 || bins >= TN__MAX_COUNT)
        return tn__fail(TN_ERR_ARGUMENT, "there cannot be %" PRId64 " bins", bins);
    if (!isfinite(*low) || !isfinite(*high) || *low > *high)
        return tn__fail(TN_ERR_ARGUMENT, "[%g, %g] is not a finite range", *low, *high);
    double margin = *low == *high ? 0.5 : 0;
    *low -= margin, *high += margin;
    return tn_linspace(info.device, tn__widened(tn__real_type(info.type)), *low, *high, bins + 1);
}

tn_tensor tn_histogram_bin_edges(tn_tensor t, int64_t bins, double low, double high) {
    tn__enter(__func__);
    return tn__leave(even_edges(t, bins, &low, &high));
}

/* Arithmetic finds the edge that is nearest to each element, and a comparison with that edge the bin. */
static tn_tensor bins_by_arithmetic(tn_tensor x, tn_tensor edges, int64_t bins, double low, double high) {
    tn_tensor place = tn_round(tn_mul(tn_sub(x, tn_num(low)), tn_num((double)bins / (high - low))));
    tn_tensor is_inside = tn_logical_and(tn_greater_equal(x, tn_num(low)), tn_less_equal(x, tn_num(high)));
    tn_tensor nearest = tn_cast(tn_where(is_inside, tn_minimum(place, tn_int(bins - 1)), tn_int(-1)), TN_I64);
    return tn_sub(nearest, tn_cast(tn_less(x, tn__gather(edges, nearest, 0)), TN_I64));
}

tn_tensor tn__even_histogram(tn_tensor t, int64_t bins, double low, double high, tn_tensor weights, tn_tensor *edges) {
    tn__tensor_info info, made;
    tn__preferences preferences;
    *edges = even_edges(t, bins, &low, &high);
    if (!tn__inspect_tensor(*edges, &made) || !tn__inspect_tensor(t, &info) ||
        !tn__passes(tn__device_preferences(info.device, &preferences)))
        return TN_NONE;
    /* A bin must be far wider than f32's rounding. */
    double size = fmax(fabs(low), fabs(high)), width = (high - low) / (double)bins;
    if (!preferences.spare_arithmetic || size > 0x1p100 || width < fmax(0x1p-100, 64 * FLT_EPSILON * size))
        return by_search(t, *edges, weights);
    return totals(&info, bins_by_arithmetic(tn__as(tn_ravel(t), made.type), *edges, bins, low, high), weights, bins);
}
