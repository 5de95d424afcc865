#include "ops/memory_order.h"

#include "runtime/handle.h"

bool tn__is_row_major(tn_tensor t) {
    enum { DEEPEST = 32 };
    const tn__node *node = tn__node_of(t);
    for (int depth = 0; node && depth < DEEPEST && !tn__node_is_settled(node) && node->input_count; depth++) {
        tn__role role = tn__primitives[node->primitive].role;
        if (role == TN__HEAVY && node->primitive != TN__NODE_REDUCE)
            break;
        if (node->primitive == TN__NODE_VIEW) {
            int last = node->shape.rank - 1;
            while (last > 0 && node->shape.size[last] == 1)
                last--;
            if (last >= 0 && node->with.view.stride[last] != 1)
                return false;
        }
        const tn__node *largest = node->inputs[0];
        for (int i = 1; role == TN__POINTWISE && i < node->input_count; i++)
            largest = node->inputs[i]->count > largest->count ? node->inputs[i] : largest;
        node = largest;
    }
    return true;
}
