/* Shapes, and rearranging, joining, splitting and padding. */
#include "onnx/operator.h"

#include <inttypes.h>

static tn_tensor shape_of(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    int64_t start = tn__clamp_bound(tn__op_integer(c, "start", 0), shape.rank, false);
    int64_t end = tn__clamp_bound(tn__op_integer(c, "end", shape.rank), shape.rank, false);
    return tn_from(c->device, TN_I64, TN_SHAPE(tn__max(end - start, 0)), shape.size + start);
}

static tn_tensor size_of(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    return tn_from(c->device, TN_I64, TN_SCALAR, &(int64_t){tn__shape_count(&shape)});
}

static tn_tensor reshape(const tn__call *c) {
    tn_shape own = tn__op_shape(c, 0), shape = tn__op_sizes(c, "shape", 1);
    for (int d = 0; d < shape.rank && d < own.rank; d++)
        if (shape.size[d] == 0 && !tn__op_integer(c, "allowzero", 0))
            shape.size[d] = own.size[d];
    return tn_reshape(tn__op_input(c, 0), shape);
}

static tn_tensor flatten(const tn__call *c) {
    tn_shape own = tn__op_shape(c, 0);
    int axis = tn__op_integer(c, "axis", 1) == own.rank ? own.rank : tn__op_axis(c, 1);
    return tn_reshape(tn__op_input(c, 0),
                      TN_SHAPE(tn__shape_span(&own, 0, axis), tn__shape_span(&own, axis, own.rank)));
}

static tn_tensor squeeze(const tn__call *c) { return tn_squeeze(tn__op_input(c, 0), tn__op_axes(c, "axes", 1)); }
static tn_tensor unsqueeze(const tn__call *c) { return tn_expand_dims(tn__op_input(c, 0), tn__op_axes(c, "axes", 1)); }

static tn_tensor transpose(const tn__call *c) {
    tn_axes order = tn__op_axes(c, "perm", TN__NO_INPUT);
    return order.count < 0 ? tn_transpose(tn__op_input(c, 0)) : tn_permute(tn__op_input(c, 0), order);
}

static tn_tensor expand(const tn__call *c) {
    tn_shape own = tn__op_shape(c, 0), shape = tn__op_sizes(c, "", 1);
    tn__shape_broadcast(&own, &shape, &shape); /* tn_broadcast_to names a misfit */
    return tn_broadcast_to(tn__op_input(c, 0), shape);
}

static tn_tensor tile(const tn__call *c) {
    if (c->step->opset < 6)
        return tn__fail(TN_ERR_UNSUPPORTED, "it is supported from opset 6 on");
    return tn_tile(tn__op_input(c, 0), tn__op_sizes(c, "", 1));
}

static tn_tensor concat(const tn__call *c) {
    size_t count = c->step->input_count;
    tn_tensor *parts = tn__allocate(count, sizeof *parts);
    if (!parts)
        return tn__failed(tn__out_of_memory());
    for (size_t i = 0; i < count; i++)
        parts[i] = tn__op_input(c, i);
    tn_tensor whole = tn_concat(count, parts, tn__op_axis(c, 1));
    tn__free(parts);
    return whole;
}

static tn_tensor split(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    int axis = tn__op_axis(c, 0);
    tn__integers sizes = tn__op_integers(c, "split", 1);
    int64_t count = (int64_t)c->step->output_count, size = tn_size(x, axis), start = 0;
    bool fit = !sizes.count || sizes.count == c->step->output_count;
    for (int64_t i = 0; fit && i < count; i++) {
        int64_t length = sizes.count ? sizes.at[i] : tn__min(tn__ceil_div(size, count), size - start);
        if ((fit = length >= 0 && length <= size - start)) {
            c->results[i] = tn_slice_axis(x, start, start + length, axis);
            start += length;
        }
    }
    return fit && start == size ? c->results[0] : tn__fail(TN_ERR_SHAPE, "its parts do not add up to %" PRId64, size);
}

static int64_t within(int64_t value, int64_t least, int64_t most) { return tn__max(least, tn__min(value, most)); }

/* The axis of a list's entry i. */
static int listed_axis(tn__integers axes, size_t i, int rank) {
    return tn__op_axis_among(axes.given ? axes.at[i] : (int64_t)i, rank);
}

static tn_tensor slice(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    tn__integers starts = tn__op_integers(c, "starts", 1), ends = tn__op_integers(c, "ends", 2);
    tn__integers axes = tn__op_integers(c, "axes", 3), steps = tn__op_integers(c, "", 4);
    if (ends.count != starts.count || (axes.given && axes.count != starts.count) ||
        (steps.given && steps.count != starts.count))
        return tn__fail(TN_ERR_SHAPE, "its starts, ends, axes and steps differ in number");
    tn_subscript ranges[TN_MAX_RANK];
    for (int d = 0; d < TN_MAX_RANK; d++)
        ranges[d] = tn_whole();
    for (size_t i = 0; i < starts.count && !tn__op_failed(); i++) {
        int axis = listed_axis(axes, i, shape.rank);
        int64_t size = shape.rank ? shape.size[axis] : 0;
        ranges[axis] = tn_range_by(within(starts.at[i], -size, size), within(ends.at[i], -size - 1, size),
                                   within(steps.given ? steps.at[i] : 1, -size - 1, size + 1));
    }
    return tn_slice(tn__op_input(c, 0), (size_t)shape.rank, ranges);
}

/* A negative amount cuts. */
static tn_tensor pad(const tn__call *c) {
    static const tn_pad_mode modes[] = {TN_PAD_CONSTANT, TN_PAD_REFLECT, TN_PAD_EDGE, TN_PAD_WRAP};
    tn_tensor x = tn__op_input(c, 0);
    tn__integers amounts = tn__op_integers(c, "pads", 1), axes = tn__op_integers(c, "", 3);
    tn_shape before = {.rank = tn_shape_of(x).rank}, after = before;
    size_t count = axes.given ? axes.count : (size_t)before.rank;
    if (amounts.count != 2 * count)
        return tn__fail(TN_ERR_SHAPE, "it needs two amounts for each of %zu axes, but has %zu", count, amounts.count);
    for (size_t i = 0; i < count; i++) {
        int axis = listed_axis(axes, i, before.rank);
        int64_t first = amounts.at[i], last = amounts.at[count + i], size = tn_size(x, axis);
        if (first < -size && last > 0) /* the cut goes on into the other side's padding */
            last += first + size, first = -size;
        else if (last < -size && first > 0)
            first += last + size, last = -size;
        if (first < -size || last < -size || tn__min(first, 0) + tn__min(last, 0) < -size)
            return tn__fail(TN_ERR_SHAPE, "it cuts more than there is along axis %d", axis);
        if (first < 0 || last < 0)
            x = tn_slice_axis(x, -tn__min(first, 0), size + tn__min(last, 0), axis);
        before.size[axis] = tn__max(first, 0), after.size[axis] = tn__max(last, 0);
    }
    tn_pad_options options = {.size = sizeof options,
                              .mode = modes[tn__op_choice(c, "mode", "constant reflect edge wrap")]};
    if (options.mode == TN_PAD_CONSTANT && tn__op_has_input(c, 2) && tn_count(tn__op_input(c, 2)) > 0)
        options.value = tn_reshape(tn__op_input(c, 2), TN_SCALAR);
    else if (options.mode == TN_PAD_CONSTANT && tn__op_attribute(c, "value"))
        options.value = tn_num(tn__op_real(c, "value", 0));
    return tn_pad_with(x, before, after, &options);
}

/* The block's size, and the sizes of x[n, channels, h, w]. */
static int64_t block_size(const tn__call *c, tn_shape *shape) {
    int64_t block = tn__op_integer(c, "blocksize", 0);
    *shape = tn__op_shape(c, 0);
    if (shape->rank == 4 && block >= 1 && block <= INT16_MAX && tn__shape_count(shape) > 0)
        return block;
    tn__fail(TN_ERR_SHAPE, "it needs images of 4 axes, and a positive blocksize");
    *shape = TN_SHAPE(1, 1, 1, 1);
    return 1;
}

static tn_tensor depth_to_space(const tn__call *c) {
    tn_shape s;
    int64_t b = block_size(c, &s), n = s.size[0], h = s.size[2], w = s.size[3];
    tn_tensor x = tn__op_input(c, 0);
    x = tn__op_choice(c, "mode", "DCR CRD")
            ? tn_permute(tn_reshape(x, TN_SHAPE(n, -1, b, b, h, w)), TN_AXES(0, 1, 4, 2, 5, 3))
            : tn_permute(tn_reshape(x, TN_SHAPE(n, b, b, -1, h, w)), TN_AXES(0, 3, 4, 1, 5, 2));
    return tn__op_failed() ? x : tn_reshape(x, TN_SHAPE(n, -1, h * b, w * b));
}

static tn_tensor space_to_depth(const tn__call *c) {
    tn_shape s;
    int64_t b = block_size(c, &s), n = s.size[0], h = s.size[2] / b, w = s.size[3] / b;
    tn_tensor blocks = tn_reshape(tn__op_input(c, 0), TN_SHAPE(n, s.size[1], h, b, w, b));
    tn_axes order = tn__op_choice(c, "mode", "DCR CRD") ? TN_AXES(0, 1, 3, 5, 2, 4) : TN_AXES(0, 3, 5, 1, 2, 4);
    return tn_reshape(tn_permute(blocks, order), TN_SHAPE(n, -1, h, w));
}

static tn_tensor center_crop_pad(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    tn__integers sizes = tn__op_integers(c, "", 1), axes = tn__op_integers(c, "axes", TN__NO_INPUT);
    tn_shape before = {.rank = tn_shape_of(x).rank}, after = before;
    if (sizes.count != (axes.given ? axes.count : (size_t)before.rank))
        return tn__fail(TN_ERR_SHAPE, "it needs one size for each axis");
    for (size_t i = 0; i < sizes.count; i++) {
        int axis = listed_axis(axes, i, before.rank);
        int64_t wanted = within(sizes.at[i], 0, TN__MAX_COUNT), more = wanted - tn_size(x, axis);
        if (more < 0)
            x = tn_slice_axis(x, -more / 2, -more / 2 + wanted, axis);
        else
            before.size[axis] = more / 2, after.size[axis] = more - more / 2;
    }
    return tn_pad(x, before, after);
}

static tn_tensor trilu(const tn__call *c) {
    return (tn__op_integer(c, "upper", 1) ? tn_triu : tn_tril)(tn__op_input(c, 0), tn__op_one_integer(c, "", 1, 0));
}

static const tn__operator operators[] = {
    {"Shape", "start end", shape_of, TN__OF_SHAPE, {0}},
    {"Size", "", size_of, TN__OF_SHAPE, {0}},
    {"Reshape", "allowzero shape", reshape, 0, {0}},
    {"Flatten", "axis", flatten, 0, {0}},
    {"Squeeze", "axes", squeeze, 0, {0}},
    {"Unsqueeze", "axes", unsqueeze, 0, {0}},
    {"Transpose", "perm", transpose, 0, {0}},
    {"Expand", "", expand, 0, {0}},
    {"Tile", "", tile, 0, {0}},
    {"Concat", "axis", concat, 0, {0}},
    {"Split", "axis num_outputs split", split, 0, {0}},
    {"Slice", "axes ends starts", slice, 0, {0}},
    {"Pad", "mode pads value", pad, TN__HAS_SETTINGS, {0}},
    {"DepthToSpace", "blocksize mode", depth_to_space, 0, {0}},
    {"SpaceToDepth", "blocksize mode", space_to_depth, 0, {0}},
    {"CenterCropPad", "axes", center_crop_pad, 0, {0}},
    {"Trilu", "upper", trilu, 0, {0}},
};

const tn__operator_topic tn__shape_operators = {"shapes", operators, TN__COUNT(operators)};
