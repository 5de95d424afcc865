#include "graph/node.h"

#include "base/memory.h"
#include <string.h>

#define ROW(name, role, words) {role, words},
const tn__primitive_row tn__primitives[TN__PRIMITIVE_COUNT] = {TN__PRIMITIVES(ROW)};

/* A loop frees and makes the same few hundred nodes at every step. */
enum { MAX_SPARE = 4096 };
static tn__node *spare;
static size_t spare_count;

tn__node *tn__node_new(tn__primitive primitive, tn_device *device, tn_dtype type, const tn_shape *shape,
                       size_t input_count, tn__node *const *inputs) {
    tn__node *node = spare ? spare : tn__allocate(1, sizeof *node);
    if (!node)
        return NULL;
    if (spare) {
        spare = node->next;
        spare_count--;
    }
    /* Member by member: clearing the whole struct would double the cost of a node. */
    node->references = 1;
    node->device = device;
    node->buffer = NULL;
    node->failure = NULL;
    node->primitive = primitive;
    node->type = type;
    node->detail = 0;
    node->input_count = (uint8_t)input_count;
    node->ran = node->reread = false;
    node->visit = 0;
    node->count = tn__shape_count(shape);
    node->shape = *shape;
    memset(&node->with, 0, sizeof node->with);
    for (size_t i = 0; i < input_count; i++) {
        node->inputs[i] = tn__node_retain(inputs[i]);
        inputs[i]->reread = inputs[i]->ran;
    }
    return node;
}

static void drop(tn__node *node, tn__node **dead) {
    if (--node->references == 0) {
        node->next = *dead;
        *dead = node;
    }
}

void tn__node_release(tn__node *node) {
    tn__node *dead = NULL;
    if (node)
        drop(node, &dead);
    while (dead) {
        node = dead;
        dead = node->next;
        for (size_t i = 0; i < node->input_count; i++)
            drop(node->inputs[i], &dead);
        tn__custom *custom = node->primitive == TN__NODE_CUSTOM ? node->with.custom : NULL;
        if (custom) {
            for (size_t i = 0; i < custom->input_count; i++)
                drop(custom->inputs[i], &dead);
            if (custom->release)
                custom->release(custom->user);
            tn__free(custom);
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
    if (node->primitive == TN__NODE_DETACH) {
        node->primitive = TN__NODE_DATA;
        node->input_count = 0;
        tn__node_release(node->inputs[0]);
    }
}

void tn__nodes_trim(void) {
    for (; spare; spare_count--) {
        tn__node *node = spare;
        spare = node->next;
        tn__free(node);
    }
}

tn__layout tn__node_layout(const tn__node *node) {
    const tn__node *picked = node->primitive == TN__NODE_UPDATE ? node->inputs[1] : node;
    tn__layout layout = {.shape = picked->shape, .offset = node->with.view.offset};
    memcpy(layout.stride, node->with.view.stride, sizeof layout.stride);
    return layout;
}
