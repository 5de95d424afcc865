/* Discrete Fourier transforms, as in numpy.fft, of any length and with gradients. They compute in f64 for f64 and c128,
 * and otherwise in f32. Lengths whose prime factors are at most 13 are the fastest. */
#ifndef TENON_FFT_H
#define TENON_FFT_H

#include <tenon/complex.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which transform is divided by the length: the inverse, both by its square root, or the forward one. */
typedef enum tn_fft_norm { TN_FFT_BACKWARD = 0, TN_FFT_ORTHO = 1, TN_FFT_FORWARD = 2 } tn_fft_norm;

typedef struct tn_fft_options {
    size_t size;
    /* The transform's length along each of the axes, in their order; the input is cut or padded with zeros to fit. With
     * rank 0, the default, or for a length of -1, it is the input's own, or 2 (size - 1) for the last axis of tn_irfft.
     */
    tn_shape lengths;
    tn_fft_norm norm; /* TN_FFT_BACKWARD */
} tn_fft_options;

TN_API void tn_fft_defaults(tn_fft_options *options, size_t size);

/* Along `axes`: TN_AXES(-1) is NumPy's fft, TN_AXES(-2, -1) its fft2, and TN_ALL its fftn. */
TN_API tn_tensor tn_fft(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_ifft(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_fft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options);
TN_API tn_tensor tn_ifft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options);

/* The same for a real signal, whose spectrum has only the frequencies 0 to length / 2 along the last of `axes`. */
TN_API tn_tensor tn_rfft(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_irfft(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_rfft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options);
TN_API tn_tensor tn_irfft_with(tn_tensor t, tn_axes axes, const tn_fft_options *options);

/* Moves frequency 0 to the middle of `axes`, and back. */
TN_API tn_tensor tn_fftshift(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_ifftshift(tn_tensor t, tn_axes axes);

/* The frequencies of tn_fft and of tn_rfft, for `length` samples that are `spacing` apart. `type` is a float. */
TN_API tn_tensor tn_fftfreq(tn_device *dev, tn_dtype type, int64_t length, double spacing);
TN_API tn_tensor tn_rfftfreq(tn_device *dev, tn_dtype type, int64_t length, double spacing);

typedef struct tn_stft_options {
    size_t size;
    int64_t hop;      /* from one frame to the next; 0 means a quarter of a frame */
    tn_tensor window; /* real, and centred in the frame if it is shorter; TN_NONE means all ones */
    int64_t length;   /* of the signal that tn_istft gives; 0 means all that the frames cover */
    bool center;      /* true: the signal is padded by half a frame at each end */
    bool reflect;     /* true: with its mirror image; else with zeros */
    bool normalized;  /* false; else the transforms are TN_FFT_ORTHO */
    bool onesided;    /* true: a real signal has only the frequencies 0 to frame / 2; tn_istft then gives a real one */
} tn_stft_options;

TN_API void tn_stft_defaults(tn_stft_options *options, size_t size);

/* The short-time transform, as in PyTorch: from signal[..., samples] to [..., frequencies, frames], with `frame`
 * samples in each. tn_istft undoes it, and is TN_ERR_NUMERIC if the windows leave a sample uncovered, which it reads
 * from the device to learn. */
TN_API tn_tensor tn_stft(tn_tensor signal, int64_t frame);
TN_API tn_tensor tn_stft_with(tn_tensor signal, int64_t frame, const tn_stft_options *options);
TN_API tn_tensor tn_istft(tn_tensor spectra, int64_t frame);
TN_API tn_tensor tn_istft_with(tn_tensor spectra, int64_t frame, const tn_stft_options *options);

#ifdef __cplusplus
}
#endif

#endif
