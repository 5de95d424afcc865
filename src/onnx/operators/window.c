/* Convolutions and pools. */
#include "onnx/operator.h"

#include <inttypes.h>

enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };
enum { LARGEST = 1 << 24 }; /* of a kernel, a stride or a padding, so that no product overflows */

/* Each list has one number for each axis after the channels. */
typedef struct windows {
    int spatial, auto_pad;
    tn_shape sizes, taps, stride, dilation, before, after;
} windows;

static bool check_range(const tn_shape *list, const char *name, int64_t least, int64_t most) {
    for (int d = 0; d < list->rank; d++)
        if (list->size[d] < least || list->size[d] > most)
            return tn__refuse(TN_ERR_SHAPE, "its %s must be from %" PRId64 " to %" PRId64 ", but one is %" PRId64, name,
                              least, most, list->size[d]);
    return true;
}

/* An attribute's `count` numbers, which by default are all `least`. */
static tn_shape list_of(const tn__call *c, const char *name, int count, int64_t least) {
    tn__integers given = tn__op_integers(c, name, TN__NO_INPUT);
    if (given.count && given.count != (size_t)count)
        tn__fail(TN_ERR_SHAPE, "its %s must be %d numbers, but are %zu", name, count, given.count);
    tn_shape list = {.rank = count};
    for (int d = 0; d < count; d++)
        list.size[d] = given.count == (size_t)count ? given.at[d] : least;
    check_range(&list, name, least, LARGEST);
    return list;
}

static int64_t span(const windows *w, int d) { return w->dilation.size[d] * (w->taps.size[d] - 1) + 1; }

static void share_padding(windows *w, int d, int64_t total) {
    w->before.size[d] = w->auto_pad == SAME_UPPER ? total / 2 : total - total / 2;
    w->after.size[d] = total - w->before.size[d];
}

/* The kernel's size is that of `weight`, unless that is TN_NONE. */
static bool read_windows(const tn__call *c, tn_tensor weight, windows *w) {
    tn_shape x = tn__op_shape(c, 0), filters = tn__is_none(weight) ? x : tn_shape_of(weight);
    int n = w->spatial = x.rank - 2;
    if (n < 1 || n > 3 || filters.rank != x.rank)
        return tn__refuse(TN_ERR_SHAPE, "its input needs 3 to 5 axes, and its weight as many");
    w->auto_pad = tn__op_choice(c, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    w->sizes = tn_make_shape((size_t)n, x.size + 2);
    w->taps = tn__is_none(weight) ? list_of(c, "kernel_shape", n, 1) : tn_make_shape((size_t)n, filters.size + 2);
    w->stride = list_of(c, "strides", n, 1), w->dilation = list_of(c, "dilations", n, 1);
    tn_shape pads = w->auto_pad == EXPLICIT ? list_of(c, "pads", 2 * n, 0) : (tn_shape){0};
    w->before = tn_make_shape((size_t)n, pads.size), w->after = tn_make_shape((size_t)n, pads.size + n);
    if (tn__op_failed() || !check_range(&w->taps, "kernel's sizes", 1, LARGEST) ||
        !check_range(&w->sizes, "input's sizes", 1, INT32_MAX))
        return false;
    for (int d = 0; d < n && w->auto_pad >= SAME_UPPER; d++) {
        int64_t size = w->sizes.size[d], stride = w->stride.size[d];
        share_padding(w, d, tn__max((tn__ceil_div(size, stride) - 1) * stride + span(w, d) - size, 0));
    }
    return true;
}

static tn_conv_options conv_options(const tn__call *c, const windows *w) {
    tn_conv_options o;
    tn_conv_defaults(&o, sizeof o);
    o.stride = w->stride, o.dilation = w->dilation, o.padding = w->before, o.padding_after = w->after;
    o.groups = tn__op_integer(c, "group", 1);
    return o;
}

tn_tensor tn__op_convolve(const tn__call *c, tn_tensor x, tn_tensor weight, tn_tensor bias) {
    windows w;
    if (!read_windows(c, weight, &w))
        return TN_NONE;
    tn_conv_options o = conv_options(c, &w);
    return (w.spatial == 1 ? tn_conv1d_with : w.spatial == 2 ? tn_conv2d_with : tn_conv3d_with)(x, weight, bias, &o);
}

static tn_tensor convolution(const tn__call *c) {
    return tn__op_convolve(c, tn__op_input(c, 0), tn__op_filters(c, 1), tn__op_optional(c, 2));
}

static tn_tensor transposed_convolution(const tn__call *c) {
    tn_tensor weight = tn__op_filters(c, 1);
    windows w;
    if (!read_windows(c, weight, &w))
        return TN_NONE;
    bool has_shape = tn__op_attribute(c, "output_shape");
    tn_shape extra = list_of(c, "output_padding", w.spatial, 0), wanted = list_of(c, "output_shape", w.spatial, 1);
    for (int d = 0; d < w.spatial && (has_shape || w.auto_pad >= SAME_UPPER) && !tn__op_failed(); d++) {
        int64_t size = w.sizes.size[d], stride = w.stride.size[d];
        int64_t surplus =
            (size - 1) * stride + span(&w, d) + extra.size[d] - (has_shape ? wanted.size[d] : size * stride);
        extra.size[d] -= tn__min(surplus, 0);
        share_padding(&w, d, tn__max(surplus, 0));
    }
    tn_conv_options o = conv_options(c, &w);
    o.output_padding = extra;
    return (w.spatial == 1   ? tn_conv_transpose1d_with
            : w.spatial == 2 ? tn_conv_transpose2d_with
                             : tn_conv_transpose3d_with)(tn__op_input(c, 0), weight, tn__op_optional(c, 2), &o);
}

enum { MAX, AVERAGE, POWER };

/* The windows of a pool along an axis: the position of each tap as [count, taps]. */
static tn_tensor tap_positions(const tn__call *c, const windows *w, int d) {
    int64_t size = w->sizes.size[d], stride = w->stride.size[d], before = w->before.size[d];
    bool rounds_up = w->auto_pad == EXPLICIT && tn__op_integer(c, "ceil_mode", 0);
    int64_t room = size + before + w->after.size[d] - span(w, d) + (rounds_up ? stride - 1 : 0),
            count = room / stride + 1;
    if (room < 0)
        return tn__fail(TN_ERR_SHAPE, "its kernel is larger than its padded input");
    count -= rounds_up && (count - 1) * stride >= size + before;
    tn_tensor starts = tn_sub(tn_mul(tn__iota(c->device, TN_SHAPE(count, 1)), tn_int(stride)), tn_int(before));
    return tn_add(starts, tn_mul(tn__iota(c->device, TN_SHAPE(w->taps.size[d])), tn_int(w->dilation.size[d])));
}

static tn_tensor between(tn_tensor positions, int64_t start, int64_t end) {
    return tn_logical_and(tn_greater_equal(positions, tn_int(start)), tn_less(positions, tn_int(end)));
}

/* Each element's position in the whole input. In column-major order only the axes after the channels are reversed. */
static tn_tensor element_positions(const tn__call *c, const windows *w) {
    tn_shape shape = tn__op_shape(c, 0);
    if (!tn__op_integer(c, "storage_order", 0))
        return tn__iota(c->device, shape);
    for (int d = 0; d < w->spatial; d++)
        shape.size[2 + d] = w->sizes.size[w->spatial - 1 - d];
    return tn_swapaxes(tn__iota(c->device, shape), 2, -1);
}

/* Any pool, one axis after another. For a maximum, a tap in the padding repeats the first that is not. */
static tn_tensor pool_by_axes(const tn__call *c, const windows *w, tn_tensor x, int kind) {
    tn_tensor sources = kind == MAX && c->step->output_count > 1 ? element_positions(c, w) : TN_NONE;
    for (int d = w->spatial - 1; d >= 0; d--) {
        int64_t size = w->sizes.size[d];
        tn_tensor at = tap_positions(c, w, d), inside = between(at, 0, size);
        at = tn_where(inside, at, tn_min(tn_where(inside, at, tn_int(size - 1)), TN_KEEP_AXES(1)));
        tn_tensor taps = tn_take(tn_moveaxis(x, 2 + d, -1), at, -1);
        if (!tn__is_none(sources)) {
            tn_tensor all = tn_take(tn_moveaxis(sources, 2 + d, -1), at, -1);
            sources = tn_moveaxis(
                tn_squeeze(tn_take_along_axis(all, tn_argmax(taps, TN_KEEP_AXES(-1)), -1), TN_AXES(-1)), -1, 2 + d);
        }
        x = kind == MAX ? tn_max(taps, TN_AXES(-1)) : tn_sum(tn_where(inside, taps, tn_num(0)), TN_AXES(-1));
        if (kind == AVERAGE && tn__op_integer(c, "count_include_pad", 0))
            inside = tn_less(tap_positions(c, w, d), tn_int(size + w->after.size[d]));
        x = tn_moveaxis(kind == AVERAGE ? tn_div(x, tn_count_nonzero(inside, TN_AXES(1))) : x, -1, 2 + d);
    }
    c->results[1] = sources;
    return x;
}

/* Whether PyTorch has such a pool, for which Tenon has kernels. */
static bool is_usual(const tn__call *c, const windows *w, int kind) {
    bool usual = kind != POWER && c->step->output_count == 1 && tn__is_float(tn__op_type(c, 0));
    for (int d = 0; d < w->spatial; d++)
        usual &= w->before.size[d] == w->after.size[d] && w->before.size[d] <= w->taps.size[d] / 2 &&
                 (kind == MAX || w->dilation.size[d] == 1);
    return usual;
}

static tn_tensor pool(const tn__call *c) {
    static tn_tensor (*const pools[][3])(tn_tensor, tn_shape, const tn_pool_options *) = {
        [MAX] = {tn_max_pool1d_with, tn_max_pool2d_with, tn_max_pool3d_with},
        [AVERAGE] = {tn_avg_pool1d_with, tn_avg_pool2d_with, tn_avg_pool3d_with}};
    int kind = c->step->op->with.detail;
    tn_tensor x = tn__op_input(c, 0);
    windows w;
    if (!read_windows(c, TN_NONE, &w))
        return TN_NONE;
    if (is_usual(c, &w, kind)) {
        tn_pool_options o;
        tn_pool_defaults(&o, sizeof o);
        o.stride = w.stride, o.padding = w.before, o.dilation = w.dilation;
        o.ceil_mode = w.auto_pad == EXPLICIT && tn__op_integer(c, "ceil_mode", 0);
        o.count_include_pad = kind == MAX || tn__op_integer(c, "count_include_pad", 0);
        return pools[kind][w.spatial - 1](x, w.taps, &o);
    }
    double p = (double)tn__op_integer(c, "p", 2);
    tn_tensor y = pool_by_axes(c, &w, kind == POWER ? tn_pow(tn_abs(tn__wide(x)), tn_num(p)) : tn__wide(x), kind);
    return tn__as(kind == POWER ? tn_pow(y, tn_num(1 / p)) : y, tn_dtype_of(x));
}

static tn_tensor global_pool(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    tn_axes axes = {.keep = true};
    for (int d = 2; d < tn_shape_of(x).rank; d++)
        axes.axis[axes.count++] = d;
    if (c->step->op->with.reduction)
        return c->step->op->with.reduction(x, axes);
    double p = (double)tn__op_integer(c, "p", 2);
    return tn__as(tn_pow(tn_sum(tn_pow(tn_abs(tn__wide(x)), tn_num(p)), axes), tn_num(1 / p)), tn_dtype_of(x));
}

#define WINDOWS "auto_pad dilations kernel_shape pads strides"

static const tn__operator operators[] = {
    {"Conv", WINDOWS " group", convolution, 0, {0}},
    {"ConvTranspose", WINDOWS " group output_padding output_shape", transposed_convolution, 0, {0}},
    {"MaxPool", WINDOWS " ceil_mode storage_order", pool, 0, {MAX}},
    {"AveragePool", WINDOWS " ceil_mode count_include_pad", pool, 0, {AVERAGE}},
    {"LpPool", WINDOWS " ceil_mode p", pool, 0, {POWER}},
    {"GlobalLpPool", "p", global_pool, 0, {.reduction = NULL}},
    {"GlobalMaxPool", "", global_pool, 0, {.reduction = tn_max}},
    {"GlobalAveragePool", "", global_pool, 0, {.reduction = tn_mean}},
};

const tn__operator_topic tn__window_operators = {"convolutions and pools", operators, TN__COUNT(operators)};
