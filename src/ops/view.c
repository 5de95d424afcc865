/* Operations that only change how elements are addressed. */
#include "ops/composite.h"
#include <inttypes.h>
#include <tenon/shape.h>

static tn_tensor reshape(tn_tensor t, tn_shape asked) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return TN_NONE;
    tn_shape shape = asked;
    int open_axis = -1;
    for (int d = 0; d < shape.rank && d < TN_MAX_RANK; d++) {
        if (shape.size[d] != -1)
            continue;
        if (open_axis >= 0)
            return tn__fail(TN_ERR_SHAPE, "only one size can be -1: %s", tn__shape_label(&asked).text);
        open_axis = d;
        shape.size[d] = 1;
    }
    if (!tn__passes(tn__shape_check(&shape)))
        return TN_NONE;
    int64_t count = tn__shape_count(&shape);
    if (open_axis < 0 ? count != info.count : count == 0 || info.count % count != 0)
        return tn__fail(TN_ERR_SHAPE, "%s has %" PRId64 " elements, which do not make %s", tn__tensor_label(&info).text,
                        info.count, tn__shape_label(&asked).text);
    if (open_axis >= 0)
        shape.size[open_axis] = info.count / count;
    return tn__reshaped(t, shape);
}

tn_tensor tn_reshape(tn_tensor t, tn_shape shape) {
    tn__enter_locked(__func__);
    return tn__leave(reshape(t, shape));
}

tn_tensor tn_ravel(tn_tensor t) {
    tn__enter_locked(__func__);
    return tn__leave(reshape(t, TN_SHAPE(-1)));
}

/* `order` names every axis once, from either end. */
static tn_tensor permuted(tn_tensor t, const tn_shape *shape, const int32_t *order) {
    tn__layout dense = tn__layout_dense(shape), layout = dense;
    for (int d = 0; d < shape->rank; d++) {
        int source = order[d] < 0 ? order[d] + shape->rank : order[d];
        layout.shape.size[d] = shape->size[source];
        layout.stride[d] = dense.stride[source];
    }
    return tn__view(t, &layout);
}

static bool inspect_axes(tn_tensor t, const tn_axes *axes, tn__tensor_info *info, unsigned *mask) {
    return tn__inspect_tensor(t, info) && tn__passes(tn__axes_mask(axes, info->shape.rank, mask));
}

tn_tensor tn_permute(tn_tensor t, tn_axes order) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    unsigned mask;
    if (!inspect_axes(t, &order, &info, &mask))
        return tn__leave(TN_NONE);
    if (order.count != info.shape.rank)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the order must list each of the %d axes of %s", info.shape.rank,
                                  tn__tensor_label(&info).text));
    return tn__leave(permuted(t, &info.shape, order.axis));
}

tn_tensor tn_transpose(tn_tensor t) {
    static const int32_t reversed[TN_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8};
    tn__enter_locked(__func__);
    tn__tensor_info info;
    return tn__leave(tn__inspect_tensor(t, &info) ? permuted(t, &info.shape, reversed) : TN_NONE);
}

tn_tensor tn_swapaxes(tn_tensor t, int a, int b) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &a) || !tn__passes(tn__axis(b, info.shape.rank, &b)))
        return tn__leave(TN_NONE);
    int32_t order[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    order[a] = b;
    order[b] = a;
    return tn__leave(permuted(t, &info.shape, order));
}

tn_tensor tn_moveaxis(tn_tensor t, int from, int to) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &from) || !tn__passes(tn__axis(to, info.shape.rank, &to)))
        return tn__leave(TN_NONE);
    int32_t order[TN_MAX_RANK];
    for (int d = 0; d < TN_MAX_RANK; d++) {
        int other = d - (d > to); /* its place among the axes that stay */
        order[d] = d == to ? from : other + (other >= from);
    }
    return tn__leave(permuted(t, &info.shape, order));
}

static tn_tensor squeeze(tn_tensor t, tn_axes axes) {
    tn__tensor_info info;
    unsigned mask;
    if (!inspect_axes(t, &axes, &info, &mask))
        return TN_NONE;
    tn_shape shape = {0};
    for (int d = 0; d < info.shape.rank; d++) {
        bool named = mask >> d & 1;
        if (named && info.shape.size[d] == 1)
            continue;
        if (named && axes.count >= 0)
            return tn__fail(TN_ERR_SHAPE, "axis %d of %s does not have size 1", d, tn__tensor_label(&info).text);
        shape.size[shape.rank++] = info.shape.size[d];
    }
    return tn__reshaped(t, shape);
}

tn_tensor tn_squeeze(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    return tn__leave(squeeze(t, axes));
}

static tn_tensor expand_dims(tn_tensor t, tn_axes axes) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return TN_NONE;
    if (axes.count < 0)
        return tn__fail(TN_ERR_ARGUMENT, "the new axes must be listed");
    tn_shape shape = info.shape;
    for (int i = 0; i < axes.count; i++)
        if (!tn__append_axis(&shape, 1))
            return TN_NONE;
    unsigned mask;
    if (!tn__passes(tn__axes_mask(&axes, shape.rank, &mask)))
        return TN_NONE;
    for (int d = 0, source = 0; d < shape.rank; d++)
        shape.size[d] = mask >> d & 1 ? 1 : info.shape.size[source++];
    return tn__reshaped(t, shape);
}

tn_tensor tn_expand_dims(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    return tn__leave(expand_dims(t, axes));
}

tn_tensor tn_broadcast_to(tn_tensor t, tn_shape shape) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info) || !tn__passes(tn__shape_check(&shape)))
        return tn__leave(TN_NONE);
    if (!tn__broadcasts_to(&info.shape, &shape))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "%s does not broadcast to %s", tn__tensor_label(&info).text,
                                  tn__shape_label(&shape).text));
    return tn__leave(tn__broadcast(t, shape));
}

tn_tensor tn_flip(tn_tensor t, tn_axes axes) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    unsigned mask;
    if (!inspect_axes(t, &axes, &info, &mask))
        return tn__leave(TN_NONE);
    tn__layout layout = tn__layout_dense(&info.shape);
    for (int d = 0; info.count && d < info.shape.rank; d++) {
        if (mask >> d & 1) {
            layout.offset += (info.shape.size[d] - 1) * layout.stride[d];
            layout.stride[d] = -layout.stride[d];
        }
    }
    return tn__leave(tn__view(t, &layout));
}

/* Repeats each block of the axes from `first_inner` on, and lengthens `axis` of `shape` to match. */
static tn_tensor repeat_blocks(tn_tensor t, tn_shape *shape, int axis, int first_inner, int64_t times) {
    int64_t outer = tn__shape_span(shape, 0, first_inner), inner = tn__shape_span(shape, first_inner, shape->rank);
    if (times < 0)
        return tn__fail(TN_ERR_ARGUMENT, "cannot repeat %" PRId64 " times", times);
    if (times && shape->size[axis] > TN__MAX_COUNT / times)
        return tn__fail(TN_ERR_SHAPE, "%" PRId64 " repeats make more than 2^59 elements", times);
    tn_shape longer = *shape;
    longer.size[axis] *= times;
    if (!tn__passes(tn__shape_check(&longer)))
        return TN_NONE;
    *shape = longer;
    tn__layout layout = {.shape = TN_SHAPE(outer, times, inner), .stride = {inner, 0, 1}};
    return tn__reshaped(times == 1 ? t : tn__view(t, &layout), longer);
}

tn_tensor tn_repeat(tn_tensor t, int64_t times, int axis) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    bool valid = tn__inspect_axis(t, &info, &axis);
    return tn__leave(valid ? repeat_blocks(t, &info.shape, axis, axis + 1, times) : TN_NONE);
}

static tn_tensor tile(tn_tensor t, tn_shape times) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info) || !tn__passes(tn__shape_check(&times)))
        return TN_NONE;
    tn_shape shape = tn__shape_along(times.rank, -1, 1);
    tn__shape_broadcast(&shape, &info.shape, &shape);
    for (int i = times.rank - 1, axis = shape.rank - 1; i >= 0; i--, axis--)
        t = repeat_blocks(t, &shape, axis, axis, times.size[i]);
    return t;
}

tn_tensor tn_tile(tn_tensor t, tn_shape times) {
    tn__enter_locked(__func__);
    return tn__leave(tile(t, times));
}
