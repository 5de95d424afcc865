#include "backend/opencl/gemm/probe.h"

#include "backend/buffer.h"
#include "backend/opencl/batch.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "base/os.h"
#include <math.h>
#include <string.h>

/* Rows and columns repeat after PERIOD, which no part of a tile does, so few sums need working out here. */
enum { PERIOD = 19 };

typedef struct trial {
    tn__kernel kernel; /* first, so that the preparer finds the rest */
    tn__cl_probe probe;
    tn__cl_array arrays[3];
} trial;

static tn_status prepare_trial(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    const tn__cl_probe *probe = &((const trial *)kernel)->probe;
    const tn__cl_override only_this = {&probe->tile, tn__max(probe->parts, 1), false};
    return tn__cl_prepare_matmul_as(cl, kernel, only_this, routine);
}

static bool is_k_major(const tn__cl_probe *probe, int operand) {
    return operand == 0 || probe->tile.method == TN__CL_BY_GEMV_K_MAJOR;
}

static tn_dtype result_type(const tn__cl_probe *probe) { return tn__is_float(probe->type) ? probe->type : TN_I32; }

static tn__operand dense_operand(tn_dtype type, int64_t rows, int64_t columns) {
    tn_shape shape = {.rank = 2, .size = {rows, columns}};
    return (tn__operand){.type = type, .layout = tn__layout_dense(&shape), .extent = rows * columns};
}

static void describe_kernel(const tn__cl_probe *probe, tn__kernel *kernel) {
    tn_dtype type = probe->type;
    kernel->family = TN__MATMUL;
    kernel->passes = 1;
    kernel->parameters.precision = TN_PRECISION_SPLIT;
    kernel->operands[0] = dense_operand(type, probe->m, probe->k);
    if (probe->reverses_rows) {
        kernel->operands[0].layout.offset = (probe->m - 1) * probe->k;
        kernel->operands[0].layout.stride[0] = -probe->k;
    }
    kernel->operands[1] = dense_operand(type, probe->k, probe->n);
    if (is_k_major(probe, 1)) {
        kernel->operands[1].layout.stride[0] = 1;
        kernel->operands[1].layout.stride[1] = probe->k;
    }
    type = result_type(probe);
    kernel->operands[2] = dense_operand(type, probe->m, probe->n);
    kernel->operands[2].stored = true;
    kernel->direct_count = 2;
    kernel->operand_count = 3;
    kernel->space = kernel->result = kernel->operands[2].layout.shape;
    kernel->first_axis[TN__COLUMNS] = 1;
    kernel->first_axis[TN__COLUMNS + 1] = 2;
    kernel->program[0] = (tn__instruction){.opcode = TN__OP_PRODUCT, .type = (uint8_t)type, .level = TN__PER_ELEMENT};
    kernel->program[1] = (tn__instruction){
        .opcode = TN__OP_STORE, .type = (uint8_t)type, .level = TN__PER_ELEMENT, .slot = 2, .argument_count = 1};
    kernel->instruction_count = 2;
}

/* From -2 to 2, so that no sum passes 2048, up to which f16 holds every whole number. */
static int factor_value(int operand, int64_t mn, int64_t k) {
    uint32_t seed = (uint32_t)((k * 2 + operand) * PERIOD + mn % PERIOD) * 2654435761U;
    return (int)((seed ^ seed >> 15) * 2654435761U >> 16) % 5 - 2;
}

/* Each value is worked out once, and then copied forward. */
static void fill_factor(const tn__cl_probe *probe, int operand, char *data) {
    size_t size = tn__types[probe->type].size, count = (size_t)(operand ? probe->n : probe->m),
           length = (size_t)probe->k;
    bool k_major = is_k_major(probe, operand);
    size_t mn_bytes = size * (k_major ? length : 1), k_bytes = size * (k_major ? 1 : count);
    for (size_t k = 0; k < length; k++)
        for (size_t mn = 0; mn < tn__min_size(count, PERIOD); mn++) {
            tn__scalar value = {.i64 = factor_value(operand, (int64_t)mn, (int64_t)k)};
            tn__scalar_store(data + mn * mn_bytes + k * k_bytes, probe->type,
                             tn__scalar_cast(value, TN_I64, probe->type));
        }
    size_t period = PERIOD * mn_bytes, run = count * mn_bytes;
    for (char *start = data; start < data + count * length * size; start += run)
        for (size_t done = period; done < run; done += period)
            memcpy(start + done, start, tn__min_size(period, run - done));
}

static bool sums_are_right(const tn__cl_probe *probe, const char *result) {
    tn_dtype type = result_type(probe);
    int sums[PERIOD][PERIOD] = {0};
    for (int i = 0; i < PERIOD * PERIOD; i++)
        for (int64_t k = 0; k < probe->k; k++)
            sums[i / PERIOD][i % PERIOD] += factor_value(0, i / PERIOD, k) * factor_value(1, i % PERIOD, k);
    for (int64_t row = 0; row < probe->m; row++) {
        const int *right = sums[(probe->reverses_rows ? probe->m - 1 - row : row) % PERIOD];
        for (int64_t column = 0; column < probe->n; column++, result += tn__types[type].size)
            if (tn__scalar_cast(tn__scalar_load(result, type), type, TN_F64).f64 != right[column % PERIOD])
                return false;
    }
    return true;
}

/* The best of some batches, each of a few milliseconds, so that the clock has time to rise. */
static tn_status time_launches(tn__backend *backend, tn__routine *routine, const tn__launch *launch, double *seconds) {
    enum { BATCHES = 6 };
    const double batch_seconds = 0.004;
    *seconds = INFINITY;
    TN__TRY(backend->calls->finish(backend));
    for (int batch = 0; batch < BATCHES; batch++) {
        int launches = 1 + (int)(batch_seconds / fmax(*seconds, 1e-6));
        double start = tn__os_seconds();
        for (int i = 0; i < launches; i++)
            TN__TRY(backend->calls->launch(backend, routine, launch));
        TN__TRY(backend->calls->finish(backend));
        *seconds = fmin(*seconds, (tn__os_seconds() - start) / launches);
    }
    return TN_OK;
}

/* `buffers` gets the three operands and the scratch memory. */
static tn_status time_routine(tn__backend *backend, const trial *t, tn__routine *routine, tn__buffer *buffers[4],
                              double *seconds) {
    tn__launch launch = {0};
    for (int i = 0; i < 3; i++) {
        TN__TRY(tn__buffer_acquire(backend, t->arrays[i].bytes, &buffers[i]));
        launch.memory[i] = buffers[i]->memory;
        TN__TRY(backend->calls->upload(backend, launch.memory[i], 0, t->arrays[i].data, t->arrays[i].bytes));
    }
    TN__TRY(tn__buffer_acquire(backend, routine->scratch_bytes, &buffers[3]));
    launch.scratch = buffers[3]->memory;
    return time_launches(backend, routine, &launch, seconds);
}

static tn_status time_trial(tn__cl *cl, const trial *t, double *seconds) {
    const tn__kernel *kernel = &t->kernel;
    tn__routine *routine = NULL;
    tn__buffer *buffers[4] = {0};
    TN__TRY(tn__cl_prepare_batch(cl, prepare_trial, 1, &kernel, &routine));
    tn_status status = time_routine(&cl->base, t, routine, buffers, seconds);
    for (size_t i = 0; i < TN__COUNT(buffers); i++)
        tn__buffer_release(buffers[i]);
    tn__cl_routine_discard(&cl->base, routine);
    return status;
}

static tn_status run_trial(tn__cl *cl, trial *t, double *seconds) {
    describe_kernel(&t->probe, &t->kernel);
    for (int i = 0; i < 3; i++) {
        t->arrays[i].bytes = (size_t)t->kernel.operands[i].extent * tn__types[t->kernel.operands[i].type].size;
        t->arrays[i].data = tn__allocate_zeroed(t->arrays[i].bytes, 1);
        if (!t->arrays[i].data)
            return tn__out_of_memory();
    }
    for (int operand = 0; operand < 2; operand++)
        fill_factor(&t->probe, operand, t->arrays[operand].data);
    TN__TRY(tn__cl_run_once(cl, prepare_trial, &t->kernel, 3, t->arrays));
    if (!sums_are_right(&t->probe, t->arrays[2].data))
        return tn__raise(TN_ERR_DEVICE, "a known matmul came out wrong on the tile of %d x %d", t->probe.tile.mn[0],
                         t->probe.tile.mn[1]);
    return seconds ? time_trial(cl, t, seconds) : TN_OK;
}

tn_status tn__cl_run_probe(tn__cl *cl, const tn__cl_probe *probe, double *seconds) {
    trial *t = tn__allocate_zeroed(1, sizeof *t);
    if (!t)
        return tn__out_of_memory();
    t->probe = *probe;
    tn_status status = run_trial(cl, t, seconds);
    for (int i = 0; i < 3; i++)
        tn__free(t->arrays[i].data);
    tn__free(t);
    return status;
}
