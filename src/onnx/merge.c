/* Projections of one input that are then split into heads, such as attention's Q, K and V, become slices of one
 * matmul. Its weights are theirs side by side, so this is not done to a model that will be trained. */
#include "onnx/match.h"

#include <stdlib.h>

typedef tn__onnx_value value;
typedef tn__onnx_step step;

/* (x @ weight + bias) * scale, where the bias may be NULL. */
typedef struct projection {
    value *x, *weight, *bias;
    double scale;
    step *last;
    size_t number; /* in the order of the graph */
} projection;

static bool is_weight(const value *v, int rank) {
    return v->stored && v->stamp && tn_shape_of(v->tensor).rank == rank && tn__is_float(tn_dtype_of(v->tensor));
}

static bool find_projection(const tn__matcher *m, value *result, projection *p) {
    *p = (projection){.scale = 1, .last = result->producer};
    value *product = tn__beside_factor(m, result, &p->scale);
    const step *sum = tn__made_by(m, product, "Add", 2);
    if (sum) {
        int which = is_weight(sum->inputs[1], 1);
        p->bias = sum->inputs[which], product = sum->inputs[1 - which];
    }
    const step *matmul = tn__made_by(m, product, "MatMul", 2);
    if (!matmul || !is_weight(matmul->inputs[1], 2) || matmul->inputs[1]->on_host)
        return false;
    p->x = matmul->inputs[0], p->weight = matmul->inputs[1];
    return !sum || (is_weight(p->bias, 1) && p->bias->stored->data_type == p->weight->stored->data_type &&
                    tn_count(p->bias->tensor) == tn_size(p->weight->tensor, 1));
}

static int by_input(const void *first, const void *second) {
    const projection *a = first, *b = second;
    if (a->x != b->x)
        return (uintptr_t)a->x < (uintptr_t)b->x ? -1 : 1;
    return a->number < b->number ? -1 : a->number > b->number;
}

static bool are_siblings(const projection *a, const projection *b) {
    return a->x == b->x && a->weight->stored->data_type == b->weight->stored->data_type &&
           tn_size(a->weight->tensor, 0) == tn_size(b->weight->tensor, 0);
}

enum { X, WEIGHT, BIAS, SCALE, MERGED_INPUTS };

static tn_tensor merged_projections(const tn__call *c) {
    tn_tensor x = tn__op_input(c, X), y = tn__wide_matmul(x, tn__op_input(c, WEIGHT));
    y = tn__add_optional(y, tn__op_optional(c, BIAS));
    return tn__as(tn__op_has_input(c, SCALE) ? tn_mul(y, tn__op_input(c, SCALE)) : y, tn_dtype_of(x));
}

static tn_tensor columns(const tn__call *c) {
    return tn_slice_axis(tn__op_input(c, 0), c->step->fused.start, c->step->fused.stop, -1);
}

/* One projection's share of an input of the merged step. */
static tn_tensor part_of(tn_onnx *model, const projection *p, int input) {
    tn_tensor weight = p->weight->tensor;
    tn_shape width = TN_SHAPE(tn_size(weight, 1));
    if (input == SCALE)
        return tn_full(model->device, tn__widened(tn_dtype_of(weight)), width, p->scale);
    if (input == BIAS)
        return p->bias ? tn__onnx_placed(model, p->bias) : tn_zeros(model->device, tn_dtype_of(weight), width);
    return weight;
}

static value *side_by_side(const tn__matcher *m, size_t count, const projection *siblings, int input) {
    value *whole = tn__add_value(m);
    tn_tensor *parts = tn__allocate(count, sizeof *parts);
    tn__enter(__func__);
    if (whole && tn__passes(parts ? TN_OK : tn__out_of_memory())) {
        for (size_t i = 0; i < count; i++)
            parts[i] = part_of(m->model, &siblings[i], input);
        tn__onnx_set(m->model, whole, tn__onnx_stored(tn_concat(count, parts, -1)), true);
    }
    tn__leave_status(TN_OK);
    tn__free(parts);
    return whole;
}

static void merge(tn_onnx *model, size_t count, const projection *siblings) {
    static const tn__operator whole = {"MatMul, merged", "", merged_projections, 0, {0}};
    static const tn__operator part = {"MatMul, sliced", "", columns, 0, {0}};
    tn__matcher m = {model, siblings->last};
    bool has[MERGED_INPUTS] = {[WEIGHT] = true};
    for (size_t i = 0; i < count; i++)
        has[BIAS] |= siblings[i].bias != NULL, has[SCALE] |= siblings[i].scale != 1;
    value *inputs[MERGED_INPUTS] = {siblings->x};
    for (int input = WEIGHT; input < MERGED_INPUTS; input++)
        inputs[input] = has[input] ? side_by_side(&m, count, siblings, input) : NULL;
    value *result = tn__add_step(&m, &whole, MERGED_INPUTS, inputs);
    for (int64_t i = 0, start = 0; (size_t)i < count && !tn__op_failed(); start = siblings[i++].last->fused.stop) {
        m.last = siblings[i].last;
        m.last->fused.start = start, m.last->fused.stop = start + tn_size(siblings[i].weight->tensor, 1);
        tn__replace_step(&m, &part, 1, &result);
    }
}

bool tn__onnx_merge(tn_onnx *model, tn__onnx_graph *graph) {
    projection *found = NULL, next;
    size_t count = 0, capacity = 0;
    uint64_t mark = ++model->clock;
    for (step *s = graph->first; s && !tn__op_failed(); s = s->next) {
        tn__matcher m = {model, s};
        if (!tn__made_by(&m, s->outputs[0], "Reshape", 1) || !find_projection(&m, s->inputs[0], &next) ||
            next.last->walk.entered == mark || !tn__passes(tn__reserve(&found, &capacity, count + 1, sizeof *found)))
            continue;
        next.last->walk.entered = mark, next.number = count;
        found[count++] = next;
    }
    if (count > 1)
        qsort(found, count, sizeof *found, by_input);
    for (size_t first = 0, end; first < count && !tn__op_failed(); first = end) {
        for (end = first + 1; end < count && are_siblings(&found[first], &found[end]);)
            end++;
        if (end - first > 1)
            merge(model, end - first, found + first);
    }
    tn__free(found);
    return !tn__op_failed();
}
