/* The gradient of a strided convolution's x, which is also a transposed convolution. The pixels of x that lie a stride
 * apart meet the same few taps, so each such phase is a convolution of its own at stride 1, with no zeros to multiply.
 */
#include "ops/composite.h"
#include "ops/formula.h"
#include "runtime/preferences.h"

enum { MOST_PHASES = 16, LEAST_PIXELS = 256 /* in a phase, to repay its kernels */ };

/* Along side `d`, leaves the places from `first` on that lie `step` apart. */
static void thin_out(tn__layout *layout, int d, int64_t first, int64_t step) {
    int64_t *size = &layout->shape.size[1 + d];
    layout->offset += first * layout->stride[1 + d];
    layout->stride[1 + d] *= step;
    *size = first < *size ? tn__ceil_div(*size - first, step) : 0;
}

static tn_tensor by_phases(tn_tensor y, tn_tensor weight, const tn__convolution *whole, tn_shape shape, tn_dtype type) {
    tn_shape filters = tn_shape_of(weight);
    bool is_covered = whole->taps[0] >= whole->stride[0] && whole->taps[1] >= whole->stride[1];
    tn_tensor x =
        is_covered ? tn__uninitialised(tn_device_of(y), type, shape) : tn__filled(tn_device_of(y), type, shape, 0);
    for (int32_t phase = 0; phase < whole->stride[0] * whole->stride[1]; phase++) {
        tn__convolution own = *whole;
        tn__layout pixels = tn__layout_dense(&shape), taps = tn__layout_dense(&filters);
        for (int d = 0; d < 2; d++) {
            int64_t first = d ? phase % whole->stride[1] : phase / whole->stride[1], padded = first + whole->padding[d];
            thin_out(&pixels, d, first, whole->stride[d]);
            thin_out(&taps, d, padded % whole->stride[d], whole->stride[d]);
            own.stride[d] = 1;
            own.padding[d] = (int32_t)(padded / whole->stride[d]);
            own.taps[d] = (int32_t)taps.shape.size[1 + d];
        }
        if (tn__shape_count(&pixels.shape) && tn__shape_count(&taps.shape))
            x = tn__update(x, &pixels, tn__plain_convolve(y, tn__view(weight, &taps), &own, pixels.shape, type));
    }
    return x;
}

tn_tensor tn__convolve(tn_tensor a, tn_tensor b, const tn__convolution *convolution, tn_shape shape, tn_dtype type) {
    int64_t phases = (int64_t)convolution->stride[0] * convolution->stride[1];
    tn__preferences preferences;
    bool splits = convolution->result == TN__CONVOLUTION_INPUT && phases > 1 && phases <= MOST_PHASES &&
                  convolution->dilation[0] == 1 && convolution->dilation[1] == 1 && tn__frame_status() == TN_OK &&
                  tn__passes(tn__shape_check(&shape)) && tn__shape_span(&shape, 0, 3) >= LEAST_PIXELS * phases &&
                  tn__passes(tn__device_preferences(tn_device_of(a), &preferences)) && preferences.whole_windows;
    tn_tensor plain = tn__plain_convolve(a, b, convolution, shape, type);
    return splits ? tn__standing_for(by_phases(a, b, convolution, shape, type), plain) : plain;
}
