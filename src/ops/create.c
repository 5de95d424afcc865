/* Constants and sequences. */
#include "ops/composite.h"
#include <inttypes.h>
#include <math.h>
#include <tenon/create.h>

/* Checks a number that the user gives for an element of `type`. */
static bool check_element(tn_dtype type, double value) {
    if (tn__is_inexact(type))
        return true;
    if (!tn__is_whole(value))
        return tn__refuse(TN_ERR_ARGUMENT, "%s needs a whole number below 2^53, not %g", tn_dtype_name(type), value);
    return tn__holds(type, (int64_t)value) ||
           tn__refuse(TN_ERR_ARGUMENT, "%.0f does not fit in %s", value, tn_dtype_name(type));
}

static tn_tensor full(const char *operation, tn_device *dev, tn_dtype type, tn_shape shape, double value) {
    tn__enter_locked(operation);
    bool valid = tn__check_new(type, &shape) && check_element(type, value);
    return tn__leave(valid ? tn__filled(dev, type, shape, value) : TN_NONE);
}

static tn_tensor full_like(const char *operation, tn_tensor t, double value) {
    tn__enter_locked(operation);
    tn__tensor_info info;
    bool valid = tn__inspect_tensor(t, &info) && check_element(info.type, value);
    return tn__leave(valid ? tn__filled(info.device, info.type, info.shape, value) : TN_NONE);
}

tn_tensor tn_zeros(tn_device *dev, tn_dtype type, tn_shape shape) { return full(__func__, dev, type, shape, 0); }
tn_tensor tn_ones(tn_device *dev, tn_dtype type, tn_shape shape) { return full(__func__, dev, type, shape, 1); }
tn_tensor tn_full(tn_device *dev, tn_dtype type, tn_shape shape, double value) {
    return full(__func__, dev, type, shape, value);
}

tn_tensor tn_zeros_like(tn_tensor t) { return full_like(__func__, t, 0); }
tn_tensor tn_ones_like(tn_tensor t) { return full_like(__func__, t, 1); }
tn_tensor tn_full_like(tn_tensor t, double value) { return full_like(__func__, t, value); }

/* start + positions * step, in the type that `type` computes in. */
static tn_tensor float_steps(tn_tensor positions, tn_dtype type, double start, double step) {
    return tn_add(tn_mul(tn__as(positions, tn__widened(type)), tn_num(step)), tn_num(start));
}

static tn_tensor integer_steps(tn_device *dev, tn_dtype type, double start, double stop, double step) {
    if (!check_element(TN_I64, start) || !check_element(TN_I64, step) || !check_element(TN_I64, trunc(stop)))
        return TN_NONE;
    int64_t first = (int64_t)start, stride = (int64_t)step;
    int64_t distance = stride > 0 ? (int64_t)ceil(stop) - first : first - (int64_t)floor(stop);
    int64_t count = distance > 0 ? (distance - 1) / imaxabs(stride) + 1 : 0;
    if (count && (!check_element(type, start) || !check_element(type, (double)(first + (count - 1) * stride))))
        return TN_NONE;
    tn_tensor steps = tn__iota(dev, TN_SHAPE(count));
    if (stride != 1)
        steps = tn_mul(steps, tn_int(stride));
    return tn__as(first ? tn_add(steps, tn_int(first)) : steps, type);
}

static tn_tensor arange(tn_device *dev, tn_dtype type, double start, double stop, double step) {
    if (!tn__check_new(type, &(tn_shape){0}))
        return TN_NONE;
    if (!isfinite(start) || !isfinite(stop) || !isfinite(step) || step == 0)
        return tn__fail(TN_ERR_ARGUMENT, "cannot count from %g to %g in steps of %g", start, stop, step);
    if (!tn__is_inexact(type))
        return integer_steps(dev, type, start, stop, step);
    double count = fmax(ceil((stop - start) / step), 0);
    if (count > (double)TN__MAX_COUNT)
        return tn__fail(TN_ERR_SHAPE, "from %g to %g in steps of %g is more than 2^59 elements", start, stop, step);
    return tn_cast(float_steps(tn__iota(dev, TN_SHAPE((int64_t)count)), type, start, step), type);
}

tn_tensor tn_arange(tn_device *dev, tn_dtype type, double start, double stop, double step) {
    tn__enter_locked(__func__);
    return tn__leave(arange(dev, type, start, stop, step));
}

static tn_tensor linspace(tn_device *dev, tn_dtype type, double start, double stop, int64_t count) {
    tn_shape shape = TN_SHAPE(count);
    if (!tn__check_new(type, &shape))
        return TN_NONE;
    if (!tn__is_inexact(type))
        return tn__fail(TN_ERR_TYPE, "the type must be a float, not %s", tn_dtype_name(type));
    if (!isfinite(stop - start))
        return tn__fail(TN_ERR_ARGUMENT, "the distance from %g to %g is not finite", start, stop);
    if (count < 2)
        return tn__filled(dev, type, shape, start);
    /* Each half counts from its own end, so that both ends are exact. */
    double step = (stop - start) / (double)(count - 1);
    tn_tensor up = tn__as(tn__iota(dev, shape), tn__counting_type(count)), down = tn_sub(tn_int(count - 1), up);
    tn_tensor values =
        tn_where(tn_less(up, down), float_steps(up, type, start, step), float_steps(down, type, stop, -step));
    return tn__as(values, type);
}

tn_tensor tn_linspace(tn_device *dev, tn_dtype type, double start, double stop, int64_t count) {
    tn__enter_locked(__func__);
    return tn__leave(linspace(dev, type, start, stop, count));
}

tn_tensor tn_eye(tn_device *dev, tn_dtype type, int64_t rows, int64_t columns, int64_t offset) {
    tn__enter_locked(__func__);
    tn_shape shape = TN_SHAPE(rows, columns);
    if (!tn__check_new(type, &shape))
        return tn__leave(TN_NONE);
    return tn__leave(tn_cast(tn__compare_diagonals(dev, shape, TN__FN_EQUAL, offset), type));
}

static tn_tensor one_hot(tn_tensor labels, int64_t classes, tn_dtype type) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(labels, &info) || !tn__inspect_indices(labels, &info))
        return TN_NONE;
    if (classes < 1)
        return tn__fail(TN_ERR_ARGUMENT, "there must be at least one class, not %" PRId64, classes);
    if (!tn__append_axis(&info.shape, 1) || !tn__check_new(type, &info.shape))
        return TN_NONE;
    tn_tensor column = tn__checked_index(tn__reshaped(labels, info.shape), classes, false);
    tn_dtype counting = tn__counting_type(classes);
    return tn_cast(tn_equal(tn__as(column, counting), tn__as(tn__iota(info.device, TN_SHAPE(classes)), counting)),
                   type);
}

tn_tensor tn_one_hot(tn_tensor labels, int64_t classes, tn_dtype type) {
    tn__enter_locked(__func__);
    return tn__leave(one_hot(labels, classes, type));
}
