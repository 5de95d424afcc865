/* Reverse-mode differentiation, from graph to graph. */
#include "autograd/cotangent.h"
#include "autograd/history.h"
#include "autograd/rules.h"

#include "base/memory.h"
#include "graph/walk.h"
#include "runtime/device.h"
#include "runtime/head_start.h"
#include "runtime/pair.h"
#include <tenon/complex.h>
#include <tenon/elementwise.h>

/* A node of the history. A custom rule may evaluate, and so walk the graph again: hence positions are copied here. */
typedef struct entry {
    size_t first_edge;
    bool leads_to_wrt; /* through floats all the way */
    bool is_wrt;
    tn__cotangent cotangent;
} entry;

typedef struct history {
    tn__walk walk;
    entry *entries;
    uint32_t *edges;    /* the position of each input of each node */
    uint32_t (*wrt)[2]; /* the position of each, or of its two parts; `absent` for a part that is not there */
    tn__parts parts;
} history;

static const uint32_t absent = UINT32_MAX;

static uint32_t mark_wrt(history *h, const tn__node *node) {
    if (!tn__walk_has(&h->walk, node))
        return absent;
    h->entries[node->position].leads_to_wrt = h->entries[node->position].is_wrt = true;
    return node->position;
}

static tn_status find_wrt(history *h, size_t n, const tn_tensor *wrt) {
    for (size_t i = 0; i < n; i++) {
        const tn__node *node = tn__tensor_node_of(wrt[i]);
        if (!node)
            return tn__frame_status();
        if (!tn__is_inexact(node->type))
            return tn__raise(TN_ERR_TYPE, "wrt[%zu] is %s; only floats have gradients", i,
                             tn__label_of(node->type, &node->shape).text);
        h->wrt[i][0] = mark_wrt(h, tn__is_pair(node) ? node->inputs[0] : node);
        h->wrt[i][1] = tn__is_pair(node) ? mark_wrt(h, node->inputs[1]) : absent;
        if (h->wrt[i][0] == absent && h->wrt[i][1] == absent)
            return tn__raise(TN_ERR_ARGUMENT, "wrt[%zu], %s, is not in the history of the result%s", i,
                             tn__label_of(node->type, &node->shape).text,
                             tn__keeps_history() ? "" : "; a scope begun by tn_scope_begin_no_grad keeps none");
    }
    return TN_OK;
}

static tn_status trace(history *h, tn__node *y, size_t n, const tn_tensor *wrt) {
    TN__TRY(tn__walk_from(&h->walk, 1, &y, TN__HISTORY));
    tn__node *const *inputs;
    size_t edges = 0;
    for (size_t position = 0; position < h->walk.count; position++)
        edges += tn__edges_of(h->walk.nodes[position], TN__HISTORY, &inputs);
    h->entries = tn__allocate_zeroed(h->walk.count, sizeof *h->entries);
    h->edges = tn__allocate(edges, sizeof *h->edges);
    h->wrt = tn__allocate(n, sizeof *h->wrt);
    if (!h->entries || !h->edges || !h->wrt)
        return tn__out_of_memory();
    TN__TRY(find_wrt(h, n, wrt));

    edges = 0;
    for (size_t position = 0; position < h->walk.count; position++) {
        const tn__node *node = h->walk.nodes[position];
        h->entries[position].first_edge = edges;
        for (size_t i = 0; i < tn__edges_of(node, TN__HISTORY, &inputs); i++) {
            h->edges[edges++] = inputs[i]->position;
            h->entries[position].leads_to_wrt |=
                tn__is_inexact(node->type) && h->entries[inputs[i]->position].leads_to_wrt;
        }
    }
    return TN_OK;
}

static tn_status propagate_from(history *h, size_t position) {
    tn__node *node = h->walk.nodes[position], *const * inputs;
    entry *from = &h->entries[position];
    size_t count = tn__edges_of(node, TN__HISTORY, &inputs);
    if (count && node->primitive == TN__NODE_VIEW && !from->is_wrt)
        tn__cotangent_pass_parts(&h->parts, &from->cotangent, node, &h->entries[h->edges[from->first_edge]].cotangent);
    tn_tensor g = tn__cotangent_total(&h->parts, &from->cotangent, node);
    for (size_t i = 0; !tn__is_none(g) && i < count; i++) {
        entry *to = &h->entries[h->edges[from->first_edge + i]];
        if (to->leads_to_wrt && inputs[i]->count > 0)
            TN__TRY(tn__cotangent_add(&h->parts, &to->cotangent, node, i, g));
    }
    return tn__frame_status();
}

static tn_status propagate(history *h) {
    for (size_t position = h->walk.count; position-- > 0;)
        if (h->entries[position].leads_to_wrt && h->walk.nodes[position]->count > 0)
            TN__TRY(propagate_from(h, position));
    return TN_OK;
}

static tn_tensor gradient_by(const history *h, const uint32_t *positions, size_t part) {
    uint32_t own = positions[part];
    tn_tensor gradient = own == absent ? TN_NONE : h->entries[own].cotangent.whole;
    if (tn__is_none(gradient))
        return tn__zeros_for(h->walk.nodes[own == absent ? positions[1 - part] : own]);
    tn__handle_node(gradient)->is_gradient = true;
    tn__note_gradient();
    return gradient;
}

static tn_status differentiate(tn_tensor y, const tn_tensor *cotangent, size_t n, const tn_tensor *wrt,
                               tn_tensor *grads) {
    tn__node *result = tn__tensor_node_of(y), *given = result && cotangent ? tn__tensor_node_of(*cotangent) : result;
    if (!given)
        return tn__frame_status();
    if (n && (!wrt || !grads))
        return tn__raise(TN_ERR_ARGUMENT, "a list of tensors is NULL");
    if (!cotangent && tn__is_pair(result))
        return tn__raise(TN_ERR_TYPE, "a complex result has no gradient; take a real part, or give tn_vjp a cotangent");
    if (!tn__is_inexact(result->type))
        return tn__raise(TN_ERR_TYPE, "%s has no gradient", tn__label_of(result->type, &result->shape).text);
    if (!cotangent && result->count != 1)
        return tn__raise(TN_ERR_SHAPE, "%s is no scalar; sum it, or give tn_vjp a cotangent",
                         tn__label_of(result->type, &result->shape).text);
    if (given->device != result->device)
        return tn__raise(TN_ERR_DEVICE, "the cotangent is on another device; tn_to copies it");
    if (given->type != result->type || !tn__shape_equal(&given->shape, &result->shape))
        return tn__raise(given->type != result->type ? TN_ERR_TYPE : TN_ERR_SHAPE, "the cotangent is %s, not %s",
                         tn__label_of(given->type, &given->shape).text,
                         tn__label_of(result->type, &result->shape).text);

    history h = {0};
    tn_status status = trace(&h, tn__node_retain(result), n, wrt);
    if (status == TN_OK) {
        tn__scalar one = tn__scalar_cast((tn__scalar){.i64 = 1}, TN_I64, result->type);
        h.entries[h.walk.count - 1].cotangent.whole =
            cotangent ? *cotangent : tn__constant(result->device, result->type, result->shape, one);
        status = propagate(&h);
    }
    for (size_t i = 0; status == TN_OK && i < n; i++) {
        bool is_complex = tn__is_complex(tn_dtype_of(wrt[i]));
        grads[i] = gradient_by(&h, h.wrt[i], 0);
        if (is_complex)
            grads[i] = tn__pair(grads[i], gradient_by(&h, h.wrt[i], 1));
    }
    tn__node_release(result);
    tn__walk_free(&h.walk);
    tn__free(h.entries);
    tn__free(h.edges);
    tn__free(h.wrt);
    tn__free(h.parts.all);
    return status;
}

static tn_status differentiate_in_frame(const char *operation, tn_tensor y, const tn_tensor *cotangent, size_t n,
                                        const tn_tensor *wrt, tn_tensor *grads) {
    tn__enter(operation);
    tn__lock();
    tn_device *device = tn_device_of(y); /* held, since callbacks run without the lock */
    if (device)
        tn__device_hold(device);
    tn_status status = tn__leave_many(differentiate(y, cotangent, n, wrt, grads), grads ? n : 0, grads);
    if (device)
        tn__device_drop(device);
    tn__unlock();
    return status;
}

tn_status tn_grad(tn_tensor y, size_t n, const tn_tensor *wrt, tn_tensor *grads) {
    return differentiate_in_frame(__func__, y, NULL, n, wrt, grads);
}

tn_status tn_vjp(tn_tensor y, tn_tensor cotangent, size_t n, const tn_tensor *wrt, tn_tensor *grads) {
    return differentiate_in_frame(__func__, y, &cotangent, n, wrt, grads);
}

/* Makes the node, which then owns `custom`; or none, if no history is being kept. */
static tn_status attach(tn_tensor value, size_t n, const tn_tensor *inputs, const tn__custom *rule, tn__node **node) {
    tn__node *result = tn__tensor_node_of(value);
    if (!result)
        return tn__frame_status();
    if (!rule->gradient || (n && !inputs))
        return tn__raise(TN_ERR_ARGUMENT, "the callback or the list of inputs is NULL");
    for (size_t i = 0; i < n; i++) {
        const tn__node *input = tn__tensor_node_of(inputs[i]);
        if (!input)
            return tn__frame_status();
        if (input->device != result->device)
            return tn__raise(TN_ERR_DEVICE, "input %zu is on another device than the value", i);
    }
    if (!tn__keeps_history())
        return TN_OK;
    if (!(*node = tn__node_with_history(result, rule, n)))
        return tn__out_of_memory();
    for (size_t i = 0; i < n; i++)
        tn__node_add_history(*node, tn__handle_node(inputs[i]));
    return TN_OK;
}

static tn_tensor as_real_part(size_t which, tn_tensor g, tn_tensor output, size_t n, const tn_tensor *inputs,
                              void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    return tn_complex(g, tn_num(0));
}

static tn_tensor as_imaginary_part(size_t which, tn_tensor g, tn_tensor output, size_t n, const tn_tensor *inputs,
                                   void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    return tn_complex(tn_num(0), g);
}

tn_tensor tn__custom_result(tn_tensor custom) {
    const tn__node *node = tn__handle_node(custom);
    if (!tn__is_complex(node->type))
        return custom;
    tn__complex value = tn__unpair(tn__publish(tn__node_retain(node->inputs[0])));
    return tn__pair(tn_custom_gradient(value.real, 1, &custom, as_real_part, NULL, NULL),
                    tn_custom_gradient(value.imaginary, 1, &custom, as_imaginary_part, NULL, NULL));
}

tn_tensor tn_custom_gradient(tn_tensor value, size_t n, const tn_tensor *inputs, tn_gradient_callback gradient,
                             void *user, void (*release)(void *user)) {
    tn__enter(__func__);
    tn__lock();
    tn__node *node = NULL;
    tn_status status =
        attach(value, n, inputs, &(tn__custom){.gradient = gradient, .release = release, .user = user}, &node);
    tn_tensor result = status != TN_OK ? tn__failed(status)
                       : node          ? tn__custom_result(tn__publish_new(node))
                                       : tn_detach(value);
    tn__unlock();
    if (!node && release)
        release(user);
    return tn__leave(result);
}

static tn_tensor unchanged(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                           void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    return cotangent;
}

tn_tensor tn__with_history_of(tn_tensor value, tn_tensor equal) {
    return tn_custom_gradient(value, 1, &equal, unchanged, NULL, NULL);
}

bool tn__may_differentiate(void) { return tn__keeps_history(); }
