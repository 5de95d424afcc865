/* Convolutions in which every pixel meets every tap, and either each channel has one filter of its own, or a few
 * filters read all channels. Several pixels at a time keep their sums in registers through all the taps. They read a
 * copy of the source with zeros at the ends of its lines, so only the rows of taps are ever out of bounds. */
#include "backend/host/lanes.h"
#include "backend/host/sweep.h"
#include "backend/host/windows.h"
#include "base/memory.h"
#include <string.h>

typedef struct stencil {
    tn__host_sweep sweep;
    tn__host_windows windows;
    tn__host_lanes operands[2];
    tn_dtype type;
    int64_t channels, padding[2];
    int64_t filters;      /* that read all channels, or 0 */
    int64_t lines, pitch; /* of the copy, whose lines have so many pixels */
    int64_t abreast;      /* pixels that count as one, where few channels would leave a vector nearly empty */
    size_t source,
        filter; /* places in the scratch memory: the copy, and the weight as [taps, abreast, channels] or in panels */
} stencil;

typedef struct job {
    const stencil *self;
    const tn__host_loops *loops;
    int64_t size; /* of a lane */
    const char *given;
    char *source, *filter;
} job;

static void pad_lines(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const job *work = context;
    const stencil *self = work->self;
    int64_t pixel = self->channels * work->size, width = self->windows.source[1];
    int64_t left = tn__min(tn__max(self->padding[1], 0), self->pitch),
            skipped = tn__min(tn__max(-self->padding[1], 0), width);
    int64_t count = tn__min(width - skipped, self->pitch - left);
    for (int64_t line = first; line < end; line++) {
        char *to = work->source + line * self->pitch * pixel;
        memset(to, 0, (size_t)(left * pixel));
        memcpy(to + left * pixel, work->given + (line * width + skipped) * pixel, (size_t)(count * pixel));
        memset(to + (left + count) * pixel, 0, (size_t)((self->pitch - left - count) * pixel));
    }
}

/* The gradient of x is the same sum over y, with the taps in reverse. */
static void arrange_filter(const job *work, char *lanes) {
    const stencil *self = work->self;
    int64_t taps = self->windows.taps, row = self->abreast * self->channels;
    bool reverses = self->windows.convolution.result == TN__CONVOLUTION_INPUT;
    for (int64_t copy = 0; copy < self->abreast; copy++)
        work->loops->copy(&(tn__host_plane){work->filter + copy * self->channels * work->size, row, 1},
                          &(tn__host_plane){lanes + (reverses ? taps - 1 : 0) * work->size, reverses ? -1 : 1, taps},
                          taps, self->channels, (size_t)work->size);
}

/* The same for a tn__host_bank. The last panel is filled up with zeros. */
static void arrange_panels(const job *work, char *lanes) {
    const stencil *self = work->self;
    int64_t taps = self->windows.taps, channels = self->channels, size = work->size;
    bool reverses = self->windows.convolution.result == TN__CONVOLUTION_INPUT;
    int64_t inner = reverses ? self->filters : channels; /* the weight's last axis */
    tn__host_plane from = {lanes, reverses ? taps * inner : 1, reverses ? 1 : taps * inner};
    tn__host_plane to = {work->filter, TN__HOST_GROUP, 1};
    for (int64_t first = 0; first < self->filters; first += TN__HOST_GROUP) {
        int64_t count = tn__min(TN__HOST_GROUP, self->filters - first);
        if (count < TN__HOST_GROUP)
            memset(to.start, 0, (size_t)(taps * channels * TN__HOST_GROUP * size));
        for (int64_t tap = 0; tap < taps; tap++, to.start += channels * TN__HOST_GROUP * size) {
            from.start = lanes + (first * from.across + (reverses ? taps - 1 - tap : tap) * inner) * size;
            work->loops->copy(&to, &from, channels, count, (size_t)size);
        }
    }
}

/* The rows of taps that a strip's windows have inside the source, and the element of the copy where they start. */
static tn__host_span rows_of(const stencil *self, const tn__host_strip *strip, int64_t *start) {
    const tn__convolution *with = &self->windows.convolution;
    int64_t top = strip->line * with->stride[0] - self->padding[0];
    tn__host_span rows = tn__host_taps_inside(&self->windows, 0, top);
    int64_t line = strip->image * self->windows.source[0] + (rows.count ? top + rows.first * with->dilation[0] : 0);
    *start = (line * self->pitch + strip->first * with->stride[1]) * self->channels;
    return rows;
}

static void convolve_strip(const job *work, const tn__host_strip *strip, char *out) {
    const stencil *self = work->self;
    const tn__convolution *with = &self->windows.convolution;
    int64_t start, channels = self->channels, row = with->taps[1] * channels;
    tn__host_span rows = rows_of(self, strip, &start);
    int64_t runs = with->dilation[1] > 1 ? with->taps[1] : 1;
    tn__host_bank bank = {.weights = (const float *)work->filter + rows.first * row * TN__HOST_GROUP,
                          .filters = self->filters,
                          .panel = with->taps[0] * row * TN__HOST_GROUP,
                          .rows = rows.count,
                          .runs = runs,
                          .run = row / runs,
                          .down = with->dilation[0] * self->pitch * channels,
                          .across = with->dilation[1] * channels};
    work->loops->convolve((float *)out, (const float *)work->source + start, with->stride[1] * channels, &bank,
                          strip->count);
}

static void filter_strip(const job *work, const tn__host_strip *strip, const tn__host_tile *tile, char *out) {
    const stencil *self = work->self;
    const tn__convolution *with = &self->windows.convolution;
    int64_t start, channels = self->channels;
    tn__host_span rows = rows_of(self, strip, &start);
    int64_t abreast = tile->width == channels ? self->abreast : 1, whole = strip->count / abreast;
    tn__host_filter filter = {work->filter +
                                  (rows.first * with->taps[1] * self->abreast * channels + tile->left) * work->size,
                              rows.count,
                              with->taps[1],
                              self->abreast * channels,
                              with->dilation[0] * self->pitch * channels,
                              with->dilation[1] * channels};
    tn__host_plane sums = {out, abreast * tile->width, 1};
    tn__host_plane source = {work->source + (start + tile->left) * work->size, abreast * with->stride[1] * channels, 1};
    const tn__host_lane_loops *loops = work->loops->lanes[tn__host_lane_of(self->type)];
    loops->filter(&sums, &source, &filter, whole, sums.down);
    sums.start += whole * sums.down * work->size;
    source.start += whole * source.down * work->size;
    loops->filter(&sums, &source, &filter, 1, strip->count % abreast * tile->width);
}

static const void *filter_pixels(const void *context, const tn__host_tile *tile, void *room) {
    const job *work = context;
    for (int64_t line = 0; line < tile->height;) {
        tn__host_strip strip = tn__host_strip_at(&work->self->windows, tile->top + line, tile->height - line);
        char *out = (char *)room + line * tile->width * work->size;
        if (work->self->filters)
            convolve_strip(work, &strip, out);
        else
            filter_strip(work, &strip, tile, out);
        line += strip.count;
    }
    return room;
}

static int64_t weight_count(const stencil *self) {
    return self->windows.taps * self->channels *
           (self->filters ? tn__round_up(self->filters, TN__HOST_GROUP) : self->abreast);
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const stencil *self = (const stencil *)routine;
    job work = {self,
                host->loops,
                (int64_t)tn__host_lane_size(self->type),
                tn__host_lanes_in(host, &self->operands[0], launch),
                (char *)launch->scratch + self->source,
                (char *)launch->scratch + self->filter};
    (self->filters ? arrange_panels : arrange_filter)(&work, tn__host_lanes_in(host, &self->operands[1], launch));
    int64_t count = self->lines * self->pitch * self->channels;
    tn__host_parallel(host, self->lines, 2 * (double)count, pad_lines, &work);
    /* Loads run on to the end of a vector, where garbage could be slow to multiply. */
    memset(work.source + count * work.size, 0, (size_t)(TN__HOST_GROUP * work.size));
    memset(work.filter + weight_count(self) * work.size, 0, (size_t)(TN__HOST_GROUP * work.size));
    double terms = (double)(self->windows.taps * (self->filters ? self->channels : 1));
    tn__host_sweep_run(host, &self->sweep, launch, filter_pixels, &work, terms / 2);
}

/* The columns of the copy. Taps far apart, or far out in the padding, would make it much larger than the images. */
static int64_t pitch_of(const tn__host_windows *windows) {
    const tn__convolution *with = &windows->convolution;
    return (windows->walked[1] - 1) * with->stride[1] + (int64_t)(with->taps[1] - 1) * with->dilation[1] + 1;
}

static bool is_channelwise(const tn__host_windows *windows) {
    return windows->x.size[3] == windows->convolution.groups && windows->y.size[3] == windows->convolution.groups;
}

/* With few filters, a matmul spends much of its time on collecting the windows. */
static bool has_few_filters(const tn__kernel *kernel, const tn__host_windows *windows) {
    enum { FEW_FILTERS = 128, LEAST_WIDTH = 4, LEAST_PIXELS = 128 };
    return windows->convolution.groups == 1 && windows->taps > 1 && tn__widened(kernel->operands[0].type) == TN_F32 &&
           kernel->result.size[3] <= FEW_FILTERS && windows->walked[1] >= LEAST_WIDTH &&
           windows->pixels >= LEAST_PIXELS && tn__shape_count(&kernel->operands[0].layout.shape) > 0;
}

bool tn__host_suits_stencil(const tn__host *host, const tn__kernel *kernel) {
    tn__host_windows windows = tn__host_windows_of(kernel);
    const tn__convolution *with = &windows.convolution;
    bool skips = with->result == TN__CONVOLUTION_INPUT && (with->stride[0] > 1 || with->stride[1] > 1);
    return with->result != TN__CONVOLUTION_WEIGHT && !skips &&
           pitch_of(&windows) <= 4 * windows.source[1] + with->taps[1] &&
           (is_channelwise(&windows) || (host->loops->convolve && has_few_filters(kernel, &windows)));
}

tn_status tn__host_prepare_stencil(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    stencil *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    *routine = &self->sweep.base;
    TN__TRY(tn__host_sweep_plan(host, kernel, &self->sweep));
    self->sweep.base.run = run;
    self->windows = tn__host_windows_of(kernel);
    const tn__convolution *with = &self->windows.convolution;
    self->type = kernel->operands[0].type;
    self->channels = kernel->operands[0].layout.shape.size[3];
    self->filters = is_channelwise(&self->windows) ? 0 : kernel->result.size[3];
    for (int d = 0; d < 2; d++)
        self->padding[d] = tn__forward_padding(with, d);
    self->lines = self->windows.x.size[0] * self->windows.source[0];
    self->pitch = pitch_of(&self->windows);
    self->abreast = with->stride[1] == 1 && self->channels < TN__HOST_GROUP && self->channels % 8 ? 8 : 1;

    size_t *used = &self->sweep.base.base.scratch_bytes, size = tn__host_lane_size(self->type);
    self->source = tn__host_claim(used, self->lines * self->pitch * self->channels + TN__HOST_GROUP, size);
    self->filter = tn__host_claim(used, weight_count(self) + TN__HOST_GROUP, size);
    for (int slot = 0; slot < 2; slot++)
        self->operands[slot] = tn__host_lanes_of(kernel, slot, &self->sweep.base);
    return TN_OK;
}
