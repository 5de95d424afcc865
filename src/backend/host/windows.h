/* The geometry of a convolution: which pixels of one image meet which of the other, through each tap of the weight. */
#ifndef TN_BACKEND_HOST_WINDOWS_H
#define TN_BACKEND_HOST_WINDOWS_H

#include "backend/convolution.h"
#include "backend/host/host.h"

/* Every result walks the pixels of one image, and looks at the other, the source. The gradient of x walks x and looks
 * at y. The others walk y and look at x. */
typedef struct tn__host_windows {
    tn__convolution convolution;
    tn_shape x, y;
    int64_t walked[2], source[2]; /* heights and widths */
    int64_t pixels, taps;         /* of all the walked images; of one filter */
    int64_t offset[2];            /* of the direct operands */
} tn__host_windows;

tn__host_windows tn__host_windows_of(const tn__kernel *kernel);

/* Consecutive walked pixels on one line of one image. */
typedef struct tn__host_strip {
    int64_t image, line, first, count;
} tn__host_strip;

/* The longest strip that starts at a pixel and has at most `limit`. */
tn__host_strip tn__host_strip_at(const tn__host_windows *windows, int64_t pixel, int64_t limit);

/* Pixel `at + i * step` of a strip meets pixel `source + i * source_step` of all the source images, for i below
 * `count`. The strip's other pixels meet nothing through that tap. */
typedef struct tn__host_meeting {
    int64_t count, at, step, source, source_step;
} tn__host_meeting;

tn__host_meeting tn__host_meet(const tn__host_windows *windows, const tn__host_strip *strip, int64_t r, int64_t s);

/* The taps along side `d` that lie inside the source, for a window that starts at `start`. */
typedef struct tn__host_span {
    int64_t first, count;
} tn__host_span;

tn__host_span tn__host_taps_inside(const tn__host_windows *windows, int d, int64_t start);

/* The family's other forms. The second takes any convolution with one input and one output channel in each group. */
bool tn__host_suits_stencil(const tn__host *host, const tn__kernel *kernel);
tn__host_family tn__host_prepare_stencil, tn__host_prepare_depthwise;

#endif
