#include "backend/host/windows.h"

tn__host_windows tn__host_windows_of(const tn__kernel *kernel) {
    const tn__layout *first = &kernel->operands[0].layout, *second = &kernel->operands[1].layout;
    tn__host_windows windows = {.convolution = kernel->parameters.convolution,
                                .offset = {first->offset, second->offset}};
    int32_t result = windows.convolution.result;
    windows.x = result == TN__CONVOLUTION_INPUT ? kernel->result : first->shape;
    windows.y = result == TN__CONVOLUTION_INPUT    ? first->shape
                : result == TN__CONVOLUTION_WEIGHT ? second->shape
                                                   : kernel->result;
    const tn_shape *walked = result == TN__CONVOLUTION_INPUT ? &windows.x : &windows.y;
    for (int d = 0; d < 2; d++) {
        windows.walked[d] = walked->size[1 + d];
        windows.source[d] = first->shape.size[1 + d];
    }
    windows.pixels = walked->size[0] * walked->size[1] * walked->size[2];
    windows.taps = (int64_t)windows.convolution.taps[0] * windows.convolution.taps[1];
    return windows;
}

tn__host_strip tn__host_strip_at(const tn__host_windows *windows, int64_t pixel, int64_t limit) {
    int64_t line = pixel / windows->walked[1], first = pixel % windows->walked[1];
    return (tn__host_strip){line / windows->walked[0], line % windows->walked[0], first,
                            tn__min(limit, windows->walked[1] - first)};
}

/* Along one axis, x's coordinate is `y * stride + shift`. This finds the y for which both lie in their ranges. */
static int64_t overlap(int64_t stride, int64_t shift, const int64_t x[2], const int64_t y[2], int64_t *first) {
    int64_t low = tn__max(x[0] - shift, 0), high = tn__max(x[1] - shift, 0);
    if (stride > 1)
        low = tn__ceil_div(low, stride), high = tn__ceil_div(high, stride);
    *first = tn__max(low, y[0]);
    return tn__min(high, y[1]) - *first;
}

tn__host_span tn__host_taps_inside(const tn__host_windows *windows, int d, int64_t start) {
    int64_t first, count = overlap(windows->convolution.dilation[d], start, (int64_t[]){0, windows->source[d]},
                                   (int64_t[]){0, windows->convolution.taps[d]}, &first);
    return count > 0 ? (tn__host_span){first, count} : (tn__host_span){0};
}

tn__host_meeting tn__host_meet(const tn__host_windows *windows, const tn__host_strip *strip, int64_t r, int64_t s) {
    const tn__convolution *convolution = &windows->convolution;
    bool walks_x = convolution->result == TN__CONVOLUTION_INPUT;
    int64_t walked[2][2] = {{strip->line, strip->line + 1}, {strip->first, strip->first + strip->count}};
    int64_t x[2], y[2], count = 0;
    for (int d = 0; d < 2; d++) {
        int64_t source[2] = {0, windows->source[d]};
        int64_t shift = (d ? s : r) * convolution->dilation[d] - convolution->padding[d];
        count =
            overlap(convolution->stride[d], shift, walks_x ? walked[d] : source, walks_x ? source : walked[d], &y[d]);
        if (count <= 0)
            return (tn__host_meeting){0};
        x[d] = y[d] * convolution->stride[d] + shift;
    }
    const int64_t *here = walks_x ? x : y, *there = walks_x ? y : x;
    return (tn__host_meeting){.count = count,
                              .at = here[1] - strip->first,
                              .step = walks_x ? convolution->stride[1] : 1,
                              .source = (strip->image * windows->source[0] + there[0]) * windows->source[1] + there[1],
                              .source_step = walks_x ? 1 : convolution->stride[1]};
}
