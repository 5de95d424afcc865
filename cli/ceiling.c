#include "ceiling.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/create.h>
#include <tenon/kernel.h>

/* Many independent chains hide the latency of each. They all settle at 2, which shows that they ran. */
static const char arithmetic_source[] =
    "kernel void multiply_add(global float *out, float scale, int rounds) {\n"
    "    float16 x = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);\n"
    "    x += (float)get_local_id(0);\n"
    "    float16 y = -x, z = 2 * x, w = 3 * x;\n"
    "    #pragma unroll 4\n"
    "    for (int i = 0; i < rounds; i++) {\n"
    "        x = mad(x, scale, 1.0f), y = mad(y, scale, 1.0f);\n"
    "        z = mad(z, scale, 1.0f), w = mad(w, scale, 1.0f);\n"
    "    }\n"
    "    x += y + z + w;\n"
    "    out[get_global_id(0)] = dot(x.s0123 + x.s4567 + x.s89ab + x.scdef, (float4)(1));\n"
    "}\n";

enum { CHAINS = 64, ROUNDS = 1024 };

typedef struct kernel_call {
    tn_kernel *kernel;
    tn_tensor out;
} kernel_call;

static tn_status run_arithmetic(void *user) {
    const kernel_call *call = user;
    const tn_arg args[] = {tn_arg_out(call->out), tn_arg_float(TN_F32, 0.5), tn_arg_int(TN_I32, ROUNDS)};
    return tn_kernel_run(call->kernel, tn_shape_of(call->out), COUNT(args), args);
}

tn_status measure_arithmetic(tn_device *dev, bool quick, double *rate) {
    tn_device_info info = {0};
    const tn_kernel_build_options quietly = {.size = sizeof quietly, .compiler_options = "-w"};
    kernel_call call;
    double seconds = NAN;
    float first = 0;
    tn_scope scope = tn_scope_begin();
    tn_device_describe(dev, &info, sizeof info);
    int64_t items = (int64_t)info.compute_units * (quick ? 64 : 8192);
    call.out = tn_zeros(dev, TN_F32, TN_SHAPE(items));
    if (tn_kernel_build_with(dev, arithmetic_source, NULL, &call.kernel, &quietly) == TN_OK &&
        time_work(dev, run_arithmetic, &call, &seconds) == TN_OK)
        tn_read_box(call.out, TN_SHAPE(0), TN_SHAPE(1), &first, sizeof first);
    *rate = fabsf(first - 2 * CHAINS) < 1e-3F ? 2.0 * CHAINS * ROUNDS * (double)items / seconds : NAN;
    tn_kernel_free(call.kernel);
    return tn_scope_end(scope);
}

typedef struct counter {
    tn_tensor value;
    bool read_back;
    double steps, seen;
} counter;

static tn_status count_up(void *user) {
    counter *count = user;
    tn_scope scope = tn_scope_begin();
    tn_assign(count->value, tn_add(count->value, tn_int(1)));
    count->steps++;
    tn_status status = tn_scope_end(scope);
    return status == TN_OK && count->read_back ? tn_item(count->value, &count->seen) : status;
}

tn_status measure_launch(tn_device *dev, bool read_back, double *seconds) {
    tn_scope scope = tn_scope_begin();
    counter count = {.value = tn_from(dev, TN_I32, TN_SCALAR, &(int32_t){0}), .read_back = read_back};
    if (time_work(dev, count_up, &count, seconds) == TN_OK)
        tn_item(count.value, &count.seen);
    if (count.seen != count.steps)
        *seconds = NAN;
    return tn_scope_end(scope);
}

typedef struct shuttle {
    tn_tensor tensor;
    uint32_t *words;
    size_t bytes;
} shuttle;

static tn_status upload(void *user) {
    const shuttle *trip = user;
    return tn_write(trip->tensor, trip->words, trip->bytes);
}

static tn_status download(void *user) {
    const shuttle *trip = user;
    return tn_read(trip->tensor, trip->words, trip->bytes);
}

static void time_round_trip(tn_device *dev, shuttle *trip, double *up, double *down) {
    size_t count = trip->bytes / sizeof *trip->words, intact = 0;
    trip->tensor = tn_zeros(dev, TN_U32, TN_SHAPE((int64_t)count));
    for (size_t i = 0; i < count; i++)
        trip->words[i] = (uint32_t)i + 1;
    if (time_work(dev, upload, trip, up) != TN_OK)
        return;
    for (size_t i = 0; i < count; i++)
        trip->words[i] = 0;
    time_work(dev, download, trip, down);
    while (intact < count && trip->words[intact] == intact + 1)
        intact++;
    if (intact < count)
        *up = *down = NAN;
}

tn_status measure_transfers(tn_device *dev, size_t bytes, bool pinned, double *up, double *down) {
    void *memory = pinned ? NULL : malloc(bytes);
    *up = *down = NAN;
    tn_scope scope = tn_scope_begin();
    if (pinned)
        tn_pinned_allocate(dev, bytes, &memory);
    if (memory)
        time_round_trip(dev, &(shuttle){.words = memory, .bytes = bytes}, up, down);
    tn_status status = tn_scope_end(scope);
    if (pinned)
        tn_pinned_free(memory);
    else
        free(memory);
    return status;
}
