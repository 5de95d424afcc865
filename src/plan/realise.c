/* Decides which values are realised. The rest are computed again inside each kernel that reads them. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>

/* One realised value stays this small, so that it fits a kernel on any device. Grouping joins such pieces again. The
 * parts of an overlay have other shapes, so it could not join those, and they get more room. */
enum { MAX_OPERATIONS = 32, MAX_LOADS = 7, MAX_SCALARS = 12, MAX_OVERLAID_LOADS = 12, MAX_BOUNDS = 18 };

/* So many cheap operations hide behind the load of an element. */
enum { LIGHT_OPERATIONS = 12 };

static int add_value(tn__draft *draft, const tn__node *node, tn__primitive primitive) {
    draft->values[draft->value_count] = (tn__value){.node = node,
                                                    .position = (int)node->position,
                                                    .primitive = primitive,
                                                    .group = TN__NOWHERE,
                                                    .first_reading_group = INT_MAX,
                                                    .overwrites = TN__NOWHERE};
    return draft->value_count++;
}

static bool has_part(const tn__node *node) {
    return node->primitive == TN__NODE_UPDATE || node->primitive == TN__NODE_OVERLAY;
}

static int add_node(tn__draft *draft, const tn__node *node) {
    if (node->buffer)
        return add_value(draft, node, TN__NODE_DATA);
    int inputs[TN__MAX_DIRECT] = {0};
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = draft->value_of[node->inputs[i]->position];
    if (tn__primitives[node->primitive].role == TN__ALIAS && node->primitive != TN__NODE_VIEW)
        return inputs[0];
    if (has_part(node)) {
        /* A copy of the new elements, which grouping realises if they overlap the region. */
        tn__value *copy = &draft->values[add_value(draft, node->inputs[1], TN__NODE_CAST)];
        copy->input_count = 1;
        copy->inputs[0] = inputs[1];
        inputs[1] = draft->value_count - 1;
    }
    tn__value *value = &draft->values[add_value(draft, node, node->primitive)];
    value->inlined = node->inlining && !draft->cautious;
    for (; value->input_count < node->input_count; value->input_count++)
        value->inputs[value->input_count] = inputs[value->input_count];
    return draft->value_count - 1;
}

static bool is_reshape(const tn__value *value) {
    return value->primitive == TN__NODE_VIEW && tn__node_is_reshape(value->node);
}

static void add_nodes(tn__draft *draft, const tn__graph *graph) {
    for (size_t position = 0; position < graph->walk.count; position++) {
        const tn__node *node = graph->walk.nodes[position];
        tn__value *value = &draft->values[draft->value_of[position] = add_node(draft, node)];
        value->flags |= graph->flags[position] & (uint8_t)~TN__KEEP;
        if (value->node == node && value->primitive == TN__NODE_VIEW && !(value->flags & TN__SHIFTED)) {
            tn__layout layout = tn__node_layout(node);
            value->has_mapping = tn__mapping_of_view(&layout, &node->inputs[0]->shape, &value->mapping);
        }
    }
    for (size_t position = 0; position < graph->walk.count; position++) {
        if (!(graph->flags[position] & TN__KEEP))
            continue;
        /* A reshape shares its input's buffer. */
        while (is_reshape(&draft->values[draft->value_of[position]]))
            draft->value_of[position] = draft->values[draft->value_of[position]].inputs[0];
        draft->values[draft->value_of[position]].flags |= TN__KEEP;
    }
}

static bool widens(const tn__value *value, const tn__value *input) {
    return value->primitive == TN__NODE_CAST && tn_dtype_size(value->node->type) >= tn_dtype_size(input->node->type);
}

/* Tells an input what one reader asks of it. Views pass their own readers on, and so do widening casts, because the
 * narrow value is the better one to store. */
static void add_reader(const tn__draft *draft, const tn__value *reader, int which, tn__value *input) {
    bool is_view = reader->primitive == TN__NODE_VIEW;
    bool passes_on = !reader->realised && (is_view || widens(reader, input));
    int64_t width = tn__domain_of(draft, reader)->node->count;
    if (passes_on && reader->widest_reader > width)
        width = reader->widest_reader;
    if (input->widest_reader < width)
        input->widest_reader = width;
    if (which == 0 || reader->inputs[which] != reader->inputs[which - 1])
        input->readers += passes_on ? reader->readers : 1;

    if (is_view) {
        bool is_opaque = !reader->has_mapping && !reader->inlined;
        input->needs_memory |= is_opaque || (reader->needs_memory && !reader->realised);
        input->row_major |= is_opaque;
    } else if (which < tn__row_of(reader)->direct) {
        input->needs_memory = true;
        input->row_major |= !tn__has_trait(reader->primitive, TN__STRIDED);
    }
}

/* An overlay loads all its parts at every point. To fill much memory, writing each part to its place is faster, unless
 * there is just one part and a thin border. */
static void choose_overlay_or_update(tn__draft *draft, tn__value *value) {
    const tn__value *copy = &draft->values[value->inputs[1]];
    bool is_border = value->node->detail == TN__REPLACE && 2 * copy->node->count >= value->node->count;
    bool fills_memory = (tn__is_kept(value) || value->needs_memory) && value->node->count > TN__SMALL_KERNEL;
    if (draft->cautious || (fills_memory && !is_border))
        value->primitive = TN__NODE_UPDATE;
    else
        value->inputs[1] = copy->inputs[0];
}

static bool only_merges_axes(const tn__node *reshape) {
    const tn_shape *from = &reshape->inputs[0]->shape;
    int64_t ours = 1, theirs = 1;
    for (int d = 0, e = 0; d < reshape->shape.rank && ours == theirs; d++)
        for (ours *= reshape->shape.size[d]; theirs < ours; e++)
            theirs *= from->size[e];
    return ours == theirs;
}

/* An update's kernel has a space of its own, which it can split to compute a small part behind such a reshape. */
static void see_through_part(tn__draft *draft, const tn__value *update) {
    tn__value *part = &draft->values[draft->values[update->inputs[1]].inputs[0]];
    if (is_reshape(part) && part->node->count > 0 && part->node->count <= TN__SMALL_KERNEL && !draft->cautious)
        part->inlined |= only_merges_axes(part->node);
}

static void gather_demands(tn__draft *draft) {
    for (int index = draft->value_count - 1; index >= 0; index--) {
        tn__value *value = &draft->values[index];
        if (value->primitive == TN__NODE_OVERLAY)
            choose_overlay_or_update(draft, value);
        if (value->primitive == TN__NODE_UPDATE)
            see_through_part(draft, value);
        value->inlined &= !value->needs_memory;
        value->row_major |= tn__is_kept(value);
        value->realised = value->flags & (TN__KEEP | TN__COPY_OUT) ||
                          (value->needs_memory && value->primitive != TN__NODE_VIEW) ||
                          value->primitive == TN__NODE_DATA || value->primitive == TN__NODE_UNINITIALISED ||
                          tn__row_of(value)->role == TN__HEAVY;
        for (int i = 0; i < value->input_count && (tn__is_kept(value) || value->readers); i++)
            add_reader(draft, value, i, &draft->values[value->inputs[i]]);
    }
}

/* The value that does the work behind any views of it. */
static tn__value *behind_views(tn__draft *draft, int index) {
    tn__value *value = &draft->values[index];
    while (value->primitive == TN__NODE_VIEW && !value->realised)
        value = &draft->values[value->inputs[0]];
    return value;
}

static tn__weight weight_as_input(const tn__value *value) {
    if (!value->realised)
        return value->weight;
    return (tn__weight){.loads = value->primitive != TN__NODE_UNINITIALISED,
                        .bytes = tn__node_bytes(value->node),
                        .reads_product = tn__has_trait(value->primitive, TN__EPILOGUE) && value->readers == 1};
}

static int bounds_of(const tn__node *overlay) {
    int bounds = 0;
    for (int d = 0; d < overlay->shape.rank; d++)
        bounds += overlay->inputs[1]->shape.size[d] < overlay->shape.size[d];
    return overlay->detail == TN__APPEND ? overlay->with.view.offset > 0 : 2 * bounds;
}

static bool is_better_stored(const tn__value *a, const tn__value *b) {
    return a->inlined != b->inlined ? b->inlined : a->weight.operations > b->weight.operations;
}

/* What is computed in f64 and then rounded to f32 takes several times as long as loading the result. */
static bool is_costly(const tn__draft *draft, const tn__value *value) {
    if (value->primitive == TN__NODE_CAST)
        return value->node->type == TN_F32 && draft->values[value->inputs[0]].node->type == TN_F64;
    return value->primitive == TN__NODE_APPLY && tn__functions[value->node->detail].cost == TN__COSTLY;
}

/* Weighs a value's expression, and returns the largest part of it that could be realised. */
static tn__value *weigh(tn__draft *draft, tn__value *value) {
    tn__value *heaviest = NULL;
    tn__weight *sum = &value->weight;
    *sum = (tn__weight){
        .operations = value->input_count > 0,
        .loads = value->primitive == TN__NODE_IOTA,
        .scalars = value->primitive == TN__NODE_CONSTANT,
        .bounds = value->primitive == TN__NODE_OVERLAY ? bounds_of(value->node) : 0,
        .costly = is_costly(draft, value),
        .takes_indices = tn__row_of(value)->takes_indices,
    };
    for (int i = 0; i < value->input_count; i++) {
        tn__value *input = behind_views(draft, value->inputs[i]);
        tn__weight part = weight_as_input(input);
        sum->operations += part.operations;
        sum->loads += part.loads;
        sum->scalars += part.scalars;
        sum->bounds += part.bounds;
        sum->bytes += part.bytes;
        sum->costly |= part.costly;
        sum->takes_indices |= part.takes_indices;
        sum->reads_product |= part.reads_product;
        if (part.operations && (!heaviest || is_better_stored(input, heaviest)))
            heaviest = input;
    }
    return heaviest;
}

static bool is_too_heavy(const tn__weight *weight) {
    return weight->operations > MAX_OPERATIONS || weight->scalars > MAX_SCALARS || weight->bounds > MAX_BOUNDS ||
           weight->loads > (weight->bounds ? MAX_OVERLAID_LOADS : MAX_LOADS);
}

/* Whether a value is the only use of a reduction, in fewer bytes, which the reduction's own kernel can store. */
static bool narrows_reduction(const tn__draft *draft, const tn__value *value) {
    const tn__value *input = &draft->values[value->inputs[0]];
    return value->primitive == TN__NODE_CAST && input->primitive == TN__NODE_REDUCE && input->readers == 1 &&
           !tn__is_kept(input) && !widens(value, input);
}

/* The same for a product and at most a bias. Else a reader in another kernel would have the wide sums stored. */
static bool narrows_product(const tn__draft *draft, const tn__value *value) {
    const tn__weight *weight = &value->weight;
    return value->primitive == TN__NODE_CAST && !widens(value, &draft->values[value->inputs[0]]) &&
           weight->reads_product && weight->loads <= 2 && weight->operations <= 3;
}

static bool is_worth_storing(const tn__draft *draft, const tn__value *value) {
    const tn__weight *weight = &value->weight;
    int64_t count = value->node->count;
    if (tn__row_of(value)->role != TN__POINTWISE || value->inlined)
        return false;
    if (count == 1 && value->widest_reader > 1) /* a kernel computes a scalar once, ahead of its loop */
        return false;
    if (value->widest_reader > count && value->widest_reader > TN__SMALL_KERNEL &&
        (weight->costly || weight->loads > 2))
        return true;
    if (count > TN__SMALL_KERNEL && (narrows_reduction(draft, value) || narrows_product(draft, value)))
        return true;
    /* A large value is bound by memory, so reading a little more than its own bytes again beats writing them. */
    bool is_light = count > TN__SMALL_KERNEL && weight->operations <= LIGHT_OPERATIONS &&
                    2 * weight->bytes <= 3 * tn__node_bytes(value->node);
    bool is_short = weight->operations <= 3 && weight->loads <= 1;
    return value->readers > 1 && (weight->costly || weight->reads_product || !(is_short || is_light));
}

static void decide(tn__draft *draft, tn__value *value) {
    if (value->primitive == TN__NODE_OVERLAY) { /* its part is computed outside its own shape too */
        tn__value *part = behind_views(draft, value->inputs[1]);
        part->realised |= part->weight.takes_indices;
    }
    for (tn__value *part; (part = weigh(draft, value)) && is_too_heavy(&value->weight);)
        part->realised = true;
    value->realised |= is_worth_storing(draft, value);
}

tn_status tn__draft_realise(tn__draft *draft, const tn__graph *graph) {
    size_t most = graph->walk.count;
    for (size_t position = 0; position < graph->walk.count; position++)
        most += has_part(graph->walk.nodes[position]);
    draft->values = tn__allocate(most, sizeof *draft->values);
    draft->value_of = tn__allocate(graph->walk.count, sizeof *draft->value_of);
    if (!draft->values || !draft->value_of)
        return tn__out_of_memory();
    add_nodes(draft, graph);
    gather_demands(draft);

    tn__value *end = draft->values + draft->value_count;
    for (tn__value *value = draft->values; value < end; value++)
        if (value->primitive != TN__NODE_VIEW && (value->readers || tn__is_kept(value)))
            decide(draft, value);
    for (tn__value *value = draft->values; value < end; value++) {
        if (value->realised && value->flags & TN__KEEP_IF_COMPUTED) {
            value->flags |= TN__KEEP;
            value->row_major = true;
        }
    }
    return TN_OK;
}
