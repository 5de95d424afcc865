/* Pools: reductions over windows of a channels-last image.
 *
 * Windows are [n, p, r, q, s, c]: tap r, s of the window at p, q. Where they tile the image they are a reshape of it.
 * Others take a kernel of the convolution families, whose gradient gathers from the few windows that hold each element,
 * and so needs no scatter. */
#include "nn/adaptive.h"

#include "ops/formula.h"
#include "ops/memory_order.h"
#include "runtime/preferences.h"
#include <math.h>
#include <tenon/grad.h>
#include <tenon/layers.h>

enum { RANK = 6, TAP_AXES = 1 << 2 | 1 << 4 };

/* How windows lie along the height or the width. */
typedef struct side {
    int64_t size, count, taps, stride, padding, dilation;
} side;

typedef struct pool {
    tn__tensor_info x;
    int64_t batch, channels;
    side sides[2];
    bool largest;     /* and not the average */
    bool slides_well; /* the back end's sliding windows suit the image's layout */
} pool;

static const tn_pool_options defaults = {
    .size = sizeof defaults, .padding = {1, {0}}, .dilation = {1, {1}}, .count_include_pad = true};

void tn_pool_defaults(tn_pool_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static int64_t span(const side *s) { return s->dilation * (s->taps - 1) + 1; }
static bool abut(const side *s) {
    return s->taps == s->stride && s->count * s->taps <= s->size && s->dilation == 1 && s->padding == 0;
}
static bool abutting(const pool *p) { return abut(&p->sides[0]) && abut(&p->sides[1]); }
static bool tiles(const side *s) { return abut(s) && s->count * s->taps == s->size; }
static bool tiled(const pool *p) { return tiles(&p->sides[0]) && tiles(&p->sides[1]); }
static bool stays_inside(const side *s) { return s->padding == 0 && (s->count - 1) * s->stride + span(s) <= s->size; }
static bool inside(const pool *p) { return stays_inside(&p->sides[0]) && stays_inside(&p->sides[1]); }

static bool lie_apart(const pool *p) {
    return inside(p) && p->sides[0].stride >= span(&p->sides[0]) && p->sides[1].stride >= span(&p->sides[1]);
}

static tn_shape image_shape(const pool *p) {
    return TN_SHAPE(p->batch, p->sides[0].size, p->sides[1].size, p->channels);
}

/* 0 to count - 1 along side d's axis of windows, or along its axis of taps. */
static tn_tensor along_windows(const pool *p, int d, int64_t count) {
    return tn__iota(p->x.device, tn__shape_along(RANK, 1 + 2 * d, count));
}

static tn_tensor along_taps(const pool *p, int d, int64_t count) {
    return tn__iota(p->x.device, tn__shape_along(RANK, 2 + 2 * d, count));
}

/* The position at which each window starts, which may be in the padding. */
static tn_tensor starts(const pool *p, int d) {
    const side *s = &p->sides[d];
    return tn_sub(tn_mul(along_windows(p, d, s->count), tn_int(s->stride)), tn_int(s->padding));
}

static tn_tensor within(tn_tensor position, tn_tensor end) {
    return tn_logical_and(tn_greater_equal(position, tn_int(0)), tn_less(position, end));
}

/* Pixels of an image to read, for each window and tap. */
typedef struct picks {
    tn_tensor position[2];
    tn_tensor valid;
} picks;

/* The picked pixels of image[n, height, width, c] as windows, with zeros where they are not valid. */
static tn_tensor pick(const pool *p, tn_tensor image, int64_t height, int64_t width, const picks *at) {
    tn_tensor pixel = tn_where(at->valid, tn_add(tn_mul(at->position[0], tn_int(width)), at->position[1]), tn_int(-1));
    return tn__gather(tn__reshaped(image, TN_SHAPE(p->batch, 1, 1, 1, height * width, p->channels)), pixel, 4);
}

/* The windows of `image`. `valid` tells which taps lie in it, and is TN_NONE if all do. */
static tn_tensor windows_of(const pool *p, tn_tensor image, tn_tensor *valid) {
    const side *h = &p->sides[0], *w = &p->sides[1];
    *valid = TN_NONE;
    if (inside(p)) {
        int64_t c = p->channels, row = w->size * c;
        tn__layout layout = {
            .shape = TN_SHAPE(p->batch, h->count, h->taps, w->count, w->taps, c),
            .stride = {h->size * row, h->stride * row, h->dilation * row, w->stride * c, w->dilation * c, 1}};
        return tn__view(image, &layout);
    }
    picks at;
    for (int d = 0; d < 2; d++)
        at.position[d] = tn_add(starts(p, d), tn_mul(along_taps(p, d, p->sides[d].taps), tn_int(p->sides[d].dilation)));
    *valid = at.valid =
        tn_logical_and(within(at.position[0], tn_int(h->size)), within(at.position[1], tn_int(w->size)));
    return pick(p, image, h->size, w->size, &at);
}

/* The windows that hold each element of the image, laid out like windows themselves, and which tap of each it is. */
static picks holders(const pool *p, tn_tensor *tap) {
    picks at;
    tn_tensor valid[2], taps[2];
    for (int d = 0; d < 2; d++) {
        const side *s = &p->sides[d];
        int64_t most = (span(s) + s->stride - 1) / s->stride;
        tn_tensor padded = tn_add(along_windows(p, d, s->size), tn_int(s->padding)), stride = tn_int(s->stride);
        at.position[d] = tn_sub(tn_floor_divide(padded, stride), along_taps(p, d, most));
        tn_tensor offset = tn_sub(padded, tn_mul(at.position[d], stride));
        valid[d] = tn_logical_and(within(at.position[d], tn_int(s->count)), tn_less(offset, tn_int(span(s))));
        taps[d] = s->dilation == 1 ? offset : tn_floor_divide(offset, tn_int(s->dilation));
        if (s->dilation > 1)
            valid[d] = tn_logical_and(valid[d], tn_equal(tn_mul(taps[d], tn_int(s->dilation)), offset));
    }
    at.valid = tn_logical_and(valid[0], valid[1]);
    *tap = tn_add(tn_mul(taps[0], tn_int(p->sides[1].taps)), taps[1]);
    return at;
}

static bool has_few_taps(const pool *p) { return p->sides[0].taps * p->sides[1].taps <= UINT8_MAX; }

static tn__convolution as_convolution(const pool *p, tn__convolution_result result) {
    tn__convolution sliding = {.result = (int32_t)result, .groups = p->channels};
    for (int d = 0; d < 2; d++) {
        sliding.stride[d] = (int32_t)p->sides[d].stride;
        sliding.padding[d] = (int32_t)p->sides[d].padding;
        sliding.dilation[d] = (int32_t)p->sides[d].dilation;
        sliding.taps[d] = (int32_t)p->sides[d].taps;
    }
    return sliding;
}

/* An element for each window, as an image and as reduced windows. */
static tn_shape pooled_shape(const pool *p) {
    return TN_SHAPE(p->batch, p->sides[0].count, p->sides[1].count, p->channels);
}
static tn_tensor as_reduced(const pool *p, tn_tensor pooled) {
    return tn__reshaped(pooled, TN_SHAPE(p->batch, p->sides[0].count, 1, p->sides[1].count, 1, p->channels));
}

/* TN__MAX_POOL, to or from reduced windows. */
static tn_tensor slide(const pool *p, tn__convolution_result result, size_t n, tn_tensor *operands) {
    tn__convolution sliding = as_convolution(p, result);
    if (result != TN__CONVOLUTION_INPUT)
        return as_reduced(p, tn__max_pool(n, operands, &sliding, pooled_shape(p)));
    for (size_t i = 0; i < n; i++)
        operands[i] = tn__reshaped(operands[i], pooled_shape(p));
    return tn__max_pool(n, operands, &sliding, image_shape(p));
}

/* Of the maxima. The inputs are the image, and each window's winning tap. Only the composite has a gradient in turn. */
static tn_tensor pool_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)output, (void)n;
    const pool *p = user;
    const side *h = &p->sides[0], *w = &p->sides[1];
    if (which != 0)
        return TN_NONE;
    if (tiled(p) || !p->slides_well) {
        tn_tensor tap = tn__iota(p->x.device, TN_SHAPE(h->taps, 1, w->taps, 1));
        tn_shape covered = TN_SHAPE(p->batch, h->count * h->taps, w->count * w->taps, p->channels);
        tn_tensor shares = tn__reshaped(tn_where(tn_equal(inputs[1], tap), cotangent, tn_int(0)), covered);
        return tiled(p) ? shares
                        : tn_pad(shares, TN_SHAPE(0, 0, 0, 0),
                                 TN_SHAPE(0, h->size - covered.size[1], w->size - covered.size[2], 0));
    }
    tn_tensor tap;
    picks at = holders(p, &tap);
    tn_tensor won = tn_equal(pick(p, inputs[1], h->count, w->count, &at), tap);
    tn_tensor shares = tn_where(won, pick(p, cotangent, h->count, w->count, &at), tn_int(0));
    tn_tensor plain = tn__reshaped(tn__as(tn__reduce(tn__wide(shares), TN__SUM, TAP_AXES), p->x.type), image_shape(p));
    if (!has_few_taps(p))
        return plain;
    return tn__standing_for(slide(p, TN__CONVOLUTION_INPUT, 2, (tn_tensor[]){cotangent, inputs[1]}), plain);
}

static tn_tensor with_gradient(const pool *p, tn_tensor value, tn_tensor image, tn_tensor detail) {
    pool *kept = tn__allocate(1, sizeof *kept);
    if (!kept)
        return tn__failed(tn__out_of_memory());
    *kept = *p;
    return tn_custom_gradient(value, 2, (tn_tensor[]){image, detail}, pool_gradient, kept, tn__free);
}

/* Windows that lie apart are a view, which a reduction reads in any layout, and with whatever makes the image. */
static tn_tensor largest(const pool *p, tn_tensor image) {
    tn_tensor maxima = lie_apart(p) ? TN_NONE : slide(p, TN__CONVOLUTION_OUTPUT, 1, &image);
    if (!lie_apart(p) && has_few_taps(p))
        return with_gradient(p, maxima, image, tn_cast(slide(p, TN__POOL_WINNERS, 1, &image), TN_U8));
    tn_tensor valid, windows = windows_of(p, image, &valid);
    if (!tn__is_none(valid))
        windows = tn_where(valid, windows, tn_num(-INFINITY));
    tn_tensor winner = tn__reduce(windows, TN__ARGMAX, TAP_AXES);
    if (!tn__is_none(valid)) /* the padding ties with a window of -inf, and must not win */
        winner = tn_maximum(winner, tn__reduce(valid, TN__ARGMAX, TAP_AXES));
    winner = tn__as(winner, has_few_taps(p) ? TN_U8 : TN_I64);
    return with_gradient(p, lie_apart(p) ? tn__reduce(windows, TN__MAX, TAP_AXES) : maxima, image, winner);
}

/* How many elements each window's average counts along one side. */
static tn_tensor counted(const pool *p, int d, bool with_padding) {
    const side *s = &p->sides[d];
    tn_tensor start = starts(p, d);
    tn_tensor end = tn_minimum(tn_add(start, tn_int(s->taps)), tn_int(s->size + (with_padding ? s->padding : 0)));
    return tn_sub(end, with_padding ? start : tn_maximum(start, tn_int(0)));
}

/* Those that overlap, or reach outside the image, are a depthwise convolution with ones. */
static tn_tensor window_sums(const pool *p, tn_tensor image) {
    tn_tensor valid;
    if (lie_apart(p))
        return tn__reduce(windows_of(p, tn__wide(image), &valid), TN__SUM, TAP_AXES);
    tn__convolution sliding = as_convolution(p, TN__CONVOLUTION_OUTPUT);
    tn_dtype wide = tn__widened(p->x.type);
    tn_tensor ones = tn__filled(p->x.device, wide, TN_SHAPE(p->channels, p->sides[0].taps, p->sides[1].taps, 1), 1);
    return as_reduced(p, tn__convolve(tn__wide(image), ones, &sliding, pooled_shape(p), wide));
}

static bool stays_in_padding(const side *s) { return (s->count - 1) * s->stride + s->taps <= s->size + 2 * s->padding; }

static tn_tensor average(const pool *p, tn_tensor image, const tn_pool_options *o) {
    bool counts_all =
        inside(p) || (o->count_include_pad && stays_in_padding(&p->sides[0]) && stays_in_padding(&p->sides[1]));
    tn_tensor divisor = o->divisor_override ? tn_int(o->divisor_override)
                        : counts_all        ? tn_int(p->sides[0].taps * p->sides[1].taps)
                                     : tn_mul(counted(p, 0, o->count_include_pad), counted(p, 1, o->count_include_pad));
    return tn__as(tn_div(window_sums(p, image), tn__materialise(divisor, p->x.device, tn__widened(p->x.type))),
                  p->x.type);
}

/* Averages along one side of image[n, height, width, c]. */
static tn_tensor uneven_means(const pool *p, tn_tensor image, int d) {
    const side *s = &p->sides[d];
    int64_t outer = p->batch * (d ? p->sides[0].count : 1), inner = p->channels * (d ? 1 : p->sides[1].size);
    return tn__adaptive_means(tn__reshaped(image, TN_SHAPE(outer, s->size, inner)), s->count);
}

static tn_tensor uneven_average(const pool *p, tn_tensor image) {
    return tn__as(uneven_means(p, uneven_means(p, tn__wide(image), 0), 1), p->x.type);
}

static bool take_image(pool *p, tn_tensor x) {
    if (!tn__inspect_floats(x, "the input", &p->x))
        return false;
    int rank = p->x.shape.rank;
    if ((rank != 3 && rank != 4) || tn__shape_span(&p->x.shape, rank - 3, rank) == 0)
        return tn__refuse(TN_ERR_SHAPE,
                          "the input must be [batch, channels, height, width] or one such image, but is %s",
                          tn__tensor_label(&p->x).text);
    p->batch = rank == 4 ? p->x.shape.size[0] : 1;
    p->channels = p->x.shape.size[rank - 3];
    for (int d = 0; d < 2; d++)
        p->sides[d].size = p->x.shape.size[rank - 2 + d];
    return true;
}

/* An image that lies in planes is pooled as so many images of one channel, if that spares the device a transpose.
 * Windows that abut do not slide, and suit any layout. */
static tn_tensor to_image(pool *p, tn_tensor x, bool abuts) {
    tn__preferences preferences;
    if (!tn__passes(tn__device_preferences(p->x.device, &preferences)))
        return TN_NONE;
    bool is_planar = (preferences.planar_pools || abuts) && tn__is_row_major(x);
    if (is_planar)
        p->batch *= p->channels, p->channels = 1;
    p->slides_well = preferences.planar_pools || !is_planar;
    return tn__channels_last(tn__in_shape(x, TN_SHAPE(p->batch, p->channels, p->sides[0].size, p->sides[1].size)));
}

static tn_tensor from_pooled(const pool *p, tn_tensor pooled) {
    tn_shape shape = p->x.shape;
    for (int d = 0; d < 2; d++)
        shape.size[shape.rank - 2 + d] = p->sides[d].count;
    return tn__in_shape(tn__channels_first(tn__reshaped(pooled, pooled_shape(p))), shape);
}

static bool place_windows(pool *p, const tn_shape *kernel, const tn_pool_options *o) {
    int64_t taps[2], stride[2], padding[2], dilation[2];
    if (!tn__take_pair(kernel, "the kernel's size", 2, 1, taps) ||
        !tn__take_pair(o->stride.rank == 0 ? kernel : &o->stride, "stride", 2, 1, stride) ||
        !tn__take_pair(&o->padding, "padding", 2, 0, padding) ||
        !tn__take_pair(&o->dilation, "dilation", 2, 1, dilation))
        return false;
    if (p->largest ? o->divisor_override != 0 || !o->count_include_pad : dilation[0] * dilation[1] != 1)
        return tn__refuse(TN_ERR_ARGUMENT, p->largest ? "divisor_override and count_include_pad are for averages"
                                                      : "an average has no dilation");
    for (int d = 0; d < 2; d++) {
        side *s = &p->sides[d];
        *s = (side){s->size, 0, taps[d], stride[d], padding[d], dilation[d]};
        if (s->padding > s->taps / 2)
            return tn__refuse(TN_ERR_ARGUMENT, "padding must be at most half the kernel's size");
        int64_t room = s->size + 2 * s->padding - span(s) + (o->ceil_mode ? s->stride - 1 : 0);
        if (room < 0)
            return tn__refuse(TN_ERR_SHAPE, "the kernel %s is larger than the padded input, %s",
                              tn__shape_label(kernel).text, tn__tensor_label(&p->x).text);
        s->count = room / s->stride + 1;
        if (o->ceil_mode && (s->count - 1) * s->stride >= s->size + s->padding)
            s->count--; /* no window starts beyond the image */
    }
    return true;
}

static tn_tensor sliding_pool(const char *name, pool p, tn_tensor x, const tn_shape *kernel,
                              const tn_pool_options *given) {
    tn__enter_locked(name);
    tn_pool_options options = defaults;
    if (!take_image(&p, x) || !tn__passes(tn__take_options(&options, sizeof options, given)) ||
        !place_windows(&p, kernel, &options))
        return tn__leave(TN_NONE);
    tn_tensor image = to_image(&p, x, abutting(&p));
    return tn__leave(from_pooled(&p, p.largest ? largest(&p, image) : average(&p, image, &options)));
}

tn_tensor tn_max_pool2d(tn_tensor x, tn_shape kernel) { return tn_max_pool2d_with(x, kernel, NULL); }

tn_tensor tn_max_pool2d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return sliding_pool("tn_max_pool2d", (pool){.largest = true}, x, &kernel, options);
}

tn_tensor tn_avg_pool2d(tn_tensor x, tn_shape kernel) { return tn_avg_pool2d_with(x, kernel, NULL); }

tn_tensor tn_avg_pool2d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options) {
    return sliding_pool("tn_avg_pool2d", (pool){.largest = false}, x, &kernel, options);
}

tn_tensor tn_adaptive_avg_pool2d(tn_tensor x, tn_shape output_size) {
    tn__enter_locked(__func__);
    pool p = {.largest = false};
    int64_t count[2];
    if (!take_image(&p, x) || !tn__take_pair(&output_size, "the output's size", 2, 1, count))
        return tn__leave(TN_NONE);
    for (int d = 0; d < 2; d++) {
        int64_t size = p.sides[d].size;
        p.sides[d] = (side){size, count[d], size / count[d], size / count[d], 0, 1};
    }
    tn_tensor image = to_image(&p, x, tiled(&p));
    return tn__leave(from_pooled(&p, tiled(&p) ? average(&p, image, &defaults) : uneven_average(&p, image)));
}
