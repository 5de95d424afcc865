#include "nn/layer.h"

#include <inttypes.h>
#include <tenon/shape.h>

enum { LARGEST_STEP = 1 << 24 };

bool tn__inspect_floats(tn_tensor t, const char *role, tn__tensor_info *info) {
    if (!tn__inspect_tensor(t, info))
        return false;
    return tn__is_float(info->type) ||
           tn__refuse(TN_ERR_TYPE, "%s must hold floats, but is %s", role, tn__tensor_label(info).text);
}

bool tn__check_optional(tn_tensor t, const char *role, const tn_shape *shape) {
    tn__tensor_info info;
    if (tn__is_none(t))
        return true;
    if (!tn__inspect_floats(t, role, &info))
        return false;
    return tn__shape_equal(&info.shape, shape) || tn__refuse(TN_ERR_SHAPE, "%s must have shape %s, but is %s", role,
                                                             tn__shape_label(shape).text, tn__tensor_label(&info).text);
}

bool tn__take_pair(const tn_shape *given, const char *role, int count, int64_t least, int64_t pair[2]) {
    if (given->rank != 1 && given->rank != count)
        return tn__refuse(TN_ERR_ARGUMENT, "%s must be one number%s", role, count == 2 ? " or two" : "");
    for (int d = 0; d < count; d++) {
        int64_t value = given->size[given->rank == 1 ? 0 : d];
        if (value < least || value > LARGEST_STEP)
            return tn__refuse(TN_ERR_ARGUMENT, "%s must be from %" PRId64 " to %d, but is %" PRId64, role, least,
                              LARGEST_STEP, value);
        pair[2 - count + d] = value;
    }
    return true;
}

bool tn__split_triple(const tn_shape *given, const char *role, tn_shape *depth, tn_shape *plane) {
    tn_shape all = *given;
    *depth = all.rank == 3 ? TN_SHAPE(all.size[0]) : all;
    *plane = all.rank == 3 ? TN_SHAPE(all.size[1], all.size[2]) : all;
    return all.rank <= 1 || all.rank == 3 || tn__refuse(TN_ERR_ARGUMENT, "%s must be one number or three", role);
}

tn_tensor tn__in_shape(tn_tensor t, tn_shape shape) {
    tn_shape own = tn_shape_of(t);
    return tn__shape_equal(&own, &shape) ? t : tn__reshaped(t, shape);
}

tn_tensor tn__channels_last(tn_tensor t) { return tn_permute(t, TN_AXES(0, 2, 3, 1)); }
tn_tensor tn__channels_first(tn_tensor t) { return tn_permute(t, TN_AXES(0, 3, 1, 2)); }
