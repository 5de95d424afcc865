#include "nn/layer.h"

#include <tenon/layers.h>

tn_tensor tn_prelu(tn_tensor x, tn_tensor weight) {
    tn__enter_locked(__func__);
    tn__tensor_info input, slopes;
    if (!tn__inspect_floats(x, "the input", &input) || !tn__inspect_floats(weight, "the weight", &slopes))
        return tn__leave(TN_NONE);
    int64_t channels = input.shape.rank < 2 ? 1 : input.shape.size[1];
    if (slopes.shape.rank > 1 || (slopes.count != 1 && slopes.count != channels))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the weight %s has neither one element nor one for each channel of %s",
                                  tn__tensor_label(&slopes).text, tn__tensor_label(&input).text));
    weight = tn__in_shape(weight, slopes.count == 1 ? TN_SCALAR : tn__shape_along(input.shape.rank, 1, channels));
    return tn__leave(tn__apply(TN__FN_LEAKY_RELU, x, weight));
}
