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

/* Finds where a view's elements are. It fails if they have no constant strides in its input's memory. */
static bool address_view(const tn__draft *draft, tn__value *view) {
    tn__address input = draft->values[view->inputs[0]].address;
    tn__layout picks = tn__node_layout(view->node);
    if (view->flags & TN__SHIFTED) {
        picks.offset %= TN__SHIFT_MULTIPLE;
        input.shift = view->position;
    } else if (view->has_mapping) {
        picks = tn__mapping_layout(&view->mapping, &picks.shape, &input.layout);
    } else if (tn__layout_is_dense(&input.layout)) {
        picks.offset += input.layout.offset;
    } else {
        tn__layout collapsed = tn__layout_collapsed(&input.layout);
        tn__mapping mapping;
        if (tn__mapping_of_view(&picks, &collapsed.shape, &mapping))
            picks = tn__mapping_layout(&mapping, &picks.shape, &collapsed);
        else if (view->inlined) /* the emitter will see through it */
            input.base = input.shift = TN__NOWHERE;
        else
            return false;
    }
    view->source = (tn__address){input.base, input.shift, picks};
    return true;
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

/* For TN__KEEPS_ORDER. The shape may differ from the model's in its last axis alone. */
static bool keeps_order(const tn__layout *model, const tn_shape *shape, tn__layout *layout) {
    tn_shape same = model->shape;
    same.size[same.rank - 1] = shape->size[shape->rank - 1];
    return tn__shape_equal(&same, shape) && ordered_like(model, shape, layout) &&
           layout->stride[shape->rank - 1] == 1 && !tn__layout_is_dense(layout);
}

static tn__layout suitable_layout(const tn__draft *draft, const tn__value *value) {
    const tn_shape *shape = &value->node->shape;
    tn__layout kept;
    if (tn__has_trait(value->primitive, TN__KEEPS_ORDER) && !value->row_major &&
        keeps_order(&draft->values[value->inputs[value->node->output]].address.layout, shape, &kept))
        return kept;
    bool follows =
        value->primitive == TN__NODE_REDUCE || (tn__row_of(value)->role == TN__POINTWISE && !tn__row_of(value)->direct);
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
    return input < tn__row_of(value)->direct && !tn__has_trait(value->primitive, TN__STRIDED) &&
           !(tn__is_in_place(value) && input == 0);
}

/* Gives a value its address and returns TN__NOWHERE, or else returns an input, a view, that must be copied first. */
static int address_value(tn__draft *draft, int index) {
    tn__value *value = &draft->values[index];
    if (value->primitive == TN__NODE_VIEW) {
        if (!address_view(draft, value))
            return value->inputs[0];
        value->address = value->source;
        if (value->realised)
            realise_view(draft, index);
        return TN__NOWHERE;
    }
    for (int i = 0; i < value->input_count; i++)
        if (wants_dense(value, i) && !tn__layout_is_dense(&draft->values[value->inputs[i]].address.layout))
            return value->inputs[i];
    tn__layout layout = suitable_layout(draft, value);
    give_own_memory(draft, index, &layout);
    if (!value->realised)
        value->address.base = TN__NOWHERE;
    return TN__NOWHERE;
}

static bool is_unused(const tn__value *value) { return !value->readers && !value->realised; }

void tn__draft_address(tn__draft *draft) {
    for (int index = 0; index < draft->value_count; index++)
        for (int view; !is_unused(&draft->values[index]) && (view = address_value(draft, index)) != TN__NOWHERE;)
            realise_view(draft, view);
}

static bool readdress(tn__draft *draft, int index) {
    tn__value *value = &draft->values[index];
    tn__address old = value->address;
    int old_source = value->source.base;
    if (value->primitive == TN__NODE_VIEW && !(value->flags & TN__SHIFTED)) {
        tn__layout layout = tn__node_layout(value->node);
        if (value->has_mapping != tn__mapping_of_view(&layout, &value->node->inputs[0]->shape, &value->mapping))
            return false;
    }
    if (address_value(draft, index) != TN__NOWHERE)
        return false;
    value->moved = !value->realised || !tn__layout_equal(&old.layout, &value->address.layout);
    return value->source.base == old_source;
}

bool tn__draft_readdress(tn__draft *draft, const tn__graph *graph, const bool *resized) {
    for (int index = 0; index < draft->value_count; index++) {
        tn__value *value = &draft->values[index];
        value->node = graph->walk.nodes[value->position];
        value->stale = !resized || resized[value->position];
        value->moved = false;
        for (int i = 0; i < value->input_count; i++)
            value->stale |= draft->values[value->inputs[i]].moved;
        if (value->stale && !is_unused(value) && !readdress(draft, index))
            return false;
    }
    return true;
}
