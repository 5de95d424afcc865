/* Convolution that keeps each channel to itself. It has no matrix product, so its loops run along the channels. */
#include "backend/host/lanes.h"
#include "backend/host/sweep.h"
#include "backend/host/windows.h"
#include "base/memory.h"
#include <string.h>

enum { MOST_SLICES = 256, LEAST_SLICE = 256 /* pixels */ };

typedef struct depthwise {
    tn__host_sweep sweep;
    tn__host_windows windows;
    tn__host_lanes operands[2];
    tn_dtype type;
    int64_t channels;
    int64_t slices, slice_pixels; /* in which the gradient of the weight is summed */
    size_t tables; /* of [taps, channels], in the scratch memory: the weight, or else each slice's sums */
} depthwise;

typedef struct job {
    const depthwise *self;
    const tn__host_loops *loops;
    int64_t size; /* of a lane */
    char *operands[2], *tables;
} job;

static void multiply_add(const job *work, tn__host_plane sums, tn__host_plane a, tn__host_plane b, int64_t height,
                         int64_t width) {
    work->loops->lanes[tn__host_lane_of(work->self->type)]->multiply_add(&sums, &a, &b, height, width);
}

static tn__host_plane source_of(const job *work, const tn__host_meeting *meeting, int64_t channel) {
    int64_t channels = work->self->channels;
    return (tn__host_plane){work->operands[0] + (meeting->source * channels + channel) * work->size,
                            meeting->source_step * channels, 1};
}

static const void *filter_pixels(const void *context, const tn__host_tile *tile, void *room) {
    const job *work = context;
    const tn__host_windows *windows = &work->self->windows;
    memset(room, 0, (size_t)(tile->height * tile->width * work->size));
    for (int64_t line = 0; line < tile->height;) {
        tn__host_strip strip = tn__host_strip_at(windows, tile->top + line, tile->height - line);
        tn__host_plane weights = {work->tables + tile->left * work->size, 0, 1};
        for (int64_t r = 0; r < windows->convolution.taps[0]; r++) {
            for (int64_t s = 0; s < windows->convolution.taps[1];
                 s++, weights.start += work->self->channels * work->size) {
                tn__host_meeting meeting = tn__host_meet(windows, &strip, r, s);
                tn__host_plane sums = {(char *)room + (line + meeting.at) * tile->width * work->size,
                                       meeting.step * tile->width, 1};
                if (meeting.count)
                    multiply_add(work, sums, source_of(work, &meeting, tile->left), weights, meeting.count,
                                 tile->width);
            }
        }
        line += strip.count;
    }
    return room;
}

static char *table_of(const job *work, int64_t slice) {
    return work->tables + slice * work->self->windows.taps * work->self->channels * work->size;
}

static void sum_slices(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const job *work = context;
    const depthwise *self = work->self;
    const tn__host_windows *windows = &self->windows;
    memset(table_of(work, first), 0, (size_t)(table_of(work, end) - table_of(work, first)));
    for (int64_t slice = first; slice < end; slice++) {
        int64_t last = tn__min((slice + 1) * self->slice_pixels, windows->pixels);
        for (int64_t pixel = slice * self->slice_pixels; pixel < last;) {
            tn__host_strip strip = tn__host_strip_at(windows, pixel, last - pixel);
            for (int64_t tap = 0, columns = windows->convolution.taps[1]; tap < windows->taps; tap++) {
                tn__host_meeting meeting = tn__host_meet(windows, &strip, tap / columns, tap % columns);
                tn__host_plane sums = {table_of(work, slice) + tap * self->channels * work->size, 0, 1};
                tn__host_plane y = {work->operands[1] + (pixel + meeting.at) * self->channels * work->size,
                                    self->channels, 1};
                if (meeting.count)
                    multiply_add(work, sums, source_of(work, &meeting, 0), y, meeting.count, self->channels);
            }
            pixel += strip.count;
        }
    }
}

/* Adds all the slices' tables into the first, as a tree. */
static void join_slices(const job *work) {
    const tn__host_reducer *sum = &work->loops->lanes[tn__host_lane_of(work->self->type)]->reduce[TN__SUM];
    tn__host_partial low = {.value = work->tables};
    for (int64_t left = work->self->slices; left > 1; left -= left / 2)
        sum->merge(low, low, (tn__host_partial){.value = table_of(work, left - left / 2)},
                   (size_t)(left / 2 * work->self->windows.taps * work->self->channels));
}

/* The weight's gradient has one column, and its rows count channels and then taps. */
static const void *read_table(const void *context, const tn__host_tile *tile, void *room) {
    const job *work = context;
    int64_t taps = work->self->windows.taps;
    for (int64_t i = 0, row = tile->top; i < tile->height; i++, row++)
        memcpy((char *)room + i * work->size,
               work->tables + (row % taps * work->self->channels + row / taps) * work->size, (size_t)work->size);
    return room;
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const depthwise *self = (const depthwise *)routine;
    int64_t taps = self->windows.taps;
    job work = {
        self,
        host->loops,
        (int64_t)tn__host_lane_size(self->type),
        {tn__host_lanes_in(host, &self->operands[0], launch), tn__host_lanes_in(host, &self->operands[1], launch)},
        (char *)launch->scratch + self->tables};
    if (self->windows.convolution.result == TN__CONVOLUTION_WEIGHT) {
        tn__host_parallel(host, self->slices, 2 * (double)self->operands[1].count * (double)taps, sum_slices, &work);
        join_slices(&work);
        tn__host_sweep_run(host, &self->sweep, launch, read_table, &work, 50);
    } else {
        host->loops->copy(&(tn__host_plane){work.tables, self->channels, 1},
                          &(tn__host_plane){work.operands[1], 1, taps}, taps, self->channels, (size_t)work.size);
        tn__host_sweep_run(host, &self->sweep, launch, filter_pixels, &work, 2 * (double)taps);
    }
}

tn_status tn__host_prepare_depthwise(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    depthwise *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    *routine = &self->sweep.base;
    TN__TRY(tn__host_sweep_plan(host, kernel, &self->sweep));
    self->sweep.base.run = run;
    self->windows = tn__host_windows_of(kernel);
    self->type = kernel->operands[0].type;
    self->channels = self->windows.convolution.groups;
    self->slice_pixels = tn__max(tn__ceil_div(self->windows.pixels, MOST_SLICES), LEAST_SLICE);
    self->slices = 1;
    if (self->windows.convolution.result == TN__CONVOLUTION_WEIGHT && self->windows.pixels > 0)
        self->slices = tn__ceil_div(self->windows.pixels, self->slice_pixels);

    size_t *used = &self->sweep.base.base.scratch_bytes, size = tn__host_lane_size(self->type);
    self->tables = tn__host_claim(used, self->slices * self->windows.taps * self->channels + 1, size);
    for (int slot = 0; slot < 2; slot++)
        self->operands[slot] = tn__host_lanes_of(kernel, slot, &self->sweep.base);
    return TN_OK;
}
