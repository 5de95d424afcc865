#include "nn/layer.h"

#include <tenon/layers.h>

tn_tensor tn_dropout(tn_tensor x, double p, bool training, tn_rng *rng) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_floats(x, "the input", &info))
        return tn__leave(TN_NONE);
    if (!(p >= 0 && p <= 1))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the probability of dropout must be from 0 to 1, but is %g", p));
    if (!training || p == 0)
        return tn__leave(x);
    tn_tensor kept = tn_greater_equal(tn_uniform(info.device, TN_F32, info.shape, 0, 1, rng), tn_num(p));
    tn_tensor factor = tn_mul(tn_cast(kept, tn__widened(info.type)), tn_num(p == 1 ? 0 : 1 / (1 - p)));
    return tn__leave(tn__as(tn_mul(x, factor), info.type));
}
