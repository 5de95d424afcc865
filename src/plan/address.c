/* Lays out the realised values, and resolves each view to a place in memory.
 *
 * A temporary takes the order of axes that its inputs have. So a transposed or channels-last order flows through
 * element-wise work, and nothing is copied to restore an order that no reader asked for. */
#include "plan/draft.h"

static void give_own_memory(tn__draft *draft, int index, const tn__layout *layout) {
    draft->values[index].address = (tn__address){index, TN__NOWHERE, *layout};
}

/* Copies a view into dense memory of its own. */
static void realise_view(tn__draft *draft, int index) {
    tn__layout dense = tn__layout_dense(&draft->values[index].node->shape);
    draft->values[index].realised = true;
    give_own_memory(draft, index, &dense);
}

static void address_view(tn__draft *draft, tn__value *view) {
    const tn__address *input = &draft->values[view->inputs[0]].address;
    tn__layout picks = tn__node_layout(view->node), collapsed = tn__layout_collapsed(&input->layout);
    tn__mapping mapping;
    if (view->shifted) {
        picks.offset %= TN__SHIFT_MULTIPLE;
        view->source = (tn__address){input->base, (int)view->node->position, picks};
        return;
    }
    if (view->has_mapping) {
        picks = tn__mapping_layout(&view->mapping, &picks.shape, &input->layout);
    } else if (tn__layout_is_dense(&input->layout)) {
        picks.offset += input->layout.offset;
    } else if (tn__mapping_of_view(&picks, &collapsed.shape, &mapping)) {
        picks = tn__mapping_layout(&mapping, &picks.shape, &collapsed);
    } else {
        realise_view(draft, view->inputs[0]);
    }
    view->source = (tn__address){input->base, input->shift, picks};
}

/* The dense layout of `shape` with its axes in the order that `model` has them. */
static bool ordered_like(const tn__layout *model, const tn_shape *shape, tn__layout *layout) {
    int order[TN_MAX_RANK];
    int64_t stride = 1;
    *layout = (tn__layout){.shape = *shape};
    for (int i = tn__layout_order(model, order) - 1; i >= 0; i--) {
        if (model->stride[order[i]] == 0)
            return false;
        layout->stride[order[i]] = stride;
        stride *= shape->size[order[i]];
    }
    return true;
}

static tn__layout suitable_layout(const tn__draft *draft, const tn__value *value) {
    const tn_shape *shape = &value->node->shape;
    bool follows = value->primitive == TN__NODE_REDUCE ||
                   (tn__primitives[value->primitive].role == TN__POINTWISE && value->primitive != TN__NODE_GATHER);
    for (int i = 0; follows && !value->row_major && i < value->input_count; i++) {
        const tn__layout *model = &draft->values[value->inputs[i]].address.layout;
        tn__layout layout;
        if (tn__shape_equal(&model->shape, &tn__domain_of(draft, value)->node->shape) &&
            ordered_like(model, shape, &layout) && !tn__layout_is_dense(&layout))
            return layout;
    }
    return tn__layout_dense(shape);
}

static bool wants_dense(const tn__value *value, int input) {
    return tn__reads_directly(value, input) && value->primitive != TN__NODE_MATMUL &&
           value->primitive != TN__NODE_GATHER && !(tn__is_patch(value) && input == 0);
}

void tn__draft_address(tn__draft *draft) {
    for (int index = 0; index < draft->value_count; index++) {
        tn__value *value = &draft->values[index];
        if (value->primitive == TN__NODE_VIEW) {
            address_view(draft, value);
            value->address = value->source;
            if (value->realised)
                realise_view(draft, index);
            continue;
        }
        for (int i = 0; i < value->input_count; i++)
            if (wants_dense(value, i) && !tn__layout_is_dense(&draft->values[value->inputs[i]].address.layout))
                realise_view(draft, value->inputs[i]);
        tn__layout layout = suitable_layout(draft, value);
        give_own_memory(draft, index, &layout);
        if (!value->realised)
            value->address.base = TN__NOWHERE;
    }
}
