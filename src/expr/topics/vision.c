/* Resampling and the choice of boxes, with the names and keywords of torch.nn.functional and torchvision.ops. */
#include "expr/function.h"

#include <tenon/vision.h>

static tn_tensor interpolate(tn__arguments *a) {
    static const tn_interpolation modes[] = {TN_INTERPOLATE_NEAREST, TN_INTERPOLATE_NEAREST_EXACT,
                                             TN_INTERPOLATE_LINEAR,  TN_INTERPOLATE_LINEAR,
                                             TN_INTERPOLATE_LINEAR,  TN_INTERPOLATE_CUBIC};
    tn_interpolate_options o;
    tn_interpolate_defaults(&o, sizeof o);
    const tn__expr_value *scale = tn__arg(a, "scale_factor");
    for (size_t d = 0; scale->kind != TN__VALUE_NONE && d < TN__COUNT(o.scale_factor); d++)
        if (scale->kind != TN__VALUE_SEQUENCE || d < scale->count)
            o.scale_factor[d] = tn__real_in(scale->kind == TN__VALUE_SEQUENCE ? &scale->items[d] : scale);
    o.align_corners = tn__arg_flag(a, "align_corners");
    o.antialias = tn__arg_flag(a, "antialias");
    size_t mode = tn__arg_choice(a, "mode", "nearest, nearest-exact, linear, bilinear, trilinear, bicubic");
    return tn_interpolate_with(tn__arg_tensor(a, "input"), tn__arg_shape(a, "size"), modes[mode], &o);
}

static tn_tensor grid_sample(tn__arguments *a) {
    tn_grid_sample_options o;
    tn_grid_sample_defaults(&o, sizeof o);
    o.mode = (tn_interpolation)tn__arg_choice(a, "mode", "nearest, bilinear, bicubic");
    o.padding_mode = (tn_grid_padding)tn__arg_choice(a, "padding_mode", "zeros, border, reflection");
    o.align_corners = tn__arg_flag(a, "align_corners");
    return tn_grid_sample_with(tn__arg_tensor(a, "input"), tn__arg_tensor(a, "grid"), &o);
}

static tn_tensor nms(tn__arguments *a) {
    return tn_nms(tn__arg_tensor(a, "boxes"), tn__arg_tensor(a, "scores"), tn__arg_real(a, "iou_threshold"));
}

static const tn__builtin builtins[] = {
    {"interpolate",
     "input, size=None, scale_factor=None, mode='nearest', align_corners=False, *, antialias=False",
     interpolate,
     {0}},
    {"grid_sample", "input, grid, mode='bilinear', padding_mode='zeros', align_corners=False", grid_sample, {0}},
    {"nms", "boxes, scores, iou_threshold", nms, {0}},
};

const tn__topic tn__vision_topic = {"neural networks", builtins, TN__COUNT(builtins), false};
