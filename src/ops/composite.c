#include "ops/composite.h"

#include "runtime/handle.h"
#include <math.h>

tn_status tn__leave_into(tn_status status, size_t n, tn_tensor *results, tn_tensor *const *places) {
    status = tn__leave_many(status, n, results);
    for (size_t i = 0; i < n; i++)
        if (places[i])
            *places[i] = results[i];
        else
            tn_free(results[i]);
    return status;
}

bool tn__inspect_axis(tn_tensor t, tn__tensor_info *info, int *axis) {
    return tn__inspect_tensor(t, info) && tn__passes(tn__axis(*axis, info->shape.rank, axis));
}

bool tn__inspect_indices(tn_tensor indices, tn__tensor_info *info) {
    if (!tn__inspect(indices, info))
        return false;
    return tn__is_integer(info->type) ||
           tn__refuse(TN_ERR_TYPE, "indices must be integers, not %s", tn__tensor_label(info).text);
}

bool tn__check_new(tn_dtype type, const tn_shape *shape) {
    if (!tn__is_type(type))
        return tn__refuse(TN_ERR_TYPE, "%d is not an element type", (int)type);
    return tn__passes(tn__shape_check(shape));
}

bool tn__holds(tn_dtype type, int64_t value) {
    tn__scalar narrowed = tn__scalar_cast((tn__scalar){.i64 = value}, TN_I64, type);
    return narrowed.i64 == value && (value >= 0 || tn__is_signed(type));
}

bool tn__is_whole(double value) { return fabs(value) < 0x1p53 && value == trunc(value); }

tn_tensor tn__filled(tn_device *device, tn_dtype type, tn_shape shape, double value) {
    return tn__constant(device, type, shape, tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, type));
}

tn_shape tn__shape_along(int rank, int axis, int64_t size) {
    tn_shape shape = {.rank = rank};
    for (int d = 0; d < rank; d++)
        shape.size[d] = d == axis ? size : 1;
    return shape;
}

int64_t tn__shape_span(const tn_shape *shape, int first, int end) {
    int64_t count = 1;
    for (int d = first; d < end; d++)
        count *= shape->size[d];
    return count;
}

bool tn__append_axis(tn_shape *shape, int64_t size) {
    if (shape->rank == TN_MAX_RANK)
        return tn__refuse(TN_ERR_SHAPE, "this needs more than the %d axes that a tensor can have", TN_MAX_RANK);
    shape->size[shape->rank++] = size;
    return true;
}

bool tn__append_strided_axis(tn__layout *layout, int64_t size, int64_t stride) {
    if (!tn__append_axis(&layout->shape, size))
        return false;
    layout->stride[layout->shape.rank - 1] = stride;
    return true;
}

bool tn__broadcasts_to(const tn_shape *from, const tn_shape *to) {
    tn_shape both;
    return tn__shape_broadcast(from, to, &both) && tn__shape_equal(&both, to);
}

tn_tensor tn__coordinates(tn_device *device, const tn_shape *shape, int axis) {
    return tn__iota(device, tn__shape_along(shape->rank, axis, shape->size[axis]));
}

tn__layout tn__layout_part(const tn_shape *shape, int axis, int64_t start, int64_t length) {
    tn__layout layout = tn__layout_dense(shape);
    layout.offset = length ? start * layout.stride[axis] : 0;
    layout.shape.size[axis] = length;
    return layout;
}

tn_tensor tn__fitted(tn_tensor value, const tn__tensor_info *target, const tn_shape *shape) {
    tn__tensor_info info;
    if (!tn__inspect(value, &info))
        return TN_NONE;
    if (tn__is_float(info.type) && !tn__is_inexact(target->type))
        return tn__fail(TN_ERR_TYPE, "floats cannot be written into %s; cast them first",
                        tn__tensor_label(target).text);
    if (tn__is_complex(info.type) && !tn__is_complex(target->type))
        return tn__fail(TN_ERR_TYPE, "complex numbers cannot be written into %s", tn__tensor_label(target).text);
    tn_shape trimmed = {0}; /* without leading ones beyond the target's rank, which NumPy allows here */
    for (int d = 0; d < info.shape.rank; d++)
        if (trimmed.rank || info.shape.size[d] != 1 || info.shape.rank - d <= shape->rank)
            trimmed.size[trimmed.rank++] = info.shape.size[d];
    if (!tn__broadcasts_to(&trimmed, shape))
        return tn__fail(TN_ERR_SHAPE, "%s does not broadcast to the part %s of %s", tn__tensor_label(&info).text,
                        tn__shape_label(shape).text, tn__tensor_label(target).text);
    value = tn__materialise(value, target->device, target->type);
    if (trimmed.rank != info.shape.rank)
        value = tn__reshaped(value, trimmed);
    return tn__shape_equal(&trimmed, shape) ? value : tn__broadcast(value, *shape);
}

tn_tensor tn__pass_through(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                           void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    return cotangent;
}

tn_tensor tn__with_gradient(tn_tensor value, size_t n, const tn_tensor *inputs, tn_gradient_callback gradient) {
    return tn__keeps_history() ? tn_custom_gradient(value, n, inputs, gradient, NULL, NULL) : value;
}
