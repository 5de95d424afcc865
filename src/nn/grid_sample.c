/* Sampling at given points: the taps around each point, and their weighted sum. */
#include "nn/resample.h"

#include "ops/formula.h"
#include "runtime/preferences.h"
#include "runtime/trace.h"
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

/* Each [batch, taps, points], so that lines are long, and one kernel makes them all. */
typedef struct taps {
    tn_tensor positions, weights, inside;
} taps;

/* How many bits number a point's taps along one axis. */
static int tap_bits(const tn_grid_sample_options *o) {
    return o->mode == TN_INTERPOLATE_CUBIC ? 2 : o->mode == TN_INTERPOLATE_LINEAR;
}

/* Where a coordinate lies among `size` samples. A cubic's taps are brought inside one by one instead. */
static tn_tensor place_of(tn_tensor coordinate, double size, const tn_grid_sample_options *o) {
    tn_tensor place = tn_add(coordinate, tn_num(1));
    place = o->align_corners ? tn_mul(place, tn_num((size - 1) / 2)) : affine(place, size / 2, -0.5);
    return o->mode == TN_INTERPOLATE_CUBIC ? place : brought_inside(place, size, o);
}

static tn_tensor is_inside(tn_tensor at, double size) {
    return tn_logical_and(tn_greater_equal(at, tn_num(0)), tn_less(at, tn_num(size)));
}

static taps taps_along(tn_tensor coordinate, tn_tensor tap, int64_t samples, const tn_grid_sample_options *o) {
    double size = (double)samples;
    tn_tensor place = tn__inlined(place_of(coordinate, size, o), TN__INLINE), at, weights;
    tn_tensor below = tn__inlined(tn_floor(place), TN__INLINE);
    if (o->mode == TN_INTERPOLATE_CUBIC) {
        at = tn_add(below, tn_sub(tap, tn_int(1)));
        weights = cubic_weights(tn_abs(tn_sub(place, at)));
        at = brought_inside(at, size, o);
    } else if (o->mode == TN_INTERPOLATE_LINEAR) {
        tn_tensor beyond = tn__inlined(tn_sub(place, below), TN__INLINE);
        at = tn_add(below, tap);
        weights = tn_where(tap, beyond, tn_sub(tn_num(1), beyond));
    } else {
        at = tn_round(place);
        weights = tn_ones_like(at);
    }
    at = tn__inlined(at, TN__INLINE);
    return (taps){at, weights, is_inside(at, size)};
}

/* Of grid[batch, points, axes], in an image whose axes have these sizes. A position is -1 outside the image. */
static taps taps_of(tn_tensor grid, const int64_t *size, int64_t pixels, const tn_grid_sample_options *o) {
    int axes = (int)tn_size(grid, 2), bits = tap_bits(o);
    int64_t points = tn_size(grid, 1);
    tn_dtype counting = tn__counting_type(pixels);
    tn__layout coordinate = {.shape = TN_SHAPE(tn_size(grid, 0), 1 << bits * axes, points),
                             .stride = {points * axes, 0, axes}};
    tn_tensor number = tn__coordinates(tn_device_of(grid), &coordinate.shape, 1);
    taps all = {0};
    for (int d = 0; d < axes; d++) {
        coordinate.offset = axes - 1 - d;
        tn_tensor tap = tn_bitwise_right_shift(number, tn_int(bits * coordinate.offset));
        taps own = taps_along(tn__view(grid, &coordinate), tn_bitwise_and(tap, tn_int((1 << bits) - 1)), size[d], o);
        own.positions = tn__as(own.positions, counting);
        all = d == 0 ? own
                     : (taps){tn_add(tn_mul(all.positions, tn_int(size[d])), own.positions),
                              tn_mul(all.weights, own.weights), tn_logical_and(all.inside, own.inside)};
    }
    all.positions = tn__as(tn_where(all.inside, all.positions, tn_int(-1)), TN_I64);
    return all;
}

/* The usual case, written out, so that its four taps share their work. They are found for each channel of
 * x[batch, channels, pixels] anew if `channels` is their number, and once if it is 1. */
static tn_tensor bilinear(tn_tensor x, tn_tensor grid, const int64_t size[2], int64_t channels,
                          const tn_grid_sample_options *o) {
    int64_t points = tn_size(grid, 1), pixels = size[0] * size[1];
    tn__layout coordinate = {.shape = TN_SHAPE(tn_size(grid, 0), channels, points), .stride = {2 * points, 0, 2}};
    tn_tensor offsets[2][2], weights[2][2], sum = TN_NONE;
    for (int d = 0; d < 2; d++) {
        coordinate.offset = 1 - d;
        tn_tensor place = place_of(tn__view(grid, &coordinate), (double)size[d], o), below = tn_floor(place);
        weights[d][1] = tn_sub(place, below);
        weights[d][0] = tn_sub(tn_num(1), weights[d][1]);
        for (int tap = 0; tap < 2; tap++) {
            tn_tensor at = tap ? tn_add(below, tn_num(1)) : below, offset = tn__as(at, tn__counting_type(pixels));
            offset = d ? offset : tn_mul(offset, tn_int(size[1]));
            offsets[d][tap] = tn_where(is_inside(at, (double)size[d]), offset, tn_int(-pixels));
        }
    }
    for (int tap = 0; tap < 4; tap++) {
        tn_tensor samples = tn__gather(x, tn__as(tn_add(offsets[0][tap / 2], offsets[1][tap % 2]), TN_I64), 2);
        sum = tn__add_optional(tn_mul(samples, tn_mul(weights[0][tap / 2], weights[1][tap % 2])), sum);
    }
    return sum;
}

/* As [batch, channels, points]. */
static tn_tensor sums_of(tn_tensor x, tn_tensor grid, const int64_t *size, const tn_grid_sample_options *o) {
    enum { MOST_REPEATED = 1 << 23 }; /* results */
    tn__preferences preferences;
    if (tn__frame_status() != TN_OK || !tn__passes(tn__device_preferences(tn_device_of(x), &preferences)))
        return TN_NONE;
    if (o->mode == TN_INTERPOLATE_LINEAR && tn_size(grid, 2) == 2) {
        tn_tensor plain = bilinear(x, grid, size, 1, o);
        bool repeats = preferences.spare_arithmetic && tn_count(plain) <= MOST_REPEATED;
        return repeats ? tn__standing_for(bilinear(x, grid, size, tn_size(x, 1), o), plain) : plain;
    }
    taps all = taps_of(grid, size, tn_size(x, 2), o);
    tn_shape table = TN_SHAPE(tn_size(x, 0), 1, tn_size(all.positions, 1), tn_size(all.positions, 2));
    return tn__blend(x, 2, tn_reshape(all.positions, table), tn_reshape(all.weights, table));
}

/* The inputs are the images and the grid, and the settings are the options. */
static tn_tensor sampled(size_t n, const tn_tensor *inputs, const double *settings) {
    (void)n;
    const tn_grid_sample_options o = {.mode = (tn_interpolation)settings[0],
                                      .padding_mode = (tn_grid_padding)settings[1],
                                      .align_corners = settings[2] != 0};
    tn_dtype type = tn__promote(tn_dtype_of(inputs[0]), tn_dtype_of(inputs[1])), wide = tn__widened(type);
    tn_shape image = tn_shape_of(inputs[0]), points = tn_shape_of(inputs[1]), shape = image;
    int spatial = image.rank - 2;
    for (int d = 0; d < spatial; d++)
        shape.size[2 + d] = points.size[1 + d];
    tn_tensor x = tn_reshape(tn__as(inputs[0], wide),
                             TN_SHAPE(shape.size[0], shape.size[1], tn__shape_span(&image, 2, image.rank)));
    tn_tensor grid =
        tn_reshape(tn__as(inputs[1], wide), TN_SHAPE(shape.size[0], tn__shape_span(&shape, 2, shape.rank), spatial));
    return tn__as(tn_reshape(sums_of(x, grid, image.size + 2, &o), shape), type);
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
    return tn__leave(
        tn__traced(sampled, 2, (tn_tensor[]){x, grid}, (double[]){o.mode, o.padding_mode, o.align_corners}));
}
