#define _POSIX_C_SOURCE 200809L
#include "workload.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/activation.h>
#include <tenon/create.h>
#include <tenon/product.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>
#include <time.h>

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

tn_status time_work(tn_device *dev, tn_status (*work)(void *user), void *user, double *seconds) {
    enum { WARM_BATCHES = 2, BATCHES = 5 };
    const double batch_seconds = 0.005;
    double times[WARM_BATCHES + BATCHES];
    tn_status status = tn_sync(dev);
    for (long batch = 0, calls = 1; batch < WARM_BATCHES + BATCHES; batch++) {
        double start = now();
        for (long i = 0; i < calls && status == TN_OK; i++)
            status = work(user);
        if (status == TN_OK)
            status = tn_sync(dev);
        if (status != TN_OK)
            return status;
        times[batch] = (now() - start) / (double)calls;
        if (batch < WARM_BATCHES)
            calls = (long)(batch_seconds / (times[batch] + 1e-7)) + 1;
    }
    qsort(times + WARM_BATCHES, BATCHES, sizeof *times, ascending);
    *seconds = times[WARM_BATCHES + BATCHES / 2];
    return TN_OK;
}

workload_sizes sizes_for(const tn_device_info *info, bool quick) {
    bool gpu = info->kind == TN_DEVICE_GPU;
    workload_sizes sizes = {1 << 16, 128};
    while (!quick && sizes.count < (gpu ? 1 << 26 : 1 << 24) && 8 * (uint64_t)sizes.count <= info->max_buffer_bytes &&
           128 * (uint64_t)sizes.count <= info->memory_bytes)
        sizes.count *= 2;
    if (!quick)
        sizes.order = gpu && info->flops >= 4e12 ? 4096 : info->flops >= 5e11 ? 2048 : 1024;
    return sizes;
}

static tn_tensor chain(const tn_tensor *in) {
    tn_tensor inner = tn_sub(tn_add(tn_mul(tn_num(2), in[0]), tn_mul(in[1], in[2])), tn_num(1));
    return tn_mul(tn_relu(inner), tn_sigmoid(in[0]));
}

/* Copies and transposes alone are views, which would cost nothing, so these negate. */
static tn_tensor copy(const tn_tensor *in) { return tn_negative(in[0]); }
static tn_tensor transposed_copy(const tn_tensor *in) { return tn_negative(tn_transpose(in[0])); }

static tn_tensor sum(const tn_tensor *in) { return tn_sum(in[0], TN_ALL); }
static tn_tensor row_sums(const tn_tensor *in) { return tn_sum(in[0], TN_AXES(1)); }
static tn_tensor column_sums(const tn_tensor *in) { return tn_sum(in[0], TN_AXES(0)); }
static tn_tensor softmax(const tn_tensor *in) { return tn_softmax(in[0], 1); }
static tn_tensor cumulative_sums(const tn_tensor *in) { return tn_cumsum(in[0], 1); }
static tn_tensor matmul(const tn_tensor *in) { return tn_matmul(in[0], in[1]); }

const workload workloads[] = {
    {"copy", "map", copy, TN_F32, 1, 4096, 2, {0}},
    {"fused chain", "map", chain, TN_F32, 3, 4096, 4, {0}},
    {"transpose", "transpose", transposed_copy, TN_F32, 1, 4096, 2, {0}},
    {"sum", "reduce", sum, TN_F32, 1, 4096, 1, {0}},
    {"row sums", "reduce", row_sums, TN_F32, 1, 4096, 1, {0}},
    {"column sums", "reduce", column_sums, TN_F32, 1, 4096, 1, {0}},
    {"softmax, rows of 128", "rowwise", softmax, TN_F32, 1, 128, 2, {0}},
    {"softmax, rows of 4096", "rowwise", softmax, TN_F32, 1, 4096, 2, {0}},
    {"softmax, rows of 32768", "rowwise", softmax, TN_F32, 1, 32768, 2, {0}},
    {"cumulative sums", "scan", cumulative_sums, TN_F32, 1, 4096, 2, {0}},
    {"product, f32", "matmul", matmul, TN_F32, 2, 0, 0, {0}},
    {"product, f16", "matmul_f16", matmul, TN_F16, 2, 0, 0, {0}},
    {"product, f64", "matmul_f64", matmul, TN_F64, 2, 0, 0, {0}},
    {0},
};

const workload matmul_shapes[] = {
    {"large", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {1, 1, 1}},
    {"medium", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {2, 2, 2}},
    {"small", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {4, 4, 4}},
    {"few rows", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {6, 0, 0}},
    {"long K", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {5, 0, 5}},
    {"GEMV", "matmul_shapes", matmul, TN_F32, 2, 0, 0, {30, 0, 0}},
    {"medium, f16", "matmul_shapes", matmul, TN_F16, 2, 0, 0, {1, 1, 1}},
    {"few rows, f16", "matmul_shapes", matmul, TN_F16, 2, 0, 0, {5, 0, 0}},
    {0},
};

tn_status trial_begin(const workload *work, tn_device *dev, tn_device *host, workload_sizes sizes, trial *out) {
    int64_t mkn[3];
    for (int i = 0; i < 3; i++)
        mkn[i] = ((sizes.order - 1) >> work->halvings[i]) + 1;
    *out = (trial){.work = work, .dev = dev};
    out->amount = work->arrays ? (double)sizes.count * work->arrays * (double)tn_dtype_size(work->type)
                               : 2 * (double)(mkn[0] * mkn[1] * mkn[2]);
    tn_rng rng = {1, 0};
    for (int i = 0; i < work->input_count; i++) {
        tn_shape shape =
            work->columns ? TN_SHAPE(sizes.count / work->columns, work->columns) : TN_SHAPE(mkn[i % 2], mkn[i % 2 + 1]);
        out->inputs[i] =
            tn_uniform(dev, work->type, shape, -0.75, 1.25, &rng); /* off centre, so that sums do not cancel */
    }
    tn_status status = tn_eval((size_t)work->input_count, out->inputs);
    if (status != TN_OK)
        return status;
    tn_scope scope = tn_scope_begin();
    tn_tensor exact[MAX_WORKLOAD_INPUTS] = {0};
    for (int i = 0; i < work->input_count; i++)
        exact[i] = tn_cast(tn_to(out->inputs[i], host), TN_F64);
    tn_tensor expected = work->formula(exact);
    out->expected = tn_scope_return(scope, tn_detach(work->type == TN_F64 ? expected : tn_cast(expected, TN_F32)));
    return tn_eval(1, &out->expected);
}

static tn_status evaluate(void *user) {
    const trial *attempt = user;
    tn_scope scope = tn_scope_begin();
    tn_tensor result = tn_scope_return(scope, attempt->work->formula(attempt->inputs));
    tn_status status = tn_eval(1, &result);
    tn_free(result);
    return status;
}

/* The largest error over the largest element, found on `host`. The result's buffer is first filled with NaN, since one
 * from the pool would still hold the right answer wherever a kernel failed to write. */
static tn_status measure_error(const trial *attempt, double *error) {
    tn_scope scope = tn_scope_begin();
    tn_trim(attempt->dev);
    tn_tensor poison = tn_full(attempt->dev, attempt->work->type, tn_shape_of(attempt->expected), NAN);
    tn_eval(1, &poison);
    tn_free(poison);
    tn_tensor result = tn_to(attempt->work->formula(attempt->inputs), tn_device_of(attempt->expected));
    tn_tensor worst = tn_max(tn_abs(tn_sub(result, attempt->expected)), TN_ALL);
    tn_item(tn_div(worst, tn_max(tn_abs(attempt->expected), TN_ALL)), error);
    return tn_scope_end(scope);
}

tn_status trial_run(trial *attempt, double *seconds) {
    tn_dtype type = attempt->work->type;
    double error, tolerance = type == TN_F16 ? 1e-3 : type == TN_F32 ? 2e-5 : 1e-13;
    *seconds = NAN;
    tn_status status = measure_error(attempt, &error);
    return status == TN_OK && error <= tolerance ? time_work(attempt->dev, evaluate, attempt, seconds) : status;
}
