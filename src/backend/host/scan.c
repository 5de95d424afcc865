/* Running sums and products. f32 runs in f64, so that its error does not grow with the length. */
#include "backend/host/axis.h"

enum { STRIP = 256 }; /* of the inner axis, scanned side by side */

#define SCAN(name, element, accumulator, operation)                                                                    \
    static void name(void *result, const void *values, int64_t length, int64_t inner, int64_t width) {                 \
        element *restrict out = result;                                                                                \
        const element *x = values;                                                                                     \
        accumulator running[STRIP], alone = *x;                                                                        \
        for (int64_t i = 0; i < width; i++)                                                                            \
            running[i] = out[i] = x[i];                                                                                \
        for (int64_t at = inner; width == 1 && at < length * inner; at += inner)                                       \
            out[at] = (element)(alone operation(accumulator) x[at]);                                                   \
        for (int64_t at = inner; width > 1 && at < length * inner; at += inner)                                        \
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
    for (int64_t task = first, strips = tn__ceil_div(axis->inner, STRIP); task < end; task++) {
        int64_t outer = task / strips, inner = task % strips * STRIP;
        scans[tn__host_lane_of(axis->operands[0].type)][axis->parameters.scan](
            tn__host_axis_at(job, 1, outer, inner), tn__host_axis_at(job, 0, outer, inner), axis->length, axis->inner,
            tn__min(STRIP, axis->inner - inner));
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job job = {axis, launch, axis->outer * tn__ceil_div(axis->inner, STRIP)};
    tn__host_parallel(host, job.tasks, 10 * (double)(axis->outer * axis->length * axis->inner), scan_strips, &job);
}

tn_status tn__host_prepare_scan(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    return tn__host_axis_make(kernel, "scan", run, routine);
}
