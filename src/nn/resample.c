/* Each result is a weighted sum of a few samples. Their positions and weights are worked out on the host, in f64. */
#include "nn/resample.h"

#include <math.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>
#include <tenon/transfer.h>

enum { MOST_TAPS = 1 << 26 }; /* of all results together */

typedef struct axis_plan {
    const tn__resampling *r;
    int64_t size, taps;
    tn_dtype type; /* of the weights */
} axis_plan;

static double place_of(const tn__resampling *r, int64_t i) {
    return ((double)i + r->before) * r->factor / r->divisor + r->after;
}

static double reach(const tn__resampling *r) { return (r->mode == TN_INTERPOLATE_CUBIC ? 2 : 1) * r->stretch; }

/* The sample of result i's first tap, which may lie outside. The nearest is chosen in f32, as PyTorch and ONNX Runtime
 * choose it. */
static double first_tap(const tn__resampling *r, int64_t i) {
    if (r->mode != TN_INTERPOLATE_NEAREST)
        return floor(place_of(r, i) - reach(r)) + 1;
    double place = (float)place_of(r, i), half = r->rounding == TN__HALF_DOWN || r->rounding == TN__HALF_UP ? 0.5 : 0;
    return r->rounding == TN__HALF_UP || r->rounding == TN__FLOOR ? floor(place + half) : ceil(place - half);
}

static int64_t position_of(const axis_plan *p, int64_t i, int64_t tap) {
    return (int64_t)fmin(fmax(first_tap(p->r, i) + (double)tap, 0), (double)(p->size - 1));
}

static double weight_of(const axis_plan *p, int64_t i, int64_t tap) {
    const tn__resampling *r = p->r;
    double sample = first_tap(r, i) + (double)tap, d = fabs(sample - place_of(r, i)) / r->stretch, a = r->sharpness;
    if (r->exclude_outside && (sample < 0 || sample >= (double)p->size))
        return 0;
    if (r->mode == TN_INTERPOLATE_LINEAR)
        return fmax(1 - d, 0);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static bool fill_positions(void *data, size_t bytes, void *user) {
    const axis_plan *p = user;
    int64_t *positions = data;
    for (int64_t k = 0; k < (int64_t)(bytes / sizeof *positions); k++)
        positions[k] = position_of(p, k % p->r->count, k / p->r->count);
    return true;
}

static bool fill_weights(void *data, size_t bytes, void *user) {
    const axis_plan *p = user;
    for (int64_t i = 0; bytes && i < p->r->count; i++) {
        double total = 0;
        for (int64_t tap = 0; tap < p->taps; tap++)
            total += weight_of(p, i, tap);
        for (int64_t tap = 0; tap < p->taps; tap++) {
            double weight = weight_of(p, i, tap) / total;
            if (p->type == TN_F64)
                ((double *)data)[tap * p->r->count + i] = weight;
            else
                ((float *)data)[tap * p->r->count + i] = (float)weight;
        }
    }
    return true;
}

/* Whether the results are just the samples, each `times` in a row. */
static bool repeats(const axis_plan *p, int64_t times) {
    bool nearest = p->r->mode == TN_INTERPOLATE_NEAREST, same = p->r->count == times * p->size;
    for (int64_t i = 0; same && i < p->r->count; i++)
        same = nearest ? position_of(p, i, 0) == i / times : times == 1 && place_of(p->r, i) == (double)i;
    return same;
}

/* A few taps are terms of one formula, which reads each index where it lies. Many are an axis to sum over. */
tn_tensor tn__blend(tn_tensor x, int axis, tn_tensor positions, tn_tensor weights) {
    enum { FEW_TAPS = 4 };
    tn_shape shape = tn_shape_of(positions);
    if (tn__frame_status() != TN_OK)
        return TN_NONE;
    int64_t taps = shape.size[axis], count = shape.size[axis + 1];
    tn__layout tap = {0}, dense = tn__layout_dense(&shape);
    for (int d = 0; d < shape.rank; d++)
        if (d != axis)
            tn__append_strided_axis(&tap, shape.size[d], dense.stride[d]);
    if (taps > FEW_TAPS) {
        /* All taps gather from one axis, or the gradient would have an image for each of them. */
        tap.shape.size[axis] = taps * count;
        for (int d = 0; d < shape.rank; d++)
            shape.size[d] = d < axis ? tn_size(x, d) : d > axis + 1 ? tn_size(x, d - 1) : shape.size[d];
        tn_tensor samples = tn__reshaped(tn__gather(x, tn__reshaped(positions, tap.shape), axis), shape);
        return tn_sum(tn_mul(samples, weights), TN_AXES(axis));
    }
    tn_tensor sum = TN_NONE;
    for (; taps-- > 0; tap.offset += dense.stride[axis])
        sum = tn__add_optional(tn_mul(tn__gather(x, tn__view(positions, &tap), axis), tn__view(weights, &tap)), sum);
    return sum;
}

tn_tensor tn__resample(tn_tensor x, int axis, const tn__resampling *r) {
    tn__tensor_info info;
    if (!tn__inspect_axis(x, &info, &axis))
        return TN_NONE;
    double taps = r->mode == TN_INTERPOLATE_NEAREST ? 1 : ceil(2 * reach(r));
    if (r->count < 1 || info.shape.size[axis] < 1 || !(taps * (double)r->count <= MOST_TAPS))
        return tn__fail(TN_ERR_SHAPE, "cannot resize axis %d of %s to %g", axis, tn__tensor_label(&info).text,
                        (double)r->count);
    axis_plan p = {r, info.shape.size[axis], (int64_t)taps, info.type};
    if (repeats(&p, r->count / p.size))
        return r->count == p.size ? x : tn_repeat(x, r->count / p.size, axis);
    if (r->mode == TN_INTERPOLATE_NEAREST)
        return tn_take(x, tn_from_mapped(info.device, TN_I64, TN_SHAPE(r->count), fill_positions, &p), axis);

    tn_shape table = tn__shape_along(info.shape.rank, axis, p.taps);
    if (!tn__append_axis(&table, 1))
        return TN_NONE;
    table.size[axis + 1] = r->count;
    return tn__blend(x, axis, tn_from_mapped(info.device, TN_I64, table, fill_positions, &p),
                     tn_from_mapped(info.device, p.type, table, fill_weights, &p));
}

static const tn_interpolate_options defaults = {.size = sizeof defaults};

void tn_interpolate_defaults(tn_interpolate_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

/* PyTorch's placing of `count` results among `size` samples. `scale` is 0 unless the count came from it. */
static tn__resampling placing(tn_interpolation mode, double size, double count, double scale,
                              const tn_interpolate_options *o) {
    double step = o->align_corners ? (count > 1 ? (size - 1) / (count - 1) : 0) : scale > 0 ? 1 / scale : size / count;
    tn__resampling r = {.mode = mode, .count = (int64_t)count, .factor = step, .divisor = 1, .stretch = 1};
    if (mode == TN_INTERPOLATE_NEAREST || mode == TN_INTERPOLATE_NEAREST_EXACT) {
        r.before = mode == TN_INTERPOLATE_NEAREST ? 0 : 0.5;
        r.mode = TN_INTERPOLATE_NEAREST, r.rounding = TN__FLOOR, r.factor = (float)step;
        return r;
    }
    if (!o->align_corners || o->antialias)
        r.before = 0.5, r.after = -0.5;
    r.sharpness = o->antialias ? -0.5 : -0.75;
    r.stretch = o->antialias ? fmax(step, 1) : 1;
    r.exclude_outside = o->antialias;
    return r;
}

tn_tensor tn_interpolate(tn_tensor x, tn_shape size, tn_interpolation mode) {
    return tn_interpolate_with(x, size, mode, NULL);
}

tn_tensor tn_interpolate_with(tn_tensor x, tn_shape size, tn_interpolation mode,
                              const tn_interpolate_options *options) {
    tn__enter("tn_interpolate");
    tn__tensor_info info;
    tn_interpolate_options o = defaults;
    if (!tn__inspect_floats(x, "the input", &info) || !tn__passes(tn__take_options(&o, sizeof o, options)))
        return tn__leave(TN_NONE);
    int spatial = info.shape.rank - 2;
    bool blends = mode == TN_INTERPOLATE_LINEAR || mode == TN_INTERPOLATE_CUBIC;
    if ((unsigned)mode > TN_INTERPOLATE_NEAREST_EXACT)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "there is no mode %d", (int)mode));
    if (!blends && (o.align_corners || o.antialias))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "align_corners and antialias are for linear and cubic modes"));
    if (spatial < 1 || spatial > 3 || (size.rank != 0 && size.rank != 1 && size.rank != spatial))
        return tn__leave(tn__fail(TN_ERR_SHAPE,
                                  "the input must be [batch, channels] and the 1 to 3 axes to resize, but is %s",
                                  tn__tensor_label(&info).text));
    x = blends ? tn__wide(x) : x;
    for (int d = spatial - 1; d >= 0; d--) {
        double own = (double)info.shape.size[2 + d], scale = o.scale_factor[d];
        double count = size.rank ? (double)size.size[size.rank == 1 ? 0 : d] : floor(own * scale);
        if ((size.rank && scale != 0) || !(count >= 1 && count <= MOST_TAPS))
            return tn__leave(
                tn__fail(TN_ERR_ARGUMENT, "either the size or scale_factor must give each axis a positive size"));
        tn__resampling resampling = placing(mode, own, count, scale, &o);
        x = tn__resample(x, 2 + d, &resampling);
    }
    return tn__leave(tn__as(x, info.type));
}
