/* Running sums and products. f32 runs in f64, so that its error does not grow with the length. */
#include "backend/host/axis.h"

enum { STRIP = 256 };                              /* of the inner axis, scanned side by side */
enum { SHORT_LINE = 32 };                          /* whose additions overlap with those of the next */
enum { SEGMENT = 1 << 14, SEGMENTS_AT_ONCE = 64 }; /* of a sum along memory */

/* It scans `width` neighbours in the inner axis, or if that has size 1, as many lines. */
#define SCAN(name, element, accumulator, operation)                                                                    \
    static void name(void *result, const void *values, int64_t length, int64_t inner, int64_t width) {                 \
        element *restrict out = result;                                                                                \
        const element *x = values;                                                                                     \
        for (int64_t start = 0; inner == 1 && start < width * length; start += length) {                               \
            accumulator alone = out[start] = x[start];                                                                 \
            for (int64_t at = start + 1; at < start + length; at++)                                                    \
                out[at] = (element)(alone operation(accumulator) x[at]);                                               \
        }                                                                                                              \
        accumulator running[STRIP];                                                                                    \
        for (int64_t i = 0; inner > 1 && i < width; i++)                                                               \
            running[i] = out[i] = x[i];                                                                                \
        for (int64_t at = inner; inner > 1 && at < length * inner; at += inner)                                        \
            for (int64_t i = 0; i < width; i++)                                                                        \
                out[at + i] = (element)(running[i] operation(accumulator) x[at + i]);                                  \
    }
SCAN(sum_f32, float, double, +=)
SCAN(sum_f64, double, double, +=)
SCAN(sum_integers, uint64_t, uint64_t, +=)
SCAN(product_f32, float, double, *=)
SCAN(product_f64, double, double, *=)
SCAN(product_integers, uint64_t, uint64_t, *=)

static void scan_strips(const void *context, int64_t first, int64_t end, char *workspace) {
    static void (*const scans[][2])(void *, const void *, int64_t, int64_t,
                                    int64_t) = {[TN__LANE_F32] = {sum_f32, product_f32},
                                                [TN__LANE_F64] = {sum_f64, product_f64},
                                                [TN__LANE_I64] = {sum_integers, product_integers},
                                                [TN__LANE_U64] = {sum_integers, product_integers}};
    (void)workspace;
    const tn__host_axis_job *job = context;
    const tn__host_axis *axis = job->axis;
    for (int64_t task = first, strips = tn__ceil_div(axis->inner, STRIP); task < (axis->inner > 1 ? end : first + 1);
         task++) {
        int64_t outer = task / strips, inner = task % strips * STRIP;
        scans[tn__host_lane_of(axis->operands[0].type)][axis->parameters.scan](
            tn__host_axis_at(job, 1, outer, inner), tn__host_axis_at(job, 0, outer, inner), axis->length, axis->inner,
            axis->inner > 1 ? tn__min(STRIP, axis->inner - inner) : end - first);
    }
}

/* A sum along memory starts again with each segment, and adds what those before it came to. So segments can run side by
 * side once their totals are known, with the same bits. Four terms at a time keep each addition from waiting for the
 * last. `carry` is an accumulator: it adds this segment's total to it, and writes no sums if `result` is NULL. */
typedef void segment_sum(void *result, const void *values, int64_t length, tn__scalar *carry);

#define SUM_SEGMENT(name, element, accumulator, member)                                                                \
    static void name(void *result, const void *values, int64_t length, tn__scalar *carry) {                            \
        element *restrict out = result;                                                                                \
        const element *x = values;                                                                                     \
        accumulator before = carry->member, sum = (accumulator)-0.0;                                                   \
        int64_t at = 0;                                                                                                \
        for (; at + 4 <= length; at += 4) {                                                                            \
            accumulator terms[4] = {x[at]};                                                                            \
            for (int i = 1; i < 4; i++)                                                                                \
                terms[i] = terms[i - 1] + (accumulator)x[at + i];                                                      \
            for (int i = 0; out && i < 4; i++)                                                                         \
                out[at + i] = (element)(before + (sum + terms[i]));                                                    \
            sum += terms[3];                                                                                           \
        }                                                                                                              \
        for (; at < length; at++) {                                                                                    \
            sum += (accumulator)x[at];                                                                                 \
            if (out)                                                                                                   \
                out[at] = (element)(before + sum);                                                                     \
        }                                                                                                              \
        carry->member = before + sum;                                                                                  \
    }
SUM_SEGMENT(segment_f32, float, double, f64)
SUM_SEGMENT(segment_f64, double, double, f64)
SUM_SEGMENT(segment_integers, uint64_t, uint64_t, u64)

typedef struct line_job {
    tn__host_axis_job operands;
    int64_t line, first; /* of the segments in hand */
    tn__scalar *carries;
    bool writes;
} line_job;

static tn__scalar nothing_yet(const tn__host_axis *axis) {
    return tn__is_float(axis->operands[0].type) ? (tn__scalar){.f64 = -0.0} : (tn__scalar){0};
}

static segment_sum *sum_for(const tn__host_axis *axis) {
    tn_dtype type = axis->operands[0].type;
    return type == TN_F32 ? segment_f32 : type == TN_F64 ? segment_f64 : segment_integers;
}

static void sum_lines(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const tn__host_axis_job *job = context;
    segment_sum *sum = sum_for(job->axis);
    int64_t length = job->axis->length, size = (int64_t)tn__types[job->axis->operands[0].type].size;
    char *out = tn__host_axis_at(job, 1, 0, 0), *x = tn__host_axis_at(job, 0, 0, 0);
    tn__scalar nothing = nothing_yet(job->axis);
    for (int64_t line = first; line < end; line++) {
        tn__scalar carry = nothing;
        for (int64_t at = line * length, stop = at + length; at < stop; at += SEGMENT)
            sum(out + at * size, x + at * size, tn__min(SEGMENT, stop - at), &carry);
    }
}

static void sum_segments(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const line_job *work = context;
    const tn__host_axis *axis = work->operands.axis;
    int64_t size = (int64_t)tn__types[axis->operands[0].type].size;
    char *out = tn__host_axis_at(&work->operands, 1, work->line, 0),
         *x = tn__host_axis_at(&work->operands, 0, work->line, 0);
    for (int64_t i = first, at = (work->first + first) * SEGMENT; i < end; i++, at += SEGMENT)
        sum_for(axis)(work->writes ? out + at * size : NULL, x + at * size, tn__min(SEGMENT, axis->length - at),
                      &work->carries[i]);
}

/* A few segments at a time, so that their second reading comes from the cache. */
static void sum_together(const tn__host *host, const tn__host_axis_job *job, int64_t line) {
    tn__scalar carries[SEGMENTS_AT_ONCE], carry = nothing_yet(job->axis);
    for (int64_t first = 0, all = tn__ceil_div(job->axis->length, SEGMENT); first < all; first += SEGMENTS_AT_ONCE) {
        int64_t count = tn__min(SEGMENTS_AT_ONCE, all - first);
        for (int64_t i = 0; i < count; i++)
            carries[i] = nothing_yet(job->axis);
        tn__host_parallel_on(host, (int)count, count, sum_segments, &(line_job){*job, line, first, carries, false});
        for (int64_t i = 0; i < count; i++) {
            tn__scalar total = carries[i];
            carries[i] = carry;
            if (tn__is_float(job->axis->operands[0].type))
                carry.f64 += total.f64;
            else
                carry.u64 += total.u64;
        }
        tn__host_parallel_on(host, (int)count, count, sum_segments, &(line_job){*job, line, first, carries, true});
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job job = {axis, launch, axis->outer * tn__ceil_div(axis->inner, STRIP)};
    double cost = 10 * (double)(axis->outer * axis->length * axis->inner);
    bool has_many_lines = 2 * axis->outer > tn__min(host->threads, axis->length / SEGMENT);
    bool is_quick = axis->length <= SHORT_LINE || (has_many_lines && !tn__is_float(axis->operands[0].type));
    if (axis->inner > 1 || axis->parameters.scan != TN__SUM || is_quick)
        tn__host_parallel(host, job.tasks, cost, scan_strips, &job);
    else if (has_many_lines)
        tn__host_parallel(host, job.tasks, cost, sum_lines, &job);
    else
        for (int64_t line = 0; line < axis->outer; line++)
            sum_together(host, &job, line);
}

tn_status tn__host_prepare_scan(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    return tn__host_axis_make(kernel, "scan", run, routine);
}
