#include "backend/attention.h"

#include "base/integer.h"

static tn__attention_strides strides_of(const tn__layout *layout) {
    int64_t strides[4] = {0};
    for (int d = 0; d < layout->shape.rank; d++)
        strides[d + 4 - layout->shape.rank] = layout->shape.size[d] > 1 ? layout->stride[d] : 0;
    return (tn__attention_strides){strides[0], strides[1], strides[2], strides[3]};
}

static void place_band(const tn__attention_parameters *given, tn__attention *a) {
    int64_t own = given->aligned_to_end ? a->keys - a->queries : 0, longest = a->keys + a->queries;
    int64_t reach = given->window ? tn__min(given->window - 1, longest) : longest;
    a->lowest = own - reach;
    a->highest = given->causal ? own : own + reach;
    a->slope = 1;
}

static void fold_heads(tn__attention *a) {
    a->queries = a->heads / a->key_heads;
    a->heads = a->key_heads;
    a->slope = 0;
    for (int slot = 0; slot < TN__ATTENTION_SLOTS; slot++)
        if (slot != TN__KEY && slot != TN__VALUE) {
            a->strides[slot].row = a->strides[slot].head;
            a->strides[slot].head *= a->queries;
        }
}

tn__attention tn__attention_of(const tn__kernel *kernel) {
    const tn__attention_parameters *given = &kernel->parameters.attention;
    const int64_t *query = kernel->operands[TN__QUERY].layout.shape.size;
    const int64_t *value = kernel->operands[TN__VALUE].layout.shape.size;
    tn__attention a = {query[0], query[1], value[1], query[2], value[2], query[3], value[3], .scale = given->scale};
    place_band(given, &a);
    for (int slot = 0; slot < kernel->operand_count; slot++)
        a.strides[slot] = strides_of(&kernel->operands[slot].layout);
    a.dropout = (float)given->dropout;
    a.survivor = given->dropout == 1 ? 0 : (float)(1 / (1 - given->dropout));

    bool is_gradient = kernel->family == TN__ATTENTION_GRADIENT;
    int next = is_gradient ? TN__COTANGENT + 1 : TN__VALUE + 1;
    a.mask = given->masked ? next++ : -1;
    a.stream = given->dropout > 0 ? next++ : -1;
    a.first_output = next;
    if (!is_gradient && a.queries == 1 && !kernel->operands[a.first_output + 1].stored)
        fold_heads(&a);
    return a;
}
