#include "graph/node.h"

#include "base/memory.h"
#include <string.h>

/* A loop frees and makes the same few hundred nodes at every step. */
enum { MAX_SPARE = 4096 };
static tn__node *spare;
static size_t spare_count;
static uint64_t last_serial;

/* A model's nodes outgrow the processor's nearer caches. NULL is harmless. */
static void prefetch(const tn__node *node) {
    enum { LINE = 64 };
    for (uintptr_t at = 0; at < sizeof *node; at += LINE)
        __builtin_prefetch((const void *)((uintptr_t)node + at));
}

tn__node *tn__node_new(tn__primitive primitive, tn_device *device, tn_dtype type, const tn_shape *shape,
                       size_t input_count, tn__node *const *inputs) {
    tn__node *node = spare ? spare : tn__allocate(1, sizeof *node);
    if (!node)
        return NULL;
    if (spare) {
        spare = node->next;
        spare_count--;
        prefetch(spare);
    }
    /* Member by member: clearing the whole struct would double the cost of a node. */
    node->references = 1;
    node->device = device;
    node->buffer = NULL;
    node->failure = NULL;
    node->primitive = primitive;
    node->type = type;
    node->detail = node->output = node->runs = node->inlining = 0;
    node->input_count = (uint8_t)input_count;
    node->has_history = primitive != TN__NODE_DETACH;
    node->is_part = node->is_state = node->is_late = node->is_gradient = node->is_pending = node->is_overdue = false;
    node->depth = node->handles = 0;
    node->visit = 0;
    node->serial = ++last_serial;
    node->count = tn__shape_count(shape);
    node->shape = *shape;
    memset(&node->with, 0, sizeof node->with);
    for (size_t i = 0; i < input_count; i++) {
        node->inputs[i] = tn__node_retain(inputs[i]);
        if (!inputs[i]->buffer && node->depth <= inputs[i]->depth)
            node->depth = inputs[i]->depth + 1;
    }
    return node;
}

tn__node *tn__node_with_history(tn__node *value, const tn__custom *rule, size_t n) {
    tn__custom *custom = tn__allocate(1, sizeof *custom + (n + 1) * sizeof(tn__node *));
    tn__node *node =
        custom ? tn__node_new(TN__NODE_CUSTOM, value->device, value->type, &value->shape, 1, &value) : NULL;
    if (!node) {
        tn__free(custom);
        return NULL;
    }
    *custom = (tn__custom){.gradient = rule->gradient, .release = rule->release, .user = rule->user};
    custom->inputs[n] = value;
    node->with.custom = custom;
    return node;
}

tn__node *tn__node_like(const tn__node *node, tn__node *const *inputs) {
    bool is_custom = node->primitive == TN__NODE_CUSTOM;
    tn__node *copy =
        is_custom ? tn__node_with_history(inputs[0], node->with.custom, node->with.custom->input_count)
                  : tn__node_new(node->primitive, node->device, node->type, &node->shape, node->input_count, inputs);
    if (!copy)
        return NULL;
    copy->detail = node->detail;
    copy->output = node->output;
    copy->has_history = node->has_history;
    copy->inlining = node->inlining;
    if (!is_custom)
        copy->with = node->with;
    return copy;
}

void tn__node_add_history(tn__node *node, tn__node *input) {
    tn__custom *custom = node->with.custom;
    custom->inputs[custom->input_count++] = tn__node_retain(input);
}

static void drop(tn__node *node, tn__node **dead) {
    if (--node->references == 0) {
        node->next = *dead;
        *dead = node;
    }
}

static void end_custom(tn__deferred *ending) {
    tn__custom *custom = (tn__custom *)ending;
    if (custom->release)
        custom->release(custom->user);
    tn__free(custom);
}

void tn__node_free(tn__node *dead) {
    dead->next = NULL;
    while (dead) {
        tn__node *node = dead;
        dead = node->next;
        for (size_t i = 0; i < node->input_count; i++)
            drop(node->inputs[i], &dead);
        tn__custom *custom = node->primitive == TN__NODE_CUSTOM ? node->with.custom : NULL;
        if (custom) {
            for (size_t i = 0; i < custom->input_count; i++)
                drop(custom->inputs[i], &dead);
            custom->ending.run = end_custom;
            tn__defer(&custom->ending);
        }
        if (tn__node_is_settled(node)) {
            tn__buffer_release(node->buffer);
            tn__failure_release(node->failure);
        }
        if (spare_count < MAX_SPARE) {
            node->next = spare;
            spare = node;
            spare_count++;
        } else {
            tn__free(node);
        }
    }
}

void tn__node_settle(tn__node *node, tn__buffer *buffer, tn__failure *failure) {
    if (buffer)
        node->buffer = tn__buffer_retain(buffer);
    else
        node->failure = tn__failure_retain(failure);
    if (node->has_history)
        return;
    node->primitive = TN__NODE_DATA;
    while (node->input_count)
        tn__node_release(node->inputs[--node->input_count]);
}

void tn__nodes_trim(void) {
    for (; spare; spare_count--) {
        tn__node *node = spare;
        spare = node->next;
        tn__free(node);
    }
}

tn__layout tn__node_layout(const tn__node *node) {
    tn__layout layout = {.shape = *tn__node_region(node), .offset = node->with.view.offset};
    memcpy(layout.stride, node->with.view.stride, sizeof layout.stride);
    return layout;
}

bool tn__node_is_reshape(const tn__node *node) {
    if (node->primitive != TN__NODE_VIEW || node->count != node->inputs[0]->count)
        return false;
    int64_t dense = 1;
    for (int d = node->shape.rank - 1; d >= 0; dense *= node->shape.size[d--])
        if (node->shape.size[d] != 1 && node->with.view.stride[d] != dense)
            return false;
    return true;
}
