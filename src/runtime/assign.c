/* Repointing handles. */
#include "base/memory.h"
#include "runtime/device.h"
#include "runtime/pair.h"

/* A loop that neither reads nor ends a scope must not grow its graph for ever. */
enum { MAX_PENDING = 4096 };

static tn__node *packed_twin(const tn__node *node) {
    tn__node *twin =
        tn__node_new(TN__NODE_UNPACKED, node->device, node->type, &node->shape, node->input_count, node->inputs);
    if (twin) {
        twin->detail = node->detail;
        twin->has_history = false;
    }
    return twin;
}

/* A node of the same value with no history. */
static tn__node *detached(tn__node *node) {
    if (tn__node_is_packed(node))
        return packed_twin(node);
    if (tn__is_pair(node))
        return tn__pair_node(detached(node->inputs[0]), detached(node->inputs[1]));
    if (!node->buffer)
        return tn__node_new(TN__NODE_DETACH, node->device, node->type, &node->shape, 1, &node);
    tn__node *twin = tn__node_new(TN__NODE_DATA, node->device, node->type, &node->shape, 0, NULL);
    if (twin)
        twin->buffer = tn__buffer_retain(node->buffer);
    return twin;
}

tn_tensor tn_detach(tn_tensor t) {
    tn__enter(__func__);
    tn__lock();
    tn__node *node = tn__node_of(t);
    t = tn__leave(node && node->device ? tn__publish(detached(node)) : t);
    tn__unlock();
    return t;
}

/* A node like `old` that is a weak scalar's value everywhere, or zero for NULL. */
static tn_status filled(tn__node *old, const tn__node *value, tn__node **fresh) {
    tn__scalar filling = {0};
    if (tn__is_pair(old)) {
        tn__node *parts[2] = {0};
        bool is_complex = value && tn__is_pair(value);
        tn_status status = filled(old->inputs[0], is_complex ? value->inputs[0] : value, &parts[0]);
        if (status == TN_OK)
            status = filled(old->inputs[1], is_complex ? value->inputs[1] : NULL, &parts[1]);
        *fresh = tn__pair_node(parts[0], parts[1]);
        return status;
    }
    if (value)
        TN__TRY(tn__weak_value(value, old->type, &filling));
    *fresh = old->count ? tn__node_new(TN__NODE_CONSTANT, old->device, old->type, &old->shape, 0, NULL) : detached(old);
    if (*fresh)
        (*fresh)->with.value = filling;
    return TN_OK;
}

/* The node that `old` is to become. */
static tn_status replacement(tn__node *old, tn__node *value, tn__node **fresh) {
    if (!value->device) {
        if (tn__is_pair(value) ? !tn__is_pair(old) : tn__is_float(value->type) && !tn__is_inexact(old->type))
            return tn__raise(TN_ERR_TYPE, "cannot assign a %s to %s", tn__is_pair(value) ? "complex number" : "tn_num",
                             tn__label_of(old->type, &old->shape).text);
        TN__TRY(filled(old, value, fresh));
    } else if (value->device != old->device) {
        return tn__raise(TN_ERR_DEVICE, "the value is on another device; tn_to copies it");
    } else if (value->type != old->type || !tn__shape_equal(&value->shape, &old->shape)) {
        return tn__raise(value->type != old->type ? TN_ERR_TYPE : TN_ERR_SHAPE, "cannot assign %s to %s",
                         tn__label_of(value->type, &value->shape).text, tn__label_of(old->type, &old->shape).text);
    } else {
        *fresh = detached(value);
    }
    return *fresh ? TN_OK : tn__out_of_memory();
}

static tn_status prepare(size_t n, const tn_tensor *dsts, const tn_tensor *values, tn__node **fresh) {
    for (size_t i = 0; i < n; i++) {
        /* A tensor whose value has failed still has its shape, and can be given a new value. */
        tn__node *old = tn__handle_node(dsts[i]);
        old = old && old->device ? old : tn__tensor_node_of(dsts[i]);
        tn__node *value = old ? tn__node_of(values[i]) : NULL;
        if (!value)
            return tn__frame_status();
        tn_device *device = old->device;
        TN__TRY(replacement(old, value, &fresh[i]));
        TN__TRY(tn__reserve(&device->pending, &device->pending_capacity, device->pending_count + n,
                            sizeof *device->pending));
    }
    return tn__frame_status();
}

static tn_status run_overdue(size_t n, const tn_tensor *dsts, const tn_tensor *values) {
    for (size_t i = 0; i < n; i++) {
        const tn__node *old = tn__handle_node(dsts[i]), *value = tn__handle_node(values[i]);
        if (old && old->is_overdue && value)
            TN__TRY(tn__run_overdue(old, value));
    }
    return TN_OK;
}

static tn_status assign(size_t n, const tn_tensor *dsts, const tn_tensor *values) {
    if (n && (!dsts || !values))
        return tn__raise(TN_ERR_ARGUMENT, "a list of tensors is NULL");
    TN__TRY(run_overdue(n, dsts, values));
    tn__node *few[16] = {0}, **fresh = n <= TN__COUNT(few) ? few : tn__allocate_zeroed(n, sizeof(tn__node *));
    if (!fresh)
        return tn__out_of_memory();
    tn_status status = prepare(n, dsts, values, fresh);
    bool crowded = false;
    for (size_t i = 0; status == TN_OK && i < n && fresh[i]; i++) {
        bool waits = tn__node_waits(fresh[i]);
        fresh[i] = tn__handle_repoint(dsts[i], fresh[i]);
        if (waits)
            tn__add_pending(dsts[i], fresh[i]);
        crowded |= fresh[i]->device->pending_count >= MAX_PENDING;
    }
    for (size_t i = 0; i < n; i++)
        tn__node_release(fresh[i]);
    if (fresh != few)
        tn__free(fresh);
    return crowded ? tn__run_all_pending() : status;
}

static tn_status assign_in_frame(const char *operation, size_t n, const tn_tensor *dsts, const tn_tensor *values) {
    tn__enter(operation);
    tn__lock();
    tn_status status = tn__leave_status(assign(n, dsts, values));
    tn__unlock();
    return status;
}

tn_status tn_assign(tn_tensor dst, tn_tensor value) { return assign_in_frame(__func__, 1, &dst, &value); }

tn_status tn_assign_many(size_t n, const tn_tensor *dsts, const tn_tensor *values) {
    return assign_in_frame(__func__, n, dsts, values);
}

/* A value without history is as good as assigned, but may have any shape. */
static tn_status rebind(tn_tensor dst, tn_tensor value) {
    TN__TRY(run_overdue(1, &dst, &value));
    tn__node *fresh = tn__handle_place(dst) || tn__node_of(dst) ? tn__node_of(value) : NULL;
    if (!fresh || tn__frame_status() != TN_OK)
        return tn__frame_status();
    tn_device *device = fresh->device;
    bool waits = device && !tn__keeps_history() && tn__node_waits(fresh);
    if (waits)
        TN__TRY(tn__reserve(&device->pending, &device->pending_capacity, device->pending_count + 1,
                            sizeof *device->pending));
    fresh->is_state = true;
    for (size_t i = 0; tn__is_pair(fresh) && i < fresh->input_count; i++)
        fresh->inputs[i]->is_state = true;
    tn__node *old = tn__handle_repoint(dst, tn__node_retain(fresh));
    if (waits)
        tn__add_pending(dst, old);
    tn__node_release(old);
    return waits && device->pending_count >= MAX_PENDING ? tn__run_all_pending() : TN_OK;
}

tn_status tn_rebind(tn_tensor dst, tn_tensor value) {
    tn__enter_locked(__func__);
    return tn__leave_status(rebind(dst, value));
}
