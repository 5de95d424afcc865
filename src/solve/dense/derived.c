/* Functions of a matrix that come down to its factorisations. */
#include "ops/rows.h"
#include "solve/dense/batch.h"
#include <float.h>
#include <math.h>
#include <tenon/tenon.h>

static tn_tensor identity_like(tn_tensor a, int64_t order) {
    return tn_eye(tn_device_of(a), tn_dtype_of(a), order, order, 0);
}

/* From the shorter side, so that the identity is small. */
tn_tensor tn_pinv(tn_tensor a) {
    tn__enter(__func__);
    a = tn__batch_operand(a, false);
    if (tn__frame_status() != TN_OK)
        return tn__leave(a);
    if (tn_size(a, -2) <= tn_size(a, -1))
        return tn__leave(tn_lstsq(a, identity_like(a, tn_size(a, -2))));
    return tn__leave(tn_swapaxes(tn_lstsq(tn_swapaxes(a, -1, -2), identity_like(a, tn_size(a, -1))), -1, -2));
}

static tn_tensor singular_values(tn_tensor a) {
    tn_tensor values;
    tn_svd(a, NULL, &values, NULL);
    return values;
}

tn_tensor tn_matrix_rank(tn_tensor a) {
    tn__enter(__func__);
    tn_tensor values = singular_values(a), largest = tn_norm(values, TN_KEEP_AXES(-1), (double)INFINITY);
    double cutoff =
        (double)tn__max(tn_size(a, -2), tn_size(a, -1)) * (tn_dtype_of(values) == TN_F64 ? DBL_EPSILON : FLT_EPSILON);
    return tn__leave(tn_count_nonzero(tn_greater(values, tn_mul(largest, tn_num(cutoff))), TN_AXES(-1)));
}

static tn_tensor raised(tn_tensor a, uint64_t power) {
    if (power == 1)
        return a;
    tn_tensor even = raised(tn_matmul(a, a), power / 2);
    return power % 2 ? tn_matmul(even, a) : even;
}

tn_tensor tn_matrix_power(tn_tensor a, int64_t power) {
    tn__enter(__func__);
    tn__tensor_info info;
    if (!tn__inspect_matrix(a, true, &info))
        return tn__leave(TN_NONE);
    if (power == 0) /* through `a`, so that it is in the history */
        return tn__leave(tn_where(tn_zeros(info.device, TN_BOOL, TN_SCALAR), a, identity_like(a, tn_size(a, -1))));
    return tn__leave(power < 0 ? raised(tn_inv(a), 0 - (uint64_t)power) : raised(a, (uint64_t)power));
}

/* Checks that `axes` are two, and counts them from the start. */
static bool inspect_matrices(tn_tensor t, tn_axes *axes, tn__rows *r) {
    if (!tn__inspect_rows(t, *axes, r))
        return false;
    int rank = r->info.shape.rank;
    if (axes->count < 0 && rank == 2)
        *axes = (tn_axes){.count = 2, .keep = axes->keep, .axis = {0, 1}};
    if (axes->count != 2)
        return tn__refuse(TN_ERR_UNSUPPORTED, "a matrix has the norms over two axes; a vector norm takes any axes");
    for (int i = 0; i < 2; i++)
        axes->axis[i] = (axes->axis[i] + rank) % rank;
    return true;
}

static tn_tensor singular_values_over(const tn__rows *r, const tn_axes *axes) {
    tn_tensor t = tn_moveaxis(r->t, (int)tn__max(axes->axis[0], axes->axis[1]), -1);
    return singular_values(tn_moveaxis(t, (int)tn__min(axes->axis[0], axes->axis[1]), -2));
}

static tn_tensor as_norm(const tn__rows *r, tn_tensor norms) {
    return tn__reshaped(tn__as(norms, tn__part_type(tn__inexact_type(r->info.type))), r->result);
}

tn_tensor tn_matrix_norm(tn_tensor t, tn_axes axes, double order) {
    tn__enter(__func__);
    tn__rows r;
    double size = fabs(order);
    if (!inspect_matrices(t, &axes, &r))
        return tn__leave(TN_NONE);
    if (size != 1 && size != 2 && size != (double)INFINITY)
        return tn__leave(
            tn__fail(TN_ERR_UNSUPPORTED,
                     "a matrix has the norms 1, 2 and infinity, their negatives, and the Frobenius and nuclear norms"));
    tn_tensor sizes = size == 2 ? singular_values_over(&r, &axes)
                                : tn_norm(tn__wide(t), TN_KEEP_AXES(axes.axis[size == 1 ? 0 : 1]), 1);
    tn_axes among = size == 2 ? TN_AXES(-1) : axes;
    return tn__leave(as_norm(&r, order > 0 ? tn_norm(sizes, among, (double)INFINITY) : tn_min(sizes, among)));
}

tn_tensor tn_nuclear_norm(tn_tensor t, tn_axes axes) {
    tn__enter(__func__);
    tn__rows r;
    return tn__leave(inspect_matrices(t, &axes, &r) ? as_norm(&r, tn_sum(singular_values_over(&r, &axes), TN_AXES(-1)))
                                                    : TN_NONE);
}
