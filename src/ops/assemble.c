/* NumPy's ways of putting vectors and matrices side by side, and of spreading vectors over a grid. */
#include "base/memory.h"
#include "ops/composite.h"
#include <tenon/shape.h>

/* Brings each tensor to at least `rank` axes, with its elements on axis `along`, and joins them. */
static tn_tensor joined(size_t n, const tn_tensor *tensors, int rank, int along, int axis) {
    if (n == 0 || !tensors)
        return tn_concat(n, tensors, axis);
    tn_tensor *parts = tn__allocate(n, sizeof *parts);
    if (!parts)
        return tn__failed(tn__out_of_memory());
    for (size_t i = 0; i < n; i++) {
        bool is_flat = tn_shape_of(tensors[i]).rank < rank;
        parts[i] = is_flat ? tn_reshape(tensors[i], tn__shape_along(rank, along, tn_count(tensors[i]))) : tensors[i];
    }
    tn_tensor result = tn_concat(n, parts, axis);
    tn__free(parts);
    return result;
}

tn_tensor tn_hstack(size_t n, const tn_tensor *tensors) {
    tn__enter_locked(__func__);
    return tn__leave(joined(n, tensors, 1, 0, n && tensors && tn_shape_of(tensors[0]).rank > 1));
}

tn_tensor tn_vstack(size_t n, const tn_tensor *tensors) {
    tn__enter_locked(__func__);
    return tn__leave(joined(n, tensors, 2, 1, 0));
}

tn_tensor tn_column_stack(size_t n, const tn_tensor *tensors) {
    tn__enter_locked(__func__);
    return tn__leave(joined(n, tensors, 2, 0, 1));
}

static tn_status spread_over_grid(size_t n, const tn_tensor *vectors, tn_indexing indexing, tn_tensor *grids) {
    if (n && (!vectors || !grids))
        return tn__raise(TN_ERR_ARGUMENT, "a list of tensors is NULL");
    if (indexing != TN_INDEXING_XY && indexing != TN_INDEXING_IJ)
        return tn__raise(TN_ERR_ARGUMENT, "%d is neither TN_INDEXING_XY nor TN_INDEXING_IJ", (int)indexing);
    if (n > TN_MAX_RANK)
        return tn__raise(TN_ERR_SHAPE, "a grid has at most %d axes", TN_MAX_RANK);
    tn_shape shape = {.rank = (int)n};
    int axis_of[TN_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        axis_of[i] = indexing == TN_INDEXING_XY && n > 1 && i < 2 ? 1 - i : i;
        tn__tensor_info info;
        if (!tn__inspect_tensor(vectors[i], &info))
            return tn__frame_status();
        shape.size[axis_of[i]] = info.count;
    }
    for (int i = 0; i < shape.rank; i++)
        grids[i] = tn__broadcast(
            tn_reshape(vectors[i], tn__shape_along(shape.rank, axis_of[i], shape.size[axis_of[i]])), shape);
    return TN_OK;
}

tn_status tn_meshgrid(size_t n, const tn_tensor *vectors, tn_indexing indexing, tn_tensor *grids) {
    tn__enter_locked(__func__);
    return tn__leave_many(spread_over_grid(n, vectors, indexing, grids), grids ? n : 0, grids);
}
