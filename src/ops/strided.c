/* Reading and writing the elements that an offset and strides name. */
#include "ops/strided.h"

#include "ops/composite.h"
#include "plan/mapping.h"
#include <stdlib.h>
#include <tenon/index.h>

tn_status tn__layout_span(const tn__layout *layout, int64_t *first, int64_t *end) {
    TN__TRY(tn__shape_check(&layout->shape));
    *first = *end = 0;
    if (tn__shape_count(&layout->shape) == 0)
        return TN_OK;
    *first = layout->offset;
    *end = layout->offset + 1;
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t steps = layout->shape.size[d] - 1, stride = layout->stride[d];
        if (steps && (stride > TN__MAX_COUNT / steps || stride < -TN__MAX_COUNT / steps))
            return tn__raise(TN_ERR_SHAPE, "the strides reach past any memory");
        *(stride < 0 ? first : end) += steps * stride;
    }
    return *end - *first > TN__MAX_COUNT ? tn__raise(TN_ERR_SHAPE, "the strides reach past any memory") : TN_OK;
}

/* It errs towards no: each stride must step past all the shorter ones. */
bool tn__is_injective(const tn__layout *layout) {
    int order[TN_MAX_RANK], count = tn__layout_order(layout, order);
    int64_t span = 0;
    while (count--) {
        int64_t stride = llabs(layout->stride[order[count]]);
        if (stride <= span)
            return false;
        span += stride * (layout->shape.size[order[count]] - 1);
    }
    return true;
}

/* Checks a layout of the user's, and drops the strides that are never taken. */
static bool find_layout(const tn__tensor_info *info, const tn_shape *shape, const int64_t *strides, int64_t offset,
                        tn__layout *layout) {
    if (!tn__passes(tn__shape_check(shape)))
        return false;
    if (shape->rank && !strides)
        return tn__refuse(TN_ERR_ARGUMENT, "the strides are NULL");
    *layout = tn__layout_dense(shape);
    if (tn__shape_count(shape) == 0)
        return true;
    for (int d = 0; d < shape->rank; d++)
        if (shape->size[d] > 1)
            layout->stride[d] = strides[d];
    int64_t first, end;
    if (!tn__passes(tn__layout_span(layout, &first, &end)))
        return false;
    layout->offset = offset;
    return (offset >= -first && offset <= info->count - end) ||
           tn__refuse(TN_ERR_INDEX, "the offset and the strides reach outside %s", tn__tensor_label(info).text);
}

tn_tensor tn_as_strided(tn_tensor t, tn_shape shape, const int64_t *strides, int64_t offset) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    tn__layout layout;
    bool is_valid = tn__inspect_tensor(t, &info) && find_layout(&info, &shape, strides, offset, &layout);
    return tn__leave(is_valid ? tn__view(t, &layout) : TN_NONE);
}

tn_tensor tn_update_strided(tn_tensor t, tn_shape shape, const int64_t *strides, int64_t offset, tn_tensor value) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    tn__layout layout;
    if (!tn__inspect_tensor(t, &info) || !find_layout(&info, &shape, strides, offset, &layout))
        return tn__leave(TN_NONE);
    if (tn__shape_count(&shape) && !tn__is_injective(&layout))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "each stride must step past all the shorter ones"));
    return tn__leave(tn__update(t, &layout, tn__fitted(value, &info, &shape)));
}
