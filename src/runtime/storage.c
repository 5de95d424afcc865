/* The buffers behind tensors. */
#include "runtime/device.h"
#include "runtime/pair.h"

tn_tensor tn__from_buffer(tn_device *device, tn_dtype type, tn_shape shape, tn__buffer *buffer) {
    tn__backend *backend;
    tn__lock();
    tn_status status = tn__device_backend(device, &backend);
    tn__node *node = status != TN_OK        ? NULL
                     : tn__is_complex(type) ? tn__pair_in_buffer(device, type, &shape, buffer)
                                            : tn__node_new(TN__NODE_DATA, device, type, &shape, 0, NULL);
    if (node && !tn__is_pair(node))
        node->buffer = buffer;
    else
        tn__buffer_release(buffer);
    tn_tensor t = status == TN_OK ? tn__publish_new(node) : tn__failed(status);
    tn__unlock();
    return t;
}

/* The caller holds a reference, since the lock is let go of. */
static tn_status store(tn__node *node) {
    TN__TRY(tn__run_with_pending(node->device, 1, &node));
    return tn__node_failure(node) ? tn__raise(tn__node_failure(node)->status, "%s", tn__node_failure(node)->message)
                                  : TN_OK;
}

/* A node without history that holds a dense copy of `node`. */
static tn_status stored_copy(tn__node *node, tn__node **out) {
    tn__node *copy = tn__node_new(TN__NODE_CAST, node->device, node->type, &node->shape, 1, &node);
    *out = copy ? tn__node_new(TN__NODE_DETACH, node->device, node->type, &node->shape, 1, &copy) : NULL;
    tn__node_release(copy);
    tn_status status = *out ? store(*out) : tn__out_of_memory();
    if (status != TN_OK)
        tn__node_release(*out);
    return status;
}

/* The node in whose memory this one lies densely, from element `*start` on; or NULL if there is none. */
static tn__node *dense_in(tn__node *node, int64_t *start) {
    for (*start = 0; node->primitive == TN__NODE_VIEW && !tn__node_is_settled(node); node = node->inputs[0]) {
        tn__layout layout = tn__node_layout(node);
        if (!tn__layout_is_dense(&layout))
            return NULL;
        *start += layout.offset;
    }
    return node;
}

static tn_status refuse_copy(const tn__node *node, const char *reason) {
    return tn__raise(TN_ERR_ARGUMENT, "%s would have to be copied: %s", tn__label_of(node->type, &node->shape).text,
                     reason);
}

static tn_status buffer_of_pair(const tn__node *pair, tn__buffer **buffer, size_t *offset) {
    tn__node *both = tn__interleaved(pair);
    tn_status status = both ? store(both) : tn__out_of_memory();
    if (status == TN_OK)
        *buffer = tn__buffer_retain(both->buffer);
    if (offset)
        *offset = 0;
    tn__node_release(both);
    return status;
}

static tn_status buffer_of(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset) {
    tn__node *node = tn__tensor_node_of(t);
    if (!node)
        return tn__frame_status();
    if (tn__is_pair(node))
        return may_copy ? buffer_of_pair(node, buffer, offset) : refuse_copy(node, "its parts are stored apart");
    int64_t start;
    tn__node *holder = dense_in(node, &start);
    /* A small part of a large lazy value is cheaper to compute by itself. */
    bool in_place = holder && (offset || start == 0) && (holder->buffer || holder->count == node->count || !may_copy);
    in_place &= !(holder && tn__node_is_packed(holder) && may_copy);
    if (offset)
        *offset = in_place ? (size_t)start * tn_dtype_size(node->type) : 0;
    if (in_place) {
        tn_status status = store(tn__node_retain(holder));
        if (status == TN_OK)
            *buffer = tn__buffer_retain(holder->buffer);
        tn__node_release(holder);
        return status;
    }
    if (!may_copy)
        return refuse_copy(node, "it is a view that is not contiguous from the start of its memory");
    TN__TRY(stored_copy(node, &holder));
    *buffer = tn__buffer_retain(holder->buffer);
    tn__node_release(holder);
    return TN_OK;
}

tn_status tn__buffer_of(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset) {
    tn__lock();
    tn_status status = buffer_of(t, may_copy, buffer, offset);
    tn__unlock();
    return status;
}

tn__buffer *tn__stored_buffer(tn_tensor t) {
    const tn__node *node = tn__handle_node(t);
    return node ? node->buffer : NULL;
}

static tn_status store_itself(tn__node *node, tn__node **out) {
    TN__TRY(store(node));
    *out = tn__node_retain(node);
    return TN_OK;
}

/* Points `t` at what `make` stores of its node. */
static tn_status store_behind(tn_tensor t, tn_status (*make)(tn__node *node, tn__node **out)) {
    tn__node *node = tn__tensor_node_of(t), *stored;
    if (!node)
        return tn__frame_status();
    tn_status status = make(tn__node_retain(node), &stored);
    if (status == TN_OK && tn__handle_node(t) == node) {
        tn__node_release(tn__handle_repoint(t, stored));
    } else if (status == TN_OK) {
        tn__node_release(stored);
        status = tn__raise(TN_ERR_HANDLE, "another thread changed the tensor");
    }
    tn__node_release(node);
    return status;
}

static tn_status buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer) {
    tn__node *node = tn__tensor_node_of(t);
    if (!node)
        return tn__frame_status();
    if (tn__is_pair(node))
        return tn__raise(TN_ERR_TYPE, "a complex tensor cannot be written in place, since its parts are stored apart");
    /* Assigning a tensor to itself drops its history, and with it any claim on its memory that only history has. */
    TN__TRY(tn_assign(t, t));
    TN__TRY(store_behind(t, store_itself));
    node = tn__handle_node(t);
    if (node->count && (node->references > 1 || node->buffer->references > 1)) {
        if (!may_copy)
            return refuse_copy(node, "other tensors share its value");
        TN__TRY(store_behind(t, stored_copy));
    }
    *buffer = tn__handle_node(t)->buffer;
    return TN_OK;
}

tn_status tn__buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer) {
    tn__lock();
    tn_status status = buffer_to_write(t, may_copy, buffer);
    tn__unlock();
    return status;
}
