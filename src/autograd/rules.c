/* One rule for each primitive. */
#include "autograd/rules.h"

#include "base/memory.h"
#include "ops/complex.h"
#include "runtime/device.h"
#include "runtime/history.h"
#include <tenon/elementwise.h>

static tn_tensor handle_to(tn__node *node) { return tn__publish(tn__node_retain(node)); }

static tn_tensor input(const tn__node *node, size_t which) { return handle_to(node->inputs[which]); }

static tn_tensor filled(const tn__node *like, tn_shape shape, double value) {
    return tn__constant(like->device, like->type, shape,
                        tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, like->type));
}

static tn_tensor apply_rule(tn__node *node, size_t which, tn_tensor g) {
    tn__function function = node->detail;
    const tn_shape *shape = &node->inputs[which]->shape;
    tn_tensor a = input(node, 0), b = node->input_count == 2 ? input(node, 1) : TN_NONE, y = handle_to(node);
    bool widens = tn__is_half(node->type) && tn__functions[function].cost == TN__COSTLY;
    if (widens) { /* the stored result has been rounded, so it is computed again */
        g = tn_cast(g, TN_F32);
        a = tn_cast(a, TN_F32);
        b = tn__is_none(b) ? b : tn_cast(b, TN_F32);
        y = tn__apply(function, a, b);
    }
    g = tn__gradient_of_function(function, which, g, y, a, b);
    if (tn__is_none(g))
        return g;
    return widens ? tn_cast(tn__sum_to(g, *shape), node->type) : tn__sum_to(g, *shape);
}

static tn_tensor flipped(tn_tensor t, const tn_shape *shape, int axis) {
    tn__layout layout = tn__layout_dense(shape);
    layout.offset = layout.stride[axis] * (shape->size[axis] - 1);
    layout.stride[axis] *= -1;
    return tn__view(t, &layout);
}

/* Moves `t`, which is shaped like `like`, by `places` along an axis, and fills the gap. */
static tn_tensor shifted(tn_tensor t, const tn__node *like, int axis, int64_t places, double fill) {
    tn_shape shape = tn_shape_of(t);
    tn__layout from = tn__layout_dense(&shape);
    from.shape.size[axis] -= places < 0 ? -places : places;
    tn__layout to = from;
    (places < 0 ? &from : &to)->offset = from.stride[axis] * (places < 0 ? -places : places);
    return tn__overlay(tn__filled(like->device, tn_dtype_of(t), shape, fill), &to, tn__view(t, &from));
}

static tn_tensor product_before(tn_tensor t, const tn__node *like, int axis) {
    return shifted(tn__scan(t, TN__PRODUCT, axis), like, axis, 1, 1);
}

/* Each element gets the product of the others. It is never the total over the element, which zeros would spoil. */
static tn_tensor product_rule(const tn__node *node, tn_tensor g) {
    tn_tensor x = input(node, 0);
    tn_shape shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!(node->with.axes >> axis & 1))
            continue;
        tn_tensor after = flipped(product_before(flipped(x, &shape, axis), node, axis), &shape, axis);
        g = tn_mul(g, tn_mul(product_before(x, node, axis), after));
        x = tn__reduce(x, TN__PRODUCT, 1U << axis);
        shape.size[axis] = 1;
    }
    return g;
}

static tn_tensor reduce_rule(tn__node *node, tn_tensor g) {
    if (node->detail == TN__SUM)
        return tn__broadcast(g, node->inputs[0]->shape);
    if (node->detail == TN__PRODUCT)
        return product_rule(node, g);
    /* The extremes share the gradient, or the NaNs do. */
    tn_tensor x = input(node, 0), chosen = tn_logical_or(tn_equal(x, handle_to(node)), tn_isnan(x));
    tn_tensor ties = tn__reduce(tn_cast(chosen, tn__widened(node->type)), TN__SUM, (unsigned)node->with.axes);
    return tn_where(chosen, tn_cast(tn_div(g, ties), node->type), tn_int(0));
}

/* Products of f32 near 1 round downwards, which shows in those of very many factors. */
static tn_dtype type_for_products(const tn__node *node, int64_t length) {
    enum { MANY = 1 << 17 };
    return node->type == TN_F32 && length > MANY && node->device->backend->info.has_f64 ? TN_F64 : node->type;
}

static tn_tensor scan_rule(tn__node *node, tn_tensor g) {
    int axis = node->detail;
    if (node->with.parameters.scan == TN__SUM)
        return flipped(tn__scan(flipped(g, &node->shape, axis), TN__SUM, axis), &node->shape, axis);
    /* s[i] = g[i] + x[i + 1] s[i + 1], solved by doubling, with no division for zeros to spoil. */
    tn_tensor factor =
        shifted(tn__as(input(node, 0), type_for_products(node, node->shape.size[axis])), node, axis, -1, 0);
    for (int64_t reach = 1; reach < node->shape.size[axis]; reach *= 2) {
        g = tn_add(g, tn_mul(tn__as(factor, node->type), shifted(g, node, axis, -reach, 0)));
        factor = tn_mul(factor, shifted(factor, node, axis, -reach, 0));
    }
    return tn_mul(g, shifted(handle_to(node), node, axis, 1, 1));
}

/* Makes the axes in `mask`, of which `axis` is one, all part of that one. */
static tn_tensor folded(tn_tensor t, unsigned mask, int axis) {
    if (mask == 1U << axis)
        return t;
    tn_shape shape = tn_shape_of(t);
    tn__layout dense = tn__layout_dense(&shape), moved = {.shape.rank = 0};
    for (int part = 0; part < 3; part++)
        for (int d = 0; d < shape.rank; d++)
            if (part == (mask >> d & 1 ? 1 : d < axis ? 0 : 2))
                tn__append_strided_axis(&moved, shape.size[d], dense.stride[d]);
    for (int d = 0; d < shape.rank; d++)
        if (d != axis && mask >> d & 1)
            shape.size[axis] *= shape.size[d], shape.size[d] = 1;
    return tn__reshaped(tn__view(t, &moved), shape);
}

/* For a node that takes elements of its first input at `index`, along its axis. Where the input is broadcast, its
 * lines each take the cotangents of many, so the scatter's target is no larger than the input. */
static tn_tensor gather_rule(const tn__node *node, tn_tensor index, tn_tensor g) {
    const tn_shape *source = &node->inputs[0]->shape;
    int axis = node->detail;
    unsigned mask = 1U << axis;
    for (int d = 0; d < source->rank; d++)
        mask |= (unsigned)(source->size[d] != node->shape.size[d]) << d;
    return tn__scatter(filled(node, *source, 0), folded(index, mask, axis), folded(g, mask, axis), axis, true);
}

/* Which of a scatter's values were not overwritten by a later one. A few are compared with each other, which spares a
 * table as large as the result. */
static tn_tensor winners_of(const tn__node *scatter, tn_tensor index) {
    const tn__node *picks = scatter->inputs[1];
    int axis = scatter->detail;
    int64_t count = picks->shape.size[axis];
    if (count > scatter->shape.size[axis] / count) {
        tn_tensor own = tn__iota(scatter->device, picks->shape);
        tn_shape shape = picks->shape;
        shape.size[axis] = scatter->shape.size[axis];
        tn_tensor nobody = tn__constant(scatter->device, TN_I64, shape, (tn__scalar){.i64 = -1});
        return tn_equal(tn__gather(tn__scatter(nobody, index, own, axis, false), index, axis), own);
    }
    int64_t outer = tn__shape_span(&picks->shape, 0, axis), inner = picks->count / outer / count;
    tn_tensor clashes = tn_equal(tn__reshaped(index, TN_SHAPE(outer, count, 1, inner)),
                                 tn__reshaped(index, TN_SHAPE(outer, 1, count, inner)));
    tn_tensor is_later =
        tn_less(tn__iota(scatter->device, TN_SHAPE(count, 1, 1)), tn__iota(scatter->device, TN_SHAPE(count, 1)));
    return tn_logical_not(tn__reshaped(tn__reduce(tn_logical_and(clashes, is_later), TN__MAX, 1U << 2), picks->shape));
}

static tn_tensor scatter_rule(const tn__node *node, size_t which, tn_tensor g) {
    const tn__node *values = node->inputs[2];
    tn__scatter_parameters how = node->with.parameters.scatter;
    int axis = node->detail;
    tn_tensor index = input(node, 1);
    if (how.checks)
        index = tn__checked_index(index, node->shape.size[axis], how.wraps);
    bool adds = how.scattering == TN__ADD_ALL;
    if (which == 0)
        return adds ? g : tn__scatter(g, index, tn__zeros_for(values), axis, false);
    g = tn__gather(g, index, axis);
    return adds || how.distinct ? g : tn_where(winners_of(node, index), g, tn_int(0));
}

static tn_tensor part_rule(const tn__node *node, size_t which, tn_tensor g) {
    tn__layout region = tn__node_layout(node);
    if (which == 1)
        return tn__view(g, &region);
    if (node->detail == TN__APPEND || node->inputs[1]->count == 0)
        return g;
    return (node->primitive == TN__NODE_UPDATE ? tn__update : tn__overlay)(g, &region, tn__zeros_for(node->inputs[1]));
}

static tn_tensor transposed(tn_tensor matrix) {
    tn_shape shape = tn_shape_of(matrix);
    tn__layout layout = tn__layout_dense(&shape), swapped = layout;
    for (int i = 1, rank = shape.rank; i <= 2 && i <= rank; i++) {
        swapped.shape.size[rank - i] = shape.size[rank - 3 + i];
        swapped.stride[rank - i] = layout.stride[rank - 3 + i];
    }
    return tn__view(matrix, &swapped);
}

/* What `t` was exactly widened from, through any reshapes, if that has this type; or NULL. */
static tn__node *before_widening(tn_tensor t, tn_dtype type) {
    const tn__node *node = tn__handle_node(t);
    while (node && node->has_history && node->primitive == TN__NODE_VIEW && tn__node_is_reshape(node))
        node = node->inputs[0];
    bool widens = node && node->has_history && node->primitive == TN__NODE_CAST && node->type == TN_F32;
    return widens && tn__is_half(type) && node->inputs[0]->type == type ? node->inputs[0] : NULL;
}

/* A cotangent as a factor of a product. Where a bias was added in f32, it is a 16-bit one that was widened, and both
 * gradients read that rather than a copy each. */
static tn_tensor as_factor(tn_tensor g, tn_device *device, tn_dtype type) {
    tn__node *narrow = before_widening(g, type);
    return narrow ? tn__reshaped(handle_to(narrow), tn_shape_of(g)) : tn__materialise(g, device, type);
}

/* The gradient of a transposed operand is computed transposed too, so that it lies as the operand's memory does and
 * an optimiser's update can follow it in the same kernel, along rows. */
static tn_tensor matmul_rule(const tn__node *node, size_t which, tn_tensor g) {
    const tn__node *wanted = node->inputs[which];
    tn_tensor other = input(node, 1 - which);
    tn_dtype type = wanted->type;
    g = as_factor(g, node->device, type);
    if (wanted->primitive == TN__NODE_VIEW && wanted->with.view.stride[wanted->shape.rank - 2] == 1)
        return transposed(which ? tn__matmul(transposed(g), other, type) : tn__matmul(other, transposed(g), type));
    return which ? tn__matmul(transposed(other), g, type) : tn__matmul(g, transposed(other), type);
}

/* The three products are the partial derivatives of one trilinear form in x, the weight and y. So each one's gradient
 * is another of them, with `g` in the place of its result. */
static tn_tensor convolution_rule(const tn__node *node, size_t which, tn_tensor g) {
    enum { Y = TN__CONVOLUTION_OUTPUT, X = TN__CONVOLUTION_INPUT, WEIGHT = TN__CONVOLUTION_WEIGHT };
    static const int operands[3][2] = {[Y] = {X, WEIGHT}, [X] = {Y, WEIGHT}, [WEIGHT] = {X, Y}};
    tn__convolution convolution = node->with.parameters.convolution;
    const tn__node *wanted = node->inputs[which];
    tn_tensor parts[3];
    parts[convolution.result] = as_factor(g, node->device, wanted->type);
    for (size_t i = 0; i < 2; i++)
        parts[operands[convolution.result][i]] = input(node, i);
    convolution.result = operands[convolution.result][which];
    const int *from = operands[convolution.result];
    return tn__convolve(parts[from[0]], parts[from[1]], &convolution, wanted->shape, wanted->type);
}

static tn_tensor custom_rule(tn__node *node, size_t which, tn_tensor g) {
    const tn__custom *custom = node->with.custom;
    const tn__node *wanted = custom->inputs[which];
    tn_tensor *inputs = tn__allocate(custom->input_count, sizeof *inputs);
    if (!inputs)
        return tn__failed(tn__out_of_memory());
    tn__enter(__func__);
    for (size_t i = 0; i < custom->input_count; i++)
        inputs[i] = handle_to(custom->inputs[i]);
    g = handle_to(tn__handle_node(g)); /* a handle of the callback's own, which it may free or repoint */
    tn_tensor output = tn__custom_result(handle_to(node));
    tn__resume_history();                             /* it may differentiate something of its own */
    tn_gradient_callback gradient = custom->gradient; /* tn_recompute may wrap both, once the lock is free */
    void *user = custom->user;
    unsigned depth = tn__lock_suspend();
    g = gradient(which, g, output, custom->input_count, inputs, user);
    tn__lock_resume(depth);
    tn__free(inputs);
    tn__tensor_info info;
    if (!tn__is_none(g) && tn__inspect_tensor(g, &info) &&
        (info.device != wanted->device || info.type != wanted->type || !tn__shape_equal(&info.shape, &wanted->shape)))
        tn__fail(TN_ERR_SHAPE, "a custom gradient gave %s for an input that is %s", tn__tensor_label(&info).text,
                 tn__label_of(wanted->type, &wanted->shape).text);
    tn__backend *backend; /* another thread may have closed the device meanwhile */
    tn__leave_many(tn__device_backend(node->device, &backend), 1, &g);
    return g;
}

tn_tensor tn__gradient_of_input(tn__node *node, size_t which, tn_tensor g) {
    switch (node->primitive) {
    case TN__NODE_APPLY:
        return apply_rule(node, which, g);
    case TN__NODE_CAST:
        return tn__materialise(g, node->device, node->inputs[0]->type);
    case TN__NODE_SELECT:
        g = which == 1 ? tn_where(input(node, 0), g, tn_int(0)) : tn_where(input(node, 0), tn_int(0), g);
        return tn__sum_to(g, node->inputs[which]->shape);
    case TN__NODE_GATHER:
        return gather_rule(node, input(node, 1), g);
    case TN__NODE_SORT:
        return gather_rule(node, tn__argsort(input(node, 0), node->detail, node->with.parameters.sorting), g);
    case TN__NODE_UPDATE:
    case TN__NODE_OVERLAY:
        return part_rule(node, which, g);
    case TN__NODE_REDUCE:
        return reduce_rule(node, g);
    case TN__NODE_MATMUL:
        return matmul_rule(node, which, g);
    case TN__NODE_CONVOLUTION:
        return convolution_rule(node, which, g);
    case TN__NODE_SCAN:
        return scan_rule(node, g);
    case TN__NODE_SCATTER:
        return scatter_rule(node, which, g);
    case TN__NODE_PAIR:
        return which ? tn__unpair(g).imaginary : tn__unpair(g).real;
    case TN__NODE_CUSTOM:
        return custom_rule(node, which, g);
    default:
        return tn__fail(TN_ERR_UNSUPPORTED, "an operation in the history has no gradient");
    }
}
