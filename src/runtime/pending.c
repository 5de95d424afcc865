/* Queueing work: what is asked for, together with the assignments that wait. */
#include "base/memory.h"
#include "runtime/device.h"
#include "runtime/storage.h"

/* Copies this thread's pending nodes to `device->roots`, and returns their number. `replaced` may be NULL. */
static size_t collect_pending(tn_device *device, const tn__node **replaced) {
    size_t count = 0;
    for (size_t i = 0; i < device->pending_count; i++) {
        tn__node *node = tn__handle_node(device->pending[i].tensor);
        if (device->pending[i].thread != tn__thread_number() || !node || node->device != device ||
            tn__node_is_settled(node))
            continue;
        if (replaced)
            replaced[count] = device->pending[i].replaced;
        device->roots[count++] = node;
    }
    return count;
}

/* Strikes this thread's assignments off the list. Those that have no value by now never will. */
static tn_status finish_pending(tn_device *device, tn_status status) {
    tn__failure *failure = status == TN_OK ? NULL : tn__failure_capture(status);
    size_t count = collect_pending(device, NULL), left = 0;
    for (size_t i = 0; failure && i < count; i++)
        if (!tn__node_is_settled(device->roots[i]))
            tn__node_settle(device->roots[i], NULL, failure);
    tn__failure_release(failure);
    for (size_t i = 0; i < device->pending_count; i++)
        if (device->pending[i].thread != tn__thread_number())
            device->pending[left++] = device->pending[i];
    device->pending_count = left;
    return status;
}

tn_status tn__run_with_pending(tn_device *device, size_t n, tn__node *const *nodes) {
    tn__backend *backend;
    TN__TRY(tn__reserve(&device->roots, &device->roots_capacity, device->pending_count + n, sizeof(tn__node *)));
    tn_status status = tn__device_backend(device, &backend);
    if (status != TN_OK)
        return finish_pending(device, status);
    size_t count = collect_pending(device, NULL);
    for (size_t i = 0; i < n; i++)
        device->roots[count + i] = nodes[i];
    status = tn__evaluate(&device->planner, count + n, device->roots);
    /* The assignments are not to blame if `nodes` are too large: then they wait for the next plan. */
    return status == TN_OK || n == 0 ? finish_pending(device, status) : status;
}

tn_status tn__run_all_pending(void) {
    for (tn_device *device = tn__first_device(); device; device = device->next)
        if (device->pending_count)
            TN__TRY(tn__run_with_pending(device, 0, NULL));
    return TN_OK;
}

static tn_status run_ahead(tn_device *device, int64_t *steps) {
    tn__backend *backend;
    TN__TRY(tn__device_backend(device, &backend));
    TN__TRY(tn__reserve(&device->roots, &device->roots_capacity, device->pending_count, sizeof(tn__node *)));
    const tn__node **replaced = tn__allocate(device->pending_count, sizeof(tn__node *));
    tn_status status =
        replaced ? tn__run_ahead(&device->planner, collect_pending(device, replaced), device->roots, replaced, steps)
                 : tn__out_of_memory();
    tn__free(replaced);
    return status == TN_OK ? TN_OK : finish_pending(device, status);
}

tn_status tn__repeat_pending(tn_device *device, int64_t *steps) {
    int64_t ahead = *steps - 1;
    tn__lock();
    tn_status status = ahead > 0 ? run_ahead(device, &ahead) : TN_OK;
    if (status == TN_OK)
        status = tn__run_all_pending();
    tn__unlock();
    *steps = ahead + 1;
    return status;
}

/* The node whose memory serves a view, or a view of a view; else `node` itself. */
static tn__node *viewed_node(tn__node *node) {
    while (node->primitive == TN__NODE_VIEW && !tn__node_is_settled(node))
        node = node->inputs[0];
    return node;
}

static tn_status evaluate(size_t n, const tn_tensor *tensors, tn__node **nodes) {
    for (size_t i = 0; i < n; i++)
        if (!tn__node_of(tensors[i]))
            return tn__frame_status();
    for (tn_device *device = tn__first_device(); device; device = device->next) {
        size_t count = 0;
        for (size_t i = 0; i < n; i++) {
            tn__node *node = tn__handle_node(tensors[i]);
            if (node->device == device)
                nodes[count++] = viewed_node(node);
        }
        if (count || device->pending_count)
            TN__TRY(tn__run_with_pending(device, count, nodes));
    }
    for (size_t i = 0; i < n; i++) {
        tn__failure *failure = tn__node_failure(viewed_node(tn__handle_node(tensors[i])));
        if (failure)
            return tn__failure_raise(failure);
    }
    return TN_OK;
}

tn_status tn_eval(size_t n, const tn_tensor *tensors) {
    tn__enter(__func__);
    if (n && !tensors)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the list of tensors is NULL"));
    tn__node *few[16], **nodes = n <= TN__COUNT(few) ? few : tn__allocate(n, sizeof(tn__node *));
    tn__lock();
    tn_status status = tn__leave_status(nodes ? evaluate(n, tensors, nodes) : tn__out_of_memory());
    tn__unlock();
    if (nodes != few)
        tn__free(nodes);
    return status;
}
