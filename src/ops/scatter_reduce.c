/* Scatters that keep the sum, the mean or an extreme of what meets at a position. */
#include "ops/composite.h"
#include <tenon/create.h>
#include <tenon/index.h>

/* The arguments, as tn__scatter takes them. */
typedef struct scattering {
    tn_tensor t, indices, values;
    int axis;
    bool include_self;
} scattering;

static tn_tensor added(const scattering *s, tn_tensor base, tn_tensor values) {
    return tn__scatter(base, s->indices, values, s->axis, true);
}

/* For each position, how many of the values that go there are `chosen`, which may have the indices' shape. */
static tn_tensor arrivals(const scattering *s, tn_tensor chosen) {
    tn_shape shape = tn_shape_of(chosen);
    tn_dtype type = shape.size[s->axis] <= INT32_MAX ? TN_I32 : TN_I64;
    shape.size[s->axis] = tn_size(s->t, s->axis);
    return added(s, tn__filled(tn_device_of(s->t), type, shape, 0), tn_cast(chosen, type));
}

/* The mean of the `count` values that go to each position, and of `t` itself where `own`. */
static tn_tensor mean_of(const scattering *s, tn_tensor own, tn_tensor values, tn_tensor count) {
    tn_dtype type = tn__real_type(tn_dtype_of(s->t)), wide = tn__widened(type);
    tn_tensor total = added(s, tn_where(own, tn__as(s->t, wide), tn_int(0)), tn__as(values, wide));
    return tn__as(tn_div(total, tn_add(count, own)), type);
}

static tn_tensor mean(const scattering *s) {
    tn_tensor count = arrivals(s, tn_ones_like(s->indices));
    tn_tensor own =
        s->include_self ? tn__filled(tn_device_of(s->t), TN_BOOL, TN_SCALAR, 1) : tn_equal(count, tn_int(0));
    return mean_of(s, own, s->values, count);
}

static tn_tensor sum(const scattering *s) {
    tn_tensor base = s->include_self ? s->t : tn__scatter(s->t, s->indices, tn_zeros_like(s->values), s->axis, false);
    return added(s, base, s->values);
}

static tn_tensor attains(tn_tensor t, tn_tensor extreme) { return tn_logical_or(tn_equal(t, extreme), tn_isnan(t)); }

static tn_tensor extreme(const scattering *s, bool largest) {
    tn_dtype type = tn_dtype_of(s->t), wide = tn__types[type].accumulator;
    bool floats = tn__is_float(type);
    tn_tensor base = s->include_self ? s->t : tn__scatter(s->t, s->indices, s->values, s->axis, false);
    tn__scatter_parameters how = {.scattering = largest ? TN__KEEP_LARGEST : TN__KEEP_SMALLEST};
    tn_tensor best =
        tn__as(tn__scatter_with(tn__as(base, wide), s->indices, tn__as(s->values, wide), s->axis, how), type);
    if (!floats)
        return best;
    /* Ties share the gradient, as they would that of their mean, which is never computed. */
    tn_tensor won = attains(s->values, tn__gather(best, s->indices, s->axis)), ties = arrivals(s, won);
    tn_tensor own = s->include_self ? attains(s->t, best) : tn_equal(ties, tn_int(0));
    tn_tensor shared = mean_of(s, own, tn_where(won, s->values, tn_int(0)), ties);
    return tn__with_gradient(best, 1, &shared, tn__pass_through);
}

tn_tensor tn_scatter_reduce(tn_tensor t, tn_tensor indices, tn_tensor values, int axis, tn_scatter_reduction reduction,
                            bool include_self) {
    tn__enter_locked(__func__);
    tn__tensor_info info, given;
    if ((unsigned)reduction > TN_SCATTER_MIN)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "there is no reduction %d", (int)reduction));
    if (tn_check(tn_scatter(t, indices, values, axis)) != TN_OK || !tn__inspect_axis(t, &info, &axis) ||
        !tn__inspect_indices(indices, &given))
        return tn__leave(TN_NONE);
    tn_shape along = given.shape.rank <= 1 ? tn__shape_along(info.shape.rank, axis, given.count) : given.shape;
    tn_shape part = info.shape;
    part.size[axis] = along.size[axis];
    indices = given.shape.rank > 1 ? tn__without_repeats(indices, axis)
                                   : tn__reshaped(tn__materialise(indices, info.device, TN_I64), along);
    scattering s = {t, tn__checked_index(indices, info.shape.size[axis], true), tn__fitted(values, &info, &part), axis,
                    include_self};
    return tn__leave(reduction == TN_SCATTER_SUM    ? sum(&s)
                     : reduction == TN_SCATTER_MEAN ? mean(&s)
                                                    : extreme(&s, reduction == TN_SCATTER_MAX));
}
