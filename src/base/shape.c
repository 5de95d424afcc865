#include "base/shape.h"

#include "base/error.h"
#include <inttypes.h>
#include <stdio.h>

tn_shape tn_make_shape(size_t rank, const int64_t *sizes) {
    tn_shape shape = {.rank = rank > TN_MAX_RANK || (rank && !sizes) ? TN_MAX_RANK + 1 : (int32_t)rank};
    for (size_t d = 0; sizes && d < rank && d < TN_MAX_RANK; d++)
        shape.size[d] = sizes[d];
    return shape;
}

tn_axes tn_make_axes(size_t count, const int32_t *axes, bool keep) {
    tn_axes list = {.count = count > TN_MAX_RANK || (count && !axes) ? TN_MAX_RANK + 1 : (int32_t)count, .keep = keep};
    for (size_t i = 0; axes && i < count && i < TN_MAX_RANK; i++)
        list.axis[i] = axes[i];
    return list;
}

tn_axes tn_all_axes(bool keep) { return (tn_axes){.count = -1, .keep = keep}; }

tn_status tn__shape_check(const tn_shape *shape) {
    if (shape->rank < 0 || shape->rank > TN_MAX_RANK)
        return tn__raise(TN_ERR_SHAPE, "a tensor has 0 to %d axes", TN_MAX_RANK);
    int64_t count = 1; /* of the axes that are not empty, so that strides fit too */
    for (int d = 0; d < shape->rank; d++) {
        int64_t size = shape->size[d];
        if (size < 0)
            return tn__raise(TN_ERR_SHAPE, "a size is negative: %s", tn__shape_label(shape).text);
        if ((size | count) >> 29 && size > TN__MAX_COUNT / count)
            return tn__raise(TN_ERR_SHAPE, "%s has more than 2^59 elements", tn__shape_label(shape).text);
        count *= size ? size : 1;
    }
    return TN_OK;
}

bool tn__shape_broadcast(const tn_shape *a, const tn_shape *b, tn_shape *out) {
    const tn_shape *shorter = a->rank < b->rank ? a : b;
    tn_shape result = a->rank < b->rank ? *b : *a;
    for (int d = 0; d < shorter->rank; d++) {
        int64_t *size = &result.size[result.rank - shorter->rank + d];
        if (*size == 1)
            *size = shorter->size[d];
        else if (shorter->size[d] != 1 && shorter->size[d] != *size)
            return false;
    }
    *out = result;
    return true;
}

static tn__label label(const char *prefix, const tn_shape *shape) {
    tn__label result;
    size_t room = sizeof result.text, length = (size_t)snprintf(result.text, room, "%s[", prefix);
    for (int d = 0; d < shape->rank && d < TN_MAX_RANK; d++)
        length += (size_t)snprintf(result.text + length, room - length, "%s%" PRId64, d ? "," : "", shape->size[d]);
    snprintf(result.text + length, room - length, "]");
    return result;
}

tn__label tn__label_of(tn_dtype type, const tn_shape *shape) { return label(tn_dtype_name(type), shape); }

tn__label tn__shape_label(const tn_shape *shape) { return label("", shape); }

tn_status tn__axis(int axis, int rank, int *out) {
    if (axis < -rank || axis >= rank)
        return tn__raise(TN_ERR_SHAPE, "axis %d is out of range for rank %d", axis, rank);
    *out = axis < 0 ? axis + rank : axis;
    return TN_OK;
}

tn_status tn__axes_mask(const tn_axes *axes, int rank, unsigned *mask) {
    if (axes->count < -1 || axes->count > TN_MAX_RANK)
        return tn__raise(TN_ERR_SHAPE, "a list has 0 to %d axes", TN_MAX_RANK);
    *mask = axes->count == -1 ? (1U << rank) - 1 : 0;
    for (int i = 0; i < axes->count; i++) {
        int axis;
        TN__TRY(tn__axis(axes->axis[i], rank, &axis));
        if (*mask >> axis & 1)
            return tn__raise(TN_ERR_SHAPE, "axis %d is named twice", axis);
        *mask |= 1U << axis;
    }
    return TN_OK;
}

tn__layout tn__layout_dense(const tn_shape *shape) {
    tn__layout layout = {.shape = *shape};
    int64_t stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        layout.stride[d] = stride;
        stride *= shape->size[d];
    }
    return layout;
}

bool tn__layout_is_dense(const tn__layout *layout) {
    int64_t stride = 1;
    bool dense = true;
    for (int d = layout->shape.rank - 1; d >= 0; d--) {
        dense &= layout->shape.size[d] == 1 || layout->stride[d] == stride;
        stride *= layout->shape.size[d];
    }
    return dense || stride == 0;
}

tn__layout tn__layout_collapsed(const tn__layout *layout) {
    tn__layout result = {.offset = layout->offset};
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t size = layout->shape.size[d];
        int last = result.shape.rank - 1;
        if (size == 1)
            continue;
        if (last >= 0 && result.stride[last] == layout->stride[d] * size) {
            result.shape.size[last] *= size;
        } else {
            last = result.shape.rank++;
            result.shape.size[last] = size;
        }
        result.stride[last] = layout->stride[d];
    }
    return result;
}

bool tn__spans_space(const tn__layout *layout) {
    for (int d = 0; d < layout->shape.rank; d++)
        if (layout->stride[d] == 0 && layout->shape.size[d] != 1)
            return false;
    return true;
}
