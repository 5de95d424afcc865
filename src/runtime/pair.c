#include "runtime/pair.h"

#include "runtime/handle.h"

/* A node of `n` inputs, whose references it takes over. */
static tn__node *over(tn__primitive primitive, tn_dtype type, const tn_shape *shape, size_t n,
                      tn__node *const *inputs) {
    tn__node *node =
        inputs[0] && inputs[n - 1] ? tn__node_new(primitive, inputs[0]->device, type, shape, n, inputs) : NULL;
    for (size_t i = 0; i < n; i++)
        tn__node_release(inputs[i]);
    return node;
}

/* Gives a view or an update every `step`-th element from `offset` on. */
static tn__node *spaced(tn__node *node, int64_t offset, int64_t step) {
    if (!node)
        return NULL;
    tn__layout dense = tn__layout_dense(tn__node_region(node));
    node->with.view.offset = offset;
    for (int d = 0; d < dense.shape.rank; d++)
        node->with.view.stride[d] = dense.shape.size[d] == 1 ? 0 : step * dense.stride[d];
    return node;
}

static tn__node *stored(tn_device *device, tn_dtype type, const tn_shape *shape, tn__buffer *buffer) {
    tn__node *node = tn__node_new(TN__NODE_DATA, device, type, shape, 0, NULL);
    if (node)
        node->buffer = tn__buffer_retain(buffer);
    return node;
}

tn__node *tn__pair_node(tn__node *real, tn__node *imaginary) {
    if (real && imaginary)
        real->is_part = imaginary->is_part = true;
    return over(TN__NODE_PAIR, real ? tn__complex_type(real->type) : TN_C64, real ? &real->shape : NULL, 2,
                (tn__node *[]){real, imaginary});
}

static tn__node *own_part(tn__node *value) {
    if (!value->device)
        return tn__node_retain(value);
    tn__node *part = spaced(tn__node_new(TN__NODE_VIEW, value->device, value->type, &value->shape, 1, &value), 0, 1);
    if (part && part->count == 0)
        part->buffer = tn__buffer_retain(value->buffer);
    if (part)
        part->has_history = tn__keeps_history();
    return part;
}

tn_tensor tn__pair(tn_tensor real, tn_tensor imaginary) {
    tn__lock();
    tn__node *first = tn__node_of(real), *second = first ? tn__node_of(imaginary) : NULL;
    tn_tensor pair =
        second ? tn__publish(tn__pair_node(own_part(first), own_part(second))) : tn__failed(tn__frame_status());
    tn__unlock();
    return pair;
}

tn__complex tn__unpair(tn_tensor t) {
    tn__complex parts = {t, TN_NONE};
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    if (node && tn__is_pair(node)) {
        parts.real = tn__publish(tn__node_retain(node->inputs[0]));
        parts.imaginary = tn__publish(tn__node_retain(node->inputs[1]));
    }
    tn__unlock();
    return parts;
}

/* A part is copied out when it is evaluated or read a second time, and then lets go of the buffer. */
static tn__node *part_in_buffer(tn_device *device, tn_dtype type, const tn_shape *shape, tn__buffer *buffer,
                                int64_t which) {
    int64_t count = tn__shape_count(shape);
    if (count == 0)
        return stored(device, type, shape, buffer);
    tn__node *both = stored(device, type, &(tn_shape){1, {2 * count}}, buffer);
    tn__node *part = spaced(over(TN__NODE_VIEW, type, shape, 1, &both), which, 2);
    return over(TN__NODE_DETACH, type, shape, 1, &part);
}

tn__node *tn__pair_in_buffer(tn_device *device, tn_dtype type, const tn_shape *shape, tn__buffer *buffer) {
    return tn__pair_node(part_in_buffer(device, tn__part_type(type), shape, buffer, 0),
                         part_in_buffer(device, tn__part_type(type), shape, buffer, 1));
}

tn__node *tn__interleaved(const tn__node *pair) {
    if (pair->count == 0)
        return tn__node_retain(pair->inputs[0]);
    tn_dtype type = tn__part_type(pair->type);
    tn_shape shape = {1, {2 * pair->count}};
    tn__node *both = tn__node_new(TN__NODE_UNINITIALISED, pair->device, type, &shape, 0, NULL);
    for (int64_t which = 0; which < 2; which++) {
        tn__node *inputs[] = {both, tn__node_retain(pair->inputs[which])};
        both = spaced(over(TN__NODE_UPDATE, type, &shape, 2, inputs), which, 2);
    }
    return both;
}
