/* The functions of numpy.fft, and PyTorch's short-time transforms. */
#include "expr/function.h"
#include <tenon/complex.h>
#include <tenon/fft.h>

enum { FFT, IFFT, RFFT, IRFFT, HFFT, IHFFT };

/* hfft and ihfft are irfft and rfft of the conjugate spectrum, with the scalings exchanged. */
static tn_tensor hermitian(bool is_inverse, tn_tensor t, tn_axes axes, tn_fft_options *options) {
    if (options->norm != TN_FFT_ORTHO)
        options->norm = options->norm == TN_FFT_FORWARD ? TN_FFT_BACKWARD : TN_FFT_FORWARD;
    return is_inverse ? tn_conj(tn_rfft_with(t, axes, options)) : tn_irfft_with(tn_conj(t), axes, options);
}

static tn_tensor transform(tn__arguments *a) {
    static tn_tensor (*const calls[])(tn_tensor, tn_axes, const tn_fft_options *) = {
        [FFT] = tn_fft_with, [IFFT] = tn_ifft_with, [RFFT] = tn_rfft_with, [IRFFT] = tn_irfft_with};
    tn_fft_options options;
    tn_fft_defaults(&options, sizeof options);
    options.lengths = tn__arg_shape(a, TN__SECOND);
    if (!tn__arg_is_none(a, "norm"))
        options.norm = (tn_fft_norm)tn__arg_choice(a, "norm", "backward, ortho, forward");
    tn_axes axes = tn__arg_axes(a, "dim", false);
    if (axes.count < 0 && options.lengths.rank > 0) /* lengths alone are those of the last axes */
        for (axes.count = 0; axes.count < options.lengths.rank; axes.count++)
            axes.axis[axes.count] = axes.count - options.lengths.rank;
    int kind = a->builtin->with.detail;
    tn_tensor t = tn__arg_tensor(a, "a");
    return kind >= HFFT ? hermitian(kind == IHFFT, t, axes, &options) : calls[kind](t, axes, &options);
}

static tn_tensor shift(tn__arguments *a) {
    return a->builtin->with.reduction(tn__arg_tensor(a, "x"), tn__arg_axes(a, "axes", false));
}

static tn_tensor frequencies(tn__arguments *a) {
    return (a->builtin->with.detail == RFFT ? tn_rfftfreq : tn_fftfreq)(
        tn__arg_device(a), tn__arg_type(a, "dtype", a->real_type), tn__arg_integer(a, "n"), tn__arg_real(a, "d"));
}

static tn_stft_options framing(const tn__arguments *a) {
    tn_stft_options options;
    tn_stft_defaults(&options, sizeof options);
    options.hop = tn__arg_is_none(a, "hop_length") ? 0 : tn__arg_integer(a, "hop_length");
    options.window = tn__arg_optional(a, "window");
    options.center = tn__arg_flag(a, "center");
    options.normalized = tn__arg_flag(a, "normalized");
    options.onesided = tn__arg_is_none(a, "onesided") || tn__arg_flag(a, "onesided");
    if (tn__arg_is_none(a, "win_length"))
        return options;
    int64_t length = tn__arg_integer(a, "win_length");
    if (tn__is_none(options.window))
        options.window = tn__filled(tn__arg_device(a), TN_F32, TN_SHAPE(length), 1);
    else if (tn_count(options.window) != length)
        tn__fail(TN_ERR_SHAPE, "the window's length is not win_length");
    return options;
}

static tn_tensor stft(tn__arguments *a) {
    tn_stft_options options = framing(a);
    options.reflect = tn__arg_choice(a, "pad_mode", "constant, reflect");
    if (!tn__arg_flag(a, "return_complex"))
        tn__refuse_value(tn__arg(a, "return_complex"), "True");
    return tn_stft_with(tn__arg_tensor(a, "input"), tn__arg_integer(a, "n_fft"), &options);
}

static tn_tensor istft(tn__arguments *a) {
    tn_stft_options options = framing(a);
    tn_tensor spectra = tn__arg_tensor(a, "input");
    int64_t frame = tn__arg_integer(a, "n_fft");
    options.length = tn__arg_is_none(a, "length") ? 0 : tn__arg_integer(a, "length");
    if (tn__arg_is_none(a, "onesided"))
        options.onesided = tn_size(spectra, -2) != frame;
    tn_tensor signal = tn_istft_with(spectra, frame, &options);
    return tn__arg_flag(a, "return_complex") ? signal : tn_real(signal);
}

#define ONE_AXIS "a|x|input, n=None, axis|dim=-1, norm=None"
#define TWO_AXES "a|x|input, s=None, axes|dim=(-2, -1), norm=None"
#define ALL_AXES "a|x|input, s=None, axes|dim=None, norm=None"
#define FRAMES "input, n_fft, hop_length=None, win_length=None, window=None, center=True, "

static const tn__builtin builtins[] = {
    {"fft", ONE_AXIS, transform, {FFT}},
    {"ifft", ONE_AXIS, transform, {IFFT}},
    {"rfft", ONE_AXIS, transform, {RFFT}},
    {"irfft", ONE_AXIS, transform, {IRFFT}},
    {"hfft", ONE_AXIS, transform, {HFFT}},
    {"ihfft", ONE_AXIS, transform, {IHFFT}},
    {"fft2", TWO_AXES, transform, {FFT}},
    {"ifft2", TWO_AXES, transform, {IFFT}},
    {"rfft2", TWO_AXES, transform, {RFFT}},
    {"irfft2", TWO_AXES, transform, {IRFFT}},
    {"fftn", ALL_AXES, transform, {FFT}},
    {"ifftn", ALL_AXES, transform, {IFFT}},
    {"rfftn", ALL_AXES, transform, {RFFT}},
    {"irfftn", ALL_AXES, transform, {IRFFT}},
    {"fftshift", "x|input, axes|dim=None", shift, {.reduction = tn_fftshift}},
    {"ifftshift", "x|input, axes|dim=None", shift, {.reduction = tn_ifftshift}},
    {"fftfreq", "n, d=1.0, *, dtype=None", frequencies, {FFT}},
    {"rfftfreq", "n, d=1.0, *, dtype=None", frequencies, {RFFT}},
    {"stft", FRAMES "pad_mode='reflect', normalized=False, onesided=None, return_complex=True", stft, {0}},
    {"istft", FRAMES "normalized=False, onesided=None, length=None, return_complex=False", istft, {0}},
};

const tn__topic tn__fourier_topic = {"Fourier transforms", builtins, TN__COUNT(builtins), false};
