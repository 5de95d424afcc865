/* Indexing by tensors of positions, and finding such positions. */
#include "ops/composite.h"
#include "ops/formula.h"
#include <inttypes.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

/* Indices for an axis of `target`: checked, counted from the start, and in `shape`. */
static tn_tensor positions_in(tn_tensor indices, const tn__tensor_info *given, const tn__tensor_info *target, int axis,
                              const tn_shape *shape) {
    if (!given->device)
        indices = tn__materialise(indices, target->device, TN_I64);
    if (!tn__shape_equal(&given->shape, shape))
        indices = tn__reshaped(indices, *shape);
    return tn__checked_index(indices, target->shape.size[axis], true);
}

static tn_tensor take(tn_tensor t, tn_tensor indices, int axis) {
    tn__tensor_info info, given;
    if (!tn__inspect_axis(t, &info, &axis) || !tn__inspect_indices(indices, &given))
        return TN_NONE;
    tn_shape shape = tn_make_shape((size_t)axis, info.shape.size);
    for (int d = 0; d < given.shape.rank; d++)
        if (!tn__append_axis(&shape, given.shape.size[d]))
            return TN_NONE;
    for (int d = axis + 1; d < info.shape.rank; d++)
        if (!tn__append_axis(&shape, info.shape.size[d]))
            return TN_NONE;
    tn_shape line = tn__shape_along(info.shape.rank, axis, given.count);
    tn_tensor taken = tn__gather(t, positions_in(indices, &given, &info, axis, &line), axis);
    return given.shape.rank == 1 ? taken : tn__reshaped(taken, shape);
}

tn_tensor tn_take(tn_tensor t, tn_tensor indices, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(take(t, indices, axis));
}

static tn_tensor misfit(const tn__tensor_info *indices, const tn__tensor_info *info, int axis) {
    return tn__fail(TN_ERR_SHAPE, "indices %s do not fit %s along axis %d", tn__tensor_label(indices).text,
                    tn__tensor_label(info).text, axis);
}

static tn_tensor take_along_axis(tn_tensor t, tn_tensor indices, int axis) {
    tn__tensor_info info, given;
    if (!tn__inspect_axis(t, &info, &axis) || !tn__inspect_indices(indices, &given))
        return TN_NONE;
    tn_shape others = info.shape;
    others.size[axis] = 1;
    if (given.shape.rank != others.rank || !tn__shape_broadcast(&others, &given.shape, &others))
        return misfit(&given, &info, axis);
    return tn__gather(t, positions_in(indices, &given, &info, axis, &given.shape), axis);
}

tn_tensor tn_take_along_axis(tn_tensor t, tn_tensor indices, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(take_along_axis(t, indices, axis));
}

static tn_tensor scatter(tn_tensor t, tn_tensor indices, tn_tensor values, int axis, bool add) {
    tn__tensor_info info, given;
    if (!tn__inspect_axis(t, &info, &axis) || !tn__inspect_indices(indices, &given))
        return TN_NONE;
    tn_shape shape = given.shape.rank <= 1 ? tn__shape_along(info.shape.rank, axis, given.count) : given.shape;
    if (shape.rank != info.shape.rank)
        return misfit(&given, &info, axis);
    tn_shape part = info.shape;
    part.size[axis] = shape.size[axis];
    if (!tn__broadcasts_to(&shape, &part))
        return misfit(&given, &info, axis);
    if (given.shape.rank > 1) {
        indices = tn__without_repeats(indices, axis);
        shape = given.shape = tn_shape_of(indices);
    }
    tn_tensor positions = positions_in(indices, &given, &info, axis, &shape);
    return tn__scatter(t, positions, tn__fitted(values, &info, &part), axis, add);
}

tn_tensor tn_scatter(tn_tensor t, tn_tensor indices, tn_tensor values, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(scatter(t, indices, values, axis, false));
}

tn_tensor tn_scatter_add(tn_tensor t, tn_tensor indices, tn_tensor values, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(scatter(t, indices, values, axis, true));
}

static tn_tensor gather_slices(tn_tensor t, const tn__tensor_info *info, tn_tensor positions, int64_t count, int axis) {
    return tn__gather(t, tn__reshaped(positions, tn__shape_along(info->shape.rank, axis, count)), axis);
}

static tn_tensor permute_along(tn_tensor t, tn_tensor order, int axis, bool undo) {
    tn__tensor_info info, given;
    if (!tn__inspect_axis(t, &info, &axis) || !tn__inspect_indices(order, &given))
        return TN_NONE;
    int64_t size = info.shape.size[axis];
    if (given.shape.rank != 1 || given.count != size)
        return misfit(&given, &info, axis);
    /* A position that `order` lacks stays at -1 in the inverse, and so fails the last check. */
    tn_tensor forward = tn__checked_index(order, size, true), inverse = tn__last_sources(forward, 0, size);
    tn_tensor positions = undo ? inverse : tn_where(tn_less(inverse, tn_int(0)), inverse, forward);
    return gather_slices(t, &info, tn__recomputed(tn__checked_index(positions, size, false)), size, axis);
}

tn_tensor tn_apply_permutation(tn_tensor t, tn_tensor order, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(permute_along(t, order, axis, false));
}

tn_tensor tn_undo_permutation(tn_tensor t, tn_tensor order, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(permute_along(t, order, axis, true));
}

/* Reads an i64 scalar, and leaves 0 on failure. */
static bool read_count(tn_tensor t, int64_t *count) {
    *count = 0;
    return tn__passes(tn_read(t, count, sizeof *count));
}

tn_tensor tn__nonzero_positions(tn_tensor t, int64_t *count) {
    tn_tensor chosen = tn__as(t, TN_BOOL), total = tn_sum(chosen, TN_ALL);
    *count = 0;
    if (!tn__passes(tn_eval(TN_TENSORS(chosen, total))) || !read_count(total, count))
        return TN_NONE;
    return tn__nonzero(tn_ravel(chosen), *count);
}

static tn_tensor nonzero(tn_tensor t) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return TN_NONE;
    if (info.shape.rank == 0)
        return tn__fail(TN_ERR_SHAPE, "a scalar has no coordinates");
    int64_t count;
    tn_tensor rest = tn__nonzero_positions(t, &count), coordinates[TN_MAX_RANK];
    for (int d = info.shape.rank - 1; d > 0; d--) {
        coordinates[d] = tn_remainder(rest, tn_int(info.shape.size[d]));
        rest = tn_floor_divide(rest, tn_int(info.shape.size[d]));
    }
    coordinates[0] = rest;
    return tn_stack((size_t)info.shape.rank, coordinates, 0);
}

tn_tensor tn_nonzero(tn_tensor t) {
    tn__enter(__func__);
    return tn__leave(nonzero(t));
}

tn_tensor tn_mask(tn_tensor t, tn_tensor mask) {
    tn__enter(__func__);
    tn__tensor_info info;
    if (tn__inspect_tensor(mask, &info) && info.type != TN_BOOL)
        return tn__leave(tn__fail(TN_ERR_TYPE, "a mask must be bool, not %s", tn__tensor_label(&info).text));
    return tn__leave(tn_slice(t, TN_INDEX(tn_pick(mask))));
}

static tn_tensor repeat_each(tn_tensor t, tn_tensor times, int axis) {
    tn__tensor_info info, given;
    if (!tn__inspect_axis(t, &info, &axis) || !tn__inspect(times, &given))
        return TN_NONE;
    tn_shape line = TN_SHAPE(info.shape.size[axis]);
    if (!tn__is_integer(given.type) || !tn__broadcasts_to(&given.shape, &line))
        return tn__fail(tn__is_integer(given.type) ? TN_ERR_SHAPE : TN_ERR_TYPE,
                        "axis %d of %s needs %" PRId64 " integer counts, not %s", axis, tn__tensor_label(&info).text,
                        line.size[0], tn__tensor_label(&given).text);
    if (line.size[0] == 0)
        return t;
    times = tn__broadcast(tn__materialise(times, info.device, TN_I64), line);
    int64_t most, total; /* as u64, a negative count is larger than any other */
    if (!read_count(tn_cast(tn_max(tn_cast(times, TN_U64), TN_ALL), TN_I64), &most))
        return TN_NONE;
    if (most < 0 || most > TN__MAX_COUNT / line.size[0])
        return tn__fail(TN_ERR_ARGUMENT, "cannot repeat %" PRId64 " times", most);
    if (!read_count(tn_sum(times, TN_ALL), &total))
        return TN_NONE;
    /* An element of the result comes from as far along as the number of runs that have ended by then. */
    tn_tensor ends = tn__scatter(tn__filled(info.device, TN_I64, TN_SHAPE(total + 1), 0), tn_cumsum(times, 0),
                                 tn__filled(info.device, TN_I64, line, 1), 0, true);
    return gather_slices(t, &info, tn_slice_axis(tn_cumsum(ends, 0), 0, total, 0), total, axis);
}

tn_tensor tn_repeat_each(tn_tensor t, tn_tensor times, int axis) {
    tn__enter(__func__);
    return tn__leave(repeat_each(t, times, axis));
}
