#include "sparse/arrays.h"

#include "base/dtype.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

tn_tensor tn__stored(tn_tensor t) {
    t = tn_detach(t);
    tn_eval(1, &t);
    return t;
}

tn_tensor tn__index_tensor(tn_device *device, const int64_t *indices, int64_t count) {
    return tn_from(device, TN_I64, TN_SHAPE(count), indices);
}

/* Conversions between the float types happen on the host, since a device may lack f64. */
tn_tensor tn__real_tensor(tn_device *device, tn_dtype type, tn_shape shape, const double *reals) {
    if (type == TN_F64)
        return tn_from(device, type, shape, reals);
    size_t count = (size_t)tn__shape_count(&shape);
    float *singles = tn__allocate(count, sizeof *singles);
    if (!singles)
        return tn__failed(tn__out_of_memory());
    for (size_t k = 0; k < count; k++)
        singles[k] = (float)reals[k];
    tn_tensor t = tn_from(device, type, shape, singles);
    tn__free(singles);
    return t;
}

tn_status tn__read_reals(tn_tensor t, double **reals) {
    tn__tensor_info info;
    *reals = NULL;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    size_t count = (size_t)info.count;
    *reals = tn__allocate(count, sizeof **reals);
    if (!*reals)
        return tn__out_of_memory();
    if (info.type == TN_F64)
        return tn_read(t, *reals, count * sizeof **reals);
    TN__TRY(tn_read(tn_cast(t, TN_F32), *reals, count * sizeof(float)));
    /* Widening from the end overwrites only what has been read. */
    for (size_t k = count; k-- > 0;) {
        float single;
        memcpy(&single, (char *)*reals + k * sizeof single, sizeof single);
        (*reals)[k] = single;
    }
    return TN_OK;
}

tn_status tn__check_indices(tn_tensor t, const char *what, int64_t count) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    if (!tn__is_integer(info.type))
        return tn__raise(TN_ERR_TYPE, "%s must be integers, but are %s", what, tn__tensor_label(&info).text);
    if (info.shape.rank != 1 || info.count != count)
        return tn__raise(TN_ERR_SHAPE, "%s must be a vector of %" PRId64 ", but are %s", what, count,
                         tn__tensor_label(&info).text);
    return TN_OK;
}

tn_status tn__read_indices(tn_tensor t, const char *what, int64_t count, int64_t **indices) {
    *indices = NULL;
    TN__TRY(tn__check_indices(t, what, count));
    *indices = tn__allocate((size_t)count, sizeof **indices);
    if (!*indices)
        return tn__out_of_memory();
    return tn_read(tn_cast(t, TN_I64), *indices, (size_t)count * sizeof **indices);
}
