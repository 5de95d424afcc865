/* The gradient of a view sends each element back to where it came from, by the cheapest means that its layout allows:
 * another view, a part of a sum, or a scatter-add. */
#include "autograd/rules.h"

#include "ops/strided.h"
#include "plan/mapping.h"
#include <tenon/elementwise.h>

/* Undoes a view that only permutes, flips and reshapes. */
static tn_tensor undo(const tn__layout *view, tn_tensor g, const tn_shape *shape) {
    int order[TN_MAX_RANK], count = tn__layout_order(view, order);
    tn__layout own = tn__layout_dense(&view->shape), back = {.shape.rank = count};
    for (int i = 0; i < count; i++) {
        int d = order[i];
        back.shape.size[i] = view->shape.size[d];
        back.stride[i] = view->stride[d] < 0 ? -own.stride[d] : own.stride[d];
        back.offset += view->stride[d] < 0 ? own.stride[d] * (view->shape.size[d] - 1) : 0;
    }
    return tn__reshaped(tn__layout_is_dense(&back) ? g : tn__view(g, &back), *shape);
}

tn_tensor tn__gradient_of_view(const tn__node *view, tn_tensor g, tn__layout *region) {
    const tn__node *input = view->inputs[0];
    tn__layout layout = tn__node_layout(view);
    for (int d = 0; d < layout.shape.rank; d++)
        layout.shape.size[d] = layout.stride[d] ? layout.shape.size[d] : 1;
    g = tn__sum_to(g, layout.shape);

    int64_t elements = tn__shape_count(&layout.shape);
    region->shape.rank = -1;
    if (tn__is_injective(&layout) && elements == input->count)
        return undo(&layout, g, &input->shape);
    if (tn__is_injective(&layout)) {
        *region = layout;
        return g;
    }

    tn_tensor positions = tn__reshaped(tn__view(tn__iota(input->device, input->shape), &layout), TN_SHAPE(elements));
    tn_tensor zeros = tn__constant(input->device, input->type, TN_SHAPE(input->count), (tn__scalar){0});
    return tn__reshaped(tn__scatter(zeros, positions, tn__reshaped(g, TN_SHAPE(elements)), 0, true), input->shape);
}
