#include "plan/mapping.h"

#include <stdlib.h>
#include <string.h>

tn__mapping tn__mapping_identity(const tn_shape *shape) {
    tn__mapping mapping = {0};
    for (int d = 0; d < TN_MAX_RANK; d++) {
        if (d < shape->rank && shape->size[d] != 1) {
            mapping.axis[d] = (uint8_t)d;
            mapping.step[d] = 1;
        }
    }
    return mapping;
}

bool tn__mapping_equal(const tn__mapping *a, const tn__mapping *b) { return memcmp(a, b, sizeof *a) == 0; }

tn__mapping tn__mapping_chain(const tn__mapping *first, const tn__mapping *second) {
    tn__mapping result = {0};
    memcpy(result.start, second->start, sizeof result.start);
    for (int d = 0; d < TN_MAX_RANK; d++) {
        result.start[second->axis[d]] += first->start[d] * second->step[d];
        result.step[d] = first->step[d] * second->step[first->axis[d]];
        result.axis[d] = result.step[d] ? second->axis[first->axis[d]] : 0;
    }
    return result;
}

tn__mapping tn__mapping_broadcast(const tn__mapping *mapping, int rank, const tn_shape *input) {
    tn__mapping aligned = {0};
    for (int d = 0; d < input->rank; d++) {
        if (input->size[d] != 1) {
            aligned.axis[rank - input->rank + d] = (uint8_t)d;
            aligned.step[rank - input->rank + d] = 1;
        }
    }
    return tn__mapping_chain(mapping, &aligned);
}

static int64_t stride_of(const tn__layout *layout, int axis) {
    return axis < layout->shape.rank && layout->shape.size[axis] != 1 ? layout->stride[axis] : 0;
}

tn__layout tn__mapping_layout(const tn__mapping *mapping, const tn_shape *space, const tn__layout *target) {
    tn__layout layout = {.shape = *space, .offset = target->offset};
    for (int axis = 0; axis < target->shape.rank; axis++)
        layout.offset += mapping->start[axis] * stride_of(target, axis);
    for (int d = 0; d < space->rank; d++)
        layout.stride[d] = mapping->step[d] * stride_of(target, mapping->axis[d]);
    return layout;
}

/* The outermost axis of a dense layout that a step of `stride` moves along, or its rank. */
static int axis_moved(const tn__layout *dense, int64_t stride) {
    int axis = 0;
    while (axis < dense->shape.rank && (dense->shape.size[axis] == 1 || dense->stride[axis] > llabs(stride)))
        axis++;
    return axis;
}

bool tn__mapping_of_view(const tn__layout *view, const tn_shape *shape, tn__mapping *mapping) {
    tn__layout dense = tn__layout_dense(shape);
    int64_t low[TN_MAX_RANK] = {0}, high[TN_MAX_RANK] = {0};
    *mapping = (tn__mapping){0};
    if (view->offset < 0 || view->offset >= tn__shape_count(shape))
        return false;
    for (int axis = 0; view->offset && axis < shape->rank; axis++)
        low[axis] = high[axis] = mapping->start[axis] = view->offset / dense.stride[axis] % shape->size[axis];
    for (int d = 0; d < view->shape.rank; d++) {
        int64_t stride = stride_of(view, d);
        if (!stride)
            continue;
        int axis = axis_moved(&dense, stride);
        if (axis == shape->rank || stride % dense.stride[axis])
            return false;
        mapping->axis[d] = (uint8_t)axis;
        mapping->step[d] = stride / dense.stride[axis];
        (stride < 0 ? low : high)[axis] += mapping->step[d] * (view->shape.size[d] - 1);
        if (low[axis] < 0 || high[axis] >= shape->size[axis])
            return false;
    }
    return true;
}

tn__split tn__split_for_mapping(const tn__layout *view, const tn_shape *shape) {
    tn__layout dense = tn__layout_dense(shape);
    for (int d = 0; d < view->shape.rank; d++) {
        int axis = axis_moved(&dense, stride_of(view, d));
        if (axis == shape->rank)
            continue;
        int64_t span = dense.stride[axis] * shape->size[axis], stride = llabs(view->stride[d]), inner = span / stride;
        if (span % stride == 0 && inner < view->shape.size[d] && view->shape.size[d] % inner == 0)
            return (tn__split){d, inner};
    }
    return (tn__split){0};
}

tn__range tn__layout_range(const tn__layout *layout) {
    tn__range range = {layout->offset, layout->offset};
    for (int d = 0; d < layout->shape.rank; d++)
        *(layout->stride[d] < 0 ? &range.lowest : &range.highest) += layout->stride[d] * (layout->shape.size[d] - 1);
    return range;
}

int tn__layout_order(const tn__layout *layout, int order[TN_MAX_RANK]) {
    int count = 0;
    for (int d = 0; d < layout->shape.rank; d++) {
        if (layout->shape.size[d] == 1)
            continue;
        int place = count++;
        for (; place > 0 && llabs(layout->stride[order[place - 1]]) < llabs(layout->stride[d]); place--)
            order[place] = order[place - 1];
        order[place] = d;
    }
    return count;
}

bool tn__layout_equal(const tn__layout *a, const tn__layout *b) {
    bool equal = a->offset == b->offset && tn__shape_equal(&a->shape, &b->shape);
    for (int d = 0; equal && d < a->shape.rank; d++)
        equal = stride_of(a, d) == stride_of(b, d);
    return equal;
}
