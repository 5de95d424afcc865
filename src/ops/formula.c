#include "ops/formula.h"

#include "ops/composite.h"
#include "runtime/device.h"

/* So that a formula fits into its readers' kernels. */
enum { MAX_OPERATIONS = 24, MAX_LOADS = 8 };

enum { MOST_RECOMPUTED = 1 << 14 }; /* elements, whose operands then stay in the cache */

typedef struct tally {
    int nodes, operations, loads;
    bool computes; /* it is more than a view with constant strides */
    bool is_cheap;
} tally;

bool tn__is_formula_leaf(const tn__node *node) {
    return tn__node_is_settled(node) || node->primitive == TN__NODE_DETACH || node->primitive == TN__NODE_CUSTOM ||
           tn__has_trait(node->primitive, TN__IN_PLACE);
}

/* A reshape that merges a broadcast axis with another, as tn_repeat's does. */
static bool is_repeat(const tn__node *view) {
    const tn__node *input = view->inputs[0];
    return !tn__is_formula_leaf(input) && input->primitive == TN__NODE_VIEW && input->count > input->inputs[0]->count &&
           view->shape.rank != input->shape.rank;
}

/* Returns the bytes that the node is computed from. */
static size_t survey(const tn__node *node, tally *f) {
    while (node->primitive == TN__NODE_CUSTOM && !tn__node_is_settled(node)) /* its value may be costly work too */
        node = node->inputs[0];
    if (tn__is_formula_leaf(node)) {
        f->loads++;
        return tn__node_bytes(node);
    }
    if (node->primitive == TN__NODE_UNPACKED)
        return survey(node->inputs[0], f);
    tn__role role = tn__primitives[node->primitive].role;
    f->operations += role == TN__POINTWISE;
    f->computes |= role == TN__POINTWISE || (node->primitive == TN__NODE_VIEW && is_repeat(node));
    f->is_cheap &= ++f->nodes <= 4 * MAX_OPERATIONS && f->operations <= MAX_OPERATIONS && f->loads <= MAX_LOADS &&
                   role != TN__HEAVY &&
                   (node->primitive != TN__NODE_APPLY || tn__functions[node->detail].cost != TN__COSTLY);
    size_t bytes = 0;
    for (size_t i = 0; f->is_cheap && i < node->input_count; i++)
        bytes += survey(node->inputs[i], f);
    bool picks = node->primitive == TN__NODE_VIEW || node->primitive == TN__NODE_GATHER;
    if (picks && node->count < node->inputs[0]->count)
        return (size_t)((double)bytes * (double)node->count / (double)node->inputs[0]->count);
    return bytes;
}

static void mark(tn__node *node, tn__inlining inlining) {
    if (tn__is_formula_leaf(node))
        return;
    node->inlining = (uint8_t)inlining;
    for (size_t i = (size_t)tn__primitives[node->primitive].direct; i < node->input_count; i++)
        mark(node->inputs[i], inlining);
}

tn__formula tn__formula_of(const tn__node *node) {
    tally f = {.is_cheap = true};
    size_t loaded = survey(node, &f), own = tn__node_bytes(node);
    bool is_cheap = f.computes && f.is_cheap && f.loads <= MAX_LOADS;
    return (tn__formula){is_cheap, is_cheap && 3 * loaded <= 2 * own,
                         2 * loaded <= 3 * own ? TN__INLINE_ALWAYS : TN__INLINE};
}

tn_tensor tn__inlined(tn_tensor t, tn__inlining inlining) {
    tn__node *node = tn__node_of(t);
    if (node)
        mark(node, inlining);
    return t;
}

tn_tensor tn__recomputed(tn_tensor t) {
    tn__lock();
    tn__node *node = tn__node_of(t);
    if (node && node->device->backend->preferences.spare_arithmetic && node->count <= MOST_RECOMPUTED)
        mark(node, TN__INLINE);
    tn__unlock();
    return t;
}

tn_tensor tn__standing_for(tn_tensor value, tn_tensor plain) {
    return tn__with_gradient(value, 1, &plain, tn__pass_through);
}
