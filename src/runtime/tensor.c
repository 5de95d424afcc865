/* Handles as values: checking, describing, keeping and freeing them, and weak scalars. */
#include "runtime/device.h"
#include <inttypes.h>

static const char *why_dead(tn_tensor t) {
    return tn__is_none(t) ? "TN_NONE stands where a tensor is needed"
                          : "the tensor has been freed, by tn_free, the end of its scope or tn_close";
}

void tn__refuse_handle(tn_tensor t) {
    const tn__node *node = tn__handle_node(t);
    if (node)
        tn__scope_fail(tn__node_failure(node));
    else
        tn__fail(TN_ERR_HANDLE, "%s", why_dead(t));
}

tn__node *tn__tensor_node_of(tn_tensor t) {
    tn__node *node = tn__node_of(t);
    if (node && !node->device) {
        tn__fail(TN_ERR_ARGUMENT, "a weak scalar belongs to no device; a tensor is needed here");
        return NULL;
    }
    return node;
}

tn_tensor tn__publish_new(tn__node *node) {
    tn_status status = TN_OK;
    if (node && tn__part_type(node->type) == TN_F64 && node->device && !node->device->backend->info.has_f64)
        status = tn__raise(TN_ERR_UNSUPPORTED, "%s has no f64", node->device->backend->info.name);
    if (node && status == TN_OK && node->primitive == TN__NODE_PAIR) /* its parts have what follows */
        return tn__publish(node);
    if (node && node->device && status == TN_OK && node->count == 0 && !node->buffer)
        status = tn__buffer_acquire(node->device->backend, 0, &node->buffer);
    if (node && !tn__keeps_history()) {
        node->has_history = false;
        if (node->depth >= TN__DEEPEST_WORK)
            tn__request_reclaim();
    }
    if (status == TN_OK)
        return tn__publish(node);
    tn__node_release(node);
    return tn__failed(status);
}

static inline bool inspect(tn__node *(*find)(tn_tensor), tn_tensor t, tn__tensor_info *info) {
    tn__lock();
    const tn__node *node = find(t);
    if (node) {
        info->device = node->device;
        info->type = node->type;
        info->shape = node->shape;
        info->count = node->count;
    } else {
        *info = (tn__tensor_info){.type = TN_F32};
    }
    tn__unlock();
    return node != NULL;
}

bool tn__inspect(tn_tensor t, tn__tensor_info *info) { return inspect(tn__node_of, t, info); }

bool tn__inspect_tensor(tn_tensor t, tn__tensor_info *info) { return inspect(tn__tensor_node_of, t, info); }

/* Takes the lock. Asking about a tensor is no failure of the scope, so one that has failed has these answers. */
static const tn__node *ask(tn_tensor t) {
    static const tn__node nothing = {.type = TN_F32, .count = -1};
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    return node && !tn__node_failure(node) ? node : &nothing;
}

tn_device *tn_device_of(tn_tensor t) {
    tn_device *device = ask(t)->device;
    tn__unlock();
    return device;
}

tn_dtype tn_dtype_of(tn_tensor t) {
    tn_dtype type = ask(t)->type;
    tn__unlock();
    return type;
}

tn_shape tn_shape_of(tn_tensor t) {
    tn_shape shape = ask(t)->shape;
    tn__unlock();
    return shape;
}

int64_t tn_count(tn_tensor t) {
    int64_t count = ask(t)->count;
    tn__unlock();
    return count;
}

int64_t tn_size(tn_tensor t, int axis) {
    tn_shape shape = tn_shape_of(t);
    return axis < -shape.rank || axis >= shape.rank ? -1 : shape.size[axis < 0 ? axis + shape.rank : axis];
}

tn_status tn_check(tn_tensor t) {
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    tn_status status = !node                    ? tn__raise(TN_ERR_HANDLE, "%s", why_dead(t))
                       : tn__node_failure(node) ? tn__failure_raise(tn__node_failure(node))
                                                : TN_OK;
    tn__unlock();
    return status;
}

const char *tn_message(tn_tensor t) {
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    const char *message = !node ? why_dead(t) : tn__node_failure(node) ? tn__node_failure(node)->message : "";
    tn__unlock();
    return message;
}

tn_tensor tn_fail(tn_status status, const char *message) {
    const char *operation = tn__name_operation(NULL);
    tn_tensor t = tn__fail(status == TN_OK ? TN_ERR_ARGUMENT : status, "%s", message ? message : "");
    tn__name_operation(operation);
    return t;
}

tn_tensor tn_none(void) { return (tn_tensor){0}; }

tn_tensor tn__weak(tn_dtype type, tn__scalar value) {
    tn__lock();
    tn__node *node = tn__node_new(TN__NODE_CONSTANT, NULL, type, &(tn_shape){0}, 0, NULL);
    if (node)
        node->with.value = value;
    tn_tensor t = tn__publish(node);
    tn__unlock();
    return t;
}

tn_tensor tn_num(double value) { return tn__weak(TN_F64, (tn__scalar){.f64 = value}); }

tn_tensor tn_int(int64_t value) { return tn__weak(TN_I64, (tn__scalar){.i64 = value}); }

tn_status tn__weak_value(const tn__node *weak, tn_dtype type, tn__scalar *value) {
    int64_t whole = weak->with.value.i64;
    *value = tn__scalar_cast(weak->with.value, weak->type, type);
    if (weak->type == TN_I64 && tn__is_integer(type) && (value->i64 != whole || (whole < 0 && !tn__is_signed(type))))
        return tn__raise(TN_ERR_TYPE, "%" PRId64 " does not fit in %s", whole, tn_dtype_name(type));
    return TN_OK;
}

tn_tensor tn_keep(tn_tensor t) {
    tn__enter(__func__);
    tn__lock();
    tn__node *node = tn__handle_node(t);
    if (!node)
        node = tn__handle_node(tn__fail(TN_ERR_HANDLE, "%s", why_dead(t)));
    tn_tensor kept = tn__handle_new(tn__node_retain(node));
    tn__node_of(kept);
    tn__unlock();
    tn__leave_status(TN_OK);
    return kept;
}

void tn_free(tn_tensor t) {
    tn__lock();
    tn__handle_free(t);
    tn__reclaim_if_requested();
    tn__unlock();
}
