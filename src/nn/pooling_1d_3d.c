/* Pools over one axis and over three, from those over two. A line is an image of one column. A volume is pooled in its
 * planes, and then along its depth. */
#include "nn/layer.h"

#include <tenon/layers.h>

typedef tn_tensor (*pool_2d)(tn_tensor x, tn_shape kernel, const tn_pool_options *options);

static tn_tensor adaptive_2d(tn_tensor x, tn_shape output_size, const tn_pool_options *unused) {
    (void)unused;
    return tn_adaptive_avg_pool2d(x, output_size);
}

static bool take_input(tn_tensor x, int spatial, tn__tensor_info *info, tn_pool_options *o,
                       const tn_pool_options *given) {
    tn_pool_defaults(o, sizeof *o);
    if (!tn__inspect_floats(x, "the input", info) || !tn__passes(tn__take_options(o, sizeof *o, given)))
        return false;
    return info->shape.rank == spatial + 1 || info->shape.rank == spatial + 2 ||
           tn__refuse(TN_ERR_SHAPE, "the input needs %d or %d axes, but is %s", spatial + 1, spatial + 2,
                      tn__tensor_label(info).text);
}

/* An option for the height alone. TN_SCALAR stays. */
static tn_shape for_height(tn_shape given, const char *role, int64_t for_width) {
    if (given.rank > 1)
        tn__fail(TN_ERR_ARGUMENT, "%s must be one number", role);
    return given.rank == 1 ? TN_SHAPE(given.size[0], for_width) : given;
}

/* Pools along the second last axis. `across` is the kernel's size that leaves the last as it is. */
static tn_tensor pool_columns(pool_2d pool, tn_tensor x, tn_shape kernel, int64_t across, tn_pool_options o) {
    o.stride = for_height(o.stride, "stride", 1);
    o.padding = for_height(o.padding, "padding", 0);
    o.dilation = for_height(o.dilation, "dilation", 1);
    return pool(x, for_height(kernel, "the kernel's size", across), &o);
}

static tn_tensor pool_1d(const char *name, pool_2d pool, tn_tensor x, tn_shape kernel, const tn_pool_options *given) {
    tn__enter_locked(name);
    tn__tensor_info info;
    tn_pool_options o;
    if (!take_input(x, 1, &info, &o, given))
        return tn__leave(TN_NONE);
    return tn__leave(tn_squeeze(pool_columns(pool, tn_expand_dims(x, TN_AXES(-1)), kernel, 1, o), TN_AXES(-1)));
}

static tn_tensor pool_3d(const char *name, pool_2d pool, tn_tensor x, tn_shape kernel, const tn_pool_options *given) {
    tn__enter_locked(name);
    tn__tensor_info info;
    tn_pool_options plane;
    if (!take_input(x, 3, &info, &plane, given))
        return tn__leave(TN_NONE);
    tn_pool_options deep = plane;
    tn_shape depth, shape = info.shape;
    deep.divisor_override = plane.divisor_override != 0;
    if (!tn__split_triple(&kernel, "the kernel's size", &depth, &kernel) ||
        !tn__split_triple(&plane.stride, "stride", &deep.stride, &plane.stride) ||
        !tn__split_triple(&plane.padding, "padding", &deep.padding, &plane.padding) ||
        !tn__split_triple(&plane.dilation, "dilation", &deep.dilation, &plane.dilation))
        return tn__leave(TN_NONE);
    int64_t *size = shape.size + shape.rank - 4, batch = tn__shape_span(&shape, 0, shape.rank - 4);
    x = pool(tn_reshape(tn__wide(x), TN_SHAPE(batch, size[0] * size[1], size[2], size[3])), kernel, &plane);
    size[2] = tn_size(x, 2), size[3] = tn_size(x, 3);
    int64_t pixels = size[2] * size[3];
    x = pool_columns(pool, tn_reshape(x, TN_SHAPE(batch, size[0], size[1], pixels)), depth,
                     pool == adaptive_2d ? pixels : 1, deep);
    size[1] = tn_size(x, 2);
    return tn__leave(tn__as(tn_reshape(x, shape), info.type));
}

tn_tensor tn_max_pool1d(tn_tensor x, tn_shape kernel) { return tn_max_pool1d_with(x, kernel, NULL); }

tn_tensor tn_max_pool1d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return pool_1d("tn_max_pool1d", tn_max_pool2d_with, x, kernel, options);
}

tn_tensor tn_max_pool3d(tn_tensor x, tn_shape kernel) { return tn_max_pool3d_with(x, kernel, NULL); }

tn_tensor tn_max_pool3d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return pool_3d("tn_max_pool3d", tn_max_pool2d_with, x, kernel, options);
}

tn_tensor tn_avg_pool1d(tn_tensor x, tn_shape kernel) { return tn_avg_pool1d_with(x, kernel, NULL); }

tn_tensor tn_avg_pool1d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return pool_1d("tn_avg_pool1d", tn_avg_pool2d_with, x, kernel, options);
}

tn_tensor tn_avg_pool3d(tn_tensor x, tn_shape kernel) { return tn_avg_pool3d_with(x, kernel, NULL); }

tn_tensor tn_avg_pool3d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return pool_3d("tn_avg_pool3d", tn_avg_pool2d_with, x, kernel, options);
}

tn_tensor tn_adaptive_avg_pool1d(tn_tensor x, tn_shape output_size) {
    return pool_1d(__func__, adaptive_2d, x, output_size, NULL);
}

tn_tensor tn_adaptive_avg_pool3d(tn_tensor x, tn_shape output_size) {
    return pool_3d(__func__, adaptive_2d, x, output_size, NULL);
}
