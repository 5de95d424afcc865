/* Inner, cross and Kronecker products. */
#include "ops/composite.h"
#include <tenon/complex.h>
#include <tenon/product.h>
#include <tenon/reduce.h>

tn_tensor tn_inner(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    bool scales = tn_shape_of(a).rank == 0 || tn_shape_of(b).rank == 0;
    return tn__leave(scales ? tn_mul(a, b) : tn_tensordot(a, b, TN_AXES(-1), TN_AXES(-1)));
}

tn_tensor tn_vdot(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    return tn__leave(tn_matmul(tn_ravel(tn_conj(a)), tn_ravel(b)));
}

/* Whether two tensors of floats have one rank, and one size along `axis`. */
static bool are_aligned_floats(tn_tensor a, tn_tensor b, int axis) {
    int rank = tn_shape_of(a).rank;
    return tn__is_float(tn_dtype_of(a)) && tn__is_float(tn_dtype_of(b)) && tn_shape_of(b).rank == rank &&
           axis >= -rank && axis < rank && tn_size(a, axis) == tn_size(b, axis);
}

tn_tensor tn_vecdot(tn_tensor a, tn_tensor b, int axis) {
    tn__enter_locked(__func__);
    /* The gradient of a sum of products keeps the operands' layout, where that of a matmul would transpose them. */
    if (are_aligned_floats(a, b, axis))
        return tn__leave(tn__as(tn_sum(tn_mul(tn__wide(a), tn__wide(b)), TN_AXES(axis)),
                                tn__promote(tn_dtype_of(a), tn_dtype_of(b))));
    tn_tensor rows = tn_expand_dims(tn_moveaxis(tn_conj(a), axis, -1), TN_AXES(-2));
    tn_tensor columns = tn_expand_dims(tn_moveaxis(b, axis, -1), TN_AXES(-1));
    return tn__leave(tn_squeeze(tn_matmul(rows, columns), TN_AXES(-2, -1)));
}

/* t[..., order], as a gather, which fuses where a roll would be stored. */
static tn_tensor reordered(tn_tensor t, tn_tensor order) {
    int last = tn_shape_of(t).rank - 1;
    return tn__wide(tn__gather(t, tn__reshaped(order, tn__shape_along(last + 1, last, 3)), last));
}

/* The place after each of three, in a circle. */
static tn_tensor following(tn_tensor places) {
    return tn_where(tn_less(places, tn_int(2)), tn_add(places, tn_int(1)), tn_int(0));
}

tn_tensor tn_cross(tn_tensor a, tn_tensor b, int axis) {
    tn__enter_locked(__func__);
    tn_tensor both[] = {a, b};
    for (int i = 0; i < 2; i++) {
        tn__tensor_info info;
        int own = axis;
        if (!tn__inspect_axis(both[i], &info, &own))
            return tn__leave(TN_NONE);
        if (info.shape.size[own] != 3)
            return tn__leave(
                tn__fail(TN_ERR_SHAPE, "axis %d of %s does not have size 3", axis, tn__tensor_label(&info).text));
        both[i] = tn_moveaxis(both[i], own, -1);
    }
    if (!tn__unify(2, both))
        return tn__leave(TN_NONE);
    a = both[0], b = both[1];
    tn_tensor next = following(tn__iota(tn_device_of(a), TN_SHAPE(3))), last = following(next);
    tn_tensor product =
        tn_sub(tn_mul(reordered(a, next), reordered(b, last)), tn_mul(reordered(a, last), reordered(b, next)));
    return tn__leave(tn_moveaxis(tn__as(product, tn_dtype_of(a)), -1, axis));
}

static int64_t size_from_end(const tn_shape *shape, int place) {
    return place <= shape->rank ? shape->size[shape->rank - place] : 1;
}

tn_tensor tn_kron(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    tn__tensor_info info[2];
    if (!tn__inspect_tensor(a, &info[0]) || !tn__inspect_tensor(b, &info[1]))
        return tn__leave(TN_NONE);
    /* The axes of the two take turns, and those of size 1 are left out, since rank is scarce. */
    tn_shape spread[2] = {{0}, {0}};
    tn_shape result = {.rank = info[0].shape.rank > info[1].shape.rank ? info[0].shape.rank : info[1].shape.rank};
    for (int d = 0; d < result.rank; d++) {
        for (int i = 0; i < 2; i++) {
            int64_t size = size_from_end(&info[i].shape, result.rank - d);
            if (size != 1 && !(tn__append_axis(&spread[i], size) && tn__append_axis(&spread[1 - i], 1)))
                return tn__leave(TN_NONE);
        }
    }
    tn_tensor product = tn_mul(tn__reshaped(a, spread[0]), tn__reshaped(b, spread[1]));
    for (int d = 0; d < result.rank && tn__frame_status() == TN_OK; d++)
        result.size[d] =
            size_from_end(&info[0].shape, result.rank - d) * size_from_end(&info[1].shape, result.rank - d);
    return tn__leave(tn__reshaped(product, result));
}
