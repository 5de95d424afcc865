/* Window i holds element p if -count < p * count - i * size < size. That reads the same with the two roles swapped, so
 * the gradient of the windows' sums is such a sum too. */
#include "nn/adaptive.h"

#include "ops/formula.h"
#include "runtime/trace.h"
enum { TAP_AXIS = 2 };

/* Where each window starts, or with `is_end` ends, as [count, 1, 1]. Small quotients lie far enough from the next whole
 * number for a product in f32 to find them, and that is cheap enough to be part of its reader. */
static tn_tensor bounds(tn_device *device, int64_t size, int64_t count, bool is_end) {
    enum { SMALL = 1 << 20 };
    tn_tensor window = tn__iota(device, TN_SHAPE(count, 1, 1));
    int64_t lead = is_end ? size + count - 1 : 0;
    if (size > SMALL / count)
        return tn_floor_divide(tn_add(tn_mul(window, tn_int(size)), tn_int(lead)), tn_int(count));
    double step = (double)size / (double)count, first = ((double)lead + 0.5) / (double)count;
    return tn_floor(tn_add(tn_mul(tn_cast(window, TN_F32), tn_num(step)), tn_num(first)));
}

/* Both of these give the windows as [outer, count, taps, inner], with zeros in the spare taps. */
static tn_tensor gathered(tn_tensor lines, const tn__tensor_info *info, int64_t count) {
    int64_t size = info->shape.size[1], taps = tn__ceil_div(size, count) + 1;
    tn_tensor position = tn_add(bounds(info->device, size, count, false), tn__iota(info->device, TN_SHAPE(taps, 1)));
    position = tn_where(tn_less(position, bounds(info->device, size, count, true)), position, tn_int(-1));
    position = tn__as(position, TN_I64);
    return tn__reshaped(tn__gather(lines, tn__reshaped(position, TN_SHAPE(1, count * taps, 1)), 1),
                        TN_SHAPE(info->shape.size[0], count, taps, info->shape.size[2]));
}

/* Each lies within a window at the whole stride below theirs, if that is longer by the `rest` which those leave. */
static tn_tensor viewed(tn_tensor lines, const tn__tensor_info *info, int64_t count) {
    int64_t size = info->shape.size[1], inner = info->shape.size[2], stride = size / count, rest = size % count;
    tn__layout layout = {.shape = TN_SHAPE(info->shape.size[0], count, stride + rest, inner),
                         .stride = {size * inner, stride * inner, inner, 1}};
    if (rest == 0)
        return tn__view(lines, &layout);
    tn_dtype type = tn__counting_type(2 * size * count);
    tn_tensor window = tn__as(tn__coordinates(info->device, &layout.shape, 1), type);
    tn_tensor tap = tn__as(tn__coordinates(info->device, &layout.shape, TAP_AXIS), type);
    tn_tensor place = tn_sub(tn_mul(tap, tn_int(count)), tn_mul(window, tn_int(rest)));
    tn_tensor is_held = tn_logical_and(tn_greater(place, tn_int(-count)), tn_less(place, tn_int(size)));
    return tn_where(tn__recomputed(is_held), tn__view(lines, &layout), tn_int(0));
}

static tn_tensor window_sums(tn_tensor lines, int64_t count);

static tn_tensor sums_gradient(size_t which, tn_tensor cotangent, tn_tensor sums, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)which, (void)sums, (void)n, (void)user;
    tn_shape shape = tn_shape_of(inputs[0]);
    cotangent = tn__reshaped(cotangent, TN_SHAPE(shape.size[0], tn_size(cotangent, 1), shape.size[2]));
    return tn__reshaped(window_sums(cotangent, shape.size[1]), shape);
}

/* As [outer, count, 1, inner]. A view needs no indices, and is taken unless most of it would be spare. */
static tn_tensor window_sums(tn_tensor lines, int64_t count) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(lines, &info))
        return TN_NONE;
    int64_t size = info.shape.size[1];
    tn_tensor windows = (size % count <= size / count ? viewed : gathered)(lines, &info, count);
    return tn__with_gradient(tn__reduce(windows, TN__SUM, 1 << TAP_AXIS), 1, &lines, sums_gradient);
}

/* The setting is the number of windows. */
static tn_tensor means(size_t n, const tn_tensor *inputs, const double *settings) {
    (void)n;
    tn_tensor lines = inputs[0];
    tn_device *device = tn_device_of(lines);
    int64_t size = tn_size(lines, 1), count = (int64_t)settings[0];
    tn_tensor length = size % count == 0
                           ? tn_int(size / count)
                           : tn_sub(bounds(device, size, count, true), bounds(device, size, count, false));
    return tn_div(window_sums(lines, count), length);
}

tn_tensor tn__adaptive_means(tn_tensor lines, int64_t count) {
    if (tn_size(lines, 1) == count || tn__frame_status() != TN_OK)
        return lines;
    return tn__traced(means, 1, &lines, (double[TN__SETTINGS]){(double)count});
}
