/* Joining, splitting, rolling and padding. */
#include "base/memory.h"
#include "ops/composite.h"
#include <tenon/index.h>
#include <tenon/shape.h>

/* Finds the type and shape of the result of joining along `*axis`, or of stacking along a new one. */
static bool inspect_join(size_t n, const tn_tensor *tensors, int *axis, bool stack, tn__tensor_info *joined) {
    if (n == 0 || !tensors)
        return tn__refuse(TN_ERR_ARGUMENT, "there are no tensors to join");
    tn__tensor_info first, info;
    if (!tn__inspect_tensor(tensors[0], &first) || !tn__passes(tn__axis(*axis, first.shape.rank + stack, axis)))
        return false;
    *joined = first;
    for (size_t i = 1; i < n; i++) {
        if (!tn__inspect_tensor(tensors[i], &info))
            return false;
        tn_shape others = info.shape;
        if (!stack)
            others.size[*axis] = first.shape.size[*axis];
        if (!tn__shape_equal(&others, &first.shape))
            return tn__refuse(TN_ERR_SHAPE, "tensor %zu, %s, does not fit %s along axis %d", i,
                              tn__tensor_label(&info).text, tn__tensor_label(&first).text, *axis);
        joined->type = tn__promote(joined->type, info.type);
        if (!stack)
            joined->shape.size[*axis] += info.shape.size[*axis];
        if (!tn__passes(tn__shape_check(&joined->shape)))
            return false;
    }
    if (!stack)
        return true;
    if (!tn__append_axis(&joined->shape, 0))
        return false;
    for (int d = 0; d < joined->shape.rank; d++)
        joined->shape.size[d] = d == *axis ? (int64_t)n : first.shape.size[d - (d > *axis)];
    return tn__passes(tn__shape_check(&joined->shape));
}

static tn_tensor join(size_t n, const tn_tensor *tensors, int axis, bool stack) {
    tn__tensor_info joined;
    if (!inspect_join(n, tensors, &axis, stack, &joined))
        return TN_NONE;
    tn_tensor few[TN__MOST_OVERLAYS], *parts = n <= TN__COUNT(few) ? few : tn__allocate(n, sizeof *parts);
    if (!parts)
        return tn__failed(tn__out_of_memory());
    tn_shape layer = joined.shape;
    layer.size[axis] = 1;
    for (size_t i = 0; i < n; i++)
        parts[i] = stack ? tn__reshaped(tn__as(tensors[i], joined.type), layer) : tn__as(tensors[i], joined.type);
    tn_tensor result = tn__join(n, parts, joined.shape, axis);
    if (parts != few)
        tn__free(parts);
    return result;
}

tn_tensor tn_concat(size_t n, const tn_tensor *tensors, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(join(n, tensors, axis, false));
}

tn_tensor tn_stack(size_t n, const tn_tensor *tensors, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(join(n, tensors, axis, true));
}

static void clear(size_t n, tn_tensor *parts) {
    for (size_t i = 0; i < n; i++)
        parts[i] = TN_NONE;
}

static void split(tn_tensor t, size_t n, int axis, tn_tensor *parts) {
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return;
    int64_t size = info.shape.size[axis], length = size / (int64_t)n;
    if (size % (int64_t)n != 0) {
        tn__fail(TN_ERR_SHAPE, "axis %d of %s does not divide into %zu equal parts", axis, tn__tensor_label(&info).text,
                 n);
        return;
    }
    for (size_t i = 0; i < n; i++) {
        tn__layout part = tn__layout_part(&info.shape, axis, (int64_t)i * length, length);
        parts[i] = tn__view(t, &part);
    }
}

tn_status tn_split(tn_tensor t, size_t n, int axis, tn_tensor *parts) {
    tn__enter_locked(__func__);
    if (n == 0 || !parts)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "there must be room for at least one part"));
    clear(n, parts);
    split(t, n, axis, parts);
    return tn__leave_many(TN_OK, n, parts);
}

tn_status tn_split_at(tn_tensor t, size_t n, const int64_t *cuts, int axis, tn_tensor *parts) {
    tn__enter_locked(__func__);
    if (!parts)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the parts are NULL"));
    clear(n + 1, parts);
    if (n && !cuts)
        return tn__leave_many(tn__raise(TN_ERR_ARGUMENT, "the cuts are NULL"), n + 1, parts);
    for (size_t i = 0; i <= n; i++)
        parts[i] = tn_slice_axis(t, i ? cuts[i - 1] : TN_END, i < n ? cuts[i] : TN_END, axis);
    return tn__leave_many(TN_OK, n + 1, parts);
}

/* Two parts joined, rather than one gather, whose gradient would need a sort. */
static tn_tensor roll(tn_tensor t, int64_t shift, int axis) {
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return TN_NONE;
    int64_t size = info.shape.size[axis], wrapped = size ? (shift % size + size) % size : 0;
    if (wrapped == 0)
        return t;
    tn__layout tail = tn__layout_part(&info.shape, axis, size - wrapped, wrapped);
    tn__layout head = tn__layout_part(&info.shape, axis, 0, size - wrapped);
    return join(TN_TENSORS(tn__view(t, &tail), tn__view(t, &head)), axis, false);
}

tn_tensor tn_roll(tn_tensor t, int64_t shift, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(roll(t, shift, axis));
}

/* For coordinates that run past both ends of an axis of `size`, the ones inside whose values they take. */
static tn_tensor source_coordinates(tn_tensor outside, int64_t size, tn_pad_mode mode) {
    if (mode == TN_PAD_EDGE || size == 1)
        return tn_clip(outside, tn_int(0), tn_int(size - 1));
    if (mode == TN_PAD_WRAP)
        return tn_remainder(outside, tn_int(size));
    int64_t period = mode == TN_PAD_REFLECT ? 2 * size - 2 : 2 * size;
    tn_tensor phase = tn_remainder(outside, tn_int(period));
    return tn_minimum(phase, tn_sub(tn_int(mode == TN_PAD_REFLECT ? period : period - 1), phase));
}

enum { LARGE_PAD = 1 << 16 }; /* elements, from which a pass over memory costs more than nine parts */

typedef struct padding {
    const tn_shape *before, *padded;
    tn_pad_mode mode;
} padding;

static tn_tensor pad_axes(const padding *p, tn_tensor t, int axis, bool may_branch);

/* Where neither border goes through the axis more than once, each is a view. With `branches`, the three parts get
 * their later axes padded before they are joined, so that no half-padded whole is stored for three readers. */
static tn_tensor between_views(const padding *p, tn_tensor t, int axis, bool branches) {
    tn_shape shape = tn_shape_of(t);
    int64_t before = p->before->size[axis], after = p->padded->size[axis] - shape.size[axis] - before;
    int64_t last = shape.size[axis] - 1, skipped = p->mode == TN_PAD_REFLECT;
    int64_t step = p->mode == TN_PAD_EDGE ? 0 : p->mode == TN_PAD_WRAP ? 1 : -1;
    int64_t start = step > 0 ? last + 1 - before : step * (1 - skipped - before);
    tn__layout head = tn__layout_part(&shape, axis, start, before);
    tn__layout tail = tn__layout_part(&shape, axis, step > 0 ? 0 : last - skipped, after);
    head.stride[axis] *= step;
    tail.stride[axis] *= step;
    tn_tensor parts[] = {tn__view(t, &head), t, tn__view(t, &tail)};
    for (size_t i = 0; branches && i < TN__COUNT(parts); i++)
        parts[i] = pad_axes(p, parts[i], axis + 1, false);
    return join(TN__COUNT(parts), parts, axis, false);
}

/* Pads `axis` and those after it. */
static tn_tensor pad_axes(const padding *p, tn_tensor t, int axis, bool may_branch) {
    for (int d = axis; d < p->padded->rank && tn__frame_status() == TN_OK; d++) {
        int64_t size = tn_size(t, d), before = p->before->size[d], after = p->padded->size[d] - size - before;
        if (p->padded->size[d] == size)
            continue;
        if (before < size && after < size) {
            t = between_views(p, t, d, may_branch);
            continue;
        }
        tn_tensor outside = tn_sub(tn__coordinates(tn_device_of(t), p->padded, d), tn_int(before));
        t = tn__gather(t, source_coordinates(outside, size, p->mode), d);
    }
    return t;
}

static tn_tensor pad_from_inside(tn_tensor t, const tn__tensor_info *info, const tn_shape *before,
                                 const tn_shape *padded, tn_pad_mode mode) {
    for (int d = 0; d < padded->rank; d++)
        if (info->shape.size[d] == 0 && padded->size[d] > 0)
            return tn__fail(TN_ERR_SHAPE, "axis %d of %s has no elements to pad with", d, tn__tensor_label(info).text);
    return pad_axes(&(padding){before, padded, mode}, t, 0, info->count > LARGE_PAD);
}

static tn_tensor pad_with_constant(tn_tensor t, const tn__tensor_info *info, const tn_shape *before,
                                   const tn_shape *padded, tn_tensor value) {
    tn__layout inside = tn__layout_dense(padded);
    inside.shape = info->shape;
    for (int d = 0; info->count && d < padded->rank; d++)
        inside.offset += before->size[d] * inside.stride[d];
    tn_tensor border = tn__is_none(value) ? tn__filled(info->device, info->type, *padded, 0)
                                          : tn__broadcast(tn__fitted(value, info, &(tn_shape){0}), *padded);
    return tn__overlay(border, &inside, t);
}

static const tn_pad_options pad_defaults = {.size = sizeof pad_defaults, .mode = TN_PAD_CONSTANT};

void tn_pad_defaults(tn_pad_options *options, size_t size) {
    tn__give_options(options, size, &pad_defaults, sizeof pad_defaults);
}

static tn_tensor pad(tn_tensor t, const tn_shape *before, const tn_shape *after, const tn_pad_options *given) {
    tn__tensor_info info;
    tn_pad_options options = pad_defaults;
    if (!tn__inspect_tensor(t, &info) || !tn__passes(tn__take_options(&options, sizeof options, given)))
        return TN_NONE;
    if ((unsigned)options.mode > TN_PAD_WRAP)
        return tn__fail(TN_ERR_ARGUMENT, "%d is not a mode of padding", (int)options.mode);
    if (before->rank != info.shape.rank || after->rank != info.shape.rank)
        return tn__fail(TN_ERR_SHAPE, "%s needs %d widths before and as many after", tn__tensor_label(&info).text,
                        info.shape.rank);
    if (!tn__passes(tn__shape_check(before)) || !tn__passes(tn__shape_check(after)))
        return TN_NONE;
    tn_shape padded = info.shape;
    for (int d = 0; d < padded.rank; d++)
        padded.size[d] += before->size[d] + after->size[d];
    if (!tn__passes(tn__shape_check(&padded)))
        return TN_NONE;
    return options.mode == TN_PAD_CONSTANT ? pad_with_constant(t, &info, before, &padded, options.value)
                                           : pad_from_inside(t, &info, before, &padded, options.mode);
}

tn_tensor tn_pad(tn_tensor t, tn_shape before, tn_shape after) {
    tn__enter_locked(__func__);
    return tn__leave(pad(t, &before, &after, NULL));
}

tn_tensor tn_pad_with(tn_tensor t, tn_shape before, tn_shape after, const tn_pad_options *options) {
    tn__enter_locked(__func__);
    return tn__leave(pad(t, &before, &after, options));
}
