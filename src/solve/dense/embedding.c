#include "solve/dense/embedding.h"

#include <tenon/tenon.h>

/* The rows of two tensors in turn, or with `axis` -1 their columns. */
static tn_tensor in_turn(tn_tensor even, tn_tensor odd, int axis) {
    tn_shape shape = tn_shape_of(even);
    axis += shape.rank;
    tn_shape parts = TN_SHAPE(tn__shape_span(&shape, 0, axis + 1), 1, tn__shape_span(&shape, axis + 1, shape.rank));
    shape.size[axis] *= 2;
    return tn__reshaped(tn_concat(TN_TENSORS(tn__reshaped(even, parts), tn__reshaped(odd, parts)), 1), shape);
}

tn_tensor tn__embedded_columns(tn_tensor a) { return in_turn(tn_real(a), tn_imag(a), -2); }

tn_tensor tn__embedded(tn_tensor a) {
    return in_turn(tn__embedded_columns(a), in_turn(tn_negative(tn_imag(a)), tn_real(a), -2), -1);
}

tn_tensor tn__from_embedding(tn_tensor t, int64_t columns) {
    tn_shape shape = tn_shape_of(t);
    tn__layout part = tn__layout_part(&shape, 0, 0, shape.size[0]);
    int last = shape.rank - 1;
    int64_t width = shape.size[last];
    part.shape.size[last - 1] /= 2, part.stride[last - 1] *= 2;
    part.shape.size[last] = columns, part.stride[last] = columns == width ? 1 : 2;
    tn_tensor real = tn__view(t, &part);
    part.offset += tn_count(t) ? width : 0;
    return tn_complex(real, tn__view(t, &part));
}

tn_tensor tn__adjoint(tn_tensor a) { return tn_conj(tn_swapaxes(a, -1, -2)); }

tn_tensor tn__lower_half(tn_tensor a) {
    return tn__holds_complex(a) ? tn_complex(tn_tril(tn_real(a), 0), tn_tril(tn_imag(a), -1)) : tn_tril(a, 0);
}

tn_tensor tn__hermitian(tn_tensor a) {
    return tn__holds_complex(a) ? tn_add(tn__lower_half(a), tn__adjoint(tn_tril(a, -1))) : tn_symmetric(a, TN_LOWER);
}
