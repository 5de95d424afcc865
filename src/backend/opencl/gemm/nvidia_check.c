/* The self-checks of NVIDIA's tensor cores. Each runs one matmul of small whole numbers, which is exact in every type,
 * with ragged edges, one factor each way round, and a K long enough to reuse every stage. */
#include "backend/opencl/gemm/schedule.h"

#include "base/dtype.h"
#include "base/memory.h"

enum { ROWS = 136, COLUMNS = 72, K = 456, PERIOD = 19 };

typedef struct trial {
    tn__kernel kernel; /* first, so that the preparer finds the rest */
    tn__cl_tile tile;
} trial;

static tn_status prepare_trial(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__cl_prepare_matmul_as(cl, kernel, (tn__cl_override){&((const trial *)kernel)->tile, 1, false}, routine);
}

static tn__operand dense_operand(tn_dtype type, int64_t rows, int64_t columns) {
    tn_shape shape = {.rank = 2, .size = {rows, columns}};
    return (tn__operand){.type = type, .layout = tn__layout_dense(&shape), .extent = rows * columns};
}

static void describe_kernel(tn_dtype type, tn__kernel *kernel) {
    kernel->family = TN__MATMUL;
    kernel->passes = 1;
    kernel->parameters.precision = TN_PRECISION_SPLIT;
    kernel->operands[0] = dense_operand(type, ROWS, K);
    /* Rows that run backwards are beyond Hopper's copy engine, so the factors take both ways into a stage. */
    kernel->operands[0].layout.offset = (ROWS - 1) * K;
    kernel->operands[0].layout.stride[0] = -K;
    kernel->operands[1] = dense_operand(type, K, COLUMNS);
    kernel->operands[2] = dense_operand(type, ROWS, COLUMNS);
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

/* From -2 to 2, so that no sum passes 2048, up to which f16 holds every whole number. Rows and columns repeat after
 * PERIOD, which no part of a tile does, so few sums need working out here. */
static int factor_value(int operand, int mn, int k) {
    uint32_t seed = (uint32_t)((operand * PERIOD + mn % PERIOD) * K + k) * 2654435761U;
    return (int)((seed ^ seed >> 15) * 2654435761U >> 16) % 5 - 2;
}

static void put(const tn__cl_array *array, tn_dtype type, int index, int value) {
    tn__scalar scalar = tn__scalar_cast((tn__scalar){.i64 = value}, TN_I64, type);
    tn__scalar_store((char *)array->data + (size_t)index * tn__types[type].size, type, scalar);
}

static bool sums_are_right(const tn__cl_array *result, tn_dtype type) {
    int sums[PERIOD][PERIOD] = {0};
    for (int i = 0; i < PERIOD * PERIOD; i++)
        for (int k = 0; k < K; k++)
            sums[i / PERIOD][i % PERIOD] += factor_value(0, i / PERIOD, k) * factor_value(1, i % PERIOD, k);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        tn__scalar found = tn__scalar_load((const char *)result->data + (size_t)i * tn__types[type].size, type);
        if (tn__scalar_cast(found, type, TN_F64).f64 != sums[i / COLUMNS % PERIOD][i % COLUMNS % PERIOD])
            return false;
    }
    return true;
}

static tn_status run_trial(tn__cl *cl, const trial *t, const tn__cl_array arrays[3]) {
    tn_dtype type = t->kernel.operands[0].type;
    for (int k = 0; k < K; k++) {
        for (int row = 0; row < ROWS; row++)
            put(&arrays[0], type, (ROWS - 1 - row) * K + k, factor_value(0, row, k));
        for (int column = 0; column < COLUMNS; column++)
            put(&arrays[1], type, k * COLUMNS + column, factor_value(1, column, k));
    }
    TN__TRY(tn__cl_run_once(cl, prepare_trial, &t->kernel, 3, arrays));
    return sums_are_right(&arrays[2], type) ? TN_OK
                                            : tn__raise(TN_ERR_UNSUPPORTED, "a matmul on tensor cores came out wrong");
}

/* Tries the method's tile of 128 by 64. */
static tn_status check(tn__cl *cl, tn__cl_method method, tn_dtype type) {
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    trial *t = tn__allocate_zeroed(1, sizeof *t);
    if (!t)
        return tn__out_of_memory();
    describe_kernel(type, &t->kernel);
    for (size_t i = tn__cl_tiles(cl, tiles); i-- > 0;)
        if (tiles[i].method == method && tiles[i].mn[0] == 128 && tiles[i].mn[1] == 64)
            t->tile = tiles[i];

    tn__cl_array arrays[3];
    tn_status status = TN_OK;
    for (int i = 0; i < 3; i++) {
        arrays[i].bytes = (size_t)t->kernel.operands[i].extent * tn__types[type].size;
        arrays[i].data = tn__allocate_zeroed(arrays[i].bytes, 1);
        if (!arrays[i].data)
            status = tn__out_of_memory();
    }
    if (status == TN_OK)
        status = run_trial(cl, t, arrays);
    for (int i = 0; i < 3; i++)
        tn__free(arrays[i].data);
    tn__free(t);
    return status;
}

tn_status tn__cl_check_mma(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F16); }
tn_status tn__cl_check_mma_tf32(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F32); }
tn_status tn__cl_check_mma_f64(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F64); }
tn_status tn__cl_check_wgmma(tn__cl *cl) { return check(cl, TN__CL_BY_WGMMA, TN_F16); }
tn_status tn__cl_check_wgmma_tf32(tn__cl *cl) { return check(cl, TN__CL_BY_WGMMA, TN_F32); }
