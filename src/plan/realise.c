/* Decides which values are realised. The rest are computed again inside each kernel that reads them. */
#include "base/memory.h"
#include "plan/draft.h"

/* One realised value stays this small, so that it fits a kernel on any device. Grouping joins such pieces again. */
enum { MAX_OPERATIONS = 32, MAX_LOADS = 7, MAX_SCALARS = 12 };

/* Below this many elements a launch costs more than repeating some arithmetic. */
enum { SMALL_KERNEL = 1 << 16 };

/* So many cheap operations hide behind the load of an element. */
enum { LIGHT_OPERATIONS = 12 };

static int add_value(tn__draft *draft, const tn__node *node, tn__primitive primitive) {
    draft->values[draft->value_count] =
        (tn__value){.node = node, .primitive = primitive, .group = TN__NOWHERE, .slot = TN__NOWHERE};
    return draft->value_count++;
}

static int add_node(tn__draft *draft, const tn__node *node) {
    if (node->buffer)
        return add_value(draft, node, TN__NODE_DATA);
    int inputs[TN__MAX_DIRECT] = {0};
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = draft->value_of[node->inputs[i]->position];
    if (node->primitive == TN__NODE_DETACH || node->primitive == TN__NODE_CUSTOM)
        return inputs[0];
    if (node->primitive == TN__NODE_UPDATE) {
        /* A copy of the new elements, which grouping realises if they overlap the region. */
        tn__value *copy = &draft->values[add_value(draft, node->inputs[1], TN__NODE_CAST)];
        copy->input_count = 1;
        copy->inputs[0] = inputs[1];
        inputs[1] = draft->value_count - 1;
    }
    tn__value *value = &draft->values[add_value(draft, node, node->primitive)];
    for (; value->input_count < node->input_count; value->input_count++)
        value->inputs[value->input_count] = inputs[value->input_count];
    return draft->value_count - 1;
}

static bool is_reshape(const tn__value *value) {
    if (value->primitive != TN__NODE_VIEW || value->node->count != value->node->inputs[0]->count)
        return false;
    tn__layout layout = tn__node_layout(value->node);
    return tn__layout_is_dense(&layout);
}

static void add_nodes(tn__draft *draft, const tn__walk *walk, const uint8_t *flags) {
    for (size_t position = 0; position < walk->count; position++) {
        const tn__node *node = walk->nodes[position];
        tn__value *value = &draft->values[draft->value_of[position] = add_node(draft, node)];
        value->overwritable |= (flags[position] & TN__OVERWRITABLE) != 0;
        value->shifted |= (flags[position] & TN__SHIFTED) != 0;
        if (value->node == node && value->primitive == TN__NODE_VIEW && !value->shifted) {
            tn__layout layout = tn__node_layout(node);
            value->has_mapping = tn__mapping_of_view(&layout, &node->inputs[0]->shape, &value->mapping);
        }
    }
    for (size_t position = 0; position < walk->count; position++) {
        if (!(flags[position] & TN__KEEP))
            continue;
        /* A reshape shares its input's buffer. */
        while (is_reshape(&draft->values[draft->value_of[position]]))
            draft->value_of[position] = draft->values[draft->value_of[position]].inputs[0];
        draft->values[draft->value_of[position]].kept = true;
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
        input->needs_memory |= !reader->has_mapping || (reader->needs_memory && !reader->realised);
        input->row_major |= !reader->has_mapping;
    } else if (tn__reads_directly(reader, which)) {
        input->needs_memory = true;
        input->row_major |= reader->primitive != TN__NODE_MATMUL && reader->primitive != TN__NODE_GATHER;
    }
}

static void gather_demands(tn__draft *draft) {
    for (int index = draft->value_count - 1; index >= 0; index--) {
        tn__value *value = &draft->values[index];
        value->row_major |= value->kept;
        value->realised = value->kept || (value->needs_memory && value->primitive != TN__NODE_VIEW) ||
                          value->primitive == TN__NODE_DATA || value->primitive == TN__NODE_UNINITIALISED ||
                          tn__primitives[value->primitive].role == TN__HEAVY;
        for (int i = 0; i < value->input_count && (value->kept || value->readers); i++)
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
    return (tn__weight){.loads = 1,
                        .bytes = tn__node_bytes(value->node),
                        .reads_product = tn__is_product(value) && value->readers == 1};
}

/* Weighs a value's expression, and returns the largest part of it that could be realised. */
static tn__value *weigh(tn__draft *draft, tn__value *value) {
    tn__value *heaviest = NULL;
    tn__weight *sum = &value->weight;
    *sum = (tn__weight){
        .operations = value->input_count > 0,
        .loads = value->primitive == TN__NODE_IOTA,
        .scalars = value->primitive == TN__NODE_CONSTANT,
        .costly = value->primitive == TN__NODE_APPLY && tn__functions[value->node->detail].cost == TN__COSTLY,
    };
    for (int i = 0; i < value->input_count; i++) {
        tn__value *input = behind_views(draft, value->inputs[i]);
        tn__weight part = weight_as_input(input);
        sum->operations += part.operations;
        sum->loads += part.loads;
        sum->scalars += part.scalars;
        sum->bytes += part.bytes;
        sum->costly |= part.costly;
        sum->reads_product |= part.reads_product;
        if (part.operations && (!heaviest || part.operations > heaviest->weight.operations))
            heaviest = input;
    }
    return heaviest;
}

/* Whether a value is the only use of a reduction, in fewer bytes, which the reduction's own kernel can store. */
static bool narrows_reduction(const tn__draft *draft, const tn__value *value) {
    const tn__value *input = &draft->values[value->inputs[0]];
    return value->primitive == TN__NODE_CAST && input->primitive == TN__NODE_REDUCE && input->readers == 1 &&
           !input->kept && !widens(value, input);
}

static bool is_worth_storing(const tn__draft *draft, const tn__value *value) {
    const tn__weight *weight = &value->weight;
    int64_t count = value->node->count;
    if (tn__primitives[value->primitive].role != TN__POINTWISE)
        return false;
    if (count == 1 && value->widest_reader > 1) /* a kernel computes a scalar once, ahead of its loop */
        return false;
    if (value->widest_reader > count && value->widest_reader > SMALL_KERNEL && (weight->costly || weight->loads > 2))
        return true;
    if (count > SMALL_KERNEL && narrows_reduction(draft, value))
        return true;
    /* A large value is bound by memory, so reading a little more than its own bytes again beats writing them. */
    bool is_light = count > SMALL_KERNEL && weight->operations <= LIGHT_OPERATIONS &&
                    2 * weight->bytes <= 3 * tn__node_bytes(value->node);
    bool is_short = weight->operations <= 3 && weight->loads <= 1;
    return value->readers > 1 && (weight->costly || weight->reads_product || !(is_short || is_light));
}

tn_status tn__draft_realise(tn__draft *draft, const tn__walk *walk, const uint8_t *flags) {
    size_t most = walk->count;
    for (size_t position = 0; position < walk->count; position++)
        most += walk->nodes[position]->primitive == TN__NODE_UPDATE;
    draft->values = tn__allocate(most, sizeof *draft->values);
    draft->value_of = tn__allocate(walk->count, sizeof *draft->value_of);
    if (!draft->values || !draft->value_of)
        return tn__out_of_memory();
    add_nodes(draft, walk, flags);
    gather_demands(draft);

    for (int index = 0; index < draft->value_count; index++) {
        tn__value *value = &draft->values[index];
        const tn__weight *weight = &value->weight;
        if (value->primitive == TN__NODE_VIEW)
            continue;
        for (tn__value *part = weigh(draft, value); part; part = weigh(draft, value)) {
            if (weight->operations <= MAX_OPERATIONS && weight->loads <= MAX_LOADS && weight->scalars <= MAX_SCALARS)
                break;
            part->realised = true;
        }
        value->realised |= is_worth_storing(draft, value);
    }
    return TN_OK;
}
