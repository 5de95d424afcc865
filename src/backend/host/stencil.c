/* A convolution in which each channel has one filter of its own, and every pixel meets every tap. Several pixels at a
 * time keep their sums in registers through all the taps. They read a copy of the source with zeros at the ends of its
 * lines, so only the rows of taps are ever out of bounds. */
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
    int64_t lines, pitch;  /* of the copy, whose lines have so many pixels */
    int64_t abreast;       /* pixels that count as one, where few channels would leave a vector nearly empty */
    size_t source, filter; /* places in the scratch memory: the copy, and the weight as [taps, abreast, channels] */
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

static void filter_strip(const job *work, const tn__host_strip *strip, const tn__host_tile *tile, char *out) {
    const stencil *self = work->self;
    const tn__convolution *with = &self->windows.convolution;
    int64_t top = strip->line * with->stride[0] - self->padding[0], channels = self->channels;
    tn__host_span rows = tn__host_taps_inside(&self->windows, 0, top);
    int64_t line = strip->image * self->windows.source[0] + (rows.count ? top + rows.first * with->dilation[0] : 0);
    int64_t abreast = tile->width == channels ? self->abreast : 1, whole = strip->count / abreast;
    tn__host_filter filter = {work->filter +
                                  (rows.first * with->taps[1] * self->abreast * channels + tile->left) * work->size,
                              rows.count,
                              with->taps[1],
                              self->abreast * channels,
                              with->dilation[0] * self->pitch * channels,
                              with->dilation[1] * channels};
    tn__host_plane sums = {out, abreast * tile->width, 1};
    tn__host_plane source = {
        work->source + ((line * self->pitch + strip->first * with->stride[1]) * channels + tile->left) * work->size,
        abreast * with->stride[1] * channels, 1};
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
        filter_strip(work, &strip, tile, (char *)room + line * tile->width * work->size);
        line += strip.count;
    }
    return room;
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const stencil *self = (const stencil *)routine;
    job work = {self,
                host->loops,
                (int64_t)tn__host_lane_size(self->type),
                tn__host_lanes_in(host, &self->operands[0], launch),
                (char *)launch->scratch + self->source,
                (char *)launch->scratch + self->filter};
    arrange_filter(&work, tn__host_lanes_in(host, &self->operands[1], launch));
    int64_t count = self->lines * self->pitch * self->channels;
    tn__host_parallel(host, self->lines, 2 * (double)count, pad_lines, &work);
    /* Loads run on to the end of a vector, where garbage could be slow to multiply. */
    memset(work.source + count * work.size, 0, (size_t)(TN__HOST_GROUP * work.size));
    memset(work.filter + self->windows.taps * self->abreast * self->channels * work.size, 0,
           (size_t)(TN__HOST_GROUP * work.size));
    tn__host_sweep_run(host, &self->sweep, launch, filter_pixels, &work, (double)self->windows.taps / 2);
}

/* The columns of the copy. Taps far apart, or far out in the padding, would make it much larger than the images. */
static int64_t pitch_of(const tn__host_windows *windows) {
    const tn__convolution *with = &windows->convolution;
    return (windows->walked[1] - 1) * with->stride[1] + (int64_t)(with->taps[1] - 1) * with->dilation[1] + 1;
}

bool tn__host_suits_stencil(const tn__host_windows *windows) {
    const tn__convolution *with = &windows->convolution;
    bool skips = with->result == TN__CONVOLUTION_INPUT && (with->stride[0] > 1 || with->stride[1] > 1);
    return with->result != TN__CONVOLUTION_WEIGHT && !skips && windows->x.size[3] == with->groups &&
           windows->y.size[3] == with->groups && pitch_of(windows) <= 4 * windows->source[1] + with->taps[1];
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
    self->channels = with->groups;
    for (int d = 0; d < 2; d++)
        self->padding[d] = tn__forward_padding(with, d);
    self->lines = self->windows.x.size[0] * self->windows.source[0];
    self->pitch = pitch_of(&self->windows);
    self->abreast = with->stride[1] == 1 && self->channels < TN__HOST_GROUP && self->channels % 8 ? 8 : 1;

    size_t *used = &self->sweep.base.base.scratch_bytes, size = tn__host_lane_size(self->type);
    self->source = tn__host_claim(used, self->lines * self->pitch * self->channels + TN__HOST_GROUP, size);
    self->filter = tn__host_claim(used, self->windows.taps * self->abreast * self->channels + TN__HOST_GROUP, size);
    for (int slot = 0; slot < 2; slot++)
        self->operands[slot] = tn__host_lanes_of(kernel, slot, &self->sweep.base);
    return TN_OK;
}
