/* What spares a scatter work: sums in parts, what is known of its indices, and those that are given once for a
 * whole row. */
#include "ops/composite.h"
#include "ops/formula.h"
#include "runtime/handle.h"
#include "runtime/preferences.h"

enum {
    LEAST_PART = 1 << 11,    /* values */
    VALUES_TO_POSITION = 16, /* in a part, so that the parts' sums are small beside it */
    FEWEST_TO_POSITION = 4,  /* where the device needs more parts than that gives */
    LEAST_PARTS = 8
};

/* The lines from `first` on of a tensor whose axes before `axis` have size 1, as [parts, length, inner]. */
static tn_tensor parts_of(tn_tensor t, int axis, int64_t first, int64_t parts, int64_t length) {
    tn_shape shape = tn_shape_of(t);
    int64_t inner = tn__shape_span(&shape, axis + 1, shape.rank);
    tn__layout layout = tn__layout_dense(&(tn_shape){3, {parts, length, inner}});
    layout.offset = first * inner;
    return tn__view(t, &layout);
}

/* As in a histogram. Each part of the values has sums of its own, so the parts run side by side, and the error of a
 * float sum grows with a part's length and not with the whole. */
static tn_tensor add_in_parts(tn_tensor base, tn_tensor index, tn_tensor values, int axis, int64_t length,
                              tn__scatter_parameters how) {
    tn_shape shape = tn_shape_of(base);
    tn_dtype type = tn_dtype_of(base), wide = tn__types[type].accumulator;
    int64_t size = shape.size[axis], inner = tn__shape_span(&shape, axis + 1, shape.rank);
    int64_t parts = tn_size(values, axis) / length, rest = tn_size(values, axis) % length;
    tn_dtype partial = tn__is_integer(type) ? type : wide; /* integers wrap around anyway */
    values = tn__as(values, partial);
    /* Only -0 leaves every number as it is. */
    tn_tensor sums = tn__filled(tn_device_of(base), partial, TN_SHAPE(parts, size, inner), -0.0);
    sums = tn__plain_scatter(sums, parts_of(index, axis, 0, parts, length), parts_of(values, axis, 0, parts, length), 1,
                             how);
    tn_tensor total = parts_of(tn__as(base, partial), axis, 0, 1, size);
    if (rest)
        total = tn__plain_scatter(total, parts_of(index, axis, parts * length, 1, rest),
                                  parts_of(values, axis, parts * length, 1, rest), 1, how);
    return tn__reshaped(tn__as(tn_add(total, tn__reduce(tn__as(sums, wide), TN__SUM, 1)), type), shape);
}

/* Whether the lines of an index come from a sort, or from tn__nonzero. */
static bool is_distinct(const tn__node *index, int axis) {
    if (index->primitive == TN__NODE_SORT)
        return index->output == 0 && index->detail == axis;
    while (index->primitive == TN__NODE_VIEW) {
        tn__layout layout = tn__node_layout(index);
        if (!tn__layout_is_dense(&layout))
            return false;
        index = index->inputs[0];
    }
    return index->primitive == TN__NODE_NONZERO;
}

/* Notes in `how` what the making of an index shows, and leaves its check to the scatter if the device prefers that. */
static tn_tensor examined(tn_tensor index, int axis, int64_t size, int64_t count, bool may_check,
                          tn__scatter_parameters *how) {
    tn__lock();
    tn__node *node = tn__node_of(index);
    bool is_check = node->primitive == TN__NODE_CHECK && node->inputs[1]->primitive == TN__NODE_CONSTANT;
    how->distinct |= node->shape.size[axis] == count && is_distinct(is_check ? node->inputs[0] : node, axis);
    if (may_check && is_check && !tn__node_is_settled(node) && node->inputs[1]->with.value.i64 == size) {
        how->checks = true;
        how->wraps = node->detail;
        index = tn__publish(tn__node_retain(node->inputs[0]));
    }
    tn__unlock();
    return index;
}

/* On a device that runs many lines at once, the largest of floats takes one launch where the last of all takes three.
 */
tn_tensor tn__last_sources(tn_tensor index, int axis, int64_t size) {
    tn__tensor_info picks;
    tn__preferences preferences;
    if (!tn__inspect_tensor(index, &picks) || !tn__passes(tn__device_preferences(picks.device, &preferences)))
        return tn__failed(tn__frame_status());
    tn_dtype type = preferences.scatter_lines ? tn__counting_type(picks.count) : TN_I64;
    tn_tensor none = tn__filled(picks.device, type, tn__shape_along(picks.shape.rank, axis, size), -1);
    tn__scatter_parameters how = {.scattering = type == TN_I64 ? TN__PUT_LAST : TN__KEEP_LARGEST};
    return tn__as(tn__scatter_with(none, index, tn__as(tn__iota(picks.device, picks.shape), type), axis, how), TN_I64);
}

/* Whole slices that cover much of the base are better fetched than sent: that writes in order, and copies no base. */
static bool is_better_gathered(const tn__tensor_info *picks, const tn__tensor_info *given, int axis, int64_t size) {
    enum { FEWEST_LINES = 4, FEWEST_VALUES = 1 << 16 };
    int64_t count = given->shape.size[axis];
    return picks->count == count && picks->shape.size[axis] == count && 2 * count >= size &&
           given->count >= tn__max(FEWEST_LINES * count, FEWEST_VALUES);
}

tn_tensor tn__scatter_with(tn_tensor base, tn_tensor index, tn_tensor values, int axis, tn__scatter_parameters how) {
    tn__tensor_info target, picks, given;
    tn__preferences preferences;
    if (!tn__inspect_tensor(base, &target) || !tn__inspect_tensor(index, &picks) ||
        !tn__inspect_tensor(values, &given) || !tn__passes(tn__device_preferences(target.device, &preferences)))
        return tn__failed(tn__frame_status());
    int64_t size = target.shape.size[axis], count = given.shape.size[axis];
    tn_tensor checked = index;
    index = examined(index, axis, size, count, preferences.checking_scatters && given.count > 0, &how);
    if (how.counts)
        return tn__plain_scatter(base, index, index, axis, how);
    if (how.scattering == TN__PUT_LAST && !how.distinct && preferences.scatter_lines && !tn__is_complex(target.type) &&
        size > 0 && is_better_gathered(&picks, &given, axis, size)) {
        tn_tensor sources = tn__last_sources(checked, axis, size);
        return tn__standing_for(tn_where(tn_signbit(sources), base, tn__gather(values, sources, axis)),
                                tn__plain_scatter(base, index, values, axis, how));
    }
    bool is_counted =
        target.count == size && size <= preferences.counted_bins && (target.type == TN_I32 || target.type == TN_U32);
    bool is_crowded = how.scattering == TN__ADD_ALL && target.count && tn__shape_span(&given.shape, 0, axis) == 1 &&
                      count / LEAST_PARTS >= LEAST_PART && count / LEAST_PARTS / VALUES_TO_POSITION >= size;
    bool splits = picks.shape.size[axis] == count && (picks.count == count || picks.count == given.count);
    if (!is_crowded || !splits || is_counted)
        return tn__plain_scatter(base, index, values, axis, how);
    int64_t filling = preferences.scatter_lines ? given.count / preferences.scatter_lines : count;
    int64_t length = tn__min(VALUES_TO_POSITION * size, tn__max(FEWEST_TO_POSITION * size, filling));
    return add_in_parts(base, index, values, axis, tn__round_up(length, LEAST_PART), how);
}

tn_tensor tn__scatter(tn_tensor base, tn_tensor index, tn_tensor values, int axis, bool add) {
    return tn__scatter_with(base, index, values, axis,
                            (tn__scatter_parameters){.scattering = add ? TN__ADD_ALL : TN__PUT_LAST});
}

tn_tensor tn__without_repeats(tn_tensor t, int kept) {
    tn__lock();
    const tn__node *node = tn__node_of(t);
    if (node && node->primitive == TN__NODE_VIEW && node->input_count == 1 && node->count) {
        tn__layout layout = tn__node_layout(node);
        for (int d = 0; d < layout.shape.rank; d++)
            layout.shape.size[d] = layout.stride[d] || d == kept ? layout.shape.size[d] : 1;
        t = tn__view(tn__publish(tn__node_retain(node->inputs[0])), &layout);
    }
    tn__unlock();
    return t;
}
