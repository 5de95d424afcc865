/* Diagonals and triangles. */
#include "ops/composite.h"
#include <inttypes.h>
#include <tenon/matrix.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

/* A diagonal of a dense tensor, as the last axis after those that are not named. */
static tn__layout diagonal_layout(const tn_shape *shape, int64_t offset, int row_axis, int column_axis) {
    tn__layout dense = tn__layout_dense(shape), layout = {0};
    for (int d = 0; d < shape->rank; d++)
        if (d != row_axis && d != column_axis)
            tn__append_strided_axis(&layout, shape->size[d], dense.stride[d]);
    int64_t rows = shape->size[row_axis], columns = shape->size[column_axis], length = 0;
    if (offset > -rows && offset < columns) {
        int64_t row = offset < 0 ? -offset : 0, column = offset > 0 ? offset : 0;
        length = rows - row < columns - column ? rows - row : columns - column;
        layout.offset = row * dense.stride[row_axis] + column * dense.stride[column_axis];
    }
    tn__append_strided_axis(&layout, length, dense.stride[row_axis] + dense.stride[column_axis]);
    return layout;
}

static bool inspect_matrices(tn_tensor t, tn__tensor_info *info) {
    if (!tn__inspect_tensor(t, info))
        return false;
    return info->shape.rank >= 2 ||
           tn__refuse(TN_ERR_SHAPE, "%s has fewer than the two axes of a matrix", tn__tensor_label(info).text);
}

static tn_tensor diagonal(tn_tensor t, int64_t offset, int row_axis, int column_axis) {
    tn__tensor_info info;
    if (!inspect_matrices(t, &info) || !tn__passes(tn__axis(row_axis, info.shape.rank, &row_axis)) ||
        !tn__passes(tn__axis(column_axis, info.shape.rank, &column_axis)))
        return TN_NONE;
    if (row_axis == column_axis)
        return tn__fail(TN_ERR_SHAPE, "axis %d is named twice", row_axis);
    tn__layout layout = diagonal_layout(&info.shape, offset, row_axis, column_axis);
    return tn__view(t, &layout);
}

tn_tensor tn_diagonal(tn_tensor t, int64_t offset, int row_axis, int column_axis) {
    tn__enter_locked(__func__);
    return tn__leave(diagonal(t, offset, row_axis, column_axis));
}

tn_tensor tn_trace(tn_tensor t, int64_t offset, int row_axis, int column_axis) {
    tn__enter_locked(__func__);
    return tn__leave(tn_sum(diagonal(t, offset, row_axis, column_axis), TN_AXES(-1)));
}

static tn_tensor diag_embed(tn_tensor t, int64_t offset) {
    tn__tensor_info info;
    int last = -1;
    if (!tn__inspect_axis(t, &info, &last))
        return TN_NONE;
    if (offset < -TN__MAX_COUNT || offset > TN__MAX_COUNT)
        return tn__fail(TN_ERR_SHAPE, "offset %" PRId64 " makes more than 2^59 elements", offset);
    tn_shape shape = info.shape;
    shape.size[last] += imaxabs(offset);
    if (!tn__append_axis(&shape, shape.size[last]) || !tn__passes(tn__shape_check(&shape)))
        return TN_NONE;
    tn__layout layout = diagonal_layout(&shape, offset, last, last + 1);
    return tn__update(tn__filled(info.device, info.type, shape, 0), &layout, t);
}

tn_tensor tn_diag_embed(tn_tensor t, int64_t offset) {
    tn__enter_locked(__func__);
    return tn__leave(diag_embed(t, offset));
}

tn_tensor tn_diag(tn_tensor t, int64_t offset) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__leave(TN_NONE);
    if (info.shape.rank != 1 && info.shape.rank != 2)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "%s is neither a vector nor a matrix", tn__tensor_label(&info).text));
    return tn__leave(info.shape.rank == 1 ? diag_embed(t, offset) : diagonal(t, offset, 0, 1));
}

static tn_tensor diag_nd(tn_tensor vector, int rank) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(vector, &info))
        return TN_NONE;
    if (info.shape.rank != 1)
        return tn__fail(TN_ERR_SHAPE, "%s is not a vector", tn__tensor_label(&info).text);
    if (rank < 1 || rank > TN_MAX_RANK)
        return tn__fail(TN_ERR_SHAPE, "the rank must be 1 to %d, not %d", TN_MAX_RANK, rank);
    tn_shape shape = {.rank = rank};
    for (int d = 0; d < rank; d++)
        shape.size[d] = info.count;
    if (!tn__passes(tn__shape_check(&shape)))
        return TN_NONE;
    tn__layout dense = tn__layout_dense(&shape), layout = {.shape = info.shape};
    for (int d = 0; d < rank; d++)
        layout.stride[0] += dense.stride[d];
    return tn__update(tn__filled(info.device, info.type, shape, 0), &layout, vector);
}

tn_tensor tn_diag_nd(tn_tensor vector, int rank) {
    tn__enter_locked(__func__);
    return tn__leave(diag_nd(vector, rank));
}

tn_tensor tn__compare_diagonals(tn_device *device, tn_shape matrix, tn__function comparison, int64_t offset) {
    int64_t rows = matrix.size[0], columns = matrix.size[1];
    tn_dtype type = tn__counting_type(rows + columns);
    tn_tensor meeting = tn__coordinates(device, &matrix, 0);
    if (offset)
        meeting = tn_add(meeting, tn_int(tn__max(-rows, tn__min(offset, columns))));
    return tn__apply(comparison, tn__as(tn__coordinates(device, &matrix, 1), type), tn__as(meeting, type));
}

static tn_tensor compare_offsets(const tn__tensor_info *info, tn__function comparison, int64_t offset) {
    return tn__compare_diagonals(info->device, tn_make_shape(2, &info->shape.size[info->shape.rank - 2]), comparison,
                                 offset);
}

static tn_tensor keep_diagonals(tn_tensor t, tn__function comparison, int64_t offset) {
    tn__tensor_info info;
    if (!inspect_matrices(t, &info))
        return TN_NONE;
    return tn_where(compare_offsets(&info, comparison, offset), t, tn__filled(info.device, info.type, TN_SCALAR, 0));
}

tn_tensor tn_tril(tn_tensor t, int64_t offset) {
    tn__enter_locked(__func__);
    return tn__leave(keep_diagonals(t, TN__FN_LESS_EQUAL, offset));
}

tn_tensor tn_triu(tn_tensor t, int64_t offset) {
    tn__enter_locked(__func__);
    return tn__leave(keep_diagonals(t, TN__FN_GREATER_EQUAL, offset));
}

/* A large matrix is copied faster than its elements are tested. */
tn_tensor tn_off_diagonal(tn_tensor t) {
    enum { LARGE = 1 << 16 };
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!inspect_matrices(t, &info))
        return tn__leave(TN_NONE);
    if (tn__shape_span(&info.shape, info.shape.rank - 2, info.shape.rank) <= LARGE)
        return tn__leave(keep_diagonals(t, TN__FN_NOT_EQUAL, 0));
    tn__layout layout = diagonal_layout(&info.shape, 0, info.shape.rank - 2, info.shape.rank - 1);
    return tn__leave(tn__update(t, &layout, tn__filled(info.device, info.type, layout.shape, 0)));
}

static tn_tensor symmetric(tn_tensor t, tn_triangle triangle) {
    tn__tensor_info info;
    if (!inspect_matrices(t, &info))
        return TN_NONE;
    if (triangle != TN_LOWER && triangle != TN_UPPER)
        return tn__fail(TN_ERR_ARGUMENT, "%d is neither TN_LOWER nor TN_UPPER", (int)triangle);
    if (info.shape.size[info.shape.rank - 2] != info.shape.size[info.shape.rank - 1])
        return tn__fail(TN_ERR_SHAPE, "%s is not square", tn__tensor_label(&info).text);
    tn_tensor given = compare_offsets(&info, triangle == TN_UPPER ? TN__FN_GREATER_EQUAL : TN__FN_LESS_EQUAL, 0);
    return tn_where(given, t, tn_swapaxes(t, -2, -1));
}

tn_tensor tn_symmetric(tn_tensor t, tn_triangle triangle) {
    tn__enter_locked(__func__);
    return tn__leave(symmetric(t, triangle));
}
