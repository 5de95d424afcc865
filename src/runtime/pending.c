/* Queueing work: what is asked for, together with the assignments that wait. */
#include "base/memory.h"
#include "runtime/device.h"
#include "runtime/head_start.h"
#include "runtime/pair.h"
#include "runtime/storage.h"

/* Past either of these, postponed assignments run: the bytes that were uploaded since the first, and their number
 * when a loop that assigns slices comes round. */
enum { MOST_POSTPONED_BYTES = 8 << 20, MOST_POSTPONED_SLICES = 256 };

void tn__add_pending(tn_tensor tensor, const tn__node *old) {
    tn__node *node = tn__handle_node(tensor);
    tn_device *device = node->device;
    node->is_pending = true;
    if (device->pending_count == 0)
        device->bytes_before = device->backend->stats.bytes_in_use;
    device->pending[device->pending_count++] = (tn__pending){tensor, tn__thread_number(), old->serial, false};
}

/* The node that one of this thread's assignments waits for, or NULL. */
static tn__node *waiting_node(const tn_device *device, const tn__pending *pending) {
    tn__node *node = pending->thread == tn__thread_number() ? tn__handle_node(pending->tensor) : NULL;
    return node && node->device == device && tn__node_waits(node) ? node : NULL;
}

static size_t own_pending(const tn_device *device) {
    size_t count = 0;
    for (size_t i = 0; i < device->pending_count; i++)
        count += device->pending[i].thread == tn__thread_number();
    return count;
}

static void strike_own_pending(tn_device *device) {
    size_t left = 0;
    for (size_t i = 0; i < device->pending_count; i++)
        if (device->pending[i].thread != tn__thread_number())
            device->pending[left++] = device->pending[i];
    device->pending_count = left;
}

/* Lists the nodes that hold a tensor's value, and returns how many they are. */
static size_t list_holders(tn__node *node, tn__node **list) {
    if (tn__is_pair(node))
        return list_holders(node->inputs[0], list) + list_holders(node->inputs[1], list + 1);
    *list = node;
    return 1;
}

/* What runs beside the pending assignments, and how. */
typedef struct request {
    size_t n;
    tn__node *const *nodes;
    int64_t *steps; /* of tn__evaluate_repeatedly, or NULL */
    bool is_head_start;
} request;

/* `roots` and `replaced` have room for two nodes of each pending assignment, and `roots` for `nodes` too. */
static tn_status run(tn_device *device, request work, tn__node **roots, uint64_t *replaced) {
    size_t assigned = 0, n = work.n;
    for (size_t i = 0; i < device->pending_count; i++) {
        tn__node *node = waiting_node(device, &device->pending[i]);
        for (size_t count = node ? list_holders(node, roots + assigned) : 0; count--; assigned++) {
            replaced[assigned] = device->pending[i].replaced;
            tn__node_retain(roots[assigned]);
        }
    }
    for (size_t i = 0; i < n; i++)
        roots[assigned + i] = tn__node_retain(work.nodes[i]);
    tn__backend *backend;
    tn_status status = tn__device_backend(device, &backend);
    if (status == TN_OK)
        status = work.steps ? tn__evaluate_repeatedly(&device->planners, assigned, roots, replaced, work.steps)
                 : work.is_head_start ? tn__evaluate_so_far(&device->planners, assigned, roots)
                                      : tn__evaluate(&device->planners, assigned + n, roots);
    /* The assignments are not to blame if `nodes` are too large: then they wait for the next plan. */
    if (status != TN_OK && (n == 0 || !backend))
        tn__fail_roots(&device->planners, assigned, roots, status);
    if (status == TN_OK || n == 0 || !backend)
        strike_own_pending(device);
    for (size_t i = 0; i < assigned + n; i++)
        tn__node_release(roots[i]);
    return status;
}

static tn_status run_with_room(tn_device *device, request work) {
    enum { FEW = 128 };
    size_t most = 2 * device->pending_count + work.n;
    if (!work.is_head_start)
        tn__note_assignments(own_pending(device));
    if (most <= FEW) {
        tn__node *roots[FEW];
        uint64_t replaced[FEW];
        return run(device, work, roots, replaced);
    }
    tn__node **roots = tn__allocate(most, sizeof(tn__node *));
    uint64_t *replaced = tn__allocate(most, sizeof *replaced);
    tn_status status = roots && replaced ? run(device, work, roots, replaced) : tn__out_of_memory();
    tn__free(roots);
    tn__free(replaced);
    return status;
}

tn_status tn__run_with_pending(tn_device *device, size_t n, tn__node *const *nodes) {
    return run_with_room(device, (request){.n = n, .nodes = nodes});
}

tn_status tn__run_all_pending(void) {
    for (tn_device *device = tn__first_device(); device; device = device->next)
        if (device->pending_count && !device->is_closing)
            TN__TRY(tn__run_with_pending(device, 0, NULL));
    return TN_OK;
}

tn_status tn__repeat_pending(tn_device *device, int64_t *steps) {
    tn__backend *backend;
    tn__lock();
    tn_status status = tn__device_backend(device, &backend);
    if (status == TN_OK)
        status = run_with_room(device, (request){.steps = steps});
    if (status == TN_OK)
        status = tn__run_all_pending();
    tn__unlock();
    return status;
}

void tn__hand_on_pending(tn_tensor freed, tn_tensor heir) {
    const tn__node *node = tn__handle_node(heir);
    if (!node || !node->is_pending || tn__node_is_settled(node) || tn__handle_place(freed))
        return;
    for (size_t i = node->device->pending_count; i-- > 0;)
        if (node->device->pending[i].tensor.handle == freed.handle) {
            node->device->pending[i].tensor = heir;
            return;
        }
}

tn_status tn__postpone_pending(void) {
    for (tn_device *device = tn__first_device(); device; device = device->next) {
        bool may_run = device->pending_count && !device->is_closing;
        if (may_run && device->backend->stats.bytes_in_use > device->bytes_before + MOST_POSTPONED_BYTES)
            TN__TRY(tn__run_with_pending(device, 0, NULL));
        else if (may_run && device->backend->preferences.head_starts && tn__expects_head_start() &&
                 tn__takes_head_start(own_pending(device)))
            TN__TRY(run_with_room(device, (request){.is_head_start = true}));
        for (size_t i = device->pending_count; i-- > 0;) {
            tn__pending *pending = &device->pending[i];
            if (pending->thread != tn__thread_number())
                continue;
            if (pending->is_overdue)
                break;
            pending->is_overdue = true;
            if (waiting_node(device, pending))
                waiting_node(device, pending)->is_overdue = true;
        }
    }
    return TN_OK;
}

static const tn__node *behind_reshapes(const tn__node *node) {
    while (!tn__node_is_settled(node) && tn__node_is_reshape(node))
        node = node->inputs[0];
    return node;
}

/* The layers of a model may each assign their own slice of one cache, so that alone is no sign of a loop. */
tn_status tn__run_overdue(const tn__node *old, const tn__node *value) {
    if (!old->is_overdue || tn__node_is_settled(old))
        return TN_OK;
    value = behind_reshapes(value);
    bool is_slice = tn__has_trait(value->primitive, TN__IN_PLACE) && behind_reshapes(value->inputs[0]) == old;
    if (is_slice && old->device->pending_count < MOST_POSTPONED_SLICES)
        return TN_OK;
    return tn__run_with_pending(old->device, 0, NULL);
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
            if (node && node->device == device && !tn__node_is_packed(viewed_node(node)))
                count += list_holders(node, nodes + count);
        }
        for (size_t i = 0; i < count; i++)
            nodes[i] = viewed_node(nodes[i]);
        if (count || (device->pending_count && !device->is_closing))
            TN__TRY(tn__run_with_pending(device, count, nodes));
    }
    for (size_t i = 0; i < n; i++) {
        tn__node *node = tn__handle_node(tensors[i]);
        for (size_t count = node ? list_holders(node, nodes) : 0; count--;)
            if (tn__node_failure(viewed_node(nodes[count])))
                return tn__failure_raise(tn__node_failure(viewed_node(nodes[count])));
    }
    return TN_OK;
}

tn_status tn_eval(size_t n, const tn_tensor *tensors) {
    tn__enter(__func__);
    if (n && !tensors)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the list of tensors is NULL"));
    tn__node *few[32], **nodes = n <= TN__COUNT(few) / 2 ? few : tn__allocate(n, 2 * sizeof(tn__node *));
    tn__lock();
    tn_status status = tn__leave_status(nodes ? evaluate(n, tensors, nodes) : tn__out_of_memory());
    tn__unlock();
    if (nodes != few)
        tn__free(nodes);
    return status;
}
