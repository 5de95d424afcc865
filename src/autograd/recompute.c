/* Recomputation. A block's result keeps its value, but takes its history from a copy of the block, which nothing
 * computes until a gradient reads it. */
#include <tenon/grad.h>

#include "autograd/history.h"
#include "base/memory.h"
#include "graph/walk.h"
#include "runtime/device.h"
#include "runtime/pair.h"
#include <stdatomic.h>
#include <stdlib.h>

typedef struct block {
    tn__walk walk; /* its inputs, and then its nodes in the order that they were made */
    size_t inputs;
    tn__node **copies; /* retained, or NULL; an input is its own */
    bool *depends;     /* on an input */
} block;

static tn_status include(tn__walk *walk, tn__node *node, uint64_t oldest) {
    if (tn__walk_has(walk, node) || node->serial < oldest)
        return TN_OK;
    TN__TRY(tn__reserve(&walk->nodes, &walk->capacity, walk->count + 1, sizeof(tn__node *)));
    node->visit = walk->stamp;
    walk->nodes[walk->count++] = node;
    return TN_OK;
}

static int by_serial(const void *first, const void *second) {
    const tn__node *a = *(tn__node *const *)first, *b = *(tn__node *const *)second;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* Nothing that is older than all the inputs can depend on one, so the search stops there. */
static tn_status find_block(block *b, tn__node *result, size_t n, const tn_tensor *inputs) {
    uint64_t oldest = UINT64_MAX;
    TN__TRY(tn__walk_from(&b->walk, 0, NULL, TN__WORK));
    for (size_t i = 0; i < n; i++) {
        tn__node *input = tn__tensor_node_of(inputs[i]);
        if (!input)
            return tn__frame_status();
        for (size_t part = 0; tn__is_pair(input) && part < input->input_count; part++) {
            TN__TRY(include(&b->walk, input->inputs[part], 0));
            oldest = input->inputs[part]->serial < oldest ? input->inputs[part]->serial : oldest;
        }
        TN__TRY(include(&b->walk, input, 0));
        oldest = input->serial < oldest ? input->serial : oldest;
    }
    b->inputs = b->walk.count;
    TN__TRY(include(&b->walk, result, oldest));
    for (size_t next = b->inputs; next < b->walk.count; next++) {
        tn__node *node = b->walk.nodes[next], *const * edges;
        for (tn__edges kind = TN__WORK; kind <= TN__HISTORY && !tn__node_is_settled(node); kind++)
            for (size_t i = 0; i < tn__edges_of(node, kind, &edges); i++)
                TN__TRY(include(&b->walk, edges[i], oldest));
    }
    if (b->walk.count > b->inputs)
        qsort(b->walk.nodes + b->inputs, b->walk.count - b->inputs, sizeof(tn__node *), by_serial);
    tn__walk_renumber(&b->walk);
    return TN_OK;
}

static tn__node *copy_of(const block *b, const tn__node *node) {
    return tn__walk_has(&b->walk, node) ? b->copies[node->position] : NULL;
}

static tn__node *in_copy(const block *b, tn__node *node) { return copy_of(b, node) ? copy_of(b, node) : node; }

static bool depends(const block *b, const tn__node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (tn__walk_has(&b->walk, node->inputs[i]) && b->depends[node->inputs[i]->position])
            return true;
    return false;
}

/* What depends on no input is copied too, like dropout's mask, unless it has a handle: that may be a weight, which must
 * stay in the history. What is stored stays shared. */
static bool is_copied(const block *b, const tn__node *node) {
    if (tn__node_is_settled(node))
        return false;
    return b->depends[node->position] || (node->input_count && !node->handles && !node->is_part);
}

/* A custom gradient and its data, which the last of its nodes releases. */
typedef struct shared_rule {
    atomic_size_t owners;
    tn_gradient_callback gradient;
    void (*release)(void *user);
    void *user;
} shared_rule;

static tn_tensor shared_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    const shared_rule *rule = user;
    return rule->gradient(which, cotangent, output, n, inputs, rule->user);
}

static void release_shared(void *user) {
    shared_rule *rule = user;
    if (--rule->owners > 0)
        return;
    rule->release(rule->user);
    tn__free(rule);
}

/* Makes data that has an owner ready for more of them. */
static bool share(tn__custom *custom) {
    if (!custom->release || custom->release == release_shared)
        return true;
    shared_rule *rule = tn__allocate(1, sizeof *rule);
    if (!rule)
        return false;
    *rule = (shared_rule){1, custom->gradient, custom->release, custom->user};
    custom->gradient = shared_gradient;
    custom->release = release_shared;
    custom->user = rule;
    return true;
}

static tn__node *copied(const block *b, const tn__node *node) {
    tn__custom *rule = node->primitive == TN__NODE_CUSTOM ? node->with.custom : NULL;
    tn__node *inputs[TN__MAX_DIRECT] = {0};
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = in_copy(b, node->inputs[i]);
    tn__node *copy = !rule || share(rule) ? tn__node_like(node, inputs) : NULL;
    if (!copy)
        return NULL;
    copy->is_late = true;
    if (rule && rule->release)
        ((shared_rule *)rule->user)->owners++;
    for (size_t i = 0; rule && i < rule->input_count; i++)
        tn__node_add_history(copy, in_copy(b, rule->inputs[i]));
    return copy;
}

static tn_status copy_block(block *b) {
    b->copies = tn__allocate_zeroed(b->walk.count, sizeof(tn__node *));
    b->depends = tn__allocate(b->walk.count, sizeof *b->depends);
    if (!b->copies || !b->depends)
        return tn__out_of_memory();
    for (size_t i = 0; i < b->walk.count; i++) {
        tn__node *node = b->walk.nodes[i];
        b->depends[i] = i < b->inputs || depends(b, node);
        if (i < b->inputs)
            b->copies[i] = tn__node_retain(node);
        else if (is_copied(b, node) && !(b->copies[i] = copied(b, node)))
            return tn__out_of_memory();
    }
    return TN_OK;
}

tn_tensor tn_recompute(tn_tensor result, size_t n, const tn_tensor *inputs) {
    tn__enter_locked(__func__);
    tn__node *node = tn__tensor_node_of(result);
    if (node && n && !inputs)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the list of inputs is NULL"));
    if (!node || !tn__keeps_history())
        return tn__leave(result);
    block b = {0};
    tn_status status = find_block(&b, node, n, inputs);
    if (status == TN_OK)
        status = copy_block(&b);
    result = status != TN_OK ? tn__failed(status)
                             : tn__with_history_of(result, tn__publish(tn__node_retain(in_copy(&b, node))));
    for (size_t i = 0; b.copies && i < b.walk.count; i++)
        tn__node_release(b.copies[i]);
    tn__free(b.copies);
    tn__free(b.depends);
    tn__walk_free(&b.walk);
    return tn__leave(result);
}
