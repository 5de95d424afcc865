/* A matmul whose large operand is a cheap formula of stored values: a cast, a scaling, weights unpacked from bytes.
 * Storing that operand would cost more than the matmul, so with few rows it becomes sums of products, which compute it
 * as they load. With more, it is computed one panel at a time. */
#include "base/memory.h"
#include "ops/composite.h"
#include "runtime/device.h"
#include <tenon/shape.h>

enum {
    MAX_OPERATIONS = 24, /* in a formula, so that it fits into its readers' kernels */
    MAX_LOADS = 8,
    FEW_ROWS = TN__MAX_REDUCTIONS,
    CPU_PANEL = 1 << 19, /* elements: what a core's cache holds */
    GPU_PANEL = 1 << 25, /* what keeps every compute unit busy */
    PANEL_MULTIPLE = 256,
    MOST_PANELS = 64
};

typedef struct formula {
    int nodes, operations, loads;
    bool computes; /* it is more than a view with constant strides */
    bool is_cheap;
} formula;

/* Whether a node is in memory, or will be whatever reads it. */
static bool is_leaf(const tn__node *node) {
    return tn__node_is_settled(node) || node->primitive == TN__NODE_DETACH || node->primitive == TN__NODE_CUSTOM ||
           tn__has_trait(node->primitive, TN__IN_PLACE);
}

/* A reshape that merges a broadcast axis with another, as tn_repeat's does. */
static bool is_repeat(const tn__node *view) {
    const tn__node *input = view->inputs[0];
    return !is_leaf(input) && input->primitive == TN__NODE_VIEW && input->count > input->inputs[0]->count &&
           view->shape.rank != input->shape.rank;
}

/* Returns the bytes that the node is computed from. */
static size_t survey(const tn__node *node, formula *f) {
    if (is_leaf(node)) {
        f->loads++;
        return tn__node_bytes(node);
    }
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
    if (is_leaf(node))
        return;
    node->inlining = (uint8_t)inlining;
    for (size_t i = (size_t)tn__primitives[node->primitive].direct; i < node->input_count; i++)
        mark(node->inputs[i], inlining);
}

/* One matmul, seen from its large operand. */
typedef struct problem {
    tn_tensor large, small;
    int axis; /* of the result, that the large operand's lines run along; the small one's run along the other */
    int other_axis;
    tn_shape shape; /* of the result */
    tn_dtype type;
    tn__inlining inlining;
} problem;

static tn_tensor inlined(const problem *p, tn_tensor t) {
    tn__node *node = tn__node_of(t);
    if (node)
        mark(node, p->inlining);
    return t;
}

/* An operand with the summed axis last, in the type that sums are taken in. */
static tn_tensor as_rows(tn_tensor t, bool is_right) {
    return tn__as(is_right ? tn_swapaxes(t, -1, -2) : t, tn__types[tn_dtype_of(t)].accumulator);
}

/* The sums share a kernel, and with it the work of the formula. */
static tn_tensor by_sums(const problem *p) {
    int last = p->shape.rank - 1;
    tn_tensor lines = inlined(p, as_rows(p->large, p->axis == last)), rows = as_rows(p->small, p->axis != last);
    tn_shape rows_shape = tn_shape_of(rows), part = p->shape;
    part.size[p->other_axis] = 1;
    tn_tensor sums[FEW_ROWS];
    size_t count = (size_t)p->shape.size[p->other_axis];
    for (size_t i = 0; i < count && tn__frame_status() == TN_OK; i++) {
        tn__layout row = tn__layout_part(&rows_shape, last - 1, (int64_t)i, 1);
        tn_tensor sum = tn__reduce(tn_mul(lines, tn__view(rows, &row)), TN__SUM, 1U << last);
        sums[i] = tn__reshaped(tn__as(sum, p->type), part);
    }
    if (tn__frame_status() != TN_OK)
        return tn__failed(tn__frame_status());
    return count == 1 ? sums[0] : tn__join(count, sums, p->shape, p->other_axis);
}

static tn_tensor by_panels(const problem *p, int64_t width) {
    tn_tensor large = inlined(p, p->large), results[MOST_PANELS];
    tn_shape shape = tn_shape_of(large);
    size_t count = 0;
    for (int64_t first = 0, lines = shape.size[p->axis]; first < lines; first += width) {
        tn__layout part = tn__layout_part(&shape, p->axis, first, tn__min(width, lines - first));
        tn_tensor panel = tn_copy(tn__view(large, &part));
        results[count++] = p->axis == shape.rank - 1 ? tn__stored_matmul(p->small, panel, p->type)
                                                     : tn__stored_matmul(panel, p->small, p->type);
    }
    return count == 1 ? results[0] : tn__join(count, results, p->shape, p->axis);
}

/* The lines of a panel. It is no smaller than the operand that each panel has to read again. */
static int64_t panel_width(const tn__node *large, int64_t lines, int64_t other_lines) {
    int64_t elements = large->device->backend->info.kind == TN_DEVICE_GPU ? GPU_PANEL : CPU_PANEL;
    int64_t width = tn__max(tn__max(elements / (large->count / lines), 2 * other_lines), lines / MOST_PANELS + 1);
    return tn__round_up(width, PANEL_MULTIPLE);
}

static tn_tensor matmul(tn_tensor a, tn_tensor b, tn_dtype type) {
    const tn__node *left = tn__node_of(a), *right = left ? tn__node_of(b) : NULL;
    if (!right || !left->device || left->device != right->device || left->type == TN_BOOL || !left->count ||
        !right->count)
        return tn__stored_matmul(a, b, type);
    int last = left->shape.rank - 1;
    bool is_right = right->count >= left->count;
    const tn__node *large = is_right ? right : left;
    formula f = {.is_cheap = true};
    size_t loaded = survey(large, &f), own = tn__node_bytes(large);
    if (!f.computes || !f.is_cheap || f.loads > MAX_LOADS)
        return tn__stored_matmul(a, b, type);

    problem p = {is_right ? b : a,
                 is_right ? a : b,
                 last - !is_right,
                 last - is_right,
                 left->shape,
                 type,
                 2 * loaded <= 3 * own ? TN__INLINE_ALWAYS : TN__INLINE};
    p.shape.size[last] = right->shape.size[last];
    int64_t lines = p.shape.size[p.axis], rows = p.shape.size[p.other_axis];
    if (rows == 1 || (rows <= FEW_ROWS && lines >= 4 * rows))
        return by_sums(&p);
    /* A packed operand goes through a copy even if that is whole, so that no later plan stores it unpacked. */
    int64_t width = panel_width(large, lines, rows);
    if (lines >= 2 * width || 3 * loaded <= own)
        return by_panels(&p, lines >= 2 * width ? width : lines);
    return tn__stored_matmul(a, b, type);
}

tn_tensor tn__matmul(tn_tensor a, tn_tensor b, tn_dtype type) {
    tn__lock();
    tn_tensor result = matmul(a, b, type);
    tn__unlock();
    return result;
}
