/* A gather of whole slices from a cheap formula, such as rows of a quantised embedding, becomes that formula of slices
 * of what it loads. So only the slices are computed. */
#include "ops/composite.h"
#include "ops/formula.h"
#include "runtime/handle.h"

/* A source this small is as cheap to store as its formula is to rebuild. */
enum { SMALL_SOURCE = 1 << 14 };

static tn_tensor sliced(tn__node *node, int axis, tn_tensor index);

static tn_tensor handle_to(tn__node *node) { return tn__publish(tn__node_retain(node)); }

/* The same for an input that broadcasts to `node`. */
static tn_tensor sliced_input(const tn__node *node, size_t which, int axis, tn_tensor index) {
    tn__node *input = node->inputs[which];
    axis -= node->shape.rank - input->shape.rank;
    return axis < 0 || input->shape.size[axis] != node->shape.size[axis + node->shape.rank - input->shape.rank]
               ? handle_to(input)
               : sliced(input, axis, index);
}

/* Rewrites a layout within `base` for when one axis of both has `count` elements. Returns base's axis, or -1 unless the
 * layout's `axis` runs along all of it, and the layout's other axes stay clear of it. */
static int resize_layout(tn__layout *layout, int axis, const tn_shape *base, int64_t count) {
    tn__layout dense = tn__layout_dense(base);
    int64_t size = layout->shape.size[axis], inner = layout->stride[axis], outer = inner * size;
    int found = base->rank - 1;
    while (found >= 0 && (base->size[found] != size || dense.stride[found] != inner))
        found--;
    if (found < 0)
        return -1;
    int64_t reach = layout->offset % outer;
    layout->offset = layout->offset / outer * inner * count + reach;
    layout->shape.size[axis] = count;
    for (int d = 0; d < layout->shape.rank; d++) {
        if (d == axis)
            continue;
        if (layout->stride[d] % outer == 0)
            layout->stride[d] = layout->stride[d] / size * count;
        else if (layout->stride[d] > 0)
            reach += layout->stride[d] * (layout->shape.size[d] - 1);
        else
            return -1;
    }
    return reach < inner ? found : -1;
}

/* A node like `node` of other inputs, which have no failure. */
static tn_tensor rebuilt(const tn__node *node, const tn_shape *shape, const tn_tensor *inputs) {
    tn__node *nodes[TN__MAX_DIRECT];
    for (size_t i = 0; i < node->input_count; i++)
        if (!(nodes[i] = tn__node_of(inputs[i])))
            return tn__failed(tn__frame_status());
    tn__node *copy = tn__node_new(node->primitive, node->device, node->type, shape, node->input_count, nodes);
    if (copy) {
        copy->detail = node->detail;
        copy->with = node->with;
    }
    return tn__publish_new(copy);
}

/* The slices of `node` at the elements of `index`. Where one is negative, its slice may hold anything. */
static tn_tensor sliced(tn__node *node, int axis, tn_tensor index) {
    int64_t count = tn_count(index);
    tn_shape shape = node->shape;
    shape.size[axis] = count;
    tn_tensor inputs[TN__MAX_DIRECT];
    tn__layout layout;
    int inner_axis;
    switch (tn__is_formula_leaf(node) ? TN__NODE_DATA : node->primitive) {
    case TN__NODE_CONSTANT:
    case TN__NODE_UNINITIALISED:
    case TN__NODE_APPLY:
    case TN__NODE_CAST:
    case TN__NODE_SELECT:
    case TN__NODE_GATHER:
        for (size_t i = 0; i < node->input_count; i++) {
            bool is_table = node->primitive == TN__NODE_GATHER && i == 0 && axis == node->detail;
            inputs[i] = is_table ? handle_to(node->inputs[i]) : sliced_input(node, i, axis, index);
        }
        return rebuilt(node, &shape, inputs);
    case TN__NODE_UNPACKED:
        return sliced(node->inputs[0], axis, index);
    case TN__NODE_VIEW:
        layout = tn__node_layout(node);
        if ((inner_axis = resize_layout(&layout, axis, &node->inputs[0]->shape, count)) >= 0)
            return tn__view(sliced(node->inputs[0], inner_axis, index), &layout);
        break;
    case TN__NODE_OVERLAY:
        layout = tn__node_layout(node);
        if (resize_layout(&layout, axis, &node->shape, count) == axis)
            return tn__overlay(sliced(node->inputs[0], axis, index), &layout, sliced(node->inputs[1], axis, index));
        break;
    default:
        break;
    }
    return tn__stored_gather(handle_to(node), tn__reshaped(index, tn__shape_along(shape.rank, axis, count)), axis);
}

static bool is_worth_slicing(const tn__node *source, const tn__node *index, int axis) {
    int64_t size = source->shape.size[axis];
    if (source->count <= SMALL_SOURCE || size == 1 || index->count == 0 || index->count != index->shape.size[axis])
        return false;
    tn__formula formula = tn__formula_of(source);
    return formula.is_packed || (formula.is_cheap && 4 * index->count <= size);
}

tn_tensor tn__gather(tn_tensor t, tn_tensor index, int axis) {
    tn_tensor result = tn__stored_gather(t, index, axis);
    tn__lock();
    tn__node *source = tn_check(result) == TN_OK ? tn__node_of(t) : NULL;
    const tn__node *picks = source ? tn__node_of(index) : NULL;
    if (picks && is_worth_slicing(source, picks, axis)) {
        tn_tensor zero = tn__filled(source->device, source->type, TN_SCALAR, 0);
        result = tn__standing_for(tn_where(tn_signbit(index), zero, sliced(source, axis, index)), result);
    }
    tn__unlock();
    return result;
}
