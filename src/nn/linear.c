#include "nn/layer.h"

#include <tenon/layers.h>
#include <tenon/product.h>
#include <tenon/shape.h>

tn_tensor tn_linear(tn_tensor x, tn_tensor weight, tn_tensor bias) {
    tn__enter_locked(__func__);
    tn__tensor_info input, matrix, offset;
    if (!tn__inspect_floats(x, "the input", &input) || !tn__inspect_floats(weight, "the weight", &matrix))
        return tn__leave(TN_NONE);
    int last = input.shape.rank - 1, outputs = matrix.shape.rank - 1;
    if (last < 0 || outputs < 0 || outputs > 1 || input.shape.size[last] != matrix.shape.size[outputs])
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the input %s and the weight %s are not [..., in] and [out, in]",
                                  tn__tensor_label(&input).text, tn__tensor_label(&matrix).text));
    if (tn__is_none(bias))
        return tn__leave(tn_matmul(x, tn_transpose(weight)));

    tn_tensor product = tn__wide_matmul(x, tn_transpose(weight));
    tn_shape shape = tn_shape_of(product);
    if (tn__frame_status() != TN_OK || !tn__inspect_floats(bias, "the bias", &offset))
        return tn__leave(TN_NONE);
    if (!tn__broadcasts_to(&offset.shape, &shape))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the bias %s does not fit the weight %s",
                                  tn__tensor_label(&offset).text, tn__tensor_label(&matrix).text));
    return tn__leave(tn__as(tn_add(product, bias), tn__promote(tn__promote(input.type, matrix.type), offset.type)));
}
