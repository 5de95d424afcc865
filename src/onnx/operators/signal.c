/* Windows and Fourier transforms. ONNX's signals end in an axis that holds a real part, and perhaps an imaginary one.
 */
#include "onnx/operator.h"

#include <math.h>

enum { HANN, HAMMING, BLACKMAN };

static tn_tensor window(const tn__call *c) {
    bool is_rounded = c->step->opset >= 29;
    const double terms[][3] = {[HANN] = {0.5, -0.5},
                               [HAMMING] = {tn__op_real(c, "alpha", is_rounded ? 0.54 : 25.0 / 46),
                                            -tn__op_real(c, "beta", is_rounded ? 0.46 : 21.0 / 46)},
                               [BLACKMAN] = {0.42, -0.5, 0.08}};
    const double *a = terms[c->step->op->with.detail], full_turn = 6.283185307179586;
    double size = tn__op_one_real(c, 0, NAN), period = tn__op_integer(c, "periodic", 1) ? size : size - 1;
    tn_dtype type = tn__op_dtype(c, "output_datatype", TN_F32);
    tn_tensor angle = tn_mul(tn_arange(c->device, c->device == c->model->host ? TN_F64 : TN_F32, 0, size, 1),
                             tn_num(full_turn / period));
    tn_tensor waves = tn_axpby(a[1], tn_cos(angle), a[2], tn_cos(tn_add(angle, angle)));
    return tn__as(tn_add(waves, tn_num(a[0])), type);
}

static tn_tensor signal_of(const tn__call *c) {
    tn_tensor x = tn__wide(tn__op_input(c, 0)), parts[2];
    int64_t count = tn_size(x, -1);
    if (count != 1 && count != 2)
        return tn__fail(TN_ERR_SHAPE, "the last axis of its input must have size 1 or 2");
    tn_split(x, (size_t)count, -1, parts);
    return tn_squeeze(count == 1 ? parts[0] : tn_complex(parts[0], parts[1]), TN_AXES(-1));
}

static tn_tensor in_parts(const tn__call *c, tn_tensor spectrum) {
    return tn__as(tn_stack(TN_TENSORS(tn_real(spectrum), tn_imag(spectrum)), -1), tn__op_type(c, 0));
}

static tn_tensor transform(const tn__call *c) {
    tn_tensor signal = signal_of(c);
    int axis =
        tn__op_axis_among(tn__op_one_integer(c, "axis", 2, c->step->opset < 20 ? 1 : -2), tn__op_shape(c, 0).rank);
    bool inverse = tn__op_integer(c, "inverse", 0), onesided = tn__op_integer(c, "onesided", 0);
    if (inverse && onesided)
        return tn__fail(TN_ERR_UNSUPPORTED, "an inverse transform cannot be one-sided");
    tn_fft_options options;
    tn_fft_defaults(&options, sizeof options);
    options.lengths = TN_SHAPE(tn__op_one_integer(c, "", 1, -1));
    return in_parts(c, (inverse    ? tn_ifft_with
                        : onesided ? tn_rfft_with
                                   : tn_fft_with)(signal, TN_AXES(axis), &options));
}

static tn_tensor short_time_transform(const tn__call *c) {
    tn_stft_options options;
    tn_stft_defaults(&options, sizeof options);
    options.hop = tn__op_one_integer(c, "", 1, 0), options.window = tn__wide(tn__op_optional(c, 2));
    options.center = false, options.onesided = tn__op_integer(c, "onesided", 1);
    int64_t frame = tn__op_one_integer(c, "", 3, tn__op_has_input(c, 2) ? tn_count(options.window) : 0);
    if (options.hop < 1)
        return tn__fail(TN_ERR_ARGUMENT, "its frame_step must be positive");
    return in_parts(c, tn_swapaxes(tn_stft_with(signal_of(c), frame, &options), -1, -2));
}

static const tn__operator operators[] = {
    {"HannWindow", "output_datatype periodic", window, 0, {HANN}},
    {"HammingWindow", "alpha beta output_datatype periodic", window, 0, {HAMMING}},
    {"BlackmanWindow", "output_datatype periodic", window, 0, {BLACKMAN}},
    {"DFT", "axis inverse onesided", transform, 0, {0}},
    {"STFT", "onesided", short_time_transform, TN__HAS_SETTINGS, {0}},
};

const tn__operator_topic tn__signal_operators = {"signals", operators, TN__COUNT(operators)};
