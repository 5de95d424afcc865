/* A matmul whose large operand is narrow weights, or a cheap formula; see formula.h. TN__GEMV and TN__QUANTIZED_MATMUL
 * read weights as they are stored. Any other formula is computed by sums of products as they load, if the rows are few,
 * and else one panel at a time. */
#include "backend/gemv.h"
#include "base/memory.h"
#include "ops/composite.h"
#include "ops/formula.h"
#include "runtime/device.h"
#include <tenon/shape.h>

enum {
    FEW_ROWS = TN__MAX_REDUCTIONS,
    FEW_ROWS_FOR_HALF_UNITS = 4,
    CPU_PANEL = 1 << 19, /* elements: what a core's cache holds */
    GPU_PANEL = 1 << 25, /* what keeps every compute unit busy */
    PANEL_MULTIPLE = 256,
    MOST_PANELS = 64,
    LONGEST_GEMV_LINE = 1 << 16
};

/* One matmul, seen from its large operand. */
typedef struct problem {
    tn_tensor large, small;
    int axis; /* of the result, that the large operand's lines run along; the small one's run along the other */
    int other_axis;
    tn_shape shape; /* of the result */
    tn_dtype type;
    tn__inlining inlining;
} problem;

/* An operand with the summed axis last, in the type that sums are taken in. */
static tn_tensor as_rows(tn_tensor t, bool is_right) {
    return tn__as(is_right ? tn_swapaxes(t, -1, -2) : t, tn__types[tn_dtype_of(t)].accumulator);
}

static tn_tensor handle_to(tn__node *node) { return tn__publish(tn__node_retain(node)); }

static bool is_waiting(const tn__node *node, tn__primitive primitive) {
    return node->primitive == primitive && !tn__node_is_settled(node);
}

static bool is_widening(const tn__node *node) {
    return is_waiting(node, TN__NODE_CAST) && node->type == TN_F32 && tn__is_half(node->inputs[0]->type);
}

static bool is_transpose(const tn__node *node) {
    return is_waiting(node, TN__NODE_VIEW) && node->count == node->inputs[0]->count && node->with.view.stride[0] == 1 &&
           node->with.view.stride[1] == node->shape.size[0];
}

/* What holds a matrix's lines one after another, if it has the form of backend/gemv.h. Quantised weights need not be
 * rounded to the matrix's own type, although it may be a cast of them: their products are. */
static tn__node *weights_of(tn__node *matrix, bool is_transposed) {
    tn__node *node = matrix;
    for (bool is_rounded = false;; node = node->inputs[0]) {
        if (is_transposed && is_transpose(node) && tn__shape_equal(&node->shape, &matrix->shape))
            is_transposed = false;
        else if (is_waiting(node, TN__NODE_CAST) && node->type == matrix->type && !is_widening(node))
            is_rounded |= node->inputs[0]->type != node->type;
        else if (tn__node_is_packed(node))
            return !is_transposed && tn__packing_of(node->detail).block ? node : NULL;
        else if (tn__is_formula_leaf(node))
            return !is_transposed && !is_rounded && tn__is_half(node->type) ? node : NULL;
        else if (!(is_widening(node) && matrix->type == TN_F32) && (is_transposed || !tn__node_is_reshape(node)))
            return NULL;
    }
}

static bool has_few_rows(const problem *p, const tn__node *weights) {
    const tn__preferences *preferences = &weights->device->backend->preferences;
    int64_t most = tn__node_is_packed(weights) ? preferences->quantized_gemv_rows : preferences->half_gemv_rows;
    if (preferences->half_units && tn__is_half(tn__node_of(p->small)->type))
        most = tn__min(most, FEW_ROWS_FOR_HALF_UNITS);
    return p->shape.size[p->other_axis] <= most;
}

static bool can_read_as_stored(const problem *p, const tn__node *weights) {
    bool is_quantized = tn__node_is_packed(weights);
    int64_t lines = p->shape.size[p->axis], depth = weights->count / lines;
    return lines >= TN__GEMV_FEWEST_LINES && depth <= LONGEST_GEMV_LINE &&
           depth % (is_quantized ? tn__packing_of(weights->detail).block : TN__GEMV_MULTIPLE) == 0 &&
           (is_quantized || has_few_rows(p, weights));
}

/* TN__QUANTIZED_MATMUL rounds the weights to the type of the rows, so those must be widened first. The node has no
 * gradient of its own. */
static tn_tensor by_stored_weights(const problem *p, tn__node *weights) {
    tn__primitive primitive = has_few_rows(p, weights) ? TN__NODE_GEMV : TN__NODE_QUANTIZED_MATMUL;
    tn__node *small = tn__node_of(p->small);
    tn_tensor rows = primitive == TN__NODE_GEMV && is_widening(small) ? handle_to(small->inputs[0]) : p->small;
    tn__node *operands[TN__MAX_DIRECT] = {tn__node_of(p->axis == 1 ? rows : tn_transpose(rows))};
    if (!operands[0])
        return tn__failed(tn__frame_status());
    bool is_quantized = tn__node_is_packed(weights);
    size_t count = is_quantized ? weights->input_count : 2;
    for (size_t i = 1; i < count; i++)
        operands[i] = is_quantized ? weights->inputs[i] : weights;
    tn_shape shape = {2, {p->shape.size[p->other_axis], p->shape.size[p->axis]}};
    tn_status status = tn__shape_check(&shape);
    if (status != TN_OK)
        return tn__failed(status);
    tn__node *node = tn__node_new(primitive, weights->device, p->type, &shape, count, operands);
    if (node)
        node->with.parameters.format = is_quantized ? weights->detail : TN_QUANT_NONE;
    tn_tensor result = tn__publish_new(node);
    return p->axis == 1 ? result : tn_transpose(result);
}

/* The sums share a kernel, and with it the work of the formula. */
static tn_tensor by_sums(const problem *p) {
    int last = p->shape.rank - 1;
    tn_tensor lines = tn__inlined(as_rows(p->large, p->axis == last), p->inlining);
    tn_tensor rows = as_rows(p->small, p->axis != last);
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

static tn_tensor with_small(const problem *p, tn_tensor lines) {
    return p->axis == p->shape.rank - 1 ? tn__stored_matmul(p->small, lines, p->type)
                                        : tn__stored_matmul(lines, p->small, p->type);
}

static tn_tensor by_panels(const problem *p, int64_t width) {
    tn_tensor large = tn__inlined(p->large, p->inlining), results[MOST_PANELS];
    tn_shape shape = tn_shape_of(large);
    size_t count = 0;
    for (int64_t first = 0, lines = shape.size[p->axis]; first < lines; first += width) {
        tn__layout part = tn__layout_part(&shape, p->axis, first, tn__min(width, lines - first));
        tn_tensor panel = tn_copy(tn__view(large, &part));
        results[count++] = with_small(p, panel);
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
    tn__node *left = tn__node_of(a), *right = left ? tn__node_of(b) : NULL;
    if (!right || !left->device || left->device != right->device || left->type == TN_BOOL || !left->count ||
        !right->count)
        return tn__stored_matmul(a, b, type);
    int last = left->shape.rank - 1;
    bool is_right = right->count >= left->count;
    tn__node *large = is_right ? right : left;
    problem p = {is_right ? b : a, is_right ? a : b, last - !is_right, last - is_right, left->shape, .type = type};
    p.shape.size[last] = right->shape.size[last];
    tn__node *weights = last == 1 && tn__widened(large->type) == TN_F32 ? weights_of(large, is_right) : NULL;
    if (weights && can_read_as_stored(&p, weights))
        return tn__standing_for(by_stored_weights(&p, weights),
                                tn__keeps_history() ? tn__stored_matmul(a, b, type) : TN_NONE);

    tn__formula formula = tn__formula_of(large);
    p.inlining = formula.inlining;
    int64_t lines = p.shape.size[p.axis], rows = p.shape.size[p.other_axis];
    /* A batch of dot products has nothing to tile. */
    if ((last > 1 && lines == 1 && rows == 1) ||
        (formula.is_cheap && (rows == 1 || (rows <= FEW_ROWS && lines >= 4 * rows))))
        return by_sums(&p);

    /* A packed operand goes through a copy even if that is whole, so that no later plan stores it unpacked. */
    bool is_small_packed = tn__formula_of(is_right ? left : right).is_packed;
    if (is_small_packed)
        p.small = tn_copy(tn__inlined(p.small, TN__INLINE_ALWAYS));
    int64_t width = panel_width(large, lines, rows);
    tn_tensor plain = tn__stored_matmul(a, b, type), staged;
    if (formula.is_packed || (formula.is_cheap && lines >= 2 * width))
        staged = by_panels(&p, lines >= 2 * width ? width : lines);
    else if (is_small_packed)
        staged = with_small(&p, p.large);
    else
        return plain;
    /* Through the copies, a gradient would hold them all until the backward pass. This way it makes its own. */
    return tn__standing_for(staged, plain);
}

tn_tensor tn__matmul(tn_tensor a, tn_tensor b, tn_dtype type) {
    tn__lock();
    tn_tensor result = matmul(a, b, type);
    tn__unlock();
    return result;
}
