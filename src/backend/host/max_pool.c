/* Sliding maxima, the taps that they come from, and their gradient. The loops run along the channels. */
#include "backend/host/lanes.h"
#include "backend/host/sweep.h"
#include "backend/host/windows.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

typedef struct pool {
    tn__host_sweep sweep;
    tn__host_windows windows;
    tn__host_lanes source;
} pool;

typedef struct job {
    const tn__host_windows *windows;
    int64_t size; /* of a lane */
    const char *source;
    const uint8_t *winners;
} job;

/* The taps of one window that lie inside the image. They are numbered from `first` on, and `pitch` apart in a column.
 */
typedef struct window {
    int64_t rows, columns, first, pitch;
    int64_t down, across; /* between their elements */
} window;

/* A window's maxima over some channels, and the taps that they come from. The loops have a fixed length where they
 * can, so that both stay in registers. */
#define POOL(name, T)                                                                                                  \
    static inline void name##_channels(T *out, const T *x, const window *taps, int64_t width, bool locates) {          \
        T largest[TN__HOST_GROUP], winner[TN__HOST_GROUP];                                                             \
        for (int i = 0; i < TN__HOST_GROUP; i++)                                                                       \
            largest[i] = -INFINITY, winner[i] = (T)taps->first;                                                        \
        for (int64_t r = 0; r < taps->rows; r++) {                                                                     \
            for (int64_t s = 0; s < taps->columns; s++) {                                                              \
                const T *values = x + r * taps->down + s * taps->across, tap = (T)(taps->first + r * taps->pitch + s); \
                _Pragma("omp simd") for (int64_t i = 0; i < width; i++) {                                              \
                    bool wins = !(values[i] <= largest[i]) & (largest[i] == largest[i]);                               \
                    winner[i] = wins ? tap : winner[i];                                                                \
                    largest[i] = wins ? values[i] : largest[i];                                                        \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
        memcpy(out, locates ? winner : largest, (size_t)width * sizeof *out);                                          \
    }                                                                                                                  \
    static void name(void *out, const void *x, const window *taps, int64_t width, bool locates) {                      \
        int64_t at = 0;                                                                                                \
        for (; at + TN__HOST_GROUP <= width; at += TN__HOST_GROUP)                                                     \
            name##_channels((T *)out + at, (const T *)x + at, taps, TN__HOST_GROUP, locates);                          \
        if (at < width)                                                                                                \
            name##_channels((T *)out + at, (const T *)x + at, taps, width - at, locates);                              \
    }                                                                                                                  \
    static void un##name(void *out, const void *cotangents, const uint8_t *winners, uint8_t tap, int64_t width) {      \
        _Pragma("omp simd") for (int64_t i = 0; i < width; i++) {                                                      \
            T cotangent = ((const T *)cotangents)[i];                                                                  \
            ((T *)out)[i] += winners[i] == tap ? cotangent : 0;                                                        \
        }                                                                                                              \
    }

POOL(pool_f32, float)
POOL(pool_f64, double)

static const void *pool_pixels(const void *context, const tn__host_tile *tile, void *room) {
    const job *work = context;
    const tn__host_windows *windows = work->windows;
    const tn__convolution *with = &windows->convolution;
    int64_t channels = with->groups, pitch = windows->source[1] * channels;
    for (int64_t line = 0; line < tile->height;) {
        tn__host_strip strip = tn__host_strip_at(windows, tile->top + line, tile->height - line);
        int64_t top = strip.line * with->stride[0] - with->padding[0];
        tn__host_span rows = tn__host_taps_inside(windows, 0, top);
        for (int64_t q = strip.first; q < strip.first + strip.count; q++, line++) {
            int64_t left = q * with->stride[1] - with->padding[1];
            tn__host_span columns = tn__host_taps_inside(windows, 1, left);
            window taps = {rows.count,
                           columns.count,
                           rows.first * with->taps[1] + columns.first,
                           with->taps[1],
                           with->dilation[0] * pitch,
                           with->dilation[1] * channels};
            int64_t element = (strip.image * windows->source[0] + top) * pitch + rows.first * taps.down +
                              left * channels + columns.first * taps.across + tile->left;
            (work->size == 8 ? pool_f64
                             : pool_f32)((char *)room + line * tile->width * work->size,
                                         work->source + (rows.count && columns.count ? element : 0) * work->size, &taps,
                                         tile->width, with->result == TN__POOL_WINNERS);
        }
    }
    return room;
}

static const void *unpool_pixels(const void *context, const tn__host_tile *tile, void *room) {
    const job *work = context;
    const tn__host_windows *windows = work->windows;
    memset(room, 0, (size_t)(tile->height * tile->width * work->size));
    for (int64_t line = 0; line < tile->height;) {
        tn__host_strip strip = tn__host_strip_at(windows, tile->top + line, tile->height - line);
        for (int64_t tap = 0, columns = windows->convolution.taps[1]; tap < windows->taps; tap++) {
            tn__host_meeting meeting = tn__host_meet(windows, &strip, tap / columns, tap % columns);
            for (int64_t i = 0; i < meeting.count; i++) {
                int64_t element = (meeting.source + i) * windows->convolution.groups + tile->left;
                char *sums = (char *)room + (line + meeting.at + i * meeting.step) * tile->width * work->size;
                (work->size == 8 ? unpool_f64 : unpool_f32)(sums, work->source + element * work->size,
                                                            work->winners + element, (uint8_t)tap, tile->width);
            }
        }
        line += strip.count;
    }
    return room;
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const pool *self = (const pool *)routine;
    bool unpools = self->windows.convolution.result == TN__CONVOLUTION_INPUT;
    job work = {&self->windows, (int64_t)tn__host_lane_size(self->source.type),
                tn__host_lanes_in(host, &self->source, launch),
                unpools ? (const uint8_t *)tn__host_address(launch, 1, self->windows.offset[1], 1) : NULL};
    tn__host_sweep_run(host, &self->sweep, launch, unpools ? unpool_pixels : pool_pixels, &work,
                       2 * (double)self->windows.taps);
}

tn_status tn__host_prepare_max_pool(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    pool *self = tn__allocate_zeroed(1, sizeof *self);
    if (!self)
        return tn__out_of_memory();
    *routine = &self->sweep.base;
    TN__TRY(tn__host_sweep_plan(host, kernel, &self->sweep));
    self->sweep.base.run = run;
    self->windows = tn__host_windows_of(kernel);
    self->source = tn__host_lanes_of(kernel, 0, &self->sweep.base);
    return TN_OK;
}
