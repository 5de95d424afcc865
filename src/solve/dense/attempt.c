#include "solve/dense/attempt.h"

#include "backend/dense.h"
#include "base/memory.h"
#include "runtime/preferences.h"
#include <float.h>
#include <math.h>

bool tn__can_widen(tn_tensor t) {
    tn_device_info info;
    return tn_device_describe(tn_device_of(t), &info, sizeof info) == TN_OK && info.has_f64;
}

tn__preferences tn__preferences_for(tn_tensor t) {
    tn__preferences preferences;
    return tn__device_preferences(tn_device_of(t), &preferences) == TN_OK ? preferences : (tn__preferences){0};
}

bool tn__are_many_small(tn_tensor a, tn_tensor b, int64_t order) {
    return tn_size(a, 0) >= TN__MANY_MATRICES && tn_size(a, 1) <= order && tn_size(a, 2) <= order &&
           (tn__is_none(b) || tn_size(b, 2) <= order);
}

bool tn__suits_blocks(tn_tensor a) {
    int64_t order = tn__preferences_for(a).blocked_order;
    return order && (tn_size(a, 0) >= TN__MANY_MATRICES || tn_count(a) >= order * order);
}

tn_tensor tn__probes(tn_tensor a, int64_t rows) {
    tn_tensor probes = tn_uniform(tn_device_of(a), tn_dtype_of(a), TN_SHAPE(rows, TN__PROBES), -1, 1, &(tn_rng){0});
    return tn__broadcast(probes, TN_SHAPE(tn_size(a, 0), rows, TN__PROBES));
}

/* The Frobenius norm overstates a matrix by up to the root of its order. */
double tn__trusted_condition(const tn__attempt *attempt, int64_t order) {
    return TN__TRUSTED_ERROR / attempt->precision * sqrt((double)order);
}

tn_tensor tn__normalised(tn_tensor a, tn_axes axes, tn_tensor *scale) {
    axes.keep = true;
    tn_tensor largest = tn_norm(a, axes, (double)INFINITY);
    *scale = tn_where(largest, largest, tn_num(1));
    return tn_div(a, *scale);
}

/* The graph is built in a frame of its own, so that no handle keeps a temporary while it runs. */
static bool try_in(tn__way *way, tn_dtype type, tn__attempt *given, size_t count) {
    tn__enter(__func__);
    tn__enter(__func__);
    tn_dtype own = tn_dtype_of(given->a);
    tn__attempt attempt = {tn__as(given->a, type),
                           tn__as(given->b, type),
                           given->option,
                           type == TN_F64 ? DBL_EPSILON : FLT_EPSILON,
                           own == TN_F64 ? DBL_EPSILON : FLT_EPSILON,
                           {{0}}};
    tn_tensor roots[1 + TN__COUNT(attempt.results)] = {tn_detach(tn_all(way(&attempt), TN_ALL))};
    size_t root_count = 1;
    for (size_t r = 0; r < count; r++)
        if (!tn__is_none(attempt.results[r]))
            roots[root_count++] = tn_detach(tn__as(attempt.results[r], own));
    double is_trusted = 0;
    if (tn__leave_many(TN_OK, root_count, roots) == TN_OK && tn_eval(root_count, roots) == TN_OK)
        tn_item(roots[0], &is_trusted);
    for (size_t r = 0, root = 1; r < count; r++)
        given->results[r] = is_trusted == 1 && !tn__is_none(attempt.results[r]) ? roots[root++] : TN_NONE;
    tn__frame_clear();
    return tn__leave_many(TN_OK, count, given->results) == TN_OK && is_trusted == 1;
}

bool tn__try_way(tn__way *way, bool wide, tn__attempt *attempt, size_t count) {
    bool can_widen = tn__can_widen(attempt->a);
    bool tries_f32 = tn_dtype_of(attempt->a) == TN_F32 && !(wide && can_widen) && tn__has_exact_matmuls(attempt->a);
    return (tries_f32 && try_in(way, TN_F32, attempt, count)) || (can_widen && try_in(way, TN_F64, attempt, count));
}
