#include "gemm_trial.h"

#include "base/dtype.h"
#include "base/text.h"
#include "runtime/storage.h"
#include <string.h>

enum { A, B, RESULT, ADDEND, TRANSPOSED, OPERANDS, GUARD = 64 };

typedef struct prepared {
    tn__kernel kernel; /* first, so that the preparer finds the rest */
    tn__cl_override override;
    tn__cl_array arrays[OPERANDS];
} prepared;

tn__cl *opencl_backend(void) {
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    return (tn__cl *)backend;
}

static tn_shape shape_of(const gemm_trial *trial, int64_t rows, int64_t columns) {
    return TN_SHAPE(trial->batches[0] ? trial->batches[0] : 1, trial->batches[1] ? trial->batches[1] : 1, rows,
                    columns);
}

static tn__operand operand_of(const gemm_trial *trial, const factor_layout *form, int64_t rows, int64_t columns) {
    tn__operand operand = {.type = trial->type, .unaligned = form->foreign};
    tn__layout *layout = &operand.layout;
    int inner = form->transposed ? 2 : 3, outer = 5 - inner;
    *layout = (tn__layout){.shape = shape_of(trial, rows, columns), .offset = form->offset};
    layout->stride[inner] = 1 + form->gap;
    layout->stride[outer] = layout->shape.size[inner] * layout->stride[inner] + form->padding;
    int64_t span = layout->shape.size[outer] * layout->stride[outer];
    for (int d = 1; d >= 0; d--)
        if (!(form->broadcast >> d & 1)) {
            layout->stride[d] = span;
            span *= layout->shape.size[d];
        }
    for (int d = 2; d < 4 && form->reversed; d++) {
        layout->offset += (layout->shape.size[d] - 1) * layout->stride[d];
        layout->stride[d] *= -1;
    }
    operand.extent = form->offset + span;
    return operand;
}

static void describe(const gemm_trial *trial, tn__kernel *kernel) {
    uint8_t type = (uint8_t)trial->type;
    const tn__instruction program[] = {
        {.opcode = TN__OP_PRODUCT},
        {.opcode = TN__OP_LOAD, .slot = ADDEND},
        {.opcode = TN__OP_APPLY,
         .detail = trial->type == TN_BOOL ? TN__FN_EQUAL : TN__FN_ADD,
         .argument_count = 2,
         .argument = {0, 1}},
        {.opcode = TN__OP_STORE, .slot = RESULT, .argument_count = 1, .argument = {2}},
        {.opcode = TN__OP_STORE, .slot = TRANSPOSED, .argument_count = 1, .argument = {0}}};
    *kernel = (tn__kernel){.family = TN__MATMUL, .first_axis = {0, 2, 3, 4}, .passes = 1, .direct_count = 2};
    kernel->space = kernel->result = shape_of(trial, trial->m, trial->n);
    kernel->parameters.precision = trial->precision;
    kernel->operand_count = trial->fused ? OPERANDS : RESULT + 1;
    kernel->instruction_count = trial->fused ? 5 : 2;
    memcpy(kernel->program, program, sizeof program);
    if (!trial->fused)
        kernel->program[1] = (tn__instruction){.opcode = TN__OP_STORE, .slot = RESULT, .argument_count = 1};
    for (int i = 0; i < kernel->instruction_count; i++) {
        kernel->program[i].type = type;
        kernel->program[i].level = TN__PER_ELEMENT;
    }

    tn__operand *operands = kernel->operands;
    operands[A] = operand_of(trial, &trial->a, trial->m, trial->k);
    operands[B] = operand_of(trial, &trial->b, trial->k, trial->n);
    operands[RESULT] = operand_of(trial, &(factor_layout){.offset = GUARD}, trial->m, trial->n);
    operands[ADDEND] = operand_of(trial, &(factor_layout){.broadcast = 3}, trial->m, trial->n);
    operands[ADDEND].layout.stride[2] = 0;
    operands[TRANSPOSED] = operand_of(trial, &(factor_layout){.transposed = true, .padding = 1}, trial->m, trial->n);
    operands[RESULT].stored = operands[TRANSPOSED].stored = true;
}

static tn__scalar element_value(const gemm_trial *trial, int slot, int64_t row, int64_t column, int64_t at) {
    uint64_t bits = tn__hash(&at, sizeof at, (uint64_t)slot);
    if (trial->value && slot <= B) {
        double value = slot == A ? trial->value(0, row, column) : trial->value(1, column, row);
        return tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, trial->type);
    }
    if (trial->type == TN_BOOL) /* so sparse that a good share of the results is false */
        bits = bits % (uint64_t)(1 + sqrt((double)trial->k)) == 0;
    int64_t value = tn__is_float(trial->type) ? (int64_t)(bits % 15) - 7 : (int64_t)bits;
    return tn__scalar_cast((tn__scalar){.i64 = value}, TN_I64, trial->type);
}

static tn__cl_array array_for(const gemm_trial *trial, const tn__operand *operand, int slot) {
    const tn__layout *layout = &operand->layout;
    size_t size = tn__types[trial->type].size, count = (size_t)operand->extent + (operand->stored ? GUARD : 0);
    tn__cl_array array = {NULL, (count ? count : 1) * size};
    array.data = memset(scratch_memory(array.bytes), 0xff, array.bytes);
    for (int64_t i = 0, end = operand->stored ? 0 : tn__shape_count(&layout->shape); i < end; i++) {
        int64_t at = layout->offset, coordinate[4], rest = i;
        for (int d = 3; d >= 0; rest /= layout->shape.size[d--]) {
            coordinate[d] = rest % layout->shape.size[d];
            at += coordinate[d] * layout->stride[d];
        }
        tn__scalar_store((char *)array.data + (size_t)at * size, trial->type,
                         element_value(trial, slot, coordinate[2], coordinate[3], at));
    }
    return array;
}

static prepared *prepare(const gemm_trial *trial) {
    prepared *p = scratch_memory(sizeof *p);
    describe(trial, &p->kernel);
    p->override = trial->override;
    for (int slot = 0; slot < p->kernel.operand_count; slot++)
        p->arrays[slot] = array_for(trial, &p->kernel.operands[slot], slot);
    if (trial->wide)
        p->kernel.operands[A].extent = INT64_C(1) << 40;
    return p;
}

static tn_status prepare_overridden(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_matmul_as(cl, kernel, ((const prepared *)kernel)->override, routine);
}

static prepared *run_on_opencl(const gemm_trial *trial) {
    prepared *p = prepare(trial);
    assert_ok(
        tn__cl_run_once(opencl_backend(), prepare_overridden, &p->kernel, (size_t)p->kernel.operand_count, p->arrays));
    return p;
}

static prepared *run_on_host(const gemm_trial *trial) {
    prepared *p = prepare(trial);
    tn_open_options options;
    tn__backend *host;
    tn__routine *routine;
    tn_open_defaults(&options, sizeof options);
    assert_ok(tn__host_driver.open(0, &options, &host));
    assert_ok(tn__backend_prepare(host, 1, (const tn__kernel *[]){&p->kernel}, &routine));
    tn__launch launch = {0};
    if (routine->scratch_bytes)
        assert_ok(host->calls->allocate(host, routine->scratch_bytes, &launch.scratch));
    for (int slot = 0; slot < p->kernel.operand_count; slot++)
        launch.memory[slot] = p->arrays[slot].data;
    assert_ok(host->calls->launch(host, routine, &launch));
    if (launch.scratch)
        host->calls->release(host, launch.scratch, routine->scratch_bytes);
    host->calls->discard(host, routine);
    host->calls->close(host);
    return p;
}

static double value_at(const tn__cl_array *array, tn_dtype type, size_t at) {
    return tn__scalar_cast(tn__scalar_load((char *)array->data + at * tn__types[type].size, type), type, TN_F64).f64;
}

void assert_matches_host(const gemm_trial *trial) {
    const prepared *got = run_on_opencl(trial), *expected = run_on_host(trial);
    const tn__cl_tile *tile = trial->override.tile ? trial->override.tile : &(tn__cl_tile){0};
    size_t size = tn__types[trial->type].size;
    for (int slot = RESULT; slot < got->kernel.operand_count; slot++) {
        const tn__cl_array *ours = &got->arrays[slot], *theirs = &expected->arrays[slot];
        for (size_t at = 0; at < ours->bytes / size; at++) {
            if (memcmp((char *)ours->data + at * size, (char *)theirs->data + at * size, size) == 0)
                continue;
            double value = value_at(ours, trial->type, at), right = value_at(theirs, trial->type, at);
            if (value != 0 || right != 0) /* the sign of a sum that is zero depends on its order */
                fail_msg("%s %lldx%lldx%lld, transposed %d %d, method %d, tile %dx%d: operand %d has %g at %zu, not %g",
                         tn__types[trial->type].name, (long long)trial->m, (long long)trial->k, (long long)trial->n,
                         trial->a.transposed, trial->b.transposed, (int)tile->method, tile->mn[0], tile->mn[1], slot,
                         value, at, right);
        }
    }
}

const double *gemm_values(const gemm_trial *trial) {
    const prepared *p = run_on_opencl(trial);
    size_t count = (size_t)(trial->m * trial->n);
    double *values = scratch_memory(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = value_at(&p->arrays[RESULT], trial->type, GUARD + i);
    return values;
}
