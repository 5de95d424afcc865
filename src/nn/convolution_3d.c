/* A 3-D convolution is a 2-D one. The planes of the result join the batch, and the planes that each of them reads join
 * the channels. */
#include "nn/layer.h"

#include <tenon/layers.h>

/* The options along the depth. */
typedef struct depth {
    int64_t stride, padding, padding_after, dilation, output_padding;
} depth;

/* Takes the depth's number out of an option, and leaves those of a plane. */
static bool take_depth(tn_shape *option, const char *role, int64_t least, int64_t *number) {
    tn_shape first;
    int64_t pair[2];
    if (!tn__split_triple(option, role, &first, option) || !tn__take_pair(&first, role, 1, least, pair))
        return false;
    *number = pair[1];
    return true;
}

static bool take_options(tn_conv_options *o, const tn_conv_options *given, bool transposed, depth *d) {
    tn_conv_defaults(o, sizeof *o);
    if (!tn__passes(tn__take_options(o, sizeof *o, given)))
        return false;
    if (o->padding_after.rank == 0)
        o->padding_after = o->padding;
    if (!take_depth(&o->stride, "stride", 1, &d->stride) || !take_depth(&o->padding, "padding", 0, &d->padding) ||
        !take_depth(&o->padding_after, "padding_after", 0, &d->padding_after) ||
        !take_depth(&o->dilation, "dilation", 1, &d->dilation) ||
        !take_depth(&o->output_padding, "output_padding", 0, &d->output_padding))
        return false;
    if (o->same_padding && (d->stride != 1 || d->padding + d->padding_after != 0))
        return tn__refuse(TN_ERR_ARGUMENT, "\"same\" padding needs a stride of 1, and no other padding");
    return d->output_padding < (transposed ? tn__max(d->stride, d->dilation) : 1) ||
           tn__refuse(TN_ERR_ARGUMENT,
                      "output_padding must be less than a transposed convolution's stride or dilation");
}

/* The plane that each of `count` results reads at each tap, or -1 for zeros. */
static tn_tensor planes_read(tn_device *device, const depth *d, int64_t size, int64_t count, int64_t taps,
                             bool transposed) {
    tn_tensor result = tn__iota(device, tn__shape_along(6, 1, count)), stride = tn_int(d->stride);
    tn_tensor offset =
        tn_sub(tn_mul(tn__iota(device, tn__shape_along(6, 3, taps)), tn_int(d->dilation)), tn_int(d->padding));
    tn_tensor plane = transposed ? tn_sub(result, offset) : tn_add(tn_mul(result, stride), offset), none = tn_int(-1);
    if (transposed)
        plane = tn_where(tn_remainder(plane, stride), none, tn_floor_divide(plane, stride));
    return tn_where(tn_less(plane, tn_int(size)), tn_maximum(plane, none), none);
}

static tn_tensor convolve(const char *name, bool transposed, tn_tensor x, tn_tensor weight, tn_tensor bias,
                          const tn_conv_options *given) {
    tn__enter_locked(name);
    tn__tensor_info input, filters;
    tn_conv_options o;
    depth d;
    if (!tn__inspect_floats(x, "the input", &input) || !tn__inspect_floats(weight, "the weight", &filters) ||
        !take_options(&o, given, transposed, &d))
        return tn__leave(TN_NONE);
    int rank = input.shape.rank;
    if (filters.shape.rank != 5 || (rank != 4 && rank != 5) || filters.count == 0 ||
        input.shape.size[rank - 3] > INT32_MAX || filters.shape.size[2] > INT32_MAX)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the weight needs 5 axes, and the input 4 or 5: input %s, weight %s",
                                  tn__tensor_label(&input).text, tn__tensor_label(&filters).text));
    const int64_t *in = input.shape.size + rank - 4, *w = filters.shape.size;
    int64_t batch = rank == 5 ? input.shape.size[0] : 1, size = in[1], taps = w[2], span = d.dilation * (taps - 1) + 1;
    if (o.same_padding)
        d.padding = (span - 1) / 2, d.padding_after = span / 2;
    int64_t padding = d.padding + d.padding_after;
    int64_t count = transposed ? (size - 1) * d.stride - padding + span + d.output_padding
                               : (size + padding - span + d.stride) / d.stride;
    if (count < 1 || size < 1)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the result has no depth: input %s, weight %s",
                                  tn__tensor_label(&input).text, tn__tensor_label(&filters).text));

    tn_dtype type = tn__promote(input.type, filters.type);
    type = tn__is_none(bias) ? type : tn__promote(type, tn_dtype_of(bias));
    x = tn_reshape(tn__wide(x), TN_SHAPE(batch, 1, in[0], size, in[2], in[3]));
    if (o.padding_mode != TN_PAD_CONSTANT) {
        tn_pad_options pad = {.size = sizeof pad, .mode = o.padding_mode};
        x = tn_pad_with(x, TN_SHAPE(0, 0, 0, d.padding, 0, 0), TN_SHAPE(0, 0, 0, d.padding_after, 0, 0), &pad);
        size += padding, d.padding = 0;
    }
    x = tn__gather(x, planes_read(input.device, &d, size, count, taps, transposed), 3);
    if (tn__frame_status() != TN_OK)
        return tn__leave(TN_NONE);
    x = tn_reshape(x, TN_SHAPE(batch * count, in[0] * taps, in[2], in[3]));
    tn_tensor y = transposed ? tn_conv_transpose2d_with(
                                   x, tn_reshape(tn_swapaxes(weight, 1, 2), TN_SHAPE(-1, w[1], w[3], w[4])), bias, &o)
                             : tn_conv2d_with(x, tn_reshape(weight, TN_SHAPE(w[0], -1, w[3], w[4])), bias, &o);
    y = tn_swapaxes(tn_reshape(tn__as(y, type), TN_SHAPE(batch, count, tn_size(y, 1), tn_size(y, 2), tn_size(y, 3))), 1,
                    2);
    return tn__leave(rank == 5 ? y : tn_squeeze(y, TN_AXES(0)));
}

tn_tensor tn_conv3d(tn_tensor x, tn_tensor weight, tn_tensor bias) { return tn_conv3d_with(x, weight, bias, NULL); }

tn_tensor tn_conv3d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv3d", false, x, weight, bias, options);
}

tn_tensor tn_conv_transpose3d(tn_tensor x, tn_tensor weight, tn_tensor bias) {
    return tn_conv_transpose3d_with(x, weight, bias, NULL);
}

tn_tensor tn_conv_transpose3d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options) {
    return convolve("tn_conv_transpose3d", true, x, weight, bias, options);
}
