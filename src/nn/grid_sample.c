/* Sampling at given points: one gather of the taps around each point, and their weighted sum. */
#include "nn/layer.h"

#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>
#include <tenon/vision.h>

static const tn_grid_sample_options defaults = {.size = sizeof defaults, .mode = TN_INTERPOLATE_LINEAR};

void tn_grid_sample_defaults(tn_grid_sample_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_tensor affine(tn_tensor t, double factor, double term) {
    return tn_add(tn_mul(t, tn_num(factor)), tn_num(term));
}

/* Brings places into the image, unless zeros lie around it. A place on the border has no gradient. */
static tn_tensor brought_inside(tn_tensor place, double size, const tn_grid_sample_options *o) {
    if (o->padding_mode == TN_GRID_ZEROS)
        return place;
    double low = o->align_corners ? 0 : -0.5, span = size - 1 - 2 * low;
    if (o->padding_mode == TN_GRID_REFLECTION && span > 0) {
        tn_tensor phase = tn_remainder(tn_sub(place, tn_num(low)), tn_num(2 * span));
        place = tn_sub(tn_num(low + span), tn_abs(tn_sub(phase, tn_num(span))));
    }
    place = tn_where(tn_less_equal(place, tn_num(0)), tn_num(0), place);
    return tn_where(tn_greater_equal(place, tn_num(size - 1)), tn_num(size - 1), place);
}

/* Keys's kernel with a = -3/4, at distances up to 2. */
static tn_tensor cubic_weights(tn_tensor d) {
    tn_tensor near = tn_add(tn_mul(affine(d, 1.25, -2.25), tn_square(d)), tn_num(1));
    tn_tensor far = tn_mul(affine(d, -0.75, 0.75), tn_square(tn_sub(d, tn_num(2))));
    return tn_where(tn_less_equal(d, tn_num(1)), near, far);
}

/* Each [batch, taps, points], so that lines are long. A position is -1 outside the image. */
typedef struct taps {
    tn_tensor positions, weights;
} taps;

static taps taps_along(tn_tensor coordinate, int64_t samples, const tn_grid_sample_options *o) {
    double size = (double)samples;
    bool cubic = o->mode == TN_INTERPOLATE_CUBIC;
    tn_tensor place = tn_add(coordinate, tn_num(1)), at, weights;
    place = o->align_corners ? tn_mul(place, tn_num((size - 1) / 2)) : affine(place, size / 2, -0.5);
    place = cubic ? place : brought_inside(place, size, o);
    tn_tensor tap = tn__iota(tn_device_of(place), TN_SHAPE(cubic ? 4 : 2, 1)), below = tn_floor(place);
    if (cubic) {
        at = tn_add(below, tn_sub(tap, tn_int(1)));
        weights = cubic_weights(tn_abs(tn_sub(place, at)));
        at = brought_inside(at, size, o);
    } else if (o->mode == TN_INTERPOLATE_LINEAR) {
        at = tn_add(below, tap);
        weights = tn_where(tap, tn_sub(place, below), tn_sub(tn_num(1), tn_sub(place, below)));
    } else {
        at = tn_round(place);
        weights = tn_ones_like(at);
    }
    tn_tensor inside = tn_logical_and(tn_greater_equal(at, tn_num(0)), tn_less(at, tn_num(size)));
    return (taps){tn_where(inside, tn_cast(at, TN_I64), tn_int(-1)), weights};
}

/* Every tap of the axes so far with every tap of the next, which has `size` samples. */
static taps combined(taps outer, taps inner, int64_t size) {
    tn_shape shape = tn_shape_of(outer.positions);
    shape.size[1] *= tn_size(inner.positions, 1);
    tn_tensor row = tn_expand_dims(outer.positions, TN_AXES(2)), column = tn_expand_dims(inner.positions, TN_AXES(1));
    tn_tensor outside = tn_less(tn_minimum(row, column), tn_int(0));
    tn_tensor weights = tn_mul(tn_expand_dims(outer.weights, TN_AXES(2)), tn_expand_dims(inner.weights, TN_AXES(1)));
    return (taps){tn_reshape(tn_where(outside, tn_int(-1), tn_add(tn_mul(row, tn_int(size)), column)), shape),
                  tn_reshape(weights, shape)};
}

tn_tensor tn_grid_sample(tn_tensor x, tn_tensor grid) { return tn_grid_sample_with(x, grid, NULL); }

tn_tensor tn_grid_sample_with(tn_tensor x, tn_tensor grid, const tn_grid_sample_options *options) {
    tn__enter_locked("tn_grid_sample");
    tn__tensor_info image, points;
    tn_grid_sample_options o = defaults;
    if (!tn__inspect_floats(x, "the input", &image) || !tn__inspect_floats(grid, "the grid", &points) ||
        !tn__passes(tn__take_options(&o, sizeof o, options)))
        return tn__leave(TN_NONE);
    if ((unsigned)o.mode > TN_INTERPOLATE_CUBIC || (unsigned)o.padding_mode > TN_GRID_REFLECTION)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "there is no such mode or padding_mode"));
    int rank = image.shape.rank, spatial = rank - 2;
    int64_t pixels = tn__shape_span(&image.shape, 2, rank);
    if ((spatial != 2 && spatial != 3) || points.shape.rank != rank || points.shape.size[0] != image.shape.size[0] ||
        points.shape.size[rank - 1] != spatial || pixels == 0)
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the grid %s does not hold points for each image of %s",
                                  tn__tensor_label(&points).text, tn__tensor_label(&image).text));
    tn_dtype type = tn__promote(image.type, points.type), wide = tn__widened(type);
    tn_shape shape = image.shape;
    grid = tn_reshape(tn__as(grid, wide), TN_SHAPE(shape.size[0], tn__shape_span(&points.shape, 1, rank - 1), spatial));
    grid = tn_swapaxes(grid, 1, 2);
    taps all = {0};
    for (int d = 0; d < spatial; d++) {
        taps own = taps_along(tn_slice_axis(grid, spatial - 1 - d, spatial - d, 1), image.shape.size[2 + d], &o);
        all = d == 0 ? own : combined(all, own, image.shape.size[2 + d]);
        shape.size[2 + d] = points.shape.size[1 + d];
    }
    /* All points gather from one axis, or the gradient would have an image for each of them. */
    int64_t batch = shape.size[0], each = tn_size(all.positions, 1), count = tn_size(all.positions, 2);
    x = tn_reshape(tn__as(x, wide), TN_SHAPE(batch, shape.size[1], pixels));
    tn_tensor samples = tn__gather(x, tn_reshape(all.positions, TN_SHAPE(batch, 1, each * count)), 2);
    samples = tn_reshape(samples, TN_SHAPE(batch, shape.size[1], each, count));
    tn_tensor sums = tn_sum(tn_mul(samples, tn_expand_dims(all.weights, TN_AXES(1))), TN_AXES(2));
    return tn__leave(tn__as(tn_reshape(sums, shape), type));
}
