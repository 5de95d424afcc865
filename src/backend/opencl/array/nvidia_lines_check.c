/* The self-checks of what scans, sorts and scatters do only on NVIDIA. Each runs a family's own template. */
#include "backend/opencl/array/scatter.h"

#include "base/memory.h"

/* A kernel whose operands are vectors of `length`, of which the one in `result` is stored. */
static tn__kernel on_vectors(tn__family family, int count, const tn_dtype *types, int result, int64_t length) {
    tn__kernel kernel = {.family = family, .passes = 1, .direct_count = count, .operand_count = count};
    for (int slot = 0; slot < count; slot++)
        kernel.operands[slot] = (tn__operand){.type = types[slot],
                                              .layout = tn__layout_dense(&(tn_shape){3, {1, length, 1}}),
                                              .extent = length,
                                              .stored = slot == result};
    return kernel;
}

/* The bytes repeat with a period of 256, so each one's places are known. */
static tn_status check_sort(tn__cl *cl) {
    enum { EACH = 160, LENGTH = 256 * EACH, FACTOR = 77, INVERSE = 133 /* modulo 256 */ };
    struct {
        int64_t order[LENGTH];
        uint8_t bytes[LENGTH];
    } *data = tn__allocate_zeroed(1, sizeof *data);
    if (!data)
        return tn__out_of_memory();
    /* In runs of 4, so that a warp has both equal and different bytes. */
    for (int i = 0; i < LENGTH; i++)
        data->bytes[i] = (uint8_t)(i / 4 * FACTOR);
    tn__kernel kernel = on_vectors(TN__SORT, 3, (tn_dtype[]){TN_U8, TN_I64, TN_U8}, 1, LENGTH);
    const tn__cl_array arrays[] = {{data->bytes, sizeof data->bytes}, {data->order, sizeof data->order}};
    tn_status status = tn__cl_run_once(cl, tn__cl_prepare_sort, &kernel, TN__COUNT(arrays), arrays);
    for (int i = 0; i < LENGTH && status == TN_OK; i++)
        if (data->order[i] != 4 * (i / EACH * INVERSE % 256 + i % EACH / 4 * 256) + i % 4)
            status = tn__raise(TN_ERR_UNSUPPORTED, "a sort by votes gave a wrong result");
    tn__free(data);
    return status;
}

static tn_status check_scatter(tn__cl *cl) {
    enum { LENGTH = 601, PLACES = 37 };
    int64_t index[LENGTH];
    float values[LENGTH], sums[LENGTH] = {0}, expected[LENGTH] = {0};
    for (int i = 0; i < LENGTH; i++) {
        index[i] = i * i % PLACES * (LENGTH / PLACES);
        values[i] = (float)i / 3;
        expected[index[i]] += values[i];
    }
    tn__kernel kernel = on_vectors(TN__SCATTER, 3, (tn_dtype[]){TN_I64, TN_F32, TN_F32}, TN__SCATTER_TARGET, LENGTH);
    kernel.parameters.scatter.scattering = TN__ADD_ALL;
    const tn__cl_array arrays[] = {{index, sizeof index}, {values, sizeof values}, {sums, sizeof sums}};
    TN__TRY(tn__cl_run_once(cl, tn__prepare_staged_scatter, &kernel, TN__COUNT(arrays), arrays));
    for (int i = 0; i < LENGTH; i++)
        if (sums[i] != expected[i])
            return tn__raise(TN_ERR_UNSUPPORTED, "a scatter by votes gave a wrong result");
    return TN_OK;
}

tn_status tn__cl_check_votes(tn__cl *cl) {
    TN__TRY(check_sort(cl));
    return check_scatter(cl);
}

/* The line has more than one block of segments. */
tn_status tn__cl_check_chained_scan(tn__cl *cl) {
    enum { LENGTH = 1000003 };
    float(*data)[LENGTH] = tn__allocate_zeroed(2, sizeof *data);
    if (!data)
        return tn__out_of_memory();
    for (int i = 0; i < LENGTH; i++)
        data[0][i] = (float)(i % 7);
    tn__kernel kernel = on_vectors(TN__SCAN, 2, (tn_dtype[]){TN_F32, TN_F32}, 1, LENGTH);
    kernel.parameters.scan = TN__SUM;
    const tn__cl_array arrays[] = {{data[0], sizeof *data}, {data[1], sizeof *data}};
    tn_status status = tn__cl_run_once(cl, tn__cl_prepare_scan, &kernel, TN__COUNT(arrays), arrays);
    for (int i = 0; i < LENGTH && status == TN_OK; i++)
        if (data[1][i] != data[0][i] + (i ? data[1][i - 1] : 0))
            status = tn__raise(TN_ERR_UNSUPPORTED, "a chained scan gave a wrong result");
    tn__free(data);
    return status;
}
