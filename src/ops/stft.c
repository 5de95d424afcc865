/* The short-time Fourier transform, and its inverse by overlap-add. */
#include <tenon/fft.h>

#include "base/memory.h"
#include "ops/complex.h"
#include <inttypes.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static const tn_stft_options defaults = {.size = sizeof defaults, .center = true, .reflect = true, .onesided = true};

void tn_stft_defaults(tn_stft_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_tensor padded(tn_tensor t, int64_t before, int64_t after, tn_pad_mode mode) {
    tn_shape starts = {.rank = tn_shape_of(t).rank}, ends = starts;
    tn_pad_options options;
    tn_pad_defaults(&options, sizeof options);
    options.mode = mode;
    if (starts.rank > 0)
        starts.size[starts.rank - 1] = before, ends.size[starts.rank - 1] = after;
    return tn_pad_with(t, starts, ends, &options);
}

/* Checks the options, and fills in the hop and a window as long as a frame, in the precision of `like`. */
static bool settle(const tn_stft_options *given, int64_t frame, const tn__tensor_info *like, tn_stft_options *options) {
    *options = defaults;
    if (!tn__passes(tn__take_options(options, sizeof *options, given)))
        return false;
    options->hop = options->hop ? options->hop : frame / 4;
    if (frame < 1 || frame > INT32_MAX || options->hop < 1 || options->hop > INT32_MAX || options->length < 0)
        return tn__refuse(TN_ERR_ARGUMENT, "the frame and the hop must be 1 to 2^31 - 1, and the length not negative");
    tn_dtype type = tn__part_type(tn__complex_type(like->type));
    if (tn__is_none(options->window))
        options->window = tn__filled(like->device, type, TN_SHAPE(frame), 1);
    tn__tensor_info window;
    if (!tn__inspect_tensor(options->window, &window))
        return false;
    if (window.shape.rank != 1 || window.count > frame)
        return tn__refuse(TN_ERR_SHAPE, "the window %s is no vector of at most %" PRId64,
                          tn__tensor_label(&window).text, frame);
    int64_t gap = frame - window.count;
    options->window = padded(tn_cast(options->window, type), gap / 2, gap - gap / 2, TN_PAD_CONSTANT);
    return tn__frame_status() == TN_OK;
}

static tn_fft_options transform_of(const tn_stft_options *options, int64_t frame) {
    return (tn_fft_options){sizeof(tn_fft_options), {1, {frame}}, options->normalized ? TN_FFT_ORTHO : TN_FFT_BACKWARD};
}

static tn_tensor stft(tn_tensor signal, int64_t frame, const tn_stft_options *given) {
    tn__tensor_info info;
    tn_stft_options options;
    int last = -1;
    if (!tn__inspect_axis(signal, &info, &last) || !settle(given, frame, &info, &options))
        return TN_NONE;
    if (options.center)
        signal = padded(signal, frame / 2, frame / 2, options.reflect ? TN_PAD_REFLECT : TN_PAD_CONSTANT);
    if (tn_size(signal, -1) < frame)
        return tn__fail(TN_ERR_SHAPE, "%s is shorter than a frame of %" PRId64, tn__tensor_label(&info).text, frame);
    tn_shape shape = tn_shape_of(signal);
    tn__layout frames = tn__layout_dense(&shape);
    frames.shape.size[last] = 1 + (shape.size[last] - frame) / options.hop;
    frames.stride[last] = options.hop;
    if (!tn__append_strided_axis(&frames, frame, 1))
        return TN_NONE;
    tn_fft_options transform = transform_of(&options, frame);
    bool halves = options.onesided && !tn__is_complex(info.type);
    tn_tensor windowed = tn_mul(tn__view(signal, &frames), options.window);
    return tn_swapaxes((halves ? tn_rfft_with : tn_fft_with)(windowed, TN_AXES(-1), &transform), -1, -2);
}

tn_tensor tn_stft(tn_tensor signal, int64_t frame) { return tn_stft_with(signal, frame, NULL); }

tn_tensor tn_stft_with(tn_tensor signal, int64_t frame, const tn_stft_options *options) {
    tn__enter("tn_stft");
    return tn__leave(stft(signal, frame, options));
}

/* Adds up t[batch, frames, frame] with each frame `hop` further on, and gives `length` samples from `start`. A frame is
 * cut into hops, and a skewed view puts those that coincide in a column. */
static tn_tensor overlapped(tn_tensor t, int64_t hop, int64_t start, int64_t length) {
    int64_t batch = tn_size(t, 0), frames = tn_size(t, 1), frame = tn_size(t, 2);
    int64_t hops = tn__ceil_div(frame, hop), pitch = hops * hop, rows = frames + 2 * (hops - 1);
    t = tn_pad(t, TN_SHAPE(0, hops - 1, 0), TN_SHAPE(0, hops - 1, pitch - frame));
    tn__layout skewed = {.shape = {4, {batch, frames + hops - 1, hops, hop}},
                         .stride = {rows * pitch, pitch, hop - pitch, 1},
                         .offset = batch ? (hops - 1) * pitch : 0};
    tn_shape shape = {2, {batch, (frames + hops - 1) * hop}};
    tn__layout part = tn__layout_part(&shape, 1, start, length);
    return tn__view(tn__reshaped(tn_sum(tn__view(t, &skewed), TN_AXES(2)), shape), &part);
}

static tn_tensor istft(tn_tensor spectra, int64_t frame, const tn_stft_options *given) {
    tn__tensor_info info;
    tn_stft_options options;
    int axis = -2;
    if (!tn__inspect_axis(spectra, &info, &axis) || !settle(given, frame, &info, &options))
        return TN_NONE;
    int64_t frames = info.shape.size[axis + 1], frequencies = options.onesided ? frame / 2 + 1 : frame;
    if (info.shape.size[axis] != frequencies || frames == 0)
        return tn__fail(TN_ERR_SHAPE, "%s is not frames of %" PRId64 " frequencies", tn__tensor_label(&info).text,
                        frequencies);
    tn_fft_options transform = transform_of(&options, frame);
    tn_tensor pieces =
        (options.onesided ? tn_irfft_with : tn_ifft_with)(tn_swapaxes(spectra, -1, -2), TN_AXES(-1), &transform);
    pieces =
        tn__reshaped(tn_mul(pieces, options.window), TN_SHAPE(tn__shape_span(&info.shape, 0, axis), frames, frame));
    if (tn__frame_status() != TN_OK)
        return TN_NONE;

    int64_t start = options.center ? frame / 2 : 0, covered = frame + (frames - 1) * options.hop - start;
    int64_t length = options.length ? options.length : covered - start, known = tn__min(length, covered);
    tn_tensor cover =
        overlapped(tn__broadcast(tn_square(options.window), TN_SHAPE(1, frames, frame)), options.hop, start, known);
    double is_covered;
    if (tn_item(tn_all(tn_greater(cover, tn_num(1e-11)), TN_ALL), &is_covered) == TN_OK && is_covered == 0)
        return tn__fail(TN_ERR_NUMERIC, "the windows leave a sample uncovered; use a shorter hop");
    info.shape.rank--;
    info.shape.size[axis] = length;
    tn_tensor signal = tn_div(overlapped(pieces, options.hop, start, known), cover);
    return tn__reshaped(padded(signal, 0, length - known, TN_PAD_CONSTANT), info.shape);
}

tn_tensor tn_istft(tn_tensor spectra, int64_t frame) { return tn_istft_with(spectra, frame, NULL); }

tn_tensor tn_istft_with(tn_tensor spectra, int64_t frame, const tn_stft_options *options) {
    tn__enter("tn_istft");
    return tn__leave(istft(spectra, frame, options));
}
