/* Resampling of images, and the choice among detected boxes, as in PyTorch and torchvision. */
#ifndef TENON_VISION_H
#define TENON_VISION_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each serves any number of axes, so TN_INTERPOLATE_LINEAR is also PyTorch's "bilinear" and "trilinear". */
typedef enum tn_interpolation {
    TN_INTERPOLATE_NEAREST = 0,
    TN_INTERPOLATE_LINEAR = 1,
    TN_INTERPOLATE_CUBIC = 2,
    TN_INTERPOLATE_NEAREST_EXACT = 3 /* by the centres of pixels; for tn_interpolate only */
} tn_interpolation;

typedef struct tn_interpolate_options {
    size_t size;
    double scale_factor[3]; /* for each resized axis, if the size is TN_SCALAR */
    bool align_corners;     /* linear and cubic: the first and last samples keep their places */
    bool antialias;         /* linear and cubic: shrinking takes in every sample */
} tn_interpolate_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_interpolate_defaults(tn_interpolate_options *options, size_t size);

/* Resizes the one to three last axes of the floats x[batch, channels, ...] to `size`: one number, or one for each. */
TN_API tn_tensor tn_interpolate(tn_tensor x, tn_shape size, tn_interpolation mode);
TN_API tn_tensor tn_interpolate_with(tn_tensor x, tn_shape size, tn_interpolation mode,
                                     const tn_interpolate_options *options);

/* What lies outside the image. */
typedef enum tn_grid_padding { TN_GRID_ZEROS = 0, TN_GRID_BORDER = 1, TN_GRID_REFLECTION = 2 } tn_grid_padding;

typedef struct tn_grid_sample_options {
    size_t size;
    tn_interpolation mode;        /* default TN_INTERPOLATE_LINEAR */
    tn_grid_padding padding_mode; /* default TN_GRID_ZEROS */
    bool align_corners;           /* -1 and 1 are the centres of the outer pixels, and not their edges */
} tn_grid_sample_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_grid_sample_defaults(tn_grid_sample_options *options, size_t size);

/* Samples x[batch, channels, height, width] at the points grid[batch, rows, columns, 2], each an x and a y from -1 to
 * 1. For a volume both have one more axis, and a point has a z. It has gradients by both. */
TN_API tn_tensor tn_grid_sample(tn_tensor x, tn_tensor grid);
TN_API tn_tensor tn_grid_sample_with(tn_tensor x, tn_tensor grid, const tn_grid_sample_options *options);

/* Non-maximum suppression of boxes[n, 4], each two opposite corners. By falling scores[n], a box is kept unless its
 * intersection over union with a kept one exceeds the threshold. Gives their i64 positions in that order. It evaluates
 * both, and chooses on the host. */
TN_API tn_tensor tn_nms(tn_tensor boxes, tn_tensor scores, double iou_threshold);

#ifdef __cplusplus
}
#endif

#endif
