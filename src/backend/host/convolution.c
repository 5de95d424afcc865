/* Convolution as one matrix product for each group. The matrix of windows never exists whole: each thread collects
 * the part that it is about to multiply. */
#include "backend/host/product.h"
#include "backend/host/windows.h"
#include "base/memory.h"
#include <string.h>

typedef struct convolution {
    tn__host_product product;
    tn__host_windows windows;
    int64_t source_channels; /* of all groups */
    int slot[2];             /* of each factor */
    int64_t group_step[2];   /* from one group's view to the next */
} convolution;

static tn__host_plane plane_of(const convolution *self, const tn__launch *launch, int operand, int64_t element,
                               int64_t down, int64_t across) {
    int slot = self->slot[operand];
    size_t size = tn__types[self->product.type].size;
    return (tn__host_plane){tn__host_address(launch, slot, self->windows.offset[slot] + element, size), down, across};
}

static tn__host_plane view(const tn__host_product *product, const tn__launch *launch, int operand, int64_t group,
                           const tn__host_tile *part) {
    const convolution *self = (const convolution *)product;
    const tn__host_factor *factor = &product->factors[operand];
    int64_t element = group * self->group_step[operand] + part->top * factor->down + part->left * factor->across;
    return plane_of(self, launch, operand, element, factor->down, factor->across);
}

/* Lines are walked pixels. Points are taps and, within each, the group's channels of the source. */
static void collect_windows(const tn__host_product *product, const tn__launch *launch, int operand, int64_t group,
                            const tn__host_tile *part, char *out) {
    const convolution *self = (const convolution *)product;
    const tn__host_windows *windows = &self->windows;
    int64_t size = (int64_t)tn__types[product->type].size, channels = self->source_channels / product->batches;
    for (int64_t line = 0; line < part->height;) {
        tn__host_strip strip = tn__host_strip_at(windows, part->top + line, part->height - line);
        char *lines = out + line * part->width * size;
        memset(lines, 0, (size_t)(strip.count * part->width * size));
        int64_t tap = part->left / channels, r = tap / windows->convolution.taps[1],
                s = tap % windows->convolution.taps[1];
        for (int64_t point = 0, channel = part->left % channels; point < part->width; channel = 0) {
            int64_t width = tn__min(channels - channel, part->width - point);
            tn__host_meeting meeting = tn__host_meet(windows, &strip, r, s);
            if (meeting.count) {
                int64_t element = meeting.source * self->source_channels + group * channels + channel;
                tn__host_plane from =
                    plane_of(self, launch, operand, element, meeting.source_step * self->source_channels, 1);
                tn__host_plane to = {lines + (meeting.at * part->width + point) * size, meeting.step * part->width, 1};
                product->base.program->loops->copy(&to, &from, meeting.count, width, (size_t)size);
            }
            point += width;
            if (++s == windows->convolution.taps[1])
                s = 0, r++;
        }
        line += strip.count;
    }
}

/* Lines are taps and, within each, the group's filters. Points are channels. */
static void collect_filters(const tn__host_product *product, const tn__launch *launch, int operand, int64_t group,
                            const tn__host_tile *part, char *out) {
    const convolution *self = (const convolution *)product;
    int64_t filters = self->source_channels / product->batches, filter_size = self->windows.taps * product->n;
    size_t size = tn__types[product->type].size;
    for (int64_t line = 0; line < part->height;) {
        int64_t tap = (part->top + line) / filters, filter = (part->top + line) % filters;
        int64_t height = tn__min(filters - filter, part->height - line);
        int64_t element = (group * filters + filter) * filter_size + tap * product->n + part->left;
        tn__host_plane from = plane_of(self, launch, operand, element, filter_size, 1);
        tn__host_plane to = {out + (size_t)(line * part->width) * size, part->width, 1};
        product->base.program->loops->copy(&to, &from, height, part->width, size);
        line += height;
    }
}

static void set_view(convolution *self, int operand, int64_t group_step, int64_t down, int64_t across) {
    self->product.factors[operand] = (tn__host_factor){.view = view, .down = down, .across = across};
    self->group_step[operand] = group_step;
}

/* Whether each pixel meets just the one at its own place, so that the source is its own matrix of windows. */
static bool is_pointwise(const tn__host_windows *windows) {
    bool pointwise = windows->taps == 1;
    for (int d = 0; d < 2; d++)
        pointwise &= windows->convolution.stride[d] == 1 && windows->convolution.padding[d] == 0 &&
                     windows->walked[d] == windows->source[d];
    return pointwise;
}

tn_status tn__host_prepare_convolution(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    tn__host_windows windows = tn__host_windows_of(kernel);
    int64_t groups = windows.convolution.groups, taps = windows.taps;
    int64_t channels = windows.x.size[3] / groups, filters = windows.y.size[3] / groups; /* of a group */
    if (tn__host_suits_stencil(host, kernel))
        return tn__host_prepare_stencil(host, kernel, routine);
    /* The direct loops run along x's channels and y's at once, so a depth multiplier takes the matmul. */
    if (tn__is_depthwise(&windows.convolution, windows.x.size[3]) && filters == 1)
        return tn__host_prepare_depthwise(host, kernel, routine);

    convolution *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    tn__host_product *product = &self->product;
    *routine = &product->base;
    self->windows = windows;
    self->source_channels = kernel->operands[0].layout.shape.size[3];
    product->type = kernel->operands[0].type;
    product->batches = groups;
    int source = windows.convolution.result == TN__CONVOLUTION_WEIGHT; /* the factor that the windows are */
    self->slot[!source] = 1;
    product->side_by_side = source == 0;
    product->factors[source].collect = collect_windows;
    if (is_pointwise(&windows))
        set_view(self, source, self->source_channels / groups, self->source_channels, 1);

    if (windows.convolution.result == TN__CONVOLUTION_OUTPUT) {
        product->m = windows.pixels, product->k = taps * channels, product->n = filters;
        set_view(self, 1, filters * product->k, 1, product->k);
    } else if (windows.convolution.result == TN__CONVOLUTION_INPUT) {
        product->m = windows.pixels, product->k = taps * filters, product->n = channels;
        product->factors[1].collect = collect_filters;
        if (taps == 1)
            set_view(self, 1, filters * channels, channels, 1);
    } else {
        product->m = filters, product->k = windows.pixels, product->n = taps * channels;
        set_view(self, 0, filters, 1, filters * groups);
    }
    return tn__host_product_plan(host, kernel, "convolution", product);
}
