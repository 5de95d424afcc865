/* Fourier transforms: along several axes, of any length, and their gradients. */
#include <tenon/fft.h>

#include "backend/fourier.h"
#include "base/memory.h"
#include "ops/complex.h"
#include <inttypes.h>
#include <math.h>
#include <tenon/create.h>
#include <tenon/shape.h>

static const double pi = 3.141592653589793;

/* One transform of backend/fourier.h, but of any length. */
typedef struct transform {
    tn__fourier_parameters kernel;
    int axis;
    int64_t wanted;
} transform;

/* `t` cut, or padded with zeros, to `size` along an axis. */
static tn_tensor resized(tn_tensor t, int axis, int64_t size) {
    tn_shape shape = tn_shape_of(t), before = {.rank = shape.rank}, after = before;
    tn__layout part = tn__layout_part(&shape, axis, 0, size);
    after.size[axis] = size - shape.size[axis];
    return size <= shape.size[axis] ? tn__view(t, &part) : tn_pad(t, before, after);
}

/* A complex vector as the kernel takes its weights. */
static tn_tensor table_of(tn_tensor weights) {
    tn__complex parts = tn__unpair(weights);
    return tn_concat(TN_TENSORS(parts.real, parts.imaginary), 0);
}

/* `before` and `after` are such tables, or TN_NONE. */
static tn_tensor launch(const transform *how, tn_tensor t, tn_tensor before, tn_tensor after) {
    tn__complex z = tn__unpair(t);
    tn_tensor nothing = tn__filled(tn_device_of(t), tn_dtype_of(z.real), TN_SHAPE(0), 0);
    tn_tensor inputs[] = {z.real, z.imaginary, before, after};
    for (size_t i = 0; i < TN__COUNT(inputs); i++)
        inputs[i] = tn__is_none(inputs[i]) ? nothing : inputs[i];
    tn_shape shape = tn_shape_of(t);
    shape.size[how->axis] = how->wanted;
    return tn__fourier(inputs, how->axis, &how->kernel, shape);
}

/* `t`, with its elements 0 and length / 2 halved if the transform is hermitian. */
static tn_tensor with_ends_halved(const transform *how, tn_tensor t, int axis) {
    if (!how->kernel.hermitian)
        return t;
    tn_shape shape = tn_shape_of(t);
    tn_tensor twice = tn_mul(tn__coordinates(tn_device_of(t), &shape, axis), tn_int(2));
    return tn_mul(t, tn_where(tn_remainder(twice, tn_int(how->kernel.length)), tn_num(1), tn_num(0.5)));
}

/* e^(i sign pi j^2 / n). The angle is reduced exactly, in integers. */
static tn_tensor chirp(tn_tensor j, int64_t n, double sign, tn_dtype type) {
    tn_tensor half_turns = tn_sub(tn_remainder(tn_add(tn_square(j), tn_int(n)), tn_int(2 * n)), tn_int(n));
    tn_tensor angle = tn_mul(tn_cast(half_turns, type), tn_num(sign * pi / (double)n));
    return tn__pair(tn_cos(angle), tn_sin(angle));
}

/* The least of 4, 5, 6 or 7 times a power of two from `least` on. */
static int64_t fast_length(int64_t least) {
    int64_t step = 1;
    while (8 * step < least)
        step *= 2;
    return tn__max(tn__round_up(least, step), 2);
}

/* Bluestein's algorithm. Since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution between two chirps. */
static tn_tensor by_convolution(const transform *how, tn_tensor t) {
    tn_device *device = tn_device_of(t);
    tn_dtype type = tn__part_type(tn_dtype_of(t));
    int64_t n = how->kernel.length, given = tn_size(t, how->axis), padded = fast_length(given + how->wanted - 1);
    if (n > INT32_MAX)
        return tn__fail(TN_ERR_UNSUPPORTED, "a length past 2^31 must have no prime factor above %d", TN__LARGEST_RADIX);
    double sign = how->kernel.inverse ? 1 : -1;
    tn_tensor j = tn__iota(device, TN_SHAPE(padded));
    tn_tensor lag = tn_where(tn_less(j, tn_int(how->wanted)), j, tn_minimum(tn_sub(tn_int(padded), j), tn_int(given)));
    tn_tensor filter =
        launch(&(transform){{padded, .scale = 1}, 0, padded}, chirp(lag, n, -sign, type), TN_NONE, TN_NONE);
    tn_tensor after = table_of(chirp(tn__iota(device, TN_SHAPE(how->wanted)), n, sign, type)), before = after;
    if (given != how->wanted || how->kernel.hermitian)
        before = table_of(with_ends_halved(how, chirp(tn__iota(device, TN_SHAPE(given)), n, sign, type), 0));
    t = launch(&(transform){{padded, .scale = 1}, how->axis, padded}, t, before, table_of(filter));
    return launch(&(transform){{padded, how->kernel.scale / (double)padded, .inverse = true}, how->axis, how->wanted},
                  t, TN_NONE, after);
}

static tn_tensor transformed(const transform *how, tn_tensor t);

/* The adjoint is the transform the other way, with the same scale. */
static tn_tensor gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                          void *user) {
    (void)which, (void)output, (void)n;
    const transform *how = user;
    transform adjoint = {{how->kernel.length, how->kernel.scale, .inverse = !how->kernel.inverse},
                         how->axis,
                         tn_size(inputs[0], how->axis)};
    tn_tensor g = with_ends_halved(how, transformed(&adjoint, cotangent), how->axis);
    return tn__holds_complex(inputs[0]) ? g : tn_real(g);
}

static tn_tensor transformed(const transform *how, tn_tensor t) {
    int64_t length = how->kernel.length;
    t = resized(t, how->axis, tn__max(tn__min(tn_size(t, how->axis), length), 1));
    if (length == 1 || tn__frame_status() != TN_OK)
        return tn_cast(tn_mul(with_ends_halved(how, t, how->axis), tn_num(how->kernel.scale)),
                       tn__complex_type(tn_dtype_of(t)));
    transform *kept = tn__allocate(1, sizeof *kept);
    if (!kept)
        return tn__failed(tn__out_of_memory());
    *kept = *how;
    tn_tensor result = tn__is_fast_length(length) ? launch(how, t, TN_NONE, TN_NONE) : by_convolution(how, t);
    return tn_custom_gradient(result, 1, &t, gradient, kept, tn__free);
}

static const tn_fft_options defaults = {.size = sizeof defaults};

void tn_fft_defaults(tn_fft_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

/* Lists the axes of `t` that `axes` names, counted from the start. */
static bool list_axes(tn_tensor t, tn_axes *axes, tn__tensor_info *info) {
    unsigned mask;
    if (!tn__inspect_tensor(t, info) || !tn__passes(tn__axes_mask(axes, info->shape.rank, &mask)))
        return false;
    bool all = axes->count < 0;
    axes->count = all ? info->shape.rank : axes->count;
    for (int i = 0; i < axes->count; i++)
        axes->axis[i] = all ? i : (axes->axis[i] + info->shape.rank) % info->shape.rank;
    return true;
}

typedef enum direction { FORWARD, INVERSE } direction;
typedef enum signal_kind { COMPLEX, REAL } signal_kind;

/* The transform along the i-th of `axes`. */
static bool describe(const tn_fft_options *options, const tn_axes *axes, int i, const tn_shape *shape, direction way,
                     signal_kind kind, transform *how) {
    bool is_halved = kind == REAL && i == axes->count - 1, hermitian = is_halved && way == INVERSE;
    int64_t size = shape->size[axes->axis[i]], length = options->lengths.rank ? options->lengths.size[i] : -1;
    if (length == -1)
        length = hermitian ? 2 * (size - 1) : size;
    if (length < 1 || length > TN__MAX_COUNT)
        return tn__refuse(TN_ERR_SHAPE, "a transform cannot have %" PRId64 " points", length);
    double divisor = options->norm == TN_FFT_ORTHO                            ? sqrt((double)length)
                     : (options->norm == TN_FFT_BACKWARD) == (way == INVERSE) ? (double)length
                                                                              : 1;
    *how = (transform){{length, (hermitian ? 2 : 1) / divisor, way == INVERSE, hermitian},
                       axes->axis[i],
                       is_halved && !hermitian ? length / 2 + 1 : length};
    return true;
}

static tn_tensor along_axes(tn_tensor t, tn_axes axes, const tn_fft_options *given, direction way, signal_kind kind) {
    tn_fft_options options = defaults;
    tn__tensor_info info;
    if (!list_axes(t, &axes, &info) || !tn__passes(tn__take_options(&options, sizeof options, given)))
        return TN_NONE;
    if ((unsigned)options.norm > TN_FFT_FORWARD)
        return tn__fail(TN_ERR_ARGUMENT, "%d is no normalisation", (int)options.norm);
    if (options.lengths.rank && options.lengths.rank != axes.count)
        return tn__fail(TN_ERR_SHAPE, "there are %d lengths for %d axes", options.lengths.rank, axes.count);
    if (kind == REAL && axes.count == 0)
        return tn__fail(TN_ERR_SHAPE, "a real transform needs an axis");
    if (kind == REAL && way == FORWARD && tn__is_complex(info.type))
        return tn__fail(TN_ERR_TYPE, "the signal must be real, not complex");

    bool ends_real = kind == REAL && way == INVERSE; /* then the halved axis comes last, and else first */
    t = tn__wide(tn__as(t, tn__inexact_type(info.type)));
    for (int step = 0; step < axes.count && tn__frame_status() == TN_OK; step++) {
        transform how;
        if (!describe(&options, &axes, ends_real ? step : axes.count - 1 - step, &info.shape, way, kind, &how))
            return TN_NONE;
        if (how.kernel.hermitian)
            t = resized(t, how.axis, tn__min(tn_size(t, how.axis), how.kernel.length / 2 + 1));
        t = transformed(&how, t);
    }
    return ends_real ? tn_real(t) : tn_cast(t, tn__complex_type(info.type));
}

static tn_tensor call(const char *operation, tn_tensor t, tn_axes axes, const tn_fft_options *options, direction way,
                      signal_kind kind) {
    tn__enter_locked(operation);
    return tn__leave(along_axes(t, axes, options, way, kind));
}

tn_tensor tn_fft(tn_tensor t, tn_axes axes) { return call(__func__, t, axes, NULL, FORWARD, COMPLEX); }
tn_tensor tn_ifft(tn_tensor t, tn_axes axes) { return call(__func__, t, axes, NULL, INVERSE, COMPLEX); }
tn_tensor tn_rfft(tn_tensor t, tn_axes axes) { return call(__func__, t, axes, NULL, FORWARD, REAL); }
tn_tensor tn_irfft(tn_tensor t, tn_axes axes) { return call(__func__, t, axes, NULL, INVERSE, REAL); }

tn_tensor tn_fft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options) {
    return call(__func__, t, axes, options, FORWARD, COMPLEX);
}

tn_tensor tn_ifft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options) {
    return call(__func__, t, axes, options, INVERSE, COMPLEX);
}

tn_tensor tn_rfft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options) {
    return call(__func__, t, axes, options, FORWARD, REAL);
}

tn_tensor tn_irfft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options) {
    return call(__func__, t, axes, options, INVERSE, REAL);
}

static tn_tensor shifted(const char *operation, tn_tensor t, tn_axes axes, int64_t sign) {
    tn__enter_locked(operation);
    tn__tensor_info info;
    if (!list_axes(t, &axes, &info))
        return tn__leave(TN_NONE);
    for (int i = 0; i < axes.count; i++)
        t = tn_roll(t, sign * (info.shape.size[axes.axis[i]] / 2), axes.axis[i]);
    return tn__leave(t);
}

tn_tensor tn_fftshift(tn_tensor t, tn_axes axes) { return shifted(__func__, t, axes, 1); }
tn_tensor tn_ifftshift(tn_tensor t, tn_axes axes) { return shifted(__func__, t, axes, -1); }

static tn_tensor frequencies(const char *operation, tn_device *dev, tn_dtype type, int64_t length, double spacing,
                             signal_kind kind) {
    tn__enter_locked(operation);
    if (!tn_dtype_is_float(type))
        return tn__leave(tn__fail(TN_ERR_TYPE, "the type must be a float, not %s", tn_dtype_name(type)));
    if (length < 1 || spacing == 0 || !isfinite(spacing))
        return tn__leave(
            tn__fail(TN_ERR_ARGUMENT, "%" PRId64 " samples that are %g apart have no frequencies", length, spacing));
    tn_tensor k = tn__as(tn__iota(dev, TN_SHAPE(kind == REAL ? length / 2 + 1 : length)), tn__counting_type(length));
    if (kind == COMPLEX)
        k = tn_where(tn_less(k, tn_int(length - length / 2)), k, tn_sub(k, tn_int(length)));
    return tn__leave(tn_cast(tn_mul(tn_cast(k, tn__widened(type)), tn_num(1 / ((double)length * spacing))), type));
}

tn_tensor tn_fftfreq(tn_device *dev, tn_dtype type, int64_t length, double spacing) {
    return frequencies(__func__, dev, type, length, spacing, COMPLEX);
}

tn_tensor tn_rfftfreq(tn_device *dev, tn_dtype type, int64_t length, double spacing) {
    return frequencies(__func__, dev, type, length, spacing, REAL);
}
