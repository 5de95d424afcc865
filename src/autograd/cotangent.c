#include "autograd/cotangent.h"

#include "autograd/rules.h"
#include "base/memory.h"
#include "ops/composite.h"
#include "ops/strided.h"
#include "plan/mapping.h"

enum { SMALL_WHOLE = 4096 }; /* elements */

typedef struct tn__part {
    tn__layout region;
    tn_tensor gradient;
    size_t previous;
} part;

static void link(tn__parts *parts, size_t number, tn__cotangent *sum) {
    parts->all[number - 1].previous = sum->last_part;
    sum->last_part = number;
}

/* Whether a gather takes from all of its source, and not from a broadcast of it. */
static bool is_plain_gather(const tn__node *node) {
    if (node->primitive != TN__NODE_GATHER)
        return false;
    const tn__node *source = node->inputs[0];
    return node->count / node->shape.size[node->detail] == source->count / source->shape.size[node->detail];
}

tn_status tn__cotangent_add(tn__parts *parts, tn__cotangent *sum, tn__node *reader, size_t which, tn_tensor g) {
    if (!tn__is_none(sum->whole) && is_plain_gather(reader)) {
        sum->whole = tn__scatter(sum->whole, tn__publish(tn__node_retain(reader->inputs[1])), g, reader->detail, true);
        return tn__frame_status();
    }
    tn__layout region = {.shape.rank = -1};
    g = reader->primitive == TN__NODE_VIEW ? tn__gradient_of_view(reader, g, &region)
                                           : tn__gradient_of_input(reader, which, g);
    if (region.shape.rank >= 0) {
        TN__TRY(tn__reserve(&parts->all, &parts->capacity, parts->count + 1, sizeof *parts->all));
        parts->all[parts->count++] = (part){region, g, 0};
        link(parts, parts->count, sum);
    } else if (!tn__is_none(g)) {
        sum->whole = tn__is_none(sum->whole) ? g : tn__apply(TN__FN_ADD, sum->whole, g);
    }
    return tn__frame_status();
}

static int64_t count_elements(const tn__parts *parts, const tn__cotangent *sum, int64_t *count) {
    int64_t elements = *count = 0;
    for (size_t number = sum->last_part; number; number = parts->all[number - 1].previous, ++*count)
        elements += tn__shape_count(&parts->all[number - 1].region.shape);
    return elements;
}

void tn__cotangent_pass_parts(tn__parts *parts, tn__cotangent *own, const tn__node *view, tn__cotangent *input) {
    int64_t count;
    tn__layout picks = tn__node_layout(view);
    if (!own->last_part || count_elements(parts, own, &count) > view->count / 2 || !tn__is_injective(&picks))
        return;
    size_t number = own->last_part;
    for (own->last_part = 0; number;) {
        part *moved = &parts->all[number - 1];
        size_t previous = moved->previous;
        tn__mapping mapping;
        bool is_dense = tn__layout_is_dense(&picks);
        bool passes = is_dense || tn__mapping_of_view(&moved->region, &view->shape, &mapping);
        if (is_dense)
            moved->region.offset += picks.offset;
        else if (passes)
            moved->region = tn__mapping_layout(&mapping, &moved->region.shape, &picks);
        link(parts, number, passes ? input : own);
        number = previous;
    }
}

/* The region as a box of the whole, if it is one and has its elements in the same order. */
static bool as_box(const tn__layout *region, const tn_shape *whole, tn__layout *box) {
    tn__mapping mapping;
    if (!tn__mapping_of_view(region, whole, &mapping))
        return false;
    *box = tn__layout_dense(whole);
    box->shape = tn__shape_along(whole->rank, -1, 1);
    box->offset = region->offset;
    for (int d = 0, previous = -1; d < region->shape.rank; d++) {
        if (region->shape.size[d] == 1)
            continue;
        if (mapping.step[d] != 1 || mapping.axis[d] <= previous)
            return false;
        box->shape.size[previous = mapping.axis[d]] = region->shape.size[d];
    }
    return true;
}

/* A few large parts are padded with zeros and added, which fuses but costs the whole for each. Others add in place. */
tn_tensor tn__cotangent_total(const tn__parts *parts, tn__cotangent *sum, const tn__node *node) {
    int64_t count, elements = count_elements(parts, sum, &count);
    bool pads =
        count && count <= TN__MOST_OVERLAYS &&
        (elements / count >= node->count / 4 || node->count <= SMALL_WHOLE || (count == 1 && tn__is_none(sum->whole)));
    while (sum->last_part) {
        const part *next = &parts->all[sum->last_part - 1];
        tn__layout box;
        if (pads && as_box(&next->region, &node->shape, &box))
            sum->whole = tn__add_optional(
                tn__overlay(tn__zeros_for(node), &box, tn__reshaped(next->gradient, box.shape)), sum->whole);
        else if (tn__is_none(sum->whole))
            sum->whole = tn__update(tn__zeros_for(node), &next->region, next->gradient);
        else
            sum->whole =
                tn__update(sum->whole, &next->region, tn_add(tn__view(sum->whole, &next->region), next->gradient));
        sum->last_part = next->previous;
    }
    return sum->whole;
}
